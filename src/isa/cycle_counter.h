// The instruction with which a program reads its cycle counter, to time a part of itself.
#pragma once

#include "isa/isa.h"

// NULL if it is not known for this instruction set.
const char *isa_cycle_counter_name(enum isa isa);

bool isa_opcode_reads_cycle_counter(enum isa isa, uint32_t opcode);

// The same from the code in memory, and from a disassembler's text.
bool isa_code_reads_cycle_counter(enum isa isa, struct text bytes);
bool isa_assembly_reads_cycle_counter(enum isa isa, struct text assembly);
