#include "program/sources.h"

#include "base/buffer.h"
#include "base/names.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_NEWER_WARNINGS = 5
};

struct sources {
    struct sources_options options;
    struct names paths;
    ARRAY(struct source *) files; // by the number of their path
    struct arena storage;
    struct buffer candidate;
    struct names all_paths; // of the program, once they have been needed
    bool has_all_paths;
    size_t newer_count;
};

struct sources *sources_create(const struct sources_options *options, struct error *error)
{
    for (size_t i = 0; i < options->map_count; i++) {
        if (!strchr(options->maps[i], '=')) {
            error_format(error, "--map-source takes OLD=NEW, not '%s'", options->maps[i]);
            return NULL;
        }
    }
    struct sources *sources = calloc(1, sizeof *sources);
    if (sources)
        sources->options = *options;
    else
        error_no_memory(error);
    return sources;
}

void sources_free(struct sources *sources)
{
    if (!sources)
        return;
    names_free(&sources->paths);
    names_free(&sources->all_paths);
    free(sources->files.items);
    arena_free(&sources->storage);
    buffer_free(&sources->candidate);
    free(sources);
}

bool path_starts_with(const char *path, struct text start)
{
    for (size_t i = 0; i < start.length; i++) {
        if (is_path_separator(path[i]) ? !is_path_separator(start.start[i])
                                       : path[i] != start.start[i])
            return false;
    }
    return true;
}

static bool try_candidate(struct sources *sources, struct stat *status)
{
    const char *path = buffer_string(&sources->candidate);
    return path && stat(path, status) == 0 && S_ISREG(status->st_mode) &&
           status->st_size <= SOURCE_MAX_SIZE;
}

static bool try_as_recorded(struct sources *sources, const char *path, struct stat *status)
{
    sources->candidate.length = 0;
    buffer_add(&sources->candidate, path);
    return try_candidate(sources, status);
}

// `rest` is a part of the recorded path.
static bool try_path(struct sources *sources, struct text folder, const char *rest,
                     struct stat *status)
{
    struct buffer *candidate = &sources->candidate;
    candidate->length = 0;
    buffer_add_text(candidate, folder);
    if (folder.length > 0 && !text_ends_with(folder, "/") && *rest && *rest != '/')
        buffer_add_char(candidate, '/');
    for (; *rest; rest++)
        buffer_add_bytes(candidate, is_path_separator(*rest) ? "/" : rest, 1);
    return try_candidate(sources, status);
}

static bool try_map(struct sources *sources, const char *map, const char *path, struct stat *status)
{
    const char *equals = strchr(map, '=');
    struct text old = text_between(map, equals);
    while (old.length > 0 && is_path_separator(old.start[old.length - 1]))
        old.length--;
    struct text rest = text_of(path);
    // "src" stands for "./src" as well.
    while (old.length > 0 && old.start[0] != '.' && text_take(&rest, "./"))
        continue;
    if (!path_starts_with(rest.start, old))
        return false;
    const char *tail = rest.start + old.length;
    return (*tail == '\0' || is_path_separator(*tail)) &&
           try_path(sources, text_of(equals + 1), tail + (*tail != '\0'), status);
}

// How many names two paths have in common at their ends.
static size_t shared_tail(const char *a, const char *b)
{
    size_t names = 0;
    for (const char *x = a + strlen(a), *y = b + strlen(b);; x--, y--) {
        bool x_starts = x == a || is_path_separator(x[-1]);
        bool y_starts = y == b || is_path_separator(y[-1]);
        names += x_starts && y_starts;
        if (x == a || y == b || (x[-1] != y[-1] && !(x_starts && y_starts)))
            return names;
    }
}

// "lib/../inc/io.h" may be any "inc/io.h".
static bool may_be_one_file(const char *a, const char *b)
{
    struct stat first, second;
    if (stat(a, &first) == 0 && stat(b, &second) == 0)
        return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
    const char *certain = a;
    for (const char *at = a; (at = strstr(at, "./")); at += 2)
        certain = at + 2;
    return shared_tail(certain, b) == shared_tail(certain, certain);
}

// Whether a file that was found for `path` suits another source file of the program as well:
// "uart/drv.c" is not to stand in for "spi/drv.c".
static bool suits_another(struct sources *sources, const char *found, const char *path)
{
    if (!sources->has_all_paths && sources->options.program)
        sources->candidate.failed |=
            !program_list_source_paths(sources->options.program, &sources->all_paths);
    sources->has_all_paths = true;
    size_t own = shared_tail(found, path);
    for (size_t i = 0; i < sources->all_paths.list.count; i++) {
        const char *other = sources->all_paths.list.items[i].start;
        if (shared_tail(found, other) >= own && !may_be_one_file(path, other) &&
            !may_be_one_file(other, path))
            return true;
    }
    return false;
}

static bool try_folder(struct sources *sources, const char *folder, const char *path,
                       struct stat *status)
{
    for (const char *tail = path; *tail; tail++) {
        bool starts_name = tail == path || is_path_separator(tail[-1]);
        if (!starts_name || !try_path(sources, text_of(folder), tail, status))
            continue;
        char *real = realpath(sources->candidate.bytes, NULL);
        // A link may have any name, so the real path serves only to see more of the folders.
        const char *found = sources->candidate.bytes;
        if (real && shared_tail(real, path) >= shared_tail(found, path))
            found = real;
        bool suits = tail == path || !suits_another(sources, found, path);
        free(real);
        if (suits)
            return true;
    }
    return false;
}

static bool try_folders(struct sources *sources, const char *path, struct stat *status)
{
    for (size_t i = 0; i < sources->options.folder_count; i++) {
        if (try_folder(sources, sources->options.folders[i], path, status))
            return true;
    }
    return false;
}

// Leaves the file's path in `candidate`.
static bool find(struct sources *sources, const char *path, struct stat *status)
{
    const struct sources_options *options = &sources->options;
    for (size_t i = 0; i < options->map_count; i++) {
        if (try_map(sources, options->maps[i], path, status))
            return true;
    }
    if (try_folders(sources, path, status) || try_as_recorded(sources, path, status))
        return true;
    size_t images = options->program && path[0] != '/' ? program_image_count(options->program) : 0;
    for (size_t i = 0; i < images; i++) {
        const char *elf = program_image(options->program, i)->path;
        if (try_path(sources, text_between(elf, basename(elf)), path, status))
            return true;
    }
    return false;
}

// Compilers end a line at LF, CRLF or a lone CR.
static bool take_source_line(struct text *rest, struct text *line)
{
    if (rest->length == 0)
        return false;
    *line = (struct text){rest->start, 0};
    while (line->length < rest->length && rest->start[line->length] != '\n' &&
           rest->start[line->length] != '\r')
        line->length++;
    *rest = text_after(*rest, line->length);
    text_take(rest, "\r");
    text_take(rest, "\n");
    return true;
}

static bool split_lines(struct sources *sources, struct text contents, struct source *source)
{
    struct text line;
    text_take(&contents, "\xef\xbb\xbf");
    for (struct text rest = contents; take_source_line(&rest, &line);)
        source->line_count++;
    struct text *lines = arena_allocate(&sources->storage, source->line_count * sizeof *lines);
    source->lines = lines;
    while (lines && take_source_line(&contents, lines))
        lines++;
    return lines != NULL;
}

// False only when memory runs out: a file that cannot be read counts as absent.
static bool load(struct sources *sources, const char *path, struct source *source)
{
    struct stat status;
    bool is_found = find(sources, path, &status);
    int descriptor = is_found ? open(sources->candidate.bytes, O_RDONLY | O_CLOEXEC) : -1;
    if (descriptor < 0)
        return !sources->candidate.failed;
    size_t size = 0, room = (size_t)status.st_size;
    char *bytes = arena_allocate(&sources->storage, room);
    for (ssize_t got;
         bytes && size < room && (got = read(descriptor, bytes + size, room - size)) > 0;)
        size += (size_t)got;
    close(descriptor);
    source->path =
        arena_copy(&sources->storage, sources->candidate.bytes, sources->candidate.length);
    source->modified = status.st_mtim;
    return bytes && source->path && split_lines(sources, (struct text){bytes, size}, source);
}

static void warn_if_newer(struct sources *sources, const struct source *source)
{
    const struct program *program = sources->options.program;
    const char *newest = NULL;
    struct stat status;
    if (!sources->options.warner.receive || !program || sources->newer_count == MAX_NEWER_WARNINGS)
        return;
    for (size_t i = 0; i < program_image_count(program); i++) {
        const struct image *image = program_image(program, i);
        if (stat(image->path, &status) != 0 || !source_is_newer(source, status.st_mtim))
            return;
        newest = newest ? newest : image->path;
    }
    sources->newer_count++;
    warner_send(&sources->options.warner,
                "%s is newer than %s; its lines may not be the ones that ran", source->path,
                newest);
}

const struct source *sources_get(struct sources *sources, const char *path, struct error *error)
{
    size_t number;
    if (names_find(&sources->paths, text_of(path), &number))
        return sources->files.items[number];
    struct source *source = arena_allocate(&sources->storage, sizeof *source);
    if (source && load(sources, path, source) && array_reserve(&sources->files, 1) &&
        names_add(&sources->paths, text_of(path), &number) && array_push(&sources->files, source)) {
        warn_if_newer(sources, source);
        return source;
    }
    error_no_memory(error);
    return NULL;
}

bool source_is_newer(const struct source *source, struct timespec written)
{
    // Files that were checked out or unpacked together differ by a moment, in either direction.
    const time_t same_moment = 2;
    return source->path && source->modified.tv_sec > written.tv_sec + same_moment;
}

void sources_warn_of_newer(const struct sources *sources, struct timespec written,
                           const struct warner *warner)
{
    for (size_t i = 0; i < sources->files.count; i++) {
        if (source_is_newer(sources->files.items[i], written))
            warner_send(warner, "%s is newer than the log; its lines may not be the ones that ran",
                        sources->files.items[i]->path);
    }
}
