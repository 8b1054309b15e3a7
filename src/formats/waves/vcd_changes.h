// The body of a VCD, cut down to the changes of the wires that are read. It has no state between
// blocks but `struct vcd_place`, so any thread can do it.
#pragma once

#include "formats/waves/wire.h"

#include "base/map.h"

enum {
    VCD_CHANGE = EVENT_FIRST_SCRATCH, // of word `size` of wire number `hart`, to `scratch`
    VCD_TIME,
    VCD_PAUSE,
    VCD_DAMAGE, // `text` is where, and `source_path` why
    VCD_CUT,
    VCD_UNFINISHED, // the block ends in a comment, or before the code for the value in `text`
};

// Which codes are read. A zeroed one is empty.
struct vcd_filter {
    size_t longest_code; // of all signals
    struct map wires;    // by code: the wire's number, width and uses
    // By the last two characters of a line: the uses of the wires that it may change.
    uint8_t uses_by_end[1 << 16];
    // The same more roughly, for vectors: the ASCII characters that are second to last, and last,
    // in any such line. Character 0xHL is bit H of byte L.
    uint8_t ending[2][16];
};

// What a block begins in the middle of; nothing, if it is zeroed.
struct vcd_place {
    bool is_in_comment;
    struct text value; // whose code is next
};

static inline bool vcd_is_space(char c)
{
    return (uint8_t)c <= ' ';
}

struct text vcd_next_word(struct text *text);

// Codes of up to eight characters are their own bytes. Longer ones are hashed.
uint64_t vcd_code_of(struct text word);

// False when memory runs out.
bool vcd_filter_add(struct vcd_filter *filter, const struct wave_wire *wire, size_t number);

// Adds the scratch events of some padded text, for the wires with these uses. Only the last text of
// a file may end within a word.
void vcd_scan(const struct vcd_filter *filter, unsigned uses, struct vcd_place place,
              struct text text, struct batch *batch);
