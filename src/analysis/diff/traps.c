// Compares traps: their cause, where they struck, and their address and status.
#include "analysis/diff/pair.h"

void traps_note(struct pair *pair, size_t side, struct record record)
{
    for (const struct diff_event *effect = record.instruction + 1; effect < record.end; effect++) {
        if (effect->kind != EVENT_TRAP)
            continue;
        if (pair->traps[side].kind == EVENT_TRAP)
            pair_leave_unchecked(pair, UNCHECKED_TRAP);
        pair->traps[side] = *effect;
    }
}

// One detail, which a trap has if it has `flag`.
static bool detail_agrees(struct pair *pair, const struct diff_event traps[2], unsigned flag,
                          enum diff_field field, bool is_same)
{
    bool is_comparable =
        pair->has_one_format || isa_info(pair->queues[0].side->isa)->has_standard_trap_causes;
    if (!((traps[0].flags | traps[1].flags) & flag) && field != FIELD_TRAP_CAUSE)
        return true;
    if (!(traps[0].flags & traps[1].flags & flag) || !is_comparable)
        return pair_leave_unchecked(pair, UNCHECKED_TRAP_DETAIL);
    pair->result.fields[field]++;
    return is_same || values_disagree(pair, field, &traps[0], &traps[1]);
}

bool traps_agree(struct pair *pair, bool is_final)
{
    struct diff_event traps[] = {pair->traps[0], pair->traps[1]};
    const struct diff_event *a = &traps[0], *b = &traps[1];
    if ((a->kind != EVENT_TRAP && b->kind != EVENT_TRAP) || (a->kind != b->kind && !is_final))
        return true;
    pair->traps[0] = pair->traps[1] = (struct diff_event){0};
    if (a->kind != b->kind) {
        const struct trace_facts *lacking = pair_facts(pair, a->kind == EVENT_TRAP);
        return pair_has_one_dialect(pair) && lacking->shows.traps == SHOWS_ALL
                   ? values_disagree(pair, FIELD_TRAP_CAUSE, a, b)
                   : pair_leave_unchecked(pair, UNCHECKED_TRAP);
    }
    return detail_agrees(pair, traps, HAS_VALUE, FIELD_TRAP_CAUSE,
                         a->value == b->value && !((a->flags ^ b->flags) & IS_INTERRUPT)) &&
           detail_agrees(pair, traps, HAS_PC, FIELD_TRAP_PC, align_same_pc(pair, a, b)) &&
           detail_agrees(pair, traps, HAS_ADDRESS, FIELD_TRAP_ADDRESS,
                         a->fault_address == b->fault_address ||
                             align_same_data(pair, a->fault_address, b->fault_address)) &&
           detail_agrees(pair, traps, TRAP_HAS_STATUS, FIELD_TRAP_STATUS, a->status == b->status);
}
