#include "formats/qemu/siblings.h"

#include "formats/qemu/records.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    READ_SIZE = 256 << 10 // and so the longest line
};

static struct text take_digits(struct text *text)
{
    struct text digits = {text->start, 0};
    while (digits.length < text->length && is_digit(text->start[digits.length]))
        digits.length++;
    *text = text_after(*text, digits.length);
    return digits;
}

static bool differ_in_one_number(struct text one, struct text other)
{
    size_t same = 0;
    while (same < one.length && same < other.length && one.start[same] == other.start[same])
        same++;
    while (same > 0 && is_digit(one.start[same - 1]))
        same--;
    one = text_after(one, same);
    other = text_after(other, same);
    struct text number = take_digits(&one), other_number = take_digits(&other);
    return number.length > 0 && other_number.length > 0 && !text_equals(number, other_number) &&
           text_equals(one, other);
}

// Adds the paths of the reader's siblings. False when memory runs out.
static bool list_siblings(const struct reader *reader, struct names *paths)
{
    const char *slash = strrchr(reader->name, '/'), *own = slash ? slash + 1 : reader->name;
    struct buffer path = {0};
    buffer_add_text(&path, slash ? text_between(reader->name, own) : text_of("./"));
    size_t folder_length = path.length;
    buffer_add_char(&path, '\0');
    bool is_file = input_facts(reader->input)->is_file;
    DIR *folder = is_file && !path.failed ? opendir(buffer_text(&path).start) : NULL;
    bool done = true;
    for (struct dirent *file; folder && done && (file = readdir(folder));) {
        struct stat status;
        if (!differ_in_one_number(text_of(own), text_of(file->d_name)) ||
            fstatat(dirfd(folder), file->d_name, &status, 0) != 0 || !S_ISREG(status.st_mode))
            continue;
        path.length = folder_length;
        buffer_add(&path, file->d_name);
        done = !path.failed && names_add(paths, buffer_text(&path), &(size_t){0});
    }
    if (folder)
        closedir(folder);
    buffer_free(&path);
    return done;
}

// QEMU empties its code buffer when the second thread starts, so one place on the host has several
// blocks, and the files do not tell their order.
static uint64_t key_of(const struct event *entry)
{
    return entry->address ^ entry->pc * UINT64_C(0x9e3779b97f4a7c15);
}

static bool take_line(struct listings *listings, const struct reader *reader, struct text line)
{
    struct event record = {0};
    if (text_starts_with(line, "IN:"))
        return listings_open(listings);
    if (!listings->is_open)
        return true;
    if (!qemu_parse_entry(line, &record)) {
        if (qemu_parse_rare(text_trim(line), false, &record) && record.kind == RECORD_LISTED)
            listings_add_line(listings, line);
        return true;
    }
    if (reader->isa != ISA_ARM)
        record.flags &= ~IS_THUMB;
    record.address = key_of(&record);
    const struct listing *found;
    enum claim claim;
    return listings_close(listings) && listings_find(listings, reader, &record, &found, &claim);
}

// A file that cannot be read lists nothing: the blocks that it lacks are reported as unlisted.
static bool read_listings(struct listings *listings, const struct reader *reader, const char *path)
{
    struct error ignored;
    struct input *input = input_open(path, &ignored);
    bool done = true;
    for (struct text bytes; done && input && input_peek(input, READ_SIZE, &bytes, &ignored);) {
        const char *end = bytes.length ? memrchr(bytes.start, '\n', bytes.length) : NULL;
        if (!end)
            break;
        struct text lines = text_between(bytes.start, end + 1);
        for (struct text line; done && text_take_line(&lines, &line);)
            done = take_line(listings, reader, line);
        input_skip(input, (size_t)(end + 1 - bytes.start));
    }
    if (input)
        input_close(input);
    listings->is_open = false;
    return done;
}

bool siblings_find(struct siblings *siblings, const struct reader *reader,
                   const struct event *entry, const struct listing **found)
{
    bool done = true;
    if (!siblings->were_read) {
        struct names paths = {0};
        siblings->were_read = true;
        done = list_siblings(reader, &paths);
        for (size_t i = 0; done && i < paths.list.count; i++)
            done = read_listings(&siblings->listings, reader, paths.list.items[i].start);
        names_free(&paths);
    }
    const struct listing *bound = map_get_pointer(&siblings->listings.by_host, key_of(entry));
    *found = bound && bound->pc == entry->pc && bound->range ? bound : NULL;
    return done;
}

bool siblings_exist(const struct reader *reader)
{
    struct names paths = {0};
    bool exist = list_siblings(reader, &paths) && paths.list.count > 0;
    names_free(&paths);
    return exist;
}

void siblings_free(struct siblings *siblings)
{
    listings_free(&siblings->listings);
}
