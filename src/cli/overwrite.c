#include "cli/overwrite.h"

#include "analysis/merge/profile_file.h"
#include "trace/detect.h"

#include <ctype.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HEAD_SIZE = 8 << 20, // as far as detection looks
    SAMPLE_SIZE = 24 << 10,
    START_SIZE = 256, // in which a binary file has a control character, and a table its heading
    // With fewer records, a file is a trace only if they are a good part of its lines. A result may
    // quote a few lines that look like records.
    MANY_RECORDS = 16,
    LINES_PER_RECORD = 4,
};

// No command writes a file of these kinds. The debug info would not list a header without code.
static const char *const source_endings[] = {
    "c",  "h",  "cc",  "hh", "cpp", "hpp", "cxx", "hxx", "inc", "inl", "S",  "asm", "ld", "lds",
    "rs", "go", "zig", "py", "f",   "f90", "adb", "ads", "cu",  "v",   "sv", "vhd", NULL};

// For these, the line tables are not worth decoding.
static const char *const result_endings[] = {
    "txt",  "log",  "out", "csv",       "tsv",     "json", "jsonl", "html",   "svg",
    "diff", "info", "gz",  "callgrind", "pftrace", "lcov", "pprof", "folded", NULL};

static bool has_ending(const char *name, const char *const *endings)
{
    const char *dot = strrchr(name, '.');
    for (; dot && *endings; endings++) {
        if (strcmp(dot + 1, *endings) == 0)
            return true;
    }
    return false;
}

struct source_search {
    const char *name, *latest_path;
    bool is_found;
};

static bool differs_from_source(void *context, const struct line_span *span)
{
    struct source_search *search = context;
    if (!span->path || span->path == search->latest_path)
        return true;
    search->latest_path = span->path;
    const char *name = span->path + strlen(span->path);
    while (name > span->path && !is_path_separator(name[-1]))
        name--;
    search->is_found |= strcmp(name, search->name) == 0;
    return !search->is_found;
}

// By name alone, since the sources may have moved since the build.
static bool find_source(struct program *program, const char *path, bool *is_source,
                        struct error *error)
{
    char target[PATH_MAX];
    struct source_search search = {basename(realpath(path, target) ? target : path)};
    search.is_found = has_ending(search.name, source_endings);
    if (!search.is_found && program && !has_ending(search.name, result_endings) &&
        !program_each_line(program, differs_from_source, &search, error))
        return false;
    *is_source = search.is_found;
    return true;
}

static bool is_annotated(struct text head)
{
    if (text_starts_with(head, "--- trace\n+++ source\n"))
        return true;
    for (struct text line, colour; text_take_line(&head, &line);) {
        if (text_take(&line, "\033["))
            text_take_until(&line, 'm', &colour);
        if (text_starts_with(line, "#; "))
            return true;
    }
    return false;
}

// Perfetto's files have no signature. Ours begin with a packet that holds only its sequence.
static bool is_timeline(struct text head)
{
    return text_starts_with(head, "\x0a\x04\x50\x01\x68\x01");
}

// The outputs that are binary, or are traces, or hold lines of one and so could pass for one.
static bool is_own_output(const struct command *command, struct input *input, struct text head)
{
    if (strcmp(command->name, "export") == 0 || strcmp(command->name, "__check-output") == 0)
        return is_timeline(head) || text_starts_with(head, "$version tracegloss ") ||
               profile_file_is_pprof(input);
    if (strcmp(command->name, "annotate") == 0)
        return is_annotated(head);
    if (strcmp(command->name, "record") == 0)
        return text_starts_with(head, "# tracegloss call log ");
    if (strcmp(command->name, "faults") == 0) // a table of pilots has only numbers
        return text_starts_with(head, "known_outcome");
    if (strcmp(command->name, "run") == 0)
        return text_starts_with(head, "\x89TGT");
    return text_starts_with(head, "<!DOCTYPE html>") || text_starts_with(head, "<!doctype html>");
}

static bool is_jit_log(struct text head)
{
    return head.length > 2 && head.start[0] == '\x1e' && head.start[2] == '\0';
}

// In most lines after the first, which may be a heading.
static bool has_only_numbers(const struct line_index *lines)
{
    size_t others = 0;
    for (size_t i = 1; i < lines->ends.count; i++) {
        struct text line = line_index_get(lines, i);
        size_t length = 0;
        while (length < line.length &&
               strchr("0123456789abcdefABCDEFxX \t,;:.\"", line.start[length]))
            length++;
        others += length < line.length;
    }
    return others * LINES_PER_RECORD < lines->ends.count;
}

// Any table with a column of addresses reads as a bare list, and so do many of our own results.
static bool has_records(const struct head *head, bool is_start)
{
    const struct line_index *lines = &head->lines;
    for (const struct format *const *each = formats; *each; each++) {
        const struct format *format = *each;
        if (format->is_bare && (head->prefix.length > 0 || !has_only_numbers(lines)))
            continue;
        bool is_text = format_is_text(format);
        size_t records = format->detect && (is_text || is_start) ? format->detect(lines) : 0;
        if (records >= MANY_RECORDS ||
            (records > 0 && (!is_text || records * LINES_PER_RECORD >= lines->ends.count)))
            return true;
    }
    return false;
}

// Detection prepares the lines. Its verdict is not needed: what two formats claim is a trace too.
static bool judge_sample(struct text sample, bool is_start, bool *is_trace, struct error *error)
{
    struct input *input = input_open_memory("sample", sample, error);
    if (!input)
        return false;
    struct head head = {0};
    struct error reason = {0};
    detect_format(input, &(struct trace_options){0}, &head, &reason);
    *is_trace = !reason.is_no_memory && head.lines.ends.count > 0 && has_records(&head, is_start);
    head_free(&head);
    input_close(input);
    return !reason.is_no_memory || error_no_memory(error);
}

// Samples that lie ever further apart get past a banner, and cost little on a large result.
static bool find_trace(struct text head, bool *is_trace, struct error *error)
{
    size_t last = head.length - MIN(head.length, SAMPLE_SIZE);
    for (size_t offset = 0;; offset = MIN(4 * offset + SAMPLE_SIZE, last)) {
        struct text sample = {head.start + offset, MIN(head.length, SAMPLE_SIZE)};
        if (!judge_sample(sample, offset == 0, is_trace, error))
            return false;
        if (*is_trace || offset == last)
            return true;
    }
}

// Detection cannot know a layout that the user describes, as with --trace-option pattern=...
static bool fits_given_format(const struct invocation *call, struct text head, bool *is_trace,
                              struct error *error)
{
    struct trace_options options = {.format = call->trace_options.format,
                                    .settings = call->trace_options.settings};
    if (!options.format && options.settings.count == 0)
        return true;
    struct error reason = {0};
    struct batch batch = {0};
    struct trace *trace = trace_open(input_open_memory("sample", head, &reason), &options, &reason);
    if (trace && format_is_text(trace_facts(trace)->format) &&
        trace_next(trace, CONTENT_INSTRUCTIONS, &batch, &reason))
        *is_trace = 2 * trace_facts(trace)->skipped_lines < trace_facts(trace)->lines;
    batch_free(&batch);
    trace_close(trace);
    return !reason.is_no_memory || error_no_memory(error);
}

static bool is_binary(struct text head)
{
    for (size_t i = 0; i < MIN(head.length, START_SIZE); i++) {
        unsigned char byte = (unsigned char)head.start[i];
        if (byte < ' ' && !isspace(byte) && byte != '\033')
            return true;
    }
    return false;
}

static bool differ_only_in_numbers(const char *a, const char *b)
{
    while (*a && (*a == *b || (is_digit(*a) && is_digit(*b)))) {
        size_t digits = strspn(a, "0123456789");
        a += MAX(digits, 1);
        b += digits > 0 ? strspn(b, "0123456789") : 1;
    }
    return !*a && !*b;
}

// Looking into a pipe would consume it.
static bool starts_alike(const char *path, struct text head, bool *is_alike, struct error *error)
{
    struct stat status;
    struct error reason = {0};
    struct text start, own, theirs;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    struct input *input = input_open(path, &reason);
    *is_alike = input && input_peek(input, START_SIZE, &start, &reason) &&
                text_take_line(&head, &own) && text_take_line(&start, &theirs) &&
                text_trim(own).length > 0 && text_equals(own, theirs);
    input_close(input);
    return !reason.is_no_memory || error_no_memory(error);
}

// In `-o run*.log` the first operand came from the same pattern as the output. That tells a trace
// which detection misses, such as a table with names or the log of a run that died in its banner.
static bool is_like_operand(const struct invocation *call, const char *path, struct text head,
                            bool *is_alike, struct error *error)
{
    if (call->operands.count == 0 || call->command->takes & (TAKES_COMMAND | TAKES_WORDS))
        return true;
    const char *operand = call->operands.items[0];
    *is_alike = differ_only_in_numbers(path, operand);
    return *is_alike || starts_alike(operand, head, is_alike, error);
}

static bool refuse(const char *path, const char *kind, struct error *error)
{
    return error_set(error, "%s: this is %s; name another output, or replace it with --force", path,
                     kind);
}

static bool check_contents(const struct invocation *call, const char *path, struct text head,
                           struct error *error)
{
    if (text_starts_with(head, "\177ELF"))
        return refuse(path, "an ELF file", error);
    bool is_trace = is_jit_log(head), is_source = false;
    if ((!is_trace && !find_trace(head, &is_trace, error)) ||
        (!is_trace && !fits_given_format(call, head, &is_trace, error)))
        return false;
    if (is_trace)
        return refuse(path, "a trace", error);
    if (is_binary(head))
        return refuse(path, "a binary file that this command did not write", error);
    if (!is_like_operand(call, path, head, &is_trace, error))
        return false;
    if (is_trace)
        return refuse(path, "probably a trace, like the first input", error);
    return find_source(call->program, path, &is_source, error) &&
           (!is_source || refuse(path, "a source file", error));
}

static bool check(const struct invocation *call, const char *path, bool is_chosen,
                  struct error *error)
{
    struct stat status;
    if (call->force || !path || strcmp(path, "-") == 0 || stat(path, &status) != 0 ||
        !S_ISREG(status.st_mode) || status.st_size == 0 || output_is_standard(&status))
        return true;
    struct input *input = input_open(path, error);
    struct text head;
    bool done;
    if (!input || !input_peek(input, HEAD_SIZE, &head, error))
        done = !error->is_no_memory && refuse(path, "a file that cannot be read", error);
    else if (is_own_output(call->command, input, head))
        done = true;
    else if (is_chosen)
        done = refuse(path, "no earlier output of this command", error);
    else
        done = check_contents(call, path, head, error);
    input_close(input);
    return done;
}

bool overwrite_check(const struct invocation *call, const char *path, struct error *error)
{
    return check(call, path, false, error);
}

bool overwrite_check_chosen(const struct invocation *call, const char *path, struct error *error)
{
    return check(call, path, true, error);
}

static bool run(struct invocation *call, struct error *error)
{
    return overwrite_check(call, call->output_path, error);
}

// For tracegloss-slurm, whose result is put in place by a later job.
const struct command check_output_command = {
    .name = "__check-output", .takes = TAKES_ELF, .run = run};
