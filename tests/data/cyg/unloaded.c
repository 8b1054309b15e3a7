// Built twice, with WORK as two names, so that both libraries have their code at one offset.
void WORK(void)
{
}

void run(void)
{
    WORK();
}
