// `times --max NAME=N`: the longest that a function, handler or task may take.
#pragma once

#include "analysis/times/times.h"

struct budget {
    char *name; // the caller frees it
    uint64_t limit;
};

bool budget_parse(struct budget *budget, const char *words, struct error *error);

// False, with the reason, if the budget was exceeded or nothing of that name was timed.
bool budget_is_kept(const struct budget *budget, const struct times *times, struct error *reason);
