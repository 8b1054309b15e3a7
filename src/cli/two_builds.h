#pragma once

#include "program/program.h"

#define BASE_ELF_ADVICE "give the first run's as --base-elf"

// Warns if two ELF files lie at the same address. All ELF operands are images of one program, so
// the second would never be used; the user probably meant two builds. `advice` ends the warning.
// `program` may be NULL.
void warn_of_two_builds(const struct program *program, const char *advice,
                        const struct warner *warner);
