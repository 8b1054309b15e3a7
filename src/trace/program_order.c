// Events wait in two queues, the core's and the coprocessor's. A late result joins its instruction
// there. Events are released at fixed positions of the trace, never because a batch has ended.
#include "trace/program_order.h"

#include "trace/offloading.h"

#include <sys/param.h>

enum {
    RELEASE_INTERVAL = 256, // events
    STREAM_REGISTERS = 3,   // the first floats, which can have several results under way (late.c)
};

struct clocks {
    uint64_t cycle, time;
};

struct program_order {
    struct held_queue core, offloaded;
    struct held_queue *current; // that of the latest instruction
    uint64_t position;
    uint64_t offloaded_pcs[256]; // some recent ones, to tell which queue to search first
    struct offload_merge merge;

    bool keeps_costs, keeps_text;
    uint32_t hart;                   // of the latest instruction
    struct clocks logged, restamped; // of the latest instruction taken, and released

    struct events released;
    ARRAY(char) texts[2]; // of the held events: after this batch, and after the one before
    bool failed;
};

struct program_order *program_order_create(const struct trace_facts *facts,
                                           const struct program *program, unsigned needs,
                                           enum program_order_clocks clocks)
{
    struct program_order *order = calloc(1, sizeof *order);
    if (!order)
        return NULL;
    order->current = &order->core;
    order->keeps_text = needs & CONTENT_ASSEMBLY;
    order->merge = (struct offload_merge){program, facts->isa, facts->habits.offloading};
    order->keeps_costs = clocks == CLOCKS_KEEP_COSTS && facts->habits.offloading.longest_run > 0;
    if (array_reserve(&order->core, RELEASE_INTERVAL) &&
        array_reserve(&order->offloaded, RELEASE_INTERVAL))
        return order;
    program_order_free(order);
    return NULL;
}

void program_order_free(struct program_order *order)
{
    if (!order)
        return;
    free(order->core.items);
    free(order->offloaded.items);
    free(order->released.items);
    free(order->texts[0].items);
    free(order->texts[1].items);
    free(order);
}

static inline void restamp(struct event *copy, const struct held_event *held, struct clocks *clocks)
{
    if (held->event.flags & HAS_CYCLE)
        copy->cycle = clocks->cycle += held->cycles;
    if (held->event.flags & HAS_TIME)
        copy->time = clocks->time += held->time;
}

// Releases the head and the effects that follow it, and returns the copy of the head.
static inline struct event *release_head(struct program_order *order, struct held_queue *queue)
{
    const struct held_event *head = &queue->items[queue->head], *item = head,
                            *end = held_end(queue);
    struct event *first = &order->released.items[order->released.count], *copy = first;
    do
        *copy++ = item++->event;
    while (item < end && item->event.kind != EVENT_INSTRUCTION);
    queue->head += (size_t)(item - head);
    order->released.count += (size_t)(item - head);
    if (order->keeps_costs && head->event.kind == EVENT_INSTRUCTION)
        restamp(first, head, &order->restamped);
    return first;
}

// Releases the next instruction of the program, unless it was logged at `limit` or later.
static inline bool release_next(struct program_order *order, uint64_t limit)
{
    const struct held_event *core = held_head(&order->core);
    const struct held_event *offloaded = held_head(&order->offloaded);
    if (offloaded && (!core || core->event.kind == EVENT_INSTRUCTION)) {
        enum offload_place place = offloaded->event.kind == EVENT_INSTRUCTION
                                       ? offload_place_of(&order->merge, offloaded, &order->core)
                                       : OFFLOAD_ELSEWHERE;
        bool is_next = place != OFFLOAD_ELSEWHERE || !core || offloaded->position < core->position;
        if (is_next && offloaded->position < limit) {
            offload_note_offloaded(&order->merge, &offloaded->event, place);
            struct event *released = release_head(order, &order->offloaded);
            if (place == OFFLOAD_NEXT)
                released->flags &= ~IS_BESIDE_CORE;
            return true;
        }
        if (is_next && order->core.count - order->core.head <= PROGRAM_ORDER_MAX_HELD)
            return false;
    }
    if (!core || core->position >= limit)
        return false;
    if (core->event.kind == EVENT_INSTRUCTION)
        offload_note_core(&order->merge, &core->event);
    release_head(order, &order->core);
    return true;
}

// The hot loop. Releases the core's events before `limit` for as long as no offloaded instruction
// can come between them: there is none, or it was logged later and the core leaves no hole for it.
static void release_core_alone(struct program_order *order, uint64_t limit)
{
    const struct held_event *offloaded = held_head(&order->offloaded), *latest = NULL;
    const struct held_event *head = order->core.items + order->core.head, *item = head;
    const struct held_event *end = held_end(&order->core);
    struct event *copy = order->released.items + order->released.count;
    struct clocks clocks = order->restamped;
    uint64_t straight_pc = order->merge.latest.pc + order->merge.latest.size;
    bool keeps_costs = order->keeps_costs;
    limit = offloaded ? MIN(limit, offloaded->position) : limit;
    for (; item < end; item++, copy++) {
        const struct event *event = &item->event;
        if (event->kind != EVENT_INSTRUCTION) {
            if (!latest)
                break;
            *copy = *event;
            continue;
        }
        if (item->position >= limit || (offloaded && event->pc != straight_pc))
            break;
        latest = item;
        straight_pc = event->pc + event->size;
        *copy = *event;
        if (keeps_costs)
            restamp(copy, item, &clocks);
    }
    if (latest)
        offload_note_core(&order->merge, &latest->event);
    order->restamped = clocks;
    order->core.head += (size_t)(item - head);
    order->released.count += (size_t)(item - head);
}

// Leaves room for the events up to the next release.
static bool make_room(struct held_queue *queue)
{
    size_t rest = queue->count - queue->head;
    if (queue->head > 3 * rest) {
        memmove(queue->items, queue->items + queue->head, rest * sizeof *queue->items);
        queue->count = rest;
        queue->head = 0;
    }
    return array_reserve(queue, RELEASE_INTERVAL);
}

static void release_before(struct program_order *order, uint64_t limit)
{
    size_t held =
        order->core.count - order->core.head + order->offloaded.count - order->offloaded.head;
    order->failed |= !array_reserve(&order->released, held);
    while (!order->failed && release_next(order, limit))
        release_core_alone(order, limit);
    order->failed |= !make_room(&order->core) || !make_room(&order->offloaded);
}

// Nothing moves across a break in the flow.
static void release_all(struct program_order *order)
{
    release_before(order, UINT64_MAX);
    order->merge.has_latest = false;
    order->merge.hole.end = 0;
    order->current = &order->core;
}

static bool has_write(const struct held_event *instruction, const struct held_event *end,
                      uint32_t register_id)
{
    while (++instruction < end) {
        if (instruction->event.kind == EVENT_REGISTER_WRITE &&
            instruction->event.register_id == register_id)
            return true;
    }
    return false;
}

// The end of the effects of the instruction that a late effect belongs to; NULL if it is not held.
static struct held_event *find_owner_end(const struct program_order *order,
                                         const struct held_queue *queue, const struct event *late)
{
    struct held_event *place = NULL, *end = held_end(queue);
    for (struct held_event *item = end; item > queue->items + queue->head;) {
        if ((--item)->event.kind != EVENT_INSTRUCTION)
            continue;
        if (item->position + PROGRAM_ORDER_HORIZON < order->position)
            break;
        if (item->event.pc == late->pc && item->event.hart == late->hart) {
            if (place && has_write(item, end, late->register_id))
                break;
            place = end;
            // A result that is shown just as its instruction is issued again is of the issue
            // before.
            bool is_issued_again = item->event.cycle == late->cycle && end == held_end(queue);
            if (late->kind != EVENT_REGISTER_WRITE ||
                !(is_issued_again || late->register_id - REGISTER_FLOAT < STREAM_REGISTERS))
                break;
        }
        end = item;
    }
    return place;
}

static uint64_t *offloaded_pc_slot(struct program_order *order, uint64_t pc)
{
    return &order->offloaded_pcs[pc / 4 % COUNT_OF(order->offloaded_pcs)];
}

static bool place_late(struct program_order *order, const struct event *late)
{
    struct held_queue *queues[] = {&order->core, &order->offloaded};
    bool is_offloaded = *offloaded_pc_slot(order, late->pc) == late->pc;
    for (size_t i = 0; i < 2 && (late->flags & HAS_PC); i++) {
        struct held_queue *queue = queues[i ^ is_offloaded];
        struct held_event *place = find_owner_end(order, queue, late);
        if (!place)
            continue;
        if (place < held_end(queue))
            memmove(place + 1, place, (size_t)(held_end(queue) - place) * sizeof *place);
        queue->count++;
        place->event = *late;
        place->event.flags &= ~IS_LATE;
        place->position = order->position;
        return true;
    }
    return false;
}

static inline void drop_text(struct event *event)
{
    event->text = NULL;
    event->text_length = 0;
    if (event->kind == EVENT_INSTRUCTION)
        event->assembly = (struct span){0};
}

static inline struct held_event *hold(struct program_order *order, struct held_queue *queue,
                                      const struct event *event)
{
    struct held_event *held = &queue->items[queue->count++];
    held->event = *event;
    if (!order->keeps_text)
        drop_text(&held->event);
    held->position = order->position;
    return held;
}

static inline void take_instruction(struct program_order *order, const struct event *event)
{
    if (order->merge.habit.longest_run == 0) {
        hold(order, &order->core, event);
        return;
    }
    struct clocks before = order->logged;
    struct clocks now = {event->flags & HAS_CYCLE ? event->cycle : before.cycle,
                         event->flags & HAS_TIME ? event->time : before.time};
    // Only one hart's queues are merged at a time, and no cost spans the reset of a clock.
    bool is_reset = order->keeps_costs && (now.cycle < before.cycle || now.time < before.time);
    if (event->hart != order->hart || is_reset)
        release_all(order);
    if (order->failed)
        return;
    order->hart = event->hart;
    order->logged = now;
    order->current = &order->core;
    if (event->flags & IS_BESIDE_CORE) {
        order->current = &order->offloaded;
        *offloaded_pc_slot(order, event->pc) = event->pc;
    }
    struct held_event *held = hold(order, order->current, event);
    held->cycles = now.cycle - before.cycle;
    held->time = now.time - before.time;
}

static inline void take(struct program_order *order, const struct event *event)
{
    if (event->kind == EVENT_INSTRUCTION) {
        take_instruction(order, event);
    } else if (event->kind >= EVENT_REGISTER_WRITE && event->kind <= EVENT_STORE) {
        if (!(event->flags & IS_LATE) || !place_late(order, event))
            hold(order, order->current, event);
    } else {
        if (event_breaks_flow(event))
            release_all(order);
        if (!order->failed)
            hold(order, &order->core, event);
    }
    if (++order->position % RELEASE_INTERVAL == 0)
        release_before(order, order->position - MIN(order->position, PROGRAM_ORDER_HORIZON));
}

// The hot loop. Does as `take` for a run of the core's instructions on one hart, up to the one that
// is due to start a release. Returns the first event that it leaves.
static const struct event *take_core_run(struct program_order *restrict order,
                                         const struct event *event, const struct event *end)
{
    const uint32_t clocks = HAS_CYCLE | HAS_TIME, hart = order->hart;
    uint64_t position = order->position;
    end = event + MIN((size_t)(end - event), RELEASE_INTERVAL - 1 - position % RELEASE_INTERVAL);
    struct held_event *held = held_end(&order->core);
    struct clocks before = order->logged;
    for (; event < end; event++, held++) {
        if (event->kind != EVENT_INSTRUCTION ||
            (event->flags & (clocks | IS_BESIDE_CORE)) != clocks || event->hart != hart ||
            event->cycle < before.cycle || event->time < before.time)
            break;
        held->event = *event;
        drop_text(&held->event);
        held->position = position++;
        held->cycles = event->cycle - before.cycle;
        held->time = event->time - before.time;
        before = (struct clocks){event->cycle, event->time};
    }
    if (position > order->position)
        order->current = &order->core;
    order->core.count = (size_t)(held - order->core.items);
    order->position = position;
    order->logged = before;
    return event;
}

static struct text text_to_keep(const struct event *event)
{
    return event->kind == EVENT_INSTRUCTION ? event_span(event, event->assembly)
                                            : event_text(event);
}

// Copies the text of the held events out of the batch, which is about to be used again.
static bool keep_texts(struct program_order *order)
{
    struct held_queue *queues[] = {&order->core, &order->offloaded};
    size_t size = 1;
    for (size_t i = 0; i < 2; i++) {
        for (size_t k = queues[i]->head; k < queues[i]->count; k++)
            size += text_to_keep(&queues[i]->items[k].event).length;
    }
    __typeof__(order->texts[0]) older = order->texts[1];
    order->texts[1] = order->texts[0];
    order->texts[0] = older;
    if (!array_reserve(&order->texts[0], size))
        return false;
    char *copy = order->texts[0].items;
    for (size_t i = 0; i < 2; i++) {
        for (size_t k = queues[i]->head; k < queues[i]->count; k++) {
            struct event *event = &queues[i]->items[k].event;
            if (!event->text)
                continue;
            struct text text = text_to_keep(event);
            event_set_text(event,
                           (struct text){memcpy(copy, text.start, text.length), text.length});
            copy += text.length;
            if (event->kind == EVENT_INSTRUCTION) {
                event->assembly.start = event->body = 0;
                event->printed_time = (struct span){0};
            }
        }
    }
    return true;
}

bool program_order_apply(struct program_order *order, struct batch *batch)
{
    struct events logged = batch->events;
    order->released.count = 0;
    bool has_runs = !order->keeps_text && order->merge.habit.longest_run > 0;
    for (size_t i = 0; i < logged.count && !order->failed; i++) {
        const struct event *event = &logged.items[i];
        if (has_runs) {
            event = take_core_run(order, event, logged.items + logged.count);
            if ((i = (size_t)(event - logged.items)) == logged.count)
                break;
        }
        if (event->kind != EVENT_TEXT || event->flags & IS_DAMAGED)
            take(order, event);
    }
    if (batch->is_last)
        release_all(order);
    batch->events = order->released;
    order->released = logged;
    return !order->failed && (!order->keeps_text || keep_texts(order));
}
