// Tries each multiple of the page size that puts an image under some of a trace's addresses, and
// finds the one that the evidence supports best.
#pragma once

#include "analysis/run/bias_evidence.h"

typedef ARRAY(struct bias_evidence) evidence_list;

// The functions below want it in this order.
void evidence_list_sort(evidence_list *list);

struct support {
    uint64_t bias;
    size_t bits, contradictions;
    size_t places; // pieces of evidence in the image, other than call sites
};

struct support contest_weigh(const evidence_list *list, const struct image *image, uint64_t bias);

// Signals and patched code explain a few contradictions.
bool support_is_tenable(struct support support);

struct contest {
    struct support best;
    size_t rival_bits, candidates;
};

struct contest contest_hold(const evidence_list *list, const struct image *image);

// Whether the winner leads by more than chance. While more of the trace is to come, it costs little
// to wait for twice the evidence.
bool contest_is_clear(const struct contest *contest, bool is_final);
