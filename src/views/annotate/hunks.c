#include "views/annotate/hunks.h"

void hunks_begin(struct hunks *hunks, struct buffer *out)
{
    *hunks = (struct hunks){.trace = buffer_like(out), .source = buffer_like(out)};
    buffer_add(out, "--- trace\n+++ source\n");
}

static bool same_string(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

static const struct frame *from_outermost(const struct gloss *gloss, size_t level)
{
    return &gloss->frames[gloss->depth - 1 - level];
}

size_t hunks_shared_frames(const struct gloss *previous, const struct gloss *gloss)
{
    size_t level = 0;
    for (; previous && level < previous->depth && level < gloss->depth; level++) {
        const struct frame *a = from_outermost(previous, level);
        const struct frame *b = from_outermost(gloss, level);
        // The next frame out holds the line of the call.
        if (!same_string(a->function, b->function) || !same_string(a->path, b->path) ||
            (level > 0 && a[1].line != b[1].line))
            break;
    }
    return level;
}

static struct buffer *begin_source_line(struct hunks *hunks, size_t level)
{
    hunks->source_lines++;
    buffer_add_char(&hunks->source, '+');
    buffer_add_repeated(&hunks->source, ' ', 2 * level);
    return &hunks->source;
}

void hunks_add_frames(struct hunks *hunks, const struct gloss *gloss, size_t shared)
{
    for (size_t level = shared; level < gloss->depth; level++) {
        const struct frame *frame = from_outermost(gloss, level);
        struct buffer *side = begin_source_line(hunks, level > 0 ? level - 1 : 0);
        if (level > 0) {
            buffer_add_decimal(side, frame[1].line);
            buffer_add(side, ": inlined call to ");
        }
        buffer_add_styled(side, STYLE_FUNCTION,
                          text_of(frame->function ? frame->function : "unknown function"));
        buffer_add(side, " (");
        buffer_add_styled(side, STYLE_PLACE, text_of(frame->path ? frame->path : "??"));
        buffer_add(side, ")\n");
    }
}

void hunks_add_line(struct hunks *hunks, const struct gloss *gloss)
{
    struct buffer *side = begin_source_line(hunks, gloss->depth - 1);
    buffer_add_decimal(side, gloss->frames[0].line);
    buffer_add_char(side, ':');
    if (gloss->has_text) {
        buffer_add_char(side, ' ');
        buffer_add_styled(side, STYLE_SOURCE, gloss->text);
    }
    buffer_add_char(side, '\n');
}

static void add_range(struct buffer *out, uint64_t *earlier, uint64_t *count)
{
    buffer_add_decimal(out, *earlier + 1);
    buffer_add_char(out, ',');
    buffer_add_decimal(out, *count);
    *earlier += *count;
    *count = 0;
}

static void move_side(struct buffer *out, struct buffer *side)
{
    buffer_add_text(out, buffer_text(side));
    out->failed |= side->failed;
    side->length = 0;
}

void hunks_write(struct hunks *hunks, struct buffer *out)
{
    buffer_add(out, "@@ -");
    add_range(out, &hunks->earlier_trace_lines, &hunks->trace_lines);
    buffer_add(out, " +");
    add_range(out, &hunks->earlier_source_lines, &hunks->source_lines);
    buffer_add(out, " @@\n");
    move_side(out, &hunks->trace);
    move_side(out, &hunks->source);
}

void hunks_free(struct hunks *hunks)
{
    buffer_free(&hunks->trace);
    buffer_free(&hunks->source);
}
