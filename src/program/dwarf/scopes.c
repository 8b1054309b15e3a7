#include "program/dwarf/scopes.h"

#include "program/dwarf/discarded.h"
#include "program/dwarf/line_header.h"
#include "program/dwarf/qualified.h"
#include "program/dwarf/ranges.h"
#include "program/dwarf/split.h"

#include <elf.h>
#include <stdlib.h>

struct inlined_call {
    struct frame callee; // its name and where it is defined
    struct frame site;
};

struct scope {
    uint32_t offset; // of its entry, in the unit
    uint32_t caller; // the number of the scope that it is inlined into, from 1; 0 for a function
    union {
        struct subprogram *function;
        struct inlined_call *call;
    };
};

struct scopes {
    struct unit *unit; // that has the entries
    struct spans index;
    struct scope *items;
    struct code_at_zero at_zero;
};

struct open_scope {
    size_t depth;
    uint32_t number; // 0 if the code was discarded
};

struct scope_reader {
    struct scopes *scopes;
    struct dwarf_context *context;
    ARRAY(struct scope) list;
    ARRAY(struct open_scope) open;
    span_list spans;
    size_t max_spans;
};

static bool judge_code_at_zero(struct scopes *scopes, const struct entry *entry, uint64_t end)
{
    end = scopes->unit->is_assembly ? 0 : end;
    scopes->at_zero.is_claimed = true;
    if (!discarded_is_live(entry->unit->file->context->symbols, entry, end))
        return false;
    scopes->at_zero = (struct code_at_zero){true, true, end, (uint32_t)entry_identity(entry).line};
    return true;
}

// Checks the ranges of a function, which are those of the list from `first` on.
static void check_function(struct scope_reader *reader, const struct entry *entry, size_t first)
{
    for (size_t i = first; i < reader->spans.count; i++) {
        struct address_span *span = &reader->spans.items[i];
        // GNU as leaves the Thumb bit in the address of a function.
        if (elf_code_address(reader->context->elf, span->start) != span->start)
            *span = (struct address_span){span->start - 1, span->end - span->end % 2, span->value};
        if (reader->context->is_overlay) {
            if (i == first && !discarded_is_named_at(reader->context->symbols, entry, *span))
                reader->spans.count = first;
        } else if (span->start == 0 && !judge_code_at_zero(reader->scopes, entry, span->end))
            reader->spans.count = first;
    }
}

static bool add_scope(struct scope_reader *reader, const struct entry *entry, size_t depth)
{
    bool is_function = entry->abbreviation->tag == DW_TAG_subprogram;
    struct scope scope = {.offset = (uint32_t)(entry->start - entry->unit->start)};
    if (!is_function && reader->open.count > 0)
        scope.caller = reader->open.items[reader->open.count - 1].number;
    size_t first = reader->spans.count;
    uint32_t number = (uint32_t)reader->list.count + 1;
    if ((is_function || scope.caller) && !ranges_append(entry, number, &reader->spans))
        return false;
    if (reader->spans.count > reader->max_spans)
        return unit_spoil(entry->unit, entry->start, "entries share absurdly many address ranges");
    if (is_function)
        check_function(reader, entry, first);
    bool is_live = is_function ? reader->spans.count > first : scope.caller != 0;
    return context_check(
        reader->context,
        (!is_live || array_push(&reader->list, scope)) &&
            array_push(&reader->open, (struct open_scope){depth, is_live ? number : 0}));
}

// In C++ a class may hold the code of its members.
static bool may_hold_code(const struct unit *unit, const struct abbreviation *abbreviation)
{
    switch (abbreviation->tag) {
    case DW_TAG_array_type:
    case DW_TAG_enumeration_type:
    case DW_TAG_subroutine_type:
    case DW_TAG_call_site:
    case DW_TAG_GNU_call_site:
        return false;
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        return !unit->is_c;
    default:
        return true;
    }
}

static bool read_scopes(struct scope_reader *reader)
{
    struct unit *unit = reader->scopes->unit;
    struct entry entry;
    if (!entry_read_at(&entry, unit, unit->entries.at))
        return false;
    if (unit->end - unit->offset > UINT32_MAX)
        return unit_spoil(unit, unit->start, "the unit is larger than 4 GB");
    for (struct walk walk = walk_below(&entry); walk_next(&walk);) {
        while (reader->open.count > 0 &&
               reader->open.items[reader->open.count - 1].depth >= walk.depth)
            reader->open.count--;
        const struct abbreviation *kind = walk.abbreviation;
        if (kind->tag == DW_TAG_inlined_subroutine ||
            (kind->tag == DW_TAG_subprogram && kind->has_address)) {
            if (!walk_read(&walk, &entry) || !add_scope(reader, &entry, walk.depth))
                return false;
        } else if (kind->tag == DW_TAG_label && kind->has_address && unit->is_assembly) {
            if (!walk_read(&walk, &entry))
                return false;
            if (entry_has(&entry, SLOT_LOW_PC) && !unit_address(unit, &entry.values[SLOT_LOW_PC]))
                judge_code_at_zero(reader->scopes, &entry, 0);
        } else if (kind->has_children && !may_hold_code(unit, kind)) {
            walk_skip_children(&walk);
        }
    }
    return unit->state == UNIT_OPEN;
}

// Each range takes at least two bytes, and only a few entries share a list.
static size_t plausible_range_count(struct unit *unit)
{
    return unit->end - unit->offset + 4 * unit->file->sections[SECTION_RNGLISTS].size +
           unit_skeleton(unit)->file->sections[SECTION_RANGES].size;
}

static struct scopes *scopes_of(struct unit *unit)
{
    struct dwarf_context *context = unit->file->context;
    if (unit->scopes || !(unit->scopes = context_allocate(context, sizeof *unit->scopes)))
        return unit->scopes;
    struct scopes *scopes = unit->scopes;
    scopes->unit = split_full_unit(unit);
    struct scope_reader reader = {scopes, context,
                                  .max_spans = plausible_range_count(scopes->unit)};
    if (unit_open(scopes->unit) && read_scopes(&reader)) {
        scopes->items =
            context_copy(context, reader.list.items, reader.list.count * sizeof *scopes->items);
        // A scope's number is greater than its caller's, so the innermost wins.
        if (scopes->items)
            context_check(context, spans_build(&scopes->index, &reader.spans, &context->storage));
    }
    free(reader.list.items);
    free(reader.open.items);
    free(reader.spans.items);
    return scopes;
}

const struct code_at_zero *scopes_code_at_zero(struct unit *unit)
{
    static const struct code_at_zero nothing;
    const struct scopes *scopes = scopes_of(unit);
    return scopes ? &scopes->at_zero : &nothing;
}

static const struct inlined_call *read_call(struct unit *unit, struct scope *scope)
{
    struct entry entry;
    if (scope->call || !entry_read_at(&entry, unit, unit->start + scope->offset))
        return scope->call;
    struct identity identity = entry_identity(&entry);
    struct inlined_call call = {
        .callee.function =
            identity.linkage_name ? identity.linkage_name : qualified_name(&identity),
        .callee.declared_path = identity_path(&identity),
        .callee.declared_line = (uint32_t)identity.line,
        .site.path = line_header_path(unit, entry_number(&entry, SLOT_CALL_FILE, UINT64_MAX)),
        .site.line = (uint32_t)entry_number(&entry, SLOT_CALL_LINE, 0),
        .site.column = (uint32_t)entry_number(&entry, SLOT_CALL_COLUMN, 0),
        .site.discriminator = (uint32_t)entry_number(&entry, SLOT_DISCRIMINATOR, 0),
    };
    return scope->call = context_copy(unit->file->context, &call, sizeof call);
}

// Compilers list first the part of a function that holds its entry.
static uint64_t first_address(const struct entry *entry)
{
    span_list ranges = {0};
    uint64_t start = ranges_append(entry, 1, &ranges) && ranges.count ? ranges.items[0].start : 0;
    free(ranges.items);
    return elf_code_address(entry->unit->file->context->elf, start);
}

static const struct subprogram *read_function(struct unit *unit, struct scope *scope)
{
    struct entry entry;
    if (scope->function || !entry_read_at(&entry, unit, unit->start + scope->offset))
        return scope->function;
    struct identity identity = entry_identity(&entry);
    struct subprogram function = {
        .name = identity.name,
        .linkage_name = identity.linkage_name,
        .entry = first_address(&entry),
        .path = identity_path(&identity),
        .line = (uint32_t)identity.line,
    };
    return scope->function = context_copy(unit->file->context, &function, sizeof function);
}

const struct subprogram *scopes_function_at(struct unit *unit, uint64_t address)
{
    struct scopes *scopes = scopes_of(unit);
    uint32_t number = scopes ? spans_find(&scopes->index, address) : 0;
    while (number && scopes->items[number - 1].caller)
        number = scopes->items[number - 1].caller;
    return number ? read_function(scopes->unit, &scopes->items[number - 1]) : NULL;
}

const struct subprogram *scopes_find(struct unit *unit, uint64_t address, frame_list *frames)
{
    struct scopes *scopes = scopes_of(unit);
    uint32_t number = scopes ? spans_find(&scopes->index, address) : 0;
    if (!number)
        return NULL;
    size_t depth = frames->count;
    struct scope *scope = &scopes->items[number - 1];
    for (; scope->caller; scope = &scopes->items[scope->caller - 1]) {
        const struct inlined_call *call = read_call(scopes->unit, scope);
        if (!call || !context_check(unit->file->context, array_push(frames, call->site)))
            break;
        struct frame *callee = &frames->items[frames->count - 2];
        callee->function = call->callee.function;
        callee->declared_path = call->callee.declared_path;
        callee->declared_line = call->callee.declared_line;
    }
    const struct subprogram *function = scope->caller ? NULL : read_function(scopes->unit, scope);
    if (function && scopes->unit->state == UNIT_OPEN)
        return function;
    frames->count = depth;
    frames->items[depth - 1].function = NULL;
    return NULL;
}
