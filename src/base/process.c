#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

// 0, or the reason as an errno value.
static int start(const char *const *arguments, int output, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    int reason = posix_spawn_file_actions_init(&actions);
    if (reason)
        return reason;
    // Our standard input may be the trace.
    reason = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!reason)
        reason = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!reason)
        reason =
            posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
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

bool process_capture(const char *const *arguments, struct buffer *printed, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_system(error, arguments[0]);
    pid_t child = 0;
    int reason = start(arguments, ends[1], &child);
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
