#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    ALIGNED_PIECE = 64 << 10
};

bool output_is_standard(const struct stat *file)
{
    struct stat standard;
    return fstat(STDOUT_FILENO, &standard) == 0 && standard.st_dev == file->st_dev &&
           standard.st_ino == file->st_ino;
}

static int folder_length(const char *path)
{
    return (int)(basename(path) - path);
}

// Where the path's symbolic links lead, whether or not a file is there yet. NULL sets errno.
static char *follow_links(const char *name)
{
    char *path = strdup(name);
    for (int hops = 0; path && hops < MAXSYMLINKS; hops++) {
        char target[PATH_MAX], *link = path;
        int length = (int)readlink(link, target, sizeof target);
        if (length <= 0)
            return path;
        int kept = target[0] == '/' ? 0 : folder_length(link);
        if (asprintf(&path, "%.*s%.*s", kept, link, length, target) < 0)
            path = NULL;
        free(link);
    }
    errno = path ? ELOOP : ENOMEM;
    free(path);
    return NULL;
}

// mkostemp makes a private file. Only open applies the umask, or the folder's default ACL.
static int create_anew(int descriptor, const char *path)
{
    close(descriptor);
    unlink(path);
    return open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

// The temporary file is beside the final one, so that it can be renamed.
static bool open_temporary(struct output *output, const struct stat *existing, struct error *error)
{
    char *path;
    // Renaming would replace a file that its owner has made read-only.
    if ((existing && access(output->name, W_OK) != 0) ||
        !(output->final_path = follow_links(output->name)) ||
        asprintf(&path, "%.*s.tracegloss-XXXXXX", folder_length(output->final_path),
                 output->final_path) < 0)
        return error_system(error, output->name);
    output->descriptor = mkostemp(path, O_CLOEXEC);
    if (output->descriptor >= 0 && !existing)
        output->descriptor = create_anew(output->descriptor, path);
    if (output->descriptor < 0) {
        error_system(error, output->name);
        free(path);
        return false;
    }
    output->temporary_path = path;
    output->is_file = true;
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
    if (!path || strcmp(path, "-") == 0 || (exists && output_is_standard(&existing))) {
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
    output->is_file = fstat(output->descriptor, &existing) == 0 && S_ISREG(existing.st_mode);
    return true;
}

// Writes both texts with one system call, if the system takes them.
static bool write_pair(struct output *output, struct text first, struct text second,
                       struct error *error)
{
    while (first.length + second.length > 0) {
        struct iovec parts[] = {{(char *)first.start, first.length},
                                {(char *)second.start, second.length}};
        ssize_t written = writev(output->descriptor, parts, 2);
        if (written < 0 && errno != EINTR)
            return error_system(error, output->name);
        size_t count = (size_t)MAX(written, 0), of_first = MIN(count, first.length);
        first = text_after(first, of_first);
        second = text_after(second, count - of_first);
        output->position += count;
    }
    return true;
}

// Writes `buffer` and then `other`. The last `held` bytes of `other` move to `buffer` instead.
static bool write_buffers(struct output *output, struct buffer *other, size_t held,
                          struct error *error)
{
    struct text first = buffer_text(&output->buffer), second = buffer_text(other);
    output->buffer.length = other->length = 0;
    if (output->buffer.failed || other->failed)
        return error_no_memory(error);
    second.length -= held;
    if (!write_pair(output, first, second, error))
        return false;
    buffer_add_bytes(&output->buffer, text_end(second), held);
    return true;
}

bool output_flush(struct output *output, struct error *error)
{
    return write_buffers(output, &(struct buffer){0}, 0, error);
}

bool output_write(struct output *output, struct buffer *other, struct error *error)
{
    // The page cache takes aligned pieces in large folios, a quarter faster than others.
    size_t excess = (output->position + output->buffer.length + other->length) % ALIGNED_PIECE;
    bool holds_back = output->is_file && other->length >= ALIGNED_PIECE;
    return write_buffers(output, other, holds_back ? excess : 0, error);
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
