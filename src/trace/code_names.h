// The names that a trace itself gives to code, as gem5's "@main+2" does. They stand in for an ELF
// file's symbols when there is none.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/text.h"

// One for each function, valid until the trace is closed.
struct code_name {
    const char *symbol; // as the trace has it, so perhaps mangled
    uint64_t entry;     // where the trace does not tell, the first address that had the name
};

// A zeroed table is empty.
struct code_names {
    struct map by_pc, by_hash;
    struct arena arena;
};

// Names the instruction at `pc`, unless it has a name or `symbol` is empty. `offset` is its
// distance from the function's entry, or CODE_OFFSET_UNKNOWN. A reader calls this in `resolve`, no
// later than it delivers the instruction. False when memory runs out.
bool code_names_add(struct code_names *names, uint64_t pc, struct text symbol, uint64_t offset);

#define CODE_OFFSET_UNKNOWN UINT64_MAX

// NULL if the instruction has no name. `names` may be NULL.
const struct code_name *code_names_find(const struct code_names *names, uint64_t pc);

void code_names_free(struct code_names *names);
