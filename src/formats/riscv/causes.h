// The causes of RISC-V traps. Each simulator has its own words; events carry the number in mcause,
// without the interrupt bit, and one name for it.
#pragma once

#include "trace/event.h"

// Each returns a trap event without a PC. If the words name no known cause, it lacks HAS_VALUE.
struct event riscv_trap_numbered(uint64_t cause, bool is_interrupt);
struct event riscv_trap_named(struct text words);
