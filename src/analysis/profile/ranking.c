#include "analysis/profile/ranking.h"

#include "analysis/profile/path_counts.h"

#include <stdlib.h>

const char *const ranking_key_names[] = {
    [BY_FUNCTION] = "function", [BY_LINE] = "line",         [BY_ADDRESS] = "address",
    [BY_FILE] = "file",         [BY_MNEMONIC] = "mnemonic", NULL};

// The rows that a site belongs to, each once. The first gets its own cost; all get its total.
struct membership {
    size_t count;
    size_t rows[];
};

struct builder {
    struct ranking *ranking;
    const struct profile *profile;
    const struct ranking_options *options;
    struct error *error;

    struct path_counts on_path;      // by row
    const struct membership **known; // by site
    size_t *function_rows;           // by function: its row plus one, once it has been met
    ARRAY(size_t) gathered;
    struct buffer key;
    struct arena storage;
};

bool ranking_locate_function(const struct profile *profile, const struct function *function,
                             struct frame *place, struct error *error)
{
    struct location location;
    *place = (struct frame){0};
    if (!function->symbol)
        return true;
    if (!program_locate(profile->code->program, function->start, &location, error))
        return false;
    *place = location.frames[location.depth - 1];
    if (location.declared_path)
        *place = (struct frame){NULL, location.declared_path, location.declared_line};
    return true;
}

// Finds or adds the row for `builder->key`, and empties the key. A new row starts as `model`; its
// name is the key up to the first NUL.
static bool take_row(struct builder *builder, struct row model, size_t *number)
{
    struct ranking *ranking = builder->ranking;
    struct text key = buffer_text(&builder->key);
    builder->key.length = 0;
    if (builder->key.failed || !names_add(&ranking->names, key, number))
        return error_no_memory(builder->error);
    if (*number < ranking->rows.count)
        return true;
    model.name = ranking->names.list.items[*number].start;
    return (array_push(&ranking->rows, model) &&
            path_counts_grow(&builder->on_path, ranking->rows.count)) ||
           error_no_memory(builder->error);
}

static bool gather(struct builder *builder, const struct site *site, const struct frame *frame)
{
    size_t number;
    struct row model = {.path = frame ? frame->path : NULL, .site = site, .frame = frame};
    if (!take_row(builder, model, &number))
        return false;
    for (size_t i = 0; i < builder->gathered.count; i++) {
        if (builder->gathered.items[i] == number)
            return true;
    }
    return array_push(&builder->gathered, number) || error_no_memory(builder->error);
}

// "f" for "f.constprop.0". Not every dot begins such a suffix: Go has "main.f".
static struct text without_clone_suffix(struct text name)
{
    static const char *const marks[] = {" [clone ",   ".constprop.", ".isra.",   ".part.",
                                        ".lto_priv.", ".llvm.",      ".__uniq.", ".specialized."};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        const char *mark = text_find(name, marks[i]);
        if (mark)
            name = text_between(name.start, mark);
    }
    return name;
}

static void add_source_key(struct buffer *key, const char *function_name, const char *path)
{
    buffer_add_text(key, without_clone_suffix(text_of(function_name)));
    buffer_add_char(key, '\0');
    buffer_add(key, path ? path : "");
}

// Static functions may share a name, so the key also has the function's index. With
// `splits_inlined` it has not, since inlined copies can find their function's row only by name.
static void add_function_key(struct builder *builder, const struct function *function,
                             const char *path)
{
    if (builder->options->joins_copies) {
        add_source_key(&builder->key, function->name, path);
        return;
    }
    buffer_add(&builder->key, function->name);
    if (!builder->options->splits_inlined && function->kind == FUNCTION_NAMED) {
        buffer_add_char(&builder->key, '\0');
        buffer_add_decimal(&builder->key, function->index);
    }
}

static bool function_row(struct builder *builder, const struct function *function, size_t *number)
{
    size_t *known = &builder->function_rows[function->index];
    if (*known) {
        *number = *known - 1;
        return true;
    }
    struct frame place = {0};
    if (builder->options->joins_copies &&
        !ranking_locate_function(builder->profile, function, &place, builder->error))
        return false;
    add_function_key(builder, function, place.path);
    if (!take_row(builder, (struct row){.path = place.path}, number))
        return false;
    *known = *number + 1;
    struct row *row = &builder->ranking->rows.items[*number];
    row->function = function;
    row->has_calls = !(builder->profile->content & CONTENT_SAMPLES);
    return true;
}

static bool is_within(const struct builder *builder, const struct site *site,
                      const struct location *location, size_t level)
{
    const char *within = builder->options->within;
    if (level + 1 == location->depth)
        return function_has_name(site->function, within);
    const struct frame *frame = &location->frames[level];
    struct function inlined = {.name = code_inlined_name(builder->profile->code, frame),
                               .symbol = frame->function};
    return function_has_name(&inlined, within);
}

static bool gather_frame(struct builder *builder, const struct site *site,
                         const struct location *location, size_t level)
{
    const struct ranking_options *options = builder->options;
    const struct frame *frame = &location->frames[level];
    if (options->within && !is_within(builder, site, location, level))
        return true;
    if (options->by == BY_FUNCTION) {
        if (level + 1 == location->depth)
            return true; // the node stands for it
        const char *name = code_inlined_name(builder->profile->code, frame);
        if (options->joins_copies)
            add_source_key(&builder->key, name, frame->path);
        else
            buffer_add(&builder->key, name);
    } else {
        buffer_add(&builder->key, frame->path ? frame->path : site->function->name);
        if (frame->path && options->by == BY_LINE) {
            buffer_add_char(&builder->key, ':');
            buffer_add_decimal(&builder->key, frame->line);
        }
    }
    return gather(builder, site, frame);
}

static bool gather_mnemonic(struct builder *builder, const struct site *site)
{
    struct text assembly = text_of(site->assembly ? site->assembly : "");
    struct disassembly *disassembly = builder->options->disassembly;
    bool is_outside = site->function->kind == FUNCTION_OUTSIDE;
    if (assembly.length == 0 && disassembly && !site->stated && !is_outside &&
        !disassembly_get(disassembly, site->pc, &assembly, builder->error))
        return false;
    struct text mnemonic = instruction_mnemonic(builder->profile->code->isa, assembly);
    buffer_add_text(&builder->key, mnemonic.length ? mnemonic
                                   : is_outside    ? text_of(site->function->name)
                                                   : text_of("(unknown)"));
    return gather(builder, site, NULL);
}

static bool gather_site(struct builder *builder, const struct site *site)
{
    const struct ranking_options *options = builder->options;
    if (options->by == BY_MNEMONIC)
        return gather_mnemonic(builder, site);
    if (options->by == BY_ADDRESS) {
        if (site->lacks_pc)
            buffer_add(&builder->key, site->function->name);
        else
            buffer_add_address(&builder->key, site->pc);
        return gather(builder, site, NULL);
    }
    if (options->by == BY_FUNCTION && !options->splits_inlined)
        return true;
    struct location location;
    if (!code_locate(builder->profile->code, site, &location, builder->error))
        return false;
    for (size_t level = 0; level < location.depth; level++) {
        if (!gather_frame(builder, site, &location, level))
            return false;
    }
    return true;
}

static const struct membership *rows_of(struct builder *builder, const struct site *site)
{
    if (builder->known[site->index])
        return builder->known[site->index];
    builder->gathered.count = 0;
    if (!gather_site(builder, site))
        return NULL;
    size_t count = builder->gathered.count;
    struct membership *membership =
        arena_allocate(&builder->storage, sizeof *membership + count * sizeof(size_t));
    if (!membership) {
        error_no_memory(builder->error);
        return NULL;
    }
    for (membership->count = 0; membership->count < count; membership->count++)
        membership->rows[membership->count] = builder->gathered.items[membership->count];
    return builder->known[site->index] = membership;
}

// A row gets the total of the outermost node that puts it on the path, so recursion counts once.
static void step(struct builder *builder, size_t row, const struct profile_node *node, bool enters)
{
    if (enters)
        path_counts_enter(&builder->on_path, row);
    else if (path_counts_leave(&builder->on_path, row))
        cost_add(&builder->ranking->rows.items[row].total, node->total);
}

static bool step_call_site(struct builder *builder, const struct profile_node *node, bool enters)
{
    if (!node->call_site || builder->options->by == BY_MNEMONIC)
        return true;
    const struct membership *membership = rows_of(builder, node->call_site);
    for (size_t i = 0; membership && i < membership->count; i++)
        step(builder, membership->rows[i], node, enters);
    return membership != NULL;
}

static bool add_leaf(struct builder *builder, const struct profile_leaf *leaf, size_t own_row)
{
    const struct membership *membership = rows_of(builder, leaf->site);
    if (!membership)
        return false;
    struct row *rows = builder->ranking->rows.items;
    if (membership->count > 0 || builder->options->by == BY_FUNCTION)
        cost_add(&rows[membership->count ? membership->rows[0] : own_row].self, leaf->cost);
    for (size_t i = 0; i < membership->count; i++) {
        if (!path_counts_has(&builder->on_path, membership->rows[i]))
            cost_add(&rows[membership->rows[i]].total, leaf->cost);
    }
    return true;
}

static bool enter(void *context, struct profile_node *node)
{
    struct builder *builder = context;
    size_t own_row = 0;
    if (builder->options->by == BY_FUNCTION) {
        if (!function_row(builder, node->function, &own_row))
            return false;
        builder->ranking->rows.items[own_row].calls += node->calls;
        step(builder, own_row, node, true);
    }
    if (!step_call_site(builder, node, true))
        return false;
    for (const struct profile_leaf *leaf = node->leaves; leaf; leaf = leaf->next) {
        if (!add_leaf(builder, leaf, own_row))
            return false;
    }
    return true;
}

static bool leave(void *context, struct profile_node *node)
{
    struct builder *builder = context;
    if (builder->options->by == BY_FUNCTION)
        step(builder, builder->function_rows[node->function->index] - 1, node, false);
    return step_call_site(builder, node, false);
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    int order = COMPARE(b->self.instructions, a->self.instructions);
    order = order ? order : COMPARE(b->total.instructions, a->total.instructions);
    if (order == 0 && a->total.instructions == 0) // a call log
        order = a->self.time != b->self.time ? COMPARE(b->self.time, a->self.time)
                                             : COMPARE(b->calls, a->calls);
    order = order ? order : strcmp(a->name, b->name);
    return order || !a->function || !b->function ? order
                                                 : COMPARE(a->function->start, b->function->start);
}

static void drop_empty_rows(struct ranking *ranking)
{
    size_t kept = 0;
    for (size_t i = 0; i < ranking->rows.count; i++) {
        const struct row *row = &ranking->rows.items[i];
        if (row->total.instructions || row->total.cycles || row->total.time || row->calls)
            ranking->rows.items[kept++] = *row;
    }
    ranking->rows.count = kept;
}

bool ranking_build(struct ranking *ranking, const struct profile *profile,
                   const struct ranking_options *options, struct error *error)
{
    struct builder builder = {ranking, profile, options, error};
    builder.known = calloc(profile->code->site_count + 1, sizeof *builder.known);
    builder.function_rows = calloc(profile->code->functions.count + 1, sizeof(size_t));
    bool done = builder.known && builder.function_rows
                    ? profile_walk(profile, &(struct profile_visitor){&builder, enter, leave})
                    : error_no_memory(error);
    drop_empty_rows(ranking);
    array_sort(&ranking->rows, compare_rows);
    free(builder.known);
    free(builder.function_rows);
    path_counts_free(&builder.on_path);
    free(builder.gathered.items);
    buffer_free(&builder.key);
    arena_free(&builder.storage);
    return done;
}

void ranking_free(struct ranking *ranking)
{
    free(ranking->rows.items);
    names_free(&ranking->names);
    *ranking = (struct ranking){0};
}
