// Writes the fields that make a pprof file a part: see analysis/merge/profile_file.h.
#pragma once

#include "analysis/profile/profile.h"

// The beginning of the file. The profile must be a sum, with a provenance.
bool profile_file_add_head(struct buffer *buffer, const struct profile *profile,
                           struct error *error);

// Its end, given the CRC-32 of all before it.
void profile_file_add_tail(struct buffer *buffer, uint32_t checksum);
