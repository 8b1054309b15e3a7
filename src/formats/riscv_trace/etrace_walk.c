#include "formats/riscv_trace/etrace_walk.h"

#include "formats/riscv_trace/etrace_packet.h"

enum {
    LONGEST_SILENT_LOOP = 16 // in stretches; a longer one gets no warning
};

static enum etrace_outcome misfit(struct etrace_walk *walk, const char *what)
{
    walk->misfit = what;
    return ETRACE_MISFIT;
}

static enum etrace_outcome stray(struct decoder *decoder, struct etrace_walk *walk,
                                 uint64_t address)
{
    walk->at = NULL;
    source_strays(decoder, &walk->source, address);
    return ETRACE_STRAYED;
}

// Whether the goal is among the instructions of the stretch that have not retired. If so, the walk
// stands there.
static inline bool stops_within(struct etrace_walk *walk, enum etrace_goal goal, uint64_t address,
                                enum exit_kind exit)
{
    const struct code_stretch *stretch = walk->at;
    size_t index =
        goal == ETRACE_TO_LAST_BRANCH ? stretch->count - 1U
        : goal == ETRACE_TO_JUMP || address - stretch->start >= stretch->end - stretch->start
            ? stretch->count
            : stretch_find(stretch, address);
    if (index == stretch->count || index < walk->retired)
        return false;
    bool is_branch = exit == EXIT_BRANCH && index + 1 == stretch->count;
    if (walk->branches != is_branch || (goal == ETRACE_TO_LAST_BRANCH && !is_branch))
        return false;
    walk->retired = index + 1;
    walk->is_provisional = goal == ETRACE_TO_ADDRESS_FOR_NOW;
    return true;
}

// Takes an indirect jump to the packet's address. Unless `has_more`, no bit may be left over.
static enum etrace_outcome land(struct decoder *decoder, struct etrace_walk *walk, uint64_t address,
                                bool has_more)
{
    struct code_stretch *target = stretch_at(decoder->walker, address, false);
    if (!has_more && (target ? walk->branches != etrace_begins_with_branch(decoder, target)
                             : walk->branches > 1))
        return misfit(walk, "the branches that are reported do not lead to this jump");
    if (!target)
        return stray(decoder, walk, address);
    walk->at = target;
    walk->retired = 1;
    return ETRACE_ARRIVED;
}

// Where an indirect exit goes without a packet: that of `jalr` with x0, and as an option that of a
// sequential jump.
static bool infers_target(const struct decoder *decoder, const struct code_stretch *before,
                          const struct code_stretch *stretch, uint64_t *target)
{
    const uint32_t jalr_from_zero = 0x67, its_mask = 0xf807f;
    return (decoder->settings.values[ETRACE_SEQUENTIAL_JUMPS] ||
            (stretch->last_opcode & its_mask) == jalr_from_zero) &&
           sequential_jump_target(decoder, before && before->end == stretch->start ? before : NULL,
                                  stretch, target);
}

enum etrace_outcome etrace_walk(struct decoder *decoder, struct etrace_walk *walk,
                                enum etrace_goal goal, uint64_t address)
{
    struct loop_guard guard = {0};
    const struct code_stretch *before = NULL;
    bool settles = walk->is_provisional;
    walk->is_provisional = false;
    for (size_t steps = 0; steps < ETRACE_MAX_STRETCHES; steps++) {
        struct code_stretch *stretch = walk->at, *next;
        enum exit_kind exit = exit_of(decoder, stretch);
        if (walk->branches <= 1 && stops_within(walk, goal, address, exit))
            return ETRACE_ARRIVED;
        source_ran(decoder, &walk->source, stretch, stretch->count);
        bool is_taken = exit == EXIT_DIRECT;
        if (exit == EXIT_BRANCH) {
            if (walk->branches == 0)
                return misfit(walk, "this branch is not reported");
            is_taken = !(walk->map & 1);
            walk->map >>= 1;
            walk->branches--;
            guard.steps = 0;
        } else if (loop_guard_trips(&guard, stretch, 0)) {
            return misfit(walk, "this loop never reaches what is reported");
        }
        uint64_t pc = is_taken ? stretch->last.target : stretch->end;
        if (exit != EXIT_INDIRECT) {
            next = is_taken ? stretch->target : stretch->next;
            if (!next)
                next = (is_taken ? stretch_target : stretch_next)(decoder->walker, stretch);
        } else if (infers_target(decoder, before, stretch, &pc)) {
            next = stretch_at(decoder->walker, pc, false);
        } else if (goal == ETRACE_TO_LAST_BRANCH) {
            return misfit(walk, "the target of this jump is not reported");
        } else {
            return land(decoder, walk, address, settles);
        }
        if (!next)
            return stray(decoder, walk, pc);
        before = stretch;
        walk->at = next;
        walk->retired = 0;
    }
    return misfit(walk, "one packet stands for more than 131072 jumps");
}

void etrace_release(struct decoder *decoder, struct etrace_walk *walk)
{
    if (walk->at)
        source_ran(decoder, &walk->source, walk->at, walk->retired);
    walk->at = NULL;
    walk->is_provisional = false;
}

bool etrace_next_pc(const struct decoder *decoder, const struct etrace_walk *walk, uint64_t *pc)
{
    const struct code_stretch *stretch = walk->at;
    if (walk->retired < stretch->count) {
        *pc = stretch->range->instructions[walk->retired].pc;
        return true;
    }
    enum exit_kind exit = exit_of(decoder, stretch);
    if (exit == EXIT_INDIRECT)
        return infers_target(decoder, NULL, stretch, pc);
    bool is_taken = exit == EXIT_DIRECT || (exit == EXIT_BRANCH && !(walk->map & 1));
    *pc = is_taken ? stretch->last.target : stretch->end;
    return exit != EXIT_BRANCH || walk->branches > 0;
}

bool etrace_is_in_silent_loop(struct decoder *decoder, const struct etrace_walk *walk)
{
    struct code_stretch *stretch = walk->at;
    uint64_t first_end = stretch->end;
    for (size_t i = 0; i < LONGEST_SILENT_LOOP; i++) {
        enum exit_kind exit = exit_of(decoder, stretch);
        if (exit == EXIT_BRANCH || exit == EXIT_INDIRECT ||
            stretch->last.kind == INSTRUCTION_SYSTEM_CALL || stretch->last.is_sleep)
            return false;
        stretch = (exit == EXIT_DIRECT ? stretch_target : stretch_next)(decoder->walker, stretch);
        if (!stretch || stretch->end == first_end)
            return stretch && !stretch->last.is_sleep;
    }
    return false;
}
