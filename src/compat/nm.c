#include "compat/nm.h"

#include <elf.h>
#include <locale.h>

struct nm_symbol {
    const char *name;
    uint64_t value;
    unsigned type, binding, section;
};

static struct nm_symbol read_symbol(const struct elf *elf, struct text entry, struct text names)
{
    bool is_wide = elf->word_size == 8;
    struct cursor cursor = elf_cursor(elf, entry);
    uint32_t name = cursor_u32(&cursor);
    struct nm_symbol symbol = {.name = name < names.length ? names.start + name : ""};
    cursor = elf_cursor(elf, text_after(entry, is_wide ? offsetof(Elf64_Sym, st_value)
                                                       : offsetof(Elf32_Sym, st_value)));
    symbol.value = is_wide ? cursor_u64(&cursor) : cursor_u32(&cursor);
    cursor = elf_cursor(elf, text_after(entry, is_wide ? offsetof(Elf64_Sym, st_info)
                                                       : offsetof(Elf32_Sym, st_info)));
    uint8_t info = cursor_u8(&cursor);
    cursor_u8(&cursor); // visibility
    symbol.section = cursor_u16(&cursor);
    symbol.type = ELF64_ST_TYPE(info);
    symbol.binding = ELF64_ST_BIND(info);
    if (symbol.type == STT_FUNC)
        symbol.value = elf_code_address(elf, symbol.value);
    return symbol;
}

// Without --debug-syms and --special-syms.
static bool is_hidden(const struct elf *elf, const struct nm_symbol *symbol)
{
    bool (*is_special)(struct text) = isa_info(elf->isa)->elf.is_special_symbol;
    if (symbol->type == STT_FILE || symbol->type == STT_SECTION)
        return true;
    return is_special && is_special(text_of(symbol->name));
}

static bool is_text(const struct elf *elf, const struct nm_symbol *symbol)
{
    return (symbol->binding == STB_LOCAL || symbol->binding == STB_GLOBAL) &&
           symbol->type != STT_GNU_IFUNC && symbol->name[0] != '\0' &&
           symbol->section < elf->sections.count &&
           (elf->sections.items[symbol->section].flags & SHF_EXECINSTR);
}

bool nm_list(struct nm_listing *listing, const char *path, struct error *error)
{
    *listing = (struct nm_listing){0};
    const struct elf *elf = &listing->elf;
    if (!elf_open(&listing->elf, path, error))
        return false;
    const struct elf_section *table = elf_section_of_type(elf, SHT_SYMTAB);
    if (!table || table->link >= elf->sections.count)
        return error_set(error, "%s: no symbols", path);
    setlocale(LC_COLLATE, "");
    struct text names = string_table_of(elf->sections.items[table->link].contents);
    size_t size = elf->word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
    for (size_t offset = size; offset + size <= table->contents.length; offset += size) {
        struct nm_symbol symbol = read_symbol(elf, text_after(table->contents, offset), names);
        if (is_hidden(elf, &symbol))
            continue;
        listing->lines++;
        if (!is_text(elf, &symbol))
            continue;
        listing->text_lines++;
        const char *alias = map_get_pointer(&listing->names, symbol.value);
        if ((!alias || strcoll(symbol.name, alias) > 0) &&
            !map_put_pointer(&listing->names, symbol.value, (void *)symbol.name))
            return error_no_memory(error);
    }
    return true;
}

void nm_free(struct nm_listing *listing)
{
    map_free(&listing->names);
    elf_close(&listing->elf);
}
