// The loads and stores of AArch64. SVE, SME, memory tags and the copy instructions are unknown.
#include "isa/accesses.h"
#include "isa/backend.h"

enum {
    SP_OR_ZERO = 31
};

static uint64_t base_of(const struct access_query *query, struct accesses *list)
{
    unsigned number = isa_bits(query->opcode, 9, 5);
    list->is_stack = number == SP_OR_ZERO;
    return query->before[number];
}

// The register in the five bits from `low` on.
static unsigned data_at(uint32_t word, unsigned low, bool is_store)
{
    unsigned number = isa_bits(word, low + 4, low);
    if (isa_bits(word, 26, 26))
        return REGISTER_VECTOR + number;
    return number != SP_OR_ZERO ? number : is_store ? ACCESS_ZERO : ACCESS_NO_REGISTER;
}

static void add(struct accesses *list, uint32_t word, bool is_store, uint64_t address,
                unsigned size)
{
    accesses_add(list, is_store, address, size, data_at(word, 0, is_store));
}

static void add_pair(struct accesses *list, uint32_t word, uint64_t address, unsigned size)
{
    bool is_store = !isa_bits(word, 22, 22);
    add(list, word, is_store, address, size);
    accesses_add(list, is_store, address + size, size, data_at(word, 10, is_store));
}

// These decoders return false for what they do not know.

static bool exclusive(const struct access_query *query, struct accesses *list)
{
    uint32_t word = query->opcode;
    unsigned size = 1U << isa_bits(word, 31, 30), status = isa_bits(word, 20, 16);
    bool is_ordered = isa_bits(word, 23, 23), is_store = !isa_bits(word, 22, 22);
    bool is_pair = isa_bits(word, 21, 21), is_cas = is_ordered && is_pair;
    bool may_fail = is_cas || (is_store && !is_ordered);
    if (isa_bits(word, 24, 24) || (is_pair && !is_cas && size < 4) ||
        (may_fail && status == SP_OR_ZERO))
        return false;
    uint64_t address = base_of(query, list);
    if (is_cas) {
        accesses_add(list, false, address, size, status);
        if ((query->before[status] ^ query->after[status]) << (64 - 8 * size) == 0)
            add(list, word, true, address, size);
    } else if (may_fail && query->after[status] != 0) {
        return true;
    } else if (is_pair) {
        add_pair(list, word, address, size);
    } else {
        add(list, word, is_store, address, size);
    }
    return true;
}

// ld1 to ld4 and their stores, each as one access.
static bool structures(const struct access_query *query, struct accesses *list)
{
    static const uint8_t registers[16] = {4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};
    uint32_t word = query->opcode;
    unsigned size = registers[isa_bits(word, 15, 12)] * (8U << isa_bits(word, 30, 30));
    if (isa_bits(word, 24, 24)) {
        unsigned scale = isa_bits(word, 15, 14);
        scale =
            scale == 3 ? isa_bits(word, 11, 10) : scale + (scale == 2 && isa_bits(word, 10, 10));
        size = ((isa_bits(word, 13, 13) << 1 | isa_bits(word, 21, 21)) + 1) << scale;
    }
    if (size == 0 || isa_bits(word, 31, 31))
        return false;
    accesses_add(list, !isa_bits(word, 22, 22), base_of(query, list), size, ACCESS_NO_REGISTER);
    return true;
}

static bool literal(const struct access_query *query, struct accesses *list)
{
    uint32_t word = query->opcode;
    unsigned form = isa_bits(word, 31, 30);
    list->is_literal = true;
    if (form < 3) // else a prefetch
        add(list, word, false, query->pc + isa_sign_extend(isa_bits(word, 23, 5) << 2, 21),
            4U << (isa_bits(word, 26, 26) ? form : form & 1));
    return true;
}

// ldapur and stlur.
static bool ordered_with_offset(const struct access_query *query, struct accesses *list)
{
    uint32_t word = query->opcode;
    if (word & 0x04200c00)
        return false;
    add(list, word, isa_bits(word, 23, 22) == 0,
        base_of(query, list) + isa_sign_extend(isa_bits(word, 20, 12), 9),
        1U << isa_bits(word, 31, 30));
    return true;
}

static bool pair(const struct access_query *query, struct accesses *list)
{
    uint32_t word = query->opcode;
    unsigned form = isa_bits(word, 31, 30);
    bool is_vector = isa_bits(word, 26, 26), is_after = isa_bits(word, 24, 23) == 1;
    if (form == 3 || (form == 1 && !is_vector && !isa_bits(word, 22, 22)))
        return false;
    unsigned size = 4U << (is_vector ? form : form / 2);
    uint64_t offset = is_after ? 0 : isa_sign_extend(isa_bits(word, 21, 15), 7) * size;
    add_pair(list, word, base_of(query, list) + offset, size);
    return true;
}

static bool atomic(const struct access_query *query, struct accesses *list)
{
    enum {
        SWAP = 8,
        LDAPR = 12
    };
    uint32_t word = query->opcode;
    unsigned operation = isa_bits(word, 15, 12), size = 1U << isa_bits(word, 31, 30);
    if (isa_bits(word, 26, 26) || (operation > SWAP && operation != LDAPR))
        return false;
    uint64_t address = base_of(query, list);
    add(list, word, false, address, size);
    if (operation != LDAPR)
        accesses_add(list, true, address, size,
                     operation == SWAP ? data_at(word, 16, true) : ACCESS_NO_REGISTER);
    return true;
}

static uint64_t register_offset(const struct access_query *query, unsigned scale)
{
    uint32_t word = query->opcode;
    unsigned number = isa_bits(word, 20, 16);
    uint64_t index = number == SP_OR_ZERO ? 0 : query->before[number];
    if (!isa_bits(word, 13, 13))
        index = isa_bits(word, 15, 15) ? isa_sign_extend(index, 32) : (uint32_t)index;
    return index << (isa_bits(word, 12, 12) ? scale : 0);
}

static bool single(const struct access_query *query, struct accesses *list)
{
    uint32_t word = query->opcode;
    unsigned operation = isa_bits(word, 23, 22), mode = isa_bits(word, 11, 10);
    bool is_vector = isa_bits(word, 26, 26);
    unsigned scale = isa_bits(word, 31, 30) + (is_vector && operation >= 2 ? 4 : 0);
    uint64_t offset;
    if (isa_bits(word, 24, 24))
        offset = (uint64_t)isa_bits(word, 21, 10) << scale;
    else if (!isa_bits(word, 21, 21))
        offset = mode == 1 ? 0 : isa_sign_extend(isa_bits(word, 20, 12), 9);
    else if (mode == 2)
        offset = register_offset(query, scale);
    else
        return mode == 0 && atomic(query, list);
    bool is_prefetch = !is_vector && scale == 3 && operation == 2;
    if (scale <= 4 && !is_prefetch)
        add(list, word, is_vector ? !(operation & 1) : operation == 0,
            base_of(query, list) + offset, 1U << scale);
    return scale <= 4;
}

static bool load_or_store(const struct access_query *query, struct accesses *list)
{
    uint32_t word = query->opcode;
    switch (isa_bits(word, 29, 28)) {
    case 0:
        return isa_bits(word, 26, 26) ? structures(query, list) : exclusive(query, list);
    case 1:
        return isa_bits(word, 24, 24) ? ordered_with_offset(query, list) : literal(query, list);
    case 2:
        return pair(query, list);
    default:
        return single(query, list);
    }
}

static void find(const struct access_query *query, struct accesses *list)
{
    uint32_t word = query->opcode;
    if ((word & 0x0a000000) == 0x08000000)
        list->is_unknown = !load_or_store(query, list);
    else // the memory instructions of SVE and SME; cache maintenance, such as "dc zva"
        list->is_unknown = (word & 0x9a000000) == 0x80000000 || (word & 0xfff80000) == 0xd5080000;
}

const struct isa_accesses aarch64_accesses = {.find = find};
