#include "kernel.h"

#define PAINT 0xa5a5a5a5

static struct task {
    uint32_t *sp;
    unsigned wakes_at;
} tasks[4], boot, *volatile current = &boot;

static unsigned task_count;
static volatile unsigned ticks;

void task_create(void (*function)(void), uint32_t *stack, unsigned bytes)
{
    for (unsigned i = 0; i < bytes / 4; i++)
        stack[i] = PAINT;
    tasks[task_count++].sp = port_first_context(stack + bytes / 4, function);
}

void kernel_start(void)
{
    port_start();
}

void sleep_until(unsigned tick)
{
    current->wakes_at = tick;
    port_yield();
}

unsigned stack_used(const uint32_t *stack, unsigned bytes)
{
    for (; *stack == PAINT; stack++)
        bytes -= 4;
    return bytes;
}

void kernel_tick(void)
{
    ticks++;
}

uint32_t *kernel_switch(uint32_t *sp)
{
    current->sp = sp;
    struct task *next = tasks;
    while (next->wakes_at > ticks)
        next++;
    current = next;
    return next->sp;
}
