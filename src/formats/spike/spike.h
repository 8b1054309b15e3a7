// Spike's log, and those that imitate it: CVA6's RVFI tracer, and the commit logs of CVA6, Rocket
// and BOOM.
//
//   core   0: 0x80000102 (0x0000c006) c.swsp  ra, 0(sp)                 fetch line (-l)
//   core   0: 3 0x80000102 (0xc006) mem 0x8001ffa0 0x800002ea           commit line
//   core   0: exception trap_machine_ecall, epc 0x8000015a
//
// Parsing makes a fetch line an instruction with no privilege, and a commit line one with a
// privilege. It joins the two where they are neighbours in a block; pairing does the rest.
#pragma once

#include "formats/riscv/events.h"

// Values that parsing leaves for pairing to replace.
enum {
    SPIKE_NO_HART = INT32_MAX,           // of a line with no "core N:"
    SPIKE_REPEATS = EVENT_FIRST_SCRATCH, // "Executed N times": the line, and N as its value
    SPIKE_TRAP_VALUE,                    // "tval 0xV": V as its address
};

struct spike_pairing;

struct spike {
    size_t pc_digits, value_digits; // a last line with fewer was cut
    uint32_t first_hart;            // CVA6 says "core 0" in the file of each hart
    struct spike_pairing *pairing;
};

// `items` is what follows the opcode on a commit line. False if they are damaged; some effects may
// have been added by then.
bool spike_add_effects(const struct reader *reader, struct batch *batch,
                       const struct event *instruction, struct text items);

// Rocket's "x 6 p 6 0xV" on a line of its own. False for any other line.
bool spike_add_late_result(const struct reader *reader, struct batch *batch, struct text line);

struct spike_pairing *spike_pairing_create(void);
void spike_pairing_free(struct spike_pairing *pairing);
bool spike_pair(struct reader *reader, struct batch *batch, struct error *error);
