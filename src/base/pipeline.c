#include "base/pipeline.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

// About 100 us, the time of one stage. Sleeping and waking would cost as much again.
enum {
    SPINS_BEFORE_SLEEP = 4000
};

struct worker {
    struct pipeline *pipeline;
    size_t index;
    pthread_t thread;
};

struct pipeline {
    const struct stage *stages;
    size_t stage_count;
    void *context;
    struct error *error;

    struct worker workers[PIPELINE_MAX_WORKERS];
    size_t wanted_workers, started_workers;

    _Atomic uint64_t next_item;
    _Atomic uint64_t turn[PIPELINE_MAX_STAGES];
    // Item n may go on while 2n < end: failure at n gives 2n, and n being the last gives 2n + 1.
    _Atomic uint64_t end;
    atomic_uint sleepers;
    pthread_mutex_t lock;
    pthread_cond_t changed;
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

static void await_turn(struct pipeline *pipeline, size_t stage, uint64_t item)
{
    for (int spin = 0; spin < SPINS_BEFORE_SLEEP; spin++) {
        if (!must_wait(pipeline, stage, item))
            return;
        relax();
    }
    pthread_mutex_lock(&pipeline->lock);
    pipeline->sleepers++;
    while (must_wait(pipeline, stage, item))
        pthread_cond_wait(&pipeline->changed, &pipeline->lock);
    pipeline->sleepers--;
    pthread_mutex_unlock(&pipeline->lock);
}

static void pass_turn(struct pipeline *pipeline, size_t stage)
{
    pipeline->turn[stage]++;
    if (pipeline->sleepers > 0) {
        pthread_mutex_lock(&pipeline->lock);
        pthread_cond_broadcast(&pipeline->changed);
        pthread_mutex_unlock(&pipeline->lock);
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
    pthread_cond_broadcast(&pipeline->changed);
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
        const struct stage *stage = &pipeline->stages[i];
        if (stage->in_order)
            await_turn(pipeline, i, item);
        if (is_dropped(pipeline, item))
            return false;
        struct error error;
        enum flow flow = stage->run(pipeline->context, worker->index, &error);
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

bool pipeline_run(const struct stage *stages, size_t stage_count, void *context,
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
        .changed = PTHREAD_COND_INITIALIZER,
    };
    work(&pipeline.workers[0]);
    for (size_t i = 1; i < pipeline.started_workers; i++)
        pthread_join(pipeline.workers[i].thread, NULL);
    pthread_cond_destroy(&pipeline.changed);
    pthread_mutex_destroy(&pipeline.lock);
    return pipeline.end % 2 == 1;
}
