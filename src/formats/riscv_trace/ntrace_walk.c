#include "formats/riscv_trace/ntrace_walk.h"

#include "formats/riscv_trace/ntrace_flow.h"

static int64_t halfwords_of(const struct code_stretch *stretch)
{
    return (int64_t)(stretch->end - stretch->start) / 2;
}

static enum ntrace_outcome misfit(struct ntrace_leg *leg, const char *what)
{
    leg->misfit = what;
    return NTRACE_MISFIT;
}

// Until the next message with an address, the source's way is not known.
static enum ntrace_outcome lose(struct decoder *decoder, struct ntrace_walk *walk,
                                const char *cause)
{
    if (cause)
        source_break(decoder, &walk->source, EVENT_GAP, cause);
    else if (walk->knows_pc)
        source_strays(decoder, &walk->source, walk->pc);
    walk->source.is_outside = true;
    walk->at = NULL;
    walk->knows_pc = false;
    walk->count = 0;
    ntrace_forget_calls(walk, true);
    return NTRACE_LOST;
}

static inline void go_on(struct decoder *decoder, struct ntrace_walk *walk,
                         struct code_stretch *from, bool is_taken)
{
    // Most links are there, and choosing between two loads needs no jump.
    struct code_stretch *known = is_taken ? from->target : from->next;
    walk->pc = is_taken ? from->last.target : from->end;
    walk->at = known      ? known
               : is_taken ? stretch_target(decoder->walker, from)
                          : stretch_next(decoder->walker, from);
}

static inline void note_call(struct ntrace_walk *walk, struct code_stretch *stretch)
{
    if (stretch->last.kind != INSTRUCTION_CALL)
        return;
    walk->calls[(uint64_t)walk->depth++ % NTRACE_CALL_DEPTH] = stretch;
    walk->known_calls += walk->known_calls < NTRACE_CALL_DEPTH;
}

// Keeps the stack of calls at an indirect exit. Returns the call that it returns from, if known.
static inline struct code_stretch *note_indirect(struct ntrace_walk *walk,
                                                 struct code_stretch *stretch)
{
    struct code_stretch *call = NULL;
    if ((stretch->last.kind == INSTRUCTION_RETURN || stretch->last.may_return) &&
        walk->known_calls > 0) {
        call = walk->calls[(uint64_t)--walk->depth % NTRACE_CALL_DEPTH];
        walk->known_calls--;
    }
    note_call(walk, stretch);
    return call;
}

// Follows an indirect exit for which no message came.
static enum ntrace_outcome infer_jump(struct decoder *decoder, struct ntrace_walk *walk,
                                      struct ntrace_leg *leg, const struct code_stretch *before)
{
    struct code_stretch *stretch = leg->last;
    bool is_return = stretch->last.kind == INSTRUCTION_RETURN || stretch->last.may_return;
    uint64_t target;
    bool is_sequential =
        (!is_return || stretch->last.may_return) &&
        sequential_jump_target(decoder, before && before->end == stretch->start ? before : NULL,
                               stretch, &target);
    struct code_stretch *call = note_indirect(walk, stretch);
    if (is_sequential) {
        walk->at = stretch_at(decoder->walker, target, false);
        walk->pc = target;
    } else if (call) {
        go_on(decoder, walk, call, false);
    } else if (leg->is_open_ended) {
        walk->count = 0;
    } else if (is_return && walk->lacks_calls) {
        return lose(decoder, walk, "a return to a call that the trace lacks");
    } else if (is_table_jump(stretch) && !decoder->is_forced) {
        decoder_find(decoder, &decoder->tally.undecoded, 0, TABLE_JUMPS);
        return lose(decoder, walk, TABLE_JUMPS);
    } else {
        return misfit(leg, "the target of this jump is not reported");
    }
    return NTRACE_ARRIVED;
}

// Adds the whole of the next stretch, and returns the one before.
static inline struct code_stretch *run_whole(struct decoder *decoder, struct ntrace_walk *walk,
                                             struct ntrace_leg *leg)
{
    struct code_stretch *before = leg->last, *stretch = leg->last = walk->at;
    leg->last_count = stretch->count;
    source_ran(decoder, &walk->source, stretch, stretch->count);
    walk->count -= halfwords_of(stretch);
    return before;
}

// Follows any exit but a conditional branch.
static inline enum ntrace_outcome pass(struct decoder *decoder, struct ntrace_walk *walk,
                                       struct ntrace_leg *leg, enum exit_kind exit,
                                       const struct code_stretch *before)
{
    if (exit == EXIT_INDIRECT)
        return infer_jump(decoder, walk, leg, before);
    if (exit == EXIT_DIRECT)
        note_call(walk, leg->last);
    go_on(decoder, walk, leg->last, exit == EXIT_DIRECT);
    return NTRACE_ARRIVED;
}

static enum ntrace_outcome walk_bits(struct decoder *decoder, struct ntrace_walk *walk,
                                     struct ntrace_leg *leg)
{
    bool jumps_have_bits = decoder->settings.values[NTRACE_ALL_JUMPS];
    while (leg->bits_left > 0 || leg->patterns > 0) {
        if (leg->bits_left == 0) {
            leg->bits_left = leg->length;
            leg->patterns--;
        }
        if (!walk->at)
            return lose(decoder, walk, NULL);
        if (ntrace_must_pause(decoder))
            return NTRACE_PAUSED;
        const struct code_stretch *before = run_whole(decoder, walk, leg);
        enum exit_kind exit = exit_of(decoder, leg->last);
        if (exit == EXIT_BRANCH) {
            go_on(decoder, walk, leg->last, leg->pattern >> --leg->bits_left & 1);
            leg->guard.steps = 0;
            continue;
        }
        if (exit == EXIT_DIRECT && jumps_have_bits) {
            leg->guard.steps = 0;
            if (!(leg->pattern >> --leg->bits_left & 1))
                return misfit(leg, "this jump is reported as not taken");
        } else if ((leg->uses_count && walk->count <= 0) ||
                   loop_guard_trips(&leg->guard, leg->last, walk->depth)) {
            return misfit(leg, "more branches are reported than there are");
        }
        enum ntrace_outcome outcome = pass(decoder, walk, leg, exit, before);
        if (outcome != NTRACE_ARRIVED)
            return outcome;
    }
    leg->took_last_bit = leg->length > 0 && walk->count == 0;
    leg->length = 0;
    return NTRACE_ARRIVED;
}

// The count ends before the next stretch does.
static enum ntrace_outcome run_part(struct decoder *decoder, struct ntrace_walk *walk,
                                    struct ntrace_leg *leg)
{
    struct code_stretch *stretch = leg->last = walk->at;
    walk->pc = stretch->start + 2 * (uint64_t)walk->count;
    leg->last_count = stretch_find(stretch, walk->pc);
    if (leg->last_count == stretch->count) {
        leg->last = NULL;
        return misfit(leg, "the count of halfwords ends inside an instruction");
    }
    source_ran(decoder, &walk->source, stretch, leg->last_count);
    walk->at = NULL;
    walk->count = 0;
    return NTRACE_ARRIVED;
}

// Follows the exit that ends the count, as far as the code and the message's kind tell.
static void pass_last(struct decoder *decoder, struct ntrace_walk *walk, struct ntrace_leg *leg,
                      enum exit_kind exit)
{
    struct code_stretch *stretch = leg->last;
    if (exit == EXIT_INDIRECT) {
        struct code_stretch *call = note_indirect(walk, stretch);
        leg->likely = call ? stretch_next(decoder->walker, call) : NULL;
    } else if (exit == EXIT_DIRECT) {
        note_call(walk, stretch);
    }
    if (exit == EXIT_INDIRECT || (exit == EXIT_BRANCH && walk->uses_history)) {
        walk->at = NULL;
        walk->knows_pc = false;
    } else {
        go_on(decoder, walk, stretch,
              exit == EXIT_DIRECT || (leg->ends_taken && stretch->last.is_direct));
    }
}

static enum ntrace_outcome walk_count(struct decoder *decoder, struct ntrace_walk *walk,
                                      struct ntrace_leg *leg)
{
    if (walk->count < 0)
        return misfit(leg, "more branches are reported than the count of halfwords holds");
    while (walk->count > 0) {
        if (!walk->at)
            return lose(decoder, walk, NULL);
        if (ntrace_must_pause(decoder))
            return NTRACE_PAUSED;
        if (walk->count < halfwords_of(walk->at))
            return run_part(decoder, walk, leg);
        const struct code_stretch *before = run_whole(decoder, walk, leg);
        enum exit_kind exit = exit_of(decoder, leg->last);
        if (walk->count == 0) {
            pass_last(decoder, walk, leg, exit);
        } else if (exit != EXIT_BRANCH) {
            enum ntrace_outcome outcome = pass(decoder, walk, leg, exit, before);
            if (outcome != NTRACE_ARRIVED)
                return outcome;
        } else if (leg->is_open_ended) {
            walk->count = 0;
        } else if (!walk->uses_history) {
            go_on(decoder, walk, leg->last, false);
        } else {
            return leg->may_lack_bits ? lose(decoder, walk, "branches that are not reported")
                                      : misfit(leg, "this branch is not reported");
        }
    }
    return NTRACE_ARRIVED;
}

enum ntrace_outcome ntrace_walk(struct decoder *decoder, struct ntrace_walk *walk,
                                struct ntrace_leg *leg)
{
    if (!walk->at && walk->source.is_outside && !walk->knows_pc)
        return lose(decoder, walk, NULL);
    enum ntrace_outcome outcome = walk_bits(decoder, walk, leg);
    return outcome == NTRACE_ARRIVED && leg->uses_count ? walk_count(decoder, walk, leg) : outcome;
}
