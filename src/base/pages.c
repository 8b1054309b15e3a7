#include "base/pages.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    SMALLEST_MAPPING = 256 << 10
};

void *pages_allocate(size_t size)
{
    if (size < SMALLEST_MAPPING)
        return calloc(1, size);
    void *block =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    return block == MAP_FAILED ? NULL : block;
}

void pages_free(void *block, size_t size)
{
    if (size < SMALLEST_MAPPING)
        free(block);
    else
        munmap(block, size);
}
