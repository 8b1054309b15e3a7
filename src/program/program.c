#include "program/program.h"

#include "base/suggestion.h"
#include "program/demangle.h"
#include "program/variables.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

struct program {
    ARRAY(struct image *) images;
    struct program *origin; // owns the modules: the program itself, unless it is a fork

    // Under the origin's lock.
    struct map locations; // what program_locate has answered, by address
    frame_list frames;
    struct arena storage;

    // Of the origin alone.
    struct program_options options;
    pthread_mutex_t lock; // also for all that the modules decode on demand
    struct demangler demangler;
};

static void lock(struct program *program)
{
    pthread_mutex_lock(&program->origin->lock);
}

static void unlock(struct program *program)
{
    pthread_mutex_unlock(&program->origin->lock);
}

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
    for (size_t i = 0; program->origin == program && i < program->images.count; i++) {
        if (program->images.items[i]->module)
            module_close(program->images.items[i]->module);
    }
    free(program->images.items);
    pthread_mutex_destroy(&program->lock);
    map_free(&program->locations);
    free(program->frames.items);
    demangler_free(&program->demangler);
    arena_free(&program->storage);
    free(program);
}

static bool add_copy(struct program *program, const struct image *image)
{
    struct image *copy = arena_copy(&program->storage, image, sizeof *image);
    return copy && array_push(&program->images, copy);
}

struct program *program_fork(struct program *program, struct error *error)
{
    struct program *fork = program_create(&program->options, error);
    if (!fork)
        return NULL;
    fork->origin = program->origin;
    for (size_t i = 0; i < program->images.count; i++) {
        if (!add_copy(fork, program->images.items[i])) {
            program_free(fork);
            error_no_memory(error);
            return NULL;
        }
    }
    return fork;
}

bool program_add_image(struct program *program, const char *path, const uint64_t *bias,
                       struct error *error)
{
    if (!array_reserve(&program->images, 1))
        return error_no_memory(error);
    struct module *module = module_open(path, &program->options, error);
    if (!module)
        return false;
    module->image.module = module;
    program->images.items[program->images.count++] = &module->image;
    map_free(&program->locations);
    if (bias)
        program_place_image(program, program->images.count - 1, *bias);
    return true;
}

bool program_recall_image(struct program *program, const struct image *image)
{
    struct image absent = *image;
    absent.module = NULL;
    return add_copy(program, &absent);
}

bool program_recall_location(struct program *program, uint64_t address,
                             const struct location *location)
{
    struct location *kept = arena_copy(&program->storage, location, sizeof *location);
    return kept && map_put_pointer(&program->locations, address, kept);
}

void program_place_image(struct program *program, size_t index, uint64_t bias)
{
    struct image *image = program->images.items[index];
    lock(program);
    image->bias = bias;
    image->placed = true;
    map_free(&program->locations);
    unlock(program);
}

size_t program_image_count(const struct program *program)
{
    return program->images.count;
}

const struct image *program_image(const struct program *program, size_t index)
{
    return program->images.items[index];
}

size_t program_image_number(const struct program *program, const struct image *image)
{
    for (size_t i = 0; image && i < program->images.count; i++) {
        if (program->images.items[i] == image)
            return i + 1;
    }
    return 0;
}

// How many images there is a file for: all of them, or none if they were recalled.
static size_t module_count(const struct program *program)
{
    return program->images.count > 0 && program->images.items[0]->module ? program->images.count
                                                                         : 0;
}

// Where images overlap, the first whose place is known wins, and else the first.
static const struct image *image_with(const struct program *program, uint64_t address,
                                      bool (*holds)(const struct module *module, uint64_t linked))
{
    const struct image *unplaced = NULL;
    for (size_t i = 0; i < module_count(program); i++) {
        const struct image *image = program->images.items[i];
        if (!holds(image->module, address - image->bias))
            continue;
        if (image->placed)
            return image;
        unplaced = unplaced ? unplaced : image;
    }
    return unplaced;
}

static bool holds_code(const struct module *module, uint64_t linked)
{
    return spans_find(&module->code, linked);
}

static bool holds_bytes(const struct module *module, uint64_t linked)
{
    return elf_bytes_at(&module->elf, linked).length > 0;
}

static bool holds_variable(const struct module *module, uint64_t linked)
{
    return symbols_find(&module->variables, linked);
}

static bool locate(struct program *program, uint64_t address, frame_list *frames,
                   struct location *location)
{
    static const struct frame unknown;
    *location = (struct location){.frames = &unknown, .depth = 1};
    const struct image *image = image_with(program, address, holds_code);
    if (!image)
        return true;
    uint64_t bias = image->bias;
    // A pointer to Thumb code has bit 0 set.
    uint64_t linked = address - bias;
    linked -= isa_info(image->isa)->has_thumb_state ? linked % 2 : 0;
    frames->count = 0;
    if (!module_locate(image->module, linked, frames, location))
        return false;
    location->image = image;
    location->frames = frames->items;
    location->depth = frames->count;
    location->symbol_start += location->symbol ? bias : 0;
    location->entry += frames->items[frames->count - 1].function ? bias : 0;
    return true;
}

static bool locate_and_keep(struct program *program, uint64_t address, struct location *location)
{
    struct location *kept = map_get_pointer(&program->locations, address);
    if (kept) {
        *location = *kept;
        return true;
    }
    if (!locate(program, address, &program->frames, location))
        return false;
    if (!location->image)
        return true;
    location->frames =
        arena_copy(&program->storage, location->frames, location->depth * sizeof(struct frame));
    kept = arena_copy(&program->storage, location, sizeof *location);
    return location->frames && kept && map_put_pointer(&program->locations, address, kept);
}

bool program_locate(struct program *program, uint64_t address, struct location *location,
                    struct error *error)
{
    lock(program);
    bool done = locate_and_keep(program, address, location);
    unlock(program);
    return done || error_no_memory(error);
}

bool program_locate_into(struct program *program, uint64_t address, frame_list *frames,
                         struct location *location, struct error *error)
{
    lock(program);
    bool done = locate(program, address, frames, location);
    unlock(program);
    return done || error_no_memory(error);
}

const char *program_display_name(struct program *program, const char *name)
{
    if (!name || !program->options.demangle)
        return name;
    lock(program);
    name = demangler_apply(&program->origin->demangler, name);
    unlock(program);
    return name;
}

bool program_shortens_names(const struct program *program)
{
    return program && program->options.shortens_names;
}

bool program_check_names(struct program *program, struct error *error)
{
    lock(program);
    bool are_sound = !program->origin->demangler.out_of_memory;
    unlock(program);
    return are_sound || error_no_memory(error);
}

struct text program_bytes(const struct program *program, uint64_t address)
{
    const struct image *image = image_with(program, address, holds_bytes);
    return image ? elf_bytes_at(&image->module->elf, address - image->bias) : text_of("");
}

struct instruction instruction_at(const struct program *program, enum isa isa, bool thumb,
                                  uint64_t address)
{
    const struct isa_info *info = isa_info(isa);
    struct instruction instruction =
        instruction_decode(isa, thumb, address, program_bytes(program, address));
    if (instruction.kind == INSTRUCTION_JUMP && info->sets_return_address &&
        info->sets_return_address(program_bytes(program, address - 4), thumb))
        instruction.kind = INSTRUCTION_CALL;
    return instruction;
}

bool program_is_thumb(const struct program *program, uint64_t address)
{
    const struct image *image = image_with(program, address, holds_code);
    return image && symbols_are_thumb(&image->module->symbols, address - image->bias,
                                      image->module->elf.entry & 1);
}

void program_each_symbol(struct program *program,
                         bool (*visit)(void *context, const struct symbol *symbol), void *context)
{
    for (size_t i = 0; i < module_count(program); i++) {
        const struct image *image = program->images.items[i];
        const struct module *module = image->module;
        for (size_t k = 0; k < module->symbols.list.count; k++) {
            const struct elf_symbol *entry = &module->symbols.list.items[k];
            struct symbol symbol = {
                .name = entry->name,
                .image = image,
                .start = entry->start + image->bias,
                .size = entry->size,
                .is_function = entry->is_function,
                .is_thumb = entry->is_thumb,
            };
            if (!entry->is_object && !visit(context, &symbol))
                return;
        }
    }
}

bool program_each_line(struct program *program,
                       bool (*visit)(void *context, const struct line_span *span), void *context,
                       struct error *error)
{
    line_span_list lines = {0};
    bool going = true, has_memory = true;
    for (size_t i = 0; going && i < module_count(program); i++) {
        const struct image *image = program->images.items[i];
        struct module *module = image->module;
        // A unit at a time, so that the visitor is called without the lock.
        for (size_t unit = 0, found = true; going && found; unit++) {
            lines.count = 0;
            lock(program);
            found = dwarf_list_lines(&module->dwarf, unit, &lines);
            going = has_memory = !module->dwarf.context.out_of_memory;
            unlock(program);
            for (size_t k = 0; going && k < lines.count; k++) {
                struct line_span *span = &lines.items[k];
                span->image = image;
                span->start += image->bias;
                span->end += image->bias;
                going = visit(context, span);
            }
        }
    }
    free(lines.items);
    return has_memory || error_no_memory(error);
}

// The last step of each look-up of a variable.
static bool place_variable(const struct image *image, struct variable *variable,
                           struct error *error)
{
    variable->start += image->bias;
    variable->field_start += image->bias;
    return !image->module->dwarf.context.out_of_memory || error_no_memory(error);
}

static bool read_variables(struct program *program, struct error *error)
{
    for (size_t i = 0; i < module_count(program); i++) {
        if (!module_read_variables(program->images.items[i]->module, error))
            return false;
    }
    return true;
}

bool program_variable_at(struct program *program, uint64_t address, struct variable *variable,
                         struct error *error)
{
    *variable = (struct variable){.field = ""};
    lock(program);
    bool done = read_variables(program, error);
    const struct image *image = done ? image_with(program, address, holds_variable) : NULL;
    if (image) {
        variables_describe(image->module, address - image->bias, variable);
        done = place_variable(image, variable, error);
    }
    unlock(program);
    return done;
}

struct namesake {
    const struct image *image;
    const struct elf_symbol *symbol;
};

static uint64_t address_of(struct namesake variable)
{
    return variable.symbol->start + variable.image->bias;
}

// Finds up to two variables with the name, and returns how many.
static size_t find_namesakes(struct program *program, struct text name, struct namesake found[2])
{
    size_t count = 0;
    for (size_t i = 0; i < module_count(program); i++) {
        const struct image *image = program->images.items[i];
        struct module *module = image->module;
        for (size_t k = 0; count < 2 && k < module->variables.list.count; k++) {
            struct namesake next = {image, &module->variables.list.items[k]};
            if (variables_is_named(module, &program->origin->demangler, next.symbol, name) &&
                (count == 0 || address_of(next) != address_of(found[0])))
                found[count++] = next;
        }
    }
    return count;
}

static bool refuse_variable(const struct program *program, struct text name, struct error *error)
{
    struct suggestion suggestion = {name};
    for (size_t i = 0; i < module_count(program); i++) {
        const struct symbols *variables = &program->images.items[i]->module->variables;
        for (size_t k = 0; k < variables->list.count; k++)
            suggestion_consider(&suggestion, text_of(variables->list.items[k].name));
    }
    error_format(error, "the program has no variable named '%.*s' at a fixed address",
                 TEXT_ARGUMENTS(name));
    suggestion_append(&suggestion, error);
    return false;
}

static bool find_variable(struct program *program, struct text whole, struct variable *variable,
                          struct error *error)
{
    // A symbol may have dots of its own, so the longest name that exists is taken.
    for (struct text name = whole; name.length > 0; name.length--) {
        struct text path = text_after(whole, name.length);
        struct namesake found[2];
        bool may_end = path.length == 0 || path.start[0] == '.' || path.start[0] == '[';
        size_t count = may_end ? find_namesakes(program, name, found) : 0;
        if (count > 1)
            return error_set(error,
                             "more than one variable is named %.*s, such as those at 0x%" PRIx64
                             " and 0x%" PRIx64 "; give an address",
                             TEXT_ARGUMENTS(name), address_of(found[0]), address_of(found[1]));
        if (count == 1)
            return variables_select(found->image->module, found->symbol, path, variable, error) &&
                   place_variable(found->image, variable, error);
    }
    return refuse_variable(program, (struct text){whole.start, strcspn(whole.start, ".[")}, error);
}

bool program_variable_named(struct program *program, const char *name, struct variable *variable,
                            struct error *error)
{
    lock(program);
    bool found =
        read_variables(program, error) && find_variable(program, text_of(name), variable, error);
    unlock(program);
    return found;
}
