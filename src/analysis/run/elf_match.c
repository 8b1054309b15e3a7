#include "analysis/run/elf_match.h"

#include "analysis/callstack/mappings.h"
#include "analysis/run/bias_contest.h"
#include "program/found.h"
#include "trace/range.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    // Every event is looked at until this many were in an image. After that, only new opcodes are,
    // and a sample of the rest.
    THOROUGH_EVENTS = 1 << 16,
    FOUND_DISCOUNT = 32, // so many events in a library that was found count as one
    GLANCE_EVENTS = 64,
    GLANCE_PERIOD = 8191, // prime, so that it does not keep step with a loop
    RECENT_OPCODES = 1 << 18,
    AGREED_BITS = 1 << 24,
    MAX_EVIDENCE = 1 << 20,
    MAX_STRAY_EVIDENCE = 1 << 10,

    FEW_EVENTS = 8, // in the images are nearly none, if they are also less than one in NEARLY_ALL
    NEARLY_ALL = 1000,
    // Traps that a trace does not show, and code that patches itself, explain some.
    FEW_CONTRADICTIONS = 4,
    TOLERATED_SHARE = 20,        // one in
    PATCHED_SHARE = 4,           // one in, of opcodes that differ singly
    CERTAIN_CONTRADICTIONS = 64, // if they are also half of all
    NAMED_PATCHES = 4,
    NOTABLE_SHARE = 10, // one event in so many outside the images may be a second mapping of one
};

enum evidence_state {
    STATE_AGREED = 1,
    STATE_CONTRADICTED = 2,
};

struct tally {
    const struct image *image;
    size_t checked, contradicted; // distinct addresses; the second never agreed
    uint8_t kind;                 // of the latest contradicted evidence
    size_t adjacent;              // contradictions that directly followed another
    bool was_contradicted;        // by the latest new address
    size_t patch_count;           // addresses at which another opcode ran
    struct patch {
        uint64_t address; // in the program
        uint32_t opcode;
    } patches[NAMED_PATCHES];
};

// How far a range has been compared.
struct range_mark {
    uint32_t version; // of the mappings
    uint16_t first, end;
};

struct elf_match {
    struct program *program;
    const char *trace_name;
    struct mappings mappings;
    struct bias_evidence_finder finder;
    struct map states;
    struct map vouched; // the images whose very build the trace states, by their number
    ARRAY(struct tally) tallies;
    struct tally *latest;
    ARRAY(struct range_mark) ranges;
    evidence_list strays; // from outside the images

    uint64_t position;               // in events of any kind
    uint64_t inside, found, outside; // events in the user's images, in others, and in none
    uint64_t first_outside;
    bool ran_other_program; // the trace states the build of a program that the user has not given
    bool may_be_elsewhere, has_ended, is_certain, has_no_memory;

    // Both are indexed by the low bits of an address, so that only few of their pages are touched.
    unsigned pc_shift;
    uint32_t recent[RECENT_OPCODES]; // see recent_hash
    uint8_t agreed[AGREED_BITS / 8]; // STATE_AGREED of opcodes, which are too many for `states`
};

struct elf_match *elf_match_create(struct program *program, const char *trace_name,
                                   struct error *error)
{
    struct elf_match *elf_match = calloc(1, sizeof *elf_match);
    if (!elf_match || !mappings_start(&elf_match->mappings, program)) {
        elf_match_free(elf_match);
        error_no_memory(error);
        return NULL;
    }
    elf_match->program = program;
    elf_match->pc_shift = !isa_info(program_image(program, 0)->isa)->has_any_length;
    elf_match->trace_name = trace_name;
    for (size_t i = 0; i < program_image_count(program); i++)
        elf_match->finder.address_mask |= instruction_address_mask(program_image(program, i)->isa);
    return elf_match;
}

void elf_match_free(struct elf_match *elf_match)
{
    if (!elf_match)
        return;
    mappings_free(&elf_match->mappings);
    map_free(&elf_match->states);
    map_free(&elf_match->vouched);
    free(elf_match->tallies.items);
    free(elf_match->ranges.items);
    free(elf_match->strays.items);
    free(elf_match);
}

static struct tally *tally_of(struct elf_match *elf_match, const struct image *image)
{
    if (elf_match->latest && elf_match->latest->image == image)
        return elf_match->latest;
    size_t i = 0;
    while (i < elf_match->tallies.count && elf_match->tallies.items[i].image != image)
        i++;
    if (i == elf_match->tallies.count && !array_push(&elf_match->tallies, (struct tally){image}))
        return NULL;
    return elf_match->latest = &elf_match->tallies.items[i];
}

// An address that has agreed once is right, whatever interrupted it or patched it at other times.
static void count(struct elf_match *elf_match, struct tally *tally, uint64_t state,
                  uint64_t finding)
{
    if (state == 0) {
        tally->checked++;
        tally->adjacent += tally->was_contradicted && finding == STATE_CONTRADICTED;
        tally->was_contradicted = finding == STATE_CONTRADICTED;
    }
    if (state == 0 && finding == STATE_CONTRADICTED)
        tally->contradicted++;
    else if (state == STATE_CONTRADICTED)
        tally->contradicted--;
    elf_match->is_certain |=
        tally->contradicted >= CERTAIN_CONTRADICTIONS && 2 * tally->contradicted >= tally->checked;
}

static bool check(struct elf_match *elf_match, const struct bias_evidence *evidence)
{
    if ((evidence->kind == EVIDENCE_SAMPLE && !evidence->is_exact) ||
        evidence->kind == EVIDENCE_CALL_SITE)
        return true;
    struct code_address code = mappings_find(&elf_match->mappings, evidence->address);
    uint64_t address = code_address_in_program(code);
    uint64_t key = address ^ (uint64_t)evidence->kind << 62;
    uint64_t state = map_get(&elf_match->states, key);
    bool is_opcode = evidence->kind == EVIDENCE_OPCODE;
    size_t bit = (address + (address >> 32) * 0x9e3779b0) % AGREED_BITS;
    if (is_opcode && code.image && (elf_match->agreed[bit / 8] >> bit % 8 & 1))
        state |= STATE_AGREED;
    if (elf_match->states.count == MAX_EVIDENCE || ((state & STATE_AGREED) && !is_opcode))
        return true;
    if (!code.image)
        return state || elf_match->strays.count == MAX_STRAY_EVIDENCE ||
               (array_push(&elf_match->strays, *evidence) &&
                map_put(&elf_match->states, key, STATE_AGREED));
    int bits = bias_evidence_weigh(evidence, code.image, evidence->address - code.address);
    uint64_t finding = bits == EVIDENCE_CONTRADICTED ? STATE_CONTRADICTED : STATE_AGREED;
    if (bits == 0 || (state & finding))
        return true;
    struct tally *tally = tally_of(elf_match, code.image);
    if (!tally)
        return false;
    count(elf_match, tally, state, finding);
    if (finding == STATE_CONTRADICTED)
        tally->kind = evidence->kind;
    if (finding == STATE_CONTRADICTED && is_opcode && tally->patch_count++ < NAMED_PATCHES)
        tally->patches[tally->patch_count - 1] =
            (struct patch){address, (uint32_t)evidence->detail};
    if (finding == STATE_CONTRADICTED || !is_opcode)
        return map_put(&elf_match->states, key, state | finding);
    elf_match->agreed[bit / 8] |= (uint8_t)(1 << bit % 8);
    return true;
}

static void check_event(struct elf_match *elf_match, const struct event *event)
{
    struct bias_evidence evidence[EVIDENCE_PER_EVENT];
    size_t found = bias_evidence_find(&elf_match->finder, event, evidence);
    elf_match->mappings.hart = event->hart;
    for (size_t i = 0; i < found; i++)
        elf_match->has_no_memory |= !check(elf_match, &evidence[i]);
}

static void check_range(struct elf_match *elf_match, const struct event *event)
{
    while (elf_match->ranges.count <= event->range->index) {
        if ((elf_match->has_no_memory |= !array_push(&elf_match->ranges, (struct range_mark){0})))
            return;
    }
    struct range_mark *mark = &elf_match->ranges.items[event->range->index];
    struct range_mark now = {(uint32_t)elf_match->mappings.version, event->first,
                             (uint16_t)(event->first + event->count)};
    if (mark->version == now.version && mark->first <= now.end && now.first <= mark->end)
        *mark =
            (struct range_mark){now.version, MIN(mark->first, now.first), MAX(mark->end, now.end)};
    else
        *mark = now;
    bias_evidence_interrupt(&elf_match->finder, event->hart);
    for (size_t n = 0; n < event->count; n++) {
        struct event instruction = bias_evidence_instruction_of(event, n);
        check_event(elf_match, &instruction);
    }
    bias_evidence_interrupt(&elf_match->finder, event->hart);
}

static bool was_compared(const struct elf_match *elf_match, const struct event *event)
{
    if (event->range->index >= elf_match->ranges.count)
        return false;
    struct range_mark mark = elf_match->ranges.items[event->range->index];
    return mark.version == (uint32_t)elf_match->mappings.version && event->first >= mark.first &&
           event->first + event->count <= mark.end;
}

static inline uint32_t mappings_salt(const struct elf_match *elf_match)
{
    return (uint32_t)((elf_match->mappings.version + 1) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

// What `recent` holds for the event's opcode, or for the extent of its range.
static inline uint32_t recent_hash(const struct event *event, uint64_t slot, uint32_t salt)
{
    return event->opcode ^ salt ^ (uint32_t)(slot * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

// False if `recent` has had the event since the mappings last changed.
static inline bool is_new(struct elf_match *elf_match, const struct event *event, uint64_t slot)
{
    uint32_t *recent = &elf_match->recent[slot % RECENT_OPCODES];
    uint32_t hash = recent_hash(event, slot, mappings_salt(elf_match));
    if (*recent == hash)
        return false;
    *recent = hash;
    return true;
}

// By its address, since in a large program the range itself is not in the cache.
static inline uint64_t slot_of_range(const struct event *event)
{
    return (uintptr_t)event->range / sizeof *event->range;
}

// The first event that is no range, or a new one.
static inline struct event *skip_known_ranges(const struct elf_match *elf_match,
                                              struct event *event, const struct event *end)
{
    uint32_t salt = mappings_salt(elf_match);
    for (; event < end && event->kind == EVENT_RANGE; event++) {
        uint64_t slot = slot_of_range(event);
        if (elf_match->recent[slot % RECENT_OPCODES] != recent_hash(event, slot, salt))
            break;
    }
    return event;
}

// Where the trace states the build of every image, late ranges can show no wrong file.
static inline struct event *skip_ranges(const struct elf_match *elf_match, struct event *event,
                                        const struct event *end)
{
    if (elf_match->vouched.count < program_image_count(elf_match->program))
        return skip_known_ranges(elf_match, event, end);
    while (event < end && event->kind == EVENT_RANGE)
        event++;
    return event;
}

static inline bool is_mapping_or_range(const struct event *event)
{
    return (1U << EVENT_MAPPING | 1U << EVENT_RANGE) >> event->kind & 1;
}

// The first event that is a new opcode, a mapping or a range. Effects and instructions alternate at
// random, so there is no branch on which an event is.
static inline struct event *skip_known_opcodes(const struct elf_match *elf_match,
                                               struct event *event, const struct event *end)
{
    while (event < end && !is_mapping_or_range(event) && !(event->flags & HAS_OPCODE))
        event++;
    unsigned shift = elf_match->pc_shift;
    uint32_t salt = mappings_salt(elf_match);
    for (; event < end; event++) {
        uint64_t slot = event->pc >> shift;
        uint32_t change = elf_match->recent[slot % RECENT_OPCODES] ^ recent_hash(event, slot, salt);
        if (is_mapping_or_range(event) || (uint64_t)change * (event->flags & HAS_OPCODE) != 0)
            break;
    }
    return event;
}

static bool is_given(const struct elf_match *elf_match, const struct image *image)
{
    return !image->was_found || image->overlay || image == program_image(elf_match->program, 0);
}

static void count_event(struct elf_match *elf_match, const struct event *event, unsigned weight)
{
    elf_match->mappings.hart = event->hart;
    const struct image *image =
        mappings_find(&elf_match->mappings, event->pc & elf_match->finder.address_mask).image;
    if (!image && elf_match->outside == 0)
        elf_match->first_outside = event->pc;
    *(!image                       ? &elf_match->outside
      : is_given(elf_match, image) ? &elf_match->inside
                                   : &elf_match->found) += weight;
}

static bool take_mapping(struct elf_match *elf_match, struct event *event,
                         struct named_images *named, struct error *error)
{
    if (named && !named_images_resolve(named, event, error))
        return false;
    if (event_adds_image(event) && event->image && event->build) {
        const struct image *image = program_image(elf_match->program, event->image - 1);
        // Where the user has given no program, any that ran will do.
        elf_match->ran_other_program |= !is_given(elf_match, image) && !image_is_library(image) &&
                                        !program_image(elf_match->program, 0)->was_found;
        if (build_stamp(image) == event->build && !map_put(&elf_match->vouched, event->image, true))
            return error_no_memory(error);
    }
    bias_evidence_forget(&elf_match->finder);
    return mappings_apply(&elf_match->mappings, event) || error_no_memory(error);
}

// `is_close` is true while all evidence is taken, and not only that of opcodes.
static inline bool look_at(struct elf_match *elf_match, struct event *event,
                           const struct event *end, bool is_close, struct named_images *named,
                           struct error *error)
{
    for (; event < end; event++) {
        if (!is_close &&
            (event = event->kind == EVENT_RANGE ? skip_ranges(elf_match, event, end)
                                                : skip_known_opcodes(elf_match, event, end)) == end)
            break;
        if (event->kind == EVENT_RANGE) {
            if (is_close)
                count_event(elf_match, event, event->count);
            if (is_new(elf_match, event, slot_of_range(event)) && !was_compared(elf_match, event))
                check_range(elf_match, event);
        } else if (event->kind == EVENT_INSTRUCTION && (event->flags & HAS_OPCODE)) {
            if (is_close)
                count_event(elf_match, event, 1);
            if (is_new(elf_match, event, event->pc >> elf_match->pc_shift))
                check_event(elf_match, event);
            else if (is_close)
                bias_evidence_interrupt(&elf_match->finder, event->hart);
        } else if (event->kind == EVENT_MAPPING) {
            if (!take_mapping(elf_match, event, named, error))
                return false;
        } else if (is_close) {
            if (bias_evidence_is_in_code(event))
                count_event(elf_match, event, 1);
            check_event(elf_match, event);
        }
    }
    return true;
}

bool elf_match_consume(struct elf_match *elf_match, struct batch *batch, struct named_images *named,
                       struct error *error)
{
    for (size_t done = 0, length; done < batch->events.count; done += length) {
        size_t phase = elf_match->position % GLANCE_PERIOD;
        bool is_close = phase < GLANCE_EVENTS || elf_match->inside < FEW_EVENTS ||
                        elf_match->inside + elf_match->found / FOUND_DISCOUNT < THOROUGH_EVENTS;
        // While all are looked at, this is asked anew at fixed positions.
        length = is_close ? GLANCE_EVENTS - phase % GLANCE_EVENTS : GLANCE_PERIOD - phase;
        length = MIN(MIN(length, GLANCE_PERIOD - phase), batch->events.count - done);
        struct event *first = &batch->events.items[done];
        if (!is_close)
            bias_evidence_forget(&elf_match->finder);
        if (!(is_close ? look_at(elf_match, first, first + length, true, named, error)
                       : look_at(elf_match, first, first + length, false, named, error)))
            return false;
        elf_match->position += length;
    }
    if (elf_match->has_no_memory)
        return error_no_memory(error);
    elf_match->has_ended = batch->is_last;
    return !(elf_match->is_certain || batch->is_last) || elf_match_check(elf_match, error);
}

static bool is_contradicted(const struct tally *tally)
{
    // A short log has few functions, and nothing explains entries into the middle of them.
    if (tally->kind == EVIDENCE_FUNCTION && tally->contradicted > 0 &&
        3 * tally->contradicted >= tally->checked)
        return true;
    // A kernel patches an instruction or two in every function, whereas code that has moved
    // differs in whole stretches.
    bool is_patched = tally->kind == EVIDENCE_OPCODE && 2 * tally->adjacent < tally->contradicted;
    return tally->contradicted >= FEW_CONTRADICTIONS &&
           tally->contradicted * (is_patched ? PATCHED_SHARE : TOLERATED_SHARE) >= tally->checked;
}

static bool is_elsewhere(const struct elf_match *elf_match)
{
    uint64_t others = elf_match->outside + (elf_match->ran_other_program ? elf_match->found : 0);
    // A file that has only data names no code, right or wrong.
    return program_image(elf_match->program, 0)->code_end > 0 && elf_match->inside < FEW_EVENTS &&
           elf_match->inside * NEARLY_ALL < others;
}

enum elf_match_verdict elf_match_verdict(const struct elf_match *elf_match)
{
    for (size_t i = 0; i < elf_match->tallies.count; i++) {
        if (is_contradicted(&elf_match->tallies.items[i]))
            return ELF_MATCH_CONTRADICTED;
    }
    if (elf_match->inside + elf_match->found + elf_match->outside == 0)
        return ELF_MATCH_UNKNOWN;
    if (!is_elsewhere(elf_match))
        return ELF_MATCH_GOOD;
    // A region may end in a boot loader, before the program has begun.
    return elf_match->has_ended ? ELF_MATCH_ELSEWHERE : ELF_MATCH_UNKNOWN;
}

void elf_match_allow_elsewhere(struct elf_match *elf_match, bool allows)
{
    elf_match->may_be_elsewhere = allows;
}

size_t elf_match_patch_count(const struct elf_match *elf_match)
{
    size_t patches = 0;
    for (size_t i = 0; i < elf_match->tallies.count; i++)
        patches += elf_match->tallies.items[i].patch_count;
    return patches;
}

static void describe_contradiction(const struct elf_match *elf_match, const struct tally *tally,
                                   struct error *message)
{
    const char *what =
        tally->kind == EVIDENCE_OPCODE ? "instructions that were checked have another opcode in it"
        : tally->kind == EVIDENCE_FLOW
            ? "instructions that were checked did not do what it has there"
        : tally->kind == EVIDENCE_SAMPLE ? "sampled addresses lie inside one of its instructions"
                                         : "functions that were entered do not start there in it";
    error_format(message, "%s does not fit %s: %zu of %zu %s; is it from another build%s?%s",
                 tally->image->path, elf_match->trace_name, tally->contradicted, tally->checked,
                 what,
                 tally->kind == EVIDENCE_FLOW ? ", or does the trace leave instructions out" : "",
                 is_given(elf_match, tally->image)
                     ? ""
                     : " --sysroot says where the traced system's files are, and --no-libraries "
                       "leaves them out.");
}

// Whether the code outside the images is that of this image, at another bias.
static bool find_second_bias(const struct elf_match *elf_match, const struct image *image,
                             uint64_t *bias)
{
    evidence_list strays = elf_match->strays;
    evidence_list_sort(&strays);
    struct contest contest = contest_hold(&strays, image);
    *bias = contest.best.bias;
    return contest_is_clear(&contest, false);
}

static void describe_distance(const struct elf_match *elf_match, struct error *message)
{
    const struct image *image = program_image(elf_match->program, 0);
    const char *name = elf_match->trace_name;
    uint64_t bias = image_load_bias(image), other;
    if (elf_match->ran_other_program)
        error_format(message, "%s does not fit %s, which is the run of another program.",
                     image->path, name);
    else if (!image->placed)
        error_format(message,
                     "%s does not fit %s: its code is found nowhere in it. If it did run, give its "
                     "load bias, as %s@0xBIAS.",
                     image->path, name, image->path);
    else if (find_second_bias(elf_match, image, &other))
        error_format(message,
                     "%s does not fit %s as it is placed, but as %s@0x%" PRIx64 " it does.",
                     image->path, name, image->path, other);
    else
        error_format(message,
                     "%s does not fit %s: %s address of the trace lies in its code (0x%" PRIx64
                     " to 0x%" PRIx64 "); the trace has 0x%" PRIx64 ".",
                     image->path, name, elf_match->inside ? "nearly no" : "no",
                     bias + image->code_start, bias + image->code_end, elf_match->first_outside);
}

bool elf_match_check(const struct elf_match *elf_match, struct error *error)
{
    enum elf_match_verdict verdict = elf_match_verdict(elf_match);
    if (program_options(elf_match->program)->tolerates_misfit || verdict < ELF_MATCH_ELSEWHERE ||
        (verdict == ELF_MATCH_ELSEWHERE && elf_match->may_be_elsewhere))
        return true;
    const struct tally *tally = elf_match->tallies.items;
    while (verdict == ELF_MATCH_CONTRADICTED && !is_contradicted(tally))
        tally++;
    if (verdict == ELF_MATCH_CONTRADICTED)
        describe_contradiction(elf_match, tally, error);
    else
        describe_distance(elf_match, error);
    return error_set(error, "%s --force uses it all the same", error->message);
}

static void report_patches(const struct elf_match *elf_match, const struct tally *tally,
                           const struct warner *warner)
{
    struct buffer list = {0};
    for (size_t i = 0; i < MIN(tally->patch_count, NAMED_PATCHES); i++) {
        const struct patch *patch = &tally->patches[i];
        struct location location = {0};
        struct error unused;
        buffer_printf(&list, "%s0x%" PRIx32 " ran at 0x%" PRIx64, i ? ", " : "", patch->opcode,
                      patch->address - tally->image->shift);
        if (program_locate(elf_match->program, patch->address, &location, &unused) &&
            location.symbol)
            buffer_printf(&list, " in %s",
                          program_display_name(elf_match->program, location.symbol));
    }
    warner_send(warner,
                "%s differs from %s in %zu %s: %.*s%s; the code was patched, or this is another "
                "build",
                tally->image->path, elf_match->trace_name, tally->patch_count,
                tally->patch_count == 1 ? "opcode" : "opcodes", TEXT_ARGUMENTS(buffer_text(&list)),
                tally->patch_count > NAMED_PATCHES ? ", and more" : "");
    buffer_free(&list);
}

static void report_second_biases(const struct elf_match *elf_match, const struct warner *warner)
{
    for (size_t i = 0; i < program_image_count(elf_match->program); i++) {
        const struct image *image = program_image(elf_match->program, i);
        uint64_t bias;
        if (image->is_pinned && !image->overlay && find_second_bias(elf_match, image, &bias))
            warner_send(warner,
                        "%s also ran at a second address, which is counted as (outside); add "
                        "%s@0x%" PRIx64,
                        image->path, image->path, bias);
    }
}

void elf_match_report(const struct elf_match *elf_match, const struct warner *warner)
{
    struct error message;
    for (size_t i = 0; i < elf_match->tallies.count; i++) {
        const struct tally *tally = &elf_match->tallies.items[i];
        if (is_contradicted(tally)) {
            describe_contradiction(elf_match, tally, &message);
            warner_send(warner, "%s", message.message);
        } else if (tally->patch_count > 0) {
            report_patches(elf_match, tally, warner);
        }
    }
    enum elf_match_verdict verdict = elf_match_verdict(elf_match);
    if (verdict == ELF_MATCH_ELSEWHERE && program_image(elf_match->program, 0)->placed) {
        describe_distance(elf_match, &message);
        warner_send(warner, "%.*s", (int)strlen(message.message) - 1, message.message);
    } else if (verdict < ELF_MATCH_ELSEWHERE &&
               elf_match->outside * NOTABLE_SHARE > elf_match->inside + elf_match->found) {
        report_second_biases(elf_match, warner);
    }
}
