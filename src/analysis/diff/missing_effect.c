// An effect that only one run has is a difference if the other trace would have shown it. But many
// leave some out by design: registers that keep their value, what a trap stacks, all of memory.
#include "analysis/diff/pair.h"
#include "isa/registers.h"
#include "isa/riscv_opcode.h"

// One side lacks an effect that the other has.
struct missing_effect {
    const struct pair *pair;
    const struct diff_event *effect;
    const struct hart_queue *queue, *other; // `other` lacks it
    struct record record, other_record;
    const struct diff_event *word; // the instruction of a side that has its opcode, or NULL
};

static struct riscv_access access_of(const struct missing_effect *missing)
{
    return riscv_access_of(missing->word->opcode, side_register_size(missing->other->side));
}

static bool is_standard_scalar(const struct missing_effect *missing)
{
    enum {
        CUSTOM = 0x0b,        // and 0x2b
        FIRST_UNUSUAL = 0x57, // vectors; beyond them only what is named here is standard
        BRANCH = 0x63,
        JALR = 0x67,
        JAL = 0x6f,
        SYSTEM = 0x73,
    };
    if (!missing->word || access_of(missing).is_multiple)
        return false;
    uint32_t opcode = missing->word->opcode, major = opcode & 0x7f;
    if (riscv_is_compressed(opcode))
        return true;
    if (major == SYSTEM)
        return opcode >> 12 & 3; // an access to a control register
    return major < FIRST_UNUSUAL ? (major & ~0x20U) != CUSTOM
                                 : major == BRANCH || major == JALR || major == JAL;
}

// Elsewhere than on RISC-V, what an exception or its return does to registers and the stack is
// shown with the instruction before it, or not at all. So is the zeroing of a cache line.
static bool is_plain_in_line(const struct missing_effect *missing)
{
    const uint32_t aarch64_system = 0xd5000000, its_mask = 0xffc00000;
    const struct hart_queue *queue = missing->queue;
    struct diff_event *instruction = missing->record.instruction,
                      *next = hart_queue_after(queue, instruction);
    uint8_t kind = hart_queue_decode(queue, instruction).kind;
    if (queue->side->isa == ISA_AARCH64 && missing->word &&
        (missing->word->opcode & its_mask) == aarch64_system)
        return false;
    return (kind == INSTRUCTION_PLAIN || kind == INSTRUCTION_UNKNOWN) && next &&
           hart_queue_follows(queue, instruction, next);
}

static bool is_atomic(const struct missing_effect *missing)
{
    const uint32_t amo = 0x2f;
    return missing->word && (missing->word->opcode & 0x7f) == amo;
}

// Whether every simulator tells the instruction's effects in the same way.
static bool is_ordinary(const struct missing_effect *missing)
{
    if (!side_is_riscv(missing->other->side))
        return is_plain_in_line(missing);
    return is_standard_scalar(missing) && !is_atomic(missing) &&
           !(missing->other_record.instruction->flags & IS_BESIDE_CORE);
}

static bool is_complete_for(const struct missing_effect *missing, unsigned content)
{
    return missing->other->side->facts->format->is_complete_for & content;
}

// A change of mode on Arm brings other registers into view, which some traces show as writes.
static bool may_be_banked(const struct missing_effect *missing)
{
    const uint32_t first_banked = REGISTER_INTEGER + 8;
    enum isa isa = missing->other->side->isa;
    uint32_t id = missing->effect->register_id, sp = register_stack_pointer(isa);
    if (isa == ISA_ARM)
        return id >= first_banked && record_write(missing->record, sp);
    return isa == ISA_AARCH64 && id == sp;
}

static bool write_is_missed(const struct missing_effect *missing)
{
    const struct diff_event *write = missing->effect;
    const struct side *side = missing->other->side;
    if (!(side->facts->supplies & CONTENT_REGISTERS) || write->register_id >= REGISTER_VECTOR)
        return false;
    struct writer held = hart_queue_writer(missing->other, write->register_id);
    bool is_integer = write->register_id < REGISTER_FLOAT;
    if (is_complete_for(missing, CONTENT_REGISTERS) && (is_integer || held.index > 0) &&
        is_standard_scalar(missing))
        return true;
    // The rest may show only the registers that change, or only those that were asked for.
    bool is_alike = side_is_riscv(side) && pair_has_one_format(missing->pair);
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
    const struct side *side = missing->other->side;
    if (!side_is_riscv(side) || !missing->word)
        return false;
    unsigned destination = riscv_destination(missing->word->opcode, side_register_size(side));
    return destination != RISCV_ZERO && destination < REGISTER_FLOAT;
}

static bool access_is_missed(const struct missing_effect *missing)
{
    const struct diff_event *access = missing->effect;
    const struct side *side = missing->other->side;
    bool is_shown = is_complete_for(missing, CONTENT_MEMORY) ||
                    missing->pair->shared_accesses >> access->kind & 1;
    if (!(side->facts->supplies & CONTENT_MEMORY) || !is_shown || may_be_part_of_another(missing))
        return false;
    if (access->kind == EVENT_LOAD)
        return is_load_of_integer(missing) && is_ordinary(missing);
    // Outside RISC-V, a store of no known size may be mere maintenance of a cache.
    if (pair_has_one_format(missing->pair))
        return side_is_riscv(side) ? !is_atomic(missing) : is_ordinary(missing);
    return (side_is_riscv(side) || access->size > 0) && is_ordinary(missing);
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
        .word = own->flags & HAS_OPCODE      ? own
                : theirs->flags & HAS_OPCODE ? theirs
                                             : NULL,
    };
    bool may_be_cut =
        records[!side].end == missing.other->events.items + missing.other->events.count;
    // In a loop, what a coprocessor does late may have been put with the wrong round.
    bool may_be_misplaced = effect->flags & IS_LATE &&
                            (diff_event_is_access(effect) || effect->register_id >= REGISTER_FLOAT);
    // Between two dumps effects can only be worked out, and not always. The next dump will tell.
    bool is_dumping = missing.other->has_dumped || record_has_dump(records[!side]);
    if ((own->flags | theirs->flags) & IS_UNRETIRED || may_be_cut || may_be_misplaced || is_dumping)
        return false;
    if (effect->kind == EVENT_REGISTER_WRITE)
        return write_is_missed(&missing);
    return diff_event_is_access(effect) && access_is_missed(&missing);
}
