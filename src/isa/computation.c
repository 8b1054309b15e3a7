#include "isa/computation.h"

#include "base/array.h"
#include "isa/backend.h"

struct computation computation_of(enum isa isa, bool thumb, uint64_t pc, uint32_t opcode)
{
    if (isa_is_riscv(isa))
        return riscv_computation(pc, opcode, isa_word_size(isa));
    return isa == ISA_ARM && thumb ? thumb_computation(pc, opcode)
                                   : (struct computation){.spoiled = UINT64_MAX};
}

uint64_t computation_kept_by_calls(enum isa isa)
{
    const uint64_t riscv = 0x0ffc031c, arm = 0x2ff0; // sp, gp, tp and s0 to s11; r4 to r11 and sp
    return isa_is_riscv(isa) ? riscv : isa == ISA_ARM ? arm : 0;
}

// On values of so many bits. The bits above those are not defined in the result.
static uint64_t operate(enum operation operation, uint64_t left, uint64_t right, unsigned bits)
{
    switch (operation) {
    case OPERATION_ADD:
        return left + right;
    case OPERATION_SUBTRACT:
        return left - right;
    case OPERATION_SUBTRACT_FROM:
        return right - left;
    case OPERATION_MULTIPLY:
        return left * right;
    case OPERATION_AND:
        return left & right;
    case OPERATION_AND_NOT:
        return left & ~right;
    case OPERATION_OR:
        return left | right;
    case OPERATION_OR_NOT:
        return left | ~right;
    case OPERATION_XOR:
        return left ^ right;
    case OPERATION_SET_TOP:
        return (uint16_t)left | right << 16;
    case OPERATION_SHIFT_LEFT:
        return right < bits ? left << right : 0;
    case OPERATION_SHIFT_RIGHT:
        return right < bits ? (left & UINT64_MAX >> (64 - bits)) >> right : 0;
    case OPERATION_SHIFT_SIGNED:
        return (uint64_t)((int64_t)isa_sign_extend(left, bits) >>
                          (right < bits ? right : bits - 1));
    }
    return 0;
}

static uint64_t evaluate(const struct assignment *assignment, unsigned word_size,
                         const uint64_t *values)
{
    unsigned bits = assignment->is_narrow ? 32 : 8 * word_size;
    uint64_t right = values[assignment->right];
    if (assignment->amount)
        right = operate(assignment->shift, right, assignment->amount, bits);
    right += assignment->constant;
    right &= assignment->right_mask ? assignment->right_mask : UINT64_MAX;
    uint64_t result = operate(assignment->operation, values[assignment->left], right, bits);
    return word_size == 4 ? (uint32_t)result : isa_sign_extend(result, bits);
}

uint64_t computation_apply(const struct computation *computation, unsigned word_size,
                           struct known_registers *registers)
{
    const struct assignment *assignments = computation->assignments;
    uint64_t results[COUNT_OF(computation->assignments)], changed = computation->spoiled;
    bool are_known[COUNT_OF(results)];
    for (size_t i = 0; i < computation->assignment_count; i++) {
        are_known[i] = registers_know(registers, assignments[i].left) &&
                       registers_know(registers, assignments[i].right);
        results[i] = evaluate(&assignments[i], word_size, registers->values);
    }
    for (size_t i = 0; i < computation->assignment_count; i++) {
        registers_set(registers, assignments[i].result, are_known[i], results[i]);
        changed |= register_bit(assignments[i].result);
    }
    registers->known &= ~computation->spoiled;
    return changed;
}
