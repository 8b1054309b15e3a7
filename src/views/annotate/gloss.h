// A gloss is what annotation says about an instruction: its function, its inlined callers and its
// line of source. It is worked out once for each distinct PC.
#pragma once

#include "base/buffer.h"
#include "base/names.h"
#include "program/demangle.h"
#include "program/labels.h"
#include "program/sources.h"
#include "trace/code_names.h"

struct gloss {
    // Innermost first, with names to show. The outermost has its symbol's name, as addr2line's
    // does.
    struct frame *frames;
    size_t depth;
    bool has_text;
    struct text text; // of the innermost frame's line, without its indentation
    // The "#;" lines of the interleaved layout. Equal notes share their bytes.
    struct text note;
};

// The glosses of one program, by PC. Set the first four members and zero the rest.
struct glosses {
    struct program *program; // NULL if `stated` names the code
    struct sources *sources;
    // Sees each new gloss that has a path, before its note is written, and may change it.
    bool (*review)(void *context, struct gloss *gloss, struct error *error);
    void *context;

    const struct code_names *stated;
    struct demangler demangler; // of those names

    struct map by_pc;
    struct names notes;
    struct names functions; // their full names, numbered as in `labels`
    struct labels labels;
    struct arena storage;
    struct buffer draft; // its `terminal` and `color` say how notes are written
};

// The slow half of glosses_get.
const struct gloss *glosses_add(struct glosses *glosses, uint64_t pc, struct error *error);

// Valid until glosses_free. NULL on failure.
static inline const struct gloss *glosses_get(struct glosses *glosses, uint64_t pc,
                                              struct error *error)
{
    const struct gloss *gloss = map_get_pointer(&glosses->by_pc, pc);
    return gloss ? gloss : glosses_add(glosses, pc, error);
}

void glosses_free(struct glosses *glosses);
