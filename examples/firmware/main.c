// Three periodic tasks and an idle one. README.md lists the figures that follow from this code.
#include "kernel.h"

#ifndef TICKS
#define TICKS 12
#endif

#define NOINLINE __attribute__((noinline))

_Alignas(16) uint32_t sensor_stack[64], control_stack[64], logger_stack[128], idle_stack[48];
unsigned errors, *volatile error_counter = &errors;

static void print(const char *text)
{
    while (*text)
        port_put(*text++);
}

static NOINLINE void print_mark(const char *name, const uint32_t *stack, unsigned bytes)
{
    unsigned used = stack_used(stack, bytes);
    print(name);
    port_put(' ');
    for (unsigned place = used < 100 ? 10 : 100; place > 0; place /= 10)
        port_put('0' + used / place % 10);
    port_put('\n');
}

static NOINLINE void finish(void)
{
    port_stop_timer();
    print_mark("sensor", sensor_stack, sizeof sensor_stack);
    print_mark("control", control_stack, sizeof control_stack);
    print_mark("logger", logger_stack, sizeof logger_stack);
    print_mark("idle", idle_stack, sizeof idle_stack);
    port_exit();
}

void sensor(void)
{
    for (unsigned tick = 1;; tick++) {
        sleep_until(tick);
        filter(20 + 80 * (tick == 6));
#ifdef BAD_POINTER
        if (tick == 5)
            error_counter = (unsigned *)0xf0000000;
#endif
    }
}

void control(void)
{
    for (unsigned tick = 3;; tick += 3) {
        sleep_until(tick);
        update(150);
        ++*error_counter;
    }
}

NOINLINE void clear(volatile uint32_t *words, unsigned count)
{
    while (count > 0)
        words[--count] = 0;
}

NOINLINE void write_header(void)
{
    volatile uint32_t header[2];
#ifdef SMASH
    clear(header, 4);
#else
    clear(header, 2);
#endif
}

// compress outlasts a tick, so the task is preempted where its stack is deepest.
NOINLINE void write_record(unsigned depth)
{
    volatile uint32_t fields[4];
    fields[0] = depth;
    if (depth > 0)
        write_record(depth - 1);
    else
        compress(600);
    fields[1] = fields[0];
}

void logger(void)
{
    for (unsigned tick = 1; tick < TICKS; tick += 3) {
        sleep_until(tick);
        write_header();
        write_record(3);
    }
    sleep_until(TICKS);
    finish();
}

void idle(void)
{
    for (;;) {
#ifdef IDLE_SLEEPS
        __asm__ volatile("wfi");
#endif
    }
}

int main(void)
{
    task_create(sensor, sensor_stack, sizeof sensor_stack);
    task_create(control, control_stack, sizeof control_stack);
    task_create(logger, logger_stack, sizeof logger_stack);
    task_create(idle, idle_stack, sizeof idle_stack);
    kernel_start();
}
