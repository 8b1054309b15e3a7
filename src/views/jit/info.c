#include "views/jit/info.h"

#include "views/info.h"
#include "views/jit/phrases.h"

void jit_info_add_members(struct json *json, const struct jit_log *log, const bool *selected)
{
    json_open_object(json, "header");
    json_unsigned(json, "version", log->version);
    json_unsigned(json, "word_size", log->word_size);
    json_text(json, "machine", log->machine);
    json_unsigned(json, "opnames", log->op_table_size);
    json_close_object(json);
    json_bool(json, "has_counters", log->has_counters);
    json_bool(json, "has_gaps", log->has_gaps);
    json_unsigned_or_null(json, "truncated_at", log->is_cut, log->size);

    size_t counts[JIT_KINDS];
    jit_count_kinds(log, selected, counts);
    json_open_object(json, "kinds");
    for (size_t kind = 0; kind < JIT_KINDS; kind++) {
        if (counts[kind] > 0)
            json_unsigned(json, jit_kind_names[kind], counts[kind]);
    }
    json_close_object(json);
}

static void add_json(struct buffer *buffer, const struct jit_log *log, const char *name)
{
    static const char *const of_executions[] = {
        "instructions", "loads",   "stores",   "traps", "first_pc", "last_pc",       "harts",
        "calls",        "samples", "elf_fits", "gaps",  "restarts", "trace_options", "port_writes"};
    struct json json = {.buffer = buffer, .expanded_levels = 1};
    json_open_object(&json, NULL);
    json_string(&json, "file", name);
    json_string(&json, "format", "jitlog");
    for (size_t i = 0; i < COUNT_OF(of_executions); i++)
        json_null(&json, of_executions[i]);
    json_unsigned(&json, "skipped_lines", 0);
    jit_info_add_members(&json, log, NULL);
    json_close_object(&json);
}

static void add_text(struct buffer *buffer, const struct jit_log *log,
                     const struct input_facts *facts)
{
    info_add_file(buffer, facts);
    info_begin_line(buffer, "format");
    buffer_printf(buffer, "jitlog (PyPy's JIT log, version %u; see 'tracegloss jit')\n",
                  log->version);
    info_begin_line(buffer, "machine");
    buffer_add_untrusted(buffer, log->machine);
    buffer_printf(buffer, ", %u-bit\n", 8 * log->word_size);
    info_begin_line(buffer, "traces");
    jit_add_counts(buffer, log, NULL);
    jit_add_caveats(buffer, log);
}

bool jit_info_add(struct buffer *buffer, struct input *input, bool as_json,
                  const struct jit_options *options, struct error *error)
{
    struct jit_log log = {0};
    bool done = jit_log_read(&log, input, options, error);
    if (log.version && as_json)
        add_json(buffer, &log, input_facts(input)->name);
    else if (log.version)
        add_text(buffer, &log, input_facts(input));
    jit_log_free(&log);
    return done;
}
