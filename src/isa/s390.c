// IBM Z. It is not decoded: this descriptor only lets objdump show a JIT's code.
#include "isa/backend.h"

const struct isa_info isa_s390x = {
    .name = "s390x",
    .word_size = 8,
    .byte_order = ISA_BIG_ENDIAN,
    .objdump = &(const struct isa_objdump){.kernel_names = {"s390"},
                                           .linux_program = "s390x-linux-gnu-objdump",
                                           .machine = "s390:64-bit"},
};
