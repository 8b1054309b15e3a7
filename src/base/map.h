// A hash table from 64-bit keys to non-zero values: pointers, counts, or indexes plus one.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_slot {
    uint64_t key;
    union {
        uint64_t value; // 0 in a free slot
        void *pointer;
    };
};

// A zeroed map is empty. To iterate, walk `capacity` slots and skip the free ones.
struct map {
    struct map_slot *slots;
    size_t count, capacity;
};

// Where the search for a key begins. The map must have slots.
static inline struct map_slot *map_home(const struct map *map, uint64_t key)
{
    // The product's top bits depend on every bit of the key.
    return &map->slots[(key * 0x9e3779b97f4a7c15) >> (64 - __builtin_ctzll(map->capacity))];
}

// The slot that holds the key, or the free one where it belongs. The map must have slots.
static inline struct map_slot *map_probe(const struct map *map, uint64_t key)
{
    size_t index = (size_t)(map_home(map, key) - map->slots);
    while (map->slots[index].key != key && map->slots[index].value)
        index = (index + 1) & (map->capacity - 1);
    return &map->slots[index];
}

// 0 or NULL when the key is absent.
static inline uint64_t map_get(const struct map *map, uint64_t key)
{
    return map->slots ? map_probe(map, key)->value : 0;
}

static inline void *map_get_pointer(const struct map *map, uint64_t key)
{
    return map->slots ? map_probe(map, key)->pointer : NULL;
}

// Adds the key or replaces its value. False when memory runs out.
bool map_put(struct map *map, uint64_t key, uint64_t value);
bool map_put_pointer(struct map *map, uint64_t key, void *pointer);

void map_remove(struct map *map, uint64_t key);

// Releases the slots and leaves the map empty.
void map_free(struct map *map);
