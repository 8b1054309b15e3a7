#include "cli/recording.h"

#include "base/array.h"
#include "base/output.h"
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
    int descriptor;
    struct spool *spool;
    off_t reserved; // on disk, beyond the file's end
    sigset_t awaited, inherited_mask;

    // Where the log is a file: its path, and where the earlier log waits until the program runs.
    char *file_path, *earlier_path;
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

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool name_log(const char *path, struct error *error)
{
    // An unnamed pipe has no real path.
    char absolute[PATH_MAX];
    return set_variable(LOG_VARIABLE, realpath(path, absolute) ? absolute : path, error);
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

static bool move_earlier_log(const struct output *output, struct recording *recording,
                             struct error *error)
{
    char *path;
    if (asprintf(&path, "%s.old", output->temporary_path) < 0)
        return error_no_memory(error);
    if (rename(output->final_path, path) != 0) {
        error_system(error, output->name);
        free(path);
        return false;
    }
    recording->earlier_path = path;
    return true;
}

// The recorder opens the log by name, so an empty file must be in place before the program starts.
// The earlier log is only moved aside, in case the program's name was mistyped.
static bool create_log_file(const char *path, bool exists, struct recording *recording,
                            struct error *error)
{
    struct output output;
    bool done = output_open(&output, path, error) &&
                (!exists || move_earlier_log(&output, recording, error));
    if (done) {
        done = output_commit(&output, error);
        recording->file_path = output.final_path;
        output.final_path = NULL;
    }
    output_close(&output);
    return done;
}

// Removes the earlier log if the program has started, and else puts it back.
static void keep_one_log(const struct recording *recording, bool has_started)
{
    if (has_started && recording->earlier_path)
        unlink(recording->earlier_path);
    else if (recording->earlier_path)
        rename(recording->earlier_path, recording->file_path);
    else if (!has_started && recording->file_path)
        unlink(recording->file_path);
}

static bool open_descriptor(const char *path, struct recording *recording, struct error *error)
{
    recording->descriptor = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    return recording->descriptor >= 0 || error_system(error, path);
}

static bool open_log(const char *path, const char *program, struct recording *recording,
                     struct error *error)
{
    struct stat log, other;
    bool exists = stat(path, &log) == 0, is_file = exists && S_ISREG(log.st_mode);
    if (is_file && strchr(program, '/') && stat(program, &other) == 0 && is_same_file(&log, &other))
        return error_set(error, "%s: this input is also the output; choose another", program);
    if (is_file && fstat(STDOUT_FILENO, &other) == 0 && is_same_file(&log, &other))
        return error_set(error, "%s: the program's output goes there; choose another log", path);
    if (exists && !name_log(path, error))
        return false;
    if (exists && !is_file) {
        // Opening a named pipe waits for its reader, and Ctrl-C must be able to end that.
        bool is_open = open_descriptor(path, recording, error);
        block_signals(recording);
        return is_open;
    }
    block_signals(recording);
    return create_log_file(path, exists, recording, error) &&
           open_descriptor(path, recording, error) && (exists || name_log(path, error));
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
    fallocate(recording->descriptor, FALLOC_FL_KEEP_SIZE, size, ahead);
    recording->reserved = size + ahead;
}

static size_t write_spool(struct recording *recording, bool is_last)
{
    struct spool_writer writer = tracegloss_spool_lock(recording->spool, recording->descriptor);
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

bool recording_run(const char *const *words, const char *log_path,
                   struct recording_outcome *outcome, struct error *error)
{
    struct recording recording = {.descriptor = -1};
    pid_t child;
    bool done = preload_recorder(error) && offer_spool(&recording, error) &&
                open_log(log_path, words[0], &recording, error) &&
                start_program(words, &recording, &child, error);
    keep_one_log(&recording, done);
    free(recording.file_path);
    free(recording.earlier_path);
    if (done) {
        outcome->wait_status = attend(child, &recording);
        outcome->spool_was_taken = recording.spool->is_taken;
        outcome->write_fault = recording.spool->fault;
    }
    if (recording.descriptor >= 0 && close(recording.descriptor) != 0 && done)
        done = error_system(error, log_path);
    if (recording.spool)
        shmdt(recording.spool);
    return done;
}
