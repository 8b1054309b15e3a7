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

bool query_loop_ask(struct query_loop *loop, uint64_t address, struct error *error)
{
    span_list *waiting = &loop->waiting;
    struct address_span question = {.start = address, .value = (uint32_t)waiting->count + 1};
    if (!array_push(waiting, question))
        return error_no_memory(error);
    return waiting->count < MAX_WAITING || query_loop_answer_waiting(loop, error);
}

static bool answer_waiting(struct query_loop *loop, struct error *error)
{
    const struct buffer *buffer = &loop->output->buffer;
    for (size_t i = 0; i < loop->waiting.count; i++) {
        const struct address_span *question = &loop->waiting.items[i];
        size_t index = question->value - 1, start = buffer->length;
        if (!loop->answer(loop->context, question->start, loop->answered + index, error))
            return false;
        loop->places.items[index] = (struct answer_place){start, buffer->length - start};
    }
    return !buffer->failed || error_no_memory(error);
}

bool query_loop_answer_waiting(struct query_loop *loop, struct error *error)
{
    size_t count = loop->waiting.count;
    if (!span_list_sort(&loop->waiting) || !array_reserve(&loop->places, count))
        return error_no_memory(error);
    // Meanwhile `answers` stands in for the output's buffer.
    struct buffer *buffer = &loop->output->buffer, real = *buffer;
    *buffer = loop->answers;
    buffer->length = 0;
    buffer->terminal = real.terminal;
    buffer->color = real.color;
    bool done = answer_waiting(loop, error);
    loop->answers = *buffer;
    *buffer = real;
    for (size_t i = 0; done && i < count; i++) {
        const struct answer_place *place = &loop->places.items[i];
        buffer_add_bytes(buffer, loop->answers.bytes + place->start, place->length);
        done = output_drain(loop->output, error);
    }
    loop->answered += count;
    loop->waiting.count = 0;
    return done;
}

// Answers the lines in the first `size` bytes of the input, and drops them.
static bool answer_lines(struct query_loop *loop, size_t size, struct error *error)
{
    struct buffer *input = &loop->input;
    for (struct text rest = {input->bytes, size}, line; text_take_line(&rest, &line);) {
        if (!loop->read_line(loop->context, line, error))
            return false;
    }
    input->length -= size;
    memmove(input->bytes, input->bytes + size, input->length);
    return query_loop_answer_waiting(loop, error) && output_flush(loop->output, error);
}

bool query_loop_run(struct query_loop *loop, struct error *error)
{
    struct buffer *input = &loop->input;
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
            return answer_lines(loop, input->length, error);
        input->length += (size_t)got;
        const char *last = memrchr(room, '\n', (size_t)got);
        if (last && !answer_lines(loop, (size_t)(last + 1 - input->bytes), error))
            return false;
    }
    return error_set(error, "standard input: a line is longer than 16 MB");
}

void query_loop_free(struct query_loop *loop)
{
    free(loop->waiting.items);
    free(loop->places.items);
    buffer_free(&loop->answers);
    buffer_free(&loop->input);
}
