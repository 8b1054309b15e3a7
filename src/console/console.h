// The state of the whole process: messages and the progress bar on standard error, and the signal
// handlers that remove an unfinished output file.
#pragma once

#include "base/output.h"
#include "base/terminal_escape.h"
#include "trace/trace.h"

enum exit_status {
    STATUS_DONE = 0,
    STATUS_NO = 1, // the runs differ, or the query found nothing
    STATUS_ERROR = 2,
    STATUS_SIGNAL_BASE = 128, // as shells report a death by signal
};

// Prints "tracegloss: warning: ...".
extern const struct warner console_warner;

// Prints "tracegloss: ..." and returns STATUS_ERROR.
int console_fail(const struct error *error);

struct escaped_text {
    char text[TERMINAL_ESCAPE_GROWTH * sizeof(struct error) + 1];
};

// A file name or a message, fit for a terminal: `console_escape(path).text`. It does not allocate,
// so it can print "out of memory". Text longer than an error's message is cut off.
struct escaped_text console_escape(const char *untrusted);

// A bar on standard error, if that is a terminal and the work lasts more than a second.
struct progress console_progress(void);
void console_end_progress(void);

// The number of processors that this process may run on.
size_t console_processors(void);

// The number of threads that is worth using for one trace on this machine.
size_t console_default_jobs(void);

// output_open, for one output at a time. It refuses to replace one of the `inputs`, which end with
// NULL, and a fatal signal removes the unfinished file. console_close_output must follow.
bool console_open_output(struct output *output, const char *path, const char *const *inputs,
                         struct error *error);
void console_close_output(struct output *output);

// Prints what `compose` adds, such as a help text, and returns the exit status.
int console_print(void (*compose)(struct buffer *buffer));
