// Walks the line tables, and counts the lines.
#include "analysis/coverage/builder.h"

#include <stdlib.h>
#include <sys/param.h>

bool coverage_number_file(struct coverage_builder *builder, const char *path, uint32_t *file)
{
    size_t number = 0;
    bool done = names_add(&builder->coverage->paths, text_of(path), &number);
    *file = (uint32_t)number;
    return done;
}

bool coverage_find_line(struct coverage_builder *builder, uint32_t file, uint32_t number,
                        size_t *index)
{
    uint64_t key = (uint64_t)file << 32 | number;
    *index = map_get(&builder->lines, key) - 1;
    if (*index != SIZE_MAX)
        return true;
    *index = builder->sums.count;
    return array_push(&builder->coverage->lines, (struct coverage_line){file, number}) &&
           array_push(&builder->sums, (struct line_sums){0}) &&
           map_put(&builder->lines, key, *index + 1);
}

bool coverage_raise_share(struct coverage_builder *builder, size_t copy, size_t line, uint64_t *sum,
                          uint64_t count)
{
    uint64_t key = (uint64_t)copy << 32 | line, before = map_get(&builder->busiest, key);
    if (count <= before)
        return true;
    *sum += count - before;
    return map_put(&builder->busiest, key, count);
}

// A mark before another line's instruction may stand where other paths join, so it does not count.
static bool note_statement(struct coverage_builder *builder, const struct studied_row *row,
                           size_t copy, size_t line)
{
    bool is_mark = row->is_mark && row->location.frames[0].line == row->span->line;
    struct statement statement = {row->holder, line, row->span->start, row->count, is_mark, copy};
    return !row->span->is_statement || row->count == 0 ||
           !(builder->content & CONTENT_INSTRUCTIONS) ||
           array_push(&builder->arrivals.statements, statement);
}

static bool raise_to_arrivals(void *context, const struct statement *mark, uint64_t count)
{
    struct coverage_builder *builder = context;
    return coverage_raise_share(builder, mark->tag, mark->line,
                                &builder->sums.items[mark->line].marked, count);
}

static bool count_line(struct coverage_builder *builder, const struct studied_row *row, size_t copy)
{
    size_t line;
    if (!coverage_find_line(builder, row->file, row->span->line, &line))
        return false;
    struct line_sums *sums = &builder->sums.items[line];
    builder->coverage->lines.items[line].is_untold |= row->is_untold;
    return note_statement(builder, row, copy, line) &&
           coverage_raise_share(builder, copy, line, row->is_mark ? &sums->marked : &sums->own,
                                row->count);
}

static bool study_row(struct coverage_builder *builder, const struct line_span *span,
                      struct studied_row *row)
{
    *row = (struct studied_row){span, .is_mark = span->start == span->end};
    if (!(row->holder = functions_at(&builder->code->functions, span->start)) ||
        !coverage_number_file(builder, span->path, &row->file) ||
        !program_locate_into(builder->code->program, span->start, &builder->frames, &row->location,
                             builder->error))
        return false;
    uint64_t line = (uint64_t)row->file << 32 | span->line, holder = row->holder->index + 1;
    struct site_effect effect = coverage_busiest_in(builder, span->start, span->end + row->is_mark);
    row->count = effect.count;
    row->is_untold = effect.is_untold;
    row->follows_statement = span->is_statement || map_get(&builder->statements, line) == holder;
    return !span->is_statement || map_put(&builder->statements, line, holder);
}

static bool add_row(void *context, const struct line_span *span)
{
    struct coverage_builder *builder = context;
    if (!span->path || (span->start == span->end && !span->is_statement))
        return true;
    struct studied_row row;
    size_t copy;
    builder->failed = !study_row(builder, span, &row);
    if (builder->failed || row.location.image != span->image) // it was never placed, and is hidden
        return !builder->failed;
    builder->failed = !coverage_enter_copies(builder, &row, &copy) ||
                      (!(builder->content & CONTENT_CALLS) && !count_line(builder, &row, copy)) ||
                      ((builder->content & CONTENT_INSTRUCTIONS) &&
                       !coverage_list_branches(builder, span, row.file));
    return !builder->failed;
}

// A function's first line is listed even if it has no code, and is reached by each call.
static bool finish_lines(struct coverage_builder *builder)
{
    struct coverage *coverage = builder->coverage;
    for (size_t i = 0; i < builder->sums.count; i++) {
        const struct line_sums *sums = &builder->sums.items[i];
        coverage->lines.items[i].hits = sums->own > sums->marked ? sums->own : sums->marked;
    }
    for (size_t i = 0; i < coverage->functions.count; i++) {
        const struct coverage_function *function = &coverage->functions.items[i];
        size_t line;
        if (!coverage_find_line(builder, function->file, function->line, &line))
            return false;
        coverage->lines.items[line].hits = MAX(coverage->lines.items[line].hits, function->calls);
    }
    for (size_t i = 0; i < coverage->lines.count; i++)
        coverage->lines.items[i].is_untold &= coverage->lines.items[i].hits == 0;
    return true;
}

bool coverage_build(struct coverage *coverage, const struct profile *profile, struct error *error)
{
    struct program *program = profile->code->program;
    if (!program)
        return true;
    struct coverage_builder builder = {coverage, profile->code, profile->content, error};
    builder.arrivals = (struct arrivals){.context = &builder, .receive = raise_to_arrivals};
    bool done = coverage_sum_profile(&builder, profile) &&
                program_each_line(program, add_row, &builder, error) && !builder.failed &&
                arrivals_count(&builder.arrivals, builder.code, &builder.sites) &&
                coverage_count_calls(&builder) && coverage_add_folded(&builder) &&
                finish_lines(&builder) && coverage_gather_files(coverage);
    free(builder.sites.items);
    free(builder.effects);
    free(builder.calls.items);
    free(builder.copies.items);
    free(builder.sums.items);
    free(builder.arrivals.statements.items);
    names_free(&builder.copy_keys);
    names_free(&builder.function_keys);
    map_free(&builder.lines);
    map_free(&builder.busiest);
    map_free(&builder.statements);
    map_free(&builder.targets);
    free(builder.frames.items);
    buffer_free(&builder.key);
    return done || error_no_memory(error);
}

void coverage_free(struct coverage *coverage)
{
    free(coverage->files.items);
    free(coverage->lines.items);
    free(coverage->functions.items);
    free(coverage->branches.items);
    names_free(&coverage->paths);
    *coverage = (struct coverage){0};
}

const char *coverage_obstacle(const struct profile *profile)
{
    if (profile->content & CONTENT_SAMPLES)
        return "samples cannot show that code did not run, so they give no coverage; "
               "'top --by line' shows the lines that were sampled";
    // Only a log of nothing but handlers has traps.
    if ((profile->content & CONTENT_CALLS) && profile->counts.traps > 0)
        return "a trace of exceptions shows no other code, so it gives no coverage";
    return NULL;
}
