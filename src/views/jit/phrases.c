#include "views/jit/phrases.h"

#include "views/jit/python.h"

#include <inttypes.h>

void jit_add_heading(struct buffer *buffer, const char *heading)
{
    buffer_add_styled(buffer, STYLE_HEADING, text_of(heading));
    buffer_add_char(buffer, '\n');
}

void jit_add_count_column(struct buffer *buffer, bool known, uint64_t count)
{
    size_t start = buffer->length;
    if (known)
        buffer_add_decimal(buffer, count);
    else
        buffer_add_char(buffer, '-');
    buffer_align_right(buffer, start, JIT_COUNT_WIDTH);
}

void jit_add_name(struct buffer *buffer, enum style style, struct jit_name name)
{
    buffer_add_styled(buffer, style, name.text);
    if (name.spoiled)
        buffer_add_char(buffer, '?');
}

void jit_add_place(struct buffer *buffer, const struct jit_position *position,
                   const struct jit_trace *trace)
{
    if (!position) {
        buffer_add(buffer, "(no Python line");
        if (trace->driver.length > 0) {
            buffer_add(buffer, "; driver ");
            buffer_add_untrusted(buffer, trace->driver);
        }
        buffer_add_char(buffer, ')');
        return;
    }
    if (position->file.text.length > 0)
        jit_add_name(buffer, STYLE_PLACE, position->file);
    else
        buffer_add(buffer, "(no file)");
    if (position->line >= 0) {
        buffer_add_char(buffer, ':');
        buffer_add_decimal(buffer, (uint64_t)position->line);
    }
    if (position->scope.text.length > 0) {
        buffer_add(buffer, " in ");
        jit_add_name(buffer, STYLE_FUNCTION, position->scope);
    }
}

bool jit_end_with_source(const struct jit_view *view, const struct jit_position *position,
                         struct error *error)
{
    struct buffer *buffer = &view->output->buffer;
    struct text text;
    if (!jit_source_text(view->log, view->sources, position, &text, error))
        return false;
    if (text.length > 0) {
        buffer_add(buffer, "  | ");
        buffer_add_styled(buffer, STYLE_SOURCE, text);
    }
    buffer_add_char(buffer, '\n');
    return true;
}

void jit_add_trace_name(struct buffer *buffer, const struct jit_trace *trace)
{
    buffer_printf(buffer, "%s %" PRIu64, jit_kind_names[trace->kind], trace->id);
}

void jit_add_trace_title(struct buffer *buffer, const struct jit_log *log,
                         const struct jit_trace *trace)
{
    jit_add_trace_name(buffer, trace);
    const struct jit_position *position = trace->first_position;
    if (trace->guard.trace) {
        buffer_add(buffer, " from ");
        buffer_add_untrusted(buffer, jit_op_name(log, &log->items.items[trace->guard.item]));
        position = trace->guard_position;
    } else if (trace->kind == JIT_BRIDGE) {
        buffer_add(buffer, " from a guard that is not in the log,");
    }
    buffer_add(buffer, position ? " at " : " ");
    jit_add_place(buffer, position, trace);
}

void jit_add_guard(struct buffer *buffer, const struct jit_log *log,
                   const struct jit_finding *guard)
{
    if (!guard->op) {
        buffer_add(buffer, "a guard that is not in the log");
        return;
    }
    buffer_add_untrusted(buffer, jit_op_name(log, guard->op));
    if (guard->position && guard->position->opcode.text.length > 0) {
        buffer_add(buffer, " for ");
        jit_add_name(buffer, STYLE_PLAIN, guard->position->opcode);
    }
}

static void add_callee(struct buffer *buffer, const struct jit_log *log,
                       const struct jit_finding *cost)
{
    if (cost->callee)
        jit_add_trace_title(buffer, log, cost->callee);
    else if (cost->subject.length > 0)
        buffer_add_styled(buffer, STYLE_FUNCTION, cost->subject);
    else
        buffer_add(buffer,
                   cost->op->role == JIT_TRACE_CALL ? "(a function without a trace)" : "(unnamed)");
}

void jit_add_cost(struct buffer *buffer, const struct jit_log *log, const struct jit_finding *cost)
{
    struct text name = jit_op_name(log, cost->op);
    if (cost->op->role == JIT_ALLOCATION) {
        buffer_add(buffer, "allocation: ");
        buffer_add_untrusted(buffer, name);
        buffer_add_repeated(buffer, ' ', cost->subject.length > 0);
        buffer_add_untrusted(buffer, cost->subject);
    } else {
        buffer_add(buffer, cost->op->role == JIT_CONDITIONAL_CALL ? "call, if needed: " : "call: ");
        add_callee(buffer, log, cost);
    }
    if (cost->op_count > 1)
        buffer_printf(buffer, " (%zu ops)", cost->op_count);
}

void jit_add_counts(struct buffer *buffer, const struct jit_log *log, const bool *selected)
{
    static const char *const plurals[] = {"loops", "entries", "bridges", "aborted", "uncompiled"};
    size_t counts[JIT_KINDS];
    jit_count_kinds(log, selected, counts);
    const char *separator = "";
    for (size_t kind = 0; kind < JIT_KINDS; kind++) {
        if (counts[kind] == 0)
            continue;
        buffer_printf(buffer, "%s%zu %s", separator, counts[kind],
                      (counts[kind] == 1 ? jit_kind_names : plurals)[kind]);
        separator = ", ";
    }
    buffer_add(buffer, *separator ? "\n" : "none\n");
}

static bool lacks_counts(const struct jit_log *log)
{
    for (size_t i = 0; i < log->traces.count; i++) {
        if (jit_is_compiled(log->traces.items[i]) && !log->traces.items[i]->counted)
            return true;
    }
    return false;
}

void jit_add_caveats(struct buffer *buffer, const struct jit_log *log)
{
    buffer_style(buffer, STYLE_ALERT);
    if (!log->has_counters)
        buffer_add(buffer, "The log has no counters, so how often anything ran is unknown. PyPy "
                           "writes them\nat a normal exit (not on AArch64) and in "
                           "_jitlog.disable().\n");
    else if (lacks_counts(log))
        buffer_add(buffer, "The log has no counters for some traces, which no sum includes.\n");
    if (log->has_gaps)
        buffer_add(buffer, "The log starts late or has a pause: what was compiled while logging "
                           "was off is missing.\n");
    buffer_style(buffer, STYLE_PLAIN);
}

void jit_add_omitted(struct buffer *buffer, size_t count)
{
    if (count > 0)
        buffer_printf(buffer, "\n... and %zu more; -n 0 shows all\n", count);
}
