#include "trace/head.h"

#include "trace/cleaning.h"

size_t byte_order_mark_length(struct text text)
{
    return text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
}

static bool index_copy(const struct head *head, struct line_index *index)
{
    struct text bytes = {head->copy.bytes, head->copy.length - LINES_PADDING};
    return line_index_build(index, bytes, false);
}

bool head_read(struct head *head, struct input *input, size_t size, size_t line_count,
               bool *is_whole, struct error *error)
{
    struct text bytes;
    if (!(line_count ? input_peek_lines(input, line_count, size, &bytes, error)
                     : input_peek(input, size, &bytes, error)))
        return false;
    *is_whole = bytes.length < size;
    bytes = text_after(bytes, byte_order_mark_length(bytes));
    head->prefix.length = head->as_read.ends.count = head->copy.length = 0;
    buffer_add_text(&head->copy, bytes);
    buffer_add_repeated(&head->copy, '\0', LINES_PADDING);
    if (head->copy.failed || !index_copy(head, &head->lines))
        return error_no_memory(error);
    bool has_last_end = text_ends_with(bytes, "\n");
    if (line_count && has_last_end && head->lines.ends.count == line_count)
        *is_whole = false;
    if (!*is_whole && !has_last_end)
        head->lines.ends.count--;
    return true;
}

bool head_clean(struct head *head, const struct prefix *prefix)
{
    if (head->as_read.ends.count == 0) {
        if (!index_copy(head, &head->as_read))
            return false;
        head->as_read.ends.count = head->lines.ends.count;
    }
    head->prefix = *prefix;
    return clean_lines(&head->as_read, prefix, false, &head->cleaned, &head->lines);
}

void head_free(struct head *head)
{
    buffer_free(&head->copy);
    buffer_free(&head->cleaned);
    line_index_free(&head->lines);
    line_index_free(&head->as_read);
}
