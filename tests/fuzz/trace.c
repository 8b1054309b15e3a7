// Every trace reader. The first byte picks the format, or detection; the second the block size.
#include "fuzz.h"

#include "formats/trace.h"

#include <stdlib.h>

static bool check_events(void *context, struct batch *batch, struct error *error)
{
    (void)error;
    uint8_t *sum = context;
    for (size_t i = 0; i < batch->events.count; i++) {
        const struct event *event = &batch->events.items[i];
        // Reading the text lets the sanitizer see a stale pointer.
        for (size_t j = 0; j < event->text_length; j++)
            *sum += (uint8_t)event->text[j];
        if (event->kind <= EVENT_INSTRUCTION &&
            (event->body > event->text_length ||
             event->assembly.start + event->assembly.length > event->text_length ||
             event->printed_time.start + event->printed_time.length > event->text_length))
            abort();
    }
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    size_t count = 0;
    while (formats[count])
        count++;
    struct trace_options options = {.format = formats[data[0] % (count + 1)],
                                    .block_size = 1 + 8 * (size_t)data[1]};
    uint8_t sum = 0;
    struct view view = {.needs = data[1] % 2 ? ~0U : CONTENT_STACK_POINTER,
                        .context = &sum,
                        .consume = check_events};
    struct error error;
    struct text bytes = {(const char *)data + 2, size - 2};
    struct trace *trace = trace_open(input_open_memory("fuzz", bytes, &error), &options, &error);
    if (trace && trace_read(trace, &view, &error))
        trace_finish(trace, &error);
    trace_close(trace);
    return 0;
}
