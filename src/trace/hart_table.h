// State that is kept for each hart, found by the hart's number.
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/map.h"

struct hart_entry {
    uint32_t id;
    void *state; // never moves
};

// A zeroed table is empty.
struct hart_table {
    struct hart_entry *items; // in order of appearance
    size_t count, capacity;
    struct map states; // by id
    struct arena storage;
};

// The hart's state, or NULL if it has not been added.
static inline void *hart_table_find(const struct hart_table *table, uint32_t id)
{
    // Harts mostly appear in the order of their ids. With thousands, the map would miss the cache.
    if (id < table->count && table->items[id].id == id)
        return table->items[id].state;
    return map_get_pointer(&table->states, id);
}

// Adds a hart that the table lacks, with `size` zeroed bytes of state. NULL when memory runs out.
void *hart_table_add(struct hart_table *table, uint32_t id, size_t size);

// hart_table_find, and else hart_table_add.
static inline void *hart_table_get(struct hart_table *table, uint32_t id, size_t size)
{
    void *state = hart_table_find(table, id);
    return state ? state : hart_table_add(table, id, size);
}

// Releases the states, but not what they point to, and leaves the table empty.
void hart_table_free(struct hart_table *table);
