#include "formats/riscv/shadow.h"

enum {
    BANK_SIZE = 32,
    SATP = REGISTER_CONTROL + 0x180,
    // s0 to s11, and ra, a0 and a1.
    MOVED_BY_ZCMP = 0x0ffc0f02,
};

static unsigned slot_of(unsigned id)
{
    return id < REGISTER_FLOAT ? id : BANK_SIZE + id - REGISTER_FLOAT;
}

static struct riscv_register register_in(const struct shadow *shadow, unsigned id)
{
    struct riscv_register found = {(uint16_t)id};
    if (id == RISCV_ZERO)
        found.contents = known(0);
    else if (shadow->known >> slot_of(id) & 1)
        found.contents = known(shadow->values[slot_of(id)]);
    return found;
}

void shadow_start(struct shadow *shadow, const struct reader *reader,
                  const struct event *instruction)
{
    struct riscv_operands *operands = &shadow->operands;
    const struct riscv_access *access = &operands->access;
    riscv_operands_start(operands, reader, instruction->opcode);
    if (access->is_shared) {
        enum riscv_meaning meaning =
            riscv_meaning_in(event_span(instruction, instruction->assembly));
        riscv_operands_choose(operands, reader, instruction->opcode, meaning);
        // Whisper shows only one of the registers that a pop or a double move writes.
        if (meaning == RISCV_MEANING_OTHER && !access->is_pair && !access->stores)
            shadow->known &= ~(uint64_t)MOVED_BY_ZCMP;
    }
    if (!access->loads && !access->stores)
        return;
    riscv_registers_add(&operands->reads, register_in(shadow, access->base));
    riscv_registers_add(&operands->reads, register_in(shadow, access->data));
    if (access->is_pair)
        riscv_registers_add(&operands->reads, register_in(shadow, access->data | 1));
    if (access->compares)
        riscv_registers_add(&operands->reads, register_in(shadow, operands->destination));
}

void shadow_forget(struct shadow *shadow, unsigned id)
{
    shadow->known &= ~(UINT64_C(1) << slot_of(id));
}

void shadow_note(struct shadow *shadow, const struct event *shown)
{
    unsigned id = shown->register_id;
    if (id == SATP && shown->flags & HAS_VALUE)
        shadow->translates = shown->value >> (shown->size == 4 ? 31 : 60) != 0;
    if (id >= REGISTER_VECTOR)
        return;
    shadow->values[slot_of(id)] = shown->value;
    shadow->known |= UINT64_C(1) << slot_of(id);
    if ((shown->flags & (HAS_VALUE | HAS_DIGITS)) != HAS_VALUE)
        shadow_forget(shadow, id);
}

struct optional_value shadow_address(const struct shadow *shadow)
{
    const struct riscv_operands *operands = &shadow->operands;
    if (operands->reads.count == 0 || operands->access.is_multiple)
        return (struct optional_value){0};
    struct optional_value address = operands->reads.items[0].contents;
    address.value += (uint64_t)operands->access.offset;
    return address;
}

void shadow_add_accesses(struct shadow *shadow, const struct reader *reader, struct batch *batch,
                         const struct event *instruction, bool with_store)
{
    struct riscv_operands *operands = &shadow->operands;
    riscv_registers_add(&operands->writes, register_in(shadow, operands->destination));
    if (operands->access.is_pair)
        riscv_registers_add(&operands->writes, register_in(shadow, operands->destination | 1));
    operands->access.stores &= with_store;
    riscv_add_accesses(reader, batch, instruction, operands);
}
