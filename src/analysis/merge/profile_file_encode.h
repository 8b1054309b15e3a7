// Writes the fields that make a pprof file a profile file: see analysis/merge/profile_file.h.
#pragma once

#include "analysis/profile/rows.h"

// Adds all that a later reader of the file may ask for.
static inline void profile_file_detail(struct profile_detail *detail)
{
    detail->needs |= CONTENT_ASSEMBLY;
    detail->counts_jumps = true;
    detail->paths = PATHS_OF_ADDRESSES;
    detail->groupings = ALL_STORED_GROUPINGS;
}

// Writes the signature, the version and the tables, which begin the file. The profile must be
// canonical, and have been made with profile_file_detail.
bool profile_file_add_head(struct buffer *buffer, const struct profile *profile,
                           struct error *error);

// Writes the last field. `checksum` is the CRC-32 of all the bytes before it.
void profile_file_add_tail(struct buffer *buffer, uint32_t checksum);
