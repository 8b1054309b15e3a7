// Fills a profile from samples. They have no order, and so no need of the stack engine: a sample's
// stack is its call chain, and without one its function is a root. No call is counted.
#include "analysis/profile/recorder.h"

#include <stdlib.h>

struct sampler {
    struct recorder *recorder;
    struct map named; // the latest site with a name of its own, by its PC
    // By the number of a stretch: the samples without callers, which are put on a path at the end.
    ARRAY(uint64_t) alone;
    ARRAY(uint64_t) seen_in; // by the number of a function: the latest chain that had it
    uint64_t chains, count;
};

static const struct site *site_of_frame(struct sampler *sampler, const struct event *frame)
{
    struct code *code = sampler->recorder->profile->code;
    if (frame->text_length == 0 || frame->source_path || !(frame->flags & HAS_PC))
        return code_sampled(code, frame);
    const struct site *site = map_get_pointer(&sampler->named, frame->pc);
    if (site && text_is(event_text(frame), site->function->name))
        return site;
    site = code_sampled(code, frame);
    return site && map_put(&sampler->named, frame->pc, (uintptr_t)site) ? site : NULL;
}

// The way down a call chain.
struct descent {
    struct cost cost;
    uint32_t caller, call_site; // 0 at the root
    struct path_node *node;
};

// A function that is on the chain twice has the cost only for its outermost frame.
static bool descend(struct sampler *sampler, struct descent *descent, const struct site *site)
{
    struct recorder *recorder = sampler->recorder;
    struct profile *profile = recorder->profile;
    uint32_t function = profile_use_function(profile, site->function);
    while (sampler->seen_in.count <= function) {
        if (!array_push(&sampler->seen_in, 0))
            return false;
    }
    struct path_key key = {function, descent->call_site, descent->caller ? FRAME_CALL : FRAME_ROOT};
    bool is_outermost = sampler->seen_in.items[function] != sampler->chains;
    sampler->seen_in.items[function] = sampler->chains;
    if (!function ||
        (is_outermost &&
         !tallies_add(&profile->data.tables[TABLE_OF_CALLS],
                      &(struct tally){{{function, descent->caller, key.call_site, key.kind}},
                                      descent->cost})))
        return false;
    descent->caller = function;
    return (descent->call_site = profile_use_site(profile, site)) &&
           (!recorder->paths || (descent->node = record_path_callee(recorder, descent->node, key)));
}

static bool count_chain(struct sampler *sampler, const struct event *sample, size_t callers,
                        struct stretch *stretch)
{
    struct descent descent = {{sample->value}};
    sampler->chains++;
    for (const struct event *caller = sample + callers; caller > sample; caller--) {
        const struct site *site = site_of_frame(sampler, caller);
        // As in any stack, what a stub leads to was called by the stub's caller.
        if (!site || (!site->function->is_stub && !descend(sampler, &descent, site)))
            return false;
    }
    struct recorder *recorder = sampler->recorder;
    return descend(sampler, &descent, stretch->last) &&
           (!recorder->paths ||
            record_path_step(recorder, descent.node, stretch, descent.cost, false));
}

static bool count_sample(struct sampler *sampler, const struct event *sample, size_t callers)
{
    sampler->recorder->profile->code->mappings.hart = sample->hart;
    const struct site *site = site_of_frame(sampler, sample);
    struct stretch *stretch = site ? record_stretch_of_sample(sampler->recorder, site) : NULL;
    if (!stretch)
        return false;
    stretch->cost.instructions += sample->value;
    if (callers > 0)
        return count_chain(sampler, sample, callers, stretch);
    while (sampler->alone.count <= stretch->number) {
        if (!array_push(&sampler->alone, 0))
            return false;
    }
    sampler->alone.items[stretch->number] += sample->value;
    return true;
}

static bool count_batch(void *context, struct batch *batch, struct error *error)
{
    struct sampler *sampler = context;
    struct profile *profile = sampler->recorder->profile;
    struct tally *hart = NULL;
    for (size_t i = 0; i < batch->events.count; i++) {
        const struct event *event = &batch->events.items[i];
        if (event->kind == EVENT_MAPPING && !code_take_mapping(profile->code, event))
            return error_no_memory(error);
        profile->provenance.gaps += event->kind == EVENT_GAP;
        if (event->kind != EVENT_SAMPLE || (event->flags & IS_OUTSIDE) || event->value == 0)
            continue;
        if (__builtin_add_overflow(sampler->count, event->value, &sampler->count))
            return error_set(error, "the samples add up to more than 64 bits can count");
        size_t callers = 0;
        for (; i + 1 < batch->events.count && event[callers + 1].kind == EVENT_CALLER; i++)
            callers++;
        if (!hart || hart->key.parts[0] != event->hart)
            hart = tallies_get(&profile->data.tables[TABLE_OF_HARTS],
                               (struct tally_key){{event->hart}});
        if (!hart || !count_sample(sampler, event, callers))
            return error_no_memory(error);
        hart->cost.instructions += event->value;
    }
    return true;
}

static bool count_roots(struct sampler *sampler)
{
    struct recorder *recorder = sampler->recorder;
    for (size_t i = 1; i < sampler->alone.count; i++) {
        struct event sample = {.value = sampler->alone.items[i]};
        if (sample.value > 0 && !count_chain(sampler, &sample, 0, recorder->stretches.items[i]))
            return false;
    }
    return !recorder->paths || record_path_flush(recorder, NULL);
}

bool record_samples(struct recorder *recorder, struct run *run, struct error *error)
{
    struct sampler sampler = {recorder};
    struct view view = {recorder->detail->needs | CONTENT_CALLERS, &sampler, count_batch};
    recorder->profile->content |= CONTENT_SAMPLES;
    bool done = run_read(run, &view, error) && (count_roots(&sampler) || error_no_memory(error));
    map_free(&sampler.named);
    free(sampler.alone.items);
    free(sampler.seen_in.items);
    return done;
}
