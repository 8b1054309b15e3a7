// trace_read: the steps of reading and of a view, as the stages of a pipeline.
#include "base/pipeline.h"
#include "trace/steps.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

struct reading {
    struct trace *trace;
    const struct view *view;
    struct batch *batches; // one for each worker

    // Counts of blocks, for await_earlier_writes.
    uint64_t consumed;
    pthread_mutex_t lock; // guards the rest
    pthread_cond_t has_written;
    uint64_t written;
    bool write_failed;
};

static enum pipeline_flow flow_after(bool succeeded, const struct batch *batch)
{
    return !succeeded ? FLOW_FAILED : batch->is_last ? FLOW_LAST : FLOW_CONTINUE;
}

// Once the reading is over, a later block's worker must not go on waiting for a silent pipe.
static enum pipeline_flow stop_input_after(struct reading *reading, enum pipeline_flow flow)
{
    if (flow != FLOW_CONTINUE)
        trace_abandon_input(reading->trace);
    return flow;
}

static enum pipeline_flow split_stage(void *context, size_t worker, struct error *error)
{
    struct reading *reading = context;
    struct batch *batch = &reading->batches[worker];
    return flow_after(trace_split(reading->trace, batch, error), batch);
}

static enum pipeline_flow parse_stage(void *context, size_t worker, struct error *error)
{
    struct reading *reading = context;
    struct batch *batch = &reading->batches[worker];
    return flow_after(trace_parse(reading->trace, batch, error), batch);
}

static bool await_earlier_writes(struct reading *reading, struct error *error)
{
    pthread_mutex_lock(&reading->lock);
    while (reading->written < reading->consumed && !reading->write_failed)
        pthread_cond_wait(&reading->has_written, &reading->lock);
    bool failed = reading->write_failed;
    pthread_mutex_unlock(&reading->lock);
    // The pipeline reports the earlier block's error, not this one.
    return !failed || error_set(error, "an earlier write failed");
}

// The pipeline carries one batch for each block. So each batch of a block but the last is formatted
// and written here, within the block's turn to consume.
static bool output_at_once(struct reading *reading, struct batch *batch, struct error *error)
{
    const struct view *view = reading->view;
    if (view->format)
        view->format(view->context, batch);
    return !view->output || (await_earlier_writes(reading, error) &&
                             output_write(view->output, &batch->output, error));
}

static bool consume_block(struct reading *reading, struct batch *batch, struct error *error)
{
    const struct view *view = reading->view;
    do {
        if (!trace_resolve(reading->trace, batch, error) ||
            (view->consume && !view->consume(view->context, batch, error)))
            return false;
        if (!batch->has_more || batch->is_last)
            return true;
    } while (output_at_once(reading, batch, error));
    return false;
}

static enum pipeline_flow consume_stage(void *context, size_t worker, struct error *error)
{
    struct reading *reading = context;
    struct batch *batch = &reading->batches[worker];
    bool consumed = consume_block(reading, batch, error);
    reading->consumed++;
    return stop_input_after(reading, flow_after(consumed, batch));
}

static enum pipeline_flow format_stage(void *context, size_t worker, struct error *error)
{
    (void)error;
    struct reading *reading = context;
    if (reading->view->format)
        reading->view->format(reading->view->context, &reading->batches[worker]);
    return FLOW_CONTINUE;
}

static enum pipeline_flow write_stage(void *context, size_t worker, struct error *error)
{
    struct reading *reading = context;
    struct batch *batch = &reading->batches[worker];
    bool written = output_write(reading->view->output, &batch->output, error);
    pthread_mutex_lock(&reading->lock);
    reading->written++;
    reading->write_failed |= !written;
    pthread_mutex_unlock(&reading->lock);
    pthread_cond_signal(&reading->has_written);
    return stop_input_after(reading, flow_after(written, batch));
}

bool trace_read(struct trace *trace, const struct view *view, struct error *error)
{
    static const struct pipeline_stage stages[] = {
        {split_stage, .in_order = true},   {parse_stage, .in_order = false},
        {consume_stage, .in_order = true}, {format_stage, .in_order = false},
        {write_stage, .in_order = true},
    };
    size_t workers = MIN(MAX(trace_jobs(trace), 1), PIPELINE_MAX_WORKERS);
    struct reading reading = {
        .trace = trace,
        .view = view,
        .batches = calloc(workers, sizeof *reading.batches),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_written = PTHREAD_COND_INITIALIZER,
    };
    if (!reading.batches)
        return error_no_memory(error);
    for (size_t i = 0; view->output && i < workers; i++)
        reading.batches[i].output = buffer_like(&view->output->buffer);
    trace_set_needs(trace, view->needs);
    size_t stage_count = COUNT_OF(stages) - (view->output ? 0 : 1);
    bool done = pipeline_run(stages, stage_count, &reading, workers, error);
    for (size_t i = 0; i < workers; i++)
        batch_free(&reading.batches[i]);
    free(reading.batches);
    pthread_cond_destroy(&reading.has_written);
    pthread_mutex_destroy(&reading.lock);
    return done;
}

bool trace_next(struct trace *trace, unsigned needs, struct batch *batch, struct error *error)
{
    trace_set_needs(trace, needs);
    return (batch->has_more ||
            (trace_split(trace, batch, error) && trace_parse(trace, batch, error))) &&
           trace_resolve(trace, batch, error);
}
