// What PyPy's common guards and calls mean for the Python code, and which calls grow with the data.
// The log has no times or sizes, so all of this is told from names.
#pragma once

#include "jit/log.h"

enum jit_growth {
    JIT_FIXED_COST,
    JIT_GROWS_WITH_VALUE,      // a string or a number, which is usually short
    JIT_GROWS_WITH_COLLECTION, // a list, dict or set, or a string that is being built up
};

struct jit_advice {
    const char *text; // one line; NULL if there is none
    enum jit_growth growth;
};

// `position` may be NULL.
struct jit_advice jit_advise_on_guard(struct text name, const struct jit_position *position);

// `subject` and `callee` are those of struct jit_finding.
struct jit_advice jit_advise_on_cost(const struct jit_item *op, struct text subject,
                                     const struct jit_trace *callee);
