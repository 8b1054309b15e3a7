// The CPUs of a QEMU log. Several of its lines do not say which of them they are about.
#pragma once

#include "formats/qemu/cpu.h"

enum {
    MACHINE_MAX_CPUS = 4096,
    MACHINE_MAX_STRAYS = 64,
};

// A zeroed struct has no CPUs.
struct qemu_machine {
    ARRAY(struct cpu) cpus;    // by number
    size_t running;            // how many have entered a block
    uint32_t entered, trapped; // the CPUs that did so last

    // x86 traps that fit several CPUs, until one of them shows up in a handler.
    struct trap strays[MACHINE_MAX_STRAYS];
    size_t stray_count;
    uint64_t lost_traps;
    struct map handlers; // by vector, plus one
};

// Adds CPUs up to this one. NULL, with the reason, beyond the limit.
struct cpu *machine_cpu(struct qemu_machine *machine, const struct reader *reader, uint32_t number,
                        struct error *error);

// Each of these takes the record of that name.
void machine_stop_block(struct qemu_machine *machine, const struct event *record);
void machine_rewind_block(struct qemu_machine *machine, const struct event *record);
bool machine_take_trap(struct qemu_machine *machine, const struct reader *reader,
                       struct batch *batch, const struct event *record, struct error *error);
void machine_take_detail(struct qemu_machine *machine, const struct reader *reader,
                         struct batch *batch, const struct event *record);

// Delivers the held block of a CPU that is about to enter another. False when memory runs out.
bool machine_leave_block(struct qemu_machine *machine, const struct reader *reader,
                         struct batch *batch, const struct event *entry);

// Delivers all that is held, in the order of the log. False when memory runs out.
bool machine_flush(struct qemu_machine *machine, const struct reader *reader, struct batch *batch);

// Reports the restart of one CPU, or of all for CPU_UNNAMED, unless nothing has run since the last.
bool machine_restart(struct qemu_machine *machine, const struct reader *reader, struct batch *batch,
                     uint32_t number, const char *cause);

void machine_free(struct qemu_machine *machine);
