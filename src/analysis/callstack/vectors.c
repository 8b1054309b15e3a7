#include "analysis/callstack/engine.h"

enum {
    // Cortex-M's vector table: the first stack pointer, the reset handler, and the other handlers.
    TABLE_ALIGNMENT = 128,
    MAX_TABLE_DISTANCE = 4096, // before the code
    MAX_TABLE_WORDS = 512,
};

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

// Reads on from the reset handler, for as long as each word is 0 or points to a function.
static bool add_table(struct stacks *stacks, struct cursor words, uint64_t reset)
{
    for (size_t i = 0; i < MAX_TABLE_WORDS; i++) {
        uint64_t pointer = cursor_unsigned(&words, 4), address = pointer & stacks->address_mask;
        if (words.failed || (pointer != 0 && pointer == address))
            break;
        if (pointer == 0 || address == reset)
            continue;
        const struct function *function = functions_at(&stacks->code->functions, address);
        if (function && function->start != address)
            break;
        if (!function || !add_vector(stacks, address))
            return false;
    }
    return true;
}

// The table lies at or shortly before the start of the code, and is known by its second word.
static bool find_table(struct stacks *stacks, const struct program *program)
{
    const struct image *image = program_image(program, 0);
    uint64_t start = (image->code_start + image->bias) / TABLE_ALIGNMENT * TABLE_ALIGNMENT;
    uint64_t reset = (image->entry + image->bias) & stacks->address_mask;
    for (uint64_t back = 0; back <= MAX_TABLE_DISTANCE && back <= start; back += TABLE_ALIGNMENT) {
        struct text bytes = program_bytes(program, start - back);
        struct cursor words = cursor_over(bytes.start, bytes.length, image->big_endian);
        cursor_unsigned(&words, 4);
        if (cursor_unsigned(&words, 4) == (reset | 1) && !words.failed)
            return add_table(stacks, words, reset);
    }
    return true;
}

bool vectors_find(struct stacks *stacks, struct error *error)
{
    const struct stacks_options *options = &stacks->options;
    for (size_t i = 0; i < options->vector_count; i++) {
        if (!add_named_vector(stacks, options->vectors[i], error))
            return false;
    }
    const struct code *code = stacks->code;
    return options->shows_all_traps || !code->program ||
           !isa_info(code->isa)->handlers_return_normally || find_table(stacks, code->program) ||
           error_no_memory(error);
}
