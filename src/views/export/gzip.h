// Compresses what goes to an output.
#pragma once

#include "base/output.h"

struct gzip;

// NULL when memory runs out. `free` releases it.
struct gzip *gzip_create(void);

// The CRC-32 of all that has been taken, and of what is waiting in `plain`.
uint32_t gzip_checksum(const struct gzip *gzip, const struct buffer *plain);

// Takes the bytes out of `plain`, once there are enough or if they are the last.
bool gzip_write(struct gzip *gzip, struct buffer *plain, bool is_last, struct output *output,
                struct error *error);
