// The symbol file of DynamoRIO's address_query.pl: what a Windows debugger said about each of a
// list of addresses. It stands in for an ELF file, and gives samples their names.
#pragma once

#include "trace/batch.h"

struct symbol_file;

// Sets `*file` to NULL if the path is anything else. Only a regular file is looked into, since
// reading a pipe would consume the trace.
bool symbol_file_open(const char *path, struct symbol_file **file, struct error *error);

// The same for contents that are known to be one. Nothing is borrowed.
struct symbol_file *symbol_file_parse(const char *name, struct text text, struct error *error);
void symbol_file_free(struct symbol_file *file);

// Of the samples that have an address.
struct symbol_matches {
    uint64_t hits, unmatched_hits;
};

// Gives each sample whose address is in the file its name and source line, and adds to `matches`.
void symbol_file_name_samples(const struct symbol_file *file, struct events *events,
                              struct symbol_matches *matches);

// Warns if some hits matched nothing.
void symbol_file_report(const struct symbol_file *file, const struct symbol_matches *matches,
                        const struct warner *warner);

// text_take_address, with the backtick that the debugger puts between two halves of 32 bits.
bool debugger_take_address(struct text *text, uint64_t *address);
