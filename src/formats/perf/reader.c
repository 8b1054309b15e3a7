// The text of `perf script`: samples, or the instructions or branches that perf has decoded from
// Intel PT or CoreSight. A file may have several events, of which one is read.
#include "formats/perf/branches.h"
#include "formats/perf/columns.h"
#include "formats/perf/samples.h"
#include "trace/code_names.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    // Stands for each line that matters. It has that line as its text, and points at its record.
    EVENT_RECORD = EVENT_FIRST_SCRATCH,

    UNCONVINCING_RECORDS = 8, // with so few, detection reads on
    TELLING_BRANCHES = 64,
    MAX_LISTED_EVENTS = 8,
};

enum perf_mode {
    MODE_SAMPLES,
    MODE_INSTRUCTIONS,
    MODE_BRANCHES,
};

struct perf {
    enum perf_mode mode;
    unsigned columns, frame_columns; // of the events that are read, and of their callers
    struct names events;             // the first is the one that is read
    bool counts_periods, has_weighed;
    struct perf_regions regions;
    struct perf_sample sample;
    struct perf_branches branches;
    bool follows_empty_line;
    size_t next; // in `batch->parsed`, if the block has given a batch already
};

static bool is_event(const struct perf_record *record)
{
    return record->kind == PERF_EVENT || record->kind == PERF_BRANCH;
}

// "cycles" stands for "cycles:u" too.
static bool is_named(struct text event, const char *name)
{
    return text_take(&event, name) &&
           (event.length == 0 || event.start[0] == ':' || event.start[0] == '/');
}

// A last line without its end is whole if it closes the brackets of a file.
static bool may_be_whole(struct text line, const struct perf_record *record)
{
    const struct perf_place *last = record->kind == PERF_BRANCH ? &record->target : &record->place;
    return text_ends_with(line, ")") && last->has_file_column &&
           (record->kind == PERF_BRANCH || !is_named(record->name, "branches"));
}

// ---- The head ----

// Other logs have times and names too, so it takes a place to tell.
static size_t detect_perf(const struct line_index *head)
{
    size_t places = 0, others = 0, mappings = 0;
    bool has_event = false;
    for (size_t i = 0; i < head->ends.count; i++) {
        struct text line = line_index_get(head, i);
        if (!has_event && !memchr(line.start, ':', line.length))
            continue;
        struct perf_record record;
        perf_record_read(head, line, &record);
        has_event |= is_event(&record);
        bool has_place =
            record.has_place || record.kind == PERF_BRANCH || record.kind == PERF_FRAME;
        bool is_clear = record.place.has_file_column || record.kind == PERF_FRAME ||
                        record.has_period || record.place.offset != PERF_NO_OFFSET;
        if (has_place && has_event && is_clear)
            places++;
        else
            others += record.kind != PERF_NOTHING;
        mappings += record.kind == PERF_MAPPING;
    }
    return places > 0 ? places + others : MIN(mappings, UNCONVINCING_RECORDS);
}

struct survey {
    struct perf_record sample, instruction, branch; // the first of each; else of kind PERF_NOTHING
    bool has_sampled_instructions, has_jumps;
    size_t flagged_branches;
    struct perf_tally samples, instructions, branches, frames;
};

static struct survey survey_head(const struct line_index *head, const char *wanted)
{
    struct survey survey = {0};
    for (size_t i = 0; i < head->ends.count; i++) {
        struct perf_record record;
        struct text line = line_index_get(head, i);
        perf_record_read(head, line, &record);
        if (text_end(line) == text_end(head->block) && !may_be_whole(line, &record))
            break;
        if (record.kind == PERF_FRAME)
            perf_tally_add(&survey.frames, &record, line);
        if (!is_event(&record) || (wanted && !is_named(record.name, wanted)))
            continue;
        struct perf_record *first = &survey.sample;
        struct perf_tally *tally = &survey.samples;
        if (record.kind == PERF_BRANCH) {
            first = &survey.branch;
            tally = &survey.branches;
            survey.has_jumps |= (record.branch_flags & PERF_JUMPS) != 0;
            survey.flagged_branches += (record.branch_flags & PERF_TRANSFERS) != 0;
        } else if (is_named(record.name, "instructions") ||
                   (record.name.length == 0 && text_find(line, " insn: "))) {
            first = &survey.instruction;
            tally = &survey.instructions;
            survey.has_sampled_instructions |= record.has_period && record.period > 1;
        } else if (is_named(record.name, "psb") || is_named(record.name, "cbr")) {
            continue; // Intel PT's own bookkeeping
        }
        perf_tally_add(tally, &record, line);
        if (first->kind == PERF_NOTHING)
            *first = record;
    }
    unsigned columns = perf_usual_columns(&survey.instructions);
    survey.has_sampled_instructions |=
        !(columns & PERF_COLUMN_PLACE) ||
        (columns & (PERF_COLUMN_NAME | PERF_COLUMN_PERIOD)) == PERF_COLUMN_NAME;
    return survey;
}

static bool choose_weight(struct reader *reader, struct text event, struct error *error)
{
    struct perf *perf = reader->state;
    const char *weight = reader_setting(reader, "weight");
    if (weight && strcmp(weight, "period") != 0 && strcmp(weight, "samples") != 0)
        return error_set(error, "%s: --trace-option weight is 'period' or 'samples', not '%s'",
                         reader->name, weight);
    // The kernel varies any other period to keep the frequency.
    bool is_steady = is_named(event, "cpu-clock") || is_named(event, "task-clock");
    perf->counts_periods = weight ? strcmp(weight, "period") == 0 : !is_steady;
    return true;
}

static bool open_perf(struct reader *reader, const struct line_index *head, struct error *error)
{
    struct perf *perf = reader->state = calloc(1, sizeof *perf);
    if (!perf)
        return error_no_memory(error);
    perf->regions.reader = reader;
    const char *wanted = reader_setting(reader, "event");
    struct survey survey = survey_head(head, wanted);
    const struct perf_record *first = &survey.sample;
    reader->supplies = CONTENT_SAMPLES | (survey.frames.lines > 0 ? CONTENT_CALLERS : 0);
    // Other events than the one that is read may lack any other column.
    perf->columns = perf_usual_columns(&survey.samples) & (PERF_COLUMN_THREAD | PERF_COLUMN_TIME);
    perf->frame_columns = perf_usual_columns(&survey.frames);
    if (survey.instruction.kind && !survey.has_sampled_instructions) {
        first = &survey.instruction;
        perf->mode = MODE_INSTRUCTIONS;
        perf->columns = perf_usual_columns(&survey.instructions);
        reader->supplies = CONTENT_INSTRUCTIONS | CONTENT_TEXT;
    } else if (survey.branch.kind) {
        first = &survey.branch;
        perf->mode = MODE_BRANCHES;
        perf->columns = perf_usual_columns(&survey.branches);
        reader->supplies = CONTENT_INSTRUCTIONS | CONTENT_RANGES | CONTENT_OPCODES;
    } else if (survey.instruction.kind &&
               (!first->kind || survey.instruction.name.start < first->name.start)) {
        first = &survey.instruction;
    }
    if (perf->mode == MODE_BRANCHES && survey.flagged_branches >= TELLING_BRANCHES &&
        !survey.has_jumps &&
        !(reader->program && program_options(reader->program)->tolerates_misfit))
        return error_set(error,
                         "%s: this has calls and returns, but no other branches; print all with "
                         "'perf script --itrace=be', or give --force if there were none",
                         reader->name);
    perf->regions.numbers_threads = perf->mode != MODE_SAMPLES;
    if (first->has_time || perf->columns & PERF_COLUMN_TIME || !first->kind) {
        reader->supplies |= CONTENT_TIME;
        reader->time_scale = (struct time_scale){.unit = "ns"};
    }
    size_t number;
    if (first->kind && !names_add(&perf->events, first->name, &number))
        return error_no_memory(error);
    return choose_weight(reader, first->kind || !wanted ? first->name : text_of(wanted), error) &&
           (perf->mode != MODE_BRANCHES ||
            perf_branches_open(&perf->branches, &perf->regions, error));
}

static void close_perf(struct reader *reader)
{
    struct perf *perf = reader->state;
    if (!perf)
        return;
    perf_branches_free(&perf->branches);
    perf_sample_free(&perf->sample);
    perf_regions_free(&perf->regions);
    names_free(&perf->events);
    free(perf);
}

// ---- Lines ----

// A part of a line could pass for a sample, a caller, or a step of another thread.
static bool is_fragment(const struct perf *perf, const struct perf_record *record, struct text line)
{
    unsigned columns = perf_columns_of(record, line);
    if (record->kind == PERF_FRAME)
        return perf->frame_columns & ~columns;
    if (!is_event(record))
        return false;
    bool lacks_column = perf->columns & ~columns, is_unnamed = record->name.length == 0;
    if (perf->mode == MODE_INSTRUCTIONS)
        return lacks_column && record->kind == PERF_EVENT &&
               (is_unnamed || is_named(record->name, "instructions"));
    if (perf->mode == MODE_SAMPLES || record->kind == PERF_BRANCH)
        return lacks_column;
    return is_unnamed || is_named(record->name, "branches") || text_find(line, " =>");
}

static void parse_perf(const struct reader *reader, struct batch *batch)
{
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct text line = line_index_get(&batch->lines, i);
        struct perf_record record;
        perf_record_read(&batch->lines, line, &record);
        if (record.kind == PERF_NOTHING || is_fragment(reader->state, &record, line) ||
            (batch_line_is_cut(batch, line) && !may_be_whole(line, &record))) {
            batch_add_unparsed(batch, line);
        } else if (record.kind == PERF_ASIDE) {
            batch_add_text(batch, line)->flags = IS_ASIDE;
        } else {
            const void *kept = arena_copy(&batch->kept_text, &record, sizeof record);
            if ((batch->out_of_memory |= !kept))
                return;
            struct event *event = batch_add_kind(batch, EVENT_RECORD, 0);
            event_set_text(event, line);
            memcpy(event->scratch, &kept, sizeof kept);
        }
    }
}

static bool is_chosen(struct reader *reader, struct batch *batch, const struct perf_record *record)
{
    struct perf *perf = reader->state;
    struct names *events = &perf->events;
    if (events->list.count > 0 && text_equals(record->name, events->list.items[0]))
        return true;
    const char *wanted = reader_setting(reader, "event");
    size_t number = 1;
    if ((events->list.count > 0 || !wanted || is_named(record->name, wanted)) &&
        events->list.count <= MAX_LISTED_EVENTS)
        batch->out_of_memory |= !names_add(events, record->name, &number);
    // A decoder's events differ only in their privilege: "branches:u" and "branches:k".
    if (perf->mode == MODE_BRANCHES)
        return record->kind == PERF_BRANCH;
    return perf->mode == MODE_INSTRUCTIONS ? is_named(record->name, "instructions") : number == 0;
}

static void take_instruction(struct reader *reader, struct batch *batch,
                             const struct perf_record *record, struct text line)
{
    struct perf *perf = reader->state;
    const struct perf_place *place = &record->place;
    struct perf_thread *thread = perf_thread_of(&perf->regions, batch, record->thread);
    if (!thread)
        return;
    if (record->has_period && record->period > 1)
        perf_thread_lose(thread, batch, text_of("perf printed only some instructions"));
    perf_find_address(&perf->regions, batch, thread, place);
    thread->is_in_gap = false;
    struct event *event = batch_add_text(batch, line);
    event->kind = EVENT_INSTRUCTION;
    event->flags = HAS_PC | (record->has_time ? HAS_TIME : 0);
    event->hart = thread->hart;
    event->pc = place->address;
    event->time = record->time;
    _Static_assert(PERF_NO_OFFSET == CODE_OFFSET_UNKNOWN, "the offset is passed on as it is");
    batch->out_of_memory |=
        reader->names && !code_names_add(reader->names, event->pc, place->symbol, place->offset);
}

static void take_loss(struct perf *perf, struct batch *batch, const struct perf_record *loss)
{
    if (loss->thread != PERF_ANY_THREAD) {
        struct perf_thread *thread = perf_thread_of(&perf->regions, batch, loss->thread);
        if (thread)
            perf_thread_lose(thread, batch, loss->name);
        return;
    }
    event_set_text(batch_add_kind(batch, EVENT_GAP, IS_FOR_ALL_HARTS), loss->name);
    for (size_t i = 0; perf->mode != MODE_SAMPLES && i < perf->regions.threads.count; i++) {
        struct perf_thread *thread = perf->regions.threads.items[i].state;
        thread->is_in_gap = true;
        perf_thread_lose(thread, batch, loss->name);
    }
}

static bool take_record(struct reader *reader, struct batch *batch, const struct event *line,
                        struct error *error)
{
    struct perf *perf = reader->state;
    const struct perf_record *record;
    memcpy(&record, line->scratch, sizeof(void *));
    if (record->kind == PERF_FRAME)
        perf_sample_add_frame(&perf->sample, batch, &record->place);
    else
        perf_sample_close(&perf->sample, &perf->regions, batch);
    bool is_read = is_event(record) && is_chosen(reader, batch, record);
    if (is_read && perf->mode == MODE_INSTRUCTIONS && record->has_place) {
        take_instruction(reader, batch, record, event_text(line));
        return true;
    }
    if (reader->needs & reader->supplies & CONTENT_TEXT)
        batch_add_text(batch, event_text(line))->flags = IS_ASIDE;
    if (record->kind == PERF_MAPPING) {
        perf_regions_add(&perf->regions, batch, record);
    } else if (record->kind == PERF_LOSS) {
        take_loss(perf, batch, record);
    } else if (is_read && perf->mode == MODE_SAMPLES) {
        uint64_t count = perf->counts_periods && record->has_period ? record->period : 1;
        perf->has_weighed |= count != 1;
        perf_sample_open(&perf->sample, batch, record, count);
        if (record->has_place)
            perf_sample_close(&perf->sample, &perf->regions, batch);
    } else if (is_read && record->kind == PERF_BRANCH && perf->mode == MODE_BRANCHES) {
        uint64_t bytes = batch->offset + (uint64_t)(line->text - batch->block.start);
        if (perf->branches.instructions <= walk_limit_at(&perf->branches.limit, bytes))
            return perf_branches_take(&perf->branches, batch, record, error);
        batch->damage = walk_limit_damage(&perf->branches.limit, bytes);
        batch->damage_at = line->text;
    }
    return true;
}

// Console text may stand anywhere. After the empty line that ends a chain, though, a skipped line
// may be the next sample's first, whose frames then belong to none.
static void take_text(struct perf *perf, struct batch *batch, const struct event *text)
{
    bool is_skipped = text->flags & IS_UNPARSED;
    // Without one of its frames, a sample would go to the wrong function or caller.
    bool was_frame = text_starts_with(event_text(text), "\t");
    if (is_skipped && !perf->follows_empty_line &&
        (was_frame || batch_line_is_cut(batch, event_text(text))))
        perf->sample.is_open = false;
    else if (is_skipped && perf->follows_empty_line)
        perf_sample_close(&perf->sample, &perf->regions, batch);
    // A lost branch would make a longer straight run of two.
    if ((text->flags & IS_DAMAGED) && perf->mode == MODE_BRANCHES &&
        !batch_line_is_cut(batch, event_text(text)))
        take_loss(
            perf, batch,
            &(struct perf_record){.thread = PERF_ANY_THREAD, .name = text_of("a damaged line")});
    batch_add(batch, *text);
}

static void report_events(const struct reader *reader)
{
    const struct perf *perf = reader->state;
    const struct names *events = &perf->events;
    if (events->list.count > 1 && !reader_setting(reader, "event")) {
        struct buffer others = {0};
        for (size_t i = 1; i < events->list.count; i++)
            buffer_printf(&others, "%s%s", i > 1 ? ", " : "", events->list.items[i].start);
        warner_note(reader->warner,
                    "%s: these are the samples of %s; --trace-option event=NAME chooses from %.*s",
                    reader->name, events->list.items[0].start,
                    TEXT_ARGUMENTS(buffer_text(&others)));
        buffer_free(&others);
    }
    if (perf->has_weighed && !reader_setting(reader, "weight"))
        warner_note(reader->warner,
                    "%s: each sample counts as its period, so the figures are of %s", reader->name,
                    events->list.items[0].start);
}

static bool finish(struct reader *reader, struct batch *batch, struct error *error)
{
    struct perf *perf = reader->state;
    const char *wanted = reader_setting(reader, "event");
    // A chain that is cut after an inlined frame lacks the function.
    size_t frames = perf->sample.frames.count;
    if (perf->follows_empty_line ||
        (frames > 0 && !perf->sample.frames.items[frames - 1].is_inlined))
        perf_sample_close(&perf->sample, &perf->regions, batch);
    if (wanted && perf->events.list.count == 0)
        return error_set(error, "%s: no line has the event '%s'", reader->name, wanted);
    if (perf->mode != MODE_SAMPLES)
        return perf->mode != MODE_BRANCHES || perf_branches_finish(&perf->branches, batch, error);
    report_events(reader);
    return perf_regions_check(&perf->regions, error);
}

static bool resolve_perf(struct reader *reader, struct batch *batch, struct error *error)
{
    struct perf *perf = reader->state;
    struct events parsed = perf->next > 0 ? batch->parsed : batch_take_events(batch);
    // Branches fail without an ELF file, which the mappings before them may name.
    bool goes_by_lines = perf->mode == MODE_BRANCHES && !reader->program;
    while (perf->next < parsed.count && !batch->damage) {
        if (batch_is_full(batch) || (goes_by_lines && batch->events.count > 0)) {
            batch->has_more = true;
            return true;
        }
        const struct event *event = &parsed.items[perf->next++];
        if (event->kind != EVENT_RECORD)
            take_text(perf, batch, event);
        else if (!take_record(reader, batch, event, error))
            return false;
        perf->follows_empty_line = event->kind == EVENT_TEXT &&
                                   text_trim(event_text(event)).length == 0 &&
                                   !batch_line_is_cut(batch, event_text(event));
    }
    perf->next = 0;
    perf_sample_keep(&perf->sample, batch);
    return !batch->is_last || batch->damage || finish(reader, batch, error);
}

const struct format perf_format = {
    .name = "perf",
    .summary = "perf script: samples, Intel PT or CoreSight",
    .supplies = CONTENT_SAMPLES | CONTENT_CALLERS | CONTENT_INSTRUCTIONS | CONTENT_RANGES |
                CONTENT_OPCODES | CONTENT_TIME | CONTENT_TEXT,
    .options =
        (const struct format_option[]){
            {"event", "which event to read, if the file has several (the first)"},
            {"weight", "a sample counts as its 'period', or as one of the 'samples'"},
            {"program", "the file name under which the first ELF file ran, if it was another"},
            WALK_LIMIT_OPTION,
            {0},
        },
    .reports_restarts = true,
    .detect = detect_perf,
    .open = open_perf,
    .close = close_perf,
    .parse = parse_perf,
    .resolve = resolve_perf,
};
