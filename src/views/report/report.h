// The report: one HTML file, made of a page from web/ and the JSON that it shows.
//
// The JSON is private to the two. web/trace/data.js and web/jit/data.js describe it.
#pragma once

#include "analysis/profile/compare.h"
#include "analysis/timeline/timeline.h"
#include "base/output.h"
#include "jit/log.h"
#include "program/disassembly.h"
#include "program/sources.h"
#include "views/file_patterns.h"
#include "views/report/worst_cases.h"

enum report_sources {
    REPORT_SOURCES_THAT_RAN,
    REPORT_NO_SOURCES,
    REPORT_ALL_SOURCES,
};

struct report {
    const char *name;        // of the trace or log
    struct buffer *warnings; // lines for the page to show; writing it may add some
    struct sources *sources;
    struct output *output;
    enum report_sources held_sources;
    const struct warner *warner; // hears which source text the page holds, and which has changed
    // When the program was linked and the trace was written; zeroed if that is not known.
    struct timespec built, written;
};

// An older run to compare with.
struct report_base {
    const char *name;
    struct profile *profiles[SIDES];
    enum metric unit;
};

struct report_run {
    const struct profile *profile;
    const struct timeline *timeline; // NULL for a sum of runs
    const char *const *files;        // that were read
    size_t file_count;
    struct disassembly *disassembly; // for instructions that the trace has no text for; or NULL
    size_t jobs;                     // for objdump
    const struct report_base *base;  // or NULL
    bool shows_inlined;
    struct file_patterns covered_files;
    const struct worst_cases *worst_cases; // or NULL
};

// Adds what a profile must hold for its page, or for being the base of one.
void report_ask_for_detail(bool shows_inlined, bool compares, struct profile_detail *detail);

bool report_trace(const struct report *report, const struct report_run *run, struct error *error);

// The log must have been read with JIT_ALL_TEXT.
bool report_jit(const struct report *report, const struct jit_log *log, struct error *error);
