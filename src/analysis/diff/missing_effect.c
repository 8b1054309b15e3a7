// An effect that only one run has is a difference if the other trace would have shown it. But many
// leave some out by design: registers that keep their value, what a trap stacks, all of memory.
#include "analysis/diff/pair.h"
#include "isa/operands.h"
#include "isa/registers.h"

// One side lacks an effect that the other has.
struct missing_effect {
    const struct pair *pair;
    const struct diff_event *effect;
    const struct hart_queue *queue, *other; // `other` lacks it
    struct record record, other_record;
    const struct diff_event *word; // the instruction of a side that has its opcode, or NULL
    const struct isa_operands *operands;
};

static enum opcode_class class_of(const struct missing_effect *missing)
{
    if (!missing->word || !missing->operands->classify)
        return OPCODE_UNCLASSIFIED;
    return missing->operands->classify(missing->word->opcode,
                                       isa_word_size(missing->other->side->isa));
}

// Whether the instruction is a plain one that the next follows directly. If not, its effects may
// be those of a trap or a return from one, which traces show with the instruction before or omit.
static bool is_plain_in_line(const struct missing_effect *missing)
{
    const struct hart_queue *queue = missing->queue;
    struct diff_event *instruction = missing->record.instruction,
                      *next = hart_queue_after(queue, instruction);
    uint8_t kind = hart_queue_decode(queue, instruction).kind;
    return (kind == INSTRUCTION_PLAIN || kind == INSTRUCTION_UNKNOWN) && next &&
           hart_queue_follows(queue, instruction, next);
}

static bool may_be_offloaded(const struct missing_effect *missing)
{
    return missing->other->side->facts->habits.offloading.longest_run > 0 &&
           hart_queue_decode(missing->queue, missing->word).is_offloadable;
}

// Whether every simulator shows the instruction's effects in the same way.
static bool is_ordinary(const struct missing_effect *missing)
{
    if (!missing->operands->has_only_explicit_effects)
        return is_plain_in_line(missing) && class_of(missing) != OPCODE_UNUSUAL;
    return class_of(missing) == OPCODE_SCALAR && !may_be_offloaded(missing);
}

// A change of mode can bring other registers into view, which some traces show as writes.
static bool may_be_banked(const struct missing_effect *missing)
{
    uint32_t sp = register_stack_pointer(missing->other->side->isa);
    return missing->operands->may_be_banked &&
           missing->operands->may_be_banked(missing->effect->register_id,
                                            record_write(missing->record, sp));
}

enum judgement {
    JUDGED_UNCHECKED,
    JUDGED_AGREED, // the trace shows in another way that it had the same effect
    JUDGED_MISSED,
};

// Between two dumps effects can only be worked out, and not always. The next dump will tell.
static enum judgement judge_between_dumps(const struct missing_effect *missing)
{
    const struct diff_event *effect = missing->effect;
    bool is_followed = effect->register_id < REGISTER_FLOAT &&
                       missing->queue->side->facts->shows.register_writes == SHOWS_ALL;
    return effect->kind == EVENT_REGISTER_WRITE && (is_followed || missing->queue->has_dumped)
               ? JUDGED_AGREED
               : JUDGED_UNCHECKED;
}

static bool shows_every_write(const struct missing_effect *missing, struct writer held)
{
    const struct completeness *shows = &missing->other->side->facts->shows;
    uint32_t id = missing->effect->register_id;
    if (shows->other_writes == SHOWS_ALL &&
        (id < REGISTER_FLAGS || missing->queue->side->facts->shows.other_writes == SHOWS_ALL))
        return true;
    return shows->register_writes == SHOWS_ALL &&
           (id < REGISTER_FLOAT || (id < REGISTER_VECTOR && held.index > 0)) &&
           (class_of(missing) == OPCODE_SCALAR || class_of(missing) == OPCODE_ATOMIC);
}

static enum judgement judge_write(const struct missing_effect *missing)
{
    const struct diff_event *write = missing->effect;
    // In a loop, what a coprocessor does late may have been put with the wrong round.
    bool may_be_misplaced = (missing->queue->side->facts->habits.has_late_results ||
                             missing->other->side->facts->habits.has_late_results) &&
                            write->register_id >= REGISTER_FLOAT;
    if (!(missing->other->side->facts->supplies & CONTENT_REGISTERS) || may_be_misplaced)
        return JUDGED_UNCHECKED;
    struct writer held = hart_queue_writer(missing->other, write->register_id);
    if (shows_every_write(missing, held))
        return JUDGED_MISSED;
    // Other traces may show only the registers that change, or only those that were asked for.
    bool is_alike = pair_has_one_dialect(missing->pair);
    bool is_explicit = missing->operands->has_only_explicit_effects;
    if (!(held.flags & HAS_VALUE) || write->offset > 0)
        return is_alike && is_explicit ? JUDGED_MISSED : JUDGED_UNCHECKED;
    if ((write->flags & (HAS_VALUE | HAS_DIGIT_MASKS)) != HAS_VALUE)
        return JUDGED_UNCHECKED;
    if (low_bytes(held.value ^ write->value, write->size) == 0)
        return JUDGED_AGREED;
    bool is_expected = is_alike || write->register_id < REGISTER_FLOAT;
    return (is_alike && is_explicit) ||
                   (is_expected && !may_be_banked(missing) && is_ordinary(missing))
               ? JUDGED_MISSED
               : JUDGED_UNCHECKED;
}

// Valgrind drops a load that nothing uses, and CVA6's commit log those of floats and into x0.
static bool is_load_of_integer(const struct missing_effect *missing)
{
    if (!missing->operands->destination || !missing->word)
        return false;
    enum isa isa = missing->other->side->isa;
    unsigned id = missing->operands->destination(missing->word->opcode, isa_word_size(isa));
    return id < REGISTER_FLOAT && !(isa_info(isa)->has_zero_register && id == REGISTER_INTEGER);
}

// The stack and the ELF file's variables are plain memory.
static bool may_be_device(const struct missing_effect *missing)
{
    const struct pair *pair = missing->pair;
    if (operands_include_sp(pair, (size_t)(missing->queue - pair->queues), missing->record))
        return false;
    const struct run *run = missing->queue->side->run;
    struct variable found;
    return !run->program ||
           !program_variable_at(run->program, missing->effect->address, &found,
                                &(struct error){0}) ||
           !found.name || strcmp(found.name, "tohost") == 0 || strcmp(found.name, "fromhost") == 0;
}

static bool access_is_missed(const struct missing_effect *missing)
{
    const struct diff_event *access = missing->effect;
    const struct side *side = missing->other->side;
    const struct completeness *shows = &side->facts->shows;
    bool is_shown = (access->kind == EVENT_LOAD ? shows->loads : shows->stores) == SHOWS_ALL ||
                    missing->pair->shared_accesses >> access->kind & 1;
    if (!(side->facts->supplies & CONTENT_MEMORY) || !is_shown)
        return false;
    bool is_explicit = missing->operands->has_only_explicit_effects;
    if (is_explicit && pair_has_one_dialect(missing->pair))
        return true;
    if (side->facts->habits.omits_device_accesses && may_be_device(missing))
        return false;
    if (access->kind == EVENT_LOAD)
        return ((is_explicit && shows->loads == SHOWS_ALL) || is_load_of_integer(missing)) &&
               is_ordinary(missing);
    // A store of no known size may only be cache maintenance.
    return (is_explicit || access->size > 0 || missing->pair->has_one_format) &&
           is_ordinary(missing);
}

// A trace that has an instruction's effects on further lines may end before those.
static bool may_have_been_cut(const struct missing_effect *missing)
{
    const struct hart_queue *queue = missing->other;
    if (missing->other_record.end < queue->events.items + queue->events.count)
        return false;
    const struct diff_event *before = hart_queue_latest(queue);
    bool lacks_commit =
        before && before->privilege && !missing->other_record.instruction->privilege;
    return queue->side->facts->shows.register_writes != SHOWS_ALL || lacks_commit ||
           queue->side->facts->habits.has_late_results;
}

static enum judgement judge(const struct missing_effect *missing)
{
    unsigned flags = missing->record.instruction->flags | missing->other_record.instruction->flags;
    if (flags & IS_UNRETIRED || missing->effect->flags & IS_WORKED_OUT ||
        may_have_been_cut(missing))
        return JUDGED_UNCHECKED;
    if (missing->other->has_dumped || hart_queue_has_dump(missing->other, missing->other_record))
        return judge_between_dumps(missing);
    if (missing->effect->kind == EVENT_REGISTER_WRITE)
        return judge_write(missing);
    return access_is_missed(missing) ? JUDGED_MISSED : JUDGED_UNCHECKED;
}

static enum unchecked unchecked_kind_of(const struct diff_event *effect)
{
    if (diff_event_is_access(effect))
        return effect->kind == EVENT_LOAD ? UNCHECKED_LOAD : UNCHECKED_STORE;
    if (effect->offset > 0)
        return UNCHECKED_UPPER_BYTES;
    return effect->register_id >= REGISTER_FLAGS ? UNCHECKED_CONTROL_REGISTER : UNCHECKED_REGISTER;
}

bool missing_effect_agrees(struct pair *pair, const struct record records[2], size_t side,
                           const struct diff_event *effect)
{
    const struct diff_event *own = records[side].instruction, *theirs = records[!side].instruction;
    struct missing_effect missing = {
        .pair = pair,
        .effect = effect,
        .queue = &pair->queues[side],
        .other = &pair->queues[!side],
        .record = records[side],
        .other_record = records[!side],
        .operands = isa_operands(pair->queues[!side].side->isa),
        .word = own->flags & HAS_OPCODE      ? own
                : theirs->flags & HAS_OPCODE ? theirs
                                             : NULL,
    };
    enum judgement judgement = judge(&missing);
    if (judgement == JUDGED_MISSED)
        return values_disagree(pair, diff_event_is_access(effect) ? FIELD_ADDRESS : FIELD_REGISTER,
                               side == 0 ? effect : NULL, side == 0 ? NULL : effect);
    return judgement == JUDGED_AGREED || pair_leave_unchecked(pair, unchecked_kind_of(effect));
}
