// Builds the tree of paths while a run is recorded. Each frame's tag is its node.
#include "analysis/profile/recorder.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    RECURSION_WINDOW = 64, // how many callers are searched for a repeated call site
};

struct stretch_rows {
    size_t count;
    struct stretch_row items[];
};

void record_paths_begin(struct recorder *recorder, struct error *error)
{
    const struct profile_detail *detail = recorder->detail;
    if (!profile_detail_needs_tree(detail))
        return;
    recorder->paths = &recorder->profile->data.paths;
    recorder->has_leaves = detail->paths == PATHS_OF_ADDRESSES || detail->groupings;
    recorder->most_paths = path_budget_of(detail).paths;
    recorder->most_leaves = path_budget_of(detail).addresses;
    recorder->rows =
        (struct row_index){recorder->profile, detail->groupings, detail->within, .error = error};
    recorder->lost.index = &recorder->rows;
}

void record_paths_free(struct recorder *recorder)
{
    map_free(&recorder->roots_by_node);
    map_free(&recorder->joined);
    free(recorder->scratch.items);
    row_totals_free(&recorder->lost);
    row_index_free(&recorder->rows);
}

static bool note_stretch_row(struct recorder *recorder, uint32_t row, bool is_last)
{
    size_t at = recorder->scratch.count;
    while (at > 0 && recorder->scratch.items[at - 1].row != row)
        at--;
    if (at == 0)
        return array_push(&recorder->scratch, (struct stretch_row){row, 1, is_last});
    recorder->scratch.items[at - 1].instructions++;
    recorder->scratch.items[at - 1].has_last = is_last;
    return true;
}

static bool list_rows(struct recorder *recorder, struct stretch *stretch)
{
    recorder->scratch.count = 0;
    for (size_t i = 0; i < stretch->width; i++) {
        const struct row_list *list = rows_of_site(&recorder->rows, stretch->sites[i]);
        if (!list)
            return false;
        for (size_t j = 0; j < list->count; j++) {
            if (!note_stretch_row(recorder, list->rows[j], i + 1 == stretch->width))
                return false;
        }
    }
    size_t count = recorder->scratch.count;
    struct stretch_rows *rows =
        arena_allocate(&recorder->storage, sizeof *rows + count * sizeof *rows->items);
    for (; rows && rows->count < count; rows->count++)
        rows->items[rows->count] = recorder->scratch.items[rows->count];
    stretch->rows = rows;
    return rows && row_totals_grow(&recorder->lost);
}

static bool add_lost_leaf(void *context, const struct path_leaf *leaf)
{
    struct recorder *recorder = context;
    struct stretch *stretch = recorder->stretches.items[leaf->site];
    if (!stretch->rows && !list_rows(recorder, stretch))
        return false;
    uint64_t passes = stretch_share(stretch, leaf->cost, 0).instructions;
    const uint32_t *on_path = recorder->lost.on_path.items;
    struct cost *totals = recorder->lost.totals.items;
    bool has_clock = leaf->cost.cycles | leaf->cost.time;
    const struct stretch_row *each = stretch->rows->items, *end = each + stretch->rows->count;
    for (; each < end; each++) {
        totals[each->row].instructions += on_path[each->row] ? 0 : passes * each->instructions;
        if (has_clock && each->has_last && !on_path[each->row])
            cost_add(&totals[each->row], (struct cost){0, leaf->cost.cycles, leaf->cost.time});
    }
    return true;
}

static bool prune(struct recorder *recorder, struct path_budget budget)
{
    struct pruning pruning = {&recorder->lost, recorder, add_lost_leaf, record_root_table};
    return path_tree_prune(recorder->paths, budget, &pruning);
}

static void pin_open_frames(const struct recorder *recorder)
{
    for (size_t i = 0; i < recorder->tasks.count; i++) {
        const struct task *task = recorder->tasks.items[i]->task;
        for (size_t depth = 0; depth < task->frames.count; depth++)
            path_pin(task->frames.items[depth].tag);
    }
    for (size_t i = 0; recorder->stacks && i < recorder->stacks->harts.count; i++) {
        const struct hart_record *record = stacks_hart(recorder->stacks, i)->tag;
        path_pin(record ? record->node : NULL);
    }
    if (recorder->watcher)
        recorder->watcher->pin(recorder->watcher->context);
}

static inline bool needs_room(const struct recorder *recorder)
{
    return recorder->paths->path_count > recorder->most_paths ||
           recorder->paths->leaf_count > recorder->most_leaves;
}

// What serves only to add up totals can go altogether.
static struct path_budget what_is_shown(const struct recorder *recorder, struct path_budget budget)
{
    enum path_detail shown = recorder->detail->paths;
    return (struct path_budget){shown == PATHS_NONE ? 0 : budget.paths,
                                shown == PATHS_OF_ADDRESSES ? budget.addresses : 0};
}

// No step may be pending.
static bool make_room(struct recorder *recorder)
{
    const struct path_tree *tree = recorder->paths;
    struct path_budget budget = path_budget_of(recorder->detail);
    pin_open_frames(recorder);
    if (!record_roots_join(recorder) ||
        !prune(recorder, what_is_shown(recorder, path_budget_with_room(tree, budget))))
        return false;
    // A pruning visits all that stays, and what is pinned may be far more than the budget.
    recorder->most_paths = MAX(budget.paths, 2 * tree->path_count);
    recorder->most_leaves = tree->leaf_count + MAX(budget.addresses, tree->path_count);
    return true;
}

static inline struct path_leaf *find_leaf(struct recorder *recorder, struct path_node *node,
                                          const struct stretch *stretch)
{
    uint32_t number = recorder->has_leaves ? stretch->number : 0;
    struct path_leaf *latest = node->latest, *leaf;
    if (latest && (leaf = latest->followers[0]) && leaf->site == number)
        return leaf;
    if (latest && (leaf = latest->followers[1]) && leaf->site == number)
        return leaf;
    leaf = path_leaf(recorder->paths, node, number, stretch->width);
    if (latest) {
        latest->followers[1] = latest->followers[0];
        latest->followers[0] = leaf;
    }
    return leaf;
}

// `next` is a node that the caller still needs, or NULL.
bool record_path_flush(struct recorder *recorder, struct path_node *next)
{
    struct pending_step *pending = &recorder->pending;
    struct path_node *node = pending->node;
    if (node) {
        struct path_leaf *leaf = node->latest = find_leaf(recorder, node, pending->stretch);
        if (!leaf)
            return false;
        cost_add(&leaf->cost, pending->cost);
        leaf->taken += leaf->site ? pending->taken : 0;
        pending->node = NULL;
    }
    if (!needs_room(recorder))
        return true;
    path_pin(next);
    return make_room(recorder);
}

struct stretch *record_path_join(struct recorder *recorder, struct stretch *front,
                                 const struct stretch *single)
{
    uint64_t key = (uint64_t)front->number << 32 | single->sites[0];
    struct stretch *joined = map_get_pointer(&recorder->joined, key);
    if (!joined) {
        if (!(joined = stretch_create(recorder, front->function, front->width + 1)) ||
            !map_put_pointer(&recorder->joined, key, joined))
            return NULL;
        memcpy(joined->sites, front->sites, front->width * sizeof *front->sites);
        joined->sites[front->width] = single->sites[0];
        joined->last = single->last;
    }
    return front->longer = joined;
}

bool record_path_jump(struct recorder *recorder, struct path_node *node, struct stretch *stretch)
{
    struct pending_step *pending = &recorder->pending;
    if (!recorder->has_leaves)
        return true;
    if (pending->node == node && pending->stretch->last == stretch->last) {
        pending->taken++;
        return true;
    }
    struct path_leaf *leaf = path_leaf(recorder->paths, node, stretch->number, stretch->width);
    if (leaf)
        leaf->taken++;
    return leaf != NULL;
}

struct path_node *record_path_root(struct recorder *recorder, const struct function *function)
{
    uint32_t number = profile_use_function(recorder->profile, function);
    return number ? path_child(recorder->paths, NULL, (struct path_key){number, 0, FRAME_ROOT})
                  : NULL;
}

// The node under which this one's children go: see struct path_node.
static struct path_node *find_stand_in(struct path_tree *tree, struct path_node *node)
{
    struct path_key outermost = node->key;
    bool repeats = false;
    const struct path_node *above = node->parent;
    for (int i = 0; i < RECURSION_WINDOW && above && above->parent; i++, above = above->parent) {
        if (above->key.function == node->key.function && above->key.kind == node->key.kind &&
            above->parent->key.function == node->parent->key.function) {
            outermost = above->key;
            repeats |= outermost.call_site == node->key.call_site;
        }
    }
    return repeats ? path_child(tree, node->parent, outermost) : node;
}

static struct path_node *node_of_callee(struct path_tree *tree, struct path_node *caller,
                                        struct path_key key)
{
    if (!caller->stand_in && !(caller->stand_in = find_stand_in(tree, caller)))
        return NULL;
    return path_child(tree, caller->stand_in, key);
}

bool record_path_called(struct recorder *recorder, struct stack_frame *frame, struct path_key key)
{
    if (needs_room(recorder) && !record_path_flush(recorder, NULL))
        return false;
    struct path_node *node = frame->tag = node_of_callee(recorder->paths, frame[-1].tag, key);
    if (node)
        node->calls++;
    return node != NULL;
}

struct path_node *record_path_callee(struct recorder *recorder, struct path_node *caller,
                                     struct path_key key)
{
    return caller ? node_of_callee(recorder->paths, caller, key)
                  : path_child(recorder->paths, NULL, key);
}

bool record_path_opened(struct recorder *recorder, struct task_record *task,
                        struct stack_frame *frame, bool is_counted)
{
    if (needs_room(recorder) && !record_path_flush(recorder, NULL))
        return false;
    const struct stack_frame *below = frame_caller(task->task, frame);
    struct path_node *caller = below ? below->tag : NULL, *node;
    if (frame->is_hidden && !frame->function->is_stub) {
        frame->tag = caller;
        return true;
    }
    bool is_own_root = frame_is_own_root(recorder, frame);
    struct path_key key = {task->frames.items[task->frames.count - 1].function, 0, frame->kind};
    if (frame->call_site && frame->kind != FRAME_ROOT && !is_own_root &&
        !(key.call_site = profile_use_site(recorder->profile, frame->call_site)))
        return false;
    if (is_own_root) {
        node = path_child(recorder->paths, NULL, key);
    } else if (!caller) {
        node = record_root_take(recorder, task, key);
    } else {
        node = node_of_callee(recorder->paths, caller, key);
    }
    if (node)
        node->calls += is_counted;
    return (frame->tag = node) != NULL;
}

// Pruning has left the tree scattered in memory. The copy lies in the order of a walk, which makes
// the many walks that follow several times as fast.
struct spreading {
    const struct recorder *recorder;
    struct path_tree copy;
    struct path_node *at;
};

static bool spread_leaf(struct spreading *spreading, const struct path_leaf *whole)
{
    const struct stretch *stretch = spreading->recorder->stretches.items[whole->site];
    for (size_t i = 0; i < MAX(whole->width, 1); i++) {
        struct path_leaf *leaf =
            path_add_leaf(&spreading->copy, spreading->at, stretch ? stretch->sites[i] : 0, 1);
        if (!leaf)
            return false;
        leaf->cost = stretch ? stretch_share(stretch, whole->cost, i) : whole->cost;
        leaf->taken = i + 1 == whole->width ? whole->taken : 0;
    }
    return true;
}

static bool copy_node(void *context, struct path_node *node)
{
    struct spreading *spreading = context;
    __builtin_prefetch(node->next_sibling);
    __builtin_prefetch(node->first_child);
    if (!(spreading->at = path_add_child(&spreading->copy, spreading->at, node->key)))
        return false;
    spreading->at->calls = node->calls;
    for (const struct path_leaf *leaf = node->leaves; leaf; leaf = leaf->next) {
        if (!spread_leaf(spreading, leaf))
            return false;
    }
    return true;
}

static bool leave_copy(void *context, struct path_node *node)
{
    (void)node;
    struct spreading *spreading = context;
    spreading->at = spreading->at->parent;
    return true;
}

bool record_paths_finish(struct recorder *recorder)
{
    if (!recorder->paths)
        return true;
    const struct profile_detail *detail = recorder->detail;
    struct path_budget budget = what_is_shown(recorder, path_budget_of(detail));
    if (path_tree_exceeds(recorder->paths, budget) &&
        !(record_roots_join(recorder) && prune(recorder, budget)))
        return false;
    // To make room for the copy.
    row_totals_free(&recorder->lost);
    row_index_free(&recorder->rows);
    recorder->lost = (struct row_totals){0};
    recorder->rows = (struct row_index){0};
    struct spreading spreading = {recorder};
    bool done =
        path_tree_walk(recorder->paths, (struct path_visitor){&spreading, copy_node, leave_copy});
    path_tree_free(recorder->paths);
    *recorder->paths = spreading.copy;
    return done;
}
