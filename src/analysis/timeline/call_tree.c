// Listens to the stack engine. A task's tag is its record, and so is that of each frame with a row.
#include "analysis/timeline/call_track.h"

#include <stdlib.h>

struct task_record {
    struct call_track track;
    uint32_t hart, number;
    const struct task *task; // NULL once it has ended
    const char *name;        // from then on
};

struct builder {
    const struct call_tree_options *options;
    struct stacks *stacks;
    unsigned content;
    ARRAY(struct task_record *) tasks; // in order of appearance
    struct map origins;                // by call site
    struct names lines;
    uint64_t first_task; // one more than its hart and number, or 0
    bool has_other_tasks;
    ptrdiff_t growth; // in rows, since they were last given out
};

static struct task_record *record_of(struct builder *builder, struct task *task)
{
    if (task->tag)
        return task->tag;
    struct task_record *record = calloc(1, sizeof *record);
    if (!record || !array_push(&builder->tasks, record)) {
        free(record);
        return NULL;
    }
    record->hart = task->first_hart;
    record->task = task;
    record->number = task->number;
    // A task that goes on after a gap has a new record, and its old number.
    uint64_t key = ((uint64_t)task->first_hart << 32 | task->number) + 1;
    builder->first_task = builder->first_task ? builder->first_task : key;
    builder->has_other_tasks |= key != builder->first_task;
    builder->growth++;
    return call_track_start(&record->track) ? task->tag = record : NULL;
}

// A number for the line of a call site, so that the calls of an unrolled loop are equal; 0 when
// memory runs out.
static uint64_t origin_of(struct builder *builder, const struct site *site)
{
    uint64_t origin = map_get(&builder->origins, (uintptr_t)site);
    if (origin)
        return origin;
    struct location location;
    struct error unused;
    uint64_t key[] = {(uintptr_t)site, 0, 0};
    if (site && !code_locate(builder->stacks->code, site, &location, &unused))
        return 0;
    if (site && location.frames[0].line) {
        key[0] = (uintptr_t)site->function;
        key[1] = (uintptr_t)location.frames[0].path;
        key[2] = location.frames[0].line;
    }
    size_t number;
    return names_add(&builder->lines, (struct text){(const char *)key, sizeof key}, &number) &&
                   map_put(&builder->origins, (uintptr_t)site, number + 1)
               ? number + 1
               : 0;
}

static bool open_call(void *context, struct task *task, struct stack_frame *frame)
{
    struct builder *builder = context;
    struct task_record *record = record_of(builder, task);
    if (!record)
        return false;
    uint64_t depth = builder->options->depth;
    if (!frame->is_hidden && (depth == 0 || record->track.levels.count <= depth)) {
        uint64_t origin = origin_of(builder, frame->call_site);
        if (!origin || !call_track_open(&record->track, frame, origin))
            return false;
        frame->tag = record;
        builder->growth++;
    }
    if (!builder->stacks->is_outside)
        call_track_keep(&record->track);
    return true;
}

static bool open_root(void *context, struct task *task, struct stack_frame *frame,
                      const struct site *call_site)
{
    struct builder *builder = context;
    struct task_record *record = frame->tag = record_of(builder, task);
    if (!record || !call_track_open_around(&record->track, frame, call_site))
        return false;
    builder->growth++;
    if (!builder->stacks->is_outside)
        call_track_keep(&record->track);
    return true;
}

static bool close_call(void *context, struct task *task, struct stack_frame *frame,
                       enum frame_end end, struct cost cost)
{
    (void)task;
    struct builder *builder = context;
    struct task_record *record = frame->tag;
    if (!record)
        return true;
    if (cost.instructions || cost.time)
        call_track_keep(&record->track);
    builder->growth -= (ptrdiff_t)record->track.rows.count;
    bool closed = call_track_close(&record->track, frame, end, cost);
    builder->growth += (ptrdiff_t)record->track.rows.count;
    return closed;
}

static bool end_task(void *context, struct task *task)
{
    (void)context;
    struct task_record *record = task->tag;
    if (record) {
        record->task = NULL;
        record->name = task->name;
    }
    return true;
}

static void free_record(struct task_record *record)
{
    call_track_free(&record->track);
    free(record);
}

static bool give_out(struct builder *builder, struct error *error)
{
    const struct call_tree_options *options = builder->options;
    bool done = true;
    size_t kept = 0;
    for (size_t i = 0; i < builder->tasks.count; i++) {
        struct task_record *record = builder->tasks.items[i];
        struct call_rows rows = {
            .count = call_track_ready_rows(&record->track),
            .items = record->track.rows.items,
            .hart = record->hart,
            .task = record->number,
            .task_name = record->task ? record->task->name : record->name,
            .is_only_task = !builder->has_other_tasks,
            .content = builder->content | builder->stacks->clocks,
            .code = builder->stacks->code,
        };
        done = done && (rows.count == 0 || options->receive(options->context, &rows, error));
        call_track_forget(&record->track, rows.count);
        if (!record->task)
            free_record(record);
        else
            builder->tasks.items[kept++] = record;
    }
    builder->tasks.count = kept;
    builder->growth = 0;
    return done;
}

static bool give_out_if_due(void *context, const struct event *event, struct error *error)
{
    (void)event;
    struct builder *builder = context;
    return builder->growth < CALL_TREE_WINDOW || give_out(builder, error);
}

bool call_tree_read(struct run *run, const struct call_tree_options *options,
                    struct stack_counts *counts, struct error *error)
{
    const struct trace_facts *facts = trace_facts(run->trace);
    // A trace of exceptions has entries and exits too, but harts and a unit of time of its own.
    unsigned kinds = CONTENT_INSTRUCTIONS | (facts->supplies & CONTENT_TRAPS ? 0 : CONTENT_CALLS);
    struct builder builder = {options, .content = facts->supplies & kinds};
    if ((facts->supplies & CONTENT_INSTRUCTIONS) && !isa_info(facts->isa)->decode)
        return error_set(
            error, "%s: %s, so the calls are not known; 'top' shows where the time went",
            facts->input->name,
            run->program ? "this instruction set is not decoded"
                         : "no ELF file is given and the trace names no instruction set");
    struct stack_listener listener = {&builder, .opened = open_call, .closed = close_call,
                                      .found_root = open_root, .task_ended = end_task};
    struct stack_view view = {CONTENT_RANGES, &builder, .fed = give_out_if_due};
    builder.stacks = run_start_stacks(run, &listener, error);
    bool done = builder.stacks && run_follow(run, &view, error) &&
                (stacks_finish(builder.stacks) || error_no_memory(error)) &&
                give_out(&builder, error);
    if (done)
        *counts = builder.stacks->counts;
    for (size_t i = 0; i < builder.tasks.count; i++)
        free_record(builder.tasks.items[i]);
    free(builder.tasks.items);
    map_free(&builder.origins);
    names_free(&builder.lines);
    return done;
}
