#include "analysis/callstack/vector_table.h"

#include "program/vectors.h"

enum {
    FIRST_HANDLER_SLOT = 2,
    MAX_SLOTS = 512,
};

bool vector_table_each(struct code *code, vector_visitor *visit, void *context)
{
    if (!code->program || !isa_info(code->isa)->handlers_return_normally)
        return true;
    const struct image *image = program_image(code->program, 0);
    struct text table = vectors_of_program(code->program);
    struct cursor words = cursor_over(table.start, table.length, image->big_endian);
    cursor_u32(&words); // the stack pointer
    uint64_t mask = instruction_address_mask(code->isa), reset = cursor_u32(&words) & mask;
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
