// A run that was written as one file for each hart, read as one trace.
//
// The harts follow each other, each with its own clock. That serves a view with a track for each
// hart, and only one file is open at a time, however many there are.
#pragma once

#include "trace/trace.h"

// Open the first file with this format, and give the settings that cluster_settings makes.
extern const struct format cluster_format;

// Whether these are several regular files of one format that has one hart in a file, and no two are
// of the same hart.
bool files_are_cluster(const char *const *paths, size_t count, const struct trace_options *options);

// What `options` say about reading, and the paths. They live in `storage`. False when memory runs
// out.
bool cluster_settings(const char *const *paths, size_t count, const struct trace_options *options,
                      struct arena *storage, struct format_settings *settings);
