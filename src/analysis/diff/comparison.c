#include "analysis/diff/comparison.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    SLACK = 12000 // events that have passed and may stay, among all harts of a run
};

static struct pair *pair_at(const struct comparison *comparison, size_t index)
{
    return comparison->pairs.items[index].state;
}

static struct pair *pair_of(struct comparison *comparison, uint32_t hart, struct error *error)
{
    uint32_t key = comparison->has_one_hart ? 0 : hart;
    struct pair *pair = hart_table_find(&comparison->pairs, key);
    if (pair)
        return pair;
    if (comparison->pairs.count == DIFF_MAX_HARTS) {
        error_format(error, "there are more harts than the limit of %d; choose one with --hart",
                     DIFF_MAX_HARTS);
        return NULL;
    }
    if (!(pair = hart_table_add(&comparison->pairs, key, sizeof *pair))) {
        error_no_memory(error);
        return NULL;
    }
    pair->diff = comparison->diff;
    for (size_t side = 0; side < 2; side++) {
        pair->queues[side].side = &comparison->sides[side];
        pair->queues[side].hart = hart;
    }
    return pair;
}

static bool is_of_no_hart(const struct comparison *comparison, const struct event *event)
{
    return event->kind == EVENT_TEXT || event->kind == EVENT_MAPPING || event_breaks_flow(event) ||
           (comparison->has_chosen_hart && event->hart != comparison->chosen_hart);
}

bool comparison_take(struct comparison *comparison, size_t side, struct events *events,
                     struct share *share, struct error *error)
{
    while (events->count > 0 && !share_is_spent(*share)) {
        const struct event *event = events->items;
        size_t taken = 1;
        if (!is_of_no_hart(comparison, event)) {
            struct pair *pair = pair_of(comparison, event->hart, error);
            if (!pair)
                return false;
            struct hart_queue *queue = &pair->queues[side];
            uint64_t before = queue->added;
            queue->hart = event->hart;
            if (pair->has_concluded) {
                queue->added += event->kind == EVENT_INSTRUCTION;
            } else {
                // No more events than the share has instructions, so that it ends right after one.
                taken = hart_queue_add(queue, event,
                                       MIN(events->count, MIN(share->events, share->instructions)));
                comparison->waiting[side] += queue->added - before;
                comparison->fresh += queue->added - before;
            }
            share->instructions -= queue->added - before;
        }
        share->events -= taken;
        events->items += taken;
        events->count -= taken;
    }
    return true;
}

bool comparison_advance(struct comparison *comparison, struct error *error)
{
    bool all_concluded = true, any_differs = false;
    comparison->waiting[0] = comparison->waiting[1] = comparison->fresh = comparison->backlog = 0;
    for (size_t i = 0; i < comparison->pairs.count; i++) {
        struct pair *pair = pair_at(comparison, i);
        if (!pair_advance(pair, error))
            return false;
        all_concluded &= pair->has_concluded;
        any_differs |= pair->has_concluded && pair->result.ending == ENDING_PARTED;
        for (size_t side = 0; side < 2; side++) {
            struct hart_queue *queue = &pair->queues[side];
            if (pair->has_concluded)
                queue->head = queue->events.count;
            hart_queue_compact(queue, SLACK / comparison->pairs.count);
            comparison->waiting[side] += hart_queue_waiting(queue);
            comparison->backlog += queue->events.count - queue->head;
        }
    }
    comparison->has_verdict = all_concluded && any_differs;
    return !(comparison->sides[0].failed || comparison->sides[1].failed) || error_no_memory(error);
}

static int compare_harts(const void *a, const void *b)
{
    return COMPARE((*(struct hart_diff *const *)a)->hart, (*(struct hart_diff *const *)b)->hart);
}

static bool has_complete_hart(const struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->pairs.count; i++) {
        const struct hart_diff *result = &pair_at(comparison, i)->result;
        if (result->ending == ENDING_COMPLETE && result->compared > 0)
            return true;
    }
    return false;
}

// A hart that is parked in the boot code never finishes: its trace ends when the program does.
static bool was_parked(const struct pair *pair)
{
    const struct snapshot *last = pair->result.last.snapshots;
    return last[0].events.count > 0 && last[1].events.count > 0 &&
           !pair->queues[0].has_entered_main;
}

static bool gather_results(struct comparison *comparison, struct error *error)
{
    struct diff *diff = comparison->diff;
    bool has_program_ended = has_complete_hart(comparison);
    for (size_t i = 0; i < comparison->pairs.count; i++) {
        struct pair *pair = pair_at(comparison, i);
        struct hart_diff *result = &pair->result;
        result->hart = pair->queues[0].hart;
        if (has_program_ended && was_parked(pair))
            result->ending = ENDING_TOGETHER;
        if ((result->has_instructions[0] || result->has_instructions[1]) &&
            !array_push(&diff->harts, result))
            return error_no_memory(error);
    }
    array_sort(&diff->harts, compare_harts);
    return true;
}

static bool open_sides(struct comparison *comparison, struct run runs[2], struct error *error)
{
    const struct trace_facts *facts[] = {trace_facts(runs[0].trace), trace_facts(runs[1].trace)};
    comparison->has_one_hart = facts[0]->format->has_one_hart && facts[1]->format->has_one_hart;
    const char *hart = comparison->diff->options.region->hart;
    struct text digits = text_of(hart ? hart : "");
    comparison->has_chosen_hart = text_take_number(&digits, &comparison->chosen_hart);
    for (size_t i = 0; i < 2; i++) {
        struct side *side = &comparison->sides[i];
        side->run = &runs[i];
        side->isa = facts[i]->isa != ISA_UNKNOWN ? facts[i]->isa : facts[!i]->isa;
        // A log that extends the sign of its PCs looks like one of the 64-bit sibling.
        enum isa narrow = isa_info(side->isa)->narrow_sibling;
        if (narrow != ISA_UNKNOWN && facts[!i]->isa == narrow && !runs[i].program)
            side->isa = narrow;
        side->address_mask = instruction_address_mask(side->isa);
        if (!side_open(side, error))
            return false;
    }
    return true;
}

bool diff_runs(struct diff *diff, struct run runs[2], const struct diff_options *options,
               struct error *error)
{
    struct comparison *comparison = calloc(1, sizeof *comparison);
    *diff = (struct diff){.runs = runs, .options = *options, .comparison = comparison};
    if (!comparison)
        return error_no_memory(error);
    comparison->diff = diff;
    return open_sides(comparison, runs, error) && comparison_read(comparison, error) &&
           gather_results(comparison, error);
}

void diff_free(struct diff *diff)
{
    struct comparison *comparison = diff->comparison;
    free(diff->harts.items);
    if (!comparison)
        return;
    side_close(&comparison->sides[0]);
    side_close(&comparison->sides[1]);
    for (size_t i = 0; i < comparison->pairs.count; i++)
        pair_free(pair_at(comparison, i));
    hart_table_free(&comparison->pairs);
    free(comparison);
}

struct text diff_assembly(const struct diff *diff, size_t side, uint64_t pc)
{
    const struct text *own = map_get_pointer(&diff->comparison->sides[side].assembly, pc);
    // One program has the same instruction there in both runs.
    if (!own && diff->runs[0].program == diff->runs[1].program)
        own = map_get_pointer(&diff->comparison->sides[!side].assembly, pc);
    return own ? *own : text_of("");
}

bool diff_is_equal(const struct diff *diff)
{
    for (size_t i = 0; i < diff->harts.count; i++) {
        if (!hart_diff_is_equal(diff->harts.items[i]))
            return false;
    }
    return diff->harts.count > 0;
}
