// A part: the ledger that our pprof files carry, in fields that pprof passes over.
//
// docs/pprof-format.md describes the format, which is a promise: a change needs a new version.
#pragma once

#include "analysis/merge/saved_profile.h"

enum {
    PART_VERSION = 1,
    PART_MAX_SIZE = 1 << 30, // of the ledger, in bytes
    PART_MAX_IMAGES = 4096,
};

// Fields of pprof's Profile message. The first three begin the file, and the last ends it.
enum {
    PART_FIELD_SIGNATURE = 1000,
    PART_FIELD_VERSION,
    PART_FIELD_LEDGER,
    PART_FIELD_CHECKSUM,
};

enum {
    PART_CHECKSUM_TAG = PART_FIELD_CHECKSUM << 3 | 5 // its wire type is fixed32
};

#define PART_SIGNATURE "tracegloss"

enum part_kind {
    PART_OF_INSTRUCTIONS,
    PART_OF_CALLS,
    PART_OF_SAMPLES,
};

enum part_flag {
    PART_HAS_CYCLES = 1 << 0,
    PART_HAS_TIME = 1 << 1,
    PART_LACKS_CYCLES = 1 << 2,
    PART_LACKS_TIME = 1 << 3,
    PART_NESTS_TRAPS = 1 << 4,
    PART_DROPS_TAIL_CALLERS = 1 << 5,
    PART_ALL_FLAGS = (1 << 6) - 1,
};

enum part_image_flag {
    PART_IMAGE_HAS_SYMBOLS = 1 << 0,
    PART_IMAGE_HAS_LINES = 1 << 1,
    PART_IMAGE_IS_MOVABLE = 1 << 2,
    PART_IMAGE_IS_PLACED = 1 << 3,
    PART_IMAGE_ALL_FLAGS = (1 << 4) - 1,
};

_Static_assert(FUNCTION_NAMED == 0 && FUNCTION_DISCOVERED == 1 && FUNCTION_NAMELESS == 2 &&
                   FUNCTION_OUTSIDE == 3 && FRAME_ROOT == 0 && FRAME_CALL == 1 && FRAME_TAIL == 2 &&
                   FRAME_TRAP == 3,
               "files store these numbers");

// Whether an input that has not been read yet is a pprof file, be it ours or another program's.
bool part_is_pprof(struct input *input);

// Reads a pprof file to its end, into an empty ledger. ledger_free must follow, even on failure.
bool part_read(struct ledger *ledger, struct input *input, struct error *error);

extern const char part_no_memory[];

// Decodes the contents of the ledger's field. Returns NULL, part_no_memory, or what is wrong at
// `offset` in them.
const char *part_decode(struct ledger *ledger, struct text bytes, size_t *offset);

// "instructions", "calls" or "samples".
const char *part_kind_name(unsigned content);
