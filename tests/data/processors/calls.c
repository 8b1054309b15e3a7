// Calls that are known by construction: leaf 30, twice 10, forward 10, fib 41, work 1.
#define KEPT __attribute__((noinline))

volatile int sink, rounds = 10, depth = 7;

KEPT int leaf(int x)
{
    sink = x;
    return x + 3;
}

KEPT int twice(int x)
{
    int a = leaf(x), b = leaf(a);
    sink = b;
    return a + b;
}

int (*volatile chosen)(int) = leaf;

KEPT int forward(int x)
{
    return chosen(x + 1);
}

KEPT int fib(int n)
{
    if (n < 2)
        return n;
    int a = fib(n - 1), b = fib(n - 2);
    sink = a;
    return a + b;
}

KEPT void work(void)
{
    for (int i = 0; i < rounds; i++)
        sink = twice(i) + forward(i);
    sink = fib(depth);
}

void _start(void)
{
    work();
#if defined __mips64
    __asm__ volatile("li $4, 0; li $2, 5058; syscall");
#elif defined __mips__
    __asm__ volatile("li $4, 0; li $2, 4001; syscall");
#else
    __asm__ volatile("li 3, 0; li 0, 1; sc");
#endif
}
