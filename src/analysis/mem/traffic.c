#include "analysis/mem/traffic.h"

#include "trace/effects.h"

#include <sys/param.h>

struct counter {
    struct run_traffic *result;
    bool big_endian;
    struct stack_view peaks;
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
        // The pages of no variable will be one row.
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

static bool is_counted(const struct event *event)
{
    return is_located_access(event) && !(event->flags & IS_OUTSIDE);
}

static bool count_batch(void *context, struct batch *batch, struct error *error)
{
    for (size_t i = 0; i < batch->events.count; i++) {
        const struct event *event = &batch->events.items[i];
        if (is_counted(event) && !count_access(context, event, error))
            return false;
    }
    return true;
}

static bool count_with_stacks(void *context, const struct event *event, struct error *error)
{
    const struct counter *counter = context;
    return counter->peaks.fed(counter->peaks.context, event, error) &&
           (!is_counted(event) || count_access(counter, event, error));
}

static void end_instruction(void *context)
{
    const struct stack_view *peaks = &((struct counter *)context)->peaks;
    peaks->effects_ended(peaks->context);
}

static bool read_with_stacks(struct counter *counter, struct run *run, struct error *error)
{
    struct stack_peaks *peaks = &counter->result->peaks;
    if (!stack_peaks_start(peaks, run, &counter->peaks, error))
        return false;
    struct stack_view view = {counter->peaks.needs, counter, .fed = count_with_stacks,
                              .effects_ended = end_instruction};
    return run_follow(run, &view, error) && stack_peaks_close(peaks, error);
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
    bool shows_calls = (facts->supplies & CONTENT_INSTRUCTIONS) &&
                       (run->program || (facts->supplies & CONTENT_OPCODES));
    bool done = wants_peaks && shows_calls
                    ? read_with_stacks(&counter, run, error)
                    : run_read(run, &(struct view){CONTENT_MEMORY, &counter, count_batch}, error);
    variables_close(&result->variables);
    return done;
}

void run_traffic_free(struct run_traffic *result)
{
    variables_free(&result->variables);
    stack_peaks_free(&result->peaks);
}
