// Lines the runs up again after a restart or a gap.
#include "analysis/diff/pair.h"

enum {
    // A stretch of so many instructions since a gap is taken to have found its place.
    MAX_PATTERN = 1 << 18
};

void breaks_follow_restart(struct pair *pair)
{
    size_t side = pair_head(pair, 0)->flags & FOLLOWS_RESTART ? 0 : 1;
    const struct hart_queue *queue = &pair->queues[side], *other = &pair->queues[!side];
    bool is_shared = hart_queue_head(other)->flags & FOLLOWS_RESTART;
    if (!is_shared && align_is_idling(other)) {
        pair_skip(pair, !side, UNCHECKED_IDLE_LOOP);
        return;
    }
    if (!is_shared && pair_is_in_exit_code(pair) && !align_is_at_main(other) &&
        !align_meets(pair, side, hart_queue_head(queue), hart_queue_head(other))) {
        pair_skip(pair, !side, UNCHECKED_EXIT_CODE);
        return;
    }
    // A reset that only one run had, in the midst of its work, is a difference like any other.
    if (is_shared || pair_is_in_exit_code(pair) ||
        (align_jumps_to_itself(queue) && align_jumps_to_itself(other)))
        pair->is_lined_up = pair->is_in_step = false;
    pair->seeking = SEEKS_NOTHING;
    for (size_t each = 0; each < 2; each++) {
        pair_head(pair, each)->flags &= ~FOLLOWS_RESTART;
        pair->queues[each].stack->has_finished = false;
    }
}

static void start_pattern(struct pair *pair, size_t side)
{
    struct gap_search *gap = &pair->gap;
    pair_head(pair, side)->flags &= ~FOLLOWS_GAP;
    pair_leave_unchecked(pair, UNCHECKED_GAP);
    // Where both runs have lost their place, either may be the one that is ahead.
    bool has_rejoined = gap->is_active && gap->side != side && align_rejoin(pair, UNCHECKED_IN_GAP);
    gap->side = has_rejoined ? gap->side : side;
    gap->is_active = true;
    gap->is_searching = false;
    gap->pattern.count = 0;
    pair->is_in_step = false;
    pair->seeking = SEEKS_NOTHING;
    pair->resyncing.handler_depth = 0;
    pair->traps[0] = pair->traps[1] = (struct diff_event){0};
}

// The search is Knuth, Morris and Pratt's.
static bool extend_pattern(struct gap_search *gap, uint64_t pc)
{
    const struct pattern_step *steps = gap->pattern.items;
    size_t count = gap->pattern.count, border = count > 0 ? steps[count - 1].border : 0;
    while (border > 0 && steps[border].pc != pc)
        border = steps[border - 1].border;
    border += count > 0 && steps[border].pc == pc;
    return array_push(&gap->pattern, (struct pattern_step){pc, border});
}

// The pattern ends with the head of the run that has the gap, which waits until it is found.
static void search(struct pair *pair)
{
    struct gap_search *gap = &pair->gap;
    const struct diff_event *other = pair_head(pair, !gap->side);
    for (;;) {
        struct diff_event wanted = {.pc = gap->pattern.items[gap->matched].pc};
        if (align_meets(pair, gap->side, &wanted, other)) {
            gap->matched++;
            break;
        }
        if (gap->matched == 0)
            break;
        gap->matched = gap->pattern.items[gap->matched - 1].border;
    }
    if (gap->matched < gap->pattern.count) {
        pair_skip(pair, !gap->side, UNCHECKED_IN_GAP);
    } else {
        gap->pattern.count--;
        gap->is_searching = false;
    }
}

bool breaks_follow_gap(struct pair *pair, struct error *error)
{
    struct gap_search *gap = &pair->gap;
    for (size_t side = 0; side < 2; side++) {
        pair_head(pair, side)->flags &= ~FOLLOWS_RESTART;
        if (pair_head(pair, side)->flags & FOLLOWS_GAP) {
            start_pattern(pair, side);
            return true;
        }
    }
    if (gap->is_searching) {
        search(pair);
        return true;
    }
    bool meet = align_same_pc(pair, pair_head(pair, 0), pair_head(pair, 1));
    if (!meet && gap->pattern.count > 0 && align_heads(pair))
        return true;
    gap->matched = gap->pattern.count;
    if (!extend_pattern(gap, pair_head(pair, gap->side)->pc))
        return error_no_memory(error);
    if (!meet) {
        gap->is_searching = true;
        difference_free(&gap->parting);
        return difference_take(&gap->parting, pair, true, error);
    }
    pair_pass_unvalued(pair);
    pair->is_in_step = true;
    gap->is_active = gap->pattern.count < MAX_PATTERN;
    for (size_t side = 0; side < 2; side++)
        pair->in_step_from[side] = hart_queue_latest(&pair->queues[side])->index;
    return true;
}
