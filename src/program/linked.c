#include "program/linked.h"

#include "program/module.h"

bool linked_has_code(const struct image *image, uint64_t address)
{
    return spans_find(&image->module->code, address);
}

struct text linked_code(const struct image *image, uint64_t address)
{
    const struct module *module = image->module;
    uint32_t number = spans_find(&module->code, address);
    if (!number || module->elf.sections.count == 0)
        return number ? elf_bytes_at(&module->elf, address) : text_of("");
    const struct elf_section *section = &module->elf.sections.items[number - 1];
    uint64_t offset = address - section->address;
    return offset < section->contents.length ? text_after(section->contents, offset) : text_of("");
}

struct symbol linked_function(const struct image *image, uint64_t address)
{
    const struct symbols *symbols = &image->module->symbols;
    const struct elf_symbol *found = symbols_find(symbols, address);
    found = found ? symbols_function(symbols, found, address) : NULL;
    if (!found || !found->is_function || found->size == 0)
        return (struct symbol){0};
    return (struct symbol){.name = found->name,
                           .image = image,
                           .start = found->start,
                           .size = found->size,
                           .is_function = true,
                           .is_thumb = found->is_thumb};
}

bool linked_code_at_offset(const struct image *image, uint64_t offset, uint64_t *address)
{
    const struct elf *elf = &image->module->elf;
    // A mapping begins at a page, and so before its segment.
    for (size_t i = 0; i < elf->segments.count; i++) {
        const struct elf_segment *segment = &elf->segments.items[i];
        *address = segment->address + (offset - segment->offset);
        if (segment->executable && offset < segment->offset + segment->contents.length)
            return true;
    }
    return false;
}

uint64_t linked_code_segment(const struct image *image)
{
    const struct elf *elf = &image->module->elf;
    for (size_t i = 0; i < elf->segments.count; i++) {
        if (elf->segments.items[i].executable)
            return elf->segments.items[i].address;
    }
    return image->code_start;
}

const char *linked_default_handler(const struct symbol *symbol)
{
    const struct image *image = symbol->image;
    const struct elf_symbol *handler =
        symbol->is_weak ? module_default_handler(image->module, symbol->start - image->bias) : NULL;
    return handler ? handler->name : NULL;
}
