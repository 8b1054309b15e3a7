#include "plugin/plugin.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/uio.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

enum {
    FAILURE_STATUS = 2,
    SMALLEST_PAGE = 4096,
};

// The guest's numbers for the system calls that matter here; -1 for none.
struct calls {
    const char *target;
    int execve, execveat, mmap, munmap, sigaction;
};

static const struct calls calls_by_target[] = {
    {"x86_64", 59, 322, 9, 11, 13},     {"i386", 11, 358, 192, 91, 174},
    {"arm", 11, 387, 192, 91, 174},     {"aarch64", 221, 281, 222, 215, 134},
    {"riscv", 221, 281, 222, 215, 134}, {"loongarch", 221, 281, 222, 215, 134},
    {"ppc", 11, 362, 90, 91, 173},      {"s390x", 11, 354, -1, 91, 174}, // its mmap takes a struct
    {"", -1, -1, -1, -1, -1},
};

struct plugin plugin = {.lock = PTHREAD_MUTEX_INITIALIZER};
static const struct calls *calls;
static atomic_flag has_asked_to_count = ATOMIC_FLAG_INIT;

EXPORTED int qemu_plugin_version;
EXPORTED int qemu_plugin_install(qemu_handle handle, const struct qemu_facts *facts, int argc,
                                 char **argv);

// No one number suits all releases, but QEMU reads it only after this has run.
__attribute__((constructor)) static void choose_version(void)
{
    qemu_plugin_version = qemu_plugin_scoreboard_new ? 2 : 1;
}

void plugin_give_up(const char *reason)
{
    if (reason) {
        fprintf(stderr, "tracegloss: the QEMU plugin cannot go on: %s\n", reason);
        plugin.spool->plugin_has_failed = true;
    }
    int status = plugin.spool->has_reached_limit ? 0 : FAILURE_STATUS;
    // System mode restores the terminal in its exit handlers.
    if (plugin.is_system)
        exit(status);
    _exit(status);
}

static void register_callbacks(qemu_handle handle);

static enum counting best_counting(void)
{
    if (plugin.counters)
        return COUNTING_IN_ARRAY;
    return plugin.settings.is_serial ? COUNTING_SHARED : COUNTING_BY_CALLS;
}

static void start_counting(qemu_handle handle)
{
    // No thread is in a block now, and none has counted its latest.
    for (unsigned i = 0; i < TGT_MAX_LIVE_HARTS; i++) {
        if (plugin_cpus[i].block)
            plugin_cpus[i].block = NULL;
    }
    plugin.counting = best_counting();
    register_callbacks(handle);
}

// These have the same numbers on the host and on all targets of the table.
static bool is_fault(uint64_t signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE;
}

// A disposition of 0 is the default and 1 is to ignore. It comes first in the guest's struct, but
// reading that is not safe before the kernel has checked the pointer.
static bool installs_handler(uint64_t action)
{
    uint32_t words[2] = {0};
    struct iovec here = {words, sizeof words};
    struct iovec there = {as_pointer(plugin.guest_base + (uintptr_t)action), sizeof words};
    return action && (process_vm_readv(getpid(), &here, 1, &there, 1, 0) < 0 || words[0] > 1 ||
                      (plugin.has_wide_pointers && words[1] > 1));
}

// Where the numbers are not known, any call may if it is given the start of a page.
static bool may_unmap(int64_t number, uint64_t address)
{
    if (calls->munmap < 0)
        return address != 0 && address % SMALLEST_PAGE == 0;
    return number == calls->munmap || (number == calls->mmap && address);
}

static void on_call(qemu_handle handle, unsigned index, int64_t number, uint64_t first,
                    uint64_t second, uint64_t a3, uint64_t a4, uint64_t a5, uint64_t a6,
                    uint64_t a7, uint64_t a8)
{
    (void)a3, (void)a4, (void)a5, (void)a6, (void)a7, (void)a8;
    if (number < 0 || !plugin_cpus[index].slot)
        return;
    cpu_pause(index);
    if (!plugin.has_wide_pointers) { // QEMU extends their sign
        first = (uint32_t)first;
        second = (uint32_t)second;
    }
    if (number == calls->execve || number == calls->execveat) {
        plugin_cpus[index].slot->is_in_exec = true;
    } else if (may_unmap(number, first)) {
        pthread_mutex_lock(&plugin.lock);
        images_forget(first, second);
        pthread_mutex_unlock(&plugin.lock);
    } else if (number == calls->sigaction && plugin.counting == COUNTING_OFF && is_fault(first) &&
               installs_handler(second) && !atomic_flag_test_and_set(&has_asked_to_count)) {
        // From now on the program may go on after a fault in mid-block.
        qemu_plugin_reset(handle, start_counting);
    }
}

static void on_return(qemu_handle handle, unsigned index, int64_t number, int64_t result)
{
    (void)handle, (void)number, (void)result;
    struct spool_slot *slot = plugin_cpus[index].slot;
    if (slot)
        slot->is_in_exec = slot->is_between_blocks = false;
}

// This check spares every other callback its own.
static void on_cpu_start(qemu_handle handle, unsigned index)
{
    (void)handle;
    if (index >= TGT_MAX_LIVE_HARTS)
        plugin_give_up("more than 4096 threads run at once");
}

static void on_cpu_exit(qemu_handle handle, unsigned index)
{
    (void)handle;
    cpu_forget(index);
}

static void on_qemu_exit(qemu_handle handle, void *context)
{
    (void)handle, (void)context;
    cpus_save_counters();
}

static void register_callbacks(qemu_handle handle)
{
    qemu_plugin_register_vcpu_tb_trans_cb(handle, translate_block);
    qemu_plugin_register_vcpu_init_cb(handle, on_cpu_start);
    qemu_plugin_register_atexit_cb(handle, on_qemu_exit, NULL);
    if (plugin.is_system)
        return;
    qemu_plugin_register_vcpu_exit_cb(handle, on_cpu_exit);
    qemu_plugin_register_vcpu_syscall_cb(handle, on_call);
    qemu_plugin_register_vcpu_syscall_ret_cb(handle, on_return);
}

static void before_fork(void)
{
    pthread_mutex_lock(&plugin.lock);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&plugin.lock);
}

static void in_child(void)
{
    after_fork();
    plugin.parent = plugin.process;
    plugin.process = spool_next_process(plugin.spool);
    for (unsigned i = 0; i < TGT_MAX_LIVE_HARTS; i++)
        cpu_forget(i);
}

static bool starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

static struct spool *attach(int argc, char **argv)
{
    if (argc != 1 || !starts_with(argv[0], SPOOL_ARGUMENT))
        return NULL;
    struct spool *spool = shmat((int)strtol(argv[0] + strlen(SPOOL_ARGUMENT), NULL, 10), NULL, 0);
    return (intptr_t)spool != -1 && spool->size == sizeof *spool ? spool : NULL;
}

int qemu_plugin_install(qemu_handle handle, const struct qemu_facts *facts, int argc, char **argv)
{
    if (argc == 1 && strcmp(argv[0], PROBE_ARGUMENT) == 0)
        _exit(PROBE_STATUS);
    if (!(plugin.spool = attach(argc, argv))) {
        fputs("tracegloss: only the 'tracegloss run' of its own release can load this plugin\n",
              stderr);
        return 1;
    }
    plugin.settings = plugin.spool->settings;
    plugin.settings.is_serial =
        facts->is_system && (plugin.settings.is_serial || facts->max_cpus == 1);
    plugin.version = facts->version;
    plugin.is_system = facts->is_system;
    plugin.is_x86 = starts_with(facts->target, "x86_64") || starts_with(facts->target, "i386");
    plugin.may_be_thumb = starts_with(facts->target, "arm") || plugin.settings.starts_in_thumb;
    plugin.is_riscv = starts_with(facts->target, "riscv");
    plugin.has_wide_pointers = strstr(facts->target, "64") || starts_with(facts->target, "s390x");
    for (calls = calls_by_target; !starts_with(facts->target, calls->target);)
        calls++;
    plugin.process = plugin.parent = spool_next_process(plugin.spool);
    if (qemu_plugin_scoreboard_new)
        plugin.counters = qemu_plugin_scoreboard_new(sizeof(uint64_t));
    // Where handlers cannot be seen to be installed, there may be some.
    if (plugin.is_system || plugin.settings.is_precise || plugin.settings.records_accesses ||
        calls->sigaction < 0)
        plugin.counting = best_counting();
    // If `run` is killed, a guest that sleeps would never notice.
    prctl(PR_SET_PDEATHSIG, plugin.is_system ? SIGTERM : SIGKILL);
    if (!plugin.is_system)
        pthread_atfork(before_fork, after_fork, in_child);
    register_callbacks(handle);
    return 0;
}
