#include "views/file_patterns.h"

#include "program/sources.h"

#include <fnmatch.h>

static bool matches(const char *const *patterns, const char *path)
{
    for (; patterns && *patterns; patterns++) {
        for (const char *tail = path; *tail; tail++) {
            if ((tail == path || is_path_separator(tail[-1])) && fnmatch(*patterns, tail, 0) == 0)
                return true;
        }
    }
    return false;
}

bool file_patterns_choose(struct file_patterns patterns, const char *recorded, const char *found)
{
    return (!patterns.includes || matches(patterns.includes, recorded) ||
            matches(patterns.includes, found)) &&
           !matches(patterns.excludes, recorded) && !matches(patterns.excludes, found);
}
