// One instruction as a core's signals show it, and the events that it stands for.
#pragma once

#include "formats/riscv/events.h"
#include "formats/waves/signals.h"

struct retirement {
    uint32_t present; // bit n if the core has field n
    struct optional_value fields[WAVE_FIELD_COUNT];
};

// What is remembered of a core's previous instruction.
struct retired_before {
    uint64_t pc;
    bool has_trapped, was_system_call;
};

// `stamp` has the hart and the clocks.
void retirement_add(const struct reader *reader, const struct retirement *retired,
                    const struct event *stamp, struct retired_before *before, struct batch *batch);
