#include "analysis/diff/pair.h"
#include "isa/registers.h"
#include "isa/riscv_opcode.h"

#include <ctype.h>

struct operands {
    uint32_t *ids;
    size_t count;
};

static void add(struct operands *operands, uint32_t id)
{
    for (size_t i = 0; i < operands->count; i++) {
        if (operands->ids[i] == id)
            return;
    }
    if (operands->count < DIFF_MAX_OPERANDS)
        operands->ids[operands->count++] = id;
}

static void add_float_and_control_sources(struct operands *operands, uint32_t opcode)
{
    enum {
        MADD = 0x43,
        OP_FP = 0x53,
        SYSTEM = 0x73,
        FROM_INTEGER = 0x1a,
        MOVE_INTEGER = 0x1e
    };
    uint32_t major = opcode & 0x7f, operation = opcode >> 27;
    bool is_fused = (major & 0x73) == MADD;
    if (major == SYSTEM && opcode >> 12 & 3)
        add(operands, REGISTER_CONTROL + (opcode >> 20));
    if (is_fused || (major == OP_FP && operation != FROM_INTEGER && operation != MOVE_INTEGER))
        add(operands, REGISTER_FLOAT + (opcode >> 15 & 31));
    // In roots, conversions and moves, which have bit 3 set, the second field is no register.
    if (is_fused || (major == OP_FP && !(operation & 8)))
        add(operands, REGISTER_FLOAT + (opcode >> 20 & 31));
    if (is_fused)
        add(operands, REGISTER_FLOAT + operation);
}

static void add_decoded(struct operands *operands, uint32_t opcode, unsigned register_size)
{
    for (uint32_t set = riscv_integer_sources(opcode, register_size) & ~1U; set; set &= set - 1)
        add(operands, REGISTER_INTEGER + (uint32_t)__builtin_ctz(set));
    struct riscv_access access = riscv_access_of(opcode, register_size);
    if (access.stores && !access.is_multiple && access.data != RISCV_ZERO)
        add(operands, access.data);
    add_float_and_control_sources(operands, opcode);
}

// Thumb's forms with two operands, such as `adds r6, #1`, also read the register that they write.
static bool arm_only_writes_first(struct text assembly)
{
    if (text_starts_with(assembly, "mov"))
        return !text_starts_with(assembly, "movt");
    const char *comma = memchr(assembly.start, ',', assembly.length);
    bool has_three = comma && memchr(comma + 1, ',', (size_t)(text_end(assembly) - comma - 1));
    return text_starts_with(assembly, "ldr") ||
           (has_three && !memchr(assembly.start, '{', assembly.length));
}

// The registers that the text names. The first is left out where it can only be the destination.
static void add_named(struct operands *operands, const struct side *side, struct record record,
                      struct text assembly)
{
    bool may_be_destination =
        side_is_riscv(side) || side->isa == ISA_AARCH64 ||
        (side->isa == ISA_ARM && assembly.length > 0 && arm_only_writes_first(assembly));
    for (size_t i = mnemonic_of(assembly).length; i < assembly.length; i++) {
        struct text word = {assembly.start + i, 0};
        for (; i < assembly.length && isalnum((unsigned char)assembly.start[i]); i++)
            word.length++;
        uint32_t id;
        if (word.length == 0 || !register_named(side->isa, word, &id))
            continue;
        if (!(may_be_destination && record_write(record, id)) &&
            !(side_is_riscv(side) && id == RISCV_ZERO))
            add(operands, id);
        may_be_destination = false;
    }
}

size_t operands_of(const struct pair *pair, size_t side, struct record record,
                   uint32_t ids[DIFF_MAX_OPERANDS])
{
    const struct hart_queue *queue = &pair->queues[side];
    const struct diff_event *instruction = record.instruction;
    struct operands operands = {ids, 0};
    if (side_is_riscv(queue->side) && instruction->flags & HAS_OPCODE)
        add_decoded(&operands, instruction->opcode, side_register_size(queue->side));
    else
        add_named(&operands, queue->side, record, diff_assembly(pair->diff, side, instruction->pc));
    if (!side_is_riscv(queue->side) && hart_queue_decode(queue, instruction).is_conditional)
        add(&operands, REGISTER_FLAGS);
    return operands.count;
}
