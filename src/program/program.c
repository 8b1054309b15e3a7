// Look-ups in a program. images.c keeps its list of images.
#include "base/suggestion.h"
#include "program/found.h"
#include "program/internal.h"
#include "program/linked.h"
#include "program/variables.h"

#include <inttypes.h>
#include <stdlib.h>

bool program_recall_location(struct program *program, uint64_t address,
                             const struct location *location)
{
    struct location *kept = arena_copy(&program->storage, location, sizeof *location);
    return kept && map_put_pointer(&program->recalled, address, kept);
}

// The next image that has a file, from `*index` on; or NULL.
static const struct image *next_with_file(const struct program *program, size_t *index)
{
    while (*index < program->image_count) {
        const struct image *image = program->images[(*index)++];
        if (image->module)
            return image;
    }
    return NULL;
}

// A library that the user did not ask about.
static bool image_is_dependency(const struct image *image)
{
    return image->was_found && image_is_library(image);
}

// Where images overlap, the first whose place is known wins, and else the first.
static const struct image *image_with(const struct program *program, uint64_t address,
                                      bool (*holds)(const struct module *module, uint64_t linked))
{
    const struct image *unplaced = NULL;
    const struct image *image;
    for (size_t i = 0; (image = next_with_file(program, &i));) {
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

const struct image *program_image_at(const struct program *program, uint64_t address)
{
    const struct image *image = image_with(program, address, holds_code);
    for (size_t i = 0; !image && i < program->image_count; i++) {
        const struct image *recalled = program->images[i];
        uint64_t linked = address - recalled->bias;
        if (!recalled->module && linked >= recalled->code_start && linked < recalled->code_end)
            image = recalled;
    }
    return image;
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
    kept = kept ? kept : map_get_pointer(&program->recalled, address);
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
    program_lock(program);
    bool done = locate_and_keep(program, address, location);
    program_unlock(program);
    return done || error_no_memory(error);
}

bool program_locate_into(struct program *program, uint64_t address, frame_list *frames,
                         struct location *location, struct error *error)
{
    program_lock(program);
    bool done = locate(program, address, frames, location);
    program_unlock(program);
    return done || error_no_memory(error);
}

const char *program_display_name(struct program *program, const char *name)
{
    if (!name || !program->options.demangle)
        return name;
    program_lock(program);
    name = demangler_apply(&program->origin->demangler, name);
    program_unlock(program);
    return name;
}

bool program_shortens_names(const struct program *program)
{
    return program && program->options.shortens_names;
}

bool program_check_names(struct program *program, struct error *error)
{
    program_lock(program);
    bool are_sound = !program->origin->demangler.out_of_memory;
    program_unlock(program);
    return (are_sound || error_no_memory(error)) && program_check_files(program, error);
}

// Most addresses are those of code, which has an index. Other sections are tried one by one.
static struct text find_bytes(const struct program *program, uint64_t address,
                              const struct image **image)
{
    *image = image_with(program, address, holds_code);
    if (*image && (*image)->placed) {
        struct text code = linked_code(*image, address - (*image)->bias);
        if (code.length > 0)
            return code;
    }
    *image = image_with(program, address, holds_bytes);
    return *image ? elf_bytes_at(&(*image)->module->elf, address - (*image)->bias) : text_of("");
}

struct text program_bytes(const struct program *program, uint64_t address)
{
    const struct image *image;
    return find_bytes(program, address, &image);
}

struct instruction instruction_at(const struct program *program, enum isa isa, bool thumb,
                                  uint64_t address)
{
    const struct isa_info *info = isa_info(isa);
    const struct image *image;
    struct text bytes = find_bytes(program, address, &image);
    // A 32-bit decoder would cut the shift off a target.
    uint64_t shift = image ? image->shift : 0;
    struct instruction instruction = instruction_decode(isa, thumb, address - shift, bytes);
    instruction.target += instruction.is_direct ? shift : 0;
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

bool image_each_symbol(const struct image *image,
                       bool (*visit)(void *context, const struct symbol *symbol), void *context)
{
    for (size_t i = 0; image->module && i < image->module->symbols.list.count; i++) {
        const struct elf_symbol *entry = &image->module->symbols.list.items[i];
        struct symbol symbol = {
            .name = entry->name,
            .image = image,
            .start = entry->start + image->bias,
            .size = entry->size,
            .is_function = entry->is_function,
            .is_thumb = entry->is_thumb,
            .is_weak = entry->is_weak,
            .is_resolver = entry->is_resolver,
        };
        if (!entry->is_object && !visit(context, &symbol))
            return false;
    }
    return true;
}

void program_each_symbol(struct program *program,
                         bool (*visit)(void *context, const struct symbol *symbol), void *context)
{
    for (size_t i = 0; i < program->image_count; i++) {
        if (!image_each_symbol(program->images[i], visit, context))
            return;
    }
}

bool program_each_line(struct program *program,
                       bool (*visit)(void *context, const struct line_span *span), void *context,
                       struct error *error)
{
    line_span_list lines = {0};
    bool going = true, has_memory = true;
    const struct image *image;
    for (size_t i = 0; going && (image = next_with_file(program, &i));) {
        if (image_is_dependency(image))
            continue;
        struct module *module = image->module;
        // A unit at a time, so that the visitor is called without the lock.
        for (size_t unit = 0, found = true; going && found; unit++) {
            lines.count = 0;
            program_lock(program);
            found = dwarf_list_lines(&module->dwarf, unit, &lines);
            going = has_memory = !module->dwarf.context.out_of_memory;
            program_unlock(program);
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

bool program_folded_at(struct program *program, uint64_t address, frame_list *functions)
{
    const struct image *image = image_with(program, address, holds_code);
    functions->count = 0;
    if (!image)
        return true;
    program_lock(program);
    bool done = module_list_folded(image->module, &program->origin->demangler,
                                   address - image->bias, functions);
    program_unlock(program);
    return done;
}

bool program_list_source_paths(struct program *program, struct names *paths)
{
    bool done = true;
    const struct image *image;
    program_lock(program);
    for (size_t i = 0; done && (image = next_with_file(program, &i));)
        done = image_is_dependency(image) || dwarf_list_paths(&image->module->dwarf, paths);
    program_unlock(program);
    return done;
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
    const struct image *image;
    for (size_t i = 0; (image = next_with_file(program, &i));) {
        if (!module_read_variables(image->module, error))
            return false;
    }
    return true;
}

bool program_each_variable(struct program *program,
                           bool (*visit)(void *context, const struct variable *variable),
                           void *context, struct error *error)
{
    program_lock(program);
    size_t count = program->image_count;
    bool done = read_variables(program, error), going = done;
    program_unlock(program);
    const struct image *image;
    for (size_t i = 0; going && (image = next_with_file(program, &i)) && i <= count;) {
        const symbol_list *list = &image->module->variables.list;
        for (size_t k = 0; going && k < list->count; k++) {
            const struct elf_symbol *symbol = &list->items[k];
            uint64_t start = symbol->start + image->bias;
            going = visit(context, &(struct variable){symbol->name, start, symbol->size, "", start,
                                                      symbol->size, symbol->name});
        }
    }
    return done;
}

bool program_has_variables_in(struct program *program, uint64_t first, uint64_t last, bool *has_any,
                              struct error *error)
{
    *has_any = false;
    program_lock(program);
    bool done = read_variables(program, error);
    const struct image *image;
    for (size_t i = 0; done && !*has_any && (image = next_with_file(program, &i));) {
        const struct spans *index = &image->module->variables.index;
        uint64_t from = first - image->bias, to = last - image->bias;
        from = from > to ? 0 : from; // the stretch begins below the image
        *has_any = spans_find(index, from) ||
                   boundaries_up_to(&index->starts, from) != boundaries_up_to(&index->starts, to);
    }
    program_unlock(program);
    return done;
}

bool program_variable_at(struct program *program, uint64_t address, struct variable *variable,
                         struct error *error)
{
    *variable = (struct variable){.field = ""};
    program_lock(program);
    bool done = read_variables(program, error);
    const struct image *image = done ? image_with(program, address, holds_variable) : NULL;
    if (image) {
        variables_describe(image->module, address - image->bias, variable);
        done = place_variable(image, variable, error);
    }
    program_unlock(program);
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
    const struct image *image;
    for (size_t i = 0; (image = next_with_file(program, &i));) {
        struct module *module = image->module;
        if (count > 0 && image_is_dependency(image))
            continue;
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
    const struct image *image;
    for (size_t i = 0; (image = next_with_file(program, &i));) {
        const struct symbols *variables = &image->module->variables;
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
    program_lock(program);
    bool found =
        read_variables(program, error) && find_variable(program, text_of(name), variable, error);
    program_unlock(program);
    return found;
}
