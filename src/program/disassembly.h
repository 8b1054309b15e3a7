// Instruction text for traces that carry none, from objdump. It is run for the stretch of
// code around an address that is asked for, so a large image costs little.
//
// The user's own toolchain knows their custom instructions, which no library of ours would.
// For one thread at a time.
#pragma once

#include "program/program.h"

struct disassembly;

// Without `objdump`, the usual names for each image's instruction set are tried. Nothing is run
// until the first look-up. The arguments are borrowed.
struct disassembly *disassembly_create(struct program *program, const char *objdump,
                                       const struct warner *warner, struct error *error);
void disassembly_free(struct disassembly *disassembly);

// "addi a0,a0,1", valid until disassembly_free; empty where there is no listing. It is an error
// if the objdump that the user named fails, and a warning if no other can be found.
bool disassembly_get(struct disassembly *disassembly, uint64_t address, struct text *assembly,
                     struct error *error);

struct instruction_list {
    const uint64_t *addresses; // in order
    size_t count;
    void *context;
    // Hears the text of each that has one, in order. False when memory runs out.
    bool (*take)(void *context, size_t index, struct text assembly);
};

// The same for many instructions at once: runs up to `jobs` objdumps side by side, and keeps
// nothing.
bool disassembly_list(struct disassembly *disassembly, const struct instruction_list *list,
                      size_t jobs, struct error *error);
