// Assembly text from the user's llvm-mc, which alone knows the instructions of their core.
//
// llvm-mc prints nothing until its input closes, so words go to it in batches.
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/buffer.h"
#include "base/map.h"

struct mc_answer {
    struct text assembly; // with a blank after it; NULL until it has been asked for
    // Of packed floats, by the mnemonic; 1 for all others.
    uint8_t source_lanes, destination_lanes;
};

// Set the first two fields; the rest starts zeroed.
struct llvm_mc {
    const char *path, *flags;
    struct map answers; // by word
    ARRAY(uint32_t) wanted;
    struct arena storage;
};

// The place for the word's answer, which llvm_mc_ask fills. NULL when memory runs out.
const struct mc_answer *llvm_mc_want(struct llvm_mc *mc, uint32_t word);

// Runs the program if there are new words.
bool llvm_mc_ask(struct llvm_mc *mc, struct error *error);

// Whether a word has the length of 32 bits, so that it cannot disturb the decoding of the next.
static inline bool llvm_mc_is_whole_word(uint32_t word)
{
    return (word & 3) == 3 && (word & 0x1f) != 0x1f;
}

// The answer for text that some disassembler has given.
struct mc_answer mc_answer_of(struct text assembly);

void llvm_mc_free(struct llvm_mc *mc);
