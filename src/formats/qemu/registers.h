// The register dumps of `-d cpu`, and the effects that follow from two in a row.
#pragma once

#include "trace/format.h"

struct dumped_register {
    uint64_t value; // its low 64 bits
    uint32_t id;
    uint32_t digits_start, digits_length; // in the dump's `digits`, if it is wider
    uint8_t size;
    bool has_value;
};

struct dump {
    ARRAY(struct dumped_register) registers;
    struct buffer digits;
};

// What ran between two dumps, if that is just one instruction.
struct dumped_step {
    struct event instruction; // its text is gone
    struct text assembly;
    uint64_t next_pc;
    bool was_trapped; // a trap came after it, or it caused one
};

// Takes a RECORD_DUMP_VALUE or RECORD_DUMP_REST. False when memory runs out.
bool dump_add(struct dump *dump, const struct event *record);

// Whether the dump shows that the instruction after it fails its condition.
bool dump_skips(const struct dump *dump, enum isa isa, const struct event *instruction);

// Adds an EVENT_REGISTER_VALUE for each register that the view needs.
void dump_add_values(const struct dump *dump, const struct reader *reader,
                     const struct event *instruction, struct batch *batch);

// Adds the step's writes, which are what differs, and works out its loads and stores.
void dump_add_effects(const struct dump *before, const struct dump *after,
                      const struct dumped_step *step, const struct reader *reader,
                      struct batch *batch);

void dump_free(struct dump *dump);
