// How tables for people name an account of memory.
#pragma once

#include "analysis/variables.h"

// The variable's name, or "(no variable) 0x200f00..0x200fff".
void account_add_label(struct buffer *buffer, const struct account *account);
