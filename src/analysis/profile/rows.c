// A row's key is its grouping, its name, and after a NUL whatever tells it from its namesakes.
#include "analysis/profile/rows.h"

#include <stdlib.h>

enum {
    OF_FUNCTIONS = 1 << GROUP_BY_FUNCTION | 1 << GROUP_BY_IMAGE | 1 << GROUP_BY_INLINED |
                   1 << GROUP_BY_SOURCE | 1 << GROUP_BY_INLINED_SOURCE,
    OF_INLINED_FRAMES = 1 << GROUP_BY_INLINED | 1 << GROUP_BY_INLINED_SOURCE,
    OF_ALL_FRAMES = 1 << GROUP_BY_LINE | 1 << GROUP_BY_FILE | 1 << GROUP_BY_LINE_WITHIN,
    OF_SITES = 1 << GROUP_BY_ADDRESS | 1 << GROUP_BY_IMAGE | 1 << GROUP_BY_MNEMONIC,
};

void row_index_free(struct row_index *index)
{
    free(index->rows.items);
    free(index->by_site.items);
    free(index->by_function.items);
    names_free(&index->keys);
    names_free(&index->frame_keys);
    free(index->frame_rows.items);
    free(index->gathered.items);
    buffer_free(&index->key);
    labels_free(&index->labels);
    arena_free(&index->storage);
}

// The frame is that of the function itself, and not of something inlined at its start.
static bool locate_start(const struct profile *profile, const struct function *function,
                         struct location *location, struct error *error)
{
    static const struct frame unknown;
    *location = (struct location){.frames = &unknown, .depth = 1};
    if (function->symbol && function->image &&
        !program_locate(profile->code->program, function->start, location, error))
        return false;
    location->frames += location->depth - 1;
    location->depth = 1;
    return true;
}

bool profile_locate_function(const struct profile *profile, const struct function *function,
                             struct frame *place, struct error *error)
{
    struct location location;
    if (!locate_start(profile, function, &location, error))
        return false;
    *place = location.declared_path
                 ? (struct frame){NULL, location.declared_path, location.declared_line}
                 : *location.frames;
    return true;
}

static struct frame place_of_inlined(const struct frame *frame)
{
    return frame->declared_path ? (struct frame){NULL, frame->declared_path, frame->declared_line}
                                : *frame;
}

bool row_index_locate(struct row_index *index, uint32_t row, struct frame *place)
{
    const struct indexed_row *found = &index->rows.items[row];
    const struct function *function = profile_function(index->profile, found->origin.function);
    if (function)
        return profile_locate_function(index->profile, function, place, index->error);
    *place = found->frame ? place_of_inlined(found->frame) : (struct frame){0};
    return true;
}

static struct label_origin origin_of_label(void *index, size_t row)
{
    struct frame place = {0};
    row_index_locate(index, (uint32_t)row, &place); // without it, the label gets a number
    return (struct label_origin){place.path, place.line};
}

const char *row_index_label(struct row_index *index, uint32_t row)
{
    const struct indexed_row *rows = index->rows.items;
    struct code *code = index->profile->code;
    if (rows[row].origin.grouping == GROUP_BY_FUNCTION)
        return code_label(code, profile_function(index->profile, rows[row].origin.function));
    struct labels *labels = &index->labels;
    if (!labels->context)
        *labels = (struct labels){program_shortens_names(code->program), origin_of_label, index};
    while (labels->functions.count < index->rows.count) {
        if (!labels_add(labels, rows[labels->functions.count].name))
            return rows[row].name;
    }
    return labels_get(labels, row);
}

static struct buffer *begin_key(struct row_index *index, struct row_origin origin)
{
    index->key.length = 0;
    buffer_add_char(&index->key, (char)origin.grouping);
    return &index->key;
}

static void add_distinction(struct buffer *key, uint64_t number, const char *path)
{
    buffer_add_char(key, '\0');
    buffer_add_bytes(key, &number, sizeof number);
    buffer_add(key, path ? path : "");
}

// Finds or adds the row of the key that has been made.
static bool take_row(struct row_index *index, struct row_origin origin, const struct frame *frame,
                     uint32_t *row)
{
    size_t number;
    if (index->key.failed || !names_add(&index->keys, buffer_text(&index->key), &number))
        return error_no_memory(index->error);
    *row = (uint32_t)number;
    struct indexed_row fresh = {origin, index->keys.list.items[number].start + 1, frame};
    return number < index->rows.count || array_push(&index->rows, fresh) ||
           error_no_memory(index->error);
}

// "f" for "f.constprop.0". Not every dot begins such a suffix: Go has "main.f".
static struct text without_clone_suffix(struct text name)
{
    static const char *const marks[] = {" [clone ",   ".constprop.", ".isra.",   ".part.",
                                        ".lto_priv.", ".llvm.",      ".__uniq.", ".specialized."};
    const char *dot = memchr(name.start, '.', name.length);
    for (size_t i = 0; dot && i < COUNT_OF(marks); i++) {
        const char *mark = text_find(name, marks[i]);
        if (mark)
            name = text_between(name.start, mark);
    }
    return name;
}

// The line is left out, since it is meant to match another build.
static void add_source_key(struct buffer *key, const char *name, const char *path)
{
    buffer_add_text(key, without_clone_suffix(text_of(name)));
    add_distinction(key, 0, path);
}

static void add_image_key(struct buffer *key, const struct profile *profile,
                          const struct function *function)
{
    const struct image *image = function->image;
    buffer_add(key, image                         ? basename(image->path)
                    : function_is_sleep(function) ? function->name
                                                  : "(outside)");
    if (image && image->overlay)
        buffer_printf(key, " %s", image->overlay);
    add_distinction(key, program_image_number(profile->code->program, image), NULL);
}

static bool find_function_row(struct row_index *index, struct row_origin origin, uint32_t *row)
{
    const struct profile *profile = index->profile;
    const struct function *function = profile_function(profile, origin.function);
    struct buffer *key = begin_key(index, origin);
    if (origin.grouping == GROUP_BY_IMAGE) {
        if (function->is_stub && !function->image)
            return true; // "(PLT)" is in every image, and its sites tell which
        add_image_key(key, profile, function);
    } else if (origin.grouping == GROUP_BY_SOURCE || origin.grouping == GROUP_BY_INLINED_SOURCE) {
        struct frame place;
        if (!profile_locate_function(profile, function, &place, index->error))
            return false;
        add_source_key(key, function->name, place.path);
    } else if (origin.grouping == GROUP_BY_INLINED && function->symbol && function->image &&
               function->image->has_lines) {
        struct location start;
        if (!locate_start(profile, function, &start, index->error))
            return false;
        buffer_add(key, function->name);
        add_distinction(key, start.frames->declared_line, start.frames->declared_path);
    } else {
        buffer_add(key, function->name);
        // As an offset that no line reaches.
        uint64_t number = ((uint64_t)function->index + 1) << 32;
        add_distinction(key, function->kind == FUNCTION_NAMED ? number : 0, NULL);
    }
    return take_row(index, origin, NULL, row);
}

static bool add_mnemonic_key(struct row_index *index, const struct site *site)
{
    struct text assembly = text_of(site->assembly ? site->assembly : "");
    bool has_no_file =
        site->function->kind == FUNCTION_OUTSIDE || function_is_sleep(site->function);
    if (assembly.length == 0 && index->disassembly && !site->stated && !has_no_file &&
        !disassembly_get(index->disassembly, site->pc, &assembly, index->error))
        return false;
    struct text mnemonic = instruction_mnemonic(index->profile->code->isa, assembly);
    buffer_add_text(&index->key, mnemonic.length ? mnemonic
                                 : has_no_file   ? text_of(site->function->name)
                                                 : text_of("(unknown)"));
    return true;
}

static bool find_site_row(struct row_index *index, struct row_origin origin, uint32_t *row)
{
    const struct site *site = profile_site(index->profile, origin.site);
    struct buffer *key = begin_key(index, origin);
    if (origin.grouping == GROUP_BY_MNEMONIC) {
        if (!add_mnemonic_key(index, site))
            return false;
    } else if (origin.grouping == GROUP_BY_IMAGE) {
        add_image_key(key, index->profile, site->function);
    } else if (site->lacks_pc) {
        buffer_add(key, site->function->name);
    } else {
        buffer_add_address(key, site_shown_address(site));
        add_distinction(key, site->pc, NULL);
    }
    return take_row(index, origin, NULL, row);
}

static bool is_within(const struct row_index *index, const struct site *site,
                      const struct location *location, size_t level)
{
    if (level + 1 == location->depth)
        return function_has_name(site->function, index->within);
    const struct frame *frame = &location->frames[level];
    struct function inlined = {.name = code_inlined_name(index->profile->code, frame),
                               .symbol = frame->function};
    return function_has_name(&inlined, index->within);
}

static void add_frame_key(struct row_index *index, struct row_origin origin,
                          const struct site *site, const struct frame *frame)
{
    struct buffer *key = begin_key(index, origin);
    if (origin.grouping == GROUP_BY_INLINED_SOURCE) {
        add_source_key(key, code_inlined_name(index->profile->code, frame),
                       place_of_inlined(frame).path);
    } else if (origin.grouping == GROUP_BY_INLINED) {
        buffer_add(key, code_inlined_name(index->profile->code, frame));
        add_distinction(key, frame->declared_line, frame->declared_path);
    } else {
        buffer_add(key, frame->path ? frame->path : site->function->name);
        if (frame->path && origin.grouping != GROUP_BY_FILE) {
            buffer_add_char(key, ':');
            buffer_add_decimal(key, frame->line);
        }
    }
}

// Names in C++ are long, so a frame is first looked for by the addresses of its strings.
static bool find_frame_row(struct row_index *index, struct row_origin origin,
                           const struct location *location, uint32_t *row)
{
    const struct site *site = profile_site(index->profile, origin.site);
    bool is_of_function = 1U << origin.grouping & OF_INLINED_FRAMES;
    *row = NO_ROW;
    if (origin.level >= location->depth - is_of_function ||
        (origin.grouping == GROUP_BY_LINE_WITHIN &&
         !is_within(index, site, location, origin.level)))
        return true;
    const struct frame *frame = &location->frames[origin.level];
    uint32_t line = is_of_function                     ? frame->declared_line
                    : origin.grouping == GROUP_BY_FILE ? 0
                                                       : frame->line;
    uint64_t key[] = {(uint64_t)line << 32 | origin.grouping, (uintptr_t)frame->path,
                      is_of_function ? (uintptr_t)frame->function : 0,
                      is_of_function ? (uintptr_t)frame->declared_path
                      : frame->path  ? 0
                                     : (uintptr_t)site->function};
    size_t number;
    if (!names_add(&index->frame_keys, (struct text){(const char *)key, sizeof key}, &number))
        return error_no_memory(index->error);
    if (number < index->frame_rows.count) {
        *row = index->frame_rows.items[number];
        return true;
    }
    add_frame_key(index, origin, site, frame);
    return take_row(index, origin, frame, row) &&
           (array_push(&index->frame_rows, *row) || error_no_memory(index->error));
}

static bool locate_site(struct row_index *index, uint32_t site, struct location *location)
{
    return code_locate(index->profile->code, profile_site(index->profile, site), location,
                       index->error);
}

bool row_index_find(struct row_index *index, struct row_origin origin, uint32_t *row)
{
    unsigned grouping = origin.grouping < GROUPING_COUNT ? 1U << origin.grouping : 0;
    *row = NO_ROW;
    if (origin.function)
        return !(grouping & OF_FUNCTIONS) || find_function_row(index, origin, row);
    if (origin.site && (grouping & OF_SITES))
        return find_site_row(index, origin, row);
    struct location location;
    return !origin.site || !(grouping & (OF_INLINED_FRAMES | OF_ALL_FRAMES)) ||
           (locate_site(index, origin.site, &location) &&
            find_frame_row(index, origin, &location, row));
}

// `first` is where the rows of this grouping begin.
static bool gather(struct row_index *index, size_t first, uint32_t row)
{
    for (size_t i = first; i < index->gathered.count; i++) {
        if (index->gathered.items[i] == row)
            return true;
    }
    return row == NO_ROW || array_push(&index->gathered, row) || error_no_memory(index->error);
}

static bool gather_rows(struct row_index *index, uint32_t function, uint32_t site)
{
    unsigned of_frames = site ? index->groupings & (OF_INLINED_FRAMES | OF_ALL_FRAMES) : 0;
    struct location location = {0};
    if (of_frames && !locate_site(index, site, &location))
        return false;
    for (uint32_t grouping = 0; grouping < GROUPING_COUNT; grouping++) {
        struct row_origin origin = {grouping, function, site};
        size_t first = index->gathered.count;
        uint32_t row;
        if (of_frames & 1U << grouping) {
            for (; origin.level < location.depth; origin.level++) {
                if (!find_frame_row(index, origin, &location, &row) || !gather(index, first, row))
                    return false;
            }
        } else if ((index->groupings & 1U << grouping) &&
                   (!row_index_find(index, origin, &row) || !gather(index, first, row))) {
            return false;
        }
    }
    return true;
}

const struct row_list *row_index_gather(struct row_index *index, uint32_t function, uint32_t site)
{
    static const struct row_list none;
    if (!function && !site)
        return &none;
    index->gathered.count = 0;
    if (!gather_rows(index, function, site))
        return NULL;
    size_t count = index->gathered.count, number = function ? function : site;
    struct row_lists *lists = function ? &index->by_function : &index->by_site;
    struct row_list *list =
        arena_allocate(&index->storage, sizeof *list + count * sizeof *list->rows);
    while (list && lists->count <= number) {
        if (!array_push(lists, NULL))
            list = NULL;
    }
    if (!list) {
        error_no_memory(index->error);
        return NULL;
    }
    for (; list->count < count; list->count++)
        list->rows[list->count] = index->gathered.items[list->count];
    return lists->items[number] = list;
}
