// One of the two runs that are compared, and the state that its harts share.
#pragma once

#include "analysis/diff/diff.h"
#include "analysis/diff/stack_mirror.h"

struct side {
    struct run *run;
    const struct trace_facts *facts;
    enum isa isa;
    uint64_t address_mask;
    bool is_big_endian;
    bool infers_writes;          // the trace shows no register writes, so opcodes name the writers
    const uint64_t *chosen_hart; // or NULL

    // The reading thread logs what the stack engine does with a batch, without the lock.
    ARRAY(struct stack_change) changes;
    struct hart_table mirrors; // of struct stack_mirror

    uint64_t main; // its address, if `has_main`
    bool has_main;
    struct map exits;             // the addresses of exit, _exit and _Exit
    struct map assembly;          // struct text, by PC
    uint64_t recently_kept[2048]; // a cache of the keys of `assembly`, as ~PC
    struct arena storage;

    bool lacks_pcs; // of some instructions
    bool has_ended, failed;
};

// Set `run`, `isa`, `address_mask` and `chosen_hart` first. side_close must follow, even on
// failure.
bool side_open(struct side *side, struct error *error);
void side_close(struct side *side);

// Hands the logged changes to the harts' mirrors. Running out of memory sets `failed`.
void side_deliver_changes(struct side *side);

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
