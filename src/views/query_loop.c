#include "views/query_loop.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_WAITING = 12 << 10,
    READ_SIZE = 256 << 10,
    MAX_LINE_LENGTH = 16 << 20,
};

struct answer_place {
    size_t start, length;
};

bool dialogue_ask(struct dialogue *dialogue, uint64_t address, struct error *error)
{
    span_list *waiting = &dialogue->waiting;
    struct address_span question = {.start = address, .value = (uint32_t)waiting->count + 1};
    if (!array_push(waiting, question))
        return error_no_memory(error);
    return waiting->count < MAX_WAITING || dialogue_settle(dialogue, error);
}

static bool answer_waiting(struct dialogue *dialogue, struct error *error)
{
    const struct buffer *buffer = &dialogue->output->buffer;
    for (size_t i = 0; i < dialogue->waiting.count; i++) {
        const struct address_span *question = &dialogue->waiting.items[i];
        size_t index = question->value - 1, start = buffer->length;
        if (!dialogue->answer(dialogue->context, question->start, dialogue->answered + index,
                              error))
            return false;
        dialogue->places.items[index] = (struct answer_place){start, buffer->length - start};
    }
    return !buffer->failed || error_no_memory(error);
}

bool dialogue_settle(struct dialogue *dialogue, struct error *error)
{
    size_t count = dialogue->waiting.count;
    if (!span_list_sort(&dialogue->waiting) || !array_reserve(&dialogue->places, count))
        return error_no_memory(error);
    // Meanwhile `answers` stands in for the output's buffer.
    struct buffer *buffer = &dialogue->output->buffer, real = *buffer;
    *buffer = dialogue->answers;
    buffer->length = 0;
    buffer->terminal = real.terminal;
    buffer->color = real.color;
    bool done = answer_waiting(dialogue, error);
    dialogue->answers = *buffer;
    *buffer = real;
    for (size_t i = 0; done && i < count; i++) {
        const struct answer_place *place = &dialogue->places.items[i];
        buffer_add_bytes(buffer, dialogue->answers.bytes + place->start, place->length);
        done = output_drain(dialogue->output, error);
    }
    dialogue->answered += count;
    dialogue->waiting.count = 0;
    return done;
}

// Answers the lines in the first `size` bytes of the input, and drops them.
static bool answer_lines(struct dialogue *dialogue, size_t size, struct error *error)
{
    struct buffer *input = &dialogue->input;
    for (struct text rest = {input->bytes, size}, line; text_take_line(&rest, &line);) {
        if (!dialogue->read_line(dialogue->context, line, error))
            return false;
    }
    input->length -= size;
    memmove(input->bytes, input->bytes + size, input->length);
    return dialogue_settle(dialogue, error) && output_flush(dialogue->output, error);
}

bool dialogue_run(struct dialogue *dialogue, struct error *error)
{
    struct buffer *input = &dialogue->input;
    while (input->length <= MAX_LINE_LENGTH) {
        char *room = buffer_reserve(input, READ_SIZE);
        if (!room)
            return error_no_memory(error);
        ssize_t got = read(STDIN_FILENO, room, READ_SIZE);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return error_system(error, "standard input");
        if (got == 0)
            return answer_lines(dialogue, input->length, error);
        input->length += (size_t)got;
        const char *last = memrchr(room, '\n', (size_t)got);
        if (last && !answer_lines(dialogue, (size_t)(last + 1 - input->bytes), error))
            return false;
    }
    return error_set(error, "standard input: a line is longer than 16 MB");
}

void dialogue_free(struct dialogue *dialogue)
{
    free(dialogue->waiting.items);
    free(dialogue->places.items);
    buffer_free(&dialogue->answers);
    buffer_free(&dialogue->input);
}
