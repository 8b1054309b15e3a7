// A Linux program that ends in many ways. The first argument chooses one; each calls `step` a known
// number of times.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noipa))

volatile unsigned steps, *volatile nowhere;

APART void step(void) { steps++; }

APART void *work(void *count)
{
    for (long i = 0; i < (long)count; i++)
        step();
    return NULL;
}

// One block, which faults in its middle.
APART void poke(volatile unsigned *place)
{
    steps = 1;
    *place = 2;
    steps = 3;
    steps = 4;
}

static void *page;

static void unprotect(int signal) { mprotect(page, 4096, PROT_READ | PROT_WRITE); }

#ifdef __x86_64__
// `straddle` has five instructions, and the third crosses a page. `fill` repeats a store 7 times.
void straddle(void), fill(char *bytes);
__asm__(".text; .balign 4096; .skip 4091\n"
        ".type straddle, @function; straddle: nop; nop; movabs $1, %rax; nop; ret\n"
        ".size straddle, . - straddle\n"
        ".type fill, @function; fill: mov $7, %ecx; rep stosb; ret\n"
        ".size fill, . - fill\n");
#endif

int main(int argc, char **argv)
{
#define IS(mode) (strcmp(argv[1], mode) == 0)
    work((void *)1000);
    if (IS("echo")) {
        printf("%s %c\n", argv[0], getchar());
        fputs("to stderr\n", stderr);
        return 7;
    } else if (IS("crash")) {
        poke(nowhere);
    } else if (IS("poke")) {
        poke(&steps);
    } else if (IS("abort")) {
        abort();
    } else if (IS("kill")) {
        raise(SIGKILL);
    } else if (IS("close")) {
        closefrom(0);
        work((void *)500);
    } else if (IS("exec")) {
        execl("/no/such/program", "none", NULL);
        work((void *)500);
        execl("/bin/sh", "sh", "-c", "exit 5", NULL);
    } else if (IS("fork")) {
        // One child is killed, and one does its work after the parent has gone.
        int ends[2];
        if (pipe(ends) != 0 || fork() == 0)
            work((void *)200), raise(SIGKILL);
        wait(NULL);
        if (fork() == 0 && close(ends[1]) == 0 && read(ends[0], &argc, 1) == 0)
            usleep(50000), work((void *)30);
    } else if (IS("threads")) {
        for (int round = 0; round < 2; round++) {
            pthread_t threads[3];
            for (long i = 0; i < 3; i++)
                pthread_create(&threads[i], NULL, work, (void *)(20000 * (i + 1)));
            for (int i = 0; i < 3; i++)
                pthread_join(threads[i], NULL);
        }
    } else if (IS("wait")) {
        puts("ready");
        fflush(stdout);
        for (;;)
            pause();
    } else if (IS("noise")) {
        for (;;)
            if (rand() & 64)
                step();
    } else if (IS("recover")) {
        signal(SIGSEGV, unprotect);
        for (int i = 0; i < 10; i++)
            poke(page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    } else if (IS("plugins")) {
        for (int i = 2; i < argc; i++) {
            void *library = dlopen(argv[i], RTLD_NOW);
            ((void (*)(void))dlsym(library, "entry"))();
            dlclose(library);
        }
#ifdef __x86_64__
    } else if (IS("x86")) {
        for (int i = 0; i < 10; i++)
            straddle(), fill((char[7]){0});
#endif
    }
    return 0;
}
