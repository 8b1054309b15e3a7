#include "program/dwarf/overlay.h"

#include "program/dwarf/scopes.h"

struct unit *overlay_find_unit(struct dwarf_file *file, uint64_t address)
{
    struct unit *unit;
    for (size_t i = 0; (unit = unit_numbered(file, i)); i++) {
        bool has_code = unit->type == DW_UT_compile || unit->type == DW_UT_skeleton;
        if (has_code && unit_open(unit) && scopes_function_at(unit, address))
            return unit;
    }
    return NULL;
}

struct selection {
    struct unit *unit;
    struct map least_misfit; // by the start of a sequence
    sequence_visitor *visit;
    void *context;
};

// How badly a sequence suits the overlay, from 1; 0 if no function of it starts there. The right
// one ends where a function does, and begins nearest to the declaration of the first.
static uint64_t misfit_of(struct unit *unit, const struct line_sequence *sequence)
{
    const struct subprogram *function = scopes_function_at(unit, sequence->start);
    if (!function || function->entry != sequence->start)
        return 0;
    const struct elf_symbol *last = symbols_find(unit->file->context->symbols, sequence->end - 1);
    bool ends_well = last && last->start + last->size == sequence->end;
    uint32_t line = sequence->marks[0].line;
    return 1 + (line > function->line ? line - function->line : function->line - line) +
           (ends_well ? 0 : UINT64_C(1) << 32);
}

static bool weigh(void *context, const struct line_sequence *sequence)
{
    struct selection *selection = context;
    uint64_t misfit = misfit_of(selection->unit, sequence);
    uint64_t least = map_get(&selection->least_misfit, sequence->start);
    return !misfit || (least && least <= misfit) ||
           context_check(selection->unit->file->context,
                         map_put(&selection->least_misfit, sequence->start, misfit));
}

static bool visit_if_best(void *context, const struct line_sequence *sequence)
{
    struct selection *selection = context;
    uint64_t misfit = misfit_of(selection->unit, sequence);
    if (!misfit || misfit != map_get(&selection->least_misfit, sequence->start))
        return true;
    map_remove(&selection->least_misfit, sequence->start);
    return selection->visit(selection->context, sequence);
}

bool overlay_each_sequence(struct unit *unit, sequence_visitor *visit, void *context)
{
    struct selection selection = {.unit = unit, .visit = visit, .context = context};
    bool done = line_program_run(unit, weigh, &selection) &&
                line_program_run(unit, visit_if_best, &selection);
    map_free(&selection.least_misfit);
    return done;
}
