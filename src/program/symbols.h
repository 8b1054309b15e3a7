// The code or the data symbols of an ELF file, indexed by address.
//
// Of several symbols at one address the largest wins, and of equal sizes the last in the table. A
// code symbol of size 0 runs to the next symbol or the end of its section. These are LLVM's rules.
#pragma once

#include "base/names.h"
#include "program/demangle.h"
#include "program/elf.h"
#include "program/spans.h"

struct elf_symbol {
    const char *name;
    uint64_t start, size; // as linked, without the Thumb bit
    uint32_t file : 27;   // for a local symbol, which source file it follows in the table; else 0
    bool is_function : 1, is_object : 1, is_thumb : 1, is_weak : 1, is_resolver : 1;
    uint32_t around; // for a label inside a function, that function's index plus one; else 0
};

typedef ARRAY(struct elf_symbol) symbol_list;

enum symbol_kind {
    SYMBOLS_OF_CODE, // whatever is in a code section, constants included
    SYMBOLS_OF_DATA, // whatever has a size and is no code
    // Also labels such as an assembler's "input:", which reach to the next symbol.
    SYMBOLS_OF_DATA_AND_LABELS,
};

// A zeroed table is empty.
struct symbols {
    symbol_list list; // by address
    struct spans index;
    struct spans thumb_states; // for symbols_are_thumb
    struct names source_names; // "f" for "f.isra.0", where the two differ
    struct names hot_names;    // of all functions; built when "f.cold" first needs its "f"
    struct map hot_parts;      // the symbol's index plus one, by its name's number and its file
    struct arena storage;
};

// Reads .symtab, or else .dynsym, and indexes it with any sized symbols that are in the list.
bool symbols_read(struct symbols *symbols, const struct elf *elf, enum symbol_kind kind,
                  struct error *error);
void symbols_free(struct symbols *symbols);

// The symbol that holds the address, or NULL.
static inline const struct elf_symbol *symbols_find(const struct symbols *symbols, uint64_t address)
{
    uint32_t number = spans_find(&symbols->index, address);
    return number ? &symbols->list.items[number - 1] : NULL;
}

// The first of the `count` symbols that start at the address.
const struct elf_symbol *symbols_starting_at(const struct symbols *symbols, uint64_t address,
                                             size_t *count);

// Whether the code at the address is Thumb, by the mapping symbols and the functions' Thumb bits.
// Returns `otherwise` where neither tells.
bool symbols_are_thumb(const struct symbols *symbols, uint64_t address, bool otherwise);

// For a label, the function around it if that still holds the address; else the symbol itself.
static inline const struct elf_symbol *
symbols_function(const struct symbols *symbols, const struct elf_symbol *symbol, uint64_t address)
{
    const struct elf_symbol *around =
        symbol->around ? &symbols->list.items[symbol->around - 1] : symbol;
    return address - around->start < around->size ? around : symbol;
}

// The name without what the compiler adds to a part or clone of a function: "f" for
// "f.isra.0.cold". NULL when memory runs out.
const char *symbols_source_name(struct symbols *symbols, const struct elf_symbol *symbol);

// Where the symbol's function is entered: for "f.cold" at "f". False when memory runs out.
bool symbols_entry(struct symbols *symbols, const struct elf_symbol *symbol, uint64_t *entry);
