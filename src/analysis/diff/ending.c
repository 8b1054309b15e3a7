// Decides how two runs end, once at least one trace has.
#include "analysis/diff/pair.h"
#include "isa/registers.h"

static enum instruction_kind latest_kind(const struct hart_queue *queue)
{
    const struct diff_event *latest = hart_queue_latest(queue);
    if (!latest)
        return INSTRUCTION_UNKNOWN;
    struct instruction decoded = hart_queue_decode(queue, latest);
    return decoded.is_conditional ? INSTRUCTION_JUMP : decoded.kind;
}

// A frame closes at the instruction after its return, which a trace may not have.
static bool is_leaving_main(const struct hart_queue *queue)
{
    const struct task *task = &queue->stack->task;
    return queue->stack->main_depth == 1 && latest_kind(queue) == INSTRUCTION_RETURN &&
           task->frames.count > 0 && task_top(task)->function->start == queue->side->main;
}

static bool has_finished(const struct hart_queue *queue)
{
    return queue->stack->has_finished || is_leaving_main(queue);
}

static bool has_reached_to(const struct pair *pair, const struct hart_queue *queue)
{
    return pair->diff->options.region->to && queue->was_outside;
}

static bool is_complete(const struct pair *pair, const struct hart_queue *queue)
{
    return has_finished(queue) || has_reached_to(pair, queue) || align_jumps_to_itself(queue);
}

// Whether the rest of the other run may be ignored, now that this one has ended.
static bool is_past_region(const struct pair *pair, const struct hart_queue *ended)
{
    const struct region_options *region = pair->diff->options.region;
    return has_reached_to(pair, ended) && !region->repeat && !region->inside;
}

// The instruction's store, unless that is to its stack frame.
static const struct diff_event *lasting_store(const struct pair *pair, size_t side,
                                              struct diff_event *instruction)
{
    const struct hart_queue *queue = &pair->queues[side];
    struct record record = hart_queue_record(queue, instruction);
    const struct diff_event *store = record_effect(record, EVENT_STORE);
    return store && !operands_include_sp(pair, side, record) ? store : NULL;
}

// Whether the run's exit code has stored something of late, which may be the test's verdict.
static bool may_have_given_verdict(const struct pair *pair, size_t side)
{
    const struct hart_queue *queue = &pair->queues[side];
    for (struct diff_event *each = hart_queue_latest(queue); each;
         each = hart_queue_before(queue, each)) {
        if (!queue->stack->has_finished || each->index < queue->stack->landmark_index)
            return false;
        if (lasting_store(pair, side, each))
            break;
    }
    return true;
}

bool ending_allows_head(struct pair *pair, size_t side)
{
    const struct hart_queue *queue = &pair->queues[side];
    struct exit_tail *tail = &pair->exit_tail;
    struct diff_event *head = hart_queue_head(queue);
    tail->is_free = tail->is_free || hart_queue_decode(queue, head).kind == INSTRUCTION_SYSTEM_CALL;
    const struct diff_event *store = tail->is_free ? NULL : lasting_store(pair, side, head);
    for (size_t i = 0; store && i < tail->count; i++) {
        if (tail->addresses[i] == store->address)
            return true;
    }
    if (store && tail->count < tail->allowed) {
        tail->addresses[tail->count++] = store->address;
        return true;
    }
    return !store;
}

// False if the file that has ended is cut, and so has lost a verdict that the other may not show.
static bool enter_exit_tail(struct pair *pair, size_t side)
{
    const struct hart_queue *ended = &pair->queues[!side];
    const struct trace_facts *facts = ended->side->facts;
    bool has_verdict = may_have_given_verdict(pair, 0) || may_have_given_verdict(pair, 1);
    if (!has_verdict && facts->was_cut && facts->supplies & CONTENT_MEMORY)
        return false;
    pair->exit_tail = (struct exit_tail){.is_free = latest_kind(ended) == INSTRUCTION_SYSTEM_CALL,
                                         .allowed = has_verdict ? EXIT_MAX_STORES : 0};
    pair->seeking = SEEKS_MAIN_AGAIN;
    pair->is_in_step = false;
    return true;
}

// Goes through the exit code or idle rounds of the longer run, since more may follow them.
static bool pass_tail(struct pair *pair, size_t side)
{
    const struct hart_queue *rest = &pair->queues[side], *ended = &pair->queues[!side];
    const struct diff_event *head = hart_queue_head(rest);
    if (!head || head->flags & FOLLOWS_RESTART || pair->result.compared == 0)
        return false;
    if (align_jumps_to_itself(ended) && align_meets(pair, side, head, hart_queue_latest(ended))) {
        pair_skip(pair, side, UNCHECKED_IDLE_LOOP);
        return true;
    }
    if (has_finished(ended) && has_finished(rest) && pair->is_in_step && !align_is_at_main(rest) &&
        enter_exit_tail(pair, side))
        return true;
    return align_jumps_to_itself(ended) && resync_step(pair);
}

// A run that ends in a system call may have finished, since exit() may lie in a library.
static bool may_be_complete(const struct hart_queue *queue)
{
    return !queue->side->has_main || !isa_info(queue->side->isa)->decode ||
           latest_kind(queue) == INSTRUCTION_SYSTEM_CALL;
}

static bool conclude(struct pair *pair, struct error *error)
{
    struct hart_diff *result = &pair->result;
    bool end_together = !pair_head(pair, 0) && !pair_head(pair, 1);
    result->ending = result->compared > 0 ? ENDING_COMPLETE : ENDING_NOTHING_COMPARED;
    for (size_t side = 0; side < 2 && result->compared > 0; side++) {
        const struct hart_queue *queue = &pair->queues[side];
        if (hart_queue_head(queue) ||
            (is_complete(pair, queue) && (end_together || is_past_region(pair, queue))))
            continue;
        if (end_together && pair->is_in_step && may_be_complete(queue)) {
            result->ending = result->ending == ENDING_EARLY ? ENDING_EARLY : ENDING_TOGETHER;
            continue;
        }
        result->ending = ENDING_EARLY;
        if (!snapshot_take(&result->last.snapshots[side], pair, side, SNAPSHOT_OF_END, error))
            return false;
    }
    return true;
}

bool ending_step(struct pair *pair, struct error *error)
{
    struct hart_diff *result = &pair->result;
    struct gap_search *gap = &pair->gap;
    if (!gap->is_searching && pass_tail(pair, pair_head(pair, 0) ? 0 : 1))
        return true;
    pair->has_concluded = true;
    for (size_t side = 0; side < 2; side++) {
        const struct hart_queue *queue = &pair->queues[side];
        result->unchecked[UNCHECKED_TRAP] += pair->traps[side].kind == EVENT_TRAP;
        result->unchecked[UNCHECKED_GAP] += !hart_queue_head(queue) && queue->breaks & FOLLOWS_GAP;
    }
    if (!gap->is_searching)
        return conclude(pair, error);
    result->ending = ENDING_PARTED;
    if (!array_push(&result->differences, gap->parting))
        return error_no_memory(error);
    gap->parting = (struct difference){0};
    return true;
}
