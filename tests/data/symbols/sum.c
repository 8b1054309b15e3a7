#include "shared.h"

static volatile int twin;

__attribute__((noinline)) static int helper(int value)
{
    return value * twin++;
}

int unused_too(int value)
{
    return clamp(value) * port + clamp(port) * value;
}

int sum(int count)
{
    int total = 0;
    while (count-- > 0)
        total += clamp(helper(count));
    return total;
}
