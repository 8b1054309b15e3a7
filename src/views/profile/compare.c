// `top --base`: what got slower or faster.
#include "views/profile/top.h"

#include <sys/param.h>

enum {
    MOST_OVERLOOKED_NAMES = 8
};

static struct label_origin origin_of_row(void *comparison, size_t number)
{
    return (struct label_origin){
        ((struct profile_comparison *)comparison)->rows.items[number].path};
}

// What text calls a row. When memory runs out, that is its whole name.
static const char *label_of(struct labels *labels, const struct profile_delta *row)
{
    const struct profile_comparison *comparison = labels->context;
    const struct profile_delta *rows = comparison->rows.items;
    while (comparison->by == BY_FUNCTION && labels->functions.count < comparison->rows.count &&
           labels_add(labels, rows[labels->functions.count].name))
        continue;
    return labels->functions.count == comparison->rows.count
               ? labels_get(labels, (size_t)(row - rows))
               : row->name;
}

static const char *unit_name(const struct profile_comparison *comparison)
{
    return metric_name(comparison->unit, comparison->content);
}

static const char *verdict(const struct profile_delta *row)
{
    if (!row->sides[OLD].ran || !row->sides[NEW].ran)
        return row->sides[NEW].ran ? "new" : "gone";
    uint64_t before = row->sides[OLD].self, after = row->sides[NEW].self;
    return after > before ? "slower" : after < before ? "faster" : "same";
}

static void add_figure(struct buffer *buffer, const struct profile_comparison *comparison,
                       uint64_t figure)
{
    if (comparison->unit == METRIC_TIME)
        figures_add_time(buffer, figure, comparison->content);
    else
        buffer_add_decimal(buffer, figure);
}

static void add_sign(struct buffer *buffer, uint64_t before, uint64_t after)
{
    buffer_add(buffer, after > before ? "+" : after < before ? "-" : "");
}

static void add_difference(struct buffer *buffer, const struct profile_comparison *comparison,
                           uint64_t before, uint64_t after)
{
    add_sign(buffer, before, after);
    add_figure(buffer, comparison, distance_between(before, after));
}

static void add_growth(struct buffer *buffer, uint64_t before, uint64_t after)
{
    add_sign(buffer, before, after);
    buffer_add_percent(buffer, distance_between(before, after), before);
}

static void add_calls(struct buffer *buffer, const struct profile_delta *row)
{
    buffer_add_decimal(buffer, row->sides[OLD].calls);
    if (row->sides[NEW].calls != row->sides[OLD].calls) {
        buffer_add(buffer, " -> ");
        buffer_add_decimal(buffer, row->sides[NEW].calls);
    }
}

static void add_summary(struct buffer *buffer, const struct profile_comparison *comparison)
{
    uint64_t before = comparison->whole[OLD], after = comparison->whole[NEW];
    buffer_printf(buffer, "Compared in %s: ", unit_name(comparison));
    add_figure(buffer, comparison, before);
    buffer_add(buffer, " -> ");
    add_figure(buffer, comparison, after);
    if (before > 0) {
        buffer_add(buffer, " (");
        add_growth(buffer, before, after);
        buffer_add_char(buffer, ')');
    }
    buffer_add_char(buffer, '\n');
}

static void add_outcome(struct buffer *buffer, const struct profile_comparison *comparison)
{
    size_t count = comparison->rows_over_threshold;
    bool is_over = profile_comparison_is_over_threshold(comparison);
    if (!is_over && *comparison->shortfall.message)
        return;
    buffer_style(buffer, is_over ? STYLE_ALERT : STYLE_PLAIN);
    buffer_printf(buffer, "%s the threshold of %g%%", is_over ? "Over" : "Within",
                  (double)comparison->threshold / ONE_PERCENT);
    if (comparison->is_whole_over_threshold)
        buffer_add(buffer, ": the whole run");
    if (count > 0)
        buffer_printf(buffer, "%s %zu row%s", comparison->is_whole_over_threshold ? " and" : ":",
                      count, count == 1 ? "" : "s");
    buffer_style(buffer, STYLE_PLAIN);
    buffer_add_char(buffer, '\n');
}

static void add_shortfall(struct buffer *buffer, const struct profile_comparison *comparison)
{
    if (!*comparison->shortfall.message)
        return;
    buffer_style(buffer, STYLE_ALERT);
    buffer_add(buffer, "The new run is cut short: ");
    buffer_add_untrusted(buffer, text_of(comparison->shortfall.message));
    buffer_style(buffer, STYLE_PLAIN);
    buffer_add_char(buffer, '\n');
}

static void add_overlooked(struct buffer *buffer, const struct profile_comparison *comparison,
                           struct labels *labels)
{
    size_t count = 0;
    for (size_t i = 0; i < comparison->rows.count; i++) {
        const struct profile_delta *row = &comparison->rows.items[i];
        if (!row->is_overlooked || ++count > MOST_OVERLOOKED_NAMES)
            continue;
        buffer_add(buffer, count == 1 ? "Overlooked, as too small to matter: " : ", ");
        buffer_add_untrusted(buffer, text_of(label_of(labels, row)));
        if (row->sides[OLD].self > 0) {
            buffer_add_char(buffer, ' ');
            add_growth(buffer, row->sides[OLD].self, row->sides[NEW].self);
        }
    }
    if (count > MOST_OVERLOOKED_NAMES)
        buffer_printf(buffer, " and %zu more", count - MOST_OVERLOOKED_NAMES);
    buffer_add(buffer, count > 0 ? "\n" : "");
}

static void add_json_summary(struct json *json, const struct profile_comparison *comparison)
{
    json_string(json, "unit", unit_name(comparison));
    json_unsigned(json, "old_total", comparison->whole[OLD]);
    json_unsigned(json, "new_total", comparison->whole[NEW]);
    json_bool(json, "over_threshold", profile_comparison_is_over_threshold(comparison));
    if (*comparison->shortfall.message)
        json_string(json, "cut_short", comparison->shortfall.message);
    else
        json_null(json, "cut_short");
}

static void add_columns(struct table *table, const struct profile_comparison *comparison)
{
    enum ranking_key by = comparison->by;
    bool has_stacks = !(comparison->content & (CONTENT_SAMPLES | CONTENT_LACKS_CALLS)) &&
                      comparison->unit != METRIC_CALLS;
    const struct table_column columns[] = {
        {"name", ranking_key_names[by], TABLE_LEFT,
         by == BY_FUNCTION ? STYLE_FUNCTION : STYLE_PLACE},
        {"file"},
        {"change"},
        {"over_threshold"},
        {table->form != TABLE_JSON ? "unit" : NULL}, // JSON has it once, above the rows
        {"old_self"},
        {"old_total"},
        {"old_calls"},
        {"new_self"},
        {"new_total"},
        {"new_calls"},
        {"overlooked"},
        // Programs get the two sides, and people their differences.
        {NULL, "old self"},
        {NULL, "new self"},
        {NULL, "change"},
        {NULL, "%"},
        {NULL, has_stacks && by != BY_MNEMONIC ? "in total" : NULL},
        {NULL, has_stacks && by == BY_FUNCTION ? "calls" : NULL},
        {NULL, by == BY_FUNCTION ? "" : NULL, TABLE_LEFT}, // the file
        {NULL, "", TABLE_LEFT, STYLE_ALERT},
    };
    table_add_columns(table, columns, COUNT_OF(columns));
}

static bool write_row(struct table *table, const struct profile_comparison *comparison,
                      const struct profile_delta *row, struct labels *labels, struct error *error)
{
    table_string(table, table->form == TABLE_TEXT ? label_of(labels, row) : row->name);
    table_string(table, row->path);
    table_string(table, verdict(row));
    table_bool(table, row->is_over_threshold);
    table_string(table, unit_name(comparison));
    for (int side = OLD; side < SIDES; side++) {
        table_number(table, row->sides[side].self);
        table_number_if(table, !row->lacks_total, row->sides[side].total);
        table_number_if(table, !row->lacks_calls, row->sides[side].calls);
    }
    table_bool(table, row->is_overlooked);
    uint64_t before = row->sides[OLD].self, after = row->sides[NEW].self;
    struct buffer *cell;
    if ((cell = table_compose(table)))
        add_figure(cell, comparison, before);
    if ((cell = table_compose(table)))
        add_figure(cell, comparison, after);
    if ((cell = table_compose(table)))
        add_difference(cell, comparison, before, after);
    if (before == 0 || !row->sides[NEW].ran)
        table_string(table, verdict(row));
    else if ((cell = table_compose(table)))
        add_growth(cell, before, after);
    if ((cell = table_compose(table)) && !row->lacks_total)
        add_difference(cell, comparison, row->sides[OLD].total, row->sides[NEW].total);
    if ((cell = table_compose(table)) && !row->lacks_calls)
        add_calls(cell, row);
    if ((cell = table_compose(table)))
        figures_add_place(cell, &(struct frame){.path = row->path});
    table_string(table, row->is_over_threshold ? "over the threshold" : NULL);
    return table_end_row(table, error);
}

// The unchanged rows are sorted last.
static size_t count_changed_rows(const struct profile_comparison *comparison)
{
    const struct profile_delta *rows = comparison->rows.items;
    size_t count = 0;
    while (count < comparison->rows.count &&
           rows[count].sides[OLD].self != rows[count].sides[NEW].self)
        count++;
    return count;
}

static bool show_comparison(const struct profile_comparison *comparison, struct labels *labels,
                            const struct top_options *options, struct output *output,
                            struct error *error)
{
    struct table table = table_for(output, options->form);
    size_t count = comparison->rows.count;
    if (table.form == TABLE_TEXT) {
        add_summary(&output->buffer, comparison);
        add_shortfall(&output->buffer, comparison);
        if (comparison->threshold != NO_THRESHOLD)
            add_outcome(&output->buffer, comparison);
        add_overlooked(&output->buffer, comparison, labels);
        buffer_add_char(&output->buffer, '\n');
        count = count_changed_rows(comparison);
        if (count == 0) {
            buffer_printf(&output->buffer, "No %s got slower or faster\n",
                          ranking_key_names[comparison->by]);
            return true;
        }
    } else if (table.form == TABLE_JSON) {
        json_open_object(&table.json, NULL);
        add_json_summary(&table.json, comparison);
    }
    add_columns(&table, comparison);
    table_begin(&table, "rows");
    bool done = true;
    for (size_t i = 0; done && i < MIN(options->rows, count); i++)
        done = write_row(&table, comparison, &comparison->rows.items[i], labels, error);
    done = done && table_end(&table, error);
    if (done && table.form == TABLE_TEXT)
        figures_add_rows_left_out(&output->buffer, count - MIN(options->rows, count));
    else if (done && table.form == TABLE_JSON)
        json_close_object(&table.json);
    table_free(&table);
    return done;
}

bool top_show_comparison(const struct profile_comparison *comparison,
                         const struct top_options *options, struct output *output,
                         struct error *error)
{
    struct labels labels = {options->shortens_names, origin_of_row, (void *)comparison};
    bool done = show_comparison(comparison, &labels, options, output, error);
    labels_free(&labels);
    return done;
}
