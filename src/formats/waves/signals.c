#include "formats/waves/signals.h"

#include <sys/param.h>

static struct text without_escape(struct text name)
{
    name = text_trim(name);
    return text_after(name, text_starts_with(name, "\\"));
}

bool wave_signals_enter(struct wave_signals *signals, struct text name, struct error *error)
{
    if (!array_push(&signals->scope_lengths, signals->scope.length))
        return error_no_memory(error);
    buffer_add_text(&signals->scope, without_escape(name));
    buffer_add_char(&signals->scope, '.');
    return !signals->scope.failed || error_no_memory(error);
}

void wave_signals_leave(struct wave_signals *signals)
{
    if (signals->scope_lengths.count > 0)
        signals->scope.length = signals->scope_lengths.items[--signals->scope_lengths.count];
}

// Takes "[31:0]" or "[5]" off the name. After a wider signal, "[5]" is an element of an array.
static struct text take_range(struct text name, struct wave_signal *signal)
{
    const char *bracket = memrchr(name.start, '[', name.length);
    struct text range = bracket ? text_between(bracket + 1, text_end(name)) : text_of("");
    uint64_t first, last;
    if (!text_take_decimal(&range, &first))
        return name;
    last = first;
    bool has_ends = text_take(&range, ":") && text_take_decimal(&range, &last);
    if (!text_is(range, "]") || (!has_ends && signal->width > 1))
        return name;
    signal->is_bit = !has_ends;
    signal->is_ascending = first < last;
    signal->low_bit = (uint32_t)MIN(MIN(first, last), UINT32_MAX);
    return text_trim(text_between(name.start, bracket));
}

bool wave_signals_add(struct wave_signals *signals, struct text name, uint64_t width, uint64_t code,
                      const char *file, struct error *error)
{
    struct wave_signal signal = {.code = code, .width = (uint32_t)MIN(width, UINT32_MAX)};
    size_t scope_length = signals->scope.length;
    buffer_add_text(&signals->scope, take_range(without_escape(name), &signal));
    struct text path = buffer_text(&signals->scope);
    signals->name_bytes += path.length;
    if (signals->list.count == WAVE_MAX_SIGNALS || signals->name_bytes > WAVE_MAX_NAMES)
        return error_set(error,
                         "%s: it has more than the limit of %d signals, or of %d MB of their "
                         "names; dump only the core's trace port",
                         file, WAVE_MAX_SIGNALS, WAVE_MAX_NAMES >> 20);
    signal.path =
        (struct text){arena_copy(&signals->storage, path.start, path.length), path.length};
    signals->scope.length = scope_length;
    return (!signals->scope.failed && signal.path.start && array_push(&signals->list, signal)) ||
           error_no_memory(error);
}

void wave_signals_free(struct wave_signals *signals)
{
    free(signals->list.items);
    buffer_free(&signals->scope);
    free(signals->scope_lengths.items);
    arena_free(&signals->storage);
    *signals = (struct wave_signals){0};
}
