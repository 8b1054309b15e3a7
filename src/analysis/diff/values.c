// Compares the opcodes, privilege levels and effects of two instructions at the same PC.
#include "analysis/diff/pair.h"
#include "isa/operands.h"

#include <sys/param.h>

enum {
    FEW_EFFECTS = 128 // a record with more gets an index
};

bool values_disagree(struct pair *pair, enum diff_field field, const struct diff_event *a,
                     const struct diff_event *b)
{
    static const struct diff_event none;
    pair->mismatch = (struct mismatch){field, {a ? *a : none, b ? *b : none}, false};
    return false;
}

// A rounded number compares only with one that was rounded in the same way.
static bool have_values(const struct pair *pair, const struct diff_event *a,
                        const struct diff_event *b)
{
    return a->flags & b->flags & HAS_VALUE &&
           (!((a->flags | b->flags) & IS_INEXACT) ||
            (a->flags & b->flags & IS_INEXACT && pair->has_one_format));
}

// An X or Z differs from any other digit. Two of them may hide anything.
static bool have_same_digits(struct pair *pair, const struct diff_event *a,
                             const struct diff_event *b, unsigned size)
{
    unsigned shown = size - 1 < 7 ? (1U << 2 * size) - 1 : UINT16_MAX;
    if ((a->unwritten_digits ^ b->unwritten_digits) & shown)
        pair_leave_unchecked(pair, UNCHECKED_UPPER_BYTES);
    shown &= ~(a->unwritten_digits | b->unwritten_digits);
    if (((a->x_digits ^ b->x_digits) | (a->z_digits ^ b->z_digits)) & shown)
        return false;
    for (unsigned digit = 0; shown >> digit; digit++) {
        if (shown >> digit & 1 && (a->value ^ b->value) >> 4 * digit & 15)
            return false;
    }
    return !((a->x_digits | a->z_digits) & shown) ||
           pair_leave_unchecked(pair, UNCHECKED_UNDEFINED);
}

static bool have_same_value(struct pair *pair, const struct diff_event *a,
                            const struct diff_event *b)
{
    unsigned size = a->size && b->size ? MIN(a->size, b->size) : MAX(a->size, b->size);
    if ((a->flags | b->flags) & HAS_DIGIT_MASKS)
        return have_same_digits(pair, a, b, size);
    return low_bytes(a->value ^ b->value, size) == 0 || align_same_data(pair, a->value, b->value);
}

// Whether a register that is only shown may hold another value in each run.
static bool may_hold_anything(const struct pair *pair, uint32_t id)
{
    // A handler that was passed over has left its marks in the control registers.
    return map_get(&pair->taint.registers, id) || map_get(&pair->reported, id) ||
           (id >= REGISTER_FLAGS && pair->result.resync_count > 0) ||
           (pair->diff->options.ignores_counters &&
            operands_is_counter(pair->queues[0].side->isa, id));
}

static enum unchecked unchecked_value_of(const struct diff_event *effect)
{
    if (effect->kind != EVENT_REGISTER_WRITE)
        return diff_event_is_access(effect) ? UNCHECKED_DATA : UNCHECKED_OPERAND;
    return effect->register_id >= REGISTER_FLAGS ? UNCHECKED_CONTROL_REGISTER : UNCHECKED_REGISTER;
}

bool effects_agree(struct pair *pair, const struct diff_event *a, const struct diff_event *b)
{
    unsigned flags = a->flags | b->flags;
    enum diff_field field = diff_event_is_access(a) ? FIELD_DATA : FIELD_REGISTER;
    if (!have_values(pair, a, b))
        return pair_leave_unchecked(pair, unchecked_value_of(a));
    if (flags & IS_TRUNCATED || (a->size && b->size && a->size != b->size))
        pair_leave_unchecked(pair, UNCHECKED_UPPER_BYTES);
    pair->result.fields[field] += !(flags & IS_WORKED_OUT);
    if (have_same_value(pair, a, b))
        return true;
    return a->kind == EVENT_REGISTER_VALUE && may_hold_anything(pair, a->register_id)
               ? pair_leave_unchecked(pair, UNCHECKED_OPERAND)
               : values_disagree(pair, field, a, b);
}

// Finds the effects of a record by kind, register and part.
struct register_index {
    struct record record;
    struct map by_key; // empty for a short record, which is searched
};

static uint64_t key_of(const struct diff_event *effect)
{
    return effect->offset << 24 | (uint64_t)effect->register_id << 4 | effect->kind;
}

static bool is_placed_register(const struct diff_event *effect)
{
    return diff_event_is_register(effect) && !(effect->flags & IS_LATE);
}

static bool index_registers(struct register_index *index, struct record record)
{
    *index = (struct register_index){record};
    if (record.end - record.instruction <= FEW_EFFECTS)
        return true;
    for (struct diff_event *each = record.instruction + 1; each < record.end; each++) {
        if (is_placed_register(each) && !map_put_pointer(&index->by_key, key_of(each), each))
            return false;
    }
    return true;
}

// The last one that is like `effect`, or NULL.
static const struct diff_event *find_like(const struct register_index *index,
                                          const struct diff_event *effect)
{
    struct record record = index->record;
    if (record.end - record.instruction > FEW_EFFECTS)
        return map_get_pointer(&index->by_key, key_of(effect));
    for (const struct diff_event *each = record.end; --each > record.instruction;) {
        if (each->register_id == effect->register_id && each->kind == effect->kind &&
            each->offset == effect->offset && !(each->flags & IS_LATE))
            return each;
    }
    return NULL;
}

// Compares a register that only one trace shows with what the other run last wrote to it.
// Registers that were written by code that was left out may differ.
static bool shown_value_agrees(struct pair *pair, const struct record records[2], size_t side,
                               const struct diff_event *shown)
{
    const struct hart_queue *queue = &pair->queues[side], *other = &pair->queues[!side];
    const struct completeness *shows = &other->side->facts->shows;
    uint32_t id = shown->register_id;
    // A trap changes control registers, and no trace lists that as writes.
    bool is_followed = id < REGISTER_FLOAT
                           ? shows->register_writes == SHOWS_ALL
                           : id < REGISTER_VECTOR && shows->other_writes == SHOWS_ALL;
    if (!is_followed || shown->offset > 0 || pair_has_one_dialect(pair))
        return pair_leave_unchecked(pair, UNCHECKED_OPERAND);
    // A step of a push or pop may read what an earlier step wrote.
    struct record before = {records[side].instruction, (struct diff_event *)shown};
    bool is_exact = hart_queue_has_dump(queue, records[side]) ||
                    (queue->side->facts->habits.has_exact_operands && !record_write(before, id));
    struct writer writer = hart_queue_writer(other, id);
    if (!is_exact || writer.index < pair->in_step_from[!side])
        return pair_leave_unchecked(pair, UNCHECKED_OPERAND);
    struct diff_event held = {.kind = shown->kind,
                              .size = shown->size,
                              .flags = writer.flags & ~HAS_OPCODE,
                              .register_id = id,
                              .value = writer.value};
    return effects_agree(pair, side == 0 ? shown : &held, side == 0 ? &held : shown);
}

static bool lone_register_agrees(struct pair *pair, const struct record records[2], size_t side,
                                 const struct diff_event *effect)
{
    return effect->kind == EVENT_REGISTER_VALUE
               ? shown_value_agrees(pair, records, side, effect)
               : missing_effect_agrees(pair, records, side, effect);
}

// Simulators are not set up with the same privilege levels by default. That explains nothing once
// the run has been at a lower level, or the return leads to one.
static bool is_explained_by_levels(const struct pair *pair, const struct diff_event *a,
                                   const struct diff_event *b)
{
    const struct isa_operands *operands = isa_operands(pair->queues[0].side->isa);
    if (pair->has_one_format || pair->has_left_machine_mode || !operands->differ_by_levels ||
        (a->flags | b->flags) & HAS_DIGIT_MASKS ||
        !operands->differ_by_levels(pair_head(pair, 0)->opcode, a->register_id, a->value, b->value))
        return false;
    for (size_t side = 0; side < 2; side++) {
        const struct diff_event *next =
            hart_queue_after(&pair->queues[side], pair_head(pair, side));
        if (next && next->privilege && next->privilege != 'M')
            return false;
    }
    return true;
}

static bool register_agrees(struct pair *pair, const struct diff_event *a,
                            const struct diff_event *b)
{
    // Snitch's traces show float registers that the instruction does not read.
    bool may_be_noise =
        a->kind == EVENT_REGISTER_VALUE && a->register_id >= REGISTER_FLOAT &&
        (!pair->has_one_format || pair_facts(pair, 0)->habits.offloading.longest_run > 0);
    if (may_be_noise)
        return pair_leave_unchecked(pair, UNCHECKED_OPERAND);
    return effects_agree(pair, a, b) || (is_explained_by_levels(pair, a, b) &&
                                         pair_leave_unchecked(pair, UNCHECKED_CONTROL_REGISTER));
}

static bool registers_of_side_agree(struct pair *pair, const struct record records[2],
                                    const struct register_index indexes[2], size_t side)
{
    struct record own = records[side];
    for (const struct diff_event *effect = own.instruction + 1; effect < own.end; effect++) {
        if (effect->flags & IS_LATE) // its instruction was not found
            pair_leave_unchecked(pair, UNCHECKED_LATE_RESULT);
        if (!is_placed_register(effect) || find_like(&indexes[side], effect) != effect)
            continue;
        const struct diff_event *partner = find_like(&indexes[!side], effect);
        if (partner ? side == 0 && !register_agrees(pair, effect, partner)
                    : !lone_register_agrees(pair, records, side, effect))
            return false;
    }
    return true;
}

static bool registers_agree(struct pair *pair, const struct record records[2])
{
    struct register_index indexes[2];
    for (size_t side = 0; side < 2; side++)
        pair->queues[side].side->failed |= !index_registers(&indexes[side], records[side]);
    bool agree = registers_of_side_agree(pair, records, indexes, 0) &&
                 registers_of_side_agree(pair, records, indexes, 1);
    for (size_t side = 0; side < 2; side++) {
        if (indexes[side].by_key.slots)
            map_free(&indexes[side].by_key);
    }
    return agree;
}

// The usual case: both state the same effects, whole and in the same order.
static inline bool count_if_identical(struct pair *pair, const struct record records[2])
{
    const struct diff_event *a = records[0].instruction, *b = records[1].instruction;
    size_t count = (size_t)(records[0].end - a) - 1, accesses = 0;
    if (records[1].end - b != records[0].end - a)
        return false;
    for (a++, b++; a < records[0].end; a++, b++) {
        bool is_access = diff_event_is_access(a);
        if (memcmp(a, b, offsetof(struct diff_event, moment)) != 0 || a->kind == EVENT_TRAP ||
            a->flags != (is_access ? HAS_ADDRESS | HAS_VALUE : HAS_VALUE) || a->size == 0)
            return false;
        accesses += is_access;
        pair->shared_accesses |= 1U << a->kind;
    }
    pair->result.fields[FIELD_REGISTER] += count - accesses;
    pair->result.fields[FIELD_ADDRESS] += accesses;
    pair->result.fields[FIELD_SIZE] += accesses;
    pair->result.fields[FIELD_DATA] += accesses;
    return true;
}

// The same register may be written more than once, so the same lists are compared in order.
static bool registers_are_alike(const struct record records[2])
{
    const struct diff_event *a = records[0].instruction, *b = records[1].instruction;
    if (records[0].end - a != records[1].end - b)
        return false;
    for (a++, b++; a < records[0].end; a++, b++) {
        if (a->kind != b->kind || (a->flags | b->flags) & IS_LATE ||
            (diff_event_is_register(a) && key_of(a) != key_of(b)))
            return false;
    }
    return true;
}

static bool alike_registers_agree(struct pair *pair, const struct record records[2])
{
    const struct diff_event *a = records[0].instruction + 1, *b = records[1].instruction + 1;
    for (; a < records[0].end; a++, b++) {
        if (diff_event_is_register(a) && !register_agrees(pair, a, b))
            return false;
    }
    return true;
}

__attribute__((noinline)) static bool any_effects_agree(struct pair *pair,
                                                        const struct record records[2])
{
    unsigned kinds = 0;
    for (size_t side = 0; side < 2; side++) {
        for (const struct diff_event *each = records[side].instruction; ++each < records[side].end;)
            kinds |= 1U << each->kind;
    }
    bool agree = (registers_are_alike(records) ? alike_registers_agree(pair, records)
                                               : registers_agree(pair, records)) &&
                 (!(kinds & 1U << EVENT_LOAD) || accesses_agree(pair, records, EVENT_LOAD)) &&
                 (!(kinds & 1U << EVENT_STORE) || accesses_agree(pair, records, EVENT_STORE));
    if (!agree || !(kinds & 1U << EVENT_TRAP))
        return agree;
    traps_note(pair, 0, records[0]);
    traps_note(pair, 1, records[1]);
    return traps_agree(pair, false);
}

static bool opcodes_agree(struct pair *pair, const struct diff_event *a, const struct diff_event *b)
{
    // Some cores log a compressed instruction in its expanded form.
    if (!(a->flags & b->flags & HAS_OPCODE) ||
        (a->opcode != b->opcode && (!pair->has_one_format || !a->size != !b->size) &&
         opcodes_differ_in_compression(pair->queues[0].side->isa, a->opcode, b->opcode)))
        return pair_leave_unchecked(pair, UNCHECKED_OPCODE);
    pair->result.fields[FIELD_OPCODE]++;
    return a->opcode == b->opcode || values_disagree(pair, FIELD_OPCODE, a, b);
}

static bool privileges_agree(struct pair *pair, const struct diff_event *a,
                             const struct diff_event *b)
{
    pair->has_left_machine_mode |= a->privilege == 'U' || b->privilege == 'U';
    if (!a->privilege || !b->privilege)
        return a->privilege == b->privilege || pair_leave_unchecked(pair, UNCHECKED_PRIVILEGE);
    pair->result.fields[FIELD_PRIVILEGE]++;
    // Most formats show debug mode as machine mode.
    if (a->privilege != b->privilege && !pair_has_one_dialect(pair) &&
        MIN(a->privilege, b->privilege) == 'D' && MAX(a->privilege, b->privilege) == 'M')
        return pair_leave_unchecked(pair, UNCHECKED_PRIVILEGE);
    return a->privilege == b->privilege || values_disagree(pair, FIELD_PRIVILEGE, a, b);
}

// Only a number may differ. An effect that is missing, of another size or undefined still counts.
static bool may_be_derived(const struct mismatch *mismatch)
{
    const struct diff_event *a = &mismatch->events[0], *b = &mismatch->events[1];
    bool is_number = mismatch->field == FIELD_REGISTER || mismatch->field == FIELD_DATA ||
                     mismatch->field == FIELD_ADDRESS;
    // A trace may show only the registers that change.
    return is_number && (a->kind == b->kind || mismatch->field == FIELD_REGISTER) &&
           !((a->flags | b->flags) & HAS_DIGIT_MASKS);
}

static bool shows_value_of(struct record record, uint8_t kind)
{
    const struct diff_event *effect = record_effect(record, kind);
    return effect && effect->flags & HAS_VALUE;
}

// A result that is the same in both runs is clean, whatever it was made from.
static void spread_taint(struct pair *pair, const struct record records[2], bool is_derived,
                         bool agree)
{
    for (size_t side = 0; side < 2; side++) {
        struct record own = records[side];
        for (const struct diff_event *effect = own.instruction + 1; effect < own.end; effect++) {
            if (effect->kind != EVENT_REGISTER_WRITE && effect->kind != EVENT_STORE)
                continue;
            bool is_same =
                agree && effect->flags & HAS_VALUE && shows_value_of(records[!side], effect->kind);
            if (!taint_mark(&pair->taint, effect, is_derived && !is_same))
                pair->queues[side].side->failed = true;
        }
    }
}

// A register that differs is reported once, and not again wherever it is shown.
static void track_reported(struct pair *pair, const struct record records[2], bool agree)
{
    for (const struct diff_event *each = records[0].instruction; ++each < records[0].end;) {
        if (each->kind == EVENT_REGISTER_WRITE && pair->reported.count > 0 &&
            record_write(records[1], each->register_id))
            map_remove(&pair->reported, each->register_id);
    }
    const struct diff_event *events = pair->mismatch.events;
    if (!agree && pair->mismatch.field == FIELD_REGISTER &&
        !map_put(&pair->reported, events[events[0].kind == EVENT_TEXT].register_id, true))
        pair->queues[0].side->failed = true;
}

// For effects that differ, or where some earlier ones did.
__attribute__((noinline)) static bool make_allowances(struct pair *pair,
                                                      const struct record records[2], bool agree)
{
    bool ignores_counters = pair->diff->options.ignores_counters;
    bool is_derived =
        taint_reaches(pair, records, ignores_counters) || (!agree && resync_is_poll(pair, records));
    bool is_allowed = !agree && is_derived && may_be_derived(&pair->mismatch);
    if (is_derived || !taint_is_empty(&pair->taint))
        spread_taint(pair, records, is_derived, agree);
    if (is_allowed)
        return pair_leave_unchecked(pair, UNCHECKED_DERIVED);
    track_reported(pair, records, agree);
    pair->mismatch.reads_counter = !agree && !is_derived && taint_reaches(pair, records, true);
    return agree;
}

// A function saves registers that nothing has set yet. They are X in a simulator with four states,
// and 0 in others.
__attribute__((noinline)) static bool allow_unset(struct pair *pair, const struct record records[2],
                                                  bool agree)
{
    const struct mismatch *mismatch = &pair->mismatch;
    bool is_allowed = false;
    for (size_t side = 0; side < 2; side++) {
        if (taint_copies_unset(pair, records, side) && !agree)
            is_allowed |= (mismatch->field == FIELD_REGISTER || mismatch->field == FIELD_DATA) &&
                          mismatch->events[0].kind == mismatch->events[1].kind &&
                          mismatch->events[side].flags & HAS_DIGIT_MASKS;
    }
    return agree || (is_allowed && pair_leave_unchecked(pair, UNCHECKED_UNDEFINED));
}

bool values_agree(struct pair *pair, const struct record records[2])
{
    const struct diff_event *a = records[0].instruction, *b = records[1].instruction;
    if ((pair->traps[0].kind | pair->traps[1].kind && !traps_agree(pair, true)) ||
        !opcodes_agree(pair, a, b) || !privileges_agree(pair, a, b))
        return false;
    if ((a->flags ^ b->flags) & IS_SKIPPED) // producers differ on a branch that is not taken
        pair_leave_unchecked(pair, UNCHECKED_CONDITION);
    bool is_identical = count_if_identical(pair, records);
    bool agree = is_identical || any_effects_agree(pair, records);
    if (!agree ||
        ((!is_identical || pair->unset[0].memory.count + pair->unset[1].memory.count > 0) &&
         (record_effect(records[0], EVENT_STORE) || record_effect(records[1], EVENT_STORE))))
        agree = allow_unset(pair, records, agree);
    return (agree && !pair->diff->options.ignores_counters && taint_is_empty(&pair->taint) &&
            pair->reported.count == 0) ||
           make_allowances(pair, records, agree);
}
