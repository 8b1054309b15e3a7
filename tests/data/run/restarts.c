// QEMU gives up a block at a store into it, as in `patch`, and at an atomic operation across cache
// lines once there has been a second thread, as in `split`. They have 6 and 5 instructions.
#include <pthread.h>

__asm__(".section .patched, \"awx\"; .balign 4096; .type patch, @function\n"
        "patch: nop; nop; movb $0x90, 1f(%rip); nop; 1: nop; ret; .size patch, . - patch\n"
        ".balign 4096; .text; .type split, @function\n"
        "split: nop; nop; lock incl 63(%rdi); nop; ret; .size split, . - split");

void patch(void), split(char *lines);
static _Alignas(64) char lines[128];

static void *nothing(void *argument) { return argument; }

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, 0, nothing, 0);
    pthread_join(thread, 0);
    for (int i = 0; i < 100; i++) {
        patch();
        split(lines);
    }
}
