// Names for people: as short as they can be without two functions getting the same.
//
// "std::vector<int, std::allocator<int> >::push_back(int const&)" is "std::vector::push_back".
// Where that would stand for several functions, each gets just enough to tell it from the others:
// its parameters, its template arguments, its source file, its image, a word that only its own
// template arguments have, or at last a number.
//
// A label never changes once it has been asked for, so add all functions first where that is
// possible. For the functions of a run, code_label does so.
#pragma once

#include "base/buffer.h"
#include "base/names.h"
#include "program/program.h"

// Where a function is defined. Unknown parts are NULL or 0.
struct label_origin {
    const char *path;
    uint32_t line;
    const struct image *image;
};

// Set the first three, and zero the rest.
struct labels {
    bool shortens; // see program_shortens_names; else labels only tell namesakes apart
    // Optional, and asked only about namesakes.
    struct label_origin (*origin_of)(void *context, size_t number);
    void *context;

    ARRAY(struct labelled) functions;
    struct names texts;
    ARRAY(struct label_use) uses; // by the number of a text
    struct buffer scratch;
};

// Adds a function that differs from all earlier ones. They are numbered from 0. The name is
// borrowed. False when memory runs out.
bool labels_add(struct labels *labels, const char *name);

// Valid until labels_free. When memory runs out, it is the name itself.
const char *labels_get(struct labels *labels, size_t number);

void labels_free(struct labels *labels);

// What a C++ or Rust name keeps beside its scopes.
struct name_detail {
    unsigned template_depth; // 1 keeps "vector<pair>" of "vector<pair<int, int> >"
    bool has_parameters;
};

// Adds a demangled name with only so much detail, and never its return type. Any other name is
// added as it is.
void name_add_shortened(struct buffer *buffer, const char *name, struct name_detail detail);
