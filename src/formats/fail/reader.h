// The reader of FAIL* traces, for the old tools in compat/, which reuse its splitting and parse the
// records themselves.
#pragma once

#include "formats/fail/wire.h"

extern const struct format fail_format;

// The records in a block of a trace that this format has opened.
struct fail_records fail_records_in(const struct reader *reader, struct text block);
