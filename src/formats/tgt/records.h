// The numbers of the .tgt format, which docs/tgt-format.md describes. Users store these files, so
// no number here may change. The plugin includes this too, and links nothing of ours.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TGT_MAGIC "\x89TGT\r\n\x1a\n"

enum {
    TGT_VERSION = 1,
    TGT_MAGIC_SIZE = 8,
    TGT_HEADER_SIZE = 20,
    TGT_CHUNK_HEAD_SIZE = 8,
    TGT_MAX_CHUNK = 1 << 20, // bytes, both stored and unpacked
    TGT_MAX_WINDOW_LOG = 23,

    TGT_MAX_HITS = (1 << 12) - 1,
    TGT_SUCCESSOR_SLOTS = 1 << 17,
    TGT_ACCESS_SLOTS = 1 << 14,
    TGT_MAX_INSTRUCTIONS = 512, // in a block
    TGT_MAX_INSTRUCTION_SIZE = 16,
    TGT_MAX_LIVE_HARTS = 4096,
};

enum tgt_flag {
    TGT_SYSTEM_MODE = 1 << 0,
    TGT_HAS_ACCESSES = 1 << 1,
    TGT_HAS_ALL_TRAPS = 1 << 2,
    TGT_IS_ORDERED = 1 << 3, // the harts took turns, in the order of the file
    TGT_IS_CORTEX_M = 1 << 4,
};

struct tgt_header {
    uint16_t machine; // as in an ELF header
    uint8_t word_size;
    bool is_big_endian;
    uint16_t flags;
};

enum tgt_code {
    TGT_DONE,
    TGT_CUT,
    TGT_FAULT,
    TGT_LOAD,
    TGT_STORE,
    TGT_CONTEXT_SAVE,
    TGT_CONTEXT_RESTORE,
    TGT_SELECT,

    // These state their length, so that a reader can pass over what a later release adds.
    TGT_FIRST_SIZED = 16,
    TGT_BLOCK = TGT_FIRST_SIZED,
    TGT_HART_START,
    TGT_HART_END,
    TGT_IMAGE,
    TGT_TRAP,
    TGT_END,
    TGT_RESET,

    TGT_LAST_CODE = 31, // above it, the code is this plus the number of a block
};

// Bits and values in the records.
enum {
    TGT_BLOCK_IS_THUMB = 1 << 0,

    TGT_ACCESS_SIZE_LOG = 7,
    TGT_ACCESS_HAS_VALUE = 1 << 3,

    TGT_HART_CALLED_EXEC = 1 << 0,
    TGT_HART_END_IS_GUESSED = 1 << 1,

    TGT_TRAP_IS_INTERRUPT = 1 << 0,
    TGT_TRAP_HAS_PC = 1 << 1,
    TGT_TRAP_HAS_CAUSE = 1 << 2,
    TGT_TRAP_HAS_ADDRESS = 1 << 3,
    TGT_TRAP_IS_SIGNAL = 1 << 4,
    TGT_TRAP_HAS_STATUS = 1 << 5,
    TGT_TRAP_IS_GUESSED = 1 << 6,

    TGT_RESET_IS_OF_ALL = 1 << 0,
};

enum tgt_ending {
    TGT_EXITED,
    TGT_SIGNALLED,
    TGT_LIMIT_REACHED,
};

// The two blocks that followed a block most recently. 0 is none.
struct tgt_successors {
    uint32_t likely, other;
};

// What an instruction accessed last. Accesses are stored as differences from it.
struct tgt_last_access {
    uint64_t address, value;
};

static inline size_t tgt_successor_slot(uint32_t block)
{
    return block % TGT_SUCCESSOR_SLOTS;
}

static inline size_t tgt_access_slot(uint32_t block, uint32_t instruction)
{
    return (block * 11 + instruction) % TGT_ACCESS_SLOTS;
}
