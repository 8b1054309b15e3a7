// Works out the integer registers of firmware from a recording's opcodes, loads and stores, since
// QEMU shows a plugin none before 9.0.
//
// A register is known from a constant, a load, arithmetic on known ones, or an access that has it
// as its address or its value. An access that contradicts a register makes all of them unknown.
#pragma once

#include "formats/tgt/records.h"
#include "trace/format.h"

struct tgt_registers;

// Whether the file has all that is needed.
bool tgt_registers_are_possible(const struct tgt_header *header, enum isa isa);

// NULL when memory runs out.
struct tgt_registers *tgt_registers_create(enum isa isa);
void tgt_registers_free(struct tgt_registers *registers);

// Adds an event of the recording to the batch, with the register events that it implies. Those
// that an instruction writes come when the next event shows that it has ended. Of a range, it takes
// what fits the batch, and returns false if it has left some in the event.
bool tgt_registers_take(struct tgt_registers *registers, struct event *event, unsigned needs,
                        struct batch *batch);
