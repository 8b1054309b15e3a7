// An ELF file's symbol table, indexed by address.
//
// Of several symbols at one address the largest names it, and then the last in the table. A code
// symbol of size 0 runs to the next symbol or the end of its section. These are LLVM's rules.
#pragma once

#include "base/names.h"
#include "program/demangle.h"
#include "program/elf.h"
#include "program/spans.h"

struct elf_symbol {
    const char *name;
    uint64_t start, size; // as linked, without the Thumb bit
    uint32_t file;        // for a local symbol, which source file it follows in the table; else 0
    bool in_code, is_function, is_object, is_thumb;
};

static inline bool symbol_is_variable(const struct elf_symbol *symbol)
{
    return symbol->size > 0 && (symbol->is_object || !(symbol->in_code || symbol->is_function));
}

// A zeroed table is empty.
struct symbols {
    ARRAY(struct elf_symbol) list;
    struct spans code;      // every symbol in a code section
    struct spans functions; // those of them that have a size
    struct spans objects;
    struct names source_names; // those that differ from their symbol's
    struct names hot_names;    // of the functions, once a cold part has asked for its own
    struct map hot_parts;      // the symbol's index plus one, by its name's number and its file
    struct arena storage;
};

// Reads .symtab, or else .dynsym.
bool symbols_read(struct symbols *symbols, const struct elf *elf, struct error *error);
void symbols_free(struct symbols *symbols);

// The symbol that one of the three indexes has at the address, or NULL.
static inline const struct elf_symbol *symbols_find(const struct symbols *symbols,
                                                    const struct spans *index, uint64_t address)
{
    uint32_t number = spans_find(index, address);
    return number ? &symbols->list.items[number - 1] : NULL;
}

// The name without what the compiler adds to a part or clone of a function: "f" for
// "f.isra.0.cold". NULL when memory runs out.
const char *symbols_source_name(struct symbols *symbols, const struct elf_symbol *symbol);

// Where the symbol's function is entered: for "f.cold" at "f". False when memory runs out.
bool symbols_entry(struct symbols *symbols, const struct elf_symbol *symbol, uint64_t *entry);
