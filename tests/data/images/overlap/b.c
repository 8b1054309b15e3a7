volatile int v;
__attribute__((noipa)) void b_one(void)
{
    v = 1;
}
__attribute__((noipa)) void b_two(void)
{
    v = 2;
}
__attribute__((noipa)) void b_three(void)
{
    v = 3;
}
__attribute__((noipa)) void b_four(void)
{
    v = 4;
}
void _start(void)
{
    b_one();
    b_two();
    b_three();
    b_four();
    __asm volatile("li a0,0; li a7,93; ecall");
}
