// Turns events into changes, and holds the latest back until they are in program order.
#include "analysis/replay/machine.h"
#include "isa/instruction.h"
#include "trace/effects.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    CHUNK_ENTRIES = 16384,
    HELD_ENTRIES = 1024,   // how far back a late result or an FPU instruction can be placed
    MOST_EFFECTS = 40,     // changes that one event makes
    LONGEST_OFFLOAD = 256, // bytes of instructions in a row that are looked for beside the core
};

struct recorder {
    struct machine *machine;
    const struct program *program;
    uint64_t pc_mask, address_mask;
    ARRAY(struct journal_entry) held;
    size_t owner;                     // the step that effects belong to
    size_t owner_end;                 // where its next one goes
    size_t coprocessor;               // the latest step beside the core, if it is still held
    size_t operands;                  // of the owner
    bool is_in_step;                  // not before the first, nor after a trap
    unsigned flags;                   // of all effects together
    ARRAY(struct journal_entry) dump; // the registers that were last shown all at once
    struct map harts, control_registers;
};

static inline struct journal_entry *insert(struct recorder *recorder, size_t index)
{
    struct journal_entry *place = &recorder->held.items[index];
    if (index < recorder->held.count) {
        memmove(place + 1, place, (recorder->held.count - index) * sizeof *place);
        recorder->owner += index <= recorder->owner;
        recorder->coprocessor += index <= recorder->coprocessor;
    }
    recorder->held.count++;
    recorder->owner_end += index <= recorder->owner_end;
    return place;
}

static size_t end_of_step(const struct recorder *recorder, size_t index)
{
    do
        index++;
    while (index < recorder->held.count && recorder->held.items[index].kind != ENTRY_STEP);
    return index;
}

static struct instruction decode(const struct recorder *recorder, uint64_t pc)
{
    return instruction_at(recorder->program, recorder->machine->isa, false, pc);
}

// Whether the core handed over the instruction at `pc` between two steps. `next` may be NULL.
static bool lies_between(const struct recorder *recorder, const struct journal_entry *step,
                         uint64_t pc, const struct journal_entry *next)
{
    struct instruction before = decode(recorder, step->pc);
    bool jumps = before.kind != INSTRUCTION_PLAIN;
    bool falls_there = (!jumps || before.is_conditional) && step->pc + before.length == pc;
    if (!falls_there && !(jumps && (!before.is_direct || before.target == pc)))
        return false;
    if (!next || !jumps)
        return true;
    // Where a branch skips just these instructions, either way leads to `next`.
    while (pc < next->pc && next->pc - pc <= LONGEST_OFFLOAD && decode(recorder, pc).is_offloadable)
        pc += decode(recorder, pc).length;
    return pc == next->pc;
}

// A coprocessor keeps its own order, so its instruction goes in the first gap after its last one.
// One that fits no gap is a repeat of a hardware loop.
static size_t place_beside_core(const struct recorder *recorder, const struct event *event)
{
    const struct journal_entry *held = recorder->held.items;
    size_t count = recorder->held.count;
    size_t index = count - MIN(count, HELD_ENTRIES);
    bool follows_own = recorder->coprocessor >= index && recorder->coprocessor < count &&
                       held[recorder->coprocessor].kind == ENTRY_STEP &&
                       held[recorder->coprocessor].is_out_of_order;
    index = follows_own ? recorder->coprocessor : end_of_step(recorder, index);
    for (size_t next; recorder->program && index < count; index = next) {
        next = end_of_step(recorder, index);
        if (held[index].hart == event->hart &&
            lies_between(recorder, &held[index], event->pc, next < count ? &held[next] : NULL))
            return next;
    }
    return follows_own && recorder->program ? end_of_step(recorder, recorder->coprocessor) : count;
}

static bool has_late_result(const struct recorder *recorder, size_t step)
{
    return recorder->held.items[end_of_step(recorder, step) - 1].kind == ENTRY_REGISTER &&
           recorder->held.items[end_of_step(recorder, step) - 1].is_out_of_order;
}

// A result that is shown just as its instruction is issued again is that of the issue before.
static size_t place_late(const struct recorder *recorder, const struct event *event)
{
    size_t count = recorder->held.count, place = count;
    bool is_issued_again = false;
    for (size_t i = count; i-- > count - MIN(count, HELD_ENTRIES);) {
        const struct journal_entry *step = &recorder->held.items[i];
        if (step->kind != ENTRY_STEP || step->pc != event->pc || step->hart != event->hart)
            continue;
        if (is_issued_again)
            return has_late_result(recorder, i) ? place : end_of_step(recorder, i);
        place = end_of_step(recorder, i);
        is_issued_again = step->cycle == event->cycle;
        if (!is_issued_again)
            break;
    }
    return place;
}

// A trace that dumps the registers once for a block of instructions does not tell them inside it.
static bool end_step(struct recorder *recorder)
{
    size_t stale = recorder->operands == 0 ? recorder->dump.count : 0;
    if (!array_reserve(&recorder->held, stale + MOST_EFFECTS))
        return false;
    for (size_t i = 0; i < stale; i++)
        *insert(recorder, recorder->owner) = recorder->dump.items[i];
    recorder->dump.count = 0;
    for (size_t i = recorder->owner; recorder->operands >= SMALLEST_DUMP && i < recorder->owner_end;
         i++) {
        const struct journal_entry *shown = &recorder->held.items[i];
        struct journal_entry forgotten = {ENTRY_REGISTER, shown->mask, .key = shown->key};
        if (shown->kind == ENTRY_OPERAND && !array_push(&recorder->dump, forgotten))
            return false;
    }
    recorder->operands = 0;
    return true;
}

static bool add_step(struct recorder *recorder, const struct event *event)
{
    if ((recorder->operands > 0 || recorder->dump.count > 0) && !end_step(recorder))
        return false;
    bool is_beside = event->flags & IS_BESIDE_CORE;
    size_t index = is_beside ? place_beside_core(recorder, event) : recorder->held.count;
    *insert(recorder, index) = (struct journal_entry){
        .kind = ENTRY_STEP,
        .is_out_of_order = is_beside,
        .hart = event->hart,
        .pc = event->pc & recorder->pc_mask,
        .time = event->time,
        .cycle = event->cycle,
    };
    recorder->owner = index;
    recorder->owner_end = index + 1;
    recorder->coprocessor = is_beside ? index : recorder->coprocessor;
    recorder->is_in_step = true;
    return map_get(&recorder->harts, event->hart) || map_put(&recorder->harts, event->hart, true);
}

// A part of a cell.
struct bytes {
    uint64_t key, value;
    uint8_t mask;
    bool has_value;
};

// Field by field: copying a struct that was just filled stalls.
static inline void add_effect(struct recorder *recorder, const struct event *event,
                              enum journal_entry_kind kind, struct bytes bytes)
{
    bool is_late = event->flags & IS_LATE;
    struct journal_entry *effect =
        insert(recorder, is_late ? place_late(recorder, event) : recorder->owner_end);
    effect->kind = kind;
    effect->mask = bytes.mask;
    effect->has_value = bytes.has_value;
    effect->is_out_of_order = is_late;
    effect->key = bytes.key;
    effect->value = bytes.has_value ? bytes.value & bits_of_mask(bytes.mask) : 0;
    recorder->flags |= event->flags;
}

static void add_access(struct recorder *recorder, const struct event *event)
{
    enum journal_entry_kind kind = event->kind == EVENT_LOAD ? ENTRY_LOAD : ENTRY_STORE;
    unsigned size = event->size ? event->size : recorder->machine->word_size;
    bool has_value = (event->flags & HAS_VALUE) && event->size > 0 && size <= CELL_SIZE;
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

static bool add_register(struct recorder *recorder, const struct event *event)
{
    uint32_t id = event->register_id;
    bool is_shown = event->kind == EVENT_REGISTER_VALUE, has_value = event->flags & HAS_VALUE;
    if (is_shown && !has_value)
        return true;
    bool is_operand = is_shown && recorder->is_in_step && (event->flags & HAS_PC);
    recorder->operands += is_operand;
    struct register_place place = machine_place_of(recorder->machine, event->hart, id);
    uint64_t value = event->value << place.shift;
    if (recorder->machine->isa == ISA_ARM && id >= REGISTER_VECTOR && id < REGISTER_FLAGS)
        add_effect(recorder, event, ENTRY_REGISTER, // events lack the upper half of a quad
                   (struct bytes){.key = place.key + 1, .mask = WHOLE_CELL});
    else if (id >= REGISTER_FLOAT && id < REGISTER_VECTOR && event->size == 4)
        value |= place.shift ? 0 : UINT64_MAX << 32; // as RISC-V keeps a single in a double
    add_effect(recorder, event, is_operand ? ENTRY_OPERAND : ENTRY_REGISTER,
               (struct bytes){place.key, value, place.mask, has_value});
    return id < REGISTER_CONTROL || map_put(&recorder->control_registers, id, true);
}

static bool add_event(struct recorder *recorder, const struct event *event)
{
    if (!array_reserve(&recorder->held, MOST_EFFECTS))
        return false;
    switch (event->kind) {
    case EVENT_INSTRUCTION:
        return !(event->flags & HAS_PC) || add_step(recorder, event);
    case EVENT_REGISTER_WRITE:
    case EVENT_REGISTER_VALUE:
        return add_register(recorder, event);
    case EVENT_LOAD:
    case EVENT_STORE:
        if (event->flags & HAS_ADDRESS)
            add_access(recorder, event);
        return true;
    case EVENT_TRAP:
        recorder->is_in_step = false;
        return true;
    default:
        return true;
    }
}

// Writes a chunk of the steps that nothing more can be placed among.
static bool release(struct recorder *recorder, struct error *error)
{
    size_t count = MIN(end_of_step(recorder, CHUNK_ENTRIES), recorder->owner);
    struct journal_entry *held = recorder->held.items;
    if (!journal_append(&recorder->machine->journal, held, count, error))
        return false;
    recorder->held.count -= count;
    memmove(held, held + count, recorder->held.count * sizeof *held);
    recorder->owner -= count;
    recorder->owner_end -= count;
    recorder->coprocessor -= MIN(count, recorder->coprocessor);
    return true;
}

static bool consume(void *context, struct batch *batch, struct error *error)
{
    struct recorder *recorder = context;
    for (size_t i = 0; i < batch->events.count; i++) {
        if (!add_event(recorder, &batch->events.items[i]))
            return error_no_memory(error);
        if (recorder->owner > CHUNK_ENTRIES + HELD_ENTRIES && !release(recorder, error))
            return false;
    }
    return true;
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

static bool finish(struct recorder *recorder, struct error *error)
{
    struct machine *machine = recorder->machine;
    if (!end_step(recorder) || !list_keys(&recorder->harts, &machine->harts) ||
        !list_keys(&recorder->control_registers, &machine->control_registers))
        return error_no_memory(error);
    if (recorder->flags & IS_INEXACT)
        warner_send(&machine->run->warner, "%s: this trace rounds its floating-point values",
                    trace_facts(machine->run->trace)->input->name);
    return journal_append(&machine->journal, recorder->held.items, recorder->held.count, error);
}

bool machine_record(struct machine *machine, struct run *run, struct error *error)
{
    struct recorder recorder = {
        .machine = machine,
        .program = run->program,
        .pc_mask = instruction_address_mask(machine->isa),
        .address_mask = machine->word_size == 4 ? UINT32_MAX : UINT64_MAX,
    };
    struct view view = {
        .needs = CONTENT_INSTRUCTIONS | CONTENT_TIME | CONTENT_CYCLES | CONTENT_REGISTERS |
                 CONTENT_MEMORY,
        .context = &recorder,
        .consume = consume,
    };
    bool done = run_read(run, &view, error) && finish(&recorder, error);
    free(recorder.held.items);
    free(recorder.dump.items);
    map_free(&recorder.harts);
    map_free(&recorder.control_registers);
    return done;
}
