#include "analysis/times/budget.h"

#include "base/suggestion.h"

#include <inttypes.h>
#include <stdio.h>

bool budget_parse(struct budget *budget, const char *words, struct error *error)
{
    const char *sign = strrchr(words, '='); // "operator==" has its own
    struct text number = text_of(sign ? sign + 1 : "");
    if (sign == words || !sign || !text_take_decimal(&number, &budget->limit) || number.length > 0)
        return error_set(error, "--max takes NAME=N with a whole number, not '%s'", words);
    budget->name = strndup(words, (size_t)(sign - words));
    return budget->name || error_no_memory(error);
}

static bool row_keeps(const struct budget *budget, const struct times *times,
                      const struct times_row *row, struct error *reason)
{
    const char *unit = times->unit == METRIC_TIME ? "in time" : metric_names[times->unit];
    char start[sizeof ", from insn:18446744073709551615"] = "";
    if (row->longest.instruction)
        snprintf(start, sizeof start, ", from insn:%" PRIu64, row->longest.instruction);
    if (row->durations.max > budget->limit)
        return error_set(reason, "%s took %" PRIu64 " %s%s%s%s; its budget is %" PRIu64,
                         budget->name, row->durations.max, unit, start,
                         times->run_count > 1 ? " of " : "",
                         times->run_count > 1 ? row->longest.trace : "", budget->limit);
    return row->longest_unfinished <= budget->limit ||
           error_set(reason, "%s had taken %" PRIu64 " %s and not ended; its budget is %" PRIu64,
                     budget->name, row->longest_unfinished, unit, budget->limit);
}

bool budget_is_kept(const struct budget *budget, const struct times *times, struct error *reason)
{
    struct suggestion suggestion = {text_of(budget->name)};
    bool is_task = false, has_run = false, has_ended = false;
    for (size_t i = 0; i < times->rows.count; i++) {
        const struct times_row *row = times->rows.items[i];
        suggestion_consider(&suggestion, text_of(row->title.name));
        // The function that a task is named after lasts as long as the task.
        if (!times_row_has_name(row, budget->name) ||
            (is_task && row->kind == TIMED_FUNCTION && row->durations.count == 0))
            continue;
        if (!row_keeps(budget, times, row, reason))
            return false;
        is_task |= row->kind == TIMED_TASK;
        has_run = true;
        has_ended |= row->durations.count > 0;
    }
    if (times->gaps > 0)
        return error_set(reason, "%s may have taken longer in one of the trace's gaps",
                         budget->name);
    if (has_run)
        return has_ended || error_set(reason, "%s ran, but never to its end", budget->name);
    error_format(reason, "%s never ran, or only inlined", budget->name);
    suggestion_append(&suggestion, reason);
    return false;
}
