// An instruction set as GDB and objdump know it.
#pragma once

#include "isa/isa.h"

enum {
    ISA_GDB_PC = REGISTER_FLAGS + 1, // as an id: the PC, which events do not show as a register
    ISA_GDB_WORD = 0,                // as a size: the descriptor's word size
};

// A row of a target description (see "Target Descriptions" in GDB's manual): one register, or
// several whose names are a stem and a number from 0. The last row has no stem, and stands for the
// control registers from its `id` on that the trace shows.
struct isa_gdb_row {
    const char *feature; // the feature that begins with this row, or NULL
    const char *stem;
    uint16_t id;
    uint8_t count, size; // the size is in bytes
    const char *type;
};

struct isa_gdb {
    const char *architecture;
    const struct isa_gdb_row *rows;
    // Optional: other rows, or NULL, for the core that an ELF file was built for. `attributes` is
    // its section of the type `attributes_type`.
    const struct isa_gdb_row *(*rows_for)(struct cursor attributes);
    uint32_t attributes_type;
};

struct isa_objdump {
    // What cross toolchains install. For an ELF file they are tried before the host's objdump.
    const char *programs[3];

    // For a JIT's code, which comes without an ELF header.
    const char *kernel_names[2]; // how `uname -m` may begin where such a process runs
    const char *linux_program;   // the objdump of a toolchain for Linux
    const char *machine;         // the argument of -m
};

// The instruction set of a process, from `uname -m` and its own word size; else ISA_UNKNOWN.
enum isa isa_of_kernel_name(struct text name, unsigned word_size);
