#include "program/dwarf/form.h"

#include "base/array.h"

enum layout {
    LAYOUT_UNKNOWN,
    LAYOUT_FIXED,
    LAYOUT_ADDRESS,
    LAYOUT_OFFSET,
    LAYOUT_ULEB,
    LAYOUT_SLEB,
    LAYOUT_STRING,
    LAYOUT_ULEB_AND_WORD,
};

// For a block, the layout is that of its length.
struct form {
    uint8_t layout, size, kind;
};

static const struct form forms[] = {
    [DW_FORM_addr] = {LAYOUT_ADDRESS, 0, VALUE_ADDRESS},
    [DW_FORM_addrx] = {LAYOUT_ULEB, 0, VALUE_ADDRESS_INDEX},
    [DW_FORM_addrx1] = {LAYOUT_FIXED, 1, VALUE_ADDRESS_INDEX},
    [DW_FORM_addrx2] = {LAYOUT_FIXED, 2, VALUE_ADDRESS_INDEX},
    [DW_FORM_addrx3] = {LAYOUT_FIXED, 3, VALUE_ADDRESS_INDEX},
    [DW_FORM_addrx4] = {LAYOUT_FIXED, 4, VALUE_ADDRESS_INDEX},
    [DW_FORM_block] = {LAYOUT_ULEB, 0, VALUE_BLOCK},
    [DW_FORM_block1] = {LAYOUT_FIXED, 1, VALUE_BLOCK},
    [DW_FORM_block2] = {LAYOUT_FIXED, 2, VALUE_BLOCK},
    [DW_FORM_block4] = {LAYOUT_FIXED, 4, VALUE_BLOCK},
    [DW_FORM_exprloc] = {LAYOUT_ULEB, 0, VALUE_BLOCK},
    [DW_FORM_data1] = {LAYOUT_FIXED, 1, VALUE_CONSTANT},
    [DW_FORM_data2] = {LAYOUT_FIXED, 2, VALUE_CONSTANT},
    [DW_FORM_data4] = {LAYOUT_FIXED, 4, VALUE_CONSTANT},
    [DW_FORM_data8] = {LAYOUT_FIXED, 8, VALUE_CONSTANT},
    [DW_FORM_data16] = {LAYOUT_FIXED, 16, VALUE_CONSTANT},
    [DW_FORM_sdata] = {LAYOUT_SLEB, 0, VALUE_CONSTANT},
    [DW_FORM_udata] = {LAYOUT_ULEB, 0, VALUE_CONSTANT},
    [DW_FORM_implicit_const] = {LAYOUT_FIXED, 0, VALUE_CONSTANT},
    [DW_FORM_flag] = {LAYOUT_FIXED, 1, VALUE_CONSTANT},
    [DW_FORM_flag_present] = {LAYOUT_FIXED, 0, VALUE_CONSTANT},
    [DW_FORM_sec_offset] = {LAYOUT_OFFSET, 0, VALUE_CONSTANT},
    [DW_FORM_loclistx] = {LAYOUT_ULEB, 0, VALUE_LIST_INDEX},
    [DW_FORM_rnglistx] = {LAYOUT_ULEB, 0, VALUE_LIST_INDEX},
    [DW_FORM_string] = {LAYOUT_STRING, 0, VALUE_STRING},
    [DW_FORM_strp] = {LAYOUT_OFFSET, 0, VALUE_STRING_OFFSET},
    [DW_FORM_line_strp] = {LAYOUT_OFFSET, 0, VALUE_LINE_STRING_OFFSET},
    [DW_FORM_strp_sup] = {LAYOUT_OFFSET, 0, VALUE_SUPPLEMENT_STRING_OFFSET},
    [DW_FORM_strx] = {LAYOUT_ULEB, 0, VALUE_STRING_INDEX},
    [DW_FORM_strx1] = {LAYOUT_FIXED, 1, VALUE_STRING_INDEX},
    [DW_FORM_strx2] = {LAYOUT_FIXED, 2, VALUE_STRING_INDEX},
    [DW_FORM_strx3] = {LAYOUT_FIXED, 3, VALUE_STRING_INDEX},
    [DW_FORM_strx4] = {LAYOUT_FIXED, 4, VALUE_STRING_INDEX},
    [DW_FORM_ref1] = {LAYOUT_FIXED, 1, VALUE_UNIT_REFERENCE},
    [DW_FORM_ref2] = {LAYOUT_FIXED, 2, VALUE_UNIT_REFERENCE},
    [DW_FORM_ref4] = {LAYOUT_FIXED, 4, VALUE_UNIT_REFERENCE},
    [DW_FORM_ref8] = {LAYOUT_FIXED, 8, VALUE_UNIT_REFERENCE},
    [DW_FORM_ref_udata] = {LAYOUT_ULEB, 0, VALUE_UNIT_REFERENCE},
    [DW_FORM_ref_addr] = {LAYOUT_OFFSET, 0, VALUE_FILE_REFERENCE},
    [DW_FORM_ref_sup4] = {LAYOUT_FIXED, 4, VALUE_SUPPLEMENT_REFERENCE},
    [DW_FORM_ref_sup8] = {LAYOUT_FIXED, 8, VALUE_SUPPLEMENT_REFERENCE},
    [DW_FORM_ref_sig8] = {LAYOUT_FIXED, 8, VALUE_SIGNATURE},
};

static struct form describe_extension(uint64_t form)
{
    switch (form) {
    case DW_FORM_GNU_addr_index:
        return forms[DW_FORM_addrx];
    case DW_FORM_GNU_str_index:
        return forms[DW_FORM_strx];
    case DW_FORM_GNU_strp_alt:
        return forms[DW_FORM_strp_sup];
    case DW_FORM_GNU_ref_alt:
        return (struct form){LAYOUT_OFFSET, 0, VALUE_SUPPLEMENT_REFERENCE};
    case DW_FORM_LLVM_addrx_offset:
        return (struct form){LAYOUT_ULEB_AND_WORD, 0, VALUE_ADDRESS_INDEX_AND_OFFSET};
    default:
        return (struct form){LAYOUT_UNKNOWN};
    }
}

// With the sizes of addresses and offsets filled in.
static inline struct form describe(uint64_t code, struct encoding encoding)
{
    struct form form = code < COUNT_OF(forms) ? forms[code] : describe_extension(code);
    if (form.layout == LAYOUT_ADDRESS || (code == DW_FORM_ref_addr && encoding.version == 2))
        return (struct form){LAYOUT_FIXED, encoding.address_size, form.kind};
    if (form.layout == LAYOUT_OFFSET)
        return (struct form){LAYOUT_FIXED, encoding.offset_size, form.kind};
    return form;
}

int form_size(uint64_t code, struct encoding encoding)
{
    struct form form = describe(code, encoding);
    switch (form.layout) {
    case LAYOUT_FIXED:
        if (form.kind == VALUE_BLOCK)
            return form.size == 1 ? SIZE_IN_BYTE : SIZE_IRREGULAR;
        return form.size;
    case LAYOUT_ULEB:
    case LAYOUT_SLEB:
        return form.kind == VALUE_BLOCK ? SIZE_IN_LEB : SIZE_OF_LEB;
    case LAYOUT_STRING:
        return SIZE_OF_STRING;
    case LAYOUT_ULEB_AND_WORD:
        return SIZE_IRREGULAR;
    default:
        return code == DW_FORM_indirect ? SIZE_IRREGULAR : SIZE_UNKNOWN;
    }
}

// Each usual size has its own case, so that the copy is one load.
static inline uint64_t read_fixed(struct cursor *cursor, unsigned size)
{
    switch (size) {
    case 0:
        return 1; // a flag that is present
    case 1:
        return cursor_u8(cursor);
    case 2:
        return cursor_u16(cursor);
    case 3:
        return cursor_unsigned(cursor, 3);
    case 4:
        return cursor_u32(cursor);
    case 8:
        return cursor_u64(cursor);
    default:
        cursor_bytes(cursor, size);
        return 0;
    }
}

void form_read(struct cursor *cursor, uint64_t code, struct encoding encoding, struct value *value)
{
    if (code == DW_FORM_indirect)
        code = cursor_uleb(cursor);
    struct form form = describe(code, encoding);
    *value = (struct value){form.kind};
    switch (form.layout) {
    case LAYOUT_FIXED:
        value->number = read_fixed(cursor, form.size);
        break;
    case LAYOUT_ULEB:
        value->number = cursor_uleb(cursor);
        break;
    case LAYOUT_SLEB:
        value->number = (uint64_t)cursor_sleb(cursor);
        break;
    case LAYOUT_STRING:
        value->bytes = (const uint8_t *)cursor_string(cursor);
        break;
    case LAYOUT_ULEB_AND_WORD:
        value->number = cursor_uleb(cursor) << 32;
        value->number |= cursor_u32(cursor);
        break;
    default:
        cursor_fail(cursor);
    }
    if (form.kind == VALUE_BLOCK && !(value->bytes = cursor_bytes(cursor, value->number)))
        value->number = 0;
}
