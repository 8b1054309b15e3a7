// The report: one HTML file, made of a page from web/ and the JSON that it shows.
//
// The JSON is private to the two. web/trace/data.js and web/jit/data.js describe it.
#pragma once

#include "analysis/timeline/timeline.h"
#include "base/output.h"
#include "jit/log.h"
#include "program/disassembly.h"
#include "program/sources.h"

enum report_sources {
    REPORT_SOURCES_THAT_RAN,
    REPORT_NO_SOURCES,
    REPORT_ALL_SOURCES,
};

struct report {
    const char *name;     // of the trace or log
    struct text warnings; // lines for the page to show
    struct sources *sources;
    struct output *output;
    enum report_sources held_sources;
    const struct warner *warner; // hears in one line which source text the page holds
};

// Adds what a profile must hold for its page.
void report_ask_for_detail(bool shows_inlined, struct profile_detail *detail);

// `timeline` is NULL for a sum of runs. `disassembly` is for instructions that the trace has no
// text for, and may be NULL.
bool report_trace(const struct report *report, const struct profile *profile,
                  const struct timeline *timeline, struct disassembly *disassembly,
                  bool shows_inlined, struct error *error);

// The log must have been read with JIT_ALL_TEXT.
bool report_jit(const struct report *report, const struct jit_log *log, struct error *error);
