// Puts the lines, functions and branches in order, and divides them among their files.
#include "analysis/coverage/builder.h"

#include <stdlib.h>

static int compare_lines(const void *left, const void *right)
{
    const struct coverage_line *a = left, *b = right;
    return a->file != b->file ? COMPARE(a->file, b->file) : COMPARE(a->number, b->number);
}

static int compare_functions(const void *left, const void *right)
{
    const struct coverage_function *a = left, *b = right;
    if (a->file != b->file)
        return COMPARE(a->file, b->file);
    return a->line != b->line ? COMPARE(a->line, b->line) : strcmp(a->symbol, b->symbol);
}

static int compare_branches(const void *left, const void *right)
{
    const struct coverage_branch *a = left, *b = right;
    if (a->file != b->file)
        return COMPARE(a->file, b->file);
    return a->line != b->line ? COMPARE(a->line, b->line) : COMPARE(a->pc, b->pc);
}

static int compare_files(const void *left, const void *right)
{
    return strcmp(((const struct coverage_file *)left)->path,
                  ((const struct coverage_file *)right)->path);
}

// An inlined call may have left no instruction, but only marks of its statements. A function within
// another, such as a lambda, may share its lines, and is left as it is.
static void credit_bare_calls(struct coverage *coverage)
{
    if (coverage->lines.count == 0)
        return;
    struct coverage_line *line = coverage->lines.items, *end = line + coverage->lines.count;
    struct coverage_function outer = {0};
    for (size_t i = 0; i < coverage->functions.count; i++) {
        struct coverage_function *function = &coverage->functions.items[i];
        if (function->file == outer.file && function->line <= outer.last_line)
            continue;
        outer = *function;
        while (line->file != function->file || line->number != function->line)
            line++;
        for (const struct coverage_line *own = line + 1;
             own < end && own->file == line->file && own->number <= function->last_line &&
             line->hits == 0;
             own++)
            function->calls = line->hits = own->hits;
    }
}

bool coverage_gather_files(struct coverage *coverage)
{
    array_sort(&coverage->lines, compare_lines);
    array_sort(&coverage->functions, compare_functions);
    array_sort(&coverage->branches, compare_branches);
    credit_bare_calls(coverage);
    size_t line = 0, function = 0, branch = 0;
    while (line < coverage->lines.count) {
        uint32_t number = coverage->lines.items[line].file;
        struct coverage_file file = {coverage->paths.list.items[number].start,
                                     &coverage->lines.items[line]};
        for (; line < coverage->lines.count && coverage->lines.items[line].file == number; line++)
            file.line_count++;
        for (; function < coverage->functions.count &&
               coverage->functions.items[function].file == number;
             function++)
            file.functions = &coverage->functions.items[function - file.function_count++];
        for (; branch < coverage->branches.count && coverage->branches.items[branch].file == number;
             branch++)
            file.branches = &coverage->branches.items[branch - file.branch_count++];
        if (!array_push(&coverage->files, file))
            return false;
    }
    array_sort(&coverage->files, compare_files);
    return true;
}
