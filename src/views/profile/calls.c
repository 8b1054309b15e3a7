#include "views/profile/calls.h"

#include "analysis/timeline/call_tree.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    CALLS_WIDTH = 7,
    COST_WIDTH = 14,
    DEEPEST_INDENT = 40, // levels; deeper ones get their number in its place
};

struct printer {
    struct output *output;
    enum table_form form;
    uint64_t depth;
    struct table table; // unless the form is text, which is a tree

    unsigned content; // what the text's columns were chosen for
    bool has_begun, has_named_task;
    uint32_t hart, task;
    ARRAY(const struct call_row *) cycle_ends; // of the cycles that the current row is in
};

// The call site as the source has it, which may be in an inlined function.
struct origin {
    const char *caller;
    struct frame place;
};

static bool find_origin(const struct code *code, const struct site *site, struct origin *origin,
                        struct error *error)
{
    struct location location;
    *origin = (struct origin){0};
    if (!site)
        return true;
    if (!code_locate(code, site, &location, error))
        return false;
    origin->place = location.frames[0];
    if (location.depth > 1)
        origin->caller = program_display_name(code->program, origin->place.function);
    else if (site->function->kind == FUNCTION_NAMED)
        origin->caller = site->function->name;
    return true;
}

static void add_title(struct buffer *buffer, const char *title, size_t width)
{
    buffer_add_repeated(buffer, ' ', width - strlen(title));
    buffer_add(buffer, title);
}

static void add_heading(struct printer *printer, const struct call_rows *rows)
{
    struct buffer *buffer = &printer->output->buffer;
    if (!printer->has_begun) {
        printer->content = rows->content;
        buffer_style(buffer, STYLE_HEADING);
        add_title(buffer, "calls", CALLS_WIDTH);
        if (figures_has_counts(rows->content))
            add_title(buffer, "instructions", COST_WIDTH);
        if (rows->content & (CONTENT_CYCLES | CONTENT_TIME))
            add_title(buffer, figures_shows_time(rows->content) ? "time" : "cycles", COST_WIDTH);
        buffer_add(buffer, "  function");
        buffer_style(buffer, STYLE_PLAIN);
        buffer_add_char(buffer, '\n');
        printer->has_begun = true;
    }
    if (rows->is_only_task ||
        (printer->has_named_task && printer->hart == rows->hart && printer->task == rows->task))
        return;
    buffer_add(buffer, printer->has_named_task ? "\n" : "");
    buffer_style(buffer, STYLE_HEADING);
    buffer_printf(buffer, "%s %u", rows->content & CONTENT_CALLS ? "thread" : "hart", rows->hart);
    if (rows->task > 0) {
        buffer_add(buffer, ", task ");
        buffer_add_untrusted(buffer, text_of(rows->task_name));
    }
    buffer_style(buffer, STYLE_PLAIN);
    buffer_add_char(buffer, '\n');
    printer->has_named_task = true;
    printer->hart = rows->hart;
    printer->task = rows->task;
}

// Blank for a row of NULL.
static void add_margin(const struct printer *printer, const struct call_row *row, size_t depth)
{
    struct buffer *buffer = &printer->output->buffer;
    bool has_cost = row && row->part != CALL_BEGINNING;
    size_t start = buffer->length;
    if (row && row->calls)
        buffer_add_decimal(buffer, row->calls);
    buffer_align_right(buffer, start, CALLS_WIDTH);
    if (figures_has_counts(printer->content)) {
        buffer_add_char(buffer, ' ');
        start = buffer->length;
        if (has_cost)
            buffer_add_decimal(buffer, row->cost.instructions);
        buffer_align_right(buffer, start, COST_WIDTH - 1);
    }
    if (printer->content & (CONTENT_CYCLES | CONTENT_TIME)) {
        buffer_add_char(buffer, ' ');
        start = buffer->length;
        if (has_cost && figures_shows_time(printer->content))
            figures_add_time(buffer, row->cost.time, printer->content);
        else if (has_cost)
            buffer_add_decimal(buffer, row->cost.cycles);
        buffer_align_right(buffer, start, COST_WIDTH - 1);
    }
    size_t indent = depth + printer->cycle_ends.count;
    buffer_add_repeated(buffer, ' ', 2 + 2 * MIN(indent, DEEPEST_INDENT));
    if (indent > DEEPEST_INDENT) {
        buffer_add_char(buffer, '[');
        buffer_add_decimal(buffer, depth);
        buffer_add(buffer, "] ");
    }
}

static void add_remark(struct buffer *buffer, enum style style, const char *remark)
{
    buffer_add(buffer, "  ");
    buffer_add_styled(buffer, style, text_of(remark));
}

static void add_text_row(const struct printer *printer, struct code *code,
                         const struct call_row *row, const struct origin *origin)
{
    struct buffer *buffer = &printer->output->buffer;
    add_margin(printer, row, row->depth);
    buffer_add(buffer, row->part == CALL_ENDING ? "end of " : "");
    buffer_add_styled(buffer, STYLE_FUNCTION, text_of(code_label(code, row->function)));
    if (origin->place.path && row->part != CALL_ENDING) {
        buffer_add(buffer, "  ");
        figures_add_place(buffer, &origin->place);
    }
    if (row->kind == FRAME_TAIL)
        add_remark(buffer, STYLE_FAINT,
                   row->end == FRAME_LOOPED ? "(tail call, counted above)" : "(tail call)");
    if (row->kind == FRAME_TRAP)
        add_remark(buffer, STYLE_ALERT, "(trap)");
    if (row->began_unseen && row->function->kind != FUNCTION_OUTSIDE)
        add_remark(buffer, STYLE_FAINT, "(already running)");
    if (row->end == FRAME_UNWOUND)
        add_remark(buffer, STYLE_ALERT, "(unwound)");
    if (row->end == FRAME_UNFINISHED)
        add_remark(buffer, STYLE_FAINT, "(unfinished)");
    if (row->is_guessed)
        add_remark(buffer, STYLE_ALERT, "(guessed)");
    buffer_add_char(buffer, '\n');
}

// Leaves the cycles that end before the row, and announces the one that it begins.
static bool follow_cycles(struct printer *printer, const struct call_row *row, struct error *error)
{
    while (printer->cycle_ends.count > 0 &&
           printer->cycle_ends.items[printer->cycle_ends.count - 1] <= row)
        printer->cycle_ends.count--;
    if (!row->period)
        return true;
    struct buffer *buffer = &printer->output->buffer;
    add_margin(printer, NULL, row->depth);
    buffer_style(buffer, STYLE_FAINT);
    buffer_add_decimal(buffer, row->turns);
    buffer_add(buffer, " times in turn:");
    buffer_style(buffer, STYLE_PLAIN);
    buffer_add_char(buffer, '\n');
    const struct call_row *end = row;
    for (size_t i = 0; i < row->period; i++)
        end += end->size;
    return array_push(&printer->cycle_ends, end) || error_no_memory(error);
}

static const char *kind_name(const struct call_row *row)
{
    static const char *const names[] = {
        [FRAME_ROOT] = "root", [FRAME_CALL] = "call", [FRAME_TAIL] = "tail", [FRAME_TRAP] = "trap"};
    return row->part == CALL_ENDING ? "end" : names[row->kind];
}

static const char *outcome_name(const struct call_row *row)
{
    static const char *const names[] = {[FRAME_RETURNED] = "returned",
                                        [FRAME_UNWOUND] = "unwound",
                                        [FRAME_UNFINISHED] = "unfinished",
                                        [FRAME_LOOPED] = "looped"};
    return row->part == CALL_BEGINNING ? NULL : names[row->end];
}

static const struct table_column columns[] = {
    {"hart"},   {"task"},         {"depth"},  {"name"},      {"kind"},
    {"calls"},  {"instructions"}, {"cycles"}, {"time"},      {"outcome"},
    {"caller"}, {"file"},         {"line"},   {"task_name"}, {"guessed"},
};

static bool write_row(struct table *table, const struct call_rows *rows, const struct call_row *row,
                      const struct origin *origin, struct error *error)
{
    unsigned known = row->part == CALL_BEGINNING ? 0 : rows->content;
    table_number(table, rows->hart);
    table_number(table, rows->task);
    table_number(table, row->depth);
    table_string(table, row->function->name);
    table_string(table, kind_name(row));
    table_number(table, row->calls);
    table_number_if(table, figures_has_counts(known), row->cost.instructions);
    table_number_if(table, known & CONTENT_CYCLES, row->cost.cycles);
    table_number_if(table, known & CONTENT_TIME, row->cost.time);
    table_string(table, outcome_name(row));
    table_string(table, origin->caller);
    table_string(table, origin->place.path);
    table_number_if(table, origin->place.line != 0, origin->place.line);
    table_string(table, rows->task_name);
    table_bool(table, row->is_guessed);
    return table_end_row(table, error);
}

static bool print_row(struct printer *printer, const struct call_rows *rows,
                      const struct call_row *row, struct error *error)
{
    struct origin origin;
    if (!find_origin(rows->code, row->call_site, &origin, error))
        return false;
    if (printer->form != TABLE_TEXT)
        return write_row(&printer->table, rows, row, &origin, error);
    if (!follow_cycles(printer, row, error))
        return false;
    add_text_row(printer, rows->code, row, &origin);
    return output_drain(printer->output, error);
}

static bool print_rows(void *context, const struct call_rows *rows, struct error *error)
{
    struct printer *printer = context;
    if (printer->form == TABLE_TEXT)
        add_heading(printer, rows);
    printer->cycle_ends.count = 0;
    for (size_t i = 0; i < rows->count; i++) {
        // A root that was found late may have pushed rows below the limit.
        bool is_wanted = printer->depth == 0 || rows->items[i].depth < printer->depth;
        if (is_wanted && !print_row(printer, rows, &rows->items[i], error))
            return false;
    }
    return true;
}

bool calls_show(struct run *run, uint64_t depth, enum table_form form, struct output *output,
                struct error *error)
{
    struct printer printer = {output, form, depth, table_for(output, form)};
    if (form == TABLE_JSON)
        json_open_object(&printer.table.json, NULL);
    if (form != TABLE_TEXT) {
        table_add_columns(&printer.table, columns, COUNT_OF(columns));
        table_begin(&printer.table, "calls");
    }
    struct stack_counts counts;
    bool done = call_tree_read(run, &(struct call_tree_options){depth, print_rows, &printer},
                               &counts, error);
    free(printer.cycle_ends.items);
    done = done && (form == TABLE_TEXT || table_end(&printer.table, error));
    if (done && form == TABLE_JSON) {
        figures_add_stack_counts_json(&printer.table.json, &counts);
        json_close_object(&printer.table.json);
    }
    if (done && form == TABLE_TEXT)
        figures_add_stack_counts(&output->buffer, "\n", &counts);
    table_free(&printer.table);
    return done;
}
