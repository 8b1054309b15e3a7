#include "views/annotate/annotate.h"
#include "base/names.h"
#include "cli/command.h"
#include "cli/overwrite.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

static struct annotate_options settings;
static const char *output_dir;
static struct annotator *annotator;

static const struct option_spec options[] = {
    {"diff", 'd', NULL, "side by side, as a diff for kompare or delta", .flag = &settings.diff},
    {"keep-time", 0, NULL, "keep the time column", .flag = &settings.keep_time},
    {"output-dir", 0, "DIR", "write each trace to DIR/NAME.s (NAME.diff)", .string = &output_dir},
    {0},
};

static bool show(struct invocation *call, struct run *run, struct error *error)
{
    return annotate(annotator, run, &call->output, error);
}

// "trace_hart_0" for "logs/trace_hart_0.txt.gz".
static struct text stem_of(const char *path)
{
    struct text name = text_of(strcmp(path, "-") == 0 ? "stdin" : basename(path));
    bool is_packed =
        text_ends_with(name, ".gz") || text_ends_with(name, ".zst") || text_ends_with(name, ".xz");
    for (int endings = is_packed ? 2 : 1; endings > 0; endings--) {
        const char *dot = memrchr(name.start, '.', name.length);
        // A number is no ending: "trace.0" and "trace.1" are two harts.
        if (dot && dot > name.start && !is_digit(dot[1]))
            name = text_between(name.start, dot);
    }
    return name;
}

static bool name_outputs(const struct strings *traces, struct names *paths, struct error *error)
{
    struct buffer path = {0};
    bool done = true;
    for (size_t i = 0, number; done && i < traces->count; i++) {
        path.length = 0;
        buffer_printf(&path, "%s/%.*s.%s", output_dir, TEXT_ARGUMENTS(stem_of(traces->items[i])),
                      settings.diff ? "diff" : "s");
        if (path.failed || !names_add(paths, buffer_text(&path), &number))
            done = error_no_memory(error);
        else if (number != i)
            done = error_set(error, "%s and %s would both be written to %s", traces->items[number],
                             traces->items[i], paths->list.items[number].start);
    }
    buffer_free(&path);
    return done;
}

// With its parents.
static bool make_folder(const char *path, struct error *error)
{
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        char part[PATH_MAX];
        snprintf(part, sizeof part, "%.*s", (int)(end - path), path);
        if (mkdir(part, 0777) != 0 && errno != EEXIST)
            return error_system(error, part);
    }
    return true;
}

static bool annotate_each(struct invocation *call, struct error *error)
{
    if (call->output_path)
        return error_set(error, "give -o or --output-dir, not both");
    if (!*output_dir)
        return error_set(error, "--output-dir needs the name of a folder");
    struct names paths = {0};
    bool done = name_outputs(&call->operands, &paths, error);
    for (size_t i = 0; done && i < paths.list.count; i++)
        done = overwrite_check_chosen(call, paths.list.items[i].start, error);
    done = done && make_folder(output_dir, error);
    // One bad trace does not cost the others.
    size_t failures = 0;
    for (size_t i = 0; done && i < call->operands.count; i++) {
        if (!invocation_show_file(call, call->operands.items[i], paths.list.items[i].start, show,
                                  error)) {
            console_fail(error);
            failures++;
        }
    }
    if (failures > 0)
        call->status = STATUS_ERROR;
    names_free(&paths);
    return done;
}

static bool run(struct invocation *call, struct error *error)
{
    if (call->operands.count == 0)
        return invocation_require_one_operand(call, error);
    // One trace may name its own functions. Of several, one is more likely a misspelt ELF file.
    if (call->operands.count > 1 && !output_dir && !invocation_require_program(call, error))
        return false;
    if (call->operands.count > 1 && !output_dir)
        return error_set(error, "%s and %s are not ELF files; several traces need --output-dir",
                         call->operands.items[0], call->operands.items[1]);
    settings.objdump = call->objdump;
    settings.warner = call->warner;
    call->trace_options.is_live = true;
    annotator = annotator_create(&settings, call->program, call->sources, error);
    bool done =
        annotator && (output_dir ? annotate_each(call, error) : invocation_show(call, show, error));
    annotator_free(annotator);
    return done;
}

const struct command annotate_command = {
    .name = "annotate",
    .summary = "which source line each instruction came from",
    .operands = "ELF... TRACE...",
    .description =
        "Prints the trace with each instruction under its function, inlined callers and\n"
        "source line.\n\n"
        "  tracegloss annotate prog.elf trace_hart_00000.txt --from main | less\n"
        "  tracegloss annotate prog.elf logs/*.txt --keep-time --output-dir annotated\n",
    .options = options,
    .takes = TAKES_TRACE | TAKES_REGION | TAKES_ELF | TAKES_SOURCES | TAKES_OBJDUMP,
    .serves = CONTENT_INSTRUCTIONS,
    .streams = true,
    .run = run,
};
