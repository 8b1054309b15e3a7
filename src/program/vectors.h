// Cortex-M's vector table in the first image: the first stack pointer, the reset handler, and then
// the other handlers.
#pragma once

#include "program/program.h"

// The bytes from the table's start on. Empty if there is none, or the program is NULL.
struct text vectors_of_program(const struct program *program);

// The address in a slot, without the Thumb bit. False if that is no function's start.
bool vectors_handler(const struct program *program, struct text table, size_t slot,
                     uint64_t *handler);
