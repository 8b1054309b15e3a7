#include "analysis/run/elf_match.h"

#include "analysis/run/bias_evidence.h"
#include "base/map.h"
#include "isa/instruction.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    // Every event is looked at until this many were in an image; then a glance now and then.
    THOROUGH_EVENTS = 1 << 16,
    GLANCE_EVENTS = 64,
    GLANCE_PERIOD = 8191, // prime, so that it does not keep step with a loop
    MAX_CLUES = 1 << 16,

    FEW_EVENTS = 8, // in the images are nearly none, if they are also less than one in NEARLY_ALL
    NEARLY_ALL = 1000,
    // Traps that a trace does not show, and code that patches itself, explain some.
    FEW_CONTRADICTIONS = 4,
    TOLERATED_SHARE = 20, // one in
};

enum clue_state {
    STATE_SETTLED = 1,
    STATE_CONTRADICTED,
};

struct tally {
    const struct image *image;
    size_t checked, contradicted; // distinct addresses
    uint8_t kind;                 // of the latest contradicted clue
};

struct fit {
    struct clue_finder finder;
    struct map states;
    uint64_t position;        // in events of any kind
    uint64_t inside, outside; // events in code
    uint64_t first_outside;
    size_t image_count;
    struct tally tallies[];
};

struct fit *fit_create(const struct program *program, struct error *error)
{
    size_t count = program_image_count(program);
    struct fit *fit = calloc(1, sizeof *fit + count * sizeof *fit->tallies);
    if (!fit) {
        error_no_memory(error);
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        const struct image *image = program_image(program, i);
        if (image->placed)
            fit->tallies[fit->image_count++].image = image;
        fit->finder.address_mask |= instruction_address_mask(image->isa);
    }
    return fit;
}

void fit_free(struct fit *fit)
{
    if (fit)
        map_free(&fit->states);
    free(fit);
}

static inline struct tally *tally_at(struct fit *fit, uint64_t address)
{
    for (struct tally *tally = fit->tallies; tally < fit->tallies + fit->image_count; tally++) {
        if (image_spans(tally->image, tally->image->bias, address))
            return tally;
    }
    return NULL;
}

// An address that has agreed once is right, whatever interrupted it at other times.
static bool check(struct fit *fit, const struct clue *clue)
{
    if (clue->kind == CLUE_SAMPLE || clue->kind == CLUE_CALL_SITE)
        return true;
    uint64_t state = map_get(&fit->states, clue_key(clue));
    if (state == STATE_SETTLED || fit->states.count == MAX_CLUES)
        return true;
    struct tally *tally = tally_at(fit, clue->address);
    if (!tally)
        return true;
    int bits = clue_weigh(clue, tally->image, tally->image->bias);
    bool is_contradicted = bits == CLUE_CONTRADICTED;
    if (state == STATE_CONTRADICTED) {
        if (bits <= 0)
            return true;
        tally->contradicted--;
    } else {
        tally->checked += bits != 0;
        tally->contradicted += is_contradicted;
        tally->kind = is_contradicted ? clue->kind : tally->kind;
    }
    return map_put(&fit->states, clue_key(clue),
                   is_contradicted ? STATE_CONTRADICTED : STATE_SETTLED);
}

static inline bool look_at(struct fit *fit, const struct event *event)
{
    if (clue_is_in_code(event)) {
        if (!tally_at(fit, event->pc & fit->finder.address_mask)) {
            if (fit->outside++ == 0)
                fit->first_outside = event->pc;
            fit->finder.unfinished[event->hart % CLUE_HARTS].is_present = false;
            return true;
        }
        fit->inside++;
    } else if (event->kind != EVENT_TRAP) {
        return true;
    }
    struct clue clues[CLUES_PER_EVENT];
    size_t count = clue_find(&fit->finder, event, clues);
    for (size_t i = 0; i < count; i++) {
        if (!check(fit, &clues[i]))
            return false;
    }
    return true;
}

bool fit_consume(struct fit *fit, const struct batch *batch, struct error *error)
{
    for (size_t i = 0; i < batch->events.count;) {
        if (fit->inside >= THOROUGH_EVENTS) {
            size_t phase = (fit->position + i) % GLANCE_PERIOD;
            if (phase >= GLANCE_EVENTS) {
                clue_forget(&fit->finder);
                i += GLANCE_PERIOD - phase;
                continue;
            }
        }
        if (!look_at(fit, &batch->events.items[i++]))
            return error_no_memory(error);
    }
    fit->position += batch->events.count;
    return true;
}

static bool is_contradicted(const struct tally *tally)
{
    // A short log has few functions, and nothing explains entries into the middle of them.
    if (tally->kind == CLUE_FUNCTION && 3 * tally->contradicted >= tally->checked)
        return true;
    return tally->contradicted >= FEW_CONTRADICTIONS &&
           tally->contradicted * TOLERATED_SHARE >= tally->checked;
}

enum fit_verdict fit_verdict(const struct fit *fit)
{
    for (size_t i = 0; i < fit->image_count; i++) {
        if (is_contradicted(&fit->tallies[i]))
            return FIT_CONTRADICTED;
    }
    if (fit->inside + fit->outside == 0)
        return FIT_UNKNOWN;
    return fit->inside < FEW_EVENTS && fit->inside * NEARLY_ALL < fit->outside ? FIT_ELSEWHERE
                                                                               : FIT_GOOD;
}

static const char *describe(enum clue_kind kind)
{
    return kind == CLUE_OPCODE ? "instructions that were checked have another opcode in it"
           : kind == CLUE_FLOW ? "instructions that were checked did not do what it has there"
                               : "functions that were entered do not start there in it";
}

void fit_report(const struct fit *fit, const char *trace_name, const struct warner *warner)
{
    bool is_elsewhere = fit_verdict(fit) == FIT_ELSEWHERE;
    for (size_t i = 0; i < fit->image_count; i++) {
        const struct tally *tally = &fit->tallies[i];
        const struct image *image = tally->image;
        if (is_contradicted(tally))
            warner_send(warner, "%s does not fit %s: %zu of %zu %s; is it from another build?",
                        image->path, trace_name, tally->contradicted, tally->checked,
                        describe(tally->kind));
        else if (is_elsewhere)
            warner_send(warner,
                        "%s does not fit %s: %s address of the trace lies in its code (0x%" PRIx64
                        " to 0x%" PRIx64 "); the trace has 0x%" PRIx64,
                        image->path, trace_name, fit->inside ? "nearly no" : "no",
                        image->bias + image->code_start, image->bias + image->code_end,
                        fit->first_outside);
    }
}
