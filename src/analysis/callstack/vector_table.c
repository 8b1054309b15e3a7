#include "analysis/callstack/vector_table.h"

enum {
    TABLE_ALIGNMENT = 128,
    MAX_TABLE_DISTANCE = 4096, // before the code
    FIRST_HANDLER_SLOT = 2,
    MAX_SLOTS = 512,
};

// The table lies at or shortly before the start of the code, and is known by its second word.
static bool find_table(const struct code *code, uint64_t reset, struct cursor *handlers)
{
    const struct image *image = program_image(code->program, 0);
    uint64_t start = (image->code_start + image->bias) / TABLE_ALIGNMENT * TABLE_ALIGNMENT;
    for (uint64_t back = 0; back <= MAX_TABLE_DISTANCE && back <= start; back += TABLE_ALIGNMENT) {
        struct text bytes = program_bytes(code->program, start - back);
        *handlers = cursor_over(bytes.start, bytes.length, image->big_endian);
        cursor_unsigned(handlers, 4);
        if (cursor_unsigned(handlers, 4) == (reset | 1) && !handlers->failed)
            return true;
    }
    return false;
}

bool vector_table_each(struct code *code, vector_visitor *visit, void *context)
{
    if (!code->program || !isa_info(code->isa)->handlers_return_normally)
        return true;
    const struct image *image = program_image(code->program, 0);
    uint64_t mask = instruction_address_mask(code->isa),
             reset = (image->entry + image->bias) & mask;
    struct cursor words;
    if (!find_table(code, reset, &words))
        return true;
    // The table goes on for as long as each word is 0 or points to a function.
    for (size_t slot = FIRST_HANDLER_SLOT; slot < MAX_SLOTS; slot++) {
        uint64_t pointer = cursor_unsigned(&words, 4), address = pointer & mask;
        if (words.failed || (pointer != 0 && pointer == address))
            break;
        if (pointer == 0 || address == reset)
            continue;
        const struct function *function = functions_at(&code->functions, address);
        if (function && function->start != address)
            break;
        if (!function || !visit(context, slot, address))
            return false;
    }
    return true;
}
