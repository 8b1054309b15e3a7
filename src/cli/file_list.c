#include "cli/file_list.h"

#include "trace/detect.h"

enum {
    MAX_LIST_SIZE = 1 << 30
};

static bool add_names(struct text list, struct strings *names, struct arena *storage,
                      struct error *error)
{
    for (struct text line; text_take_line(&list, &line);) {
        // Lists joined with `cat` may have a byte order mark on any line.
        line = text_trim(text_after(line, byte_order_mark_length(line)));
        if (line.length == 0)
            continue;
        const char *name = arena_copy(storage, line.start, line.length);
        if (!name || !array_push(names, name))
            return error_no_memory(error);
    }
    return true;
}

static bool read_list(struct input *input, struct text *list, struct error *error)
{
    const char *name = input_facts(input)->name;
    // In growing steps, so that a file of another kind is refused at once.
    for (size_t size = 1 << 16;; size *= 2) {
        if (!input_peek(input, size, list, error))
            return false;
        if (memchr(list->start, '\0', list->length))
            return error_set(error,
                             "%s: a list of files has one name on each line, but this has NUL "
                             "bytes; is it UTF-16, or from 'find -print0'?",
                             name);
        if (list->length < size)
            break;
        if (size == MAX_LIST_SIZE)
            return error_set(error, "%s: the list is larger than the limit of 1 GB", name);
    }
    return !input_was_cut(input) || error_set(error, "%s: the compressed list is cut short", name);
}

bool file_list_read(const char *path, struct strings *names, struct arena *storage,
                    struct error *error)
{
    struct input *input = input_open(path, error);
    struct text list, rest;
    bool done = input && read_list(input, &list, error) && add_names(list, names, storage, error);
    if (done) {
        input_skip(input, list.length);
        done = input_peek(input, 1, &rest, error); // a fault shows only after what precedes it
    }
    input_close(input);
    return done;
}
