#include "analysis/run/bias_contest.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    PAGE = 4096,
    MAX_CANDIDATES = 1 << 20,
    MARGIN_BITS = 16, // beyond what trying many candidates gives away
    BITS_PER_CONTRADICTION = 128,
    EARLY_CONTRADICTIONS = 4, // are tolerated before the support has been counted
};

static int compare_evidence(const void *a, const void *b)
{
    const struct bias_evidence *first = a, *second = b;
    return first->address != second->address ? COMPARE(first->address, second->address)
                                             : COMPARE(first->kind, second->kind);
}

void evidence_list_sort(evidence_list *list)
{
    array_sort(list, compare_evidence);
}

static size_t first_evidence_from(const evidence_list *list, uint64_t address)
{
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (list->items[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_tenable(struct support support, size_t allowance)
{
    return support.contradictions <= support.bits / BITS_PER_CONTRADICTION + allowance;
}

bool support_is_tenable(struct support support)
{
    return is_tenable(support, 0);
}

// Most candidates are refuted by their first few pieces of evidence.
struct support contest_weigh(const evidence_list *list, const struct image *image, uint64_t bias)
{
    struct support support = {.bias = bias};
    for (size_t i = first_evidence_from(list, bias + image->code_start);
         i < list->count && is_tenable(support, EARLY_CONTRADICTIONS); i++) {
        const struct bias_evidence *evidence = &list->items[i];
        if (!image_spans(image, bias, evidence->address))
            break;
        int bits = bias_evidence_weigh(evidence, image, bias);
        support.contradictions += bits == EVIDENCE_CONTRADICTED;
        support.bits += (size_t)MAX(bits, 0);
        support.places += evidence->kind != EVIDENCE_CALL_SITE;
    }
    return support;
}

struct contest contest_hold(const evidence_list *list, const struct image *image)
{
    struct contest contest = {0};
    // In pages. A bias is negative for an image that ran below the address it was linked for.
    int64_t untried = INT64_MIN;
    for (size_t i = 0; i < list->count && contest.candidates < MAX_CANDIDATES; i++) {
        const struct bias_evidence *evidence = &list->items[i];
        int64_t page = (int64_t)(evidence->address / PAGE);
        int64_t last = page - (int64_t)(image->code_start / PAGE);
        untried = MAX(untried, page - (int64_t)(image->code_end / PAGE));
        for (; untried <= last && contest.candidates < MAX_CANDIDATES; untried++) {
            contest.candidates++;
            struct support support = contest_weigh(list, image, (uint64_t)untried * PAGE);
            if (!support_is_tenable(support))
                continue;
            contest.rival_bits = MAX(contest.rival_bits, MIN(support.bits, contest.best.bits));
            if (support.bits > contest.best.bits)
                contest.best = support;
        }
    }
    return contest;
}

bool contest_is_clear(const struct contest *contest, bool is_final)
{
    size_t needed = MARGIN_BITS + (size_t)(64 - __builtin_clzll(contest->candidates | 1));
    return contest->best.bits - contest->rival_bits >= (is_final ? needed : 2 * needed);
}
