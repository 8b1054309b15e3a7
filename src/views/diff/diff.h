// The result of comparing two runs.
#pragma once

#include "analysis/diff/diff.h"
#include "program/disassembly.h"
#include "program/sources.h"

// Of each run. A disassembly is NULL without an ELF file.
struct diff_references {
    struct sources *sources;
    struct disassembly *disassemblies[2];
};

bool diff_add_text(struct buffer *buffer, const struct diff *diff,
                   const struct diff_references *references, struct error *error);
void diff_add_json(struct buffer *buffer, const struct diff *diff);

// The number that two facts differ in. False if that run has none.
static inline bool mismatch_number(const struct mismatch *mismatch, size_t side, uint64_t *number)
{
    const struct fact *fact = &mismatch->facts[side];
    *number = mismatch->field == FIELD_OPCODE    ? fact->opcode
              : mismatch->field == FIELD_ADDRESS ? fact->address
                                                 : fact->value;
    return fact->kind != EVENT_TEXT;
}

// The fact that stands for both.
static inline const struct fact *mismatch_subject(const struct mismatch *mismatch)
{
    return &mismatch->facts[mismatch->facts[0].kind == EVENT_TEXT];
}

// For the names of registers.
static inline enum isa diff_isa(const struct diff *diff)
{
    enum isa isa = trace_facts(diff->runs[0].trace)->isa;
    return isa != ISA_UNKNOWN ? isa : trace_facts(diff->runs[1].trace)->isa;
}
