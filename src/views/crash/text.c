#include "views/crash/crash.h"
#include "views/crash/places.h"

#include <inttypes.h>
#include <stdlib.h>

struct crash_text {
    const struct crashes *crashes;
    const struct run *run;
    struct sources *sources;
    struct buffer *buffer;
    struct crash_places places;
    struct buffer variable;
};

// "fib (algo.c:12)"
static void add_place(struct buffer *buffer, const struct crash_place *place)
{
    if (place->function)
        buffer_add_styled(buffer, STYLE_FUNCTION, text_of(place->function));
    else if (place->site)
        buffer_add_address(buffer, site_shown_address(place->site));
    else
        buffer_add_char(buffer, '?');
    if (!place->path || !place->line)
        return;
    buffer_add(buffer, " (");
    buffer_add_styled(buffer, STYLE_PLACE, text_of(basename(place->path)));
    buffer_printf(buffer, ":%" PRIu32 ")", place->line);
}

static void add_moment(const struct crash_text *view, uint64_t instruction, uint32_t hart,
                       const char *task)
{
    buffer_printf(view->buffer, "insn:%" PRIu64, instruction);
    if (view->run->stacks->harts.count > 1)
        buffer_printf(view->buffer, " of hart %" PRIu32, hart);
    if (view->crashes->has_tasks) {
        buffer_add(view->buffer, ", in task ");
        buffer_add_styled(view->buffer, STYLE_FUNCTION, text_of(task));
    }
}

static bool add_data_address(struct crash_text *view, uint64_t address, struct error *error)
{
    view->variable.length = 0;
    if (!crash_add_variable(&view->variable, view->run->program, address, error))
        return false;
    buffer_add_address(view->buffer, address);
    if (view->variable.length > 0) {
        buffer_add(view->buffer, " (");
        buffer_add_text(view->buffer, buffer_text(&view->variable));
        buffer_add_char(view->buffer, ')');
    }
    return !view->variable.failed || error_no_memory(error);
}

static bool add_heading(struct crash_text *view, const struct crash_event *event,
                        struct error *error)
{
    static const char *const kinds[] = {"Fault", "Reset", "End"};
    struct buffer *buffer = view->buffer;
    buffer_add_styled(buffer, event->kind == CRASH_END ? STYLE_HEADING : STYLE_ALERT,
                      text_of(kinds[event->kind]));
    buffer_add(buffer, " at ");
    add_moment(view, event->instruction, event->hart, event->task);
    buffer_add(buffer, ": ");
    buffer_add_untrusted(buffer, text_of(event->cause));
    buffer_add_char(buffer, '\n');
    if (event->meaning)
        buffer_printf(buffer, "  That is: %s.\n", event->meaning);
    if (event->has_address) {
        buffer_add(buffer, "  The address was ");
        if (!add_data_address(view, event->address, error))
            return false;
        buffer_add(buffer, ".\n");
    }
    if (event->is_suspected)
        buffer_add(buffer,
                   "  The trace does not record causes, so it may have been an interrupt.\n");
    if (event->is_guessed)
        buffer_add(buffer,
                   "  The instruction is a guess: others of its block could have faulted.\n");
    if (event->has_returned)
        buffer_add(buffer, "  Its handler returned.\n");
    return true;
}

static void add_bad_transfer(struct buffer *buffer, const struct bad_value *bad)
{
    const char *what = bad->kind == BAD_RETURN_ADDRESS ? "return" : "call or jump";
    if (!bad->has_value)
        buffer_printf(buffer, "  It came right after a %s, whose target the trace does not show",
                      what);
    else
        buffer_printf(buffer, "  A %s went to 0x%" PRIx64, what, bad->value);
    if (bad->has_value && bad->expected)
        buffer_printf(buffer, ", and not to 0x%" PRIx64, bad->expected);
    buffer_add(buffer, ".\n");
}

static bool add_bad_value(struct crash_text *view, const struct bad_value *bad, struct error *error)
{
    struct buffer *buffer = view->buffer;
    if (bad->kind == BAD_RETURN_ADDRESS || bad->kind == BAD_JUMP_TARGET)
        add_bad_transfer(buffer, bad);
    if (!bad->was_loaded)
        return true;
    buffer_add(buffer, bad->kind == BAD_RETURN_ADDRESS ? "  The return address" : "  The pointer");
    if (bad->kind == BAD_POINTER && bad->has_value)
        buffer_printf(buffer, " 0x%" PRIx64, bad->value);
    buffer_add(buffer, " was loaded from ");
    if (!add_data_address(view, bad->loaded_from, error) ||
        !crash_places_of_writer(&view->places, &bad->writer, error))
        return false;
    if (!bad->writer.instruction) {
        buffer_add(buffer, ". No store to it is known.\n");
        return true;
    }
    buffer_add(buffer, ".\n  That was last written at ");
    add_moment(view, bad->writer.instruction, bad->writer.hart, bad->writer.task);
    for (size_t i = 0; i < view->places.list.count; i++) {
        buffer_add(buffer, i == 0 ? ", by\n    " : " < ");
        add_place(buffer, &view->places.list.items[i]);
    }
    buffer_add_char(buffer, '\n');
    return true;
}

static bool add_source(struct crash_text *view, const struct crash_place *place,
                       struct error *error)
{
    if (!place->path || !view->sources)
        return true;
    const struct source *source = sources_get(view->sources, place->path, error);
    struct text line;
    if (source && source_line(source, place->line, &line)) {
        buffer_add(view->buffer, "        ");
        buffer_add_styled(view->buffer, STYLE_SOURCE, text_trim(line));
        buffer_add_char(view->buffer, '\n');
    }
    return source != NULL;
}

static bool is_same_place(const struct crash_place *a, const struct crash_place *b)
{
    return a->site == b->site && a->function == b->function && a->trap == b->trap &&
           a->line == b->line;
}

static bool add_stack(struct crash_text *view, const struct crash_stack *stack, struct error *error)
{
    struct buffer *buffer = view->buffer;
    if (!crash_places_of_stack(&view->places, stack, error))
        return false;
    buffer_add(buffer, "  Backtrace:\n");
    size_t count = view->places.list.count;
    for (size_t i = 0, repeats; i < count; i += repeats) {
        const struct crash_place *place = &view->places.list.items[i];
        for (repeats = 1; i + repeats < count && is_same_place(place, place + repeats);)
            repeats++;
        buffer_add(buffer, "    ");
        add_place(buffer, place);
        buffer_add(buffer, place->is_inlined ? ", inlined" : "");
        if (repeats > 1)
            buffer_printf(buffer, " x %zu", repeats);
        if (place->trap) {
            buffer_add(buffer, ", the handler for ");
            buffer_add_untrusted(buffer, text_of(place->trap));
        }
        buffer_add_char(buffer, '\n');
        if (i == 0 && !add_source(view, place, error))
            return false;
    }
    buffer_add(buffer, stack->has_more_frames ? "    ...\n" : "");
    return true;
}

static bool add_site(struct crash_text *view, const struct site *site, struct error *error)
{
    if (!crash_places_of_site(&view->places, site, error))
        return false;
    const struct crash_place *place = view->places.list.items;
    add_place(view->buffer, place);
    if (place->function && !(place->path && place->line))
        buffer_printf(view->buffer, " (0x%" PRIx64 ")", site_shown_address(site));
    return true;
}

static bool add_branches(struct crash_text *view, const struct crash_event *event,
                         struct error *error)
{
    struct buffer *buffer = view->buffer;
    buffer_add(buffer, event->branch_count > 0 ? "  Last branches, the latest last:\n" : "");
    for (size_t i = 0; i < event->branch_count; i++) {
        const struct crash_branch *branch = &event->branches[i];
        buffer_add(buffer, "    ");
        if (!add_site(view, branch->from, error))
            return false;
        buffer_add(buffer, " -> ");
        if (!add_site(view, branch->to, error))
            return false;
        if (branch->repeats > 1)
            buffer_printf(buffer, " x %" PRIu64, branch->repeats);
        buffer_add_char(buffer, '\n');
    }
    return true;
}

// `before` is the event that was shown last, or NULL.
static bool add_event(struct crash_text *view, const struct crash_event *event,
                      const struct crash_event *before, struct error *error)
{
    uint64_t left_out = event->serial - (before ? before->serial + 1 : 0);
    if (left_out > 0)
        buffer_printf(view->buffer, "\n%" PRIu64 " more; -n 0 shows all\n", left_out);
    buffer_add_char(view->buffer, '\n');
    if (!add_heading(view, event, error) || !add_bad_value(view, &event->bad, error))
        return false;
    if (before && before->hart == event->hart && before->instruction == event->instruction)
        return true;
    return add_stack(view, &event->stack, error) && add_branches(view, event, error);
}

static void add_count(struct buffer *buffer, uint64_t count, const char *noun)
{
    buffer_printf(buffer, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

bool crash_show_text(const struct crashes *crashes, struct run *run, struct sources *sources,
                     struct output *output, struct error *error)
{
    struct buffer *buffer = &output->buffer;
    struct crash_text view = {
        crashes, run, sources, buffer, {run->code, true}, buffer_like(buffer)};
    add_count(buffer, crashes->faults, "fault");
    buffer_add(buffer, " and ");
    add_count(buffer, crashes->resets, "reset");
    buffer_add(buffer, run->stacks->counts.inferred_traps > 0
                           ? ", as far as a trace without the causes of traps can tell\n"
                           : "\n");
    bool done = true;
    for (size_t i = 0; done && i < crashes->events.count; i++) {
        const struct crash_event *event = &crashes->events.items[i];
        done =
            add_event(&view, event, i > 0 ? event - 1 : NULL, error) && output_drain(output, error);
    }
    free(view.places.list.items);
    buffer_free(&view.variable);
    return done;
}
