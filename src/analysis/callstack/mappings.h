// Which image holds a PC. The answer belongs to one run, whereas a `struct program` has one fixed
// view of its images.
#pragma once

#include "program/program.h"
#include "trace/event.h"

// Where an instruction comes from, wherever it was loaded: `memcpy` has the same code address in
// two runs that load the C library at different places.
struct code_address {
    const struct image *image; // NULL outside every image
    uint64_t address;          // as linked; outside every image, the PC
};

// Each image lies at one place for the whole run.
struct mappings {
    const struct program *program; // or NULL
    uint32_t hart;                 // whose PCs are looked up; set it freely
    uint64_t version;              // grows whenever a PC that may have run gets another meaning
};

// Takes an EVENT_MAPPING. False when memory runs out.
bool mappings_apply(struct mappings *mappings, const struct event *event);

struct code_address mappings_find(const struct mappings *mappings, uint64_t pc);

// The address under which the program's symbolizer knows the code.
static inline uint64_t code_address_in_program(struct code_address address)
{
    return address.address + (address.image ? address.image->bias : 0);
}
