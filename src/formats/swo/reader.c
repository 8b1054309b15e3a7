// The bytes of a Cortex-M's SWO pin: ITM and DWT packets, bare or in the formatter's frames.
#include "formats/coresight/formatter.h"
#include "formats/swo/events.h"
#include "formats/swo/survey.h"
#include "program/vectors.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    DETECTION_BYTES = 4 << 10,
    GLANCE_BYTES = 256,
    DETECTED = 32, // less than an ETM source in the same frames gets
    SURVEY_BYTES = 1 << 20,
    CHUNK = 8 << 10,
    MAX_UNDATED = 4096,
    MAX_PRESCALER = 64,
    FEW_SAMPLES = 8,
    NEARLY_ALL = 100, // samples outside the code for each inside: the ELF file is another program
};

struct swo {
    uint8_t id;
    size_t to_skip;
    struct deformatter deformatter;
    struct buffer stream; // the ITM's bytes that are no whole packet yet
    uint64_t offset;

    bool has_timestamps;
    uint64_t prescaler, period, hertz; // the last two are 0 if unknown
    ARRAY(struct itm_packet) undated;
    struct swo_events events;
};

// The headers of all telling packets are control characters, which text lacks.
static bool has_control_bytes(struct text bytes)
{
    for (size_t i = 0; i < MIN(bytes.length, GLANCE_BYTES); i++) {
        uint8_t byte = (uint8_t)bytes.start[i];
        if (byte < '\t' || (byte > '\r' && byte < '\033'))
            return true;
    }
    return false;
}

// Compressed data has all bytes equally often. Packets are full of zeros and small headers.
static bool is_noise(struct text bytes)
{
    size_t small = 0;
    for (size_t i = 0; i < bytes.length; i++)
        small += (uint8_t)bytes.start[i] < ' ';
    return 5 * small < bytes.length;
}

static size_t detect_swo(const struct line_index *head)
{
    struct text bytes = {head->block.start, MIN(head->block.length, DETECTION_BYTES)};
    struct swo_survey survey;
    return has_control_bytes(bytes) && !is_noise(bytes) && !text_starts_with(bytes, "\177ELF") &&
                   swo_survey(bytes, SWO_ANY_ID, NULL, &survey) && swo_survey_convinces(&survey)
               ? MIN(survey.telling_packets, DETECTED)
               : 0;
}

// ---- Opening ----

static bool read_id(const struct reader *reader, uint8_t *id, struct error *error)
{
    const char *word = reader_setting(reader, "id");
    uint64_t number = word ? SWO_BARE : SWO_ANY_ID;
    if (word && strcmp(word, "none") != 0 &&
        !reader_setting_number(reader, "id", FORMATTER_ID_COUNT - 1, &number, error))
        return false;
    *id = (uint8_t)number;
    return true;
}

static bool read_watched(const struct reader *reader, struct swo_events *events,
                         struct error *error)
{
    for (unsigned i = 0; i < ITM_COMPARATORS; i++) {
        char key[] = {'w', 'a', 't', 'c', 'h', (char)('0' + i), '\0'};
        const char *word = reader_setting(reader, key);
        if (!(events->watched[i].is_known = word != NULL))
            continue;
        if (is_digit(word[0])) {
            if (!reader_setting_number(reader, key, UINT32_MAX, &events->watched[i].address, error))
                return false;
            continue;
        }
        struct variable variable;
        if (!reader->program)
            return error_set(error, "%s: --trace-option %s=%s needs the program's ELF file",
                             reader->name, key, word);
        if (!program_variable_named(reader->program, word, &variable, error))
            return false;
        events->watched[i].address = variable.field_start;
    }
    return true;
}

static bool choose_clocks(struct reader *reader, struct swo *swo, struct error *error)
{
    swo->prescaler = 1;
    if (!reader_setting_number(reader, "prescaler", MAX_PRESCALER, &swo->prescaler, error) ||
        !reader_setting_number(reader, "period", UINT32_MAX, &swo->period, error) ||
        !reader_setting_number(reader, "clock", UINT32_MAX, &swo->hertz, error))
        return false;
    if (swo->prescaler == 0)
        return error_set(error, "%s: --trace-option prescaler is 1, 4, 16 or 64", reader->name);
    bool has_cycles = swo->has_timestamps || swo->period;
    if (swo->hertz && !has_cycles)
        return error_set(error,
                         "%s: this capture has no timestamps, so --trace-option clock needs "
                         "period=CYCLES too, to tell the time by the samples",
                         reader->name);
    swo->events.clock.flags = (has_cycles ? HAS_CYCLE : 0) | (swo->hertz ? HAS_TIME : 0);
    reader->supplies &= ~((has_cycles ? 0U : CONTENT_CYCLES) | (swo->hertz ? 0U : CONTENT_TIME));
    if (swo->hertz)
        reader->time_scale = (struct time_scale){.unit = "ns"};
    return true;
}

// A profile is of the samples, or else of the handlers.
static bool choose_profile(struct reader *reader, const struct swo_survey *survey,
                           struct error *error)
{
    const char *event = reader_setting(reader, "event");
    if (event && strcmp(event, "samples") != 0 && strcmp(event, "exceptions") != 0)
        return error_set(error, "%s: --trace-option event is 'samples' or 'exceptions', not '%s'",
                         reader->name, event);
    if (event ? strcmp(event, "exceptions") == 0 : !survey->has_samples && survey->has_exceptions)
        reader->supplies &= ~(unsigned)CONTENT_SAMPLES;
    return true;
}

static bool open_swo(struct reader *reader, const struct line_index *head, struct error *error)
{
    struct swo *swo = reader->state = calloc(1, sizeof *swo);
    if (!swo)
        return error_no_memory(error);
    // A live pipe is not kept waiting.
    struct text bytes = head->block;
    struct swo_survey survey;
    if (!read_id(reader, &swo->id, error) ||
        (input_facts(reader->input)->is_file &&
         !input_peek(reader->input, SURVEY_BYTES, &bytes, error)))
        return false;
    if (!swo_survey(bytes, swo->id, reader->program, &survey))
        return error_no_memory(error);
    if (reader->isa != ISA_UNKNOWN && reader->isa != ISA_ARM &&
        !program_options(reader->program)->tolerates_misfit)
        return error_set(error, "%s: an SWO capture is of a Cortex-M, but %s is no Arm program",
                         reader->name, program_image(reader->program, 0)->path);
    reader->isa = ISA_ARM;
    swo->id = survey.id;
    swo->to_skip = survey.start;
    swo->has_timestamps = survey.has_timestamps;
    swo->events.reader = reader;
    swo->events.vectors = vectors_of_program(reader->program);
    if (survey.start > 0)
        warner_note(reader->warner,
                    "%s: the capture begins inside a packet; its first %zu bytes are left out",
                    reader->name, survey.start);
    return choose_profile(reader, &survey, error) && read_watched(reader, &swo->events, error) &&
           choose_clocks(reader, swo, error);
}

static void close_swo(struct reader *reader)
{
    struct swo *swo = reader->state;
    if (!swo)
        return;
    deformatter_free(&swo->deformatter);
    buffer_free(&swo->stream);
    free(swo->undated.items);
    swo_events_free(&swo->events);
    free(swo);
}

// ---- Reading ----

static void advance_clock(struct swo *swo, uint64_t cycles)
{
    const uint64_t billion = 1000000000;
    struct event *clock = &swo->events.clock;
    clock->cycle += cycles;
    if (swo->hertz)
        clock->time =
            clock->cycle / swo->hertz * billion + clock->cycle % swo->hertz * billion / swo->hertz;
}

static void release_undated(struct swo *swo, struct batch *batch)
{
    for (size_t i = 0; i < swo->undated.count; i++)
        swo_events_add(&swo->events, batch, &swo->undated.items[i]);
    swo->undated.count = 0;
}

static void take_packet(struct swo *swo, struct batch *batch, const struct itm_packet *packet)
{
    if (packet->kind == ITM_OTHER)
        return;
    if (!swo->has_timestamps) {
        if (packet->kind >= ITM_SAMPLE && packet->kind <= ITM_HIDDEN_SAMPLE)
            advance_clock(swo, swo->period);
        swo_events_add(&swo->events, batch, packet);
        return;
    }
    if (packet->kind == ITM_TIMESTAMP)
        advance_clock(swo, packet->value * swo->prescaler);
    else
        batch->out_of_memory |= !array_push(&swo->undated, *packet);
    if (packet->kind == ITM_TIMESTAMP || swo->undated.count == MAX_UNDATED)
        release_undated(swo, batch);
}

static void take_stream(struct swo *swo, struct batch *batch)
{
    struct text rest = buffer_text(&swo->stream);
    size_t skipped = MIN(swo->to_skip, rest.length);
    swo->to_skip -= skipped;
    rest = text_after(rest, skipped);
    for (struct itm_packet packet; itm_take(&rest, &packet);)
        take_packet(swo, batch, &packet);
    if (rest.length > 0)
        memmove(swo->stream.bytes, rest.start, rest.length);
    swo->stream.length = rest.length;
}

static void take_frames(struct swo *swo, struct batch *batch)
{
    for (struct formatter_frame frame; deformatter_next(&swo->deformatter, &frame);) {
        if (frame.follows_loss) {
            take_stream(swo, batch);
            swo->stream.length = 0;
            take_packet(swo, batch, &(struct itm_packet){ITM_INVALID});
        }
        for (size_t i = 0; i < frame.count; i++) {
            if (frame.ids[i] == swo->id)
                buffer_add_char(&swo->stream, (char)frame.bytes[i]);
        }
    }
}

static void report(const struct reader *reader, const struct swo_events *events)
{
    if (events->overflows > 0)
        warner_note(reader->warner,
                    "%s: %" PRIu64 " %s; packets are lost when the pin is busy, so such code has "
                    "too few samples",
                    reader->name, events->overflows,
                    events->overflows == 1 ? "overflow" : "overflows");
    if (events->damaged > 0)
        warner_send(reader->warner,
                    "%s: %" PRIu64 " %s of bytes that are no packet; the probe has lost bytes, or "
                    "its baud rate is not the chip's",
                    reader->name, events->damaged, events->damaged == 1 ? "run" : "runs");
    if (events->stray_samples > 0)
        warner_send(reader->warner,
                    "%s: %" PRIu64 " of %" PRIu64 " samples lie outside the program's code: in a "
                    "ROM, or made up by a lost byte",
                    reader->name, events->stray_samples, events->samples);
    for (unsigned i = 0; i < ITM_COMPARATORS && !(reader->needs & CONTENT_FRAGMENTS); i++) {
        if (events->unplaced_values >> i & 1)
            warner_send(reader->warner,
                        "%s: the capture does not say what comparator %u watches; give "
                        "--trace-option watch%u=VARIABLE",
                        reader->name, i, i);
    }
    if (events->samples > 0 && !(reader->supplies & CONTENT_SAMPLES) &&
        !reader_setting(reader, "event"))
        warner_send(
            reader->warner,
            "%s: its samples begin late; for a profile of them, give --trace-option event=samples",
            reader->name);
}

static bool check_fit(struct reader *reader, const struct swo_events *events, struct error *error)
{
    reader->contradicts_program = events->stray_samples >= FEW_SAMPLES &&
                                  events->placed_samples * NEARLY_ALL < events->stray_samples;
    return !reader->contradicts_program || program_options(reader->program)->tolerates_misfit ||
           error_set(error,
                     "%s does not fit %s: only %" PRIu64 " of %" PRIu64
                     " samples lie in its code. --force uses it all the same",
                     program_image(reader->program, 0)->path, reader->name, events->placed_samples,
                     events->placed_samples + events->stray_samples);
}

// Logging is stopped at any byte, so half a packet at the end is no fault.
static bool read_swo(struct reader *reader, struct batch *batch, struct error *error)
{
    struct swo *swo = reader->state;
    char chunk[CHUNK];
    size_t size = 0;
    if (!input_read(reader->input, chunk, sizeof chunk, &size, error))
        return false;
    batch->offset = swo->offset += size;
    batch->is_last = size == 0;
    if (swo->id == SWO_BARE)
        buffer_add_bytes(&swo->stream, chunk, size);
    else if (deformatter_feed(&swo->deformatter, (struct text){chunk, size}, batch->is_last))
        take_frames(swo, batch);
    else
        return error_no_memory(error);
    take_stream(swo, batch);
    if (batch->is_last) {
        release_undated(swo, batch);
        swo_events_finish(&swo->events, batch);
        if (!check_fit(reader, &swo->events, error))
            return false;
        report(reader, &swo->events);
        batch->is_cut = input_was_cut(reader->input);
    }
    return !(swo->stream.failed || batch->out_of_memory) || error_no_memory(error);
}

const struct format swo_format = {
    .name = "swo",
    .summary = "a Cortex-M's SWO pin: ITM and DWT",
    .supplies = CONTENT_SAMPLES | CONTENT_CALLS | CONTENT_TRAPS | CONTENT_MEMORY |
                CONTENT_MESSAGES | CONTENT_CYCLES | CONTENT_TIME,
    .options =
        (const struct format_option[]){
            {"id", "the ITM's ID in the formatter's frames, or 'none' for no frames (detected)"},
            {"event", "what a profile or report is of: 'samples' or 'exceptions' (detected)"},
            {"clock", "the core's clock in Hz, for times in ns"},
            {"prescaler", "cycles for each tick of a timestamp (1)"},
            {"period", "cycles between samples, to tell the time without timestamps"},
            {"watch0", "the variable or address that comparator 0 watches"},
            {"watch1", "the same for comparator 1"},
            {"watch2", "the same for comparator 2"},
            {"watch3", "the same for comparator 3"},
            {0},
        },
    .has_one_hart = true,
    .detect = detect_swo,
    .open = open_swo,
    .close = close_swo,
    .read = read_swo,
};
