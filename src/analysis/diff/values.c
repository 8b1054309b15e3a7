// Compares the opcodes, privilege levels and effects of two instructions at the same PC.
#include "analysis/diff/pair.h"
#include "isa/operands.h"

#include <sys/param.h>

static bool disagree(struct pair *pair, enum diff_field field, const struct diff_event *a,
                     const struct diff_event *b)
{
    static const struct diff_event none;
    pair->result.mismatch = (struct mismatch){field, {a ? *a : none, b ? *b : none}, false};
    return false;
}

static bool is_same_address(const struct pair *pair, const struct diff_event *a,
                            const struct diff_event *b)
{
    return ((a->address ^ b->address) & (pair->queues[0].side->address_mask | 1)) == 0 ||
           align_same_data(pair, a->address, b->address);
}

// A rounded number compares only with one that was rounded in the same way.
static bool have_values(const struct pair *pair, const struct diff_event *a,
                        const struct diff_event *b)
{
    return a->flags & b->flags & HAS_VALUE &&
           (!((a->flags | b->flags) & IS_INEXACT) ||
            (a->flags & b->flags & IS_INEXACT && pair_has_one_format(pair)));
}

static bool is_same_value(const struct pair *pair, const struct diff_event *a,
                          const struct diff_event *b)
{
    if (a->value == b->value)
        return true;
    unsigned size = a->size && b->size ? MIN(a->size, b->size) : MAX(a->size, b->size);
    return low_bytes(a->value ^ b->value, size) == 0 || align_same_data(pair, a->value, b->value);
}

static size_t count_kind(struct record record, const struct diff_event *end, uint8_t kind)
{
    size_t count = 0;
    for (const struct diff_event *effect = record.instruction + 1; effect < end; effect++)
        count += effect->kind == kind;
    return count;
}

// The effect in `other` that stands for the same thing: of a register the last, and of accesses
// the one at the same address, or else in the same position among equally many.
static const struct diff_event *partner_of(const struct diff_event *effect, struct record own,
                                           struct record other)
{
    const struct diff_event *found = NULL;
    for (const struct diff_event *each = other.instruction + 1; each < other.end; each++) {
        if (each->kind == effect->kind &&
            (diff_event_is_access(effect) ? each->address == effect->address
                                          : each->register_id == effect->register_id))
            found = each;
    }
    if (found || !diff_event_is_access(effect) ||
        count_kind(own, own.end, effect->kind) != count_kind(other, other.end, effect->kind))
        return found;
    size_t before = count_kind(own, effect, effect->kind);
    for (found = other.instruction + 1; found->kind != effect->kind || before-- > 0;)
        found++;
    return found;
}

static inline bool effects_agree(struct pair *pair, const struct diff_event *a,
                                 const struct diff_event *b)
{
    uint64_t *compared = pair->result.fields;
    enum diff_field field = FIELD_REGISTER;
    if (diff_event_is_access(a)) {
        field = FIELD_DATA;
        pair->shared_accesses |= 1U << a->kind;
        if (a->flags & b->flags & HAS_ADDRESS) {
            compared[FIELD_ADDRESS]++;
            if (!is_same_address(pair, a, b))
                return disagree(pair, FIELD_ADDRESS, a, b);
        }
    } else if (a->kind == EVENT_TRAP) {
        if (!isa_info(pair->queues[0].side->isa)->has_standard_trap_causes &&
            !pair_has_one_format(pair))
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

// Compares a dump of all registers, as QEMU makes, with what the other run last wrote to them.
// Registers that were written by code that was left out may differ.
static bool dump_agrees(struct pair *pair, struct record record, size_t side)
{
    const struct hart_queue *other = &pair->queues[!side];
    if (other->side->facts->shows.register_writes != SHOWS_ALL ||
        !hart_queue_has_dump(&pair->queues[side], record))
        return true;
    for (const struct diff_event *shown = record.instruction + 1; shown < record.end; shown++) {
        if (shown->kind != EVENT_REGISTER_VALUE)
            continue;
        struct writer writer = hart_queue_writer(other, shown->register_id);
        if (writer.index < pair->in_step_from[!side])
            continue;
        struct diff_event held = *shown;
        held.flags = writer.flags;
        held.value = writer.value;
        if (!effects_agree(pair, side == 0 ? shown : &held, side == 0 ? &held : shown))
            return false;
    }
    return true;
}

// The usual case: both list the same effects in the same order.
static inline bool are_alike(const struct record records[2])
{
    const struct diff_event *a = records[0].instruction, *b = records[1].instruction;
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
        const struct diff_event *a = records[0].instruction + 1, *b = records[1].instruction + 1;
        while (a < records[0].end && effects_agree(pair, a, b))
            a++, b++;
        return a == records[0].end;
    }
    if (!dump_agrees(pair, records[0], 0) || !dump_agrees(pair, records[1], 1))
        return false;
    for (size_t side = 0; side < 2; side++) {
        struct record own = records[side];
        for (const struct diff_event *effect = own.instruction + 1; effect < own.end; effect++) {
            if (!diff_event_is_access(effect) && partner_of(effect, own, own) != effect)
                continue; // the register is written again
            const struct diff_event *partner = partner_of(effect, own, records[!side]);
            if (partner && side == 0 && !effects_agree(pair, effect, partner))
                return false;
            if (!partner && missing_effect_is_difference(pair, records, side, effect))
                return disagree(pair, diff_event_is_access(effect) ? FIELD_ADDRESS : FIELD_REGISTER,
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
        for (const struct diff_event *effect = own.instruction + 1; effect < own.end; effect++) {
            const struct diff_event *partner =
                is_derived ? partner_of(effect, own, records[!side]) : NULL;
            bool is_same = partner && have_values(pair, effect, partner) &&
                           effect->address == partner->address &&
                           is_same_value(pair, effect, partner);
            if (!taint_mark(&pair->taint, effect, is_derived && !is_same))
                pair->queues[side].side->failed = true;
        }
    }
}

static bool opcodes_agree(struct pair *pair, const struct diff_event *a, const struct diff_event *b)
{
    if (!(a->flags & b->flags & HAS_OPCODE))
        return true;
    // Some cores log a compressed instruction in its expanded form.
    if (a->opcode != b->opcode && !pair_has_one_format(pair) &&
        opcodes_differ_in_compression(pair->queues[0].side->isa, a->opcode, b->opcode))
        return true;
    pair->result.fields[FIELD_OPCODE]++;
    return a->opcode == b->opcode || disagree(pair, FIELD_OPCODE, a, b);
}

static bool privileges_agree(struct pair *pair, const struct diff_event *a,
                             const struct diff_event *b)
{
    if (!a->privilege || !b->privilege)
        return true;
    pair->result.fields[FIELD_PRIVILEGE]++;
    if (a->privilege == b->privilege)
        return true;
    // Most formats show debug mode as machine mode.
    bool is_debug_and_machine =
        MIN(a->privilege, b->privilege) == 'D' && MAX(a->privilege, b->privilege) == 'M';
    return (is_debug_and_machine && !pair_has_one_format(pair)) ||
           disagree(pair, FIELD_PRIVILEGE, a, b);
}

bool values_agree(struct pair *pair, const struct record records[2])
{
    const struct diff_event *a = records[0].instruction, *b = records[1].instruction;
    if (!opcodes_agree(pair, a, b) || !privileges_agree(pair, a, b))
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
