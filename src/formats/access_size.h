// The size of a memory access, from the text of its instruction, for traces that leave it out.
#pragma once

#include "base/text.h"
#include "isa/isa.h"

// The size in bytes of each of the `count` accesses that the trace shows for the instruction. 0 if
// the text does not tell, as on x86.
uint8_t access_size_of(enum isa isa, struct text assembly, size_t count);
