// An optional stage that puts the events of a trace in program order.
//
// Two habits (see habits.h) break that order. A late result is logged some instructions after its
// own, and goes back to the end of that instruction's effects. An offloaded instruction is logged
// when the coprocessor runs it, and goes back to where the core handed it over:
//
//     in the trace:   10 addi   18 ret   14 fadd   (the caller)
//     afterwards:     10 addi   14 fadd   18 ret   (the caller)
//
// What has been placed loses IS_LATE or IS_BESIDE_CORE, and what cannot be placed keeps its flag
// and its position. The repeats of a hardware loop follow its first round and keep IS_BESIDE_CORE
// too, since no jump leads to them. The result does not depend on where batches end.
#pragma once

#include "trace/trace.h"

enum {
    PROGRAM_ORDER_HORIZON = 1024,  // events by which a result or an instruction may be late
    PROGRAM_ORDER_MAX_HELD = 8192, // events of the core that may wait for a hardware loop to end
};

enum program_order_clocks {
    CLOCKS_AS_LOGGED, // so they may go back
    // An instruction's cycle and time are changed so that the step from the instruction before it
    // is what it was in the trace's order. Costs and their sum stay, and the clocks run forward.
    CLOCKS_KEEP_COSTS,
};

struct program_order;

// False if the trace is in program order as it is.
static inline bool program_order_is_needed(const struct trace_facts *facts)
{
    return facts->habits.has_late_results || facts->habits.offloading.longest_run > 0;
}

// `program` may be NULL, and is borrowed. `needs` is the view's: enum content. NULL when memory
// runs out.
struct program_order *program_order_create(const struct trace_facts *facts,
                                           const struct program *program, unsigned needs,
                                           enum program_order_clocks clocks);
void program_order_free(struct program_order *order);

// Replaces the batch's events by those whose place is now known; with the last batch, by all that
// are left. EVENT_TEXT is dropped unless it IS_DAMAGED. Other events keep their text only for a
// view that needs CONTENT_ASSEMBLY, an instruction only its assembly, and until the next call.
// False when memory runs out.
bool program_order_apply(struct program_order *order, struct batch *batch);
