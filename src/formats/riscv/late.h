// Results that a trace shows some lines after their instruction, with only the register's name.
//
// Parsing announces each at its instruction, and adds it without a PC where it is shown. Matching,
// which runs in order, takes the announcements out and gives each result its instruction's PC.
#pragma once

#include "base/map.h"
#include "formats/riscv/events.h"

// The results that were announced and have not come yet. A zeroed struct has none.
struct late_results {
    struct map awaited; // by hart and register
    struct arena arena;
};

// `size` is that of the instruction's result, if it is a float that the trace prints in decimal.
static inline void late_announce(const struct reader *reader, struct batch *batch,
                                 const struct event *instruction, unsigned id, unsigned size)
{
    struct event *event = riscv_add_register(reader, batch, instruction, EVENT_REGISTER_WRITE,
                                             (struct riscv_register){id, size});
    if (event) {
        event->flags |= IS_LATE;
        batch->has_unfinished = true;
    }
}

// `line` gives the hart and the time. A value that is inexact must be the bits of a double.
static inline void late_add_result(const struct reader *reader, struct batch *batch,
                                   const struct event *line, struct riscv_register result)
{
    struct event *event = riscv_add_register(reader, batch, line, EVENT_REGISTER_WRITE, result);
    if (event) {
        event->flags = (event->flags & ~HAS_PC) | IS_LATE;
        event->pc = 0;
        batch->has_unfinished = true;
    }
}

bool late_match(struct late_results *results, const struct reader *reader, struct batch *batch,
                struct error *error);

void late_results_free(struct late_results *results);
