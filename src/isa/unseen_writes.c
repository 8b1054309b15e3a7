#include "isa/unseen_writes.h"

#include "base/array.h"

enum argument {
    NO_ARGUMENT,
    FIRST,
    SECOND,
    THIRD,
    FOURTH,
    FIFTH,
};

enum {
    ABSENT = -1
};

// A call writes at most `size` bytes, plus the argument `length`, at the argument `buffer`.
static const struct linux_call {
    int generic, arm; // its numbers; RISC-V and AArch64 have the generic ones
    uint8_t buffer, length;
    uint16_t size;
} linux_calls[] = {
    {48, 334},                        // faccessat
    {56, 322},                        // openat
    {57, 6},                          // close
    {63, 3, SECOND, THIRD},           // read
    {64, 4},                          // write
    {66, 146},                        // writev
    {67, 180, SECOND, THIRD},         // pread64
    {78, 332, THIRD, FOURTH},         // readlinkat
    {79, 327, THIRD, .size = 128},    // fstatat
    {80, 197, SECOND, .size = 128},   // fstat
    {96, 256},                        // set_tid_address
    {99, 338},                        // set_robust_list
    {113, 263, SECOND, .size = 16},   // clock_gettime
    {134, 174, THIRD, .size = 32},    // rt_sigaction
    {135, 175, THIRD, FOURTH},        // rt_sigprocmask
    {160, 122, FIRST, .size = 390},   // uname
    {172, 20},                        // getpid
    {178, 224},                       // gettid
    {214, 45},                        // brk
    {215, 91, FIRST, SECOND},         // munmap
    {222, 192, FIRST, SECOND},        // mmap
    {226, 125},                       // mprotect
    {261, 369, FOURTH, .size = 16},   // prlimit64
    {278, 384, FIRST, SECOND},        // getrandom
    {291, 397, FIFTH, .size = 256},   // statx
    {293, 398, FIRST, SECOND},        // rseq
    {403, 403, SECOND, .size = 16},   // clock_gettime64
    {ABSENT, 85, SECOND, THIRD},      // readlink
    {ABSENT, 191, SECOND, .size = 8}, // ugetrlimit
    {ABSENT, 0xf0005},                // set_tls
};

static const struct written_bytes everything = {0, UINT64_MAX};

static bool is_semihosting(enum isa isa, bool thumb, uint32_t word)
{
    if (isa_is_riscv(isa))
        return word == 0x00100073; // ebreak
    if (isa == ISA_AARCH64)
        return word == 0xd45e0000;                                      // hlt 0xf000
    return thumb ? (uint16_t)word == 0xbeab || (uint16_t)word == 0xdfab // bkpt, svc
                 : (word & 0x0fffffff) == 0x0f123456;
}

// Those that open, close and write files, or answer in a register.
static bool semihosting_writes_nothing(uint64_t operation)
{
    return (operation >= 0x01 && operation <= 0x0c && operation != 0x06) ||
           (operation >= 0x0e && operation <= 0x13);
}

static bool take_argument(enum isa isa, const struct known_registers *registers,
                          enum argument argument, uint64_t *value)
{
    unsigned number = argument ? isa_info(isa)->first_argument + argument - FIRST : NO_REGISTER;
    *value = registers->values[number];
    return registers_know(registers, number);
}

struct written_bytes host_call_writes(enum isa isa, bool thumb, uint32_t word,
                                      const struct known_registers *before)
{
    uint64_t operation, start, length;
    if (is_semihosting(isa, thumb, word))
        return take_argument(isa, before, FIRST, &operation) &&
                       semihosting_writes_nothing(operation)
                   ? (struct written_bytes){0}
                   : everything;
    unsigned holder = isa == ISA_ARM ? 7 : isa == ISA_AARCH64 ? 8 : 17;
    for (size_t i = 0; i < COUNT_OF(linux_calls) && registers_know(before, holder); i++) {
        const struct linux_call *call = &linux_calls[i];
        if ((int64_t)before->values[holder] == (isa == ISA_ARM ? call->arm : call->generic) &&
            take_argument(isa, before, call->buffer, &start) &&
            take_argument(isa, before, call->length, &length))
            return (struct written_bytes){start, start ? start + length + call->size : 0};
    }
    return everything;
}

// The status, epc, cause and tval of each privilege level.
bool trap_changes_unseen(enum isa isa, uint32_t register_id)
{
    uint32_t level = (register_id - REGISTER_CONTROL) >> 8, place = register_id & 0xff;
    return isa_is_riscv(isa) && level >= 1 && level <= 3 &&
           (place == 0 || (place >= 0x41 && place <= 0x43));
}
