#include "analysis/mem/history.h"

#include "analysis/callstack/stacks.h"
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

struct on_stack_bits {
    struct event access;
    uint64_t instruction;
    struct bare_stack bare; // none before the first
};

struct searcher {
    const struct history_query *query;
    struct program *program;
    struct stacks *stacks;
    struct variables variables;
    struct on_stack_bits latest;
    struct backtrace stack;
};

// That of the latest instruction, unless the effects of several harts are interleaved.
static const struct hart *hart_of(const struct stacks *stacks, const struct event *access)
{
    const struct hart *hart = stacks->hart;
    for (size_t i = 0; i < stacks->harts.count && hart->id != access->hart; i++)
        hart = stacks->harts.items[i];
    return hart->id == access->hart ? hart : NULL;
}

static void sight(struct searcher *searcher, const struct event *access)
{
    struct on_stack_bits *bits = &searcher->latest;
    const struct hart *hart = hart_of(searcher->stacks, access);
    const struct task *task = hart ? hart->task : NULL;
    bool is_late = access->flags & IS_LATE;
    bits->access = *access;
    bits->instruction = is_late || !hart ? 0 : hart->instructions;
    // The stack may have moved on since the instruction of a late access.
    if (is_late && task && task->frames.count > 0) {
        const struct function *running = task_top(task)->function;
        task = access->pc - running->start < running->size ? task : NULL;
    }
    bare_stack_take(&bits->bare, task, access->pc, access->flags & HAS_PC);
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
    const struct on_stack_bits *bits = &searcher->latest;
    if (!backtrace_fill(&searcher->stack, &bits->bare, searcher->program, error))
        return false;
    uint64_t address = MAX(bits->access.address, searcher->query->range.first), size = 1;
    const struct variable_stats *stats =
        variables_stats_at(&searcher->variables, address, &size, error);
    if (!stats)
        return false;
    struct history_entry entry = {
        .access = &bits->access,
        .instruction = bits->instruction,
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

static bool consume(void *context, struct batch *batch, struct error *error)
{
    struct searcher *searcher = context;
    for (size_t i = 0; i < batch->events.count; i++) {
        const struct event *event = &batch->events.items[i];
        if (!stacks_follow(searcher->stacks, event) && !stacks_feed(searcher->stacks, event))
            return stacks_fail(searcher->stacks, error);
        if (!is_wanted(searcher->query, event))
            continue;
        sight(searcher, event);
        if (!searcher->query->wants_last_store && !deliver(searcher, error))
            return false;
    }
    return true;
}

bool history_find(struct run *run, const struct history_query *query, struct error *error)
{
    const struct trace_facts *facts = trace_facts(run->trace);
    struct code *code = code_create(run->program, facts->isa, error);
    struct searcher searcher = {
        .query = query,
        .program = run->program,
        .stacks = code ? stacks_create(code, NULL, NULL, error) : NULL,
        .variables = {.program = run->program, .by_field = true},
    };
    struct view view = {
        .needs = stacks_needs(NULL) | CONTENT_MEMORY | CONTENT_TIME | CONTENT_CYCLES,
        .context = &searcher,
        .consume = consume,
    };
    bool done = searcher.stacks && run_read(run, &view, error);
    if (done && query->wants_last_store && searcher.latest.bare.depth > 0)
        done = deliver(&searcher, error);
    if (done)
        stacks_warn(searcher.stacks, facts->input->name, &run->warner);
    free(searcher.stack.frames.items);
    variables_free(&searcher.variables);
    stacks_free(searcher.stacks);
    code_free(code);
    return done;
}
