#include "program/dwarf/qualified.h"

#include "program/dwarf/line_header.h"

#include <inttypes.h>
#include <stdlib.h>

// An entry that can lend its name to those inside it.
struct enclosure {
    const uint8_t *start, *last; // the second is where its last descendant starts
    uint32_t parent;             // an index plus one, or 0
    uint32_t depth;
};

// Those of one unit, in order of their start.
struct nesting {
    const struct enclosure *items;
    size_t count;
};

static bool is_enclosure(const struct abbreviation *kind)
{
    return kind->has_children &&
           (kind->tag == DW_TAG_namespace || kind->tag == DW_TAG_class_type ||
            kind->tag == DW_TAG_structure_type || kind->tag == DW_TAG_union_type ||
            (kind->tag == DW_TAG_subprogram && !kind->is_declaration));
}

static const struct nesting *nesting_of(struct unit *unit)
{
    struct dwarf_context *context = unit->file->context;
    struct entry root;
    if (unit->nesting || !entry_read_at(&root, unit, unit->entries.at) ||
        !(unit->nesting = context_allocate(context, sizeof *unit->nesting)))
        return unit->nesting;
    ARRAY(struct enclosure) list = {0};
    uint32_t open = 0;
    const uint8_t *previous = root.start;
    for (struct walk walk = walk_below(&root); walk_next(&walk); previous = walk.start) {
        for (; open && list.items[open - 1].depth >= walk.depth; open = list.items[open - 1].parent)
            list.items[open - 1].last = previous;
        if (!is_enclosure(walk.abbreviation))
            continue;
        struct enclosure enclosure = {walk.start, unit->entries.end, open, (uint32_t)walk.depth};
        if (!context_check(context, array_push(&list, enclosure)))
            break;
        open = (uint32_t)list.count;
    }
    if (list.count > 0 &&
        (unit->nesting->items = context_copy(context, list.items, list.count * sizeof *list.items)))
        unit->nesting->count = list.count;
    free(list.items);
    return unit->nesting;
}

// The innermost enclosure around the entry that starts here, or NULL.
static const uint8_t *parent_of(struct unit *unit, const uint8_t *entry)
{
    const struct nesting *nesting = nesting_of(unit);
    size_t low = 0, high = nesting ? nesting->count : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (nesting->items[middle].start < entry)
            low = middle + 1;
        else
            high = middle;
    }
    while (low && nesting->items[low - 1].last < entry)
        low = nesting->items[low - 1].parent;
    return low ? nesting->items[low - 1].start : NULL;
}

// Adds the names around an entry, each with "::".
static void add_scopes(struct buffer *name, const struct identity *inner, size_t depth)
{
    const uint8_t *start = parent_of(inner->first_unit, inner->first_entry);
    struct entry parent;
    if (!start || depth == MAX_REFERENCE_HOPS || !entry_read_at(&parent, inner->first_unit, start))
        return;
    struct identity outer = entry_identity(&parent);
    add_scopes(name, &outer, depth + 1);
    if (outer.name) {
        buffer_printf(name, "%s::", outer.name);
    } else if (parent.abbreviation->tag != DW_TAG_namespace) {
        // gcc states the position on the lambda's type, its operator, or both.
        bool is_lambda = inner->name && text_starts_with(text_of(inner->name), "operator()");
        struct entry member;
        const struct entry *placed =
            !outer.line && entry_read_at(&member, inner->first_unit, inner->first_entry) ? &member
                                                                                         : &parent;
        buffer_printf(name, "{%s:%" PRIu64 ":%" PRIu64 "}::", is_lambda ? "lambda" : "unnamed",
                      entry_number(placed, SLOT_DECLARED_LINE, 0),
                      entry_number(placed, SLOT_DECLARED_COLUMN, 0));
    }
}

const char *qualified_name(const struct identity *function)
{
    struct dwarf_context *context = function->first_unit->file->context;
    if (!function->name || !context->options->qualifies_names || !function->first_unit->is_cpp)
        return function->name;
    struct buffer name = {0};
    add_scopes(&name, function, 0);
    buffer_add(&name, function->name);
    return context_intern(context, &name);
}

const char *identity_path(const struct identity *identity)
{
    return identity->file_unit ? line_header_path(identity->file_unit, identity->file) : NULL;
}
