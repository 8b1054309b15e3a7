#include "base/pipeline.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

// A stage takes about 100 us, and waking a thread half as long, so a worker spins while it waits
// for its turn. A much longer wait means that the worker before it was descheduled. Spinning then
// only takes a core from another thread, so for its next few waits the worker sleeps at once.
enum {
    LONGEST_SPIN_NS = 400000,
    SLEEPS_AFTER_LONG_WAIT = 32,
};

struct worker {
    struct pipeline *pipeline;
    size_t index;
    pthread_t thread;
    unsigned sleeps_due;
};

// A waiting worker sleeps in the slot of its item's number, so that passing a turn wakes only it.
struct wait_slot {
    atomic_uint sleepers;
    pthread_cond_t changed;
};

struct pipeline {
    const struct pipeline_stage *stages;
    size_t stage_count;
    void *context;
    struct error *error;

    struct worker workers[PIPELINE_MAX_WORKERS];
    size_t wanted_workers, started_workers;

    _Atomic uint64_t next_item;
    _Atomic uint64_t turn[PIPELINE_MAX_STAGES];
    // Item n may go on while 2n < end: failure at n gives 2n, and n being the last gives 2n + 1.
    _Atomic uint64_t end;
    pthread_mutex_t lock;
    struct wait_slot wait_slots[PIPELINE_MAX_WORKERS];
};

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static bool is_dropped(struct pipeline *pipeline, uint64_t item)
{
    return 2 * item >= pipeline->end;
}

static bool must_wait(struct pipeline *pipeline, size_t stage, uint64_t item)
{
    return pipeline->turn[stage] != item && !is_dropped(pipeline, item);
}

static uint64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static struct wait_slot *wait_slot_of(struct pipeline *pipeline, uint64_t item)
{
    return &pipeline->wait_slots[item % PIPELINE_MAX_WORKERS];
}

static void sleep_until_turn(struct pipeline *pipeline, size_t stage, uint64_t item)
{
    struct wait_slot *slot = wait_slot_of(pipeline, item);
    pthread_mutex_lock(&pipeline->lock);
    slot->sleepers++;
    while (must_wait(pipeline, stage, item))
        pthread_cond_wait(&slot->changed, &pipeline->lock);
    slot->sleepers--;
    pthread_mutex_unlock(&pipeline->lock);
}

static void await_turn(struct worker *worker, size_t stage, uint64_t item)
{
    struct pipeline *pipeline = worker->pipeline;
    if (!must_wait(pipeline, stage, item))
        return;
    uint64_t deadline = nanoseconds() + LONGEST_SPIN_NS;
    if (worker->sleeps_due > 0) {
        worker->sleeps_due--;
    } else {
        while (nanoseconds() < deadline) {
            if (!must_wait(pipeline, stage, item))
                return;
            relax();
        }
    }
    sleep_until_turn(pipeline, stage, item);
    if (nanoseconds() > deadline)
        worker->sleeps_due = SLEEPS_AFTER_LONG_WAIT;
}

static void pass_turn(struct pipeline *pipeline, size_t stage)
{
    struct wait_slot *slot = wait_slot_of(pipeline, ++pipeline->turn[stage]);
    if (slot->sleepers > 0) {
        // A worker that is about to sleep holds the lock until it does, so it cannot miss this.
        pthread_mutex_lock(&pipeline->lock);
        pthread_mutex_unlock(&pipeline->lock);
        pthread_cond_broadcast(&slot->changed);
    }
}

static void end_at(struct pipeline *pipeline, uint64_t item, const struct error *failure)
{
    uint64_t end = 2 * item + (failure ? 0 : 1);
    pthread_mutex_lock(&pipeline->lock);
    if (end < pipeline->end) {
        pipeline->end = end;
        if (failure)
            *pipeline->error = *failure;
    }
    for (size_t i = 0; i < PIPELINE_MAX_WORKERS; i++)
        pthread_cond_broadcast(&pipeline->wait_slots[i].changed);
    pthread_mutex_unlock(&pipeline->lock);
}

static void *work(void *argument);

// If the system refuses a thread, fewer workers do the same job.
static void start_other_workers(struct pipeline *pipeline)
{
    for (; pipeline->started_workers < pipeline->wanted_workers; pipeline->started_workers++) {
        struct worker *worker = &pipeline->workers[pipeline->started_workers];
        *worker = (struct worker){.pipeline = pipeline, .index = pipeline->started_workers};
        if (pthread_create(&worker->thread, NULL, work, worker) != 0)
            return;
    }
}

static bool carry(struct worker *worker, uint64_t item)
{
    struct pipeline *pipeline = worker->pipeline;
    for (size_t i = 0; i < pipeline->stage_count; i++) {
        const struct pipeline_stage *stage = &pipeline->stages[i];
        if (stage->in_order)
            await_turn(worker, i, item);
        if (is_dropped(pipeline, item))
            return false;
        struct error error;
        enum pipeline_flow flow = stage->run(pipeline->context, worker->index, &error);
        if (flow != FLOW_CONTINUE)
            end_at(pipeline, item, flow == FLOW_FAILED ? &error : NULL);
        if (stage->in_order)
            pass_turn(pipeline, i);
        if (item == 0 && i == 0 && flow == FLOW_CONTINUE)
            start_other_workers(pipeline);
    }
    return true;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    while (carry(worker, worker->pipeline->next_item++))
        continue;
    return NULL;
}

bool pipeline_run(const struct pipeline_stage *stages, size_t stage_count, void *context,
                  size_t worker_count, struct error *error)
{
    struct pipeline pipeline = {
        .stages = stages,
        .stage_count = stage_count,
        .context = context,
        .error = error,
        .workers = {{.pipeline = &pipeline}},
        .wanted_workers = worker_count,
        .started_workers = 1,
        .end = UINT64_MAX,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    for (size_t i = 0; i < PIPELINE_MAX_WORKERS; i++)
        pthread_cond_init(&pipeline.wait_slots[i].changed, NULL);
    work(&pipeline.workers[0]);
    for (size_t i = 1; i < pipeline.started_workers; i++)
        pthread_join(pipeline.workers[i].thread, NULL);
    for (size_t i = 0; i < PIPELINE_MAX_WORKERS; i++)
        pthread_cond_destroy(&pipeline.wait_slots[i].changed);
    pthread_mutex_destroy(&pipeline.lock);
    return pipeline.end % 2 == 1;
}
