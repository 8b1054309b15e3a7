// Names and source lines for the frames and addresses of an event.
#pragma once

#include "analysis/crash/crash.h"

// A function that was running, inlined or not. Unknown parts are NULL or 0.
struct crash_place {
    const char *function, *path;
    uint32_t line;
    const struct site *site;
    bool is_inlined;
    const char *trap; // the cause, if it is a handler
};

// Zeroed, with the first two set. `free(places.list.items)` releases it.
struct crash_places {
    struct code *code;
    bool is_for_people;             // so names are short
    ARRAY(struct crash_place) list; // innermost first
};

// These replace the list. That of a site has at least one place.
bool crash_places_of_stack(struct crash_places *places, const struct crash_stack *stack,
                           struct error *error);
bool crash_places_of_writer(struct crash_places *places, const struct crash_writer *writer,
                            struct error *error);
bool crash_places_of_site(struct crash_places *places, const struct site *site,
                          struct error *error);

// Adds "counter", "state.next" or "task_stack+120", or nothing if no variable holds the address.
bool crash_add_variable(struct buffer *buffer, struct program *program, uint64_t address,
                        struct error *error);
