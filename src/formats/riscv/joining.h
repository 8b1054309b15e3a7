// Joins the lines of a log that spreads an instruction's effects over several: those of Whisper,
// VeeR, Sail and riscvOVPsim. An instruction and all up to the next is a *record*.
//
// Parsing adds effects with no hart, PC or clock. Joining, which is the format's `resolve`:
// - gives each effect those of its instruction, also a result that comes late;
// - finds traps, from a trap event or from the writes to mepc and mcause, and marks the instruction
//   that took one;
// - works out the accesses that the log leaves out, and turns physical addresses into virtual ones.
#pragma once

#include "formats/riscv/events.h"

// For an instruction's `scratch_mark`.
enum {
    // Further lines may repeat the instruction, with the same number in `time`, for more effects.
    JOINING_IS_NUMBERED = 1 << 0,
    // A trap came first. The line is only text, and the effects are the trap's.
    JOINING_DID_NOT_RUN = 1 << 1,
    // As a record's first line it is a trap's, and has lost its end.
    JOINING_CANNOT_STAND_ALONE = 1 << 2,
};

enum {
    // Ends the record: the effects that follow are a trap's, which came between two instructions.
    JOINING_BETWEEN = EVENT_FIRST_SCRATCH,
    // A flag for an effect that each line of a numbered instruction repeats.
    JOINING_IS_REPEATED = IS_ASIDE,
};

struct joining_rules {
    enum inferred_accesses {
        INFERS_NOTHING,
        INFERS_LOADS,
        INFERS_LOADS_AND_STORES,
    } infers;
    bool shows_only_changes; // a register that is written with its own value has no line
    bool omits_traps;        // so an access that a handler follows may have faulted
    bool has_physical_loads, has_physical_stores;
    size_t own_size; // of the format's own state
};

// For `open`; it sets `reader->state`. The other two are the format's `close` and `resolve`.
bool joining_open(struct reader *reader, struct joining_rules rules, struct error *error);
void joining_close(struct reader *reader);
bool joining_resolve(struct reader *reader, struct batch *batch, struct error *error);

// The format's own state, which starts zeroed.
void *joining_own(const struct reader *reader);

// The exception PC, cause and value of any privilege level.
static inline bool riscv_is_trap_register(unsigned id)
{
    unsigned level = (id - REGISTER_CONTROL) >> 8;
    return (level < 4 || level == 7) && (id & 0xff) - 0x41 < 3;
}

// Joining itself needs some registers that the view does not.
static inline bool joining_needs_register(const struct reader *reader, unsigned id)
{
    return id != RISCV_ZERO && (reader->needs & (CONTENT_REGISTERS | CONTENT_MEMORY) ||
                                (id == RISCV_SP && reader->needs & CONTENT_STACK_POINTER) ||
                                riscv_is_trap_register(id));
}

// Adds an instruction. `assembly` may have blanks around it.
static inline struct event *joining_add_instruction(const struct reader *reader,
                                                    struct batch *batch, struct text line,
                                                    uint64_t pc, uint64_t opcode,
                                                    struct text assembly)
{
    struct event *added = batch_add_text(batch, line);
    riscv_set_instruction(added, reader, pc, opcode);
    if (reader->needs & (CONTENT_ASSEMBLY | CONTENT_TEXT | CONTENT_MEMORY))
        added->assembly = span_of(line, text_trim(assembly));
    return added;
}

// The slow half of joining_set_value: X and Z digits, and more than 64 bits.
bool joining_set_unusual_value(struct batch *batch, struct event *effect, struct text digits);

// `digits` are hex with no prefix, from a padded block. False if they are no number.
static inline bool joining_set_value(struct batch *batch, struct event *effect, struct text digits)
{
    uint64_t value;
    if (digits.length > 16 || !field_hex(digits, &value))
        return joining_set_unusual_value(batch, effect, digits);
    effect->flags |= HAS_VALUE;
    effect->value = low_bytes(value, effect->size);
    return true;
}

// Adds a register, if it is needed. A float or vector is as wide as its digits. False if those are
// no number; the line must then be rejected.
static inline bool joining_add_register(const struct reader *reader, struct batch *batch,
                                        enum event_kind kind, unsigned id, struct text digits)
{
    if (!joining_needs_register(reader, id))
        return true;
    bool is_integer = id < REGISTER_FLOAT || id >= REGISTER_CONTROL;
    size_t size = is_integer ? riscv_register_size(reader) : (digits.length + 1) / 2;
    struct event *added = batch_add_kind(batch, kind, 0);
    added->register_id = id;
    added->size = size <= UINT8_MAX ? (uint8_t)size : 0;
    return (!is_integer || digits.length <= 16) && joining_set_value(batch, added, digits);
}

// Likewise for an access. `digits` is empty if the line has no value.
static inline bool joining_add_access(const struct reader *reader, struct batch *batch,
                                      enum event_kind kind, size_t size, uint64_t address,
                                      struct text digits)
{
    if (!(reader->needs & CONTENT_MEMORY))
        return true;
    struct event *added = batch_add_kind(batch, kind, HAS_ADDRESS);
    added->size = size <= UINT8_MAX ? (uint8_t)size : 0;
    added->address = low_bytes(address, riscv_register_size(reader));
    return digits.length == 0 || joining_set_value(batch, added, digits);
}

// The trap for a value of mcause, whose top bit marks an interrupt on RV32 and on RV64.
struct event joining_trap_of(uint64_t mcause);

// Whether the trap kept an instruction from being fetched, or came before it.
bool joining_trap_is_between(const struct event *trap);
