// Valgrind's "Callgrind Format Specification", version 1.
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
    struct names objects, files, functions;
    const char *file; // the source file that cost lines now refer to
};

static const char UNKNOWN[] = "???";

static bool list_records(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    const struct tallies *addresses = profile_table(profile, TABLE_OF_ADDRESSES);
    const struct tallies *calls = profile_table(profile, TABLE_OF_CALLS);
    struct record *next = writer->records.items =
        calloc(addresses->count + 2 * calls->count + 1, sizeof *next);
    if (!next)
        return false;
    for (size_t i = 0; i < addresses->count; i++) {
        const uint32_t *key = addresses->items[i].key.parts;
        *next++ = (struct record){profile_function(profile, key[ADDRESS_FUNCTION]),
                                  profile_site(profile, key[ADDRESS_SITE]),
                                  .cost = addresses->items[i].cost};
    }
    // Readers add up the calls to a function, so only the outermost of a recursion has a cost.
    for (size_t i = 0; i < calls->count; i++) {
        const struct tally *call = &calls->items[i];
        const struct function *callee = profile_function(profile, call->key.parts[CALL_CALLEE]);
        if (call->count > 0)
            *next++ = (struct record){callee, .calls = call->count};
        if (call->key.parts[CALL_CALLER])
            *next++ = (struct record){profile_function(profile, call->key.parts[CALL_CALLER]),
                                      profile_site(profile, call->key.parts[CALL_SITE]),
                                      callee,
                                      call->count,
                                      call->cost,
                                      call->nested_calls};
    }
    writer->records.count = (size_t)(next - writer->records.items);
    return true;
}

static uint32_t rank_of_function(const struct profile *profile, const struct function *function)
{
    return function ? profile_number_at(&profile->function_numbers, function->index) : 0;
}

static uint32_t rank_of_site(const struct profile *profile, const struct site *site)
{
    return site ? profile_number_at(&profile->site_numbers, site->index) : 0;
}

static int compare_records(const void *left, const void *right, void *profile)
{
    const struct record *a = left, *b = right;
    int order =
        COMPARE(rank_of_function(profile, a->function), rank_of_function(profile, b->function));
    order = order ? order : COMPARE(a->site ? a->site->pc : 0, b->site ? b->site->pc : 0);
    order = order ? order : COMPARE(rank_of_site(profile, a->site), rank_of_site(profile, b->site));
    return order ? order
                 : COMPARE(rank_of_function(profile, a->callee),
                           rank_of_function(profile, b->callee));
}

static void sort_and_join_records(struct writer *writer)
{
    struct record *records = writer->records.items;
    void *profile = (void *)writer->profile;
    qsort_r(records, writer->records.count, sizeof *records, compare_records, profile);
    size_t count = 0;
    for (size_t i = 0; i < writer->records.count; i++) {
        if (count == 0 || compare_records(&records[count - 1], &records[i], profile) != 0) {
            records[count++] = records[i];
            continue;
        }
        records[count - 1].times += records[i].times;
        records[count - 1].calls += records[i].calls;
        cost_add(&records[count - 1].cost, records[i].cost);
    }
    writer->records.count = count;
}

// "KEY=(1) name" the first time, and then "KEY=(1)". KCachegrind ties a function's number to the
// file and object of its first use, so namesakes need a number each, and `function` is their key.
static bool add_name(struct writer *writer, const char *key, struct names *names, const char *name,
                     const struct function *function)
{
    struct text identity =
        function ? (struct text){(const char *)&function->index, sizeof function->index}
                 : text_of(name);
    size_t known = names->list.count, number;
    if (!names_add(names, identity, &number))
        return error_no_memory(writer->error);
    buffer_printf(writer->buffer, "%s=(%zu)%s", key, number + 1, number == known ? " " : "");
    if (number == known && function)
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
           add_name(writer, key, &writer->files, source && source->path ? source->path : path,
                    NULL);
}

// Where a function begins. A sample that the trace has named has only its own `site` to tell.
static bool locate_head(struct writer *writer, const struct function *function,
                        const struct site *site, struct frame *head)
{
    struct site entry = {.pc = function->start, .function = function};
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
                    function->image ? function->image->path : UNKNOWN, NULL) &&
           add_file(writer, keys[1], head->path) &&
           add_name(writer, keys[2], &writer->functions, function->name, function);
}

static void add_position(struct buffer *buffer, const struct function *function,
                         const struct site *site, uint32_t line)
{
    uint64_t shift = function->image && function->start ? function->image->shift : 0;
    buffer_add_address(buffer, site ? site_shown_address(site) : function->start - shift);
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
    add_position(writer->buffer, record->callee, NULL, head.line);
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
    add_position(writer->buffer, record->function, record->site, place.line);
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
    buffer_add(buffer, "\nsummary:");
    add_figures(writer, profile->total, profile_data_calls(&profile->data));
}

static bool write_records(struct writer *writer, struct output *output)
{
    sort_and_join_records(writer);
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
    bool done = list_records(&writer) ? write_records(&writer, output) : error_no_memory(error);
    free(writer.records.items);
    names_free(&writer.objects);
    names_free(&writer.files);
    names_free(&writer.functions);
    return done;
}
