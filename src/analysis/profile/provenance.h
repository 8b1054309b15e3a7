// What a profile was made from: the runs, builds and options that decide whether another profile
// may be added to it or compared with it.
#pragma once

#include "base/names.h"
#include "program/build.h"

struct image_record {
    struct image image; // at the lowest bias that a run had
    struct build build;
};

// A zeroed one is empty.
struct provenance {
    uint64_t runs;
    const char *name;        // of the only trace, where there is no image to go by; else NULL
    const char *formats;     // in order of name, with ", " between them
    unsigned missing_clocks; // CONTENT_CYCLES and CONTENT_TIME, if some run lacked them
    bool nests_traps, drops_tail_callers;
    ARRAY(struct image_record) images;

    // Storage for the strings above, and for the names and lines of a program whose ELF files were
    // not given.
    struct names strings;
    struct arena storage;
};

// Copies a string into the provenance. NULL when memory runs out.
const char *provenance_keep(struct provenance *provenance, struct text string);

// Records the program's images, in its order and without their builds. `program` may be NULL. False
// when memory runs out.
bool provenance_list_images(struct provenance *provenance, const struct program *program);
// Fills in the builds of those images, which reads all the code of one that has no build id.
void provenance_identify_builds(struct provenance *provenance);

// The program's file name, else the trace's, else "12 traces".
void provenance_add_title(const struct provenance *provenance, struct buffer *buffer);

// Whether both come from the same builds of their images. Also true if neither has an image.
bool provenance_shares_build(const struct provenance *a, const struct provenance *b);

void provenance_free(struct provenance *provenance);
