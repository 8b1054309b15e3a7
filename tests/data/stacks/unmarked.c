// With "t" two threads, and with "f" two processes, make 300 and 200 calls. With "j", a function
// jumps into an outer call of itself. The parent of the two processes ends with a signal.
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa))

static volatile int sink;
static void *landing[5];

FUNCTION void leaf_a(void)
{
    sink++;
}

FUNCTION void leaf_b(void)
{
    sink--;
}

FUNCTION void *work_a(void *unused)
{
    for (int i = 0; i < 300; i++)
        leaf_a();
    return unused;
}

FUNCTION void *work_b(void *unused)
{
    for (int i = 0; i < 200; i++)
        leaf_b();
    return unused;
}

FUNCTION void on_signal(int number)
{
    sink = number;
}

// leaf_a is called under three frames of this function.
FUNCTION void descend(int depth)
{
    if (depth == 3 && __builtin_setjmp(landing)) {
        leaf_a();
        return;
    }
    if (depth == 6)
        __builtin_longjmp(landing, 1);
    descend(depth + 1);
    sink = depth;
}

int main(int count, char **words)
{
    pthread_t thread;
    if (count < 2 || words[1][0] == 'j') {
        descend(1);
    } else if (words[1][0] == 't') {
        pthread_create(&thread, NULL, work_b, NULL);
        work_a(NULL);
        pthread_join(thread, NULL);
    } else if (fork()) {
        work_a(NULL);
        wait(NULL);
        signal(SIGUSR1, on_signal);
        raise(SIGUSR1);
    } else {
        work_b(NULL);
        _exit(0);
    }
    return 0;
}
