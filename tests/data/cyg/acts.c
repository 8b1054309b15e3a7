/* Does what its first argument names, N times where that applies. Compiled by the tests. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define IS(name) (strcmp(argv[1], name) == 0)

/* Present if the recorder is linked in. */
void cygprofile_enable(void) __attribute__((weak));

static int n;
static volatile int ticks, leaves, leaps;
static sigjmp_buf escape;

void leaf(void) { leaves++; }
void work(void) { for (int i = 0; i < n; i++) leaf(); }
__attribute__((weak)) void weakling(void) { leaf(); }
void *worker(void *unused) { work(); return unused; }
void *lingerer(void *barrier) { work(); pthread_barrier_wait(barrier); for (;;) pause(); }
void farewell(void) { leaf(); }
void nap(void) { usleep(30000); }
void dive(int depth) { if (depth) dive(depth - 1); else siglongjmp(escape, 1); }
int bottomless(int depth) { volatile char frame[200] = {1}; return depth < 0 ? 0 : bottomless(depth + 1) + frame[0]; }
void tick(int number) { (void)number; ticks++; if (leaps) siglongjmp(escape, 1); }

__attribute__((no_instrument_function)) static void set_timer(int microseconds)
{
    signal(SIGALRM, microseconds ? tick : SIG_IGN);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, leaps ? 0 : microseconds}, {0, microseconds}}, NULL);
}

int main(int argc, char **argv)
{
    n = argc > 2 ? atoi(argv[2]) : 1;
    if (cygprofile_enable)
        cygprofile_enable();
    errno = EDOM;
    work();
    if (errno != EDOM)
        return 99;
    pthread_t threads[600];
    pthread_barrier_t barrier;
    if (IS("weak")) weakling();
    if (IS("nap")) nap();
    if (IS("jump") && !sigsetjmp(escape, 1)) dive(3);
    if (IS("jump")) weakling();
    if (IS("threads")) {
        for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, worker, NULL);
        for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    }
    if (IS("crowd")) {
        pthread_barrier_init(&barrier, NULL, 601);
        for (int i = 0; i < 600; i++) pthread_create(&threads[i], NULL, lingerer, &barrier);
        pthread_barrier_wait(&barrier);
    }
    if (IS("fork")) {
        if (fork() == 0) { work(); _exit(0); }
        wait(NULL);
        work();
    }
    if (IS("timer")) {
        for (set_timer(100); ticks < 15;) leaf();
        set_timer(0);
        printf("%d %d\n", leaves, ticks);
    }
    if (IS("leaps")) {
        leaps = 1;
        sigsetjmp(escape, 1);
        if (ticks < 15)
            for (set_timer(50);;) leaf();
        weakling();
    }
    if (IS("daemon")) {
        for (int i = 3; i < 1024; i++) close(i);
        for (int i = 3; i < 256; i++) open("own", O_WRONLY | O_CREAT, 0666);
        work();
    }
    if (IS("plugin")) ((void (*)(void))dlsym(dlopen("./plugin.so", RTLD_NOW), "plugged"))();
    if (IS("wait")) { puts("ready"); fflush(stdout); pause(); }
    if (IS("exit")) { atexit(farewell); exit(7); }
    if (IS("_exit")) _exit(8);
    if (IS("exec")) execl(argv[0], argv[0], "weak", NULL);
    if (IS("abort")) abort();
    if (IS("segv")) *(volatile int *)8 = 0;
    if (IS("overflow")) bottomless(0);
    if (IS("term")) raise(SIGTERM);
    if (IS("kill")) raise(SIGKILL);
    return 0;
}
