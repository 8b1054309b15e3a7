// `info` for one of our pprof files: what it was made from, and its totals.
#include "analysis/merge/profile_file.h"
#include "base/json.h"
#include "views/info.h"

#include <inttypes.h>

static uint64_t count_of_kind(const struct saved_profile *saved)
{
    return saved->content & CONTENT_CALLS ? profile_data_calls(&saved->data)
                                          : profile_data_total(&saved->data).instructions;
}

static bool was_made_from(const struct provenance *provenance, const struct program *program)
{
    size_t found = 0, required = 0, count = program_image_count(program);
    for (size_t i = 0; i < provenance->images.count; i++)
        required += provenance_requires_image(provenance, i);
    for (size_t i = 0; i < count; i++) {
        struct build given = build_of(program_image(program, i));
        size_t at = 0;
        while (at < provenance->images.count &&
               !build_equals(&given, &provenance->images.items[at].build))
            at++;
        found += at < provenance->images.count;
        required -= at < provenance->images.count && provenance_requires_image(provenance, at);
    }
    return found == count && required == 0;
}

static void add_making(struct buffer *buffer, const struct provenance *provenance)
{
    info_begin_line(buffer, "region");
    buffer_add_untrusted(buffer, text_of(provenance->region                    ? provenance->region
                                         : provenance_knows_region(provenance) ? "the whole run"
                                                                               : "not recorded"));
    buffer_add_char(buffer, '\n');
    if (provenance->stack_hints) {
        info_begin_line(buffer, "stacks");
        buffer_add_untrusted(buffer, text_of(provenance->stack_hints));
        buffer_add_char(buffer, '\n');
    }
    if (provenance->cut_runs || provenance->missing_files) {
        info_begin_line(buffer, "partial");
        provenance_describe_losses(provenance, buffer);
        buffer_add_char(buffer, '\n');
    }
    if (provenance->gaps)
        info_add_count(buffer, "gaps", provenance->gaps);
}

static void add_provenance(struct buffer *buffer, const struct provenance *provenance)
{
    info_begin_line(buffer, "traces");
    buffer_printf(buffer, "%" PRIu64 " (", provenance->runs);
    buffer_add_untrusted(buffer, text_of(provenance->formats));
    buffer_add(buffer, ")");
    buffer_add(buffer, provenance->nests_traps ? " --nest-traps" : "");
    buffer_add(buffer, provenance->drops_tail_callers ? " --drop-tail-callers\n" : "\n");
    add_making(buffer, provenance);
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
        info_add_count(buffer, "time", profile_data_total(&saved->data).time);
    if (saved->content & CONTENT_CYCLES)
        info_add_count(buffer, "cycles", profile_data_total(&saved->data).cycles);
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
        "instructions",  "loads",         "stores",     "traps", "calls",
        "samples",       "first_pc",      "last_pc",    "harts", "restarts",
        "trace_options", "skipped_lines", "port_writes"};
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
    const struct provenance *provenance = &saved->provenance;
    bool is_known = !provenance->has_unknown_part;
    json_unsigned(&json, "traces", provenance->runs);
    if (provenance_knows_region(provenance))
        json_string(&json, "region", provenance->region ? provenance->region : "");
    else
        json_null(&json, "region");
    json_unsigned_or_null(&json, "gaps", is_known || provenance->gaps, provenance->gaps);
    json_unsigned_or_null(&json, "cut_traces", is_known || provenance->cut_runs,
                          provenance->cut_runs);
    json_unsigned_or_null(&json, "missing_files", is_known || provenance->missing_files,
                          provenance->missing_files);
    json_close_object(&json);
}
