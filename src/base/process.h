// Runs another program, such as objdump, without a shell, and captures its output.
#pragma once

#include "base/buffer.h"

// `arguments` end with NULL; the first is looked for on PATH. Standard output is added to
// `printed`. Fails if the program cannot be started or does not exit with 0.
bool process_capture(const char *const *arguments, struct buffer *printed, struct error *error);
