// Gives each distinct string a number, counting from 0 in order of arrival.
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/map.h"
#include "base/text.h"

// A zeroed table is empty.
struct names {
    ARRAY(struct text) list; // by number; each is a copy with a NUL after it, and never moves
    struct map by_hash;
    struct arena storage;
};

// The name's number, which is new if the name is. False when memory runs out.
bool names_add(struct names *names, struct text name, size_t *number);

bool names_find(const struct names *names, struct text name, size_t *number);

// For sorting the items of `list`.
int names_compare(const void *left, const void *right);

void names_free(struct names *names);
