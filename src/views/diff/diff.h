// Prints the result of comparing two runs, as text or JSON.
#pragma once

#include "analysis/diff/diff.h"
#include "program/disassembly.h"
#include "program/sources.h"

// The source files, and each run's disassembly, which is NULL without an ELF file.
struct diff_references {
    struct sources *sources;
    struct disassembly *disassemblies[2];
};

bool diff_add_text(struct buffer *buffer, const struct diff *diff,
                   const struct diff_references *references, struct error *error);
void diff_add_json(struct buffer *buffer, const struct diff *diff);

enum {
    MISMATCH_ROOM = sizeof "interrupt 0x" + 16
};

struct unchecked_words {
    const char *key;        // in JSON
    const char *one, *many; // after the count, in text
};

extern const struct unchecked_words unchecked_words[UNCHECKED_COUNT];

// An effect's value, such as "0xc8" or "0x12xx".
const char *effect_value_word(const struct diff_event *effect, char room[MISMATCH_ROOM]);

// What one run has in the field that differs, as "0xc8" or "M". NULL if it lacks the effect.
const char *mismatch_word(const struct mismatch *mismatch, size_t side, char room[MISMATCH_ROOM]);

// The effect that differs: run A's, or run B's if A lacks it.
static inline const struct diff_event *mismatch_subject(const struct mismatch *mismatch)
{
    return &mismatch->events[mismatch->events[0].kind == EVENT_TEXT];
}

// The instruction set by which registers are named.
static inline enum isa diff_isa(const struct diff *diff)
{
    enum isa isa = trace_facts(diff->runs[0].trace)->isa;
    return isa != ISA_UNKNOWN ? isa : trace_facts(diff->runs[1].trace)->isa;
}
