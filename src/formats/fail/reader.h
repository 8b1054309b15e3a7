// The reader of FAIL* traces, for those who keep its framing and parse the records their own way.
#pragma once

#include "formats/fail/wire.h"

extern const struct format fail_format;

// The records in a block of a trace that this format has opened.
struct fail_records fail_records_in(const struct reader *reader, struct text block);
