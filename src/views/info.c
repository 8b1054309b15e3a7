#include "views/info.h"

#include "base/json.h"

#include <inttypes.h>

enum {
    LABEL_WIDTH = 15
};

static const struct total {
    const char *name;
    enum event_kind kind;
    enum content content;
} totals[] = {
    {"instructions", EVENT_INSTRUCTION, CONTENT_INSTRUCTIONS},
    {"loads", EVENT_LOAD, CONTENT_MEMORY},
    {"stores", EVENT_STORE, CONTENT_MEMORY},
    {"traps", EVENT_TRAP, CONTENT_TRAPS},
    {"calls", EVENT_ENTRY, CONTENT_CALLS},
    {"samples", EVENT_SAMPLE, CONTENT_SAMPLES},
    {"port_writes", EVENT_PORT_WRITE, CONTENT_MESSAGES},
};

// A count of 0 means something only if the trace would have recorded one.
static bool is_known(const struct total *total, const struct trace_facts *facts,
                     const struct event_counts *counts)
{
    return (facts->supplies & total->content) || counts->counts[total->kind] > 0;
}

void info_begin_line(struct buffer *buffer, const char *label)
{
    buffer_style(buffer, STYLE_HEADING);
    buffer_printf(buffer, "%-*s", LABEL_WIDTH, label);
    buffer_style(buffer, STYLE_PLAIN);
}

void info_add_file(struct buffer *buffer, const struct input_facts *input)
{
    info_begin_line(buffer, "file");
    buffer_add_untrusted(buffer, text_of(input->name));
    if (input->compression)
        buffer_printf(buffer, " (%s)", input->compression);
    buffer_add_char(buffer, '\n');
}

void info_add_count(struct buffer *buffer, const char *label, uint64_t count)
{
    info_begin_line(buffer, label);
    buffer_printf(buffer, "%" PRIu64 "\n", count);
}

static void add_range(struct buffer *buffer, const char *label, const struct value_range *range,
                      void (*add)(struct buffer *, uint64_t))
{
    if (!range->is_known)
        return;
    info_begin_line(buffer, label);
    add(buffer, range->first);
    buffer_add(buffer, " to ");
    add(buffer, range->last);
    buffer_add_char(buffer, '\n');
}

static void add_contents(struct buffer *buffer, unsigned supplies)
{
    static const struct {
        enum content content;
        const char *words;
    } contents[] = {
        {CONTENT_INSTRUCTIONS, "instructions"},
        {CONTENT_CALLS, "calls"},
        {CONTENT_SAMPLES, "samples"},
        {CONTENT_CALLERS, "call chains"},
        {CONTENT_OPCODES, "opcodes"},
        {CONTENT_ASSEMBLY, "assembly"},
        {CONTENT_TIME, "time"},
        {CONTENT_CYCLES, "cycles"},
        {CONTENT_REGISTERS, "registers"},
        {CONTENT_STACK_POINTER, "stack pointer"},
        {CONTENT_MEMORY, "memory"},
        {CONTENT_TRAPS, "traps"},
        {CONTENT_MESSAGES, "ports"},
    };
    if (supplies & CONTENT_REGISTERS)
        supplies &= ~(unsigned)CONTENT_STACK_POINTER;
    info_begin_line(buffer, "records");
    const char *separator = "";
    for (size_t i = 0; i < COUNT_OF(contents); i++) {
        if (supplies & contents[i].content) {
            buffer_printf(buffer, "%s%s", separator, contents[i].words);
            separator = ", ";
        }
    }
    buffer_add_char(buffer, '\n');
}

static void add_format(struct buffer *buffer, const struct format *format)
{
    info_begin_line(buffer, "format");
    buffer_printf(buffer, "%s (%s)\n", format->name, format->summary);
    for (const struct format_option *option = format->options; option && option->key; option++) {
        info_begin_line(buffer, "trace option");
        buffer_printf(buffer, "%s: %s\n", option->key, option->help);
    }
}

static void add_image(struct buffer *buffer, const struct image *image)
{
    info_begin_line(buffer, "elf");
    buffer_add_untrusted(buffer, text_of(image->path));
    if (image->overlay) {
        buffer_add(buffer, ", overlay ");
        buffer_add_untrusted(buffer, text_of(image->overlay));
    }
    buffer_add(buffer, image->was_found ? ", found" : "");
    if (!image->placed)
        buffer_add(buffer, ", load bias unknown");
    else if (image->position_independent || image_load_bias(image) != 0)
        buffer_printf(buffer, ", load bias 0x%" PRIx64, image_load_bias(image));
    buffer_add(buffer, image->has_lines ? "\n" : ", no line numbers\n");
}

// Opcodes that a reader has taken from the program agree with it, and prove nothing.
static enum elf_match_verdict verdict_of(const struct run *run)
{
    return trace_facts(run->trace)->contradicts_program ? ELF_MATCH_CONTRADICTED
           : run->elf_match                             ? elf_match_verdict(run->elf_match)
                                                        : ELF_MATCH_UNKNOWN;
}

static void add_program(struct buffer *buffer, const struct run *run)
{
    static const char *const verdicts[] = {
        [ELF_MATCH_UNKNOWN] = "unknown: the trace has no address of code",
        [ELF_MATCH_GOOD] = "yes",
        [ELF_MATCH_ELSEWHERE] = "no: the trace runs at other addresses",
        [ELF_MATCH_CONTRADICTED] = "no: other code ran at its addresses",
    };
    for (size_t i = 0; i < program_image_count(run->program); i++)
        add_image(buffer, program_image(run->program, i));
    info_begin_line(buffer, "elf fits");
    enum elf_match_verdict verdict = verdict_of(run);
    size_t patches = verdict == ELF_MATCH_GOOD ? elf_match_patch_count(run->elf_match) : 0;
    buffer_add(buffer, verdicts[verdict]);
    if (patches > 0)
        buffer_printf(buffer, ", but for %zu %s", patches, patches == 1 ? "opcode" : "opcodes");
    buffer_add_char(buffer, '\n');
}

void info_add_text(struct buffer *buffer, const struct run *run, const struct event_counts *counts)
{
    const struct trace_facts *facts = trace_facts(run->trace);
    info_add_file(buffer, facts->input);
    add_format(buffer, facts->format);
    add_contents(buffer, facts->supplies);
    for (const struct total *total = totals; total < totals + COUNT_OF(totals); total++) {
        if (is_known(total, facts, counts))
            info_add_count(buffer, total->name, counts->counts[total->kind]);
    }
    info_add_count(buffer,
                   facts->supplies & (CONTENT_INSTRUCTIONS | CONTENT_TRAPS) ? "harts" : "threads",
                   counts->harts);
    add_range(buffer, "pc", &counts->pc, buffer_add_address);
    add_range(buffer, "time", &counts->time, buffer_add_decimal);
    const char *unit = time_scale_unit(&facts->time_scale);
    if (unit && (facts->time_scale.decimals > 0 || (facts->supplies & CONTENT_SAMPLES))) {
        info_begin_line(buffer, "time unit");
        buffer_printf(buffer, "%s\n", unit);
    }
    add_range(buffer, "cycles", &counts->cycle, buffer_add_decimal);
    if (counts->counts[EVENT_GAP] > 0)
        info_add_count(buffer, "gaps", counts->counts[EVENT_GAP]);
    if (counts->counts[EVENT_RESTART] > 0)
        info_add_count(buffer, "restarts", counts->counts[EVENT_RESTART]);
    if (facts->skipped_lines > 0)
        info_add_count(buffer, "skipped lines", facts->skipped_lines);
    if (run->program)
        add_program(buffer, run);
}

static void add_keys(struct json *json, const struct format *format)
{
    json_open_array(json, "trace_options");
    for (const struct format_option *option = format->options; option && option->key; option++)
        json_string(json, NULL, option->key);
    json_close_array(json);
}

void info_add_json(struct buffer *buffer, const struct run *run, const struct event_counts *counts)
{
    const struct trace_facts *facts = trace_facts(run->trace);
    struct json json = {.buffer = buffer, .expanded_levels = 1};
    json_open_object(&json, NULL);
    json_string(&json, "file", facts->input->name);
    json_string(&json, "format", facts->format->name);
    for (const struct total *total = totals; total < totals + COUNT_OF(totals); total++)
        json_unsigned_or_null(&json, total->name, is_known(total, facts, counts),
                              counts->counts[total->kind]);
    json_address_or_null(&json, "first_pc", counts->pc.is_known, counts->pc.first);
    json_address_or_null(&json, "last_pc", counts->pc.is_known, counts->pc.last);
    json_unsigned(&json, "harts", counts->harts);
    json_unsigned(&json, "gaps", counts->counts[EVENT_GAP]);
    json_unsigned(&json, "restarts", counts->counts[EVENT_RESTART]);
    add_keys(&json, facts->format);
    json_unsigned(&json, "skipped_lines", facts->skipped_lines);
    enum elf_match_verdict verdict = verdict_of(run);
    if (verdict == ELF_MATCH_UNKNOWN)
        json_null(&json, "elf_fits");
    else
        json_bool(&json, "elf_fits", verdict == ELF_MATCH_GOOD);
    json_close_object(&json);
}

void info_add_request_text(struct buffer *buffer, const char *name, struct format_settings settings,
                           const struct error *refusal)
{
    struct text options = buffer_text(&settings.request->options);
    info_add_file(buffer, &(struct input_facts){.name = name});
    add_format(buffer, settings.request->format);
    info_begin_line(buffer, "not read");
    if (options.length > 0) {
        buffer_add(buffer, "it needs trace options; these fit the ELF file\n");
        info_begin_line(buffer, "try");
        buffer_add_untrusted(buffer, text_of(settings.command ? settings.command : "tracegloss"));
        buffer_add_untrusted(buffer, options);
    } else {
        struct text reason = text_of(refusal->message);
        if (text_take(&reason, name))
            text_take(&reason, ": ");
        buffer_add_untrusted(buffer, reason);
    }
    buffer_add_char(buffer, '\n');
}

void info_add_request_json(struct buffer *buffer, const char *name, struct format_settings settings)
{
    struct text options = text_trim(buffer_text(&settings.request->options));
    struct json json = {.buffer = buffer, .expanded_levels = 1};
    json_open_object(&json, NULL);
    json_string(&json, "file", name);
    json_string(&json, "format", settings.request->format->name);
    for (const struct total *total = totals; total < totals + COUNT_OF(totals); total++)
        json_null(&json, total->name);
    const char *const unknown[] = {"first_pc", "last_pc",       "harts",   "gaps",
                                   "restarts", "skipped_lines", "elf_fits"};
    for (size_t i = 0; i < COUNT_OF(unknown); i++)
        json_null(&json, unknown[i]);
    add_keys(&json, settings.request->format);
    if (options.length > 0)
        json_text(&json, "proposal", options);
    else
        json_null(&json, "proposal");
    json_close_object(&json);
}
