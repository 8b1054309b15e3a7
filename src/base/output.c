#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

// True for /dev/stdout, also where the shell has sent that to a regular file.
static bool is_standard_output(const struct stat *file)
{
    struct stat standard;
    return fstat(STDOUT_FILENO, &standard) == 0 && standard.st_dev == file->st_dev &&
           standard.st_ino == file->st_ino;
}

static bool open_temporary(struct output *output, const struct stat *existing, struct error *error)
{
    // Renaming would replace a file that its owner has protected.
    if (existing && access(output->name, W_OK) != 0)
        return error_system(error, output->name);
    // Through a symbolic link, not over it.
    output->final_path = existing ? realpath(output->name, NULL) : strdup(output->name);
    uint64_t random;
    if (!output->final_path || getrandom(&random, sizeof random, 0) < 0)
        return error_system(error, output->name);
    int folder_length = (int)(basename(output->final_path) - output->final_path);
    char *path;
    if (asprintf(&path, "%.*s.tracegloss-%016" PRIx64, folder_length, output->final_path, random) <
        0)
        return error_no_memory(error);
    output->descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (output->descriptor < 0) {
        error_system(error, output->name);
        free(path);
        return false;
    }
    output->temporary_path = path;
    // Some file systems have no modes; the result matters more.
    if (existing)
        (void)fchmod(output->descriptor, existing->st_mode & 0777);
    return true;
}

bool output_open(struct output *output, const char *path, struct error *error)
{
    *output = (struct output){.name = path, .descriptor = -1};
    struct stat existing;
    bool exists = path && stat(path, &existing) == 0;
    if (!path || strcmp(path, "-") == 0 || (exists && is_standard_output(&existing))) {
        output->name = "standard output";
        output->descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    } else if (exists && !S_ISREG(existing.st_mode)) {
        output->descriptor = open(path, O_WRONLY | O_CLOEXEC);
    } else {
        return open_temporary(output, exists ? &existing : NULL, error);
    }
    if (output->descriptor < 0)
        return error_system(error, output->name);
    output->buffer.terminal = isatty(output->descriptor);
    return true;
}

static bool write_buffer(struct output *output, struct buffer *buffer, struct error *error)
{
    struct text rest = buffer_text(buffer);
    buffer->length = 0;
    if (buffer->failed)
        return error_no_memory(error);
    while (rest.length > 0) {
        ssize_t written = write(output->descriptor, rest.start, rest.length);
        if (written >= 0)
            rest = text_after(rest, (size_t)written);
        else if (errno != EINTR)
            return error_system(error, output->name);
    }
    return true;
}

bool output_flush(struct output *output, struct error *error)
{
    return write_buffer(output, &output->buffer, error);
}

bool output_write(struct output *output, struct buffer *other, struct error *error)
{
    return output_flush(output, error) && write_buffer(output, other, error);
}

bool output_commit(struct output *output, struct error *error)
{
    if (!output_flush(output, error))
        return false;
    // A network file system may report a full disk only here.
    int closed = close(output->descriptor);
    output->descriptor = -1;
    if (closed != 0 ||
        (output->temporary_path && rename(output->temporary_path, output->final_path) != 0))
        return error_system(error, output->name);
    free(output->temporary_path);
    output->temporary_path = NULL;
    return true;
}

void output_close(struct output *output)
{
    struct error second_error;
    if (output->temporary_path)
        unlink(output->temporary_path);
    else if (output->descriptor >= 0)
        output_flush(output, &second_error);
    if (output->descriptor >= 0)
        close(output->descriptor);
    free(output->temporary_path);
    free(output->final_path);
    buffer_free(&output->buffer);
    *output = (struct output){.descriptor = -1};
}
