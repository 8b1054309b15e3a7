// What the programs of known_calls.py are made of. All is in macros, so that a program's only
// functions are those that the generator knows of.
#ifdef __cplusplus
extern "C" {
#endif

#ifdef __clang__
#define FUNCTION __attribute__((noinline)) void
#else
#define FUNCTION __attribute__((noipa)) void
#endif

typedef long context[16];
typedef void (*volatile pointer)(int);

__attribute__((returns_twice)) int mark(context *);
__attribute__((noreturn)) void leap(context *);
void swap(context *, context *), by_hand(int, void (*)(int)), restorer(void);
long system_call(long, long, long, long, long number);

#if defined __x86_64__
enum { WRITE = 1, SIGACTION = 13, SETITIMER = 38, GETPID = 39, KILL = 62, EXIT = 231 };
#define ACTION(handler) {(long)handler, 0x44000000, (long)restorer} // SA_NODEFER, SA_RESTORER
#elif defined __thumb__
enum { WRITE = 4, SIGACTION = 174, SETITIMER = 104, GETPID = 20, KILL = 37, EXIT = 248 };
#define ACTION(handler) {(long)handler, 0x40000000}
#else
enum { WRITE = 64, SIGACTION = 134, SETITIMER = 103, GETPID = 172, KILL = 129, EXIT = 94 };
#define ACTION(handler) {(long)handler, 0x40000000}
#endif
enum { SIGUSR1 = 10, SIGALRM = 14, TASKS = 3, STACK_WORDS = 1 << 16 };

volatile int sink, budget, turn, ticks, task, signal_depth;
pointer signal_work;
long process;
const int task_after[] = {0, 1, 2, 0, 1}; // a remainder could take a call

// Of each task: its registers, its stack, and the places that a throw can go to.
context contexts[TASKS], catchers[TASKS][64];
long stacks[TASKS][STACK_WORDS] __attribute__((aligned(16)));
volatile int catcher_count[TASKS];

#define MAY_CALL (n > 0 && budget > 0 && (budget = budget - 1, 1))
#define SWITCH_TO(next) do { int old = task; task = (next); if (old != task) swap(&contexts[old], &contexts[task]); } while (0)
#define START_TASK(i, entry) (contexts[i][0] = (long)entry, contexts[i][1] = (long)&stacks[i][STACK_WORDS - 64] - RETURN_SLOT)
#ifdef __x86_64__
#define RETURN_SLOT 8
#define HANDLER __attribute__((force_align_arg_pointer)) FUNCTION // QEMU 7.2 does not align it
#else
#define RETURN_SLOT 0
#define HANDLER FUNCTION
#endif

#ifdef __cplusplus
// An exception cannot pass through assembly or a signal's handler.
#define SHIELDED(call) do { int count = catcher_count[task]; catcher_count[task] = 0; call; catcher_count[task] = count; } while (0)
#define TRY(call, caught) do { int count = catcher_count[task]; catcher_count[task] = count + 1; try { call; } catch (int) { caught; } catcher_count[task] = count; } while (0)
#define THROW(levels) if (catcher_count[task] > 0) throw 0
FUNCTION probe(int);
struct guard { __attribute__((always_inline)) ~guard() { probe(0); } };
#else
#define SHIELDED(call) call
#define TRY(call, caught) do { volatile int count = catcher_count[task]; catcher_count[task] = count + 1; if (!mark(&catchers[task][count])) { call; } else { caught; } catcher_count[task] = count; } while (0)
#define THROW(levels) if (catcher_count[task] >= (levels)) leap(&catchers[task][catcher_count[task] - (levels)])
#endif

#ifdef __cplusplus
}
#endif
