// Reads two runs at once. Each is parsed on its own threads; whichever has a batch takes the lock
// and hands its events to the lanes, which are compared as far as both runs have come.
#include "analysis/diff/pair.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    LEAD = 12000,  // facts by which a run may be ahead before it waits
    SLACK = 12000, // facts that have passed and may stay, among all harts of a run
    MAX_HARTS = 128,
    // Once all harts have parted, reading stops, but not before this: others may yet begin.
    MIN_EVENTS_READ = 1 << 20,
};

struct reading {
    struct comparison *comparison;
    size_t side;
    bool has_events; // other than text
};

struct comparison {
    struct diff *diff;
    struct side sides[2];
    struct map pairs_by_hart;
    ARRAY(struct pair *) pairs;
    bool has_one_hart; // both formats; then the numbers need not agree
    bool has_chosen_hart;
    uint64_t chosen_hart;
    bool is_settled; // every hart has concluded, and one differs

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool has_stopped, failed;
    struct error error;
};

static struct pair *pair_of(struct comparison *comparison, uint32_t hart, struct error *error)
{
    uint32_t key = comparison->has_one_hart ? 0 : hart;
    struct pair *pair = map_get_pointer(&comparison->pairs_by_hart, key);
    if (pair)
        return pair;
    if (comparison->pairs.count == MAX_HARTS) {
        error_format(error, "there are more harts than the limit of %d; choose one with --hart",
                     MAX_HARTS);
        return NULL;
    }
    pair = calloc(1, sizeof *pair);
    if (!pair || !array_push(&comparison->pairs, pair)) {
        free(pair);
        error_no_memory(error);
        return NULL;
    }
    pair->diff = comparison->diff;
    for (size_t side = 0; side < 2; side++) {
        pair->lanes[side].side = &comparison->sides[side];
        pair->lanes[side].hart = hart;
    }
    return map_put_pointer(&comparison->pairs_by_hart, key, pair) || error_no_memory(error) ? pair
                                                                                            : NULL;
}

static bool distribute(struct comparison *comparison, size_t side, const struct events *events,
                       struct error *error)
{
    comparison->sides[side].events_read += events->count;
    comparison->sides[side].backlog += events->count; // until `advance` counts it
    for (size_t i = 0; i < events->count;) {
        const struct event *event = &events->items[i];
        if (event->kind == EVENT_TEXT || event->kind == EVENT_MAPPING ||
            (comparison->has_chosen_hart && event->hart != comparison->chosen_hart)) {
            i++;
            continue;
        }
        struct pair *pair = pair_of(comparison, event->hart, error);
        if (!pair)
            return false;
        pair->lanes[side].hart = event->hart;
        i += pair->has_concluded ? 1 : lane_add(&pair->lanes[side], event, events->count - i);
    }
    return true;
}

static bool advance(struct comparison *comparison, struct error *error)
{
    struct side *sides = comparison->sides;
    bool all_concluded = true, any_differs = false;
    sides[0].backlog = sides[1].backlog = 0;
    for (size_t i = 0; i < comparison->pairs.count; i++) {
        struct pair *pair = comparison->pairs.items[i];
        if (!pair_advance(pair, error))
            return false;
        all_concluded &= pair->has_concluded;
        any_differs |= pair->has_concluded && pair->result.ending == ENDING_PARTED;
        for (size_t side = 0; side < 2; side++) {
            struct lane *lane = &pair->lanes[side];
            if (pair->has_concluded)
                lane->head = lane->facts.count;
            lane_compact(lane, SLACK / comparison->pairs.count);
            sides[side].backlog += lane->facts.count - lane->head;
        }
    }
    comparison->is_settled = all_concluded && any_differs;
    if (sides[0].failed || sides[1].failed)
        return error_no_memory(error);
    return sides[0].backlog + sides[1].backlog <= DIFF_MAX_BACKLOG ||
           error_set(error,
                     "the traces have different harts, or interleave them too differently: more "
                     "than the limit of %d events wait; compare one at a time with --hart",
                     DIFF_MAX_BACKLOG);
}

// Of two runs that are both behind on some hart, the one with less waiting reads on.
static bool is_ahead(const struct comparison *comparison, size_t side)
{
    const struct side *own = &comparison->sides[side], *other = &comparison->sides[!side];
    return !comparison->has_stopped && !other->has_ended && own->backlog > other->backlog + LEAD;
}

static void fail(struct comparison *comparison, const struct error *error)
{
    if (!comparison->failed)
        comparison->error = *error;
    comparison->failed = comparison->has_stopped = true;
}

static void advance_or_fail(struct comparison *comparison)
{
    struct error error;
    if (!comparison->has_stopped && !advance(comparison, &error))
        fail(comparison, &error);
    pthread_cond_broadcast(&comparison->changed);
}

// The run that is ahead has time to spare, so it is the one that compares.
static bool consume(void *context, struct batch *batch, struct error *error)
{
    struct reading *reading = context;
    struct comparison *comparison = reading->comparison;
    const struct side *own = &comparison->sides[reading->side];
    const struct side *other = &comparison->sides[!reading->side];
    for (size_t i = 0; i < batch->events.count && !reading->has_events; i++)
        reading->has_events = batch->events.items[i].kind != EVENT_TEXT;
    pthread_mutex_lock(&comparison->lock);
    if (!comparison->has_stopped && !distribute(comparison, reading->side, &batch->events, error))
        fail(comparison, error);
    if (own->backlog >= other->backlog || other->has_ended)
        advance_or_fail(comparison);
    else
        pthread_cond_broadcast(&comparison->changed);
    while (is_ahead(comparison, reading->side)) {
        pthread_cond_wait(&comparison->changed, &comparison->lock);
        advance_or_fail(comparison);
    }
    comparison->has_stopped |= comparison->is_settled && own->events_read >= MIN_EVENTS_READ;
    // B's failure does not keep A from finding that it is empty too: see read_side.
    batch->is_last |= comparison->has_stopped && (reading->has_events || reading->side == 1);
    pthread_mutex_unlock(&comparison->lock);
    return true;
}

static void *read_side(void *context)
{
    struct reading *reading = context;
    struct comparison *comparison = reading->comparison;
    struct side *side = &comparison->sides[reading->side];
    unsigned values = CONTENT_REGISTERS | CONTENT_MEMORY; // shown even where they are not compared
    struct view view = {
        .needs = stacks_needs(NULL) | values | CONTENT_OPCODES | CONTENT_ASSEMBLY | CONTENT_TIME |
                 CONTENT_CYCLES,
        .context = reading,
        .consume = consume,
    };
    struct error error;
    bool done = run_read(side->run, &view, &error);
    pthread_mutex_lock(&comparison->lock);
    side->has_ended = true;
    // If both traces are bad the message is about A, whichever thread was faster.
    comparison->failed &= done || reading->side == 1;
    if (!done)
        fail(comparison, &error);
    advance_or_fail(comparison);
    pthread_mutex_unlock(&comparison->lock);
    return NULL;
}

static int compare_harts(const void *a, const void *b)
{
    return COMPARE((*(struct hart_diff *const *)a)->hart, (*(struct hart_diff *const *)b)->hart);
}

// A hart that is parked in the boot code has no end of its own: it stops when the program does.
static bool was_parked(const struct comparison *comparison, const struct pair *pair)
{
    const struct scene *last = pair->result.last.scenes;
    if (last[0].facts.count == 0 || last[1].facts.count == 0 || pair->lanes[0].has_entered_main)
        return false;
    for (size_t i = 0; i < comparison->pairs.count; i++) {
        if (comparison->pairs.items[i]->result.ending == ENDING_COMPLETE &&
            comparison->pairs.items[i]->result.compared > 0)
            return true;
    }
    return false;
}

static bool gather_results(struct comparison *comparison, struct error *error)
{
    struct diff *diff = comparison->diff;
    for (size_t i = 0; i < comparison->pairs.count; i++) {
        struct pair *pair = comparison->pairs.items[i];
        struct hart_diff *result = &pair->result;
        result->hart = pair->lanes[0].hart;
        if (was_parked(comparison, pair))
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
        // A log that extends the sign of its PCs looks like one of RV64.
        if (side->isa == ISA_RISCV64 && facts[!i]->isa == ISA_RISCV32 && !runs[i].program)
            side->isa = ISA_RISCV32;
        side->address_mask = instruction_address_mask(side->isa);
        if (!side_open(side, error))
            return false;
    }
    return true;
}

bool diff_runs(struct diff *diff, struct run runs[2], const struct diff_options *options,
               struct error *error)
{
    struct comparison *comparison = malloc(sizeof *comparison);
    *diff = (struct diff){.runs = runs, .options = *options, .comparison = comparison};
    if (!comparison)
        return error_no_memory(error);
    *comparison = (struct comparison){
        .diff = diff, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    if (!open_sides(comparison, runs, error))
        return false;
    struct reading readings[] = {{comparison, 0}, {comparison, 1}};
    pthread_t thread;
    errno = pthread_create(&thread, NULL, read_side, &readings[1]);
    if (errno != 0)
        return error_system(error, "a thread for the second trace");
    read_side(&readings[0]);
    pthread_join(thread, NULL);
    if (comparison->failed)
        *error = comparison->error;
    return !comparison->failed && gather_results(comparison, error);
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
        pair_free(comparison->pairs.items[i]);
    free(comparison->pairs.items);
    map_free(&comparison->pairs_by_hart);
    pthread_cond_destroy(&comparison->changed);
    pthread_mutex_destroy(&comparison->lock);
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
