#include "analysis/timeline/call_track.h"

#include <stdlib.h>

enum {
    MAX_FOUND_ROOTS = 256 // each moves all the rows
};

bool call_track_start(struct call_track *track)
{
    return array_push(&track->levels, (struct call_level){CALL_NO_ROW, CALL_NO_ROW, true});
}

void call_track_free(struct call_track *track)
{
    free(track->rows.items);
    free(track->levels.items);
}

static struct call_level *innermost(const struct call_track *track)
{
    return &track->levels.items[track->levels.count - 1];
}

static struct call_row row_of(const struct call_track *track, const struct stack_frame *frame)
{
    return (struct call_row){
        .function = frame->function,
        .call_site = frame->call_site,
        .calls = 1,
        .depth = (uint32_t)track->levels.count - 1,
        .size = 1,
        .kind = frame->kind,
        .part = CALL_BEGINNING,
        .began_unseen = frame->began_unseen,
        .is_guessed = frame->is_guessed,
        .run = 1,
    };
}

bool call_track_open(struct call_track *track, const struct stack_frame *frame, uint64_t origin)
{
    struct call_row row = row_of(track, frame);
    row.shape = origin;
    return array_push(&track->rows, row) &&
           array_push(&track->levels, (struct call_level){track->rows.count - 1, CALL_NO_ROW});
}

bool call_track_open_around(struct call_track *track, const struct stack_frame *frame,
                            const struct site *call_site)
{
    size_t last = innermost(track)->last_child;
    if (call_site && last != CALL_NO_ROW)
        track->rows.items[last].call_site = call_site;
    size_t count = track->rows.count;
    if (!call_track_open(track, frame, 0))
        return false;
    if (count == 0 || track->has_given_out || track->found_roots++ >= MAX_FOUND_ROOTS)
        return true;
    struct call_row *rows = track->rows.items, root = rows[count];
    memmove(rows + 1, rows, count * sizeof *rows);
    rows[0] = root;
    for (size_t i = 1; i <= count; i++)
        rows[i].depth++;
    struct call_level *levels = track->levels.items;
    levels[1] = (struct call_level){0, last + 1, true};
    levels[0].last_child = CALL_NO_ROW;
    return true;
}

void call_track_keep(struct call_track *track)
{
    for (struct call_level *level = innermost(track); !level->is_inside; level--)
        level->is_inside = true;
}

// Adds the rows from `later` up to `end` to the equal ones before them, and takes them out.
static void merge(struct call_track *track, size_t later, size_t end)
{
    struct call_row *rows = track->rows.items;
    size_t length = end - later;
    for (size_t i = later; i < end; i++) {
        rows[i - length].calls += rows[i].calls;
        rows[i - length].is_guessed |= rows[i].is_guessed;
        cost_add(&rows[i - length].cost, rows[i].cost);
    }
    memmove(rows + later, rows + end, (track->rows.count - end) * sizeof *rows);
    track->rows.count -= length;
}

static bool are_equal(const struct call_row *a, const struct call_row *b)
{
    return a->shape == b->shape && a->size == b->size;
}

// `calls` are the latest of one caller, the last one first.
static bool repeat_with_period(struct call_row *const *calls, size_t period)
{
    bool continues_cycle = calls[2 * period - 1]->period == period;
    for (size_t i = 0; i < period; i++) {
        const struct call_row *later = calls[i], *earlier = calls[i + period];
        if (!are_equal(later, earlier) || later->run != earlier->run || later->is_in_cycle ||
            earlier->is_in_cycle != continues_cycle)
            return false;
    }
    return true;
}

// Once the level's last call can repeat no more, it may complete a turn of a cycle.
static void fold_cycle(struct call_track *track, struct call_level *level)
{
    if (level->last_child == CALL_NO_ROW)
        return;
    struct call_row *rows = track->rows.items, *calls[2 * CALL_TREE_LONGEST_CYCLE];
    size_t count = 0;
    for (struct call_row *row = &rows[level->last_child]; count < COUNT_OF(calls);
         row -= row->previous) {
        calls[count++] = row;
        if (count >= 4 && count % 2 == 0 && repeat_with_period(calls, count / 2)) {
            size_t period = count / 2;
            row->turns += row->period ? 1 : 2;
            row->period = (uint8_t)period;
            for (size_t i = period; i < count; i++)
                calls[i]->is_in_cycle = true;
            size_t end = level->last_child + calls[0]->size;
            level->last_child = (size_t)(calls[period] - rows);
            merge(track, (size_t)(calls[period - 1] - rows), end);
            return;
        }
        if (row->previous == 0)
            return;
    }
}

static uint64_t mix(uint64_t hash, uint64_t more)
{
    hash = (hash ^ more) * 0xff51afd7ed558ccd;
    return hash ^ hash >> 32;
}

static uint64_t shape_of(const struct call_row *row)
{
    uint64_t shape =
        mix(mix(1, row->shape << 32 | row->function->index), row->kind << 8 | row->end);
    for (const struct call_row *child = row + 1; child < row + row->size; child += child->size)
        shape = mix(mix(mix(shape, child->shape), child->run), child->turns << 8 | child->period);
    return shape;
}

// The last rows are a call that has just closed.
static void add_to_caller(struct call_track *track, size_t size)
{
    struct call_level *caller = innermost(track);
    struct call_row *rows = track->rows.items;
    size_t start = track->rows.count - size;
    if (caller->last_child != CALL_NO_ROW && are_equal(&rows[caller->last_child], &rows[start])) {
        rows[caller->last_child].run++;
        merge(track, start, track->rows.count);
        return;
    }
    fold_cycle(track, caller);
    start = track->rows.count - size;
    if (caller->last_child != CALL_NO_ROW)
        rows[start].previous = (uint32_t)(start - caller->last_child);
    caller->last_child = start;
}

bool call_track_close(struct call_track *track, const struct stack_frame *frame, enum frame_end end,
                      struct cost cost)
{
    struct call_level level = *innermost(track);
    track->levels.count--;
    if (!level.is_inside) {
        track->rows.count = level.row;
        return true;
    }
    fold_cycle(track, &level);
    if (level.row == CALL_NO_ROW) {
        struct call_row ending = row_of(track, frame);
        ending.part = CALL_ENDING;
        ending.calls = 0;
        ending.cost = cost;
        ending.end = end;
        return array_push(&track->rows, ending);
    }
    struct call_row *row = &track->rows.items[level.row];
    row->part = CALL_WHOLE;
    row->is_guessed = frame->is_guessed;
    row->cost = cost;
    row->end = end;
    row->size = (uint32_t)(track->rows.count - level.row);
    row->shape = shape_of(row);
    add_to_caller(track, row->size);
    return true;
}

size_t call_track_ready_rows(struct call_track *track)
{
    if (track->levels.count == 1)
        fold_cycle(track, innermost(track));
    // Open calls that are not in the region, or not yet, have the last rows.
    size_t count = track->rows.count;
    for (const struct call_level *level = innermost(track); !level->is_inside; level--)
        count--;
    return count;
}

void call_track_forget(struct call_track *track, size_t count)
{
    if (count == 0)
        return;
    track->has_given_out = true;
    track->rows.count -= count;
    memmove(track->rows.items, track->rows.items + count,
            track->rows.count * sizeof *track->rows.items);
    for (size_t i = 0; i < track->levels.count; i++) {
        struct call_level *level = &track->levels.items[i];
        level->row = level->is_inside ? CALL_NO_ROW : level->row - count;
        level->last_child = CALL_NO_ROW;
    }
}
