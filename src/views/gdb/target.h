// A machine's registers as GDB knows them: their description, and their values in its order.
#pragma once

#include "analysis/replay/threads.h"

// The XML of "Target Descriptions" in GDB's manual.
void gdb_add_description(struct buffer *out, const struct machine *machine);

// In hex, with an x for each digit that the trace has not shown.
void gdb_add_registers(struct buffer *out, struct machine *machine, size_t thread);

// The same for one, by its place in the description. False if there is none.
bool gdb_add_register(struct buffer *out, struct machine *machine, size_t thread, uint64_t number);

// "hart 0", or where there are tasks, "logger" or "logger, on hart 0".
void gdb_add_thread_name(struct buffer *out, struct machine *machine, size_t thread);

// Two digits for each byte.
void gdb_add_hex(struct buffer *out, struct text bytes);
