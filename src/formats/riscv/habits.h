// Habits that several RISC-V producers share.
#pragma once

#include "trace/habits.h"

// Spike, QEMU and Snitch start at 0x1000, and Rocket and CVA6 at 0x10000.
#define RISCV_BOOT_ROM                                                                             \
    {                                                                                              \
        .max_instructions = 32, .end = 0x20000, .ram_start = 0x10000000                            \
    }

// Snitch's core runs on over a stretch of floating-point code, which may be a long unrolled loop.
#define SNITCH_OFFLOADING                                                                          \
    {                                                                                              \
        .longest_run = 16 << 10, .longest_unseen_run = 256                                         \
    }

enum {
    RISCV_MAX_OVERTAKERS = 32 // a 32-bit division takes about as many cycles
};
