// What the text and the binary form of Renode's execution trace share.
//
// Both give an instruction, and then what the tracer was told to track. Those events have no PC
// until renode_resolve gives them their instruction's.
#pragma once

#include "trace/format.h"

// Kinds of events that renode_resolve replaces.
enum {
    RENODE_VALUE_AFTER = EVENT_FIRST_SCRATCH, // a register after the instruction, changed or not
    RENODE_UNDECODED,                         // the rest of the block from `pc` on is missing
    // An atomic operation's registers, with the first's value in `time`, the address's in
    // `address` and the operand's in `cycle`; and what memory holds, in `value`.
    RENODE_ATOMIC_BEFORE,
    RENODE_ATOMIC_AFTER,
};

// The start of each form's state. A zeroed one is ready for use.
struct renode {
    struct event instruction; // the latest, without text
    uint64_t count;           // of instructions
    bool was_undecoded, has_accesses;
    struct event atomic; // RENODE_ATOMIC_BEFORE of the latest instruction

    // By id: what each register held before the instruction of that count.
    struct renode_register {
        uint64_t value, count;
    } registers[2 * REGISTER_CONTROL];
};

// Cortex-M "runs" an EXC_RETURN value when it leaves a handler.
static inline bool renode_is_exception_return(enum isa isa, uint64_t pc)
{
    return isa == ISA_ARM && pc >= 0xffffff80;
}

static inline void renode_add_access(const struct reader *reader, struct batch *batch,
                                     bool is_store, uint64_t address, const uint64_t *value)
{
    if (!(reader->needs & CONTENT_MEMORY))
        return;
    struct event *added = batch_add_kind(batch, is_store ? EVENT_STORE : EVENT_LOAD,
                                         HAS_ADDRESS | (value ? HAS_VALUE : 0));
    added->address = address;
    added->value = value ? *value : 0;
}

// `names` are such as "SP / R13". A register that the instruction set does not name is left out.
// `size` is 0 if the trace does not tell.
void renode_add_register(const struct reader *reader, struct batch *batch, struct text names,
                         unsigned size, uint64_t value, bool is_before);

void renode_add_vector_setting(const struct reader *reader, struct batch *batch, uint64_t length,
                               uint64_t type);

// `values` are those of rd, rs1, rs2 and memory.
void renode_add_atomic(struct batch *batch, bool is_before, const uint64_t values[static 4]);

bool renode_resolve(struct reader *reader, struct batch *batch, struct error *error);
