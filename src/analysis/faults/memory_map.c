#include "analysis/faults/memory_map.h"

#include "input/input.h"
#include "trace/detect.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    MAX_FILE_SIZE = 64 << 20
};

// As in C, and so in FAIL*: a leading 0 means octal.
static bool take_c_number(struct text *text, uint64_t *value)
{
    if (text_take_prefixed_hex(text, value))
        return true;
    if (!text_starts_with(*text, "0"))
        return text_take_decimal(text, value);
    for (*value = 0; text->length > 0 && is_digit(*text->start); *text = text_after(*text, 1)) {
        if (*text->start > '7' || *value >> 61)
            return false;
        *value = *value << 3 | (uint64_t)(*text->start - '0');
    }
    return true;
}

// `nm -S` pads hex numbers with zeros. Below 8, octal and hex agree.
static bool is_doubtful_octal(struct text number, uint64_t value)
{
    return value > 7 && number.start[0] == '0' && is_digit(number.start[1]);
}

// A range that is longer than its address is high, but not by much, was meant as "START END".
static bool looks_like_end(uint64_t address, uint64_t length)
{
    return length > address && length - address < address;
}

static bool add_lines(struct memory_map *map, const char *name, struct text lines,
                      const struct warner *warner, struct error *error)
{
    size_t octal_lines = 0, end_lines = 0;
    size_t number = 0, count_before = map->count;
    for (struct text line; text_take_line(&lines, &line);) {
        number++;
        struct text words;
        if (!text_take_until(&line, '#', &words) || (words = text_trim(words)).length == 0)
            continue;
        uint64_t address, length;
        struct text first = words;
        bool has_address = take_c_number(&words, &address) && text_take_blanks(&words);
        struct text second = words;
        if (!has_address || !take_c_number(&words, &length) || words.length > 0)
            return error_set(error,
                             "%s:%zu: a memory map has an address and a length on each line, "
                             "such as '0x200000 64'",
                             name, number);
        if ((is_doubtful_octal(first, address) || is_doubtful_octal(second, length)) &&
            octal_lines++ == 0)
            warner_send(warner,
                        "%s:%zu: a leading 0 means octal, as in FAIL*, so this is %" PRIu64
                        " bytes at 0x%" PRIx64 "; write 0x before hex numbers",
                        name, number, length, address);
        if (looks_like_end(address, length) && end_lines++ == 0)
            warner_send(warner,
                        "%s:%zu: the second number is a length, here of %" PRIu64
                        " bytes; if it is the range's end, write %" PRIu64,
                        name, number, length, length - address);
        if (length > 0 && address + (length - 1) < address)
            return error_set(error, "%s:%zu: the range goes past the last address", name, number);
        if (length > 0 && !array_push(map, (struct memory_range){address, address + length - 1}))
            return error_no_memory(error);
    }
    return map->count > count_before || error_set(error, "%s: the memory map is empty", name);
}

static int compare_ranges(const void *a, const void *b)
{
    return COMPARE(((const struct memory_range *)a)->first,
                   ((const struct memory_range *)b)->first);
}

static void merge_overlaps(struct memory_map *map)
{
    array_sort(map, compare_ranges);
    size_t kept = 0;
    for (size_t i = 0; i < map->count; i++) {
        if (kept > 0 && map->items[i].first <= map->items[kept - 1].last)
            map->items[kept - 1].last = MAX(map->items[kept - 1].last, map->items[i].last);
        else
            map->items[kept++] = map->items[i];
    }
    map->count = kept;
}

bool memory_map_read(struct memory_map *map, const char *path, const struct warner *warner,
                     struct error *error)
{
    struct input *input = input_open(path, error);
    struct text lines;
    bool done = input && input_peek(input, MAX_FILE_SIZE + 1, &lines, error);
    if (done && lines.length > MAX_FILE_SIZE)
        done = error_set(error, "%s: the memory map is larger than the limit of %d MB", path,
                         MAX_FILE_SIZE >> 20);
    done = done &&
           add_lines(map, path, text_after(lines, byte_order_mark_length(lines)), warner, error);
    merge_overlaps(map);
    input_close(input);
    return done;
}

uint64_t memory_map_mask(const struct memory_map *map, uint64_t start)
{
    size_t low = 0;
    for (size_t high = map->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (map->items[middle].last < start)
            low = middle + 1;
        else
            high = middle;
    }
    uint64_t mask = 0;
    for (size_t i = low; i < map->count && map->items[i].first <= start + 63; i++) {
        uint64_t first = MAX(map->items[i].first, start) - start;
        uint64_t last = MIN(map->items[i].last - start, 63);
        mask |= UINT64_MAX << first & UINT64_MAX >> (63 - last);
    }
    return mask;
}
