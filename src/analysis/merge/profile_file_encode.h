// Writes the fields that make a pprof file a profile file: see analysis/merge/profile_file.h.
#pragma once

#include "analysis/profile/profile.h"

// Writes the signature, the version and the tables, which begin the file. The profile must be
// canonical.
bool profile_file_add_head(struct buffer *buffer, const struct profile *profile,
                           struct error *error);

// Writes the last field. `checksum` is the CRC-32 of all the bytes before it.
void profile_file_add_tail(struct buffer *buffer, uint32_t checksum);
