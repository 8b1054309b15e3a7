#include "analysis/run/images.h"

#include "analysis/run/bias.h"

#include <inttypes.h>

bool run_images_open(struct run_images *images, struct program *program, struct trace *trace,
                     const struct warner *warner, struct error *error)
{
    const char *name = trace_facts(trace)->input->name;
    *images = (struct run_images){
        .named = {program, name, warner},
        .spares_last = trace_facts(trace)->habits.misplaces_last_instruction,
    };
    if (!program)
        return true;
    if (!bias_place_images(&images->named, trace, error) ||
        !(images->elf_match = elf_match_create(program, name, error)))
        return false;
    images->has_samples = trace_facts(trace)->supplies & CONTENT_SAMPLES;
    if (images->has_samples && !mappings_start(&images->sampled, program))
        return error_no_memory(error);
    return !residency_is_needed(program) || (images->residency = residency_create(program)) ||
           error_no_memory(error);
}

void run_images_close(struct run_images *images)
{
    named_images_free(&images->named);
    mappings_free(&images->sampled);
    residency_free(images->residency);
    elf_match_free(images->elf_match);
    *images = (struct run_images){0};
}

static bool resolve_mappings(struct named_images *named, struct batch *batch, struct error *error)
{
    struct event *events = batch->events.items;
    for (size_t i = 0, count = batch->events.count; i < count; i++) {
        if (events[i].kind == EVENT_MAPPING && !named_images_resolve(named, &events[i], error))
            return false;
    }
    return true;
}

bool run_images_find_more(struct run_images *images, struct trace *trace)
{
    struct program *program = images->named.program;
    if (!program || !program_options(program)->finds_images)
        return false;
    size_t count = program_image_count(program);
    struct error fault; // the real reading reports it
    struct trace *fork = trace_fork(trace, TRACE_PIPE_LOOK_AHEAD, &fault);
    struct batch batch = {0};
    while (fork && !batch.is_last &&
           trace_next(fork, CONTENT_FRAGMENTS | CONTENT_RANGES, &batch, &fault) &&
           resolve_mappings(&images->named, &batch, &fault))
        continue;
    batch_free(&batch);
    trace_close(fork);
    return program_image_count(program) > count;
}

unsigned run_images_adjust_needs(const struct run_images *images, unsigned needs)
{
    if (images->residency)
        return (needs | residency_needs(images->residency)) & ~(unsigned)CONTENT_RANGES;
    return needs | (images->elf_match ? ELF_MATCH_NEEDS : 0);
}

// An image says more of a sample than the name that the trace has for it.
static bool drop_spare_names(struct mappings *mappings, struct batch *batch, struct error *error)
{
    for (size_t i = 0; i < batch->events.count; i++) {
        struct event *event = &batch->events.items[i];
        mappings->hart = event->hart;
        if (event->kind == EVENT_MAPPING && !mappings_apply(mappings, event))
            return error_no_memory(error);
        if (!event_has_spare_name(event))
            continue;
        event->flags &= ~IS_INFERRED;
        if (mappings_find(mappings, event->pc).image)
            event->text_length = 0;
    }
    return true;
}

static bool compare_code(struct run_images *images, struct batch *batch, struct named_images *named,
                         struct error *error)
{
    size_t count = batch->events.count;
    while (images->spares_last && batch->is_last && batch->events.count > 0 &&
           batch->events.items[--batch->events.count].kind != EVENT_INSTRUCTION)
        continue;
    bool fits = elf_match_consume(images->elf_match, batch, named, error);
    batch->events.count = count;
    return fits;
}

bool run_images_consume(struct run_images *images, struct batch *batch, struct error *error)
{
    if (!images->elf_match)
        return true;
    if (!images->residency && !images->has_samples)
        return compare_code(images, batch, &images->named, error);
    return resolve_mappings(&images->named, batch, error) &&
           (!images->residency || residency_apply(images->residency, batch) ||
            error_no_memory(error)) &&
           (!images->has_samples || drop_spare_names(&images->sampled, batch, error)) &&
           compare_code(images, batch, NULL, error);
}

bool run_images_check(const struct run_images *images, struct error *error)
{
    return !images->elf_match || (program_check_files(images->named.program, error) &&
                                  elf_match_check(images->elf_match, error));
}

void run_images_report(const struct run_images *images)
{
    if (images->elf_match)
        elf_match_report(images->elf_match, images->named.warner);
    uint64_t guesses = images->residency ? residency_guesses(images->residency) : 0;
    if (guesses > 0)
        warner_send(images->named.warner,
                    "%s: %" PRIu64 " times, the code that ran is the same in several images at one "
                    "address, and was counted for the first",
                    images->named.trace_name, guesses);
}
