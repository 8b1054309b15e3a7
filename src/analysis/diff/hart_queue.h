// One hart of one run: a queue of the instructions that wait to be compared, each followed by its
// effects, and the state (call stack, register writers) left by those that have passed.
//
// The comparison looks ahead by at most HART_QUEUE_HORIZON events, and only when more than those
// are queued or the trace has ended. So its result does not depend on where batches end.
#pragma once

#include "analysis/diff/side.h"

enum {
    HART_QUEUE_HORIZON = 1024,       // in events
    HART_QUEUE_KEPT = 256,           // passed events that are kept for snapshots, at least
    HART_QUEUE_KEPT_OF_DUMPS = 4096, // the same where an instruction has all registers
    HART_QUEUE_WRITERS = 384,
};

struct hart_queue {
    struct side *side;
    uint32_t hart;
    ARRAY(struct diff_event) events; // those before `head` have passed
    size_t head;
    uint64_t added;               // instructions so far
    size_t newest, second_newest; // where those two instructions are in `events`, or 0
    unsigned breaks;              // FOLLOWS_GAP and FOLLOWS_RESTART, for the next instruction
    uint64_t initial_effects;     // those that came before any instruction

    // The state after the instructions that have passed.
    struct stack_mirror *stack; // never NULL
    bool was_outside, has_dumped;
    struct writer writers[HART_QUEUE_WRITERS];
};

// Queues events from the front of `events` while they are of one hart, and returns how many. Here
// and below, running out of memory sets the side's `failed`.
size_t hart_queue_add(struct hart_queue *queue, const struct event *events, size_t count);

// Frees the room of passed events, once there are well over `slack` of them.
void hart_queue_compact(struct hart_queue *queue, size_t slack);

// Whether every instruction that hart_queue_after can reach has all its effects.
static inline bool hart_queue_is_ready(const struct hart_queue *queue)
{
    return queue->side->has_ended || queue->second_newest >= queue->head + HART_QUEUE_HORIZON;
}

// The instruction that is next; NULL if there is none.
static inline struct diff_event *hart_queue_head(const struct hart_queue *queue)
{
    return queue->head < queue->events.count ? &queue->events.items[queue->head] : NULL;
}

// How many instructions wait. It is approximate after hart_queue_hoist.
static inline uint64_t hart_queue_waiting(const struct hart_queue *queue)
{
    return hart_queue_head(queue) ? queue->added - hart_queue_head(queue)->index + 1 : 0;
}

// The index of the oldest passed instruction that snapshots may use.
size_t hart_queue_first_kept(const struct hart_queue *queue);

// An instruction with its effects.
struct record {
    struct diff_event *instruction, *end;
};

static inline struct record hart_queue_record(const struct hart_queue *queue,
                                              struct diff_event *instruction)
{
    struct diff_event *end = instruction + 1, *limit = queue->events.items + queue->events.count;
    while (end < limit && end->kind != EVENT_INSTRUCTION)
        end++;
    return (struct record){instruction, end};
}

// Whether the record shows all registers, not only the instruction's operands.
static inline bool hart_queue_has_dump(const struct hart_queue *queue, struct record record)
{
    // Register values come before the other effects.
    uint32_t smallest = queue->side->facts->habits.smallest_dump;
    return smallest > 0 && record.end - record.instruction > smallest &&
           record.instruction[smallest].kind == EVENT_REGISTER_VALUE;
}

// The record's last effect of a kind, or NULL.
const struct diff_event *record_effect(struct record record, enum event_kind kind);

// The record's write to a register, or NULL.
const struct diff_event *record_write(struct record record, uint32_t register_id);

// The instruction that follows a queued one; NULL past the end or the horizon. The head's
// successor is within the horizon however many effects the head has.
struct diff_event *hart_queue_after(const struct hart_queue *queue, struct diff_event *instruction);

// The instruction before a position in the queue; NULL if none is kept.
struct diff_event *hart_queue_before(const struct hart_queue *queue, struct diff_event *position);

// The latest instruction that has passed; NULL before the first.
static inline struct diff_event *hart_queue_latest(const struct hart_queue *queue)
{
    return queue->head > 0 ? hart_queue_before(queue, queue->events.items + queue->head) : NULL;
}

// Moves a queued instruction and its effects to the head.
void hart_queue_hoist(struct hart_queue *queue, struct diff_event *instruction);

// What an instruction does to the flow of control.
struct instruction hart_queue_decode(const struct hart_queue *queue,
                                     const struct diff_event *instruction);

// Whether the second instruction lies right after the first.
bool hart_queue_follows(const struct hart_queue *queue, const struct diff_event *first,
                        const struct diff_event *second);

static inline struct writer writer_of(const struct diff_event *instruction,
                                      const struct diff_event *write)
{
    return (struct writer){
        .index = instruction->index,
        .pc = instruction->pc,
        .value = write->value,
        .opcode = instruction->opcode,
        .register_id = (uint16_t)write->register_id,
        .flags =
            (instruction->flags & HAS_OPCODE) |
            (write->flags & (HAS_DIGIT_MASKS | IS_LATE) ? 0
                                                        : write->flags & (HAS_VALUE | IS_INEXACT)),
    };
}

// The passed instruction that last wrote a register. Its `index` is 0 if no write was seen.
struct writer hart_queue_writer(const struct hart_queue *queue, uint32_t register_id);
