#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

// `streams` are its standard input, output and error; -1 is /dev/null. Returns 0, or the reason as
// an errno value.
static int start(const char *const *arguments, const int streams[3], pid_t *child)
{
    posix_spawn_file_actions_t actions;
    int reason = posix_spawn_file_actions_init(&actions);
    if (reason)
        return reason;
    for (int i = 0; i < 3 && !reason; i++) {
        reason = streams[i] >= 0
                     ? posix_spawn_file_actions_adddup2(&actions, streams[i], i)
                     : posix_spawn_file_actions_addopen(&actions, i, "/dev/null", O_RDWR, 0);
    }
    if (!reason)
        reason =
            posix_spawnp(child, arguments[0], &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return reason;
}

static void read_all(int descriptor, struct buffer *printed)
{
    const size_t step = 64 << 10;
    for (char *room; (room = buffer_reserve(printed, step));) {
        ssize_t got = TEMP_FAILURE_RETRY(read(descriptor, room, step));
        if (got <= 0)
            return;
        printed->length += (size_t)got;
    }
}

static bool capture(const char *const *arguments, int input, int errors, struct buffer *printed,
                    struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_system(error, arguments[0]);
    pid_t child = 0;
    int reason = start(arguments, (int[]){input, ends[1], errors}, &child);
    close(ends[1]);
    read_all(ends[0], printed);
    close(ends[0]);
    errno = reason;
    int status;
    if (reason || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return error_system(error, arguments[0]);
    if (printed->failed)
        return error_no_memory(error);
    if (!WIFEXITED(status))
        return error_set(error, "%s: ended by signal %d", arguments[0], WTERMSIG(status));
    return WEXITSTATUS(status) == 0 ||
           error_set(error, "%s: failed with exit status %d", arguments[0], WEXITSTATUS(status));
}

bool process_capture(const char *const *arguments, struct buffer *printed, struct error *error)
{
    // Our standard input may be the trace.
    return capture(arguments, -1, -1, printed, error);
}

// Files in memory, unlike pipes, never fill up while we wait for the other stream.
bool process_filter(const char *const *arguments, struct text input, struct buffer *printed,
                    struct buffer *complaints, struct error *error)
{
    int given = memfd_create("input", MFD_CLOEXEC), errors = memfd_create("errors", MFD_CLOEXEC);
    bool done = (given >= 0 && errors >= 0 &&
                 pwrite(given, input.start, input.length, 0) == (ssize_t)input.length) ||
                error_system(error, arguments[0]);
    done = done && capture(arguments, given, errors, printed, error);
    if (errors >= 0) {
        if (lseek(errors, 0, SEEK_SET) == 0)
            read_all(errors, complaints);
        close(errors);
    }
    if (given >= 0)
        close(given);
    return done && (!complaints->failed || error_no_memory(error));
}
