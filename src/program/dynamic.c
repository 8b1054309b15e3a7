#include "program/dynamic.h"

#include <elf.h>

struct dynamic_entry {
    uint64_t tag, value;
};

static bool take_entry(const struct elf *elf, struct cursor *cursor, struct dynamic_entry *entry)
{
    entry->tag = cursor_unsigned(cursor, elf->word_size);
    entry->value = cursor_unsigned(cursor, elf->word_size);
    return !cursor->failed && entry->tag != DT_NULL;
}

bool dynamic_read(struct dynamic *dynamic, const struct elf *elf)
{
    struct text loader = string_table_of(elf->loader), strings = {0};
    dynamic->loader = loader.length > 1 ? loader.start : NULL;
    struct dynamic_entry entry;
    for (struct cursor cursor = elf_cursor(elf, elf->dynamic); take_entry(elf, &cursor, &entry);) {
        if (entry.tag == DT_STRTAB)
            strings = string_table_of(elf_bytes_at(elf, entry.value));
    }
    for (struct cursor cursor = elf_cursor(elf, elf->dynamic); take_entry(elf, &cursor, &entry);) {
        const char *string = entry.value < strings.length ? strings.start + entry.value : NULL;
        if (entry.tag == DT_SONAME)
            dynamic->soname = string;
        else if (entry.tag == DT_RUNPATH || (entry.tag == DT_RPATH && !dynamic->search_path))
            dynamic->search_path = string;
        else if (entry.tag == DT_NEEDED && string && !array_push(&dynamic->needed, string))
            return false;
    }
    return true;
}
