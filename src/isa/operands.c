#include "isa/operands.h"

void operand_list_add(struct operand_list *list, uint32_t id)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->ids[i] == id)
            return;
    }
    if (list->count < OPERANDS_MAX)
        list->ids[list->count++] = id;
}

bool operands_always_write_first(struct text assembly)
{
    (void)assembly;
    return true;
}
