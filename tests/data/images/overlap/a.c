volatile int v;
__attribute__((noipa)) void a_work(void)
{
    for (int i = 0; i < 50; i++)
        v += i;
}
void _start(void)
{
    a_work();
    __asm volatile("li a0,0; li a7,93; ecall");
}
