#include "program/dwarf/source_path.h"

#include "base/buffer.h"
#include "program/sources.h"

#include <stdlib.h>

// Leaves the beginning of the path as it is: "/", "./", "../" or a drive.
static void add_without_detours(struct buffer *path, const char *recorded)
{
    size_t fixed = 0; // no ".." takes away from this much
    for (const char *at = recorded, *end; *at; at = end) {
        size_t length = strcspn(at, "/\\");
        struct text name = {at, length};
        end = at + length + (at[length] != '\0');
        bool is_up = text_is(name, ".."), is_idle = length == 0 || text_is(name, ".");
        if (is_up && path->length > fixed) {
            for (path->length--; path->length > fixed; path->length--) {
                if (is_path_separator(path->bytes[path->length - 1]))
                    break;
            }
        } else if (!is_idle || at == recorded || (length == 0 && at == recorded + 1)) {
            buffer_add_text(path, text_between(at, end));
            fixed = is_up || is_idle || text_ends_with(name, ":") ? path->length : fixed;
        }
    }
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return a && stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

const char *source_path_tidy(struct dwarf_context *context, const char *recorded)
{
    enum path_form form = context->options->path_form;
    if (!recorded || form == PATHS_AS_RECORDED)
        return recorded;
    const char *tidy = map_get_pointer(&context->tidy_paths, (uintptr_t)recorded);
    if (tidy)
        return tidy;
    struct buffer path = {0};
    add_without_detours(&path, recorded);
    // After a symbolic link, ".." does not lead back.
    char *real = recorded[0] == '/' ? realpath(recorded, NULL) : NULL;
    if (real && (form == PATHS_RESOLVED || !is_same_file(buffer_string(&path), real))) {
        path.length = 0;
        buffer_add(&path, real);
    }
    free(real);
    tidy = context_intern(context, &path);
    context_check(context,
                  tidy && map_put_pointer(&context->tidy_paths, (uintptr_t)recorded, (void *)tidy));
    return tidy;
}
