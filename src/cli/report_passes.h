// The parts of a report that each need a reading of their own: the text of `times`, `mem --stacks`
// and `crash`.
#pragma once

#include "cli/command.h"
#include "views/report/report.h"

enum {
    REPORT_SHORT_RUN = 500000 // instructions
};

// Reads the only operand again for each part, so that must be a file. Its instruction set must be
// decoded. That of `crash` quotes source lines, so it is left empty without
// `may_quote`. The caller frees the buffers, even on failure.
bool report_read_passes(struct invocation *call, bool may_quote,
                        struct buffer texts[static REPORT_PASS_COUNT], struct error *error);
