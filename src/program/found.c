#include "program/found.h"

#include "program/dynamic.h"
#include "program/internal.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_LINKS = 16,
    SAME_MOMENT = 2, // seconds between files that were copied together
};

struct search {
    struct program *program;
    const char *root; // "" without --sysroot
    uint64_t build;   // or 0 for any
    struct found_file found;
    bool out_of_memory;
};

static struct search search_in(struct program *program, uint64_t build)
{
    const char *root = program->options.sysroot;
    return (struct search){program, root ? root : "", build};
}

static bool is_over(const struct search *search)
{
    return search->found.candidate || search->out_of_memory;
}

// A link in a copy of another system's files, such as "/lib/ld-2.31.so", means that system's file.
static void follow_links_in_root(const char *root, char path[static PATH_MAX])
{
    char target[PATH_MAX];
    ssize_t length;
    for (int links = 0; links < MAX_LINKS && (length = readlink(path, target, PATH_MAX - 1)) > 0;
         links++) {
        target[length] = '\0';
        size_t kept = target[0] == '/' ? strlen(root) : (size_t)(basename(path) - path);
        if (kept + (size_t)length >= PATH_MAX)
            return;
        memcpy(path + kept, target, (size_t)length + 1);
    }
}

// Tries ROOT/FOLDER/NAME, where each of the first two may be empty.
static void try_file(struct search *search, const char *root, struct text folder, const char *name)
{
    char path[PATH_MAX];
    const char *slash =
        (*root || folder.length) && *name != '/' && !text_ends_with(folder, "/") ? "/" : "";
    if (is_over(search) || snprintf(path, sizeof path, "%s%.*s%s%s", root, TEXT_ARGUMENTS(folder),
                                    slash, name) >= PATH_MAX)
        return;
    if (*root)
        follow_links_in_root(root, path);
    struct program *program = search->program;
    struct error fault = {0};
    const struct module *module = program_open_module(program, path, NULL, &fault);
    search->out_of_memory = fault.is_no_memory;
    const struct image *first = program->image_count ? program->images[0] : NULL;
    if (!module || (first && (module->image.isa != first->isa ||
                              module->image.big_endian != first->big_endian)))
        return;
    if (!search->build || build_stamp(&module->image) == search->build)
        search->found.candidate = &module->image;
    else if (!search->found.other_build)
        search->found.other_build = &module->image;
}

static struct text folder_of(const char *path)
{
    return text_between(path, basename(path));
}

bool found_named_file(struct program *program, struct named_file named, struct found_file *found)
{
    struct search search = search_in(program, named.build);
    const char *name = basename(named.path);
    if (*search.root && named.path[0] == '/')
        try_file(&search, search.root, text_of(""), named.path);
    try_file(&search, "", text_of(""), named.path);
    // Without a build to compare, a namesake elsewhere stands only for a relative path.
    if (named.build || named.path[0] != '/') {
        const char *moved = named.build ? name : named.path;
        try_file(&search, "", folder_of(named.trace_path), moved);
        if (program->image_count > 0)
            try_file(&search, "", folder_of(program->images[0]->path), moved);
    }
    *found = search.found;
    const struct image *file = found->candidate;
    if (file && !named.build && named.trace_time &&
        file->module->elf.status.st_mtim.tv_sec > named.trace_time + SAME_MOMENT)
        *found = (struct found_file){.newer = file};
    return !search.out_of_memory;
}

// `list` has folders between colons. "$ORIGIN" is that of the image's file.
static void try_path_list(struct search *search, const struct image *image, const char *list,
                          const char *name)
{
    for (const char *end; list && *list && !is_over(search); list = end + (*end != '\0')) {
        end = strchrnul(list, ':');
        struct text folder = text_between(list, end);
        if (!text_take(&folder, "$ORIGIN") && !text_take(&folder, "${ORIGIN}")) {
            try_file(search, *list == '/' ? search->root : "", folder, name);
            continue;
        }
        char real[PATH_MAX], joined[2 * PATH_MAX];
        if (!realpath(image->path, real))
            continue;
        snprintf(joined, sizeof joined, "%.*s%.*s", (int)folder_of(real).length - 1, real,
                 TEXT_ARGUMENTS(folder));
        try_file(search, "", text_of(joined), name);
    }
}

static int is_triplet(const struct dirent *entry)
{
    return strstr(entry->d_name, "-linux-") != NULL;
}

// Debian keeps libraries in /usr/lib/TRIPLET, and its cross toolchains in /usr/TRIPLET/lib.
static void try_triplets(struct search *search, const char *parent, const char *child,
                         const char *name)
{
    char folder[PATH_MAX];
    struct dirent **entries = NULL;
    snprintf(folder, sizeof folder, "%s%s", search->root, parent);
    int count = is_over(search) ? 0 : scandir(folder, &entries, is_triplet, alphasort);
    for (int i = 0; i < count; i++) {
        snprintf(folder, sizeof folder, "%s/%s%s", parent, entries[i]->d_name, child);
        try_file(search, search->root, text_of(folder), name);
        free(entries[i]);
    }
    free(entries);
}

// In the order of ld.so(8), as far as that can be known afterwards.
static void find_library(struct search *search, const struct image *user, const char *name)
{
    const struct image *first = search->program->images[0];
    if (strchr(name, '/')) {
        try_file(search, *name == '/' ? search->root : "", text_of(""), name);
        name = basename(name);
    }
    if (!*search->root)
        try_path_list(search, user, getenv("LD_LIBRARY_PATH"), name);
    try_path_list(search, user, user->module->dynamic.search_path, name);
    if (first->module)
        try_path_list(search, first, first->module->dynamic.search_path, name);
    try_triplets(search, "/lib", "", name);
    try_triplets(search, "/usr/lib", "", name);
    try_path_list(search, user, "/lib64:/usr/lib64:/lib:/usr/lib:/lib32:/usr/local/lib:/", name);
    try_triplets(search, "/usr", "/lib", name);
    try_file(search, "", folder_of(user->path), name);
}

const char *image_soname(const struct image *image)
{
    return image->module ? image->module->dynamic.soname : NULL;
}

bool image_is_library(const struct image *image)
{
    return image_soname(image) || strstr(basename(image->path), ".so");
}

static bool goes_by(const struct image *image, const char *name)
{
    const char *soname = image_soname(image);
    name = basename(name);
    return strcmp(basename(image->path), name) == 0 || (soname && strcmp(soname, name) == 0);
}

bool image_is_loader(const struct program *program, const struct image *image)
{
    const struct module *first = program->images[0]->module;
    return first && first->dynamic.loader && goes_by(image, first->dynamic.loader);
}

static bool add_needed(struct program *program, const struct image *user, const char *name,
                       image_list *known)
{
    for (size_t i = 0; i < known->count; i++) {
        if (goes_by(known->items[i], name))
            return true;
    }
    struct search search = search_in(program, 0);
    find_library(&search, user, name);
    const struct image *found = search.found.candidate;
    for (size_t i = 0; found && i < known->count; i++)
        found = known->items[i]->module == found->module ? NULL : found;
    return !search.out_of_memory && (!found || array_push(known, found));
}

bool found_list_needed(struct program *program, image_list *candidates)
{
    image_list known = {0};
    size_t given = program->image_count;
    bool done = true;
    for (size_t i = 0; done && i < given; i++)
        done = array_push(&known, program->images[i]);
    for (size_t i = 0; done && i < known.count && known.count < PROGRAM_MAX_IMAGES; i++) {
        const struct image *user = known.items[i];
        const struct dynamic *dynamic = user->module ? &user->module->dynamic : NULL;
        done = !dynamic || !dynamic->loader || add_needed(program, user, dynamic->loader, &known);
        for (size_t k = 0; done && dynamic && k < dynamic->needed.count; k++)
            done = add_needed(program, user, dynamic->needed.items[k], &known);
    }
    for (size_t i = given; done && i < known.count; i++)
        done = array_push(candidates, known.items[i]);
    free(known.items);
    return done;
}

const struct image *found_admit(struct program *program, const struct image *candidate,
                                uint64_t bias)
{
    struct image model = *candidate;
    model.was_found = model.placed = true;
    model.bias = bias;
    return program_append_image(program, model);
}

const struct image *program_restore_image(struct program *program, const struct image *saved,
                                          const struct build *build, struct error *error)
{
    struct image model = *saved;
    struct error fault = {0};
    model.module = program->options.finds_images
                       ? program_open_module(program, saved->path, saved->overlay, &fault)
                       : NULL;
    if (model.module) {
        struct build own = build_of(&model.module->image);
        model.module = build_equals(&own, build) ? model.module : NULL;
    }
    const struct image *image = fault.is_no_memory ? NULL : program_append_image(program, model);
    if (!image)
        error_no_memory(error);
    return image;
}
