// Compresses a stream with gzip on its way to an output.
#pragma once

#include "base/output.h"

struct gzip;

// NULL when memory runs out. `free` releases it.
struct gzip *gzip_create(void);

// The CRC-32 of all the bytes compressed so far, followed by those still in `plain`.
uint32_t gzip_checksum(const struct gzip *gzip, const struct buffer *plain);

// Compresses and empties `plain`, once it holds enough bytes or if they are the last.
bool gzip_write(struct gzip *gzip, struct buffer *plain, bool is_last, struct output *output,
                struct error *error);
