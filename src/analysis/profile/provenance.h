// What a profile was made from: the runs, builds and options that decide whether another profile
// may be added to it or compared with it.
#pragma once

#include "analysis/run/run.h"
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
    const char *region;      // as in "--inside sort", or NULL for the whole run
    const char *stack_hints; // --trap-vector and --task-variable, listed as formats are; or NULL
    uint64_t cut_runs;       // traces that ended within a record
    uint64_t missing_files;  // that a sum has left out
    uint64_t gaps;
    // Some of it comes from a file of version 1, which has none of these five, and no tasks, harts,
    // guesses or endings.
    bool has_unknown_part;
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
// Fills in the builds of the images from index `first` on. That reads all the code of one that has
// no build id.
void provenance_identify_builds(struct provenance *provenance, size_t first);

// Whether another profile must have this image too, to be added or compared. Runs of one program
// may load different libraries.
static inline bool provenance_requires_image(const struct provenance *provenance, size_t index)
{
    return index == 0 || !provenance->images.items[index].image.was_found;
}

// Records the region and the options of the stack engine. False when memory runs out.
bool provenance_note_options(struct provenance *provenance, const struct run_options *options);

// False if the region may be another than it seems.
static inline bool provenance_knows_region(const struct provenance *provenance)
{
    return provenance->region || !provenance->has_unknown_part;
}

// "the whole run", or "the region --inside sort".
void provenance_describe_region(const struct provenance *provenance, struct buffer *buffer);

// "2 files were left out, 1 trace was cut short". False, with nothing added, if none was.
bool provenance_describe_losses(const struct provenance *provenance, struct buffer *buffer);

// The program's file name, else the trace's, else "12 traces".
void provenance_add_title(const struct provenance *provenance, struct buffer *buffer);

// Whether both come from the same builds. One may have loaded more libraries, but if each has one
// of its own, that may have been built again. Also true if neither has an image.
bool provenance_shares_build(const struct provenance *a, const struct provenance *b);

void provenance_free(struct provenance *provenance);
