// The causes of RISC-V traps. Each simulator has its own words; events carry the number in mcause,
// without the interrupt bit, and one name for it.
#pragma once

#include "trace/event.h"

// Each returns a trap with no place yet. Words that name no known cause leave it open.
struct event riscv_trap_numbered(uint64_t cause, bool is_interrupt);
struct event riscv_trap_named(struct text words);
