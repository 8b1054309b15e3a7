#include "program/vectors.h"

#include "base/cursor.h"
#include "program/linked.h"

enum {
    TABLE_ALIGNMENT = 128,
    MAX_TABLE_DISTANCE = 4096, // before the code
    SLOT_SIZE = 4,
    RESET_SLOT = 1,
};

// 0 past the table's end.
static uint64_t word_in(const struct program *program, struct text table, size_t slot)
{
    struct cursor words =
        cursor_over(table.start, table.length, program_image(program, 0)->big_endian);
    cursor_bytes(&words, slot * SLOT_SIZE);
    return cursor_u32(&words);
}

bool vectors_handler(const struct program *program, struct text table, size_t slot,
                     uint64_t *handler)
{
    uint64_t pointer = table.length > 0 ? word_in(program, table, slot) : 0;
    const struct image *image = pointer & 1 ? program_image_at(program, pointer - 1) : NULL;
    if (!image || !image->module)
        return false;
    struct symbol function = linked_function(image, pointer - 1 - image->bias);
    if (function.name && function.start + image->bias != pointer - 1)
        return false;
    *handler = pointer - 1;
    return true;
}

// The table lies at or shortly before the start of the code. Its second word is the entry point,
// unless the linker was given none and has taken the table for it.
struct text vectors_of_program(const struct program *program)
{
    if (!program)
        return text_of("");
    const struct image *image = program_image(program, 0);
    uint64_t start = (image->code_start + image->bias) / TABLE_ALIGNMENT * TABLE_ALIGNMENT;
    uint64_t entry = image->entry + image->bias, reset;
    for (uint64_t back = 0; back <= MAX_TABLE_DISTANCE && back <= start; back += TABLE_ALIGNMENT) {
        struct text table = program_bytes(program, start - back);
        if (word_in(program, table, RESET_SLOT) == (entry | 1) ||
            (entry == start - back && word_in(program, table, 0) % SLOT_SIZE == 0 &&
             vectors_handler(program, table, RESET_SLOT, &reset)))
            return table;
    }
    return text_of("");
}
