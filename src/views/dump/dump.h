// Every event of a run, decoded, one a line. docs/events.md has the schema.
#pragma once

#include "analysis/run/run.h"
#include "program/disassembly.h"

enum dump_form {
    DUMP_TEXT,
    DUMP_JSONL,
    DUMP_CSV,
};

// `disassembly` is for a trace with no instruction text, and may be NULL.
bool dump_run(struct run *run, struct disassembly *disassembly, enum dump_form form,
              struct output *output, struct error *error);

// Only the bytes that the program wrote to one trace port, as a console would show them.
bool dump_port(struct run *run, uint64_t port, struct output *output, struct error *error);
