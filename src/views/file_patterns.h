// --include and --exclude: the source files that coverage is about.
#pragma once

#include <stdbool.h>

// Each list of globs ends with NULL, or is NULL.
struct file_patterns {
    const char *const *includes, *const *excludes;
};

// A file has two paths: as the debug info records it, and where it was found. A pattern may match
// the whole of either, or what follows any of its separators.
bool file_patterns_choose(struct file_patterns patterns, const char *recorded, const char *found);
