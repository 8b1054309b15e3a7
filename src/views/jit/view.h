// The views of `jit`: the summary, the two rankings and the two listings.
#pragma once

#include "base/output.h"
#include "jit/ranking.h"
#include "jit/reread.h"
#include "program/sources.h"

enum jit_show {
    JIT_SHOW_SUMMARY,
    JIT_SHOW_GUARDS,
    JIT_SHOW_COSTS,
    JIT_SHOW_SOURCE,
    JIT_SHOW_OPS,
};

struct jit_view {
    const struct jit_log *log;
    const bool *selected; // a flag for each trace
    struct sources *sources;
    struct output *output;
    struct warner warner;

    enum jit_show show;
    size_t rows;               // of a summary or ranking; 0 for all
    enum jit_stage_kind stage; // of a listing; JIT_STAGE_KINDS for the view's own choice
    bool with_code;
    const char *objdump;           // or NULL
    struct jit_rereader *rereader; // for a listing, unless the log was read with JIT_ALL_TEXT
};

bool jit_show_summary(const struct jit_view *view, struct error *error);
// Guards or costs.
bool jit_show_ranking(const struct jit_view *view, struct error *error);
// Source or ops.
bool jit_show_listing(const struct jit_view *view, struct error *error);
// Any view as JSON. The log must have been read with JIT_ALL_OPS or, for a listing, more.
bool jit_show_json(const struct jit_view *view, struct error *error);

// Fills a zeroed ranking with the one that the view shows.
bool jit_view_rank(const struct jit_view *view, struct jit_ranking *ranking, struct error *error);

static inline bool jit_view_is_listing(const struct jit_view *view)
{
    return view->show == JIT_SHOW_SOURCE || view->show == JIT_SHOW_OPS;
}

// Gives the ops of a stage their `text`, before the stage is listed.
static inline bool jit_view_load(const struct jit_view *view, const struct jit_stage *stage,
                                 struct error *error)
{
    return !view->rereader || jit_reread(view->rereader, stage, error);
}

// Whether a listing has that stage of the trace.
bool jit_view_lists(const struct jit_view *view, const struct jit_trace *trace,
                    const struct jit_stage *stage);

// How many of `count` rows -n allows.
static inline size_t jit_view_rows(const struct jit_view *view, size_t count)
{
    return view->rows && view->rows < count ? view->rows : count;
}
