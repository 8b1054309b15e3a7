// Source paths relative to their common folder, so that a page does not tell where it was made.
//
// A program and its libraries are often built in unrelated places, which have only "/" in common.
// So the paths are grouped by their first folder, such as /home or /opt, and each group loses its
// own common folder. All groups but the first keep that folder's name. /usr stays as it is.
#pragma once

#include "base/names.h"

// A zeroed one changes no path.
struct folders {
    struct names tops;         // the first folder of each group
    ARRAY(struct text) common; // by group, with the last separator
};

// The paths are borrowed. False when memory runs out.
bool folders_find(struct folders *folders, const struct names *paths);

// The end of one of those paths.
const char *folders_shorten(const struct folders *folders, const char *path);

void folders_free(struct folders *folders);
