// The names of registers, as Snitch's tools print them.
#pragma once

extern const char snitch_integer_names[32][8], snitch_float_names[32][8];

enum {
    SNITCH_CSR_ROOM = 24
};

// Writes the name that gen_trace.py has for a CSR, and returns its end; NULL if it has none.
char *snitch_put_csr_name(char *at, unsigned number);
