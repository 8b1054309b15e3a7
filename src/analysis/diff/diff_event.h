// What a comparison keeps of an event. An instruction is followed by its effects.
//
// A value of more than 64 bits becomes several effects of up to 8 bytes each.
#pragma once

#include "trace/event.h"

// An item has its event's flags of the low 16 bits. These take the bits that its kind has no use
// for.
enum {
    FOLLOWS_GAP = IS_UNPARSED, // an instruction
    FOLLOWS_RESTART = IS_ASIDE,

    HAS_UNDEFINED_ADDRESS = HAS_PC, // an access
    IS_WORKED_OUT = HAS_OPCODE,     // a register or access that IS_INFERRED
    IS_TRUNCATED = IS_UNPARSED,     // a value whose upper bytes the reader did not give
    HAS_DIGIT_MASKS = IS_ASIDE,     // a value of which some digits are no numbers

    TRAP_HAS_STATUS = HAS_OPCODE,
};

struct diff_event {
    uint8_t kind, size;
    uint16_t flags;
    union {
        uint32_t opcode;
        uint32_t register_id;
        uint32_t status;
    };
    union {
        uint64_t pc; // of an instruction or trap
        uint64_t address;
        uint64_t offset; // of this part of a register, in bytes
    };
    union {
        struct {                 // of an instruction
            uint64_t index : 56; // within its hart, from 1
            uint64_t privilege : 8;
        };
        uint64_t value;
    };
    union {
        uint64_t moment; // of an instruction: its time if it HAS_TIME, else its cycle
        uint64_t fault_address;
        struct { // bit n for hex digit n, which is 0 in `value`
            uint16_t x_digits, z_digits, unwritten_digits;
        };
    };
};

static inline bool diff_event_is_access(const struct diff_event *item)
{
    return item->kind == EVENT_LOAD || item->kind == EVENT_STORE;
}

static inline bool diff_event_is_register(const struct diff_event *item)
{
    return item->kind == EVENT_REGISTER_WRITE || item->kind == EVENT_REGISTER_VALUE;
}

// For a register or an access that has nothing unusual. Copying an item that was just built would
// stall, so it is filled in place.
static inline void diff_event_set_effect(struct diff_event *item, const struct event *effect)
{
    uint64_t is_access = -(uint64_t)(effect->kind >= EVENT_LOAD);
    item->kind = effect->kind;
    item->size = effect->size;
    item->flags = effect->flags & (HAS_ADDRESS | HAS_VALUE | IS_LATE | IS_INEXACT);
    item->register_id = effect->register_id & ~is_access;
    item->address = effect->address & is_access;
    item->value = effect->value;
    item->moment = 0;
}

// How many items diff_event_convert may write.
static inline size_t diff_event_most_parts(const struct event *effect)
{
    return 1 + (effect->flags & HAS_DIGITS ? effect->text_length / 16 : 0);
}

// Converts any effect or trap, and returns how many items that gave. The parts of an access are
// put in the order of their addresses.
size_t diff_event_convert(const struct event *effect, uint64_t address_mask, bool is_big_endian,
                          struct diff_event *items);
