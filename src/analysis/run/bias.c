#include "analysis/run/bias.h"

#include "analysis/run/bias_evidence.h"
#include "base/map.h"
#include "isa/instruction.h"
#include "program/linked.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
    PAGE = 4096,
    FIRST_LOOK_AHEAD = 64 << 10, // a live pipe should not have to fill the whole limit first
    MAX_EVIDENCE = 1 << 18,
    MAX_CANDIDATES = 1 << 20,
    FIRST_REVIEW = 1024, // events

    MARGIN_BITS = 16,             // beyond what trying many candidates gives away
    BITS_PER_CONTRADICTION = 128, // signals and patched code explain a few
    EARLY_CONTRADICTIONS = 4,     // are tolerated before the support has been counted
    // Enough for the only candidate that accounts for the whole of a short trace.
    SHORT_LOG_BITS = 6,
    SHORT_TRACE_BITS = 12,
};

struct search {
    struct program *program;
    const struct warner *warner;
    bool has_calls;
    struct bias_evidence_finder finder;
    struct map seen;
    ARRAY(struct bias_evidence)
    evidence_list; // outside the placed images; in order of address after a review
    uint64_t events, next_review;
    size_t reviewed_evidence;
};

struct support {
    uint64_t bias;
    size_t bits, contradictions;
    size_t places; // pieces of evidence in the image, other than call sites
};

static bool all_are_placed(const struct program *program)
{
    for (size_t i = 0; i < program_image_count(program); i++) {
        if (!program_image(program, i)->placed)
            return false;
    }
    return true;
}

static bool is_in_placed_image(const struct program *program, uint64_t address)
{
    for (size_t i = 0; i < program_image_count(program); i++) {
        const struct image *image = program_image(program, i);
        if (image->placed && image_spans(image, image->bias, address))
            return true;
    }
    return false;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

// 2 for the very file, 1 for a likely one, else 0. A mapping with no path is the main program's.
static int likeness(const struct image *image, const char *path)
{
    if (!*path)
        return !strstr(basename(image->path), ".so");
    return is_same_file(image->path, path) ? 2 : strcmp(basename(image->path), basename(path)) == 0;
}

static void apply_mapping(struct program *program, const struct event *mapping)
{
    char path[PATH_MAX] = "";
    if (!(mapping->flags & HAS_ADDRESS) || mapping->text_length >= sizeof path)
        return;
    memcpy(path, event_text(mapping).start, mapping->text_length);
    size_t index = 0;
    int best = 0;
    for (size_t i = 0; i < program_image_count(program); i++) {
        int own = likeness(program_image(program, i), path);
        index = own > best ? i : index;
        best = MAX(best, own);
    }
    const struct image *image = program_image(program, index);
    uint64_t bias = mapping->address -
                    (mapping->flags & HAS_VALUE ? mapping->value : linked_code_segment(image));
    if (best > 0 && !image->placed && bias % PAGE == 0)
        program_place_image(program, index, bias);
}

static int compare_evidence(const void *a, const void *b)
{
    const struct bias_evidence *first = a, *second = b;
    return first->address != second->address ? COMPARE(first->address, second->address)
                                             : COMPARE(first->kind, second->kind);
}

static size_t first_evidence_from(const struct search *search, uint64_t address)
{
    size_t low = 0, high = search->evidence_list.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (search->evidence_list.items[middle].address < address)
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

// Most candidates are refuted by their first few pieces of evidence.
static struct support weigh(const struct search *search, const struct image *image, uint64_t bias)
{
    struct support support = {.bias = bias};
    for (size_t i = first_evidence_from(search, bias + image->code_start);
         i < search->evidence_list.count && is_tenable(support, EARLY_CONTRADICTIONS); i++) {
        const struct bias_evidence *evidence = &search->evidence_list.items[i];
        if (!image_spans(image, bias, evidence->address))
            break;
        int bits = bias_evidence_weigh(evidence, image, bias);
        support.contradictions += bits == EVIDENCE_CONTRADICTED;
        support.bits += (size_t)MAX(bits, 0);
        support.places += evidence->kind != EVIDENCE_CALL_SITE;
    }
    return support;
}

static size_t count_places(const struct search *search)
{
    size_t count = 0;
    for (size_t i = 0; i < search->evidence_list.count; i++)
        count += search->evidence_list.items[i].kind != EVIDENCE_CALL_SITE;
    return count;
}

struct contest {
    struct support best;
    size_t rival_bits, candidates;
};

static struct contest hold_contest(const struct search *search, const struct image *image)
{
    struct contest contest = {0};
    // In pages. A bias is negative for an image that ran below the address it was linked for.
    int64_t untried = INT64_MIN;
    for (size_t i = 0; i < search->evidence_list.count && contest.candidates < MAX_CANDIDATES;
         i++) {
        const struct bias_evidence *evidence = &search->evidence_list.items[i];
        int64_t page = (int64_t)(evidence->address / PAGE);
        int64_t last = page - (int64_t)(image->code_start / PAGE);
        untried = MAX(untried, page - (int64_t)(image->code_end / PAGE));
        for (; untried <= last && contest.candidates < MAX_CANDIDATES; untried++) {
            contest.candidates++;
            struct support support = weigh(search, image, (uint64_t)untried * PAGE);
            if (!is_tenable(support, 0))
                continue;
            contest.rival_bits = MAX(contest.rival_bits, MIN(support.bits, contest.best.bits));
            if (support.bits > contest.best.bits)
                contest.best = support;
        }
    }
    return contest;
}

// While more of the trace is to come, it costs little to wait for twice the evidence.
static bool is_decided(const struct search *search, const struct contest *contest, bool is_final)
{
    size_t lead = contest->best.bits - contest->rival_bits;
    size_t needed = MARGIN_BITS + (size_t)(64 - __builtin_clzll(contest->candidates | 1));
    if (!is_final)
        return lead >= 2 * needed;
    return lead >= needed ||
           (contest->best.places > 0 && contest->best.places == count_places(search) &&
            lead >= (search->has_calls ? SHORT_LOG_BITS : SHORT_TRACE_BITS));
}

static void drop_explained_evidence(struct search *search)
{
    size_t kept = 0;
    for (size_t i = 0; i < search->evidence_list.count; i++) {
        if (!is_in_placed_image(search->program, search->evidence_list.items[i].address))
            search->evidence_list.items[kept++] = search->evidence_list.items[i];
    }
    search->evidence_list.count = kept;
}

static void review(struct search *search, bool is_final)
{
    drop_explained_evidence(search);
    array_sort(&search->evidence_list, compare_evidence);
    for (size_t i = 0; i < program_image_count(search->program); i++) {
        const struct image *image = program_image(search->program, i);
        if (image->placed)
            continue;
        struct contest contest = hold_contest(search, image);
        if (!is_decided(search, &contest, is_final))
            continue;
        program_place_image(search->program, i, contest.best.bias);
        drop_explained_evidence(search);
        if (image->bias != 0)
            warner_note(search->warner, "%s: load bias 0x%" PRIx64 ", inferred from the trace",
                        image->path, image->bias);
    }
    search->reviewed_evidence = search->seen.count;
}

static bool take_event(struct search *search, const struct event *event)
{
    if (event->kind == EVENT_MAPPING)
        apply_mapping(search->program, event);
    struct bias_evidence evidence_list[EVIDENCE_PER_EVENT];
    size_t count = bias_evidence_find(&search->finder, event, evidence_list);
    for (size_t i = 0; i < count && search->seen.count < MAX_EVIDENCE; i++) {
        uint64_t key = bias_evidence_key(&evidence_list[i]);
        if (!map_get(&search->seen, key) && !(map_put(&search->seen, key, 1) &&
                                              array_push(&search->evidence_list, evidence_list[i])))
            return false;
    }
    if (count > 0 && ++search->events == search->next_review) {
        search->next_review *= 2;
        if (search->seen.count > search->reviewed_evidence)
            review(search, false);
    }
    return true;
}

// `has_seen_all` is false only if a longer look could tell more.
static bool look_ahead(struct search *search, struct trace *trace, size_t limit, bool *has_seen_all)
{
    // Errors in the trace are reported by the main pass.
    struct error fault = {0};
    struct trace *fork = trace_fork(trace, limit, &fault);
    struct batch batch = {0};
    bool has_memory = true;
    bias_evidence_forget(&search->finder);
    while (fork && has_memory && !batch.is_last && !all_are_placed(search->program) &&
           search->seen.count < MAX_EVIDENCE &&
           trace_next(fork, CONTENT_OPCODES | CONTENT_FRAGMENTS, &batch, &fault)) {
        for (size_t i = 0; i < batch.events.count && has_memory; i++)
            has_memory = take_event(search, &batch.events.items[i]);
    }
    *has_seen_all = !batch.is_last || trace_facts(trace)->input->is_file;
    batch_free(&batch);
    trace_close(fork);
    return has_memory && !fault.is_no_memory;
}

static void place_the_rest(struct search *search, const struct input_facts *input)
{
    for (size_t i = 0; i < program_image_count(search->program); i++) {
        const struct image *image = program_image(search->program, i);
        if (image->placed || search->seen.count == 0)
            continue;
        // If all addresses lie in the image as it was linked, no other evidence is needed.
        struct support as_linked = weigh(search, image, 0);
        if (as_linked.places > 0 && as_linked.places == count_places(search) &&
            is_tenable(as_linked, 0))
            program_place_image(search->program, i, 0);
        else
            warner_send(search->warner,
                        "%s: its load bias could not be found in %s%s; either it does not fit that "
                        "trace, or the bias must be given, as %s@0xBIAS",
                        image->path, input->is_file ? "" : "the first 16 MB of ", input->name,
                        image->path);
    }
}

_Static_assert(TRACE_PIPE_LOOK_AHEAD == 16 << 20, "the message above states the limit");

bool bias_place_images(struct program *program, struct trace *trace, const struct warner *warner,
                       struct error *error)
{
    const struct trace_facts *facts = trace_facts(trace);
    struct search search = {
        .program = program,
        .warner = warner,
        .has_calls = facts->supplies & CONTENT_CALLS,
        .finder.address_mask = instruction_address_mask(program_image(program, 0)->isa),
        .next_review = FIRST_REVIEW,
    };
    bool has_memory = true, is_final = false;
    for (size_t limit = FIRST_LOOK_AHEAD; has_memory && !is_final && !all_are_placed(program);
         limit *= 16) {
        has_memory = look_ahead(&search, trace, limit, &is_final);
        is_final |= limit >= TRACE_PIPE_LOOK_AHEAD;
        review(&search, is_final);
    }
    if (has_memory)
        place_the_rest(&search, facts->input);
    map_free(&search.seen);
    free(search.evidence_list.items);
    return has_memory || error_no_memory(error);
}
