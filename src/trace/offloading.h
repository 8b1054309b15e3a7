// Decides where the core handed an instruction to its coprocessor, for program_order.c.
//
// Each of the two units keeps its own order, so their queues only have to be merged. Offloaded
// instructions never jump: they fill a hole in the core's PCs, from where one instruction of the
// core leads up to the next one. A hardware loop repeats some of a hole's instructions.
#pragma once

#include "trace/held_events.h"
#include "trace/trace.h"

// What is needed of an instruction of the core to tell where it may lead.
struct core_step {
    uint64_t pc, cycle;
    uint32_t opcode, flags;
    uint8_t size;
};

struct offload_merge {
    const struct program *program; // or NULL
    enum isa isa;
    struct offloading habit;

    bool has_latest;
    struct core_step latest; // the core's latest instruction that was released
    // The hole after it, as far as it has been filled, and the part of it that has been repeated.
    // Each ends before its `end`, which is 0 while it is empty.
    struct {
        uint64_t first, end;
    } hole, loop;
    uint64_t offloaded_cycle; // of the latest offloaded instruction that was released
};

enum offload_place {
    OFFLOAD_ELSEWHERE,
    OFFLOAD_NEXT,   // it is the next instruction of the program
    OFFLOAD_REPEAT, // it is next, as a repeat of a hardware loop
};

static inline struct core_step core_step_of(const struct event *event)
{
    return (struct core_step){event->pc, event->cycle, event->opcode, event->flags, event->size};
}

// Whether the coprocessor's oldest instruction comes before the head of `core`, which is an
// instruction unless the queue is empty.
enum offload_place offload_place_of(const struct offload_merge *merge,
                                    const struct held_event *offloaded,
                                    const struct held_queue *core);

// Each instruction that is released must be noted by one of these two.
void offload_note_offloaded(struct offload_merge *merge, const struct event *instruction,
                            enum offload_place place);

static inline void offload_note_core(struct offload_merge *merge, const struct event *instruction)
{
    merge->has_latest = true;
    merge->latest = core_step_of(instruction);
    merge->hole.end = merge->loop.end = 0;
}
