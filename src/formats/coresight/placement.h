// Finds where position-independent ELF files were loaded, before a trace can be followed in them.
//
// Without any code, a decoder still gives the targets of indirect branches. In a file at its right
// place, most of those are the starts of functions and the instructions after calls.
#pragma once

#include "formats/coresight/memory.h"

// Places the images of which the addresses leave no doubt. `targets` has them as its keys. False
// when memory runs out.
bool etm_place_images(struct etm_memory *memory, const struct map *targets);
