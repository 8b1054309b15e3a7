// The test knows the numbers of these lines.
volatile int sink;

static inline __attribute__((always_inline)) void note(int value)
{
    sink = value;
}

void never(void)
{
    sink = -1;
}

int main(int count, char **words)
{
    (void)words;
    for (int i = 0; i < 10; i++) {
        if (i % 5 == 0)
            note(i);
    }
    note(0);
    if (count > 1)
        never();
    return 0;
}

__asm__(".globl _start\n_start: lw a0, 0(sp)\n call main\n li a7, 93\n ecall");
