#include "analysis/callstack/ahead.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void task_names_free(struct task_names *names)
{
    map_free(&names->creators);
    map_free(&names->constants);
    free(names->creations.items);
    names_free(&names->given);
    map_free(&names->uses);
}

// The name, with "#2" and so on if it is taken. NULL when memory runs out.
static const char *unique_name(struct stacks *stacks, struct text name)
{
    struct task_names *names = &stacks->internal->task_names;
    size_t number, size = name.length + sizeof "#18446744073709551615";
    char *unique = arena_allocate(&stacks->code->storage, size);
    if (!unique || !names_add(&names->given, name, &number))
        return NULL;
    uint64_t uses = map_get(&names->uses, number) + 1;
    memcpy(unique, name.start, name.length);
    if (uses > 1)
        snprintf(unique + name.length, size - name.length, "#%" PRIu64, uses);
    return map_put(&names->uses, number, uses) ? unique : NULL;
}

// With or without a number behind it.
static bool has_name(const struct task *task, struct text name)
{
    struct text own = text_of(task->name ? task->name : "");
    return task->name && own.length >= name.length &&
           memcmp(own.start, name.start, name.length) == 0 &&
           (own.length == name.length || own.start[name.length] == '#');
}

static void give_name(struct stacks *stacks, struct task *task, struct text name,
                      enum task_naming naming)
{
    const char *unique = has_name(task, name) ? task->name : unique_name(stacks, name);
    stacks->internal->failed |= !unique;
    task->name = unique ? unique : task->name;
    task->internal->naming = (uint8_t)naming;
}

static struct text label_of(struct stacks *stacks, const struct function *function)
{
    return text_of(code_label(stacks->code, function));
}

static void name_by_entry(struct stacks *stacks, struct task *task, const struct flow_node *entry,
                          bool is_fed)
{
    struct text name = rtos_claim_name(stacks, entry, is_fed);
    give_name(stacks, task, name.length > 0 ? name : label_of(stacks, entry->function),
              NAMING_DONE);
}

// A library's code that starts threads often has no symbol.
static bool calls_own_function(const struct stacks *stacks, const struct flow_node *from,
                               const struct flow_node *to)
{
    enum instruction_kind kind = from->instruction.kind;
    if (!to->site->is_entry || from->instruction.is_direct || to->function->is_stub ||
        kind == INSTRUCTION_PLAIN || kind == INSTRUCTION_SYSTEM_CALL || to->is_vector ||
        is_common_entry(to->function))
        return false;
    return node_is_named(from) ? is_common_entry(from->function)
                               : to->function->image == program_image(stacks->code->program, 0);
}

static const struct flow_node *foresee_own_function(struct stacks *stacks)
{
    struct ahead_walk walk;
    for (bool sees = ahead_start(&walk, stacks); sees && ahead_next(&walk) <= MOVE_RETURN;) {
        if (calls_own_function(stacks, walk.from, walk.to))
            return walk.to;
    }
    return NULL;
}

void task_name_at_start(struct stacks *stacks, struct task *task, const struct flow_node *to)
{
    if (task->internal->naming == NAMING_INHERITED)
        return;
    if (node_is_named(to) && !is_common_entry(to->function)) {
        if (to->site->is_entry)
            name_by_entry(stacks, task, to, true);
        else
            give_name(stacks, task, label_of(stacks, to->function), NAMING_BY_ROOT);
        return;
    }
    // Tasks that share a function are told apart by its argument, which is not known yet.
    const struct flow_node *entry = foresee_own_function(stacks);
    if (entry && rtos_count_creations(stacks, entry) <= 1)
        name_by_entry(stacks, task, entry, false);
    else
        give_name(stacks, task, label_of(stacks, to->function), NAMING_AT_ENTRY);
}

void task_name_at_transfer(struct stacks *stacks, const struct flow_node *from,
                           const struct flow_node *to)
{
    struct task *task = stacks->hart->task;
    if (task->internal->naming == NAMING_AT_ENTRY && task->internal->traps.count == 0 &&
        calls_own_function(stacks, from, to))
        name_by_entry(stacks, task, to, true);
}

void task_name_by_root(struct stacks *stacks, struct task *task, const struct stack_frame *root)
{
    if (root->function)
        give_name(stacks, task, label_of(stacks, root->function), NAMING_BY_ROOT);
}
