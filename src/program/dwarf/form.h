// The encodings of attribute values (DWARF 5, section 7.5.6), reduced to what a value means.
#pragma once

#include "base/cursor.h"
#include "program/dwarf/constants.h"

// What the size of a value depends on.
struct encoding {
    uint8_t version, address_size, offset_size;
};

enum value_kind {
    VALUE_CONSTANT, // also a flag, or an offset into a section
    VALUE_BLOCK,    // `number` bytes
    VALUE_ADDRESS,
    VALUE_ADDRESS_INDEX,
    VALUE_ADDRESS_INDEX_AND_OFFSET, // in the high and the low 32 bits
    VALUE_LIST_INDEX,
    VALUE_STRING,
    VALUE_STRING_OFFSET,
    VALUE_STRING_INDEX,
    VALUE_LINE_STRING_OFFSET,
    VALUE_SUPPLEMENT_STRING_OFFSET,
    VALUE_UNIT_REFERENCE,
    VALUE_FILE_REFERENCE,
    VALUE_SUPPLEMENT_REFERENCE,
    VALUE_SIGNATURE,
};

struct value {
    enum value_kind kind;
    uint64_t number;
    const uint8_t *bytes; // of a block or string
};

enum {
    SIZE_OF_LEB = -1,
    SIZE_OF_STRING = -2,
    SIZE_IN_LEB = -3, // a block
    SIZE_IN_BYTE = -4,
    SIZE_IRREGULAR = -5,
    SIZE_UNKNOWN = -6,
};

// The size of a value in bytes, or a negative SIZE_ constant that says how to find it.
int form_size(uint64_t form, struct encoding encoding);

// An unknown form fails the cursor. DW_FORM_implicit_const is the caller's to fill in.
void form_read(struct cursor *cursor, uint64_t form, struct encoding encoding, struct value *value);
