// The rows of `struct times`, and the sum of several runs.
#include "analysis/times/timer.h"

#include <stdlib.h>
#include <sys/param.h>

bool times_keep_string(struct times *times, const char **string)
{
    size_t number;
    if (!*string)
        return true;
    if (!names_add(&times->strings, text_of(*string), &number))
        return false;
    *string = times->strings.list.items[number].start;
    return true;
}

static bool keep_name(struct times *times, struct times_name *name)
{
    return times_keep_string(times, &name->name) && times_keep_string(times, &name->label);
}

// The row for the same thing as `model`. A new one has no figures.
static struct times_row *find_row(struct times *times, const struct times_row *model)
{
    struct times_row blank = {model->kind,  model->title,   model->cause,    model->symbol,
                              model->image, model->address, model->is_folded};
    if (!keep_name(times, &blank.title) || !times_keep_string(times, &blank.cause) ||
        !times_keep_string(times, &blank.symbol) || !times_keep_string(times, &blank.image))
        return NULL;
    // Equal strings have been given one address.
    uint64_t key[] = {blank.kind, (uintptr_t)blank.title.name, (uintptr_t)blank.cause,
                      (uintptr_t)blank.image, blank.address};
    size_t number;
    if (!names_add(&times->keys, (struct text){(const char *)key, sizeof key}, &number))
        return NULL;
    struct times_row *row = map_get_pointer(&times->rows_by_key, number);
    if (!row &&
        (!(row = arena_copy(&times->storage, &blank, sizeof blank)) ||
         !array_push(&times->rows, row) || !map_put_pointer(&times->rows_by_key, number, row)))
        return NULL;
    return row;
}

static bool add_intervals(struct intervals *sum, const struct intervals *more)
{
    sum->are_unknown |= more->are_unknown;
    return histogram_add_all(&sum->lengths, &more->lengths);
}

bool times_add_row(struct times *times, const struct times_row *more)
{
    struct times_row *row = find_row(times, more);
    if (!row)
        return false;
    if (more->durations.max > row->durations.max || row->durations.count == 0) {
        row->longest = more->longest;
        if (!times_keep_string(times, &row->longest.trace) ||
            !keep_name(times, &row->longest.function) || !keep_name(times, &row->longest.caller))
            return false;
    }
    row->guessed += more->guessed;
    row->unfinished += more->unfinished;
    row->longest_unfinished = MAX(row->longest_unfinished, more->longest_unfinished);
    return histogram_add_all(&row->durations, &more->durations) &&
           add_intervals(&row->periods, &more->periods) && add_intervals(&row->waits, &more->waits);
}

static int compare_rows(const void *first, const void *second)
{
    const struct times_row *a = *(struct times_row *const *)first;
    const struct times_row *b = *(struct times_row *const *)second;
    int order = COMPARE(a->kind, b->kind);
    order = order ? order : COMPARE(b->durations.max, a->durations.max);
    order = order ? order : strcmp(a->title.name, b->title.name);
    return order ? order : COMPARE(a->longest.instruction, b->longest.instruction);
}

void times_sort(struct times *times)
{
    array_sort(&times->rows, compare_rows);
}

bool times_add(struct times *sum, const struct times *run, struct error *error)
{
    if (sum->run_count > 0 && strcmp(sum->unit_name, run->unit_name) != 0)
        return error_set(error, "its times are in %s, and those before in %s; choose a --unit",
                         run->unit_name, sum->unit_name);
    sum->run_count += run->run_count;
    sum->unit = run->unit;
    sum->unit_name = run->unit_name;
    sum->is_elapsed = run->is_elapsed;
    sum->nests_traps = run->nests_traps;
    sum->counts_instructions |= run->counts_instructions;
    sum->has_harts |= run->has_harts;
    sum->sleeps += run->sleeps;
    sum->gaps += run->gaps;
    bool done = times_keep_string(sum, &sum->unit_name);
    for (size_t i = 0; done && i < run->rows.count; i++)
        done = times_add_row(sum, run->rows.items[i]);
    times_sort(sum);
    return done || error_no_memory(error);
}

void times_free(struct times *times)
{
    for (size_t i = 0; i < times->rows.count; i++) {
        histogram_free(&times->rows.items[i]->durations);
        histogram_free(&times->rows.items[i]->periods.lengths);
        histogram_free(&times->rows.items[i]->waits.lengths);
    }
    free(times->rows.items);
    names_free(&times->strings);
    names_free(&times->keys);
    map_free(&times->rows_by_key);
    arena_free(&times->storage);
}

bool times_row_has_name(const struct times_row *row, const char *name)
{
    if (strcmp(row->title.name, name) == 0 || strcmp(row->title.label, name) == 0 ||
        (row->cause && strcmp(row->cause, name) == 0))
        return true;
    struct function function = {row->title.name, row->symbol, .folded = row->is_folded ? "" : NULL};
    return (row->kind == TIMED_FUNCTION || row->kind == TIMED_HANDLER) &&
           function_has_name(&function, name);
}
