#include "analysis/diff/comparison.h"

#include <inttypes.h>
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
    pair->has_one_format = comparison->sides[0].facts->format == comparison->sides[1].facts->format;
    for (size_t side = 0; side < 2; side++) {
        pair->queues[side].stack = &comparison->no_stack;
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

// A break before a hart's first instruction only matters if it is a gap.
static bool note_break(struct comparison *comparison, size_t side, const struct event *event,
                       struct error *error)
{
    bool is_gap = event->kind == EVENT_GAP, is_for_all = event->flags & IS_FOR_ALL_HARTS;
    if (!is_for_all && comparison->has_chosen_hart && event->hart != comparison->chosen_hart)
        return true;
    struct pair *named = is_for_all ? NULL : pair_of(comparison, event->hart, error);
    for (size_t i = 0; i < (is_for_all ? comparison->pairs.count : named != NULL); i++) {
        struct hart_queue *queue = &(named ? named : pair_at(comparison, i))->queues[side];
        queue->breaks |= is_gap ? FOLLOWS_GAP : queue->added > 0 ? FOLLOWS_RESTART : 0;
    }
    return is_for_all || named;
}

static bool find_stack(struct hart_queue *queue, struct error *error)
{
    struct stack_mirror *stack = hart_table_get(&queue->side->mirrors, queue->hart, sizeof *stack);
    queue->stack = stack ? stack : queue->stack;
    return stack || error_no_memory(error);
}

bool comparison_take(struct comparison *comparison, size_t side, struct events *events,
                     struct share *share, struct error *error)
{
    while (events->count > 0 && !share_is_spent(*share)) {
        const struct event *event = events->items;
        size_t taken = 1;
        if (event_breaks_flow(event) && !note_break(comparison, side, event, error))
            return false;
        if (!is_of_no_hart(comparison, event)) {
            struct pair *pair = pair_of(comparison, event->hart, error);
            if (!pair)
                return false;
            struct hart_queue *queue = &pair->queues[side];
            uint64_t before = queue->added;
            queue->hart = event->hart;
            if (queue->stack == &comparison->no_stack && !find_stack(queue, error))
                return false;
            if (pair->has_concluded) {
                queue->stack->is_dropped = true;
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
           !pair->queues[0].stack->has_entered_main;
}

// What is left unchecked at every instruction follows from the formats.
static void count_standing_omissions(struct pair *pair)
{
    struct hart_diff *result = &pair->result;
    unsigned a = pair_facts(pair, 0)->supplies, b = pair_facts(pair, 1)->supplies;
    uint64_t valued = result->compared - result->unchecked[UNCHECKED_VALUES];
    result->unchecked[UNCHECKED_NO_REGISTERS] = (a | b) & CONTENT_REGISTERS ? 0 : valued;
    result->unchecked[UNCHECKED_NO_MEMORY] = (a | b) & CONTENT_MEMORY ? 0 : valued;
    if (a & (CONTENT_TIME | CONTENT_CYCLES) && b & (CONTENT_TIME | CONTENT_CYCLES))
        result->unchecked[UNCHECKED_TIMING] = result->compared;
    if (pair_facts(pair, 0)->habits.has_physical_addresses ||
        pair_facts(pair, 1)->habits.has_physical_addresses)
        result->unchecked[UNCHECKED_PHYSICAL_ADDRESS] = result->fields[FIELD_ADDRESS];
    result->unchecked[UNCHECKED_INITIAL_STATE] =
        pair->queues[0].initial_effects + pair->queues[1].initial_effects;
}

static bool gather_results(struct comparison *comparison, struct error *error)
{
    struct diff *diff = comparison->diff;
    bool has_program_ended = has_complete_hart(comparison);
    for (size_t i = 0; i < comparison->pairs.count; i++) {
        struct pair *pair = pair_at(comparison, i);
        struct hart_diff *result = &pair->result;
        result->hart = pair->queues[0].hart;
        count_standing_omissions(pair);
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
        side->chosen_hart = comparison->has_chosen_hart ? &comparison->chosen_hart : NULL;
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
    // One program at fixed addresses has the same instruction there in both runs.
    const struct program *program = diff->runs[side].program;
    if (!own && !diff->options.has_two_builds &&
        !(program && program_image(program, 0)->position_independent))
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

bool diff_check_verdict(const struct diff *diff, struct error *error)
{
    for (size_t i = 0; i < 2 && diff_is_equal(diff); i++) {
        const struct side *side = &diff->comparison->sides[i];
        const char *name = side->facts->input->name;
        if (side->facts->damaged_lines > 0)
            return error_set(error,
                             "%s:%" PRIu64 ": this line is damaged (%" PRIu64 " in all); the rest "
                             "agrees, but the runs cannot be called equal",
                             name, side->facts->first_damaged_line, side->facts->damaged_lines);
        if (side->lacks_pcs)
            return error_set(error,
                             "%s: some instructions have no address, so the runs cannot be called "
                             "equal; give the ELF file",
                             name);
    }
    return true;
}

void diff_sum_unchecked(const struct diff *diff, uint64_t sums[UNCHECKED_COUNT])
{
    for (size_t what = 0; what < UNCHECKED_COUNT; what++) {
        sums[what] = 0;
        for (size_t i = 0; i < diff->harts.count; i++)
            sums[what] += diff->harts.items[i]->unchecked[what];
    }
    for (size_t side = 0; side < 2; side++) {
        sums[UNCHECKED_SKIPPED_LINE] += diff->comparison->sides[side].facts->skipped_lines;
        sums[UNCHECKED_CUT_END] += diff->comparison->sides[side].facts->was_cut;
    }
}
