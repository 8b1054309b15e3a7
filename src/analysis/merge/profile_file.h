// A profile file: a pprof file that also carries a saved profile, in fields that pprof ignores.
//
// docs/pprof-format.md describes the format. Users keep these files, so the old versions must
// still open. What an older reader may skip goes in a new section; any other change needs a new
// version.
#pragma once

#include "analysis/merge/saved_profile.h"

enum {
    PROFILE_FILE_VERSION = 2,
    PROFILE_FILE_MAX_SIZE = 1 << 30, // of the saved profile's tables, in bytes
    PROFILE_FILE_MAX_IMAGES = 4096,
};

// Fields of pprof's Profile message. The first three begin the file, and the last ends it.
enum {
    PROFILE_FILE_FIELD_SIGNATURE = 1000,
    PROFILE_FILE_FIELD_VERSION,
    PROFILE_FILE_FIELD_TABLES,
    PROFILE_FILE_FIELD_CHECKSUM,
};

enum {
    PROFILE_FILE_CHECKSUM_TAG = PROFILE_FILE_FIELD_CHECKSUM << 3 | 5 // its wire type is fixed32
};

#define PROFILE_FILE_SIGNATURE "tracegloss"

enum profile_file_kind {
    PROFILE_FILE_OF_INSTRUCTIONS,
    PROFILE_FILE_OF_CALLS,
    PROFILE_FILE_OF_SAMPLES,
};

enum profile_file_flag {
    PROFILE_FILE_HAS_CYCLES = 1 << 0,
    PROFILE_FILE_HAS_TIME = 1 << 1,
    PROFILE_FILE_LACKS_CYCLES = 1 << 2,
    PROFILE_FILE_LACKS_TIME = 1 << 3,
    PROFILE_FILE_NESTS_TRAPS = 1 << 4,
    PROFILE_FILE_DROPS_TAIL_CALLERS = 1 << 5,
    PROFILE_FILE_FLAGS_OF_VERSION_1 = (1 << 6) - 1,
    PROFILE_FILE_LACKS_CALLS = 1 << 6,
    PROFILE_FILE_HAS_UNKNOWN_PART = 1 << 7,
};

enum profile_file_image_flag {
    PROFILE_FILE_IMAGE_HAS_SYMBOLS = 1 << 0,
    PROFILE_FILE_IMAGE_HAS_LINES = 1 << 1,
    PROFILE_FILE_IMAGE_IS_MOVABLE = 1 << 2,
    PROFILE_FILE_IMAGE_IS_PLACED = 1 << 3,
    PROFILE_FILE_IMAGE_FLAGS_OF_VERSION_1 = (1 << 4) - 1,
    PROFILE_FILE_IMAGE_WAS_FOUND = 1 << 4,
};

enum profile_file_section {
    PROFILE_FILE_SECTION_MAKING = 1,
    PROFILE_FILE_SECTION_NAMES,
    PROFILE_FILE_FIRST_TABLE = 16, // and on, by enum profile_table
};

enum {
    PROFILE_FILE_FIGURES = 5 // after a tally's key: its cost, count and nested calls
};

_Static_assert(FUNCTION_NAMED == 0 && FUNCTION_DISCOVERED == 1 && FUNCTION_NAMELESS == 2 &&
                   FUNCTION_OUTSIDE == 3 && FRAME_ROOT == 0 && FRAME_CALL == 1 && FRAME_TAIL == 2 &&
                   FRAME_TRAP == 3,
               "files store these numbers");

// Whether an input that has not been read yet is a pprof file, be it ours or another program's.
bool profile_file_is_pprof(struct input *input);

// Reads a pprof file to its end. `saved` comes empty, and saved_profile_free must follow, even on
// failure.
bool profile_file_read(struct saved_profile *saved, struct input *input, struct error *error);

extern const char profile_file_no_memory[];

// Decodes the contents of the field PROFILE_FILE_FIELD_TABLES. Returns NULL on success, else
// profile_file_no_memory or a message about the byte at `offset`.
const char *profile_file_decode(struct saved_profile *saved, uint64_t version, struct text bytes,
                                size_t *offset);

// "instructions", "calls" or "samples".
const char *profile_file_kind_name(unsigned content);
