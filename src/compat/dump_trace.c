// FAIL*'s dump-trace, the C++ program.
#include "base/map.h"
#include "compat/compat.h"
#include "compat/fail_dump.h"
#include "console/console.h"

#include <getopt.h>
#include <inttypes.h>
#include <sys/param.h>

struct dump_trace {
    bool wants_stats, wants_extension;
    bool unframed;
    uint64_t time;

    uint64_t start_time, instructions;
    uint64_t accesses[2], bytes[2]; // of reads, and of writes
    struct map touched;             // from an address divided by 64 to a bit for each byte
};

// A block becomes one event, whose `time` is how long the block lasts.
static void measure_block(const struct reader *reader, struct batch *batch)
{
    struct fail_records records = fail_records_in(reader, batch->block);
    uint64_t duration = 0;
    for (struct fail_record record; fail_next_plausible(&records, &record);)
        duration += record.time_delta;
    fail_report_damage(&records, batch);
    batch_add(batch, (struct event){.time = duration});
}

// Turns that into the time at which the block starts.
static bool place_block(void *context, struct batch *batch, struct error *error)
{
    (void)error;
    struct dump_trace *tool = context;
    uint64_t duration = batch->events.items[0].time;
    batch->events.items[0].time = tool->time;
    tool->time += duration;
    return true;
}

static char *put_known(char *at, bool is_known, uint32_t value)
{
    return is_known ? digits_put_hex(at, value) : digits_put_words(at, "??");
}

// The number is in hex, and the value is cut to 32 bits.
static char *put_register(char *at, const struct fail_detail *detail)
{
    at = digits_put_hex(digits_put_words(at, " REG "), detail->id);
    at = put_known(digits_put_words(at, " = "), detail->has_value, (uint32_t)detail->value);
    return put_known(digits_put_words(at, " -> "), detail->has_pointee, detail->pointee);
}

static const struct fail_dump_style style = {" DATA ", " STACK:", " ", put_register};

static void print_block(const void *context, struct batch *batch)
{
    const struct dump_trace *tool = context;
    struct buffer *buffer = &batch->output;
    struct fail_records records = fail_records_of(batch->block, tool->unframed);
    uint64_t time = batch->events.items[0].time;
    for (struct fail_record record; fail_next_plausible(&records, &record);) {
        char *at = buffer_reserve(buffer, FAIL_DUMP_LINE_ROOM);
        if (!at)
            return;
        time += record.time_delta;
        at = digits_put_decimal(digits_put_words(fail_dump_put_event(at, &record), " t="), time);
        buffer->length = (size_t)(at - buffer->bytes);
        if (record.has_extension && record.is_access && tool->wants_extension)
            fail_dump_add_extension(buffer, &style, record.data, fail_details_of(&record));
        buffer_add_char(buffer, '\n');
    }
}

static bool touch(struct map *touched, uint64_t address, uint32_t width)
{
    // An access that reaches the top of memory touches nothing.
    for (uint64_t end = address + width; address < end;) {
        uint64_t first = address % 64, count = MIN(end - address, 64 - first);
        uint64_t bits = UINT64_MAX >> (64 - count) << first, known = map_get(touched, address / 64);
        if ((bits & ~known) && !map_put(touched, address / 64, known | bits))
            return false;
        address += count;
    }
    return true;
}

static bool count_block(void *context, struct batch *batch, struct error *error)
{
    struct dump_trace *tool = context;
    struct fail_records records = fail_records_of(batch->block, tool->unframed);
    for (struct fail_record record; fail_next_plausible(&records, &record);) {
        if (tool->time == 0)
            tool->start_time = record.time_delta;
        tool->time += record.time_delta;
        if (!record.is_access) {
            tool->instructions++;
            continue;
        }
        tool->accesses[record.is_write]++;
        tool->bytes[record.is_write] += record.width;
        if (!touch(&tool->touched, record.address, record.width))
            return error_no_memory(error);
    }
    return true;
}

static void add_stats(const struct dump_trace *tool, struct buffer *buffer)
{
    uint64_t locations = 0;
    for (size_t i = 0; i < tool->touched.capacity; i++)
        locations += (uint64_t)__builtin_popcountll(tool->touched.slots[i].value);
    const struct {
        const char *label;
        uint64_t value;
    } rows[] = {
        {"#instructions:", tool->instructions},
        {"#memLocations:", locations},
        {"#memR:", tool->accesses[0]},
        {"#memR_bytes:", tool->bytes[0]},
        {"#memW:", tool->accesses[1]},
        {"#memW_bytes:", tool->bytes[1]},
        {"duration:", tool->time - tool->start_time + 1},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        buffer_printf(buffer, "%-15s%" PRIu64 "\n", rows[i].label, rows[i].value);
}

static bool show(struct dump_trace *tool, struct input *input, struct error *error)
{
    struct fail_dump dump;
    struct view listing = {
        .context = tool, .consume = place_block, .format = print_block, .output = &dump.output};
    struct view counting = {.context = tool, .consume = count_block};
    struct text head;
    bool done = fail_dump_open(&dump, input, measure_block, error) &&
                input_peek(input, FAIL_LENGTH_SIZE, &head, error);
    tool->unframed = done && fail_is_unframed(head);
    done = done && trace_read(dump.trace, tool->wants_stats ? &counting : &listing, error);
    if (done && tool->wants_stats)
        add_stats(tool, &dump.output.buffer);
    done = done && fail_dump_finish(&dump, error);
    fail_dump_close(&dump);
    map_free(&tool->touched);
    return done;
}

static void add_help(struct buffer *buffer)
{
    buffer_add(buffer, "Usage: dump-trace [OPTION]... TRACE\n\n"
                       "Prints the events of a FAIL* trace, each with its time.\n\n"
                       "  tracegloss compat dump-trace --stats trace.pb\n\n"
                       "  -s, --stats           print only the counts and the duration\n"
                       "      --extended-trace  add the data, registers and stack of an access\n"
                       "  -h, --help            show this help\n");
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"stats", no_argument, NULL, 's'},
        {"extended-trace", no_argument, NULL, 'e'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct dump_trace tool = {0};
    bool is_misused = false;
    for (int code; (code = getopt_long(argc, argv, "sh", options, NULL)) != -1;) {
        if (code == 'h')
            return console_print(add_help);
        tool.wants_stats |= code == 's';
        tool.wants_extension |= code == 'e';
        is_misused |= code == '?';
    }
    if (is_misused || optind != argc - 1) {
        console_print(add_help);
        return FAIL_DUMP_FAILED;
    }
    struct error error;
    struct input *input = input_open(argv[optind], &error);
    if (input && show(&tool, input, &error))
        return STATUS_DONE;
    console_fail(&error);
    return input ? FAIL_DUMP_FAILED : FAIL_DUMP_CANNOT_START;
}

const struct old_tool dump_trace_tool = {
    .name = "dump-trace",
    .summary = "FAIL*: print a trace with its times, or its statistics",
    .run = run,
};
