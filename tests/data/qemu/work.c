// Firmware for five machines that writes to a device, sleeps until timer interrupts, and faults in
// the middle of a block. `put` and `touch` run a known number of times, wherever the interrupts fall.
#include <stdint.h>

#define DEVICE(type, address) (*(volatile type *)(address))
#define KEPT __attribute__((noinline, used))

enum {
    ROUNDS = 10,
    FAULTS = 3
};

volatile unsigned ticks, sum;

#if defined(__riscv)
#define UART 0x10000000
#define HOLE 0
#define TOUCH "addi t0, %0, 1; .option push; .option norvc; lw t0, 0(%0); .option pop; addi t0, t0, 1"
#define SCRATCH "t0"
__asm__(".section .start, \"ax\"; .globl _start; _start: li sp, 0x40008000; slli sp, sp, 1; j main");

static void start_timer(void)
{
    DEVICE(uint32_t, 0x2004000) = DEVICE(uint32_t, 0x200bff8) + 300;
}

__attribute__((interrupt, aligned(4))) void handler(void)
{
    long cause, pc;
    __asm__ volatile("csrr %0, mcause; csrr %1, mepc" : "=r"(cause), "=r"(pc));
    if (cause < 0) {
        DEVICE(uint32_t, 0x2004000) = UINT32_MAX;
        ticks++;
    } else {
        __asm__ volatile("csrw mepc, %0" ::"r"(pc + 4));
    }
}

static void set_up(void)
{
    DEVICE(uint32_t, 0x2004000) = UINT32_MAX;
    __asm__ volatile("csrw mtvec, %0; csrs mie, %1" ::"r"(handler), "r"(0x80));
}

#define WAIT "wfi; nop; csrsi mstatus, 8; nop; csrci mstatus, 8"
#define QUIT() (DEVICE(uint32_t, 0x100000) = 0x5555)

#elif defined(__thumb__)
#define UART 0x40004000
#define HOLE 0xf0000000
#define TOUCH "add r3, %0, #1; ldr.w r3, [%0]; add r3, r3, #1"
#define SCRATCH "r3"
__asm__(".section .start, \"ax\"; .word 0x20010000, main, 0, fault; .fill 11, 4, 0; .word handler\n"
        ".globl _start; _start: .thumb_func\n"
        "fault: ldr r0, [sp, #24]; adds r0, #4; str r0, [sp, #24]; bx lr");

static void start_timer(void)
{
    DEVICE(uint32_t, 0xe000e014) = 5000;
    DEVICE(uint32_t, 0xe000e010) = 7;
}

KEPT void handler(void)
{
    DEVICE(uint32_t, 0xe000e010) = 0;
    DEVICE(uint32_t, 0xe000ed04) = 1 << 25;
    ticks++;
}

#define set_up()
#define WAIT "cpsie i; nop"
#define QUIT() __asm__ volatile("movs r0, #0x18; ldr r1, =0x20026; bkpt 0xab")

#elif defined(__aarch64__)
#define UART 0x09000000
#define HOLE 0x7000000000000000
#define TOUCH "add x9, %0, #1; ldr w9, [%0]; add x9, x9, #1"
#define SCRATCH "x9"
__asm__(".section .start, \"ax\"; .globl _start\n"
        "_start: adr x0, _start; msr vbar_el1, x0; add sp, x0, #0x100000; b main\n"
        ".org 0x200; mrs x9, elr_el1; add x9, x9, #4; msr elr_el1, x9; eret\n"
        ".org 0x280; msr cntv_ctl_el0, xzr; adr x16, ticks; ldr w17, [x16]; add w17, w17, #1\n"
        "str w17, [x16]; eret");

static void start_timer(void)
{
    __asm__ volatile("msr cntv_tval_el0, %0; msr cntv_ctl_el0, %1" ::"r"(2000L), "r"(1L));
}

static void set_up(void)
{
    DEVICE(uint32_t, 0x08000000) = DEVICE(uint32_t, 0x08010000) = 1;
    DEVICE(uint32_t, 0x08000100) = 1 << 27;
    DEVICE(uint32_t, 0x08010004) = 0xff;
}

#define WAIT "wfi; nop; msr daifclr, #2; isb; msr daifset, #2"
#define QUIT() __asm__ volatile("mov x0, #0x84000000; add x0, x0, #8; hvc #0")

#else
#define UART 0xfee00080 // the interrupt controller's task priority, which takes any low value
#define HOLE 0
#define TOUCH "lea 1(%0), %%eax; .byte 0x66, 0x66; div %0; inc %%eax"
#define SCRATCH "eax"
__asm__(".section .start, \"ax\"; .long 0x1badb002, 0, -0x1badb002; .globl _start\n"
        "_start: mov $0x200000, %esp; jmp main\n"
        "fault: addl $4, (%esp); iret\n"
        "handler: incl ticks; movl $0, 0xfee000b0; iret");
extern char fault[], handler[];
static uint64_t gates[65];

static void start_timer(void)
{
    DEVICE(uint32_t, 0xfee00380) = 20000;
}

static uint64_t gate(const char *code)
{
    uint32_t address = (uint32_t)code;
    return (address & 0xffff) | 8 << 16 | (uint64_t)((address & 0xffff0000) | 0x8e00) << 32;
}

static void set_up(void)
{
    gates[0] = gate(fault);
    gates[64] = gate(handler);
    uint64_t table = (sizeof gates - 1) | (uint64_t)(uint32_t)gates << 16;
    __asm__ volatile("lidt %0" ::"m"(table));
    DEVICE(uint32_t, 0xfee000f0) = 0x1ff;
    DEVICE(uint32_t, 0xfee00350) = 1 << 16;
    DEVICE(uint32_t, 0xfee00320) = 64;
}

#define WAIT "sti; hlt; cli"
#define QUIT() __asm__ volatile("outb %al, $0xf4")
#endif

KEPT void put(unsigned value)
{
    sum += value;
    DEVICE(uint32_t, UART) = value;
    sum ^= 5;
}

KEPT void touch(uintptr_t address)
{
#if defined(__i386__)
    __asm__ volatile(TOUCH ::"c"(address) : SCRATCH, "edx");
#else
    __asm__ volatile(TOUCH ::"r"(address) : SCRATCH);
#endif
}

KEPT void wait_for(unsigned tick)
{
    while (ticks < tick)
        __asm__ volatile(WAIT);
}

KEPT void quit(void)
{
    QUIT();
    for (;;)
        continue;
}

int main(void)
{
    set_up();
    for (unsigned i = 1; i <= ROUNDS; i++) {
        start_timer();
        put(i);
        wait_for(i);
    }
    for (unsigned i = 0; i < FAULTS; i++)
        touch(HOLE);
    quit();
}
