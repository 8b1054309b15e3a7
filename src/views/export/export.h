// Files for other tools. docs/exports.md says what each form holds.
#pragma once

#include "analysis/profile/metric.h"
#include "analysis/profile/profile.h"
#include "base/output.h"
#include "program/sources.h"
#include "views/file_patterns.h"

struct export_options {
    enum metric unit;
    bool shows_inlined;
    uint64_t depth;        // how many levels are wanted; 0 for all
    uint64_t min_duration; // of a slice, in the unit
    const char *title;
    struct sources *sources;
    struct file_patterns files; // that lcov covers
    const struct warner *warner;
};

// Folded stacks and pprof list every frame of every stack, so their size grows with the square of a
// recursion's depth. Past this many frames in all, pprof's are folded, and the others refused.
#define EXPORT_MAX_FRAMES UINT64_C(1000000000)

typedef bool profile_export(const struct profile *profile, const struct export_options *options,
                            struct output *output, struct error *error);
profile_export export_folded, export_svg, export_pprof, export_callgrind, export_lcov;

// These write the timeline while they read the run.
typedef bool timeline_export(struct run *run, const struct export_options *options,
                             struct output *output, struct error *error);
timeline_export export_perfetto, export_chrome, export_vcd;
