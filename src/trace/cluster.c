#include "trace/cluster.h"

#include "base/map.h"

#include <stdio.h>
#include <sys/stat.h>

struct cluster {
    size_t next_setting;
    struct trace_options options;
    struct trace *member; // NULL between two files
    struct batch batch;
    uint32_t hart;
    uint64_t earlier_bytes;
};

// The hart of the file's first events.
static bool find_hart(const char *path, struct trace_options *options, uint32_t *hart)
{
    struct stat status;
    struct error ignored;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    struct trace *trace = trace_open(input_open(path, &ignored), options, &ignored);
    const struct format *format = trace ? trace_facts(trace)->format : NULL;
    struct batch batch = {0};
    bool is_found = false;
    if (format && format->has_one_hart && trace_next(trace, 0, &batch, &ignored)) {
        for (size_t i = 0; i < batch.events.count && !is_found; i++) {
            is_found = batch.events.items[i].kind == EVENT_INSTRUCTION;
            *hart = batch.events.items[i].hart;
        }
    }
    options->format = format;
    batch_free(&batch);
    trace_close(trace);
    return is_found;
}

bool files_are_cluster(const char *const *paths, size_t count, const struct trace_options *options)
{
    struct trace_options looking = {
        .format = options->format, .serves = options->serves, .program = options->program};
    struct map harts = {0};
    bool is_cluster = count > 1 && options->settings.count == 0;
    for (size_t i = 0; is_cluster && i < count; i++) {
        uint32_t hart = 0;
        is_cluster = find_hart(paths[i], &looking, &hart) && !map_get(&harts, hart) &&
                     map_put(&harts, hart, true);
    }
    map_free(&harts);
    return is_cluster;
}

static const char *make_setting(struct arena *storage, const char *key, const char *value)
{
    size_t size = strlen(key) + strlen(value) + sizeof "=";
    char *setting = arena_allocate(storage, size);
    if (setting)
        snprintf(setting, size, "%s=%s", key, value);
    return setting;
}

bool cluster_settings(const char *const *paths, size_t count, const struct trace_options *options,
                      struct arena *storage, struct format_settings *settings)
{
    const char **items = arena_allocate(storage, (count + 2) * sizeof *items);
    for (size_t i = 0; items && i < count; i++) {
        if (!(items[i] = make_setting(storage, "file", paths[i])))
            return false;
    }
    if (!items || (options->format &&
                   !(items[count++] = make_setting(storage, "format", options->format->name))))
        return false;
    if (options->strict)
        items[count++] = "strict=yes";
    *settings = (struct format_settings){items, count};
    return true;
}

// NULL after the last file.
static const char *next_path(const struct reader *reader)
{
    const struct cluster *cluster = reader->state;
    struct text setting = text_of(cluster->next_setting < reader->settings.count
                                      ? reader->settings.items[cluster->next_setting]
                                      : "");
    return text_take(&setting, "file=") ? setting.start : NULL;
}

static bool open_member(struct reader *reader, struct error *error)
{
    struct cluster *cluster = reader->state;
    const char *path = next_path(reader);
    cluster->next_setting++;
    cluster->member = trace_open(input_open(path, error), &cluster->options, error);
    return cluster->member != NULL;
}

static bool open_cluster(struct reader *reader, const struct line_index *head, struct error *error)
{
    (void)head;
    struct cluster *cluster = reader->state = calloc(1, sizeof *cluster);
    if (!cluster)
        return error_no_memory(error);
    const char *format_name = reader_setting(reader, "format");
    cluster->options = (struct trace_options){
        .serves = CONTENT_INSTRUCTIONS,
        .program = reader->program,
        .strict = reader_setting(reader, "strict"),
        .warner = *reader->warner,
    };
    if ((format_name && !(cluster->options.format = format_named(format_name, error))) ||
        !open_member(reader, error))
        return false;
    const struct trace_facts *facts = trace_facts(cluster->member);
    cluster->options.format = facts->format;
    reader->supplies = facts->supplies & ~(unsigned)(CONTENT_RANGES | CONTENT_SECTIONS);
    reader->shows = facts->shows;
    reader->habits = facts->habits;
    reader->isa = facts->isa;
    reader->time_scale = facts->time_scale;
    return true;
}

static void close_cluster(struct reader *reader)
{
    struct cluster *cluster = reader->state;
    if (!cluster)
        return;
    batch_free(&cluster->batch);
    trace_close(cluster->member);
    free(cluster);
}

// The member's batch is filled again while the view still has this one.
static void copy_event(const struct reader *reader, struct batch *batch, struct event event)
{
    struct cluster *cluster = reader->state;
    if (event.kind == EVENT_INSTRUCTION)
        cluster->hart = event.hart;
    if (event.flags & IS_FOR_ALL_HARTS)
        event.hart = cluster->hart;
    event.flags &= ~IS_FOR_ALL_HARTS;
    if (event.kind == EVENT_INSTRUCTION && !(reader->needs & (CONTENT_TEXT | CONTENT_ASSEMBLY))) {
        event_set_text(&event, (struct text){0});
        event.assembly = event.printed_time = (struct span){0};
        event.body = 0;
    } else if (event.text) {
        event_set_text(&event, batch_keep_text(batch, event_text(&event)));
    }
    batch_add(batch, event);
}

static bool read_cluster(struct reader *reader, struct batch *batch, struct error *error)
{
    struct cluster *cluster = reader->state;
    if ((!cluster->member && !open_member(reader, error)) ||
        !trace_next(cluster->member, reader->needs & ~(unsigned)CONTENT_RANGES, &cluster->batch,
                    error))
        return false;
    for (size_t i = 0; i < cluster->batch.events.count; i++)
        copy_event(reader, batch, cluster->batch.events.items[i]);
    batch->offset = cluster->earlier_bytes + trace_facts(cluster->member)->bytes;
    if (!cluster->batch.is_last)
        return true;
    cluster->earlier_bytes = batch->offset;
    batch->is_last = !next_path(reader);
    bool is_whole = trace_finish(cluster->member, error);
    trace_close(cluster->member);
    cluster->member = NULL;
    return is_whole;
}

const struct format cluster_format = {
    .name = "cluster",
    .summary = "one file for each hart",
    .options = (const struct format_option[]){{"file", "a hart's trace"},
                                              {"format", "of the files"},
                                              {"strict", "a skipped line is an error"},
                                              {0}},
    .open = open_cluster,
    .close = close_cluster,
    .read = read_cluster,
};
