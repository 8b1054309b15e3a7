// What readers plug into, tried with small formats of the test's own: ranges, gaps, expansion,
// seeking, settings, and what the real formats declare.
#include "samples.h"

#include "analysis/run/event_counts.h"
#include "trace/range.h"
#include "views/info.h"

#include <sys/mman.h>
#include <unistd.h>

// "walk" has a line for each pass through a range of 4-byte instructions:
//
//     r PC LENGTH FIRST COUNT CYCLE TIMES
//
// A line "gap" is a gap of hart 0, and "restart" a restart of all harts.
enum {
    WALK_PASS = EVENT_FIRST_SCRATCH,
    OPCODE_OF_PC = 0x13, // an instruction's opcode is its address plus this
};

struct walk {
    uint64_t hart;
    size_t next;   // of the parsed events
    uint64_t done; // of its passes
    bool is_in_block;
};

static bool walk_open(struct reader *reader, const struct line_index *head, struct error *error)
{
    (void)head;
    struct walk *walk = reader->state = calloc(1, sizeof *walk);
    return walk && reader_setting_number(reader, "hart", 7, &walk->hart, error);
}

static void walk_parse(const struct reader *reader, struct batch *batch)
{
    (void)reader;
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct text line = line_index_get(&batch->lines, i), word;
        uint64_t numbers[6] = {0};
        text_take_word(&line, &word);
        if (text_is(word, "gap")) {
            batch_add(batch, (struct event){.kind = EVENT_GAP});
        } else if (text_is(word, "restart")) {
            batch_add(batch, (struct event){.kind = EVENT_RESTART, .flags = IS_FOR_ALL_HARTS});
        } else {
            for (size_t n = 0; n < COUNT_OF(numbers) && text_take_word(&line, &word); n++)
                text_take_number(&word, &numbers[n]);
            batch_add(batch, (struct event){.kind = WALK_PASS,
                                            .pc = numbers[0],
                                            .first = (uint16_t)numbers[2],
                                            .count = (uint16_t)numbers[3],
                                            .cycle = numbers[4],
                                            .scratch = {numbers[1], numbers[5]}});
        }
    }
}

static const struct instruction_range *straight_range(struct range_table *table, uint64_t pc,
                                                      size_t length)
{
    struct range_instruction *instructions = calloc(length, sizeof *instructions);
    char assembly[] = "op";
    for (size_t i = 0; i < length; i++, pc += 4)
        instructions[i] = (struct range_instruction){
            pc, text_of(assembly), (uint32_t)pc + OPCODE_OF_PC, HAS_OPCODE | IS_THUMB, 4};
    const struct instruction_range *range = range_intern(table, instructions, length);
    assembly[0] = '!'; // the table must have made its own copy
    free(instructions);
    return range;
}

static bool walk_resolve(struct reader *reader, struct batch *batch, struct error *error)
{
    (void)error;
    struct walk *walk = reader->state;
    if (!walk->is_in_block) {
        batch_take_events(batch);
        walk->next = 0;
    }
    for (; walk->next < batch->parsed.count; walk->next++, walk->done = 0) {
        const struct event *record = &batch->parsed.items[walk->next];
        if (record->kind != WALK_PASS) {
            batch_add(batch, *record);
            continue;
        }
        const struct instruction_range *range =
            straight_range(reader->ranges, record->pc, record->scratch[0]);
        for (; walk->done < record->scratch[1]; walk->done++) {
            if (batch_is_full(batch))
                return walk->is_in_block = batch->has_more = true;
            struct event *pass = batch_add_range(batch, range, record->first, record->count);
            pass->flags |= HAS_CYCLE;
            pass->cycle = record->cycle + walk->done;
            pass->hart = (uint32_t)walk->hart;
        }
    }
    walk->is_in_block = false;
    return true;
}

static const struct format walk_format = {
    .name = "walk",
    .summary = "passes through ranges",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_RANGES | CONTENT_CYCLES,
    .options = (const struct format_option[]){{"hart", "the hart that ran"},
                                              {"walk", "read it as a walk", .selects_format = true},
                                              {0}},
    .open = walk_open,
    .close = reader_free_state,
    .parse = walk_parse,
    .resolve = walk_resolve,
};

// "backwards" has a byte for each PC, the last instruction first. '!' is damage, and '?' a cut.
static bool backwards_read(struct reader *reader, struct batch *batch, struct error *error)
{
    uint64_t *done = reader->state, size = input_facts(reader->input)->stored_size;
    for (char byte; *done < size && batch->events.count < 2; ++*done) {
        size_t got;
        if (!input_read_at(reader->input, size - 1 - *done, &byte, 1, &got, error))
            return false;
        batch->damage = byte == '!' ? "no PC" : NULL;
        batch->is_cut = byte == '?';
        if (batch->damage || batch->is_cut)
            break;
        batch_add(batch, (struct event){EVENT_INSTRUCTION, HAS_PC, .pc = (uint8_t)byte});
    }
    batch->offset = *done;
    batch->is_last = *done == size;
    return true;
}

static bool backwards_open(struct reader *reader, const struct line_index *head,
                           struct error *error)
{
    (void)head;
    return (reader->state = calloc(1, sizeof(uint64_t))) || error_no_memory(error);
}

static const struct format backwards_format = {
    .name = "backwards",
    .supplies = CONTENT_INSTRUCTIONS,
    .seeks = true,
    .open = backwards_open,
    .close = reader_free_state,
    .read = backwards_read,
};

static struct input *text_input(const char *text)
{
    return input_open_memory("t", text_of(text), &(struct error){0});
}

static struct trace *open_walk(const char *text, size_t jobs, size_t block_size)
{
    struct trace_options options = {.format = &walk_format, .jobs = jobs, .block_size = block_size};
    struct trace *trace = trace_open(text_input(text), &options, &(struct error){0});
    assert_non_null(trace);
    return trace;
}

TEST(equal_ranges_are_one_and_are_numbered_in_order)
{
    struct range_table table = {0};
    for (int round = 0; round < 2; round++) {
        for (uint32_t i = 0; i < 1000; i++) {
            const struct instruction_range *range = straight_range(&table, i / 10, 1 + i % 10);
            assert_int_equal(range->index, i);
            assert_int_equal(range->count, 1 + i % 10);
        }
    }
    struct range_instruction patched = straight_range(&table, 0, 1)->instructions[0];
    assert_int_equal(range_intern(&table, &patched, 1)->index, 0);
    patched.opcode++;
    assert_int_equal(range_intern(&table, &patched, 1)->index, 1000);
    range_table_free(&table);
}

TEST(only_a_view_that_asks_gets_ranges)
{
    const char *text = "r 0x100 5 1 3 70 1\ngap\nr 0x100 5 4 1 80 1\n";
    struct batch batch = {0};
    struct trace *trace = open_walk(text, 1, 0);
    assert_true(trace_next(trace, CONTENT_RANGES, &batch, &(struct error){0}));
    const struct event *events = batch.events.items;
    assert_int_equal(batch.events.count, 3);
    assert_true(events[0].kind == EVENT_RANGE && events[0].pc == 0x104 && events[0].count == 3);
    assert_ptr_equal(events[0].range, events[2].range);
    trace_close(trace);

    static const struct event expected[] = {
        {.pc = 0x104},
        {.pc = 0x108},
        {.pc = 0x10c, .cycle = 70, .flags = HAS_CYCLE | IS_INFERRED},
        {.kind = EVENT_GAP},
        {.pc = 0x110, .cycle = 80, .flags = HAS_CYCLE},
    };
    trace = open_walk(text, 1, 0);
    assert_true(trace_next(trace, 0, &batch, &(struct error){0}));
    assert_int_equal(batch.events.count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        const struct event *event = &batch.events.items[i];
        assert_int_equal(event->kind, expected[i].pc ? EVENT_INSTRUCTION : EVENT_GAP);
        if (event->kind == EVENT_GAP)
            continue;
        assert_true(event->pc == expected[i].pc && event->cycle == expected[i].cycle);
        assert_int_equal(event->flags, expected[i].flags | HAS_PC | HAS_OPCODE | IS_THUMB);
        assert_true(event->opcode == event->pc + OPCODE_OF_PC && event->size == 4);
        assert_true(text_is(event_span(event, event->assembly), "op"));
    }
    trace_close(trace);
    batch_free(&batch);
}

// More passes than fit a batch, a range longer than a batch, and short lines between them.
static const char long_walk[] = "r 0 2 0 2 0 1\nr 0x100 3 0 3 0 20000\nr 0 2 1 1 0 1\n"
                                "r 0x1000 40000 5 39990 0 2\nr 8 2 0 2 0 3\nr 16 1 0 1 0 17000\n";

static struct buffer pcs_of_long_walk(void)
{
    static const struct {
        uint64_t pc, count, times;
    } passes[] = {{0, 2, 1},          {0x100, 3, 20000}, {4, 1, 1},
                  {0x1014, 39990, 2}, {8, 2, 3},         {16, 1, 17000}};
    struct buffer pcs = {0};
    for (size_t i = 0; i < COUNT_OF(passes); i++) {
        for (uint64_t n = 0; n < passes[i].count * passes[i].times; n++)
            buffer_add_address(&pcs, passes[i].pc + 4 * (n % passes[i].count));
    }
    return pcs;
}

static void print_pcs(const void *context, struct batch *batch)
{
    (void)context;
    if (batch->events.count > BATCH_FULL)
        buffer_add(&batch->output, "too large a batch");
    for (size_t i = 0; i < batch->events.count; i++) {
        const struct event *event = &batch->events.items[i];
        if (event->kind == EVENT_INSTRUCTION)
            buffer_add_address(&batch->output, event->pc);
        for (size_t n = 0; event->kind == EVENT_RANGE && n < event->count; n++)
            buffer_add_address(&batch->output, event_range_instruction(event, n)->pc);
    }
}

static void check_written(size_t jobs, size_t block_size, unsigned needs, struct text expected)
{
    struct error error;
    struct output output = {.name = "memory", .descriptor = memfd_create("pcs", 0)};
    struct trace *trace = open_walk(long_walk, jobs, block_size);
    struct view view = {.needs = needs, .format = print_pcs, .output = &output};
    assert_true(trace_read(trace, &view, &error) && output_flush(&output, &error));
    char *written = malloc(expected.length + 1);
    assert_int_equal(pread(output.descriptor, written, expected.length + 1, 0), expected.length);
    assert_true(memcmp(written, expected.start, expected.length) == 0);
    assert_int_equal(trace_facts(trace)->lines, 6);
    free(written);
    output_close(&output);
    trace_close(trace);
}

TEST(expanded_batches_are_bounded_and_written_in_order)
{
    struct buffer expected = pcs_of_long_walk();
    for (size_t jobs = 1; jobs <= 4; jobs += 3) {
        for (size_t block_size = 1; block_size < 2000; block_size *= 40) {
            check_written(jobs, block_size, 0, buffer_text(&expected));
            check_written(jobs, block_size, CONTENT_RANGES, buffer_text(&expected));
        }
    }
    struct batch batch = {0};
    struct buffer pulled = {0};
    struct trace *trace = open_walk(long_walk, 1, 40);
    while (!batch.is_last) {
        assert_true(trace_next(trace, 0, &batch, &(struct error){0}));
        print_pcs(NULL, &batch);
        buffer_add_text(&pulled, buffer_text(&batch.output));
    }
    assert_true(text_equals(buffer_text(&pulled), buffer_text(&expected)));
    trace_close(trace);
    batch_free(&batch);
    buffer_free(&pulled);
    buffer_free(&expected);
}

static bool stop_at_third_batch(void *batches, struct batch *batch, struct error *error)
{
    (void)error;
    batch->is_last = ++*(int *)batches == 3;
    return true;
}

TEST(a_view_or_a_failed_write_ends_an_endless_expansion)
{
    const char *endless = "r 0 1 0 1 0 1\nr 0 9 0 9 0 0xffffffffffffffff\n";
    struct error error;
    int batches = 0;
    struct trace *trace = open_walk(endless, 4, 1);
    assert_true(trace_read(
        trace, &(struct view){.context = &batches, .consume = stop_at_third_batch}, &error));
    assert_int_equal(batches, 3);
    trace_close(trace);

    struct output closed = {.name = "closed", .descriptor = -1};
    trace = open_walk(endless, 4, 1);
    assert_false(trace_read(trace, &(struct view){.format = print_pcs, .output = &closed}, &error));
    assert_non_null(strstr(error.message, "closed: "));
    trace_close(trace);
    output_close(&closed);
}

TEST(info_counts_gaps_and_lists_keys)
{
    struct error error;
    struct run run;
    struct event_counts counts;
    const char *setting = "hart=5";
    struct trace_options options = {.format = &walk_format, .settings = {&setting, 1}};
    assert_true(run_open_input(&run, text_input("r 0 4 0 4 9 3\nrestart\nr 0 4 0 2 9 1\n"),
                               &options, &(struct run_options){0}, &error));
    assert_true(event_counts_take(&run, &counts, &error));
    assert_true(counts.counts[EVENT_INSTRUCTION] == 14 && counts.harts == 1);
    assert_int_equal(counts.counts[EVENT_RESTART], 1);
    run_close(&run);

    struct buffer text = {0};
    assert_true(run_open_input(&run, text_input("gap\nr 0 4 0 4 9 1\ngap\n"), &options,
                               &(struct run_options){0}, &error));
    assert_true(event_counts_take(&run, &counts, &error));
    info_add_text(&text, &run, &counts);
    info_add_json(&text, &run, &counts);
    assert_non_null(strstr(buffer_string(&text), "hart: the hart that ran\n"));
    assert_non_null(strstr(buffer_string(&text), "\"gaps\": 2,"));
    buffer_free(&text);
    run_close(&run);
}

static void check_refusal(const struct format *format, const char *setting, const char *message)
{
    struct error error;
    struct trace_options options = {.format = format, .settings = {&setting, 1}};
    assert_null(trace_open(text_input("gap\n"), &options, &error));
    assert_string_equal(error.message, message);
}

TEST(settings)
{
    check_refusal(&walk_format, "har=1",
                  "t: the format 'walk' has no --trace-option 'har'; its keys are hart, walk");
    check_refusal(&backwards_format, "a=1",
                  "t: the format 'backwards' has no --trace-option 'a'; it takes none");
    check_refusal(&walk_format, "hart", "--trace-option takes KEY=VALUE, not 'hart'");
    check_refusal(&walk_format, "hart=8",
                  "--trace-option hart takes a number from 0 to 7, not '8'");

    const char *const words[] = {"hart=1", "hart=2", "walk=a=b"};
    struct reader reader = {.settings = {words, 3}};
    assert_string_equal(reader_setting(&reader, "hart"), "2");
    assert_string_equal(reader_setting(&reader, "walk"), "a=b");
    assert_null(reader_setting(&reader, "har"));
    const struct format *const candidates[] = {&backwards_format, &walk_format, NULL};
    assert_null(settings_select_format((struct format_settings){words, 2}, candidates));
    assert_ptr_equal(settings_select_format(reader.settings, candidates), &walk_format);
}

// The bytes are put in a file, or in a pipe.
static void check_backwards(const char *bytes, bool is_pipe, const char *pcs, const char *message)
{
    int ends[2] = {-1, -1};
    if (is_pipe)
        assert_int_equal(pipe(ends), 0);
    else
        ends[1] = dup(ends[0] = memfd_create("trace", 0));
    assert_int_equal(write(ends[1], bytes, strlen(bytes)), strlen(bytes));
    char path[32], found[16] = {0};
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    close(ends[1]);
    struct outcome outcome = read_input(&backwards_format, input_open(path, &(struct error){0}));
    for (size_t i = 0; i < outcome.events.count; i++)
        found[i] = (char)outcome.events.items[i].pc;
    assert_string_equal(found, pcs);
    assert_true(*message ? strstr(buffer_string(&outcome.messages), message) != NULL
                         : outcome.messages.length == 0);
    outcome_free(&outcome);
    close(ends[0]);
}

TEST(a_reader_that_seeks)
{
    check_backwards("abcde", false, "edcba", "");
    check_backwards("a!cde", false, "edc", "byte 3: no PC");
    check_backwards("a?cde", false, "edc", "byte 3: the file is cut short");
    check_backwards("abcde", true, "", "'backwards' cannot be read from a pipe");
    check_backwards("\x1f\x8b\x08", false, "", "'backwards' cannot be read through gzip");
}

static struct trace_facts facts_of(const char *text)
{
    struct trace *trace =
        trace_open(text_input(text), &(struct trace_options){0}, &(struct error){0});
    assert_non_null(trace);
    struct trace_facts facts = *trace_facts(trace);
    trace_close(trace);
    return facts;
}

TEST(what_the_head_lacks_is_not_ruled_out)
{
    struct trace_facts fetches = facts_of("core   0: 0x80000000 (0x00000013) nop\n");
    assert_true(fetches.shows.traps == SHOWS_ALL && fetches.shows.stores == SHOWS_SOME);
    assert_false(fetches.habits.omits_trapping_instructions);

    struct trace_facts commits = facts_of("core   0: 3 0x80000000 (0x00000013)\n");
    assert_true(commits.shows.traps == SHOWS_SOME && commits.shows.stores == SHOWS_ALL);
    assert_true(commits.habits.omits_trapping_instructions);
    assert_int_equal(commits.habits.offloading.longest_run, 0);

    struct trace_facts lackey = facts_of("I  0040114f,5\n S 1ffefff8,8\n");
    assert_true(lackey.shows.traps == SHOWS_NONE && lackey.shows.loads == SHOWS_ALL);
    assert_int_equal(lackey.habits.boot_rom.max_instructions, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_ranges_are_one_and_are_numbered_in_order),
        cmocka_unit_test(only_a_view_that_asks_gets_ranges),
        cmocka_unit_test(expanded_batches_are_bounded_and_written_in_order),
        cmocka_unit_test(a_view_or_a_failed_write_ends_an_endless_expansion),
        cmocka_unit_test(info_counts_gaps_and_lists_keys),
        cmocka_unit_test(settings),
        cmocka_unit_test(a_reader_that_seeks),
        cmocka_unit_test(what_the_head_lacks_is_not_ruled_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
