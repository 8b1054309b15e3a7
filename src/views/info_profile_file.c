// `info` for one of our pprof files: what it was made from, and its totals.
#include "analysis/merge/profile_file.h"
#include "base/json.h"
#include "views/info.h"

#include <inttypes.h>

static struct cost total_cost(const struct saved_profile *saved)
{
    struct cost total = {0};
    for (size_t i = 0; i < saved->leaves.count; i++)
        cost_add(&total, saved->leaves.items[i].cost);
    return total;
}

static uint64_t count_of_kind(const struct saved_profile *saved)
{
    if (!(saved->content & CONTENT_CALLS))
        return total_cost(saved).instructions;
    uint64_t calls = 0;
    for (size_t i = 0; i < saved->nodes.count; i++)
        calls += saved->nodes.items[i].calls;
    return calls;
}

static bool was_made_from(const struct provenance *provenance, const struct program *program)
{
    size_t found = 0, count = program_image_count(program);
    for (size_t i = 0; i < count; i++) {
        struct build given = build_of(program_image(program, i));
        size_t at = 0;
        while (at < provenance->images.count &&
               !build_equals(&given, &provenance->images.items[at].build))
            at++;
        found += at < provenance->images.count;
    }
    return found == count && found == provenance->images.count;
}

static void add_provenance(struct buffer *buffer, const struct provenance *provenance)
{
    info_begin_line(buffer, "traces");
    buffer_printf(buffer, "%" PRIu64 " (", provenance->runs);
    buffer_add_untrusted(buffer, text_of(provenance->formats));
    buffer_add(buffer, ")");
    buffer_add(buffer, provenance->nests_traps ? " --nest-traps" : "");
    buffer_add(buffer, provenance->drops_tail_callers ? " --drop-tail-callers\n" : "\n");
    for (size_t i = 0; i < provenance->images.count; i++) {
        const struct image_record *record = &provenance->images.items[i];
        info_begin_line(buffer, "made from");
        buffer_add_untrusted(buffer, text_of(record->image.path));
        buffer_add(buffer, ", ");
        build_describe(&record->build, buffer);
        buffer_add_char(buffer, '\n');
    }
}

void info_add_profile_file_text(struct buffer *buffer, const struct input_facts *input,
                                const struct saved_profile *saved, const struct program *program)
{
    info_add_file(buffer, input);
    info_begin_line(buffer, "format");
    buffer_add(buffer, "pprof (a profile from 'tracegloss export')\n");
    add_provenance(buffer, &saved->provenance);
    info_add_count(buffer, profile_file_kind_name(saved->content), count_of_kind(saved));
    if (saved->content & CONTENT_TIME)
        info_add_count(buffer, "time", total_cost(saved).time);
    if (saved->content & CONTENT_CYCLES)
        info_add_count(buffer, "cycles", total_cost(saved).cycles);
    if (program) {
        info_begin_line(buffer, "elf fits");
        buffer_add(buffer, was_made_from(&saved->provenance, program)
                               ? "yes\n"
                               : "no: the profile was made from other files\n");
    }
}

void info_add_profile_file_json(struct buffer *buffer, const struct input_facts *input,
                                const struct saved_profile *saved, const struct program *program)
{
    static const char *const counts[] = {
        "instructions", "loads", "stores", "traps",    "calls",         "samples",      "first_pc",
        "last_pc",      "harts", "gaps",   "restarts", "trace_options", "skipped_lines"};
    struct json json = {.buffer = buffer, .expanded_levels = 1};
    json_open_object(&json, NULL);
    json_string(&json, "file", input->name);
    json_string(&json, "format", "pprof");
    uint64_t count = count_of_kind(saved);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        json_unsigned_or_null(&json, counts[i],
                              strcmp(counts[i], profile_file_kind_name(saved->content)) == 0,
                              count);
    if (program)
        json_bool(&json, "elf_fits", was_made_from(&saved->provenance, program));
    else
        json_null(&json, "elf_fits");
    json_unsigned(&json, "traces", saved->provenance.runs);
    json_close_object(&json);
}
