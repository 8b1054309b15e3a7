// The lines of `-d strace`, which name the libraries that a program maps:
//     15302 openat(-100,"/lib/libc.so.6",O_RDONLY|O_CLOEXEC) = 4
//     15302 mmap(0x4002871000,1400832,PROT_EXEC|PROT_READ,MAP_PRIVATE|MAP_FIXED,4,0x26000) = 0x...
// With `page`, or with several threads, the result may stand on a later line.
#pragma once

#include "base/names.h"
#include "trace/batch.h"

// A zeroed struct has seen no calls.
struct system_calls {
    struct names paths;
    struct map files; // from a descriptor to the number of its path, plus one
    struct map code;  // the addresses at which code was mapped

    // The call that awaits its result.
    enum {
        AWAITS_NOTHING,
        AWAITS_DESCRIPTOR,
        AWAITS_CODE_ADDRESS
    } awaits;
    size_t path;
    uint64_t offset;
};

bool system_call_is_line(struct text line);

// Adds the EVENT_MAPPING that the line amounts to, if any. False when memory runs out.
bool system_calls_follow(struct system_calls *calls, struct text line, uint32_t hart,
                         struct batch *batch);

void system_calls_free(struct system_calls *calls);
