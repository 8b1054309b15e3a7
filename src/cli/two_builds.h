#pragma once

#include "program/program.h"

#define BASE_ELF_ADVICE "give the first run's as --base-elf"

// ELF operands are the images of one program, so one that lies where another does is never used.
// The advice ends the warning. `program` may be NULL.
void warn_of_two_builds(const struct program *program, const char *advice,
                        const struct warner *warner);
