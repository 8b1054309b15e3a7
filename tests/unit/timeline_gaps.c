// Gaps in a timeline, through a format that is made for the purpose.
#include "unit.h"

#include "analysis/timeline/slices.h"

#include <inttypes.h>

// A line is the cycle of an instruction, or "gap".
static void parse(const struct reader *reader, struct batch *batch)
{
    (void)reader;
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct text line = line_index_get(&batch->lines, i);
        uint64_t cycle;
        if (!text_take_number(&line, &cycle)) {
            batch_add_kind(batch, EVENT_GAP, 0);
            continue;
        }
        struct event *event = batch_add_kind(batch, EVENT_INSTRUCTION, HAS_PC | HAS_CYCLE);
        event->pc = 4 * cycle;
        event->cycle = cycle;
    }
}

static const struct format gapped_format = {
    .name = "gapped", .supplies = CONTENT_INSTRUCTIONS | CONTENT_CYCLES, .parse = parse};

static bool describe(void *context, const struct slice_edge *edge, struct error *error)
{
    (void)error;
    buffer_printf(context, edge->begins ? "%s %" PRIu64 : "%.0s-%" PRIu64 "; ",
                  edge->kind == TRACK_OF_GAPS ? "gap" : "call", edge->time);
    return true;
}

static void a_gap_is_a_slice_between_the_calls(void **state)
{
    (void)state;
    struct error error;
    struct run run;
    struct input *input = input_open_memory("t", text_of("11\n12\n13\ngap\n51\n52\ngap\n"), &error);
    assert_true(run_open_input(&run, input, &(struct trace_options){.format = &gapped_format},
                               &(struct run_options){0}, &error));
    struct buffer slices = {0};
    assert_true(slices_read(
        &run, &(struct slices_options){METRIC_DEFAULT, .receive = describe, .context = &slices},
        &error));
    assert_string_equal(buffer_string(&slices), "call 10-13; gap 13-50; call 50-52; gap 52-52; ");
    buffer_free(&slices);
    run_close(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_gap_is_a_slice_between_the_calls)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
