#include "program/dwarf/folded.h"

#include "program/dwarf/qualified.h"
#include "program/dwarf/split.h"

#include <stdlib.h>

struct definition {
    struct frame frame;
    const struct unit *unit;
    bool is_kept; // the debug info gives it this address
};

// The function symbols that share their address with another.
struct aliases {
    struct names names;
    ARRAY(struct alias) list;
    ARRAY(size_t) latest; // by the number of a name: an index in `list`, plus one
};

struct alias {
    const struct elf_symbol *symbol;
    size_t namesake; // the one before it with this name, likewise
};

static bool list_aliases(struct aliases *aliases, const symbol_list *symbols)
{
    for (size_t i = 0, number; i < symbols->count; i++) {
        const struct elf_symbol *symbol = &symbols->items[i];
        bool is_shared = (i > 0 && symbol[-1].start == symbol->start) ||
                         (i + 1 < symbols->count && symbol[1].start == symbol->start);
        if (!is_shared || !symbol->is_function)
            continue;
        if (!names_add(&aliases->names, text_of(symbol->name), &number) ||
            (number == aliases->latest.count && !array_push(&aliases->latest, 0)) ||
            !array_push(&aliases->list, (struct alias){symbol, aliases->latest.items[number]}))
            return false;
        aliases->latest.items[number] = aliases->list.count;
    }
    return true;
}

static bool note_definition(struct folded *folded, const struct aliases *aliases,
                            const struct entry *entry)
{
    struct dwarf_context *context = folded->file->context;
    struct identity identity = entry_identity(entry);
    const char *name = identity.linkage_name ? identity.linkage_name : identity.name;
    size_t number;
    if (!name || !aliases->latest.items || !names_find(&aliases->names, text_of(name), &number))
        return true;
    uint64_t start =
        entry_has(entry, SLOT_LOW_PC) ? unit_address(entry->unit, &entry->values[SLOT_LOW_PC]) : 0;
    bool has_code = start != 0 && spans_find(context->code, start);
    for (size_t i = aliases->latest.items[number]; i; i = aliases->list.items[i - 1].namesake) {
        const struct elf_symbol *symbol = aliases->list.items[i - 1].symbol;
        const struct definition *known = map_get_pointer(&folded->definitions, (uintptr_t)symbol);
        if (has_code ? start != symbol->start || (known && known->is_kept) : known != NULL)
            continue;
        struct definition definition = {{.function = symbol->name,
                                         .declared_path = identity_path(&identity),
                                         .declared_line = (uint32_t)identity.line},
                                        unit_skeleton(entry->unit),
                                        has_code};
        void *kept = context_copy(context, &definition, sizeof definition);
        if (!kept || !map_put_pointer(&folded->definitions, (uintptr_t)symbol, kept))
            return false;
    }
    return true;
}

static bool read_unit(struct folded *folded, const struct aliases *aliases, struct unit *unit)
{
    struct entry entry;
    // An assembler describes every label that has a size, alias or not.
    if (!unit_open(unit) || unit->is_assembly || !entry_read_at(&entry, unit, unit->entries.at))
        return true;
    for (struct walk walk = walk_below(&entry); walk_next(&walk);) {
        const struct abbreviation *kind = walk.abbreviation;
        if (kind->tag == DW_TAG_subprogram && !kind->is_declaration && walk_read(&walk, &entry) &&
            !note_definition(folded, aliases, &entry))
            return false;
        if (kind->has_children && kind->tag != DW_TAG_namespace)
            walk_skip_children(&walk);
    }
    return true;
}

static const struct definition *definition_of(struct folded *folded,
                                              const struct elf_symbol *symbol)
{
    if (!folded->is_indexed) {
        struct dwarf_context *context = folded->file->context;
        struct aliases aliases = {0};
        struct unit *unit;
        bool done = list_aliases(&aliases, &context->symbols->list);
        for (size_t i = 0; done && (unit = unit_numbered(folded->file, i)); i++)
            done = unit->type == DW_UT_type || read_unit(folded, &aliases, split_full_unit(unit));
        context_check(context, done);
        names_free(&aliases.names);
        free(aliases.list.items);
        free(aliases.latest.items);
        folded->is_indexed = true;
    }
    return map_get_pointer(&folded->definitions, (uintptr_t)symbol);
}

const struct frame *folded_definition(struct folded *folded, const struct elf_symbol *symbol)
{
    const struct definition *definition = definition_of(folded, symbol);
    return definition ? &definition->frame : NULL;
}

bool folded_has_code_at(struct folded *folded, const struct unit *unit, uint64_t address)
{
    size_t count, defined = 0;
    const struct elf_symbol *first =
        symbols_starting_at(folded->file->context->symbols, address, &count);
    bool is_in_unit = false;
    for (size_t i = 0; count > 1 && i < count; i++) {
        const struct definition *definition = definition_of(folded, &first[i]);
        defined += definition != NULL;
        is_in_unit |= definition && definition->unit == unit;
    }
    return is_in_unit && defined > 1;
}

void folded_free(struct folded *folded)
{
    map_free(&folded->definitions);
}
