#include "program/module.h"

#include <elf.h>
#include <stdlib.h>
#include <sys/param.h>

static enum isa isa_of(const struct elf *elf)
{
    switch (elf->machine) {
    case EM_RISCV:
        return elf->word_size == 4 ? ISA_RISCV32 : ISA_RISCV64;
    case EM_ARM:
        return ISA_ARM;
    case EM_AARCH64:
        return ISA_AARCH64;
    case EM_386:
    case EM_IAMCU:
        return ISA_X86;
    case EM_X86_64:
        return ISA_X86_64;
    default:
        return ISA_UNKNOWN;
    }
}

static bool check_is_linked(const struct elf *elf, struct error *error)
{
    if (elf->type == ET_REL)
        return error_set(error, "%s: an object file has no addresses yet; give the linked program",
                         elf->path);
    if (elf->type == ET_CORE)
        return error_set(error, "%s: this is a core dump; give the program", elf->path);
    return true;
}

// The code sections, or in a file without sections the executable segments.
static bool list_code(const struct elf *elf, span_list *list)
{
    for (size_t i = 0; i < elf->sections.count; i++) {
        const struct elf_section *section = &elf->sections.items[i];
        if (elf_section_is_code(section) && section->size > 0 &&
            !array_push(list, (struct span){section->address, section->address + section->size, 1}))
            return false;
    }
    for (size_t i = 0; elf->sections.count == 0 && i < elf->segments.count; i++) {
        const struct elf_segment *segment = &elf->segments.items[i];
        if (segment->executable && segment->size > 0 &&
            !array_push(list, (struct span){segment->address, segment->address + segment->size, 1}))
            return false;
    }
    return true;
}

static bool describe_image(struct module *module, struct error *error)
{
    const struct elf *elf = &module->elf;
    struct spans *code = &module->code;
    span_list list = {0};
    bool indexed = list_code(elf, &list) && spans_build(code, &list, &module->storage);
    free(list.items);
    module->image = (struct image){
        .path = elf->path,
        .isa = isa_of(elf),
        .address_size = elf->word_size,
        .big_endian = elf->big_endian,
        .position_independent = elf->type == ET_DYN,
        .placed = elf->type != ET_DYN,
        .entry = elf->machine == EM_ARM ? elf->entry & ~UINT64_C(1) : elf->entry,
        .code_start = code->count ? code->starts[0] : 0,
        .code_end = code->count ? code->starts[code->count - 1] : 0,
        .build_id = elf->build_id,
    };
    return indexed || error_no_memory(error);
}

struct module *module_open(const char *path, const struct program_options *options,
                           struct error *error)
{
    (void)options;
    struct module *module = calloc(1, sizeof *module);
    if (!module) {
        error_format(error, "out of memory");
        return NULL;
    }
    if (!elf_open(&module->elf, path, error) || !check_is_linked(&module->elf, error) ||
        !describe_image(module, error) || !symbols_read(&module->symbols, &module->elf, error)) {
        module_close(module);
        return NULL;
    }
    return module;
}

void module_close(struct module *module)
{
    symbols_free(&module->symbols);
    elf_close(&module->elf);
    arena_free(&module->storage);
    free(module);
}

bool module_locate(struct module *module, uint64_t address, frame_list *frames,
                   struct location *location)
{
    const struct symbols *symbols = &module->symbols;
    const struct elf_symbol *symbol = symbols_find(symbols, &symbols->code, address);
    const struct elf_symbol *function = symbols_find(symbols, &symbols->functions, address);
    function = function ? function : symbol;
    if (symbol) {
        location->symbol = symbol->name;
        location->symbol_start = symbol->start;
        location->entry = function->start;
    }
    return array_push(frames, (struct frame){.function = function ? function->name : NULL});
}

bool module_variable_at(struct module *module, uint64_t address, struct variable *variable)
{
    const struct symbols *symbols = &module->symbols;
    const struct elf_symbol *symbol = symbols_find(symbols, &symbols->objects, address);
    if (symbol)
        *variable = (struct variable){symbol->name, symbol->start, symbol->size,
                                      "",           symbol->start, symbol->size};
    return true;
}
