// Fills a profile from a run: takes its events, and counts what each address cost.
#include "analysis/callstack/edge_walk.h"
#include "analysis/profile/conditions.h"
#include "analysis/profile/recorder.h"

#include <stdlib.h>

enum {
    MOST_INSTRUCTIONS_IN_A_CYCLE = 16
};

struct stretch *stretch_create(struct recorder *recorder, const struct function *function,
                               size_t width)
{
    struct stretch *stretch =
        arena_allocate(&recorder->storage, sizeof *stretch + width * sizeof *stretch->sites);
    if (!stretch || !profile_use_function(recorder->profile, function) ||
        !array_push(&recorder->stretches, stretch) || !array_push(&recorder->edge_counts, 0))
        return NULL;
    stretch->function = function;
    stretch->number = (uint32_t)recorder->stretches.count - 1;
    stretch->width = (uint32_t)width;
    return stretch;
}

static struct stretch *make_stretch(struct recorder *recorder, const struct function *function,
                                    const struct site *const *sites, size_t width)
{
    struct stretch *stretch = stretch_create(recorder, function, width);
    for (size_t i = 0; stretch && i < width; i++) {
        if (!(stretch->sites[i] = profile_use_site(recorder->profile, sites[i])))
            return NULL;
        stretch->last = sites[i];
    }
    return stretch;
}

// Finds or makes the stretch of these sites, which are known to `map` by `index`.
static struct stretch *intern(struct recorder *recorder, struct map *map, uint32_t index,
                              const struct function *function, const struct site *const *sites,
                              size_t width)
{
    uint64_t key = (uint64_t)function->index << 32 | index;
    struct stretch *stretch = map_get_pointer(map, key);
    if (stretch)
        return stretch;
    stretch = make_stretch(recorder, function, sites, width);
    return stretch && map_put_pointer(map, key, stretch) ? stretch : NULL;
}

static struct stretch *stretch_of_site(struct recorder *recorder, const struct function *function,
                                       const struct site *site)
{
    while (recorder->by_site.count <= site->index) {
        if (!array_push(&recorder->by_site, NULL))
            return NULL;
    }
    struct stretch **first = &recorder->by_site.items[site->index];
    if (!*first)
        return *first = make_stretch(recorder, function, &site, 1);
    return (*first)->function == function
               ? *first
               : intern(recorder, &recorder->singles, site->index, function, &site, 1);
}

struct stretch *stretch_find_for_range(struct recorder *recorder, const struct function *function,
                                       struct flow_range *range)
{
    const struct site *const *sites = recorder->lumps_ranges ? &range->last->site : range->sites;
    size_t width = recorder->lumps_ranges ? 1 : range->count;
    if (range->tag)
        return intern(recorder, &recorder->ranges, range->index, function, sites, width);
    return range->tag = make_stretch(recorder, function, sites, width);
}

// The stretch of one instruction, by way of a link that remembers it.
static inline struct stretch *follow(struct recorder *recorder, struct stretch **link,
                                     const struct function *function, const struct site *site)
{
    if (!*link || (*link)->last != site || (*link)->function != function)
        *link = stretch_of_site(recorder, function, site);
    return *link;
}

static struct hart_record *record_of(struct recorder *recorder, struct hart *hart)
{
    if (!hart->tag)
        hart->tag = arena_allocate(&recorder->storage, sizeof(struct hart_record));
    return hart->tag;
}

// `stretch` may be NULL, which fails.
static inline bool count(struct recorder *recorder, struct stretch *stretch, struct path_node *node,
                         struct cost cost)
{
    if (!stretch)
        return false;
    cost_add(&stretch->cost, cost);
    return !recorder->paths || record_path_step(recorder, node, stretch, cost, false);
}

// For a cost that belongs to no frame. Its function is a root of its own.
static bool count_aside(struct recorder *recorder, struct stretch *stretch, struct cost cost)
{
    struct path_node *root = NULL;
    return stretch && record_aside(recorder, stretch->function, cost) &&
           (!recorder->paths || (root = record_path_root(recorder, stretch->function))) &&
           count(recorder, stretch, root, cost);
}

static bool count_jump(void *context, struct task *task, const struct site *site)
{
    struct recorder *recorder = context;
    const struct hart_record *record = task->hart->tag;
    struct stretch *stretch = record ? record->latest : NULL;
    if (!stretch)
        return true;
    const struct stack_frame *frame = task_top(task);
    // After a trap, the jump is not the latest instruction.
    if (stretch->last != site && !(stretch = stretch_of_site(recorder, frame->function, site)))
        return false;
    stretch->taken++;
    return !recorder->paths || record_path_jump(recorder, frame->tag, stretch);
}

static bool count_sleep(void *context, struct task *task, const struct site *site, struct cost cost)
{
    (void)site;
    struct recorder *recorder = context;
    struct event named = {.kind = EVENT_SAMPLE};
    event_set_text(&named, text_of(PROFILE_SLEEP_NAME));
    const struct site *sleep = code_sampled(recorder->profile->code, &named);
    struct hart_record *record = record_of(recorder, task->hart);
    if (!sleep || !record ||
        !count_aside(recorder, stretch_of_site(recorder, sleep->function, sleep), cost))
        return false;
    cost_add(&record->correction, cost);
    uint32_t function = profile_use_function(recorder->profile, sleep->function);
    return tallies_add(&recorder->profile->data.tables[TABLE_OF_TASKS],
                       &(struct tally){{{[TASK_FUNCTION] = function}}, cost});
}

// A repeat of a hardware loop, or an instruction that could not be put in program order. The frame
// that issued it may be gone.
static bool count_offloaded(struct recorder *recorder, const struct hart *hart)
{
    const struct site *site = hart->offloaded_site;
    const struct stack_frame *frame = task_top(hart->task);
    if (frame->home == site->function)
        return count(recorder, stretch_of_site(recorder, frame->function, site), frame->tag,
                     hart->latest);
    struct task_record *task = hart->task->tag;
    cost_add(&task->excluded, hart->latest);
    cost_add(&task->other_cost, hart->latest);
    return count_aside(recorder, stretch_of_site(recorder, site->function, site), hart->latest);
}

static __attribute__((noinline)) bool count_instructions(struct recorder *recorder,
                                                         const struct event *event)
{
    struct hart *hart = recorder->stacks->hart;
    if (event->flags & IS_BESIDE_CORE)
        return (event->flags & IS_OUTSIDE) || count_offloaded(recorder, hart);
    struct hart_record *record = record_of(recorder, hart);
    if (!record)
        return false;
    if (event->flags & IS_OUTSIDE) {
        record->latest = NULL;
        return true;
    }
    if ((event->flags & IS_SKIPPED) && recorder->detail->counts_jumps &&
        !conditions_note_failure(recorder->profile, hart->node->site))
        return false;
    const struct stack_frame *frame = task_top(hart->task);
    struct stretch **link = record->latest ? &record->latest->followers[1] : &record->latest;
    record->latest = event->kind == EVENT_RANGE
                         ? stretch_of_range(recorder, frame->function, hart->range)
                         : follow(recorder, link, frame->function, hart->node->site);
    return count(recorder, record->latest, frame->tag, hart->latest);
}

static struct stretch *stretch_of_head(struct recorder *recorder, const struct function *function)
{
    while (recorder->by_head.count <= function->index) {
        if (!array_push(&recorder->by_head, NULL))
            return NULL;
    }
    struct stretch **known = &recorder->by_head.items[function->index];
    if (*known)
        return *known;
    const struct site *head = code_entry_site(recorder->profile->code, function);
    return *known = head ? stretch_of_site(recorder, function, head) : NULL;
}

// The time up to an entry or exit belongs to the frame that was innermost before it.
static bool count_time(struct recorder *recorder)
{
    struct hart *hart = recorder->stacks->hart;
    struct hart_record *record = record_of(recorder, hart);
    if (!record)
        return false;
    if (!record->function)
        record->correction = cost_less(record->correction, hart->latest);
    else if (!cost_is_zero(hart->latest) &&
             !count(recorder, stretch_of_head(recorder, record->function), record->node,
                    hart->latest))
        return false;
    const struct stack_frame *frame = hart->task->frames.count ? task_top(hart->task) : NULL;
    record->function = frame ? frame->function : NULL;
    record->node = frame ? frame->tag : NULL;
    return true;
}

static inline bool count_step(struct recorder *recorder, const struct event *event)
{
    const struct profile_watcher *watcher = recorder->watcher;
    if (watcher && !watcher->stepped(watcher->context, recorder->stacks, event))
        return false;
    return event->kind == EVENT_INSTRUCTION || event->kind == EVENT_RANGE
               ? count_instructions(recorder, event)
               : count_time(recorder);
}

// The hot loop: takes steps for as long as the engine has a short way for them. Returns the first
// that it has not taken, or NULL when memory runs out. The last two arguments are constants, so
// that each case gets a loop of its own.
static inline __attribute__((always_inline)) const struct event *
count_steps(struct recorder *recorder, const struct event *event, const struct event *end,
            struct walk_kind kind, bool has_paths)
{
    struct stacks *stacks = recorder->stacks;
    struct plain_walk walk;
    if (!plain_walk_begin(&walk, stacks, event))
        return event;
    const struct hart *hart = walk.hart;
    struct hart_record *record = hart->tag;
    struct stretch *stretch = record->latest;
    struct path_node *node = has_paths ? task_top(hart->task)->tag : NULL;
    for (; event < end; event++) {
        if (__builtin_expect(!plain_walk_fits(&walk, event), false)) {
            if (stacks_ignore(stacks, event))
                continue;
            plain_walk_settle(&walk, stacks, kind);
            if (stacks_follow_stack_pointer(stacks, event))
                continue;
            break;
        }
        const struct function *function = stretch->function;
        enum step step = plain_walk_follow(&walk, stacks, event, kind);
        bool branched = step == STEP_BRANCHED;
        if (__builtin_expect(step == STEP_REFUSED, false)) {
            record->latest = stretch;
            if (!plain_walk_transfer(&walk, stacks, event, kind))
                return event;
            const struct profile_watcher *watcher = has_paths ? recorder->watcher : NULL;
            if (watcher && !watcher->stepped(watcher->context, stacks, event))
                return NULL;
            function = task_top(hart->task)->function;
            node = task_top(hart->task)->tag;
        } else if (has_paths && !record_path_branch(recorder, node, stretch, branched)) {
            return NULL;
        }
        if (branched)
            stretch->taken++;
        stretch = kind.of_ranges ? stretch_of_range(recorder, function, hart->range)
                                 : follow(recorder, &stretch->followers[step != STEP_STRAIGHT],
                                          function, walk.node->site);
        if (!stretch)
            return NULL;
        // Reading the whole of `latest` just after it was written would stall.
        struct cost cost = {kind.of_ranges ? event->count : 1};
        stretch->cost.instructions += cost.instructions;
        if (kind.has_clocks) {
            stretch->cost.cycles += cost.cycles = hart->latest.cycles;
            stretch->cost.time += cost.time = hart->latest.time;
        }
        bool is_straight = !kind.of_ranges && step == STEP_STRAIGHT;
        if (has_paths && !record_path_step(recorder, node, stretch, cost, is_straight))
            return NULL;
    }
    plain_walk_settle(&walk, stacks, kind);
    record->latest = stretch;
    return event;
}

static inline __attribute__((always_inline)) const struct event *
count_steps_of(struct recorder *recorder, const struct event *event, const struct event *end,
               bool of_ranges, bool has_paths)
{
    return event_has_clock(event)
               ? count_steps(recorder, event, end, (struct walk_kind){of_ranges, true}, has_paths)
               : count_steps(recorder, event, end, (struct walk_kind){of_ranges, false}, has_paths);
}

static __attribute__((noinline)) const struct event *
count_ranges(struct recorder *recorder, const struct event *event, const struct event *end)
{
    struct edge_walk walk;
    if (edge_walk_begin(&walk, recorder->stacks, event))
        return record_edges(recorder, &walk, event, end);
    return recorder->paths ? count_steps_of(recorder, event, end, true, true)
                           : count_steps_of(recorder, event, end, true, false);
}

static const struct event *skip_steps(struct recorder *recorder, const struct event *event,
                                      const struct event *end)
{
    struct stacks *stacks = recorder->stacks;
    for (; event < end; event++) {
        if (stacks_follow_range(stacks, event) || stacks_follow(stacks, event))
            continue;
        if (!stacks_follow_transfer(stacks, event))
            break;
        if (!count_step(recorder, event))
            return NULL;
    }
    return event;
}

static const struct event *count_plain(void *context, const struct event *event,
                                       const struct event *end)
{
    struct recorder *recorder = context;
    const struct hart_record *record = recorder->stacks->hart->tag;
    if (!record || !record->latest) // outside the region
        return skip_steps(recorder, event, end);
    // The loop takes only events with the same flags as its first.
    if ((event->flags & IS_SKIPPED) && recorder->detail->counts_jumps)
        return event;
    if (event->kind == EVENT_RANGE)
        return count_ranges(recorder, event, end);
    return recorder->paths ? count_steps_of(recorder, event, end, false, true)
                           : count_steps_of(recorder, event, end, false, false);
}

// After a gap or a restart, no time goes to the frames that it has closed.
static bool note_break(struct recorder *recorder, const struct event *event)
{
    recorder->profile->provenance.gaps += event->kind == EVENT_GAP;
    for (size_t i = 0; i < recorder->stacks->harts.count; i++) {
        const struct hart *hart = stacks_hart(recorder->stacks, i);
        struct hart_record *record = hart->tag;
        if (record && !hart->task)
            *record = (struct hart_record){.correction = record->correction};
    }
    const struct profile_watcher *watcher = recorder->watcher;
    return event->kind != EVENT_GAP || !watcher ||
           watcher->stepped(watcher->context, recorder->stacks, event);
}

static bool count_event(void *context, const struct event *event, struct error *error)
{
    if (event_is_step(event) || event->kind == EVENT_RANGE)
        return count_step(context, event) || error_no_memory(error);
    if (event_breaks_flow(event))
        return note_break(context, event) || error_no_memory(error);
    return true;
}

struct stretch *record_stretch_of_sample(struct recorder *recorder, const struct site *site)
{
    return stretch_of_site(recorder, site->function, site);
}

static bool count_harts(struct recorder *recorder, struct error *error)
{
    struct profile *profile = recorder->profile;
    struct cost sum = {0};
    for (size_t i = 0; i < recorder->stacks->harts.count; i++) {
        const struct hart *hart = stacks_hart(recorder->stacks, i);
        const struct hart_record *record = hart->tag;
        struct tally tally = {{{hart->id}}, hart->spent};
        cost_add(&tally.cost, record ? record->correction : (struct cost){0});
        // No cost in the profile exceeds this sum, so that is the one to watch.
        cost_add(&sum, tally.cost);
        if (sum.cycles < tally.cost.cycles || sum.time < tally.cost.time)
            return error_set(error, "the harts or threads add up to more than 64 bits can count");
        if (!tallies_add(&profile->data.tables[TABLE_OF_HARTS], &tally))
            return error_no_memory(error);
        if (!hart->node || hart->node->instruction.kind != INSTRUCTION_SYSTEM_CALL)
            continue;
        uint32_t function = profile_use_function(profile, hart->node->function);
        if (!function || !tallies_add(&profile->data.tables[TABLE_OF_ENDINGS],
                                      &(struct tally){{{function, true}}, .count = 1}))
            return error_no_memory(error);
    }
    // A hart's first instruction costs a cycle, even if the counter then stands still.
    size_t harts = recorder->stacks->harts.count;
    if (sum.cycles <= harts && sum.instructions > harts * MOST_INSTRUCTIONS_IN_A_CYCLE)
        profile->content &= ~(unsigned)CONTENT_CYCLES;
    return true;
}

static bool close_frames(struct recorder *recorder)
{
    const struct profile_watcher *watcher = recorder->watcher;
    recorder->is_ending = true;
    return (!recorder->paths || record_path_flush(recorder, NULL)) &&
           (!watcher || watcher->ended(watcher->context, recorder->stacks, recorder->profile)) &&
           stacks_finish(recorder->stacks);
}

static bool record_steps(struct recorder *recorder, struct run *run, struct error *error)
{
    struct stack_listener listener = {recorder,
                                      .opened = record_opened,
                                      .closed = record_closed,
                                      .found_root = record_found_root,
                                      .jumped = recorder->detail->counts_jumps ? count_jump : NULL,
                                      .task_ended = record_task_ended,
                                      .slept = count_sleep};
    struct stack_view view = {recorder->detail->needs | CONTENT_RANGES, recorder, count_plain,
                              count_event};
    struct stacks *stacks = recorder->stacks = run_start_stacks(run, &listener, error);
    if (!stacks)
        return false;
    struct profile *profile = recorder->profile;
    const struct profile_detail *detail = recorder->detail;
    profile->code->omits_assembly = !(detail->needs & CONTENT_ASSEMBLY);
    stacks->omits_inner_sites = recorder->lumps_ranges =
        detail->needs_only_functions && profile->code->omits_assembly && !recorder->has_leaves &&
        !detail->counts_jumps;
    if (!run_follow(run, &view, error))
        return false;
    profile->content = trace_facts(run->trace)->supplies & (CONTENT_INSTRUCTIONS | CONTENT_CALLS);
    profile->content |= stacks->clocks | (stacks->calls_are_unknown ? CONTENT_LACKS_CALLS : 0);
    profile->counts = stacks->counts;
    if (!count_harts(recorder, error))
        return false;
    if (!close_frames(recorder))
        return error_no_memory(error);
    // The engine's memory is better used for the tables.
    recorder->clocks = stacks->clocks;
    stacks_free(stacks);
    recorder->stacks = run->stacks = NULL;
    return true;
}

// The table is left without an index, and may have a key twice until it is sorted or summed.
static bool spread_stretches(const struct recorder *recorder)
{
    struct profile *profile = recorder->profile;
    for (size_t i = 1; i < recorder->stretches.count; i++) {
        struct stretch *stretch = recorder->stretches.items[i];
        stretch->cost.instructions += recorder->edge_counts.items[i];
        uint32_t function = profile_use_function(profile, stretch->function);
        bool has_figures = !cost_is_zero(stretch->cost) || stretch->taken;
        for (size_t at = 0; has_figures && at < stretch->width; at++) {
            struct tally address = {{{function, stretch->sites[at]}},
                                    stretch_share(stretch, stretch->cost, at),
                                    at + 1 == stretch->width ? stretch->taken : 0};
            if (!array_push(&profile->data.tables[TABLE_OF_ADDRESSES], address))
                return false;
        }
    }
    return true;
}

static void free_recorder(struct recorder *recorder)
{
    record_paths_free(recorder);
    for (size_t i = 0; i < recorder->tasks.count; i++)
        task_record_free(recorder->tasks.items[i]);
    free(recorder->tasks.items);
    free(recorder->recent_presences.items);
    free(recorder->recent_calls.items);
    free(recorder->notes_after_stubs.items);
    free(recorder->stretches.items);
    free(recorder->edge_counts.items);
    free(recorder->by_head.items);
    free(recorder->by_site.items);
    map_free(&recorder->singles);
    map_free(&recorder->ranges);
    arena_free(&recorder->storage);
}

struct profile *profile_of_run(struct run *run, const struct profile_detail *detail,
                               const struct profile_watcher *watcher, struct error *error)
{
    struct profile *profile = profile_create(run_take_code(run, error), error);
    if (!profile)
        return NULL;
    bool has_samples = trace_facts(run->trace)->supplies & CONTENT_SAMPLES;
    struct recorder recorder = {profile, detail, has_samples ? NULL : watcher};
    record_paths_begin(&recorder, error);
    bool done =
        ((array_push(&recorder.stretches, NULL) && array_push(&recorder.edge_counts, 0)) ||
         error_no_memory(error)) &&
        (has_samples ? record_samples : record_steps)(&recorder, run, error) &&
        ((spread_stretches(&recorder) && record_paths_finish(&recorder)) || error_no_memory(error));
    if (done && detail->counts_jumps)
        done = conditions_finish(profile, trace_facts(run->trace)) || error_no_memory(error);
    if (done && (recorder.clocks & ~profile->content))
        profile_data_drop_clocks(&profile->data, profile->content);
    free_recorder(&recorder);
    if (done)
        return profile;
    profile_free(profile);
    return NULL;
}
