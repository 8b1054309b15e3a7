#include "program/symbols.h"

#include <elf.h>
#include <stdlib.h>
#include <sys/param.h>

struct table_entry {
    uint32_t name, section;
    uint64_t value, size;
    uint8_t info;
};

enum thumb_state {
    STATE_UNKNOWN,
    STATE_NOT_THUMB,
    STATE_THUMB
};

struct table_reader {
    const struct elf *elf;
    enum symbol_kind kind;
    struct cursor entries;
    struct cursor large_indexes; // SHT_SYMTAB_SHNDX, in step with the entries
    struct text names;
    uint32_t file;
    symbol_list symbols;
    span_list places; // each symbol's start, the end of its section, and its index plus one
    span_list states; // from each symbol that tells whether code is Thumb; holds a thumb_state
};

static struct table_entry read_entry(struct table_reader *reader)
{
    struct cursor *cursor = &reader->entries;
    struct table_entry entry = {.name = cursor_u32(cursor)};
    if (reader->elf->word_size == 4) {
        entry.value = cursor_u32(cursor);
        entry.size = cursor_u32(cursor);
    }
    entry.info = cursor_u8(cursor);
    cursor_u8(cursor); // visibility
    entry.section = cursor_u16(cursor);
    if (reader->elf->word_size == 8) {
        entry.value = cursor_u64(cursor);
        entry.size = cursor_u64(cursor);
    }
    uint32_t large_index = cursor_u32(&reader->large_indexes);
    if (entry.section >= SHN_LORESERVE)
        entry.section = entry.section == SHN_XINDEX ? large_index : SHN_UNDEF;
    return entry;
}

// Mapping symbols ($t, $d, $xrv32i) and the labels that assemblers keep for relaxation.
static bool is_assembler_mark(const char *name)
{
    return name[0] == '$' || (name[0] == '.' && name[1] == 'L');
}

// The marks of linkers and start-up code, such as __bss_start, _sdata and __global_pointer$, name
// no data. objcopy's _binary_NAME_start does.
static bool is_data_label(const struct table_reader *reader, struct table_entry entry,
                          const struct elf_section *section)
{
    struct text name = text_of(reader->names.start + entry.name);
    bool is_mark = is_assembler_mark(name.start) || text_is(name, "data_start") ||
                   text_is(name, "end") || text_ends_with(name, "_end") ||
                   (name.start[0] == '_' && !text_starts_with(name, "_binary_"));
    return reader->kind == SYMBOLS_OF_DATA_AND_LABELS && !is_mark &&
           !(section->flags & (SHF_EXECINSTR | SHF_TLS)) &&
           entry.value - section->address < section->size;
}

static bool is_wanted(const struct table_reader *reader, struct table_entry entry,
                      const struct elf_section *section)
{
    unsigned type = ELF64_ST_TYPE(entry.info);
    bool in_code = elf_section_is_code(section);
    if (section->is_left_out)
        return false;
    if (reader->kind != SYMBOLS_OF_CODE)
        return (section->flags & SHF_ALLOC) &&
               (entry.size > 0 || is_data_label(reader, entry, section)) &&
               (type == STT_OBJECT || (type == STT_NOTYPE && !in_code));
    // A linker script's marks, such as _etext, may lie outside the section they are filed under.
    return in_code && entry.value - section->address < section->size &&
           (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT ||
            (type == STT_NOTYPE && !is_assembler_mark(reader->names.start + entry.name)));
}

static bool is_mark(struct text name, const char *mark)
{
    return mark && text_starts_with(name, mark);
}

static bool add_state(struct table_reader *reader, struct table_entry entry,
                      const struct elf_section *section)
{
    const struct isa_info *isa = isa_info(reader->elf->isa);
    if (!isa->has_thumb_state || !elf_section_is_code(section))
        return true;
    struct text name = text_of(reader->names.start + entry.name);
    bool is_function = ELF64_ST_TYPE(entry.info) == STT_FUNC;
    bool is_thumb = is_function ? entry.value & 1 : is_mark(name, isa->elf.thumb_mark);
    if (!is_function && !is_thumb && !is_mark(name, isa->elf.non_thumb_mark))
        return true;
    return array_push(&reader->states,
                      (struct address_span){entry.value & ~UINT64_C(1),
                                            section->address + section->size,
                                            is_thumb ? STATE_THUMB : STATE_NOT_THUMB});
}

// Each state lasts until the next symbol that gives one.
static bool index_states(struct symbols *symbols, span_list *states)
{
    if (!span_list_sort(states))
        return false;
    for (size_t i = 1; i < states->count; i++)
        states->items[i - 1].end = MIN(states->items[i - 1].end, states->items[i].start);
    return spans_build(&symbols->thumb_states, states, &symbols->storage);
}

bool symbols_are_thumb(const struct symbols *symbols, uint64_t address, bool otherwise)
{
    uint32_t state = spans_find(&symbols->thumb_states, address);
    return state == STATE_UNKNOWN ? otherwise : state == STATE_THUMB;
}

static bool add_symbol(struct table_reader *reader, struct elf_symbol symbol, uint64_t section_end)
{
    uint32_t number = (uint32_t)reader->symbols.count + 1;
    return array_push(&reader->symbols, symbol) &&
           array_push(&reader->places, (struct address_span){symbol.start, section_end, number});
}

static bool add_entry(struct table_reader *reader, struct table_entry entry)
{
    const struct elf *elf = reader->elf;
    unsigned type = ELF64_ST_TYPE(entry.info);
    reader->file += type == STT_FILE;
    if (entry.section >= elf->sections.count || entry.name >= reader->names.length)
        return true;
    const struct elf_section *section = &elf->sections.items[entry.section];
    if (!add_state(reader, entry, section))
        return false;
    if (!is_wanted(reader, entry, section) || reader->names.start[entry.name] == '\0')
        return true;
    struct elf_symbol symbol = {
        .name = reader->names.start + entry.name,
        .size = entry.size,
        .file = ELF64_ST_BIND(entry.info) == STB_LOCAL ? reader->file : 0,
        .is_function = type == STT_FUNC || type == STT_GNU_IFUNC,
        .is_object = type == STT_OBJECT,
        .is_weak = ELF64_ST_BIND(entry.info) == STB_WEAK,
        .is_resolver = type == STT_GNU_IFUNC,
    };
    symbol.is_thumb =
        isa_info(elf->isa)->has_thumb_state && symbol.is_function && (entry.value & 1);
    symbol.start = entry.value - symbol.is_thumb;
    return add_symbol(reader, symbol, section->address + section->size);
}

// Turns the places, which are in step with the sorted list, into the range that each symbol names.
static void assign_ranges(struct symbols *symbols, span_list *places)
{
    const struct elf_symbol *previous = NULL;
    uint32_t last_sized = 0;
    struct address_span *ranges = places->items;
    size_t count = 0;
    for (uint32_t i = 0; i < symbols->list.count; i++) {
        struct elf_symbol *symbol = &symbols->list.items[i];
        uint64_t end = symbol->size ? symbol->start + symbol->size : places->items[i].end;
        if (previous && previous->start == symbol->start) {
            if (symbol->size < previous->size)
                continue;
            count--;
        } else if (previous && previous->size == 0) {
            ranges[count - 1].end = MIN(ranges[count - 1].end, symbol->start);
        }
        ranges[count++] = (struct address_span){symbol->start, end, i + 1};
        symbol->around = symbol->size ? 0 : last_sized;
        last_sized = symbol->size ? i + 1 : last_sized;
        previous = symbol;
    }
    places->count = count;
}

// Gives each label the size of its range. One that lies inside a variable names nothing.
static void size_labels(struct symbols *symbols, span_list *ranges)
{
    size_t kept = 0;
    uint64_t covered = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        struct address_span range = ranges->items[i];
        struct elf_symbol *symbol = &symbols->list.items[range.value - 1];
        if (symbol->size == 0 && range.start < covered)
            continue;
        symbol->size = range.end - range.start;
        covered = MAX(covered, range.end);
        ranges->items[kept++] = range;
    }
    ranges->count = kept;
}

static bool read_table(struct symbols *symbols, struct table_reader *reader)
{
    // Reserved at once: untouched pages cost nothing, and growing would copy.
    size_t most = cursor_left(&reader->entries) / sizeof(Elf32_Sym);
    if (!array_reserve(&reader->symbols, most) || !array_reserve(&reader->places, most))
        return false;
    for (size_t i = 0; i < symbols->list.count; i++) {
        if (!add_symbol(reader, symbols->list.items[i], UINT64_MAX))
            return false;
    }
    symbols->list.count = 0;
    while (cursor_left(&reader->entries) > 0) {
        struct table_entry entry = read_entry(reader);
        if (!reader->entries.failed && !add_entry(reader, entry))
            return false;
    }
    if (reader->states.count > 0 && !index_states(symbols, &reader->states))
        return false;
    if (reader->symbols.count == 0)
        return true;
    span_list *places = &reader->places;
    if (!span_list_sort(places) || !array_reserve(&symbols->list, places->count))
        return false;
    for (size_t i = 0; i < places->count; i++)
        symbols->list.items[i] = reader->symbols.items[places->items[i].value - 1];
    symbols->list.count = places->count;
    assign_ranges(symbols, places);
    if (reader->kind == SYMBOLS_OF_DATA_AND_LABELS)
        size_labels(symbols, places);
    return spans_build(&symbols->index, places, &symbols->storage);
}

bool symbols_read(struct symbols *symbols, const struct elf *elf, enum symbol_kind kind,
                  struct error *error)
{
    const struct elf_section *table = elf_section_of_type(elf, SHT_SYMTAB);
    if (!table && !(table = elf_section_of_type(elf, SHT_DYNSYM)))
        return true;
    if (table->link >= elf->sections.count || elf->sections.items[table->link].type != SHT_STRTAB)
        return error_set(error, "%s: the ELF file is damaged: its symbol table has no names",
                         elf->path);
    const struct elf_section *large_indexes = elf_section_of_type(elf, SHT_SYMTAB_SHNDX);
    struct table_reader reader = {
        .elf = elf,
        .kind = kind,
        .entries = elf_cursor(elf, table->contents),
        .large_indexes = elf_cursor(elf, large_indexes ? large_indexes->contents : text_of("")),
        .names = string_table_of(elf->sections.items[table->link].contents),
    };
    bool done = read_table(symbols, &reader);
    free(reader.symbols.items);
    free(reader.places.items);
    free(reader.states.items);
    return done || error_no_memory(error);
}

const struct elf_symbol *symbols_starting_at(const struct symbols *symbols, uint64_t address,
                                             size_t *count)
{
    const struct elf_symbol *items = symbols->list.items;
    size_t low = 0, high = symbols->list.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (items[middle].start < address)
            low = middle + 1;
        else
            high = middle;
    }
    for (*count = 0; low + *count < symbols->list.count && items[low + *count].start == address;)
        ++*count;
    return *count ? &items[low] : NULL;
}

// Where such a suffix starts, or NULL. It ends the name, or another follows it.
static const char *find_suffix(const char *name, const char *suffix)
{
    const char *found = strstr(name, suffix);
    size_t length = strlen(suffix);
    return found && found > name && (found[length] == '\0' || found[length] == '.') ? found : NULL;
}

const char *symbols_source_name(struct symbols *symbols, const struct elf_symbol *symbol)
{
    static const char *const suffixes[] = {
        ".cold",     ".part",       ".constprop", ".isra",
        ".lto_priv", ".localalias", ".llvm",      ".specialized",
    };
    const char *name = symbol->name, *end = NULL;
    for (size_t i = 0; strchr(name, '.') && i < COUNT_OF(suffixes); i++) {
        const char *found = find_suffix(name, suffixes[i]);
        end = found && (!end || found < end) ? found : end;
    }
    size_t number;
    if (!end)
        return name;
    if (!names_add(&symbols->source_names, text_between(name, end), &number))
        return NULL;
    return symbols->source_names.list.items[number].start;
}

static uint64_t hot_part_key(size_t name_number, uint32_t file)
{
    return (uint64_t)name_number << 32 | file;
}

static bool index_hot_parts(struct symbols *symbols)
{
    for (size_t i = 0; i < symbols->list.count; i++) {
        const struct elf_symbol *symbol = &symbols->list.items[i];
        size_t number;
        // A hidden function is made local, and is then no longer listed under its own file.
        if (!names_add(&symbols->hot_names, text_of(symbol->name), &number) ||
            !map_put(&symbols->hot_parts, hot_part_key(number, symbol->file), i + 1) ||
            (!map_get(&symbols->hot_parts, hot_part_key(number, 0)) &&
             !map_put(&symbols->hot_parts, hot_part_key(number, 0), i + 1)))
            return false;
    }
    return true;
}

bool symbols_entry(struct symbols *symbols, const struct elf_symbol *symbol, uint64_t *entry)
{
    *entry = symbol->start;
    const char *suffix = find_suffix(symbol->name, ".cold");
    if (!suffix)
        return true;
    if (symbols->hot_parts.count == 0 && !index_hot_parts(symbols))
        return false;
    size_t number;
    if (names_find(&symbols->hot_names, text_between(symbol->name, suffix), &number)) {
        uint64_t local = map_get(&symbols->hot_parts, hot_part_key(number, symbol->file));
        uint64_t hot = local ? local : map_get(&symbols->hot_parts, hot_part_key(number, 0));
        *entry = symbols->list.items[hot - 1].start;
    }
    return true;
}

void symbols_free(struct symbols *symbols)
{
    names_free(&symbols->source_names);
    names_free(&symbols->hot_names);
    map_free(&symbols->hot_parts);
    free(symbols->list.items);
    arena_free(&symbols->storage);
    *symbols = (struct symbols){0};
}
