// Which registers an instruction reads and writes, and whether traces agree on its effects.
#pragma once

#include "isa/isa.h"

enum {
    OPERANDS_MAX = 16
};

// Register ids, each once.
struct operand_list {
    uint32_t ids[OPERANDS_MAX];
    size_t count;
};

// Does nothing if the list has the register, or is full.
void operand_list_add(struct operand_list *list, uint32_t id);

// How far simulators agree on the way to show an instruction's effects.
enum opcode_class {
    OPCODE_UNCLASSIFIED,
    OPCODE_SCALAR,  // of a standard extension, with at most one result and one access: they agree
    OPCODE_ATOMIC,  // they agree on its result, but not on its accesses
    OPCODE_UNUSUAL, // a vector, custom or system instruction: they differ
};

// Any member may be left out. `word_size` is the descriptor's, so that two can share a function.
struct isa_operands {
    // Adds the registers that the instruction reads. Without it, the assembly text is searched.
    void (*sources)(uint32_t opcode, unsigned word_size, struct operand_list *list);
    // The register that receives the result; the zero register if none does.
    unsigned (*destination)(uint32_t opcode, unsigned word_size);
    enum opcode_class (*classify)(uint32_t opcode, unsigned word_size);
    // For short opcodes that some cores log as the long ones that they expand to.
    bool (*is_compressed)(uint32_t opcode);

    // Whether an instruction that writes the first register in its text does not read it too.
    bool (*only_writes_first)(struct text assembly);
    // `is_offloadable` of instruction.h, for a trace that has the text but no opcode.
    bool (*names_offloadable)(struct text assembly);

    // Whether the register counts cycles, time or events, and so differs from run to run.
    bool (*is_counter)(uint32_t id);
    // Whether a write may only be a change of mode that brought another copy of the register into
    // view. `with_sp` tells that the same instruction is shown writing the stack pointer.
    bool (*may_be_banked)(uint32_t id, bool with_sp);
    // Whether two values that a return from a trap wrote to the register differ only as they must
    // between a core that has lower privilege levels and one that has none.
    bool (*differ_by_levels)(uint32_t opcode, uint32_t id, uint64_t a, uint64_t b);

    // Traces show for an instruction only what its opcode says: a trap saves no registers on the
    // stack, and cache maintenance is not shown as a store.
    bool has_only_explicit_effects;
};

// Never NULL.
static inline const struct isa_operands *isa_operands(enum isa isa)
{
    static const struct isa_operands none;
    return isa_info(isa)->operands ? isa_info(isa)->operands : &none;
}

static inline bool operands_is_counter(enum isa isa, uint32_t id)
{
    return isa_operands(isa)->is_counter && isa_operands(isa)->is_counter(id);
}

// Whether two different opcodes may be one instruction, logged once compressed and once expanded.
static inline bool opcodes_differ_in_compression(enum isa isa, uint32_t a, uint32_t b)
{
    bool (*is_compressed)(uint32_t) = isa_operands(isa)->is_compressed;
    return is_compressed && is_compressed(a) != is_compressed(b);
}

// An `only_writes_first` for assembly languages in which every source is spelled out.
bool operands_always_write_first(struct text assembly);
