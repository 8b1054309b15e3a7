#include "library/boundary.h"

#include <stdlib.h>

static const char *keep(struct tracegloss_program *handle, const char *string)
{
    return arena_copy(&handle->strings, string, strlen(string));
}

static bool keep_debug_dirs(struct tracegloss_program *handle, const char *const *dirs,
                            struct program_options *options)
{
    size_t count = 0;
    while (dirs && dirs[count])
        count++;
    if (count == 0)
        return true;
    const char **kept = arena_copy(&handle->strings, dirs, count * sizeof *dirs);
    for (size_t i = 0; kept && i < count; i++) {
        kept[i] = keep(handle, dirs[i]);
        if (!kept[i])
            return false;
    }
    options->debug_dirs = kept;
    options->debug_dir_count = count;
    return kept != NULL;
}

static bool create(struct tracegloss_program *handle,
                   const struct tracegloss_program_options *theirs, struct error *error)
{
    struct tracegloss_program_options given;
    if (!boundary_take_options(&given, sizeof given, theirs, error) ||
        !boundary_check_flags(given.flags, TRACEGLOSS_NO_DEMANGLE, error))
        return false;
    handle->listener = (struct listener){given.warn, given.warn_context};
    struct program_options options = {
        .demangle = !(given.flags & TRACEGLOSS_NO_DEMANGLE),
        .tolerates_misfit = true,
        .warner = boundary_warner(&handle->listener),
    };
    if (!keep_debug_dirs(handle, given.debug_dirs, &options))
        return error_no_memory(error);
    handle->program = program_create(&options, error);
    return handle->program != NULL;
}

static bool add_image(struct tracegloss_program *handle, const char *path, const uint64_t *bias,
                      struct error *error)
{
    if (handle->has_had_trace)
        return error_set(error, "%s: images must be added before a trace is opened", path);
    const char *kept = keep(handle, path);
    return kept ? program_add_image(handle->program, kept, bias, error) : error_no_memory(error);
}

struct tracegloss_program *tracegloss_program_open(const char *path, const uint64_t *bias,
                                                   const struct tracegloss_program_options *options,
                                                   struct tracegloss_error *error)
{
    struct error failure;
    struct tracegloss_program *handle = calloc(1, sizeof *handle);
    if (handle ? create(handle, options, &failure) && add_image(handle, path, bias, &failure)
               : error_no_memory(&failure))
        return handle;
    boundary_give_error(error, &failure);
    tracegloss_program_close(handle);
    return NULL;
}

bool tracegloss_program_add(struct tracegloss_program *program, const char *path,
                            const uint64_t *bias, struct tracegloss_error *error)
{
    struct error failure;
    if (add_image(program, path, bias, &failure))
        return true;
    boundary_give_error(error, &failure);
    return false;
}

void tracegloss_program_close(struct tracegloss_program *program)
{
    if (!program)
        return;
    program_free(program->program);
    arena_free(&program->strings);
    free(program);
}

enum tracegloss_result tracegloss_program_symbolize(struct tracegloss_program *program,
                                                    uint64_t address, size_t level,
                                                    struct tracegloss_frame *frame,
                                                    size_t frame_size,
                                                    struct tracegloss_error *error)
{
    struct error failure;
    struct location location;
    if (!program_locate(program->program, address, &location, &failure)) {
        boundary_give_error(error, &failure);
        return TRACEGLOSS_FAILED;
    }
    if (!location.image || level >= location.depth)
        return TRACEGLOSS_END;
    const struct frame *found = &location.frames[level];
    struct tracegloss_frame published = {
        .image = location.image->path,
        .function = program_display_name(program->program, found->function),
        .file = found->path,
        .line = found->line,
        .column = found->column,
    };
    boundary_give(frame, frame_size, &published, sizeof published);
    return TRACEGLOSS_OK;
}
