// The QEMU plugin of `tracegloss run`: what its files share.
//
//     plugin.c     loading, system calls, fork and exit
//     translate.c  numbers each block that QEMU translates, and attaches the callbacks
//     cpus.c       the callbacks for blocks
//     accesses.c   the callbacks for loads and stores
//     traps.c      passes on what QEMU logs of traps
//     images.c     tells `run` which files the code comes from
#pragma once

#include "plugin/qemu.h"
#include "plugin/spool.h"

// A block's callback runs when it is entered, so it takes a counter to tell that it ended early.
enum counting {
    COUNTING_OFF,
    COUNTING_BY_CALLS, // in the hart's slot
    COUNTING_SHARED,   // inline, in the spool, for CPUs that take turns
    COUNTING_IN_ARRAY, // inline, in an array of QEMU's
};

struct plugin {
    struct spool *spool;
    struct spool_settings settings; // a copy that the guest's stray stores are unlikely to reach
    int version;                    // of QEMU's interface
    bool is_system, is_x86, is_riscv, has_wide_pointers;
    bool may_be_thumb; // the target is 32-bit Arm, or runs such a program
    uint32_t process, parent;
    uintptr_t guest_base; // in user mode: where the guest's address 0 is

    enum counting counting;
    struct qemu_array *counters;

    pthread_mutex_t lock; // for the tables of translate.c and images.c
};

extern struct plugin plugin;

// Equal blocks share one, which is never freed.
struct block {
    struct block *next; // in its bucket
    uint64_t pc;
    uint32_t number;
    uint16_t count, byte_count;
    uint8_t data[]; // the size of each instruction, and then their bytes
};

struct cpu {
    _Alignas(64) struct tgt_encoder encoder;
    struct spool_slot *slot;    // NULL before its first block
    const struct block *block;  // the latest, until it is known how much of it ran
    const struct block *repeat; // see cpu_on_string_instruction
    bool was_rerun, awaits_context;
};

extern struct cpu plugin_cpus[TGT_MAX_LIVE_HARTS];

// For a callback's context that is just a number, and for addresses that QEMU gives as numbers.
static inline void *as_pointer(uintptr_t number)
{
    return (void *)number; // NOLINT(performance-no-int-to-ptr)
}

// Ends QEMU, since the rest of the run cannot be recorded. `reason` is NULL if `run` knows it.
_Noreturn void plugin_give_up(const char *reason);

void translate_block(qemu_handle handle, struct qemu_block *block);

// One that this process has translated, or NULL for 0.
const struct block *block_with_number(uint32_t number);

// True if blocks must be given to cpu_on_block, and not just their numbers to cpu_on_number.
static inline bool plugin_follows_counts(void)
{
    return plugin.counting != COUNTING_OFF || plugin.settings.max_instructions > 0;
}

qemu_run_callback cpu_on_number, cpu_on_lone_block, cpu_on_block, cpu_on_instruction,
    cpu_on_string_instruction;
qemu_access_callback cpu_on_string_access, cpu_on_lone_access;

// Where the CPU counts the instructions that it started after the first of its block.
uint64_t *cpu_counter(unsigned index);
void cpu_move_track(struct cpu *cpu);
// At a system call: all that the CPU has done goes to the ring, ahead of what the call causes.
void cpu_pause(unsigned index);
// The CPU is gone, or belongs to the parent of this process. Its slot will be salvaged.
void cpu_forget(unsigned index);
// Before QEMU exits: saves the counters that are not in the spool.
void cpus_save_counters(void);

// Call this after each record.
static inline void cpu_make_room(struct cpu *cpu)
{
    if (tgt_track_is_full(cpu->encoder.track))
        cpu_move_track(cpu);
}

qemu_access_callback access_record, access_on_context;
qemu_run_callback access_await_context;

// The first byte of QEMU's log that `run` has not been given; 0 if there is none.
extern const volatile char *trap_log_end;
// Before a CPU's first block.
void trap_log_open(void);
void trap_log_hand_over(void);

// With the plugin's lock held.
void images_note_code(uint64_t pc);
void images_forget(uint64_t start, uint64_t length);
