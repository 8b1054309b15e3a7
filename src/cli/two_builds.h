// For the commands that compare two runs, the first of which may be of another build.
#pragma once

#include "cli/command.h"

// The ELF files among the operands are one system, so of two builds there only one would count.
void warn_of_two_builds(const struct invocation *call);
