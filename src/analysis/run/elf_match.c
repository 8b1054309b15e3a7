#include "analysis/run/elf_match.h"

#include "analysis/run/bias_evidence.h"
#include "base/map.h"
#include "isa/instruction.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    // Every event is looked at until this many were in an image; after that, only a sample.
    THOROUGH_EVENTS = 1 << 16,
    GLANCE_EVENTS = 64,
    GLANCE_PERIOD = 8191, // prime, so that it does not keep step with a loop
    MAX_EVIDENCE = 1 << 16,

    FEW_EVENTS = 8, // in the images are nearly none, if they are also less than one in NEARLY_ALL
    NEARLY_ALL = 1000,
    // Traps that a trace does not show, and code that patches itself, explain some.
    FEW_CONTRADICTIONS = 4,
    TOLERATED_SHARE = 20, // one in
};

enum evidence_state {
    STATE_CHECKED = 1,
    STATE_CONTRADICTED,
};

struct tally {
    const struct image *image;
    size_t checked, contradicted; // distinct addresses
    uint8_t kind;                 // of the latest contradicted evidence
};

struct elf_match {
    struct bias_evidence_finder finder;
    struct map states;
    uint64_t position;        // in events of any kind
    uint64_t inside, outside; // events in code
    uint64_t first_outside;
    size_t image_count;
    struct tally tallies[];
};

struct elf_match *elf_match_create(const struct program *program, struct error *error)
{
    size_t count = program_image_count(program);
    struct elf_match *elf_match = calloc(1, sizeof *elf_match + count * sizeof *elf_match->tallies);
    if (!elf_match) {
        error_no_memory(error);
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        const struct image *image = program_image(program, i);
        if (image->placed)
            elf_match->tallies[elf_match->image_count++].image = image;
        elf_match->finder.address_mask |= instruction_address_mask(image->isa);
    }
    return elf_match;
}

void elf_match_free(struct elf_match *elf_match)
{
    if (elf_match)
        map_free(&elf_match->states);
    free(elf_match);
}

static inline struct tally *tally_at(struct elf_match *elf_match, uint64_t address)
{
    for (struct tally *tally = elf_match->tallies;
         tally < elf_match->tallies + elf_match->image_count; tally++) {
        if (image_spans(tally->image, tally->image->bias, address))
            return tally;
    }
    return NULL;
}

// An address that has agreed once is right, whatever interrupted it at other times.
static bool check(struct elf_match *elf_match, const struct bias_evidence *evidence)
{
    if (evidence->kind == EVIDENCE_SAMPLE || evidence->kind == EVIDENCE_CALL_SITE)
        return true;
    uint64_t state = map_get(&elf_match->states, bias_evidence_key(evidence));
    if (state == STATE_CHECKED || elf_match->states.count == MAX_EVIDENCE)
        return true;
    struct tally *tally = tally_at(elf_match, evidence->address);
    if (!tally)
        return true;
    int bits = bias_evidence_weigh(evidence, tally->image, tally->image->bias);
    bool is_contradicted = bits == EVIDENCE_CONTRADICTED;
    if (state == STATE_CONTRADICTED) {
        if (bits <= 0)
            return true;
        tally->contradicted--;
    } else {
        tally->checked += bits != 0;
        tally->contradicted += is_contradicted;
        tally->kind = is_contradicted ? evidence->kind : tally->kind;
    }
    return map_put(&elf_match->states, bias_evidence_key(evidence),
                   is_contradicted ? STATE_CONTRADICTED : STATE_CHECKED);
}

static inline bool look_at(struct elf_match *elf_match, const struct event *event)
{
    if (bias_evidence_is_in_code(event)) {
        if (!tally_at(elf_match, event->pc & elf_match->finder.address_mask)) {
            if (elf_match->outside++ == 0)
                elf_match->first_outside = event->pc;
            elf_match->finder.unfinished[event->hart % EVIDENCE_HARTS].is_present = false;
            return true;
        }
        elf_match->inside++;
    } else if (event->kind != EVENT_TRAP) {
        return true;
    }
    struct bias_evidence evidence_list[EVIDENCE_PER_EVENT];
    size_t count = bias_evidence_find(&elf_match->finder, event, evidence_list);
    for (size_t i = 0; i < count; i++) {
        if (!check(elf_match, &evidence_list[i]))
            return false;
    }
    return true;
}

bool elf_match_consume(struct elf_match *elf_match, const struct batch *batch, struct error *error)
{
    for (size_t i = 0; i < batch->events.count;) {
        if (elf_match->inside >= THOROUGH_EVENTS) {
            size_t phase = (elf_match->position + i) % GLANCE_PERIOD;
            if (phase >= GLANCE_EVENTS) {
                bias_evidence_forget(&elf_match->finder);
                i += GLANCE_PERIOD - phase;
                continue;
            }
        }
        if (!look_at(elf_match, &batch->events.items[i++]))
            return error_no_memory(error);
    }
    elf_match->position += batch->events.count;
    return true;
}

static bool is_contradicted(const struct tally *tally)
{
    // A short log has few functions, and nothing explains entries into the middle of them.
    if (tally->kind == EVIDENCE_FUNCTION && 3 * tally->contradicted >= tally->checked)
        return true;
    return tally->contradicted >= FEW_CONTRADICTIONS &&
           tally->contradicted * TOLERATED_SHARE >= tally->checked;
}

enum elf_match_verdict elf_match_verdict(const struct elf_match *elf_match)
{
    for (size_t i = 0; i < elf_match->image_count; i++) {
        if (is_contradicted(&elf_match->tallies[i]))
            return ELF_MATCH_CONTRADICTED;
    }
    if (elf_match->inside + elf_match->outside == 0)
        return ELF_MATCH_UNKNOWN;
    return elf_match->inside < FEW_EVENTS && elf_match->inside * NEARLY_ALL < elf_match->outside
               ? ELF_MATCH_ELSEWHERE
               : ELF_MATCH_GOOD;
}

static const char *describe(enum bias_evidence_kind kind)
{
    return kind == EVIDENCE_OPCODE ? "instructions that were checked have another opcode in it"
           : kind == EVIDENCE_FLOW ? "instructions that were checked did not do what it has there"
                                   : "functions that were entered do not start there in it";
}

void elf_match_report(const struct elf_match *elf_match, const char *trace_name,
                      const struct warner *warner)
{
    bool is_elsewhere = elf_match_verdict(elf_match) == ELF_MATCH_ELSEWHERE;
    for (size_t i = 0; i < elf_match->image_count; i++) {
        const struct tally *tally = &elf_match->tallies[i];
        const struct image *image = tally->image;
        if (is_contradicted(tally))
            warner_send(warner, "%s does not fit %s: %zu of %zu %s; is it from another build?",
                        image->path, trace_name, tally->contradicted, tally->checked,
                        describe(tally->kind));
        else if (is_elsewhere)
            warner_send(warner,
                        "%s does not fit %s: %s address of the trace lies in its code (0x%" PRIx64
                        " to 0x%" PRIx64 "); the trace has 0x%" PRIx64,
                        image->path, trace_name, elf_match->inside ? "nearly no" : "no",
                        image->bias + image->code_start, image->bias + image->code_end,
                        elf_match->first_outside);
    }
}
