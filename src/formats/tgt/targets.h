// QEMU's names for machines, as in "qemu-riscv32" and "qemu-system-arm".
#pragma once

#include "formats/tgt/records.h"
#include "program/elf.h"

// A header without flags for a run of this file.
struct tgt_header tgt_header_of_elf(const struct elf *elf);

// The same from the file name of a QEMU. Its `machine` is 0 if that is not known.
struct tgt_header tgt_header_of_qemu(struct text name);

// What follows "qemu-" in the name of the machine's user mode, or NULL.
const char *tgt_target_name(const struct tgt_header *header);

// The Debian package that has the QEMU of this file name.
const char *tgt_package_of_qemu(struct text name);

// True if the program starts in Thumb state. A system that does is a Cortex-M, and has no other.
bool tgt_starts_in_thumb(const struct elf *elf);
