// A trace with its source: interleaved, or side by side as a diff.
#pragma once

#include "analysis/run/run.h"
#include "program/sources.h"

struct annotate_options {
    bool diff;
    bool keep_time;
    const char *objdump; // or NULL
    struct warner warner;
};

// Caches each PC's function and source line, for all the traces of one program.
struct annotator;

// Without a program, the trace must name its functions itself.
struct annotator *annotator_create(const struct annotate_options *options, struct program *program,
                                   struct sources *sources, struct error *error);
void annotator_free(struct annotator *annotator);

bool annotate(struct annotator *annotator, struct run *run, struct output *output,
              struct error *error);
