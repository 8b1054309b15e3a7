// Compares one hart: lines the two queues up, compares their heads, and decides how the runs end.
#include "analysis/diff/pair.h"

#include <stdlib.h>

static bool is_at_main(const struct hart_queue *queue)
{
    const struct diff_event *head = hart_queue_head(queue);
    return head && queue->side->has_main && head->pc == queue->side->main;
}

// Passes over boot code, exit code and what is outside the region, without the other run.
static void pass_left_out(struct pair *pair, size_t side)
{
    struct hart_queue *queue = &pair->queues[side];
    struct hart_diff *result = &pair->result;
    for (const struct diff_event *head;
         hart_queue_is_ready(queue) && (head = hart_queue_head(queue));) {
        if (!(head->flags & IS_OUTSIDE)) {
            result->has_instructions[side] = true;
            if (pair->seeks_main ? is_at_main(queue)
                                 : pair->is_lined_up || !align_is_boot_code(queue))
                return;
            (result->compared > 0 ? result->exit : result->boot)[side]++;
        }
        hart_queue_pass(queue);
    }
}

static void line_up(struct pair *pair)
{
    const struct hart_queue *a = &pair->queues[0], *b = &pair->queues[1];
    pair->is_lined_up = true;
    if (align_same_pc(pair, hart_queue_head(a), hart_queue_head(b)) || align_start(pair))
        return;
    pair->seeks_main = a->side->has_main && b->side->has_main && !a->was_outside && !b->was_outside;
}

// Simulators differ in how the exit code talks to them, so what differs there is no difference.
static bool forgive_exit_code(struct pair *pair)
{
    pair->seeks_main = true;
    pair->is_in_step = false;
    return true;
}

static bool is_in_exit_code(const struct pair *pair)
{
    const struct hart_queue *a = &pair->queues[0], *b = &pair->queues[1];
    return a->has_finished && b->has_finished && !is_at_main(a) && !is_at_main(b);
}

static bool take_difference(struct pair *pair, struct difference *difference,
                            enum snapshot_kind kind, struct error *error)
{
    const struct hart_queue *a = &pair->queues[0];
    difference->was_found = true;
    pair->result.differs_before_main |= a->side->has_main && !a->has_entered_main;
    return snapshot_take(&difference->snapshots[0], pair, 0, kind, error) &&
           snapshot_take(&difference->snapshots[1], pair, 1, kind, error);
}

static bool compare_heads(struct pair *pair, struct error *error)
{
    struct hart_queue *a = &pair->queues[0], *b = &pair->queues[1];
    struct hart_diff *result = &pair->result;
    struct record records[] = {hart_queue_record(a, hart_queue_head(a)),
                               hart_queue_record(b, hart_queue_head(b))};
    hart_queue_enter(a);
    hart_queue_enter(b);
    result->compared++;
    result->has_moved_code |=
        (uint32_t)records[0].instruction->pc != (uint32_t)records[1].instruction->pc;
    pair->is_in_step = true;
    pair->seeks_main = false;
    bool done =
        pair->diff->options.pc_only || result->value.was_found || values_agree(pair, records) ||
        (is_in_exit_code(pair) ? forgive_exit_code(pair)
                               : take_difference(pair, &result->value, SNAPSHOT_OF_VALUE, error));
    hart_queue_leave(a, records[0]);
    hart_queue_leave(b, records[1]);
    return done;
}

static bool part(struct pair *pair, struct error *error)
{
    if (is_in_exit_code(pair) && pair->is_in_step)
        return forgive_exit_code(pair);
    hart_queue_enter(&pair->queues[0]);
    hart_queue_enter(&pair->queues[1]);
    pair->result.ending = ENDING_PARTED;
    pair->has_concluded = true;
    return take_difference(pair, &pair->result.pc, SNAPSHOT_OF_PC, error);
}

// A frame closes at the instruction after its return, which a trace may not have.
static bool is_leaving_main(const struct hart_queue *queue)
{
    const struct task *task = hart_queue_task(queue);
    struct instruction last = queue->site->instruction;
    return queue->main_depth == 1 && last.kind == INSTRUCTION_RETURN && !last.is_conditional &&
           task->frames.count > 0 && task_top(task)->function->start == queue->side->main;
}

static bool has_reached_to(const struct pair *pair, const struct hart_queue *queue)
{
    return pair->diff->options.region->to && queue->was_outside;
}

static bool is_complete(const struct pair *pair, const struct hart_queue *queue)
{
    return queue->site && (queue->has_finished || is_leaving_main(queue) ||
                           has_reached_to(pair, queue) || align_jumps_to_itself(queue));
}

// Whether the rest of one run may be ignored, now that the other has ended.
static bool is_mere_tail(const struct pair *pair, const struct hart_queue *rest,
                         const struct hart_queue *ended)
{
    const struct region_options *region = pair->diff->options.region;
    bool is_winding_up = rest->has_finished || (pair->is_in_step && !align_jumps_to_itself(ended));
    return (is_winding_up && !is_at_main(rest)) ||
           (has_reached_to(pair, ended) && !region->repeat && !region->inside);
}

// Goes through the exit code or idle rounds of the longer run, since more may follow them.
static bool pass_tail(struct pair *pair, struct hart_queue *rest)
{
    if (!hart_queue_head(rest) || !pair->is_in_step)
        return false;
    if (is_in_exit_code(pair))
        return forgive_exit_code(pair);
    if (!align_jumps_to_itself(rest) || hart_queue_head(rest)->pc != rest->site->pc)
        return false;
    hart_queue_pass(rest);
    return true;
}

// A run that ends in a system call may have finished, since exit() may lie in a library.
static bool may_be_complete(const struct hart_queue *queue)
{
    return !queue->side->has_main ||
           (queue->site && queue->site->instruction.kind == INSTRUCTION_SYSTEM_CALL);
}

// At least one queue has ended.
static bool conclude(struct pair *pair, struct error *error)
{
    struct hart_diff *result = &pair->result;
    bool end_together = !hart_queue_head(&pair->queues[0]) && !hart_queue_head(&pair->queues[1]);
    pair->has_concluded = true;
    result->ending = result->compared > 0 ? ENDING_COMPLETE : ENDING_NOTHING_COMPARED;
    for (size_t side = 0; side < 2 && result->compared > 0; side++) {
        const struct hart_queue *queue = &pair->queues[side], *other = &pair->queues[!side];
        if (hart_queue_head(queue) ||
            (is_complete(pair, queue) && (end_together || is_mere_tail(pair, other, queue))))
            continue;
        if (end_together && pair->is_in_step && may_be_complete(queue)) {
            result->ending = result->last.was_found ? ENDING_EARLY : ENDING_TOGETHER;
            continue;
        }
        result->ending = ENDING_EARLY;
        result->last.was_found = true;
        if (!snapshot_take(&result->last.snapshots[side], pair, side, SNAPSHOT_OF_END, error))
            return false;
    }
    return true;
}

// Handles every case except the usual one: two heads in the region at the same PC.
static bool handle_exception(struct pair *pair, struct error *error)
{
    const struct diff_event *a = hart_queue_head(&pair->queues[0]),
                            *b = hart_queue_head(&pair->queues[1]);
    int outside = (a && a->flags & IS_OUTSIDE) + (b && b->flags & IS_OUTSIDE);
    // If only one run leaves the region, and by another way, they have parted.
    if (outside > 0 && (outside == 2 || !a || !b || align_same_pc(pair, a, b))) {
        pair->is_in_step = false;
        return true;
    }
    if (!a || !b)
        return pass_tail(pair, &pair->queues[a ? 0 : 1]) || conclude(pair, error);
    return align_heads(pair) || part(pair, error);
}

static bool heads_meet(const struct pair *pair)
{
    const struct diff_event *a = hart_queue_head(&pair->queues[0]),
                            *b = hart_queue_head(&pair->queues[1]);
    return a && b && !((a->flags | b->flags) & IS_OUTSIDE) && align_same_pc(pair, a, b);
}

// The hot loop, in which equal runs spend their time.
__attribute__((flatten)) static bool compare_while_in_step(struct pair *pair, struct error *error)
{
    const struct hart_queue *a = &pair->queues[0], *b = &pair->queues[1];
    for (size_t side = 0; side < 2 && !pair->is_in_step; side++)
        pair->in_step_from[side] = hart_queue_head(&pair->queues[side])->index;
    do {
        if (!compare_heads(pair, error))
            return false;
    } while (pair->is_in_step && hart_queue_head_is_whole(a) && hart_queue_head_is_whole(b) &&
             heads_meet(pair));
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
        bool is_ready = hart_queue_is_ready(a) && hart_queue_is_ready(b);
        if (!is_ready &&
            !(pair->is_in_step && hart_queue_head_is_whole(a) && hart_queue_head_is_whole(b)))
            return true;
        if (!pair->is_lined_up && hart_queue_head(a) && hart_queue_head(b)) {
            line_up(pair);
        } else if (heads_meet(pair)) {
            if (!compare_while_in_step(pair, error))
                return false;
        } else if (!is_ready) {
            return true;
        } else if (!handle_exception(pair, error)) {
            return false;
        }
    }
    return true;
}

void pair_free(struct pair *pair)
{
    for (size_t side = 0; side < 2; side++) {
        free(pair->queues[side].events.items);
        snapshot_free(&pair->result.value.snapshots[side]);
        snapshot_free(&pair->result.pc.snapshots[side]);
        snapshot_free(&pair->result.last.snapshots[side]);
    }
    map_free(&pair->taint.registers);
    map_free(&pair->taint.memory);
}
