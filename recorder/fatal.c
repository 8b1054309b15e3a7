#include "fatal.h"

#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>

enum {
    STACK_SIZE = 256 << 10
};

static void (*before_death)(void);
static _Thread_local void *signal_stack;

// The signal stays blocked until the return, so a core dump shows where it first arrived.
static void die(int number)
{
    before_death();
    signal(number, SIG_DFL);
    raise(number);
}

void tracegloss_catch_fatal_signals(void (*last_word)(void))
{
    static const int fatal[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGTRAP,  SIGABRT, SIGBUS,
                                SIGFPE,  SIGUSR1, SIGSEGV, SIGUSR2, SIGPIPE,  SIGALRM, SIGTERM,
                                SIGXCPU, SIGXFSZ, SIGPROF, SIGSYS,  SIGVTALRM};
    before_death = last_word;
    struct sigaction action = {.sa_handler = die, .sa_flags = SA_ONSTACK};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++) {
        struct sigaction present;
        if (sigaction(fatal[i], NULL, &present) == 0 && present.sa_handler == SIG_DFL)
            sigaction(fatal[i], &action, NULL);
    }
}

void tracegloss_add_signal_stack(void)
{
    stack_t stack;
    if (signal_stack || sigaltstack(NULL, &stack) != 0 || !(stack.ss_flags & SS_DISABLE))
        return;
    void *memory =
        mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return;
    signal_stack = memory;
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = STACK_SIZE}, NULL);
}

void tracegloss_remove_signal_stack(void)
{
    stack_t stack;
    if (!signal_stack || sigaltstack(NULL, &stack) != 0)
        return;
    if (stack.ss_sp != signal_stack || sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0)
        munmap(signal_stack, STACK_SIZE);
    signal_stack = NULL;
}
