#include "analysis/run/named_images.h"

#include "analysis/callstack/mappings.h"
#include "program/found.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

enum likeness {
    UNLIKE,
    SAME_NAME,
    SAME_FILE,
    SAME_BUILD,
};

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static time_t time_of(const char *trace_path)
{
    struct stat status;
    return stat(trace_path, &status) == 0 && S_ISREG(status.st_mode) ? status.st_mtim.tv_sec : 0;
}

// A mapping without a path is the main program's.
static enum likeness likeness_of(const struct named_images *named, const struct image *image,
                                 struct named_file file)
{
    const char *name = basename(file.path), *soname = image_soname(image);
    if (image->overlay || !image->module)
        return UNLIKE;
    if (!*file.path)
        return image_is_library(image) ? UNLIKE : SAME_NAME;
    if (file.build && build_stamp(image) == file.build)
        return SAME_BUILD;
    if (is_same_file(image->path, file.path))
        return SAME_FILE;
    bool has_name = strcmp(basename(image->path), name) == 0 || (soname && !strcmp(soname, name));
    return has_name && !map_get(&named->claimed, (uintptr_t)image) ? SAME_NAME : UNLIKE;
}

static const struct image *most_alike(const struct named_images *named, struct named_file file,
                                      enum likeness *best)
{
    const struct image *found = NULL;
    *best = UNLIKE;
    for (size_t i = 0; i < program_image_count(named->program); i++) {
        const struct image *image = program_image(named->program, i);
        enum likeness likeness = likeness_of(named, image, file);
        found = likeness > *best ? image : found;
        *best = likeness > *best ? likeness : *best;
    }
    return found;
}

static void describe_other_build(const struct image *image, struct named_file file,
                                 struct error *error)
{
    error_format(error,
                 "%s is not the build that ran in %s: its %s %016" PRIx64 ", not %016" PRIx64,
                 image->path, file.trace_path,
                 image->build_id.length ? "build id begins with" : "checksum is",
                 build_stamp(image), file.build);
}

static bool tolerate_other_build(const struct named_images *named, const struct image *image,
                                 struct named_file file, struct error *error)
{
    describe_other_build(image, file, error);
    if (!program_options(named->program)->tolerates_misfit)
        return error_set(error, "%s; give that build, or --force to use this one", error->message);
    warner_send(named->warner, "%s", error->message);
    return true;
}

// The user may have given the program under another name, and the named file may be newer.
static bool may_be_given_program(const struct named_images *named, struct named_file file)
{
    const struct image *first = program_image(named->program, 0);
    return !file.build && named->files.list.count == 1 && !image_is_library(first);
}

static const struct image *with_build_of(const struct program *program,
                                         const struct image *candidate)
{
    uint64_t build = build_stamp(candidate);
    for (size_t i = 0; i < program_image_count(program); i++) {
        const struct image *image = program_image(program, i);
        if (image->module && !image->overlay && build_stamp(image) == build)
            return image;
    }
    return NULL;
}

// Leaves `*image` NULL if there is no file to use.
static bool find_image(struct named_images *named, struct named_file file,
                       const struct event *mapping, const struct image **image, struct error *error)
{
    struct program *program = named->program;
    enum likeness likeness;
    const struct image *alike = *image = most_alike(named, file, &likeness);
    if (!*file.path || likeness == SAME_BUILD || (alike && !file.build))
        return true;
    // The user's own program is not passed over for a namesake. Libraries may well have those.
    if (alike && !alike->was_found && (likeness == SAME_FILE || !image_is_library(alike)))
        return tolerate_other_build(named, alike, file, error);

    struct found_file found = {0};
    if (program_options(program)->finds_images &&
        program_image_count(program) < PROGRAM_MAX_IMAGES &&
        !found_named_file(program, file, &found))
        return error_no_memory(error);
    if (!found.candidate && alike && (!alike->was_found || !image_is_library(alike)))
        return tolerate_other_build(named, alike, file, error);
    if (!found.candidate && found.other_build) {
        describe_other_build(found.other_build, file, error);
        warner_send(named->warner, "%s; its code stays (outside) unless --sysroot has that build",
                    error->message);
    }
    if (found.newer && !may_be_given_program(named, file))
        warner_note(named->warner, "%s is newer than %s, so it is used only if you give it",
                    found.newer->path, named->trace_name);
    uint64_t bias;
    *image = found.candidate ? with_build_of(program, found.candidate) : NULL;
    if (*image || !found.candidate || may_be_given_program(named, file) ||
        !mapping_bias(mapping, found.candidate, &bias))
        return true;
    return (*image = found_admit(program, found.candidate, bias)) || error_no_memory(error);
}

bool named_images_resolve(struct named_images *named, struct event *mapping, struct error *error)
{
    if (!event_adds_image(mapping))
        return true;
    struct buffer *key = &named->key;
    key->length = 0;
    buffer_add_text(key, event_text(mapping));
    buffer_add_char(key, '\0');
    buffer_add_bytes(key, &mapping->build, sizeof mapping->build);
    size_t file;
    if (key->failed || !array_reserve(&named->numbers, 1) ||
        !names_add(&named->files, buffer_text(key), &file))
        return error_no_memory(error);
    const struct image *image;
    if (file == named->numbers.count) {
        named->numbers.items[named->numbers.count++] = 0;
        struct named_file wanted = {key->bytes, mapping->build, named->trace_name,
                                    time_of(named->trace_name)};
        if (!find_image(named, wanted, mapping, &image, error))
            return false;
        named->numbers.items[file] = (uint16_t)program_image_number(named->program, image);
        if (image && *wanted.path && !map_put(&named->claimed, (uintptr_t)image, true))
            return error_no_memory(error);
    }
    mapping->image = named->numbers.items[file];
    image = mapping->image ? program_image(named->program, mapping->image - 1) : NULL;
    uint64_t bias;
    if (image && (!mapping_bias(mapping, image, &bias) ||
                  (named->keeps_places && (!image->placed || bias != image->bias))))
        mapping->image = 0;
    else if (image && !image->placed)
        program_place_image(named->program, mapping->image - 1, bias);
    return true;
}

void named_images_free(struct named_images *named)
{
    names_free(&named->files);
    free(named->numbers.items);
    map_free(&named->claimed);
    buffer_free(&named->key);
}

static bool add_main(struct program *program, const struct event *mapping, const char *trace_path,
                     struct error *error)
{
    char *path = strndup(event_text(mapping).start, mapping->text_length);
    struct found_file found = {0};
    bool done = (path && found_named_file(program,
                                          (struct named_file){path, mapping->build, trace_path,
                                                              time_of(trace_path)},
                                          &found)) ||
                error_no_memory(error);
    free(path);
    // Another build is refused when the run meets the same event.
    const struct image *file = found.candidate ? found.candidate : found.other_build;
    return done && (!file || program_add_found_program(program, file->path, error));
}

// Reads up to the first event that is not text. NULL if that maps no file.
static const struct event *first_mapping(struct trace *trace, struct batch *batch,
                                         struct error *error)
{
    while (!batch->is_last && trace_next(trace, CONTENT_FRAGMENTS | CONTENT_RANGES, batch, error)) {
        for (size_t i = 0; i < batch->events.count; i++) {
            const struct event *event = &batch->events.items[i];
            if (event_adds_image(event))
                return event->text_length > 0 ? event : NULL;
            // perf samples the kernel while that loads the program.
            bool is_early_sample = event->kind == EVENT_SAMPLE && (event->flags & IS_EXACT_PC) &&
                                   event->text_length > 0 && event->pc >> 63;
            if (event->kind != EVENT_TEXT && event->kind != EVENT_MAPPING && !is_early_sample)
                return NULL;
        }
    }
    return NULL;
}

bool named_images_add_main(struct program *program, const char *trace_path,
                           const struct trace_options *options, struct error *error)
{
    struct trace_options quiet = {
        .format = options->format, .serves = options->serves, .settings = options->settings};
    struct error fault = {0};
    struct trace *trace = trace_open(input_open(trace_path, &fault), &quiet, &fault);
    struct batch batch = {0};
    const struct event *mapping = trace ? first_mapping(trace, &batch, &fault) : NULL;
    bool done = fault.is_no_memory ? error_no_memory(error)
                                   : !mapping || add_main(program, mapping, trace_path, error);
    batch_free(&batch);
    trace_close(trace);
    return done;
}
