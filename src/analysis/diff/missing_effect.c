// An effect that only one run has is a difference if the other trace would have shown it. But many
// leave some out by design: registers that keep their value, what a trap stacks, all of memory.
#include "analysis/diff/pair.h"
#include "isa/registers.h"
#include "isa/riscv_opcode.h"

// One side lacks an effect that the other has.
struct absence {
    const struct pair *pair;
    const struct fact *effect;
    const struct lane *lane, *other; // `other` lacks it
    struct record record, other_record;
    const struct fact *word; // the instruction of a side that has its opcode, or NULL
};

static struct riscv_access access_of(const struct absence *absence)
{
    return riscv_access_of(absence->word->opcode, side_register_size(absence->other->side));
}

static bool is_standard_scalar(const struct absence *absence)
{
    enum {
        CUSTOM = 0x0b,        // and 0x2b
        FIRST_UNUSUAL = 0x57, // vectors; beyond them only what is named here is standard
        BRANCH = 0x63,
        JALR = 0x67,
        JAL = 0x6f,
        SYSTEM = 0x73,
    };
    if (!absence->word || access_of(absence).is_multiple)
        return false;
    uint32_t opcode = absence->word->opcode, major = opcode & 0x7f;
    if (riscv_is_compressed(opcode))
        return true;
    if (major == SYSTEM)
        return opcode >> 12 & 3; // an access to a control register
    return major < FIRST_UNUSUAL ? (major & ~0x20U) != CUSTOM
                                 : major == BRANCH || major == JALR || major == JAL;
}

// Elsewhere than on RISC-V, what an exception or its return does to registers and the stack is
// shown with the instruction before it, or not at all. So is the zeroing of a cache line.
static bool is_plain_in_line(const struct absence *absence)
{
    const uint32_t aarch64_system = 0xd5000000, its_mask = 0xffc00000;
    const struct lane *lane = absence->lane;
    struct fact *instruction = absence->record.instruction, *next = lane_after(lane, instruction);
    uint8_t kind = lane_decode(lane, instruction).kind;
    if (lane->side->isa == ISA_AARCH64 && absence->word &&
        (absence->word->opcode & its_mask) == aarch64_system)
        return false;
    return (kind == INSTRUCTION_PLAIN || kind == INSTRUCTION_UNKNOWN) && next &&
           lane_follows(lane, instruction, next);
}

static bool is_atomic(const struct absence *absence)
{
    const uint32_t amo = 0x2f;
    return absence->word && (absence->word->opcode & 0x7f) == amo;
}

// Whether every simulator tells the instruction's effects in the same way.
static bool is_ordinary(const struct absence *absence)
{
    if (!side_is_riscv(absence->other->side))
        return is_plain_in_line(absence);
    return is_standard_scalar(absence) && !is_atomic(absence) &&
           !(absence->other_record.instruction->flags & IS_BESIDE_CORE);
}

static bool is_complete_for(const struct absence *absence, unsigned content)
{
    return absence->other->side->facts->format->is_complete_for & content;
}

// A change of mode on Arm brings other registers into view, which some traces show as writes.
static bool may_be_banked(const struct absence *absence)
{
    const uint32_t first_banked = REGISTER_INTEGER + 8;
    enum isa isa = absence->other->side->isa;
    uint32_t id = absence->effect->register_id, sp = register_stack_pointer(isa);
    if (isa == ISA_ARM)
        return id >= first_banked && record_write(absence->record, sp);
    return isa == ISA_AARCH64 && id == sp;
}

static bool write_is_missed(const struct absence *absence)
{
    const struct fact *write = absence->effect;
    const struct side *side = absence->other->side;
    if (!(side->facts->supplies & CONTENT_REGISTERS) || write->register_id >= REGISTER_VECTOR)
        return false;
    struct writer held = lane_writer(absence->other, write->register_id);
    bool is_integer = write->register_id < REGISTER_FLOAT;
    if (is_complete_for(absence, CONTENT_REGISTERS) && (is_integer || held.index > 0) &&
        is_standard_scalar(absence))
        return true;
    // The rest may show only the registers that change, or only those that were asked for.
    bool is_alike = side_is_riscv(side) && pair_has_one_format(absence->pair);
    if (!(held.flags & HAS_VALUE))
        return is_alike && side->facts->supplies == absence->lane->side->facts->supplies;
    if (!(write->flags & HAS_VALUE) || low_bytes(held.value ^ write->value, write->size) == 0)
        return false;
    return is_alike || (is_integer && !may_be_banked(absence) && is_ordinary(absence));
}

// Simulators differ in how they split a wide or misaligned access.
static bool may_be_part_of_another(const struct absence *absence)
{
    const struct fact *access = absence->effect;
    struct record record = absence->other_record;
    for (const struct fact *each = record.instruction + 1; each < record.end; each++) {
        if (each->kind == access->kind &&
            (!(each->flags & access->flags & HAS_ADDRESS) || each->size == 0 ||
             access->address - each->address < each->size ||
             each->address - access->address < access->size))
            return true;
    }
    return false;
}

// Valgrind drops a load that nothing uses, and CVA6's commit log those of floats and into x0.
static bool is_load_of_integer(const struct absence *absence)
{
    const struct side *side = absence->other->side;
    if (!side_is_riscv(side) || !absence->word)
        return false;
    unsigned destination = riscv_destination(absence->word->opcode, side_register_size(side));
    return destination != RISCV_ZERO && destination < REGISTER_FLOAT;
}

static bool access_is_missed(const struct absence *absence)
{
    const struct fact *access = absence->effect;
    const struct side *side = absence->other->side;
    bool is_shown = is_complete_for(absence, CONTENT_MEMORY) ||
                    absence->pair->shared_accesses >> access->kind & 1;
    if (!(side->facts->supplies & CONTENT_MEMORY) || !is_shown || may_be_part_of_another(absence))
        return false;
    if (access->kind == EVENT_LOAD)
        return is_load_of_integer(absence) && is_ordinary(absence);
    // Outside RISC-V, a store of no known size may be mere maintenance of a cache.
    if (pair_has_one_format(absence->pair))
        return side_is_riscv(side) ? !is_atomic(absence) : is_ordinary(absence);
    return (side_is_riscv(side) || access->size > 0) && is_ordinary(absence);
}

bool absence_is_difference(const struct pair *pair, const struct record records[2], size_t side,
                           const struct fact *effect)
{
    const struct fact *own = records[side].instruction, *theirs = records[!side].instruction;
    struct absence absence = {
        .pair = pair,
        .effect = effect,
        .lane = &pair->lanes[side],
        .other = &pair->lanes[!side],
        .record = records[side],
        .other_record = records[!side],
        .word = own->flags & HAS_OPCODE      ? own
                : theirs->flags & HAS_OPCODE ? theirs
                                             : NULL,
    };
    bool may_be_cut = records[!side].end == absence.other->facts.items + absence.other->facts.count;
    // In a loop, what a coprocessor does late may have been put with the wrong round.
    bool may_be_misplaced = effect->flags & IS_LATE &&
                            (fact_is_access(effect) || effect->register_id >= REGISTER_FLOAT);
    // Between two dumps effects can only be worked out, and not always. The next dump will tell.
    bool is_dumping = absence.other->has_dumped || record_has_dump(records[!side]);
    if ((own->flags | theirs->flags) & IS_UNRETIRED || may_be_cut || may_be_misplaced || is_dumping)
        return false;
    if (effect->kind == EVENT_REGISTER_WRITE)
        return write_is_missed(&absence);
    return fact_is_access(effect) && access_is_missed(&absence);
}
