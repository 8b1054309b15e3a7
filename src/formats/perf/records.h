// The lines that `perf script` prints. Which columns they have depends on the recording and on -F:
//
//     my prog 42/43 [001] 351.019910:  500000 cycles:u:  55f494e192a5 spin+0x25 (/opt/prog)
//     prog 42  1 branches:u:  call  40114f main+0x4 (/opt/prog) =>  401000 f+0x0 (/opt/prog)
//     prog 42 351.019910:  500000 cpu-clock:
//                     12a5 spin+0x25 (/opt/prog)
//     prog 42 PERF_RECORD_MMAP2 42/42: [0x401000(0x1000) @ 0x1000 08:01 7 0]: r-xp /opt/prog
#pragma once

#include "base/lines.h"

enum perf_record_kind {
    PERF_NOTHING, // not a line of perf's
    PERF_ASIDE,   // one that says nothing of the run
    PERF_EVENT,   // a sample or an instruction; without a place, its call chain may follow
    PERF_BRANCH,
    PERF_FRAME, // of a call chain
    PERF_MAPPING,
    PERF_LOSS,
};

// What the column of flags says of a branch.
enum perf_branch_flag {
    PERF_HAS_FLAGS = 1 << 0,
    PERF_TRANSFERS = 1 << 1, // it names the kind of instruction: "call", "syscall" and so on
    PERF_JUMPS = 1 << 2,     // that kind is "jcc" or "jmp"
    PERF_ASYNC = 1 << 3,     // an interrupt, or the like
};

// "ADDRESS symbol+0xOFFSET (file)". What is missing or "[unknown]" is empty.
struct perf_place {
    uint64_t address;
    uint64_t offset; // in the symbol, or PERF_NO_OFFSET
    struct text symbol, file;
    bool has_file_column;
    bool is_inlined; // perf prints that in place of the file
};

#define PERF_NO_OFFSET UINT64_MAX
#define PERF_ANY_THREAD UINT32_MAX

// Code of a file in memory.
struct perf_mapping {
    uint64_t start, length, offset;
    uint64_t build; // as a mapping event has it
};

struct perf_record {
    uint8_t kind;
    uint8_t branch_flags;
    bool has_thread, has_time, has_period, has_place;
    uint32_t thread;
    uint64_t time; // in nanoseconds
    uint64_t period;
    struct text name; // of the event, of the mapped file, or of the cause of a loss
    struct perf_place place;
    union {
        struct perf_place target;
        struct perf_mapping mapping;
    };
};

// `line` is one of the index's.
void perf_record_read(const struct line_index *index, struct text line, struct perf_record *record);
