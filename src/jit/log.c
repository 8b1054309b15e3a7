#include "jit/log.h"

#include <stdlib.h>
#include <sys/param.h>

const char *const jit_stage_names[] = {"noopt", "opt", "asm", NULL};
const char *const jit_kind_names[] = {"loop", "entry", "bridge", "aborted", "uncompiled"};
const char *const jit_meaning_names[] = {"filename", "lineno", "index", "scope", "opcode", "value"};

void jit_log_free(struct jit_log *log)
{
    for (size_t i = 0; i < log->traces.count; i++) {
        free(log->traces.items[i]->stages.items);
        free(log->traces.items[i]->labels.items);
    }
    free(log->traces.items);
    free(log->items.items);
    free(log->records.items);
    free(log->positions.items);
    names_free(&log->op_names);
    map_free(&log->traces_by_id);
    map_free(&log->callbacks);
    map_free(&log->counts);
    map_free(&log->source_lines);
    names_free(&log->strings);
    arena_free(&log->storage);
    *log = (struct jit_log){0};
}

const struct jit_stage *jit_stage_of(const struct jit_trace *trace, enum jit_stage_kind kind)
{
    for (size_t i = trace->stages.count; i-- > 0;) {
        if (trace->stages.items[i].kind == kind)
            return &trace->stages.items[i];
    }
    return NULL;
}

void jit_count_kinds(const struct jit_log *log, const bool *selected, size_t counts[JIT_KINDS])
{
    memset(counts, 0, JIT_KINDS * sizeof *counts);
    for (size_t i = 0; i < log->traces.count; i++)
        counts[log->traces.items[i]->kind] += !selected || selected[i];
}

size_t jit_count_ops(const struct jit_log *log, const bool *selected, enum jit_stage_kind kind,
                     size_t *counts)
{
    size_t sum = 0;
    memset(counts, 0, log->op_names.list.count * sizeof *counts);
    for (size_t i = 0; i < log->traces.count; i++) {
        const struct jit_trace *trace = log->traces.items[i];
        for (size_t j = 0; (!selected || selected[i]) && j < trace->stages.count; j++) {
            const struct jit_stage *stage = &trace->stages.items[j];
            for (size_t k = stage->first; stage->kind == kind && k < stage->end; k++) {
                if (log->items.items[k].role != JIT_MERGE_POINT) {
                    counts[log->items.items[k].name]++;
                    sum++;
                }
            }
        }
    }
    return sum;
}

uint64_t jit_runs_after(const struct jit_log *log, size_t item, uint64_t runs)
{
    enum jit_role role = log->items.items[item].role;
    if (role != JIT_LABEL && role != JIT_GUARD)
        return runs;
    uint64_t count = map_get(&log->counts, item);
    return role == JIT_LABEL ? count : runs - MIN(count, runs);
}

const struct jit_trace *jit_callee(const struct jit_log *log, const struct jit_trace *caller,
                                   const struct jit_item *call)
{
    struct text descr = call->text->descr;
    uint64_t id;
    if (text_take(&descr, "<Loop") && text_take_decimal(&descr, &id))
        return map_get_pointer(&log->traces_by_id, id);
    const struct jit_callback *callback = map_get_pointer(&log->callbacks, call->descr);
    while (callback && callback->traces_before > caller->index + 1)
        callback = callback->earlier;
    return callback ? callback->redirected_to : NULL;
}

const struct jit_source_line *jit_embedded_line(const struct jit_log *log, struct text file,
                                                int64_t line)
{
    size_t number;
    if (line < 0 || line > UINT16_MAX || !names_find(&log->strings, file, &number))
        return NULL;
    return map_get_pointer(&log->source_lines, jit_source_key(number, (uint16_t)line));
}
