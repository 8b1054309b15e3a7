// One of the two runs that are compared, and the state that its harts share.
#pragma once

#include "analysis/diff/diff.h"

struct side {
    struct run *run;
    const struct trace_facts *facts;
    enum isa isa;
    uint64_t address_mask;
    bool infers_writes;     // the trace shows no register writes, so opcodes name the writers
    bool has_task_variable; // so the stack engine needs the stores
    struct code *code;
    struct stacks *stacks;
    struct hart_queue *fed; // whose instruction the stack engine is taking

    uint64_t main; // its address, if `has_main`
    bool has_main;
    struct map exits;             // the addresses of exit, _exit and _Exit
    struct map assembly;          // struct text, by PC
    uint64_t recently_kept[2048]; // a cache of the keys of `assembly`, as ~PC
    struct arena storage;

    bool has_ended, failed;
};

// Set `run`, `isa` and `address_mask` first. side_close must follow, even on failure.
bool side_open(struct side *side, struct error *error);
void side_close(struct side *side);

// The slow half of side_note_assembly.
void side_keep_assembly(struct side *side, uint64_t pc, struct text assembly);

// Keeps the text of the first instruction at each PC. Running out of memory sets `failed`.
static inline void side_note_assembly(struct side *side, uint64_t pc, const struct event *event)
{
    uint64_t *recent = &side->recently_kept[pc / 2 % COUNT_OF(side->recently_kept)];
    if (event->assembly.length > 0 && *recent != ~pc) {
        *recent = ~pc;
        side_keep_assembly(side, pc, event_span(event, event->assembly));
    }
}
