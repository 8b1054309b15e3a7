#include "views/profile/top.h"

#include "views/profile/costs.h"

#include <inttypes.h>
#include <sys/param.h>

// What text shows beside a row's name. Each member may be empty.
struct remark {
    const char *function;
    struct frame place;
    struct text source;
    struct buffer short_name; // of an inlined function
};

static const char *name_inlined(const struct profile *profile, const struct frame *frame,
                                struct buffer *scratch)
{
    const char *name = code_inlined_name(profile->code, frame);
    if (!program_shortens_names(profile->code->program))
        return name;
    name_add_shortened(scratch, name, (struct name_detail){0});
    return buffer_string(scratch);
}

static bool describe(struct row_index *index, const struct row *row,
                     const struct top_options *options, struct remark *remark, struct error *error)
{
    const struct profile *profile = index->profile;
    enum ranking_key by = options->ranking.by;
    if (by == BY_TASK && row->function && !function_is_sleep(row->function))
        remark->source = text_of("(trap handler)");
    if (by == BY_FUNCTION) {
        remark->source = text_of(row->function ? "" : "(inlined)");
        return row_index_locate(index, row->number, &remark->place);
    }
    if (by != BY_LINE && by != BY_ADDRESS)
        return true;
    struct location location;
    if (!code_locate(profile->code, row->site, &location, error))
        return false;
    const struct frame *frame = row->frame ? row->frame : location.frames;
    if (strcmp(row->name, row->site->function->name) != 0)
        remark->function = code_label(profile->code, row->site->function);
    if (frame != &location.frames[location.depth - 1] && frame->function)
        remark->function = name_inlined(profile, frame, &remark->short_name);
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

static void add_sleep(struct buffer *buffer, const struct profile *profile)
{
    uint64_t sleeps = profile->counts.sleeps;
    if (sleeps == 0)
        return;
    buffer_printf(buffer, "%" PRIu64 " sleep%s", sleeps, sleeps == 1 ? "" : "s");
    if (!(profile->content & (CONTENT_CYCLES | CONTENT_TIME))) {
        buffer_add(buffer, "; the trace has no clock, so the shares below are not of time\n");
        return;
    }
    bool in_cycles = profile->content & CONTENT_CYCLES;
    buffer_add(buffer, ", for ");
    buffer_add_percent(buffer, in_cycles ? profile->asleep.cycles : profile->asleep.time,
                       in_cycles ? profile->total.cycles : profile->total.time);
    buffer_add(buffer, " of the time\n");
}

static void add_gaps(struct buffer *buffer, uint64_t gaps)
{
    if (gaps > 0)
        buffer_printf(buffer, "%" PRIu64 " gap%s; what ran there is missing\n", gaps,
                      gaps == 1 ? "" : "s");
}

static void add_summary(struct buffer *buffer, const struct profile *profile)
{
    unsigned content = profile->content;
    struct cost total = profile->total;
    uint64_t count =
        figures_has_counts(content) ? total.instructions : profile_data_calls(&profile->data);
    buffer_printf(buffer, "%" PRIu64 " %s%s", count,
                  content & CONTENT_INSTRUCTIONS ? "instruction"
                  : content & CONTENT_SAMPLES    ? "sample"
                                                 : "call",
                  count == 1 ? "" : "s");
    if (total.cycles) {
        buffer_printf(buffer, " in %" PRIu64 " cycles", total.cycles);
        if (content & CONTENT_INSTRUCTIONS)
            buffer_printf(buffer, " (IPC %.2f)", (double)total.instructions / (double)total.cycles);
    } else if (total.time) {
        buffer_add(buffer, " in ");
        figures_add_time(buffer, total.time, content);
        buffer_add(buffer, content & CONTENT_CALLS ? "" : " units of time");
    }
    buffer_add_char(buffer, '\n');
    add_unmatched(buffer, profile, profile->outside, "outside every ELF file");
    add_unmatched(buffer, profile, profile->nameless, "in code without a symbol");
    add_sleep(buffer, profile);
    add_gaps(buffer, profile->provenance.gaps);
    buffer_add(buffer, content & CONTENT_LACKS_CALLS ? FIGURES_UNKNOWN_CALLS "\n" : "");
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
    json_unsigned(json, "gaps", profile->provenance.gaps);
    figures_add_stack_counts_json(json, &profile->counts);
}

static bool write_record(struct table *table, struct row_index *index, const struct row *row,
                         enum ranking_key by, struct error *error)
{
    struct frame place = {.path = row->path};
    if (by == BY_FUNCTION && !row_index_locate(index, row->number, &place))
        return false;
    table_string(table, row->name);
    costs_add_cells(table, index->profile, row);
    table_string(table, place.path);
    table_bool(table, row->is_guessed);
    table_number_if(table, !row->function, row->sleeps);
    return table_end_row(table, error);
}

static bool write_line(struct table *table, struct row_index *index, const struct row *row,
                       const struct top_options *options, struct error *error)
{
    enum ranking_key by = options->ranking.by;
    struct remark remark = {.source = text_of("")};
    bool done = describe(index, row, options, &remark, error);
    if (by == BY_LINE && remark.place.path)
        figures_add_place(table_compose(table), &remark.place);
    else if (by == BY_FUNCTION)
        table_string(table, row_index_label(index, row->number));
    else
        table_string(table,
                     row->function ? code_label(index->profile->code, row->function) : row->name);
    costs_add_cells(table, index->profile, row);
    table_number_if(table, row->sleeps > 0, row->sleeps);
    table_string(table, remark.function);
    struct buffer *place = table_compose(table);
    if (place)
        figures_add_place(place, &remark.place);
    table_string(table, row->is_guessed ? FIGURES_GUESS_MARK : NULL);
    buffer_add_styled(table_compose(table), STYLE_SOURCE, remark.source);
    buffer_free(&remark.short_name);
    return done && table_end_row(table, error);
}

static bool write_rows(struct table *table, const struct profile *profile, struct ranking *ranking,
                       const struct top_options *options, struct error *error)
{
    enum ranking_key by = options->ranking.by;
    bool is_text = table->form == TABLE_TEXT;
    const struct table_column name = {"name", ranking_key_names[by], TABLE_LEFT,
                                      by == BY_FUNCTION ? STYLE_FUNCTION : STYLE_PLACE};
    const struct table_column facts[] = {{"file"}, {"guessed"}, {by == BY_TASK ? "sleeps" : NULL}};
    const struct table_column remarks[] = {
        {NULL, by == BY_TASK && profile->counts.sleeps ? "sleeps" : NULL},
        {NULL, "function", TABLE_LEFT, STYLE_FUNCTION},
        {NULL, by != BY_LINE ? "" : NULL, TABLE_LEFT}, // the place
        {NULL, "", TABLE_LEFT, STYLE_FAINT},           // the mark of a guess
        {NULL, "", TABLE_LEFT},                        // the source
    };
    table_add_columns(table, &name, 1);
    costs_add_columns(table, profile, ranking);
    table_add_columns(table, is_text ? remarks : facts,
                      is_text ? COUNT_OF(remarks) : COUNT_OF(facts));
    table_begin(table, "rows");
    for (size_t i = 0; i < MIN(options->rows, ranking->rows.count); i++) {
        const struct row *row = &ranking->rows.items[i];
        if (is_text ? !write_line(table, &ranking->index, row, options, error)
                    : !write_record(table, &ranking->index, row, by, error))
            return false;
    }
    return table_end(table, error);
}

bool top_show(const struct profile *profile, struct ranking *ranking,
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
