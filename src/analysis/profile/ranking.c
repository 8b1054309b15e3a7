#include "analysis/profile/ranking.h"

#include "analysis/profile/totals.h"

#include <stdio.h>
#include <stdlib.h>

const char *const ranking_key_names[] = {
    [BY_FUNCTION] = "function", [BY_LINE] = "line",         [BY_ADDRESS] = "address",
    [BY_FILE] = "file",         [BY_MNEMONIC] = "mnemonic", [BY_IMAGE] = "image",
    [BY_HART] = "hart",         [BY_TASK] = "task",         NULL};

// Until the rows are sorted, each is at its number in the index.
struct builder {
    struct ranking *ranking;
    const struct profile *profile;
    enum grouping grouping;
    struct row_index *index;
};

static enum grouping grouping_of(const struct ranking_options *options)
{
    switch (options->by) {
    case BY_LINE:
        return options->within ? GROUP_BY_LINE_WITHIN : GROUP_BY_LINE;
    case BY_ADDRESS:
        return GROUP_BY_ADDRESS;
    case BY_FILE:
        return GROUP_BY_FILE;
    case BY_MNEMONIC:
        return GROUP_BY_MNEMONIC;
    case BY_IMAGE:
        return GROUP_BY_IMAGE;
    case BY_FUNCTION:
        if (options->joins_copies)
            return options->splits_inlined ? GROUP_BY_INLINED_SOURCE : GROUP_BY_SOURCE;
        return options->splits_inlined ? GROUP_BY_INLINED : GROUP_BY_FUNCTION;
    default:
        return GROUP_BY_FUNCTION;
    }
}

static bool needs_paths(enum grouping grouping)
{
    return grouping <= GROUP_BY_LINE_WITHIN;
}

void ranking_ask_for_detail(const struct ranking_options *options, struct profile_detail *detail)
{
    if (needs_paths(grouping_of(options)))
        detail->groupings |= 1U << grouping_of(options);
    detail->within = options->within;
    detail->needs_only_functions = grouping_of(options) == GROUP_BY_FUNCTION;
    detail->needs |= options->by == BY_MNEMONIC ? CONTENT_ASSEMBLY : 0;
}

// Adds the rows that the index has gained.
static bool catch_up(struct builder *builder)
{
    struct ranking *ranking = builder->ranking;
    while (ranking->rows.count < builder->index->rows.count) {
        uint32_t number = (uint32_t)ranking->rows.count;
        const struct indexed_row *found = &builder->index->rows.items[number];
        struct row row = {found->name,
                          found->frame ? found->frame->path : NULL,
                          .has_total = !(builder->profile->content & CONTENT_LACKS_CALLS),
                          .number = number,
                          .site = profile_site(builder->profile, found->origin.site),
                          .frame = found->frame};
        struct frame place;
        if (builder->grouping == GROUP_BY_SOURCE || builder->grouping == GROUP_BY_INLINED_SOURCE) {
            if (!row_index_locate(builder->index, number, &place))
                return false;
            row.path = place.path;
        }
        if (!array_push(&ranking->rows, row))
            return error_no_memory(builder->index->error);
    }
    return true;
}

// Yields NULL in a grouping by something else than functions.
static bool find_function_row(struct builder *builder, uint32_t function, struct row **row)
{
    const struct row_list *list = rows_of_function(builder->index, function);
    if (!list || !catch_up(builder))
        return false;
    *row = list->count ? &builder->ranking->rows.items[list->rows[0]] : NULL;
    return true;
}

static bool add_calls(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    const struct tallies *calls = profile_table(profile, TABLE_OF_CALLS);
    for (size_t i = 0; i < calls->count; i++) {
        const struct tally *call = &calls->items[i];
        struct row *row;
        if (!find_function_row(builder, call->key.parts[CALL_CALLEE], &row))
            return false;
        if (!row || builder->grouping == GROUP_BY_IMAGE)
            continue;
        row->function = profile_function(profile, call->key.parts[CALL_CALLEE]);
        row->has_calls = !(profile->content & (CONTENT_SAMPLES | CONTENT_LACKS_CALLS)) &&
                         !function_is_sleep(row->function);
        row->calls += call->count;
        if (builder->grouping == GROUP_BY_FUNCTION)
            cost_add(&row->total, call->cost);
    }
    return true;
}

// Addresses and guesses are both sorted by function.
static bool add_own_costs(struct builder *builder)
{
    const struct tallies *addresses = profile_table(builder->profile, TABLE_OF_ADDRESSES);
    const struct tallies *guesses = profile_table(builder->profile, TABLE_OF_GUESSES);
    for (size_t i = 0, guess = 0; i < addresses->count; i++) {
        const struct tally *address = &addresses->items[i];
        uint32_t function = address->key.parts[ADDRESS_FUNCTION];
        const struct row_list *list =
            rows_of_site(builder->index, address->key.parts[ADDRESS_SITE]);
        struct row *row;
        if (!list || !find_function_row(builder, function, &row))
            return false;
        struct row *rows = builder->ranking->rows.items;
        row = list->count ? &rows[list->rows[0]] : row;
        if (row)
            cost_add(&row->self, address->cost);
        if (row && builder->grouping == GROUP_BY_MNEMONIC)
            row->total = row->self;
        while (guess < guesses->count && guesses->items[guess].key.parts[0] < function)
            guess++;
        bool is_guessed = guess < guesses->count && guesses->items[guess].key.parts[0] == function;
        for (size_t j = 0; is_guessed && needs_paths(builder->grouping) && j < list->count; j++)
            rows[list->rows[j]].is_guessed = true;
    }
    for (size_t i = 0; i < guesses->count; i++) {
        struct row *row;
        if (!find_function_row(builder, guesses->items[i].key.parts[0], &row))
            return false;
        if (row)
            row->is_guessed = true;
    }
    return true;
}

static struct row_origin origin_of(const struct tally *tally)
{
    const uint32_t *parts = tally->key.parts;
    return (struct row_origin){parts[ORIGIN_GROUPING], parts[ORIGIN_FUNCTION], parts[ORIGIN_SITE],
                               parts[ORIGIN_LEVEL]};
}

// What a line of the whole program is to the function that `--source` asks for.
struct line_match {
    uint32_t own;   // its row within the function, or NO_ROW
    bool is_shared; // other functions have the line too
};

typedef ARRAY(struct line_match) line_matches;

static bool match_lines(struct builder *builder, struct row_index *lines, line_matches *matches)
{
    for (uint32_t site = 1; site < builder->profile->sites.count; site++) {
        for (uint32_t level = 0, line, own;; level++) {
            struct row_origin origin = {GROUP_BY_LINE, 0, site, level};
            if (!row_index_find(lines, origin, &line))
                return false;
            if (line == NO_ROW)
                break;
            origin.grouping = GROUP_BY_LINE_WITHIN;
            if (!row_index_find(builder->index, origin, &own))
                return false;
            while (line >= matches->count) {
                if (!array_push(matches, (struct line_match){NO_ROW}))
                    return error_no_memory(lines->error);
            }
            if (own == NO_ROW)
                matches->items[line].is_shared = true;
            else
                matches->items[line].own = own;
        }
    }
    return catch_up(builder);
}

// A pruned file cannot know which function will be asked for, and has the totals of whole lines.
// Those serve, except for a line that the function shares with another, such as a lambda.
static bool add_pruned_lines(struct builder *builder, const struct tally *first,
                             const struct tally *end)
{
    struct row_index lines = {builder->profile, .error = builder->index->error};
    line_matches matches = {0};
    bool done = match_lines(builder, &lines, &matches);
    for (; done && first < end && origin_of(first).grouping == GROUP_BY_LINE; first++) {
        uint32_t line;
        done = row_index_find(&lines, origin_of(first), &line);
        if (!done || line >= matches.count || matches.items[line].own == NO_ROW)
            continue;
        struct row *row = &builder->ranking->rows.items[matches.items[line].own];
        cost_add(&row->total, first->cost);
        row->has_total &= !matches.items[line].is_shared;
    }
    free(matches.items);
    row_index_free(&lines);
    return done;
}

static bool add_pruned_totals(struct builder *builder)
{
    const struct tallies *table = profile_table(builder->profile, TABLE_OF_PRUNED_TOTALS);
    bool wants_lines = builder->grouping == GROUP_BY_LINE_WITHIN;
    for (size_t i = 0; i < table->count; i++) {
        struct row_origin origin = origin_of(&table->items[i]);
        uint32_t row = NO_ROW;
        if (wants_lines && origin.grouping == GROUP_BY_LINE) {
            wants_lines = false;
            if (!add_pruned_lines(builder, &table->items[i], table->items + table->count))
                return false;
        }
        if (origin.grouping == builder->grouping &&
            !(row_index_find(builder->index, origin, &row) && catch_up(builder)))
            return false;
        if (row != NO_ROW)
            cost_add(&builder->ranking->rows.items[row].total, table->items[i].cost);
    }
    return true;
}

static bool add_totals_of_paths(struct builder *builder)
{
    struct row_totals totals = {builder->index};
    bool done = row_totals_add_tree(&totals, &builder->profile->data.paths) && catch_up(builder);
    for (size_t i = 0; done && i < totals.totals.count; i++)
        builder->ranking->rows.items[i].total = totals.totals.items[i];
    row_totals_free(&totals);
    return done && add_pruned_totals(builder);
}

static const char *name_task(struct builder *builder, const struct tally *task)
{
    const struct profile *profile = builder->profile;
    const struct function *function = profile_function(profile, task->key.parts[TASK_FUNCTION]);
    uint32_t name = task->key.parts[TASK_NAME];
    return function ? function->name : name ? profile->data.names.list.items[name - 1].start : "";
}

static const char *name_hart(struct builder *builder, const struct tally *hart)
{
    char name[sizeof "4294967295"];
    int length = snprintf(name, sizeof name, "%u", hart->key.parts[0]);
    return arena_copy(&builder->index->storage, name, (size_t)length);
}

static bool add_harts_or_tasks(struct builder *builder, bool by_task)
{
    const struct profile *profile = builder->profile;
    const struct tallies *table = profile_table(profile, by_task ? TABLE_OF_TASKS : TABLE_OF_HARTS);
    for (size_t i = 0; i < table->count; i++) {
        const struct tally *each = &table->items[i];
        struct row row = {(by_task ? name_task : name_hart)(builder, each),
                          .self = each->cost,
                          .total = each->cost,
                          .sleeps = each->count,
                          .has_total = true,
                          .number = NO_ROW,
                          .function = profile_function(profile, each->key.parts[TASK_FUNCTION])};
        if (!row.name || !array_push(&builder->ranking->rows, row))
            return error_no_memory(builder->index->error);
    }
    return true;
}

// It has no instructions, and would be last though it is often most of the time.
static bool is_sleep(const struct row *row)
{
    return row->self.instructions == 0 && strcmp(row->name, PROFILE_SLEEP_NAME) == 0;
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    int order = COMPARE(is_sleep(b), is_sleep(a));
    order = order ? order : COMPARE(b->self.instructions, a->self.instructions);
    order = order ? order : COMPARE(b->total.instructions, a->total.instructions);
    if (order == 0 && a->total.instructions == 0) // a call log
        order = a->self.time != b->self.time ? COMPARE(b->self.time, a->self.time)
                                             : COMPARE(b->calls, a->calls);
    order = order ? order : strcmp(a->name, b->name);
    if (order == 0 && a->function && b->function)
        order = COMPARE(a->function->start, b->function->start);
    return order ? order : COMPARE(a->number, b->number);
}

static void drop_empty_rows(struct ranking *ranking)
{
    size_t kept = 0;
    for (size_t i = 0; i < ranking->rows.count; i++) {
        const struct row *row = &ranking->rows.items[i];
        if (!cost_is_zero(row->total) || !cost_is_zero(row->self) || row->calls)
            ranking->rows.items[kept++] = *row;
    }
    ranking->rows.count = kept;
}

// Every site is looked at, so that a row's number and origin do not depend on what was pruned.
static bool index_sites(struct builder *builder)
{
    for (uint32_t site = 1; site < builder->profile->sites.count; site++) {
        if (!rows_of_site(builder->index, site))
            return false;
    }
    return catch_up(builder);
}

bool ranking_build(struct ranking *ranking, const struct profile *profile,
                   const struct ranking_options *options, struct error *error)
{
    struct builder builder = {ranking, profile, grouping_of(options), &ranking->index};
    ranking->index = (struct row_index){profile, 1U << builder.grouping, options->within,
                                        options->disassembly, error};
    bool done;
    if (options->by == BY_HART || options->by == BY_TASK)
        done = add_harts_or_tasks(&builder, options->by == BY_TASK);
    else if (needs_paths(builder.grouping))
        done = add_calls(&builder) && index_sites(&builder) && add_own_costs(&builder) &&
               add_totals_of_paths(&builder);
    else
        done = add_calls(&builder) && add_own_costs(&builder);
    ranking->index.disassembly = NULL;
    drop_empty_rows(ranking);
    array_sort(&ranking->rows, compare_rows);
    return done;
}

void ranking_free(struct ranking *ranking)
{
    free(ranking->rows.items);
    row_index_free(&ranking->index);
    *ranking = (struct ranking){0};
}
