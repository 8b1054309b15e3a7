// A debug section, which may be compressed. zlib data is inflated only as far as it is read,
// because that is most of the cost of a few look-ups in a distribution's debug file.
#pragma once

#include "program/elf.h"

enum dwarf_packing {
    PACKING_NONE,
    PACKING_ZLIB,
    PACKING_ZSTD,
    PACKING_UNKNOWN
};

// A zeroed section is absent.
struct section {
    uint64_t size;
    struct text ready;          // what can be read so far; it never moves
    enum dwarf_packing packing; // PACKING_NONE once there is no more to unpack
    struct text packed;
    const struct elf *elf; // that holds `packed`
    char *unpacked;
    struct inflate_state *inflater;
};

enum unpack_result {
    UNPACK_DONE,
    UNPACK_DAMAGED,
    UNPACK_UNSUPPORTED,
    UNPACK_NO_MEMORY
};

// Finds ".debug_NAME" or ".zdebug_NAME", followed by the suffix.
struct section section_find(const struct elf *elf, const char *name, const char *suffix);

// If the file has several sections of that name, joins them into `section`, leaving out any
// that cannot be unpacked. False when memory runs out.
bool section_join(struct section *section, const struct elf *elf, const char *name,
                  const char *suffix);

// Makes the section ready up to `end`, or to its own end.
enum unpack_result section_unpack(struct section *section, uint64_t end);

void section_free(struct section *section);
