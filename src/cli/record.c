#include "cli/command.h"
#include "cli/overwrite.h"
#include "cli/recording.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static bool report_end(struct invocation *call, const struct recording_outcome *outcome,
                       struct error *error)
{
    const char *name = call->operands.items[0];
    int status = outcome->wait_status;
    if (!outcome->has_calls)
        warner_send(&call->warner,
                    "%s: no call was recorded, so %s was not written; the program must be compiled "
                    "with -finstrument-functions, be linked dynamically, and have no hooks of its "
                    "own",
                    name, call->output_path);
    if (WIFSIGNALED(status))
        warner_send(&call->warner, "%s was ended by signal %d (%s)", name, WTERMSIG(status),
                    strsignal(WTERMSIG(status)));
    call->status = (enum exit_status)(WIFSIGNALED(status) ? STATUS_SIGNAL_BASE + WTERMSIG(status)
                                                          : WEXITSTATUS(status));
    return !outcome->write_fault ||
           error_set(error, "%s: %s; the log stops short of the program's end", call->output_path,
                     strerror(outcome->write_fault));
}

static bool names_file(const char *path, const struct stat *file)
{
    struct stat other;
    return stat(path, &other) == 0 && other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

static bool is_program(const char *name, const struct stat *file)
{
    const char *variable = getenv("PATH");
    if (strchr(name, '/') || !variable)
        return names_file(name, file);
    for (struct text folders = text_of(variable), folder;
         text_take_until(&folders, ':', &folder);) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s%s%s", TEXT_ARGUMENTS(folder), folder.length ? "/" : "",
                 name);
        if (access(path, X_OK) == 0)
            return names_file(path, file);
    }
    return false;
}

// An argument, or the value of "--option=VALUE", may only happen to be spelled like the log.
static bool check_inputs(const struct invocation *call, struct error *error)
{
    const char *const *words = call->operands.items, *log_path = call->output_path;
    struct stat log;
    if (stat(log_path, &log) != 0 || !S_ISREG(log.st_mode))
        return true;
    if (is_program(words[0], &log) || names_file("/dev/stdin", &log))
        return error_set(error, "%s: this input is also the output; choose another", log_path);
    while (!call->force && *++words) {
        const char *equals = strchr(*words, '=');
        if (names_file(*words, &log) || (equals && names_file(equals + 1, &log)))
            return error_set(error,
                             "%s: the program is given this file; name another log, or replace it "
                             "with --force",
                             log_path);
    }
    return true;
}

static bool run(struct invocation *call, struct error *error)
{
    if (call->operands.count == 0)
        return error_set(error, "record needs a program to run; see 'tracegloss record -h'");
    if (!call->output_path || strcmp(call->output_path, "-") == 0)
        return error_set(error, "record needs -o LOG, since standard output is the program's");
    struct recording_outcome outcome;
    return check_inputs(call, error) && overwrite_check(call, call->output_path, error) &&
           recording_run(call->operands.items, call->output_path, &call->warner, &outcome, error) &&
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
