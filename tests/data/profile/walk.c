// Walks random trees, and so keeps making new call paths. `descend` is inlined into every visitor,
// which puts its lines on the stack many times over.
typedef void visitor(int depth);

extern visitor *const visitors[4];
volatile long visits;
static unsigned state = 1;

static inline __attribute__((always_inline)) unsigned next_random(void)
{
    return (state = state * 1103515245 + 12345) >> 16;
}

static inline __attribute__((always_inline)) void descend(int depth)
{
    int children = depth < 3 ? 2 : depth < 9 ? next_random() % 3 : 0;
    while (children-- > 0)
        visitors[next_random() & 3](depth + 1);
}

// The compiler makes a clone of this, for a constant `step`.
static __attribute__((noinline)) void count(int step)
{
    visits += step;
}

void visit_if(int depth)
{
    descend(depth);
    count(1);
}

void visit_for(int depth)
{
    count(1);
    descend(depth);
}

// These two share a line.
// clang-format off
void visit_add(int depth) { descend(depth); visits++; } void visit_let(int depth) { visits += 2; descend(depth); }
// clang-format on

visitor *const visitors[4] = {visit_if, visit_for, visit_add, visit_let};

void _start(void)
{
    while (visits < 600)
        visitors[next_random() & 3](0);
    __asm__ volatile("mov $60, %eax; xor %edi, %edi; syscall");
}
