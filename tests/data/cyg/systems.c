// Programs whose calls are known by construction, and that a plain log of calls cannot tell.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    STACK_SIZE = 128 << 10,
    COROUTINES = 3,
    ROUNDS = 4,
};

static ucontext_t scheduler, contexts[COROUTINES];
static int running;

void leaf(void)
{
}

void work(int count)
{
    while (count--)
        leaf();
}

void large(void)
{
    volatile char bytes[40 << 10];
    bytes[0] = 0;
    leaf();
}

void give_way(void)
{
    swapcontext(&contexts[running], &scheduler);
}

void step(void)
{
    large();
    give_way();
}

void task(int a, int b, int c, int d, int e, int f, int g, int h)
{
    while (a + b + c + d + e + f + g + h == 36)
        step();
}

void resume(void)
{
    swapcontext(&scheduler, &contexts[running]);
}

void between(void)
{
}

// The stacks are adjacent, on the heap or on the thread's own stack.
void *schedule(void *is_local)
{
    char local[COROUTINES * STACK_SIZE];
    char *stacks = is_local ? local : malloc(sizeof local);
    for (int i = 0; i < COROUTINES; i++) {
        getcontext(&contexts[i]);
        contexts[i].uc_stack = (stack_t){.ss_sp = stacks + i * STACK_SIZE, .ss_size = STACK_SIZE};
        makecontext(&contexts[i], (void (*)(void))task, 8, 1, 2, 3, 4, 5, 6, 7, 8);
    }
    for (int i = 0; i < COROUTINES * ROUNDS; i++) {
        running = i % COROUTINES;
        resume();
        between();
    }
    return NULL;
}

void handler(int number)
{
    (void)number;
    large();
}

void use(const char *library, int count)
{
    void *handle = dlopen(library, RTLD_NOW);
    void (*run)(void) = (void (*)(void))dlsym(handle, "run");
    while (count--)
        run();
    dlclose(handle);
}

void *use_often(void *library)
{
    for (int i = 0; i < 100; i++)
        use(library, 3);
    return NULL;
}

int main(int argc, char **argv)
{
    const char *act = argv[argc - 1];
    pthread_t thread;
    if (strcmp(act, "heap") == 0 || strcmp(act, "local") == 0) {
        schedule(act[0] == 'l' ? argv : NULL);
    } else if (strcmp(act, "thread") == 0) {
        pthread_create(&thread, NULL, schedule, NULL);
        pthread_join(thread, NULL);
    } else if (strcmp(act, "signal") == 0) {
        sigaltstack(&(stack_t){.ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE}, NULL);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, 0);
        raise(SIGUSR1);
        large();
    } else if (strcmp(act, "raw-fork") == 0) {
        long child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
        work(20000);
        if (child == 0)
            _exit(0);
        wait(NULL);
    } else if (strcmp(act, "reload") == 0) {
        use("./alpha.so", 2);
        use("./beta.so", 5);
        use("./alpha.so", 1);
    } else if (strcmp(act, "fork-load") == 0) {
        pid_t child = fork();
        use(child ? "./alpha.so" : "./beta.so", child ? 10000 : 20000);
        wait(NULL);
    } else if (strcmp(act, "race-load") == 0) {
        pthread_create(&thread, NULL, use_often, "./alpha.so");
        use_often("./beta.so");
        pthread_join(thread, NULL);
    } else if (strcmp(act, "exec") == 0) {
        work(1);
        if (argc > 2)
            execv(argv[0], (argv[1] = argv[0], argv + 1));
    } else if (strcmp(act, "hold") == 0) {
        char byte;
        return write(STDOUT_FILENO, "\n", 1) != 1 || read(STDIN_FILENO, &byte, 1) < 0;
    } else {
        work(atoi(act));
    }
    return 0;
}
