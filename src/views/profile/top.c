#include "views/profile/top.h"

#include "base/quote.h"
#include "views/profile/costs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum text_column {
    COLUMN_NAME = COST_COLUMN_COUNT,
    COLUMN_FUNCTION,
    COLUMN_PLACE,
    COLUMN_SOURCE,
};

// What text shows beside a row's name. Each part may be empty.
struct remark {
    const char *function;
    struct frame place;
    struct text source;
};

struct table {
    const struct profile *profile;
    const struct ranking *ranking;
    const struct top_options *options;
    size_t row_count;
    struct remark *remarks;
};

static bool describe(const struct table *table, const struct row *row, struct remark *remark,
                     struct error *error)
{
    enum ranking_key by = table->options->ranking.by;
    if (row->function)
        return ranking_locate_function(table->profile, row->function, &remark->place, error);
    if (by == BY_FUNCTION)
        *remark = (struct remark){.place.path = row->path, .source = text_of("(inlined)")};
    if (by != BY_LINE && by != BY_ADDRESS)
        return true;
    struct location location;
    if (!code_locate(table->profile->code, row->site, &location, error))
        return false;
    const struct frame *frame = row->frame ? row->frame : location.frames;
    if (strcmp(row->name, row->site->function->name) != 0)
        remark->function = row->site->function->name;
    if (frame != &location.frames[location.depth - 1] && frame->function)
        remark->function = program_display_name(table->profile->code->program, frame->function);
    remark->place = *frame;
    if (!frame->path)
        return true;
    const struct source *source = sources_get(table->options->sources, frame->path, error);
    if (source && source_line(source, frame->line, &remark->source))
        remark->source = text_trim(remark->source);
    return source != NULL;
}

static void add_cell(const void *context, size_t index, int column, struct buffer *buffer)
{
    const struct table *table = context;
    const struct row *row = &table->ranking->rows.items[index];
    const struct remark *remark = &table->remarks[index];
    enum ranking_key by = table->options->ranking.by;
    if (column < COST_COLUMN_COUNT)
        costs_add_cell(buffer, table->profile, row, column);
    else if (column == COLUMN_PLACE ||
             (column == COLUMN_NAME && by == BY_LINE && remark->place.path))
        add_place(buffer, &remark->place);
    else if (column == COLUMN_NAME)
        buffer_add_styled(buffer, by == BY_FUNCTION ? STYLE_FUNCTION : STYLE_PLACE,
                          text_of(row->name));
    else if (column == COLUMN_FUNCTION && remark->function)
        buffer_add_styled(buffer, STYLE_FUNCTION, text_of(remark->function));
    else if (column == COLUMN_SOURCE && remark->source.length > 0)
        buffer_add_styled(buffer, STYLE_SOURCE, remark->source);
}

static void add_unmatched(struct buffer *buffer, const struct profile *profile, struct cost part,
                          const char *where)
{
    if (part.instructions == 0 || !profile->code->program)
        return;
    buffer_printf(buffer, "%" PRIu64 " (", part.instructions);
    add_share(buffer, part.instructions, profile->total.instructions);
    buffer_printf(buffer, ") %s\n", where);
}

static uint64_t count_calls(const struct profile *profile)
{
    uint64_t calls = 0;
    for (size_t i = 0; i < profile->nodes.count; i++)
        calls += profile->nodes.items[i]->calls;
    return calls;
}

static void add_summary(struct buffer *buffer, const struct profile *profile)
{
    unsigned content = profile->content;
    struct cost total = profile->total;
    uint64_t count = has_counts(content) ? total.instructions : count_calls(profile);
    buffer_printf(buffer, "%" PRIu64 " %s%s", count,
                  content & CONTENT_INSTRUCTIONS ? "instruction"
                  : content & CONTENT_SAMPLES    ? "sample"
                                                 : "call",
                  count == 1 ? "" : "s");
    if (total.cycles) {
        buffer_printf(buffer, " in %" PRIu64 " cycles (IPC %.2f)", total.cycles,
                      (double)total.instructions / (double)total.cycles);
    } else if (total.time) {
        buffer_add(buffer, " in ");
        add_time(buffer, total.time, content);
        buffer_add(buffer, content & CONTENT_CALLS ? "" : " units of time");
    }
    buffer_add_char(buffer, '\n');
    add_unmatched(buffer, profile, profile->outside, "outside every ELF file");
    add_unmatched(buffer, profile, profile->nameless, "in code without a symbol");
    add_stack_counts(buffer, "", &profile->counts);
    buffer_add_char(buffer, '\n');
}

static bool print_table(const struct table *table, struct output *output, struct error *error)
{
    enum ranking_key by = table->options->ranking.by;
    struct grid grid = {.row_count = table->row_count, .add_cell = add_cell, .context = table};
    costs_add_columns(&grid, table->profile, table->ranking);
    grid_add_column(&grid,
                    (struct grid_column){ranking_key_names[by], COLUMN_NAME, .is_text = true});
    grid_add_column(&grid, (struct grid_column){"function", COLUMN_FUNCTION, .is_text = true});
    if (by != BY_LINE)
        grid_add_column(&grid, (struct grid_column){"", COLUMN_PLACE, .is_text = true});
    grid_add_column(&grid, (struct grid_column){"", COLUMN_SOURCE, .is_text = true});

    add_summary(&output->buffer, table->profile);
    if (table->row_count > 0 && !grid_print(&grid, output, error))
        return false;
    add_rows_left_out(&output->buffer, table->ranking->rows.count - table->row_count);
    return true;
}

static bool show_text(struct table *table, struct output *output, struct error *error)
{
    table->remarks = calloc(table->row_count + 1, sizeof *table->remarks);
    bool done = table->remarks || error_no_memory(error);
    for (size_t i = 0; done && i < table->row_count; i++)
        done = describe(table, &table->ranking->rows.items[i], &table->remarks[i], error);
    done = done && print_table(table, output, error);
    free(table->remarks);
    return done;
}

static bool show_csv(const struct table *table, struct output *output, struct error *error)
{
    struct buffer *buffer = &output->buffer;
    unsigned content = table->profile->content;
    buffer_add(buffer, "name,self,total,calls,self_cycles,total_cycles,self_time,total_time\n");
    for (size_t i = 0; i < table->row_count; i++) {
        const struct row *row = &table->ranking->rows.items[i];
        quote_csv(buffer, text_of(row->name));
        add_csv_number(buffer, has_counts(content), row->self.instructions);
        add_csv_number(buffer, has_counts(content), row->total.instructions);
        add_csv_number(buffer, row->has_calls, row->calls);
        add_csv_number(buffer, content & CONTENT_CYCLES, row->self.cycles);
        add_csv_number(buffer, content & CONTENT_CYCLES, row->total.cycles);
        add_csv_number(buffer, content & CONTENT_TIME, row->self.time);
        add_csv_number(buffer, content & CONTENT_TIME, row->total.time);
        buffer_add_char(buffer, '\n');
        if (!output_drain(output, error))
            return false;
    }
    return true;
}

static void add_json_row(struct json *json, const struct row *row, unsigned content)
{
    json_open_object(json, NULL);
    json_string(json, "name", row->name);
    json_unsigned_or_null(json, "self", has_counts(content), row->self.instructions);
    json_unsigned_or_null(json, "total", has_counts(content), row->total.instructions);
    json_unsigned_or_null(json, "calls", row->has_calls, row->calls);
    json_unsigned_or_null(json, "self_cycles", content & CONTENT_CYCLES, row->self.cycles);
    json_unsigned_or_null(json, "total_cycles", content & CONTENT_CYCLES, row->total.cycles);
    json_unsigned_or_null(json, "self_time", content & CONTENT_TIME, row->self.time);
    json_unsigned_or_null(json, "total_time", content & CONTENT_TIME, row->total.time);
    json_close_object(json);
}

static bool show_json(const struct table *table, struct output *output, struct error *error)
{
    const struct profile *profile = table->profile;
    unsigned content = profile->content;
    bool can_match = has_counts(content) && profile->code->program;
    struct json json = {&output->buffer, .expanded_levels = 2};
    json_open_object(&json, NULL);
    json_unsigned_or_null(&json, "total", has_counts(content), profile->total.instructions);
    json_unsigned_or_null(&json, "cycles", content & CONTENT_CYCLES, profile->total.cycles);
    json_unsigned_or_null(&json, "time", content & CONTENT_TIME, profile->total.time);
    json_unsigned_or_null(&json, "outside", can_match, profile->outside.instructions);
    json_unsigned_or_null(&json, "no_symbol", can_match, profile->nameless.instructions);
    add_stack_counts_json(&json, &profile->counts);
    json_open_array(&json, "rows");
    for (size_t i = 0; i < table->row_count; i++) {
        add_json_row(&json, &table->ranking->rows.items[i], content);
        if (!output_drain(output, error))
            return false;
    }
    json_close_array(&json);
    json_close_object(&json);
    return true;
}

bool top_show(const struct profile *profile, const struct ranking *ranking,
              const struct top_options *options, struct output *output, struct error *error)
{
    struct table table = {profile, ranking, options, MIN(options->rows, ranking->rows.count)};
    if (options->form == PROFILE_TEXT)
        return show_text(&table, output, error);
    return (options->form == PROFILE_CSV ? show_csv : show_json)(&table, output, error);
}
