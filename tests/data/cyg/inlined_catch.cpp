// clang calls no exit hook while an exception passes.
#define INLINED extern "C" inline __attribute__((always_inline))
#define CALLED extern "C" __attribute__((noinline))

static volatile int sink;

CALLED void thrower()
{
    throw 1;
}
CALLED void other()
{
    sink = 1;
}
INLINED void recover()
{
    sink = 2;
}
INLINED void inlined_thrower()
{
    throw 2;
}

CALLED void recovers_inline()
{
    try {
        thrower();
    } catch (int) {
        recover();
    }
}

void (*volatile steps[])() = {thrower, other};

CALLED void calls_each()
{
    for (sink = 0; sink < 1;) {
        static int next;
        try {
            steps[next++]();
        } catch (int) {
        }
    }
}

CALLED void throws_inline()
{
    try {
        inlined_thrower();
    } catch (int) {
        other();
    }
}

int main(int count, char **)
{
    recovers_inline();
    calls_each();
    if (count > 1)
        throws_inline();
}
