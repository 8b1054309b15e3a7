#include "stacks.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_STACKS = 1 << 14, // a full table is emptied
    // Bytes between the frames of one guessed stack: more than the kernel pushes for a signal, and
    // less than lies between the tops of two stacks.
    REACH = 8 << 10,
};

struct stack {
    uintptr_t low, high;
    uint32_t number;
    bool is_guess, is_for_signals;
};

static _Thread_local struct {
    uintptr_t own_low, own_high; // as far as known; the others may lie inside, as local arrays
    bool has_read_maps;
    struct stack *items; // in order and apart
    size_t count;
    uint32_t latest_number;
} stacks;

static size_t first_ending_above(uintptr_t address)
{
    size_t low = 0;
    for (size_t high = stacks.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (stacks.items[middle].high <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Leaves `room` entries in place of those from `first` up to `end`.
static void replace_entries(size_t first, size_t end, size_t room)
{
    memmove(&stacks.items[first + room], &stacks.items[end],
            (stacks.count - end) * sizeof *stacks.items);
    stacks.count += room - (end - first);
}

// `above` is the first stack above the frame.
static bool find_in_own(uintptr_t frame, size_t above, struct stack_span *span)
{
    if (frame >= stacks.own_high || frame + REACH < stacks.own_low)
        return false;
    stacks.own_low = MIN(stacks.own_low, frame);
    // A local array below this frame belonged to a function that has returned.
    size_t first = above;
    while (first > 0 && stacks.items[first - 1].low >= stacks.own_low)
        first--;
    if (first < above)
        replace_entries(first, above, 0);
    uintptr_t low = MAX(stacks.own_low, first > 0 ? stacks.items[first - 1].high : 0);
    uintptr_t high =
        MIN(stacks.own_high, first < stacks.count ? stacks.items[first].low : UINTPTR_MAX);
    *span = (struct stack_span){low, high - low, 0};
    return true;
}

static struct stack *grow_nearest_guess(uintptr_t frame, size_t above)
{
    struct stack *items = stacks.items;
    uintptr_t up =
        above < stacks.count && items[above].is_guess ? items[above].low - frame : UINTPTR_MAX;
    uintptr_t down =
        above > 0 && items[above - 1].is_guess ? frame - items[above - 1].high : UINTPTR_MAX;
    if (MIN(up, down) > REACH)
        return NULL;
    struct stack *stack = &items[up <= down ? above : above - 1];
    stack->low = MIN(stack->low, frame);
    stack->high = MAX(stack->high, frame + 1);
    return stack;
}

bool tracegloss_stack_find(uintptr_t frame, struct stack_span *span)
{
    size_t index = first_ending_above(frame);
    const struct stack *stack;
    if (index < stacks.count && stacks.items[index].low <= frame)
        stack = &stacks.items[index];
    else if (find_in_own(frame, index, span))
        return true;
    else if (!(stack = grow_nearest_guess(frame, index)))
        return false;
    *span = (struct stack_span){stack->low, stack->high - stack->low,
                                stack->is_for_signals ? span->number : stack->number};
    return true;
}

// It replaces those that it overlaps.
static void insert(struct stack stack)
{
    if (!stacks.items) {
        void *memory = mmap(NULL, MAX_STACKS * sizeof stack, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED)
            return;
        stacks.items = memory;
    }
    if (stacks.count == MAX_STACKS)
        stacks.count = 0;
    size_t first = first_ending_above(stack.low), end = first;
    while (end < stacks.count && stacks.items[end].low < stack.high)
        end++;
    replace_entries(first, end, 1);
    stack.number = ++stacks.latest_number;
    stacks.items[first] = stack;
}

void tracegloss_stack_add(uintptr_t low, size_t size)
{
    if (low + size > low)
        insert((struct stack){low, low + size});
}

// The kernel puts its random bytes at the top of the first thread's stack, and the C library puts
// thread-local variables at the top of every other.
static uintptr_t top_of_own_stack(void)
{
    return syscall(SYS_gettid) == getpid() ? getauxval(AT_RANDOM) : (uintptr_t)&stacks;
}

// The thread's stack is the mapping that holds its top. The first thread's grows down into the gap
// before it, while other mappings may grow up into that; each is given half.
static void read_own_bounds(void)
{
    int file = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    char bytes[512];
    uintptr_t bounds[2] = {0}, previous_end = 0; // a line begins with "START-END "
    size_t field = 0;
    for (ssize_t got;
         previous_end < stacks.own_high && (got = read(file, bytes, sizeof bytes)) > 0;) {
        for (const char *c = bytes; c < bytes + got; c++) {
            if (*c == '\n') {
                if (bounds[0] < stacks.own_high && stacks.own_high <= bounds[1])
                    stacks.own_low = bounds[0] - (bounds[0] - previous_end) / 2;
                previous_end = bounds[1];
                bounds[0] = bounds[1] = field = 0;
            } else if (field < 2 && (*c == '-' || *c == ' ')) {
                field++;
            } else if (field < 2) {
                bounds[field] =
                    bounds[field] << 4 | (uintptr_t)(*c <= '9' ? *c - '0' : *c - 'a' + 10);
            }
        }
    }
    close(file);
}

void tracegloss_stack_learn(uintptr_t frame, struct stack_span *span)
{
    if (!stacks.own_high)
        stacks.own_low = stacks.own_high = top_of_own_stack();
    if (tracegloss_stack_find(frame, span))
        return;
    if (!stacks.has_read_maps) {
        stacks.has_read_maps = true;
        read_own_bounds();
        if (tracegloss_stack_find(frame, span))
            return;
    }
    stack_t signals;
    if (sigaltstack(NULL, &signals) == 0 && (signals.ss_flags & SS_ONSTACK)) {
        uintptr_t low = (uintptr_t)signals.ss_sp;
        insert((struct stack){low, low + signals.ss_size, .is_for_signals = true});
    } else {
        insert((struct stack){frame, frame + 1, .is_guess = true});
    }
    tracegloss_stack_find(frame, span);
}

void tracegloss_stacks_free(void)
{
    if (stacks.items)
        munmap(stacks.items, MAX_STACKS * sizeof *stacks.items);
    stacks.items = NULL;
    stacks.count = 0;
}
