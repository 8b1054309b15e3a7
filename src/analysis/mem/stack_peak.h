// How deep the stack of each hart has grown.
//
// The depth in bytes is the sum of the frames' sizes, from the outermost call on. Start-up code
// and task switches may thus put the stack pointer anywhere without making a false peak. For the
// same reason it is measured only where the stack is in use: at calls and stores.
#pragma once

#include "analysis/run/run.h"

struct stack_peak {
    uint32_t hart;
    uint64_t frames, bytes;
    const struct function *function; // where `bytes` was reached; NULL without a stack pointer

    bool has_stored; // the latest instruction, whose write to the stack pointer may still come
};

// A zeroed one is empty.
struct stack_peaks {
    ARRAY(struct stack_peak *) harts;
    struct stacks *stacks;
    struct arena storage;
    struct frame_usage *spare; // those of closed frames, to be used again
};

// Starts the run's stack engine, which then reports to the peaks.
bool stack_peaks_watch(struct stack_peaks *peaks, struct run *run, struct error *error);

// A store is measured once its instruction's other effects have come, such as a push's new stack
// pointer.
void stack_peaks_note_store(struct stack_peaks *peaks, const struct event *store);
void stack_peaks_end_instruction(struct stack_peaks *peaks);

// After the last event: leaves the harts that ran inside the region, in order of number.
void stack_peaks_close(struct stack_peaks *peaks);

void stack_peaks_free(struct stack_peaks *peaks);
