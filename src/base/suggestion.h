// The name that a mistyped one was most likely meant to be.
//
//     struct suggestion suggestion = {text_of(word)};
//     for each known name: suggestion_consider(&suggestion, name);
//     error_format(error, "there is no '%s'", word);
//     suggestion_append(&suggestion, error);
#pragma once

#include "base/error.h"
#include "base/text.h"

struct suggestion {
    struct text typed;
    struct text best; // borrowed; empty while no name is close enough
    size_t distance;
};

// Of names that are equally close, the first stays.
void suggestion_consider(struct suggestion *suggestion, struct text name);

// Ends the message with "; did you mean 'NAME'?". False, with the message as it was, if no name was
// close or if the typed name itself is known.
bool suggestion_append(const struct suggestion *suggestion, struct error *error);
