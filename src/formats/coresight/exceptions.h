// Each protocol numbers exceptions in its own way. These are the processor's numbers and names.
#pragma once

#include "formats/coresight/unit.h"

enum etm_exception_kind {
    ETM_TRAP,
    ETM_RESET,
    ETM_HALT,         // a debugger has stopped the core
    ETM_LAZY_FP_PUSH, // Cortex-M saves its float registers, and goes on where it was
};

struct etm_exception {
    enum etm_exception_kind kind;
    char name[24];
    uint16_t number; // the slot in the vector table
    bool has_number, is_interrupt;
};

struct etm_exception etm_exception_of(const struct etm_unit *unit, unsigned code);
