#include "views/profile/figures.h"

#include <inttypes.h>

void figures_add_time(struct buffer *buffer, uint64_t time, unsigned content)
{
    static const char *const units[] = {" ns", " us", " ms", " s"};
    size_t unit = 0;
    uint64_t scale = 1;
    for (; (content & CONTENT_CALLS) && unit + 1 < COUNT_OF(units) && time / scale >= 1000; unit++)
        scale *= 1000;
    buffer_add_decimal(buffer, time / scale);
    if (unit > 0) {
        uint64_t hundredths = time % scale / (scale / 100);
        buffer_add(buffer, hundredths < 10 ? ".0" : ".");
        buffer_add_decimal(buffer, hundredths);
    }
    if (content & CONTENT_CALLS)
        buffer_add(buffer, units[unit]);
}

void figures_add_place(struct buffer *buffer, const struct frame *frame)
{
    if (!frame->path)
        return;
    const char *slash = strrchr(frame->path, '/');
    buffer_style(buffer, STYLE_PLACE);
    buffer_add_untrusted(buffer, text_of(slash ? slash + 1 : frame->path));
    if (frame->line) {
        buffer_add_char(buffer, ':');
        buffer_add_decimal(buffer, frame->line);
    }
    buffer_style(buffer, STYLE_PLAIN);
}

void figures_add_rows_left_out(struct buffer *buffer, size_t count)
{
    if (count > 0)
        buffer_printf(buffer, "\n%zu more; -n 0 shows all\n", count);
}

void figures_add_pruned(struct buffer *buffer, struct cost pruned, struct cost total)
{
    if (total.instructions)
        buffer_add_percent(buffer, pruned.instructions, total.instructions);
    else
        buffer_add_percent(buffer, pruned.time, total.time);
    buffer_add(buffer, " of the run is on light call paths that are shown as (pruned); "
                       "--max-paths keeps more. Tables are exact all the same");
}

void figures_add_stack_counts_json(struct json *json, const struct stack_counts *counts)
{
    json_open_object(json, "stacks");
    json_unsigned(json, "traps", counts->traps);
    json_unsigned(json, "inferred_traps", counts->inferred_traps);
    json_unsigned(json, "switches", counts->switches);
    json_unsigned(json, "unwinds", counts->unwinds);
    json_unsigned(json, "guesses", counts->guesses);
    json_unsigned(json, "sleeps", counts->sleeps);
    json_close_object(json);
}

void figures_add_stack_counts(struct buffer *buffer, const char *before,
                              const struct stack_counts *counts)
{
    const struct {
        uint64_t count;
        const char *one, *many;
    } parts[] = {
        {counts->traps - counts->inferred_traps, "trap", "traps"},
        {counts->inferred_traps, "inferred trap", "inferred traps"},
        {counts->switches, "task switch", "task switches"},
        {counts->unwinds, "unwind", "unwinds"},
        {counts->guesses, "guess", "guesses"},
    };
    bool has_begun = false;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i].count == 0)
            continue;
        buffer_add(buffer, has_begun ? "" : before);
        buffer_printf(buffer, "%s%" PRIu64 " %s",
                      has_begun ? ", " : "Call stacks: ", parts[i].count,
                      parts[i].count == 1 ? parts[i].one : parts[i].many);
        has_begun = true;
    }
    buffer_add(buffer, has_begun ? "\n" : "");
}
