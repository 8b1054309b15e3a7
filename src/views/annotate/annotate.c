#include "views/annotate/annotate.h"

#include "program/disassembly.h"
#include "views/annotate/hunks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#define INDENT "      "

enum {
    TIME_WIDTH = 12,
    COPY_STEP = LINES_PADDING,
    // A loop on one source line would otherwise be one hunk, held in memory however long it ran.
    MAX_HUNK_BYTES = 1 << 20,
};

struct annotator {
    struct annotate_options options;
    struct glosses glosses;
    struct disassembly *disassembly;
    struct map listings;         // by PC: strings, for instructions that come without their text
    struct map reported_sources; // by the address of the source
    struct arena storage;
    bool found_source;
    const char *missing_source;

    // The rest is about the trace that is being annotated.
    const struct trace_facts *trace;
    struct mappings mappings;
    const char *last_note;
    const struct gloss *previous;
    struct hunks hunks;
};

static bool check_source(void *context, struct gloss *gloss, struct error *error)
{
    struct annotator *annotator = context;
    const char *path = gloss->frames[0].path;
    const struct source *source = sources_get(annotator->glosses.sources, path, error);
    if (!source)
        return false;
    annotator->found_source |= source->path != NULL;
    if (!source->path && !annotator->missing_source)
        annotator->missing_source = path;
    const struct input_facts *input = annotator->trace->input;
    bool is_newer = input->is_file && source_is_newer(source, input->modified);
    bool is_shorter = gloss->frames[0].line > source->line_count;
    if (!source->path || !(is_newer || is_shorter) ||
        map_get(&annotator->reported_sources, (uintptr_t)source))
        return true;
    warner_send(&annotator->options.warner, "%s is %s; its lines may not be the ones that ran",
                source->path,
                is_newer ? "newer than the trace" : "shorter than when it was compiled");
    return map_put(&annotator->reported_sources, (uintptr_t)source, true) || error_no_memory(error);
}

struct annotator *annotator_create(const struct annotate_options *options, struct program *program,
                                   struct sources *sources, struct error *error)
{
    struct annotator *annotator = calloc(1, sizeof *annotator);
    if (!annotator) {
        error_no_memory(error);
        return NULL;
    }
    annotator->options = *options;
    annotator->glosses = (struct glosses){program, sources, check_source, annotator};
    if (!program)
        return annotator;
    annotator->disassembly =
        disassembly_create(program, options->objdump, &annotator->options.warner, error);
    if (annotator->disassembly)
        return annotator;
    annotator_free(annotator);
    return NULL;
}

void annotator_free(struct annotator *annotator)
{
    if (!annotator)
        return;
    mappings_free(&annotator->mappings);
    glosses_free(&annotator->glosses);
    disassembly_free(annotator->disassembly);
    map_free(&annotator->listings);
    map_free(&annotator->reported_sources);
    arena_free(&annotator->storage);
    free(annotator);
}

static bool is_shown(const struct event *event)
{
    return event->kind <= EVENT_INSTRUCTION && !(event->flags & IS_OUTSIDE);
}

// What to show of an instruction for which the trace has no assembly: objdump's, else its opcode.
static const char *make_listing(struct annotator *annotator, const struct event *event, uint64_t pc,
                                struct error *error)
{
    struct text assembly;
    if (!disassembly_get(annotator->disassembly, pc, &assembly, error))
        return NULL;
    struct buffer listing = {0};
    buffer_add_text(&listing, assembly);
    struct text bytes = program_bytes(annotator->glosses.program, pc);
    if (assembly.length == 0 && (event->flags & HAS_OPCODE) && !event->text) {
        buffer_printf(&listing, "(0x%0*" PRIx32 ")", 2 * MIN(event->size, 4), event->opcode);
    } else if (assembly.length == 0 && !(event->flags & HAS_OPCODE)) {
        for (size_t i = 0; i < MIN(bytes.length, event->size ? event->size : 4); i++)
            buffer_printf(&listing, i ? " %02x" : "%02x", (uint8_t)bytes.start[i]);
    }
    char *kept =
        listing.failed ? NULL : arena_copy(&annotator->storage, listing.bytes, listing.length);
    buffer_free(&listing);
    if (kept && map_put_pointer(&annotator->listings, pc, kept))
        return kept;
    error_no_memory(error);
    return NULL;
}

// What the in-order stage finds out about an event, for the parallel stage that prints it.
struct mark {
    const struct gloss *gloss; // if it differs from the one before
    const char *listing;
};

static inline bool look_up(struct annotator *annotator, const struct event *event,
                           struct mark *mark, struct error *error)
{
    *mark = (struct mark){0};
    uint64_t pc;
    if (!mappings_follow(&annotator->mappings, event, &pc))
        return error_no_memory(error);
    if (event->kind != EVENT_INSTRUCTION || (event->flags & IS_OUTSIDE))
        return true;
    mark->gloss = glosses_get(&annotator->glosses, pc, error);
    if (!mark->gloss || event->assembly.length > 0 || !annotator->disassembly)
        return mark->gloss != NULL;
    mark->listing = map_get_pointer(&annotator->listings, pc);
    return mark->listing || (mark->listing = make_listing(annotator, event, pc, error));
}

static inline void add_line(struct buffer *out, const struct event *event, const char *listing,
                            bool keep_time)
{
    if (keep_time && !(event->flags & IS_ASIDE)) {
        size_t start = out->length;
        if (event->text)
            buffer_add_text(out, event_span(event, event->printed_time));
        else if (event->flags & HAS_TIME)
            buffer_add_decimal(out, event->time);
        buffer_align_right(out, start, TIME_WIDTH);
        buffer_add(out, "    ");
    }
    if (event->text)
        buffer_add_untrusted(out, text_after(event_text(event), event->body));
    else
        buffer_add_address(out, event->pc);
    if (listing && *listing) {
        buffer_add(out, "  ");
        buffer_add_untrusted(out, text_of(listing));
    }
    buffer_add_char(out, '\n');
}

static bool mark_changes(void *restrict context, struct batch *restrict batch, struct error *error)
{
    struct annotator *annotator = context;
    struct mark *marks = batch_storage(batch, sizeof *marks);
    if (!marks)
        return error_no_memory(error);
    const char *last_note = annotator->last_note;
    for (size_t i = 0; i < batch->events.count; i++) {
        if (!look_up(annotator, &batch->events.items[i], &marks[i], error))
            return false;
        const struct gloss *gloss = marks[i].gloss;
        if (gloss) {
            marks[i].gloss = gloss->note.start == last_note ? NULL : gloss;
            last_note = gloss->note.start;
        }
    }
    annotator->last_note = last_note;
    return true;
}

// The usual case of add_line, with its note and indentation. A line in the block, which is
// padded, is copied in whole steps, and so without a call.
static inline void add_plain_line(struct buffer *out, struct text note, struct text line,
                                  struct text block)
{
    size_t size = note.length + strlen(INDENT) + line.length + 1;
    char *at = buffer_reserve(out, size + COPY_STEP);
    if (!at)
        return;
    out->length += size;
    if (note.length > 0)
        at = mempcpy(at, note.start, note.length);
    at = mempcpy(at, INDENT, strlen(INDENT));
    size_t offset = (uintptr_t)line.start - (uintptr_t)block.start;
    if (offset < block.length) {
        for (size_t done = 0; done < line.length; done += COPY_STEP)
            memcpy(at + done, line.start + done, COPY_STEP);
    } else {
        memcpy(at, line.start, line.length);
    }
    at[line.length] = '\n';
}

static void format_interleaved(const void *context, struct batch *restrict batch)
{
    const struct annotator *annotator = context;
    const struct mark *marks = (const struct mark *)batch->marks.items;
    const struct events events = batch->events;
    const struct text block = batch->block;
    struct buffer *out = &batch->output;
    bool keep_time = annotator->options.keep_time, is_plain = !keep_time && !out->terminal;
    for (size_t i = 0; i < events.count; i++) {
        const struct event *event = &events.items[i];
        if (!is_shown(event))
            continue;
        struct text note = marks[i].gloss ? marks[i].gloss->note : text_of("");
        if (is_plain && event->text && !marks[i].listing && !(event->flags & IS_ASIDE)) {
            add_plain_line(out, note, text_after(event_text(event), event->body), block);
            continue;
        }
        buffer_add_text(out, note);
        if (!(event->flags & IS_ASIDE))
            buffer_add(out, INDENT);
        add_line(out, event, marks[i].listing, keep_time);
    }
}

static void arrive_in_diff(struct annotator *annotator, const struct gloss *gloss,
                           struct buffer *out)
{
    const struct gloss *previous = annotator->previous;
    annotator->previous = gloss;
    size_t shared = hunks_shared_frames(previous, gloss);
    if (previous && shared == gloss->depth && shared == previous->depth &&
        gloss->frames[0].line == previous->frames[0].line)
        return;
    if (annotator->hunks.trace_lines > 0)
        hunks_write(&annotator->hunks, out);
    hunks_add_frames(&annotator->hunks, gloss, shared);
    if (gloss->frames[0].line > 0)
        hunks_add_line(&annotator->hunks, gloss);
}

static bool add_to_diff(void *context, struct batch *batch, struct error *error)
{
    struct annotator *annotator = context;
    struct hunks *hunks = &annotator->hunks;
    for (size_t i = 0; i < batch->events.count; i++) {
        const struct event *event = &batch->events.items[i];
        struct mark mark;
        if (!is_shown(event))
            continue;
        if (!look_up(annotator, event, &mark, error))
            return false;
        if (mark.gloss)
            arrive_in_diff(annotator, mark.gloss, &batch->output);
        if (hunks->trace.length > MAX_HUNK_BYTES)
            hunks_write(hunks, &batch->output);
        buffer_add_char(&hunks->trace, '-');
        add_line(&hunks->trace, event, mark.listing, annotator->options.keep_time);
        hunks->trace_lines++;
    }
    return true;
}

static bool annotate_as_diff(struct annotator *annotator, struct run *run, struct view view,
                             struct error *error)
{
    view.consume = add_to_diff;
    view.format = NULL;
    annotator->previous = NULL;
    hunks_begin(&annotator->hunks, &view.output->buffer);
    bool done = run_read(run, &view, error);
    if (done && annotator->hunks.trace_lines > 0)
        hunks_write(&annotator->hunks, &view.output->buffer);
    hunks_free(&annotator->hunks);
    return done;
}

bool annotate(struct annotator *annotator, struct run *run, struct output *output,
              struct error *error)
{
    mappings_free(&annotator->mappings);
    if (!mappings_start(&annotator->mappings, run->program))
        return error_no_memory(error);
    annotator->trace = trace_facts(run->trace);
    if (!run->program) { // each trace has names of its own
        struct sources *sources = annotator->glosses.sources;
        glosses_free(&annotator->glosses);
        annotator->glosses =
            (struct glosses){NULL, sources, check_source, annotator, annotator->trace->names};
    }
    annotator->last_note = NULL;
    annotator->glosses.draft.terminal = output->buffer.terminal;
    annotator->glosses.draft.color = output->buffer.color;
    struct view view = {
        .needs = CONTENT_TEXT | CONTENT_LISTING | CONTENT_ORIGINAL_LINES | CONTENT_OPCODES |
                 (annotator->options.keep_time ? CONTENT_TIME : 0),
        .context = annotator,
        .consume = mark_changes,
        .format = format_interleaved,
        .output = output,
    };
    if (!(annotator->options.diff ? annotate_as_diff(annotator, run, view, error)
                                  : run_read(run, &view, error)))
        return false;
    // Some missing sources are normal: those of the C library.
    if (annotator->missing_source && !annotator->found_source)
        warner_send(&annotator->options.warner,
                    "no source file was found (one is %s); try --source-dir or --map-source",
                    annotator->missing_source);
    annotator->missing_source = NULL;
    return true;
}
