// Prefixes, colours and console text on the samples of the text formats: the events are those of
// the clean file, or the damaged lines are counted.
#include "samples.h"

enum {
    ROUNDS = 150,
    // What `top` asks for. A reader need not check what it is not asked for.
    NEEDS_OF_TOP =
        CONTENT_OPCODES | CONTENT_TRAPS | CONTENT_STACK_POINTER | CONTENT_CYCLES | CONTENT_TIME,
    NEEDS_ALL = ~CONTENT_RANGES & INT32_MAX,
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

static struct outcome read_with(const struct sample *sample, size_t at, const char *intruder,
                                unsigned needs)
{
    struct buffer saved = {0};
    buffer_add_bytes(&saved, sample->bytes.start, at);
    buffer_add(&saved, intruder);
    buffer_add_text(&saved, text_after(sample->bytes, at));
    struct outcome outcome =
        read_needing(sample->format,
                     input_open_memory("sample", buffer_text(&saved), &(struct error){0}), needs);
    buffer_free(&saved);
    return outcome;
}

static void add_colours(const struct sample *sample, const struct events *expected)
{
    for (size_t round = 0; is_plain_text(sample) && round < ROUNDS; round++) {
        struct outcome outcome =
            read_with(sample, random_below(sample->bytes.length), "\033[0;31m", NEEDS_ALL);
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

static bool is_one_of(const struct format *format, const char *const *names)
{
    while (*names && strcmp(format->name, *names) != 0)
        names++;
    return *names != NULL;
}

// Text without a line end that lands in a name only makes another name. In these formats, that can
// be a mnemonic, a key or a register's name that an effect depends on.
static bool has_free_names(const struct format *format)
{
    return is_one_of(format,
                     (const char *const[]){"banshee", "dr-profile", "execlog", "gem5", "qemu",
                                           "snitch", "snitch-dasm", "tarmac", NULL});
}

// In these it can be the name of a CPU, and so makes one more.
static bool names_cpus(const struct format *format)
{
    return is_one_of(format, (const char *const[]){"gem5", "tarmac", NULL});
}

// Whether all that `part` claims to know is true of `whole`.
static bool agrees(struct event part, const struct event *whole)
{
    bool is_register = part.kind == EVENT_REGISTER_VALUE || part.kind == EVENT_REGISTER_WRITE;
    uint32_t claims = part.flags & ~(IS_INFERRED | IS_LATE);
    // What an instruction that was lost wrote is still a value, which is shown at another time.
    if (part.kind == EVENT_REGISTER_VALUE && whole->kind == EVENT_REGISTER_WRITE)
        part.kind = whole->kind;
    // An effect whose instruction was lost is put with the one before.
    if (!event_is_step(&part) && part.kind != EVENT_SAMPLE && part.kind != EVENT_TRAP)
        claims &= ~(HAS_PC | HAS_TIME | HAS_CYCLE);
    return part.kind == whole->kind && part.hart == whole->hart && !(claims & ~whole->flags) &&
           (part.size == 0 || part.size == whole->size) &&
           (!(claims & HAS_PC) || part.pc == whole->pc) &&
           (!(claims & HAS_TIME) || part.time == whole->time) &&
           (!(claims & HAS_CYCLE) || part.cycle == whole->cycle) &&
           (!(claims & HAS_OPCODE || is_register) || part.opcode == whole->opcode) &&
           (!(claims & HAS_ADDRESS) || part.address == whole->address) &&
           (!(claims & HAS_VALUE) || part.value == whole->value);
}

static bool says_nothing_new(const struct event *event, const struct events *expected)
{
    // A sample without an address is a remainder: DynamoRIO's hits that no region explains.
    if (event->kind == EVENT_GAP || (event->kind == EVENT_SAMPLE && !(event->flags & HAS_PC)) ||
        (event->kind == EVENT_REGISTER_WRITE && !(event->flags & HAS_VALUE)))
        return true;
    for (size_t i = 0; i < expected->count; i++) {
        if (agrees(*event, &expected->items[i]))
            return true;
    }
    return false;
}

static size_t count_steps(const struct events *events)
{
    size_t count = 0;
    for (size_t i = 0; i < events->count; i++)
        count += event_is_step(&events->items[i]);
    return count;
}

static const char *fault_in(const struct outcome *outcome, const struct events *expected,
                            bool may_lose_effect)
{
    for (size_t i = 0; i < outcome->events.count; i++) {
        if (!says_nothing_new(&outcome->events.items[i], expected))
            return "a value changed";
    }
    bool is_whole = count_steps(&outcome->events) == count_steps(expected) &&
                    (may_lose_effect || outcome->events.count == expected->count);
    return is_whole || outcome->messages.length > 0 ? NULL : "no line was counted";
}

// Whether this is in the word after a line's time and its unit, or after gem5's "TICK:".
static bool is_in_cpu_name(struct text bytes, size_t at)
{
    const char *line_end = memrchr(bytes.start, '\n', at);
    struct text before = text_between(line_end ? line_end + 1 : bytes.start, bytes.start + at),
                word;
    size_t words = before.length > 0 && is_blank(text_end(before)[-1]), wanted = 3;
    for (size_t i = 0; text_take_word(&before, &word); i++, words++)
        wanted -= i == 0 && text_ends_with(word, ":");
    return words == wanted;
}

// perf's command is any text, so it takes in the front of the thread's number. A file or an event
// may have any name, and without its mapping a frame has only an offset.
static bool makes_other_perf_line(struct text bytes, size_t at, bool is_glued)
{
    const char *line_end = memrchr(bytes.start, '\n', at), *place = bytes.start + at;
    struct text rest = text_between(line_end ? line_end + 1 : bytes.start, text_end(bytes));
    struct text line = rest, word = {0};
    text_take_until(&rest, '\n', &line);
    if (text_find(line, "PERF_RECORD_MMAP"))
        return true;
    for (bool has_thread = line.start[0] == '\t'; text_take_word(&line, &word);) {
        bool is_thread = !has_thread && is_digit(word.start[0]);
        bool is_name = word.start[0] == '(' || text_ends_with(word, ":u:") ||
                       text_is(word, "cpu-clock:") || text_starts_with(word, "PERF_RECORD_");
        has_thread |= is_thread;
        if (word.start <= place && place < text_end(word))
            return (is_thread && word.start < place) || (is_name && is_glued);
    }
    return false;
}

static void intrude(const struct sample *sample, unsigned needs)
{
    static const char *const texts[] = {"Hello, world\n", "Test ok\n", "ok", "PASS ", "sum=oops\n"};
    struct outcome clean = read_with(sample, 0, "", needs);
    for (size_t round = 0; round < ROUNDS; round++) {
        size_t at = random_below(sample->bytes.length);
        const char *text = texts[random_below(COUNT_OF(texts))];
        bool is_glued = !strchr(text, '\n');
        if (is_glued && names_cpus(sample->format) && is_in_cpu_name(sample->bytes, at))
            continue;
        if (strcmp(sample->format->name, "perf") == 0 &&
            makes_other_perf_line(sample->bytes, at, is_glued))
            continue;
        struct outcome outcome = read_with(sample, at, text, needs);
        const char *fault =
            fault_in(&outcome, &clean.events,
                     needs == NEEDS_OF_TOP || (is_glued && has_free_names(sample->format)));
        size_t before = at < 30 ? at : 30;
        if (fault && failures++ < 20)
            print_error("%s, needs %#x: %s with '%s' after '%.*s'\n", sample->path, needs, fault,
                        text, (int)before, sample->bytes.start + at - before);
        outcome_free(&outcome);
    }
    outcome_free(&clean);
}

static void add_console_text(const struct sample *sample, const struct events *expected)
{
    (void)expected;
    if (!is_plain_text(sample))
        return;
    intrude(sample, NEEDS_ALL);
    intrude(sample, NEEDS_OF_TOP);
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
