// The two functions that -finstrument-functions calls. The usual call reads the counter and stores
// three words in the thread's ring; all else is left to record_slowly.
#include "hooks.h"

#include "control.h"
#include "fatal.h"
#include "images.h"
#include "stacks.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HOOK __attribute__((visibility("default"), no_instrument_function))

HOOK void __cyg_profile_func_enter(void *function, void *site);
HOOK void __cyg_profile_func_exit(void *function, void *site);

enum {
    PATIENCE = 2000000 // nanoseconds
};

static _Thread_local struct {
    // The frame of a hook that is storing, or 0. A signal handler that finds one must keep off the
    // ring, and writes its lines at once.
    volatile uintptr_t busy_frame;
    int log; // which the rest belongs to; 0 before the first call
    bool has_counter, is_watched;
    bool has_ended; // later destructors may still call the hooks
    bool is_forked; // and has not joined the log since
    struct ring *ring;
    uint64_t limit;                   // of the ring's `stored`, as last seen
    const struct listed_image *image; // that of the latest function
    struct stack_span stack;          // likewise
    struct thread_history history;    // while there is no ring to hold it
} thread;

static pthread_key_t thread_key;

// In a section. Afterwards the thread's history is up to date in both places.
static void write_own_ring(struct turn turn)
{
    if (thread.ring && thread.log == turn.log) {
        tracegloss_spool_write_ring(turn.writer, thread.ring);
        thread.history = thread.ring->history;
    }
}

static void end_thread(void *unused)
{
    (void)unused;
    struct section section;
    if (!thread.log || !tracegloss_section_begin(&section))
        return;
    struct turn turn = tracegloss_turn_begin();
    write_own_ring(turn);
    if (thread.ring && thread.log == turn.log)
        thread.ring->process = 0;
    tracegloss_turn_end(turn);
    thread.ring = NULL;
    thread.has_ended = true;
    tracegloss_remove_signal_stack();
    tracegloss_stacks_free();
    tracegloss_section_end(&section);
}

static __attribute__((destructor)) void end_process(void)
{
    end_thread(NULL);
    tracegloss_flush();
}

// So the calls that led to the fork come before the child's, which go on from their depth.
static void prepare_fork(void)
{
    struct section section;
    if (!thread.ring || !tracegloss_section_begin(&section))
        return;
    struct turn turn = tracegloss_turn_begin();
    write_own_ring(turn);
    tracegloss_turn_end(turn);
    tracegloss_section_end(&section);
}

static void begin_child(void)
{
    thread.is_forked = true;
}

static void watch_threads(void)
{
    pthread_key_create(&thread_key, end_thread);
    pthread_atfork(prepare_fork, NULL, begin_child);
}

static void join_log(struct turn turn)
{
    thread.log = turn.log;
    thread.is_watched = turn.is_watched;
    thread.ring = NULL;
    thread.has_counter = turn.writer.spool->has_counter;
    thread.history = (struct thread_history){.id = (uint32_t)syscall(SYS_gettid),
                                             .depth = thread.is_forked ? thread.history.depth : 0,
                                             .moment = tracegloss_clock_now(thread.has_counter)};
    thread.is_forked = false;
    if (!turn.is_watched && !thread.has_ended)
        tracegloss_add_signal_stack();
}

// A handler runs below the hook that it interrupted, or on the signal stack. A hook that is
// anywhere else shows that the handler has left by longjmp.
static bool interrupts_hook(uintptr_t frame)
{
    stack_t stack;
    if (thread.busy_frame && frame >= thread.busy_frame && sigaltstack(NULL, &stack) == 0 &&
        !(stack.ss_flags & SS_ONSTACK))
        thread.busy_frame = 0;
    return thread.busy_frame != 0;
}

// 'tracegloss record' is about to make room. To sleep on its lock instead would have the scheduler
// put both on one processor, where they take turns.
static __attribute__((noinline)) bool find_room(const struct ring *ring, uint64_t count)
{
    uint64_t start = tracegloss_clock_system();
    while (count >= (thread.limit = ring->written + RING_CALLS)) {
        if (!thread.is_watched || tracegloss_clock_system() - start > PATIENCE)
            return false;
        sched_yield();
    }
    return true;
}

static inline bool store(struct ring *ring, uintptr_t function, uintptr_t site, bool is_exit)
{
    uint64_t count = atomic_load_explicit(&ring->stored, memory_order_relaxed);
    if (__builtin_expect(count >= thread.limit, 0) && !find_room(ring, count))
        return false;
    ring->calls[count % RING_CALLS] =
        (struct hook_call){function, site, 2 * clock_ticks(thread.has_counter) + is_exit};
    atomic_store_explicit(&ring->stored, count + 1, memory_order_release);
    return true;
}

static void record_in_turn(struct turn turn, bool may_store, uintptr_t function, uintptr_t site,
                           bool is_exit)
{
    if (thread.log != turn.log)
        join_log(turn);
    if (may_store && !thread.ring && (thread.ring = tracegloss_spool_take_ring(turn.writer))) {
        thread.ring->history = thread.history;
        thread.ring->images = *tracegloss_images_loaded();
        thread.limit = 0;
    }
    write_own_ring(turn);
    struct thread_history *history = thread.ring ? &thread.ring->history : &thread.history;
    if (may_store)
        history->stack = thread.stack.number;
    if (may_store && thread.ring && store(thread.ring, function, site, is_exit))
        return;
    struct hook_call call = {function, site, 2 * clock_ticks(thread.has_counter) + is_exit};
    tracegloss_write_images(turn.writer, tracegloss_images_loaded());
    tracegloss_spool_write_call(turn.writer, history, call);
}

static __attribute__((noinline)) void record_slowly(uintptr_t frame, uintptr_t function,
                                                    uintptr_t site, bool is_exit)
{
    struct section section;
    if (!tracegloss_section_begin(&section))
        return;
    int log = tracegloss_process.recording;
    if (log != RECORDING_OFF) {
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        pthread_once(&once, watch_threads);
        if (!thread.log)
            pthread_setspecific(thread_key, &thread);
        if (!tracegloss_image_at(function))
            tracegloss_images_update();
        static const struct listed_image none;
        thread.image = &none;
        bool may_store = !interrupts_hook(frame) && !thread.has_ended;
        if (may_store)
            tracegloss_stack_learn(frame, &thread.stack);
        struct turn turn = tracegloss_turn_begin();
        if (turn.log == log)
            record_in_turn(turn, may_store, function, site, is_exit);
        tracegloss_turn_end(turn);
    }
    tracegloss_section_end(&section);
}

static inline bool is_in_listed_image(uintptr_t function)
{
    int unloads = atomic_load_explicit(&tracegloss_process.unloads, memory_order_acquire);
    if (__builtin_expect(!unloads && image_holds(thread.image, function), 1))
        return true;
    const struct listed_image *image = tracegloss_image_at(function);
    thread.image = image ? image : thread.image;
    return image != NULL;
}

static __attribute__((noinline)) bool change_stack(struct ring *ring, uintptr_t frame)
{
    struct stack_span span = thread.stack;
    if (!tracegloss_stack_find(frame, &span) ||
        (span.number != thread.stack.number && !store(ring, 0, span.number, false)))
        return false;
    thread.stack = span;
    return true;
}

static inline bool is_on_known_stack(struct ring *ring, uintptr_t frame)
{
    return __builtin_expect(frame - thread.stack.low < thread.stack.size, 1) ||
           change_stack(ring, frame);
}

static inline __attribute__((always_inline)) void record(uintptr_t function, uintptr_t site,
                                                         bool is_exit)
{
    int log = atomic_load_explicit(&tracegloss_process.recording, memory_order_relaxed);
    if (log == RECORDING_OFF)
        return;
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    if (__builtin_expect(log == thread.log && !thread.busy_frame, 1)) {
        thread.busy_frame = frame;
        atomic_signal_fence(memory_order_seq_cst);
        struct ring *ring = thread.ring;
        bool is_done = ring && is_in_listed_image(function) && is_on_known_stack(ring, frame) &&
                       store(ring, function, site, is_exit);
        atomic_signal_fence(memory_order_seq_cst);
        thread.busy_frame = 0;
        if (__builtin_expect(is_done, 1))
            return;
    }
    record_slowly(frame, function, site, is_exit);
}

void tracegloss_announce_stack(uintptr_t low, size_t size)
{
    if (!thread.log || thread.has_ended || thread.busy_frame)
        return;
    thread.busy_frame = (uintptr_t)__builtin_frame_address(0);
    atomic_signal_fence(memory_order_seq_cst);
    tracegloss_stack_add(low, size);
    thread.stack.size = 0;
    atomic_signal_fence(memory_order_seq_cst);
    thread.busy_frame = 0;
}

void __cyg_profile_func_enter(void *function, void *site)
{
    record((uintptr_t)function, (uintptr_t)site, false);
}

void __cyg_profile_func_exit(void *function, void *site)
{
    record((uintptr_t)function, (uintptr_t)site, true);
}
