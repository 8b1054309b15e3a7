#include "program/plt.h"

#include <elf.h>
#include <sys/param.h>

struct relocation {
    uint64_t address, symbol, type;
};

static size_t relocation_size(const struct elf *elf, const struct elf_section *table)
{
    return (table->type == SHT_RELA ? 3 : 2) * (size_t)elf->word_size;
}

static struct relocation relocation_at(const struct elf *elf, const struct elf_section *table,
                                       size_t index)
{
    struct cursor cursor = elf_cursor(elf, table->contents);
    cursor_bytes(&cursor, index * relocation_size(elf, table));
    uint64_t address = cursor_unsigned(&cursor, elf->word_size);
    uint64_t info = cursor_unsigned(&cursor, elf->word_size);
    if (elf->word_size == 4)
        return (struct relocation){address, ELF32_R_SYM(info), ELF32_R_TYPE(info)};
    return (struct relocation){address, ELF64_R_SYM(info), ELF64_R_TYPE(info)};
}

// Empty if the symbol has no name.
static struct text dynamic_name(const struct elf *elf, const struct elf_section *symbols,
                                uint64_t index)
{
    struct cursor cursor = elf_cursor(elf, symbols->contents);
    cursor_bytes(&cursor, index * (elf->word_size == 4 ? sizeof(Elf32_Sym) : sizeof(Elf64_Sym)));
    struct cursor names = elf_cursor(elf, elf->sections.items[symbols->link].contents);
    cursor_bytes(&names, cursor_u32(&cursor));
    return text_of(cursor_string(&names));
}

// The layout whose section has room for exactly `count` stubs, or NULL.
static const struct isa_plt_layout *find_layout(const struct elf *elf, size_t count,
                                                uint64_t *first_stub)
{
    const struct isa_elf *info = &isa_info(elf->isa)->elf;
    for (size_t i = 0; i < COUNT_OF(info->plt_layouts) && info->plt_layouts[i].section; i++) {
        const struct isa_plt_layout *each = &info->plt_layouts[i];
        const struct elf_section *code = elf_section_named(elf, each->section);
        if (code && code->size == each->header_size + count * each->stub_size) {
            *first_stub = code->address + each->header_size;
            return each;
        }
    }
    return NULL;
}

bool plt_list_stubs(const struct elf *elf, symbol_list *stubs, struct arena *names)
{
    const struct elf_section *symbols = elf_section_of_type(elf, SHT_DYNSYM);
    const struct elf_section *table = elf_section_named(elf, ".rela.plt");
    table = table ? table : elf_section_named(elf, ".rel.plt");
    if (!table || !symbols || symbols->link >= elf->sections.count)
        return true;
    size_t count = table->contents.length / relocation_size(elf, table);
    uint64_t first_stub, first_pointer = UINT64_MAX;
    const struct isa_plt_layout *layout = find_layout(elf, count, &first_stub);
    for (size_t i = 0; i < count; i++)
        first_pointer = MIN(first_pointer, relocation_at(elf, table, i).address);
    for (size_t i = 0; layout && i < count; i++) {
        struct relocation pointer = relocation_at(elf, table, i);
        struct text name = dynamic_name(elf, symbols, pointer.symbol);
        uint64_t place = (pointer.address - first_pointer) / elf->word_size;
        if (pointer.type != isa_info(elf->isa)->elf.plt_relocation || name.length == 0 ||
            place >= count)
            continue;
        char *whole = arena_allocate(names, name.length + sizeof "@plt");
        struct elf_symbol stub = {whole, first_stub + place * layout->stub_size, layout->stub_size,
                                  .is_function = true};
        if (!whole || !array_push(stubs, stub))
            return false;
        memcpy(mempcpy(whole, name.start, name.length), "@plt", sizeof "@plt");
    }
    return true;
}
