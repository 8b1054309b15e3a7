#include "cli/command.h"
#include "cli/recording.h"

#include <sys/stat.h>
#include <sys/wait.h>

enum {
    STATUS_SIGNAL_BASE = 128 // as shells report a death by signal
};

static bool report_end(struct invocation *call, const struct recording_outcome *outcome,
                       struct error *error)
{
    const char *name = call->operands.items[0];
    int status = outcome->wait_status;
    // A program that may not attach the spool writes the log by itself.
    struct stat log;
    if (!outcome->spool_was_taken && stat(call->output_path, &log) == 0 && log.st_size == 0)
        warner_send(&call->warner,
                    "%s: no call was recorded; it must be compiled with -finstrument-functions, "
                    "be linked dynamically, and have no hooks of its own",
                    name);
    if (WIFSIGNALED(status))
        warner_send(&call->warner, "%s was ended by signal %d (%s)", name, WTERMSIG(status),
                    strsignal(WTERMSIG(status)));
    call->status = (enum exit_status)(WIFSIGNALED(status) ? STATUS_SIGNAL_BASE + WTERMSIG(status)
                                                          : WEXITSTATUS(status));
    return !outcome->write_fault ||
           error_set(error, "%s: %s; the log stops short of the program's end", call->output_path,
                     strerror(outcome->write_fault));
}

static bool run(struct invocation *call, struct error *error)
{
    if (call->operands.count == 0)
        return error_set(error, "record needs a program to run; see 'tracegloss record -h'");
    if (!call->output_path || strcmp(call->output_path, "-") == 0)
        return error_set(error, "record needs -o LOG, since standard output is the program's");
    struct recording_outcome outcome;
    return recording_run(call->operands.items, call->output_path, &outcome, error) &&
           report_end(call, &outcome, error);
}

const struct command record_command = {
    .name = "record",
    .summary = "run a -finstrument-functions program and log its calls",
    .operands = "-o LOG [--] PROGRAM [ARG]...",
    .description = "Runs PROGRAM and logs each entry to a function and each exit, with its thread\n"
                   "and time. The exit status is the program's, or 128 plus the signal that ended\n"
                   "it.\n\n"
                   "  cc -g -finstrument-functions -o prog prog.c\n"
                   "  tracegloss record -o prog.log -- ./prog input.txt\n"
                   "  tracegloss calls prog prog.log\n",
    .takes = TAKES_COMMAND,
    .run = run,
};
