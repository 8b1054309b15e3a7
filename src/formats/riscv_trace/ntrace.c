// RISC-V N-Trace, with SiFive's codes. See docs/formats/risc-v-trace.md.
#include "formats/riscv_trace/chip_trace.h"
#include "formats/riscv_trace/ntrace_flow.h"
#include "formats/riscv_trace/ntrace_message.h"

#include <sys/param.h>

enum {
    MAX_SOURCE_BITS = 12,
    DETECTED_MESSAGES = 1024,
    CONVINCING_MESSAGES = 32,
    CONVINCING_DELTAS = 8,
};

enum timestamps {
    TIMESTAMPS_AUTO,
    TIMESTAMPS_DIFFERENCE,
    TIMESTAMPS_XOR,
    TIMESTAMPS_OFF
};

extern const struct format ntrace_format;

static const struct format_option options[] = {
    [NTRACE_SOURCE_BITS] = {"source-bits", "the width of the SRC field (0)"},
    [NTRACE_EXTENDS_ADDRESSES] = {"extend-addresses", "1 if trTeInstExtendAddrMSB is set (0)"},
    [NTRACE_ALL_JUMPS] = {"all-jumps", "1 if trTeInstEnAllJumps is set (0)"},
    [NTRACE_TIMESTAMPS] = {"timestamps", "difference, xor (as SiFive's), off or auto (auto)"},
    [NTRACE_SETTING_COUNT] = WALK_LIMIT_OPTION,
    {0},
};

static const struct setting_range ranges[] = {
    [NTRACE_SOURCE_BITS] = {0, MAX_SOURCE_BITS},
    [NTRACE_EXTENDS_ADDRESSES] = {0, 1},
    [NTRACE_ALL_JUMPS] = {0, 1},
    [NTRACE_TIMESTAMPS] = {0, TIMESTAMPS_OFF,
                           (const char *const[]){"auto", "difference", "xor", "off"}},
};

// The width of SRC is not known here, so the messages whose fields depend on it get some slack.
static size_t detect(const struct line_index *head)
{
    const uint8_t *at = (const uint8_t *)head->block.start, *end = at + head->block.length;
    size_t good = 0, bad = 0, syncs = 0, length;
    for (; at < end && good < DETECTED_MESSAGES && bad <= 2 + good / 16; at += length) {
        struct ntrace_message message;
        length = 1;
        if (ntrace_is_idle(*at))
            continue;
        if (!(length = ntrace_parse(at, (size_t)(end - at), 0, &message)))
            break;
        bool varies = message.code == NTRACE_RESOURCE_FULL || message.code >= NTRACE_CORRELATION;
        bool is_good = message.is_known ? !message.fault || varies
                                        : !message.fault && message.code == NTRACE_EVENT;
        *(is_good ? &good : &bad) += 1;
        syncs += is_good && ntrace_is_sync(message.code);
    }
    bool is_clear = (good >= CONVINCING_MESSAGES && bad <= 2 + good / 16) ||
                    (good >= 2 && syncs > 0 && bad == 0);
    return is_clear && !chip_trace_is_text(head->block) ? MAX(good, CHIP_TRACE_CERTAIN) : 0;
}

static struct encoder_settings defaults(const struct reader *reader, struct text head)
{
    (void)reader;
    (void)head;
    return (struct encoder_settings){0};
}

static void search(struct chip_trace *capture, struct text head, bool is_broad)
{
    (void)head;
    struct encoder_settings settings = chip_trace_best(capture);
    for (unsigned modes = 0; modes < 4; modes++) {
        settings.values[NTRACE_EXTENDS_ADDRESSES] = modes & 1;
        settings.values[NTRACE_ALL_JUMPS] = (uint8_t)(modes >> 1);
        for (unsigned bits = 0; bits <= (is_broad ? MAX_SOURCE_BITS : 0); bits++) {
            if (is_broad)
                settings.values[NTRACE_SOURCE_BITS] = (uint8_t)bits;
            chip_trace_consider(capture, settings);
        }
    }
}

// The standard adds a timestamp to the last, and SiFive XORs it. Differences that are taken for
// XORs turn time back about every other time.
static void choose_clock(struct decoder *decoder, const struct fit_tally *head)
{
    enum timestamps kind = decoder->settings.values[NTRACE_TIMESTAMPS];
    if (kind == TIMESTAMPS_AUTO)
        kind = head->deltas == 0 || head->backward_deltas * 16 > head->deltas
                   ? TIMESTAMPS_DIFFERENCE
               : head->deltas >= CONVINCING_DELTAS ? TIMESTAMPS_XOR
                                                   : TIMESTAMPS_OFF;
    decoder->time_flag = kind == TIMESTAMPS_OFF ? 0 : HAS_TIME;
    decoder->xors_times = kind == TIMESTAMPS_XOR;
}

static bool open_capture(struct reader *reader, const struct line_index *head, struct error *error)
{
    (void)head;
    static const struct protocol protocol = {
        &ntrace_format, ranges, NTRACE_SETTING_COUNT, NTRACE_STATE_SIZE, defaults,
        ntrace_decode,  search, choose_clock,
    };
    return chip_trace_open(reader, &protocol, error);
}

const struct format ntrace_format = {
    .name = "ntrace",
    .summary = "RISC-V N-Trace (Nexus), also SiFive's",
    .supplies =
        CONTENT_INSTRUCTIONS | CONTENT_RANGES | CONTENT_OPCODES | CONTENT_TRAPS | CONTENT_TIME,
    .habits = {.omits_trapping_instructions = true},
    .options = options,
    .reports_restarts = true,
    .detect = detect,
    .open = open_capture,
    .close = chip_trace_close,
    .read = chip_trace_read,
};
