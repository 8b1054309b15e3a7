#include "program/sources.h"

#include "base/buffer.h"
#include "base/names.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct sources {
    struct sources_options options;
    struct names paths;
    ARRAY(struct source *) files; // by the number of their path
    struct arena storage;
    struct buffer candidate;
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

static bool try_folder(struct sources *sources, const char *folder, const char *path,
                       struct stat *status)
{
    for (const char *tail = path; *tail; tail++) {
        bool starts_name = tail == path || is_path_separator(tail[-1]);
        if (starts_name && try_path(sources, text_of(folder), tail, status))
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
    for (size_t i = 0; i < options->folder_count; i++) {
        if (try_folder(sources, options->folders[i], path, status))
            return true;
    }
    if (try_as_recorded(sources, path, status))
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

const struct source *sources_get(struct sources *sources, const char *path, struct error *error)
{
    size_t number;
    if (names_find(&sources->paths, text_of(path), &number))
        return sources->files.items[number];
    struct source *source = arena_allocate(&sources->storage, sizeof *source);
    if (source && load(sources, path, source) && array_reserve(&sources->files, 1) &&
        names_add(&sources->paths, text_of(path), &number) && array_push(&sources->files, source))
        return source;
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
