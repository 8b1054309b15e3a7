// A program's list of images, and where each lies.
#include "program/internal.h"

#include <stdlib.h>
#include <sys/stat.h>

enum {
    SHIFT_BITS = 48 // images are moved aside to addresses that no processor uses
};

struct program *program_create(const struct program_options *options, struct error *error)
{
    struct program *program = malloc(sizeof *program);
    if (program)
        *program = (struct program){
            .origin = program, .options = *options, .lock = PTHREAD_MUTEX_INITIALIZER};
    else
        error_no_memory(error);
    return program;
}

void program_free(struct program *program)
{
    if (!program)
        return;
    for (size_t i = 0; i < program->modules.count; i++)
        module_close(program->modules.items[i]);
    free(program->modules.items);
    pthread_mutex_destroy(&program->lock);
    map_free(&program->locations);
    map_free(&program->recalled);
    free(program->frames.items);
    demangler_free(&program->demangler);
    arena_free(&program->storage);
    free(program);
}

const struct program_options *program_options(const struct program *program)
{
    return &program->options;
}

size_t program_image_count(const struct program *program)
{
    return program->image_count;
}

const struct image *program_image(const struct program *program, size_t index)
{
    return program->images[index];
}

size_t program_image_number(const struct program *program, const struct image *image)
{
    for (size_t i = 0; image && i < program->image_count; i++) {
        if (program->images[i] == image)
            return i + 1;
    }
    return 0;
}

struct code_extent image_extent(const struct image *image, size_t index)
{
    const struct module *module = image->module;
    if (!module)
        return index == 0 ? (struct code_extent){image->code_start, image->code_end}
                          : (struct code_extent){0};
    return index < module->extents.count ? module->extents.items[index] : (struct code_extent){0};
}

bool images_overlap(const struct image *a, uint64_t a_bias, const struct image *b, uint64_t b_bias)
{
    struct code_extent x, y;
    for (size_t i = 0; (x = image_extent(a, i)).end; i++) {
        for (size_t k = 0; (y = image_extent(b, k)).end; k++) {
            if (x.start + a_bias < y.end + b_bias && y.start + b_bias < x.end + a_bias)
                return true;
        }
    }
    return false;
}

static void move_aside(struct image *image, size_t index)
{
    image->shift = (uint64_t)(index + 2) << SHIFT_BITS;
    image->bias += image->shift;
}

static void place(const struct program *program, struct image *image, size_t index, uint64_t bias)
{
    image->bias = bias;
    image->shift = 0;
    image->placed = true;
    for (size_t i = 0; i < program->image_count && !image->shift; i++) {
        const struct image *other = program->images[i];
        if (i != index && other->placed && images_overlap(image, bias, other, other->bias))
            move_aside(image, index);
    }
}

void program_place_image(struct program *program, size_t index, uint64_t bias)
{
    program_lock(program);
    place(program, program->images[index], index, bias);
    map_free(&program->locations);
    program_unlock(program);
}

void program_set_image_aside(struct program *program, size_t index)
{
    struct image *image = program->images[index];
    program_lock(program);
    if (!image->shift)
        move_aside(image, index);
    map_free(&program->locations);
    program_unlock(program);
}

static bool make_room(struct program *program)
{
    size_t count = program->image_count;
    if (count < program->image_capacity)
        return true;
    struct image **larger = arena_allocate(&program->storage, (2 * count + 4) * sizeof *larger);
    if (!larger)
        return false;
    for (size_t i = 0; i < count; i++)
        larger[i] = program->images[i];
    program->images = larger;
    program->image_capacity = 2 * count + 4;
    return true;
}

static const struct image *append_as_it_is(struct program *program, const struct image *model)
{
    struct image *image = arena_copy(&program->storage, model, sizeof *model);
    if (!image || !make_room(program))
        return NULL;
    program->images[program->image_count] = image;
    program->image_count++;
    return image;
}

const struct image *program_append_image(struct program *program, struct image model)
{
    program_lock(program);
    if (model.placed)
        place(program, &model, program->image_count, image_load_bias(&model));
    const struct image *image = append_as_it_is(program, &model);
    // The new image may hold an address that an unplaced one has answered for.
    map_free(&program->locations);
    program_unlock(program);
    return image;
}

struct program *program_fork(struct program *program, struct error *error)
{
    struct program *fork = program_create(&program->options, error);
    if (!fork)
        return NULL;
    fork->origin = program->origin;
    for (size_t i = 0; i < program->image_count; i++) {
        if (!append_as_it_is(fork, program->images[i])) {
            program_free(fork);
            error_no_memory(error);
            return NULL;
        }
    }
    return fork;
}

static struct module *known_module(const struct program *origin, const char *path,
                                   const char *overlay)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return NULL;
    for (size_t i = 0; i < origin->modules.count; i++) {
        struct module *module = origin->modules.items[i];
        const char *own = module->image.overlay;
        if (elf_is_file(&module->elf, &status) &&
            (own && overlay ? strcmp(own, overlay) == 0 : own == overlay))
            return module;
    }
    return NULL;
}

struct module *program_open_module(struct program *program, const char *path, const char *overlay,
                                   struct error *error)
{
    struct program *origin = program->origin;
    program_lock(program);
    struct module *module = known_module(origin, path, overlay);
    if (!module && (array_reserve(&origin->modules, 1) || error_no_memory(error)) &&
        (module = module_open(path, overlay, &origin->options, error)))
        origin->modules.items[origin->modules.count++] = module;
    program_unlock(program);
    return module;
}

static bool add_module(struct program *program, const struct module *module, const uint64_t *bias,
                       bool was_found, struct error *error)
{
    struct image model = module->image;
    model.was_found = was_found;
    model.placed |= bias != NULL;
    model.is_pinned = model.placed;
    model.bias = bias ? *bias : 0;
    return program_append_image(program, model) || error_no_memory(error);
}

static bool add_file(struct program *program, const char *path, const uint64_t *bias,
                     bool was_found, struct error *error)
{
    const struct module *whole = program_open_module(program, path, NULL, error);
    if (!whole || !add_module(program, whole, bias, was_found, error))
        return false;
    for (size_t i = 0; i < whole->elf.sections.count; i++) {
        const struct elf_section *section = &whole->elf.sections.items[i];
        if (!section->is_left_out)
            continue;
        const struct module *overlay = program_open_module(program, path, section->name, error);
        if (!overlay || !add_module(program, overlay, bias, was_found, error))
            return false;
    }
    return true;
}

bool program_add_image(struct program *program, const char *path, const uint64_t *bias,
                       struct error *error)
{
    return add_file(program, path, bias, false, error);
}

bool program_add_found_program(struct program *program, const char *path, struct error *error)
{
    return add_file(program, path, NULL, true, error);
}

bool program_recall_image(struct program *program, const struct image *image)
{
    struct image absent = *image;
    absent.module = NULL;
    return append_as_it_is(program, &absent);
}

bool program_check_files(struct program *program, struct error *error)
{
    const struct program *origin = program->origin;
    bool are_intact = true;
    program_lock(program);
    for (size_t i = 0; are_intact && i < origin->modules.count; i++) {
        const struct module *module = origin->modules.items[i];
        are_intact = elf_check_unchanged(&module->elf, error) &&
                     elf_check_unchanged(&module->debug_file, error);
    }
    program_unlock(program);
    return are_intact;
}
