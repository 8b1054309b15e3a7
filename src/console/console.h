// What the process shares: standard error, signals and the output that they must clean up.
#pragma once

#include "base/output.h"
#include "formats/trace.h"

enum exit_status {
    STATUS_DONE = 0,
    STATUS_NO = 1, // the runs differ, or the query found nothing
    STATUS_ERROR = 2,
};

// Prints "tracegloss: warning: ...".
extern const struct warner console_warner;

// Prints "tracegloss: ..." and returns STATUS_ERROR.
int console_fail(const struct error *error);

// A bar on standard error, if that is a terminal and the work lasts more than a second.
struct progress console_progress(void);
void console_end_progress(void);

// As many threads as pay on this machine.
size_t console_default_jobs(void);

// output_open, for one output at a time. It refuses to replace one of the `inputs`, which end with
// NULL, and a fatal signal removes the unfinished file. console_close_output must follow.
bool console_open_output(struct output *output, const char *path, const char *const *inputs,
                         struct error *error);
void console_close_output(struct output *output);

// Prints what `compose` adds, such as a help text, and returns the exit status.
int console_print(void (*compose)(struct buffer *buffer));
