// The parsed command line of annotate.py, and the function that carries it out.
#pragma once

#include "base/error.h"

#include <stdint.h>

struct annotate_py_arguments {
    const char *elf, *trace, *output;
    int64_t start, end; // lines, as Python indexes
    bool is_cva6;
    bool diff, keep_time, quiet, help;
};

bool annotate_py(const struct annotate_py_arguments *arguments, struct error *error);
