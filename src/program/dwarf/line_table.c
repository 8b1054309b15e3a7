#include "program/dwarf/line_table.h"

#include "program/dwarf/discarded.h"
#include "program/dwarf/overlay.h"

#include <stdlib.h>

struct indexed_sequence {
    struct boundaries starts; // of the marks
    const struct line_row *marks;
};

struct line_table {
    struct spans index;
    const struct indexed_sequence *sequences;
};

struct live_filter {
    size_t seen_at_zero, live_at_zero; // counting from 1
    sequence_visitor *visit;
    void *context;
    struct unit *unit;
};

static bool visit_if_live(void *context, const struct line_sequence *sequence)
{
    struct live_filter *filter = context;
    if (sequence->start == 0) {
        if (filter->seen_at_zero++ == 0)
            filter->live_at_zero = discarded_live_sequence(filter->unit);
        if (filter->seen_at_zero != filter->live_at_zero)
            return true;
    }
    return filter->visit(filter->context, sequence);
}

bool line_table_each_sequence(struct unit *unit, sequence_visitor *visit, void *context)
{
    if (unit->file->context->is_overlay)
        return overlay_each_sequence(unit, visit, context);
    struct live_filter filter = {.visit = visit, .context = context, .unit = unit};
    return line_program_run(unit, visit_if_live, &filter);
}

struct table_builder {
    struct dwarf_context *context;
    ARRAY(struct indexed_sequence) sequences;
    span_list spans;
};

static bool index_sequence(void *context, const struct line_sequence *sequence)
{
    struct table_builder *builder = context;
    struct arena *storage = &builder->context->storage;
    size_t count = sequence->mark_count;
    uint64_t *starts = arena_allocate(storage, count * sizeof *starts);
    for (size_t i = 0; starts && i < count; i++)
        starts[i] = sequence->marks[i].address;
    struct indexed_sequence indexed = {
        .marks = arena_copy(storage, sequence->marks, count * sizeof *sequence->marks)};
    struct address_span span = {sequence->start, sequence->end,
                                (uint32_t)builder->sequences.count + 1};
    return context_check(
        builder->context,
        starts && indexed.marks && boundaries_index(&indexed.starts, starts, count, storage) &&
            array_push(&builder->sequences, indexed) && array_push(&builder->spans, span));
}

static struct line_table *build_table(struct unit *unit)
{
    struct dwarf_context *context = unit->file->context;
    struct line_table *table = context_allocate(context, sizeof *table);
    struct table_builder builder = {.context = context};
    if (table && line_table_each_sequence(unit, index_sequence, &builder)) {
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
    const struct indexed_sequence *sequence = &unit->line_table->sequences[number - 1];
    size_t passed = boundaries_up_to(&sequence->starts, address);
    struct line_row row =
        line_program_seek(unit->line_header, &sequence->marks[passed - 1], address);
    frame->path = line_header_path(unit, row.file);
    frame->line = row.line;
    frame->column = row.column;
    frame->discriminator = row.discriminator;
    return true;
}
