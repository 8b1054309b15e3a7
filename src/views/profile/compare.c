// `top --base`: what got slower or faster.
#include "base/quote.h"
#include "views/profile/grid.h"
#include "views/profile/top.h"

#include <sys/param.h>

enum column {
    COLUMN_OLD,
    COLUMN_NEW,
    COLUMN_DIFFERENCE,
    COLUMN_GROWTH,
    COLUMN_TOTAL_DIFFERENCE,
    COLUMN_CALLS,
    COLUMN_NAME,
    COLUMN_FILE,
    COLUMN_ALERT,
};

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
        add_time(buffer, figure, comparison->content);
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
    add_share(buffer, distance_between(before, after), before);
}

static void add_calls(struct buffer *buffer, const struct profile_delta *row)
{
    buffer_add_decimal(buffer, row->sides[OLD].calls);
    if (row->sides[NEW].calls != row->sides[OLD].calls) {
        buffer_add(buffer, " -> ");
        buffer_add_decimal(buffer, row->sides[NEW].calls);
    }
}

static void add_cell(const void *context, size_t index, int column, struct buffer *buffer)
{
    const struct profile_comparison *comparison = context;
    const struct profile_delta *row = &comparison->rows.items[index];
    uint64_t before = row->sides[OLD].self, after = row->sides[NEW].self;
    switch ((enum column)column) {
    case COLUMN_OLD:
    case COLUMN_NEW:
        add_figure(buffer, comparison, column == COLUMN_OLD ? before : after);
        break;
    case COLUMN_DIFFERENCE:
        add_difference(buffer, comparison, before, after);
        break;
    case COLUMN_GROWTH:
        if (before > 0 && row->sides[NEW].ran)
            add_growth(buffer, before, after);
        else
            buffer_add(buffer, verdict(row));
        break;
    case COLUMN_TOTAL_DIFFERENCE:
        add_difference(buffer, comparison, row->sides[OLD].total, row->sides[NEW].total);
        break;
    case COLUMN_CALLS:
        if (!row->lacks_calls)
            add_calls(buffer, row);
        break;
    case COLUMN_NAME:
        buffer_add_styled(buffer, comparison->by == BY_FUNCTION ? STYLE_FUNCTION : STYLE_PLACE,
                          text_of(row->name));
        break;
    case COLUMN_FILE:
        add_place(buffer, &(struct frame){.path = row->path});
        break;
    case COLUMN_ALERT:
        if (row->is_over_threshold)
            buffer_add_styled(buffer, STYLE_ALERT, text_of("over the threshold"));
        break;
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

static void add_columns(struct grid *grid, const struct profile_comparison *comparison)
{
    bool has_stacks = !(comparison->content & CONTENT_SAMPLES) && comparison->unit != METRIC_CALLS;
    grid_add_column(grid, (struct grid_column){"old self", COLUMN_OLD});
    grid_add_column(grid, (struct grid_column){"new self", COLUMN_NEW});
    grid_add_column(grid, (struct grid_column){"change", COLUMN_DIFFERENCE});
    grid_add_column(grid, (struct grid_column){"%", COLUMN_GROWTH});
    if (has_stacks && comparison->by != BY_MNEMONIC)
        grid_add_column(grid, (struct grid_column){"in total", COLUMN_TOTAL_DIFFERENCE});
    if (has_stacks && comparison->by == BY_FUNCTION)
        grid_add_column(grid, (struct grid_column){"calls", COLUMN_CALLS});
    grid_add_column(grid, (struct grid_column){ranking_key_names[comparison->by], COLUMN_NAME,
                                               .is_text = true});
    if (comparison->by == BY_FUNCTION)
        grid_add_column(grid, (struct grid_column){"", COLUMN_FILE, .is_text = true});
    grid_add_column(grid, (struct grid_column){"", COLUMN_ALERT, .is_text = true});
}

// Rows that are as they were come last, and are left out.
static bool show_text(const struct profile_comparison *comparison, size_t limit,
                      struct output *output, struct error *error)
{
    const struct profile_delta *rows = comparison->rows.items;
    size_t count = 0;
    while (count < comparison->rows.count &&
           rows[count].sides[OLD].self != rows[count].sides[NEW].self)
        count++;
    struct grid grid = {
        .row_count = MIN(limit, count), .add_cell = add_cell, .context = comparison};
    add_columns(&grid, comparison);

    add_summary(&output->buffer, comparison);
    if (comparison->threshold != NO_THRESHOLD)
        add_outcome(&output->buffer, comparison);
    buffer_add_char(&output->buffer, '\n');
    if (count == 0)
        buffer_printf(&output->buffer, "No %s got slower or faster\n",
                      ranking_key_names[comparison->by]);
    else if (!grid_print(&grid, output, error))
        return false;
    add_rows_left_out(&output->buffer, count - grid.row_count);
    return true;
}

static bool show_csv(const struct profile_comparison *comparison, size_t count,
                     struct output *output, struct error *error)
{
    struct buffer *buffer = &output->buffer;
    buffer_add(buffer, "name,file,change,over_threshold,unit,"
                       "old_self,old_total,old_calls,new_self,new_total,new_calls\n");
    for (size_t i = 0; i < count; i++) {
        const struct profile_delta *row = &comparison->rows.items[i];
        quote_csv(buffer, text_of(row->name));
        buffer_add_char(buffer, ',');
        quote_csv(buffer, text_of(row->path ? row->path : ""));
        buffer_printf(buffer, ",%s,%s,%s", verdict(row), row->is_over_threshold ? "true" : "false",
                      unit_name(comparison));
        for (int side = OLD; side < SIDES; side++) {
            add_csv_number(buffer, true, row->sides[side].self);
            add_csv_number(buffer, true, row->sides[side].total);
            add_csv_number(buffer, !row->lacks_calls, row->sides[side].calls);
        }
        buffer_add_char(buffer, '\n');
        if (!output_drain(output, error))
            return false;
    }
    return true;
}

static void add_json_row(struct json *json, const struct profile_delta *row)
{
    json_open_object(json, NULL);
    json_string(json, "name", row->name);
    json_string(json, "file", row->path);
    json_string(json, "change", verdict(row));
    json_bool(json, "over_threshold", row->is_over_threshold);
    for (int side = OLD; side < SIDES; side++) {
        json_unsigned(json, side == OLD ? "old_self" : "new_self", row->sides[side].self);
        json_unsigned(json, side == OLD ? "old_total" : "new_total", row->sides[side].total);
        json_unsigned_or_null(json, side == OLD ? "old_calls" : "new_calls", !row->lacks_calls,
                              row->sides[side].calls);
    }
    json_close_object(json);
}

static bool show_json(const struct profile_comparison *comparison, size_t count,
                      struct output *output, struct error *error)
{
    struct json json = {&output->buffer, .expanded_levels = 2};
    json_open_object(&json, NULL);
    json_string(&json, "unit", unit_name(comparison));
    json_unsigned(&json, "old_total", comparison->whole[OLD]);
    json_unsigned(&json, "new_total", comparison->whole[NEW]);
    json_bool(&json, "over_threshold", profile_comparison_is_over_threshold(comparison));
    json_open_array(&json, "rows");
    for (size_t i = 0; i < count; i++) {
        add_json_row(&json, &comparison->rows.items[i]);
        if (!output_drain(output, error))
            return false;
    }
    json_close_array(&json);
    json_close_object(&json);
    return true;
}

bool top_show_comparison(const struct profile_comparison *comparison,
                         const struct top_options *options, struct output *output,
                         struct error *error)
{
    size_t count = MIN(options->rows, comparison->rows.count);
    if (options->form == PROFILE_TEXT)
        return show_text(comparison, count, output, error);
    return (options->form == PROFILE_CSV ? show_csv : show_json)(comparison, count, output, error);
}
