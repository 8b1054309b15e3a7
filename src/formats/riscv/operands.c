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

void riscv_add_accesses(const struct reader *reader, struct batch *batch,
                        const struct event *instruction, const struct riscv_operands *operands)
{
    const struct riscv_access *access = &operands->access;
    if (!(access->loads || access->stores) || access->is_multiple)
        return;
    struct optional_value address = operands->address, loaded = operands->loaded;
    if (!address.is_known) {
        address = operand(operands, access->base);
        address.value += (uint64_t)access->offset;
    }
    if (operands->destination != RISCV_ZERO)
        loaded = contents_of(&operands->writes, operands->destination);
    if (access->loads && (!operands->is_cut || (address.is_known && loaded.is_known)))
        riscv_add_access(reader, batch, instruction, EVENT_LOAD, access->size, address, loaded);
    if (!access->stores)
        return;

    struct optional_value stored = operand(operands, access->data);
    if (access->is_conditional) { // its result is 0 if it did store
        if (loaded.is_known && loaded.value != 0)
            return;
        stored.is_known &= loaded.is_known;
    } else if (access->loads) {
        stored.is_known &=
            instruction->flags & HAS_OPCODE &&
            riscv_atomic_result(instruction->opcode, loaded.is_known ? &loaded.value : NULL,
                                stored.value, &stored.value);
    } else if (operands->stored.is_known) {
        stored = operands->stored;
    }
    if (!operands->is_cut || (address.is_known && stored.is_known))
        riscv_add_access(reader, batch, instruction, EVENT_STORE, access->size, address, stored);
}

FLATTEN void riscv_add_operands(const struct reader *reader, struct batch *batch,
                                const struct event *instruction,
                                const struct riscv_operands *operands)
{
    for (unsigned i = 0; i < operands->reads.count; i++) {
        if (operands->reads.items[i].contents.is_known)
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
