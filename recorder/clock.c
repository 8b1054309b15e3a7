#include "clock.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    READINGS = 3
};

// The kernel has tested the counter, and keeps its own time by it only if it passed.
bool tracegloss_clock_has_counter(void)
{
    char name[8] = "";
    int file = open("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                    O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool is_used = read(file, name, sizeof name - 1) > 0 && strcmp(name, "tsc\n") == 0;
    close(file);
    return is_used;
}

uint64_t tracegloss_clock_system(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

// The quickest of a few readings is one that nothing interrupted.
struct moment tracegloss_clock_now(bool has_counter)
{
    struct moment best = {0};
    uint64_t shortest = UINT64_MAX;
    for (int i = 0; i < READINGS; i++) {
        uint64_t before = clock_ticks(has_counter);
        uint64_t nanoseconds = tracegloss_clock_system();
        uint64_t duration = clock_ticks(has_counter) - before;
        if (duration < shortest) {
            shortest = duration;
            best = (struct moment){before + duration / 2, nanoseconds};
        }
    }
    return best;
}
