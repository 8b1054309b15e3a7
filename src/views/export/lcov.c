// The tracefile of geninfo(1).
#include "analysis/coverage/coverage.h"
#include "base/escape.h"
#include "views/export/export.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_NAMED_LINES = 5
};

struct writer {
    const struct export_options *options;
    struct output *output;
    bool keeps_absent;
    size_t written_files, absent_files, doubtful_functions, doubtful_branches, untold_lines;
    size_t stray_lines;
    ARRAY(bool) is_stray;                      // by line of the current file
    ARRAY(struct coverage_function) functions; // of that file, as they are listed
    const char *first_absent;
    struct buffer untold_names;
};

// The index of the file's first line that is not before this one.
static size_t line_from(const struct coverage_file *file, uint32_t number)
{
    size_t low = 0, high = file->line_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (file->lines[middle].number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// A lambda, or a member of a class within a function.
static bool is_local(const struct coverage_function *function)
{
    return text_starts_with(text_of(function->symbol), "_ZZ") ||
           strcmp(function->symbol, "operator()") == 0;
}

// To lcov a function ends where the next begins. So a local one is listed at the first line of the
// function around it, which then keeps all its lines.
static bool unnest_functions(struct writer *writer, struct coverage_file *file)
{
    struct coverage_function outer = {0};
    writer->functions.count = 0;
    for (size_t i = 0; i < file->function_count; i++) {
        struct coverage_function function = file->functions[i];
        if (!is_local(&function) || function.line > outer.last_line)
            outer = function;
        function.line = outer.line;
        if (!array_push(&writer->functions, function))
            return false;
    }
    file->functions = writer->functions.items;
    return true;
}

// Whether any function that begins on the same line as this one was called. To lcov they are one.
static bool is_group_called(const struct coverage_file *file, size_t index)
{
    uint32_t line = file->functions[index].line;
    while (index > 0 && file->functions[index - 1].line == line)
        index--;
    for (; index < file->function_count && file->functions[index].line == line; index++) {
        if (file->functions[index].calls > 0)
            return true;
    }
    return false;
}

// lcov 2 refuses a function that was not called although its first line ran, as a lambda's may.
static bool is_contradicted(const struct coverage_file *file, size_t index)
{
    return file->functions[index].calls == 0 &&
           file->lines[line_from(file, file->functions[index].line)].hits > 0 &&
           !is_group_called(file, index);
}

// lcov 1.16 has no way to say where a function ends. So lcov 2 gives it all lines up to the next
// one, and refuses hits on those if it was not called. Leaving such lines out errs on the safe
// side.
static bool find_stray_lines(struct writer *writer, const struct coverage_file *file)
{
    bool may_have_hits = true;
    writer->is_stray.count = 0;
    if (!array_reserve(&writer->is_stray, file->line_count + 1) || !writer->is_stray.items)
        return false;
    for (size_t line = 0, next = 0; line < file->line_count; line++) {
        size_t first = next;
        while (next < file->function_count &&
               file->functions[next].line <= file->lines[line].number)
            next++;
        if (next > first && !is_contradicted(file, first))
            may_have_hits = is_group_called(file, first);
        bool is_stray = !may_have_hits && file->lines[line].hits > 0;
        writer->stray_lines += is_stray;
        writer->is_stray.items[writer->is_stray.count++] = is_stray;
    }
    return true;
}

static void add_functions(struct writer *writer, const struct coverage_file *file)
{
    struct buffer *buffer = &writer->output->buffer, counts = {0};
    size_t listed = 0, called = 0;
    for (size_t i = 0; i < file->function_count; i++) {
        const struct coverage_function *function = &file->functions[i];
        if (is_contradicted(file, i))
            continue;
        buffer_printf(buffer, "FN:%u,", function->line);
        escape_name(buffer, function->symbol, ",");
        buffer_add_char(buffer, '\n');
        buffer_printf(&counts, "FNDA:%" PRIu64 ",", function->calls);
        escape_name(&counts, function->symbol, ",");
        buffer_add_char(&counts, '\n');
        listed++;
        called += function->calls > 0;
    }
    buffer_add_text(buffer, buffer_text(&counts));
    buffer_printf(buffer, "FNF:%zu\nFNH:%zu\n", listed, called);
    buffer->failed |= counts.failed;
    buffer_free(&counts);
    writer->doubtful_functions += file->function_count - listed;
}

// Each instruction is a block of its line. Its outcome 0 is the jump. Returns how many were seen.
static size_t add_branch(struct buffer *buffer, const struct coverage_branch *branch, size_t block,
                         bool is_hit)
{
    const uint64_t counts[] = {branch->taken, branch->not_taken};
    bool is_reached = is_hit && (branch->taken || branch->not_taken);
    for (size_t outcome = 0; outcome < COUNT_OF(counts); outcome++) {
        buffer_printf(buffer, "BRDA:%u,%zu,%zu,", branch->line, block, outcome);
        if (is_reached)
            buffer_printf(buffer, "%" PRIu64 "\n", counts[outcome]);
        else
            buffer_add(buffer, "-\n");
    }
    return is_reached ? (size_t)(branch->taken > 0) + (branch->not_taken > 0) : 0;
}

// lcov 2 refuses a line that has hits and branches unless one of those was reached, and the
// reverse.
static void add_branches(struct writer *writer, const struct coverage_file *file)
{
    struct buffer *buffer = &writer->output->buffer;
    const struct coverage_branch *branches = file->branches;
    size_t listed = 0, seen = 0;
    for (size_t first = 0, end = 0; first < file->branch_count; first = end) {
        size_t line = line_from(file, branches[first].line);
        bool is_hit = file->lines[line].hits > 0, has_run = false;
        for (; end < file->branch_count && branches[end].line == branches[first].line; end++)
            has_run |= branches[end].taken || branches[end].not_taken;
        if (is_hit && !has_run)
            writer->doubtful_branches += end - first;
        if ((is_hit && !has_run) || writer->is_stray.items[line])
            continue;
        for (size_t i = first; i < end; i++, listed++)
            seen += add_branch(buffer, &branches[i], i - first, is_hit);
    }
    if (listed > 0)
        buffer_printf(buffer, "BRF:%zu\nBRH:%zu\n", 2 * listed, seen);
}

static void add_lines(const struct writer *writer, const struct coverage_file *file)
{
    struct buffer *buffer = &writer->output->buffer;
    size_t listed = 0, hit = 0;
    for (size_t i = 0; i < file->line_count; i++) {
        if (writer->is_stray.items[i])
            continue;
        buffer_printf(buffer, "DA:%u,%" PRIu64 "\n", file->lines[i].number, file->lines[i].hits);
        listed++;
        hit += file->lines[i].hits > 0;
    }
    buffer_printf(buffer, "LF:%zu\nLH:%zu\n", listed, hit);
}

static void note_untold_lines(struct writer *writer, const struct coverage_file *file)
{
    for (size_t i = 0; i < file->line_count; i++) {
        if (!file->lines[i].is_untold || ++writer->untold_lines > MOST_NAMED_LINES)
            continue;
        buffer_add(&writer->untold_names, writer->untold_lines > 1 ? ", " : "");
        escape_path(&writer->untold_names, basename(file->path));
        buffer_printf(&writer->untold_names, ":%u", file->lines[i].number);
    }
}

static void add_file(struct writer *writer, struct coverage_file listed, const char *name)
{
    const struct coverage_file *file = &listed;
    struct buffer *buffer = &writer->output->buffer;
    if (!unnest_functions(writer, &listed) || !find_stray_lines(writer, file)) {
        buffer->failed = true;
        return;
    }
    buffer_add(buffer, "TN:\nSF:");
    escape_path(buffer, name);
    buffer_add_char(buffer, '\n');
    add_functions(writer, file);
    add_branches(writer, file);
    add_lines(writer, file);
    buffer_add(buffer, "end_of_record\n");
    note_untold_lines(writer, file);
    writer->written_files++;
}

static bool write_files(struct writer *writer, const struct coverage *coverage, struct error *error)
{
    for (size_t i = 0; i < coverage->files.count; i++) {
        const struct coverage_file *file = &coverage->files.items[i];
        const struct source *source = sources_get(writer->options->sources, file->path, error);
        if (!source)
            return false;
        // Runs are merged by this name, wherever they were exported from.
        char *absolute = source->path ? realpath(source->path, NULL) : NULL;
        const char *name = absolute ? absolute : file->path;
        if (file_patterns_choose(writer->options->files, file->path, name)) {
            if (source->path || writer->keeps_absent)
                add_file(writer, *file, name);
            if (!source->path && writer->absent_files++ == 0)
                writer->first_absent = file->path;
        }
        free(absolute);
        if (!output_drain(writer->output, error))
            return false;
    }
    return true;
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void tell_shortfalls(const struct writer *writer, const struct profile *profile)
{
    const struct warner *warner = writer->options->warner;
    size_t absent = writer->absent_files;
    if (absent > 0)
        warner_note(warner, "%s %zu file%s whose source was not found, such as %s; %s",
                    writer->keeps_absent ? "listed" : "left out", absent, plural(absent),
                    writer->first_absent,
                    writer->keeps_absent ? "genhtml will need the sources"
                                         : "see --source-dir and --include");
    if (writer->stray_lines + writer->doubtful_functions + writer->doubtful_branches > 0)
        warner_note(warner,
                    "left out what lcov 2 would refuse as inconsistent: %zu line%s that ran, and "
                    "%zu function%s and %zu branch%s that did not",
                    writer->stray_lines, plural(writer->stray_lines), writer->doubtful_functions,
                    plural(writer->doubtful_functions), writer->doubtful_branches,
                    writer->doubtful_branches == 1 ? "" : "es");
    if (writer->untold_lines > 0)
        warner_send(warner,
                    "the trace cannot tell whether conditional instructions took effect, so %zu "
                    "line%s may be wrongly shown as not run: %.*s%s; QEMU tells with single steps "
                    "and -d cpu",
                    writer->untold_lines, plural(writer->untold_lines),
                    TEXT_ARGUMENTS(buffer_text(&writer->untold_names)),
                    writer->untold_lines > MOST_NAMED_LINES ? ", ..." : "");
    if (profile->provenance.gaps > 0)
        warner_send(warner,
                    "this coverage is a lower bound: code may have run in the %" PRIu64
                    " gap%s of the trace",
                    profile->provenance.gaps, plural(profile->provenance.gaps));
}

bool export_lcov(const struct profile *profile, const struct export_options *options,
                 struct output *output, struct error *error)
{
    struct coverage coverage = {0};
    struct writer writer = {options, output, .keeps_absent = options->files.includes != NULL};
    bool done = coverage_build(&coverage, profile, error) && write_files(&writer, &coverage, error);
    // On a machine that has none of the sources, their absence says nothing of what is wanted.
    if (done && writer.written_files == 0) {
        writer.keeps_absent = true;
        writer.absent_files = 0;
        done = write_files(&writer, &coverage, error);
    }
    if (done && writer.written_files == 0 && (options->files.includes || options->files.excludes))
        done = error_set(error, "--include and --exclude leave none of the %zu source file%s",
                         coverage.files.count, plural(coverage.files.count));
    if (done)
        tell_shortfalls(&writer, profile);
    buffer_free(&writer.untold_names);
    free(writer.is_stray.items);
    free(writer.functions.items);
    coverage_free(&coverage);
    return done;
}
