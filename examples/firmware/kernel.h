// A preemptive scheduler with fixed priorities, and what it needs from a processor.
#pragma once

#include <stdint.h>

// Tasks are made in order of priority, the highest first. The last one must never sleep.
void task_create(void (*function)(void), uint32_t *stack, unsigned bytes);
_Noreturn void kernel_start(void);
void sleep_until(unsigned tick);

// The high-water mark of a stack that was given to task_create, in bytes.
unsigned stack_used(const uint32_t *stack, unsigned bytes);

// For the port's handlers. kernel_switch takes the stack pointer of the task that was stopped, and
// returns that of the task to run.
void kernel_tick(void);
uint32_t *kernel_switch(uint32_t *sp);

// Each port has these.
uint32_t *port_first_context(uint32_t *top, void (*function)(void));
_Noreturn void port_start(void);
void port_yield(void);
void port_stop_timer(void);
void port_put(char c);
_Noreturn void port_exit(void);

// Stand-ins for real work, in assembly so that their length is known. filter and compress take
// 2n + 1 instructions. update takes 2n + 3, with interrupts off for 2n + 1.
void filter(unsigned n);
void compress(unsigned n);
void update(unsigned n);
