#include "analysis/coverage/arrivals.h"

#include <stdlib.h>

// An address that ran. Nodes count from 1, so that 0 is none.
struct node {
    uint32_t next[2];
    bool is_decoded;
    size_t walk;                  // the latest that has come here
    const struct statement *stop; // of the line that is being counted
};

struct walker {
    const struct code *code;
    const site_sums *sites;
    struct node *nodes;
    struct map numbers; // by address
    ARRAY(uint32_t) pending;
    size_t walk;
};

static uint32_t node_at(const struct walker *walker, const struct function *holder, uint64_t pc)
{
    uint32_t number = (uint32_t)map_get(&walker->numbers, pc);
    return number && walker->sites->items[number - 1].site->function == holder ? number : 0;
}

static void decode(struct walker *walker, uint32_t number)
{
    const struct site *site = walker->sites->items[number - 1].site;
    const struct code *code = walker->code;
    bool is_thumb =
        isa_info(code->isa)->has_thumb_state && program_is_thumb(code->program, site->pc);
    struct instruction instruction = instruction_at(code->program, code->isa, is_thumb, site->pc);
    bool leaves = instruction.kind == INSTRUCTION_JUMP || instruction.kind == INSTRUCTION_RETURN ||
                  instruction.kind == INSTRUCTION_TRAP_RETURN;
    uint64_t after = site->pc + ((uint64_t)instruction.length << instruction.has_delay_slot);
    struct node *node = &walker->nodes[number];
    node->is_decoded = true;
    if (!leaves || instruction.is_conditional)
        node->next[0] = node_at(walker, site->function, after);
    if (instruction.kind == INSTRUCTION_JUMP && instruction.is_direct)
        node->next[1] = node_at(walker, site->function, instruction.target);
}

// Sums the marks that the paths from the function's entry meet first.
static bool walk(struct walker *walker, const struct function *holder, uint64_t *count)
{
    walker->walk++;
    if (!array_push(&walker->pending, node_at(walker, holder, holder->start)))
        return false;
    while (walker->pending.count > 0) {
        uint32_t number = walker->pending.items[--walker->pending.count];
        struct node *node = &walker->nodes[number];
        if (!number || node->walk == walker->walk)
            continue;
        node->walk = walker->walk;
        if (node->stop) {
            *count += node->stop->is_mark ? node->stop->count : 0;
            continue;
        }
        if (!node->is_decoded)
            decode(walker, number);
        if (!array_push(&walker->pending, node->next[0]) ||
            !array_push(&walker->pending, node->next[1]))
            return false;
    }
    return true;
}

// The statements are those of one line in one function.
static bool count_line(struct walker *walker, const struct arrivals *arrivals,
                       const struct statement *first, const struct statement *end)
{
    const struct statement *mark = NULL;
    bool is_repeated = false;
    for (const struct statement *each = first; each < end; each++) {
        is_repeated |= each->is_mark && mark && mark->pc != each->pc;
        mark = each->is_mark ? each : mark;
    }
    if (!is_repeated)
        return true;
    for (const struct statement *each = first; each < end; each++)
        walker->nodes[node_at(walker, each->holder, each->pc)].stop = each;
    uint64_t count = 0;
    bool done = walk(walker, first->holder, &count);
    for (const struct statement *each = first; each < end; each++)
        walker->nodes[node_at(walker, each->holder, each->pc)].stop = NULL;
    return done && arrivals->receive(arrivals->context, mark, count);
}

// At one address the marks come last, and so prevail.
static int compare_statements(const void *left, const void *right)
{
    const struct statement *a = left, *b = right;
    int order = COMPARE(a->holder->index, b->holder->index);
    order = order ? order : COMPARE(a->line, b->line);
    order = order ? order : COMPARE(a->pc, b->pc);
    return order ? order : COMPARE(a->is_mark, b->is_mark);
}

bool arrivals_count(struct arrivals *arrivals, const struct code *code, const site_sums *sites)
{
    struct walker walker = {code, sites, calloc(sites->count + 1, sizeof *walker.nodes)};
    bool done = walker.nodes != NULL;
    for (size_t i = 0; done && i < sites->count; i++) {
        if (sites->items[i].site->function->kind != FUNCTION_OUTSIDE)
            done = map_put(&walker.numbers, sites->items[i].site->pc, i + 1);
    }
    array_sort(&arrivals->statements, compare_statements);
    const struct statement *all = arrivals->statements.items;
    for (size_t first = 0, end = 0; done && first < arrivals->statements.count; first = end) {
        while (end < arrivals->statements.count && all[end].holder == all[first].holder &&
               all[end].line == all[first].line)
            end++;
        done = count_line(&walker, arrivals, &all[first], &all[end]);
    }
    free(walker.nodes);
    free(walker.pending.items);
    map_free(&walker.numbers);
    return done;
}
