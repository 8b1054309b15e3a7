// A disassembler for what a Snitch core runs: RV32IMAFD, small and packed floats, hardware loops,
// stream registers and the DMA. It spells them as Snitch's spike-dasm does.
//
// A raw trace has only instruction words, and no stock objdump knows Snitch's own.
#pragma once

#include "base/buffer.h"

// Adds the instruction's text; nothing, and false, for a word that it does not know.
bool snitch_disassemble(struct buffer *out, uint32_t word);
