// Growable arrays. A zeroed one is empty; `free(array.items)` releases it.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define COUNT_OF(fixed_array) (sizeof(fixed_array) / sizeof((fixed_array)[0]))

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

// Makes room for `extra` more items. False when memory runs out; the array is then unchanged.
#define array_reserve(array, extra)                                                                \
    ((array)->capacity - (array)->count >= (extra) ||                                              \
     array_grow(&(array)->items, &(array)->capacity, (array)->count, extra,                        \
                sizeof *(array)->items))

// Appends one item. False when memory runs out.
#define array_push(array, ...)                                                                     \
    (array_reserve(array, 1) && ((array)->items[(array)->count] = (__VA_ARGS__), ++(array)->count))

// The slow half of array_reserve.
bool array_grow(void *items_pointer, size_t *capacity, size_t count, size_t extra,
                size_t item_size);

// qsort, which may not be given the NULL of an empty array.
#define array_sort(array, compare)                                                                 \
    ((array)->count > 1 ? qsort((array)->items, (array)->count, sizeof *(array)->items, compare)   \
                        : (void)0)

// -1, 0 or 1, for comparison functions.
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
