// The DWARF reader, as the rest of the symbolizer sees it. Addresses are as linked.
//
// After any call, `context.out_of_memory` says whether the answer can be trusted.
#pragma once

#include "program/dwarf/folded.h"
#include "program/dwarf/globals.h"
#include "program/dwarf/scopes.h"
#include "program/dwarf/unit_index.h"

struct dwarf {
    struct dwarf_context context;
    struct unit_index units;
    struct globals globals;
    struct folded folded;
};

// The caller has set the members up to `is_overlay` of the context. Reads nothing yet, and borrows
// the file. False when memory runs out.
bool dwarf_open(struct dwarf *dwarf, const struct elf *elf);
void dwarf_close(struct dwarf *dwarf);

bool dwarf_has_lines(const struct dwarf *dwarf);

// `frames` must hold one empty frame. Fills in a frame for the address and for each inlined call
// around it, except the name of the outermost. Returns the outermost function or NULL, and sets
// whether it was written in assembly.
const struct subprogram *dwarf_locate(struct dwarf *dwarf, uint64_t address, frame_list *frames,
                                      bool *is_assembly);

typedef ARRAY(struct line_span) line_span_list;

// Appends the line rows of the unit with this index, except those of discarded code. False if there
// is no such unit.
bool dwarf_list_lines(struct dwarf *dwarf, size_t index, line_span_list *lines);

// The first absolute path with this ending in the line table that covers the address; or NULL.
const char *dwarf_find_path(struct dwarf *dwarf, uint64_t address, const char *ending);

// Adds the path of each file that a line table lists. False when memory runs out.
bool dwarf_list_paths(struct dwarf *dwarf, struct names *paths);
