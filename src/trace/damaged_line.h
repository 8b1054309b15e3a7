// Tells a record that was damaged from console text, among the lines that a reader has skipped.
#pragma once

#include "base/text.h"

// True if the line has two numbers as traces print them, or one and no word of prose. So
// "x14 0x8000ffffok" may be a record, and "result = 0x1234" or "using seed 1609459200" is not.
bool line_may_be_record(struct text line);
