#include "formats/tgt/registers.h"

#include "formats/tgt/cortex_m.h"
#include "isa/backend.h"
#include "trace/hart_table.h"
#include "trace/range.h"

struct followed_hart {
    struct known_registers registers;
    uint64_t shown; // the registers whose value the events have given
    struct cortex_m core;
};

// The latest instruction, until it is known to have ended.
struct open_instruction {
    const struct computation *computation; // NULL if there is none
    struct followed_hart *hart;
    uint32_t hart_id;
    uint64_t pc, end;
    bool has_faulted;
    size_t access_count;
    struct known_registers loaded; // what its loads have brought so far
    uint64_t contradicted;         // the registers that were forgotten meanwhile
};

struct tgt_registers {
    enum isa isa;
    unsigned word_size, sp;
    bool is_cortex_m;
    uint64_t visible; // the registers that get events
    struct hart_table harts;
    struct open_instruction open;
    ARRAY(const struct computation *) by_range; // one for each of its instructions, or NULL
    struct arena storage;
};

bool tgt_registers_are_possible(const struct tgt_header *header, enum isa isa)
{
    unsigned needed = TGT_SYSTEM_MODE | TGT_HAS_ACCESSES | TGT_IS_ORDERED |
                      (isa == ISA_ARM ? TGT_IS_CORTEX_M | TGT_HAS_ALL_TRAPS : 0);
    return (isa_is_riscv(isa) || isa == ISA_ARM) && (header->flags & needed) == needed &&
           !header->is_big_endian;
}

struct tgt_registers *tgt_registers_create(enum isa isa)
{
    struct tgt_registers *registers = malloc(sizeof *registers);
    if (registers)
        *registers = (struct tgt_registers){
            isa, isa_word_size(isa), isa_info(isa)->stack_pointer, isa == ISA_ARM,
            isa == ISA_ARM ? register_bit(THUMB_PC) - 1 : UINT32_MAX - 1};
    return registers;
}

void tgt_registers_free(struct tgt_registers *registers)
{
    if (!registers)
        return;
    for (size_t i = 0; i < registers->harts.count; i++)
        free(((struct followed_hart *)registers->harts.items[i].state)->core.words);
    hart_table_free(&registers->harts);
    free(registers->by_range.items);
    arena_free(&registers->storage);
    free(registers);
}

// A register that is not known gets an event without a value, unless that would say nothing new.
// Each change of the stack pointer is news.
static void show(const struct tgt_registers *all, enum event_kind kind, uint64_t changed,
                 struct batch *batch)
{
    const struct open_instruction *open = &all->open;
    struct followed_hart *hart = open->hart;
    const struct known_registers *registers = &hart->registers;
    changed &= all->visible & (registers->known | hart->shown | register_bit(all->sp));
    hart->shown = (hart->shown & ~changed) | (registers->known & changed);
    for (; changed; changed &= changed - 1) {
        unsigned number = (unsigned)__builtin_ctzll(changed);
        bool is_known = registers_know(registers, number);
        struct event *event =
            batch_add_kind(batch, kind, HAS_PC | IS_INFERRED | (is_known ? HAS_VALUE : 0));
        event->hart = open->hart_id;
        event->pc = open->pc;
        event->size = (uint8_t)all->word_size;
        event->register_id = number;
        event->value = is_known ? registers->values[number] : 0;
    }
}

static void forget_all(struct open_instruction *open)
{
    open->contradicted |= open->hart->registers.known;
    open->hart->registers.known = 0;
}

// The register had this value before the open instruction.
static void learn(struct tgt_registers *all, unsigned number, uint64_t value, struct batch *batch)
{
    struct known_registers *registers = &all->open.hart->registers;
    value = low_bytes(value, all->word_size);
    if (registers_know(registers, number) && registers->values[number] == value)
        return;
    if (registers_know(registers, number))
        forget_all(&all->open);
    if (all->open.computation->is_doubtful || number == NO_REGISTER) {
        forget_all(&all->open);
        return;
    }
    registers_set(registers, number, true, value);
    show(all, EVENT_REGISTER_VALUE, register_bit(number), batch);
}

static void take_access(struct tgt_registers *all, const struct event *event, struct batch *batch)
{
    struct open_instruction *open = &all->open;
    const struct computed_access *access = &open->computation->access;
    bool has_value = event->flags & HAS_VALUE, is_word = has_value && event->size == all->word_size;
    size_t index = open->access_count++;
    if (all->is_cortex_m && event->kind == EVENT_STORE)
        cortex_m_note_memory(&open->hart->core, event->address, event->size,
                             is_word ? &event->value : NULL);
    if (index == 0 && access->has_offset)
        learn(all, access->base, event->address - (uint64_t)access->offset, batch);
    if (index >= access->count || access->is_load != (event->kind == EVENT_LOAD))
        return;
    if (!access->is_load && is_word) {
        learn(all, access->data[index], event->value, batch);
    } else if (access->is_load && has_value && event->size <= all->word_size) {
        uint64_t value =
            access->is_signed ? isa_sign_extend(event->value, 8 * event->size) : event->value;
        registers_set(&open->loaded, access->data[index], true, low_bytes(value, all->word_size));
    }
}

static uint64_t add_loaded(struct open_instruction *open)
{
    for (uint64_t left = open->loaded.known; left; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctzll(left);
        registers_set(&open->hart->registers, number, true, open->loaded.values[number]);
    }
    return open->loaded.known;
}

// An access tells whether its condition held, and a jump does by where the run goes on.
static uint64_t complete_thumb(struct open_instruction *open, const uint64_t *next_pc)
{
    const struct computation *computation = open->computation;
    struct cortex_m *core = &open->hart->core;
    bool is_guarded = core->guards > 0, accesses = computation->access.is_known;
    bool jumps =
        computation->assignment_count > 0 && computation->assignments[0].result == THUMB_PC;
    core->guards = is_guarded ? core->guards - 1 : computation->guards;
    if (is_guarded &&
        (accesses ? open->access_count == 0 : jumps && next_pc && *next_pc == open->end))
        return 0;
    bool is_doubtful = is_guarded && !accesses && !(jumps && next_pc);
    uint64_t changed = cortex_m_apply(core, computation, is_doubtful, &open->hart->registers);
    changed |= add_loaded(open);
    if (changed != UINT64_MAX && (changed & register_bit(THUMB_PC)))
        changed |= cortex_m_jump(core, &open->hart->registers);
    return changed;
}

// Where traps are not recorded, an instruction that may be illegal and is not followed by the next
// one may have had no effect.
static bool may_have_trapped(const struct open_instruction *open, const uint64_t *next_pc)
{
    return open->computation->may_be_illegal && next_pc && *next_pc != open->end;
}

// Applies the open instruction, and returns the registers that it has changed. `next_pc` is NULL
// if that is not known.
static uint64_t complete(struct tgt_registers *all, const uint64_t *next_pc)
{
    struct open_instruction *open = &all->open;
    const struct computation *computation = open->computation;
    struct known_registers *registers = &open->hart->registers;
    uint64_t changed;
    if (open->has_faulted) {
        changed = open->access_count > 0 ? computation->spoiled : 0;
        registers->known &= ~changed;
    } else if (all->is_cortex_m) {
        changed = complete_thumb(open, next_pc);
    } else {
        if (computation->is_doubtful && open->access_count != 1)
            forget_all(open);
        changed = computation_apply(computation, all->word_size, registers);
        registers->known &= may_have_trapped(open, next_pc) ? ~changed : UINT64_MAX;
        changed |= add_loaded(open);
    }
    open->computation = NULL;
    return changed | open->contradicted;
}

static const struct computation *computations_of(struct tgt_registers *all,
                                                 const struct instruction_range *range)
{
    while (all->by_range.count <= range->index) {
        if (!array_push(&all->by_range, NULL))
            return NULL;
    }
    if (all->by_range.items[range->index])
        return all->by_range.items[range->index];
    struct computation *list = arena_allocate(&all->storage, range->count * sizeof *list);
    for (size_t i = 0; list && i < range->count; i++) {
        const struct range_instruction *instruction = &range->instructions[i];
        list[i] = computation_of(instruction->flags & HAS_OPCODE ? all->isa : ISA_UNKNOWN, true,
                                 instruction->pc, instruction->opcode);
    }
    return all->by_range.items[range->index] = list;
}

// False when memory runs out.
static bool select_hart(struct tgt_registers *all, uint32_t id)
{
    struct open_instruction *open = &all->open;
    if (!open->hart || open->hart_id != id)
        open->hart = hart_table_get(&all->harts, id, sizeof *open->hart);
    open->hart_id = id;
    return open->hart &&
           (!all->is_cortex_m || open->hart->core.words || cortex_m_reset(&open->hart->core));
}

// Opens each instruction in turn. The range is cut after each that has something to show.
static bool take_range(struct tgt_registers *all, struct event *range, struct batch *batch)
{
    const struct computation *list = computations_of(all, range->range);
    struct open_instruction *open = &all->open;
    batch->out_of_memory |= !list;
    struct event *piece = NULL;
    while (list && range->count > 0 && (piece || !batch_is_full(batch))) {
        const struct range_instruction *instruction = event_range_instruction(range, 0);
        if (!piece) {
            piece = batch_add_range(batch, range->range, range->first, 0);
            piece->hart = range->hart;
        }
        piece->count++;
        open->computation = &list[range->first++];
        open->pc = instruction->pc;
        open->end = instruction->pc + instruction->size;
        open->access_count = open->loaded.known = open->contradicted = 0;
        open->has_faulted = --range->count == 0 && (range->flags & IS_UNRETIRED);
        if (range->count == 0) {
            piece->flags = range->flags;
            break;
        }
        size_t count = batch->events.count;
        show(all, EVENT_REGISTER_WRITE, complete(all, &open->end), batch);
        piece = batch->events.count == count ? piece : NULL;
    }
    return !list || range->count == 0;
}

static void end_instruction(struct tgt_registers *all, const struct event *next,
                            struct batch *batch)
{
    struct open_instruction *open = &all->open;
    if (!open->computation)
        return;
    bool is_own = next->hart == open->hart_id;
    open->has_faulted |= is_own && next->kind == EVENT_TRAP && next->pc == open->pc &&
                         (next->flags & (HAS_PC | IS_INTERRUPT)) == HAS_PC &&
                         open->access_count > 0;
    const uint64_t *next_pc =
        is_own && next->kind == EVENT_RANGE ? &event_range_instruction(next, 0)->pc : NULL;
    show(all, EVENT_REGISTER_WRITE, complete(all, next_pc), batch);
}

static void restart(struct tgt_registers *all, const struct event *event, struct batch *batch)
{
    for (size_t i = 0; i < all->harts.count; i++) {
        struct followed_hart *hart = all->harts.items[i].state;
        if (!(event->flags & IS_FOR_ALL_HARTS) && all->harts.items[i].id != event->hart)
            continue;
        hart->registers.known = hart->shown = 0;
        batch->out_of_memory |= all->is_cortex_m && !cortex_m_reset(&hart->core);
    }
}

bool tgt_registers_take(struct tgt_registers *all, struct event *event, unsigned needs,
                        struct batch *batch)
{
    struct open_instruction *open = &all->open;
    bool is_access = event->kind == EVENT_LOAD || event->kind == EVENT_STORE;
    if (is_access && open->computation && event->hart == open->hart_id)
        take_access(all, event, batch);
    if (is_access && !(needs & CONTENT_MEMORY))
        return true;
    bool is_followed = (event->kind == EVENT_RANGE || event->kind == EVENT_TRAP) &&
                       event->hart < TGT_MAX_LIVE_HARTS;
    if (event->kind == EVENT_RANGE || event->kind == EVENT_TRAP || event->kind == EVENT_RESTART)
        end_instruction(all, event, batch);
    if (is_followed && !select_hart(all, event->hart))
        return batch->out_of_memory = true;
    if (is_followed && event->kind == EVENT_RANGE)
        return take_range(all, event, batch);
    struct event *added = batch_add(batch, *event);
    if (event->text)
        event_set_text(added, batch_keep_text(batch, event_text(event)));
    if (event->kind == EVENT_RESTART)
        restart(all, event, batch);
    else if (is_followed && all->is_cortex_m)
        show(all, EVENT_REGISTER_WRITE,
             cortex_m_enter_handler(&open->hart->core, &open->hart->registers), batch);
    return true;
}
