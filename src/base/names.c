#include "base/names.h"

#include <stdlib.h>

// Names whose hashes collide take the keys that follow. Leaves `key` at the match or a free key.
static bool find_from(const struct names *names, struct text name, uint64_t *key, size_t *number)
{
    for (uint64_t entry; (entry = map_get(&names->by_hash, *key)); ++*key) {
        if (text_equals(names->list.items[entry - 1], name)) {
            *number = entry - 1;
            return true;
        }
    }
    return false;
}

bool names_find(const struct names *names, struct text name, size_t *number)
{
    uint64_t key = text_hash(name);
    return find_from(names, name, &key, number);
}

bool names_add(struct names *names, struct text name, size_t *number)
{
    uint64_t key = text_hash(name);
    if (find_from(names, name, &key, number))
        return true;
    *number = names->list.count;
    name.start = arena_copy(&names->storage, name.start, name.length);
    return name.start && array_reserve(&names->list, 1) &&
           map_put(&names->by_hash, key, *number + 1) && array_push(&names->list, name);
}

int names_compare(const void *left, const void *right)
{
    return strcmp(((const struct text *)left)->start, ((const struct text *)right)->start);
}

void names_free(struct names *names)
{
    free(names->list.items);
    map_free(&names->by_hash);
    arena_free(&names->storage);
    *names = (struct names){0};
}
