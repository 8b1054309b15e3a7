// Which image holds a PC at this moment of a run. A `struct program` has one fixed view of its
// images, whereas a run unloads libraries, swaps overlays and switches processes.
#pragma once

#include "base/map.h"
#include "program/program.h"
#include "trace/mapping.h"

// Where an instruction comes from, wherever it was loaded: `memcpy` has the same code address in
// two runs that load the C library at different places.
struct code_address {
    const struct image *image; // NULL outside every image
    uint64_t address;          // as linked; outside every image, the PC
};

// Run-time addresses that hold an image's code.
struct mapped_range {
    uint64_t start, end, bias;
    const struct image *image;
    bool is_lasting; // it stays when the trace maps its image elsewhere
};

// In order of address, and without overlap.
typedef ARRAY(struct mapped_range) address_space;

struct mappings {
    const struct program *program; // or NULL
    uint32_t hart;                 // whose PCs are looked up; set it freely
    uint64_t version;              // grows whenever a PC gets another meaning

    address_space first;   // space 0
    address_space initial; // what a space holds that the trace has not described
    struct map spaces;     // the others, by their number
    struct map harts;      // the space of each hart that has left space 0
};

// Starts with the images that are placed and have not been moved aside. False when memory runs
// out; mappings_free must follow either way.
bool mappings_start(struct mappings *mappings, const struct program *program);
void mappings_free(struct mappings *mappings);

// Takes an EVENT_MAPPING that has passed analysis/run/images.h. False when memory runs out.
bool mappings_apply(struct mappings *mappings, const struct event *event);

struct code_address mappings_find(const struct mappings *mappings, uint64_t pc);

// The load bias that an event gives the image which it names. False if the two do not go together.
bool mapping_bias(const struct event *event, const struct image *image, uint64_t *bias);

// The address under which the program's symbolizer knows the code.
static inline uint64_t code_address_in_program(struct code_address address)
{
    return address.address + (address.image ? address.image->bias : 0);
}

// That of a PC, for a view that asks the symbolizer itself.
static inline uint64_t mappings_translate(const struct mappings *mappings, uint64_t pc)
{
    return code_address_in_program(mappings_find(mappings, pc));
}

// For such a view, which passes every event through this in order: `*address` is that of the
// event's PC. False when memory runs out.
static inline bool mappings_follow(struct mappings *mappings, const struct event *event,
                                   uint64_t *address)
{
    mappings->hart = event->hart;
    *address = mappings->version ? mappings_translate(mappings, event->pc) : event->pc;
    return event->kind != EVENT_MAPPING || mappings_apply(mappings, event);
}
