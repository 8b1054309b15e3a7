// diff on traces with gaps, through a format that is made for the purpose.
#include "unit.h"

#include "analysis/diff/diff.h"

enum {
    STEPS = 6000,
    NONE = STEPS,
};

// A line is a PC, or "gap".
static void parse(const struct reader *reader, struct batch *batch)
{
    (void)reader;
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct text line = line_index_get(&batch->lines, i);
        uint64_t pc;
        if (text_take_number(&line, &pc))
            batch_add_kind(batch, EVENT_INSTRUCTION, HAS_PC)->pc = pc;
        else
            batch_add_kind(batch, EVENT_GAP, 0);
    }
}

static const struct format gapped_format = {
    .name = "gapped", .supplies = CONTENT_INSTRUCTIONS, .parse = parse};

static unsigned random_below(uint64_t *seed, unsigned limit)
{
    return (unsigned)(next_random(seed) % limit);
}

// A few loops, each run again and again for some rounds, and then an end that occurs only once.
static void make_run(uint64_t *random, uint64_t pcs[STEPS])
{
    for (size_t n = 0; n < STEPS;) {
        unsigned loop = random_below(random, 4), length = 2 + 3 * loop;
        for (unsigned i = 0, steps = length * (1 + random_below(random, 60));
             i < steps && n < STEPS; i++)
            pcs[n++] = 0x1000 * (1 + loop) + 4 * (i % length);
    }
    pcs[STEPS - 1] = 0x9000;
}

struct gap {
    size_t first, end;
};

static struct buffer trace_of(const uint64_t pcs[STEPS], struct gap gap, size_t wrong)
{
    struct buffer text = {0};
    for (size_t n = 0; n < STEPS; n++) {
        if (n == gap.first)
            buffer_add(&text, "gap\n");
        if (n < gap.first || n >= gap.end)
            buffer_printf(&text, "%llu\n", n == wrong ? 0x7770 : (unsigned long long)pcs[n]);
    }
    return text;
}

struct verdict {
    bool is_equal;
    uint64_t compared, gaps, lost, parting_pcs[2];
};

// Frees the traces.
static struct verdict compare(struct buffer a, struct buffer b)
{
    struct error error;
    struct buffer traces[] = {a, b};
    struct run runs[2];
    struct run_options options = {0};
    struct trace_options reading = {.format = &gapped_format, .block_size = 4096};
    for (size_t i = 0; i < 2; i++)
        assert_true(run_open_input(&runs[i],
                                   input_open_memory("t", buffer_text(&traces[i]), &error),
                                   &reading, &options, &error));
    struct diff diff;
    assert_true(diff_runs(&diff, runs,
                          &(struct diff_options){.max_differences = 1, .region = &options.region},
                          &error));
    const struct hart_diff *hart = diff.harts.items[0];
    struct verdict verdict = {diff_is_equal(&diff), hart->compared, hart->unchecked[UNCHECKED_GAP],
                              hart->unchecked[UNCHECKED_IN_GAP]};
    for (size_t i = 0; i < 2 && hart->differences.count > 0; i++)
        verdict.parting_pcs[i] = snapshot_focus(&hart->differences.items->snapshots[i])->pc;
    diff_free(&diff);
    for (size_t i = 0; i < 2; i++) {
        run_close(&runs[i]);
        buffer_free(&traces[i]);
    }
    return verdict;
}

TEST(a_gap_anywhere_in_a_loop_is_bridged_and_hides_no_later_difference)
{
    static const struct gap no_gap = {NONE, NONE};
    uint64_t random = 23, pcs[STEPS];
    for (int round = 0; round < 20; round++) {
        make_run(&random, pcs);
        struct gap gap = {.first = random_below(&random, 2000)};
        gap.end = gap.first + 1 + random_below(&random, 2000);
        struct buffer whole = trace_of(pcs, no_gap, NONE), holed = trace_of(pcs, gap, NONE);
        struct verdict verdict = round % 2 ? compare(whole, holed) : compare(holed, whole);
        assert_true(verdict.is_equal);
        assert_int_equal(verdict.gaps, 1);
        assert_int_equal(verdict.lost, gap.end - gap.first);
        assert_int_equal(verdict.compared, STEPS - verdict.lost);

        size_t wrong = gap.end + random_below(&random, 1000);
        verdict = compare(trace_of(pcs, no_gap, NONE), trace_of(pcs, gap, wrong));
        assert_false(verdict.is_equal);
        assert_int_equal(verdict.parting_pcs[1], 0x7770);
    }
}

TEST(both_traces_may_have_gaps)
{
    static const struct gap gaps[][2] = {
        {{100, 900}, {100, 900}},
        {{100, 900}, {3000, 3500}},
        {{100, 200}, {150, 300}},
        {{100, 200}, {120, 130}},
    };
    uint64_t pcs[STEPS];
    for (size_t n = 0; n < STEPS; n++)
        pcs[n] = 4 * n;
    for (size_t i = 0; i < COUNT_OF(gaps); i++) {
        struct verdict verdict =
            compare(trace_of(pcs, gaps[i][0], NONE), trace_of(pcs, gaps[i][1], NONE));
        assert_true(verdict.is_equal);
        assert_int_equal(verdict.gaps, 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gap_anywhere_in_a_loop_is_bridged_and_hides_no_later_difference),
        cmocka_unit_test(both_traces_may_have_gaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
