// The machine of a finished run, which can be stopped before any of its instructions.
//
// All harts share one position, so they move in the order of the trace. The last position is
// before the last instruction: no trace tells the PC after it.
#pragma once

#include "analysis/replay/journal.h"
#include "analysis/run/run.h"
#include "isa/unseen_writes.h"
#include "program/elf.h"

typedef ARRAY(uint32_t) number_list;

// A task. A hart's first one stands for the hart, as does the first after each gap.
struct machine_thread {
    uint64_t id; // the hart's number plus 1, and higher ones for further tasks
    const char *name;
    uint32_t hart; // where it began
    bool is_of_hart;
    uint64_t start, end;    // positions
    uint64_t last_own_step; // outside trap handlers
};

// From this position on, the hart runs this thread.
struct turn {
    uint64_t position;
    uint32_t hart, thread;
};

// Memory that may have changed during the step at this position, without the trace showing it.
struct unseen_write {
    uint64_t position;
    struct written_bytes bytes;
};

// A zeroed machine is closed.
struct machine {
    struct run *run;
    enum isa isa;
    unsigned word_size;
    bool big_endian;
    bool has_overlapping_floats; // see struct isa_info
    number_list harts;
    number_list control_registers; // those that the trace shows; both are sorted
    uint64_t position;

    ARRAY(struct machine_thread) threads;
    ARRAY(struct turn) turns; // in order of position
    bool has_tasks;           // some hart has several threads

    struct journal journal;
    ARRAY(struct unseen_write) unseen_writes;
    ARRAY(struct elf) files; // one for each image
    bool has_loads, has_stores;
    bool knows_initial_data; // the trace has stores, and shows the program starting
};

// Reads the whole run, which must stay open, into an index in `folder`. machine_close follows.
bool machine_open(struct machine *machine, struct run *run, const char *folder,
                  struct error *error);
void machine_close(struct machine *machine);

// The part of machine_open that fills the journal.
bool machine_record(struct machine *machine, struct run *run, struct error *error);

struct register_place {
    uint64_t key;
    uint8_t mask, shift; // in bytes and in bits
};

// Where a register is kept. With overlapping floats, a single is half of a double's cell.
static inline struct register_place machine_place_of(const struct machine *machine, uint32_t hart,
                                                     uint32_t id)
{
    const uint32_t doubles = REGISTER_FLOAT + 32;
    if (machine->has_overlapping_floats && id >= REGISTER_FLOAT && id < doubles)
        return (struct register_place){register_key(hart, doubles + (id - REGISTER_FLOAT) / 2),
                                       id % 2 ? 0xf0 : 0x0f, id % 2 * 32};
    if (machine->has_overlapping_floats && id >= REGISTER_VECTOR && id < REGISTER_FLAGS)
        id = doubles + (id - REGISTER_VECTOR) * 2;
    return (struct register_place){register_key(hart, id), WHOLE_CELL, 0};
}

// A register's low 64 bits at the current position; false if the trace has not shown them.
bool machine_register(struct machine *machine, uint32_t hart, uint32_t id, uint64_t *value);

// Appends memory at the current position, and returns how many of its bytes are known. It stops at
// the first unknown one, unless there is a `filler` to put in their place.
size_t machine_add_memory(struct machine *machine, uint64_t address, size_t size,
                          const char *filler, struct buffer *bytes);
