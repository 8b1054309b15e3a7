#include "analysis/mem/history.h"

#include "analysis/mem/variables.h"

#include <stdlib.h>
#include <sys/param.h>

static bool parse_addresses(struct text words, struct memory_range *range)
{
    if (!text_take_number(&words, &range->first))
        return false;
    range->last = range->first;
    uint64_t size;
    if (text_take(&words, "+")) {
        if (!text_take_number(&words, &size) || size == 0)
            return false;
        range->last += size - 1;
    } else if (text_take(&words, "..") && !text_take_number(&words, &range->last)) {
        return false;
    }
    return words.length == 0 && range->first <= range->last;
}

bool history_parse_range(const char *words, struct program *program, struct memory_range *range,
                         struct error *error)
{
    if (is_digit(words[0]) || words[0] == '\0')
        return parse_addresses(text_of(words), range) ||
               error_set(error,
                         "--at takes a variable, 0xADDRESS, 0xADDRESS+SIZE or "
                         "0xFIRST..0xLAST, not '%s'",
                         words);
    if (!program)
        return error_set(error, "--at %s needs the program's ELF file", words);
    struct variable variable;
    if (!program_variable_named(program, words, &variable, error))
        return false;
    range->first = variable.field_start;
    range->last = variable.field_start + MAX(variable.field_size, 1) - 1;
    return true;
}

struct found_access {
    struct event access;
    uint64_t instruction;
    struct bare_stack bare; // none before the first
};

struct searcher {
    const struct history_query *query;
    struct program *program;
    struct stacks *stacks;
    struct variables variables;
    struct found_access latest;
    struct backtrace stack;
};

static void note_access(struct searcher *searcher, const struct event *access)
{
    struct found_access *found = &searcher->latest;
    const struct hart *hart = hart_table_find(&searcher->stacks->harts, access->hart);
    const struct task *task = hart ? hart->task : NULL;
    bool is_late = access->flags & IS_LATE;
    found->access = *access;
    found->instruction = is_late || !hart ? 0 : hart->instructions;
    // The stack may have moved on since the instruction of a late access.
    if (is_late && task && task->frames.count > 0) {
        const struct function *running = task_top(task)->function;
        task = access->pc - running->start < running->size ? task : NULL;
    }
    bare_stack_take(&found->bare, task, access->pc, access->flags & HAS_PC);
}

// Finds the bytes of the value that are the variable's, or were asked for.
static void narrow_value(const struct searcher *searcher, const struct variable_stats *stats,
                         struct history_entry *entry)
{
    const struct event *access = entry->access;
    uint64_t first = stats->first + entry->offset;
    uint64_t last = MAX(stats->last, searcher->query->range.last);
    unsigned before = (unsigned)(first - access->address);
    entry->size = (unsigned)MIN(last - first, access->size - before - 1) + 1;
    bool is_big_endian = program_image(searcher->program, 0)->big_endian;
    entry->skipped = is_big_endian ? access->size - before - entry->size : before;
}

static bool deliver(struct searcher *searcher, struct error *error)
{
    const struct found_access *found = &searcher->latest;
    if (!backtrace_fill(&searcher->stack, &found->bare, searcher->program, error))
        return false;
    uint64_t address = MAX(found->access.address, searcher->query->range.first), size = 1;
    const struct variable_stats *stats =
        variables_stats_at(&searcher->variables, address, &size, error);
    if (!stats)
        return false;
    struct history_entry entry = {
        .access = &found->access,
        .instruction = found->instruction,
        .variable = stats->name,
        .offset = address - stats->first,
        .stack = &searcher->stack,
    };
    if (stats->name && entry.access->size > 0)
        narrow_value(searcher, stats, &entry);
    return searcher->query->receive(searcher->query->context, &entry, error);
}

static bool is_wanted(const struct history_query *query, const struct event *event)
{
    if (!is_located_access(event) || (event->flags & IS_OUTSIDE) ||
        (query->wants_last_store && event->kind != EVENT_STORE))
        return false;
    return event->address >= query->range.first ? event->address <= query->range.last
                                                : query->range.first - event->address < event->size;
}

static bool take_event(void *context, const struct event *event, struct error *error)
{
    struct searcher *searcher = context;
    if (!is_wanted(searcher->query, event))
        return true;
    note_access(searcher, event);
    return searcher->query->wants_last_store || deliver(searcher, error);
}

bool history_find(struct run *run, const struct history_query *query, struct error *error)
{
    struct searcher searcher = {
        .query = query,
        .program = run->program,
        .stacks = run_start_stacks(run, NULL, error),
        .variables = {.program = run->program, .by_field = true},
    };
    struct stack_view view = {.needs = CONTENT_MEMORY, .context = &searcher, .fed = take_event};
    bool done = searcher.stacks && run_follow(run, &view, error);
    if (done && query->wants_last_store && searcher.latest.bare.depth > 0)
        done = deliver(&searcher, error);
    free(searcher.stack.frames.items);
    variables_free(&searcher.variables);
    return done;
}
