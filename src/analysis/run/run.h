// One execution under study: its trace, the program that ran, and the part that the user wants.
#pragma once

#include "analysis/run/elf_match.h"
#include "analysis/run/region.h"
#include "trace/trace.h"

struct run {
    struct trace *trace;
    struct program *program;     // NULL without an ELF file
    struct elf_match *elf_match; // likewise; its verdict stands after run_read
    struct region *region;       // NULL for the whole run
    struct warner warner;
    bool found_nothing; // after run_finish: the region was empty
};

// Places the position-independent images. run_close must follow, even on failure.
bool run_open(struct run *run, const char *path, const struct trace_options *options,
              const struct region_options *region, struct error *error);
// The same for an input that is open already, which it takes over as trace_open does.
bool run_open_input(struct run *run, struct input *input, const struct trace_options *options,
                    const struct region_options *region, struct error *error);
void run_close(struct run *run);

// Fails unless the trace supplies some of `content`, and says what is missing and how to record it.
bool run_require(const struct run *run, unsigned content, struct error *error);

// trace_read, with IS_OUTSIDE set on the events that the region leaves out. It stops once no more
// can be inside.
bool run_read(struct run *run, const struct view *view, struct error *error);

// After the view has shown its result: reports what was wrong with the trace, ELF or region.
bool run_finish(struct run *run, struct error *error);
