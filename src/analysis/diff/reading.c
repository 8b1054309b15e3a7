// Reads two runs at once, each on its own threads. Whichever has a batch takes the lock and hands
// it to the comparison.
//
// Reading goes in rounds, in each of which a run has a share of events. Within a round the threads
// run freely, and the order in which they come changes nothing. All that depends on how far the
// runs have been read is decided between rounds: whether to stop, and which fault to report.
#include "analysis/diff/comparison.h"

#include <errno.h>
#include <pthread.h>
#include <sys/param.h>

enum {
    ROUND_INSTRUCTIONS = 1 << 16,
    ROUND_EVENTS = 1 << 18,
    // Once all harts have parted, reading stops, but not before this: others may yet begin.
    MIN_EVENTS_READ = 1 << 20,
    LEAD = 4096, // instructions by which a run may be ahead within a round; they stay in the cache
    WORTH_A_VISIT = 64,                    // instructions of one hart
    HART_BACKLOG = 4 * HART_QUEUE_HORIZON, // events that wait even where the runs keep pace
};

struct source {
    struct reading *reading;
    size_t side;
    struct share share;
    uint64_t events_read; // before this round
    bool is_resting;      // until the next round, or for good
    bool failed;
    struct error error;
};

struct reading {
    struct comparison *comparison;
    struct source sources[2];
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool has_stopped, failed;
    struct error *error;
};

// How many more instructions of this run wait than of the other, which has more to come.
static uint64_t lead_of(const struct comparison *comparison, size_t side)
{
    const uint64_t *waiting = comparison->waiting;
    return comparison->sides[!side].has_ended ? 0
                                              : waiting[side] - MIN(waiting[side], waiting[!side]);
}

// The run that is ahead gets less, so that the other catches up.
static void start_round(struct reading *reading)
{
    for (size_t side = 0; side < 2; side++) {
        struct source *source = &reading->sources[side];
        uint64_t lead = MIN(lead_of(reading->comparison, side), ROUND_INSTRUCTIONS);
        source->share = (struct share){ROUND_EVENTS, ROUND_INSTRUCTIONS - lead};
        source->is_resting = reading->comparison->sides[side].has_ended;
    }
}

static void advance(struct reading *reading)
{
    if (!reading->has_stopped && !comparison_advance(reading->comparison, reading->error))
        reading->failed = reading->has_stopped = true;
    pthread_cond_broadcast(&reading->changed);
}

static bool check_round(const struct reading *reading, struct error *error)
{
    for (size_t side = 0; side < 2; side++) {
        if (reading->sources[side].failed) {
            *error = reading->sources[side].error;
            return false;
        }
    }
    const struct comparison *comparison = reading->comparison;
    return comparison->backlog <= DIFF_MAX_BACKLOG + comparison->pairs.count * HART_BACKLOG ||
           error_set(error,
                     "the traces have different harts, or interleave them too differently: more "
                     "than the limit of %d events wait; compare one at a time with --hart",
                     DIFF_MAX_BACKLOG);
}

static void end_round(struct reading *reading)
{
    reading->failed = reading->has_stopped = !check_round(reading, reading->error);
    for (size_t side = 0; side < 2; side++) {
        struct source *source = &reading->sources[side];
        source->events_read += ROUND_EVENTS - source->share.events;
        reading->has_stopped |=
            reading->comparison->has_verdict && source->events_read >= MIN_EVENTS_READ;
    }
    start_round(reading);
}

// The second run to rest ends the round.
static void rest(struct source *source)
{
    struct reading *reading = source->reading;
    source->is_resting = true;
    advance(reading);
    if (reading->sources[!source->side].is_resting && !reading->has_stopped)
        end_round(reading);
}

static void await_share(struct source *source)
{
    struct reading *reading = source->reading;
    while (share_is_spent(source->share) && !reading->has_stopped) {
        if (source->is_resting)
            pthread_cond_wait(&reading->changed, &reading->lock);
        else
            rest(source);
    }
}

// With many harts, a visit to each costs more than comparing a few of its instructions.
static void advance_if_worthwhile(struct reading *reading)
{
    if (reading->comparison->fresh >= reading->comparison->pairs.count * WORTH_A_VISIT)
        advance(reading);
}

// The run that is ahead has time to spare, so it is the one that compares.
static void keep_pace(struct source *source)
{
    struct reading *reading = source->reading;
    const struct source *other = &reading->sources[!source->side];
    if (other->is_resting || lead_of(reading->comparison, other->side) == 0)
        advance_if_worthwhile(reading);
    pthread_cond_broadcast(&reading->changed);
    while (!reading->has_stopped && !other->is_resting &&
           lead_of(reading->comparison, source->side) > LEAD) {
        pthread_cond_wait(&reading->changed, &reading->lock);
        advance_if_worthwhile(reading);
    }
}

static bool consume(void *context, struct batch *batch, struct error *error)
{
    struct source *source = context;
    struct reading *reading = source->reading;
    bool done = true;
    pthread_mutex_lock(&reading->lock);
    side_deliver_changes(&reading->comparison->sides[source->side]);
    for (struct events left = batch->events; done && left.count > 0 && !reading->has_stopped;) {
        done = comparison_take(reading->comparison, source->side, &left, &source->share, error);
        if (done)
            await_share(source);
    }
    if (done)
        keep_pace(source);
    batch->is_last |= reading->has_stopped;
    pthread_mutex_unlock(&reading->lock);
    return done;
}

static void *read_source(void *context)
{
    struct source *source = context;
    struct reading *reading = source->reading;
    struct side *side = &reading->comparison->sides[source->side];
    unsigned values = CONTENT_REGISTERS | CONTENT_MEMORY; // shown even where they are not compared
    struct view view = {
        .needs = CONTENT_TRAPS | values | CONTENT_OPCODES | CONTENT_ASSEMBLY | CONTENT_TIME |
                 CONTENT_CYCLES,
        .context = source,
        .consume = consume,
    };
    bool done = run_read_in_order(side->run, &view, &source->error);
    pthread_mutex_lock(&reading->lock);
    source->failed = !done;
    side->has_ended = true;
    rest(source);
    pthread_mutex_unlock(&reading->lock);
    return NULL;
}

bool comparison_read(struct comparison *comparison, struct error *error)
{
    struct reading reading = {
        .comparison = comparison,
        .sources = {{&reading, 0}, {&reading, 1}},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .error = error,
    };
    start_round(&reading);
    pthread_t thread;
    errno = pthread_create(&thread, NULL, read_source, &reading.sources[1]);
    if (errno != 0)
        return error_system(error, "a thread for the second trace");
    read_source(&reading.sources[0]);
    pthread_join(thread, NULL);
    pthread_cond_destroy(&reading.changed);
    pthread_mutex_destroy(&reading.lock);
    return !reading.failed;
}
