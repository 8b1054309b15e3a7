#include "views/report/report.h"

static bool watch_step(void *context, const struct stacks *stacks, const struct event *event)
{
    return timeline_step(context, stacks, event);
}

static bool watch_end(void *context, const struct stacks *stacks)
{
    return timeline_end(context, stacks);
}

bool recording_make(struct recording *recording, struct run *run, struct error *error)
{
    const struct trace_facts *facts = trace_facts(run->trace);
    recording->format = facts->format->name;
    struct profile *profile = recording->profile = profile_create(run_take_code(run, error), error);
    if (!profile)
        return false;
    struct profile_watcher watcher = {&recording->timeline, watch_step, watch_end};
    profile->watcher = &watcher;
    bool done = profile_record(profile, run, CONTENT_ASSEMBLY, error);
    profile->watcher = NULL;
    if (done)
        profile_finish(profile);
    return done;
}

void recording_free(struct recording *recording)
{
    profile_free(recording->profile);
    timeline_free(&recording->timeline);
}
