// The loads and stores of A32 and Thumb, and the conditions that suppress them.
#include "isa/accesses.h"
#include "isa/backend.h"

enum {
    SP = 13,
    LR = 14,
    PC = 15,
    ALWAYS = 14,
    WORD = 4,
};

// An instruction while it is decoded.
struct transfer {
    const struct access_query *query;
    struct accesses *list;
    bool is_store;
};

static uint32_t value_of(const struct transfer *transfer, unsigned number)
{
    const struct access_query *query = transfer->query;
    return (uint32_t)(number == PC ? query->pc + (query->is_thumb ? 4 : 8) : query->before[number]);
}

static uint32_t base_of(const struct transfer *transfer, unsigned number)
{
    transfer->list->is_literal = number == PC;
    transfer->list->is_stack = number == SP;
    return value_of(transfer, number) & (number == PC ? ~3U : ~0U);
}

static uint32_t indexed(uint32_t base, bool is_before, bool is_up, uint32_t offset)
{
    return !is_before ? base : is_up ? base + offset : base - offset;
}

static void add(const struct transfer *transfer, uint32_t address, unsigned size, unsigned data)
{
    accesses_add(transfer->list, transfer->is_store, address, size,
                 data == PC ? ACCESS_NO_REGISTER : data);
}

static void add_pair(const struct transfer *transfer, uint32_t address, unsigned low, unsigned high)
{
    add(transfer, address, WORD, low);
    add(transfer, address + WORD, WORD, high);
}

static void add_multiple(const struct transfer *transfer, unsigned base, uint32_t registers,
                         bool is_before, bool is_up)
{
    uint32_t address = base_of(transfer, base) + (is_before == is_up ? WORD : 0);
    address -= is_up ? 0 : WORD * (unsigned)__builtin_popcount(registers);
    for (; registers; registers &= registers - 1, address += WORD)
        add(transfer, address, WORD, (unsigned)__builtin_ctz(registers));
}

static bool exclusive_failed(const struct transfer *transfer, unsigned status)
{
    return transfer->is_store && transfer->query->after[status] != 0;
}

// vldr, vstr, vldm and vstm, which Thumb encodes as A32 does.
static void coprocessor(struct transfer *transfer, uint32_t word)
{
    bool is_before = isa_bits(word, 24, 24), is_up = isa_bits(word, 23, 23);
    bool writes_back = isa_bits(word, 21, 21), is_double = isa_bits(word, 8, 8);
    bool is_single_register = is_before && !writes_back;
    if (!is_before && !is_up && !writes_back) // a move between registers
        return;
    unsigned size = is_double ? 8 : WORD, bytes = WORD * isa_bits(word, 7, 0);
    unsigned count = is_single_register ? 1 : bytes / size;
    unsigned first = is_double ? isa_bits(word, 22, 22) << 4 | isa_bits(word, 15, 12)
                               : isa_bits(word, 15, 12) << 1 | isa_bits(word, 22, 22);
    if (isa_bits(word, 11, 9) != 5 || first + count > 32 ||
        (!is_single_register && (is_before == is_up || isa_bits(word, 19, 16) == PC))) {
        transfer->list->is_unknown = true;
        return;
    }
    transfer->is_store = !isa_bits(word, 20, 20);
    uint32_t address = indexed(base_of(transfer, isa_bits(word, 19, 16)), is_before, is_up, bytes);
    for (unsigned i = 0; i < count; i++)
        add(transfer, address + i * size, size, REGISTER_FLOAT + (is_double ? 32 : 0) + first + i);
}

static void thumb_narrow(struct transfer *transfer, uint32_t half)
{
    unsigned low = isa_bits(half, 2, 0), base = isa_bits(half, 5, 3), high = isa_bits(half, 10, 8);
    unsigned group = isa_bits(half, 15, 12), byte = isa_bits(half, 7, 0);
    transfer->is_store = !isa_bits(half, 11, 11);
    if (isa_bits(half, 15, 11) == 9 || group == 9) {
        add(transfer, base_of(transfer, group == 9 ? SP : PC) + WORD * byte, WORD, high);
    } else if (group == 5) {
        static const uint8_t sizes[] = {4, 2, 1, 1, 4, 2, 1, 2};
        transfer->is_store = isa_bits(half, 11, 9) < 3;
        add(transfer, base_of(transfer, base) + value_of(transfer, isa_bits(half, 8, 6)),
            sizes[isa_bits(half, 11, 9)], low);
    } else if (group >= 6 && group <= 8) {
        unsigned size = group == 6 ? WORD : group == 7 ? 1 : 2;
        add(transfer, base_of(transfer, base) + size * isa_bits(half, 10, 6), size, low);
    } else if (group == 12) {
        add_multiple(transfer, high, byte, false, true);
    } else if ((half & 0xf600) == 0xb400) { // push, pop
        bool is_push = transfer->is_store;
        add_multiple(transfer, SP, byte | isa_bits(half, 8, 8) << (is_push ? LR : PC), is_push,
                     !is_push);
    }
}

// Table branches, and the exclusive and ordered accesses that have no offset.
static void thumb_exclusive(struct transfer *transfer, unsigned base, uint32_t second)
{
    unsigned operation = isa_bits(second, 7, 4), last = isa_bits(second, 3, 0);
    unsigned size = 1U << (operation & 3), data = isa_bits(second, 15, 12);
    if (operation < 2 && !transfer->is_store)
        add(transfer, value_of(transfer, base) + size * value_of(transfer, last), size, PC);
    else if (operation < 4 || operation == 6 || operation == 11)
        transfer->list->is_unknown = true;
    else if (operation & 4 && exclusive_failed(transfer, last))
        return;
    else if (size == 8)
        add_pair(transfer, base_of(transfer, base), data, isa_bits(second, 11, 8));
    else
        add(transfer, base_of(transfer, base), size, data);
}

static void thumb_dual(struct transfer *transfer, uint32_t first, uint32_t second)
{
    bool is_before = isa_bits(first, 8, 8), is_up = isa_bits(first, 7, 7);
    bool writes_back = isa_bits(first, 5, 5);
    unsigned base = isa_bits(first, 3, 0), data = isa_bits(second, 15, 12);
    unsigned other = isa_bits(second, 11, 8), offset = WORD * isa_bits(second, 7, 0);
    if (base == PC && writes_back) // sg
        return;
    if (is_before || writes_back)
        add_pair(transfer, indexed(base_of(transfer, base), is_before, is_up, offset), data, other);
    else if (is_up)
        thumb_exclusive(transfer, base, second);
    else if (data != PC && !exclusive_failed(transfer, other)) // with the PC it is tt
        add(transfer, base_of(transfer, base) + offset, WORD, data);
}

static void thumb_single(struct transfer *transfer, uint32_t first, uint32_t second)
{
    unsigned base = isa_bits(first, 3, 0), data = isa_bits(second, 15, 12);
    unsigned size = 1U << isa_bits(first, 6, 5);
    bool is_wide_offset = isa_bits(first, 7, 7);
    if (size > WORD || (transfer->is_store && isa_bits(first, 8, 8))) { // Neon's structures
        transfer->list->is_unknown = true;
        return;
    }
    if (data == PC && size < WORD) // a preload
        return;
    uint32_t address = base_of(transfer, base);
    if (base == PC || is_wide_offset)
        address = indexed(address, true, is_wide_offset, isa_bits(second, 11, 0));
    else if (isa_bits(second, 11, 11))
        address = indexed(address, isa_bits(second, 10, 10), isa_bits(second, 9, 9),
                          isa_bits(second, 7, 0));
    else
        address += value_of(transfer, isa_bits(second, 3, 0)) << isa_bits(second, 5, 4);
    add(transfer, address, size, data);
}

static void thumb_wide(struct transfer *transfer, uint32_t first, uint32_t second)
{
    transfer->is_store = !isa_bits(first, 4, 4);
    if ((first & 0xfe40) == 0xe800) {
        bool is_before = isa_bits(first, 8, 8), is_up = isa_bits(first, 7, 7);
        if (is_before == is_up) // srs, rfe
            transfer->list->is_unknown = true;
        else if (isa_bits(first, 3, 0) != PC) // with the PC it is clrm
            add_multiple(transfer, isa_bits(first, 3, 0), second, is_before, is_up);
    } else if ((first & 0xfe40) == 0xe840) {
        thumb_dual(transfer, first, second);
    } else if ((first & 0xfe00) == 0xf800) {
        thumb_single(transfer, first, second);
    } else if ((first & 0xfe00) == 0xec00) {
        coprocessor(transfer, first << 16 | second);
    } else if ((first & 0xfe00) == 0xfc00) { // Helium, and other coprocessors
        transfer->list->is_unknown = true;
    }
}

static uint32_t a32_address(const struct transfer *transfer, uint32_t word, uint32_t offset,
                            bool is_register_offset)
{
    uint32_t base = base_of(transfer, isa_bits(word, 19, 16));
    transfer->list->is_literal &= !is_register_offset;
    return indexed(base, isa_bits(word, 24, 24), isa_bits(word, 23, 23), offset);
}

static void a32_single(struct transfer *transfer, uint32_t word)
{
    bool is_register_offset = isa_bits(word, 25, 25);
    uint32_t offset = isa_bits(word, 11, 0);
    if (is_register_offset) {
        uint32_t index = value_of(transfer, isa_bits(word, 3, 0));
        unsigned type = isa_bits(word, 6, 5), shift = isa_bits(word, 11, 7);
        if (type == 3 || (type != 0 && shift == 0)) { // a rotation, or a shift by 32
            transfer->list->is_unknown = true;
            return;
        }
        offset = type == 0   ? index << shift
                 : type == 1 ? index >> shift
                             : (uint32_t)((int32_t)index >> shift);
    }
    add(transfer, a32_address(transfer, word, offset, is_register_offset),
        isa_bits(word, 22, 22) ? 1 : WORD, isa_bits(word, 15, 12));
}

// Halfwords, signed bytes and pairs.
static void a32_extra(struct transfer *transfer, uint32_t word)
{
    bool is_register_offset = !isa_bits(word, 22, 22);
    unsigned form = isa_bits(word, 6, 5), data = isa_bits(word, 15, 12);
    uint32_t offset = is_register_offset ? value_of(transfer, isa_bits(word, 3, 0))
                                         : isa_bits(word, 11, 8) << 4 | isa_bits(word, 3, 0);
    uint32_t address = a32_address(transfer, word, offset, is_register_offset);
    if (transfer->is_store && form > 1) {
        transfer->is_store = form == 3;
        add_pair(transfer, address, data, data | 1);
    } else {
        add(transfer, address, form == 2 ? 1 : 2, data);
    }
}

static void a32_exclusive(struct transfer *transfer, uint32_t word)
{
    static const uint8_t sizes[] = {4, 8, 1, 2};
    unsigned size = sizes[isa_bits(word, 22, 21)];
    unsigned data = transfer->is_store ? isa_bits(word, 3, 0) : isa_bits(word, 15, 12);
    uint32_t address = base_of(transfer, isa_bits(word, 19, 16));
    if (!isa_bits(word, 23, 23)) // swp
        transfer->list->is_unknown = true;
    else if (isa_bits(word, 9, 9) && exclusive_failed(transfer, isa_bits(word, 15, 12)))
        return;
    else if (size == 8)
        add_pair(transfer, address, data, data | 1);
    else
        add(transfer, address, size, data);
}

static void a32(struct transfer *transfer, uint32_t word)
{
    unsigned group = isa_bits(word, 27, 25);
    transfer->is_store = !isa_bits(word, 20, 20);
    if (isa_bits(word, 31, 28) > ALWAYS) {
        transfer->list->is_unknown = isa_bits(word, 27, 24) == 4 || group == 4 || group == 6;
    } else if (group == 2 || (group == 3 && !isa_bits(word, 4, 4))) {
        a32_single(transfer, word);
    } else if (group == 0 && (word & 0x90) == 0x90) {
        if (isa_bits(word, 6, 5) != 0)
            a32_extra(transfer, word);
        else if (isa_bits(word, 24, 24))
            a32_exclusive(transfer, word);
    } else if (group == 4) {
        add_multiple(transfer, isa_bits(word, 19, 16), isa_bits(word, 15, 0),
                     isa_bits(word, 24, 24), isa_bits(word, 23, 23));
        // With "^", the registers are another mode's.
        for (size_t i = 0; isa_bits(word, 22, 22) && i < transfer->list->count; i++)
            transfer->list->items[i].data = ACCESS_NO_REGISTER;
    } else if (group == 6) {
        coprocessor(transfer, word);
    }
}

static void find(const struct access_query *query, struct accesses *list)
{
    struct transfer transfer = {query, list, false};
    uint32_t first = isa_bits(query->opcode, 15, 0);
    if (!query->is_thumb)
        a32(&transfer, query->opcode);
    else if (first < 0xe800)
        thumb_narrow(&transfer, first);
    else
        thumb_wide(&transfer, first, isa_bits(query->opcode, 31, 16));
}

static bool condition_holds(unsigned condition, uint32_t flags)
{
    bool n = isa_bits(flags, 31, 31), z = isa_bits(flags, 30, 30);
    bool c = isa_bits(flags, 29, 29), v = isa_bits(flags, 28, 28);
    const bool holds[] = {z, c, n, v, c && !z, n == v, !z && n == v};
    return condition >= ALWAYS || holds[condition / 2] != (condition & 1);
}

static bool is_skipped(uint32_t opcode, bool thumb, uint32_t flags)
{
    if (!thumb)
        return isa_bits(opcode, 27, 24) != 0xa && !condition_holds(isa_bits(opcode, 31, 28), flags);
    // The status register has the state of an IT block in two pieces. bkpt ignores it.
    bool is_in_block = isa_bits(flags, 11, 10) || isa_bits(flags, 26, 25);
    return is_in_block && isa_bits(opcode, 15, 8) != 0xbe &&
           !condition_holds(isa_bits(flags, 15, 12), flags);
}

const struct isa_accesses arm_accesses = {find, is_skipped};
