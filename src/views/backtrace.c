#include "views/backtrace.h"

static bool is_same_frame(const struct backtrace_frame *a, const struct backtrace_frame *b)
{
    return a->function == b->function && a->path == b->path && a->line == b->line;
}

static void add_name(struct buffer *buffer, const struct backtrace *stack, const char *name)
{
    struct buffer shortened = {0};
    if (stack->shortens_names)
        name_add_shortened(&shortened, name, (struct name_detail){0});
    buffer_add_styled(buffer, STYLE_FUNCTION,
                      stack->shortens_names ? buffer_text(&shortened) : text_of(name));
    buffer->failed |= shortened.failed;
    buffer_free(&shortened);
}

void backtrace_add_text(struct buffer *buffer, const struct backtrace *stack)
{
    for (size_t i = 0, repeats; i < stack->frames.count; i += repeats) {
        const struct backtrace_frame *frame = &stack->frames.items[i];
        for (repeats = 1;
             i + repeats < stack->frames.count && is_same_frame(frame, frame + repeats);)
            repeats++;
        if (i > 0)
            buffer_add(buffer, " < ");
        if (frame->function)
            add_name(buffer, stack, frame->function);
        else if (i == 0 && stack->innermost.has_pc)
            buffer_add_address(buffer, stack->innermost.pc);
        else
            buffer_add_char(buffer, '?');
        if (frame->path) {
            buffer_add(buffer, " (");
            buffer_add_styled(buffer, STYLE_PLACE, text_of(basename(frame->path)));
            buffer_add_char(buffer, ':');
            buffer_add_decimal(buffer, frame->line);
            buffer_add_char(buffer, ')');
        }
        if (repeats > 1) {
            buffer_add(buffer, " x ");
            buffer_add_decimal(buffer, repeats);
        }
    }
    if (stack->has_more_frames)
        buffer_add(buffer, " < ...");
}

bool backtrace_add_source(struct buffer *buffer, const struct backtrace *stack,
                          struct sources *sources, size_t indent, struct error *error)
{
    const struct backtrace_frame *frame = stack->frames.items;
    if (!frame->path)
        return true;
    const struct source *source = sources_get(sources, frame->path, error);
    struct text line;
    if (source && source_line(source, frame->line, &line)) {
        buffer_add_repeated(buffer, ' ', indent);
        buffer_add_styled(buffer, STYLE_SOURCE, text_trim(line));
        buffer_add_char(buffer, '\n');
    }
    return source != NULL;
}

static void add_json_frame(struct json *json, const struct backtrace_frame *frame)
{
    json_string(json, "function", frame->function);
    json_string(json, "file", frame->path);
    json_unsigned_or_null(json, "line", frame->line > 0, frame->line);
}

void backtrace_add_json(struct json *json, const struct backtrace *stack)
{
    add_json_frame(json, stack->frames.items);
    json_open_array(json, "stack");
    for (size_t i = 0; i < stack->frames.count; i++) {
        json_open_object(json, NULL);
        add_json_frame(json, &stack->frames.items[i]);
        json_close_object(json);
    }
    json_close_array(json);
}
