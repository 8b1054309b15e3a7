#include "views/report/folders.h"

#include "program/sources.h"

#include <stdlib.h>

// "/home/" or "C:\Users\". Empty for a path that is to stay as it is.
static struct text top_of(const char *path)
{
    const char *root = path + (path[0] && path[1] == ':' ? 2 : 0), *end = root;
    if (!is_path_separator(*root) || strncmp(path, "/usr/", strlen("/usr/")) == 0)
        return text_of("");
    do
        end++;
    while (*end && !is_path_separator(*end));
    return *end ? text_between(path, end + 1) : text_of("");
}

// How many of the first bytes of a path make whole folders.
static size_t whole_folders(const char *path, size_t length)
{
    while (length > 0 && !is_path_separator(path[length - 1]))
        length--;
    return length;
}

bool folders_find(struct folders *folders, const struct names *paths)
{
    for (size_t i = 0; i < paths->list.count; i++) {
        struct text path = paths->list.items[i], top = top_of(path.start);
        size_t group, length = 0;
        if (top.length == 0)
            continue;
        if (!names_add(&folders->tops, top, &group) ||
            (group == folders->common.count && !array_push(&folders->common, path)))
            return false;
        struct text *common = &folders->common.items[group];
        while (length < common->length && common->start[length] == path.start[length])
            length++;
        common->length = whole_folders(path.start, length);
    }
    return true;
}

const char *folders_shorten(const struct folders *folders, const char *path)
{
    size_t group;
    if (!names_find(&folders->tops, top_of(path), &group))
        return path;
    size_t length = folders->common.items[group].length;
    return path + (group == 0 ? length : whole_folders(path, length - 1));
}

void folders_free(struct folders *folders)
{
    names_free(&folders->tops);
    free(folders->common.items);
}
