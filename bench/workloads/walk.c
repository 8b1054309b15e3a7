// Walks random trees with eight kinds of node, as a compiler does. It has a few hundred
// instructions, and never runs out of new call paths. Freestanding, and endless.
typedef void visitor(int depth);

extern visitor *const visitors[8];
volatile long visits;
static unsigned long long state = 88172645463325252;

static inline __attribute__((always_inline)) unsigned next_random(void)
{
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state >> 32;
}

#define VISITOR(name)                                                                              \
    __attribute__((noipa)) void name(int depth)                                                    \
    {                                                                                              \
        int children = depth < 24 ? next_random() % 3 : 0;                                         \
        for (children += depth < 6 && !children; children > 0; children--)                         \
            visitors[next_random() & 7](depth + 1);                                                \
        visits++;                                                                                  \
    }

VISITOR(visit_if)
VISITOR(visit_for)
VISITOR(visit_call)
VISITOR(visit_add)
VISITOR(visit_block)
VISITOR(visit_index)
VISITOR(visit_cast)
VISITOR(visit_let)

visitor *const visitors[8] = {visit_if,    visit_for,   visit_call, visit_add,
                              visit_block, visit_index, visit_cast, visit_let};

void _start(void)
{
    for (;;)
        visitors[next_random() & 7](0);
}
