// A machine's registers as GDB knows them: their description, and their values in its order.
#pragma once

#include "analysis/replay/machine.h"

// The XML of "Target Descriptions" in GDB's manual.
void gdb_add_description(struct buffer *out, const struct machine *machine);

// In hex, with an x for each digit that the trace has not shown.
void gdb_add_registers(struct buffer *out, struct machine *machine, uint32_t hart);

// Two digits for each byte.
void gdb_add_hex(struct buffer *out, struct text bytes);
