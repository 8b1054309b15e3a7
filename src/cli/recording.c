#include "cli/recording.h"

#include "base/array.h"
#include "cli/log_files.h"
#include "recorder/protocol.h"
#include "recorder/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define RECORDER_NAME "libtracegloss-recorder.so"

enum {
    LARGEST_RESERVE = 64 << 20, // bytes
    // In nanoseconds. A busy thread fills its ring in a few times the shortest.
    SHORTEST_PAUSE = 100000,
    LONGEST_PAUSE = 20000000,
};

// The log, and the spool from which this process fills it.
struct recording {
    struct log_files files;
    struct spool *spool;
    off_t reserved; // on disk, beyond the file's end
    sigset_t awaited, inherited_mask;
};

static bool find_recorder(struct buffer *path, struct error *error)
{
    // As built, and as installed.
    static const char *const places[] = {"", RECORDER_FOLDER "/"};
    char folder[PATH_MAX];
    if (!realpath("/proc/self/exe", folder))
        return error_system(error, "/proc/self/exe");
    *strrchr(folder, '/') = '\0';
    if (strpbrk(folder, ": "))
        return error_set(error,
                         "%s: LD_PRELOAD cannot name a folder with a blank or a colon; "
                         "install tracegloss elsewhere, or link the recorder in",
                         folder);
    for (size_t i = 0; i < COUNT_OF(places); i++, path->length = 0) {
        buffer_printf(path, "%s/%s" RECORDER_NAME, folder, places[i]);
        if (buffer_string(path) && access(path->bytes, R_OK) == 0)
            return true;
    }
    if (path->failed)
        return error_no_memory(error);
    return error_set(error, RECORDER_NAME " is neither in %s nor in %s/%s", folder, folder,
                     places[1]);
}

static bool set_variable(const char *name, const char *value, struct error *error)
{
    return (value && setenv(name, value, true) == 0) || error_no_memory(error);
}

// After the user's own libraries, some of which must come first.
static bool preload_recorder(struct error *error)
{
    struct buffer recorder = {0}, list = {0};
    const char *others = getenv("LD_PRELOAD");
    if (others && *others)
        buffer_printf(&list, "%s:", others);
    bool done = find_recorder(&recorder, error);
    buffer_add_text(&list, buffer_text(&recorder));
    done = done && set_variable("LD_PRELOAD", buffer_string(&list), error);
    buffer_free(&recorder);
    buffer_free(&list);
    return done;
}

// From here on these signals are taken with sigtimedwait.
static void block_signals(struct recording *recording)
{
    static const int signals[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                  SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ};
    sigemptyset(&recording->awaited);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaddset(&recording->awaited, signals[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &recording->awaited, &recording->inherited_mask);
}

static bool open_log(const char *path, struct recording *recording, struct error *error)
{
    // Opening a named pipe waits for its reader, and Ctrl-C must be able to end that.
    struct stat status;
    bool may_wait = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
    if (!may_wait)
        block_signals(recording);
    bool is_open = log_files_open(&recording->files, path, error);
    if (may_wait)
        block_signals(recording);
    return is_open;
}

// System V's kind of shared memory needs no descriptor, which a wrapper could close, and Linux
// lets the program attach it after it has been marked to go with its last user.
static bool offer_spool(struct recording *recording, struct error *error)
{
    int id = shmget(IPC_PRIVATE, sizeof *recording->spool, IPC_CREAT | SHM_NORESERVE | 0600);
    void *memory = id < 0 ? NULL : shmat(id, NULL, 0);
    bool is_attached = memory && (intptr_t)memory != -1;
    if (!is_attached)
        error_system(error, "shared memory for the recorder");
    shmctl(id, IPC_RMID, NULL);
    if (!is_attached)
        return false;
    recording->spool = memory;
    tracegloss_spool_start(recording->spool);
    char digits[16];
    snprintf(digits, sizeof digits, "%d", id);
    return set_variable(SPOOL_VARIABLE, digits, error);
}

// Writing into space that is allocated already takes a third less time. Failure is harmless.
static void reserve_space(struct recording *recording)
{
    off_t size = recording->spool->log_size, ahead = MIN(size, LARGEST_RESERVE);
    if (recording->reserved >= size + ahead / 2)
        return;
    fallocate(recording->files.draft.descriptor, FALLOC_FL_KEEP_SIZE, size, ahead);
    recording->reserved = size + ahead;
}

static size_t write_spool(struct recording *recording, bool is_last)
{
    struct spool_writer writer =
        tracegloss_spool_lock(recording->spool, recording->files.draft.descriptor);
    size_t calls = tracegloss_spool_write_all(writer);
    if (!is_last)
        reserve_space(recording);
    else if (recording->reserved > 0)
        tracegloss_spool_trim(writer);
    tracegloss_spool_unlock(writer);
    return calls;
}

// Whether to pass a signal on. Those from the terminal reach the program by themselves, and those
// that it or this process caused are not meant for it.
static bool is_for_program(const siginfo_t *signal, pid_t child)
{
    return signal->si_signo != SIGCHLD && signal->si_code != SI_KERNEL &&
           signal->si_pid != getpid() && signal->si_pid != child;
}

// No pause while the rings fill fast, and ever longer ones while they stay empty.
static long next_pause(long pause, size_t calls_written)
{
    if (calls_written >= RING_CALLS / 16)
        return 0;
    return calls_written > 0 ? SHORTEST_PAUSE : MIN(2 * pause + SHORTEST_PAUSE, LONGEST_PAUSE);
}

// Writes the log until the program has ended, and returns its status.
static int attend(pid_t child, struct recording *recording)
{
    int status = 0;
    struct timespec pause = {0};
    while (waitpid(child, &status, WNOHANG) == 0) {
        pause.tv_nsec = next_pause(pause.tv_nsec, write_spool(recording, false));
        siginfo_t signal;
        if (sigtimedwait(&recording->awaited, &signal, &pause) > 0 &&
            is_for_program(&signal, child))
            kill(child, signal.si_signo);
    }
    write_spool(recording, true);
    return status;
}

static bool start_program(const char *const *words, const struct recording *recording, pid_t *child,
                          struct error *error)
{
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, &recording->inherited_mask);
    int fault = posix_spawnp(child, words[0], NULL, &attributes, (char *const *)words, environ);
    posix_spawnattr_destroy(&attributes);
    if (fault == ENOENT && !strchr(words[0], '/'))
        return error_set(error, "%s: no such program in PATH; for one in this folder write ./%s",
                         words[0], words[0]);
    errno = fault;
    return !fault || error_system(error, words[0]);
}

static void report(const struct recording *recording, const struct warner *warner,
                   struct recording_outcome *outcome)
{
    const struct log_files *files = &recording->files;
    size_t further_logs = log_files_review(files, warner);
    outcome->has_calls =
        recording->spool->is_taken || log_files_are_claimed(files) || further_logs > 0;
    outcome->write_fault = recording->spool->fault;
}

bool recording_run(const char *const *words, const char *log_path, const struct warner *warner,
                   struct recording_outcome *outcome, struct error *error)
{
    struct recording recording = {.files = {.draft.descriptor = -1, .earlier = -1}};
    pid_t child;
    bool done = preload_recorder(error) && offer_spool(&recording, error) &&
                open_log(log_path, &recording, error) &&
                start_program(words, &recording, &child, error);
    if (done) {
        outcome->wait_status = attend(child, &recording);
        report(&recording, warner, outcome);
    }
    struct error second_error;
    done &= log_files_close(&recording.files, done ? error : &second_error);
    if (recording.spool)
        shmdt(recording.spool);
    return done;
}
