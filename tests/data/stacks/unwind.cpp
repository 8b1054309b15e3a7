#include <csetjmp>
#include <cstdlib>

#define KEEP extern "C" __attribute__((noipa))

static volatile int sink;
static std::jmp_buf landing;

KEEP void after_catch() { sink = 1; }
KEEP void after_jump() { sink = 2; }
KEEP void in_cleanup() { sink = 3; }

struct Guard {
    ~Guard() { in_cleanup(); }
};

KEEP void thrower(int depth)
{
    if (depth == 0)
        throw 1;
    thrower(depth - 1);
    sink = 4;
}

KEEP void guarded()
{
    Guard guard;
    thrower(3);
}

KEEP void catcher()
{
    try {
        guarded();
    } catch (int) {
        after_catch();
    }
    sink = 5;
}

KEEP void jumper(int depth)
{
    if (depth == 0)
        std::longjmp(landing, 1);
    jumper(depth - 1);
    sink = 6;
}

KEEP void setter()
{
    if (setjmp(landing))
        after_jump();
    else
        jumper(3);
    sink = 7;
}

KEEP int compare(const void *, const void *) { return 0; }

int main()
{
    int pair[2] = {};
    for (int i = 0; i < 5; i++) {
        catcher();
        setter();
        std::qsort(pair, 2, sizeof *pair, compare);
    }
}
