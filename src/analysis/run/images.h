// The first stage of a run: it finds and places the program's images, ties each mapping event to
// one of them, and checks that they hold the code that ran.
#pragma once

#include "analysis/callstack/mappings.h"
#include "analysis/run/elf_match.h"
#include "analysis/run/named_images.h"
#include "analysis/run/residency.h"

// A zeroed one is that of a run without a program, and does nothing.
struct run_images {
    struct named_images named;
    struct residency *residency; // NULL unless images share addresses
    struct elf_match *elf_match;
    bool has_samples;
    struct mappings sampled; // follows a trace that has them
    bool spares_last; // the last instruction's address may be wrong, which is no sign of a patch
};

// Looks ahead in the trace as far as it must. The warner is borrowed. run_images_close must follow,
// even on failure.
bool run_images_open(struct run_images *images, struct program *program, struct trace *trace,
                     const struct warner *warner, struct error *error);
void run_images_close(struct run_images *images);

// Looks through the whole trace for the libraries that it loads later. True if that has added any.
bool run_images_find_more(struct run_images *images, struct trace *trace);

// What to ask of the trace (enum content), given what the later stages need.
unsigned run_images_adjust_needs(const struct run_images *images, unsigned needs);

// Batches come in order. Fails as soon as an ELF file is seen not to fit.
bool run_images_consume(struct run_images *images, struct batch *batch, struct error *error);

// After reading, and before a result is shown: fails if an ELF file does not fit, or has changed.
bool run_images_check(const struct run_images *images, struct error *error);

// Sends the warnings.
void run_images_report(const struct run_images *images);
