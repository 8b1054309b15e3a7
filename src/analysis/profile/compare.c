#include "analysis/profile/compare.h"

#include "analysis/profile/moved_lines.h"

#include <stdlib.h>
#include <sys/param.h>

// A row's aliases are its function's name, if it has one, with ever more of the end of its path:
// "init", "init uart.c", "init drivers/uart.c". It is matched by the shortest that is not shared.
struct alias {
    const char *paths[SIDES]; // of the first row that has it
    bool is_shared;           // by rows of different files on one side
};

struct matcher {
    struct profile_comparison *comparison;
    const struct ranked_run *runs;
    bool has_same_paths; // the sides are of one build, made in one folder
    struct names alias_keys, file_keys, row_keys;
    ARRAY(struct moved_line) lines; // of the rows that are lines, in their order
    size_t next_line;
    ARRAY(struct alias) aliases;
    struct buffer key;
};

// The path's end with one more component than `tail`; NULL after the whole path.
static const char *longer_tail(const char *path, const char *tail)
{
    if (tail == path)
        return NULL;
    const char *slash = memrchr(path, '/', (size_t)(tail - 1 - path));
    return slash ? slash + 1 : path;
}

// Across builds a function may have moved to another file, so its name alone is tried first.
static const char *shortest_tail(const struct matcher *matcher, const char *path)
{
    const char *end = path + strlen(path);
    if (matcher->has_same_paths)
        return path;
    return matcher->comparison->by == BY_FUNCTION || end == path ? end : longer_tail(path, end);
}

// Leaves the alias in `matcher->key`. NULL when memory runs out.
static struct alias *find_alias(struct matcher *matcher, const struct row *row, const char *tail)
{
    struct buffer *key = &matcher->key;
    key->length = 0;
    if (matcher->comparison->by == BY_FUNCTION || !row->path)
        buffer_add(key, row->name);
    buffer_add_char(key, '\0');
    buffer_add(key, tail);
    size_t number;
    if (key->failed || !names_add(&matcher->alias_keys, buffer_text(key), &number) ||
        (number == matcher->aliases.count && !array_push(&matcher->aliases, (struct alias){0})))
        return NULL;
    return &matcher->aliases.items[number];
}

static bool note_aliases(struct matcher *matcher, int side, const struct row *row)
{
    const char *path = row->path ? row->path : "";
    for (const char *tail = shortest_tail(matcher, path); tail; tail = longer_tail(path, tail)) {
        struct alias *alias = find_alias(matcher, row, tail);
        if (!alias)
            return false;
        if (!alias->paths[side])
            alias->paths[side] = path;
        alias->is_shared |= strcmp(alias->paths[side], path) != 0;
    }
    return true;
}

// Each side may have loaded its images elsewhere. The image's number takes the unused top bits.
static uint64_t linked_address(const struct profile *profile, const struct image *image,
                               uint64_t address)
{
    uint64_t number = program_image_number(profile->code->program, image);
    return (address - image->bias) ^ (number << 51);
}

static bool make_row_key(struct matcher *matcher, int side, const struct row *row)
{
    const struct image *image = row->site ? row->site->function->image : NULL;
    if (matcher->comparison->by == BY_ADDRESS && image) {
        uint64_t address = linked_address(matcher->runs[side].profile, image, row->site->pc);
        matcher->key.length = 0;
        buffer_add_decimal(&matcher->key, address);
        return !matcher->key.failed;
    }
    const char *path = row->path ? row->path : "";
    for (const char *tail = shortest_tail(matcher, path); tail; tail = longer_tail(path, tail)) {
        const struct alias *alias = find_alias(matcher, row, tail);
        if (!alias)
            return false;
        if (!alias->is_shared)
            break;
    }
    return !matcher->key.failed;
}

static bool is_line(const struct matcher *matcher, const struct row *row)
{
    return matcher->comparison->by == BY_LINE && row->path && row->frame->line > 0;
}

static bool note_line(struct matcher *matcher, int side, const struct row *row)
{
    size_t file;
    return !is_line(matcher, row) ||
           (make_row_key(matcher, side, row) &&
            names_add(&matcher->file_keys, buffer_text(&matcher->key), &file) &&
            array_push(&matcher->lines, (struct moved_line){side == NEW, file, row->frame}));
}

// ":12", or ":12-20" for an edited function.
static void add_line_number(struct buffer *key, const struct moved_line *line)
{
    if (line->number)
        buffer_printf(key, line->last ? ":%u-%u" : ":%u", line->number, line->last);
    else
        buffer_printf(key, ":%u (old source)", line->frame->line);
}

static bool name_line(struct matcher *matcher, struct profile_delta *delta,
                      const struct moved_line *line)
{
    struct buffer *name = &matcher->key;
    name->length = 0;
    buffer_add(name, delta->path);
    add_line_number(name, line);
    delta->line = line->number;
    delta->last_line = line->last;
    delta->lacks_total |= line->last > 0; // one of its lines may have called another
    return !name->failed && (delta->name = arena_copy(&matcher->comparison->names,
                                                      buffer_text(name).start, name->length));
}

static bool add_row(struct matcher *matcher, int side, const struct row *row)
{
    struct profile_comparison *comparison = matcher->comparison;
    const struct moved_line *line =
        is_line(matcher, row) ? &matcher->lines.items[matcher->next_line++] : NULL;
    size_t number;
    if (!make_row_key(matcher, side, row))
        return false;
    if (line)
        add_line_number(&matcher->key, line);
    if (matcher->key.failed ||
        !names_add(&matcher->row_keys, buffer_text(&matcher->key), &number) ||
        (number == comparison->rows.count &&
         !array_push(&comparison->rows, (struct profile_delta){0})))
        return false;
    struct profile_delta *delta = &comparison->rows.items[number];
    delta->name = row->name;
    delta->path = row->path;
    delta->lacks_calls |= !row->has_calls;
    delta->lacks_total |= !row->has_total;
    delta->sides[side].ran = true;
    delta->sides[side].self += metric_figure(comparison->unit, row->self, row->calls);
    delta->sides[side].total += metric_figure(comparison->unit, row->total, row->calls);
    delta->sides[side].calls += row->calls;
    return !line || name_line(matcher, delta, line);
}

static bool each_row(struct matcher *matcher,
                     bool (*visit)(struct matcher *matcher, int side, const struct row *row))
{
    for (int side = OLD; side < SIDES; side++) {
        const struct ranking *ranking = &matcher->runs[side].ranking;
        for (size_t i = 0; i < ranking->rows.count; i++) {
            if (!visit(matcher, side, &ranking->rows.items[i]))
                return false;
        }
    }
    return true;
}

// Two ELF files without a build id count as one build if their code is the same, even if they were
// compiled in different folders. The path of a function that ran on both sides tells which it is.
static bool compare_paths(const struct ranked_run *runs, bool *are_same, struct error *error)
{
    struct map old_paths = {0}; // by a function's address
    bool done = true;
    for (int side = OLD; side < SIDES; side++) {
        const struct profile *profile = runs[side].profile;
        for (uint32_t i = 1; done && i < profile->functions.count; i++) {
            const struct function *function = profile_function(profile, i);
            struct frame place;
            done = profile_locate_function(profile, function, &place, error);
            if (!done || !place.path || function->image->was_found)
                continue;
            uint64_t key = linked_address(profile, function->image, function->start);
            const char *old_path = map_get_pointer(&old_paths, key);
            if (side == OLD)
                done = map_put(&old_paths, key, (uintptr_t)place.path) || error_no_memory(error);
            else if (old_path && strcmp(old_path, place.path) != 0)
                *are_same = false;
        }
    }
    map_free(&old_paths);
    return done;
}

static bool match_rows(struct profile_comparison *comparison, const struct ranked_run *runs,
                       struct error *error)
{
    bool is_one_build =
        provenance_shares_build(&runs[OLD].profile->provenance, &runs[NEW].profile->provenance);
    if (comparison->by == BY_ADDRESS && !is_one_build)
        return error_set(error, "the addresses of different builds do not compare; try --by line");
    struct matcher matcher = {comparison, runs, .has_same_paths = is_one_build};
    if (is_one_build && !compare_paths(runs, &matcher.has_same_paths, error))
        return false;
    bool done = each_row(&matcher, note_aliases) && each_row(&matcher, note_line) &&
                moved_lines_place(matcher.lines.items, matcher.lines.count, is_one_build) &&
                each_row(&matcher, add_row);
    free(matcher.lines.items);
    names_free(&matcher.file_keys);
    names_free(&matcher.alias_keys);
    names_free(&matcher.row_keys);
    free(matcher.aliases.items);
    buffer_free(&matcher.key);
    return done || error_no_memory(error);
}

static const char *name_of_kind(unsigned content)
{
    return content & CONTENT_CALLS ? "calls" : metric_name(METRIC_INSTRUCTIONS, content);
}

static bool choose_unit(struct profile_comparison *comparison, const struct ranked_run *runs,
                        struct error *error)
{
    unsigned before = runs[OLD].profile->content, after = runs[NEW].profile->content;
    comparison->content = (before & after) | ((before | after) & CONTENT_LACKS_CALLS);
    if (!(comparison->content & (CONTENT_INSTRUCTIONS | CONTENT_CALLS | CONTENT_SAMPLES)))
        return error_set(error, "the old run records %s and the new one %s, which do not compare",
                         name_of_kind(before), name_of_kind(after));
    if (comparison->unit == METRIC_DEFAULT && metric_is_known(METRIC_CYCLES, comparison->content))
        comparison->unit = METRIC_CYCLES;
    if (comparison->unit == METRIC_CALLS && comparison->by != BY_FUNCTION)
        return error_set(error, "only functions have calls; choose another --unit");
    const char *old_formats = runs[OLD].profile->provenance.formats;
    const char *new_formats = runs[NEW].profile->provenance.formats;
    if (comparison->unit == METRIC_TIME && !(comparison->content & CONTENT_CALLS) &&
        strcmp(old_formats, new_formats) != 0)
        return error_set(error, "%s and %s have each their own unit of time; choose another --unit",
                         old_formats, new_formats);
    return metric_choose(&comparison->unit, comparison->content, error);
}

// These options change the totals, on which the threshold depends.
static bool check_stack_options(const struct ranked_run *runs, struct error *error)
{
    const struct provenance *before = &runs[OLD].profile->provenance;
    const struct provenance *after = &runs[NEW].profile->provenance;
    const char *option = before->nests_traps != after->nests_traps ? "--nest-traps"
                         : before->drops_tail_callers != after->drops_tail_callers
                             ? "--drop-tail-callers"
                             : NULL;
    return !option ||
           error_set(error, "only one of the runs was read with %s, so they do not compare",
                     option);
}

static bool check_regions(const struct ranked_run *runs, struct error *error)
{
    const struct provenance *before = &runs[OLD].profile->provenance;
    const struct provenance *after = &runs[NEW].profile->provenance;
    if (!provenance_knows_region(before) || !provenance_knows_region(after) ||
        compare_optional_strings(before->region, after->region) == 0)
        return true;
    struct buffer both = {0};
    provenance_describe_region(before, &both);
    buffer_add(&both, " and the new one ");
    provenance_describe_region(after, &both);
    error_format(error, "the old profile holds %.*s, so they do not compare",
                 TEXT_ARGUMENTS(buffer_text(&both)));
    buffer_free(&both);
    return false;
}

// By more than `share`, in a threshold's unit, of `whole`.
static bool grew(uint64_t before, uint64_t after, uint64_t share, uint64_t whole)
{
    return after > before &&
           (__uint128_t)(after - before) * 100 * ONE_PERCENT > (__uint128_t)share * whole;
}

// A row is over the threshold only if its growth also matters to the whole run. Two cases do not
// count: code that is now inlined into a function, which leaves its total as it was; and a new row,
// which may be an old one under another name.
static void judge_row(const struct profile_comparison *comparison, struct profile_delta *row)
{
    uint64_t before = row->sides[OLD].self, after = row->sides[NEW].self;
    uint64_t floor = MIN(comparison->threshold, ONE_PERCENT), whole = comparison->whole[OLD];
    if (!row->sides[OLD].ran || !grew(before, after, comparison->threshold, before))
        return;
    row->is_over_threshold =
        grew(before, after, floor, whole) &&
        (row->lacks_total || grew(row->sides[OLD].total, row->sides[NEW].total, floor, whole));
    row->is_overlooked = !row->is_over_threshold;
}

static void apply_threshold(struct profile_comparison *comparison)
{
    const uint64_t *whole = comparison->whole;
    comparison->is_whole_over_threshold =
        grew(whole[OLD], whole[NEW], comparison->threshold, whole[OLD]);
    for (size_t i = 0; i < comparison->rows.count; i++) {
        struct profile_delta *row = &comparison->rows.items[i];
        judge_row(comparison, row);
        comparison->rows_over_threshold += row->is_over_threshold;
    }
}

static int compare_deltas(const void *left, const void *right)
{
    const struct profile_delta *a = left, *b = right;
    int order = COMPARE(b->is_over_threshold, a->is_over_threshold);
    order = order ? order
                  : COMPARE(distance_between(b->sides[OLD].self, b->sides[NEW].self),
                            distance_between(a->sides[OLD].self, a->sides[NEW].self));
    order = order ? order : COMPARE(b->sides[NEW].self, a->sides[NEW].self);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : strcmp(a->path ? a->path : "", b->path ? b->path : "");
}

bool profiles_compare(struct profile_comparison *comparison, const struct ranked_run runs[SIDES],
                      struct error *error)
{
    if (!choose_unit(comparison, runs, error) || !check_stack_options(runs, error) ||
        !check_regions(runs, error) || !match_rows(comparison, runs, error) ||
        !profiles_find_shortfall(runs[OLD].profile, runs[NEW].profile, &comparison->shortfall,
                                 error))
        return false;
    for (size_t i = 0; i < comparison->rows.count; i++) {
        for (int side = OLD; side < SIDES; side++)
            comparison->whole[side] += comparison->rows.items[i].sides[side].self;
    }
    if (comparison->threshold != NO_THRESHOLD)
        apply_threshold(comparison);
    array_sort(&comparison->rows, compare_deltas);
    return true;
}

void profile_comparison_free(struct profile_comparison *comparison)
{
    free(comparison->rows.items);
    arena_free(&comparison->names);
}
