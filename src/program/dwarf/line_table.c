#include "program/dwarf/line_table.h"

#include "program/dwarf/discarded.h"
#include "program/dwarf/line_header.h"

#include <stdlib.h>

struct packed_row {
    uint32_t line, discriminator;
    uint16_t file, column;
};

struct packed_sequence {
    struct boundaries starts;
    const struct packed_row *rows;
};

struct line_table {
    struct spans index;
    const struct packed_sequence *sequences;
};

struct live_filter {
    size_t seen_at_zero, live_at_zero; // counting from 1
    bool (*visit)(void *context, const line_sequence *rows);
    void *context;
    struct unit *unit;
};

static bool visit_if_live(void *context, const line_sequence *rows)
{
    struct live_filter *filter = context;
    if (rows->items[0].address == 0) {
        if (filter->seen_at_zero++ == 0)
            filter->live_at_zero = discarded_live_sequence(filter->unit);
        if (filter->seen_at_zero != filter->live_at_zero)
            return true;
    }
    return filter->visit(filter->context, rows);
}

bool line_table_each_sequence(struct unit *unit,
                              bool (*visit)(void *context, const line_sequence *rows),
                              void *context)
{
    struct live_filter filter = {.visit = visit, .context = context, .unit = unit};
    return line_program_run(unit, visit_if_live, &filter);
}

struct table_builder {
    struct dwarf_context *context;
    ARRAY(struct packed_sequence) sequences;
    span_list spans;
};

// Of several rows at one address, the last describes the instruction there.
static bool pack_sequence(void *context, const line_sequence *rows)
{
    struct table_builder *builder = context;
    const struct line_row *first = rows->items, *last = first + rows->count - 1;
    size_t count = 0;
    for (const struct line_row *row = first; row < last; row++)
        count += row[0].address != row[1].address;
    uint64_t *starts = context_allocate(builder->context, count * sizeof *starts);
    struct packed_row *packed = context_allocate(builder->context, count * sizeof *packed);
    if (!starts || !packed)
        return false;
    size_t next = 0;
    for (const struct line_row *row = first; next < count; row++) {
        uint16_t file = row->file < UINT16_MAX ? (uint16_t)row->file : UINT16_MAX;
        starts[next] = row->address;
        packed[next] = (struct packed_row){row->line, row->discriminator, file, row->column};
        next += row[0].address != row[1].address;
    }
    struct packed_sequence sequence = {.rows = packed};
    struct span span = {first->address, last->address, (uint32_t)builder->sequences.count + 1};
    return context_check(builder->context, boundaries_index(&sequence.starts, starts, count,
                                                            &builder->context->storage) &&
                                               array_push(&builder->sequences, sequence) &&
                                               array_push(&builder->spans, span));
}

static struct line_table *build_table(struct unit *unit)
{
    struct dwarf_context *context = unit->file->context;
    struct line_table *table = context_allocate(context, sizeof *table);
    struct table_builder builder = {.context = context};
    if (table && line_table_each_sequence(unit, pack_sequence, &builder)) {
        table->sequences = context_copy(context, builder.sequences.items,
                                        builder.sequences.count * sizeof *table->sequences);
        if (table->sequences)
            context_check(context, spans_build(&table->index, &builder.spans, &context->storage));
    }
    free(builder.sequences.items);
    free(builder.spans.items);
    return table;
}

bool line_table_find(struct unit *unit, uint64_t address, struct frame *frame)
{
    if (!unit->line_table && !(unit->line_table = build_table(unit)))
        return false;
    uint32_t number = spans_find(&unit->line_table->index, address);
    if (!number)
        return false;
    const struct packed_sequence *sequence = &unit->line_table->sequences[number - 1];
    const struct packed_row *row =
        &sequence->rows[boundaries_up_to(&sequence->starts, address) - 1];
    frame->path = row->file < UINT16_MAX ? line_header_path(unit, row->file) : NULL;
    frame->line = row->line;
    frame->column = row->column;
    frame->discriminator = row->discriminator;
    return true;
}
