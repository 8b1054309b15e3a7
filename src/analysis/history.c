#include "analysis/history.h"

#include "analysis/stacks.h"
#include "analysis/traffic.h"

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

// A frame as the engine knows it: not yet symbolized, since most stores are not the last.
struct stand {
    const char *function; // or NULL
    uint64_t pc;
    bool has_pc;
};

struct sighting {
    struct event access;
    uint64_t instruction;
    struct stand stands[HISTORY_MAX_FRAMES];
    size_t depth; // 0 before the first
    bool has_more_frames;
};

struct searcher {
    const struct history_query *query;
    struct program *program;
    struct stacks *stacks;
    struct variables variables;
    struct sighting latest;
    ARRAY(struct history_frame) frames;
};

static const char *name_of(const struct function *function)
{
    return function->kind == FUNCTION_NAMED || function->kind == FUNCTION_DISCOVERED
               ? function->name
               : NULL;
}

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
    struct sighting *sighting = &searcher->latest;
    const struct hart *hart = hart_of(searcher->stacks, access);
    const struct task *task = hart ? hart->task : NULL;
    bool is_late = access->flags & IS_LATE;
    sighting->access = *access;
    sighting->instruction = is_late || !hart ? 0 : hart->instructions;
    sighting->stands[0] = (struct stand){NULL, access->pc, access->flags & HAS_PC};
    sighting->depth = 1;
    sighting->has_more_frames = false;
    if (!task || task->frames.count == 0)
        return;
    // The stack may have moved on since the instruction of a late access.
    const struct function *running = task_top(task)->function;
    if (is_late && access->pc - running->start >= running->size)
        return;
    sighting->stands[0].function = name_of(running);
    for (size_t i = task->frames.count - 1; i > 0 && !sighting->has_more_frames; i--) {
        const struct stack_frame *caller = &task->frames.items[i - 1];
        const struct site *site = task->frames.items[i].call_site;
        sighting->has_more_frames = sighting->depth == HISTORY_MAX_FRAMES;
        if (!caller->is_hidden && !sighting->has_more_frames)
            sighting->stands[sighting->depth++] =
                (struct stand){name_of(caller->function), site ? site->pc : 0, site != NULL};
    }
}

static bool add_frames(struct searcher *searcher, struct stand stand, struct error *error)
{
    static const struct frame unknown = {0};
    struct location location = {.frames = &unknown, .depth = 1};
    struct program *program = searcher->program;
    if (program && stand.has_pc && !program_locate(program, stand.pc, &location, error))
        return false;
    for (size_t i = 0; i < location.depth; i++) {
        const struct frame *frame = &location.frames[i];
        const char *name = frame->function ? frame->function : location.symbol;
        name = name ? program_display_name(program, name) : stand.function;
        if (!array_push(&searcher->frames, (struct history_frame){name, frame->path, frame->line}))
            return error_no_memory(error);
    }
    return true;
}

static bool deliver(struct searcher *searcher, struct error *error)
{
    const struct sighting *sighting = &searcher->latest;
    searcher->frames.count = 0;
    for (size_t i = 0; i < sighting->depth; i++) {
        if (!add_frames(searcher, sighting->stands[i], error))
            return false;
    }
    uint64_t address = MAX(sighting->access.address, searcher->query->range.first), size = 1;
    const struct account *account = variables_account(&searcher->variables, address, &size, error);
    if (!account)
        return false;
    struct history_entry entry = {
        .access = &sighting->access,
        .instruction = sighting->instruction,
        .variable = account->name,
        .offset = address - account->first,
        .stack = searcher->frames.items,
        .depth = searcher->frames.count,
        .has_more_frames = sighting->has_more_frames,
    };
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
            return error_no_memory(error);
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
    if (done && query->wants_last_store && searcher.latest.depth > 0)
        done = deliver(&searcher, error);
    if (done)
        stacks_warn(searcher.stacks, facts->input->name, &run->warner);
    free(searcher.frames.items);
    variables_free(&searcher.variables);
    stacks_free(searcher.stacks);
    code_free(code);
    return done;
}
