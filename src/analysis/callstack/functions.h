// The functions of a run, made as its addresses are met.
//
// A function here is what a stack frame can be, which is not quite a symbol: "f.cold" is part of
// "f", a label inside a function is nothing, and code without a symbol has one too.
#pragma once

#include "base/names.h"
#include "program/program.h"
#include "trace/code_names.h"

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
    // The symbols of the other functions that have this very code, each ended by a line break; or
    // NULL. `name` then has all their names.
    const char *folded;
};

// Zeroed, with `program` set if there is one.
struct functions {
    struct program *program;
    uint32_t count;
    ARRAY(const struct function *) list; // by index

    struct map tables;     // the symbols of each image that has been met
    struct map by_address; // the discovered ones
    struct map by_image;   // the nameless ones
    struct map by_stated;  // those that the trace names, by the address of its record
    struct map by_name;    // those of samples, by their number in `names`
    struct names names;
    struct function *outside, *linkage_table;
    struct arena storage;
};

// Below, addresses are those of the program's view, and NULL means that memory ran out.
void functions_free(struct functions *functions);

// The function that holds the address; never a discovered one.
const struct function *functions_at(struct functions *functions, uint64_t address);

// The one for the code without a symbol in an image, which is NULL in a run with none; and the one
// for the code outside the images.
const struct function *functions_nameless(struct functions *functions, const struct image *image);
const struct function *functions_outside(struct functions *functions);

// One that has a symbol in an image whose file is not at hand.
const struct function *functions_recall(struct functions *functions, struct function model);

// The function that begins at an address without a symbol.
const struct function *functions_discover(struct functions *functions, uint64_t address,
                                          const struct image *image);

// One stub for all the entries of the dynamic linker's tables.
const struct function *functions_linkage_table(struct functions *functions);

// The function that a trace gives its instructions, in a run without a program.
const struct function *functions_stated(struct functions *functions, const struct code_name *name);

// Whether the image has any symbol for its code.
bool functions_have_symbols(struct functions *functions, const struct image *image);

// The function of a sample that comes with a name in place of an address.
const struct function *functions_named(struct functions *functions, struct text name);

// True if the symbol or the name shown is `name`, or is that with a parameter list or a clone's
// suffix such as ".constprop.0".
bool function_has_name(const struct function *function, const char *name);
