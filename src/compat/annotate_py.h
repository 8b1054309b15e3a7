// annotate.py, between its command line and its work.
#pragma once

#include "base/error.h"

#include <stdint.h>

struct annotate_py_arguments {
    const char *elf, *trace, *output;
    int64_t start, end; // lines, as Python indexes
    bool diff, keep_time, quiet, help;
};

bool annotate_py(const struct annotate_py_arguments *arguments, struct error *error);
