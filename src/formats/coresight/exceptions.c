#include "formats/coresight/exceptions.h"

#include "base/array.h"
#include "isa/trap_causes.h"

#include <stdio.h>

enum {
    M_RESET = 1,
    M_NMI = 2,
    M_PENDSV = 14,
    V4_M_HALT = 0x18,
    V4_M_LAZY_FP_PUSH = 0x19,
    V4_M_LOCKUP = 0x1a,
    V4_M_IRQ_BASE = 0x200,
};

static const struct etm_exception reset = {ETM_RESET, "reset"};
static const struct etm_exception halt = {ETM_HALT, "debug halt", .is_interrupt = true};

static struct etm_exception unknown(unsigned code)
{
    struct etm_exception exception = {ETM_TRAP};
    snprintf(exception.name, sizeof exception.name, "trace code 0x%x", code);
    return exception;
}

static struct etm_exception of_cortex_m(unsigned slot, unsigned code)
{
    struct etm_exception exception = {ETM_TRAP, .number = (uint16_t)slot, .has_number = true,
                                      .is_interrupt = slot == M_NMI || slot >= M_PENDSV};
    if (slot == M_RESET)
        return reset;
    if (slot >= VECTOR_FIRST_IRQ)
        snprintf(exception.name, sizeof exception.name, "IRQ %u", slot - VECTOR_FIRST_IRQ);
    else if (vector_slot_name(slot))
        snprintf(exception.name, sizeof exception.name, "%s", vector_slot_name(slot));
    else
        return unknown(code);
    return exception;
}

// The commonest exceptions have the codes that fit four bits.
static struct etm_exception of_v3_cortex_m(unsigned code)
{
    static const uint8_t slots[] = {0,  17, 18, 19, 20, 21, 22, 23, 16, 6, 2, 11,
                                    12, 4,  14, 15, 0,  1,  0,  3,  0,  5, 0, 0};
    return of_cortex_m(code < COUNT_OF(slots) ? slots[code] : code, code);
}

static struct etm_exception of_v4_cortex_m(unsigned code)
{
    if (code == V4_M_HALT)
        return halt;
    if (code == V4_M_LAZY_FP_PUSH)
        return (struct etm_exception){ETM_LAZY_FP_PUSH};
    if (code == V4_M_LOCKUP)
        return (struct etm_exception){ETM_TRAP, "Lockup"};
    if (code >= V4_M_IRQ_BASE)
        return of_cortex_m(code - V4_M_IRQ_BASE + VECTOR_FIRST_IRQ, code);
    return code < V4_M_HALT ? of_cortex_m(code, code) : unknown(code);
}

struct etm_exception etm_exception_of(const struct etm_unit *unit, unsigned code)
{
    static const struct etm_exception v3[16] = {
        [2] = {ETM_TRAP, "SMC", 2, true},
        [3] = {ETM_TRAP, "Hyp trap", 5, true},
        [4] = {ETM_TRAP, "Asynchronous Data Abort", 4, true, true},
        [9] = {ETM_TRAP, "Undefined Instruction", 1, true},
        [10] = {ETM_TRAP, "SVC", 2, true},
        [11] = {ETM_TRAP, "Prefetch Abort", 3, true},
        [12] = {ETM_TRAP, "Data Abort", 4, true},
        [14] = {ETM_TRAP, "IRQ", 6, true, true},
        [15] = {ETM_TRAP, "FIQ", 7, true, true},
    };
    // These are classes of exceptions, of which the processor's number cannot be told.
    static const struct etm_exception v4[16] = {
        [2] = {ETM_TRAP, "system call"},
        [3] = {ETM_TRAP, "undefined or trapped"},
        [4] = {ETM_TRAP, "SError", .is_interrupt = true},
        [6] = {ETM_TRAP, "breakpoint or step"},
        [7] = {ETM_TRAP, "watchpoint"},
        [10] = {ETM_TRAP, "alignment fault"},
        [11] = {ETM_TRAP, "Instruction Abort"},
        [12] = {ETM_TRAP, "Data Abort"},
        [14] = {ETM_TRAP, "IRQ", .is_interrupt = true},
        [15] = {ETM_TRAP, "FIQ", .is_interrupt = true},
    };
    bool is_v4 = etm_is_v4(unit);
    if (unit->is_cortex_m)
        return is_v4 ? of_v4_cortex_m(code) : of_v3_cortex_m(code);
    if (code == 1)
        return halt;
    if (code == (is_v4 ? 0 : 8))
        return reset;
    const struct etm_exception *known = code < COUNT_OF(v3) ? &(is_v4 ? v4 : v3)[code] : NULL;
    return known && known->name[0] ? *known : unknown(code);
}
