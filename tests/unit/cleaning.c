// Prefixes, colours and console text on the samples of the text formats: the events are those of
// the clean file, or the damaged lines are counted.
#include "samples.h"

enum {
    ROUNDS = 150
};

static int failures;
static uint64_t seed;

static size_t random_below(size_t limit)
{
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return (size_t)(seed >> 33) % limit;
}

static bool is_plain_text(const struct sample *sample)
{
    return format_is_text(sample->format) && !sample->is_compressed;
}

static bool are_same(const struct events *a, const struct events *b)
{
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = event_is_part_of(&a->items[i], &b->items[i]) &&
               event_is_part_of(&b->items[i], &a->items[i]);
    return same;
}

// Each is a format for printf, with a number that changes from line to line.
static const char *const prefixes[] = {
    "2025-03-01T12:00:%02zu.1234567Z ",                 // GitHub Actions, Azure
    "build\tRun the tests\t2025-03-01T12:00:%02zu.5Z ", // gh run view --log
    "2025-03-01T12:00:%02zu.123456Z 01O ",              // GitLab
    "[2025-03-01T12:00:%02zu.123Z] ",                   // Jenkins
    "12:00:%02zu  ",
    "[12:00:%02zu][Step 2/3] ",         // TeamCity
    "\033_bk;t=17408304%05zu\a",        // Buildkite
    "Mar 01 12:00:%02zu ci sim[812]: ", // journalctl
    "[%5zu.000123] ",                   // dmesg
    "sim-1  | ",                        // docker compose
    "\033[36msim_1  |\033[0m ",
    "[1,0]<stderr>:", // mpirun --tag-output
    "# ",
    "(spike) ",
    ": ",
    "\033[1;32m",
};

static void add_each_prefix(const struct sample *sample, const struct events *expected)
{
    for (size_t i = 0; is_plain_text(sample) && i < COUNT_OF(prefixes); i++) {
        struct buffer saved = {0};
        size_t number = 7;
        for (struct text rest = sample->bytes, line; text_take_line(&rest, &line); number++) {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
            buffer_printf(&saved, prefixes[i], number % 60);
#pragma GCC diagnostic pop
            buffer_printf(&saved, "%.*s\n", TEXT_ARGUMENTS(line));
        }
        // Some lists cannot be told apart.
        struct outcome outcome =
            read_bytes(sample->format->is_bare ? sample->format : NULL, buffer_text(&saved));
        if (outcome.format != sample->format || outcome.messages.length > 0 ||
            !are_same(&outcome.events, expected)) {
            print_error("%s behind '%s': %zu events for %zu\n%s", sample->path, prefixes[i],
                        outcome.events.count, expected->count, buffer_string(&outcome.messages));
            failures++;
        }
        outcome_free(&outcome);
        buffer_free(&saved);
    }
}

TEST(prefixes_change_nothing)
{
    failures = 0;
    each_sample(add_each_prefix);
    assert_int_equal(failures, 0);
}

static struct outcome read_with(const struct sample *sample, size_t at, const char *intruder)
{
    struct buffer saved = {0};
    buffer_add_bytes(&saved, sample->bytes.start, at);
    buffer_add(&saved, intruder);
    buffer_add_text(&saved, text_after(sample->bytes, at));
    struct outcome outcome = read_bytes(sample->format, buffer_text(&saved));
    buffer_free(&saved);
    return outcome;
}

static void add_colours(const struct sample *sample, const struct events *expected)
{
    for (size_t round = 0; is_plain_text(sample) && round < ROUNDS; round++) {
        struct outcome outcome =
            read_with(sample, random_below(sample->bytes.length), "\033[0;31m");
        assert_true(are_same(&outcome.events, expected));
        assert_int_equal(outcome.messages.length, 0);
        outcome_free(&outcome);
    }
}

TEST(colours_change_nothing)
{
    seed = 1;
    each_sample(add_colours);
}

// An effect whose instruction was lost is put with the one before, and a trap then has no PC.
static bool says_nothing_new(struct event event, const struct events *expected)
{
    for (size_t i = 0; i < expected->count; i++) {
        const struct event *whole = &expected->items[i];
        if (!event_is_step(&event) && event.kind != EVENT_SAMPLE) {
            event.pc = whole->pc;
            event.flags = (event.flags & ~HAS_PC) | (whole->flags & HAS_PC);
        }
        if (event_is_part_of(&event, whole))
            return true;
    }
    return false;
}

// These readers pass over a field that they do not know, or take a line that has lost its end. So
// console text may cost an effect or spoil a value; only a lost step is sure to be counted.
static bool is_lenient(const struct format *format)
{
    static const char *const names[] = {"snitch", "snitch-dasm", "spike",  "ibex", "cva6",
                                        "rocket", "execlog",     "tarmac", "cyg",  "count-addr"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(format->name, names[i]) == 0)
            return true;
    }
    return false;
}

static size_t count_steps(const struct events *events)
{
    size_t count = 0;
    for (size_t i = 0; i < events->count; i++)
        count += event_is_step(&events->items[i]) || events->items[i].kind == EVENT_SAMPLE;
    return count;
}

static const char *fault_in(const struct outcome *outcome, const struct events *expected,
                            bool is_strict)
{
    if (is_strict ? are_same(&outcome->events, expected)
                  : count_steps(&outcome->events) == count_steps(expected))
        return NULL;
    for (size_t i = 0; is_strict && i < outcome->events.count; i++) {
        if (!says_nothing_new(outcome->events.items[i], expected))
            return "a value changed";
    }
    return outcome->messages.length > 0 ? NULL : "no line was counted";
}

static void add_console_text(const struct sample *sample, const struct events *expected)
{
    static const char *const texts[] = {"Hello, world\n", "Test ok\n", "ok", "PASS ", "sum=oops\n"};
    // Their logs have free text that looks like any damaged record: listings, debug flags, regions.
    const char *name = sample->format->name;
    if (strcmp(name, "qemu") == 0 || strcmp(name, "gem5") == 0 || strcmp(name, "dr-profile") == 0)
        return;
    int shown = 0;
    for (size_t round = 0; is_plain_text(sample) && round < ROUNDS; round++) {
        size_t at = random_below(sample->bytes.length);
        const char *text = texts[random_below(COUNT_OF(texts))];
        struct outcome outcome = read_with(sample, at, text);
        const char *fault = fault_in(&outcome, expected, !is_lenient(sample->format));
        size_t before = at < 30 ? at : 30;
        if (fault && shown++ < 3)
            print_error("%s: %s with '%s' after '%.*s'\n", sample->path, fault, text, (int)before,
                        sample->bytes.start + at - before);
        failures += fault != NULL;
        outcome_free(&outcome);
    }
}

TEST(console_text_changes_no_value)
{
    seed = 2;
    failures = 0;
    each_sample(add_console_text);
    assert_int_equal(failures, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prefixes_change_nothing),
        cmocka_unit_test(colours_change_nothing),
        cmocka_unit_test(console_text_changes_no_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
