#include "cli/run_traps.h"

#include "plugin/spool.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    FAR_DESCRIPTOR = 200, // out of the way of those that the user's command may name
};

bool trap_log_is_possible(const struct qemu_command *command)
{
    uint16_t machine = command->header.machine, serial = TGT_SYSTEM_MODE | TGT_IS_ORDERED;
    bool names_cpu = machine == EM_RISCV || machine == EM_ARM || machine == EM_AARCH64;
    bool is_x86 = machine == EM_386 || machine == EM_X86_64;
    return (command->header.flags & serial) == serial && !qemu_command_option(command, "d") &&
           !qemu_command_option(command, "D") && !qemu_command_option(command, "trace") &&
           (names_cpu || (is_x86 && !qemu_command_option(command, "smp")));
}

bool trap_log_start(struct trap_log *log, struct qemu_command *command, int *descriptor,
                    struct error *error)
{
    const struct tgt_header *header = &command->header;
    log->reader = (struct reader){
        "QEMU's log", .isa = isa_of_elf(header->machine, header->word_size, header->is_big_endian)};
    int file = memfd_create("traps", MFD_CLOEXEC);
    *descriptor = file < 0 ? -1 : fcntl(file, F_DUPFD, FAR_DESCRIPTOR);
    bool is_made = *descriptor >= 0 || error_system(error, "a file for QEMU's log");
    if (file >= 0)
        close(file);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", *descriptor);
    return is_made && qemu_command_add(command, "-D", path, error) &&
           qemu_command_add(command, "-d", "int,cpu_reset", error);
}

// To the machine, the block is just the instruction that was started last.
bool trap_log_note_block(struct trap_log *log, const struct spool_open_block *block,
                         struct error *error)
{
    struct qemu_machine *machine = &log->machine;
    struct cpu *cpu = machine_cpu(machine, &log->reader, block->hart, error);
    if (!cpu)
        return false;
    machine->running += !cpu->has_run;
    machine->entered = block->hart;
    cpu_enter(cpu, &(struct event){.pc = block->last_pc}, NULL, 1);
    return map_put(&log->open_blocks, block->hart, block->started) || error_no_memory(error);
}

static bool take_line(struct trap_log *log, struct text line, struct error *error)
{
    struct qemu_machine *machine = &log->machine;
    struct event record = {EVENT_TEXT};
    event_set_text(&record, line);
    if (!qemu_parse_rare(text_trim(line), false, &record))
        return true;
    if (record.kind == RECORD_TRAP)
        return machine_take_trap(machine, &log->reader, &log->batch, &record, error);
    if (record.kind == RECORD_TRAP_DETAIL && machine->cpus.count > 0)
        machine_take_detail(machine, &log->reader, &log->batch, &record);
    // Cortex-M's line names no CPU, and also appears when one core starts another.
    bool is_triple = record.kind == RECORD_TRIPLE_FAULT;
    bool is_reset =
        record.kind == RECORD_RESET && (record.hart != CPU_UNNAMED || machine->running <= 1);
    return (!is_reset && !is_triple) ||
           machine_restart(machine, &log->reader, &log->batch,
                           is_triple ? CPU_UNNAMED : record.hart,
                           is_triple ? "triple fault" : "reset") ||
           error_no_memory(error);
}

static void write_event(struct trap_log *log, struct event *event)
{
    struct tgt_track track;
    track.fill = 0;
    if (event->pc == SPOOL_UNKNOWN_PC) {
        event->flags &= ~(uint32_t)HAS_PC;
        event->pc = 0;
    }
    if (event->kind == EVENT_INSTRUCTION)
        tgt_track_add(&track, event->flags & IS_UNRETIRED ? TGT_FAULT : TGT_CUT,
                      map_get(&log->open_blocks, event->hart));
    else
        tgt_track_add_event(&track, event);
    tgt_writer_add_track(log->writer, event->hart,
                         (struct text){(const char *)track.bytes, tgt_track_length(&track)});
}

bool trap_log_take(struct trap_log *log, struct text lines, struct error *error)
{
    batch_reset(&log->batch);
    for (struct text line; text_take_until(&lines, '\n', &line);) {
        if (line.length > 0 && !take_line(log, line, error))
            return false;
    }
    if (!machine_flush(&log->machine, &log->reader, &log->batch) || log->batch.out_of_memory)
        return error_no_memory(error);
    for (size_t i = 0; i < log->batch.events.count; i++)
        write_event(log, &log->batch.events.items[i]);
    return true;
}

void trap_log_free(struct trap_log *log)
{
    machine_free(&log->machine);
    batch_free(&log->batch);
    map_free(&log->open_blocks);
}
