// The page for a trace: its timeline.
#include "views/report/trace_page.h"

#include <sys/param.h>

static void add_tracks(struct trace_page *page, const struct timeline *timeline)
{
    struct json *json = &page->page.json;
    uint64_t origin = UINT64_MAX;
    for (size_t i = 0; i < timeline->tracks.count; i++) {
        if (timeline_track(timeline, i)->changes.count > 0)
            origin = MIN(origin, timeline_track(timeline, i)->changes.items[0].at);
    }
    json_unsigned(json, "origin", origin);
    json_open_array(json, "gaps");
    for (size_t i = 0; i < timeline->gaps.count; i++) {
        if (timeline->gaps.items[i] >= origin)
            json_unsigned(json, NULL, timeline->gaps.items[i] - origin);
    }
    json_close_array(json);
    json_open_array(json, "tracks");
    for (size_t i = 0; i < timeline->tracks.count; i++) {
        const struct timeline_track *track = timeline_track(timeline, i);
        json_open_array(json, NULL);
        json_unsigned(json, NULL, track->hart);
        uint64_t before = origin;
        for (size_t j = 0; j < track->changes.count; j++) {
            const struct timeline_change *change = &track->changes.items[j];
            json_unsigned(json, NULL, (change->at - before) >> timeline->step_bits);
            before = change->at;
            json_unsigned(json, NULL, change->stack);
        }
        json_close_array(json);
    }
    json_close_array(json);
}

static void add_owners(struct trace_page *page, const struct timeline *timeline)
{
    struct json *json = &page->page.json;
    json_open_array(json, "tasks");
    for (size_t i = 0; i < timeline->task_names.count; i++)
        json_string(json, NULL, timeline->task_names.items[i]);
    json_close_array(json);
    json_open_array(json, "owners");
    for (size_t i = 0; i < timeline->stacks.count; i++) {
        const struct timeline_stack *stack = &timeline->stacks.items[i];
        json_signed(json, NULL, stack->is_handler ? -1 : (int64_t)stack->task);
    }
    json_close_array(json);
}

bool trace_page_add_timeline(struct trace_page *page)
{
    struct json *json = &page->page.json;
    static const struct timeline empty;
    const struct timeline *timeline = page->run->timeline ? page->run->timeline : &empty;
    json_open_object(json, "timeline");
    json_string(json, "clock",
                timeline->clock == CONTENT_CYCLES ? "cycles"
                : timeline->clock == CONTENT_TIME ? "time"
                : timeline->clock                 ? "instructions"
                                                  : "entries and exits");
    json_unsigned(json, "step", (uint64_t)1 << timeline->step_bits);
    json_bool(json, "lacksHarts", timeline->lacks_harts);
    add_tracks(page, timeline);
    add_owners(page, timeline);
    json_open_array(json, "stacks");
    bool done = true;
    for (size_t i = 0; done && i < timeline->stacks.count; i++) {
        done = trace_page_add_function(page, timeline->stacks.items[i].function);
        json_unsigned(json, NULL, timeline->stacks.items[i].caller);
    }
    json_close_array(json);
    json_close_object(json);
    return done;
}
