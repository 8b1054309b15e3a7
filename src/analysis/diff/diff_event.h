// What a comparison keeps of an event. An instruction is followed by its effects.
//
// A value of more than 64 bits becomes several effects of up to 8 bytes each.
#pragma once

#include "trace/event.h"

// An item has the flags of its event up to IS_INFERRED, and then these, by its kind.
enum {
    DIFF_EVENT_FLAGS = 2 * IS_INFERRED - 1,

    FOLLOWS_GAP = IS_INFERRED << 1, // an instruction
    FOLLOWS_RESTART = IS_INFERRED << 2,

    HAS_UNDEFINED_ADDRESS = IS_INFERRED << 1, // an access
    IS_TRUNCATED = IS_INFERRED << 2,          // a value whose upper bytes the reader did not give
    HAS_DIGIT_MASKS = IS_INFERRED << 3,       // a value of which some digits are no numbers

    TRAP_HAS_STATUS = IS_INFERRED << 1,
};

struct diff_event {
    uint32_t kind : 4, size : 8, flags : 20;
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

// The item for a register or an access that has nothing unusual.
static inline struct diff_event diff_event_of_effect(const struct event *effect)
{
    bool is_access = effect->kind >= EVENT_LOAD;
    return (struct diff_event){
        .kind = effect->kind,
        .size = effect->size,
        .flags = effect->flags & (HAS_ADDRESS | HAS_VALUE | IS_LATE | IS_INEXACT | IS_INFERRED),
        .register_id = is_access ? 0 : effect->register_id,
        .address = is_access ? effect->address : 0,
        .value = effect->value,
    };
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
