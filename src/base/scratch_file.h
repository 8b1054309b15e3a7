// Temporary files that have no name, and so vanish however the program ends.
#pragma once

#include "base/output.h"

// Opens one for writing and reading, in $TMPDIR if `folder` is NULL or empty. The caller closes the
// descriptor and frees the buffer.
bool scratch_file_open(struct output *file, const char *folder, struct error *error);
