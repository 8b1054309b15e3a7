#include "views/profile/top.h"

#include "views/profile/costs.h"

#include <inttypes.h>
#include <sys/param.h>

// What text shows beside a row's name. Each member may be empty.
struct remark {
    const char *function;
    struct frame place;
    struct text source;
};

static bool describe(const struct profile *profile, const struct row *row,
                     const struct top_options *options, struct remark *remark, struct error *error)
{
    enum ranking_key by = options->ranking.by;
    if (row->function)
        return ranking_locate_function(profile, row->function, &remark->place, error);
    if (by == BY_FUNCTION)
        *remark = (struct remark){.place.path = row->path, .source = text_of("(inlined)")};
    if (by != BY_LINE && by != BY_ADDRESS)
        return true;
    struct location location;
    if (!code_locate(profile->code, row->site, &location, error))
        return false;
    const struct frame *frame = row->frame ? row->frame : location.frames;
    if (strcmp(row->name, row->site->function->name) != 0)
        remark->function = row->site->function->name;
    if (frame != &location.frames[location.depth - 1] && frame->function)
        remark->function = program_display_name(profile->code->program, frame->function);
    remark->place = *frame;
    if (!frame->path)
        return true;
    const struct source *source = sources_get(options->sources, frame->path, error);
    if (source && source_line(source, frame->line, &remark->source))
        remark->source = text_trim(remark->source);
    return source != NULL;
}

static void add_unmatched(struct buffer *buffer, const struct profile *profile, struct cost cost,
                          const char *where)
{
    if (cost.instructions == 0 || !profile->code->program)
        return;
    buffer_printf(buffer, "%" PRIu64 " (", cost.instructions);
    buffer_add_percent(buffer, cost.instructions, profile->total.instructions);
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
    uint64_t count = figures_has_counts(content) ? total.instructions : count_calls(profile);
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
        figures_add_time(buffer, total.time, content);
        buffer_add(buffer, content & CONTENT_CALLS ? "" : " units of time");
    }
    buffer_add_char(buffer, '\n');
    add_unmatched(buffer, profile, profile->outside, "outside every ELF file");
    add_unmatched(buffer, profile, profile->nameless, "in code without a symbol");
    figures_add_stack_counts(buffer, "", &profile->counts);
    buffer_add_char(buffer, '\n');
}

static void add_json_summary(struct json *json, const struct profile *profile)
{
    unsigned content = profile->content;
    bool can_match = figures_has_counts(content) && profile->code->program;
    json_unsigned_or_null(json, "total", figures_has_counts(content), profile->total.instructions);
    json_unsigned_or_null(json, "cycles", content & CONTENT_CYCLES, profile->total.cycles);
    json_unsigned_or_null(json, "time", content & CONTENT_TIME, profile->total.time);
    json_unsigned_or_null(json, "outside", can_match, profile->outside.instructions);
    json_unsigned_or_null(json, "no_symbol", can_match, profile->nameless.instructions);
    figures_add_stack_counts_json(json, &profile->counts);
}

static bool write_row(struct table *table, const struct profile *profile, const struct row *row,
                      const struct top_options *options, struct error *error)
{
    if (table->form != TABLE_TEXT) {
        table_string(table, row->name);
        costs_add_cells(table, profile, row);
        return table_end_row(table, error);
    }
    struct remark remark = {.source = text_of("")};
    if (!describe(profile, row, options, &remark, error))
        return false;
    if (options->ranking.by == BY_LINE && remark.place.path)
        figures_add_place(table_compose(table), &remark.place);
    else
        table_string(table, row->name);
    costs_add_cells(table, profile, row);
    table_string(table, remark.function);
    struct buffer *place = table_compose(table);
    if (place)
        figures_add_place(place, &remark.place);
    buffer_add_styled(table_compose(table), STYLE_SOURCE, remark.source);
    return table_end_row(table, error);
}

static bool write_rows(struct table *table, const struct profile *profile,
                       const struct ranking *ranking, const struct top_options *options,
                       struct error *error)
{
    enum ranking_key by = options->ranking.by;
    const struct table_column name = {"name", ranking_key_names[by], TABLE_LEFT,
                                      by == BY_FUNCTION ? STYLE_FUNCTION : STYLE_PLACE};
    const struct table_column remarks[] = {
        {NULL, "function", TABLE_LEFT, STYLE_FUNCTION},
        {NULL, by != BY_LINE ? "" : NULL, TABLE_LEFT}, // the place
        {NULL, "", TABLE_LEFT},                        // the source
    };
    table_add_columns(table, &name, 1);
    costs_add_columns(table, profile, ranking);
    if (table->form == TABLE_TEXT)
        table_add_columns(table, remarks, COUNT_OF(remarks));
    table_begin(table, "rows");
    for (size_t i = 0; i < MIN(options->rows, ranking->rows.count); i++) {
        if (!write_row(table, profile, &ranking->rows.items[i], options, error))
            return false;
    }
    return table_end(table, error);
}

bool top_show(const struct profile *profile, const struct ranking *ranking,
              const struct top_options *options, struct output *output, struct error *error)
{
    struct table table = table_for(output, options->form);
    size_t count = ranking->rows.count;
    if (table.form == TABLE_TEXT) {
        add_summary(&output->buffer, profile);
        if (count == 0)
            return true;
    } else if (table.form == TABLE_JSON) {
        json_open_object(&table.json, NULL);
        add_json_summary(&table.json, profile);
    }
    bool done = write_rows(&table, profile, ranking, options, error);
    if (done && table.form == TABLE_TEXT)
        figures_add_rows_left_out(&output->buffer, count - MIN(options->rows, count));
    else if (done && table.form == TABLE_JSON)
        json_close_object(&table.json);
    table_free(&table);
    return done;
}
