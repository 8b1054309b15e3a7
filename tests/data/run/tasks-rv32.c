// RV32 firmware for QEMU's "virt". A timer switches between two tasks that share their code. Task 0
// calls job_a 4 times and task 1 calls job_b 12 times; each job faults once in mid-block, and
// reads a device. A second hart, if there is one, calls helper 50 times.
#define APART __attribute__((noipa))
#define DEVICE(address) (*(volatile unsigned *)(address))
#define TIME DEVICE(0x200bff8)
#define ALARM DEVICE(0x2004000)

unsigned stacks[4][256], *saved[3], current = 2;
volatile unsigned sink, done[2];

APART unsigned crunch(unsigned sum, int rounds)
{
    while (rounds--)
        sum = sum * 33 + (sum >> 3);
    return sum;
}

APART void stumble(void)
{
    sink = TIME;
    __asm__ volatile(".option push; .option norvc; lw zero, 0(zero); .option pop" ::: "memory");
    sink = 2;
}

APART unsigned shared(int rounds) { return stumble(), crunch(rounds, rounds) + 1; }
APART unsigned job_a(void) { return shared(300) + 1; }
APART unsigned job_b(void) { return shared(100) + 1; }
APART void helper(void) { sink = 3; }

APART void worker(int task)
{
    for (int i = 0; i < (task ? 12 : 4); i++)
        sink = task ? job_b() : job_a();
    done[task] = 1;
    while (!done[!task])
        __asm__ volatile("wfi");
    DEVICE(0x100000) = 0x5555;
    for (;;)
        ;
}

// A frame has the PC in word 0, and register n in word n.
APART unsigned *pick(unsigned *frame, int cause)
{
    if (cause >= 0)
        return frame[0] += 4, frame;
    ALARM = TIME + 30;
    saved[current] = frame;
    return saved[current = current == 0];
}

#define EACH(what) ".irp n, 1,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19\n" what "\n.endr\n"

__attribute__((naked, aligned(4))) void trap(void)
{
    __asm__("addi sp, sp, -80\n" EACH("sw x\\n, 4 * \\n(sp)")
            "csrr t0, mepc; sw t0, 0(sp); mv a0, sp; csrr a1, mcause; call pick; mv sp, a0\n"
            "lw t0, 0(sp); csrw mepc, t0\n" EACH("lw x\\n, 4 * \\n(sp)")
            "addi sp, sp, 80; mret");
}

APART void boot(int hart)
{
    for (int i = 0; hart && i < 50; i++)
        helper();
    while (hart)
        __asm__ volatile("wfi");
    for (int task = 0; task < 2; task++) {
        saved[task] = &stacks[2 + task][256 - 20];
        saved[task][0] = (unsigned)worker;
        saved[task][10] = task;
    }
    DEVICE(0x2004004) = 0;
    ALARM = TIME + 30;
    __asm__ volatile("csrw mtvec, %0; csrw mie, %1; csrsi mstatus, 8" ::"r"(trap), "r"(128));
    for (;;)
        __asm__ volatile("wfi");
}

__attribute__((naked, section(".text.startup"))) void _start(void)
{
    __asm__("la sp, stacks + 1024; slli t0, a0, 10; add sp, sp, t0; call boot");
}
