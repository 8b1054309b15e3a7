// FAIL*'s dump-trace.py, as it was in March 2013.
#include "compat/compat.h"
#include "compat/fail_dump.h"
#include "console/console.h"

#include <stdio.h>

static char *put_register(char *at, const struct fail_detail *detail)
{
    at = digits_put_decimal(digits_put_words(at, " REG: "), detail->id);
    at = digits_put_hex(digits_put_words(at, " *"), detail->value);
    return digits_put_hex(digits_put_words(at, "="), detail->pointee);
}

// The script crashes at stack words. It meant to print them with nothing between them.
static const struct fail_dump_style style = {"DATA ", " STACK: ", "", put_register};

__attribute__((always_inline)) static inline void add_line(struct buffer *buffer,
                                                           const struct fail_record *record)
{
    char *at = buffer_reserve(buffer, FAIL_DUMP_LINE_ROOM);
    if (!at)
        return;
    at = fail_dump_put_event(at, record);
    if (record->is_access)
        *at++ = ' ';
    bool is_extended = record->is_access && record->has_extension;
    if (!is_extended)
        *at++ = '\n';
    buffer->length = (size_t)(at - buffer->bytes);
    if (is_extended) {
        fail_dump_add_extension(buffer, &style, record->data, fail_details_of(record));
        buffer_add_char(buffer, '\n');
    }
}

// No line depends on an earlier one, so parsing can print.
static void print_block(const struct reader *reader, struct batch *batch)
{
    struct fail_records records = fail_records_in(reader, batch->block);
    for (struct fail_record record; fail_next(&records, &record);)
        add_line(&batch->output, &record);
    fail_report_damage(&records, batch);
}

// The script takes a record that is cut between two fields for a whole one, and fails at any
// other cut.
static int print_cut_record(struct fail_dump *dump)
{
    struct text cut = trace_cut_record(dump->trace);
    struct fail_record record;
    if (cut.length == 0 && !input_was_cut(dump->input))
        return STATUS_DONE;
    if (input_was_cut(dump->input) || cut.length < FAIL_LENGTH_SIZE || cut.start[0] != 0 ||
        !fail_decode_fields(text_after(cut, FAIL_LENGTH_SIZE), &record))
        return FAIL_DUMP_FAILED;
    add_line(&dump->output.buffer, &record);
    return STATUS_DONE;
}

static int run(int argc, char **argv)
{
    if (argc != 2) {
        printf("Usage: %s tracefile.pb\n", argv[0]);
        return FAIL_DUMP_CANNOT_START;
    }
    struct error error;
    struct input *input = input_open(argv[1], &error);
    if (!input) {
        printf("%s: Could not open file.\n", console_escape(argv[1]).text);
        console_fail(&error);
        return FAIL_DUMP_CANNOT_START;
    }
    struct fail_dump dump;
    bool done = fail_dump_open(&dump, input, print_block, &error) &&
                trace_read(dump.trace, &(struct view){.output = &dump.output}, &error);
    int status = done ? print_cut_record(&dump) : FAIL_DUMP_FAILED;
    if (!done || !fail_dump_finish(&dump, &error)) {
        console_fail(&error);
        status = FAIL_DUMP_FAILED;
    }
    fail_dump_close(&dump);
    return status;
}

const struct old_tool dump_trace_py_tool = {
    .name = "dump-trace.py",
    .summary = "FAIL*: print a trace, as the script of 2013 does",
    .run = run,
};
