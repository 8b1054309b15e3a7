#include "analysis/mem/traffic.h"

#include "trace/effects.h"

#include <sys/param.h>

struct counter {
    struct run_traffic *result;
    struct stacks *stacks; // or NULL
    bool big_endian;
};

// Keeps the `size` bytes that the store puts at `offset`, if the event's 64 bits include them.
static void keep_value(const struct counter *counter, struct traffic *traffic,
                       const struct event *store, uint64_t offset, uint64_t size)
{
    uint64_t skipped = counter->big_endian ? store->size - offset - size : offset;
    bool is_known = (store->flags & (HAS_VALUE | IS_INEXACT)) == HAS_VALUE && store->size > 0 &&
                    skipped + size <= sizeof store->value;
    traffic->last_size = is_known ? (uint8_t)size : 0;
    traffic->last_value = is_known ? low_bytes(store->value >> 8 * skipped, size) : 0;
}

static bool count_access(const struct counter *counter, const struct event *event,
                         struct error *error)
{
    const struct variable_stats *previous = NULL;
    uint64_t whole = MAX(event->size, 1);
    for (uint64_t offset = 0, size; offset < whole; offset += size) {
        size = whole - offset;
        struct variable_stats *stats =
            variables_stats_at(&counter->result->variables, event->address + offset, &size, error);
        if (!stats)
            return false;
        // The pages of no variable will be one account.
        if (previous && !previous->name && !stats->name)
            continue;
        previous = stats;
        stats->traffic.loads += event->kind == EVENT_LOAD;
        stats->traffic.stores += event->kind == EVENT_STORE;
        if (event->kind == EVENT_STORE && stats->name)
            keep_value(counter, &stats->traffic, event, offset, size);
    }
    return true;
}

static bool consume(void *context, struct batch *batch, struct error *error)
{
    const struct counter *counter = context;
    for (size_t i = 0; i < batch->events.count; i++) {
        const struct event *event = &batch->events.items[i];
        if (counter->stacks && !stack_peaks_feed(counter->stacks, event))
            return stacks_fail(counter->stacks, error);
        if (is_located_access(event) && !(event->flags & IS_OUTSIDE) &&
            !count_access(counter, event, error))
            return false;
    }
    return true;
}

bool run_traffic_measure(struct run_traffic *result, struct run *run, bool wants_peaks,
                         struct error *error)
{
    *result = (struct run_traffic){.variables = {.program = run->program, .by_field = true}};
    const struct trace_facts *facts = trace_facts(run->trace);
    struct counter counter = {
        .result = result,
        .big_endian = run->program && program_image(run->program, 0)->big_endian,
    };
    struct view view = {.needs = CONTENT_MEMORY, .context = &counter, .consume = consume};
    bool shows_calls = (facts->supplies & CONTENT_INSTRUCTIONS) &&
                       (run->program || (facts->supplies & CONTENT_OPCODES));
    if (wants_peaks && shows_calls) {
        view.needs |= stacks_needs(NULL);
        result->code = code_create(run->program, facts->isa, error);
        counter.stacks =
            result->code ? stack_peaks_watch(&result->peaks, result->code, error) : NULL;
        if (!counter.stacks)
            return false;
    }
    bool done = run_read(run, &view, error);
    if (done && counter.stacks) {
        stack_peaks_close(&result->peaks);
        stacks_warn(counter.stacks, facts->input->name, &run->warner);
    }
    stacks_free(counter.stacks);
    variables_close(&result->variables);
    return done;
}

void run_traffic_free(struct run_traffic *result)
{
    variables_free(&result->variables);
    stack_peaks_free(&result->peaks);
    code_free(result->code);
}
