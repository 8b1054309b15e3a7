// A trace's machine code, as the user's objdump reads it.
#pragma once

#include "views/jit/view.h"

// A zeroed struct is ready for use. Free it with jit_code_free.
struct jit_code {
    struct buffer listing;
    struct text rest; // the end of the listing that has not been shown
    uint64_t start;   // of the trace
    bool has_no_objdump;
};

// Runs objdump on an asm stage. If none was named and none works, this warns once, and the code is
// shown as bytes.
bool jit_code_load(struct jit_code *code, const struct jit_view *view,
                   const struct jit_trace *trace, const struct jit_stage *stage,
                   struct error *error);

// Adds a line for each of the op's instructions. The stage's ops must come in order.
void jit_code_add(struct jit_code *code, struct buffer *buffer, const struct jit_op_text *op,
                  size_t indent);

void jit_code_free(struct jit_code *code);
