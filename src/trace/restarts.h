// Finds where a second run was appended to a text trace, and puts an EVENT_RESTART there.
//
// Such a run begins with the trace's first instruction. That instruction may also lie in a loop, so
// one of these must hold too: its clock is behind the previous instruction's, or it is where a
// program starts and the previous instruction does not lead to it.
#pragma once

#include "trace/trace.h"

// A zeroed one is ready for use.
struct restarts {
    bool has_first;
    bool is_start;              // `first` is an ELF file's entry point, or the start of a boot ROM
    struct event first, latest; // instructions of one hart; their text may not be read
    bool follows_break;         // since `latest`, the reader has reported a gap or a restart
    bool follows_trap;          // or a trap, whose handler may be anywhere
};

// `program` may be NULL. A lack of memory is recorded in the batch.
void restarts_insert(struct restarts *restarts, const struct trace_facts *facts,
                     const struct program *program, struct batch *batch);
