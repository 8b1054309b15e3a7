// The journal: all that a run did, in program order, indexed in an unnamed temporary file.
//
// Memory and registers are both arrays of 8-byte cells. A step is the entry of one instruction and
// the entries of its effects. A position is the number of the step that comes next. Steps are
// packed in chunks. Each chunk has a summary: the cells that it touched, sorted, with their final
// values. So finding the state at a position, or the next hit of a breakpoint, costs one binary
// search for each chunk on the way, and the unpacking of one chunk.
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "base/output.h"

enum {
    CELL_SIZE = 8,
    WHOLE_CELL = 0xff,      // as a mask, which has one bit for each byte
    REGISTER_STEPS = 0xffff // in a summary, this register counts its hart's steps in the chunk
};

// The key of a cell of memory is its address over CELL_SIZE, which leaves room above for these.
static inline uint64_t register_key(uint32_t hart, uint32_t id)
{
    return UINT64_C(1) << 61 | (uint64_t)hart << 16 | id;
}

// A thread's call stack: cell 0 is its depth, and cell n the PC of the call that opened frame n.
static inline uint64_t frame_key(uint64_t thread, uint64_t level)
{
    return UINT64_C(1) << 62 | thread << 20 | level;
}

#define CALL_IS_UNKNOWN UINT64_MAX
#define CALL_IS_HIDDEN (UINT64_MAX - 1) // a stub made it

enum journal_entry_kind {
    ENTRY_STEP,
    ENTRY_LOAD,
    ENTRY_STORE,
    ENTRY_REGISTER,
    ENTRY_OPERAND, // a register as it was before its step; kept only if the journal has another
                   // value
};

struct journal_entry {
    uint8_t kind;
    uint8_t mask;
    bool has_value;
    uint32_t hart; // of a step
    union {
        struct {
            uint64_t pc, time, cycle;
        };
        struct {
            uint64_t key, value; // the byte at the lowest address is the lowest
        };
    };
};

struct cell {
    uint64_t key, value;
    uint8_t changed, known;          // masks; a byte that changed to an unknown value is not known
    uint8_t touched[ENTRY_REGISTER]; // by kind: where instructions began, loaded and stored
};

struct chunk {
    uint64_t first_step, step_count;
    uint64_t latest_time, latest_cycle;
    size_t offset, packed_size, cell_count; // in the file: the entries, then the summary
};

// A zeroed journal is closed.
struct journal {
    ARRAY(struct chunk) chunks;
    uint64_t step_count;
    size_t size;
    struct output file;
    void *mapping;

    ARRAY(struct cell) cells; // of the chunk that is being written
    struct map cell_numbers;

    const struct chunk *unpacked;
    ARRAY(struct journal_entry) entries;
    ARRAY(size_t) step_starts;
    size_t most_entries; // in one chunk
};

bool journal_open(struct journal *journal, const char *folder, struct error *error);
void journal_close(struct journal *journal);

// Adds whole steps as one chunk.
bool journal_append(struct journal *journal, const struct journal_entry *entries, size_t count,
                    struct error *error);

// Ends the writing. The journal must have a step. Reading cannot fail.
bool journal_seal(struct journal *journal, struct error *error);

// The cells of a summary from `first_key` to `last_key`.
struct cells {
    const struct cell *at, *end;
};
struct cells journal_summary(const struct journal *journal, const struct chunk *chunk,
                             uint64_t first_key, uint64_t last_key);

// How many steps of the chunk are that hart's.
uint64_t journal_steps_in(const struct journal *journal, const struct chunk *chunk, uint32_t hart);

// The entries of a step, the first of which is the step itself. Valid until the next read.
struct step_entries {
    const struct journal_entry *at, *end;
};
struct step_entries journal_step(struct journal *journal, uint64_t position);

const struct chunk *journal_chunk(const struct journal *journal, uint64_t position);

// Reads `count` consecutive cells as they are at a position.
void journal_read(struct journal *journal, uint64_t position, uint64_t first_key, size_t count,
                  struct cell *cells);

// A store to a byte, or a load that shows its value.
struct sighting {
    uint64_t position;
    bool is_found, is_load;
    uint8_t value; // of a load
};

// For each byte of `count` consecutive cells, the first access from the position on, or else the
// last before it.
void journal_find_accesses(struct journal *journal, uint64_t position, bool is_forwards,
                           uint64_t first_key, size_t count, struct sighting *bytes);

// Widens a mask of bytes to one of bits: 0x03 becomes 0xffff.
static inline uint64_t bits_of_mask(uint8_t mask)
{
    uint64_t one_bit_each = mask * 0x0101010101010101U & 0x8040201008040201U;
    return ((one_bit_each + 0x7f7f7f7f7f7f7f7fU) >> 7 & 0x0101010101010101U) * 0xff;
}
