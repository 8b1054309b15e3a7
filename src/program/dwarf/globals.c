#include "program/dwarf/globals.h"

#include "program/dwarf/discarded.h"
#include "program/dwarf/split.h"

struct global {
    struct unit *unit;
    const uint8_t *entry;
};

// An address, to which clang adds an offset where it has merged variables.
static bool fixed_address(const struct entry *variable, uint64_t *address)
{
    const struct value *location = &variable->values[SLOT_LOCATION];
    if (location->kind != VALUE_BLOCK)
        return false;
    struct unit *unit = variable->unit;
    struct cursor cursor = cursor_over(location->bytes, location->number, unit->entries.big_endian);
    uint8_t operation = cursor_u8(&cursor);
    if (operation == DW_OP_addr)
        *address = cursor_unsigned(&cursor, unit->encoding.address_size);
    else if (operation == DW_OP_addrx || operation == DW_OP_GNU_addr_index)
        *address = unit_address(unit, &(struct value){VALUE_ADDRESS_INDEX, cursor_uleb(&cursor)});
    else
        return false;
    if (cursor_left(&cursor) > 0) {
        if (cursor_u8(&cursor) != DW_OP_plus_uconst)
            return false;
        *address += cursor_uleb(&cursor);
    }
    return cursor_left(&cursor) == 0 && !cursor.failed;
}

static void add_unit(struct globals *globals, struct unit *unit)
{
    struct dwarf_context *context = unit->file->context;
    struct entry entry;
    if (!unit_open(unit) || !entry_read_at(&entry, unit, unit->entries.at))
        return;
    for (struct walk walk = walk_below(&entry); walk_next(&walk);) {
        if (walk.abbreviation->tag != DW_TAG_variable || !walk.abbreviation->has_location)
            continue;
        if (!walk_read(&walk, &entry))
            return;
        uint64_t address;
        if (!fixed_address(&entry, &address) || map_get(&globals->by_address, address) ||
            (address == 0 && !discarded_is_live(globals->symbols, &entry, 0)))
            continue;
        struct global *global =
            context_copy(context, &(struct global){unit, entry.start}, sizeof *global);
        if (!context_check(context,
                           global && map_put_pointer(&globals->by_address, address, global)))
            return;
    }
}

bool globals_find(struct globals *globals, uint64_t address, struct entry *variable)
{
    struct unit *unit;
    for (size_t i = 0; !globals->is_built && (unit = unit_numbered(globals->file, i)); i++) {
        if (unit->type != DW_UT_type)
            add_unit(globals, split_full_unit(unit));
    }
    globals->is_built = true;
    const struct global *global = map_get_pointer(&globals->by_address, address);
    return global && unit_open(global->unit) &&
           entry_read_at(variable, global->unit, global->entry);
}

void globals_free(struct globals *globals)
{
    map_free(&globals->by_address);
}
