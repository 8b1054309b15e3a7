// The page for a trace: what got slower or faster since an older run. The figures of functions and
// lines are those of `top --base`.
#include "analysis/profile/flame.h"
#include "views/report/trace_page.h"

#include <stdlib.h>

struct changes {
    struct trace_page *page;
    struct ranked_run runs[SIDES];
    struct profile_comparison comparison;
};

// changes_free must follow, even on failure.
static bool changes_build(struct changes *changes, struct trace_page *page, enum ranking_key by,
                          enum metric unit)
{
    *changes = (struct changes){page, .comparison = {by, unit, .threshold = NO_THRESHOLD}};
    struct ranking_options options = {by, page->run->shows_inlined, .joins_copies = true};
    for (int side = OLD; side < SIDES; side++) {
        struct ranked_run *run = &changes->runs[side];
        run->profile = page->run->base->profiles[side];
        if (!ranking_build(&run->ranking, run->profile, &options, page->page.error))
            return false;
    }
    return profiles_compare(&changes->comparison, changes->runs, page->page.error);
}

static void changes_free(struct changes *changes)
{
    profile_comparison_free(&changes->comparison);
    ranking_free(&changes->runs[OLD].ranking);
    ranking_free(&changes->runs[NEW].ranking);
}

static void add_difference(struct page *page, uint64_t before, uint64_t after)
{
    json_signed(&page->json, NULL, (int64_t)(after - before));
}

// "+50.0%"; empty if there was nothing before.
static void add_growth(struct page *page, uint64_t before, uint64_t after)
{
    if (before > 0) {
        buffer_add(&page->scratch, after > before ? "+" : after < before ? "-" : "");
        buffer_add_percent(&page->scratch, distance_between(before, after), before);
    }
    page_add_scratch(page, NULL);
}

// How many bytes two paths have in common at their ends. Either may be NULL.
static size_t common_tail(const char *a, const char *b)
{
    size_t a_length = a ? strlen(a) : 0, b_length = b ? strlen(b) : 0, count = 0;
    while (count < a_length && count < b_length &&
           a[a_length - 1 - count] == b[b_length - 1 - count])
        count++;
    return count;
}

// The stacks of both runs in one tree. Node 0 stands above the roots.
struct joint_node {
    size_t delta; // an index into the comparison's rows; their count for "(pruned)"
    size_t parent;
    uint64_t totals[SIDES];
};

struct joiner {
    struct changes *changes;
    struct names names;   // of the deltas
    ARRAY(size_t) latest; // by name: the last delta that has it, plus one
    size_t *earlier;      // by delta: the namesake before it, plus one
    ARRAY(struct joint_node) nodes;
    struct map children; // by parent and delta
};

static bool index_deltas(struct joiner *joiner)
{
    const struct profile_comparison *comparison = &joiner->changes->comparison;
    if (!(joiner->earlier = calloc(comparison->rows.count + 1, sizeof *joiner->earlier)))
        return false;
    for (size_t i = 0, name; i < comparison->rows.count; i++) {
        if (!names_add(&joiner->names, text_of(comparison->rows.items[i].name), &name) ||
            (name == joiner->latest.count && !array_push(&joiner->latest, 0)))
            return false;
        joiner->earlier[i] = joiner->latest.items[name];
        joiner->latest.items[name] = i + 1;
    }
    return array_push(&joiner->nodes, (struct joint_node){0});
}

// Of namesakes, the one whose path ends most alike: the builds may lie in different folders.
static size_t delta_of(const struct joiner *joiner, int side, const char *name, const char *path)
{
    const struct profile_comparison *comparison = &joiner->changes->comparison;
    size_t best = comparison->rows.count, best_score = 0, number;
    if (!names_find(&joiner->names, text_of(name), &number))
        return best;
    for (size_t at = joiner->latest.items[number]; at; at = joiner->earlier[at - 1]) {
        const struct profile_delta *delta = &comparison->rows.items[at - 1];
        size_t score = 1 + 2 * common_tail(path, delta->path) +
                       (compare_optional_strings(path, delta->path) == 0);
        if (delta->sides[side].ran && score > best_score) {
            best = at - 1;
            best_score = score;
        }
    }
    return best;
}

// Moves `at` to its child for that delta.
static bool descend(struct joiner *joiner, size_t *at, size_t delta)
{
    uint64_t key = (uint64_t)*at << 32 | delta;
    size_t parent = *at;
    if ((*at = map_get(&joiner->children, key)))
        return true;
    *at = joiner->nodes.count;
    return array_push(&joiner->nodes, (struct joint_node){delta, parent}) &&
           map_put(&joiner->children, key, *at);
}

static bool join_side(struct joiner *joiner, int side)
{
    struct row_index *index = &joiner->changes->runs[side].ranking.index;
    enum metric unit = joiner->changes->comparison.unit;
    struct flame flame = {0};
    ARRAY(size_t) joint = {0}; // by flame node
    bool done = flame_build(&flame, index);
    for (size_t i = 0; done && i < flame.nodes.count; i++) {
        const struct flame_node *node = &flame.nodes.items[i];
        size_t at = node->depth && joint.items ? joint.items[node->parent] : 0;
        struct frame place = {0};
        done = (node->row == NO_ROW || row_index_locate(index, node->row, &place)) &&
               ((descend(joiner, &at, delta_of(joiner, side, node->name, place.path)) &&
                 array_push(&joint, at)) ||
                error_no_memory(index->error));
        if (done)
            joiner->nodes.items[at].totals[side] += metric_figure(unit, node->self, node->calls);
    }
    free(joint.items);
    flame_free(&flame);
    return done;
}

static bool add_joint_flame(struct joiner *joiner)
{
    struct page *page = &joiner->changes->page->page;
    if (!join_side(joiner, NEW) || !join_side(joiner, OLD))
        return false;
    struct joint_node *nodes = joiner->nodes.items;
    for (size_t i = joiner->nodes.count; --i > 0;) {
        for (int side = OLD; side < SIDES; side++)
            nodes[nodes[i].parent].totals[side] += nodes[i].totals[side];
    }
    bool done = true;
    json_open_array(&page->json, "flame");
    for (size_t i = 1; done && i < joiner->nodes.count; i++) {
        json_unsigned(&page->json, NULL, nodes[i].delta);
        json_unsigned(&page->json, NULL, nodes[i].parent);
        json_unsigned(&page->json, NULL, nodes[i].totals[OLD]);
        json_unsigned(&page->json, NULL, nodes[i].totals[NEW]);
        add_difference(page, nodes[i].totals[OLD], nodes[i].totals[NEW]);
        done = page_drain(page);
    }
    json_close_array(&page->json);
    return done;
}

// Which of the page's functions each delta leads to.
static bool add_links(struct joiner *joiner)
{
    struct trace_page *page = joiner->changes->page;
    const struct ranking *ranking = &joiner->changes->runs[NEW].ranking;
    bool done = true;
    json_open_array(&page->page.json, "links");
    for (size_t i = 0; done && i < ranking->rows.count; i++) {
        const struct row *row = &ranking->rows.items[i];
        if (!row->function)
            continue;
        json_unsigned(&page->page.json, NULL, delta_of(joiner, NEW, row->name, row->path));
        done = trace_page_add_function(page, row->function);
    }
    json_close_array(&page->page.json);
    return done;
}

static bool add_stacks(struct changes *changes)
{
    struct joiner joiner = {changes};
    bool done = (index_deltas(&joiner) || error_no_memory(changes->page->page.error)) &&
                add_joint_flame(&joiner) && add_links(&joiner);
    names_free(&joiner.names);
    free(joiner.latest.items);
    free(joiner.earlier);
    free(joiner.nodes.items);
    map_free(&joiner.children);
    return done;
}

// Its own cost before and after, with null for a side on which it did not run; by how much and by
// what part that has changed; and the change of its total.
static void add_change(struct page *page, const struct profile_delta *delta)
{
    uint64_t before = delta->sides[OLD].self, after = delta->sides[NEW].self;
    for (int side = OLD; side < SIDES; side++)
        json_unsigned_or_null(&page->json, NULL, delta->sides[side].ran, delta->sides[side].self);
    add_difference(page, before, after);
    if (delta->sides[OLD].ran && delta->sides[NEW].ran)
        add_growth(page, before, after);
    else
        json_string(&page->json, NULL, delta->sides[NEW].ran ? "new" : "gone");
    if (delta->lacks_total)
        json_null(&page->json, NULL);
    else
        add_difference(page, delta->sides[OLD].total, delta->sides[NEW].total);
}

static struct label_origin origin_of_delta(void *comparison, size_t number)
{
    const struct profile_delta *deltas = ((struct profile_comparison *)comparison)->rows.items;
    return (struct label_origin){deltas[number].path};
}

static bool add_functions(struct changes *changes)
{
    struct page *page = &changes->page->page;
    struct profile_comparison *comparison = &changes->comparison;
    struct labels labels = {program_shortens_names(changes->page->profile->code->program),
                            origin_of_delta, comparison};
    bool done = true;
    for (size_t i = 0; done && i < comparison->rows.count; i++)
        done = labels_add(&labels, comparison->rows.items[i].name) || error_no_memory(page->error);
    json_open_array(&page->json, "functions");
    for (size_t i = 0; done && i < comparison->rows.count; i++) {
        const struct profile_delta *delta = &comparison->rows.items[i];
        json_open_array(&page->json, NULL);
        json_string(&page->json, NULL, labels_get(&labels, i));
        add_change(page, delta);
        for (int side = OLD; side < SIDES; side++)
            json_unsigned_or_null(&page->json, NULL, !delta->lacks_calls, delta->sides[side].calls);
        json_close_array(&page->json);
        done = page_drain(page);
    }
    json_close_array(&page->json);
    labels_free(&labels);
    return done;
}

// The page's file that a path of the old build stands for; NULL if none has its name.
static const char *find_new_path(const struct names *files, const char *path)
{
    const char *best = NULL;
    size_t best_length = 0;
    for (size_t i = 0; i < files->list.count; i++) {
        const char *each = files->list.items[i].start;
        size_t length = common_tail(each, path);
        if (length > best_length && strcmp(basename(each), basename(path)) == 0) {
            best = each;
            best_length = length;
        }
    }
    return best;
}

static bool add_lines(struct changes *changes)
{
    struct trace_page *page = changes->page;
    bool done = true;
    json_open_array(&page->page.json, "lines");
    for (size_t i = 0; done && i < changes->comparison.rows.count; i++) {
        const struct profile_delta *delta = &changes->comparison.rows.items[i];
        const char *path = delta->path;
        if (path && !delta->sides[NEW].ran)
            path = find_new_path(&page->files, path);
        if (!path || delta->line == 0)
            continue;
        add_change(&page->page, delta);
        json_unsigned(&page->page.json, NULL, delta->last_line);
        done = trace_page_add_place(page, path, delta->line) && page_drain(&page->page);
    }
    json_close_array(&page->page.json);
    return done;
}

static void add_summary(struct changes *changes)
{
    struct page *page = &changes->page->page;
    const struct profile_comparison *comparison = &changes->comparison;
    json_string(&page->json, "name", changes->page->run->base->name);
    json_string(&page->json, "unit", metric_name(comparison->unit, comparison->content));
    json_open_array(&page->json, "whole");
    json_unsigned(&page->json, NULL, comparison->whole[OLD]);
    json_unsigned(&page->json, NULL, comparison->whole[NEW]);
    add_difference(page, comparison->whole[OLD], comparison->whole[NEW]);
    add_growth(page, comparison->whole[OLD], comparison->whole[NEW]);
    json_close_array(&page->json);
    if (changes->runs[OLD].profile->provenance.runs != changes->runs[NEW].profile->provenance.runs)
        buffer_add(page->report->warnings, "the two runs sum different numbers of traces\n");
    if (*comparison->shortfall.message)
        buffer_printf(page->report->warnings, "the new run is cut short: %s\n",
                      comparison->shortfall.message);
}

bool trace_page_add_changes(struct trace_page *page)
{
    if (!page->run->base)
        return true;
    struct changes functions, lines = {page};
    json_open_object(&page->page.json, "base");
    bool done = changes_build(&functions, page, BY_FUNCTION, page->run->base->unit) &&
                add_functions(&functions) && add_stacks(&functions);
    if (done)
        add_summary(&functions);
    enum metric unit = functions.comparison.unit;
    bool has_lines = unit != METRIC_CALLS && !(functions.comparison.content & CONTENT_CALLS);
    done = done && (!has_lines || changes_build(&lines, page, BY_LINE, unit)) && add_lines(&lines);
    json_close_object(&page->page.json);
    changes_free(&functions);
    changes_free(&lines);
    return done;
}
