#include "analysis/run/bias.h"

#include "analysis/run/bias_contest.h"
#include "program/found.h"
#include "trace/mapping.h"
#include "trace/range.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    FIRST_LOOK_AHEAD = 64 << 10, // a live pipe should not have to fill the whole limit first
    MAX_EVIDENCE = 1 << 18,
    FIRST_REVIEW = 1024, // steps

    // Enough for the only candidate that accounts for the whole of a short trace.
    SHORT_LOG_BITS = 6,
    SHORT_TRACE_BITS = 12,

    // Small libraries begin with the same code at the same offsets. Until all have run that, only
    // much more evidence tells one from another.
    DISTINCTIVE_BITS = 1024,
    HOPEFUL_BITS = 16,
    LIBRARY_PATIENCE = 1 << 20, // steps after the program's own code has begun
};

struct search {
    struct named_images *named;
    struct program *program;
    image_list libraries; // those that are needed, and not yet placed
    bool has_calls, has_no_memory;
    struct bias_evidence_finder finder;
    struct map seen, seen_ranges;
    evidence_list evidence; // outside the placed images; in order of address after a review
    uint64_t steps, next_review;
    uint64_t program_began; // at this step; 0 until then
    size_t reviewed_evidence;
};

static bool is_over(const struct search *search)
{
    for (size_t i = 0; i < program_image_count(search->program); i++) {
        if (!program_image(search->program, i)->placed)
            return search->seen.count >= MAX_EVIDENCE;
    }
    return search->libraries.count == 0 || search->seen.count >= MAX_EVIDENCE;
}

static bool is_in_placed_image(const struct program *program, uint64_t address)
{
    for (size_t i = 0; i < program_image_count(program); i++) {
        const struct image *image = program_image(program, i);
        if (image->placed && image_spans(image, image_load_bias(image), address))
            return true;
    }
    return false;
}

static size_t count_places(const struct search *search)
{
    size_t count = 0;
    for (size_t i = 0; i < search->evidence.count; i++)
        count += search->evidence.items[i].kind != EVIDENCE_CALL_SITE;
    return count;
}

static bool is_decided(const struct search *search, const struct contest *contest, bool is_final)
{
    return contest_is_clear(contest, is_final) ||
           (is_final && contest->best.places > 0 && contest->best.places == count_places(search) &&
            contest->best.bits - contest->rival_bits >=
                (search->has_calls ? SHORT_LOG_BITS : SHORT_TRACE_BITS));
}

static void drop_explained_evidence(struct search *search)
{
    size_t kept = 0;
    for (size_t i = 0; i < search->evidence.count; i++) {
        if (!is_in_placed_image(search->program, search->evidence.items[i].address))
            search->evidence.items[kept++] = search->evidence.items[i];
    }
    search->evidence.count = kept;
}

static bool has_seen_entry(const struct search *search)
{
    const struct image *first = program_image(search->program, 0);
    struct bias_evidence opcode = {first->entry + first->bias, .kind = EVIDENCE_OPCODE};
    struct bias_evidence flow = {opcode.address, .kind = EVIDENCE_FLOW};
    return first->placed && (map_get(&search->seen, bias_evidence_key(&opcode)) ||
                             map_get(&search->seen, bias_evidence_key(&flow)));
}

static bool has_file_of(const struct program *program, const struct image *library)
{
    for (size_t i = 0; i < program_image_count(program); i++) {
        const struct image *image = program_image(program, i);
        const char *soname = image_soname(image);
        if (image->module == library->module ||
            (soname && image_soname(library) && strcmp(soname, image_soname(library)) == 0))
            return true;
    }
    return false;
}

// Places the library if the evidence allows it. True if it is worth another try.
static bool review_library(struct search *search, const struct image *library, bool is_final)
{
    if (has_file_of(search->program, library))
        return false;
    struct contest contest = contest_hold(&search->evidence, library);
    bool all_have_run = is_final || has_seen_entry(search);
    if (!contest_is_clear(&contest, all_have_run) ||
        (!all_have_run && contest.best.bits < DISTINCTIVE_BITS))
        return !is_final && (!all_have_run || contest.best.bits >= HOPEFUL_BITS);
    search->has_no_memory |= !found_admit(search->program, library, contest.best.bias);
    drop_explained_evidence(search);
    return false;
}

static void review_libraries(struct search *search, bool is_final)
{
    size_t kept = 0;
    for (size_t i = 0; i < search->libraries.count; i++) {
        if (review_library(search, search->libraries.items[i], is_final))
            search->libraries.items[kept++] = search->libraries.items[i];
    }
    search->libraries.count = kept;
}

static void review(struct search *search, bool is_final)
{
    drop_explained_evidence(search);
    evidence_list_sort(&search->evidence);
    for (size_t i = 0; i < program_image_count(search->program); i++) {
        const struct image *image = program_image(search->program, i);
        if (image->placed)
            continue;
        struct contest contest = contest_hold(&search->evidence, image);
        if (!is_decided(search, &contest, is_final))
            continue;
        program_place_image(search->program, i, contest.best.bias);
        drop_explained_evidence(search);
        if (contest.best.bias != 0)
            warner_note(search->named->warner,
                        "%s: load bias 0x%" PRIx64 ", inferred from the trace", image->path,
                        contest.best.bias);
    }
    review_libraries(search,
                     is_final || (search->program_began &&
                                  search->steps - search->program_began >= LIBRARY_PATIENCE));
    search->reviewed_evidence = search->seen.count;
}

static size_t gather(struct search *search, const struct event *event)
{
    struct bias_evidence found[EVIDENCE_PER_EVENT];
    size_t count = bias_evidence_find(&search->finder, event, found);
    for (size_t i = 0; i < count && search->seen.count < MAX_EVIDENCE; i++) {
        uint64_t key = bias_evidence_key(&found[i]);
        search->has_no_memory |=
            !map_get(&search->seen, key) &&
            !(map_put(&search->seen, key, 1) && array_push(&search->evidence, found[i]));
    }
    return count;
}

// Of a range that has been seen, only the ends are new: they show where the flow goes.
static void gather_range(struct search *search, const struct event *event)
{
    uint64_t key =
        (uint64_t)event->range->index << 32 | (uint64_t)event->first << 16 | event->count;
    bool is_new = !map_get(&search->seen_ranges, key);
    search->has_no_memory |= is_new && !map_put(&search->seen_ranges, key, true);
    if (!is_new && (event_range_instruction(event, 0)->flags & HAS_OPCODE))
        return;
    for (size_t n = 0; n < event->count; n++) {
        struct event instruction = bias_evidence_instruction_of(event, n);
        if (is_new || n == 0 || n + 1 == event->count)
            gather(search, &instruction);
        else
            bias_evidence_interrupt(&search->finder, event->hart);
    }
}

// True if the event may have ended the search.
static bool take_step(struct search *search, const struct event *event)
{
    if (event->kind == EVENT_RANGE)
        gather_range(search, event);
    else if (gather(search, event) == 0)
        return false;
    search->steps += event->kind == EVENT_RANGE ? event->count : 1;
    const struct image *first = program_image(search->program, 0);
    bool is_due = search->steps >= search->next_review;
    if (search->libraries.count > 0 && !search->program_began && first->placed &&
        image_spans(first, first->bias, event->pc & search->finder.address_mask)) {
        search->program_began = search->steps;
        search->next_review = search->steps + 2; // by when the entry has given its evidence
    } else if (is_due) {
        search->next_review = 2 * search->steps + FIRST_REVIEW;
        if (search->libraries.count > 0 || search->seen.count > search->reviewed_evidence)
            review(search, false);
    }
    return is_due || search->seen.count >= MAX_EVIDENCE;
}

static bool take_batch(struct search *search, struct batch *batch, struct error *error)
{
    for (size_t i = 0; i < batch->events.count && !search->has_no_memory; i++) {
        struct event *event = &batch->events.items[i];
        if (event->kind == EVENT_MAPPING && !named_images_resolve(search->named, event, error))
            return false;
        if (event_has_spare_name(event))
            event->text_length = 0;
        // The mappings at the head of a trace are taken together.
        if (event->kind != EVENT_MAPPING && event->kind != EVENT_TEXT &&
            (take_step(search, event) || search->named->files.list.count > 0) && is_over(search))
            break;
    }
    return !search->has_no_memory || error_no_memory(error);
}

// `has_seen_all` is false only if a longer look could tell more.
static bool look_ahead(struct search *search, struct trace *trace, size_t limit, bool *has_seen_all,
                       struct error *error)
{
    // Errors in the trace are reported by the main pass.
    struct error fault = {0};
    struct trace *fork = trace_fork(trace, limit, &fault);
    struct batch batch = {0};
    bool done = true;
    bias_evidence_forget(&search->finder);
    map_free(&search->seen_ranges);
    while (fork && done && !batch.is_last && !is_over(search) &&
           trace_next(fork, CONTENT_OPCODES | CONTENT_FRAGMENTS | CONTENT_RANGES, &batch, &fault))
        done = take_batch(search, &batch, error);
    *has_seen_all = !batch.is_last || trace_facts(trace)->input->is_file;
    batch_free(&batch);
    trace_close(fork);
    return done && (!fault.is_no_memory || error_no_memory(error));
}

static void place_the_rest(struct search *search, const struct input_facts *input)
{
    for (size_t i = 0; i < program_image_count(search->program); i++) {
        const struct image *image = program_image(search->program, i);
        if (image->placed || search->seen.count == 0)
            continue;
        // If all addresses lie in the image as it was linked, no other evidence is needed.
        struct support as_linked = contest_weigh(&search->evidence, image, 0);
        if (as_linked.places > 0 && as_linked.places == count_places(search) &&
            support_is_tenable(as_linked)) {
            program_place_image(search->program, i, 0);
            continue;
        }
        program_set_image_aside(search->program, i);
        warner_send(search->named->warner,
                    "%s: its load bias could not be found in %s%s; either it does not fit that "
                    "trace, or the bias must be given, as %s@0xBIAS",
                    image->path, input->is_file ? "" : "the first 16 MB of ", input->name,
                    image->path);
    }
}

_Static_assert(TRACE_PIPE_LOOK_AHEAD == 16 << 20, "the message above states the limit");

bool bias_place_images(struct named_images *named, struct trace *trace, struct error *error)
{
    const struct trace_facts *facts = trace_facts(trace);
    struct program *program = named->program;
    struct search search = {
        .named = named,
        .program = program,
        .has_calls = facts->supplies & CONTENT_CALLS,
        .finder.address_mask = instruction_address_mask(program_image(program, 0)->isa),
        .next_review = FIRST_REVIEW,
    };
    // Calls and samples say too little about a library's code.
    bool done = !program_options(program)->finds_images ||
                !(facts->supplies & CONTENT_INSTRUCTIONS) ||
                found_list_needed(program, &search.libraries) || error_no_memory(error);
    bool is_final = false;
    for (size_t limit = FIRST_LOOK_AHEAD; done && !is_final && !is_over(&search); limit *= 16) {
        done = look_ahead(&search, trace, limit, &is_final, error);
        is_final |= limit >= TRACE_PIPE_LOOK_AHEAD || search.seen.count >= MAX_EVIDENCE;
        review(&search, is_final);
    }
    if (done)
        place_the_rest(&search, facts->input);
    map_free(&search.seen);
    map_free(&search.seen_ranges);
    free(search.evidence.items);
    free(search.libraries.items);
    return done && (!search.has_no_memory || error_no_memory(error));
}
