#include "jit/line_runs.h"

#include <stdlib.h>
#include <sys/param.h>

// `runs` has room for a count for each item of the stage.
static void count_bytecodes(const struct jit_log *log, const struct jit_trace *trace,
                            const struct jit_stage *stage, uint64_t *runs,
                            struct jit_runs *bytecodes)
{
    uint64_t count = trace->entry_count;
    for (size_t i = stage->first; i < stage->end; count = jit_runs_after(log, i++, count))
        runs[i - stage->first] = count;

    // A bridge may start over from an earlier guard, and then counts the bytecodes between the two.
    uint64_t repeated = 0;
    // The bytecode before a label or jump is the loop's first, which its target counts.
    bool is_loop_head = false;
    for (size_t i = stage->end; i-- > stage->first;) {
        const struct jit_item *item = &log->items.items[i];
        count = runs[i - stage->first];
        if (item->role == JIT_LABEL || item->role == JIT_JUMP) {
            is_loop_head = true;
        } else if (item->role == JIT_GUARD && item->resumes_earlier) {
            jit_add_count(&repeated, count - MIN(count, jit_runs_after(log, i, count)));
        } else if (item->role == JIT_GUARD) {
            repeated = 0;
        } else if (item->role == JIT_MERGE_POINT && item->position) {
            struct jit_runs *bytecode = &bytecodes[item->position->number];
            bytecode->counted = true;
            jit_add_count(&bytecode->count, is_loop_head ? 0 : count - MIN(count, repeated));
            is_loop_head = false;
        }
    }
}

static bool count_traces(const struct jit_log *log, struct jit_runs *bytecodes)
{
    for (size_t i = 0; i < log->traces.count; i++) {
        const struct jit_trace *trace = log->traces.items[i];
        const struct jit_stage *stage = jit_stage_of(trace, JIT_OPT);
        if (!stage || !trace->counted || !jit_is_compiled(trace))
            continue;
        uint64_t *runs = calloc(stage->end - stage->first + 1, sizeof *runs);
        if (!runs)
            return false;
        count_bytecodes(log, trace, stage, runs, bytecodes);
        free(runs);
    }
    return true;
}

// The jump after an if statement is on the line of its last branch, though all branches take it.
// So a jump counts only for a line that has nothing else, such as `continue`.
static void take_busiest(const struct jit_log *log, const struct jit_runs *bytecodes,
                         struct jit_runs *lines)
{
    for (int takes_jumps = 0; takes_jumps < 2; takes_jumps++) {
        for (size_t i = 0; i < log->positions.count; i++) {
            const struct jit_position *position = log->positions.items[i];
            struct jit_runs *line = &lines[position->line_key];
            bool is_jump = text_is(position->opcode.text, "JUMP_ABSOLUTE") ||
                           text_is(position->opcode.text, "JUMP_FORWARD");
            if (bytecodes[i].counted && (takes_jumps ? !line->counted : !is_jump))
                *line = (struct jit_runs){true, MAX(line->count, bytecodes[i].count)};
        }
    }
}

struct jit_runs *jit_count_line_runs(const struct jit_log *log)
{
    size_t count = log->positions.count, line_count = 0;
    for (size_t i = 0; i < count; i++)
        line_count = MAX(line_count, log->positions.items[i]->line_key + 1);
    struct jit_runs *runs = calloc(count + 1, sizeof *runs);
    struct jit_runs *lines = calloc(line_count + 1, sizeof *lines);
    if (!runs || !lines || !count_traces(log, runs)) {
        free(runs);
        free(lines);
        return NULL;
    }
    take_busiest(log, runs, lines);
    for (size_t i = 0; i < count; i++)
        runs[i] = lines[log->positions.items[i]->line_key];
    free(lines);
    return runs;
}
