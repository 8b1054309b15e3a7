// The code that a run has touched: each instruction is decoded once, and put in its function.
// For one thread at a time.
#pragma once

#include "analysis/callstack/functions.h"
#include "analysis/callstack/mappings.h"
#include "isa/instruction.h"
#include "program/labels.h"
#include "trace/event.h"

// One instruction at one code address. Profiles are keyed by sites, so a site never changes: where
// a JIT or a loader puts another instruction at the same address, that is another site.
struct site {
    struct code_address address;
    uint64_t pc;     // the same in the program's view, for the symbolizer
    uint32_t index;  // counts from 0 in order of appearance
    uint32_t opcode; // as the trace first gave it, or 0
    bool
        was_executed; // until then only the ELF file has shown it, and it lacks opcode and assembly
    bool matches_file;
    bool lacks_pc; // a sample that the trace has only named
    bool is_entry; // the first address of a function that has a symbol
    bool is_thumb;
    const struct function *function; // never FUNCTION_DISCOVERED
    struct instruction instruction;
    const char *assembly;       // the trace's own text, or NULL
    const struct frame *stated; // its place, where the program is not to be asked; else NULL
};

struct code {
    struct program *program;        // or NULL
    const struct code_names *names; // from the trace, for a run without a program; or NULL
    enum isa isa;
    bool omits_assembly; // for a view to set, if it shows none
    struct mappings mappings;
    struct functions functions;
    struct labels labels; // by the index of a function
    uint32_t site_count;
    struct map sites;         // by `pc`: the first that was met there
    struct map outside_sites; // the same, outside the images
    struct map later_sites;   // by a hash of PC and opcode
    struct names sample_keys;
    struct map named_samples; // by the number of their key
    struct arena storage;
};

// Functions take run-time PCs. All that is returned below lives until code_free, and
// is NULL only when memory runs out.
struct code *code_create(struct program *program, enum isa isa, struct error *error);
void code_free(struct code *code);

// Takes each EVENT_MAPPING, in order with the look-ups below. False when memory runs out.
static inline bool code_take_mapping(struct code *code, const struct event *event)
{
    return mappings_apply(&code->mappings, event);
}

// The first site that was met at a PC, and else what the ELF file has there.
const struct site *code_site(struct code *code, uint64_t pc);

// That at the start of a function, wherever its image lies now.
const struct site *code_entry_site(struct code *code, const struct function *function);

// The same for an instruction event, whose own opcode goes before the ELF file's bytes.
const struct site *code_executed(struct code *code, const struct event *event);

// What code_executed would give, but for its index and assembly. It is only kept in `site`.
const struct site *code_preview(struct code *code, const struct event *event, struct site *site);

// code_executed for a sample, which may come with a name and a position in place of an address.
const struct site *code_sampled(struct code *code, const struct event *event);

// One more site, which no look-up by address will find.
const struct site *code_add_site(struct code *code, struct site model);

// The site's position in the source, and the calls that were inlined to there. Without a program it
// has one empty frame.
bool code_locate(const struct code *code, const struct site *site, struct location *location,
                 struct error *error);

// The name of a function in text and pages: short, and unlike that of any other function so far.
const char *code_label(struct code *code, const struct function *function);

// The address to show for a site: `pc`, unless its image has been moved aside.
static inline uint64_t site_shown_address(const struct site *site)
{
    return site->pc - (site->function->image ? site->function->image->shift : 0);
}

// The name to show for one of a location's frames that was inlined.
const char *code_inlined_name(const struct code *code, const struct frame *frame);

// What the ELF file has at an address, without making a site of it.
struct instruction code_peek(const struct code *code, uint64_t address, bool thumb);

// The function of a frame that is entered at this site.
const struct function *code_callee(struct code *code, const struct site *site);
