// Valgrind's "Callgrind Format Specification", version 1.
#include "analysis/profile/path_counts.h"
#include "base/escape.h"
#include "views/export/export.h"

#include <stdlib.h>

// What a function spent at one address, by itself or in one callee.
struct record {
    const struct function *function;
    const struct site *site;       // NULL for the function's head, or a call from nowhere known
    const struct function *callee; // or NULL
    uint64_t times;                // how often the callee was called
    struct cost cost;
    uint64_t calls; // the "calls" column: at a head its own, at a call all below it
};

struct writer {
    const struct profile *profile;
    const struct export_options *options;
    struct buffer *buffer;
    struct error *error;

    ARRAY(struct record) records;
    struct names record_keys;   // in the same order, until the records are sorted
    struct path_counts on_path; // by function
    uint64_t *calls_below;      // by node, with its own
    struct names objects, files, functions;
    const char *file; // the source file that cost lines now refer to
};

static const char UNKNOWN[] = "???";

static bool count_record(struct writer *writer, struct record more)
{
    const void *key[] = {more.function, more.site, more.callee};
    size_t index;
    if (!names_add(&writer->record_keys, (struct text){(const char *)key, sizeof key}, &index))
        return false;
    if (index == writer->records.count)
        return array_push(&writer->records, more);
    struct record *record = &writer->records.items[index];
    record->times += more.times;
    record->calls += more.calls;
    cost_add(&record->cost, more.cost);
    return true;
}

static bool enter(void *context, struct profile_node *node)
{
    struct writer *writer = context;
    path_counts_enter(&writer->on_path, node->function->index);
    for (const struct profile_leaf *leaf = node->leaves; leaf; leaf = leaf->next) {
        if (!count_record(writer, (struct record){node->function, leaf->site, .cost = leaf->cost}))
            return false;
    }
    return node->calls == 0 ||
           count_record(writer, (struct record){node->function, .calls = node->calls});
}

// Readers add up the calls to a function, so only the outermost of a recursion has a cost.
static bool leave(void *context, struct profile_node *node)
{
    struct writer *writer = context;
    bool is_outermost = path_counts_leave(&writer->on_path, node->function->index);
    uint64_t calls = writer->calls_below[node->index] += node->calls;
    if (!node->parent || (calls == 0 && node->total.instructions == 0 && node->total.time == 0))
        return true;
    writer->calls_below[node->parent->index] += calls;
    return count_record(writer,
                        (struct record){node->parent->function, node->call_site, node->function,
                                        node->calls, is_outermost ? node->total : (struct cost){0},
                                        is_outermost ? calls : 0});
}

static int compare_records(const void *left, const void *right, void *profile)
{
    const struct record *a = left, *b = right;
    int order = COMPARE(profile_function_rank(profile, a->function),
                        profile_function_rank(profile, b->function));
    order = order ? order : COMPARE(a->site ? a->site->pc : 0, b->site ? b->site->pc : 0);
    order = order
                ? order
                : COMPARE(profile_site_rank(profile, a->site), profile_site_rank(profile, b->site));
    return order ? order
                 : COMPARE(profile_function_rank(profile, a->callee),
                           profile_function_rank(profile, b->callee));
}

// "KEY=(1) name" the first time, and then "KEY=(1)".
static bool add_name(struct writer *writer, const char *key, struct names *names, const char *name)
{
    size_t known = names->list.count, number;
    if (!names_add(names, text_of(name), &number))
        return error_no_memory(writer->error);
    buffer_printf(writer->buffer, "%s=(%zu)%s", key, number + 1, number == known ? " " : "");
    if (number == known && names == &writer->functions)
        escape_name(writer->buffer, name, "");
    else if (number == known)
        escape_path(writer->buffer, name);
    buffer_add_char(writer->buffer, '\n');
    return true;
}

static bool add_file(struct writer *writer, const char *key, const char *path)
{
    const struct source *source =
        path == UNKNOWN ? NULL : sources_get(writer->options->sources, path, writer->error);
    return (source || path == UNKNOWN) &&
           add_name(writer, key, &writer->files, source && source->path ? source->path : path);
}

// Where a function begins. A sample that the trace has named has only its own `site` to tell.
static bool locate_head(struct writer *writer, const struct function *function,
                        const struct site *site, struct frame *head)
{
    struct site entry = {.pc = function->start};
    struct location location;
    *head = site && site->stated ? *site->stated : (struct frame){0};
    if (function->image && function->kind != FUNCTION_NAMELESS) {
        if (!code_locate(writer->profile->code, &entry, &location, writer->error))
            return false;
        *head = location.frames[location.depth - 1];
    }
    head->path = head->path ? head->path : UNKNOWN;
    return true;
}

// `keys` name the object, the file and the function.
static bool add_function(struct writer *writer, const char *const keys[static 3],
                         const struct function *function, const struct frame *head)
{
    return add_name(writer, keys[0], &writer->objects,
                    function->image ? function->image->path : UNKNOWN) &&
           add_file(writer, keys[1], head->path) &&
           add_name(writer, keys[2], &writer->functions, function->name);
}

static void add_position(struct buffer *buffer, uint64_t address, uint32_t line)
{
    buffer_add_address(buffer, address);
    buffer_add_char(buffer, ' ');
    buffer_add_decimal(buffer, line);
}

static void add_figures(const struct writer *writer, struct cost cost, uint64_t calls)
{
    for (enum metric unit = 0; unit < METRIC_COUNT; unit++) {
        if (!metric_is_known(unit, writer->profile->content))
            continue;
        buffer_add_char(writer->buffer, ' ');
        buffer_add_decimal(writer->buffer, metric_figure(unit, cost, calls));
    }
    buffer_add_char(writer->buffer, '\n');
}

static bool add_call(struct writer *writer, const struct record *record)
{
    struct frame head;
    if (!locate_head(writer, record->callee, NULL, &head) ||
        !add_function(writer, (const char *[]){"cob", "cfi", "cfn"}, record->callee, &head))
        return false;
    // After "calls=0", readers take the cost for the caller's own.
    buffer_add(writer->buffer, "calls=");
    buffer_add_decimal(writer->buffer, record->times ? record->times : 1);
    buffer_add_char(writer->buffer, ' ');
    add_position(writer->buffer, record->callee->start, head.line);
    buffer_add_char(writer->buffer, '\n');
    return true;
}

static bool add_record(struct writer *writer, const struct record *record, const struct frame *head)
{
    struct frame place = *head;
    if (record->site) {
        struct location location;
        if (!code_locate(writer->profile->code, record->site, &location, writer->error))
            return false;
        // In a call log, inlined functions are callers like any other.
        bool is_innermost = writer->profile->content & CONTENT_CALLS
                                ? record->callee != NULL
                                : writer->options->shows_inlined;
        place = location.frames[is_innermost ? 0 : location.depth - 1];
        place.path = place.path ? place.path : head->path;
    }
    if (strcmp(place.path, writer->file) != 0 &&
        !add_file(writer, strcmp(place.path, head->path) == 0 ? "fe" : "fi", place.path))
        return false;
    writer->file = place.path;
    if (record->callee && !add_call(writer, record))
        return false;
    add_position(writer->buffer, record->site ? record->site->pc : record->function->start,
                 place.line);
    add_figures(writer, record->cost, record->calls);
    return true;
}

static void add_header(const struct writer *writer)
{
    const struct profile *profile = writer->profile;
    struct buffer *buffer = writer->buffer;
    buffer_add(buffer, "# callgrind format\nversion: 1\ncreator: tracegloss\ncmd: ");
    escape_name(buffer, writer->options->title, "");
    buffer_add(buffer, "\npositions: instr line\nevents:");
    for (enum metric unit = 0; unit < METRIC_COUNT; unit++) {
        if (metric_is_known(unit, profile->content))
            buffer_printf(buffer, " %s", metric_name(unit, profile->content));
    }
    uint64_t calls = 0;
    for (const struct profile_node *root = profile->first_root; root; root = root->next_sibling)
        calls += writer->calls_below[root->index];
    buffer_add(buffer, "\nsummary:");
    add_figures(writer, profile->total, calls);
}

static bool write_records(struct writer *writer, struct output *output)
{
    if (writer->records.count > 0)
        qsort_r(writer->records.items, writer->records.count, sizeof *writer->records.items,
                compare_records, (void *)writer->profile);
    add_header(writer);
    struct frame head;
    for (size_t i = 0; i < writer->records.count; i++) {
        const struct record *record = &writer->records.items[i];
        if (i == 0 || record[-1].function != record->function) {
            buffer_add_char(writer->buffer, '\n');
            if (!locate_head(writer, record->function, record->site, &head) ||
                !add_function(writer, (const char *[]){"ob", "fl", "fn"}, record->function, &head))
                return false;
            writer->file = head.path;
        }
        if (!add_record(writer, record, &head) || !output_drain(output, writer->error))
            return false;
    }
    return true;
}

bool export_callgrind(const struct profile *profile, const struct export_options *options,
                      struct output *output, struct error *error)
{
    struct writer writer = {profile, options, &output->buffer, error};
    writer.calls_below = calloc(profile->nodes.count + 1, sizeof(uint64_t));
    bool done = path_counts_grow(&writer.on_path, profile->code->functions.count) &&
                        writer.calls_below &&
                        profile_walk(profile, &(struct profile_visitor){&writer, enter, leave})
                    ? write_records(&writer, output)
                    : error_no_memory(error);
    free(writer.records.items);
    names_free(&writer.record_keys);
    path_counts_free(&writer.on_path);
    free(writer.calls_below);
    names_free(&writer.objects);
    names_free(&writer.files);
    names_free(&writer.functions);
    return done;
}
