// A scheduler for a Cortex-M3 that makes its tasks through the functions of a well-known kernel:
// FreeRTOS's, or with -DTHREADX or -DZEPHYR those. Tasks take turns, and the idle one sleeps.
//
// "left" and "right" share `worker`, which calls `step` 3 and 5 times. "sensor" calls `sample`
// 4 times. The idle task sleeps 6 times, and then ends the run.
#define FUNCTION __attribute__((noinline, used))
typedef void (*function)(unsigned);

enum { TASKS = 4, WORDS = 128 };
unsigned stacks[TASKS + 1][WORDS], *saved[TASKS + 1];
volatile unsigned sink, count, current = TASKS;
struct thread { function entry; unsigned parameter; } threads[TASKS];

#define YIELD() __asm__ volatile("svc 0" ::: "memory")

FUNCTION void step(void) { sink = 1; }
FUNCTION void sample(void) { sink = 2; }
FUNCTION void worker(unsigned rounds) { for (;;) { if (rounds) rounds--, step(); YIELD(); } }
FUNCTION void read_sensor(unsigned rounds) { for (;;) { if (rounds) rounds--, sample(); YIELD(); } }

FUNCTION void prvIdleTask(unsigned sleeps)
{
    for (; sleeps > 0; sleeps--) {
        __asm__ volatile("wfi");
        YIELD();
    }
    __asm__ volatile("movs r0, #0x18; ldr r1, =0x20026; bkpt 0xab");
}

FUNCTION unsigned *pxPortInitialiseStack(unsigned *top, function entry, unsigned parameter)
{
    top[-8] = parameter, top[-2] = (unsigned)entry & ~1U, top[-1] = 1 << 24;
    return top - 16;
}

static inline void add(function start, function entry, unsigned parameter)
{
    threads[count] = (struct thread){entry, parameter};
    saved[count] = pxPortInitialiseStack(stacks[count] + WORDS, start, parameter);
    count++;
}

#if defined THREADX
FUNCTION void _tx_thread_shell_entry(unsigned parameter) { threads[current].entry(parameter); sink = 3; }
FUNCTION void _tx_thread_create(void *thread, const char *name, function entry, unsigned input)
{
    sink = (unsigned)thread + (unsigned)name;
    add(_tx_thread_shell_entry, entry, input);
}
#define CREATE(name, entry, parameter) _tx_thread_create(&threads[count], name, entry, parameter)
#elif defined ZEPHYR
FUNCTION void z_thread_entry(unsigned parameter) { threads[current].entry(parameter); sink = 3; }
#define CREATE(name, entry, parameter) add(z_thread_entry, entry, parameter)
// As K_THREAD_DEFINE leaves them.
struct _static_thread_data { void *init_thread; function init_entry; unsigned init_p1; const char *init_name; }
    _k_thread_data_left = {threads, worker, 3, "left"}, _k_thread_data_right = {threads + 1, worker, 5, "right"},
    _k_thread_data_sensor = {threads + 2, read_sensor, 4, "sensor"};
#else
FUNCTION void xTaskCreate(function entry, const char *name, unsigned words, unsigned parameter)
{
    sink = (unsigned)name + words;
    add(entry, entry, parameter);
}
#define CREATE(name, entry, parameter) xTaskCreate(entry, name, WORDS, parameter)
#endif

FUNCTION unsigned *pick(unsigned *sp)
{
    saved[current] = sp;
    current = current == 0 ? TASKS - 1 : current - 1; // not in the order of creation
    return saved[current];
}

__attribute__((naked)) void on_yield(void)
{
    __asm__("mrs r0, psp; stmdb r0!, {r4-r11}; bl pick; ldmia r0!, {r4-r11}; msr psp, r0; mvn lr, #2");
#ifdef THREADX
    __asm__("mov r3, lr; bx r3"); // as ports for the Cortex-M0 do
#else
    __asm__("bx lr");
#endif
}

void on_tick(void) { sink = 4; }

void _start(void)
{
    CREATE("left", worker, 3);
    CREATE("right", worker, 5);
    CREATE("sensor", read_sensor, 4);
    CREATE(0, prvIdleTask, 6);
    __asm__ volatile("msr psp, %0" ::"r"(stacks[TASKS] + 32));
    *(volatile unsigned *)0xe000e014 = 20000; // SysTick
    *(volatile unsigned *)0xe000e010 = 7;
    YIELD();
}

__attribute__((section(".vectors"), used)) void *const vectors[16] = {
    stacks[TASKS] + WORDS, _start, [11] = on_yield, [15] = on_tick};
