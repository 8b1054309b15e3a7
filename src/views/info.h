// What a trace is and what it holds.
#pragma once

#include "analysis/census.h"

void info_add_text(struct buffer *buffer, const struct run *run, const struct census *census);
void info_add_json(struct buffer *buffer, const struct run *run, const struct census *census);
