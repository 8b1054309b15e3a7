// Finds the image that each mapping event of a trace names: one that the user gave, or else the
// file itself, which then joins the program.
#pragma once

#include "base/names.h"
#include "trace/trace.h"

// Set the first four, and zero the rest.
struct named_images {
    struct program *program;
    const char *trace_name;
    const struct warner *warner;
    bool keeps_places; // the program is not to be changed any more

    struct names files;      // each path with its build
    ARRAY(uint16_t) numbers; // by file: the number of its image, or 0
    struct map claimed;      // the images that some path has stood for
    struct buffer key;
};

// Sets the event's `image`, and places that image if it has no place yet. Fails if the user's file
// is not the build that ran.
bool named_images_resolve(struct named_images *named, struct event *mapping, struct error *error);

void named_images_free(struct named_images *named);

// Adds to a program without images the main program that a trace names at its head, if that file is
// there. A trace that cannot be read is left for the real reading to report.
bool named_images_add_main(struct program *program, const char *trace_path,
                           const struct trace_options *options, struct error *error);
