// Turns the events of a run, in program order, into the entries of its journal.
#include "analysis/replay/recorder.h"
#include "isa/instruction.h"
#include "isa/operands.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    CHUNK_ENTRIES = 16384,
};

// A task's tag.
struct recorded_task {
    size_t thread;
    size_t depth; // as the journal has it
    size_t traps;
};

// A trace may dump the registers only once for a block of instructions. They are unknown for the
// rest of the block, so they are forgotten before the first step that shows none.
static bool end_step(struct journal_recorder *recorder)
{
    size_t stale = recorder->operands == 0 ? recorder->dump.count : 0;
    if (!array_reserve(&recorder->chunk, stale + MOST_EFFECTS))
        return false;
    struct journal_entry *step = &recorder->chunk.items[recorder->step];
    size_t count = recorder->chunk.count - recorder->step;
    if (stale > 0) {
        memmove(step + stale, step, count * sizeof *step);
        memcpy(step, recorder->dump.items, stale * sizeof *step);
        recorder->chunk.count += stale;
        recorder->step += stale;
    }
    recorder->dump.count = 0;
    bool is_dump = recorder->smallest_dump > 0 && recorder->operands >= recorder->smallest_dump;
    for (const struct journal_entry *shown = step; is_dump && shown < step + count; shown++) {
        struct journal_entry forgotten = {ENTRY_REGISTER, shown->mask, .key = shown->key};
        if (shown->kind == ENTRY_OPERAND && !array_push(&recorder->dump, forgotten))
            return false;
    }
    recorder->operands = 0;
    return true;
}

// Frames change when a step is fed, so this goes with the effects of the step before.
static bool add_frame_cell(struct journal_recorder *recorder, uint64_t key, uint64_t value)
{
    struct journal_entry cell = {ENTRY_REGISTER, WHOLE_CELL, true, .key = key, .value = value};
    return array_push(&recorder->chunk, cell) && array_reserve(&recorder->chunk, MOST_EFFECTS);
}

static bool begin_thread(struct journal_recorder *recorder, struct task *task)
{
    struct machine *machine = recorder->machine;
    struct recorded_hart *hart = hart_table_get(&recorder->harts, task->hart->id, sizeof *hart);
    struct recorded_task *recorded = task->tag = arena_allocate(&recorder->tasks, sizeof *recorded);
    if (!hart || !recorded)
        return false;
    bool is_of_hart = !hart->has_own_task && (!hart->own_thread || task->hart->parked.count == 0);
    hart->has_own_task |= is_of_hart;
    machine->has_tasks |= !is_of_hart;
    if (is_of_hart && hart->own_thread) {
        recorded->thread = hart->own_thread - 1;
        return true;
    }
    recorded->thread = machine->threads.count;
    hart->own_thread = is_of_hart ? recorded->thread + 1 : hart->own_thread;
    uint64_t now = recorder->step_count;
    return array_push(&machine->threads, (struct machine_thread){0, "", task->hart->id, is_of_hart,
                                                                 now, UINT64_MAX, now});
}

static bool open_frame(void *context, struct task *task, struct stack_frame *frame)
{
    if (!task->tag && !begin_thread(context, task))
        return false;
    struct recorded_task *recorded = task->tag;
    recorded->traps += frame->kind == FRAME_TRAP;
    if (frame->kind == FRAME_TRAP && !unseen_note_handler(context, task->hart->id))
        return false;
    size_t level = task->frames.count - 1;
    return level == 0 || add_frame_cell(context, frame_key(recorded->thread, level),
                                        frame[-1].is_hidden ? CALL_IS_HIDDEN
                                        : frame->call_site  ? frame->call_site->pc
                                                            : CALL_IS_UNKNOWN);
}

static bool close_frame(void *context, struct task *task, struct stack_frame *frame,
                        enum frame_end end, struct cost cost)
{
    (void)context, (void)end, (void)cost;
    ((struct recorded_task *)task->tag)->traps -= frame->kind == FRAME_TRAP;
    return true;
}

static bool end_thread(void *context, struct task *task)
{
    struct journal_recorder *recorder = context;
    const struct recorded_task *recorded = task->tag;
    if (!recorded)
        return true;
    struct machine_thread *thread = &recorder->machine->threads.items[recorded->thread];
    struct recorded_hart *hart = hart_table_find(&recorder->harts, thread->hart);
    thread->name = task->name;
    thread->end = recorder->step_count;
    hart->has_own_task &= !thread->is_of_hart;
    return true;
}

// Notes whose the next step is, and how deep it stands.
static bool add_turn(struct journal_recorder *recorder)
{
    struct machine *machine = recorder->machine;
    struct task *task = recorder->stacks->hart->task;
    if (!task->tag && !begin_thread(recorder, task))
        return false;
    struct recorded_task *recorded = task->tag;
    struct recorded_hart *hart = recorder->hart;
    struct turn turn = {recorder->step_count++, task->hart->id, (uint32_t)recorded->thread};
    if (hart->running_thread != turn.thread + 1 && !array_push(&machine->turns, turn))
        return false;
    hart->running_thread = turn.thread + 1;
    if (recorded->traps == 0)
        machine->threads.items[turn.thread].last_own_step = turn.position;
    if (recorded->depth == task->frames.count)
        return true;
    recorded->depth = task->frames.count;
    return add_frame_cell(recorder, frame_key(turn.thread, 0), recorded->depth);
}

static bool add_step(struct journal_recorder *recorder, const struct event *event)
{
    recorder->hart = hart_table_get(&recorder->harts, event->hart, sizeof *recorder->hart);
    if (!recorder->hart || !unseen_note_step(recorder, event) || !add_turn(recorder) ||
        ((recorder->operands > 0 || recorder->dump.count > 0) && !end_step(recorder)))
        return false;
    recorder->step = recorder->chunk.count++;
    recorder->chunk.items[recorder->step] = (struct journal_entry){
        .kind = ENTRY_STEP,
        .hart = event->hart,
        .pc = event->pc & recorder->pc_mask,
        .time = event->time,
        .cycle = event->cycle,
    };
    recorder->is_in_step = true;
    return true;
}

// A part of a cell.
struct bytes {
    uint64_t key, value;
    uint8_t mask;
    bool has_value;
};

// Field by field: copying a struct that was just filled stalls.
static inline void add_effect(struct journal_recorder *recorder, const struct event *event,
                              enum journal_entry_kind kind, struct bytes bytes)
{
    struct journal_entry *effect = &recorder->chunk.items[recorder->chunk.count++];
    effect->kind = kind;
    effect->mask = bytes.mask;
    effect->has_value = bytes.has_value;
    effect->key = bytes.key;
    effect->value = bytes.has_value ? bytes.value & bits_of_mask(bytes.mask) : 0;
    recorder->flags |= event->flags;
}

static void add_access(struct journal_recorder *recorder, const struct event *event)
{
    enum journal_entry_kind kind = event->kind == EVENT_LOAD ? ENTRY_LOAD : ENTRY_STORE;
    unsigned size = event->size ? event->size : recorder->machine->word_size;
    bool has_value = (event->flags & HAS_VALUE) && event->size > 0 && size <= CELL_SIZE;
    recorder->machine->has_loads |= kind == ENTRY_LOAD;
    recorder->machine->has_stores |= kind == ENTRY_STORE;
    uint64_t address = event->address & recorder->address_mask, value = event->value;
    if (has_value && recorder->machine->big_endian)
        value = __builtin_bswap64(value) >> 8 * (CELL_SIZE - size);
    while (size > 0) {
        unsigned start = address % CELL_SIZE, length = MIN(size, CELL_SIZE - start);
        uint8_t mask = (uint8_t)(((1U << length) - 1) << start);
        add_effect(recorder, event, kind,
                   (struct bytes){address / CELL_SIZE, value << 8 * start, mask, has_value});
        value >>= 8 * (length % CELL_SIZE);
        address += length;
        size -= length;
    }
}

static bool add_register(struct journal_recorder *recorder, const struct event *event)
{
    uint32_t id = event->register_id;
    bool is_shown = event->kind == EVENT_REGISTER_VALUE, has_value = event->flags & HAS_VALUE;
    if (is_shown && !has_value)
        return true;
    bool is_operand = is_shown && recorder->is_in_step && (event->flags & HAS_PC);
    recorder->operands += is_operand;
    // A counter runs on, which only dumps show.
    if (id >= REGISTER_CONTROL && recorder->smallest_dump == 0)
        has_value &= !operands_is_counter(recorder->machine->isa, id);
    struct register_place place = machine_place_of(recorder->machine, event->hart, id);
    uint64_t value = event->value << place.shift;
    if (recorder->machine->has_overlapping_floats && id >= REGISTER_VECTOR && id < REGISTER_FLAGS)
        add_effect(recorder, event, ENTRY_REGISTER, // events lack the upper half of a quad
                   (struct bytes){.key = place.key + 1, .mask = WHOLE_CELL});
    else if (id >= REGISTER_FLOAT && id < REGISTER_VECTOR && event->size == 4)
        value |= place.shift ? 0 : UINT64_MAX << 32; // a single is NaN-boxed in its double
    add_effect(recorder, event, is_operand ? ENTRY_OPERAND : ENTRY_REGISTER,
               (struct bytes){place.key, value, place.mask, has_value});
    return id < REGISTER_CONTROL || map_put(&recorder->control_registers, id, true);
}

static bool add_event(struct journal_recorder *recorder, const struct event *event)
{
    if (!array_reserve(&recorder->chunk, MOST_EFFECTS))
        return false;
    switch (event->kind) {
    case EVENT_INSTRUCTION:
        return !(event->flags & HAS_PC) || add_step(recorder, event);
    case EVENT_REGISTER_WRITE:
    case EVENT_REGISTER_VALUE:
        return unseen_note_register(recorder, event) && add_register(recorder, event);
    case EVENT_LOAD:
    case EVENT_STORE:
        if (event->flags & HAS_ADDRESS)
            add_access(recorder, event);
        return true;
    case EVENT_TRAP:
        recorder->is_in_step = false;
        unseen_note_trap(recorder);
        return true;
    case EVENT_GAP:
    case EVENT_RESTART:
        return unseen_note_break(recorder, event);
    default:
        return true;
    }
}

// Writes all that comes before the latest step as one chunk.
static bool write_chunk(struct journal_recorder *recorder, struct error *error)
{
    struct journal_entry *entries = recorder->chunk.items;
    if (!journal_append(&recorder->machine->journal, entries, recorder->step, error))
        return false;
    recorder->chunk.count -= recorder->step;
    memmove(entries, entries + recorder->step, recorder->chunk.count * sizeof *entries);
    recorder->step = 0;
    return true;
}

static bool take_event(void *context, const struct event *event, struct error *error)
{
    struct journal_recorder *recorder = context;
    return (add_event(recorder, event) || error_no_memory(error)) &&
           (recorder->step <= CHUNK_ENTRIES || write_chunk(recorder, error));
}

// It leaves a full chunk to take_event, which can report a failure to write.
__attribute__((flatten)) static const struct event *follow(void *context, const struct event *event,
                                                           const struct event *end)
{
    struct journal_recorder *recorder = context;
    struct stacks *stacks = recorder->stacks;
    for (; event < end && recorder->step <= CHUNK_ENTRIES; event++) {
        if (event->kind == EVENT_INSTRUCTION ? !stacks_follow(stacks, event)
                                             : !stacks_ignore(stacks, event))
            break;
        if (!add_event(recorder, event))
            return NULL;
    }
    return event;
}

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static bool list_keys(const struct map *map, number_list *list)
{
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->slots[i].value && !array_push(list, (uint32_t)map->slots[i].key))
            return false;
    }
    array_sort(list, compare_numbers);
    return true;
}

static bool list_harts(const struct hart_table *harts, number_list *list)
{
    for (size_t i = 0; i < harts->count; i++) {
        if (!array_push(list, harts->items[i].id))
            return false;
    }
    array_sort(list, compare_numbers);
    return true;
}

static void number_threads(struct machine *machine)
{
    uint64_t id =
        machine->harts.count ? (uint64_t)machine->harts.items[machine->harts.count - 1] + 1 : 0;
    for (size_t i = 0; i < machine->threads.count; i++) {
        struct machine_thread *thread = &machine->threads.items[i];
        thread->id = thread->is_of_hart ? (uint64_t)thread->hart + 1 : ++id;
    }
}

static bool finish(struct journal_recorder *recorder, struct error *error)
{
    struct machine *machine = recorder->machine;
    if (!stacks_finish(recorder->stacks) || !end_step(recorder) ||
        !list_harts(&recorder->harts, &machine->harts) ||
        !list_keys(&recorder->control_registers, &machine->control_registers))
        return error_no_memory(error);
    number_threads(machine);
    if (recorder->flags & IS_INEXACT)
        warner_send(&machine->run->warner, "%s: this trace rounds its floating-point values",
                    trace_facts(machine->run->trace)->input->name);
    return journal_append(&machine->journal, recorder->chunk.items, recorder->chunk.count, error);
}

bool machine_record(struct machine *machine, struct run *run, struct error *error)
{
    struct journal_recorder recorder = {
        .machine = machine,
        .smallest_dump = trace_facts(run->trace)->habits.smallest_dump,
        .pc_mask = instruction_address_mask(machine->isa),
        .address_mask = machine->word_size == 4 ? UINT32_MAX : UINT64_MAX,
    };
    struct stack_listener listener = {&recorder, .opened = open_frame, .closed = close_frame,
                                      .task_ended = end_thread};
    struct stack_view view = {
        .needs = CONTENT_INSTRUCTIONS | CONTENT_TIME | CONTENT_CYCLES | CONTENT_REGISTERS |
                 CONTENT_MEMORY,
        .context = &recorder,
        .follow = follow,
        .fed = take_event,
    };
    recorder.stacks = run_start_stacks(run, &listener, error);
    bool done = recorder.stacks && run_follow(run, &view, error) && finish(&recorder, error);
    arena_free(&recorder.tasks);
    free(recorder.chunk.items);
    free(recorder.dump.items);
    hart_table_free(&recorder.harts);
    map_free(&recorder.control_registers);
    return done;
}
