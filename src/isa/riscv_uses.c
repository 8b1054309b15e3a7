// The integer registers that a RISC-V instruction uses. Each is read or written whole.
#include "isa/backend.h"
#include "isa/riscv_opcode.h"
#include "isa/use_backend.h"

enum {
    RA = 1,
    S0 = 8,
    A0 = 10,
    S2 = 18,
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

static uint32_t saved_register(unsigned number)
{
    return 1u << (number < 2 ? S0 + number : S2 + number - 2);
}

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

// The registers of cm.push and cm.pop: ra, and so many of s0 to s11.
static uint32_t saved_registers(uint32_t opcode)
{
    unsigned list = isa_bits(opcode, 7, 4), count = list == 15 ? 12 : list - 4;
    uint32_t set = 1u << RA;
    for (unsigned i = 0; i < count; i++)
        set |= saved_register(i);
    return set;
}

// Zcmp and Zcmt.
static struct register_sets code_size_sets(uint32_t opcode)
{
    const uint32_t sp = 1u << RISCV_SP, arguments = 3u << A0;
    switch (isa_bits(opcode, 12, 10)) {
    case 0: // cm.jt, cm.jalt
        return (struct register_sets){0, isa_bits(opcode, 9, 2) < 32 ? 0 : 1u << RA};
    case 3: { // cm.mvsa01, cm.mva01s
        uint32_t pair =
            saved_register(isa_bits(opcode, 9, 7)) | saved_register(isa_bits(opcode, 4, 2));
        return isa_bits(opcode, 6, 6) ? (struct register_sets){pair, arguments}
                                      : (struct register_sets){arguments, pair};
    }
    default:
        if (isa_bits(opcode, 10, 9) == 0) // cm.push
            return (struct register_sets){sp | saved_registers(opcode), sp};
        uint32_t result = isa_bits(opcode, 10, 9) == 2 ? 1u << A0 : 0; // of cm.popretz
        return (struct register_sets){sp, sp | saved_registers(opcode) | result};
    }
}

// The pair that begins with x0 is all zeros.
static uint32_t pair_of(unsigned even)
{
    return even == RISCV_ZERO ? 0 : 3u << even;
}

static struct register_sets pair_sets(uint32_t opcode, struct riscv_access access)
{
    uint32_t result = pair_of(riscv_is_compressed(opcode) ? access.data : isa_bits(opcode, 11, 7));
    return (struct register_sets){1u << access.base | (access.stores ? pair_of(access.data) : 0) |
                                      (access.compares ? result : 0),
                                  access.loads ? result : 0};
}

// For a compressed float access whose word other extensions use too. The attributes hold a string
// such as "rv32i2p1_m2p0_zca1p0_zcmp1p0"; false if they do not.
static bool choose_meaning(uint32_t opcode, unsigned word_size, struct text attributes,
                           struct register_sets *sets)
{
    struct riscv_access other = riscv_access_without_floats(opcode, word_size);
    if (other.is_pair && text_find(attributes, "_zclsd"))
        *sets = pair_sets(opcode, other);
    else if (!other.is_pair && (text_find(attributes, "_zcmp") || text_find(attributes, "_zcmt")))
        *sets = code_size_sets(opcode);
    return text_find(attributes, word_size == 4 ? "rv32" : "rv64");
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

static bool decode(void *state, unsigned word_size, const struct encoded_instruction *instruction,
                   struct register_uses *uses)
{
    (void)state;
    struct text bytes = instruction->bytes;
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
    struct riscv_access access = riscv_access_of(opcode, word_size);
    if (access.is_shared && !choose_meaning(opcode, word_size, instruction->attributes, &sets))
        return false;
    if (access.is_pair)
        sets = pair_sets(opcode, access);
    else if (isa_bits(opcode, 6, 0) == OP_V)
        sets = vector_sets(opcode);
    add_set(uses, sets.read, word_size, true);
    add_set(uses, sets.written, word_size, false);
    return true;
}

const struct use_backend riscv_use_backend = {.pc_id = PC_ID, .decode = decode};
