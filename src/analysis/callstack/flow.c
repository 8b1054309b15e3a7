// The engine's nodes, one for each instruction that it has met, and the ranges that it cuts.
#include "analysis/callstack/engine.h"

static bool is_context_switcher(const struct site *site)
{
    struct text name = text_of(site->function->symbol ? site->function->symbol : "");
    return text_ends_with(name, "swapcontext") || text_ends_with(name, "setcontext");
}

static struct instruction instruction_of(const struct site *site, uint64_t pc)
{
    struct instruction instruction = site->instruction;
    instruction.target += instruction.is_direct ? pc - site->pc : 0;
    return instruction;
}

static struct flow_node model_of(const struct stacks *stacks, const struct site *site, uint64_t pc)
{
    const struct stacks_internal *internal = stacks->internal;
    struct flow_node model = {
        .pc = pc,
        .site = site,
        .is_vector = map_get(&internal->given_vectors, site->pc),
        .is_watched = site->instruction.is_sleep || site->instruction.sets_task_stack ||
                      map_get(&internal->task_names.creators, site->pc),
        .function = site->function,
        .instruction = instruction_of(site, pc),
    };
    model.switches_tasks = site->instruction.kind == INSTRUCTION_JUMP &&
                           !site->instruction.is_direct && is_context_switcher(site);
    if (site->instruction.has_delay_slot)
        model.instruction = (struct instruction){INSTRUCTION_PLAIN, site->instruction.length,
                                                 .has_delay_slot = true};
    return model;
}

static struct flow_node *keep_node(struct stacks *stacks, struct flow_node model)
{
    struct flow_node *node = arena_allocate(&stacks->internal->nodes, sizeof *node);
    if (node)
        *node = model;
    return node;
}

static struct flow_node *node_of(struct stacks *stacks, const struct site *site, uint64_t pc)
{
    struct stacks_internal *internal = stacks->internal;
    if (!site)
        return NULL;
    while (internal->nodes_by_site.count <= site->index) {
        if (!array_push(&internal->nodes_by_site, NULL))
            return NULL;
    }
    struct flow_node **node = &internal->nodes_by_site.items[site->index];
    while (*node && (*node)->pc != pc)
        node = &(*node)->alias;
    return *node ? *node : (*node = keep_node(stacks, model_of(stacks, site, pc)));
}

// The node that an instruction has when it runs in the delay slot of a transfer.
static struct flow_node *slot_of(struct stacks *stacks, struct flow_node *transfer,
                                 const struct flow_node *plain)
{
    if (transfer->partner && transfer->partner->site == plain->site)
        return transfer->partner;
    struct flow_node model = {
        .pc = plain->pc,
        .opcode = plain->opcode,
        .switches_tasks = transfer->switches_tasks,
        .site = plain->site,
        .function = plain->function,
        .instruction = instruction_of(transfer->site, transfer->pc),
        .is_delay_slot = true,
        .partner = transfer,
    };
    model.instruction.length = plain->instruction.length;
    model.instruction.has_delay_slot = false;
    return transfer->partner = keep_node(stacks, model);
}

static bool is_slot(const struct flow_node *before, uint64_t pc)
{
    return before && before->instruction.has_delay_slot && node_end(before) == pc;
}

static struct flow_node *node_executed(struct stacks *stacks, struct flow_node *before,
                                       const struct event *event)
{
    uint64_t pc = event->pc & stacks->address_mask;
    struct flow_node **recent = recent_node(stacks, pc), *node = *recent;
    if (!node || node->pc != pc || node->opcode != event->opcode) {
        if (!(node = *recent = node_of(stacks, code_executed(stacks->code, event), pc)))
            return NULL;
        node->opcode = event->opcode;
    }
    return is_slot(before, pc) ? slot_of(stacks, before, node) : node;
}

struct flow_node *flow_node_at(struct stacks *stacks, uint64_t pc)
{
    return node_of(stacks, code_site(stacks->code, pc), pc);
}

void flow_link(struct stacks *stacks, struct flow_node *from, struct flow_node *to,
               bool is_straight)
{
    // A branch that is followed counts as taken at the instruction before, which a slot is not.
    if (to->is_watched || from->instruction.is_sleep || (from->is_delay_slot && !is_straight))
        return;
    if (!from->straight && !from->branch && !array_push(&stacks->internal->linked, from))
        stacks->internal->failed = true;
    else
        *(is_straight ? &from->straight : &from->branch) = to;
}

void flow_note_vector(struct stacks *stacks, struct flow_node *node)
{
    if (!node->is_vector && node->has_run)
        flow_edges_free(&stacks->internal->edges);
    node->is_vector = true;
}

void flow_note_switcher(struct stacks *stacks, struct flow_node *node)
{
    if (!node->switches_tasks)
        flow_edges_free(&stacks->internal->edges);
    node->switches_tasks = true;
}

void flow_forget(struct stacks *stacks)
{
    struct stacks_internal *internal = stacks->internal;
    for (size_t i = 0; i < internal->linked.count; i++)
        internal->linked.items[i]->straight = internal->linked.items[i]->branch = NULL;
    internal->linked.count = stacks->ranges.count = 0;
    map_free(&internal->cuts);
    flow_edges_free(&internal->edges);
    memset(internal->recent, 0, sizeof internal->recent);
}

// Instruction `n` of a range event, without its clocks.
static struct event instruction_in(const struct event *range, size_t n)
{
    const struct range_instruction *instruction = event_range_instruction(range, n);
    struct event event = {.kind = EVENT_INSTRUCTION,
                          .flags = HAS_PC | (range->flags & IS_THUMB) | instruction->flags,
                          .hart = range->hart,
                          .size = instruction->size,
                          .opcode = instruction->opcode,
                          .pc = instruction->pc,
                          .assembly = {0, (uint16_t)instruction->assembly.length},
                          .privilege = range->privilege};
    event_set_text(&event, instruction->assembly);
    return event;
}

// True if nothing happens to the stack between the two.
static bool runs_on(const struct flow_node *node, const struct flow_node *next)
{
    const struct instruction *instruction = &node->instruction;
    if (node->function != next->function || next->is_watched || instruction->is_sleep)
        return false;
    if (instruction->kind == INSTRUCTION_UNKNOWN)
        return true;
    bool is_untaken_branch = instruction->kind == INSTRUCTION_JUMP && instruction->is_conditional &&
                             instruction->target != next->pc;
    return next->pc == node_end(node) &&
           (instruction->kind == INSTRUCTION_PLAIN || is_untaken_branch);
}

// What cut_step knows of an instruction that needs no node.
struct inner_instruction {
    struct flow_node node;
    struct site site; // if the view wants none
};

static struct flow_node *look_at_inner(struct stacks *stacks, struct flow_node *before,
                                       const struct event *event, struct inner_instruction *inner)
{
    const struct site *site = stacks->omits_inner_sites
                                  ? code_preview(stacks->code, event, &inner->site)
                                  : code_executed(stacks->code, event);
    if (!site || site->instruction.has_delay_slot || before->instruction.has_delay_slot)
        return node_executed(stacks, before, event);
    inner->node = model_of(stacks, site, event->pc & stacks->address_mask);
    return &inner->node;
}

// Finds the event's first step, and puts its sites in `cut_sites`. The rules never see the
// instructions within it, so those get no node unless a delay slot needs one.
static bool cut_step(struct stacks *stacks, const struct event *event, struct flow_step *step)
{
    struct stacks_internal *internal = stacks->internal;
    struct inner_instruction inner[2];
    struct flow_node *before = NULL;
    internal->cut_sites.count = 0;
    for (step->count = 0; step->count < event->count; step->count++) {
        struct event instruction = instruction_in(event, step->count);
        struct flow_node *node =
            before && step->count + 1 < event->count
                ? look_at_inner(stacks, before, &instruction, &inner[step->count % 2])
                : node_executed(stacks, before, &instruction);
        if (!node)
            return false;
        if (before && !runs_on(before, node))
            break;
        if (!stacks->omits_inner_sites && !array_push(&internal->cut_sites, node->site))
            return false;
        step->first = before ? step->first : node;
        before = node;
    }
    step->last = before;
    if (before == &inner[0].node || before == &inner[1].node) {
        struct event last = instruction_in(event, step->count - 1);
        step->last = node_executed(stacks, NULL, &last);
    }
    return step->last != NULL;
}

static uint64_t key_of(const struct event *event, size_t count)
{
    return (uint64_t)event->range->index << 32 | (uint64_t)event->first << 16 | count;
}

// The flow range of the event's first step. Code that is mapped again gets the one that it had.
static struct flow_range *intern_cut(struct stacks *stacks, const struct event *event)
{
    struct stacks_internal *internal = stacks->internal;
    struct flow_step step = {0};
    if (!cut_step(stacks, event, &step))
        return NULL;
    const struct site *const *sites = internal->cut_sites.items;
    size_t size = internal->cut_sites.count * sizeof(const struct site *);
    uint64_t key =
        (key_of(event, step.count) ^ (uint64_t)step.first->site->index << 44) * 0xff51afd7ed558ccd;
    struct flow_range *range;
    for (; (range = map_get_pointer(&internal->all_cuts, key)); key++) {
        if (range->first == step.first && range->last == step.last && range->count == step.count &&
            range->offset == event->first && (!size || memcmp(range->sites, sites, size) == 0))
            return range;
    }
    range = arena_allocate(&internal->nodes, sizeof *range + size);
    if (!range || !map_put_pointer(&internal->all_cuts, key, range))
        return NULL;
    range->first = step.first;
    range->last = step.last;
    range->offset = event->first;
    range->count = (uint16_t)step.count;
    range->index = internal->range_count++;
    for (size_t n = 0; n < internal->cut_sites.count; n++)
        range->sites[n] = sites[n];
    return range;
}

static struct flow_range *range_of(struct stacks *stacks, const struct event *event)
{
    struct map *cuts = &stacks->internal->cuts;
    struct flow_range *range = stacks_known_range(stacks, event);
    if (range || (range = map_get_pointer(cuts, key_of(event, event->count))))
        return range;
    if (!(range = intern_cut(stacks, event)))
        return NULL;
    while (stacks->ranges.count <= event->range->index) {
        if (!array_push(&stacks->ranges, NULL))
            return NULL;
    }
    struct flow_range **usual = &stacks->ranges.items[event->range->index];
    if (range->offset == 0 && (!*usual || (*usual)->count < range->count))
        *usual = range;
    return stacks_known_range(stacks, event) ||
                   map_put_pointer(cuts, key_of(event, event->count), range)
               ? range
               : NULL;
}

// A range that begins in a delay slot gives that instruction up first.
static bool begins_with_slot(const struct stacks *stacks, const struct flow_node *before,
                             const struct event *range)
{
    return is_slot(before, event_range_instruction(range, 0)->pc & stacks->address_mask);
}

bool flow_step_of(struct stacks *stacks, struct flow_node *before, const struct event *event,
                  struct flow_step *step)
{
    *step = (struct flow_step){.count = 1};
    if (event->kind != EVENT_RANGE)
        return (step->first = step->last = node_executed(stacks, before, event));
    struct event part = *event;
    bool is_in_slot = begins_with_slot(stacks, before, event);
    part.count = is_in_slot ? 1 : part.count;
    struct flow_range *range = range_of(stacks, &part);
    if (!range)
        return false;
    *step = (struct flow_step){range->first, range->last, range, range->count};
    return !is_in_slot || (step->first = step->last = slot_of(stacks, before, range->first));
}

bool stacks_cut_range(struct stacks *stacks, struct event *rest, struct event *step)
{
    struct flow_step whole;
    if (!stacks_select_hart(stacks, rest->hart) ||
        !flow_step_of(stacks, stacks->hart->node, rest, &whole))
        return false;
    *step = *rest;
    // An instruction that runs again after a fault is not counted again.
    step->count = whole.first->has_faulted ? 1 : (uint16_t)whole.count;
    rest->first += step->count;
    rest->count -= step->count;
    if (rest->count > 0) {
        rest->pc = event_range_instruction(rest, 0)->pc;
        step->flags &= ~(HAS_TIME | HAS_CYCLE | IS_UNRETIRED);
        step->time = step->cycle = 0;
    }
    return true;
}
