#include "analysis/callstack/engine.h"
#include "analysis/callstack/vector_table.h"

struct symbol_search {
    const char *name;
    uint64_t address;
    bool found;
};

static bool match_symbol(void *context, const struct symbol *symbol)
{
    struct symbol_search *search = context;
    search->found = strcmp(symbol->name, search->name) == 0;
    search->address = symbol->start;
    return !search->found;
}

static bool add_vector(struct stacks *stacks, uint64_t address)
{
    return map_put(&stacks->internal->given_vectors, address & stacks->address_mask, true);
}

static bool add_named_vector(struct stacks *stacks, const char *name, struct error *error)
{
    struct symbol_search search = {name};
    struct text number = text_of(name);
    search.found = text_take_prefixed_hex(&number, &search.address) && number.length == 0;
    if (!search.found && stacks->code->program)
        program_each_symbol(stacks->code->program, match_symbol, &search);
    if (!search.found)
        return error_set(error, "the trap vector '%s' is neither a function nor an address", name);
    return add_vector(stacks, search.address) || error_no_memory(error);
}

static bool add_handler(void *stacks, size_t slot, uint64_t handler)
{
    (void)slot;
    return add_vector(stacks, handler);
}

bool vectors_find(struct stacks *stacks, struct error *error)
{
    const struct stacks_options *options = &stacks->options;
    for (size_t i = 0; i < options->vector_count; i++) {
        if (!add_named_vector(stacks, options->vectors[i], error))
            return false;
    }
    return options->shows_all_traps || vector_table_each(stacks->code, add_handler, stacks) ||
           error_no_memory(error);
}
