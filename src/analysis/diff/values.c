#include "analysis/diff/pair.h"
#include "formats/riscv/opcode.h"

#include <sys/param.h>

static bool is_access(const struct fact *effect)
{
    return effect->kind == EVENT_LOAD || effect->kind == EVENT_STORE;
}

static bool has_same_format(const struct pair *pair)
{
    return pair->lanes[0].side->facts->format == pair->lanes[1].side->facts->format;
}

static bool disagree(struct pair *pair, enum diff_field field, const struct fact *a,
                     const struct fact *b)
{
    static const struct fact none;
    pair->result.mismatch = (struct mismatch){field, {a ? *a : none, b ? *b : none}, false};
    return false;
}

static bool is_same_address(const struct pair *pair, const struct fact *a, const struct fact *b)
{
    return ((a->address ^ b->address) & (pair->lanes[0].side->address_mask | 1)) == 0 ||
           align_same_data(pair, a->address, b->address);
}

// A rounded number compares only with one that was rounded in the same way.
static bool have_values(const struct pair *pair, const struct fact *a, const struct fact *b)
{
    return a->flags & b->flags & HAS_VALUE &&
           (!((a->flags | b->flags) & IS_INEXACT) ||
            (a->flags & b->flags & IS_INEXACT && has_same_format(pair)));
}

static bool is_same_value(const struct pair *pair, const struct fact *a, const struct fact *b)
{
    if (a->value == b->value)
        return true;
    unsigned size = a->size && b->size ? MIN(a->size, b->size) : MAX(a->size, b->size);
    return low_bytes(a->value ^ b->value, size) == 0 || align_same_data(pair, a->value, b->value);
}

static size_t count_kind(struct record record, const struct fact *end, uint8_t kind)
{
    size_t count = 0;
    for (const struct fact *effect = record.instruction + 1; effect < end; effect++)
        count += effect->kind == kind;
    return count;
}

// The effect in `other` that stands for the same thing: of a register the last, and of accesses
// the one at the same address, or else in the same position among equally many.
static const struct fact *partner_of(const struct fact *effect, struct record own,
                                     struct record other)
{
    const struct fact *found = NULL;
    for (const struct fact *each = other.instruction + 1; each < other.end; each++) {
        if (each->kind == effect->kind &&
            (is_access(effect) ? each->address == effect->address
                               : each->register_id == effect->register_id))
            found = each;
    }
    if (found || !is_access(effect) ||
        count_kind(own, own.end, effect->kind) != count_kind(other, other.end, effect->kind))
        return found;
    size_t before = count_kind(own, effect, effect->kind);
    for (found = other.instruction + 1; found->kind != effect->kind || before-- > 0;)
        found++;
    return found;
}

static inline bool effects_agree(struct pair *pair, const struct fact *a, const struct fact *b)
{
    uint64_t *compared = pair->result.fields;
    enum diff_field field = FIELD_REGISTER;
    if (is_access(a)) {
        field = FIELD_DATA;
        if (a->flags & b->flags & HAS_ADDRESS) {
            compared[FIELD_ADDRESS]++;
            if (!is_same_address(pair, a, b))
                return disagree(pair, FIELD_ADDRESS, a, b);
        }
    } else if (a->kind == EVENT_TRAP) {
        // Other instruction sets have no numbering that simulators share.
        if (!side_is_riscv(pair->lanes[0].side) && !has_same_format(pair))
            return true;
        field = FIELD_TRAP_CAUSE;
    }
    if (!have_values(pair, a, b))
        return true;
    compared[field]++;
    return is_same_value(pair, a, b) ||
           (a->kind == EVENT_REGISTER_VALUE && map_get(&pair->taint.registers, a->register_id)) ||
           disagree(pair, field, a, b);
}

// Some cores log no result for a load, a multiplication or a coprocessor's instruction.
static bool is_quick(struct record record, unsigned register_size)
{
    enum {
        OP_IMM = 0x13,
        AUIPC = 0x17,
        OP = 0x33,
        LUI = 0x37,
        MULTIPLY = 1
    };
    uint32_t opcode = record.instruction->opcode, major = opcode & 0x77; // with the 32-bit forms
    if (!(record.instruction->flags & HAS_OPCODE))
        return false;
    if (riscv_is_compressed(opcode))
        return !riscv_access_of(opcode, register_size).loads;
    return major == OP_IMM || major == AUIPC || major == LUI ||
           (major == OP && opcode >> 25 != MULTIPLY);
}

// Whether the other run would have shown this effect if it had had it.
static bool is_missed(const struct pair *pair, const struct record records[2], size_t side,
                      const struct fact *effect)
{
    const struct lane *other = &pair->lanes[!side];
    unsigned supplies = other->side->facts->supplies;
    uint16_t flags = records[0].instruction->flags | records[1].instruction->flags;
    bool may_be_cut = records[!side].end == other->facts.items + other->facts.count;
    if (!side_is_riscv(other->side) || flags & IS_UNRETIRED || effect->flags & IS_LATE ||
        may_be_cut)
        return false;
    if (is_access(effect))
        return supplies & CONTENT_MEMORY && has_same_format(pair);
    if (effect->kind != EVENT_REGISTER_WRITE || effect->register_id >= REGISTER_VECTOR ||
        !(supplies & CONTENT_REGISTERS))
        return false;
    // Some traces show only the registers that change, or only those that were asked for.
    struct writer held = lane_writer(other, effect->register_id);
    if (!(held.flags & HAS_VALUE))
        return has_same_format(pair) &&
               other->side->facts->supplies == pair->lanes[side].side->facts->supplies;
    return low_bytes(held.value ^ effect->value, effect->size) != 0 &&
           (has_same_format(pair) || is_quick(records[side], side_register_size(other->side)));
}

// The usual case: both list the same effects in the same order.
static inline bool are_alike(const struct record records[2])
{
    const struct fact *a = records[0].instruction, *b = records[1].instruction;
    if (records[0].end - a != records[1].end - b)
        return false;
    for (a++, b++; a < records[0].end; a++, b++) {
        if (a->kind != b->kind || a->register_id != b->register_id || a->address != b->address)
            return false;
    }
    return true;
}

static bool all_effects_agree(struct pair *pair, const struct record records[2])
{
    if (are_alike(records)) {
        const struct fact *a = records[0].instruction + 1, *b = records[1].instruction + 1;
        while (a < records[0].end && effects_agree(pair, a, b))
            a++, b++;
        return a == records[0].end;
    }
    for (size_t side = 0; side < 2; side++) {
        struct record own = records[side];
        for (const struct fact *effect = own.instruction + 1; effect < own.end; effect++) {
            if (!is_access(effect) && partner_of(effect, own, own) != effect)
                continue; // the register is written again
            const struct fact *partner = partner_of(effect, own, records[!side]);
            if (partner && side == 0 && !effects_agree(pair, effect, partner))
                return false;
            if (!partner && is_missed(pair, records, side, effect))
                return disagree(pair, is_access(effect) ? FIELD_ADDRESS : FIELD_REGISTER,
                                side == 0 ? effect : NULL, side == 0 ? NULL : effect);
        }
    }
    return true;
}

// A result that is the same in both runs is clean, whatever it was made from.
static void spread_taint(struct pair *pair, const struct record records[2], bool is_derived)
{
    for (size_t side = 0; side < 2; side++) {
        struct record own = records[side];
        for (const struct fact *effect = own.instruction + 1; effect < own.end; effect++) {
            const struct fact *partner =
                is_derived ? partner_of(effect, own, records[!side]) : NULL;
            bool is_same = partner && have_values(pair, effect, partner) &&
                           effect->address == partner->address &&
                           is_same_value(pair, effect, partner);
            if (!taint_mark(&pair->taint, effect, is_derived && !is_same))
                pair->lanes[side].side->failed = true;
        }
    }
}

static bool opcodes_agree(struct pair *pair, const struct fact *a, const struct fact *b)
{
    if (!(a->flags & b->flags & HAS_OPCODE))
        return true;
    // Some cores log a compressed instruction in its expanded form.
    if (a->opcode != b->opcode && !has_same_format(pair) && side_is_riscv(pair->lanes[0].side) &&
        riscv_is_compressed(a->opcode) != riscv_is_compressed(b->opcode))
        return true;
    pair->result.fields[FIELD_OPCODE]++;
    return a->opcode == b->opcode || disagree(pair, FIELD_OPCODE, a, b);
}

bool values_agree(struct pair *pair, const struct record records[2])
{
    if (!opcodes_agree(pair, records[0].instruction, records[1].instruction))
        return false;
    bool agree = all_effects_agree(pair, records);
    if (!pair->diff->options.ignores_counters) {
        if (!agree)
            pair->result.mismatch.reads_counter = taint_reaches(pair, records);
        return agree;
    }
    bool is_derived = taint_reaches(pair, records);
    pair->result.derived += is_derived && !agree;
    spread_taint(pair, records, is_derived);
    return agree || is_derived;
}
