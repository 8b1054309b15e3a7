#include "cli/log_files.h"

#include "recorder/protocol.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool has_name(int descriptor, const char *path)
{
    struct stat opened, named;
    return fstat(descriptor, &opened) == 0 && stat(path, &named) == 0 &&
           opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

// Some file systems have no locks; the recording matters more.
static bool is_locked(int descriptor)
{
    return flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

static bool lock_earlier(struct log_files *files, const char *path, struct error *error)
{
    bool is_new = access(path, F_OK) != 0;
    files->earlier = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (files->earlier < 0)
        return error_system(error, path);
    if (is_locked(files->earlier) || !has_name(files->earlier, path))
        return error_set(error, "%s: another recording is writing this log; choose another", path);
    files->made_earlier = is_new;
    return true;
}

static const char *recording_id(const struct log_files *files)
{
    const char *draft = files->draft.temporary_path;
    return draft + strlen(draft) - RECORDING_ID_LENGTH;
}

static bool set_environment(const struct log_files *files, const char *path, struct error *error)
{
    char absolute[PATH_MAX], draft[PATH_MAX + RECORDING_ID_LENGTH + 1] = "";
    // An unnamed pipe has no real path.
    if (realpath(path, absolute))
        path = absolute;
    if (files->draft.temporary_path)
        snprintf(draft, sizeof draft, "%s:%.*s", recording_id(files), PATH_MAX - 1, path);
    return (setenv(LOG_VARIABLE, path, true) == 0 && setenv(DRAFT_VARIABLE, draft, true) == 0) ||
           error_no_memory(error);
}

bool log_files_open(struct log_files *files, const char *path, struct error *error)
{
    *files = (struct log_files){.draft.descriptor = -1, .earlier = -1};
    struct stat status;
    bool exists = stat(path, &status) == 0, is_stream = exists && !S_ISREG(status.st_mode);
    if (exists && !is_stream && output_is_standard(&status))
        return error_set(error, "%s: the program's output goes there; choose another log", path);
    if ((!is_stream && !lock_earlier(files, path, error)) ||
        !output_open(&files->draft, path, error))
        return false;
    if (!is_stream) {
        // The program shares this lock, and a daemon keeps it.
        flock(files->draft.descriptor, LOCK_SH | LOCK_NB);
        if (fcntl(files->draft.descriptor, F_SETFL, O_APPEND) != 0)
            return error_system(error, path);
    }
    return set_environment(files, path, error);
}

bool log_files_are_claimed(const struct log_files *files)
{
    const struct output *draft = &files->draft;
    return draft->temporary_path && !has_name(draft->descriptor, draft->temporary_path);
}

enum further_log {
    NO_FURTHER_LOG, // such as a log that its user has renamed to LOG.1, or one that is in use
    OF_THIS_RECORDING,
    OF_ANOTHER_RECORDING,
};

static enum further_log identify(int descriptor, const char *process, const char *id)
{
    char bytes[128];
    ssize_t got = read(descriptor, bytes, sizeof bytes);
    struct text head = {bytes, got > 0 ? (size_t)got : 0};
    if (!text_take(&head, LOG_HEADER PROCESS_WORDS) || !text_take(&head, process) ||
        !text_take(&head, RECORDING_WORDS))
        return NO_FURTHER_LOG;
    if (text_starts_with(head, id))
        return OF_THIS_RECORDING;
    return is_locked(descriptor) ? NO_FURTHER_LOG : OF_ANOTHER_RECORDING;
}

static enum further_log identify_entry(const struct log_files *files, DIR *folder, const char *name)
{
    struct text rest = text_of(name);
    if (!text_take(&rest, basename(files->draft.final_path)) || !text_take(&rest, ".") ||
        !is_digit(*rest.start))
        return NO_FURTHER_LOG;
    int descriptor = openat(dirfd(folder), name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return NO_FURTHER_LOG;
    enum further_log kind = identify(descriptor, rest.start, recording_id(files));
    close(descriptor);
    return kind;
}

size_t log_files_review(const struct log_files *files, const struct warner *warner)
{
    const char *log = files->draft.final_path;
    if (!log)
        return 0;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s.", (int)(basename(log) - log), log);
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        enum further_log kind = identify_entry(files, folder, entry->d_name);
        count += kind == OF_THIS_RECORDING;
        if (kind == OF_ANOTHER_RECORDING && log_files_are_claimed(files))
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
    if (count > 0)
        warner_note(warner, "%zu further %s written to %s.PID; %s* names all the logs", count,
                    count == 1 ? "program has" : "programs have", log, log);
    return count;
}

bool log_files_close(struct log_files *files, struct error *error)
{
    struct output *draft = &files->draft;
    const char *log = draft->final_path;
    struct stat status;
    if (files->made_earlier && log && has_name(files->earlier, log) &&
        fstat(files->earlier, &status) == 0 && status.st_size == 0)
        unlink(log);
    // A network file system may report a full disk only here.
    bool done =
        draft->descriptor < 0 || close(draft->descriptor) == 0 || error_system(error, draft->name);
    draft->descriptor = -1;
    output_close(draft);
    if (files->earlier >= 0)
        close(files->earlier);
    return done;
}
