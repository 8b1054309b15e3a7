// Runs another program, such as objdump, without a shell, and captures its output.
#pragma once

#include "base/buffer.h"

// `arguments` end with NULL; the first is looked for on PATH. Standard output is added to
// `printed`. Fails if the program cannot be started or does not exit with 0.
bool process_capture(const char *const *arguments, struct buffer *printed, struct error *error);

// The same for a program that reads `input`. Its standard error is added to `complaints`.
bool process_filter(const char *const *arguments, struct text input, struct buffer *printed,
                    struct buffer *complaints, struct error *error);
