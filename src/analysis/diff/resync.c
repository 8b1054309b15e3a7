// For --resync: passes over an interrupt's handler, or rounds of a wait loop, in one run.
//
// What those write is tainted, so that code which reads it may compute other values.
#include "analysis/diff/pair.h"

enum {
    LONGEST_ROUND = 64, // instructions of a wait loop
    LARGEST_LOOP = 256, // bytes of its code
};

// Exit code often waits for the simulator to answer, so there it needs no option.
static bool may_skip_rounds(const struct pair *pair)
{
    return pair->diff->options.resyncs || pair_is_in_exit_code(pair);
}

static void open_place(struct pair *pair, size_t side, bool is_interrupt)
{
    struct hart_diff *result = &pair->result;
    struct resync **place = &pair->resyncing.place;
    if (!pair->diff->options.resyncs ||
        (*place && !is_interrupt && !(*place)->is_interrupt && (*place)->side == side))
        return;
    struct resync added = {is_interrupt, (uint8_t)side, .pc = pair_head(pair, side)->pc};
    for (size_t each = 0; each < 2; each++)
        added.indexes[each] = pair_head(pair, each) ? pair_head(pair, each)->index : 0;
    *place = NULL;
    if (result->resync_count++ >= DIFF_MAX_RESYNCS)
        return;
    if (array_push(&result->resyncs, added))
        *place = &result->resyncs.items[result->resyncs.count - 1];
    else
        pair->queues[side].side->failed = true;
}

// `tainted` is the kind of effect that outlasts the code which is passed over.
static void skip(struct pair *pair, size_t side, enum event_kind tainted)
{
    struct hart_queue *queue = &pair->queues[side];
    struct record record = hart_queue_record(queue, hart_queue_head(queue));
    for (const struct diff_event *effect = record.instruction + 1; effect < record.end; effect++) {
        if (effect->kind == tainted && !taint_mark(&pair->taint, effect, true))
            queue->side->failed = true;
    }
    if (pair->resyncing.place)
        pair->resyncing.place->instructions++;
    pair_skip(pair, side, pair->diff->options.resyncs ? UNCHECKED_RESYNC : UNCHECKED_EXIT_CODE);
}

enum successor {
    SUCCESSOR_EXPECTED,
    SUCCESSOR_POSSIBLE, // after a jump through a register
    SUCCESSOR_UNEXPLAINED,
    SUCCESSOR_OF_INTERRUPT,
    SUCCESSOR_OF_EXCEPTION,
};

// Judged by the first instruction's opcode alone.
static enum successor successor_by_opcode(const struct hart_queue *queue,
                                          const struct diff_event *first,
                                          const struct diff_event *next)
{
    struct instruction decoded = hart_queue_decode(queue, first);
    if (hart_queue_follows(queue, first, next) || (decoded.is_direct && decoded.target == next->pc))
        return SUCCESSOR_EXPECTED;
    if (decoded.kind == INSTRUCTION_SYSTEM_CALL)
        return SUCCESSOR_OF_EXCEPTION;
    return decoded.kind == INSTRUCTION_PLAIN || decoded.is_direct ? SUCCESSOR_UNEXPLAINED
                                                                  : SUCCESSOR_POSSIBLE;
}

static enum successor successor_of(const struct hart_queue *queue, struct diff_event *first,
                                   const struct diff_event *next)
{
    const struct diff_event *trap = record_effect(hart_queue_record(queue, first), EVENT_TRAP);
    if (trap && trap->flags & IS_INTERRUPT)
        return SUCCESSOR_OF_INTERRUPT;
    if (first->flags & IS_UNRETIRED || (trap && trap->flags & HAS_VALUE))
        return SUCCESSOR_OF_EXCEPTION;
    return trap ? SUCCESSOR_UNEXPLAINED : successor_by_opcode(queue, first, next);
}

// Whether the head begins code that returns from a trap to the other run's head.
static bool returns_to_other(const struct pair *pair, size_t side)
{
    const struct hart_queue *queue = &pair->queues[side];
    for (struct diff_event *each = hart_queue_head(queue), *next; each; each = next) {
        next = hart_queue_after(queue, each);
        if (hart_queue_decode(queue, each).kind == INSTRUCTION_TRAP_RETURN)
            return align_meets(pair, side, next, pair_head(pair, !side));
    }
    return false;
}

static bool is_interrupted(const struct pair *pair, size_t side)
{
    const struct hart_queue *queue = &pair->queues[side];
    struct diff_event *latest = hart_queue_latest(queue), *head = hart_queue_head(queue);
    if (!latest || !head)
        return false;
    enum successor successor = successor_of(queue, latest, head);
    if (successor == SUCCESSOR_POSSIBLE)
        return (pair->resyncing.vector && head->pc == pair->resyncing.vector) ||
               returns_to_other(pair, side);
    return successor == SUCCESSOR_OF_INTERRUPT || successor == SUCCESSOR_UNEXPLAINED;
}

// Passes over one instruction of a handler. False if the trace has ended in it.
static bool skip_in_handler(struct pair *pair)
{
    struct resyncing *state = &pair->resyncing;
    const struct hart_queue *queue = &pair->queues[state->side];
    struct diff_event *own = hart_queue_head(queue);
    if (!own)
        return false;
    skip(pair, state->side, EVENT_STORE);
    const struct diff_event *next = hart_queue_head(queue);
    if (!next)
        return true;
    enum successor successor = successor_of(queue, own, next);
    uint8_t kind = hart_queue_decode(queue, own).kind;
    if (kind == INSTRUCTION_TRAP_RETURN) {
        state->handler_depth--;
        if (successor == SUCCESSOR_OF_INTERRUPT || next->pc == state->vector)
            state->handler_depth++;
    } else if (!isa_info(queue->side->isa)->handlers_return_normally) {
        state->handler_depth += successor >= SUCCESSOR_UNEXPLAINED;
    } else if (kind == INSTRUCTION_RETURN &&
               (align_meets(pair, state->side, next, pair_head(pair, !state->side)) ||
                successor_by_opcode(queue, &state->interrupted, next) == SUCCESSOR_EXPECTED)) {
        state->handler_depth = 0;
    }
    return true;
}

static void enter_handler(struct pair *pair, size_t side)
{
    struct resyncing *state = &pair->resyncing;
    open_place(pair, side, true);
    state->side = side;
    state->handler_depth = 1;
    state->interrupted = *hart_queue_latest(&pair->queues[side]);
    state->vector = pair_head(pair, side)->pc;
    pair->traps[side] = (struct diff_event){0};
    pair->is_in_step = false;
}

// Whether the load reads what it did a round ago, or what a handler has written since.
static bool was_loaded_lately(const struct pair *pair, const struct hart_queue *queue,
                              const struct diff_event *load)
{
    if (taint_covers_load(&pair->taint, load))
        return true;
    for (size_t i = hart_queue_first_kept(queue); i < queue->head; i++) {
        const struct diff_event *earlier = &queue->events.items[i];
        if (earlier->kind == EVENT_LOAD && earlier->address == load->address)
            return true;
    }
    return false;
}

// How many instructions from the head on make one more round up to the branch at which the runs
// forked, or up to an interrupt. 0 unless they store nothing, and load only what they did before.
static size_t round_length(const struct pair *pair, size_t side)
{
    const struct hart_queue *queue = &pair->queues[side];
    uint64_t fork = pair->resyncing.fork[side];
    struct diff_event *each = hart_queue_head(queue);
    for (size_t length = 1; each && length <= LONGEST_ROUND; length++) {
        struct record record = hart_queue_record(queue, each);
        struct diff_event *next = hart_queue_after(queue, each);
        enum successor successor = next ? successor_of(queue, each, next) : SUCCESSOR_EXPECTED;
        if (successor == SUCCESSOR_OF_INTERRUPT || successor == SUCCESSOR_UNEXPLAINED)
            return fork - each->pc < LARGEST_LOOP ? length : 0;
        const struct diff_event *load = record_effect(record, EVENT_LOAD);
        if (record_effect(record, EVENT_STORE) || (load && !was_loaded_lately(pair, queue, load)))
            return 0;
        if (each->pc == fork)
            return length;
        each = next;
    }
    return 0;
}

static bool skip_round(struct pair *pair)
{
    // If the branch had the same operands in both runs, the runs really differ.
    bool has_values = !pair->diff->options.pc_only && pair_facts(pair, 0)->supplies &
                                                          pair_facts(pair, 1)->supplies &
                                                          CONTENT_REGISTERS;
    if (!pair_head(pair, 0) || !pair_head(pair, 1) ||
        (has_values && pair->taint.registers.count == 0 && pair->result.differences.count == 0))
        return false;
    size_t lengths[] = {round_length(pair, 0), round_length(pair, 1)};
    size_t side = lengths[1] - 1 < lengths[0] - 1;
    if (lengths[side] == 0)
        return false;
    open_place(pair, side, false);
    for (size_t i = 0; i < lengths[side]; i++)
        skip(pair, side, EVENT_REGISTER_WRITE);
    return true;
}

bool resync_step(struct pair *pair)
{
    struct resyncing *state = &pair->resyncing;
    if (state->handler_depth > 0)
        return skip_in_handler(pair);
    if (!may_skip_rounds(pair) || pair->result.compared == 0)
        return false;
    if (state->compared_then != pair->result.compared) {
        state->compared_then = pair->result.compared;
        state->place = NULL;
        for (size_t side = 0; side < 2; side++)
            state->fork[side] = hart_queue_latest(&pair->queues[side])->pc;
    }
    for (size_t side = 0; side < 2 && pair->diff->options.resyncs; side++) {
        if (is_interrupted(pair, side)) {
            enter_handler(pair, side);
            return true;
        }
    }
    return skip_round(pair);
}

// Whether the head's load comes again soon, with no store in between.
static bool loads_again(const struct hart_queue *queue, const struct diff_event *load)
{
    struct diff_event *head = hart_queue_head(queue), *each = head;
    for (size_t i = 0; i < LONGEST_ROUND && (each = hart_queue_after(queue, each)); i++) {
        struct record record = hart_queue_record(queue, each);
        const struct diff_event *again = record_effect(record, EVENT_LOAD);
        if (record_effect(record, EVENT_STORE))
            return false;
        if (each->pc == head->pc)
            return again && again->address == load->address;
    }
    return false;
}

bool resync_is_poll(const struct pair *pair, const struct record records[2])
{
    const struct diff_event *a = record_effect(records[0], EVENT_LOAD),
                            *b = record_effect(records[1], EVENT_LOAD);
    if (!may_skip_rounds(pair) || !a || !b || !(a->flags & b->flags & HAS_ADDRESS) ||
        a->address != b->address)
        return false;
    // Both go on waiting if it is a timer that they read.
    int waiting = loads_again(&pair->queues[0], a) + loads_again(&pair->queues[1], b);
    return waiting == 1 || (waiting == 2 && pair->diff->options.resyncs);
}
