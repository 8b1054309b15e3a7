#include "log.h"

#include "protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

enum {
    HIGH_DESCRIPTOR = 200, // leaves the program the numbers that it would have had
    HEADER_ROOM = 128,
};

static int open_out_of_the_way(const char *path, int flags)
{
    int low = open(path, flags | O_WRONLY | O_APPEND | O_CLOEXEC, 0666);
    int high = low < 0 ? low : fcntl(low, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (high < 0)
        return low;
    close(low);
    return high;
}

static bool has_descriptor(const struct log *log)
{
    struct stat status;
    return fstat(log->descriptor, &status) == 0 && status.st_dev == log->identity.st_dev &&
           status.st_ino == log->identity.st_ino;
}

void tracegloss_log_close(struct log *log)
{
    int saved_errno = errno;
    if (has_descriptor(log))
        close(log->descriptor);
    *log = (struct log){0};
    errno = saved_errno;
}

static bool open_file(struct log *log, const char *path)
{
    tracegloss_log_close(log);
    log->descriptor = open_out_of_the_way(path, O_CREAT);
    if (log->descriptor < 0 || fstat(log->descriptor, &log->identity) != 0)
        return false;
    // An unnamed pipe has no real path.
    if (!realpath(path, log->path))
        snprintf(log->path, sizeof log->path, "%.*s", PATH_MAX - 1, path);
    return true;
}

static bool is_taken(const struct log *log, enum log_claim claim)
{
    if (!S_ISREG(log->identity.st_mode))
        return false;
    bool is_locked = flock(log->descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    return is_locked || (claim == CLAIM_FIRST && lseek(log->descriptor, 0, SEEK_END) > 0);
}

static struct spool *take_offered_spool(void)
{
    const char *digits = secure_getenv(SPOOL_VARIABLE);
    int id = digits ? (int)strtol(digits, NULL, 10) : -1;
    struct shmid_ds segment;
    if (shmctl(id, IPC_STAT, &segment) != 0 || segment.shm_segsz != sizeof(struct spool))
        return NULL;
    struct spool *spool = shmat(id, NULL, 0);
    if ((intptr_t)spool == -1)
        return NULL;
    if (!atomic_exchange(&spool->is_taken, true))
        return spool;
    shmdt(spool);
    return NULL;
}

static struct spool *create_spool(void)
{
    struct spool *spool = mmap(NULL, sizeof *spool, PROT_READ | PROT_WRITE,
                               MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (spool == MAP_FAILED)
        return NULL;
    tracegloss_spool_start(spool);
    return spool;
}

// The id of the recording for which 'tracegloss record' has made a draft of this log, or NULL.
static const char *recording_id(const char *path)
{
    const char *value = secure_getenv(DRAFT_VARIABLE);
    return value && strlen(value) > RECORDING_ID_LENGTH &&
                   strcmp(value + RECORDING_ID_LENGTH + 1, path) == 0
               ? value
               : NULL;
}

// Only one program can succeed.
static bool claim_draft(const char *path, const char *id)
{
    static char draft[PATH_MAX + 32];
    snprintf(draft, sizeof draft, "%.*s" DRAFT_PREFIX "%.*s", (int)(basename(path) - path), path,
             RECORDING_ID_LENGTH, id);
    return rename(draft, path) == 0;
}

static bool starts_with(const char *path, const char *header)
{
    char bytes[HEADER_ROOM];
    size_t length = strlen(header);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool is_same =
        read(file, bytes, length) == (ssize_t)length && memcmp(bytes, header, length) == 0;
    close(file);
    return is_same;
}

// Opens "PATH.PID". Under 'tracegloss record' its header says whose it is, and a process that has
// called exec again appends to it.
static bool open_own_file(struct log *log, const char *path, const char *id, char *header)
{
    static char own_path[PATH_MAX + 16];
    snprintf(own_path, sizeof own_path, "%s.%d", path, getpid());
    if (!open_file(log, own_path))
        return false;
    flock(log->descriptor, LOCK_EX | LOCK_NB);
    if (id)
        sprintf(header, LOG_HEADER PROCESS_WORDS "%d" RECORDING_WORDS "%.*s\n", getpid(),
                RECORDING_ID_LENGTH, id);
    log->kept_size = id && starts_with(own_path, header) ? log->identity.st_size : 0;
    return true;
}

static bool open_with_spool(struct log *log, const char *path, enum log_claim claim, char *header)
{
    const char *id = claim == CLAIM_FIRST ? recording_id(path) : NULL;
    bool has_draft = id && claim_draft(path, id);
    if (!open_file(log, path))
        return false;
    if (has_draft)
        flock(log->descriptor, LOCK_SH | LOCK_NB);
    if (has_draft || (claim == CLAIM_FIRST && !S_ISREG(log->identity.st_mode))) {
        log->spool = take_offered_spool();
        log->is_watched = log->spool != NULL;
    } else if (is_taken(log, claim) && !open_own_file(log, path, id, header)) {
        return false;
    }
    // Not O_TRUNC, after which ext4 writes even a new file to disk as soon as it is closed.
    if (log->identity.st_size > log->kept_size && ftruncate(log->descriptor, 0) != 0)
        return false;
    return log->spool || (log->spool = create_spool());
}

bool tracegloss_log_open(struct log *log, const char *path, enum log_claim claim)
{
    char header[HEADER_ROOM] = LOG_HEADER;
    if (!open_with_spool(log, path, claim, header)) {
        tracegloss_log_close(log);
        return false;
    }
    madvise(log->spool, sizeof *log->spool, MADV_DONTDUMP);
    struct spool_writer writer = tracegloss_log_lock(log);
    log->spool->log_size = log->kept_size;
    tracegloss_spool_write_text(writer, header, strlen(header));
    tracegloss_spool_unlock(writer);
    return true;
}

// Daemons close every descriptor, and may then give the log's number to a file of their own.
struct spool_writer tracegloss_log_lock(struct log *log)
{
    if (!has_descriptor(log)) {
        log->descriptor = open_out_of_the_way(log->path, 0);
        if (!has_descriptor(log)) {
            close(log->descriptor);
            log->descriptor = -1;
        }
    }
    return tracegloss_spool_lock(log->spool, log->descriptor);
}
