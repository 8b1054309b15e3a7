// Compares one hart: lines the two queues up, and compares their heads.
#include "analysis/diff/pair.h"

#include <stdlib.h>

enum {
    BREAKS = FOLLOWS_GAP | FOLLOWS_RESTART
};

void pair_skip(struct pair *pair, size_t side, enum unchecked why)
{
    hart_queue_pass(&pair->queues[side]);
    pair_leave_unchecked(pair, why);
}

void pair_pass_unvalued(struct pair *pair)
{
    hart_queue_pass(&pair->queues[0]);
    hart_queue_pass(&pair->queues[1]);
    pair->result.compared++;
    pair_leave_unchecked(pair, UNCHECKED_VALUES);
}

static bool is_left_out(struct pair *pair, size_t side)
{
    if (pair->seeking == SEEKS_NOTHING)
        return !pair->is_lined_up && align_is_boot_code(pair, side);
    return !align_is_at_main(&pair->queues[side]) &&
           !(pair_head(pair, side)->flags & FOLLOWS_RESTART) &&
           (pair->seeking != SEEKS_MAIN_AGAIN || ending_allows_head(pair, side));
}

// Passes over boot code, exit code and what is outside the region, without the other run.
static void pass_left_out(struct pair *pair, size_t side)
{
    struct hart_queue *queue = &pair->queues[side];
    for (const struct diff_event *head;
         hart_queue_is_ready(queue) && (head = hart_queue_head(queue));) {
        unsigned gap = head->flags & FOLLOWS_GAP;
        if (!(head->flags & IS_OUTSIDE)) {
            pair->result.has_instructions[side] = true;
            if (!is_left_out(pair, side))
                return;
            pair_leave_unchecked(pair, pair->seeking == SEEKS_MAIN_AGAIN ? UNCHECKED_EXIT_CODE
                                                                         : UNCHECKED_BOOT_CODE);
        }
        hart_queue_pass(queue);
        if (hart_queue_head(queue))
            hart_queue_head(queue)->flags |= gap;
    }
}

static void line_up(struct pair *pair)
{
    const struct hart_queue *a = &pair->queues[0], *b = &pair->queues[1];
    pair->is_lined_up = true;
    if ((pair_head(pair, 0)->flags | pair_head(pair, 1)->flags) & FOLLOWS_GAP ||
        align_same_pc(pair, pair_head(pair, 0), pair_head(pair, 1)) || align_start(pair))
        return;
    if (a->side->has_main && b->side->has_main && !a->was_outside && !b->was_outside)
        pair->seeking = SEEKS_MAIN_AT_START;
}

static bool wants_differences(const struct pair *pair)
{
    return pair->result.differences.count < pair->diff->options.max_differences;
}

__attribute__((noinline)) static bool add_difference(struct pair *pair, bool is_of_pc,
                                                     struct error *error)
{
    struct hart_diff *result = &pair->result;
    if (!array_push(&result->differences, (struct difference){0}))
        return error_no_memory(error);
    bool done = difference_take(&result->differences.items[result->differences.count - 1], pair,
                                is_of_pc, error);
    if (result->differences.count == 1) {
        const struct hart_queue *a = &pair->queues[0];
        result->differs_before_main = a->side->has_main && !a->stack->has_entered_main;
        result->differs_after_main = pair_is_in_exit_code(pair);
    }
    return done;
}

static bool compare_heads(struct pair *pair, struct error *error)
{
    struct hart_queue *a = &pair->queues[0], *b = &pair->queues[1];
    struct hart_diff *result = &pair->result;
    struct record records[] = {hart_queue_record(a, a->events.items + a->head),
                               hart_queue_record(b, b->events.items + b->head)};
    hart_queue_enter(a);
    hart_queue_enter(b);
    result->compared++;
    uint64_t pc = records[0].instruction->pc, other_pc = records[1].instruction->pc;
    if (pc != other_pc) {
        result->has_moved_code |= (uint32_t)pc != (uint32_t)other_pc;
        result->unchecked[UNCHECKED_PAGE] += align_lacks_page(pair, pc);
    }
    bool done = pair->diff->options.pc_only || !wants_differences(pair)
                    ? pair_leave_unchecked(pair, UNCHECKED_VALUES)
                    : values_agree(pair, records) || add_difference(pair, false, error);
    hart_queue_leave(a, records[0]);
    hart_queue_leave(b, records[1]);
    return done;
}

static bool part(struct pair *pair, struct error *error)
{
    if ((wants_differences(pair) || !hart_diff_first(&pair->result, true)) &&
        !add_difference(pair, true, error))
        return false;
    if (wants_differences(pair) && align_rejoin(pair, UNCHECKED_APART))
        return true;
    pair->result.ending = ENDING_PARTED;
    pair->has_concluded = true;
    return true;
}

// Handles every case except the usual one: two heads in the region at the same PC.
static bool handle_exception(struct pair *pair, struct error *error)
{
    const struct diff_event *a = pair_head(pair, 0), *b = pair_head(pair, 1);
    int outside = (a && a->flags & IS_OUTSIDE) + (b && b->flags & IS_OUTSIDE);
    bool is_adrift = pair->gap.is_active || (a && b && (a->flags | b->flags) & FOLLOWS_GAP);
    // If only one run leaves the region, and by another way, they have parted.
    if (outside > 0 && (outside == 2 || !a || !b || is_adrift || align_same_pc(pair, a, b))) {
        pair->is_in_step = false;
        return true;
    }
    if (pair->resyncing.handler_depth > 0 && resync_step(pair))
        return true;
    if (!a || !b)
        return ending_step(pair, error);
    if (is_adrift)
        return breaks_follow_gap(pair, error);
    if ((a->flags | b->flags) & FOLLOWS_RESTART) {
        breaks_follow_restart(pair);
        return true;
    }
    return align_heads(pair) || resync_step(pair) || part(pair, error);
}

static bool heads_meet(const struct pair *pair)
{
    const struct diff_event *a = pair_head(pair, 0), *b = pair_head(pair, 1);
    return a && b && !((a->flags | b->flags) & (IS_OUTSIDE | BREAKS)) && align_same_pc(pair, a, b);
}

// The hot loop, in which equal runs spend their time.
__attribute__((flatten)) static bool compare_while_in_step(struct pair *pair, struct error *error)
{
    const struct hart_queue *a = &pair->queues[0], *b = &pair->queues[1];
    for (size_t side = 0; side < 2 && !pair->is_in_step; side++)
        pair->in_step_from[side] = pair_head(pair, side)->index;
    pair->is_in_step = true;
    pair->seeking = SEEKS_NOTHING;
    do {
        if (!compare_heads(pair, error))
            return false;
    } while (hart_queue_is_ready(a) && hart_queue_is_ready(b) && heads_meet(pair));
    return true;
}

bool pair_advance(struct pair *pair, struct error *error)
{
    struct hart_queue *a = &pair->queues[0], *b = &pair->queues[1];
    while (!pair->has_concluded) {
        if (!pair->is_in_step) {
            pass_left_out(pair, 0);
            pass_left_out(pair, 1);
        }
        if (a->side->failed || b->side->failed)
            return error_no_memory(error);
        if (!hart_queue_is_ready(a) || !hart_queue_is_ready(b))
            return true;
        if (!pair->is_lined_up && hart_queue_head(a) && hart_queue_head(b)) {
            line_up(pair);
        } else if (!pair->gap.is_active && pair->resyncing.handler_depth == 0 && heads_meet(pair)) {
            if (!compare_while_in_step(pair, error))
                return false;
        } else if (!handle_exception(pair, error)) {
            return false;
        }
    }
    return true;
}

void pair_free(struct pair *pair)
{
    struct hart_diff *result = &pair->result;
    for (size_t i = 0; i < result->differences.count; i++)
        difference_free(&result->differences.items[i]);
    free(result->differences.items);
    free(result->resyncs.items);
    difference_free(&result->last);
    difference_free(&pair->gap.parting);
    free(pair->gap.pattern.items);
    free(pair->queues[0].events.items);
    free(pair->queues[1].events.items);
    map_free(&pair->taint.registers);
    map_free(&pair->taint.memory);
    map_free(&pair->unset[0].memory);
    map_free(&pair->unset[1].memory);
    map_free(&pair->reported);
}
