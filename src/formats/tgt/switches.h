// Finds the instructions with which a kernel saves and restores the context of a task.
//
// QEMU's plugins see no registers, but they see addresses, and a task is restored from where it
// was saved. These few instructions are therefore watched even when memory is not recorded.
#pragma once

#include "program/elf.h"

struct tgt_switch {
    uint64_t pc;
    bool is_restore;
};

struct tgt_switches {
    struct tgt_switch items[256]; // further ones are left out
    size_t count;
};

// Adds those of one file, at the addresses it was linked for. A few may not be the start of an
// instruction, and so never run.
void tgt_find_switches(const struct elf *elf, struct tgt_switches *found);
