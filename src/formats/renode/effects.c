#include "formats/renode/renode.h"
#include "formats/riscv/events.h"
#include "isa/accesses.h"

static bool needs_register(const struct reader *reader, uint32_t id)
{
    if (id == REGISTER_INTEGER && isa_info(reader->isa)->has_zero_register)
        return false;
    return reader->needs & CONTENT_REGISTERS ||
           (reader->needs & CONTENT_STACK_POINTER && id == register_stack_pointer(reader->isa));
}

static void add_register(const struct reader *reader, struct batch *batch, unsigned kind,
                         uint32_t id, unsigned size, uint64_t value)
{
    if (!needs_register(reader, id))
        return;
    struct event *added = batch_add_kind(batch, kind, HAS_VALUE);
    bool is_word = id < REGISTER_FLOAT || id >= REGISTER_CONTROL;
    added->register_id = id;
    added->size = (uint8_t)(size == 0 && is_word ? isa_word_size(reader->isa) : size);
    added->value = low_bytes(value, added->size);
}

void renode_add_register(const struct reader *reader, struct batch *batch, struct text names,
                         unsigned size, uint64_t value, bool is_before)
{
    uint32_t id;
    for (struct text name; text_take_word(&names, &name) && !text_is(name, "PC");) {
        if (register_named(reader->isa, name, &id)) {
            add_register(reader, batch, is_before ? EVENT_REGISTER_VALUE : RENODE_VALUE_AFTER, id,
                         size, value);
            return;
        }
    }
}

void renode_add_vector_setting(const struct reader *reader, struct batch *batch, uint64_t length,
                               uint64_t type)
{
    add_register(reader, batch, EVENT_REGISTER_WRITE, REGISTER_CONTROL + 0xc20, 0, length);
    add_register(reader, batch, EVENT_REGISTER_WRITE, REGISTER_CONTROL + 0xc21, 0, type);
}

void renode_add_atomic(struct batch *batch, bool is_before, const uint64_t values[static 4])
{
    batch_add(batch, (struct event){.kind = is_before ? RENODE_ATOMIC_BEFORE : RENODE_ATOMIC_AFTER,
                                    .time = values[0],
                                    .address = values[1],
                                    .cycle = values[2],
                                    .value = values[3]});
}

// The trace has no sizes. It may split what is wider than a register, so that stays unknown.
static uint8_t access_size(const struct reader *reader, const struct event *instruction)
{
    const struct isa_accesses *decoder = isa_info(reader->isa)->accesses;
    unsigned word_size = isa_word_size(reader->isa), size = 0;
    if (!(instruction->flags & HAS_OPCODE))
        return 0;
    if (isa_is_riscv(reader->isa)) {
        struct riscv_access access = riscv_access_of(instruction->opcode, word_size);
        size = access.is_multiple || access.is_shared ? 0 : access.size;
    } else if (decoder) {
        static const uint64_t zeros[ACCESS_REGISTERS];
        struct access_query query = {instruction->pc, instruction->opcode,
                                     instruction->flags & IS_THUMB, zeros, zeros};
        struct accesses list = {0};
        decoder->find(&query, &list);
        size = list.count > 0 ? list.items[0].size : 0;
    }
    return (uint8_t)(size <= word_size ? size : 0);
}

static void take_atomic(const struct reader *reader, struct renode *renode, struct batch *batch,
                        const struct event *after)
{
    const struct event *instruction = &renode->instruction, *before = &renode->atomic;
    if (!isa_is_riscv(reader->isa) || !(instruction->flags & HAS_OPCODE) || !before->kind)
        return;
    unsigned register_size = riscv_register_size(reader);
    struct riscv_access access = riscv_access_of(instruction->opcode, register_size);
    unsigned destination = riscv_destination(instruction->opcode, register_size);
    riscv_add_register(reader, batch, instruction, EVENT_REGISTER_VALUE,
                       (struct riscv_register){access.base, .contents = known(before->address)});
    riscv_add_register(reader, batch, instruction, EVENT_REGISTER_VALUE,
                       (struct riscv_register){access.data, .contents = known(before->cycle)});
    riscv_add_register(reader, batch, instruction, EVENT_REGISTER_WRITE,
                       (struct riscv_register){destination, .contents = known(after->time)});
    if (renode->has_accesses)
        return;
    bool has_failed = access.is_conditional
                          ? after->time != 0
                          : access.compares && low_bytes(before->time ^ before->value, access.size);
    if (access.loads)
        riscv_add_access(reader, batch, instruction, EVENT_LOAD, access.size,
                         known(before->address), known(before->value));
    if (access.stores && !has_failed)
        riscv_add_access(reader, batch, instruction, EVENT_STORE, access.size,
                         known(before->address), known(after->value));
}

// A value after the instruction is a write if the register has changed. False if it has not.
static bool take_register(struct renode *renode, struct event *shown)
{
    struct renode_register *latest =
        &renode->registers[shown->register_id % COUNT_OF(renode->registers)];
    bool is_after = shown->kind == RENODE_VALUE_AFTER, was_shown = latest->count == renode->count;
    bool is_same = was_shown && latest->value == shown->value;
    *latest = (struct renode_register){shown->value, renode->count + is_after};
    if (is_after) {
        shown->kind = EVENT_REGISTER_WRITE;
        shown->flags |= was_shown ? 0 : IS_INFERRED;
    }
    return !(is_after && is_same);
}

static void take_effect(const struct reader *reader, struct renode *renode, struct batch *batch,
                        struct event effect)
{
    if (effect.kind == EVENT_LOAD || effect.kind == EVENT_STORE) {
        renode->has_accesses = true;
        effect.size = access_size(reader, &renode->instruction);
        effect.value = low_bytes(effect.value, effect.size);
    } else if (effect.kind != EVENT_REGISTER_WRITE && !take_register(renode, &effect)) {
        return;
    }
    effect.flags |= renode->instruction.flags & HAS_PC;
    effect.pc = renode->instruction.pc;
    batch_add(batch, effect);
}

static void take_instruction(struct renode *renode, struct batch *batch, struct event instruction)
{
    // Nothing was lost if the undecoded instruction was the last of its block.
    if (renode->was_undecoded && instruction.pc - renode->instruction.pc - 1 >= 4)
        event_set_text(batch_add_kind(batch, EVENT_GAP, 0),
                       text_of("Renode left out the rest of a block that it could not decode"));
    renode->was_undecoded = instruction.kind == RENODE_UNDECODED;
    instruction.kind = EVENT_INSTRUCTION;
    batch_add(batch, instruction);
    renode->instruction = instruction;
    renode->count++;
    renode->has_accesses = false;
    renode->atomic.kind = EVENT_TEXT;
}

static bool has_only_instructions(struct events events)
{
    for (size_t i = 0; i < events.count; i++) {
        if (events.items[i].kind != EVENT_INSTRUCTION)
            return false;
    }
    return events.count > 0;
}

bool renode_resolve(struct reader *reader, struct batch *batch, struct error *error)
{
    (void)error;
    struct renode *renode = reader->state;
    if (!renode->was_undecoded && has_only_instructions(batch->events)) {
        renode->count += --batch->events.count;
        take_instruction(renode, batch, batch->events.items[batch->events.count]);
        return true;
    }
    struct events parsed = batch_take_events(batch);
    for (const struct event *event = parsed.items; parsed.count-- > 0; event++) {
        if (event->kind == EVENT_INSTRUCTION || event->kind == RENODE_UNDECODED)
            take_instruction(renode, batch, *event);
        else if (event->kind == RENODE_ATOMIC_BEFORE)
            renode->atomic = *event;
        else if (event->kind == RENODE_ATOMIC_AFTER)
            take_atomic(reader, renode, batch, event);
        else if (event->kind == EVENT_TEXT || event_breaks_flow(event))
            batch_add(batch, *event);
        else
            take_effect(reader, renode, batch, *event);
    }
    return true;
}
