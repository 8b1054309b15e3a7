#include "console/console.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BAR_WIDTH = 30,
    // Reading and writing are serial, so further threads would only wait.
    USEFUL_JOBS = 6,
};

static atomic_bool bar_is_shown;
static double next_bar_time;
static const char *_Atomic unfinished_file;

void console_end_progress(void)
{
    if (atomic_exchange(&bar_is_shown, false))
        fputs("\r\033[K", stderr);
}

struct escaped_text console_escape(const char *untrusted)
{
    struct escaped_text escaped;
    struct text text = {untrusted,
                        strnlen(untrusted, (sizeof escaped.text - 1) / TERMINAL_ESCAPE_GROWTH)};
    escaped.text[terminal_escape(escaped.text, text)] = '\0';
    return escaped;
}

static void print_message(void *context, const char *kind, const char *message)
{
    (void)context;
    console_end_progress();
    fprintf(stderr, "tracegloss: %s%s%s\n", kind, *kind ? ": " : "", console_escape(message).text);
}

const struct warner console_warner = {print_message, NULL};

int console_fail(const struct error *error)
{
    print_message(NULL, "", error->message);
    return STATUS_ERROR;
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void draw_bar(void *context, uint64_t done, uint64_t total)
{
    (void)context;
    double now = seconds();
    if (now < next_bar_time)
        return;
    next_bar_time = now + 0.1;
    bar_is_shown = true;
    if (total == 0) {
        fprintf(stderr, "\r%.0f MB read\033[K", (double)done / 1e6);
        return;
    }
    double share = (double)MIN(done, total) / (double)total;
    char bar[BAR_WIDTH + 1] = {0};
    memset(bar, '#', (size_t)(share * BAR_WIDTH));
    fprintf(stderr, "\r[%-*s] %3.0f%% of %.0f MB\033[K", BAR_WIDTH, bar, share * 100,
            (double)total / 1e6);
}

struct progress console_progress(void)
{
    next_bar_time = seconds() + 1;
    return (struct progress){.report = isatty(STDERR_FILENO) ? draw_bar : NULL};
}

size_t console_processors(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return CPU_SETSIZE; // more processors than the set can hold
    return (size_t)CPU_COUNT(&allowed);
}

size_t console_default_jobs(void)
{
    size_t processors = console_processors();
    return MIN(processors, USEFUL_JOBS);
}

static void remove_unfinished_file(int signal_number)
{
    const char *path = unfinished_file;
    if (path)
        unlink(path);
    // Reset only now, or a second signal could end the process before the file is gone.
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

// A reader such as `head` that has seen enough is no error to report. The status is still not 0,
// since the command's verdict is unknown. Any other closed pipe becomes an error of write.
static void end_if_unread(int signal_number)
{
    struct pollfd standard = {.fd = STDOUT_FILENO};
    if (poll(&standard, 1, 0) != 1 || !(standard.revents & (POLLERR | POLLHUP)))
        return;
    const char *path = unfinished_file;
    if (path)
        unlink(path);
    static const char erase_bar[] = "\r\033[K";
    if (bar_is_shown)
        (void)!write(STDERR_FILENO, erase_bar, sizeof erase_bar - 1);
    _exit(STATUS_SIGNAL_BASE + signal_number);
}

// Large ELF files are mapped into memory, and one that is cut short takes its pages with it.
static void end_for_changed_file(int signal_number, siginfo_t *info, void *context)
{
    (void)context;
    if (info->si_code != BUS_ADRERR) {
        remove_unfinished_file(signal_number);
        return;
    }
    const char *path = unfinished_file;
    if (path)
        unlink(path);
    static const char message[] =
        "tracegloss: an ELF file was changed while it was in use, or its disk has failed\n";
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(STATUS_ERROR);
}

static void handle_signals(void)
{
    sigaction(SIGBUS,
              &(struct sigaction){.sa_sigaction = end_for_changed_file, .sa_flags = SA_SIGINFO},
              NULL);
    signal(SIGPIPE, end_if_unread);
    // A file size limit becomes an error of write, with its message.
    signal(SIGXFSZ, SIG_IGN);
    static const int fatal[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU};
    struct sigaction cleanup = {.sa_handler = remove_unfinished_file};
    for (size_t i = 0; i < COUNT_OF(fatal); i++) {
        struct sigaction inherited;
        // What nohup has us ignore stays ignored.
        if (sigaction(fatal[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaction(fatal[i], &cleanup, NULL);
    }
}

// Signals are blocked until their handler has the temporary file's path.
static bool open_file(struct output *output, const char *path, struct error *error)
{
    // The handler's copy outlives the output's own, which a commit releases.
    static char temporary_path[PATH_MAX];
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    bool opened = output_open(output, path, error);
    if (output->temporary_path) {
        snprintf(temporary_path, sizeof temporary_path, "%s", output->temporary_path);
        unfinished_file = temporary_path;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return opened;
}

static bool stat_path(const char *path, int descriptor_for_dash, struct stat *status)
{
    bool is_dash = !path || strcmp(path, "-") == 0;
    return (is_dash ? fstat(descriptor_for_dash, status) : stat(path, status)) == 0;
}

bool console_open_output(struct output *output, const char *path, const char *const *inputs,
                         struct error *error)
{
    *output = (struct output){.descriptor = -1};
    struct stat target, source;
    bool exists = stat_path(path, STDOUT_FILENO, &target);
    bool is_file = exists && S_ISREG(target.st_mode);
    for (; is_file && *inputs; inputs++) {
        if (stat_path(*inputs, STDIN_FILENO, &source) && source.st_dev == target.st_dev &&
            source.st_ino == target.st_ino)
            return error_set(error, "%s: this input is also the output; choose another", *inputs);
    }
    handle_signals();
    // Opening a named pipe waits for its reader, and Ctrl-C must end that.
    return is_file || !exists ? open_file(output, path, error) : output_open(output, path, error);
}

void console_close_output(struct output *output)
{
    output_close(output);
    unfinished_file = NULL;
}

int console_print(void (*compose)(struct buffer *buffer))
{
    struct output output;
    struct error error;
    bool done = output_open(&output, NULL, &error);
    compose(&output.buffer);
    done = done && output_commit(&output, &error);
    output_close(&output);
    return done ? STATUS_DONE : console_fail(&error);
}
