#include "formats/snitch/sequencer.h"

static struct loop *loop_at(struct sequencer *sequencer, uint64_t position)
{
    return &sequencer->loops[position % SEQUENCER_DEPTH];
}

bool sequencer_offload(struct sequencer *sequencer, struct offload offload, bool is_frep)
{
    if (sequencer->offloaded - sequencer->next == SEQUENCER_DEPTH ||
        sequencer->loops_offloaded - sequencer->loops_finished == SEQUENCER_DEPTH)
        return false;
    if (is_frep)
        *loop_at(sequencer, sequencer->loops_offloaded++) =
            (struct loop){.frep = offload, .start = sequencer->offloaded};
    else
        sequencer->queue[sequencer->offloaded++ % SEQUENCER_DEPTH] = offload;
    return true;
}

bool sequencer_start_loop(struct sequencer *sequencer, struct repetition repetition,
                          struct offload *frep)
{
    if (sequencer->loops_started == sequencer->loops_offloaded)
        return false;
    struct loop *loop = loop_at(sequencer, sequencer->loops_started++);
    loop->repetition = repetition;
    *frep = loop->frep;
    return true;
}

// The position that follows `position`. A later loop lies inside an earlier one, or after it.
static uint64_t advance(struct sequencer *sequencer, uint64_t position)
{
    for (uint64_t i = sequencer->loops_started; i-- > sequencer->loops_finished;) {
        struct loop *loop = loop_at(sequencer, i);
        struct repetition repetition = loop->repetition;
        uint64_t index = position - loop->start;
        if (repetition.is_outer ? index != repetition.length - 1 : index >= repetition.length)
            continue;
        if (++loop->done < repetition.count)
            return repetition.is_outer ? loop->start : position;
        loop->done = 0;
    }
    return position + 1;
}

bool sequencer_issue(struct sequencer *sequencer, uint32_t opcode, struct offload *issued)
{
    if (sequencer->next == sequencer->offloaded)
        return false;
    *issued = sequencer->queue[sequencer->next % SEQUENCER_DEPTH];
    // A trace that starts in mid-run first shows what was offloaded before it. Staggering changes
    // only register fields, so those are not compared.
    uint32_t operation = 0x0600707f;
    if (!sequencer->is_in_step && opcode && issued->opcode && (issued->opcode ^ opcode) & operation)
        return false;
    sequencer->is_in_step = true;
    sequencer->next = advance(sequencer, sequencer->next);
    while (sequencer->loops_finished < sequencer->loops_started) {
        const struct loop *oldest = loop_at(sequencer, sequencer->loops_finished);
        if (sequencer->next < oldest->start + oldest->repetition.length)
            break;
        sequencer->loops_finished++;
    }
    return true;
}

struct loop_round sequencer_next_round(const struct sequencer *sequencer)
{
    for (uint64_t i = sequencer->loops_started; i-- > sequencer->loops_finished;) {
        const struct loop *loop = &sequencer->loops[i % SEQUENCER_DEPTH];
        uint64_t index = sequencer->next - loop->start;
        if (index < loop->repetition.length)
            return (struct loop_round){true, loop->frep.pc, loop->done, (uint32_t)index};
    }
    return (struct loop_round){0};
}
