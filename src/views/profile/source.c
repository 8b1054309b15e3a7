// `top --source`: a function's text, with what each line cost.
#include "views/profile/costs.h"
#include "views/profile/top.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    LONGEST_IDLE_STRETCH = 40, // lines that cost nothing; a longer one is cut out
    STEP = 2,                  // between the addresses that are asked for their line
};

struct listed_line {
    uint32_t number;       // 0 marks a cut
    const struct row *row; // NULL if it cost nothing
};

// The part of the function that is in one file.
struct listing {
    const struct profile *profile;
    const struct row *const *rows; // by line
    size_t row_count;
    const char *path;
    const struct source *source;
    uint32_t first, last;
    ARRAY(struct listed_line) lines;
};

static const char *path_of(const struct row *row)
{
    return row->frame->path ? row->frame->path : "";
}

static int compare_places(const void *left, const void *right)
{
    const struct row *a = *(const struct row *const *)left, *b = *(const struct row *const *)right;
    int order = strcmp(path_of(a), path_of(b));
    return order ? order : COMPARE(a->frame->line, b->frame->line);
}

static void widen(struct listing *listing, const char *path, uint32_t line)
{
    if (line == 0 || !path || strcmp(path, listing->path) != 0)
        return;
    listing->first = MIN(listing->first, line);
    listing->last = MAX(listing->last, line);
}

// Widens the range of lines to the function's declaration and to its lines that never ran.
static bool widen_to_function(struct listing *listing, const struct function *function,
                              struct error *error)
{
    frame_list frames = {0};
    bool done = true;
    for (uint64_t offset = 0; done && offset < function->size; offset += STEP) {
        struct location location;
        done = program_locate_into(listing->profile->code->program, function->start + offset,
                                   &frames, &location, error);
        if (done) {
            const struct frame *outermost = &location.frames[location.depth - 1];
            widen(listing, outermost->path, outermost->line);
            widen(listing, location.declared_path, location.declared_line);
        }
    }
    free(frames.items);
    return done;
}

static bool find_range(struct listing *listing, const char *name, struct error *error)
{
    const struct function *latest = NULL;
    for (size_t i = 0; i < listing->row_count; i++) {
        const struct row *row = listing->rows[i];
        widen(listing, row->frame->path, row->frame->line);
        if (row->site->function == latest || !function_has_name(row->site->function, name))
            continue;
        latest = row->site->function;
        if (!widen_to_function(listing, latest, error))
            return false;
    }
    struct text next;
    if (source_line(listing->source, (size_t)listing->last + 1, &next) && text_is(next, "}"))
        listing->last++;
    return true;
}

static bool add_idle_lines(struct listing *listing, uint64_t first, uint64_t end)
{
    end = MIN(end, listing->source->line_count + 1);
    for (uint64_t number = first; number < end; number++) {
        bool cuts =
            number - first == LONGEST_IDLE_STRETCH / 2 && end - first > LONGEST_IDLE_STRETCH;
        if (!array_push(&listing->lines, (struct listed_line){cuts ? 0 : (uint32_t)number}))
            return false;
        if (cuts)
            number = end - LONGEST_IDLE_STRETCH / 2;
    }
    return true;
}

static bool choose_lines(struct listing *listing)
{
    uint64_t next = listing->first;
    for (size_t i = 0; i < listing->row_count; i++) {
        const struct row *row = listing->rows[i];
        if (!add_idle_lines(listing, next, row->frame->line) ||
            !array_push(&listing->lines, (struct listed_line){row->frame->line, row}))
            return false;
        next = MAX(next, (uint64_t)row->frame->line + 1);
    }
    return add_idle_lines(listing, next, (uint64_t)listing->last + 1);
}

static bool write_line(struct table *table, const struct listing *listing,
                       const struct listed_line *line, struct error *error)
{
    costs_add_cells(table, listing->profile, line->row);
    table_number_if(table, line->number != 0, line->number);
    struct buffer *cell = table_compose(table);
    struct text text;
    if (source_line(listing->source, line->number, &text))
        buffer_add_styled(cell, line->row ? STYLE_SOURCE : STYLE_FAINT, text);
    else if (line->number == 0)
        buffer_add(cell, line->row ? "(no line)" : "...");
    return table_end_row(table, error);
}

static bool show_file(struct listing *listing, const struct ranking *ranking,
                      const struct top_options *options, struct output *output, struct error *error)
{
    const char *name = options->ranking.within;
    if (!find_range(listing, name, error))
        return false;
    if (!choose_lines(listing))
        return error_no_memory(error);
    buffer_add_styled(&output->buffer, STYLE_FUNCTION, text_of(name));
    buffer_add(&output->buffer, *listing->path ? " in " : "");
    buffer_add_styled(&output->buffer, STYLE_PLACE, text_of(listing->path));
    buffer_add(&output->buffer, "\n\n");

    static const struct table_column columns[] = {{NULL, "line"}, {NULL, "", TABLE_LEFT}};
    struct table table = table_for(output, TABLE_TEXT);
    costs_add_columns(&table, listing->profile, ranking);
    table_add_columns(&table, columns, COUNT_OF(columns));
    table_begin(&table, NULL);
    bool done = true;
    for (size_t i = 0; done && i < listing->lines.count; i++)
        done = write_line(&table, listing, &listing->lines.items[i], error);
    done = done && table_end(&table, error);
    table_free(&table);
    return done;
}

bool top_show_source(const struct profile *profile, const struct ranking *ranking,
                     const struct top_options *options, const struct warner *warner,
                     struct output *output, struct error *error)
{
    ARRAY(const struct row *) rows = {0};
    bool done = array_reserve(&rows, ranking->rows.count) || error_no_memory(error);
    for (size_t i = 0; done && i < ranking->rows.count; i++)
        rows.items[rows.count++] = &ranking->rows.items[i];
    array_sort(&rows, compare_places);

    for (size_t start = 0, end = 0; done && start < rows.count; start = end) {
        const char *path = path_of(rows.items[start]);
        while (end < rows.count && strcmp(path_of(rows.items[end]), path) == 0)
            end++;
        const struct source *source = sources_get(options->sources, path, error);
        if (source && !source->path && *path)
            warner_send(warner, "%s was not found; --source-dir tells where it is now", path);
        struct listing listing = {profile, rows.items + start, end - start, path,
                                  source,  UINT32_MAX};
        buffer_add(&output->buffer, start ? "\n" : "");
        done = source && show_file(&listing, ranking, options, output, error);
        free(listing.lines.items);
    }
    free(rows.items);
    return done;
}
