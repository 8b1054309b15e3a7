// One execution under study: its trace, the program that ran, and the part that the user wants.
//
// Each batch of events passes the run's stages in this order: the check that the ELF files match,
// program order if the view asks for it, the stack engine if the view or the region needs it, the
// region, and then the view.
#pragma once

#include "analysis/run/images.h"
#include "analysis/run/region.h"

// Zeroed options are the default. What they point to is borrowed.
struct run_options {
    struct region_options region;
    struct stacks_options stacks;
    const struct companions *companions; // or NULL; see companions.h
};

struct run {
    struct trace *trace;
    struct program *program; // NULL without an ELF file
    struct run_images images;
    struct elf_match *elf_match; // likewise; its verdict stands after reading
    struct region *region;       // NULL for the whole run
    struct stacks_options stack_options;
    struct warner warner;
    struct run_options options; // as they were given
    bool found_nothing;         // after run_finish: the region was empty

    struct code *code; // see run_code
    bool owns_code;
    struct stacks *stacks; // see run_start_stacks
};

// Places the position-independent images. run_close must follow, even on failure.
bool run_open(struct run *run, const char *path, const struct trace_options *reading,
              const struct run_options *options, struct error *error);
// The same for an input that is open already, which it takes over as trace_open does.
bool run_open_input(struct run *run, struct input *input, const struct trace_options *reading,
                    const struct run_options *options, struct error *error);
void run_close(struct run *run);

// Fails unless the trace supplies some of `content`, and says what is missing and how to record it.
bool run_require(const struct run *run, unsigned content, struct error *error);

// The run's sites and functions, which live until run_close. NULL on failure.
struct code *run_code(struct run *run, struct error *error);
// The same for a result that outlives the run. The caller frees them, but not while reading.
struct code *run_take_code(struct run *run, struct error *error);

// trace_read, with IS_OUTSIDE set on the events that the region leaves out. It stops once no more
// can be inside.
bool run_read(struct run *run, const struct view *view, struct error *error);

// The same in program order, as trace/program_order.h describes. The view has no `format`.
bool run_read_in_order(struct run *run, const struct view *view, struct error *error);

// Makes the run's one stack engine, which lives until run_close. `listener` may be NULL.
struct stacks *run_start_stacks(struct run *run, const struct stack_listener *listener,
                                struct error *error);

// A view that sees each event together with the call stacks of that moment. Every call is optional.
struct stack_view {
    // enum content, beyond the engine's needs. With CONTENT_RANGES, a step may be an EVENT_RANGE
    // as well as an instruction, and `hart->range` then says what ran.
    unsigned needs;
    void *context;
    // The view's own hot loop around stacks_follow. Returns the first event that was refused, or
    // `end`, or NULL when memory runs out.
    const struct event *(*follow)(void *context, const struct event *event,
                                  const struct event *end);
    // The engine has taken an event that stacks_follow refused: an effect, say, or the first
    // instruction of a callee. A reader's range comes once for each step that it was cut into.
    bool (*fed)(void *context, const struct event *event, struct error *error);
    // An instruction is next, so the effects of the one before are complete. It may be left out
    // where there were none.
    void (*effects_ended)(void *context);
};

// run_read_in_order for such a view, after run_start_stacks. Each instruction keeps its cost.
bool run_follow(struct run *run, const struct stack_view *view, struct error *error);

// After the view has shown its result: reports what was wrong with the trace, ELF or region.
bool run_finish(struct run *run, struct error *error);
