// The integer registers that a RISC-V instruction uses. Each is read or written whole.
#include "isa/backend.h"
#include "isa/riscv_opcode.h"
#include "isa/use_backend.h"

enum {
    PC_ID = 32,
    MISC_MEM = 0x0f,
    OP_V = 0x57,
    SYSTEM = 0x73,
    DRET = 0x7b200073,
};

// Bit N stands for xN.
struct register_sets {
    uint32_t read, written;
};

static struct register_sets vector_sets(uint32_t opcode)
{
    enum {
        OPMVV = 2,
        OPIVX = 4,
        OPMVX = 6,
        OPCFG = 7,
        TO_SCALAR = 0x10, // vmv.x.s, vcpop.m and vfirst.m
    };
    uint32_t rd = 1u << isa_bits(opcode, 11, 7), rs1 = 1u << isa_bits(opcode, 19, 15),
             rs2 = 1u << isa_bits(opcode, 24, 20);
    unsigned category = isa_bits(opcode, 14, 12), form = isa_bits(opcode, 31, 30);
    if (category == OPCFG) // vsetivli, vsetvl and vsetvli
        return (struct register_sets){form == 3 ? 0 : form == 2 ? rs1 | rs2 : rs1, rd};
    return (struct register_sets){category == OPIVX || category == OPMVX ? rs1 : 0,
                                  category == OPMVV && opcode >> 26 == TO_SCALAR ? rd : 0};
}

// Adds what riscv_opcode.h leaves out, since traces do not show it.
static uint32_t sources(uint32_t opcode, unsigned word_size)
{
    if (riscv_is_compressed(opcode)) {
        bool is_unary = (opcode & 0xfc63) == 0x9c61; // Zcb's c.zext.b to c.not
        return is_unary ? 1u << (8 + isa_bits(opcode, 9, 7))
                        : riscv_integer_sources(opcode, word_size);
    }
    uint32_t rs1 = 1u << isa_bits(opcode, 19, 15), rs2 = 1u << isa_bits(opcode, 24, 20);
    unsigned major = isa_bits(opcode, 6, 0), funct3 = isa_bits(opcode, 14, 12);
    struct riscv_access access = riscv_access_of(opcode, word_size);
    if (access.is_multiple) // a strided vector access has its stride in rs2
        return isa_bits(opcode, 27, 26) == 2 ? rs1 | rs2 : rs1;
    if (major == MISC_MEM) // the operations on a cache block
        return funct3 == 2 ? rs1 : 0;
    if (major == SYSTEM && funct3 == 0) // sfence.vma and its like have an odd funct7
        return isa_bits(opcode, 25, 25) && opcode != DRET ? rs1 | rs2 : 0;
    return riscv_integer_sources(opcode, word_size) |
           (access.compares ? 1u << isa_bits(opcode, 11, 7) : 0);
}

static bool is_custom(uint32_t opcode)
{
    unsigned major = isa_bits(opcode, 6, 0);
    return major == 0x0b || major == 0x2b || major == 0x5b || major == 0x7b ||
           (major & 0x1f) == 0x1f; // or longer than 4 bytes
}

static void add_set(struct register_uses *uses, uint32_t set, unsigned word_size, bool is_read)
{
    for (set &= ~(1u << RISCV_ZERO); set; set &= set - 1)
        register_uses_add(uses, (struct register_use){__builtin_ctz(set), 0, word_size, is_read});
}

static bool decode(void *state, unsigned word_size, struct text bytes, struct register_uses *uses)
{
    (void)state;
    size_t length = bytes.length > 0 && riscv_is_compressed((uint8_t)bytes.start[0]) ? 2 : 4;
    if (bytes.length < length)
        return false;
    uint32_t opcode = 0;
    for (size_t i = 0; i < length; i++)
        opcode |= (uint32_t)(uint8_t)bytes.start[i] << 8 * i;
    if (is_custom(opcode))
        return false;
    unsigned result = riscv_destination(opcode, word_size);
    struct register_sets sets = {sources(opcode, word_size), result < PC_ID ? 1u << result : 0};
    if (isa_bits(opcode, 6, 0) == OP_V)
        sets = vector_sets(opcode);
    add_set(uses, sets.read, word_size, true);
    add_set(uses, sets.written, word_size, false);
    return true;
}

const struct use_backend riscv_use_backend = {.pc_id = PC_ID, .decode = decode};
