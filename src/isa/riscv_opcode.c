#include "isa/riscv_opcode.h"

#include "isa/backend.h"

enum major_opcode {
    LOAD = 0x03,
    LOAD_FP = 0x07,
    CUSTOM_0 = 0x0b,
    OP_IMM = 0x13,
    AUIPC = 0x17,
    OP_IMM_32 = 0x1b,
    STORE = 0x23,
    STORE_FP = 0x27,
    CUSTOM_1 = 0x2b,
    AMO = 0x2f,
    OP = 0x33,
    LUI = 0x37,
    OP_32 = 0x3b,
    MADD = 0x43,
    MSUB = 0x47,
    NMSUB = 0x4b,
    NMADD = 0x4f,
    OP_FP = 0x53,
    OP_V = 0x57,
    BRANCH = 0x63,
    JALR = 0x67,
    JAL = 0x6f,
    SYSTEM = 0x73,
};

enum atomic_operation {
    AMO_ADD = 0x00,
    AMO_SWAP = 0x01,
    LOAD_RESERVED = 0x02,
    STORE_CONDITIONAL = 0x03,
    AMO_XOR = 0x04,
    AMO_CAS = 0x05,
    LOAD_ACQUIRE = 0x06,
    STORE_RELEASE = 0x07,
    AMO_OR = 0x08,
    SHADOW_STACK_SWAP = 0x09,
    AMO_AND = 0x0c,
    AMO_MIN = 0x10,
    AMO_MAX = 0x14,
    AMO_MINU = 0x18,
    AMO_MAXU = 0x1c,
};

// The three-bit register fields of compressed words reach x8 to x15.
static unsigned short_register(uint32_t opcode, unsigned low)
{
    return 8 + isa_bits(opcode, low + 2, low);
}

static struct riscv_access vector_access(uint32_t opcode, bool stores)
{
    unsigned width = isa_bits(opcode, 14, 12);
    bool is_indexed = isa_bits(opcode, 26, 26); // the width is then that of the indexes
    return (struct riscv_access){.loads = !stores,
                                 .stores = stores,
                                 .is_multiple = true,
                                 .size = is_indexed ? 0 : 1 << (width & 3)};
}

static struct riscv_access atomic_access(uint32_t opcode, unsigned register_size)
{
    unsigned operation = isa_bits(opcode, 31, 27), size = 1U << isa_bits(opcode, 14, 12);
    bool is_known = operation <= SHADOW_STACK_SWAP || operation % 4 == 0;
    if (!is_known || size > (operation == AMO_CAS ? 2 : 1) * register_size)
        return (struct riscv_access){0};
    return (struct riscv_access){
        .loads = operation != STORE_CONDITIONAL && operation != STORE_RELEASE,
        .stores = operation != LOAD_RESERVED && operation != LOAD_ACQUIRE,
        .is_conditional = operation == STORE_CONDITIONAL,
        .size = size,
        .base = isa_bits(opcode, 19, 15),
        .data = isa_bits(opcode, 24, 20),
        .is_pair = size > register_size,
        .compares = operation == AMO_CAS,
    };
}

static struct riscv_access full_access(uint32_t opcode, unsigned register_size)
{
    unsigned major = isa_bits(opcode, 6, 0), width = isa_bits(opcode, 14, 12);
    bool is_float = major == LOAD_FP || major == STORE_FP;
    if (major == AMO)
        return atomic_access(opcode, register_size);
    if (is_float && (width == 0 || width > 4))
        return vector_access(opcode, major == STORE_FP);
    // The other widths of LOAD and STORE are RV128's, or a vendor's.
    if (!is_float && !(major == LOAD && width < 7) && !(major == STORE && width < 4))
        return (struct riscv_access){0};
    struct riscv_access access = {.size = 1 << (is_float ? width : width & 3),
                                  .base = isa_bits(opcode, 19, 15)};
    access.is_pair = !is_float && access.size > register_size;
    if (major == LOAD || major == LOAD_FP) {
        access.loads = true;
        access.offset = (int32_t)isa_sign_extend(isa_bits(opcode, 31, 20), 12);
        return access;
    }
    access.stores = true;
    access.data = (is_float ? REGISTER_FLOAT : REGISTER_INTEGER) + isa_bits(opcode, 24, 20);
    access.offset =
        (int32_t)isa_sign_extend(isa_bits(opcode, 31, 25) << 5 | isa_bits(opcode, 11, 7), 12);
    return access;
}

// Zcb's c.lbu, c.lhu, c.lh, c.sb and c.sh.
static struct riscv_access narrow_access(uint32_t opcode)
{
    if (isa_bits(opcode, 12, 12))
        return (struct riscv_access){0};
    bool stores = isa_bits(opcode, 11, 11), is_half = isa_bits(opcode, 10, 10);
    return (struct riscv_access){
        .loads = !stores,
        .stores = stores,
        .size = is_half ? 2 : 1,
        .base = short_register(opcode, 7),
        .data = short_register(opcode, 2),
        .offset = isa_bits(opcode, 5, 5) << 1 | (is_half ? 0 : isa_bits(opcode, 6, 6)),
    };
}

// Among the compressed loads and stores, whose low two bits of funct3 give the type.
static bool moves_float(uint32_t opcode, unsigned register_size)
{
    unsigned type = isa_bits(opcode, 14, 13);
    return type == 1 || (type == 3 && register_size == 4);
}

static int32_t compressed_offset(uint32_t opcode, bool is_word)
{
    if (isa_bits(opcode, 1, 0) == 0)
        return isa_bits(opcode, 12, 10) << 3 |
               (is_word ? isa_bits(opcode, 6, 6) << 2 | isa_bits(opcode, 5, 5) << 6
                        : isa_bits(opcode, 6, 5) << 6);
    if (isa_bits(opcode, 15, 15))
        return is_word ? isa_bits(opcode, 12, 9) << 2 | isa_bits(opcode, 8, 7) << 6
                       : isa_bits(opcode, 12, 10) << 3 | isa_bits(opcode, 9, 7) << 6;
    return isa_bits(opcode, 12, 12) << 5 |
           (is_word ? isa_bits(opcode, 6, 4) << 2 | isa_bits(opcode, 3, 2) << 6
                    : isa_bits(opcode, 6, 5) << 3 | isa_bits(opcode, 4, 2) << 6);
}

// Among the words of c.fsdsp: cm.push, cm.pop, cm.popretz and cm.popret.
static bool pushes_or_pops(uint32_t opcode)
{
    return (opcode & 0xf903) == 0xb802 && isa_bits(opcode, 7, 4) >= 4;
}

// Those, cm.jt and cm.jalt, and cm.mvsa01 and cm.mva01s.
static bool is_zcmp_or_zcmt(uint32_t opcode)
{
    return pushes_or_pops(opcode) || (opcode & 0xfc03) == 0xa002 || (opcode & 0xfc23) == 0xac22;
}

static struct riscv_access compressed_access(uint32_t opcode, unsigned register_size)
{
    unsigned quadrant = isa_bits(opcode, 1, 0), type = isa_bits(opcode, 14, 13);
    bool stores = isa_bits(opcode, 15, 15), from_sp = quadrant == 2;
    if (quadrant == 0 && type == 0 && stores)
        return narrow_access(opcode);
    if (quadrant == 1 || type == 0)
        return (struct riscv_access){0};
    bool is_single = type == 3 && register_size == 4, is_word = type == 2 || is_single;
    unsigned data = from_sp && stores ? isa_bits(opcode, 6, 2)
                    : from_sp         ? isa_bits(opcode, 11, 7)
                                      : short_register(opcode, 2);
    return (struct riscv_access){
        .loads = !stores,
        .stores = stores,
        .size = is_word ? 4 : 8,
        .base = from_sp ? RISCV_SP : short_register(opcode, 7),
        .data = (moves_float(opcode, register_size) ? REGISTER_FLOAT : REGISTER_INTEGER) + data,
        .offset = compressed_offset(opcode, is_word),
        // Zclsd names only even registers.
        .is_shared = is_single ? data % 2 == 0 : is_zcmp_or_zcmt(opcode),
    };
}

struct riscv_access riscv_access_of(uint32_t opcode, unsigned register_size)
{
    return riscv_is_compressed(opcode) ? compressed_access(opcode, register_size)
                                       : full_access(opcode, register_size);
}

struct riscv_access riscv_access_without_floats(uint32_t opcode, unsigned register_size)
{
    if (isa_bits(opcode, 14, 13) == 3) { // Zclsd has the words of RV64's c.ld and c.sd
        struct riscv_access access = compressed_access(opcode, 8);
        access.is_pair = true;
        return access;
    }
    if (!pushes_or_pops(opcode))
        return (struct riscv_access){0};
    bool pushes = isa_bits(opcode, 10, 9) == 0;
    return (struct riscv_access){
        .loads = !pushes, .stores = pushes, .is_multiple = true, .size = register_size};
}

static uint8_t size_of_letter(char letter)
{
    return letter == 'b' ? 1 : letter == 'h' ? 2 : letter == 'w' ? 4 : letter == 'd' ? 8 : 0;
}

struct riscv_access riscv_access_named(struct text mnemonic)
{
    bool is_atomic = starts_in_any_case(mnemonic, "amo");
    bool is_conditional = starts_in_any_case(mnemonic, "sc.");
    if (is_atomic || is_conditional || starts_in_any_case(mnemonic, "lr.")) {
        struct text operation;
        text_take_until(&mnemonic, '.', &operation);
        return (struct riscv_access){
            .loads = !is_conditional,
            .stores = is_atomic || is_conditional,
            .is_conditional = is_conditional,
            .size = mnemonic.length ? size_of_letter((char)(*mnemonic.start | 0x20)) : 0};
    }
    if (take_in_any_case(&mnemonic, "p.") || take_in_any_case(&mnemonic, "cv."))
        take_in_any_case(&mnemonic, "e"); // the event load
    take_in_any_case(&mnemonic, "f");
    bool loads = take_in_any_case(&mnemonic, "l"),
         stores = !loads && take_in_any_case(&mnemonic, "s");
    bool is_plain =
        mnemonic.length == 1 || (mnemonic.length == 2 && (mnemonic.start[1] | 0x20) == 'u');
    uint8_t size =
        (loads || stores) && is_plain ? size_of_letter((char)(*mnemonic.start | 0x20)) : 0;
    return size ? (struct riscv_access){.loads = loads, .stores = stores, .size = size}
                : (struct riscv_access){0};
}

static uint32_t full_sources(uint32_t opcode)
{
    uint32_t first = 1u << isa_bits(opcode, 19, 15), second = 1u << isa_bits(opcode, 24, 20);
    switch (isa_bits(opcode, 6, 0)) {
    case LOAD:
    case LOAD_FP:
    case STORE_FP:
    case OP_IMM:
    case OP_IMM_32:
    case JALR:
        return first;
    case STORE:
    case AMO:
    case OP:
    case OP_32:
    case BRANCH:
        return first | second;
    case SYSTEM: // csrrw, csrrs and csrrc
        return isa_bits(opcode, 14, 12) - 1 < 3 ? first : 0;
    case OP_FP: // conversions and moves from integers
        return isa_bits(opcode, 31, 27) == 0x1a || isa_bits(opcode, 31, 27) == 0x1e ? first : 0;
    default:
        return 0;
    }
}

static uint32_t compressed_sources(uint32_t opcode, unsigned register_size)
{
    struct riscv_access access = compressed_access(opcode, register_size);
    if (access.size > 0)
        return 1u << access.base | (access.stores && access.data < 32 ? 1u << access.data : 0);
    unsigned quadrant = isa_bits(opcode, 1, 0), funct3 = isa_bits(opcode, 15, 13);
    uint32_t first = 1u << isa_bits(opcode, 11, 7), second = 1u << isa_bits(opcode, 6, 2);
    if (quadrant == 0)
        return funct3 == 0 ? 1u << RISCV_SP : 0;
    if (quadrant == 2) { // c.slli; c.mv, which only writes its first register; c.add and jumps
        bool is_move = !isa_bits(opcode, 12, 12) && isa_bits(opcode, 6, 2) != 0;
        return funct3 == 0 ? first : is_move ? second : first | second;
    }
    if (funct3 == 4 || funct3 >= 6) // arithmetic and branches
        return 1u << short_register(opcode, 7) |
               (funct3 == 4 && isa_bits(opcode, 11, 10) == 3 ? 1u << short_register(opcode, 2) : 0);
    bool adds = funct3 == 0 || (funct3 == 1 && register_size == 8) ||
                (funct3 == 3 && isa_bits(opcode, 11, 7) == RISCV_SP);
    return adds ? first : 0;
}

uint32_t riscv_integer_sources(uint32_t opcode, unsigned register_size)
{
    return riscv_is_compressed(opcode) ? compressed_sources(opcode, register_size)
                                       : full_sources(opcode);
}

static unsigned full_destination(uint32_t opcode)
{
    unsigned rd = isa_bits(opcode, 11, 7), operation = isa_bits(opcode, 31, 27);
    switch (isa_bits(opcode, 6, 0)) {
    case LOAD:
    case OP_IMM:
    case AUIPC:
    case OP_IMM_32:
    case AMO:
    case OP:
    case LUI:
    case OP_32:
    case JALR:
    case JAL:
    case SYSTEM:
        return rd;
    case LOAD_FP:
        return full_access(opcode, 8).is_multiple ? RISCV_ZERO : REGISTER_FLOAT + rd;
    case MADD:
    case MSUB:
    case NMSUB:
    case NMADD:
        return REGISTER_FLOAT + rd;
    case OP_FP: // comparisons, conversions to integers, fmv.x and fclass give integers
        return operation == 0x14 || operation == 0x18 || operation == 0x1c ? rd
                                                                           : REGISTER_FLOAT + rd;
    default:
        return RISCV_ZERO;
    }
}

static unsigned compressed_destination(uint32_t opcode, unsigned register_size)
{
    enum {
        RA = REGISTER_INTEGER + 1
    };
    unsigned quadrant = isa_bits(opcode, 1, 0), funct3 = isa_bits(opcode, 15, 13),
             rd = isa_bits(opcode, 11, 7);
    if (quadrant == 1) {
        if (funct3 == 1 && register_size == 4) // c.jal
            return RA;
        return funct3 < 4 ? rd : funct3 == 4 ? short_register(opcode, 7) : RISCV_ZERO;
    }
    if (funct3 < 4)
        return (moves_float(opcode, register_size) ? REGISTER_FLOAT : REGISTER_INTEGER) +
               (quadrant == 0 ? short_register(opcode, 2) : rd);
    if (funct3 > 4)
        return RISCV_ZERO;
    if (quadrant == 0)
        return narrow_access(opcode).loads ? short_register(opcode, 2) : RISCV_ZERO;
    if (isa_bits(opcode, 6, 2) != 0) // c.mv and c.add
        return rd;
    return isa_bits(opcode, 12, 12) && rd != 0 ? RA : RISCV_ZERO; // c.jalr, or c.jr and c.ebreak
}

unsigned riscv_destination(uint32_t opcode, unsigned register_size)
{
    return riscv_is_compressed(opcode) ? compressed_destination(opcode, register_size)
                                       : full_destination(opcode);
}

bool riscv_atomic_result(uint32_t opcode, const uint64_t *loaded, uint64_t operand,
                         uint64_t *stored)
{
    *stored = operand;
    unsigned operation = isa_bits(opcode, 31, 27);
    if (operation == AMO_SWAP || operation == SHADOW_STACK_SWAP || operation == AMO_CAS)
        return true;
    if (!loaded)
        return false;
    unsigned width = 8u << isa_bits(opcode, 13, 12);
    // Extending both signs keeps their order as unsigned numbers too.
    int64_t a = (int64_t)isa_sign_extend(*loaded, width),
            b = (int64_t)isa_sign_extend(operand, width);
    switch (operation) {
    case AMO_ADD:
        *stored = *loaded + operand;
        return true;
    case AMO_XOR:
        *stored = *loaded ^ operand;
        return true;
    case AMO_OR:
        *stored = *loaded | operand;
        return true;
    case AMO_AND:
        *stored = *loaded & operand;
        return true;
    case AMO_MIN:
        *stored = a < b ? *loaded : operand;
        return true;
    case AMO_MAX:
        *stored = a > b ? *loaded : operand;
        return true;
    case AMO_MINU:
        *stored = (uint64_t)a < (uint64_t)b ? *loaded : operand;
        return true;
    case AMO_MAXU:
        *stored = (uint64_t)a > (uint64_t)b ? *loaded : operand;
        return true;
    default:
        return false;
    }
}

static void add_float_and_control_sources(uint32_t opcode, struct operand_list *list)
{
    enum {
        FROM_INTEGER = 0x1a,
        MOVE_INTEGER = 0x1e
    };
    uint32_t major = isa_bits(opcode, 6, 0), operation = isa_bits(opcode, 31, 27);
    bool is_fused = major == MADD || major == MSUB || major == NMSUB || major == NMADD;
    if (major == SYSTEM && isa_bits(opcode, 13, 12))
        operand_list_add(list, REGISTER_CONTROL + isa_bits(opcode, 31, 20));
    if (is_fused || (major == OP_FP && operation != FROM_INTEGER && operation != MOVE_INTEGER))
        operand_list_add(list, REGISTER_FLOAT + isa_bits(opcode, 19, 15));
    // In roots, conversions and moves, which have bit 3 set, the second field is no register.
    if (is_fused || (major == OP_FP && !(operation & 8)))
        operand_list_add(list, REGISTER_FLOAT + isa_bits(opcode, 24, 20));
    if (is_fused)
        operand_list_add(list, REGISTER_FLOAT + operation);
}

static void add_sources(uint32_t opcode, unsigned register_size, struct operand_list *list)
{
    for (uint32_t set = riscv_integer_sources(opcode, register_size) & ~1U; set; set &= set - 1)
        operand_list_add(list, REGISTER_INTEGER + (uint32_t)__builtin_ctz(set));
    struct riscv_access access = riscv_access_of(opcode, register_size);
    if (access.stores && !access.is_multiple && access.data != RISCV_ZERO)
        operand_list_add(list, access.data);
    add_float_and_control_sources(opcode, list);
}

static enum opcode_class classify(uint32_t opcode, unsigned register_size)
{
    unsigned major = isa_bits(opcode, 6, 0);
    if (riscv_access_of(opcode, register_size).is_multiple || pushes_or_pops(opcode))
        return OPCODE_UNUSUAL;
    if (riscv_is_compressed(opcode))
        return OPCODE_SCALAR;
    if (major == AMO)
        return OPCODE_ATOMIC;
    bool accesses_csr = major == SYSTEM && isa_bits(opcode, 13, 12);
    bool is_scalar = major < OP_V
                         ? major != CUSTOM_0 && major != CUSTOM_1
                         : major == BRANCH || major == JALR || major == JAL || accesses_csr;
    return is_scalar ? OPCODE_SCALAR : OPCODE_UNUSUAL;
}

static bool names_offloadable(struct text assembly)
{
    return (starts_in_any_case(assembly, "f") && !starts_in_any_case(assembly, "fence")) ||
           starts_in_any_case(assembly, "vf");
}

// cycle, time, instret and the performance counters, with their machine-mode and upper halves;
// and mip, which a timer sets.
static bool is_counter(uint32_t id)
{
    uint32_t first = (id - REGISTER_CONTROL) & ~0x9fU;
    return first == 0xb00 || first == 0xc00 || id == REGISTER_CONTROL + 0x344;
}

// `mret` leaves the core's lowest level in mstatus.MPP: user, or else machine.
static bool differ_by_levels(uint32_t opcode, uint32_t id, uint64_t a, uint64_t b)
{
    const uint64_t mpp = 3 << 11;
    return opcode == 0x30200073 && id == REGISTER_CONTROL + 0x300 && (a ^ b) == mpp &&
           (!(a & mpp) || !(b & mpp));
}

const struct isa_operands riscv_operands = {
    .sources = add_sources,
    .destination = riscv_destination,
    .classify = classify,
    .is_compressed = riscv_is_compressed,
    .only_writes_first = operands_always_write_first,
    .names_offloadable = names_offloadable,
    .is_counter = is_counter,
    .differ_by_levels = differ_by_levels,
    .has_only_explicit_effects = true,
};
