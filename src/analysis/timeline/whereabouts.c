#include "analysis/timeline/whereabouts.h"

#include "base/scratch_file.h"

#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    CHUNK_STAYS = 256
};

// A hart has arrived somewhere. The task is an index into `task_texts`.
struct stay {
    struct cost at; // `instructions` numbers the steps of all harts
    uint32_t texts[WHERE_COUNT];
    uint32_t has_restarted;
};

struct stay_chunk {
    uint64_t position; // in the file
    size_t count;
};

// A hart's tag.
struct route {
    uint32_t hart;
    size_t index;
    struct stay latest;
    bool is_stored;                  // `latest` is, with its time
    ARRAY(struct stay) stays;        // one chunk
    ARRAY(struct stay_chunk) chunks; // the earlier ones

    // For merging.
    size_t next_chunk, next_stay;
    uint64_t offset; // from the trace's clock to the output's, after a restart
    struct whereabouts_change next;
};

struct site_texts {
    uint32_t line, inlined;
    bool is_known;
};

struct whereabouts {
    struct run *run;
    enum metric unit;
    bool shows_inlined, went_back;
    uint64_t steps;
    unsigned clocks; // that any step has shown
    ARRAY(struct route *) routes;
    struct names texts;
    ARRAY(struct site_texts) sites; // by index
    ARRAY(uint32_t) function_texts; // likewise
    ARRAY(uint32_t) task_texts;     // by a task's tag; the first is for no task
    struct output file;
    struct buffer text;
    struct error failure; // of what `follow` could not take
    bool has_failed;
};

static bool number_text(struct whereabouts *all, struct text text, uint32_t *number)
{
    size_t found = 0;
    bool done = names_add(&all->texts, text, &found);
    *number = (uint32_t)found;
    return done;
}

static bool describe_site(struct whereabouts *all, const struct site *site, struct error *error)
{
    struct location location;
    while (all->sites.count <= site->index) {
        if (!array_push(&all->sites, (struct site_texts){0}))
            return error_no_memory(error);
    }
    if (!code_locate(all->run->code, site, &location, error))
        return false;
    struct site_texts *texts = &all->sites.items[site->index];
    const struct frame *frame = location.frames;
    all->text.length = 0;
    if (frame->path && frame->line > 0)
        buffer_printf(&all->text, "%s:%" PRIu32, basename(frame->path), frame->line);
    const char *inlined =
        all->shows_inlined && location.depth > 1 ? code_inlined_name(all->run->code, frame) : "";
    texts->is_known = true;
    return (inlined && !all->text.failed &&
            number_text(all, buffer_text(&all->text), &texts->line) &&
            number_text(all, text_of(inlined), &texts->inlined)) ||
           error_no_memory(error);
}

static bool name_function(struct whereabouts *all, const struct task *task, uint32_t *number)
{
    size_t depth = task->frames.count;
    while (depth > 1 && task->frames.items[depth - 1].is_hidden)
        depth--;
    if (depth == 0)
        return true;
    const struct function *function = task->frames.items[depth - 1].function;
    while (all->function_texts.count <= function->index) {
        if (!array_push(&all->function_texts, 0))
            return false;
    }
    uint32_t *known = &all->function_texts.items[function->index];
    bool done = *known || number_text(all, text_of(function->name), known);
    *number = *known;
    return done;
}

static bool note_task_name(void *context, struct task *task)
{
    struct whereabouts *all = context;
    return !task->tag || !task->name ||
           number_text(all, text_of(task->name), &all->task_texts.items[(uintptr_t)task->tag]);
}

static bool locate(struct whereabouts *all, const struct hart *hart, uint32_t texts[WHERE_COUNT],
                   struct error *error)
{
    struct task *task = hart->task;
    if (!task->tag) {
        if (!array_push(&all->task_texts, 0))
            return error_no_memory(error);
        task->tag = (void *)(all->task_texts.count - 1); // NOLINT(performance-no-int-to-ptr)
    }
    texts[WHERE_TASK] = (uint32_t)(uintptr_t)task->tag;
    if (!name_function(all, task, &texts[WHERE_FUNCTION]))
        return error_no_memory(error);
    const struct site *site = hart->node ? hart->node->site : NULL;
    if (!site)
        return true;
    if ((site->index >= all->sites.count || !all->sites.items[site->index].is_known) &&
        !describe_site(all, site, error))
        return false;
    struct site_texts own = all->sites.items[site->index];
    texts[WHERE_LINE] = own.line;
    texts[WHERE_FUNCTION] = own.inlined ? own.inlined : texts[WHERE_FUNCTION];
    return true;
}

static bool write_chunk(struct whereabouts *all, struct route *route, struct error *error)
{
    struct output *file = &all->file;
    if (!file->name && !scratch_file_open(file, NULL, error))
        return false;
    if (!array_push(&route->chunks,
                    (struct stay_chunk){file->position + file->buffer.length, route->stays.count}))
        return error_no_memory(error);
    buffer_add_bytes(&file->buffer, route->stays.items, route->stays.count * sizeof(struct stay));
    route->stays.count = 0;
    return output_drain(file, error);
}

static bool store(struct whereabouts *all, struct route *route, struct error *error)
{
    if (route->is_stored)
        return true;
    if (!array_push(&route->stays, route->latest))
        return error_no_memory(error);
    route->is_stored = true;
    route->latest.has_restarted = false;
    return route->stays.count < CHUNK_STAYS || write_chunk(all, route, error);
}

static struct route *add_route(struct whereabouts *all, struct hart *hart, struct error *error)
{
    if (all->routes.count == WHEREABOUTS_MAX_HARTS) {
        error_format(error, "%s: it has more than the limit of %d harts; choose one with --hart",
                     trace_facts(all->run->trace)->input->name, WHEREABOUTS_MAX_HARTS);
        return NULL;
    }
    struct route *route = calloc(1, sizeof *route);
    if (!route || !array_push(&all->routes, route)) {
        free(route);
        error_no_memory(error);
        return NULL;
    }
    *route = (struct route){hart->id, all->routes.count - 1};
    return hart->tag = route;
}

// After the engine has taken the step.
static inline bool take_step(struct whereabouts *all, const struct event *event,
                             struct error *error)
{
    struct hart *hart = all->run->stacks->hart;
    struct route *route = hart->tag;
    uint32_t texts[WHERE_COUNT] = {0};
    all->steps++;
    bool is_inside = !(event->flags & IS_OUTSIDE) && hart->task;
    if (!is_inside && (!route || route->latest.texts[WHERE_TASK] == 0))
        return true;
    if ((!route && !(route = add_route(all, hart, error))) ||
        (is_inside && !locate(all, hart, texts, error)))
        return false;
    all->clocks |= (event->flags & HAS_TIME ? CONTENT_TIME : 0) |
                   (event->flags & HAS_CYCLE ? CONTENT_CYCLES : 0);
    route->latest.at = (struct cost){all->steps, hart->cycle, hart->time};
    route->is_stored = false;
    if (memcmp(texts, route->latest.texts, sizeof texts) == 0)
        return true;
    memcpy(route->latest.texts, texts, sizeof texts);
    return store(all, route, error);
}

// Nothing is known from just after a hart's last step until its next.
static bool take_break(struct whereabouts *all, const struct event *event, struct error *error)
{
    for (size_t i = 0; i < all->routes.count; i++) {
        struct route *route = all->routes.items[i];
        if (route->hart != event->hart && !(event->flags & IS_FOR_ALL_HARTS))
            continue;
        if (route->latest.texts[WHERE_TASK] != 0) {
            route->latest = (struct stay){route->latest.at};
            cost_add(&route->latest.at, (struct cost){1, 1, 1});
            route->is_stored = false;
            if (!store(all, route, error))
                return false;
        }
        route->latest.has_restarted |= event->kind == EVENT_RESTART;
    }
    return true;
}

static bool take_event(void *context, const struct event *event, struct error *error)
{
    if (event_breaks_flow(event))
        return take_break(context, event, error);
    return !event_is_step(event) || take_step(context, event, error);
}

static const struct event *follow(void *context, const struct event *event, const struct event *end)
{
    struct whereabouts *all = context;
    for (; event < end && stacks_follow(all->run->stacks, event); event++) {
        all->has_failed = !take_step(all, event, &all->failure);
        if (all->has_failed)
            return NULL;
    }
    return event;
}

// Some logs have a column for the time, and only zeros in it.
static bool choose_unit(struct whereabouts *all, struct error *error)
{
    unsigned running = all->steps > 1 ? all->run->stacks->clocks : all->clocks;
    if (all->unit == METRIC_DEFAULT)
        all->unit = running & CONTENT_TIME     ? METRIC_TIME
                    : running & CONTENT_CYCLES ? METRIC_CYCLES
                                               : METRIC_INSTRUCTIONS;
    return metric_choose(&all->unit, all->clocks | CONTENT_INSTRUCTIONS, error);
}

static bool finish(struct whereabouts *all, struct error *error)
{
    if (!stacks_finish(all->run->stacks))
        return error_no_memory(error);
    for (size_t i = 0; i < all->routes.count; i++) {
        struct route *route = all->routes.items[i];
        // A chunk is read back into `stays`, so those that are still there go to the file too.
        if (!store(all, route, error) ||
            (route->chunks.count > 0 && route->stays.count > 0 && !write_chunk(all, route, error)))
            return false;
    }
    return (!all->file.name || output_flush(&all->file, error)) && choose_unit(all, error);
}

struct whereabouts *whereabouts_read(struct run *run, enum metric unit, bool shows_inlined,
                                     struct error *error)
{
    struct whereabouts *all = calloc(1, sizeof *all);
    uint32_t empty;
    if (!all || !number_text(all, text_of(""), &empty) || !array_push(&all->task_texts, empty)) {
        whereabouts_free(all);
        error_no_memory(error);
        return NULL;
    }
    all->run = run;
    all->unit = unit;
    all->shows_inlined = shows_inlined;
    struct stack_listener listener = {all, .task_ended = note_task_name};
    struct stack_view view = {0, all, follow, take_event};
    if (run_start_stacks(run, &listener, error) && run_follow(run, &view, error) &&
        finish(all, error))
        return all;
    if (all->has_failed)
        *error = all->failure;
    whereabouts_free(all);
    return NULL;
}

void whereabouts_free(struct whereabouts *whereabouts)
{
    if (!whereabouts)
        return;
    for (size_t i = 0; i < whereabouts->routes.count; i++) {
        free(whereabouts->routes.items[i]->stays.items);
        free(whereabouts->routes.items[i]->chunks.items);
        free(whereabouts->routes.items[i]);
    }
    if (whereabouts->file.name)
        close(whereabouts->file.descriptor);
    buffer_free(&whereabouts->file.buffer);
    buffer_free(&whereabouts->text);
    names_free(&whereabouts->texts);
    free(whereabouts->routes.items);
    free(whereabouts->sites.items);
    free(whereabouts->function_texts.items);
    free(whereabouts->task_texts.items);
    free(whereabouts);
}

enum metric whereabouts_unit(const struct whereabouts *whereabouts)
{
    return whereabouts->unit;
}

size_t whereabouts_hart_count(const struct whereabouts *whereabouts)
{
    return whereabouts->routes.count;
}

uint32_t whereabouts_hart_id(const struct whereabouts *whereabouts, size_t hart)
{
    return whereabouts->routes.items[hart]->hart;
}

const struct names *whereabouts_texts(const struct whereabouts *whereabouts)
{
    return &whereabouts->texts;
}

static bool has_more(const struct route *route)
{
    return route->next_stay < route->stays.count || route->next_chunk < route->chunks.count;
}

// Moves `next` on to the route's next stay.
static bool advance(struct whereabouts *all, struct route *route, struct error *error)
{
    if (route->next_stay == route->stays.count) {
        struct stay_chunk chunk = route->chunks.items[route->next_chunk++];
        size_t size = chunk.count * sizeof(struct stay);
        if (pread(all->file.descriptor, route->stays.items, size, (off_t)chunk.position) !=
            (ssize_t)size)
            return error_system(error, all->file.name);
        route->stays.count = chunk.count;
        route->next_stay = 0;
    }
    const struct stay *stay = &route->stays.items[route->next_stay++];
    uint64_t time = metric_figure(all->unit, stay->at, 0), before = route->next.time;
    if (time + route->offset < before && stay->has_restarted)
        route->offset = before - time;
    all->went_back |= route->offset > 0 || time + 1 < before;
    route->next = (struct whereabouts_change){
        MAX(time + route->offset, before),
        route->index,
        {stay->texts[WHERE_FUNCTION], stay->texts[WHERE_LINE],
         all->task_texts.items[stay->texts[WHERE_TASK]]},
    };
    return true;
}

// Restores a heap, whose earliest route is first, after that at `at` has become later.
static void sift(struct route **heap, size_t count, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1]->next.time < heap[child]->next.time;
        if (heap[at]->next.time <= heap[child]->next.time)
            return;
        struct route *later = heap[at];
        heap[at] = heap[child];
        heap[child] = later;
    }
}

bool whereabouts_each(struct whereabouts *whereabouts,
                      bool (*receive)(void *context, const struct whereabouts_change *change,
                                      struct error *error),
                      void *context, struct error *error)
{
    struct route *heap[WHEREABOUTS_MAX_HARTS];
    size_t count = whereabouts->routes.count;
    for (size_t i = count; i-- > 0;) {
        if (!advance(whereabouts, heap[i] = whereabouts->routes.items[i], error))
            return false;
        sift(heap, count, i);
    }
    while (count > 0) {
        struct whereabouts_change change = heap[0]->next;
        bool goes_on = has_more(heap[0]);
        if (goes_on && !advance(whereabouts, heap[0], error))
            return false;
        if ((!goes_on || heap[0]->next.time > change.time) && !receive(context, &change, error))
            return false;
        if (!goes_on)
            heap[0] = heap[--count];
        sift(heap, count, 0);
    }
    if (whereabouts->went_back)
        warner_send(
            &whereabouts->run->warner,
            "%s: its clock goes back, which a waveform's cannot; what follows is shown later",
            trace_facts(whereabouts->run->trace)->input->name);
    return true;
}
