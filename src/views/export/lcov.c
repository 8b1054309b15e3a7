// The tracefile of geninfo(1).
#include "analysis/profile/coverage.h"
#include "base/escape.h"
#include "views/export/export.h"

#include <inttypes.h>
#include <stdlib.h>

static void add_functions(struct buffer *buffer, const struct coverage_file *file)
{
    size_t called = 0;
    for (size_t i = 0; i < file->function_count; i++) {
        buffer_printf(buffer, "FN:%u,", file->functions[i].line);
        escape_name(buffer, file->functions[i].symbol, ",");
        buffer_add_char(buffer, '\n');
    }
    for (size_t i = 0; i < file->function_count; i++) {
        buffer_printf(buffer, "FNDA:%" PRIu64 ",", file->functions[i].calls);
        escape_name(buffer, file->functions[i].symbol, ",");
        buffer_add_char(buffer, '\n');
        called += file->functions[i].calls > 0;
    }
    buffer_printf(buffer, "FNF:%zu\nFNH:%zu\n", file->function_count, called);
}

// Each instruction is a block of its line. Its outcome 0 is the jump.
static void add_branches(struct buffer *buffer, const struct coverage_file *file)
{
    size_t block = 0, seen = 0;
    for (size_t i = 0; i < file->branch_count; i++) {
        const struct coverage_branch *branch = &file->branches[i];
        block = i > 0 && branch[-1].line == branch->line ? block + 1 : 0;
        const uint64_t counts[] = {branch->taken, branch->not_taken};
        for (size_t outcome = 0; outcome < COUNT_OF(counts); outcome++) {
            buffer_printf(buffer, "BRDA:%u,%zu,%zu,", branch->line, block, outcome);
            if (branch->taken || branch->not_taken)
                buffer_printf(buffer, "%" PRIu64 "\n", counts[outcome]);
            else
                buffer_add(buffer, "-\n");
            seen += counts[outcome] > 0;
        }
    }
    if (file->branch_count > 0)
        buffer_printf(buffer, "BRF:%zu\nBRH:%zu\n", 2 * file->branch_count, seen);
}

static void add_lines(struct buffer *buffer, const struct coverage_file *file)
{
    size_t hit = 0;
    for (size_t i = 0; i < file->line_count; i++) {
        buffer_printf(buffer, "DA:%u,%" PRIu64 "\n", file->lines[i].number, file->lines[i].hits);
        hit += file->lines[i].hits > 0;
    }
    buffer_printf(buffer, "LF:%zu\nLH:%zu\n", file->line_count, hit);
}

static bool write_file(const struct coverage_file *file, struct sources *sources,
                       struct output *output, struct error *error)
{
    const struct source *source = sources_get(sources, file->path, error);
    if (!source)
        return false;
    struct buffer *buffer = &output->buffer;
    buffer_add(buffer, "TN:\nSF:");
    // Runs are merged by this name, wherever they were exported from.
    char *absolute = source->path ? realpath(source->path, NULL) : NULL;
    escape_path(buffer, absolute ? absolute : file->path);
    free(absolute);
    buffer_add_char(buffer, '\n');
    add_functions(buffer, file);
    add_branches(buffer, file);
    add_lines(buffer, file);
    buffer_add(buffer, "end_of_record\n");
    return output_drain(output, error);
}

bool export_lcov(const struct profile *profile, const struct export_options *options,
                 struct output *output, struct error *error)
{
    struct coverage coverage = {0};
    bool done = coverage_build(&coverage, profile, error);
    for (size_t i = 0; done && i < coverage.files.count; i++)
        done = write_file(&coverage.files.items[i], options->sources, output, error);
    coverage_free(&coverage);
    return done;
}
