#include "base/array.h"
#include "isa/backend.h"
#include "isa/computation.h"
#include "isa/riscv_opcode.h"

enum {
    RA = 1,
    SP = 2,
    A0 = 10,
    MSCRATCH = 0x340,
    SSCRATCH = 0x140,
    EBREAK = 0x00100073,
};

// An instruction while it is decoded.
struct decoding {
    struct computation result;
    uint64_t pc;
    uint32_t word;
    unsigned word_size;
};

static unsigned integer(unsigned number)
{
    return number == 0 ? NO_REGISTER : number;
}

static unsigned register_at(const struct decoding *at, unsigned lowest_bit)
{
    return integer(isa_bits(at->word, lowest_bit + 4, lowest_bit));
}

static void spoil(struct decoding *at, unsigned number)
{
    at->result.spoiled |= register_bit(number);
}

static void assign(struct decoding *at, enum operation operation, unsigned result, unsigned left,
                   unsigned right, uint64_t constant, bool is_narrow)
{
    struct assignment *added =
        computation_add(&at->result, operation, result, left, right, constant);
    added->is_narrow = is_narrow;
    if (operation >= OPERATION_SHIFT_LEFT)
        added->right_mask = is_narrow || at->word_size == 4 ? 31 : 63;
}

static void load_or_store(struct decoding *at, bool is_unsigned)
{
    struct riscv_access access = riscv_access_of(at->word, at->word_size);
    unsigned data = access.loads ? riscv_destination(at->word, at->word_size) : access.data;
    if (access.is_multiple || (!access.loads && !access.stores)) {
        at->result.spoiled = UINT64_MAX;
        return;
    }
    at->result.access = (struct computed_access){true,          !is_unsigned,
                                                 true,          (uint8_t)integer(access.base),
                                                 access.offset, .is_load = access.loads};
    at->result.is_doubtful = access.is_shared;
    if (data < REGISTER_FLOAT)
        computation_transfer(&at->result, integer(data));
}

static void arithmetic(struct decoding *at, bool has_constant, bool is_narrow)
{
    enum {
        NONE = UINT8_MAX
    };
    static const uint8_t operations[] = {OPERATION_ADD, OPERATION_SHIFT_LEFT, NONE,
                                         NONE,          OPERATION_XOR,        OPERATION_SHIFT_RIGHT,
                                         OPERATION_OR,  OPERATION_AND};
    unsigned function = isa_bits(at->word, 14, 12), operation = operations[function];
    unsigned variant = isa_bits(at->word, 31, 25);
    if (has_constant)
        variant = function % 4 != 1 ? 0 : is_narrow ? variant : variant & ~1U;
    if (variant == 0x20 && (function == 0 || function == 5))
        operation = function == 0 ? OPERATION_SUBTRACT : OPERATION_SHIFT_SIGNED;
    else if (variant != 0)
        operation = variant == 1 && function == 0 ? OPERATION_MULTIPLY : NONE;
    at->result.may_be_illegal = operation == OPERATION_MULTIPLY;
    if (operation == NONE)
        spoil(at, register_at(at, 7));
    else
        assign(at, operation, register_at(at, 7), register_at(at, 15),
               has_constant ? NO_REGISTER : register_at(at, 20),
               has_constant ? isa_sign_extend(at->word >> 20, 12) : 0, is_narrow);
}

// Kernels keep a stack pointer in a scratch register. QEMU answers semihosting's ebreak in a0.
static void system_instruction(struct decoding *at)
{
    unsigned function = isa_bits(at->word, 14, 12), number = at->word >> 20;
    unsigned result = register_at(at, 7), source = register_at(at, 15);
    unsigned scratch = number == MSCRATCH ? RISCV_MSCRATCH : RISCV_SSCRATCH;
    if (function % 4 == 0 || (number != MSCRATCH && number != SSCRATCH)) {
        spoil(at, at->word == EBREAK ? A0 : result);
        return;
    }
    at->result.may_be_illegal = true;
    computation_set(&at->result, result, scratch, 0);
    if (function == 1)
        computation_set(&at->result, scratch, source, 0);
    else if (function == 5 || source != NO_REGISTER)
        spoil(at, scratch);
}

static void wide(struct decoding *at)
{
    unsigned result = register_at(at, 7), major = isa_bits(at->word, 6, 0);
    uint64_t upper = isa_sign_extend(at->word & ~0xfffU, 32);
    switch (major) {
    case 0x03: // loads and stores
    case 0x23:
        load_or_store(at, isa_bits(at->word, 14, 14));
        break;
    case 0x13:
    case 0x1b:
    case 0x33:
    case 0x3b:
        arithmetic(at, !(major & 0x20), major & 8);
        break;
    case 0x17: // auipc, lui
    case 0x37:
        computation_set(&at->result, result, NO_REGISTER, upper + (major == 0x17 ? at->pc : 0));
        break;
    case 0x67: // jalr, jal
    case 0x6f:
        computation_set(&at->result, result, NO_REGISTER, at->pc + 4);
        break;
    case 0x73:
        system_instruction(at);
        break;
    case 0x2f: // atomics; amocas may fill a pair
        spoil(at, result);
        spoil(at, isa_bits(at->word, 31, 27) == 5 ? isa_bits(at->word, 11, 7) | 1 : result);
        break;
    case 0x53: // floats
        spoil(at,
              riscv_destination(at->word, at->word_size) < REGISTER_FLOAT ? result : NO_REGISTER);
        break;
    case 0x57: // vectors
        spoil(at, result);
        break;
    case 0x07: // the accesses and fused arithmetic of floats, fences, branches
    case 0x27:
    case 0x43:
    case 0x47:
    case 0x4b:
    case 0x4f:
    case 0x0f:
    case 0x63:
        break;
    default:
        at->result.spoiled = UINT64_MAX;
    }
}

static uint64_t small_constant(uint32_t half)
{
    return isa_sign_extend(isa_bits(half, 12, 12) << 5 | isa_bits(half, 6, 2), 6);
}

static void compressed_arithmetic(struct decoding *at)
{
    static const uint8_t with_constant[] = {OPERATION_SHIFT_RIGHT, OPERATION_SHIFT_SIGNED,
                                            OPERATION_AND};
    static const uint8_t with_register[] = {OPERATION_SUBTRACT, OPERATION_XOR,      OPERATION_OR,
                                            OPERATION_AND,      OPERATION_SUBTRACT, OPERATION_ADD};
    uint32_t half = at->word;
    unsigned result = 8 + isa_bits(half, 9, 7), group = isa_bits(half, 11, 10);
    unsigned function = isa_bits(half, 12, 12) << 2 | isa_bits(half, 6, 5);
    if (group < COUNT_OF(with_constant))
        assign(at, with_constant[group], result, result, NO_REGISTER, small_constant(half), false);
    else if (function < COUNT_OF(with_register))
        assign(at, with_register[function], result, result, 8 + isa_bits(half, 4, 2), 0,
               function >= 4);
    else
        spoil(at, result);
}

// c.jr, c.mv, c.ebreak, c.jalr and c.add.
static void compressed_move(struct decoding *at)
{
    unsigned result = register_at(at, 7), source = register_at(at, 2);
    bool is_second = isa_bits(at->word, 12, 12);
    if (source != NO_REGISTER)
        assign(at, OPERATION_ADD, result, is_second ? result : NO_REGISTER, source, 0, false);
    else if (is_second && result != NO_REGISTER)
        computation_set(&at->result, RA, NO_REGISTER, at->pc + 2);
}

static void compressed(struct decoding *at)
{
    uint32_t half = at->word;
    unsigned result = register_at(at, 7);
    uint64_t constant = small_constant(half);
    switch (isa_bits(half, 1, 0) << 4 | isa_bits(half, 15, 13)) {
    case 0x00: // c.addi4spn
        computation_set(&at->result, 8 + isa_bits(half, 4, 2), SP,
                        isa_bits(half, 10, 7) << 6 | isa_bits(half, 12, 11) << 4 |
                            isa_bits(half, 5, 5) << 3 | isa_bits(half, 6, 6) << 2);
        break;
    case 0x04: // Zcb's accesses
        spoil(at, isa_bits(half, 11, 11) ? NO_REGISTER : 8 + isa_bits(half, 4, 2));
        break;
    case 0x10: // c.addi
        computation_set(&at->result, result, result, constant);
        break;
    case 0x11: // c.jal, or c.addiw
        if (at->word_size == 4)
            computation_set(&at->result, RA, NO_REGISTER, at->pc + 2);
        else
            assign(at, OPERATION_ADD, result, result, NO_REGISTER, constant, true);
        break;
    case 0x12: // c.li
        computation_set(&at->result, result, NO_REGISTER, constant);
        break;
    case 0x13: // c.addi16sp, c.lui
        if (result == SP)
            computation_set(&at->result, SP, SP,
                            (constant & ~UINT64_C(31)) << 4 | isa_bits(half, 4, 3) << 7 |
                                isa_bits(half, 5, 5) << 6 | isa_bits(half, 2, 2) << 5 |
                                isa_bits(half, 6, 6) << 4);
        else if (constant != 0)
            computation_set(&at->result, result, NO_REGISTER, constant << 12);
        break;
    case 0x14:
        compressed_arithmetic(at);
        break;
    case 0x15: // c.j, c.beqz, c.bnez
    case 0x16:
    case 0x17:
        break;
    case 0x20: // c.slli
        assign(at, OPERATION_SHIFT_LEFT, result, result, NO_REGISTER, constant, false);
        break;
    case 0x24:
        compressed_move(at);
        break;
    default:
        load_or_store(at, false);
    }
}

struct computation riscv_computation(uint64_t pc, uint32_t opcode, unsigned word_size)
{
    bool is_compressed = riscv_is_compressed(opcode);
    struct decoding at = {
        .pc = pc, .word = is_compressed ? (uint16_t)opcode : opcode, .word_size = word_size};
    (is_compressed ? compressed : wide)(&at);
    return at.result;
}
