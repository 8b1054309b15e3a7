// Warnings about many files, held back until all are read. They are then sent in order of file
// name, and a warning that many files share is cut down to a few examples.
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"

struct deferred_warning {
    const char *file, *kind, *message; // a failure has no kind
    size_t arrival;
};

// Zeroed at first. For one thread at a time.
struct deferred_warnings {
    ARRAY(struct deferred_warning) list;
    struct arena storage;
    bool failed;
};

// `file` and `kind` are borrowed.
void deferred_warnings_add(struct deferred_warnings *warnings, const char *file, const char *kind,
                           const char *message);

// Sends the warnings to `warner` and the failures to `failures`. With `names_files`, each message
// names its file. False if memory ran out.
bool deferred_warnings_send(struct deferred_warnings *warnings, bool names_files,
                            const struct warner *warner, const struct warner *failures);

void deferred_warnings_free(struct deferred_warnings *warnings);
