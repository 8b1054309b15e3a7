// PowerPC. It is not decoded: these descriptors only let objdump show a JIT's code.
#include "isa/backend.h"

const struct isa_info isa_powerpc64 = {
    .name = "PowerPC64",
    .word_size = 8,
    .byte_order = ISA_BIG_ENDIAN,
    .objdump = &(const struct isa_objdump){.kernel_names = {"ppc64"},
                                           .linux_program = "powerpc64-linux-gnu-objdump",
                                           .machine = "powerpc:common64"},
};

const struct isa_info isa_powerpc64le = {
    .name = "little-endian PowerPC64",
    .word_size = 8,
    .byte_order = ISA_LITTLE_ENDIAN,
    .objdump = &(const struct isa_objdump){.kernel_names = {"ppc64le"},
                                           .linux_program = "powerpc64le-linux-gnu-objdump",
                                           .machine = "powerpc:common64"},
};
