// The symbol file of DynamoRIO's address_query.pl: what a Windows debugger said about each of a
// list of addresses. It stands in for an ELF file, and gives samples their names.
#pragma once

#include "trace/trace.h"

struct symbol_file;

// Sets `*file` to NULL if the path is anything else. Only a regular file is looked into, since
// reading a pipe would consume the trace.
bool symbol_file_open(const char *path, struct symbol_file **file, struct error *error);

// Parses text that is known to be a symbol file. It keeps no pointer to its arguments.
struct symbol_file *symbol_file_parse(const char *name, struct text text, struct error *error);
void symbol_file_free(struct symbol_file *file);

// For trace_options. It gives each sample whose address is in the file its name and source line,
// and warns if some hits matched nothing.
struct sample_namer symbol_file_namer(const struct symbol_file *file);

// text_take_address, with the backtick that the debugger puts between two halves of 32 bits.
bool debugger_take_address(struct text *text, uint64_t *address);
