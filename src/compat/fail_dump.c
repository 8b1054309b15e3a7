#include "compat/fail_dump.h"

#include "console/console.h"

bool fail_dump_open(struct fail_dump *dump, struct input *input,
                    void (*parse)(const struct reader *reader, struct batch *batch),
                    struct error *error)
{
    *dump = (struct fail_dump){.format = fail_format, .input = input, .output.descriptor = -1};
    dump->format.parse = parse;
    dump->format.resolve = NULL;
    struct trace_options options = {
        .format = &dump->format,
        .jobs = console_default_jobs(),
        .may_be_empty = true,
        .warner = console_warner,
    };
    dump->trace = trace_open(input, &options, error);
    if (!dump->trace)
        return false;
    const char *inputs[] = {input_facts(input)->name, NULL};
    return console_open_output(&dump->output, NULL, inputs, error);
}

bool fail_dump_finish(struct fail_dump *dump, struct error *error)
{
    return output_commit(&dump->output, error) && trace_finish(dump->trace, error);
}

void fail_dump_close(struct fail_dump *dump)
{
    console_close_output(&dump->output);
    trace_close(dump->trace);
}

void fail_dump_add_extension(struct buffer *buffer, const struct fail_dump_style *style,
                             uint64_t data, struct fail_details details)
{
    buffer_add(buffer, style->before_data);
    buffer_add_hex(buffer, data);
    bool has_stack = false;
    struct fail_detail detail;
    for (struct fail_details rest = details; fail_next_detail(&rest, &detail);) {
        has_stack |= detail.is_stack_word;
        char *at = buffer_reserve(buffer, FAIL_DUMP_LINE_ROOM);
        if (at && !detail.is_stack_word)
            buffer->length = (size_t)(style->put_register(at, &detail) - buffer->bytes);
    }
    if (has_stack)
        buffer_add(buffer, style->before_stack);
    while (has_stack && fail_next_detail(&details, &detail)) {
        if (detail.is_stack_word) {
            buffer_add(buffer, style->before_word);
            buffer_add_hex(buffer, detail.value);
        }
    }
}
