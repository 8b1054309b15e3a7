// One task's rows of the call tree while they are held back, and how repeated calls are folded.
#pragma once

#include "analysis/timeline/call_tree.h"

// A call that is still open. Level 0 is no call: it is the parent of the roots.
struct call_level {
    size_t row, last_child; // CALL_NO_ROW if there is none, or it has been given out
    bool is_inside;         // some of it lies in the region
};

#define CALL_NO_ROW SIZE_MAX

struct call_track {
    ARRAY(struct call_row) rows;
    ARRAY(struct call_level) levels;
    bool has_given_out;
    size_t found_roots;
};

// These return false when memory runs out.

bool call_track_start(struct call_track *track);
void call_track_free(struct call_track *track);

// `origin` stands for the source line of the call. Only calls with the same one are folded.
bool call_track_open(struct call_track *track, const struct stack_frame *frame, uint64_t origin);

// The same for a root that has made all the calls so far, the last from `call_site` or NULL.
bool call_track_open_around(struct call_track *track, const struct stack_frame *frame,
                            const struct site *call_site);

// Marks the open calls as part of the region. A call without the mark is dropped when it closes.
void call_track_keep(struct call_track *track);

bool call_track_close(struct call_track *track, const struct stack_frame *frame, enum frame_end end,
                      struct cost cost);

// How many rows can be given out now; call_track_forget must follow.
size_t call_track_ready_rows(struct call_track *track);
void call_track_forget(struct call_track *track, size_t count);
