// Sorts by a number, several times as fast as qsort.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sort_item {
    uint64_t key;
    size_t index; // of what is being sorted
};

// Equal keys keep their order, so for a longer key, sort by its last part first. False when memory
// runs out.
bool radix_sort(struct sort_item *items, size_t count);
