#define KEEP __attribute__((noinline))

volatile unsigned sink;

KEEP void leaf(void)
{
    sink++;
}

KEEP void fib(unsigned n) // fib(10) makes 177 calls, 89 of which call leaf
{
    if (n < 2) {
        leaf();
    } else {
        fib(n - 1);
        fib(n - 2);
    }
    sink++;
}

KEEP void pong(unsigned n);

KEEP void ping(unsigned n)
{
    sink++;
    if (n)
        pong(n - 1);
}

KEEP void pong(unsigned n)
{
    sink--;
    if (n)
        ping(n - 1);
}

KEEP void pointed(void)
{
    sink += 3;
}

void (*volatile pointer)(void) = pointed;

KEEP void choose(unsigned n)
{
    switch (n) {
    case 0:
        sink ^= 5;
        break;
    case 1:
        sink |= 9;
        break;
    case 2:
        pointer();
        break;
    case 3:
        sink <<= 1;
        break;
    case 4:
        sink &= 77;
        break;
    case 5:
        sink >>= 2;
        break;
    }
    sink++;
}

volatile unsigned ten = 10, six = 6, thousand = 1000;

KEEP int main(void)
{
    fib(ten);
    ping(thousand);
    for (unsigned round = 0; round < ten; round++) {
        for (unsigned n = 0; n < six; n++)
            choose(n);
    }
    return 0;
}

void _start(void)
{
    sink = main();
#if defined(__riscv)
    __asm__ volatile("li a0, 0; li a7, 93; ecall");
#elif defined(__aarch64__)
    __asm__ volatile("mov x0, #0; mov x8, #93; svc #0");
#elif defined(__arm__)
    __asm__ volatile("movs r0, #0; movs r7, #1; svc #0");
#elif defined(__i386__)
    __asm__ volatile("xor %ebx, %ebx; mov $1, %eax; int $0x80");
#else
    __asm__ volatile("xor %edi, %edi; mov $60, %eax; syscall");
#endif
}
