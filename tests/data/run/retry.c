// A call through a pointer that cannot be read, until the handler of the fault allows it.
#include <signal.h>
#include <sys/mman.h>

static void (*volatile *page)(void);
static volatile int sink;

__attribute__((noinline)) static void target(void)
{
    sink++;
}

static void allow(int signal)
{
    (void)signal;
    mprotect((void *)page, 4096, PROT_READ);
}

__attribute__((noinline)) static void caller(void)
{
    __asm__ volatile("sub $136, %%rsp; call *(%0); add $136, %%rsp"
                     :
                     : "r"(page)
                     : "rax", "memory");
}

int main(void)
{
    page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *page = target;
    signal(SIGSEGV, allow);
    for (int i = 0; i < 100; i++) {
        mprotect((void *)page, 4096, PROT_NONE);
        caller();
    }
    return 0;
}
