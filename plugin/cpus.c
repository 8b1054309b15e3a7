#include "plugin/plugin.h"

#include <sys/param.h>

enum {
    RISCV_WFI = 0x10500073,
};

struct cpu plugin_cpus[TGT_MAX_LIVE_HARTS];

// Where CPUs take turns: the one whose turn it is, plus one.
static unsigned running;
static unsigned cpu_count; // also there: the highest index so far, plus one

void cpu_move_track(struct cpu *cpu)
{
    if (!spool_move_track(plugin.spool, cpu->slot))
        plugin_give_up(NULL);
}

// On the CPU's own thread, which then holds the slot.
static __attribute__((noinline)) void start_cpu(unsigned index)
{
    struct cpu *cpu = &plugin_cpus[index];
    cpu->slot = spool_claim(plugin.spool, plugin.is_system ? (int)index : -1, plugin.process);
    if (!cpu->slot)
        plugin_give_up("more than 4096 threads run at once");
    if (!tgt_encoder_start(&cpu->encoder, &cpu->slot->track))
        plugin_give_up("out of memory");
    if (plugin.settings.is_serial) {
        cpu_count = MAX(cpu_count, index + 1);
        trap_log_open();
    }
    tgt_track_add_start(cpu->encoder.track, plugin.process, plugin.parent);
    cpu_move_track(cpu);
}

void cpu_forget(unsigned index)
{
    struct cpu *cpu = &plugin_cpus[index];
    if (!cpu->slot)
        return;
    tgt_encoder_free(&cpu->encoder);
    *cpu = (struct cpu){0};
}

static __attribute__((noinline)) void enter_unexpected(unsigned index, uint32_t number)
{
    struct cpu *cpu = &plugin_cpus[index];
    if (!cpu->slot)
        start_cpu(index);
    tgt_encode_miss(&cpu->encoder, number);
    cpu_make_room(cpu);
}

void cpu_on_number(unsigned index, void *number)
{
    if (!tgt_encode_hit(&plugin_cpus[index].encoder, (uint32_t)(uintptr_t)number))
        enter_unexpected(index, (uint32_t)(uintptr_t)number);
}

static inline uint64_t *counter_of(unsigned index)
{
    if (plugin.counting == COUNTING_SHARED)
        return &plugin.spool->shared_further;
    if (plugin.counting == COUNTING_IN_ARRAY)
        return qemu_plugin_scoreboard_find(plugin.counters, index);
    return &plugin_cpus[index].slot->further;
}

uint64_t *cpu_counter(unsigned index)
{
    return counter_of(index);
}

void cpu_on_instruction(unsigned index, void *context)
{
    (void)context;
    plugin_cpus[index].slot->further++;
}

// A block of one instruction has completed an access. It may be QEMU's rerun of an access to a
// device, which has no other callback, and then the block before was given up without a fault.
void cpu_on_lone_access(unsigned index, qemu_access access, uint64_t address, void *context)
{
    (void)access, (void)address, (void)context;
    plugin_cpus[index].was_rerun = true;
}

static size_t offset_in(const struct block *block, size_t instruction)
{
    size_t offset = 0;
    for (size_t i = 0; i < instruction; i++)
        offset += block->data[i];
    return offset;
}

// QEMU gives up a block at an atomic operation that needs the other threads stopped, and at a store
// into the block itself. It then runs that instruction as a block of its own. Nothing else makes
// one of an instruction that did not end the block before. Gives the last index if there was no
// such rerun.
static size_t index_of_rerun(const struct block *block, uint64_t pc)
{
    size_t index = 0;
    for (uint64_t at = block->pc; index + 1 < block->count && at != pc; index++)
        at += block->data[index];
    return index;
}

void cpu_on_lone_block(unsigned index, void *context)
{
    const struct block *block = context;
    struct cpu *cpu = &plugin_cpus[index];
    const struct block *before = block_with_number(cpu->encoder.latest);
    if (before && block->pc - before->pc < before->byte_count) {
        size_t completed = index_of_rerun(before, block->pc);
        if (completed + 1 < before->count) {
            tgt_track_add(cpu->encoder.track, TGT_CUT, completed);
            cpu_make_room(cpu);
        }
    }
    cpu_on_number(index, as_pointer(block->number));
}

// RISC-V's is the only wait that QEMU does not end a block with.
static bool is_wait(const struct block *block, size_t instruction)
{
    const uint32_t wait = htole32(RISCV_WFI);
    return plugin.is_riscv && block->data[instruction] == sizeof wait &&
           memcmp(block->data + block->count + offset_in(block, instruction), &wait, 4) == 0;
}

// Records why only `started` instructions of the latest block ran, judging by the `next`. Returns
// how many count.
static __attribute__((noinline)) size_t record_cut(struct cpu *cpu, size_t started,
                                                   const struct block *next)
{
    const struct block *block = cpu->block;
    uint64_t last = block->pc + offset_in(block, started - 1);
    struct tgt_track *track = cpu->encoder.track;
    if (cpu->was_rerun || !next || next->pc == last + block->data[started - 1] ||
        is_wait(block, started - 1)) {
        tgt_track_add(track, TGT_CUT, started);
    } else if (next->pc == last) {
        // QEMU starts it again: an atomic operation, or a store into the running block.
        tgt_track_add(track, TGT_CUT, --started);
    } else {
        tgt_track_add(track, TGT_FAULT, started);
        tgt_track_add_trap(track, &(struct tgt_trap){.flags = TGT_TRAP_HAS_PC,
                                                     .pc = last,
                                                     .name = "fault",
                                                     .name_length = strlen("fault")});
    }
    cpu->slot->count = 0;
    cpu_make_room(cpu);
    return started;
}

// Ends the run if these instructions reach the limit.
static void spend(struct cpu *cpu, size_t count)
{
    uint64_t limit = plugin.settings.max_instructions, before = plugin.spool->instructions;
    if (before + count < limit)
        return;
    tgt_track_add(cpu->encoder.track, TGT_CUT, before < limit ? limit - before : 0);
    cpu->block = NULL;
    cpu->slot->count = 0;
    plugin.spool->instructions = limit;
    plugin.spool->has_reached_limit = true;
    plugin_give_up(NULL);
}

static inline void finish_block(struct cpu *cpu, uint64_t further, const struct block *next)
{
    size_t count = cpu->block->count;
    size_t started = plugin.counting != COUNTING_OFF && further < count ? further + 1 : count;
    if (plugin.counting == COUNTING_OFF && next && next->count == 1)
        started = index_of_rerun(cpu->block, next->pc) + 1;
    if (plugin.settings.max_instructions)
        spend(cpu, started);
    if (started < count)
        started = record_cut(cpu, started, next);
    if (plugin.settings.max_instructions)
        plugin.spool->instructions += started;
}

static void hand_over_block(unsigned index)
{
    struct cpu *cpu = &plugin_cpus[index];
    if (!cpu->block)
        return;
    uint64_t further = running == index + 1 ? *counter_of(index) : cpu->slot->further;
    size_t started = MIN(further + 1, cpu->block->count);
    if (plugin.settings.max_instructions) {
        spend(cpu, started);
        plugin.spool->instructions += started;
    }
    if (!spool_add_open_block(plugin.spool, cpu->slot, (uint32_t)started,
                              cpu->block->pc + offset_in(cpu->block, started - 1)))
        plugin_give_up(NULL);
    cpu->block = NULL;
}

// The trap may be any CPU's. The one that ran last comes last.
static __attribute__((noinline)) void hand_over_traps(void)
{
    for (unsigned i = 0; i < cpu_count; i++) {
        if (running != i + 1)
            hand_over_block(i);
    }
    if (running)
        hand_over_block(running - 1);
    trap_log_hand_over();
}

// Keeps the file in the true order of CPUs that share a thread.
static __attribute__((noinline)) void take_turn(unsigned index)
{
    struct spool *spool = plugin.spool;
    struct cpu *last = running ? &plugin_cpus[running - 1] : NULL, *cpu = &plugin_cpus[index];
    if (last) {
        last->slot->further = *counter_of(running - 1);
        if (last->block && last->slot->further + 1 == last->block->count)
            tgt_track_add_done(last->encoder.track);
        cpu_move_track(last);
    }
    running = index + 1;
    if (plugin.counting == COUNTING_SHARED) {
        spool->shared_further = cpu->slot->further;
        spool->shared_slot = (uint32_t)(cpu->slot - spool->slots) + 1;
    }
}

void cpu_on_block(unsigned index, void *context)
{
    const struct block *block = context;
    struct cpu *cpu = &plugin_cpus[index];
    if (!cpu->slot)
        start_cpu(index);
    if (*trap_log_end)
        hand_over_traps();
    if (plugin.settings.is_serial && running != index + 1)
        take_turn(index);
    uint64_t *counter = counter_of(index);
    if (cpu->block)
        finish_block(cpu, *counter, block);
    *counter = 0;
    cpu->block = block;
    cpu->was_rerun = false;
    bool counts_in_spool =
        plugin.counting == COUNTING_SHARED || plugin.counting == COUNTING_BY_CALLS;
    cpu->slot->count = counts_in_spool ? block->count : 0;
    if (!tgt_encode_hit(&cpu->encoder, block->number))
        enter_unexpected(index, block->number);
}

static void enter_block(unsigned index, const struct block *block)
{
    if (plugin_follows_counts())
        cpu_on_block(index, (void *)block);
    else
        cpu_on_number(index, as_pointer(block->number));
}

// An x86 `rep` counts once for each round. QEMU enters it once more, only to find that its count
// is 0, so each round after the first waits for its access.
void cpu_on_string_instruction(unsigned index, void *context)
{
    const struct block *block = context;
    struct cpu *cpu = &plugin_cpus[index];
    cpu->repeat = cpu->encoder.latest == block->number ? block : NULL;
    if (!cpu->repeat)
        enter_block(index, block);
}

void cpu_on_string_access(unsigned index, qemu_access access, uint64_t address, void *context)
{
    (void)access, (void)address;
    struct cpu *cpu = &plugin_cpus[index];
    if (cpu->repeat == context)
        enter_block(index, context);
    cpu->repeat = NULL;
}

void cpu_pause(unsigned index)
{
    struct cpu *cpu = &plugin_cpus[index];
    if (cpu->block)
        finish_block(cpu, *counter_of(index), NULL);
    cpu->block = NULL;
    cpu->slot->count = 0;
    cpu->slot->is_between_blocks = true;
    tgt_track_add_done(cpu->encoder.track);
    cpu_move_track(cpu);
}

void cpus_save_counters(void)
{
    for (unsigned i = 0; plugin.counting == COUNTING_IN_ARRAY && i < TGT_MAX_LIVE_HARTS; i++) {
        struct cpu *cpu = &plugin_cpus[i];
        const struct block *block = cpu->block;
        if (block) {
            cpu->slot->further = *counter_of(i);
            cpu->slot->count = block->count;
        }
    }
}
