// The fast route: QEMU loads our plugin, and this process writes what that puts in the spool.
#include "cli/run_capture.h"
#include "cli/run_traps.h"
#include "formats/tgt/switches.h"
#include "plugin/spool.h"

#include <stdio.h>
#include <sys/param.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#define PLUGIN_NAME "libtracegloss-qemu.so"

enum {
    // In milliseconds. With --memory, the ring can fill in a few times the shortest.
    SHORTEST_PAUSE = 1,
    LONGEST_PAUSE = 16,
    PATIENCE = 2000, // until a note says what `run` is waiting for
};

struct drain {
    struct capture *capture;
    int segment;
    struct spool *spool;
    size_t taken; // bytes, since the last pause
    struct trap_log traps;
    int log_descriptor; // or -1
};

bool capture_find_plugin(struct buffer *plugin, struct error *error)
{
    // As built, and as installed.
    static const char *const places[] = {"", PLUGIN_FOLDER "/"};
    char folder[PATH_MAX], path[PATH_MAX + 256];
    if (!realpath("/proc/self/exe", folder))
        return error_system(error, "/proc/self/exe");
    *strrchr(folder, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        snprintf(path, sizeof path, "%s/%s" PLUGIN_NAME, folder, places[i]);
        if (access(path, R_OK) != 0)
            continue;
        buffer_add(plugin, "file=");
        for (const char *at = path; *at; at++)
            buffer_add_repeated(plugin, *at, *at == ',' ? 2 : 1);
        return buffer_string(plugin) || error_no_memory(error);
    }
    return error_set(error, PLUGIN_NAME " is neither in %s nor in %s/%s", folder, folder,
                     places[1]);
}

// Only trying tells: a QEMU may be built without plugins, or want a later interface.
bool capture_can_load_plugin(const struct qemu_command *command, const char *plugin)
{
    char value[2 * PATH_MAX + 1024];
    snprintf(value, sizeof value, "%s," PROBE_ARGUMENT, plugin);
    const char *user[] = {command->qemu, "-plugin", value, "/dev/null", NULL};
    const char *system[] = {command->qemu, "-plugin",  value,  "-nodefaults", "-machine",
                            "none",        "-display", "none", NULL};
    return qemu_process_try(command->header.flags & TGT_SYSTEM_MODE ? system : user) ==
           PROBE_STATUS;
}

static void choose_settings(const struct capture *capture, struct spool_settings *settings)
{
    const struct qemu_command *command = capture->command;
    settings->records_accesses = capture->options.records_accesses;
    settings->is_precise = capture->options.is_precise;
    settings->max_instructions = capture->options.max_instructions;
    settings->is_serial = command->header.flags & TGT_IS_ORDERED;
    struct tgt_switches switches = {0};
    for (size_t i = 0; command->header.flags & TGT_SYSTEM_MODE && i < command->images.count; i++)
        tgt_find_switches(&command->images.items[i], &switches);
    settings->starts_in_thumb = command->header.flags & TGT_IS_CORTEX_M;
    settings->watch_count = (uint32_t)MIN(switches.count, SPOOL_MAX_WATCHES);
    for (size_t i = 0; i < settings->watch_count; i++) {
        settings->watches[i].pc = switches.items[i].pc;
        settings->watches[i].is_restore = switches.items[i].is_restore;
    }
}

// System V's kind of shared memory needs no descriptor, which the guest could close, and tells how
// many processes use it. Linux lets QEMU attach it after it is marked to go with its last user.
static bool create_spool(struct drain *drain, struct error *error)
{
    drain->segment = shmget(IPC_PRIVATE, sizeof *drain->spool, IPC_CREAT | SHM_NORESERVE | 0600);
    void *memory = drain->segment < 0 ? NULL : shmat(drain->segment, NULL, 0);
    bool is_attached = memory && (intptr_t)memory != -1;
    if (!is_attached)
        error_system(error, "shared memory for the plugin");
    shmctl(drain->segment, IPC_RMID, NULL);
    if (!is_attached)
        return false;
    drain->spool = memory;
    spool_start(drain->spool);
    choose_settings(drain->capture, &drain->spool->settings);
    return true;
}

static bool empty_ring(struct drain *drain, struct error *error)
{
    struct capture *capture = drain->capture;
    for (struct spool_message message; spool_take(drain->spool, &message);) {
        struct text bytes = {message.bytes, message.length};
        struct spool_mapping *mapping = &message.mapping;
        if (message.source == SPOOL_MAPPING) {
            mapping->path[sizeof mapping->path - 1] = '\0';
            capture_add_mapping(capture, mapping->process, mapping->path, mapping->pc,
                                mapping->file_offset);
        } else if (message.source == SPOOL_DEFINITION) {
            tgt_writer_add(&capture->writer, bytes);
        } else if (message.source == SPOOL_OPEN_BLOCK || message.source == SPOOL_LOG) {
            if (drain->log_descriptor >= 0 &&
                !(message.source == SPOOL_LOG
                      ? trap_log_take(&drain->traps, bytes, error)
                      : trap_log_note_block(&drain->traps, &message.open_block, error)))
                return false;
        } else {
            tgt_writer_add_track(&capture->writer, (uint32_t)message.source, bytes);
            capture->has_instructions = true;
        }
        drain->taken += bytes.length;
        if (tgt_writer_is_full(&capture->writer) && !capture_drain(capture, error))
            return false;
    }
    return capture_drain(capture, error);
}

// A process that QEMU has forked stays attached until it ends or calls exec.
static bool has_writers(const struct drain *drain)
{
    struct shmid_ds status;
    return shmctl(drain->segment, IPC_STAT, &status) == 0 && status.shm_nattch > 1;
}

static bool attend(struct drain *drain, struct error *error)
{
    struct capture *capture = drain->capture;
    unsigned pause = SHORTEST_PAUSE, waited = 0;
    while (!qemu_process_poll(&capture->process) ||
           (has_writers(drain) && !qemu_process_was_interrupted() &&
            !drain->spool->has_reached_limit)) {
        qemu_process_sleep(pause);
        drain->taken = 0;
        if (!empty_ring(drain, error))
            return false;
        if (drain->spool->has_reached_limit && has_writers(drain) && drain->taken == 0)
            qemu_process_stop(&capture->process); // it was a child that reached the limit
        if (capture->process.has_ended && waited < PATIENCE && (waited += pause) >= PATIENCE)
            warner_note(capture->warner,
                        "waiting for the processes that the program has forked; Ctrl-C ends them");
        pause = drain->taken > SPOOL_RING_SIZE / 8 ? MAX(pause / 2, SHORTEST_PAUSE)
                                                   : MIN(pause + 1, LONGEST_PAUSE);
    }
    return true;
}

// The thread that a fatal signal is put down to: one of the first process, running if any was.
static const struct spool_slot *find_victim(const struct spool *spool, size_t slot_count)
{
    const struct spool_slot *victim = NULL;
    for (const struct spool_slot *slot = spool->slots; slot < spool->slots + slot_count; slot++) {
        if (slot->is_used && slot->process == 0 && !slot->is_in_exec &&
            (!victim || (victim->is_between_blocks && !slot->is_between_blocks)))
            victim = slot;
    }
    return victim;
}

// No handler has run for what QEMU logged last, as when a Cortex-M locks up.
static bool salvage_traps(struct drain *drain, size_t slot_count, struct error *error)
{
    struct spool *spool = drain->spool;
    char lines[TGT_TRACK_SIZE];
    ssize_t length = drain->log_descriptor < 0 || spool->has_reached_limit
                         ? 0
                         : pread(drain->log_descriptor, lines, sizeof lines, spool->log_offset);
    if (length <= 0 || !lines[0])
        return true;
    for (struct spool_slot *slot = spool->slots; slot < spool->slots + slot_count; slot++) {
        if (!empty_ring(drain, error))
            return false;
        if (slot->is_used && slot->count > 0)
            spool_add_open_block(spool, slot, spool_started(spool, slot), SPOOL_UNKNOWN_PC);
    }
    return empty_ring(drain, error) &&
           trap_log_take(&drain->traps, (struct text){lines, strnlen(lines, (size_t)length)},
                         error);
}

static bool salvage(struct drain *drain, struct error *error)
{
    struct capture *capture = drain->capture;
    struct spool *spool = drain->spool;
    size_t slot_count = MIN(spool->slot_count, TGT_MAX_LIVE_HARTS);
    int status = capture->process.wait_status;
    bool guest_was_killed = WIFSIGNALED(status) && !spool->has_reached_limit &&
                            !(capture->command->header.flags & TGT_SYSTEM_MODE);
    const struct spool_slot *victim = guest_was_killed ? find_victim(spool, slot_count) : NULL;
    if (!salvage_traps(drain, slot_count, error))
        return false;
    for (struct spool_slot *slot = spool->slots; slot < spool->slots + slot_count; slot++) {
        if (!empty_ring(drain, error))
            return false;
        spool_salvage(spool, slot, slot == victim ? WTERMSIG(status) : 0);
    }
    capture->has_reached_limit = spool->has_reached_limit;
    capture->execs = spool->execs;
    return empty_ring(drain, error);
}

bool capture_by_plugin(struct capture *capture, const char *plugin, struct error *error)
{
    struct drain drain = {capture, .traps = {&capture->writer}, .log_descriptor = -1};
    if (!create_spool(&drain, error))
        return false;
    struct buffer value = {0};
    buffer_printf(&value, "%s," SPOOL_ARGUMENT "%d", plugin, drain.segment);
    bool done = !(capture->command->header.flags & TGT_HAS_ALL_TRAPS) ||
                trap_log_start(&drain.traps, capture->command, &drain.log_descriptor, error);
    drain.spool->settings.log_descriptor = MAX(drain.log_descriptor, 0);
    done = done && qemu_command_add(capture->command, "-plugin", buffer_string(&value), error) &&
           qemu_process_start(&capture->process, capture->command, error);
    buffer_free(&value);
    if (done) {
        done = attend(&drain, error);
        drain.spool->is_abandoned = true;
        qemu_process_stop(&capture->process);
        done = done && salvage(&drain, error);
    }
    if (done && drain.spool->plugin_has_failed) {
        done = tgt_writer_flush(&capture->writer, error) &&
               error_set(error, "%s: the recording stops short of the program's end",
                         capture->file.name);
    }
    if (drain.log_descriptor >= 0)
        close(drain.log_descriptor);
    trap_log_free(&drain.traps);
    spool_stop(drain.spool);
    shmdt(drain.spool);
    return done;
}
