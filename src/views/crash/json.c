#include "base/json.h"
#include "views/crash/crash.h"
#include "views/crash/places.h"

#include <stdlib.h>

struct crash_json {
    const struct crashes *crashes;
    struct json json;
    struct crash_places places;
    struct buffer variable;
};

static void add_members(struct json *json, const struct crash_place *place)
{
    json_string(json, "function", place->function);
    json_string(json, "file", place->path);
    json_unsigned_or_null(json, "line", place->line > 0, place->line);
    json_address_or_null(json, "pc", place->site,
                         place->site ? site_shown_address(place->site) : 0);
}

static void add_places(struct crash_json *view)
{
    struct json *json = &view->json;
    json_open_array(json, "stack");
    for (size_t i = 0; i < view->places.list.count; i++) {
        const struct crash_place *place = &view->places.list.items[i];
        json_open_object(json, NULL);
        add_members(json, place);
        json_bool(json, "inlined", place->is_inlined);
        json_string(json, "trap", place->trap);
        json_close_object(json);
    }
    json_close_array(json);
}

static bool add_site(struct crash_json *view, const char *key, const struct site *site,
                     struct error *error)
{
    if (!crash_places_of_site(&view->places, site, error))
        return false;
    json_open_object(&view->json, key);
    add_members(&view->json, view->places.list.items);
    json_close_object(&view->json);
    return true;
}

static bool add_branches(struct crash_json *view, const struct crash_event *event,
                         struct error *error)
{
    struct json *json = &view->json;
    json_open_array(json, "branches");
    for (size_t i = 0; i < event->branch_count; i++) {
        const struct crash_branch *branch = &event->branches[i];
        json_open_object(json, NULL);
        if (!add_site(view, "from", branch->from, error) ||
            !add_site(view, "to", branch->to, error))
            return false;
        json_unsigned(json, "repeats", branch->repeats);
        json_close_object(json);
    }
    json_close_array(json);
    return true;
}

static bool add_writer(struct crash_json *view, const struct crash_writer *writer,
                       struct error *error)
{
    struct json *json = &view->json;
    if (!writer->instruction) {
        json_null(json, "writer");
        return true;
    }
    if (!crash_places_of_writer(&view->places, writer, error))
        return false;
    json_open_object(json, "writer");
    json_unsigned(json, "index", writer->instruction);
    json_unsigned(json, "hart", writer->hart);
    json_string(json, "task", view->crashes->has_tasks ? writer->task : NULL);
    add_places(view);
    json_close_object(json);
    return true;
}

static bool add_bad_value(struct crash_json *view, const struct bad_value *bad, struct error *error)
{
    static const char *const kinds[] = {NULL, "return address", "jump target", "pointer"};
    struct json *json = &view->json;
    if (bad->kind == BAD_NOTHING) {
        json_null(json, "bad_value");
        return true;
    }
    view->variable.length = 0;
    if (bad->was_loaded &&
        !crash_add_variable(&view->variable, view->places.code->program, bad->loaded_from, error))
        return false;
    json_open_object(json, "bad_value");
    json_string(json, "kind", kinds[bad->kind]);
    json_address_or_null(json, "value", bad->has_value, bad->value);
    json_address_or_null(json, "expected", bad->expected != 0, bad->expected);
    json_address_or_null(json, "loaded_from", bad->was_loaded, bad->loaded_from);
    json_string(json, "variable", view->variable.length ? buffer_string(&view->variable) : NULL);
    bool done = add_writer(view, &bad->writer, error);
    json_close_object(json);
    return done && (!view->variable.failed || error_no_memory(error));
}

static bool add_event(struct crash_json *view, const struct crash_event *event, struct error *error)
{
    static const char *const kinds[] = {"fault", "reset", "end"};
    struct json *json = &view->json;
    if (!crash_places_of_stack(&view->places, &event->stack, error))
        return false;
    json_open_object(json, NULL);
    json_string(json, "kind", kinds[event->kind]);
    json_unsigned(json, "index", event->instruction);
    json_unsigned(json, "hart", event->hart);
    json_address(json, "pc", event->pc);
    json_string(json, "cause", event->cause);
    json_string(json, "meaning", event->meaning);
    json_address_or_null(json, "address", event->has_address, event->address);
    json_string(json, "task", view->crashes->has_tasks ? event->task : NULL);
    json_bool(json, "guessed", event->is_guessed || event->is_suspected);
    json_bool(json, "returned", event->has_returned);
    add_places(view);
    bool done = add_bad_value(view, &event->bad, error) && add_branches(view, event, error);
    json_close_object(json);
    return done;
}

bool crash_show_json(const struct crashes *crashes, struct run *run, struct output *output,
                     struct error *error)
{
    struct crash_json view = {crashes, {&output->buffer, .expanded_levels = 4}, {run->code}};
    json_open_object(&view.json, NULL);
    json_unsigned(&view.json, "faults", crashes->faults);
    json_unsigned(&view.json, "resets", crashes->resets);
    json_open_array(&view.json, "events");
    bool done = true;
    for (size_t i = 0; done && i < crashes->events.count; i++)
        done = add_event(&view, &crashes->events.items[i], error) && output_drain(output, error);
    json_close_array(&view.json);
    json_close_object(&view.json);
    free(view.places.list.items);
    buffer_free(&view.variable);
    return done;
}
