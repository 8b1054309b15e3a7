// What the hooks must be told, beside the calls.
#pragma once

#include <stddef.h>
#include <stdint.h>

// This memory is about to be the stack of a new coroutine.
void tracegloss_announce_stack(uintptr_t low, size_t size);
