// Time at a third of the cost of clock_gettime: a hook reads only the processor's counter, and its
// ticks become nanoseconds later, between two moments at which both clocks were read.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct moment {
    uint64_t ticks, nanoseconds;
};

// Whether the counter is steady, and the same on every processor. If not, ticks are nanoseconds.
bool tracegloss_clock_has_counter(void);

uint64_t tracegloss_clock_system(void);
struct moment tracegloss_clock_now(bool has_counter);

static inline uint64_t clock_ticks(bool has_counter)
{
#if defined(__x86_64__)
    if (__builtin_expect(has_counter, 1))
        return __builtin_ia32_rdtsc();
#else
    (void)has_counter;
#endif
    return tracegloss_clock_system();
}
