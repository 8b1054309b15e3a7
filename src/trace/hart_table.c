#include "trace/hart_table.h"

#include <stdlib.h>

void *hart_table_add(struct hart_table *table, uint32_t id, size_t size)
{
    void *state = arena_allocate(&table->storage, size);
    if (!state || !array_reserve(table, 1) || !map_put_pointer(&table->states, id, state))
        return NULL;
    table->items[table->count++] = (struct hart_entry){id, state};
    return state;
}

void hart_table_free(struct hart_table *table)
{
    free(table->items);
    map_free(&table->states);
    arena_free(&table->storage);
    *table = (struct hart_table){0};
}
