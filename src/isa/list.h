// The one list of instruction sets. X(ARM, arm) declares the id ISA_ARM and the descriptor isa_arm,
// which a file of this folder defines. Ids are stored nowhere, so the order is free.
#pragma once

// clang-format off
#define ISA_LIST(X)             \
    X(RISCV32, riscv32)         \
    X(RISCV64, riscv64)         \
    X(ARM, arm)                 \
    X(AARCH64, aarch64)         \
    X(X86, x86)                 \
    X(X86_64, x86_64)           \
    X(XTENSA, xtensa)           \
    X(MIPS, mips)               \
    X(MIPSEL, mipsel)           \
    X(MIPS64, mips64)           \
    X(MIPS64EL, mips64el)       \
    X(POWERPC, powerpc)         \
    X(POWERPC64, powerpc64)     \
    X(POWERPC64LE, powerpc64le) \
    X(S390X, s390x)

// clang-format on
