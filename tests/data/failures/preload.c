// Preloaded into the program to make things fail.
//
// FAIL_ALLOCATION=N fails the Nth allocation. With 0 none fails, and their number is printed last.
#define _GNU_SOURCE

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

// The definition that this library hides.
#define NEXT(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static atomic_long count;
static long failing = -1;

__attribute__((constructor)) static void start(void)
{
    unsetenv("LD_PRELOAD"); // for the programs that this one starts
    const char *number = getenv("FAIL_ALLOCATION");
    failing = number ? atol(number) : -1;
}

__attribute__((destructor)) static void finish(void)
{
    if (failing == 0)
        fprintf(stderr, "%ld\n", (long)count);
}

static bool fails(void)
{
    if (failing < 0 || ++count != failing)
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size)
{
    return fails() ? NULL : NEXT(malloc)(size);
}

void *calloc(size_t items, size_t size)
{
    return fails() ? NULL : NEXT(calloc)(items, size);
}

void *realloc(void *old, size_t size)
{
    return fails() ? NULL : NEXT(realloc)(old, size);
}

void *reallocarray(void *old, size_t items, size_t size)
{
    return realloc(old, items * size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return fails() ? NULL : NEXT(aligned_alloc)(alignment, size);
}
