// Answers lines from standard input as they come, so that another program can keep asking.
#pragma once

#include "base/output.h"

// Gets a line without its LF or CRLF, and adds its answer to the output.
typedef bool answer_function(void *context, struct text line, struct error *error);

// The output is flushed whenever no more input is waiting.
bool dialogue_run(struct output *output, answer_function *answer, void *context,
                  struct error *error);
