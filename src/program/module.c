#include "program/module.h"

#include "program/plt.h"

#include <elf.h>
#include <stdlib.h>
#include <sys/param.h>

static uint64_t offset_in_file(const struct elf *elf, uint64_t address)
{
    struct text bytes = elf_bytes_at(elf, address);
    return bytes.length > 0 ? (uint64_t)(bytes.start - elf->bytes.start) : 0;
}
enum {
    LONGEST_PADDING = 16, // between two sections of one extent
    MAX_EXTENTS = 256,    // further ones are joined to the last
    MAX_OVERLAYS = 1024,  // a file with more is taken as one image
};

static bool check_is_linked(const struct elf *elf, struct error *error)
{
    if (elf->type == ET_REL)
        return error_set(error, "%s: an object file has no addresses yet; give the linked program",
                         elf->path);
    if (elf->type == ET_CORE)
        return error_set(error, "%s: this is a core dump; give the program", elf->path);
    return true;
}

// The code sections, by their index plus one; or in a file without sections the executable
// segments.
static bool list_code(const struct elf *elf, span_list *list)
{
    for (size_t i = 0; i < elf->sections.count; i++) {
        const struct elf_section *section = &elf->sections.items[i];
        if (elf_section_is_code(section) && section->size > 0 &&
            !array_push(list,
                        (struct address_span){section->address, section->address + section->size,
                                              (uint32_t)i + 1}))
            return false;
    }
    for (size_t i = 0; elf->sections.count == 0 && i < elf->segments.count; i++) {
        const struct elf_segment *segment = &elf->segments.items[i];
        if (segment->executable && segment->size > 0 &&
            !array_push(
                list, (struct address_span){segment->address, segment->address + segment->size, 1}))
            return false;
    }
    return true;
}

// A loader maps a position-independent file as a whole.
static bool list_extents(struct module *module, span_list *code)
{
    if (!span_list_sort(code))
        return false;
    for (size_t i = 0; i < code->count; i++) {
        struct code_extent next = {code->items[i].start, code->items[i].end};
        size_t count = module->extents.count;
        uint64_t end = count ? module->extents.items[count - 1].end : 0;
        if (next.end <= next.start)
            continue;
        if (count && (module->elf.type == ET_DYN || count == MAX_EXTENTS ||
                      next.start < end + LONGEST_PADDING))
            module->extents.items[count - 1].end = MAX(end, next.end);
        else if (!array_push(&module->extents, next))
            return false;
    }
    return true;
}

static bool select_sections(struct elf *elf, const char *overlay,
                            const struct program_options *options)
{
    if (!options->splits_overlays || elf->type == ET_DYN)
        return true;
    bool done = elf_select_overlay(elf, overlay);
    size_t count = 0;
    for (size_t i = 0; !overlay && i < elf->sections.count; i++)
        count += elf->sections.items[i].is_left_out;
    for (size_t i = 0; count > MAX_OVERLAYS && i < elf->sections.count; i++)
        elf->sections.items[i].is_left_out = false;
    return done;
}

static bool describe_image(struct module *module, const char *overlay,
                           const struct program_options *options, struct error *error)
{
    const struct elf *elf = &module->elf;
    struct spans *code = &module->code;
    span_list list = {0};
    bool indexed = select_sections(&module->elf, overlay, options) &&
                   dynamic_read(&module->dynamic, elf) && list_code(elf, &list) &&
                   list_extents(module, &list) && spans_build(code, &list, &module->storage);
    free(list.items);
    // RISC-V's has the same type.
    const struct elf_section *attributes = elf_section_of_type(elf, SHT_ARM_ATTRIBUTES);
    module->image = (struct image){
        .path = elf->path,
        .isa = elf->isa,
        .address_size = elf->word_size,
        .big_endian = elf->big_endian,
        .position_independent = elf->type == ET_DYN,
        .placed = elf->type != ET_DYN,
        .entry = elf_code_address(elf, elf->entry),
        .code_start = code->starts.first,
        .code_end = code->starts.last,
        .code_offset = offset_in_file(elf, code->starts.first),
        .build_id = elf->build_id,
        .attributes = attributes ? attributes->contents : (struct text){0},
        .overlay = overlay ? arena_copy(&module->storage, overlay, strlen(overlay)) : NULL,
        .module = module,
    };
    return (indexed && (!overlay || module->image.overlay)) || error_no_memory(error);
}

static bool has_dwarf(const struct elf *elf)
{
    return section_find(elf, "info", "").size > 0;
}

static bool read_code_symbols(struct module *module, const struct program_options *options,
                              struct error *error)
{
    symbol_list *stubs = &module->symbols.list;
    if (options->names_plt_stubs && !plt_list_stubs(&module->elf, stubs, &module->storage))
        return error_no_memory(error);
    return symbols_read(&module->symbols, module->named, SYMBOLS_OF_CODE, error);
}

static bool open_debug_info(struct module *module, const struct program_options *options,
                            struct error *error)
{
    struct dwarf_context *context = &module->dwarf.context;
    *context = (struct dwarf_context){
        .elf = &module->elf,
        .code = &module->code,
        .symbols = &module->symbols,
        .options = options,
        .is_overlay = module->image.overlay,
    };
    const struct elf *described = module->named = &module->elf;
    if (!has_dwarf(described) &&
        debug_files_open_separate(&module->debug_file, &module->elf, context_search(context))) {
        described = &module->debug_file;
        context_check(context,
                      select_sections(&module->debug_file, module->image.overlay, options));
        if (elf_section_of_type(described, SHT_SYMTAB))
            module->named = described;
    }
    if (!dwarf_open(&module->dwarf, described) || context->out_of_memory)
        return error_no_memory(error);
    module->image.has_lines = dwarf_has_lines(&module->dwarf);
    return true;
}

struct module *module_open(const char *path, const char *overlay,
                           const struct program_options *options, struct error *error)
{
    struct module *module = calloc(1, sizeof *module);
    if (!module) {
        error_no_memory(error);
        return NULL;
    }
    if (!elf_open(&module->elf, path, error) || !check_is_linked(&module->elf, error) ||
        !describe_image(module, overlay, options, error) ||
        !open_debug_info(module, options, error) || !read_code_symbols(module, options, error)) {
        module_close(module);
        return NULL;
    }
    return module;
}

void module_close(struct module *module)
{
    dwarf_close(&module->dwarf);
    symbols_free(&module->symbols);
    symbols_free(&module->variables);
    free(module->extents.items);
    free(module->dynamic.needed.items);
    elf_close(&module->debug_file);
    elf_close(&module->elf);
    arena_free(&module->storage);
    free(module);
}

bool module_read_variables(struct module *module, struct error *error)
{
    if (module->has_read_variables)
        return true;
    module->has_read_variables = true;
    module->dwarf.globals.symbols = &module->variables;
    bool names_labels = module->dwarf.context.options->names_labels;
    return symbols_read(&module->variables, module->named,
                        names_labels ? SYMBOLS_OF_DATA_AND_LABELS : SYMBOLS_OF_DATA, error);
}

// NULL where the symbol names the function better.
static const char *source_name(const struct subprogram *function, const struct elf_symbol *symbol)
{
    if (function->linkage_name && (name_is_mangled(function->linkage_name) || !function->name))
        return function->linkage_name;
    // gcc gives a C++ function with internal linkage only a bare name, such as "operator()".
    return symbol && name_is_mangled(symbol->name) ? NULL : function->name;
}

const struct elf_symbol *module_default_handler(const struct module *module, uint64_t address)
{
    size_t count, weak = 0;
    const struct elf_symbol *first = symbols_starting_at(&module->symbols, address, &count);
    const struct elf_symbol *handler = NULL;
    // Libraries have weak aliases too, which do mean the function; only the name tells.
    for (size_t i = 0; count > 2 && i < count; i++) {
        weak += first[i].is_weak;
        if (!first[i].is_weak && !name_is_mangled(first[i].name) &&
            (strcasestr(first[i].name, "default") || strcasestr(first[i].name, "handler")))
            handler = &first[i];
    }
    return weak > 1 ? handler : NULL;
}

// With link-time optimization, the line table comes from another unit than the declaration. Where
// the build mapped paths for only one of them, "./src/a.c" and "/build/src/a.c" are one file.
static void match_declared_path(struct module *module, uint64_t address, struct frame *frame)
{
    const char *declared = frame->declared_path;
    if (!declared || strncmp(declared, "./", 2) != 0 || (frame->path && *frame->path != '/'))
        return;
    // The instruction itself may be of a line in another file.
    const char *whole = frame->path && text_ends_with(text_of(frame->path), declared + 1)
                            ? frame->path
                            : dwarf_find_path(&module->dwarf, address, declared + 1);
    frame->declared_path = whole ? whole : declared;
}

bool module_locate(struct module *module, uint64_t address, frame_list *frames,
                   struct location *location)
{
    if (!array_push(frames, (struct frame){0}))
        return false;
    bool is_assembly = false;
    const struct subprogram *function = dwarf_locate(&module->dwarf, address, frames, &is_assembly);
    struct frame *outermost = &frames->items[frames->count - 1];
    const char **name = &outermost->function;

    struct symbols *symbols = &module->symbols;
    const struct elf_symbol *symbol = symbols_find(symbols, address);
    if (symbol && symbol->is_weak && module->dwarf.context.options->qualifies_names) {
        const struct elf_symbol *handler = module_default_handler(module, symbol->start);
        symbol = handler ? handler : symbol;
    }
    if (symbol) {
        location->symbol = symbol->name;
        location->symbol_start = symbol->start;
        symbol = symbols_function(symbols, symbol, address);
    }
    // In assembly the symbol is right: linker relaxation leaves stale sizes in the debug info.
    if (function && !(is_assembly && symbol)) {
        *name = source_name(function, symbol);
        location->entry = function->entry;
        outermost->declared_path = function->path;
        for (size_t i = 0; i < frames->count; i++)
            match_declared_path(module, address, &frames->items[i]);
        location->declared_path = outermost->declared_path;
        location->declared_line = outermost->declared_line = function->line;
    } else if (symbol && !symbols_entry(symbols, symbol, &location->entry)) {
        return false;
    }
    if (!*name && symbol && !(*name = symbols_source_name(symbols, symbol)))
        return false;
    return !module->dwarf.context.out_of_memory;
}

// Aliases are everywhere, so the debug info is searched only where their names leave a doubt.
static bool may_be_folded(const struct module *module, struct demangler *demangler,
                          const struct elf_symbol *first, size_t count)
{
    // A distribution's library, such as glibc, has thousands of aliases and much debug info.
    if (!module->image.has_lines || (module->dynamic.soname && module->debug_file.path))
        return false;
    const char *name = demangler_apply(demangler, first->name);
    for (size_t i = 1; i < count; i++) {
        if (first[i].is_function && strcmp(demangler_apply(demangler, first[i].name), name) != 0)
            return true;
    }
    return false;
}

bool module_list_folded(struct module *module, struct demangler *demangler, uint64_t address,
                        frame_list *functions)
{
    size_t count;
    const struct elf_symbol *first = symbols_starting_at(&module->symbols, address, &count);
    if (count < 2 || !may_be_folded(module, demangler, first, count))
        return true;
    for (size_t i = 0; i < count; i++) {
        const struct frame *function = folded_definition(&module->dwarf.folded, &first[i]);
        if (!function)
            continue;
        if (!array_push(functions, *function))
            return false;
        match_declared_path(module, address, &functions->items[functions->count - 1]);
    }
    functions->count = functions->count > 1 ? functions->count : 0;
    return !module->dwarf.context.out_of_memory;
}
