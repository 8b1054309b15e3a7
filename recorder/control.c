#include "control.h"

#include "cygprofile.h"
#include "fatal.h"
#include "log.h"
#include "protocol.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct process_state tracegloss_process;
const struct spool *_Atomic tracegloss_current_spool;

static _Thread_local bool is_in_section;

static atomic_bool is_initialized, is_enabled;
static char name[PATH_MAX];
static bool name_was_tried;
static struct log current;
static int logs_so_far;

static void set_enabled(bool wanted)
{
    is_enabled = wanted;
    tracegloss_process.recording = wanted ? logs_so_far : RECORDING_OFF;
}

static void give_up(int fault)
{
    // 'tracegloss record' reports a failed write itself.
    if (!current.is_watched)
        dprintf(STDERR_FILENO, "tracegloss: warning: %s: %s; no more calls are recorded\n", name,
                strerror(fault));
    tracegloss_log_close(&current);
    set_enabled(false);
}

static void enable(enum log_claim claim)
{
    if (!name_was_tried) {
        name_was_tried = true;
        logs_so_far++;
        if (!tracegloss_log_open(&current, name, claim))
            give_up(errno);
        else if (!current.is_watched)
            tracegloss_catch_fatal_signals(tracegloss_flush);
    }
    tracegloss_current_spool = current.spool;
    set_enabled(current.spool != NULL);
}

// Where MADV_WIPEONFORK does nothing, as in QEMU's user mode, fork at least runs this.
static void wipe_state(void)
{
    if (tracegloss_process.id != getpid())
        memset(&tracegloss_process, 0,
               offsetof(struct process_state, lock) + sizeof(pthread_mutex_t));
}

// Not a constructor, which could run after those of instrumented libraries. So a program that
// calls no hook, such as a shell that starts the real one, also leaves the log alone.
static void initialize(void)
{
    madvise(&tracegloss_process, (size_t)getpagesize(), MADV_WIPEONFORK);
    pthread_atfork(NULL, NULL, wipe_state);
    const char *given = secure_getenv(LOG_VARIABLE);
    if (given && *given) {
        snprintf(name, sizeof name, "%s", given);
        enable(CLAIM_FIRST);
    } else {
        snprintf(name, sizeof name, "cyglog.%d", getpid());
        set_enabled(false);
    }
}

// A child goes on with the same log. Its new number makes the forking thread take its own ring.
static void begin_process(void)
{
    tracegloss_process.id = getpid();
    if (atomic_exchange(&is_initialized, true)) {
        logs_so_far++;
        set_enabled(is_enabled);
    } else {
        initialize();
    }
}

bool tracegloss_section_begin(struct section *section)
{
    if (is_in_section)
        return false;
    section->saved_errno = errno;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &section->signals);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &section->cancel_state);
    is_in_section = true;
    pthread_once(&tracegloss_process.once, begin_process);
    return true;
}

void tracegloss_section_end(const struct section *section)
{
    is_in_section = false;
    pthread_setcancelstate(section->cancel_state, NULL);
    errno = section->saved_errno;
    pthread_sigmask(SIG_SETMASK, &section->signals, NULL);
}

struct turn tracegloss_turn_begin(void)
{
    pthread_mutex_lock(&tracegloss_process.lock);
    if (!current.spool)
        return (struct turn){0};
    return (struct turn){logs_so_far, current.is_watched, tracegloss_log_lock(&current)};
}

void tracegloss_turn_end(struct turn turn)
{
    if (turn.log) {
        int fault = turn.writer.spool->fault;
        tracegloss_spool_unlock(turn.writer);
        if (fault)
            give_up(fault);
    }
    pthread_mutex_unlock(&tracegloss_process.lock);
}

void tracegloss_flush(void)
{
    struct section section;
    if (!is_initialized || !tracegloss_section_begin(&section))
        return;
    struct turn turn = tracegloss_turn_begin();
    if (turn.log)
        tracegloss_spool_write_all(turn.writer);
    tracegloss_turn_end(turn);
    tracegloss_section_end(&section);
}

static int set_name(const char *pattern)
{
    if (is_enabled)
        return -1;
    char expanded[sizeof name];
    const char *mark = strstr(pattern, "%d");
    int length = mark ? snprintf(expanded, sizeof expanded, "%.*s%d%s", (int)(mark - pattern),
                                 pattern, getpid(), mark + 2)
                      : snprintf(expanded, sizeof expanded, "%s", pattern);
    if (length < 0 || (size_t)length >= sizeof expanded)
        return -2;
    name_was_tried &= strcmp(name, expanded) == 0;
    memcpy(name, expanded, (size_t)length + 1);
    return 0;
}

int cygprofile_setfilename(const char *pattern)
{
    struct section section;
    if (!tracegloss_section_begin(&section))
        return -1;
    pthread_mutex_lock(&tracegloss_process.lock);
    int result = set_name(pattern);
    pthread_mutex_unlock(&tracegloss_process.lock);
    tracegloss_section_end(&section);
    return result;
}

void cygprofile_enable(void)
{
    struct section section;
    if (!tracegloss_section_begin(&section))
        return;
    pthread_mutex_lock(&tracegloss_process.lock);
    enable(CLAIM_ANY);
    pthread_mutex_unlock(&tracegloss_process.lock);
    tracegloss_section_end(&section);
}

static void make_sure_of_initialization(void)
{
    struct section section;
    if (tracegloss_process.recording == RECORDING_UNDECIDED && tracegloss_section_begin(&section))
        tracegloss_section_end(&section);
}

void cygprofile_disable(void)
{
    make_sure_of_initialization();
    set_enabled(false);
    tracegloss_flush();
}

int cygprofile_isenabled(void)
{
    make_sure_of_initialization();
    return is_enabled;
}

char *cygprofile_getfilename(void)
{
    make_sure_of_initialization();
    return name;
}
