#include "analysis/run/bias.h"
#include "analysis/run/images.h"
#include "isa/registers.h"
#include "library/boundary.h"
#include "trace/mapping.h"

#include <locale.h>
#include <stdlib.h>

// Events are published with the flags that they have.
#define SAME_FLAG(name) ((int)TRACEGLOSS_##name == (int)name)
_Static_assert(SAME_FLAG(HAS_PC) && SAME_FLAG(HAS_TIME) && SAME_FLAG(HAS_CYCLE) &&
                   SAME_FLAG(HAS_OPCODE) && SAME_FLAG(HAS_ADDRESS) && SAME_FLAG(HAS_VALUE) &&
                   SAME_FLAG(IS_UNRETIRED) && SAME_FLAG(IS_SKIPPED) && SAME_FLAG(IS_THUMB) &&
                   SAME_FLAG(IS_BESIDE_CORE) && SAME_FLAG(IS_LATE) && SAME_FLAG(IS_INTERRUPT) &&
                   SAME_FLAG(IS_INEXACT),
               "the public flags cannot change");

enum {
    PUBLIC_EVENT_FLAGS = 2 * TRACEGLOSS_IS_INEXACT - 1,
    KNOWN_TRACE_FLAGS = TRACEGLOSS_STRICT | TRACEGLOSS_OMIT_REGISTERS | TRACEGLOSS_OMIT_ACCESSES,
};

struct tracegloss_trace {
    char *path; // which `trace` borrows
    struct trace *trace;
    struct run_images images;
    struct warner warner;
    struct listener listener;
    unsigned needs;  // enum content
    locale_t locale; // "C", for the readers: in the caller's, strtod might want a decimal comma

    struct batch batch;
    size_t next_event;
    struct buffer register_name; // of the latest event

    enum tracegloss_result state; // TRACEGLOSS_OK until the reading is over
    struct error failure;
};

static unsigned needs_for(uint64_t flags)
{
    unsigned unwanted = CONTENT_TEXT;
    if (flags & TRACEGLOSS_OMIT_REGISTERS)
        unwanted |= CONTENT_REGISTERS | CONTENT_STACK_POINTER;
    if (flags & TRACEGLOSS_OMIT_ACCESSES)
        unwanted |= CONTENT_MEMORY;
    return ~unwanted;
}

static bool attach(struct tracegloss_trace *handle, struct tracegloss_program *program,
                   const struct warner *warner, struct error *error)
{
    handle->warner = *warner;
    struct named_images *named = &handle->images.named;
    *named = (struct named_images){program->program, trace_facts(handle->trace)->input->name,
                                   &handle->warner};
    // Callers may look addresses up on other threads, so images are placed here and only once.
    if (!program->has_had_trace && !bias_place_images(named, handle->trace, error))
        return false;
    named->keeps_places = true;
    handle->images.elf_match = elf_match_create(program->program, named->trace_name, error);
    program->has_had_trace |= handle->images.elf_match != NULL;
    return handle->images.elf_match != NULL;
}

static bool start(struct tracegloss_trace *handle, const char *path,
                  const struct tracegloss_trace_options *theirs, struct error *error)
{
    struct tracegloss_trace_options given;
    if (!boundary_take_options(&given, sizeof given, theirs, error) ||
        !boundary_check_flags(given.flags, KNOWN_TRACE_FLAGS, error))
        return false;
    handle->listener = (struct listener){given.warn, given.warn_context};
    handle->needs = needs_for(given.flags);
    handle->state = TRACEGLOSS_OK;
    handle->path = strdup(path);
    handle->locale = newlocale(LC_ALL_MASK, "C", NULL);
    if (!handle->path || !handle->locale)
        return error_no_memory(error);

    struct trace_options options = {
        .program = given.program ? given.program->program : NULL,
        .strict = given.flags & TRACEGLOSS_STRICT,
        .warner = boundary_warner(&handle->listener),
    };
    if (given.format && !(options.format = format_named(given.format, error)))
        return false;
    locale_t callers = uselocale(handle->locale);
    handle->trace = trace_open(input_open(handle->path, error), &options, error);
    uselocale(callers);
    return handle->trace &&
           (!given.program || attach(handle, given.program, &options.warner, error));
}

struct tracegloss_trace *tracegloss_trace_open(const char *path,
                                               const struct tracegloss_trace_options *options,
                                               struct tracegloss_error *error)
{
    struct error failure;
    struct tracegloss_trace *handle = calloc(1, sizeof *handle);
    if (handle ? start(handle, path, options, &failure) : error_no_memory(&failure))
        return handle;
    boundary_give_error(error, &failure);
    tracegloss_trace_close(handle);
    return NULL;
}

void tracegloss_trace_close(struct tracegloss_trace *trace)
{
    if (!trace)
        return;
    buffer_free(&trace->register_name);
    batch_free(&trace->batch);
    run_images_close(&trace->images);
    trace_close(trace->trace);
    if (trace->locale)
        freelocale(trace->locale);
    free(trace->path);
    free(trace);
}

const char *tracegloss_trace_format(const struct tracegloss_trace *trace)
{
    return trace_facts(trace->trace)->format->name;
}

static enum tracegloss_result finish(struct tracegloss_trace *handle)
{
    run_images_report(&handle->images);
    return trace_finish(handle->trace, &handle->failure) &&
                   run_images_check(&handle->images, &handle->failure)
               ? TRACEGLOSS_END
               : TRACEGLOSS_FAILED;
}

static enum tracegloss_result read_batch(struct tracegloss_trace *handle)
{
    if (handle->batch.is_last)
        return finish(handle);
    handle->next_event = 0;
    locale_t callers = uselocale(handle->locale);
    bool is_read = trace_next(handle->trace, handle->needs, &handle->batch, &handle->failure) &&
                   run_images_consume(&handle->images, &handle->batch, &handle->failure);
    uselocale(callers);
    return is_read ? TRACEGLOSS_OK : TRACEGLOSS_FAILED;
}

// A reader may give more than it was asked for.
static bool is_wanted(const struct event *event, unsigned needs)
{
    switch (event->kind) {
    case EVENT_TEXT:
        return event->flags & IS_UNPARSED;
    case EVENT_REGISTER_WRITE:
    case EVENT_REGISTER_VALUE:
        return needs & CONTENT_REGISTERS;
    case EVENT_LOAD:
    case EVENT_STORE:
        return needs & CONTENT_MEMORY;
    case EVENT_MAPPING:
        return event->change == MAPPING_ADD && !(event->flags & IS_INFERRED);
    case EVENT_GAP: // the public header has no such kinds
    case EVENT_RESTART:
        return false;
    default:
        return true;
    }
}

// NULL once the reading is over.
static const struct event *next_wanted(struct tracegloss_trace *handle)
{
    while (handle->state == TRACEGLOSS_OK) {
        while (handle->next_event < handle->batch.events.count) {
            const struct event *event = &handle->batch.events.items[handle->next_event++];
            if (is_wanted(event, handle->needs))
                return event;
        }
        handle->state = read_batch(handle);
    }
    return NULL;
}

static struct text public_text(struct tracegloss_trace *handle, const struct event *event)
{
    switch (event->kind) {
    case EVENT_INSTRUCTION:
        return event_span(event, event->assembly);
    case EVENT_REGISTER_WRITE:
    case EVENT_REGISTER_VALUE:
        handle->register_name.length = 0;
        register_add_name(&handle->register_name, trace_facts(handle->trace)->isa,
                          event->register_id);
        return buffer_text(&handle->register_name);
    case EVENT_LOAD:
    case EVENT_STORE:
        return text_of(""); // their digits are not published
    default:
        return event_text(event);
    }
}

static struct tracegloss_event publish(const struct event *event, struct text text)
{
    static const uint8_t kinds[] = {
        [EVENT_INSTRUCTION] = TRACEGLOSS_INSTRUCTION,
        [EVENT_REGISTER_WRITE] = TRACEGLOSS_REGISTER_WRITE,
        [EVENT_REGISTER_VALUE] = TRACEGLOSS_REGISTER_VALUE,
        [EVENT_LOAD] = TRACEGLOSS_LOAD,
        [EVENT_STORE] = TRACEGLOSS_STORE,
        [EVENT_TRAP] = TRACEGLOSS_TRAP,
        [EVENT_ENTRY] = TRACEGLOSS_ENTRY,
        [EVENT_EXIT] = TRACEGLOSS_EXIT,
        [EVENT_SAMPLE] = TRACEGLOSS_SAMPLE,
        [EVENT_MAPPING] = TRACEGLOSS_MAPPING,
        [EVENT_TEXT] = TRACEGLOSS_TEXT,
    };
    // Readers need not say that a sample has its count, and a mapping its address.
    uint32_t flags = event->flags | (event->kind == EVENT_SAMPLE ? HAS_VALUE : 0) |
                     (event->kind == EVENT_MAPPING ? HAS_ADDRESS : 0);
    return (struct tracegloss_event){
        .kind = kinds[event->kind],
        .flags = flags & PUBLIC_EVENT_FLAGS,
        .hart = event->hart,
        .size = event->size,
        .pc = event->pc,
        .time = event->time,
        .cycle = event->cycle,
        // These share their storage with others.
        .address = flags & HAS_ADDRESS ? event->address : 0,
        .value = flags & HAS_VALUE ? event->value : 0,
        .opcode = flags & HAS_OPCODE ? event->opcode : 0,
        .privilege = event->kind == EVENT_INSTRUCTION ? (uint8_t)event->privilege : 0,
        .text = text.start,
        .text_length = text.length,
    };
}

enum tracegloss_result tracegloss_trace_next(struct tracegloss_trace *trace,
                                             struct tracegloss_event *event, size_t event_size,
                                             struct tracegloss_error *error)
{
    const struct event *next = next_wanted(trace);
    if (next) {
        struct tracegloss_event published = publish(next, public_text(trace, next));
        boundary_give(event, event_size, &published, sizeof published);
    }
    if (trace->register_name.failed) {
        error_no_memory(&trace->failure);
        trace->state = TRACEGLOSS_FAILED;
    }
    if (trace->state == TRACEGLOSS_FAILED)
        boundary_give_error(error, &trace->failure);
    return trace->state;
}
