#include "views/report/report.h"

static bool keep_assembly(struct recording *recording, const struct hart *hart,
                          const struct event *event)
{
    if (event->kind != EVENT_INSTRUCTION || event->assembly.length == 0)
        return true;
    const struct site *site = event->flags & IS_BESIDE_CORE ? hart->offloaded_site : hart->site;
    if (map_get_pointer(&recording->assembly, site->pc))
        return true;
    struct text text = text_trim(event_span(event, event->assembly));
    char *copy = arena_copy(&recording->storage, text.start, text.length);
    return copy && map_put_pointer(&recording->assembly, site->pc, copy);
}

static bool watch_step(void *context, const struct stacks *stacks, const struct event *event)
{
    struct recording *recording = context;
    return keep_assembly(recording, stacks->hart, event) &&
           timeline_step(&recording->timeline, stacks, event);
}

static bool watch_end(void *context, const struct stacks *stacks)
{
    return timeline_end(&((struct recording *)context)->timeline, stacks);
}

bool recording_make(struct recording *recording, struct run *run,
                    const struct stacks_options *options, struct error *error)
{
    const struct trace_facts *facts = trace_facts(run->trace);
    recording->format = facts->format->name;
    struct profile *profile = recording->profile = profile_create(run->program, facts->isa, error);
    if (!profile)
        return false;
    struct profile_watcher watcher = {recording, watch_step, watch_end};
    profile->watcher = &watcher;
    bool done = profile_record(profile, run, options, CONTENT_ASSEMBLY, error);
    profile->watcher = NULL;
    if (done)
        profile_finish(profile);
    return done;
}

void recording_free(struct recording *recording)
{
    profile_free(recording->profile);
    timeline_free(&recording->timeline);
    map_free(&recording->assembly);
    arena_free(&recording->storage);
}
