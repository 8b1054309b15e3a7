// The code that a run has touched: each address is classified once, and put in its function.
//
// A function here is what a stack frame can be, which is not quite a symbol: "f.cold" is part of
// "f", and a label inside a function is nothing. For one thread at a time.
#pragma once

#include "formats/event.h"
#include "program/instruction.h"

enum function_kind {
    FUNCTION_NAMED,      // by a symbol, or by a sample
    FUNCTION_DISCOVERED, // has no symbol, but was called; its name is its address
    FUNCTION_NAMELESS,   // all the code without a symbol in one image, or in a run with no image
    FUNCTION_OUTSIDE,    // all the code outside the images
};

struct function {
    const char *name;          // to show
    const char *symbol;        // as the symbol table has it, or NULL
    const struct image *image; // or NULL
    uint64_t start, size;      // 0 where unknown
    uint32_t index;            // counts from 0 in order of appearance
    uint8_t kind;
    bool is_stub; // glue from the compiler or linker, which stacks hide
    bool is_setjmp;
};

// One address.
struct site {
    uint64_t pc;
    // The stack engine's: successors that are known to leave the stack as it is, or NULL.
    struct site *straight, *branch;
    uint32_t opcode;                 // as the trace gave it, or 0
    uint32_t index;                  // counts from 0 in order of appearance
    const struct function *function; // never FUNCTION_DISCOVERED
    struct instruction instruction;
    const char *mnemonic; // from the trace's own text, or NULL
    bool is_entry;        // the first address of a function that has a symbol
    bool is_thumb;
    bool is_vector, has_run; // the stack engine's
};

struct code;

// `program` may be NULL; its images must have been placed. All that is returned below lives until
// code_free, and is NULL only when memory runs out.
struct code *code_create(struct program *program, enum isa isa, struct error *error);
void code_free(struct code *code);

struct program *code_program(const struct code *code);
enum isa code_isa(const struct code *code);
size_t code_site_count(const struct code *code);
size_t code_function_count(const struct code *code);

struct site *code_site(struct code *code, uint64_t pc);

// The same for an instruction event, whose own opcode goes before the ELF file's bytes.
struct site *code_executed(struct code *code, const struct event *event);

// The function that a call to this site enters, discovered if need be.
const struct function *code_callee(struct code *code, const struct site *site);

// The function of a sample that comes with a name in place of an address.
const struct function *code_named(struct code *code, struct text name);

// True if the symbol or the name shown is `name`, or is that with a parameter list or a clone's
// suffix such as ".constprop.0".
bool function_is_called(const struct function *function, const char *name);

// The first word of an instruction's text, with an x86 prefix such as "rep" if it has one.
struct text mnemonic_of(struct text assembly);
