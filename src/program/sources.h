// The text of source files, each read once. For one thread at a time.
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "program/program.h"

#include <time.h>

enum {
    SOURCE_MAX_SIZE = 256 << 20
};

// Zeroed options open each path just as it is recorded.
struct sources_options {
    const char *const *folders; // tried first, with ever shorter tails of the path
    size_t folder_count;
    const char *const *maps; // "OLD=NEW", for whole leading folders; the first match applies
    size_t map_count;
    struct program *program; // a relative path is also tried beside each ELF file
    struct warner warner;    // hears of files that are newer than the ELF file
};

struct source {
    const char *path; // where it was found; NULL, with no lines, if it was not
    struct timespec modified;
    const struct text *lines; // without their ends
    size_t line_count;
};

struct sources;

// What the options point to is borrowed.
struct sources *sources_create(const struct sources_options *options, struct error *error);
void sources_free(struct sources *sources);

// The file that debug info calls `path`, valid until sources_free. Only regular files are opened.
// NULL only when memory runs out.
const struct source *sources_get(struct sources *sources, const char *path, struct error *error);

// Whether the file has been changed since a trace or log was written at that time.
bool source_is_newer(const struct source *source, struct timespec written);

// Warns of each file that sources_get has returned and that is newer than `written`.
void sources_warn_of_newer(const struct sources *sources, struct timespec written,
                           const struct warner *warner);

// The ELF file may have been built on Windows.
static inline bool is_path_separator(char c)
{
    return c == '/' || c == '\\';
}

// Whether the path begins with that text, whichever separators the two have.
bool path_starts_with(const char *path, struct text start);

// Lines count from 1. False if the file has no such line.
static inline bool source_line(const struct source *source, size_t number, struct text *line)
{
    if (number == 0 || number > source->line_count)
        return false;
    *line = source->lines[number - 1];
    return true;
}
