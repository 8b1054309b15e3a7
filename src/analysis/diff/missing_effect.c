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

static bool write_is_missed(const struct missing_effect *missing)
{
    const struct diff_event *write = missing->effect;
    const struct side *side = missing->other->side;
    if (!(side->facts->supplies & CONTENT_REGISTERS) || write->register_id >= REGISTER_VECTOR)
        return false;
    struct writer held = hart_queue_writer(missing->other, write->register_id);
    bool is_integer = write->register_id < REGISTER_FLOAT;
    if (side->facts->shows.register_writes == SHOWS_ALL && (is_integer || held.index > 0) &&
        (class_of(missing) == OPCODE_SCALAR || class_of(missing) == OPCODE_ATOMIC))
        return true;
    // Other traces may show only the registers that change, or only those that were asked for.
    bool is_alike =
        missing->operands->has_only_explicit_effects && pair_has_one_format(missing->pair);
    if (!(held.flags & HAS_VALUE))
        return is_alike && side->facts->supplies == missing->queue->side->facts->supplies;
    if (!(write->flags & HAS_VALUE) || low_bytes(held.value ^ write->value, write->size) == 0)
        return false;
    return is_alike || (is_integer && !may_be_banked(missing) && is_ordinary(missing));
}

// Simulators differ in how they split a wide or misaligned access.
static bool may_be_part_of_another(const struct missing_effect *missing)
{
    const struct diff_event *access = missing->effect;
    struct record record = missing->other_record;
    for (const struct diff_event *each = record.instruction + 1; each < record.end; each++) {
        if (each->kind == access->kind &&
            (!(each->flags & access->flags & HAS_ADDRESS) || each->size == 0 ||
             access->address - each->address < each->size ||
             each->address - access->address < access->size))
            return true;
    }
    return false;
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

static bool access_is_missed(const struct missing_effect *missing)
{
    const struct diff_event *access = missing->effect;
    const struct side *side = missing->other->side;
    const struct completeness *shows = &side->facts->shows;
    bool is_shown = (access->kind == EVENT_LOAD ? shows->loads : shows->stores) == SHOWS_ALL ||
                    missing->pair->shared_accesses >> access->kind & 1;
    if (!(side->facts->supplies & CONTENT_MEMORY) || !is_shown || may_be_part_of_another(missing))
        return false;
    if (access->kind == EVENT_LOAD)
        return is_load_of_integer(missing) && is_ordinary(missing);
    bool is_explicit = missing->operands->has_only_explicit_effects;
    if (pair_has_one_format(missing->pair))
        return is_explicit ? class_of(missing) != OPCODE_ATOMIC : is_ordinary(missing);
    // A store of no known size may only be cache maintenance.
    return (is_explicit || access->size > 0) && is_ordinary(missing);
}

bool missing_effect_is_difference(const struct pair *pair, const struct record records[2],
                                  size_t side, const struct diff_event *effect)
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
    bool may_be_cut =
        records[!side].end == missing.other->events.items + missing.other->events.count;
    // In a loop, what a coprocessor does late may have been put with the wrong round.
    bool may_be_misplaced = missing.queue->side->facts->habits.has_late_results &&
                            effect->kind == EVENT_REGISTER_WRITE &&
                            effect->register_id >= REGISTER_FLOAT;
    // Between two dumps effects can only be worked out, and not always. The next dump will tell.
    bool is_dumping =
        missing.other->has_dumped || hart_queue_has_dump(missing.other, records[!side]);
    if ((own->flags | theirs->flags) & IS_UNRETIRED || may_be_cut || may_be_misplaced || is_dumping)
        return false;
    if (effect->kind == EVENT_REGISTER_WRITE)
        return write_is_missed(&missing);
    return diff_event_is_access(effect) && access_is_missed(&missing);
}
