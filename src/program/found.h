// Finds the ELF files that the user has not given: those that a trace names, and the shared
// libraries that an image needs.
//
// A file that is found is a *candidate*: it is open, but no part of the program until the trace has
// shown where it lies. Only regular ELF files are opened, and nothing is run.
#pragma once

#include "program/build.h"

#include <time.h>

enum {
    PROGRAM_MAX_IMAGES = 4096 // further files are not opened
};

typedef ARRAY(const struct image *) image_list;

// A file as a trace names it.
struct named_file {
    const char *path;
    uint64_t build;         // see build_stamp; 0 if unknown
    const char *trace_path; // a file that has been moved may lie beside the trace
    time_t trace_time;      // when that was written, or 0
};

struct found_file {
    const struct image *candidate;   // or NULL
    const struct image *other_build; // a file of that name with another build id, or NULL
    const struct image *newer; // without a build to compare: one that was made after the trace
};

// Here and below, false or NULL means that memory ran out.
bool found_named_file(struct program *program, struct named_file named, struct found_file *found);

// Lists the dynamic loader and the libraries that the program's images need, directly or not, and
// that it does not have.
bool found_list_needed(struct program *program, image_list *candidates);

// Makes a candidate an image of the program.
const struct image *found_admit(struct program *program, const struct image *candidate,
                                uint64_t bias);

// Adds an image of a saved profile: with its file if that build is still there, and else as
// program_recall_image does. It may be moved aside, so its bias need not be the saved one.
const struct image *program_restore_image(struct program *program, const struct image *saved,
                                          const struct build *build, struct error *error);

// The name by which other images ask for a library, or NULL.
const char *image_soname(const struct image *image);

// Whether the image is a shared library, and no program.
bool image_is_library(const struct image *image);

// Whether the image is the dynamic loader of the program's first image.
bool image_is_loader(const struct program *program, const struct image *image);
