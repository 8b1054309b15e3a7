// Instruction sets. Each has a descriptor, `struct isa_info`, in a file of this folder, and a line
// in list.h. Code outside isa/ and formats/ never names one: it asks for a property, as in
// `isa_info(isa)->has_zero_register`.
#pragma once

#include "base/cursor.h"
#include "base/text.h"
#include "isa/list.h"

#define ISA_ID(NAME, name) ISA_##NAME,
enum isa {
    ISA_UNKNOWN,
    ISA_LIST(ISA_ID) ISA_COUNT
};
#undef ISA_ID

// A register's id is a bank plus the number that the encoding gives it: x86's esp is
// REGISTER_INTEGER + 4, AArch64's sp is REGISTER_INTEGER + 31, mtvec is REGISTER_CONTROL + 0x305.
enum {
    REGISTER_INTEGER = 0,
    REGISTER_FLOAT = 0x100,
    REGISTER_VECTOR = 0x200,
    REGISTER_FLAGS = 0x300, // eflags, CPSR, xPSR
    REGISTER_CONTROL = 0x1000,
};

enum isa_byte_order {
    ISA_EITHER_ENDIAN,
    ISA_LITTLE_ENDIAN,
    ISA_BIG_ENDIAN,
};

struct instruction;     // instruction.h
struct register_family; // registers.h
struct isa_accesses;    // accesses.h
struct isa_operands;    // operands.h
struct isa_gdb;         // tools.h
struct isa_objdump;     // tools.h

// A procedure linkage table: a header, then a stub for each function of another library.
struct isa_plt_layout {
    const char *section;
    unsigned header_size, stub_size;
};

// What is particular to the ELF files of an instruction set.
struct isa_elf {
    uint16_t machines[2];     // the values of e_machine
    uint8_t word_size;        // 4 or 8 if only one ELF class is this instruction set, else 0
    uint32_t undecoded_flags; // bits of e_flags that announce an encoding which `decode` lacks

    uint32_t plt_relocation;              // the type that fills a stub's pointer: R_*_JUMP_SLOT
    struct isa_plt_layout plt_layouts[2]; // the first that explains the section's size is taken

    // How the mapping symbols begin that start Thumb code ("$t") and other code ("$a").
    const char *thumb_mark, *non_thumb_mark;
    // Whether nm leaves the symbol out unless it is given --special-syms.
    bool (*is_special_symbol)(struct text name);
    // Functions that a compiler or linker puts between a caller and its callee: how their names
    // begin, and how those end that begin with "__".
    const char *const *stub_prefixes, *const *stub_suffixes;
};

// Only `name` and `word_size` are required, and `elf.machines` for ELF files to use it. What is
// left out is not known, or is false. A list of strings ends with NULL.
struct isa_info {
    const char *name;               // for messages
    uint8_t word_size;              // of an address and an integer register, in bytes
    enum isa_byte_order byte_order; // set it where the decoder or objdump depends on it
    struct isa_elf elf;
    // The 32-bit sibling, whose logs look like this set's when they extend the sign of their PCs.
    enum isa narrow_sibling;

    // Decodes the first instruction of `bytes`, which lie at `address` and are in memory's order.
    // They may end too soon: it is enough to read zeros there and give the length.
    struct instruction (*decode)(struct text bytes, uint64_t address, bool thumb);
    // Whether the instruction 4 bytes before a jump makes a call of it, as "mov lr, pc" does.
    bool (*sets_return_address)(struct text bytes, bool thumb);
    // Words that assembly text puts before a mnemonic, such as "rep".
    const char *const *mnemonic_prefixes;

    bool has_thumb_state;          // a second encoding, which bit 0 of a code pointer selects
    bool has_literal_pools;        // constants lie between the instructions of a function
    bool has_any_length;           // an instruction may start at any byte, as on x86
    bool may_offload;              // a core may hand instructions to a coprocessor
    bool any_jump_may_return;      // compilers return with jumps that are not decoded as returns
    bool handlers_return_normally; // a trap handler may end in an ordinary return (Cortex-M)
    bool has_standard_trap_causes; // all simulators give a cause the same number

    const struct register_family *registers; // their names
    uint16_t stack_pointer;                  // its id
    uint8_t first_argument, argument_count;  // the integer registers that a call's arguments go in
    bool has_zero_register;                  // integer register 0 always reads as 0
    bool has_flags;                          // conditional instructions read REGISTER_FLAGS
    bool has_bank_suffixes;                  // traces write names such as "r13_svc" or "SP_EL1"
    // The 32 singles from REGISTER_FLOAT on are halves of the doubles that follow them, and the
    // vector registers are pairs of those doubles.
    bool has_overlapping_floats;

    const struct isa_operands *operands; // for `diff`
    const struct isa_accesses *accesses; // for traces that dump registers but show no accesses
    const struct isa_gdb *gdb;           // without it, a run cannot be replayed
    const struct isa_objdump *objdump;   // without it, only the host's objdump is tried
};

#define ISA_DECLARE(NAME, name) extern const struct isa_info isa_##name;
ISA_LIST(ISA_DECLARE)
#undef ISA_DECLARE

extern const struct isa_info *const isa_infos[ISA_COUNT];

// ISA_UNKNOWN has a descriptor too, with words of 8 bytes and no decoder.
static inline const struct isa_info *isa_info(enum isa isa)
{
    return isa_infos[isa];
}

static inline unsigned isa_word_size(enum isa isa)
{
    return isa_info(isa)->word_size;
}

// For the readers of formats/ alone.
static inline bool isa_is_riscv(enum isa isa)
{
    return isa == ISA_RISCV32 || isa == ISA_RISCV64;
}

// From an ELF header's machine, class and byte order. ISA_UNKNOWN if no descriptor claims it.
enum isa isa_of_elf(uint16_t machine, unsigned word_size, bool big_endian);

// Whether any instruction set has stubs of this name, such as "__riscv_save_4".
bool isa_is_stub_name(struct text name);
