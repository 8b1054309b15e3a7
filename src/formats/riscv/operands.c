#include "formats/riscv/operands.h"

static struct optional_value contents_of(const struct riscv_registers *registers, unsigned id)
{
    for (unsigned i = 0; i < registers->count; i++) {
        if (registers->items[i].id == id)
            return registers->items[i].contents;
    }
    return (struct optional_value){0};
}

static struct optional_value operand(const struct riscv_operands *operands, unsigned id)
{
    return id == RISCV_ZERO ? known(0) : contents_of(&operands->reads, id);
}

enum riscv_meaning riscv_meaning_in(struct text assembly)
{
    text_take_blanks(&assembly);
    (void)(take_in_any_case(&assembly, "c.") || take_in_any_case(&assembly, "c_"));
    if (starts_in_any_case(assembly, "fl") || starts_in_any_case(assembly, "fs"))
        return RISCV_MEANING_FLOAT;
    return starts_in_any_case(assembly, "cm") || starts_in_any_case(assembly, "ld") ||
                   starts_in_any_case(assembly, "sd")
               ? RISCV_MEANING_OTHER
               : RISCV_MEANING_UNKNOWN;
}

void riscv_operands_choose(struct riscv_operands *operands, const struct reader *reader,
                           uint32_t opcode, enum riscv_meaning meaning)
{
    if (!operands->access.is_shared || meaning == RISCV_MEANING_UNKNOWN)
        return;
    operands->access.is_shared = false;
    if (meaning == RISCV_MEANING_FLOAT)
        return;
    operands->access = riscv_access_without_floats(opcode, riscv_register_size(reader));
    bool loads_pair = operands->access.is_pair && operands->access.loads;
    operands->destination = loads_pair ? operands->access.data : RISCV_ZERO;
}

// What one access moves: a register, or the even one of a pair and the next.
struct data {
    struct optional_value low, high;
};

static struct data data_in(const struct riscv_registers *registers,
                           const struct riscv_access *access, unsigned id)
{
    if (id == RISCV_ZERO)
        return (struct data){known(0), known(0)};
    return (struct data){contents_of(registers, id),
                         access->is_pair ? contents_of(registers, id + 1) : known(0)};
}

static bool is_whole(struct data data)
{
    return data.low.is_known && data.high.is_known;
}

static void add_access(const struct reader *reader, struct batch *batch,
                       const struct event *instruction, const struct riscv_operands *operands,
                       enum event_kind kind, struct data data)
{
    const struct riscv_access *access = &operands->access;
    struct optional_value address = operands->address;
    bool is_stated = address.is_known || optional_is_undefined(address);
    if (!is_stated) {
        address = operand(operands, access->base);
        address.value += (uint64_t)access->offset;
    }
    if (operands->is_cut && !(is_stated && address.is_known && is_whole(data)))
        return;
    struct event *added = riscv_add_access(reader, batch, instruction, kind, access->size, address,
                                           access->is_pair ? (struct optional_value){0} : data.low);
    if (access->is_pair && is_whole(data))
        riscv_set_pair(reader, batch, added, data.low.value, data.high.value);
    if (added && !is_stated)
        added->flags |= IS_INFERRED;
}

// Whether amocas is known to have found what it expected.
static bool has_matched(const struct riscv_operands *operands, struct data loaded)
{
    struct data expected = data_in(&operands->reads, &operands->access, operands->destination);
    return is_whole(loaded) && is_whole(expected) && loaded.high.value == expected.high.value &&
           low_bytes(loaded.low.value ^ expected.low.value, operands->access.size) == 0;
}

void riscv_add_accesses(const struct reader *reader, struct batch *batch,
                        const struct event *instruction, const struct riscv_operands *operands)
{
    const struct riscv_access *access = &operands->access;
    if (!(access->loads || access->stores) || access->is_multiple)
        return;
    struct data loaded = {operands->loaded, known(0)};
    struct data stored = data_in(&operands->reads, access, access->data);
    if (operands->destination != RISCV_ZERO && !loaded.low.is_known &&
        !optional_is_undefined(loaded.low))
        loaded = data_in(&operands->writes, access, operands->destination);
    if (access->is_shared && !operands->address.is_known &&
        !(access->loads ? loaded : stored).low.is_known)
        return;
    if (access->loads)
        add_access(reader, batch, instruction, operands, EVENT_LOAD, loaded);
    if (!access->stores || (access->compares && !has_matched(operands, loaded)))
        return;
    if (access->is_conditional) { // its result is 0 if it did store
        if (loaded.low.is_known && loaded.low.value != 0)
            return;
        stored.low.is_known &= loaded.low.is_known;
    } else if (access->loads) {
        const uint64_t *old = loaded.low.is_known ? &loaded.low.value : NULL;
        bool is_known =
            stored.low.is_known && instruction->flags & HAS_OPCODE &&
            riscv_atomic_result(instruction->opcode, old, stored.low.value, &stored.low.value);
        stored.low = (struct optional_value){is_known, .value = stored.low.value};
    } else if (operands->stored.is_known || optional_is_undefined(operands->stored)) {
        stored.low = operands->stored;
    }
    add_access(reader, batch, instruction, operands, EVENT_STORE, stored);
}

FLATTEN void riscv_add_operands(const struct reader *reader, struct batch *batch,
                                const struct event *instruction,
                                const struct riscv_operands *operands)
{
    for (unsigned i = 0; i < operands->reads.count; i++) {
        struct optional_value contents = operands->reads.items[i].contents;
        if (contents.is_known || optional_is_undefined(contents))
            riscv_add_register(reader, batch, instruction, EVENT_REGISTER_VALUE,
                               operands->reads.items[i]);
    }
    if (instruction->flags & IS_UNRETIRED)
        return;
    for (unsigned i = 0; i < operands->writes.count; i++)
        riscv_add_register(reader, batch, instruction, EVENT_REGISTER_WRITE,
                           operands->writes.items[i]);
    if (reader->needs & CONTENT_MEMORY)
        riscv_add_accesses(reader, batch, instruction, operands);
}
