// The roots of the tree of paths. A task that the trace caught in mid-run may return from its
// outermost frame, and all that it did so far then moves under the caller. So tasks must not share
// their paths while that can happen, and equal roots are joined later.
#include "analysis/callstack/task_names.h"
#include "analysis/profile/recorder.h"

#include <stdlib.h>

enum {
    FEW_TASKS = 16
};

// A root that may yet get a caller.
struct root_record {
    struct path_node *node;
    struct root_record *earlier; // of the same chain
    uint32_t task;               // its serial
    bool stays;                  // another task has used it too
    // Its part of TABLE_OF_PRUNED_TOTALS. A new caller's rows must be taken out of that.
    struct tallies lost;
};

void root_records_free(struct root_record *newest)
{
    for (struct root_record *root; (root = newest); free(root)) {
        newest = root->earlier;
        tallies_free(&root->lost);
    }
}

struct tallies *record_root_table(void *context, struct path_node *node)
{
    struct recorder *recorder = context;
    struct root_record *root = map_get_pointer(&recorder->roots_by_node, node->index);
    return root && !root->stays ? &root->lost
                                : &recorder->profile->data.tables[TABLE_OF_PRUNED_TOTALS];
}

// Paths of a task's own count against the budget, which many threads would use up. So those that
// began where nothing returns from share theirs, as do many whose entry a call log has shown.
static bool needs_own_root(const struct recorder *recorder, const struct task_record *task,
                           struct path_key key)
{
    const struct function *function = profile_function(recorder->profile, key.function);
    const struct image *image = function->image;
    if (recorder->stacks->calls_are_unknown ||
        (image && function->start == image->entry + image->bias))
        return false;
    return task->serial <= FEW_TASKS || (key.kind == FRAME_ROOT && !is_common_entry(function));
}

static bool add_to_chain(struct recorder *recorder, struct task_record *task,
                         struct path_node *node)
{
    struct root_record *root = malloc(sizeof *root);
    if (!root)
        return false;
    *root = (struct root_record){node, task->roots, task->serial};
    task->roots = root;
    return map_put_pointer(&recorder->roots_by_node, node->index, root);
}

static struct path_node *take_own_root(struct recorder *recorder, struct task_record *task,
                                       struct path_key key)
{
    uint64_t number = ((uint64_t)key.function << 32 | key.call_site) << 2 | key.kind;
    struct path_node *node = map_get_pointer(&task->own_roots, number);
    if (node)
        return node;
    node = path_add_child(recorder->paths, NULL, key);
    return node && add_to_chain(recorder, task, node) &&
                   map_put_pointer(&task->own_roots, number, node)
               ? node
               : NULL;
}

struct path_node *record_root_take(struct recorder *recorder, struct task_record *task,
                                   struct path_key key)
{
    if (needs_own_root(recorder, task, key))
        return take_own_root(recorder, task, key);
    uint64_t known = recorder->paths->path_count;
    struct path_node *node = path_child(recorder->paths, NULL, key);
    if (!node || recorder->paths->path_count > known)
        return node && add_to_chain(recorder, task, node) ? node : NULL;
    struct root_record *old = map_get_pointer(&recorder->roots_by_node, node->index);
    if (old)
        old->stays |= old->task != task->serial;
    return node;
}

// The rows in the list are now on every path that the table is about.
static bool forget_rows(struct recorder *recorder, struct tallies *lost,
                        const struct row_list *list)
{
    for (size_t i = 0; list && i < list->count; i++) {
        struct row_origin at = recorder->rows.rows.items[list->rows[i]].origin;
        struct tally *tally =
            tallies_get(lost, (struct tally_key){{at.grouping, at.function, at.site, at.level}});
        if (!tally)
            return false;
        tally->cost = (struct cost){0};
    }
    return list != NULL;
}

static bool move_tallies(struct tallies *to, struct tallies *from)
{
    if (to->count == 0) {
        tallies_free(to);
        *to = *from;
        *from = (struct tallies){0};
    }
    bool done = true;
    for (size_t i = 0; done && i < from->count; i++)
        done = tallies_add(to, &from->items[i]);
    tallies_free(from);
    return done;
}

static bool adopt(struct recorder *recorder, struct path_node *root, struct root_record *old)
{
    path_adopt(root, old->node);
    struct row_index *rows = &recorder->rows;
    return old->lost.count == 0 ||
           (forget_rows(recorder, &old->lost, rows_of_function(rows, root->key.function)) &&
            forget_rows(recorder, &old->lost, rows_of_site(rows, old->node->key.call_site)) &&
            move_tallies(record_root_table(recorder, root), &old->lost));
}

// Takes the task's chain from it. The caller frees the records.
static struct root_record *take_chain(struct recorder *recorder, struct task_record *task)
{
    struct root_record *chain = task->roots;
    for (const struct root_record *root = chain; root; root = root->earlier)
        map_remove(&recorder->roots_by_node, root->node->index);
    task->roots = NULL;
    map_free(&task->own_roots);
    return chain;
}

static bool leave_as_root(struct recorder *recorder, struct root_record *root)
{
    return move_tallies(&recorder->profile->data.tables[TABLE_OF_PRUNED_TOTALS], &root->lost);
}

bool record_path_end_chain(struct recorder *recorder, struct task_record *task)
{
    recorder->ended_chains += task->own_roots.count > 0;
    struct root_record *chain = take_chain(recorder, task);
    bool done = true;
    for (struct root_record *root = chain; done && root; root = root->earlier)
        done = leave_as_root(recorder, root);
    root_records_free(chain);
    return done;
}

bool record_path_found_root(struct recorder *recorder, struct task_record *task,
                            struct stack_frame *frame, uint32_t call_site)
{
    struct root_record *chain = take_chain(recorder, task);
    for (struct root_record *old = chain; old; old = old->earlier) {
        if (old->stays)
            continue;
        path_detach_root(recorder->paths, old->node);
        if (old->node->key.kind == FRAME_ROOT)
            old->node->key = (struct path_key){old->node->key.function, call_site, FRAME_CALL};
    }
    struct path_key key = {task->frames.items[0].function, 0, FRAME_ROOT};
    struct path_node *root = frame->tag = record_root_take(recorder, task, key);
    bool done = root != NULL;
    for (struct root_record *old = chain; done && old; old = old->earlier)
        done = old->stays ? leave_as_root(recorder, old) : adopt(recorder, root, old);
    root_records_free(chain);
    return done;
}

static bool is_settled(void *context, struct path_node *root)
{
    const struct recorder *recorder = context;
    return !root->is_pinned && !map_get(&recorder->roots_by_node, root->index);
}

bool record_roots_join(struct recorder *recorder)
{
    if (recorder->ended_chains < 2)
        return true;
    recorder->ended_chains = 1;
    return path_tree_join_roots(recorder->paths, is_settled, recorder);
}
