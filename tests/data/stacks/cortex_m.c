// A timer interrupts at every kind of instruction, and its handler chains into a second one.
#define KEEP __attribute__((noinline))
#define REGISTER(address) (*(volatile unsigned *)(address))

volatile unsigned sink;

KEEP void leaf(void)
{
    sink++;
}

KEEP void middle(void)
{
    leaf();
    leaf();
    sink++;
}

void (*volatile pointer)(void) = middle;

void on_tick(void)
{
    REGISTER(0xe000ed04) = 1 << 28; // ICSR: PendSV
}

void on_pend(void)
{
    leaf();
    sink++;
}

KEEP int main(void)
{
    pointer = middle;
    REGISTER(0xe000e014) = 37; // SysTick's period
    REGISTER(0xe000e010) = 7;
    for (int i = 0; i < 1000; i++) {
        middle();
        pointer();
    }
    REGISTER(0xe000e010) = 0;
    return 0;
}

void _start(void)
{
    sink = main();
    __asm__ volatile("movs r0, #0x18; ldr r1, =0x20026; bkpt 0xab"); // semihosting: exit
}

__attribute__((section(".vectors"), used)) void *const vectors[] = {
    (void *)0x20004000, _start, [14] = on_pend, on_tick};
