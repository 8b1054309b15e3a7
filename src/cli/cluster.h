// For the commands that show one run in order of time, and so cannot sum their files.
#pragma once

#include "cli/command.h"

// If the operands are the files of a cluster, one for each hart, leaves only the first, and makes
// reading it read them all. False only when memory runs out.
bool invocation_join_cluster(struct invocation *call, struct error *error);
