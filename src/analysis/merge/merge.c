#include "analysis/merge/merge.h"

#include "analysis/merge/deferred_warnings.h"
#include "base/pipeline.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

static const struct {
    unsigned content;
    const char *name;
} clocks[] = {{CONTENT_CYCLES, "cycles"}, {CONTENT_TIME, "time"}};

struct file {
    const char *path;
    uint64_t size; // 0 for a pipe
};

// The file that a worker is reading.
struct reading {
    struct merge *merge;
    size_t index;
    uint64_t position;
    struct merge_input addend;
    enum merge_input_state state;
    struct error error; // unless the addend is whole
};

// The ways in which the files have described one aspect.
struct descriptions {
    struct names texts;        // the first is summed
    ARRAY(size_t) first_files; // the first that has each
};

struct merge {
    const struct merge_options *options;
    struct merge_outcome *outcome;
    struct provenance given; // just the images of the program
    struct file *files;      // the largest first, so that none is left to run alone at the end
    uint64_t total_size;
    size_t next_file;
    struct reading *readings; // by worker

    pthread_mutex_t lock; // for what follows
    struct profile_sum sum;
    struct deferred_warnings warnings;
    uint64_t position;
    struct descriptions descriptions[ASPECT_COUNT];
    unsigned offered_clocks;                // that some file has
    size_t first_without[COUNT_OF(clocks)]; // the first file without it, or SIZE_MAX
};

static const char *name_of(const struct merge *merge, size_t index)
{
    const char *path = merge->files[index].path;
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

static int compare_files(const void *left, const void *right)
{
    const struct file *a = left, *b = right;
    return a->size != b->size ? COMPARE(b->size, a->size) : strcmp(a->path, b->path);
}

static bool list_files(struct merge *merge, struct error *error)
{
    const struct merge_options *options = merge->options;
    merge->files = calloc(options->count, sizeof *merge->files);
    merge->readings = calloc(PIPELINE_MAX_WORKERS, sizeof *merge->readings);
    if (!merge->files || !merge->readings)
        return error_no_memory(error);
    size_t dashes = 0;
    for (size_t i = 0; i < options->count; i++) {
        const char *path = options->paths[i];
        bool is_dash = strcmp(path, "-") == 0;
        struct stat status;
        bool has_size = !is_dash && stat(path, &status) == 0 && S_ISREG(status.st_mode);
        merge->files[i] = (struct file){path, has_size ? (uint64_t)status.st_size : 0};
        merge->total_size += merge->files[i].size;
        dashes += is_dash;
    }
    qsort(merge->files, options->count, sizeof *merge->files, compare_files);
    return dashes < 2 || error_set(error, "standard input ('-') can be read only once");
}

// A file gets threads in proportion to its size. The last few files share the threads that would
// otherwise be idle.
static size_t threads_for(const struct merge *merge, size_t index)
{
    size_t jobs = merge->options->jobs, count = merge->options->count, last_round = count % jobs;
    double share = (double)merge->files[index].size / (double)MAX(merge->total_size, 1);
    size_t threads = (size_t)(share * (double)jobs + 0.5);
    if (index >= count - last_round)
        threads = MAX(threads, (jobs + last_round - 1) / last_round);
    return MIN(threads, merge->options->each.trace.jobs);
}

static void defer_warning(void *context, const char *kind, const char *message)
{
    const struct reading *reading = context;
    struct merge *merge = reading->merge;
    pthread_mutex_lock(&merge->lock);
    deferred_warnings_add(&merge->warnings, name_of(merge, reading->index), kind, message);
    pthread_mutex_unlock(&merge->lock);
}

static void report_progress(void *context, uint64_t done, uint64_t total)
{
    (void)total;
    struct reading *reading = context;
    struct merge *merge = reading->merge;
    const struct progress *progress = &merge->options->each.trace.progress;
    pthread_mutex_lock(&merge->lock);
    merge->position += done - reading->position;
    reading->position = done;
    if (progress->report)
        progress->report(progress->context, merge->position, merge->total_size);
    pthread_mutex_unlock(&merge->lock);
}

// Fails if the file's description differs from the first. Files are started in order, so all files
// before this one will still be read. The error therefore names the same two files whatever the
// timing.
static bool note_description(struct descriptions *descriptions, size_t index, struct text text,
                             struct error *error)
{
    size_t number;
    if (!names_add(&descriptions->texts, text, &number) ||
        (number == descriptions->first_files.count &&
         !array_push(&descriptions->first_files, index)))
        return error_no_memory(error);
    descriptions->first_files.items[number] = MIN(descriptions->first_files.items[number], index);
    return number == 0 || error_set(error, "the files cannot be added up");
}

static bool admit(struct merge *merge, size_t index, const struct merge_input *addend,
                  struct error *error)
{
    bool agrees = true;
    for (enum merge_aspect aspect = 0; aspect < ASPECT_COUNT; aspect++) {
        struct buffer text = {0};
        merge_input_describe(addend, aspect, merge->sum.given_images > 0, &text);
        if (text.failed)
            agrees = error_no_memory(error);
        else if (text.length > 0)
            agrees &=
                note_description(&merge->descriptions[aspect], index, buffer_text(&text), error);
        buffer_free(&text);
    }
    if (!agrees)
        return false;
    for (size_t i = 0; i < COUNT_OF(clocks); i++) {
        if (addend->saved.provenance.missing_clocks & clocks[i].content)
            merge->first_without[i] = MIN(merge->first_without[i], index);
    }
    merge->outcome->found_nothing &= addend->found_nothing;
    return profile_sum_add(&merge->sum, &addend->saved, error);
}

// False if the whole merge has failed.
static bool add_or_leave_out(struct merge *merge, const struct reading *reading,
                             struct error *error)
{
    if (reading->state == MERGE_INPUT_WHOLE)
        return admit(merge, reading->index, &reading->addend, error);
    *error = reading->error;
    if (merge->options->count == 1 || reading->state == MERGE_INPUT_REFUSED || error->is_no_memory)
        return false;
    deferred_warnings_add(&merge->warnings, name_of(merge, reading->index), NULL, error->message);
    merge->outcome->left_out++;
    return true;
}

static enum pipeline_flow claim_file(void *context, size_t worker, struct error *error)
{
    (void)error;
    struct merge *merge = context;
    merge->readings[worker] = (struct reading){merge, merge->next_file++};
    return merge->next_file == merge->options->count ? FLOW_LAST : FLOW_CONTINUE;
}

static enum pipeline_flow read_file(void *context, size_t worker, struct error *error)
{
    (void)error;
    struct merge *merge = context;
    struct reading *reading = &merge->readings[worker];
    const struct file *file = &merge->files[reading->index];
    struct profile_options each = merge->options->each;
    each.trace.jobs = threads_for(merge, reading->index);
    each.trace.warner = (struct warner){defer_warning, reading};
    each.trace.progress =
        (struct progress){each.trace.progress.report ? report_progress : NULL, reading};
    struct input *input =
        merge->options->opened ? merge->options->opened : input_open(file->path, &reading->error);
    reading->state =
        merge_input_read(&reading->addend, input, &each, &merge->given, &reading->error);
    report_progress(reading, MAX(file->size, reading->position), 0);
    return FLOW_CONTINUE;
}

static enum pipeline_flow add_file(void *context, size_t worker, struct error *error)
{
    struct merge *merge = context;
    struct reading *reading = &merge->readings[worker];
    pthread_mutex_lock(&merge->lock);
    bool goes_on = add_or_leave_out(merge, reading, error);
    pthread_mutex_unlock(&merge->lock);
    merge_input_free(&reading->addend);
    reading->addend = (struct merge_input){0};
    return goes_on ? FLOW_CONTINUE : FLOW_FAILED;
}

static void explain_mixture(const struct merge *merge, const struct descriptions *descriptions,
                            struct error *error)
{
    const size_t *firsts = descriptions->first_files.items;
    size_t first = 0, second = 1;
    for (size_t i = 1; i < descriptions->first_files.count; i++) {
        if (firsts[i] < firsts[first]) {
            second = first;
            first = i;
        } else if (firsts[i] < firsts[second]) {
            second = i;
        }
    }
    error_format(error, "%s and %s cannot be added up: the first has %s; the second has %s",
                 name_of(merge, firsts[first]), name_of(merge, firsts[second]),
                 descriptions->texts.list.items[first].start,
                 descriptions->texts.list.items[second].start);
}

static bool read_files(struct merge *merge, struct error *error)
{
    const struct merge_options *options = merge->options;
    // What is pruned depends on the order of adding. Tables do not, so no worker need wait.
    const struct pipeline_stage stages[] = {
        {claim_file, .in_order = true},
        {read_file},
        {add_file, .in_order = profile_detail_needs_tree(&options->each.detail)},
    };
    size_t workers = MIN(MIN(options->jobs, options->count), PIPELINE_MAX_WORKERS);
    bool done = pipeline_run(stages, COUNT_OF(stages), merge, workers, error);
    for (size_t i = 0; i < workers; i++)
        merge_input_free(&merge->readings[i].addend);
    for (size_t aspect = ASPECT_COUNT; aspect-- > 0;) {
        if (merge->descriptions[aspect].first_files.count > 1)
            explain_mixture(merge, &merge->descriptions[aspect], error);
    }
    // After a failure no warnings are sent, since which files had been read depends on timing.
    if (!done && options->count > 1)
        return false;
    if (!deferred_warnings_send(&merge->warnings, options->count > 1, &options->each.trace.warner,
                                &options->failures))
        return error_no_memory(error);
    return done && (merge->outcome->left_out < options->count ||
                    error_set(error, "none of the %zu files could be read", options->count));
}

static void warn_of_dropped_clocks(const struct merge *merge, const struct profile *profile)
{
    const struct warner *warner = &merge->options->each.trace.warner;
    unsigned dropped = merge->offered_clocks & ~profile->content;
    for (size_t i = 0; i < COUNT_OF(clocks); i++) {
        if (!(dropped & clocks[i].content))
            continue;
        if (merge->first_without[i] != SIZE_MAX)
            warner_send(warner, "%s records no %s, so the sum has none",
                        name_of(merge, merge->first_without[i]), clocks[i].name);
        else
            warner_send(warner, "each format has its own unit of time (%s), so the sum has none",
                        profile->provenance.formats);
    }
}

static struct profile *finish_sum(struct merge *merge, struct error *error)
{
    merge->offered_clocks = merge->sum.saved.content;
    merge->sum.saved.provenance.missing_files += merge->outcome->left_out;
    struct profile *profile = profile_sum_finish(&merge->sum, error);
    if (profile)
        warn_of_dropped_clocks(merge, profile);
    return profile;
}

// Lists the program's images twice: the sum's list changes as runs are added, while workers check
// profile files against `given` without the lock.
static bool list_images(struct merge *merge, struct error *error)
{
    const struct program *program = merge->options->each.trace.program;
    struct provenance *given = &merge->given;
    bool done = provenance_list_images(given, program);
    provenance_identify_builds(given, 0);
    for (size_t i = 0; done && i < given->images.count; i++)
        done = array_push(&merge->sum.saved.provenance.images, given->images.items[i]);
    merge->sum.given_images = given->images.count;
    return done || error_no_memory(error);
}

struct profile *merge_files(const struct merge_options *options, struct merge_outcome *outcome,
                            struct error *error)
{
    *outcome = (struct merge_outcome){.found_nothing = true};
    struct program *given = options->each.trace.program;
    struct merge merge = {options, outcome, .lock = PTHREAD_MUTEX_INITIALIZER,
                          .sum = {options->each.detail, given ? given : options->blank_program},
                          .first_without = {SIZE_MAX, SIZE_MAX}};
    bool is_ready = list_files(&merge, error) && list_images(&merge, error);
    if (!is_ready)
        input_close(options->opened);
    struct profile *profile =
        is_ready && read_files(&merge, error) ? finish_sum(&merge, error) : NULL;
    provenance_free(&merge.given);
    free(merge.files);
    free(merge.readings);
    pthread_mutex_destroy(&merge.lock);
    profile_sum_free(&merge.sum);
    deferred_warnings_free(&merge.warnings);
    for (size_t aspect = 0; aspect < ASPECT_COUNT; aspect++) {
        names_free(&merge.descriptions[aspect].texts);
        free(merge.descriptions[aspect].first_files.items);
    }
    return profile;
}
