#include "views/dialogue.h"

#include <errno.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 << 10,
    MAX_LINE_LENGTH = 16 << 20,
};

struct dialogue {
    struct output *output;
    answer_function *answer;
    void *context;
    struct buffer pending;
};

// Answers the lines in the first `size` pending bytes, and drops them.
static bool answer_lines(struct dialogue *dialogue, size_t size, struct error *error)
{
    struct buffer *pending = &dialogue->pending;
    for (struct text rest = {pending->bytes, size}, line; text_take_line(&rest, &line);) {
        if (!dialogue->answer(dialogue->context, line, error) ||
            !output_drain(dialogue->output, error))
            return false;
    }
    pending->length -= size;
    memmove(pending->bytes, pending->bytes + size, pending->length);
    return output_flush(dialogue->output, error);
}

static bool converse(struct dialogue *dialogue, struct error *error)
{
    struct buffer *pending = &dialogue->pending;
    while (pending->length <= MAX_LINE_LENGTH) {
        char *room = buffer_reserve(pending, READ_SIZE);
        if (!room)
            return error_no_memory(error);
        ssize_t got = read(STDIN_FILENO, room, READ_SIZE);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return error_system(error, "standard input");
        if (got == 0)
            return answer_lines(dialogue, pending->length, error);
        pending->length += (size_t)got;
        const char *last = memrchr(room, '\n', (size_t)got);
        if (last && !answer_lines(dialogue, (size_t)(last + 1 - pending->bytes), error))
            return false;
    }
    return error_set(error, "standard input: a line is longer than 16 MB");
}

bool dialogue_run(struct output *output, answer_function *answer, void *context,
                  struct error *error)
{
    struct dialogue dialogue = {output, answer, context};
    bool done = converse(&dialogue, error);
    buffer_free(&dialogue.pending);
    return done;
}
