// A recursion that ends only when the stack overflows.
volatile int depth;

static int next(int level)
{
    return depth = level + 1;
}

static int descend(int level)
{
    return next(level) < 0 ? 0 : descend(level + 1) + 1;
}

int main(void)
{
    return descend(0);
}
