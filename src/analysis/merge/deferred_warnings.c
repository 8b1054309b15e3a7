#include "analysis/merge/deferred_warnings.h"

#include "base/buffer.h"
#include "base/names.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    EXAMPLES = 3 // of each group of warnings
};

void deferred_warnings_add(struct deferred_warnings *warnings, const char *file, const char *kind,
                           const char *message)
{
    struct deferred_warning warning = {
        file, kind, arena_copy(&warnings->storage, message, strlen(message)), warnings->list.count};
    warnings->failed |= !warning.message || !array_push(&warnings->list, warning);
}

static int compare_warnings(const void *left, const void *right)
{
    const struct deferred_warning *a = left, *b = right;
    int order = COMPARE(!a->kind, !b->kind); // failures last, where they are seen
    order = order ? order : strcmp(a->file, b->file);
    return order ? order : COMPARE(a->arrival, b->arrival);
}

// Warnings are in one group if they differ only in the file's name and in numbers. Failures are
// grouped only if their messages are equal, so those that name their file are all shown.
static void add_group_key(struct buffer *key, const struct deferred_warning *warning)
{
    if (!warning->kind) {
        buffer_add(key, warning->message);
        return;
    }
    bool is_in_number = false;
    for (struct text rest = text_of(warning->message); rest.length > 0;) {
        if (*warning->file && text_take(&rest, warning->file))
            continue;
        is_in_number = is_digit(*rest.start) || (is_in_number && isalnum((uint8_t)*rest.start));
        if (!is_in_number)
            buffer_add_char(key, *rest.start);
        rest = text_after(rest, 1);
    }
}

static bool names_its_file(const struct deferred_warning *warning)
{
    size_t length = strlen(warning->file);
    for (const char *at = warning->message; length && (at = strstr(at, warning->file)); at++) {
        if ((at == warning->message || at[-1] == ' ') && strchr(":; ", at[length]))
            return true;
    }
    return false;
}

static void tell(const struct deferred_warning *warning, bool names_files, size_t untold,
                 const struct warner *warner)
{
    struct error line;
    bool needs_name = names_files && !names_its_file(warning);
    error_format(&line, "%s%s%s", needs_name ? warning->file : "", needs_name ? ": " : "",
                 warning->message);
    const char *kind = warning->kind ? warning->kind : "";
    if (untold > 0)
        warner_format(warner, kind, "%s (and %zu more like this)", line.message, untold);
    else
        warner_format(warner, kind, "%s", line.message);
}

struct tally {
    size_t count, told;
};

bool deferred_warnings_send(struct deferred_warnings *warnings, bool names_files,
                            const struct warner *warner, const struct warner *failures)
{
    array_sort(&warnings->list, compare_warnings);
    size_t count = warnings->list.count;
    size_t *group_of = calloc(count + 1, sizeof *group_of);
    struct tally *tallies = calloc(count + 1, sizeof *tallies);
    struct names groups = {0};
    struct buffer key = {0};
    bool done = !warnings->failed && group_of && tallies;
    for (size_t i = 0; done && i < count; i++) {
        key.length = 0;
        add_group_key(&key, &warnings->list.items[i]);
        done = !key.failed && names_add(&groups, buffer_text(&key), &group_of[i]);
        tallies[group_of[i]].count++;
    }
    for (size_t i = 0; done && i < count; i++) {
        const struct deferred_warning *warning = &warnings->list.items[i];
        struct tally *tally = &tallies[group_of[i]];
        if (++tally->told <= EXAMPLES)
            tell(warning, names_files, tally->told == EXAMPLES ? tally->count - EXAMPLES : 0,
                 warning->kind ? warner : failures);
    }
    free(group_of);
    free(tallies);
    names_free(&groups);
    buffer_free(&key);
    return done;
}

void deferred_warnings_free(struct deferred_warnings *warnings)
{
    free(warnings->list.items);
    arena_free(&warnings->storage);
}
