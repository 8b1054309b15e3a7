#include "base/map.h"

#include "base/pages.h"

enum {
    LARGE_CAPACITY = 1 << 16
};

static bool grow(struct map *map)
{
    struct map larger = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16};
    larger.slots = pages_allocate(larger.capacity * sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->slots[i].value)
            *map_probe(&larger, map->slots[i].key) = map->slots[i];
    }
    map_free(map);
    *map = larger;
    return true;
}

bool map_put(struct map *map, uint64_t key, uint64_t value)
{
    // In a large map, a few more probes cost less than the cache misses of an emptier one.
    size_t most = map->capacity / 4 * (map->capacity < LARGE_CAPACITY ? 2 : 3);
    if (map->count >= most && !grow(map))
        return false;
    struct map_slot *slot = map_probe(map, key);
    map->count += slot->value == 0;
    *slot = (struct map_slot){.key = key, .value = value};
    return true;
}

bool map_put_pointer(struct map *map, uint64_t key, void *pointer)
{
    return map_put(map, key, (uintptr_t)pointer);
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_get(map, key))
        return;
    size_t index = (size_t)(map_probe(map, key) - map->slots);
    map->slots[index].value = 0;
    map->count--;
    // The keys that follow may have been pushed past the slot that is now free.
    for (;;) {
        index = (index + 1) & (map->capacity - 1);
        struct map_slot moved = map->slots[index];
        if (!moved.value)
            return;
        map->slots[index].value = 0;
        *map_probe(map, moved.key) = moved;
    }
}

void map_free(struct map *map)
{
    pages_free(map->slots, map->capacity * sizeof *map->slots);
    *map = (struct map){0};
}
