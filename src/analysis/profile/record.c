// Fills a profile from a run. Each frame's tag is its node.
#include "analysis/profile/profile.h"

#include <stdlib.h>

enum {
    RECURSION_WINDOW = 64, // how many callers are searched for a repeated call site
};

struct hart_record {
    struct profile_leaf *leaf; // of the core's latest instruction, if that was counted
    struct profile_node *node; // in a call log, where the time is going
};

struct recorder {
    struct profile *profile;
    struct stacks *stacks;

    struct profile_leaf *offloaded_leaf; // of the latest instruction that was IS_BESIDE_CORE

    struct map sample_leaves; // by address
    uint64_t samples;

    struct arena storage;
};

static struct hart_record *record_of(struct recorder *recorder, struct hart *hart)
{
    if (!hart->tag)
        hart->tag = arena_allocate(&recorder->storage, sizeof(struct hart_record));
    return hart->tag;
}

// The node under which this one's children go: see struct profile_node.
static struct profile_node *find_stand_in(struct profile *profile, struct profile_node *node)
{
    const struct site *outermost = NULL;
    bool repeats = false;
    const struct profile_node *above = node->parent;
    for (int i = 0; i < RECURSION_WINDOW && above && above->parent; i++, above = above->parent) {
        if (above->function == node->function && above->kind == node->kind &&
            above->parent->function == node->parent->function) {
            outermost = above->call_site;
            repeats |= outermost == node->call_site;
        }
    }
    return repeats ? profile_node(profile, node->parent, outermost, node->function, node->kind)
                   : node;
}

// A task's tag is the chain of the roots that it was the first to use, since its own root opened.
static void note_root(struct task *task, struct profile_node *root, bool is_new)
{
    if (root->kind == FRAME_ROOT)
        task->tag = NULL;
    if (!is_new) {
        root->is_shared |= root->kind == FRAME_ROOT || root->first_hart != task->hart->id;
        return;
    }
    root->first_hart = task->hart->id;
    root->earlier_root = task->tag;
    task->tag = root;
}

// The node of the innermost frame below this one that is not a stub, or NULL.
static struct profile_node *caller_of(const struct task *task, const struct stack_frame *frame)
{
    while (frame > task->frames.items) {
        frame--;
        if (!frame->is_hidden || !frame->function->is_stub)
            return frame->tag;
    }
    return NULL;
}

static bool open_node(void *context, struct task *task, struct stack_frame *frame)
{
    struct recorder *recorder = context;
    struct profile *profile = recorder->profile;
    struct profile_node *caller = caller_of(task, frame), *parent = NULL;
    if (frame->is_hidden && !frame->function->is_stub) {
        frame->tag = caller;
        return true;
    }
    bool is_own_root = frame->kind == FRAME_TRAP && !recorder->stacks->options.nests_traps;
    if (caller && !is_own_root) {
        if (!caller->stand_in && !(caller->stand_in = find_stand_in(profile, caller)))
            return false;
        parent = caller->stand_in;
    }
    bool has_site = frame->kind != FRAME_ROOT && !is_own_root;
    size_t known = profile->nodes.count;
    struct profile_node *node = frame->tag = profile_node(
        profile, parent, has_site ? frame->call_site : NULL, frame->function, frame->kind);
    if (!node)
        return false;
    if (!caller)
        note_root(task, node, node->index == known);
    if (recorder->stacks->is_outside || frame->began_unseen)
        return true;
    node->calls++;
    return !is_own_root || !caller ||
           profile_add_interruptions(
               profile, (struct profile_interruption){caller->function, node->function, 1});
}

// What the task did so far moves under the new root, unless another task has shared the path.
static bool insert_root(void *context, struct task *task, struct stack_frame *frame,
                        const struct site *call_site)
{
    struct profile *profile = ((struct recorder *)context)->profile;
    for (struct profile_node *old = task->tag; old; old = old->earlier_root) {
        if (old->is_shared)
            continue;
        profile_detach(profile, old);
        if (old->kind == FRAME_ROOT) {
            old->kind = FRAME_CALL;
            old->call_site = call_site;
        }
    }
    size_t known = profile->nodes.count;
    struct profile_node *root = frame->tag =
        profile_node(profile, NULL, NULL, frame->function, FRAME_ROOT);
    if (!root)
        return false;
    for (struct profile_node *old = task->tag; old; old = old->earlier_root) {
        if (!old->is_shared && !profile_adopt(profile, root, old))
            return false;
    }
    note_root(task, root, root->index == known);
    return true;
}

static bool count_jump(void *context, struct task *task, const struct site *site)
{
    struct recorder *recorder = context;
    const struct hart_record *record = task->hart->tag;
    struct profile_leaf *leaf = record ? record->leaf : NULL;
    if (!leaf)
        return true;
    // After a trap, the jump is not the latest instruction.
    if (leaf->site != site && !(leaf = profile_leaf(recorder->profile, task_top(task)->tag, site)))
        return false;
    leaf->taken += leaf->cost.instructions > leaf->taken;
    return true;
}

static bool add_cost(struct profile *profile, struct profile_node *node, const struct site *site,
                     struct cost cost)
{
    struct profile_leaf *leaf = node && site ? profile_leaf(profile, node, site) : NULL;
    if (leaf)
        cost_add(&leaf->cost, cost);
    return leaf != NULL;
}

// The leaf of a site on a path, by way of a link that remembers it. NULL when memory runs out.
static struct profile_leaf *follow(struct profile *profile, struct profile_leaf **link,
                                   struct profile_node *node, const struct site *site)
{
    if (!*link || (*link)->site != site || (*link)->node != node)
        *link = profile_leaf(profile, node, site);
    return *link;
}

// A repeat of a hardware loop, or an instruction that could not be put in program order.
static bool count_offloaded(struct recorder *recorder, const struct hart *hart)
{
    const struct site *site = hart->offloaded_site;
    const struct stack_frame *frame = task_top(hart->task);
    struct profile_node *node =
        frame->home == site->function
            ? frame->tag
            : profile_node(recorder->profile, NULL, NULL, site->function, FRAME_ROOT);
    struct profile_leaf **latest = &recorder->offloaded_leaf;
    struct profile_leaf **link = *latest ? &(*latest)->followers[0] : latest;
    if (!node || !(*latest = follow(recorder->profile, link, node, site)))
        return false;
    cost_add(&(*latest)->cost, hart->latest);
    return true;
}

static bool count_instruction(struct recorder *recorder, const struct event *event)
{
    struct hart *hart = recorder->stacks->hart;
    if (event->flags & IS_BESIDE_CORE)
        return (event->flags & IS_OUTSIDE) || count_offloaded(recorder, hart);
    struct hart_record *record = record_of(recorder, hart);
    struct profile_node *node = task_top(hart->task)->tag;
    if (!record)
        return false;
    if (event->flags & IS_OUTSIDE) {
        record->leaf = NULL;
        return true;
    }
    struct profile_leaf **link = record->leaf ? &record->leaf->followers[1] : &record->leaf;
    if (!(record->leaf = follow(recorder->profile, link, node, hart->node->site)))
        return false;
    cost_add(&record->leaf->cost, hart->latest);
    return true;
}

static bool count_time(struct recorder *recorder)
{
    struct profile *profile = recorder->profile;
    struct hart *hart = recorder->stacks->hart;
    struct hart_record *record = record_of(recorder, hart);
    if (!record)
        return false;
    struct profile_node *node = record->node;
    record->node = hart->task->frames.count ? task_top(hart->task)->tag : NULL;
    return !node || hart->latest.time == 0 ||
           add_cost(profile, node, code_site(profile->code, node->function->start), hart->latest);
}

static struct profile_leaf *leaf_of_sample(struct recorder *recorder, const struct event *event)
{
    bool is_named = event->text_length > 0;
    struct profile_leaf *leaf =
        is_named ? NULL : map_get_pointer(&recorder->sample_leaves, event->pc);
    if (leaf)
        return leaf;
    struct profile *profile = recorder->profile;
    const struct site *site = code_sampled(profile->code, event);
    struct profile_node *root =
        site ? profile_node(profile, NULL, NULL, site->function, FRAME_ROOT) : NULL;
    leaf = root ? profile_leaf(profile, root, site) : NULL;
    return leaf && (is_named || map_put_pointer(&recorder->sample_leaves, event->pc, leaf)) ? leaf
                                                                                            : NULL;
}

static bool count_sample(struct recorder *recorder, const struct event *event, struct error *error)
{
    if ((event->flags & IS_OUTSIDE) || event->value == 0)
        return true;
    if (__builtin_add_overflow(recorder->samples, event->value, &recorder->samples))
        return error_set(error, "the samples add up to more than 64 bits can count");
    struct profile_leaf *leaf = leaf_of_sample(recorder, event);
    if (!leaf)
        return error_no_memory(error);
    leaf->cost.instructions += event->value;
    return true;
}

static bool count_step(struct recorder *recorder, const struct event *event)
{
    const struct profile_watcher *watcher = recorder->profile->watcher;
    if (watcher && !watcher->stepped(watcher->context, recorder->stacks, event))
        return false;
    return event->kind == EVENT_INSTRUCTION ? count_instruction(recorder, event)
                                            : count_time(recorder);
}

// The hot loop: takes events for as long as they stay in the frame of the latest leaf. Returns the
// first that it has not taken, or NULL when memory runs out.
static const struct event *count_plain(void *context, const struct event *event,
                                       const struct event *end)
{
    struct recorder *recorder = context;
    struct stacks *stacks = recorder->stacks;
    struct hart_record *record = stacks->hart->tag;
    struct profile_leaf *leaf = record ? record->leaf : NULL;
    for (enum step step; event < end && (step = stacks_follow(stacks, event)); event++) {
        if (!leaf)
            continue; // outside the region
        // Read at once and by the same path, so that it comes from registers.
        struct cost cost = stacks->hart->latest;
        bool branched = step == STEP_BRANCHED;
        leaf->taken += branched;
        leaf = follow(recorder->profile, &leaf->followers[branched], leaf->node,
                      stacks->hart->node->site);
        if (!leaf)
            return NULL;
        cost_add(&leaf->cost, cost);
    }
    if (record)
        record->leaf = leaf;
    return event;
}

static bool count_event(void *context, const struct event *event, struct error *error)
{
    return !event_is_step(event) || count_step(context, event) || error_no_memory(error);
}

static bool count_samples(void *context, struct batch *batch, struct error *error)
{
    for (size_t i = 0; i < batch->events.count; i++) {
        const struct event *event = &batch->events.items[i];
        if (event->kind == EVENT_SAMPLE && !count_sample(context, event, error))
            return false;
    }
    return true;
}

// Samples have no order, and so no need of the stack engine.
static bool record_samples(struct profile *profile, struct run *run, unsigned needs,
                           struct error *error)
{
    struct recorder recorder = {.profile = profile};
    bool done = run_read(run, &(struct view){needs, &recorder, count_samples}, error);
    profile->content |= CONTENT_SAMPLES;
    map_free(&recorder.sample_leaves);
    return done;
}

// No cost in the profile exceeds this sum, so that is the one to watch.
static bool check_clocks(const struct stacks *stacks, struct error *error)
{
    struct cost sum = {0};
    for (size_t i = 0; i < stacks->harts.count; i++) {
        struct cost spent = stacks_hart(stacks, i)->spent;
        cost_add(&sum, spent);
        if (sum.cycles < spent.cycles || sum.time < spent.time)
            return error_set(error, "the harts or threads add up to more than 64 bits can count");
    }
    return true;
}

static void add_facts(const struct recorder *recorder, const struct trace_facts *facts)
{
    struct profile *profile = recorder->profile;
    profile->content |= facts->supplies & (CONTENT_INSTRUCTIONS | CONTENT_CALLS);
    profile->content |= recorder->stacks->clocks;
    profile->counts = recorder->stacks->counts;
}

bool profile_record(struct profile *profile, struct run *run, unsigned needs, struct error *error)
{
    if (trace_facts(run->trace)->supplies & CONTENT_SAMPLES)
        return record_samples(profile, run, needs, error);
    struct recorder recorder = {.profile = profile};
    struct stack_listener listener = {&recorder, .opened = open_node, .found_root = insert_root,
                                      .jumped = count_jump};
    struct stack_view view = {needs, &recorder, count_plain, count_event};
    recorder.stacks = run_start_stacks(run, &listener, error);
    bool done =
        recorder.stacks && run_follow(run, &view, error) && check_clocks(recorder.stacks, error);
    const struct profile_watcher *watcher = profile->watcher;
    if (done && watcher)
        done = watcher->ended(watcher->context, recorder.stacks) || error_no_memory(error);
    if (done)
        add_facts(&recorder, trace_facts(run->trace));
    arena_free(&recorder.storage);
    return done;
}
