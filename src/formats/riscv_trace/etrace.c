// RISC-V E-Trace, in three framings. See docs/formats/risc-v-trace.md.
#include "formats/riscv_trace/chip_trace.h"
#include "formats/riscv_trace/etrace_flow.h"
#include "formats/riscv_trace/etrace_packet.h"

#include <sys/param.h>

enum {
    MAX_SOURCE_BITS = 16,
    MAX_TIMESTAMP_BYTES = 8,
    MAX_CONTEXT_BITS = 64,
    SURVEYED_PACKETS = 512,
    SURVEYED_BYTES = 16 << 10,
    CONVINCING_PACKETS = 96,
    MAX_TRIED_FRAMINGS = 6,
    MAX_SPARE_BITS = 56, // after a 32-bit address: its upper half, a depth of calls, and padding
};

extern const struct format etrace_format;

static const struct format_option options[] = {
    [ETRACE_FRAMING] = {"framing", "reference, encapsulation or esp32 (as the bytes show)"},
    [ETRACE_SOURCE_BITS] = {"source-bits", "the width of a packet's source ID (0)"},
    [ETRACE_TIMESTAMP_BYTES] = {"timestamp-bytes", "that of its timestamp, if it has one (2)"},
    [ETRACE_TYPE_BITS] = {"type-bits", "that of its type (0)"},
    [ETRACE_ADDRESS_BITS] = {"address-bits", "iaddress_width_p (as the ELF file: 32 or 64)", true},
    [ETRACE_LSB] = {"lsb", "iaddress_lsb_p (1)", true},
    [ETRACE_PRIVILEGE_BITS] = {"privilege-bits", "privilege_width_p (2; 1 for esp32)"},
    [ETRACE_TIME_BITS] = {"time-bits", "time_width_p, or 0 with notime_p (0)"},
    [ETRACE_CONTEXT_BITS] = {"context-bits", "context_width_p, or 0 with nocontext_p (0)", true},
    [ETRACE_CAUSE_BITS] = {"cause-bits", "ecause_width_p (5)"},
    [ETRACE_ADDRESSES] = {"addresses", "delta, full, or announced by a support packet (announced)"},
    [ETRACE_SEQUENTIAL_JUMPS] = {"sequential-jumps", "1 if the encoder infers them (0)"},
    [ETRACE_SETTING_COUNT] = WALK_LIMIT_OPTION,
    {0},
};

static const struct setting_range ranges[] = {
    [ETRACE_FRAMING] = {0, ETRACE_ESP32,
                        (const char *const[]){"reference", "encapsulation", "esp32"}},
    [ETRACE_SOURCE_BITS] = {0, MAX_SOURCE_BITS},
    [ETRACE_TIMESTAMP_BYTES] = {0, MAX_TIMESTAMP_BYTES},
    [ETRACE_TYPE_BITS] = {0, 8},
    [ETRACE_ADDRESS_BITS] = {12, 64},
    [ETRACE_LSB] = {0, 2},
    [ETRACE_PRIVILEGE_BITS] = {0, 4},
    [ETRACE_TIME_BITS] = {0, 64},
    [ETRACE_CONTEXT_BITS] = {0, MAX_CONTEXT_BITS},
    [ETRACE_CAUSE_BITS] = {1, 16},
    [ETRACE_ADDRESSES] = {0, ETRACE_FULL, (const char *const[]){"announced", "delta", "full"}},
    [ETRACE_SEQUENTIAL_JUMPS] = {0, 1},
};

static const struct encoder_settings usual = {{
    [ETRACE_TIMESTAMP_BYTES] = 2,
    [ETRACE_ADDRESS_BITS] = 32,
    [ETRACE_LSB] = 1,
    [ETRACE_PRIVILEGE_BITS] = 2,
    [ETRACE_CAUSE_BITS] = 5,
}};

// What some bytes look like in one framing, which needs no program and no width of a payload.
struct survey {
    size_t packets; // before the first that cannot be one
    size_t kinds[ETRACE_SUPPORT + 1];
    size_t counted; // those whose index follows that of the one before
    bool is_sound;  // there is no such one
    bool begins_well, has_stamps;
};

static struct survey survey_from(const struct encoder_settings *settings, struct text bytes)
{
    struct survey survey = {.is_sound = true};
    uint16_t index = 0;
    for (size_t at = 0; at < bytes.length && survey.packets < SURVEYED_PACKETS;) {
        struct etrace_frame frame =
            etrace_frame_at(settings, (const uint8_t *)bytes.start + at, bytes.length - at);
        if (frame.length == 0)
            break;
        at += frame.length;
        if (frame.is_null || (!frame.is_instructions && !frame.is_damaged))
            continue;
        struct etrace_packet packet = {ETRACE_EXTENSION};
        if (!frame.is_damaged)
            packet = etrace_parse(settings, &frame);
        if (survey.packets == 0)
            survey.begins_well = packet.kind == ETRACE_SUPPORT && packet.is_enabled;
        bool is_overlong = packet.kind < ETRACE_START && frame.end > frame.at + MAX_SPARE_BITS;
        if (!(survey.is_sound = packet.kind != ETRACE_EXTENSION && !is_overlong))
            break;
        survey.has_stamps |= frame.has_stamp;
        survey.counted += frame.index == (uint16_t)(index + 1);
        index = frame.index;
        survey.kinds[packet.kind]++;
        survey.packets++;
    }
    return survey;
}

// The bytes after the first long run of nulls, or none.
static struct text after_nulls(struct text bytes)
{
    size_t nulls = 0, at = 0;
    for (; at < bytes.length && (nulls < ETRACE_NULL_RUN || (bytes.start[at] & 0x1f) == 0); at++)
        nulls = (bytes.start[at] & 0x1f) == 0 ? nulls + 1 : 0;
    return text_after(bytes, at);
}

// A wrapped buffer begins inside a packet. Headers that have fixed bits soon show where the next
// is.
static struct survey survey_of(const struct encoder_settings *settings, struct text head,
                               struct text synchronized)
{
    struct survey best = survey_from(settings, head);
    bool has_fixed_bits = settings->values[ETRACE_FRAMING] != ETRACE_ENCAPSULATION;
    for (size_t i = 1; !best.is_sound && i <= MIN(head.length, has_fixed_bits ? 32 : 1); i++) {
        struct survey other =
            survey_from(settings, has_fixed_bits ? text_after(head, i) : synchronized);
        if (other.packets > best.packets && (other.is_sound || other.packets >= CONVINCING_PACKETS))
            best = other;
    }
    return best;
}

static bool is_plausible(const struct survey *survey)
{
    const size_t *kinds = survey->kinds;
    size_t walks = kinds[ETRACE_BRANCHES] + kinds[ETRACE_ADDRESS];
    if (survey->packets >= CONVINCING_PACKETS)
        return kinds[ETRACE_BRANCHES] > 0 && 2 * walks > survey->packets &&
               16 * kinds[ETRACE_SUPPORT] < survey->packets;
    return survey->begins_well && kinds[ETRACE_START] > 0 && (survey->is_sound || walks >= 8);
}

struct framings {
    struct encoder_settings items[MAX_TRIED_FRAMINGS];
    size_t count;
    bool is_certain; // the bytes of another format could not look so by chance
};

// The widths in the standard's header, the commonest first. That order decides where a source ID
// and a timestamp could as well be one longer timestamp.
static void find_encapsulations(struct text head, struct encoder_settings settings, size_t room,
                                struct framings *found)
{
    static const uint8_t source_widths[] = {0, 8,  1,  2,  3,  4,  5,  6, 7,
                                            9, 10, 11, 12, 13, 14, 15, 16};
    static const uint8_t stamp_widths[] = {2, 4, 1, 3, 5, 6, 7, 8};
    const size_t type_widths = 3;
    struct text synchronized = after_nulls(head);
    uint8_t *values = settings.values;
    values[ETRACE_FRAMING] = ETRACE_ENCAPSULATION;
    for (size_t i = 0; i < type_widths * COUNT_OF(stamp_widths); i++) {
        values[ETRACE_TYPE_BITS] = (uint8_t)(i / COUNT_OF(stamp_widths));
        values[ETRACE_TIMESTAMP_BYTES] = stamp_widths[i % COUNT_OF(stamp_widths)];
        for (size_t j = 0; j < COUNT_OF(source_widths) && found->count < room; j++) {
            values[ETRACE_SOURCE_BITS] = source_widths[j];
            struct survey survey = survey_of(&settings, head, synchronized);
            if (is_plausible(&survey) && (survey.has_stamps || i % COUNT_OF(stamp_widths) == 0)) {
                found->items[found->count++] = settings;
                found->is_certain |= survey.begins_well;
            }
        }
    }
}

// The first `room` framings in which the head looks like packets.
static struct framings find_framings(struct text head, struct encoder_settings settings,
                                     size_t room)
{
    static const uint8_t plain_framings[] = {ETRACE_REFERENCE, ETRACE_ESP32};
    struct framings found = {0};
    settings.values[ETRACE_SOURCE_BITS] = settings.values[ETRACE_TYPE_BITS] = 0;
    for (size_t i = 0; i < COUNT_OF(plain_framings) && found.count < room; i++) {
        settings.values[ETRACE_FRAMING] = plain_framings[i];
        struct survey survey = survey_of(&settings, head, (struct text){0});
        if (is_plausible(&survey) &&
            (plain_framings[i] != ETRACE_ESP32 || 2 * survey.counted >= survey.packets)) {
            found.items[found.count++] = settings;
            found.is_certain = true;
        }
    }
    find_encapsulations(head, settings, room, &found);
    return found;
}

static size_t detect(const struct line_index *head)
{
    struct text bytes = {head->block.start, MIN(head->block.length, SURVEYED_BYTES)};
    struct framings found = find_framings(bytes, usual, chip_trace_is_text(bytes) ? 0 : 1);
    return found.is_certain ? CHIP_TRACE_CERTAIN : found.count > 0 ? CHIP_TRACE_LIKELY : 0;
}

static uint8_t privilege_width(bool is_esp32)
{
    return is_esp32 ? 1 : 2;
}

static struct encoder_settings defaults(const struct reader *reader, struct text head)
{
    struct framings found = find_framings(head, usual, 1);
    unsigned seen = found.count > 0 ? found.items[0].values[ETRACE_FRAMING] : ETRACE_ENCAPSULATION;
    // The width of the privilege follows the framing that will hold, which may be the user's.
    const char *given = reader_setting(reader, "framing");
    bool is_esp32 = given ? text_starts_with(text_of(given), "es") : seen == ETRACE_ESP32;
    struct encoder_settings settings = usual;
    settings.values[ETRACE_FRAMING] = (uint8_t)seen;
    settings.values[ETRACE_PRIVILEGE_BITS] = privilege_width(is_esp32);
    settings.values[ETRACE_ADDRESS_BITS] = (uint8_t)(8 * isa_word_size(reader->isa));
    return settings;
}

// The settings without which no start packet, or none after it, has the right address.
static void search_payloads(struct chip_trace *capture, struct encoder_settings settings)
{
    static const uint8_t lsbs[] = {1, 0, 2};
    uint8_t *values = settings.values;
    const uint8_t widths[] = {values[ETRACE_ADDRESS_BITS],
                              values[ETRACE_ADDRESS_BITS] == 32 ? 64 : 32};
    const uint8_t modes[] = {ETRACE_AS_ANNOUNCED, ETRACE_FULL};
    for (unsigned i = 0; i < COUNT_OF(modes) * COUNT_OF(widths) * COUNT_OF(lsbs); i++) {
        values[ETRACE_LSB] = lsbs[i % COUNT_OF(lsbs)];
        values[ETRACE_ADDRESS_BITS] = widths[i / COUNT_OF(lsbs) % COUNT_OF(widths)];
        values[ETRACE_ADDRESSES] = modes[i / COUNT_OF(lsbs) / COUNT_OF(widths)];
        for (unsigned bits = 0; bits <= MAX_CONTEXT_BITS; bits++) {
            values[ETRACE_CONTEXT_BITS] = (uint8_t)bits;
            chip_trace_consider(capture, settings);
        }
    }
}

static void search(struct chip_trace *capture, struct text head, bool is_broad)
{
    struct encoder_settings given = chip_trace_best(capture);
    struct framings found = find_framings(head, given, is_broad ? MAX_TRIED_FRAMINGS : 0);
    if (is_broad && found.count == 0)
        found.items[found.count++] = given;
    for (size_t i = 0; i < found.count && !chip_trace_is_settled(capture); i++) {
        struct encoder_settings settings = found.items[i];
        bool is_esp32 = settings.values[ETRACE_FRAMING] == ETRACE_ESP32;
        if (is_esp32 != (given.values[ETRACE_FRAMING] == ETRACE_ESP32))
            settings.values[ETRACE_PRIVILEGE_BITS] = privilege_width(is_esp32);
        chip_trace_consider(capture, settings);
        search_payloads(capture, settings);
    }
    chip_trace_vary(capture, ETRACE_SEQUENTIAL_JUMPS);
    chip_trace_vary(capture, ETRACE_CAUSE_BITS);
    chip_trace_vary(capture, ETRACE_ADDRESS_BITS);
    chip_trace_vary(capture, ETRACE_PRIVILEGE_BITS);
}

static void choose_clock(struct decoder *decoder, const struct fit_tally *head)
{
    (void)head;
    decoder->time_flag = HAS_TIME;
}

static bool open_capture(struct reader *reader, const struct line_index *head, struct error *error)
{
    (void)head;
    static const struct protocol protocol = {
        &etrace_format, ranges, ETRACE_SETTING_COUNT, sizeof(struct etrace_state), defaults,
        etrace_decode,  search, choose_clock,
    };
    return chip_trace_open(reader, &protocol, error);
}

const struct format etrace_format = {
    .name = "etrace",
    .summary = "RISC-V E-Trace",
    .supplies =
        CONTENT_INSTRUCTIONS | CONTENT_RANGES | CONTENT_OPCODES | CONTENT_TRAPS | CONTENT_TIME,
    .shows = {.traps = SHOWS_ALL},
    .habits = {.omits_trapping_instructions = true},
    .options = options,
    .reports_restarts = true,
    .detect = detect,
    .open = open_capture,
    .close = chip_trace_close,
    .read = chip_trace_read,
};
