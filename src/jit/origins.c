#include "jit/origins.h"

#include <stdlib.h>

#define NEVER SIZE_MAX

enum {
    STRING_TYPE = 1 // the other types are descrs, which are addresses
};

// Time is the number of merge points so far, which an iteration has alike in both stages.
struct object {
    const struct jit_item *op;
    uint64_t type;
    size_t birth, escape;
    size_t holder;    // the object that it was last stored in, plus one
    size_t iteration; // the last one in which an allocation was matched to it, plus one
};

struct entry {
    struct object *object;
    size_t time;
    size_t below; // on the stack of its type, plus one
};

// Objects in order of some time. Those whose time has come lie on a stack for each type.
struct queue {
    ARRAY(struct entry) entries;
    size_t next;
    struct map tops; // by type: an index in `entries` plus one
};

struct origins {
    ARRAY(struct object) objects;
    ARRAY(const struct jit_position *) merge_points;
    struct map by_variable; // an index in `objects` plus one
    struct queue by_escape, by_birth;
};

static bool joins_strings(const struct jit_item *op)
{
    return op->role == JIT_CALL && text_find(op->text->arguments, "(ll_strconcat");
}

static bool slices_string(const struct jit_item *op)
{
    return op->role == JIT_CALL && text_find(op->text->arguments, "ll_stringslice");
}

// 0 if the op makes nothing that the optimizer can put off.
static uint64_t type_made_by(const struct jit_item *op)
{
    if (op->role == JIT_ALLOCATION)
        return op->has_descr ? op->descr : STRING_TYPE;
    return slices_string(op) || joins_strings(op) ? STRING_TYPE : 0;
}

static bool is_pointer(struct text variable, uint64_t *number)
{
    return text_take(&variable, "p") && text_take_decimal(&variable, number);
}

static size_t object_in(const struct origins *origins, struct text variable)
{
    uint64_t number;
    return is_pointer(variable, &number) ? map_get(&origins->by_variable, number) : 0;
}

static void note_arguments(struct origins *origins, const struct jit_item *op)
{
    struct text arguments = op->text->arguments, argument;
    size_t holder = 0;
    if (op->role == JIT_STORE && text_take_until(&arguments, ',', &argument))
        holder = object_in(origins, argument);
    while (text_take_until(&arguments, ',', &argument)) {
        size_t number = object_in(origins, argument);
        struct object *object = number ? &origins->objects.items[number - 1] : NULL;
        if (object && holder && origins->objects.items[holder - 1].escape == NEVER)
            object->holder = holder;
        else if (object && object->escape == NEVER)
            object->escape = origins->merge_points.count;
    }
}

static bool collect(struct origins *origins, const struct jit_log *log,
                    const struct jit_stage *stage)
{
    for (size_t i = stage->first; i < stage->end; i++) {
        const struct jit_item *op = &log->items.items[i];
        if (op->role == JIT_MERGE_POINT) {
            if (!array_push(&origins->merge_points, op->position))
                return false;
            continue;
        }
        if (!op->text || !jit_moves_objects(op))
            continue;
        uint64_t type = type_made_by(op), variable;
        if (type == 0)
            note_arguments(origins, op);
        else if (is_pointer(op->text->result, &variable) &&
                 (!array_push(&origins->objects,
                              (struct object){op, type, origins->merge_points.count, NEVER}) ||
                  !map_put(&origins->by_variable, variable, origins->objects.count)))
            return false;
    }
    return true;
}

// An object escapes with its holder. Holders may form a ring, hence the bound.
static void escape_with_holders(struct origins *origins)
{
    enum {
        MAX_NESTING = 16
    };
    struct object *objects = origins->objects.items;
    for (size_t i = 0; i < origins->objects.count; i++) {
        size_t holder = objects[i].holder;
        for (int depth = 0; holder && depth < MAX_NESTING; depth++) {
            if (objects[holder - 1].escape < objects[i].escape)
                objects[i].escape = objects[holder - 1].escape;
            holder = objects[holder - 1].holder;
        }
    }
}

static bool appends_to_string(const struct object *object)
{
    const struct jit_position *position = object->op->position;
    return joins_strings(object->op) && position && text_is(position->opcode.text, "INPLACE_ADD");
}

// Of those with one time, the first made comes to lie on top. A string that is appended to goes
// above all: other objects may pass the loop's end without being allocated, but it cannot.
static int by_time(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    if (a->time != b->time)
        return COMPARE(a->time, b->time);
    int order = COMPARE(appends_to_string(a->object), appends_to_string(b->object));
    return order ? order : COMPARE(b->object, a->object);
}

static bool fill_queues(struct origins *origins)
{
    for (size_t i = 0; i < origins->objects.count; i++) {
        struct object *object = &origins->objects.items[i];
        if (object->escape != NEVER &&
            (!array_push(&origins->by_escape.entries, (struct entry){object, object->escape}) ||
             !array_push(&origins->by_birth.entries, (struct entry){object, object->birth})))
            return false;
    }
    array_sort(&origins->by_escape.entries, by_time);
    array_sort(&origins->by_birth.entries, by_time);
    return true;
}

static void rewind_queue(struct queue *queue)
{
    map_free(&queue->tops);
    queue->tops = (struct map){0};
    queue->next = 0;
}

// Takes the latest object of the type that is still unmatched, if there is one.
static bool take_latest(struct queue *queue, size_t now, size_t iteration, uint64_t type,
                        struct object **taken)
{
    struct entry *entries = queue->entries.items;
    while (queue->next < queue->entries.count && entries[queue->next].time <= now) {
        struct entry *entry = &entries[queue->next++];
        entry->below = map_get(&queue->tops, entry->object->type);
        if (!map_put(&queue->tops, entry->object->type, queue->next))
            return false;
    }
    for (size_t top; !*taken && (top = map_get(&queue->tops, type));) {
        struct entry *entry = &entries[top - 1];
        if (entry->object->iteration != iteration + 1)
            *taken = entry->object;
        entry->object->iteration = iteration + 1;
        if (!map_put(&queue->tops, type, entry->below))
            return false;
    }
    return true;
}

// For the items up to the next label, which are one iteration. Moves `*next` past that label.
static bool match_iteration(struct origins *origins, size_t iteration, struct jit_item *items,
                            size_t *next, size_t end)
{
    size_t now = 0;
    bool in_step = true;
    rewind_queue(&origins->by_escape);
    rewind_queue(&origins->by_birth);
    while (*next < end) {
        struct jit_item *op = &items[(*next)++];
        if (op->role == JIT_LABEL)
            break;
        if (op->role == JIT_MERGE_POINT)
            in_step = in_step && now < origins->merge_points.count &&
                      origins->merge_points.items[now++] == op->position;
        if (op->role != JIT_ALLOCATION || !op->text || !in_step)
            continue;
        // An object that is read back from its holder escapes under another name, unseen.
        struct object *object = NULL;
        if (!take_latest(&origins->by_escape, now, iteration, type_made_by(op), &object) ||
            !take_latest(&origins->by_birth, now, iteration, type_made_by(op), &object))
            return false;
        if (!object)
            continue;
        op->text->asked_at = object->op->text->asked_at;
        op->text->joins_strings = joins_strings(object->op);
        op->text->slices_string = slices_string(object->op);
    }
    return true;
}

bool jit_find_origins(struct jit_log *log, const struct jit_trace *trace)
{
    enum {
        MAX_ITERATIONS = 4 // PyPy writes at most two labels
    };
    const struct jit_stage *noopt = jit_stage_of(trace, JIT_NOOPT),
                           *opt = jit_stage_of(trace, JIT_OPT);
    if (!noopt || !opt)
        return true;
    struct origins origins = {0};
    bool done = collect(&origins, log, noopt);
    escape_with_holders(&origins);
    done = done && fill_queues(&origins);
    for (size_t next = opt->first, i = 0; done && next < opt->end && i < MAX_ITERATIONS; i++)
        done = match_iteration(&origins, i, log->items.items, &next, opt->end);
    free(origins.objects.items);
    free(origins.merge_points.items);
    map_free(&origins.by_variable);
    free(origins.by_escape.entries.items);
    free(origins.by_birth.entries.items);
    map_free(&origins.by_escape.tops);
    map_free(&origins.by_birth.tops);
    return done;
}
