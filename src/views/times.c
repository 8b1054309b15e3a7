#include "views/times.h"

#include <inttypes.h>

static const char *const kind_names[] = {"handler", "task", "interrupts", "function"};

struct times_view {
    const struct times *times;
    struct table table;
    struct buffer place;
    uint64_t functions_left; // that may still be shown
    size_t omitted;
};

// Text has a table for each kind of row. The other forms have one for all.
static void add_columns(struct times_view *view, enum timed_kind kind)
{
    static const char *const counts[] = {"calls", "runs", "times", "calls"};
    static const char *const names[] = {"handler", "task", NULL, "function"};
    const struct times *times = view->times;
    bool is_task = kind == TIMED_TASK;
    const struct table_column columns[] = {
        {"name", names[kind], TABLE_LEFT, STYLE_FUNCTION},
        {"calls", counts[kind]},
        {"min", "min"},
        {"median", "median"},
        {"p99", "p99"},
        {"max", "max"},
        {"max_at", times->counts_instructions ? "max at" : NULL},
        {"unit"},
        {"kind"},
        {"cause", "cause", TABLE_LEFT},
        {"hart", times->has_harts ? "on hart" : NULL},
        {"period", is_task ? "period" : NULL},
        {"jitter", is_task ? "jitter" : NULL},
        {"max_wait", is_task ? "max wait" : NULL},
        {"max_by", "interrupts off, longest by", TABLE_LEFT, STYLE_FUNCTION},
        {"unfinished"},
        {"guessed"},
        {"max_unfinished"},
        {"max_in", times->run_count > 1 ? "max in" : NULL, TABLE_LEFT},
        {NULL, "", TABLE_LEFT, STYLE_FAINT},
    };
    table_add_columns(&view->table, columns, COUNT_OF(columns));
}

static const char *name_of(const struct times_view *view, struct times_name name)
{
    return view->table.form == TABLE_TEXT ? name.label : name.name;
}

// "enter_critical < send", or NULL.
static const char *describe_start(struct times_view *view, const struct times_longest *start)
{
    if (!start->function.name)
        return NULL;
    view->place.length = 0;
    buffer_add(&view->place, name_of(view, start->function));
    if (start->caller.name) {
        buffer_add(&view->place, " < ");
        buffer_add(&view->place, name_of(view, start->caller));
    }
    return buffer_string(&view->place);
}

static void add_remarks(struct buffer *buffer, const struct times_row *row)
{
    if (row->guessed)
        buffer_printf(buffer, "(%" PRIu64 " guessed)", row->guessed);
    if (row->longest_unfinished > row->durations.max)
        buffer_printf(buffer, "%s(unfinished after %" PRIu64 ")", row->guessed ? " " : "",
                      row->longest_unfinished);
}

static bool add_row(struct times_view *view, const struct times_row *row, struct error *error)
{
    struct table *table = &view->table;
    struct histogram_spread durations, periods;
    if (!histogram_spread(&row->durations, &durations) ||
        !histogram_spread(&row->periods.lengths, &periods))
        return error_no_memory(error);
    bool has_ended = durations.count > 0, has_periods = !row->periods.are_unknown;
    table_string(table, name_of(view, row->title));
    table_number(table, durations.count);
    table_number_if(table, has_ended, durations.min);
    table_number_if(table, has_ended, durations.median);
    table_number_if(table, has_ended, durations.p99);
    table_number_if(table, has_ended, durations.max);
    table_number_if(table, row->longest.instruction > 0, row->longest.instruction);
    table_string(table, metric_names[view->times->unit]);
    table_string(table, kind_names[row->kind]);
    table_string(table, row->cause);
    table_number_if(table, has_ended, row->longest.hart);
    table_number_if(table, has_periods && periods.count > 0, periods.median);
    table_number_if(table, has_periods && periods.count > 1, periods.max - periods.min);
    table_number_if(table, row->kind == TIMED_TASK && !row->waits.are_unknown,
                    row->waits.lengths.max);
    table_string(table, describe_start(view, &row->longest));
    table_number(table, row->unfinished);
    table_number(table, row->guessed);
    table_number_if(table, row->unfinished > 0, row->longest_unfinished);
    table_string(table, has_ended && view->times->run_count > 1 ? row->longest.trace : NULL);
    struct buffer *remarks = table_compose(table);
    if (remarks)
        add_remarks(remarks, row);
    return (!view->place.failed || error_no_memory(error)) && table_end_row(table, error);
}

static bool is_shown(const struct times_row *row)
{
    return row->durations.count > 0 || row->kind == TIMED_TASK;
}

static bool add_table(struct times_view *view, size_t first, size_t end, struct error *error)
{
    struct times_row *const *rows = view->times->rows.items;
    add_columns(view, first < end ? rows[first]->kind : TIMED_FUNCTION);
    table_begin(&view->table, view->table.form == TABLE_JSON ? "rows" : NULL);
    for (size_t i = first; i < end; i++) {
        const struct times_row *row = rows[i];
        if (!is_shown(row))
            continue;
        if (row->kind == TIMED_FUNCTION && view->functions_left == 0) {
            view->omitted++;
            continue;
        }
        view->functions_left -= row->kind == TIMED_FUNCTION;
        if (!add_row(view, row, error))
            return false;
    }
    return table_end(&view->table, error);
}

static void add_heading(const struct times_view *view, struct buffer *buffer)
{
    const struct times *times = view->times;
    buffer_printf(buffer, "In %s, %s", times->unit_name,
                  times->is_elapsed    ? "from start to end"
                  : times->nests_traps ? "without other tasks"
                                       : "without interrupts and other tasks");
    if (times->run_count > 1)
        buffer_printf(buffer, ", over %zu runs", times->run_count);
    buffer_add_char(buffer, '\n');
    if (times->sleeps > 0 && times->unit == METRIC_INSTRUCTIONS)
        buffer_printf(buffer,
                      "Instructions do not measure sleep (%" PRIu64
                      " times), so periods and waits that hold any are left empty\n",
                      times->sleeps);
}

static bool show_text(struct times_view *view, struct error *error)
{
    struct buffer *buffer = &view->table.output->buffer;
    struct times_row *const *rows = view->times->rows.items;
    size_t count = view->times->rows.count, tables = 0;
    add_heading(view, buffer);
    for (size_t first = 0, end = 0; first < count; first = end) {
        bool has_rows = false;
        for (; end < count && rows[end]->kind == rows[first]->kind; end++)
            has_rows |= is_shown(rows[end]);
        if (!has_rows)
            continue;
        tables++;
        buffer_add_char(buffer, '\n');
        if (!add_table(view, first, end, error))
            return false;
    }
    if (tables == 0)
        buffer_add(buffer, "\nNo call ran from its start to its end\n");
    if (view->omitted > 0)
        buffer_printf(buffer, "\n%zu more; -n 0 shows all\n", view->omitted);
    return true;
}

static bool show_data(struct times_view *view, struct error *error)
{
    const struct times *times = view->times;
    struct json *json = &view->table.json;
    if (view->table.form == TABLE_JSON) {
        json_open_object(json, NULL);
        json_string(json, "unit", metric_names[times->unit]);
        json_bool(json, "elapsed", times->is_elapsed);
        json_unsigned(json, "sleeps", times->sleeps);
    }
    bool done = add_table(view, 0, times->rows.count, error);
    if (view->table.form == TABLE_JSON)
        json_close_object(json);
    return done;
}

bool times_show(const struct times *times, enum table_form form, uint64_t limit,
                struct output *output, struct error *error)
{
    struct times_view view = {times, table_for(output, form),
                              .functions_left = limit ? limit : UINT64_MAX};
    bool done = form == TABLE_TEXT ? show_text(&view, error) : show_data(&view, error);
    table_free(&view.table);
    buffer_free(&view.place);
    return done;
}
