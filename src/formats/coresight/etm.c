// Arm's instruction traces: ETMv3, PTM, ETMv4 and ETE. A trace is one capture, bare or in frames,
// or a snapshot folder with several.
#include "formats/coresight/formatter.h"
#include "formats/coresight/placement.h"
#include "formats/coresight/snapshot.h"
#include "formats/coresight/source.h"
#include "trace/mapping.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    DETECTED = 64, // more than an ITM source in the same frames gets
    DETECTION_BYTES = 512 << 10,
    DETECTION_REACH = 4 << 10,
    DETECTION_SYNCS = 8,
    FIRST_HEAD = 1 << 20, // bytes from which a capture's sources and settings are found
    LAST_HEAD = 16 << 20,
    LATE_SAMPLE = 32 << 10, // the same, of a source that begins past the head
    DSTREAM_BLOCK = 512,
    DSTREAM_TRAILER = 8,
    CHUNK = 2 * DSTREAM_BLOCK,
    CHUNKS_IN_BATCH = 256,
    SYNC_LENGTH = 12,
};

// One file of trace data.
struct capture {
    struct input *input;
    enum etm_framing framing;
    struct deformatter deformatter;
    struct etm_source *sources[FORMATTER_ID_COUNT]; // by ID; a bare stream is 0
    uint8_t ids[FORMATTER_ID_COUNT];                // of those that exist
    size_t source_count;
    bool takes_any_source, has_ended, is_drained;
};

struct etm {
    struct etm_trace trace;
    struct etm_snapshot snapshot;
    ARRAY(struct capture *) captures;
    size_t current;
    uint64_t wanted_id; // or 0
    struct walk_limit limit;
    uint64_t offset, walked; // in all captures
    bool has_told_mappings, was_cut;
};

static void free_streams(struct buffer streams[FORMATTER_ID_COUNT])
{
    for (size_t id = 0; id < FORMATTER_ID_COUNT; id++)
        buffer_free(&streams[id]);
}

static enum etm_look best_look(const struct buffer streams[FORMATTER_ID_COUNT])
{
    enum etm_look best = ETM_LOOKS_UNSYNCED;
    for (size_t id = 0; id < FORMATTER_ID_COUNT; id++)
        best = MAX(best, etm_look_of(buffer_text(&streams[id])));
    return best;
}

static bool is_snapshot_mark(struct text head)
{
    return text_find((struct text){head.start, MIN(head.length, CHUNK)}, "[snapshot]") &&
           text_find(head, "[device_list]");
}

// How far the first few places with these bytes reach, past the very start.
static size_t reach_of(struct text bytes, struct text part)
{
    size_t length = MIN(bytes.length, DETECTION_REACH);
    for (size_t i = 0, from = length; i < DETECTION_SYNCS; i++) {
        const char *place =
            memmem(bytes.start + from, bytes.length - from, part.start, part.length);
        if (!place)
            break;
        from = (size_t)(place - bytes.start) + part.length;
        length = MIN(bytes.length, from + DETECTION_REACH);
    }
    return length;
}

// Removing frames is slow, and every binary file is tried. So it goes only as far as a sync packet
// may be: one whose end stands in one frame, or else the zeros that any has there.
static struct text up_to_syncs(struct text bytes)
{
    static const char end[] = "\0\0\0\x80";
    size_t whole = reach_of(bytes, (struct text){end, 4});
    size_t parted = reach_of(bytes, (struct text){end, 3});
    return (struct text){bytes.start, MAX(whole, parted)};
}

static size_t detect(const struct line_index *head)
{
    struct text bytes = {head->block.start, MIN(head->block.length, DETECTION_BYTES)};
    if (!memchr(bytes.start, 0, bytes.length))
        return is_snapshot_mark(bytes) ? DETECTED : 0;
    // Any file of 64-bit numbers has the bytes of a sync.
    if (text_starts_with(bytes, "\177ELF"))
        return 0;
    struct buffer streams[FORMATTER_ID_COUNT] = {0};
    bool is_etm = etm_look_of(bytes) >= ETM_LOOKS_V3 ||
                  (formatter_is_used(bytes) && formatter_split(up_to_syncs(bytes), streams) &&
                   best_look(streams) >= ETM_LOOKS_V3);
    free_streams(streams);
    return is_etm ? DETECTED : 0;
}

// ---- Opening ----

// NULL when memory runs out.
static struct etm_source *add_source(struct capture *capture, uint8_t id)
{
    struct etm_source *source = capture->sources[id] = calloc(1, sizeof *source);
    if (source) {
        source->id = id;
        capture->ids[capture->source_count++] = id;
    }
    return source;
}

static struct capture *add_capture(struct etm *etm, struct input *input, enum etm_framing framing)
{
    struct capture *capture = array_reserve(&etm->captures, 1) ? malloc(sizeof *capture) : NULL;
    if (capture)
        *(etm->captures.items[etm->captures.count++] = capture) = (struct capture){input, framing};
    return capture;
}

// Appends the bytes of whole blocks without their trailers.
static void strip_trailers(struct text blocks, struct buffer *frames)
{
    for (; blocks.length > 0; blocks = text_after(blocks, MIN(blocks.length, DSTREAM_BLOCK)))
        buffer_add_bytes(frames, blocks.start, MIN(blocks.length, DSTREAM_BLOCK - DSTREAM_TRAILER));
}

static bool split_head(const struct capture *capture, struct text head,
                       struct buffer streams[FORMATTER_ID_COUNT])
{
    if (capture->framing == ETM_FRAMED)
        return formatter_split(head, streams);
    if (capture->framing == ETM_BARE) {
        buffer_add_text(&streams[0], head);
        return !streams[0].failed;
    }
    struct buffer frames = {0};
    strip_trailers(head, &frames);
    bool is_split = !frames.failed && formatter_split(buffer_text(&frames), streams);
    buffer_free(&frames);
    return is_split;
}

// Gives each source's bytes in as much of the capture as it takes to find a sync packet.
static bool sample_capture(const struct etm *etm, struct capture *capture,
                           struct buffer streams[FORMATTER_ID_COUNT], struct error *error)
{
    bool finds_framing = capture->input == etm->trace.reader->input;
    for (size_t size = FIRST_HEAD;; size *= 4) {
        struct text head;
        if (!input_peek(capture->input, size, &head, error))
            return false;
        if (finds_framing)
            capture->framing = etm->wanted_id || formatter_is_used(head) ? ETM_FRAMED : ETM_BARE;
        free_streams(streams);
        if (!split_head(capture, head, streams))
            return error_no_memory(error);
        if (finds_framing && best_look(streams) == ETM_LOOKS_UNSYNCED &&
            etm_look_of(head) >= ETM_LOOKS_V3) {
            capture->framing = ETM_BARE;
            free_streams(streams);
            return split_head(capture, head, streams) || error_no_memory(error);
        }
        bool has_sync = etm->wanted_id && capture->framing != ETM_BARE
                            ? etm_look_of(buffer_text(&streams[etm->wanted_id]))
                            : best_look(streams) != ETM_LOOKS_UNSYNCED;
        if (has_sync || head.length < size || size >= LAST_HEAD)
            return true;
    }
}

static bool place_images(struct etm *etm, const struct capture *capture,
                         const struct buffer streams[FORMATTER_ID_COUNT], struct error *error)
{
    struct etm_memory *memory = &etm->trace.code.memory;
    bool is_needed = false, is_done = true;
    for (size_t i = 0; i < memory->images.count; i++)
        is_needed |= !memory->images.items[i].is_placed;
    struct map targets = {0};
    for (size_t i = 0; is_needed && is_done && i < capture->source_count; i++) {
        uint8_t id = capture->ids[i];
        struct etm_question question =
            etm_source_question(&etm->trace, capture->sources[id], buffer_text(&streams[id]));
        // Any other error comes again when the source is started.
        is_done = etm_fit_list_targets(&question, &targets, error) || !error->is_no_memory;
    }
    is_done = is_done && (!is_needed || etm_place_images(memory, &targets));
    map_free(&targets);
    return is_done || error_no_memory(error);
}

static bool refuse_capture(const struct etm *etm, const struct capture *capture,
                           const struct buffer streams[FORMATTER_ID_COUNT], struct error *error)
{
    const char *separator = "; these are: id=";
    error_format(error, "%s: ", etm->trace.reader->name);
    if (!etm->wanted_id || capture->framing == ETM_BARE)
        return error_set(error,
                         "%sno sync packet of ETM or PTM was found, without which nothing can be "
                         "decoded; an ITM capture is --trace-format swo",
                         error->message);
    error_format(error, "%ssource 0x%" PRIx64 " is no instruction trace", error->message,
                 etm->wanted_id);
    if (streams[etm->wanted_id].length > 0)
        error_format(error, "%s (for ITM, add --trace-format swo)", error->message);
    for (size_t id = 0; id < FORMATTER_ID_COUNT; id++) {
        if (etm_look_of(buffer_text(&streams[id])) >= ETM_LOOKS_V3) {
            error_format(error, "%s%s0x%zx", error->message, separator, id);
            separator = ", id=";
        }
    }
    return false;
}

// Of a capture that no snapshot describes.
static bool find_sources(struct etm *etm, struct capture *capture,
                         const struct buffer streams[FORMATTER_ID_COUNT], struct error *error)
{
    capture->takes_any_source = !etm->wanted_id;
    for (size_t id = 0; id < FORMATTER_ID_COUNT; id++) {
        enum etm_look look = etm_look_of(buffer_text(&streams[id]));
        if (streams[id].length == 0 || (id && etm->wanted_id && id != etm->wanted_id))
            continue;
        if (!add_source(capture, (uint8_t)id))
            return error_no_memory(error);
        etm->trace.most_sources += look >= ETM_LOOKS_V3;
    }
    return true;
}

static bool start_sources(struct etm *etm, struct capture *capture,
                          const struct buffer streams[FORMATTER_ID_COUNT], struct error *error)
{
    struct reader *reader = etm->trace.reader;
    if (!place_images(etm, capture, streams, error))
        return false;
    for (size_t i = 0; i < capture->source_count; i++) {
        struct etm_source *source = capture->sources[capture->ids[i]];
        struct text sample = buffer_text(&streams[source->id]);
        if ((source->is_stated || etm_look_of(sample) != ETM_LOOKS_UNSYNCED) &&
            !etm_source_start(&etm->trace, source, sample, error))
            return false;
        reader->supplies |=
            (source->has_cycles ? CONTENT_CYCLES : 0) | (source->has_time ? CONTENT_TIME : 0);
        if (source->state != ETM_RUNNING && etm->trace.most_sources > 0 &&
            etm->trace.code.memory.dumps.count == 0 && source->id)
            warner_note(reader->warner,
                        "%s: source 0x%x has no instructions so far; if it is ITM, read it with "
                        "--trace-format swo",
                        reader->name, source->id);
    }
    return true;
}

static bool open_capture(struct etm *etm, struct capture *capture, struct error *error)
{
    struct buffer streams[FORMATTER_ID_COUNT] = {0};
    bool is_alone = capture->input == etm->trace.reader->input;
    bool is_open =
        sample_capture(etm, capture, streams, error) &&
        (!is_alone || find_sources(etm, capture, streams, error)) &&
        start_sources(etm, capture, streams, error) &&
        (!is_alone || etm->trace.hart_count > 0 || refuse_capture(etm, capture, streams, error));
    free_streams(streams);
    return is_open;
}

static struct input *open_member(const void *folder, const char *file, struct error *error)
{
    return input_open_member(folder, file, error);
}

static bool add_snapshot_source(struct etm *etm, struct capture **capture,
                                const struct snapshot_source *stated, struct error *error)
{
    const struct snapshot_buffer *buffer = stated->buffer;
    const struct etm_settings *settings = &etm->trace.settings;
    struct reader *reader = etm->trace.reader;
    uint8_t id = buffer->framing == ETM_BARE ? 0 : stated->id;
    if (!*capture) {
        struct input *input = input_open_member(reader->input, buffer->file, error);
        if (!input)
            return false;
        if (!(*capture = add_capture(etm, input, buffer->framing))) {
            input_close(input);
            return error_no_memory(error);
        }
    }
    if (id >= FORMATTER_ID_COUNT || (id == 0) != (buffer->framing == ETM_BARE) ||
        (*capture)->sources[id])
        return error_set(error, "%s: %s has no trace ID of its own in %s", reader->name,
                         stated->name, buffer->file);
    struct etm_source *source = add_source(*capture, id);
    if (!source)
        return error_no_memory(error);
    source->is_stated = true;
    source->stream.unit =
        etm_settings_apply(settings, settings->core ? *settings->core : stated->unit);
    if (!settings->is_given[ETM_CONFIG])
        source->stream.unit.registers[ETM_CONFIG] = stated->unit.registers[ETM_CONFIG];
    if (reader->isa == ISA_UNKNOWN)
        reader->isa = stated->unit.is_armv7 || stated->unit.is_cortex_m ? ISA_ARM : ISA_AARCH64;
    etm->trace.most_sources++;
    return true;
}

static bool read_snapshot(struct etm *etm, struct error *error)
{
    struct reader *reader = etm->trace.reader;
    struct etm_snapshot *snapshot = &etm->snapshot;
    if (!etm_snapshot_read(snapshot, (struct snapshot_folder){open_member, reader->input}, error))
        return false;
    for (size_t i = 0; i < snapshot->buffers.count; i++) {
        struct capture *capture = NULL;
        for (size_t k = 0; k < snapshot->sources.count; k++) {
            const struct snapshot_source *source = &snapshot->sources.items[k];
            if (source->buffer == &snapshot->buffers.items[i] &&
                (!etm->wanted_id || source->id == etm->wanted_id) &&
                !add_snapshot_source(etm, &capture, source, error))
                return false;
        }
    }
    if (etm->captures.count == 0 && !etm->wanted_id && snapshot->sources.count > 0)
        return error_set(error, "%s: [source_buffers] gives %s no name that a trace buffer has",
                         reader->name, snapshot->sources.items[0].name);
    if (etm->captures.count == 0)
        return error_set(error, "%s: the snapshot has no buffer of an ETM, PTM or ETE%s",
                         reader->name, etm->wanted_id ? " with that id" : "");
    etm->trace.code.memory.folder = reader->input;
    for (size_t i = 0; i < snapshot->dumps.count; i++) {
        if (etm_memory_add_dump(&etm->trace.code.memory, snapshot->dumps.items[i], error))
            continue;
        if (error->is_no_memory)
            return false;
        warner_send(reader->warner, "%s; this memory dump is left out", error->message);
    }
    return true;
}

static struct text bytes_at(void *memory, uint64_t address)
{
    return etm_memory_at(memory, address);
}

static bool open_code(struct etm *etm, struct error *error)
{
    struct reader *reader = etm->trace.reader;
    struct etm_code *code = &etm->trace.code;
    if (code->memory.dumps.count == 0 && !code_walker_open(&code->walker, reader, "etm", error))
        return false;
    if (reader->isa != ISA_ARM && reader->isa != ISA_AARCH64)
        return error_set(error, "%s: this is a trace of an Arm core, but %s is for %s",
                         reader->name, program_image(reader->program, 0)->path,
                         isa_info(reader->isa)->name);
    code->walker = (struct code_walker){reader->ranges, reader->isa, bytes_at, &code->memory};
    return etm_memory_add_images(&code->memory, reader->program) || error_no_memory(error);
}

static bool read_options(struct etm *etm, struct error *error)
{
    const struct reader *reader = etm->trace.reader;
    const char *clock = reader_setting(reader, "clock");
    etm->trace.stamps_are_clock = clock;
    if (clock && strcmp(clock, "timestamps") != 0)
        return error_set(error, "%s: the only value of the trace option 'clock' is 'timestamps'",
                         reader->name);
    return etm_settings_read(&etm->trace.settings, reader, error) &&
           reader_setting_number(reader, "id", FORMATTER_ID_COUNT - 1, &etm->wanted_id, error) &&
           walk_limit_open(&etm->limit, reader, error);
}

static bool open_etm(struct reader *reader, const struct line_index *head, struct error *error)
{
    bool is_folder = input_facts(reader->input)->is_folder;
    if (!is_folder && is_snapshot_mark(head->block))
        return error_set(error, "%s: give the snapshot's folder in place of this file",
                         reader->name);
    struct etm *etm = reader->state = calloc(1, sizeof *etm);
    if (!etm || (!is_folder && !add_capture(etm, reader->input, ETM_BARE)))
        return error_no_memory(error);
    etm->trace.reader = reader;
    reader->supplies &= ~(unsigned)(CONTENT_CYCLES | CONTENT_TIME);
    if (!read_options(etm, error) || (is_folder && !read_snapshot(etm, error)) ||
        !open_code(etm, error))
        return false;
    for (size_t i = 0; i < etm->captures.count; i++) {
        if (!open_capture(etm, etm->captures.items[i], error))
            return false;
    }
    return true;
}

static void close_etm(struct reader *reader)
{
    struct etm *etm = reader->state;
    if (!etm)
        return;
    for (size_t i = 0; i < etm->captures.count; i++) {
        struct capture *capture = etm->captures.items[i];
        for (size_t k = 0; k < capture->source_count; k++) {
            struct etm_source *source = capture->sources[capture->ids[k]];
            etm_stream_close(&source->stream);
            free(source->contexts.items);
            map_free(&source->context_numbers);
            free(source);
        }
        if (capture->input != reader->input)
            input_close(capture->input);
        deformatter_free(&capture->deformatter);
        free(capture);
    }
    free(etm->captures.items);
    code_walker_free(&etm->trace.code.walker);
    etm_memory_free(&etm->trace.code.memory);
    etm_snapshot_free(&etm->snapshot);
    free(etm);
}

// ---- Reading ----

static bool take_frame(struct capture *capture, const struct formatter_frame *frame)
{
    for (size_t i = 0; frame->follows_loss && i < capture->source_count; i++) {
        struct etm_source *source = capture->sources[capture->ids[i]];
        if (source->state == ETM_RUNNING)
            etm_stream_add_hole(&source->stream);
    }
    for (size_t first = 0, end = 0; first < frame->count; first = end) {
        uint8_t id = frame->ids[first];
        while (end < frame->count && frame->ids[end] == id)
            end++;
        struct etm_source *source = capture->sources[id];
        if (!source && capture->takes_any_source && !(source = add_source(capture, id)))
            return false;
        if (source && source->state != ETM_IGNORED)
            buffer_add_bytes(&source->stream.bytes, frame->bytes + first, end - first);
    }
    return true;
}

// Hands the sources their next bytes: a chunk's, but no more than up to a loss.
static bool refill(struct etm *etm, struct capture *capture, struct error *error)
{
    struct deformatter *deformatter = &capture->deformatter;
    struct formatter_frame frame = {0};
    while (capture->framing != ETM_BARE && deformatter_next(deformatter, &frame)) {
        if (!take_frame(capture, &frame))
            return error_no_memory(error);
        if (frame.follows_loss)
            return true;
    }
    capture->is_drained = capture->has_ended;
    struct text chunk;
    if (capture->has_ended)
        return true;
    if (!input_peek(capture->input, CHUNK, &chunk, error))
        return false;
    capture->has_ended = chunk.length == 0;
    bool is_fed = true;
    if (capture->framing == ETM_BARE)
        buffer_add_text(&capture->sources[0]->stream.bytes, chunk);
    else if (capture->framing == ETM_FRAMED || capture->has_ended)
        is_fed = deformatter_feed(deformatter, chunk, capture->has_ended);
    for (size_t i = 0; capture->framing == ETM_DSTREAM && i < chunk.length; i += DSTREAM_BLOCK) {
        struct text block = {chunk.start + i,
                             MIN(chunk.length - i, DSTREAM_BLOCK - DSTREAM_TRAILER)};
        is_fed = is_fed && deformatter_feed(deformatter, block, false);
    }
    input_skip(capture->input, chunk.length);
    etm->offset += chunk.length;
    return is_fed || error_no_memory(error);
}

// A source that begins past the head is started once enough has come after its first sync.
static bool start_late(struct etm *etm, struct etm_source *source, struct error *error)
{
    struct buffer *bytes = &source->stream.bytes;
    bool is_last = source->stream.is_whole;
    if (bytes->length < LATE_SAMPLE && !is_last)
        return true;
    const char *sync = etm_find_sync(buffer_text(bytes), false);
    size_t before = sync ? (size_t)(sync - bytes->bytes) : bytes->length;
    if (sync && (is_last || before <= LATE_SAMPLE / 2))
        return etm_source_start(&etm->trace, source, buffer_text(bytes), error);
    before -= MIN(before, SYNC_LENGTH);
    if (before > 0)
        memmove(bytes->bytes, bytes->bytes + before, bytes->length -= before);
    source->skipped += before;
    return true;
}

static bool check_memory(const struct etm *etm, const struct etm_source *source,
                         struct error *error)
{
    const struct etm_code *code = &etm->trace.code;
    if (code->memory.has_failed) {
        *error = code->memory.failure;
        return false;
    }
    if (source->stream.bytes.failed || source->stream.flow.out_of_memory)
        return error_no_memory(error);
    return code_walker_check(&code->walker, etm->trace.reader, error);
}

// Decodes what the source has. `*is_full` tells if the batch has stopped that.
static bool drain(struct etm *etm, struct etm_source *source, struct batch *batch, bool *is_full,
                  struct error *error)
{
    struct etm_stream *stream = &source->stream;
    struct etm_flow *flow = &stream->flow;
    uint64_t limit = walk_limit_at(&etm->limit, etm->offset);
    while (!(*is_full = !etm_source_deliver(&etm->trace, source, batch))) {
        if (etm->walked > limit) {
            batch->damage = walk_limit_damage(&etm->limit, etm->offset);
            return *is_full = true;
        }
        uint64_t before = flow->counts.walked;
        flow->max_walked = before + (limit - etm->walked);
        if (!etm_stream_advance(stream))
            return true;
        etm->walked += flow->counts.walked - before;
        if (!check_memory(etm, source, error) ||
            !etm_source_check(&etm->trace, source, etm->offset, error))
            return false;
    }
    return true;
}

static bool drain_all(struct etm *etm, struct capture *capture, struct batch *batch, bool *is_full,
                      struct error *error)
{
    for (size_t i = 0; i < capture->source_count && !*is_full; i++) {
        struct etm_source *source = capture->sources[capture->ids[i]];
        source->stream.is_whole = capture->is_drained;
        if (!check_memory(etm, source, error) ||
            (source->state == ETM_WAITING && !start_late(etm, source, error)) ||
            (source->state == ETM_RUNNING && !drain(etm, source, batch, is_full, error)))
            return false;
    }
    return true;
}

static void tell_mappings(const struct etm *etm, struct batch *batch)
{
    const struct etm_memory *memory = &etm->trace.code.memory;
    for (size_t i = 0; i < memory->images.count; i++) {
        const struct etm_image *image = &memory->images.items[i];
        if (image->is_placed && image->image->position_independent && !image->image->is_pinned)
            batch_add_mapping(batch, 0, text_of(image->image->path), image->bias);
    }
}

static bool report(const struct etm *etm, struct error *error)
{
    struct etm_counts all = {0};
    for (size_t i = 0; i < etm->captures.count; i++) {
        const struct capture *capture = etm->captures.items[i];
        for (size_t k = 0; k < capture->source_count; k++) {
            const struct etm_source *source = capture->sources[capture->ids[k]];
            const struct etm_counts *counts = &source->stream.flow.counts;
            if (source->state == ETM_RUNNING && !etm_source_report(&etm->trace, source, error))
                return false;
            all.instructions += counts->instructions;
            all.first_outside = all.outside ? all.first_outside : counts->first_outside;
            all.outside += counts->outside;
        }
    }
    return all.instructions > 0 || all.outside == 0 ||
           error_set(error,
                     "%s: the run begins at 0x%" PRIx64
                     ", and never comes to code that a file has; "
                     "give the ELF file that ran, as FILE@0xBIAS if it was loaded elsewhere",
                     etm->trace.reader->name, all.first_outside);
}

static bool read_etm(struct reader *reader, struct batch *batch, struct error *error)
{
    struct etm *etm = reader->state;
    if (!etm->has_told_mappings)
        tell_mappings(etm, batch);
    etm->has_told_mappings = true;
    bool is_full = false;
    for (size_t i = 0; i < CHUNKS_IN_BATCH && !is_full && !batch->is_last; i++) {
        struct capture *capture = etm->captures.items[etm->current];
        if (!drain_all(etm, capture, batch, &is_full, error))
            return false;
        if (!is_full && !capture->is_drained && !refill(etm, capture, error))
            return false;
        if (is_full || !capture->is_drained || !capture->sources[capture->ids[0]]->stream.is_whole)
            continue;
        etm->was_cut |= input_was_cut(capture->input);
        batch->is_last = ++etm->current == etm->captures.count;
    }
    batch->offset = etm->offset;
    batch->is_cut = batch->is_last && etm->was_cut;
    return !batch->is_last || report(etm, error);
}

static const struct format_option options[] = {
    {"core", "such as cortex-m4, cortex-m7 or cortex-a53 (one that fits)", .selects_format = true},
    {"config", "the value of ETMCR or TRCCONFIGR (one that fits)", .selects_format = true},
    {"id", "the one source of a framed capture to read (all, as harts)"},
    {"etmidr", "an ID register of ETMv3 and PTM (the core's)"},
    {"etmccer", "an ID register of ETMv3 and PTM (the core's)"},
    {"trcidr0", "an ID register of ETMv4 and ETE (the core's)"},
    {"trcidr1", "an ID register of ETMv4 and ETE (the core's)"},
    {"trcidr2", "an ID register of ETMv4 and ETE (the core's)"},
    {"trcidr8", "an ID register of ETMv4 and ETE (the core's)"},
    {"trcdevarch", "an ID register of ETE (the core's)"},
    {"clock", "'timestamps' counts time by those, however few they are"},
    WALK_LIMIT_OPTION,
    {0},
};

const struct format etm_format = {
    .name = "etm",
    .summary = "Arm ETM, PTM or ETE: a capture or a snapshot folder",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_RANGES | CONTENT_OPCODES | CONTENT_TRAPS |
                CONTENT_CYCLES | CONTENT_TIME,
    .options = options,
    .reports_restarts = true,
    .folder_mark = SNAPSHOT_MARK,
    .detect = detect,
    .open = open_etm,
    .close = close_etm,
    .read = read_etm,
};
