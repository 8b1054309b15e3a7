// Large blocks of zeroed memory that will be used in full. They come from the kernel in one go,
// which is cheaper than a fault for each page, and go back to it when they are freed.
#pragma once

#include <stddef.h>

// NULL when memory runs out. A small block comes from the heap.
void *pages_allocate(size_t size);

// `size` is the one that was asked for.
void pages_free(void *block, size_t size);
