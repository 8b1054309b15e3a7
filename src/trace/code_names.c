#include "trace/code_names.h"

// Namesakes are different functions where their entries are known to differ.
static struct code_name *intern(struct code_names *names, struct text symbol, uint64_t entry,
                                bool is_entry_known)
{
    uint64_t key = is_entry_known ? entry : 0;
    for (size_t i = 0; i < symbol.length; i++)
        key = (key ^ (uint8_t)symbol.start[i]) * UINT64_C(0x100000001b3);
    struct code_name *name;
    for (; (name = map_get_pointer(&names->by_hash, key)); key++) {
        if (text_is(symbol, name->symbol) && (!is_entry_known || name->entry == entry))
            return name;
    }
    name = arena_allocate(&names->arena, sizeof *name);
    if (!name || !(name->symbol = arena_copy(&names->arena, symbol.start, symbol.length)))
        return NULL;
    name->entry = entry;
    return map_put_pointer(&names->by_hash, key, name) ? name : NULL;
}

bool code_names_add(struct code_names *names, uint64_t pc, struct text symbol, uint64_t offset)
{
    if (symbol.length == 0 || code_names_find(names, pc))
        return true;
    bool is_known = offset <= pc && offset != CODE_OFFSET_UNKNOWN;
    struct code_name *name = intern(names, symbol, is_known ? pc - offset : pc, is_known);
    return name && map_put_pointer(&names->by_pc, pc, name);
}

const struct code_name *code_names_find(const struct code_names *names, uint64_t pc)
{
    return names ? map_get_pointer(&names->by_pc, pc) : NULL;
}

void code_names_free(struct code_names *names)
{
    map_free(&names->by_pc);
    map_free(&names->by_hash);
    arena_free(&names->arena);
}
