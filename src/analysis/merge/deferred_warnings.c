#include "analysis/merge/deferred_warnings.h"

#include "base/buffer.h"
#include "base/names.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    EXAMPLES = 3 // of each sort of notice
};

void notices_add(struct notices *notices, const char *file, const char *kind, const char *message)
{
    struct notice notice = {file, kind, arena_copy(&notices->storage, message, strlen(message)),
                            notices->list.count};
    notices->failed |= !notice.message || !array_push(&notices->list, notice);
}

static int compare_notices(const void *left, const void *right)
{
    const struct notice *a = left, *b = right;
    int order = COMPARE(!a->kind, !b->kind); // failures last, where they are seen
    order = order ? order : strcmp(a->file, b->file);
    return order ? order : COMPARE(a->arrival, b->arrival);
}

// Warnings are of one sort if they differ only in the file and in numbers. Failures must be equal,
// which those that name their file are not.
static void add_sort(struct buffer *sort, const struct notice *notice)
{
    if (!notice->kind) {
        buffer_add(sort, notice->message);
        return;
    }
    bool is_in_number = false;
    for (struct text rest = text_of(notice->message); rest.length > 0;) {
        if (*notice->file && text_take(&rest, notice->file))
            continue;
        is_in_number = is_digit(*rest.start) || (is_in_number && isalnum((uint8_t)*rest.start));
        if (!is_in_number)
            buffer_add_char(sort, *rest.start);
        rest = text_after(rest, 1);
    }
}

static bool names_its_file(const struct notice *notice)
{
    size_t length = strlen(notice->file);
    for (const char *at = notice->message; length && (at = strstr(at, notice->file)); at++) {
        if ((at == notice->message || at[-1] == ' ') && strchr(":; ", at[length]))
            return true;
    }
    return false;
}

static void tell(const struct notice *notice, bool names_files, size_t untold,
                 const struct warner *warner)
{
    struct error line;
    bool needs_name = names_files && !names_its_file(notice);
    error_format(&line, "%s%s%s", needs_name ? notice->file : "", needs_name ? ": " : "",
                 notice->message);
    const char *kind = notice->kind ? notice->kind : "";
    if (untold > 0)
        warner_format(warner, kind, "%s (and %zu more like this)", line.message, untold);
    else
        warner_format(warner, kind, "%s", line.message);
}

struct tally {
    size_t count, told;
};

bool notices_tell(struct notices *notices, bool names_files, const struct warner *warner,
                  const struct warner *failures)
{
    array_sort(&notices->list, compare_notices);
    size_t count = notices->list.count;
    size_t *sort_of = calloc(count + 1, sizeof *sort_of);
    struct tally *tallies = calloc(count + 1, sizeof *tallies);
    struct names sorts = {0};
    struct buffer sort = {0};
    bool done = !notices->failed && sort_of && tallies;
    for (size_t i = 0; done && i < count; i++) {
        sort.length = 0;
        add_sort(&sort, &notices->list.items[i]);
        done = !sort.failed && names_add(&sorts, buffer_text(&sort), &sort_of[i]);
        tallies[sort_of[i]].count++;
    }
    for (size_t i = 0; done && i < count; i++) {
        const struct notice *notice = &notices->list.items[i];
        struct tally *tally = &tallies[sort_of[i]];
        if (++tally->told <= EXAMPLES)
            tell(notice, names_files, tally->told == EXAMPLES ? tally->count - EXAMPLES : 0,
                 notice->kind ? warner : failures);
    }
    free(sort_of);
    free(tallies);
    names_free(&sorts);
    buffer_free(&sort);
    return done;
}

void notices_free(struct notices *notices)
{
    free(notices->list.items);
    arena_free(&notices->storage);
}
