// A WHERE of the command line: a place in the program, or a moment of the run.
#pragma once

#include "analysis/callstack/mappings.h"
#include "base/map.h"
#include "trace/trace.h"

enum place_kind {
    PLACE_NONE,
    PLACE_ADDRESS, // one of `addresses`
    PLACE_LINE,
    PLACE_FUNCTION, // its entries, which are in `addresses`, and its inlined copies
    PLACE_RETURN,   // from one of `addresses`; only a call stack can tell
    PLACE_OPCODE,
    PLACE_INSTRUCTION,
    PLACE_CYCLE,
    PLACE_TIME,
};

// A zeroed place is PLACE_NONE.
struct place {
    enum place_kind kind;
    const char *words; // as the user wrote it
    struct program *program;
    const struct mappings *mappings; // optional; its owner keeps it up to date
    struct map addresses;
    struct text name; // of the file or the function
    uint64_t number;
    struct map verdicts; // by PC, so that each is looked up once
};

// Fails if the words mean nothing in this program, or the trace cannot tell. Call place_free either
// way.
bool place_parse(struct place *place, const char *words, const struct trace *trace,
                 struct program *program, struct error *error);
void place_free(struct place *place);

// Ends a message with the function that `name` may be a slip for, if any. `program` may be NULL.
void place_suggest_function(struct program *program, const char *name, struct error *message);

// The content (enum content) that the place needs from the trace.
unsigned place_needs(const struct place *place);

// For an event at the place: true if the place spans several instructions, as a source line does.
// The run then arrives there only if its previous instruction was elsewhere.
bool place_has_extent(const struct place *place, const struct event *event);

// Whether an instruction or function entry is at the place, or at or past the moment. `number`
// counts its hart's instructions from 1.
bool place_holds(struct place *place, const struct event *event, uint64_t number, bool *holds,
                 struct error *error);

// The address of a run-time PC in the program's view.
static inline uint64_t place_translate(const struct place *place, uint64_t pc)
{
    const struct mappings *mappings = place->mappings;
    return mappings && mappings->version ? mappings_translate(mappings, pc) : pc;
}

// Whether the code at such an address is part of the line, or of an inlined copy of the function.
bool place_covers(struct place *place, uint64_t pc, bool *covered, struct error *error);

static inline bool place_is_moment(const struct place *place)
{
    return place->kind >= PLACE_INSTRUCTION;
}
