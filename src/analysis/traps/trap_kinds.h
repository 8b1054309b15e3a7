// What kind of trap a handler's frame stands for. Where the trace does not record the cause, the
// vector table and the interrupted instruction tell what they can.
#pragma once

#include "analysis/callstack/stacks.h"
#include "isa/trap_causes.h"

struct trap_kind {
    enum trap_class class;
    const char *name; // lives as long as the code; never empty
};

// Zeroed, with `code` set.
struct trap_kinds {
    struct code *code;
    bool has_read_table;
    struct map by_handler, by_cause, by_name; // the kinds, which are in the code's storage
    struct names names;
};

// `follows_fault` says that the instruction before the handler was IS_UNRETIRED. Equal kinds are
// the same object. NULL when memory runs out.
const struct trap_kind *trap_kind_of(struct trap_kinds *kinds, const struct stack_frame *frame,
                                     bool follows_fault);

void trap_kinds_free(struct trap_kinds *kinds);

// The first four bytes of a site's instruction, from the trace or else the ELF file; or 0.
uint32_t site_first_word(const struct code *code, const struct site *site);
