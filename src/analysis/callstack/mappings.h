// Which image holds a PC. The answer belongs to one run, whereas a `struct program` has one fixed
// view of its images.
#pragma once

#include "program/program.h"

// Where an instruction comes from, wherever it was loaded: `memcpy` has the same code address in
// two runs that load the C library at different places.
struct code_address {
    const struct image *image; // NULL outside every image
    uint64_t address;          // as linked; outside every image, the PC
};

// Each image lies at one place for the whole run.
struct mappings {
    const struct program *program; // or NULL
};

struct code_address mappings_find(const struct mappings *mappings, uint64_t pc);

// The address under which the program's symbolizer knows the code.
static inline uint64_t code_address_in_program(struct code_address address)
{
    return address.address + (address.image ? address.image->bias : 0);
}
