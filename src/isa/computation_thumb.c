// The section names are those of the Armv7-M reference manual's chapter on the encoding.
#include "isa/backend.h"
#include "isa/computation.h"

enum {
    WORD = 4,
    COMPARES = 0xfe, // in place of an operation: only the flags change
    SPOILS = 0xff,
};

// An instruction while it is decoded.
struct decoding {
    struct computation result;
    uint32_t pc;
    uint32_t first, second; // halfwords
};

static void spoil(struct decoding *at, unsigned number)
{
    at->result.spoiled |= number == THUMB_PC ? 0 : register_bit(number);
}

static void spoil_all(struct decoding *at)
{
    at->result.spoiled = UINT64_MAX;
}

// The PC as most instructions read it.
static uint32_t aligned_pc(const struct decoding *at)
{
    return (at->pc + 4) & ~3U;
}

// NULL if nothing is assigned.
static struct assignment *assign(struct decoding *at, unsigned operation, unsigned result,
                                 unsigned left, unsigned right, uint32_t constant)
{
    if (operation == COMPARES)
        return NULL;
    if (operation == SPOILS || left == THUMB_PC || right == THUMB_PC) {
        spoil(at, result);
        return NULL;
    }
    struct assignment *added =
        computation_add(&at->result, operation, result, left, right, constant);
    added->right_mask = operation >= OPERATION_SHIFT_LEFT ? UINT8_MAX : 0;
    return added;
}

static void begin_access(struct decoding *at, bool is_load, unsigned base, int32_t offset)
{
    bool is_literal = base == THUMB_PC;
    at->result.access = (struct computed_access){
        .is_known = true,
        .has_offset = true,
        .base = (uint8_t)(is_literal ? NO_REGISTER : base),
        .offset = (int64_t)offset + (is_literal ? aligned_pc(at) : 0),
        .is_load = is_load,
    };
}

static void transfer_one(struct decoding *at, bool is_load, unsigned base, int32_t offset,
                         unsigned data)
{
    begin_access(at, is_load, base, offset);
    computation_transfer(&at->result, data);
}

// An access with an offset that may be applied before or after it, and written back.
static void begin_indexed(struct decoding *at, unsigned base, int32_t offset, bool is_before,
                          bool writes_back)
{
    begin_access(at, isa_bits(at->first, 4, 4), base, is_before ? offset : 0);
    if (writes_back)
        computation_set(&at->result, base, base, (uint32_t)offset);
}

static void transfer_list(struct decoding *at, bool is_load, unsigned base, uint32_t list,
                          bool is_up, bool writes_back)
{
    int32_t bytes = WORD * __builtin_popcount(list);
    begin_access(at, is_load, base, is_up ? 0 : -bytes);
    for (; list; list &= list - 1)
        computation_transfer(&at->result, (unsigned)__builtin_ctz(list));
    if (writes_back)
        computation_set(&at->result, base, base, (uint32_t)(is_up ? bytes : -bytes));
}

// Shift (immediate), add, subtract, move and compare.
static void narrow_basic(struct decoding *at)
{
    uint32_t half = at->first;
    unsigned low = isa_bits(half, 2, 0), source = isa_bits(half, 5, 3),
             high = isa_bits(half, 10, 8);
    unsigned group = isa_bits(half, 13, 11), amount = isa_bits(half, 10, 6);
    unsigned third = isa_bits(half, 8, 6);
    if (group < 3) {
        assign(at, OPERATION_SHIFT_LEFT + group, low, source, NO_REGISTER,
               amount == 0 && group > 0 ? 32 : amount);
    } else if (group == 3) {
        bool has_constant = isa_bits(half, 10, 10);
        assign(at, isa_bits(half, 9, 9) ? OPERATION_SUBTRACT : OPERATION_ADD, low, source,
               has_constant ? NO_REGISTER : third, has_constant ? third : 0);
    } else {
        static const uint8_t operations[] = {OPERATION_ADD, COMPARES, OPERATION_ADD,
                                             OPERATION_SUBTRACT};
        assign(at, operations[group - 4], high, group == 4 ? NO_REGISTER : high, NO_REGISTER,
               isa_bits(half, 7, 0));
    }
}

// Data processing; special data instructions, and branch and exchange.
static void narrow_registers(struct decoding *at)
{
    static const uint8_t operations[] = {OPERATION_AND,
                                         OPERATION_XOR,
                                         OPERATION_SHIFT_LEFT,
                                         OPERATION_SHIFT_RIGHT,
                                         OPERATION_SHIFT_SIGNED,
                                         SPOILS,
                                         SPOILS,
                                         SPOILS,
                                         COMPARES,
                                         OPERATION_SUBTRACT,
                                         COMPARES,
                                         COMPARES,
                                         OPERATION_OR,
                                         OPERATION_MULTIPLY,
                                         OPERATION_AND_NOT,
                                         OPERATION_OR_NOT};
    uint32_t half = at->first;
    unsigned result = isa_bits(half, 2, 0), function = isa_bits(half, 9, 6);
    if (!isa_bits(half, 10, 10)) {
        bool is_unary = function == 9 || function == 15; // rsb, mvn
        assign(at, operations[function], result, is_unary ? NO_REGISTER : result,
               isa_bits(half, 5, 3), 0);
        return;
    }
    unsigned source = isa_bits(half, 6, 3), group = function >> 2;
    result |= isa_bits(half, 7, 7) << 3;
    if (group == 3 && isa_bits(half, 2, 2)) // to the other security state
        spoil_all(at);
    else if (group == 3 && isa_bits(half, 7, 7))
        computation_set(&at->result, THUMB_LR, NO_REGISTER, at->pc + 3);
    else if (group == 3)
        assign(at, OPERATION_ADD, THUMB_PC, source, NO_REGISTER, 0);
    else if (group != 1 && result != THUMB_PC)
        assign(at, OPERATION_ADD, result, group == 0 ? result : NO_REGISTER,
               source == THUMB_PC ? NO_REGISTER : source, source == THUMB_PC ? at->pc + 4 : 0);
}

static void narrow_miscellaneous(struct decoding *at)
{
    uint32_t half = at->first;
    unsigned group = isa_bits(half, 11, 8), low = isa_bits(half, 2, 0);
    bool is_pop = isa_bits(half, 11, 11), is_second = isa_bits(half, 7, 7);
    if (group == 0)
        assign(at, is_second ? OPERATION_SUBTRACT : OPERATION_ADD, THUMB_SP, THUMB_SP, NO_REGISTER,
               WORD * isa_bits(half, 6, 0));
    else if (group == 2 && is_second) // uxth, uxtb
        assign(at, OPERATION_AND, low, isa_bits(half, 5, 3), NO_REGISTER,
               isa_bits(half, 6, 6) ? UINT8_MAX : UINT16_MAX);
    else if (group == 2 || group == 10) // sxth, sxtb, rev
        spoil(at, low);
    else if ((group & 6) == 4)
        transfer_list(at, is_pop, THUMB_SP,
                      isa_bits(half, 7, 0) | (group & 1) << (is_pop ? THUMB_PC : THUMB_LR), is_pop,
                      true);
    else if (group == 14) // QEMU answers semihosting's bkpt in r0
        spoil(at, 0);
    else if (group == 15 && isa_bits(half, 3, 0))
        at->result.guards = (uint8_t)(4 - __builtin_ctz(half));
}

static void narrow(struct decoding *at)
{
    uint32_t half = at->first, byte = isa_bits(half, 7, 0);
    unsigned low = isa_bits(half, 2, 0), base = isa_bits(half, 5, 3), high = isa_bits(half, 10, 8);
    unsigned group = isa_bits(half, 15, 12);
    bool is_load = isa_bits(half, 11, 11);
    if (group < 4) {
        narrow_basic(at);
    } else if (group == 4 && !is_load) {
        narrow_registers(at);
    } else if (group == 4 || group == 9) {
        transfer_one(at, is_load, group == 4 ? THUMB_PC : THUMB_SP, (int32_t)(WORD * byte), high);
        at->result.access.is_literal_word = group == 4;
    } else if (group == 5) {
        transfer_one(at, isa_bits(half, 11, 9) >= 3, base, 0, low);
        at->result.access.has_offset = false;
        at->result.access.is_signed = isa_bits(half, 10, 9) == 3;
    } else if (group <= 8) {
        unsigned size = group == 6 ? WORD : group == 7 ? 1 : 2;
        transfer_one(at, is_load, base, (int32_t)(size * isa_bits(half, 10, 6)), low);
    } else if (group == 10) {
        computation_set(&at->result, high, is_load ? THUMB_SP : NO_REGISTER,
                        WORD * byte + (is_load ? 0 : aligned_pc(at)));
    } else if (group == 11) {
        narrow_miscellaneous(at);
    } else if (group == 12) {
        transfer_list(at, is_load, high, byte, true, !is_load || !(byte >> high & 1));
    }
}

// With a modified immediate, or a shifted register.
static struct assignment *data_processing(struct decoding *at, unsigned right, uint32_t constant)
{
    static const uint8_t operations[] = {OPERATION_AND,
                                         OPERATION_AND_NOT,
                                         OPERATION_OR,
                                         OPERATION_OR_NOT,
                                         OPERATION_XOR,
                                         SPOILS,
                                         SPOILS,
                                         SPOILS,
                                         OPERATION_ADD,
                                         SPOILS,
                                         SPOILS,
                                         SPOILS,
                                         SPOILS,
                                         OPERATION_SUBTRACT,
                                         OPERATION_SUBTRACT_FROM,
                                         SPOILS};
    unsigned result = isa_bits(at->second, 11, 8), left = isa_bits(at->first, 3, 0);
    return assign(at, result == THUMB_PC ? COMPARES : operations[isa_bits(at->first, 8, 5)], result,
                  left == THUMB_PC ? NO_REGISTER : left, right, constant);
}

static void shifted_register(struct decoding *at)
{
    unsigned right = isa_bits(at->second, 3, 0), type = isa_bits(at->second, 5, 4);
    unsigned amount = isa_bits(at->second, 14, 12) << 2 | isa_bits(at->second, 7, 6);
    bool sets_flags = isa_bits(at->first, 4, 4);
    if (isa_bits(at->second, 15, 15) || (sets_flags && (right == THUMB_SP || right == THUMB_PC))) {
        spoil_all(at); // Armv8.1-M's selects and long shifts
        return;
    }
    struct assignment *added = data_processing(at, type == 3 ? THUMB_PC : right, 0);
    if (added) {
        added->shift = (uint8_t)(OPERATION_SHIFT_LEFT + type);
        added->amount = (uint8_t)(amount == 0 && type > 0 ? 32 : amount);
    }
}

static uint32_t modified_immediate(uint32_t bits)
{
    static const uint32_t spreads[] = {1, 0x00010001, 0x01000100, 0x01010101};
    return bits < 0x400 ? (bits & 0xff) * spreads[bits >> 8]
                        : (0x80 | (bits & 0x7f)) << (32 - (bits >> 7));
}

static void with_immediate(struct decoding *at)
{
    unsigned result = isa_bits(at->second, 11, 8), left = isa_bits(at->first, 3, 0);
    unsigned function = isa_bits(at->first, 8, 4);
    uint32_t bits = isa_bits(at->first, 10, 10) << 11 | isa_bits(at->second, 14, 12) << 8 |
                    isa_bits(at->second, 7, 0);
    if (!isa_bits(at->first, 9, 9))
        data_processing(at, NO_REGISTER, modified_immediate(bits));
    else if (function == 0 || function == 10) // addw, subw, adr
        computation_set(&at->result, result, left == THUMB_PC ? NO_REGISTER : left,
                        (left == THUMB_PC ? aligned_pc(at) : 0) + (function ? -bits : bits));
    else if (function == 4 || function == 12) // movw, movt
        assign(at, function == 4 ? OPERATION_ADD : OPERATION_SET_TOP, result,
               function == 4 ? NO_REGISTER : result, NO_REGISTER, left << 12 | bits);
    else
        spoil(at, result);
}

static void branch_or_control(struct decoding *at)
{
    unsigned number = isa_bits(at->second, 7, 0), result = isa_bits(at->second, 11, 8);
    unsigned special = number == 8    ? CORTEX_M_MSP
                       : number == 9  ? CORTEX_M_PSP
                       : number == 20 ? CORTEX_M_CONTROL
                                      : NO_REGISTER;
    bool is_control = (at->second & 0x5000) == 0;
    bool writes = is_control && (at->first & 0xffe0) == 0xf380;
    bool reads = is_control && (at->first & 0xffe0) == 0xf3e0;
    at->result.uses_special = (reads || writes) && special != NO_REGISTER;
    if ((at->second & 0x5000) == 0x5000)
        computation_set(&at->result, THUMB_LR, NO_REGISTER, at->pc + 5);
    else if (isa_bits(at->second, 14, 14)) // blx, and Armv8.1-M's loops
        spoil(at, THUMB_LR);
    else if (writes)
        assign(at, OPERATION_ADD, special, isa_bits(at->first, 3, 0), NO_REGISTER, 0);
    else if (reads)
        assign(at, special == NO_REGISTER ? SPOILS : OPERATION_ADD, result, special, NO_REGISTER,
               0);
}

// Load/store dual or exclusive, table branch.
static void dual(struct decoding *at)
{
    bool is_before = isa_bits(at->first, 8, 8), is_up = isa_bits(at->first, 7, 7);
    bool writes_back = isa_bits(at->first, 5, 5), is_load = isa_bits(at->first, 4, 4);
    unsigned base = isa_bits(at->first, 3, 0), data = isa_bits(at->second, 15, 12);
    unsigned other = isa_bits(at->second, 11, 8);
    int32_t offset = (int32_t)(WORD * isa_bits(at->second, 7, 0));
    if (base == THUMB_PC && writes_back) { // sg
        spoil_all(at);
    } else if (is_before || writes_back) {
        begin_indexed(at, base, is_up ? offset : -offset, is_before, writes_back);
        computation_transfer(&at->result, data);
        computation_transfer(&at->result, other);
    } else if (is_load && data != THUMB_PC) {
        transfer_one(at, true, base, is_up ? 0 : offset, data);
        spoil(at, other);
    } else if (!is_load) {
        spoil(at, is_up ? isa_bits(at->second, 3, 0) : other);
    }
}

static void single(struct decoding *at)
{
    unsigned base = isa_bits(at->first, 3, 0), data = isa_bits(at->second, 15, 12);
    bool is_wide_offset = isa_bits(at->first, 7, 7);
    int32_t twelve = (int32_t)isa_bits(at->second, 11, 0), eight = twelve & 0xff;
    if (data == THUMB_PC && isa_bits(at->first, 6, 5) < 2) // a preload
        return;
    if (base == THUMB_PC || is_wide_offset) {
        begin_indexed(at, base, is_wide_offset ? twelve : -twelve, true, false);
    } else {
        begin_indexed(at, base, isa_bits(at->second, 9, 9) ? eight : -eight,
                      isa_bits(at->second, 10, 10), (at->second & 0x900) == 0x900);
        at->result.access.has_offset = isa_bits(at->second, 11, 11);
    }
    at->result.access.is_signed = isa_bits(at->first, 8, 8);
    at->result.access.is_literal_word = base == THUMB_PC && isa_bits(at->first, 6, 4) == 5;
    computation_transfer(&at->result, data);
}

static void floating_point(struct decoding *at)
{
    unsigned base = isa_bits(at->first, 3, 0), data = isa_bits(at->second, 15, 12);
    bool is_to_core = isa_bits(at->first, 4, 4), is_up = isa_bits(at->first, 7, 7);
    int32_t offset = (int32_t)(WORD * isa_bits(at->second, 7, 0));
    at->result.uses_floats = true;
    if (isa_bits(at->second, 11, 9) != 5 || (at->first & 0xffe0) == 0xec20) {
        spoil_all(at);                           // Helium, other coprocessors, vlldm and vlstm
    } else if ((at->first & 0x0fe0) == 0x0c40) { // a move of two registers
        spoil(at, is_to_core ? data : THUMB_PC);
        spoil(at, is_to_core ? base : THUMB_PC);
    } else if (!isa_bits(at->first, 9, 9)) {
        begin_indexed(at, base, is_up ? offset : -offset, isa_bits(at->first, 8, 8),
                      isa_bits(at->first, 5, 5));
    } else if (is_to_core && isa_bits(at->second, 4, 4)) {
        spoil(at, data);
    }
}

// Data processing (register), multiply and divide.
static void wide_registers(struct decoding *at)
{
    unsigned result = isa_bits(at->second, 11, 8), other = isa_bits(at->second, 15, 12);
    unsigned function = isa_bits(at->first, 8, 4), operation = SPOILS;
    if ((at->second & 0xf0f0) == 0xf000 && (function < 6 || function == 16))
        operation = function == 16 ? OPERATION_MULTIPLY : OPERATION_SHIFT_LEFT + function / 2;
    assign(at, operation, result, isa_bits(at->first, 3, 0), isa_bits(at->second, 3, 0), 0);
    spoil(at, function >= 24 ? other : THUMB_PC);
}

static void wide(struct decoding *at)
{
    uint32_t first = at->first;
    if ((first & 0xfe40) == 0xe800 && isa_bits(first, 3, 0) == THUMB_PC) // clrm
        spoil_all(at);
    else if ((first & 0xfe40) == 0xe800)
        transfer_list(at, isa_bits(first, 4, 4), isa_bits(first, 3, 0), at->second,
                      isa_bits(first, 7, 7), isa_bits(first, 5, 5));
    else if ((first & 0xfe00) == 0xe800)
        dual(at);
    else if ((first & 0xfe00) == 0xea00)
        shifted_register(at);
    else if ((first & 0xec00) == 0xec00)
        floating_point(at);
    else if ((first & 0xf800) == 0xf000)
        (isa_bits(at->second, 15, 15) ? branch_or_control : with_immediate)(at);
    else
        (isa_bits(first, 9, 9) ? wide_registers : single)(at);
}

struct computation thumb_computation(uint64_t pc, uint32_t opcode)
{
    struct decoding at = {.pc = (uint32_t)pc, .first = (uint16_t)opcode, .second = opcode >> 16};
    (at.first < 0xe800 ? narrow : wide)(&at);
    return at.result;
}
