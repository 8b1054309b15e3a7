#include "base/array.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

bool array_grow(void *items_pointer, size_t *capacity, size_t count, size_t extra, size_t item_size)
{
    if (extra > SIZE_MAX / 2 - count)
        return false;
    size_t wanted = MAX(count + extra, MAX(*capacity * 2, 8));
    void *items;
    memcpy(&items, items_pointer, sizeof items);
    items = reallocarray(items, wanted, item_size);
    if (!items)
        return false;
    memcpy(items_pointer, &items, sizeof items);
    *capacity = wanted;
    return true;
}
