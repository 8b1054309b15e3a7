#include "program/dwarf/discarded.h"

#include "program/dwarf/line_program.h"
#include "program/dwarf/scopes.h"

static bool names_symbol(const struct identity *identity, const char *symbol)
{
    const char *name = identity->linkage_name ? identity->linkage_name : identity->name;
    if (!name)
        return false;
    // gcc gives a C++ function with internal linkage no linkage name.
    if (!identity->linkage_name && name_is_mangled(symbol))
        return memmem(symbol, strlen(symbol), name, strcspn(name, "<")) != NULL;
    struct text rest = text_of(symbol);
    return text_take(&rest, name) && (rest.length == 0 || rest.start[0] == '.');
}

bool discarded_is_live(const struct symbols *symbols, const struct entry *entry, uint64_t size)
{
    struct identity identity = entry_identity(entry);
    for (size_t i = 0; i < symbols->list.count && symbols->list.items[i].start == 0; i++) {
        const struct elf_symbol *symbol = &symbols->list.items[i];
        if ((size == 0 || symbol->size == size) && names_symbol(&identity, symbol->name))
            return true;
    }
    return symbols->list.count == 0;
}

bool discarded_is_named_at(const struct symbols *symbols, const struct entry *entry,
                           struct address_span span)
{
    struct identity identity = entry_identity(entry);
    size_t count;
    const struct elf_symbol *first = symbols_starting_at(symbols, span.start, &count);
    for (size_t i = 0; i < count; i++) {
        if (names_symbol(&identity, first[i].name))
            return true;
    }
    return false;
}

struct sequence_choice {
    const struct code_at_zero *code;
    size_t seen, best;
    uint64_t best_distance;
};

// The live sequence covers the function, best exactly, and starts nearest to its declaration.
static bool weigh_sequence(void *context, const struct line_sequence *sequence)
{
    struct sequence_choice *choice = context;
    const struct code_at_zero *code = choice->code;
    if (sequence->start != 0)
        return true;
    choice->seen++;
    uint64_t end = sequence->end;
    uint32_t line = sequence->marks[0].line;
    uint64_t distance = line > code->line ? line - code->line : code->line - line;
    distance += end == code->end ? 0 : UINT32_MAX;
    if (end >= code->end && (!choice->best || distance < choice->best_distance)) {
        choice->best = choice->seen;
        choice->best_distance = distance;
    }
    return true;
}

size_t discarded_live_sequence(struct unit *unit)
{
    const struct code_at_zero *code = scopes_code_at_zero(unit);
    const struct elf_symbol *symbol = symbols_find(unit->file->context->symbols, 0);
    // Assembly need not name its code, and is then believed unless a vector table is at 0.
    bool is_believed = unit->is_assembly && !code->is_claimed && !(symbol && symbol->is_object);
    if (!code->is_live && !is_believed)
        return 0;
    struct sequence_choice choice = {.code = code};
    return line_program_run(unit, weigh_sequence, &choice) ? choice.best : 0;
}
