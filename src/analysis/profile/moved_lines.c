#include "analysis/profile/moved_lines.h"

#include "base/array.h"
#include "base/map.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

// The lines of one function that ran in one build.
struct extent {
    size_t file;
    const char *function;
    bool is_new;
    uint32_t declared, first, last;
};

// A function that ran in both.
struct landmark {
    struct extent before, after;
    bool is_edited;
};

struct survey {
    ARRAY(struct extent) extents;
    ARRAY(struct landmark) landmarks; // by file and old line
    struct map numbers;               // of the landmarks, plus one, by key_of
};

static uint64_t key_of(size_t file, bool is_new, uint32_t declared)
{
    return (uint64_t)file << 33 | (uint64_t)is_new << 32 | declared;
}

// False also for a line that its function has included from another file.
static bool has_function(const struct frame *frame)
{
    return frame->function && frame->declared_path && frame->declared_line > 0 &&
           frame->declared_line <= frame->line &&
           strcmp(basename(frame->declared_path), basename(frame->path)) == 0;
}

static int compare_names(const struct extent *a, const struct extent *b)
{
    return a->file != b->file ? COMPARE(a->file, b->file) : strcmp(a->function, b->function);
}

static int compare_extents(const void *left, const void *right)
{
    const struct extent *a = left, *b = right;
    int order = compare_names(a, b);
    order = order ? order : COMPARE(a->is_new, b->is_new);
    return order ? order : COMPARE(a->declared, b->declared);
}

static bool find_extents(struct survey *survey, const struct moved_line *lines, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct frame *frame = lines[i].frame;
        if (has_function(frame) &&
            !array_push(&survey->extents,
                        (struct extent){lines[i].file, frame->function, lines[i].is_new,
                                        frame->declared_line, frame->line, frame->line}))
            return false;
    }
    array_sort(&survey->extents, compare_extents);
    struct extent *all = survey->extents.items;
    size_t kept = 0;
    for (size_t i = 0; i < survey->extents.count; i++) {
        if (kept == 0 || compare_extents(&all[kept - 1], &all[i]) != 0)
            all[kept++] = all[i];
        all[kept - 1].first = MIN(all[kept - 1].first, all[i].first);
        all[kept - 1].last = MAX(all[kept - 1].last, all[i].last);
    }
    survey->extents.count = kept;
    return true;
}

// Namesakes in one file, such as overloads, pair up in order if both builds ran equally many.
static bool pair_extents(struct survey *survey)
{
    const struct extent *all = survey->extents.items;
    for (size_t first = 0, end = 0; first < survey->extents.count; first = end) {
        size_t old_count = 0;
        for (; end < survey->extents.count && compare_names(&all[first], &all[end]) == 0; end++)
            old_count += !all[end].is_new;
        for (size_t i = first; 2 * old_count == end - first && i < first + old_count; i++) {
            if (!array_push(&survey->landmarks, (struct landmark){all[i], all[i + old_count]}))
                return false;
        }
    }
    return true;
}

static int compare_landmarks(const void *left, const void *right)
{
    const struct extent *a = &((const struct landmark *)left)->before;
    const struct extent *b = &((const struct landmark *)right)->before;
    int order = COMPARE(key_of(a->file, false, a->declared), key_of(b->file, false, b->declared));
    return order ? order : strcmp(a->function, b->function);
}

static int64_t shift_of(const struct landmark *landmark)
{
    return (int64_t)landmark->after.declared - landmark->before.declared;
}

// NULL if that one is not in the file.
static const struct landmark *landmark_at(const struct survey *survey, size_t index, size_t file)
{
    return index < survey->landmarks.count && survey->landmarks.items[index].before.file == file
               ? &survey->landmarks.items[index]
               : NULL;
}

// The index of the first landmark that begins below this old line.
static size_t index_below(const struct survey *survey, size_t file, uint32_t line)
{
    size_t low = 0, high = survey->landmarks.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct extent *before = &survey->landmarks.items[middle].before;
        if (key_of(before->file, false, before->declared) <= key_of(file, false, line))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// A function has kept its length if its last line, or the next function, has moved as it has. A
// function within it, such as a lambda, tells nothing of the lines that follow.
static bool judge_landmarks(struct survey *survey, bool is_one_build)
{
    array_sort(&survey->landmarks, compare_landmarks);
    for (size_t i = 0; i < survey->landmarks.count; i++) {
        struct landmark *each = &survey->landmarks.items[i];
        size_t file = each->before.file;
        const struct landmark *next =
            landmark_at(survey, index_below(survey, file, each->before.last), file);
        each->is_edited = !is_one_build && each->before.last + shift_of(each) != each->after.last &&
                          !(next && shift_of(next) == shift_of(each));
        if (!map_put(&survey->numbers, key_of(file, false, each->before.declared), i + 1) ||
            !map_put(&survey->numbers, key_of(file, true, each->after.declared), i + 1))
            return false;
    }
    return true;
}

// An old line outside the landmarks has moved with those around it, if they agree.
static uint32_t place_between(const struct survey *survey, size_t file, uint32_t line)
{
    size_t low = index_below(survey, file, line);
    const struct landmark *above = low > 0 ? landmark_at(survey, low - 1, file) : NULL;
    const struct landmark *below = landmark_at(survey, low, file);
    int64_t shift = above ? shift_of(above) : 0;
    bool is_sure = below ? shift_of(below) == shift : !(above && above->is_edited);
    return is_sure ? (uint32_t)(line + shift) : 0;
}

static void place_line(const struct survey *survey, struct moved_line *line)
{
    const struct frame *frame = line->frame;
    uint64_t key = key_of(line->file, line->is_new, frame->declared_line);
    uint64_t number = has_function(frame) ? map_get(&survey->numbers, key) : 0;
    const struct landmark *own = number ? landmark_at(survey, number - 1, line->file) : NULL;
    line->last = own && own->is_edited ? own->after.last : 0;
    if (line->last)
        line->number = own->after.first;
    else if (line->is_new)
        line->number = frame->line;
    else if (own)
        line->number = (uint32_t)(frame->line + shift_of(own));
    else
        line->number = place_between(survey, line->file, frame->line);
}

bool moved_lines_place(struct moved_line *lines, size_t count, bool is_one_build)
{
    struct survey survey = {0};
    bool done = find_extents(&survey, lines, count) && pair_extents(&survey) &&
                judge_landmarks(&survey, is_one_build);
    for (size_t i = 0; done && i < count; i++)
        place_line(&survey, &lines[i]);
    free(survey.extents.items);
    free(survey.landmarks.items);
    map_free(&survey.numbers);
    return done;
}
