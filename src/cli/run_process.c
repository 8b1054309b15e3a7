#include "cli/run_process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STOP_TRIES = 100,
    STOP_PAUSE = 10, // milliseconds
};

static volatile sig_atomic_t child, was_interrupted;

// Signals from the terminal reach QEMU by themselves.
static void forward(int number, siginfo_t *signal, void *context)
{
    (void)context;
    int saved = errno;
    if (child == 0)
        was_interrupted = true;
    else if (signal->si_code != SI_KERNEL && signal->si_pid != child)
        kill(child, number);
    errno = saved;
}

static void wake(int number)
{
    (void)number;
}

static void handle_signals(void)
{
    static const int forwarded[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2};
    struct sigaction inherited;
    for (size_t i = 0; i < COUNT_OF(forwarded); i++) {
        // What nohup has us ignore stays ignored, for QEMU too.
        if (sigaction(forwarded[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaction(
                forwarded[i],
                &(struct sigaction){.sa_sigaction = forward, .sa_flags = SA_SIGINFO | SA_RESTART},
                NULL);
    }
    // The last two become errors of write. Ignoring them would pass on to QEMU.
    static const int harmless[] = {SIGCHLD, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        sigaction(harmless[i], &(struct sigaction){.sa_handler = wake, .sa_flags = SA_RESTART},
                  NULL);
}

bool qemu_process_start(struct qemu_process *process, const struct qemu_command *command,
                        struct error *error)
{
    *process = (struct qemu_process){0};
    const char **words = calloc(command->arguments.count + 2, sizeof *words);
    if (!words)
        return error_no_memory(error);
    words[0] = command->qemu;
    for (size_t i = 0; i < command->arguments.count; i++)
        words[i + 1] = command->arguments.items[i];

    // A signal waits until it is known where to send it.
    sigset_t all, inherited;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &inherited);
    handle_signals();
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, &inherited);
    int fault =
        posix_spawnp(&process->id, words[0], NULL, &attributes, (char *const *)words, environ);
    child = fault ? 0 : process->id;
    sigprocmask(SIG_SETMASK, &inherited, NULL);
    posix_spawnattr_destroy(&attributes);
    free(words);
    errno = fault;
    return !fault || error_system(error, command->qemu);
}

static bool reap(struct qemu_process *process, int options)
{
    if (!process->has_ended && waitpid(process->id, &process->wait_status, options) != 0) {
        process->has_ended = true;
        child = 0;
    }
    return process->has_ended;
}

bool qemu_process_poll(struct qemu_process *process)
{
    return reap(process, WNOHANG);
}

void qemu_process_wait(struct qemu_process *process)
{
    reap(process, 0);
}

void qemu_process_stop(struct qemu_process *process)
{
    if (qemu_process_poll(process))
        return;
    kill(process->id, SIGTERM);
    for (int i = 0; i < STOP_TRIES && !qemu_process_poll(process); i++)
        qemu_process_sleep(STOP_PAUSE);
    if (!process->has_ended)
        kill(process->id, SIGKILL);
    qemu_process_wait(process);
}

bool qemu_process_was_interrupted(void)
{
    return was_interrupted;
}

void qemu_process_sleep(unsigned milliseconds)
{
    usleep(1000 * milliseconds);
}

int qemu_process_try(const char *const *words)
{
    signal(SIGCHLD, SIG_DFL); // if it is ignored, there is no status to wait for
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        posix_spawn_file_actions_addopen(&actions, descriptor, "/dev/null", O_RDWR, 0);
    pid_t id;
    int status;
    bool has_exited =
        posix_spawnp(&id, words[0], &actions, NULL, (char *const *)words, environ) == 0 &&
        waitpid(id, &status, 0) == id && WIFEXITED(status);
    posix_spawn_file_actions_destroy(&actions);
    return has_exited ? WEXITSTATUS(status) : -1;
}
