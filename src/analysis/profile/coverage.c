#include "analysis/profile/coverage.h"

#include "program/found.h"

#include "analysis/profile/arrivals.h"
#include "analysis/profile/conditions.h"

#include <stdlib.h>
#include <sys/param.h>

// One place where a function's code lies: out of line, or inlined at one call.
struct copy {
    size_t function; // in the coverage
    uint64_t first_pc, calls;
    bool begins_with_statement, has_run;
    bool is_called_at_head;   // it was inlined at the first line of its caller, or at none
    size_t caller, call_line; // if it was inlined: that copy, and the line plus one
};

// A line can also be marked as a statement at an instruction that belongs to another.
struct line_sums {
    uint64_t own, marked;
};

// A row of a line table, with what is known of it.
struct row_info {
    const struct line_span *span;
    struct location location;
    const struct function *holder;
    uint32_t file;
    bool is_mark;           // it has no instruction
    bool follows_statement; // of its line; else it may have been moved out of a loop
    bool is_untold;
    uint64_t count; // of its busiest instruction, or that of the mark's address
};

struct builder {
    struct coverage *coverage;
    struct code *code;
    unsigned content;
    struct error *error;
    bool failed;

    site_sums sites;
    struct site_effect *effects; // of those
    ARRAY(uint64_t) calls;       // by function of the code
    ARRAY(struct copy) copies;
    ARRAY(struct line_sums) sums; // by line of the coverage
    struct names copy_keys, function_keys;
    struct map lines;      // by file and number
    struct map busiest;    // the highest count so far, by copy and line
    struct map statements; // the function that a line last had one in, by file and number
    struct map targets;    // of the jumps so far, where there are literal pools
    uint64_t guarded_pc;   // the next instruction of a Thumb IT block, with `guards` of them left
    unsigned guards;
    struct arrivals arrivals;
    frame_list frames;
    struct buffer key;
};

static bool sum_profile(struct builder *builder, const struct profile *profile)
{
    builder->calls.count = builder->code->functions.count;
    if (!(builder->calls.items = calloc(builder->calls.count + 1, sizeof(uint64_t))))
        return false;
    const struct tallies *calls = profile_table(profile, TABLE_OF_CALLS);
    for (size_t i = 0; i < calls->count; i++) {
        uint32_t callee = calls->items[i].key.parts[CALL_CALLEE];
        builder->calls.items[profile_function(profile, callee)->index] += calls->items[i].count;
    }
    return profile_costs_by_site(profile, &builder->sites) &&
           (builder->effects = conditions_find_effects(profile, &builder->sites));
}

static size_t first_site_from(const struct builder *builder, uint64_t start)
{
    const struct site_sum *sums = builder->sites.items;
    size_t low = 0, high = builder->sites.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (sums[middle].site->pc < start)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// In a sum of runs, one may have had other code where another had the image.
static bool is_in_image(const struct site_sum *sum)
{
    return sum->site->function->kind != FUNCTION_OUTSIDE;
}

// Zeroed if the address never ran.
static struct site_sum sum_at(const struct builder *builder, uint64_t pc)
{
    const struct site_sum *sums = builder->sites.items;
    struct site_sum busiest = {0};
    for (size_t i = first_site_from(builder, pc);
         i < builder->sites.count && sums[i].site->pc == pc; i++) {
        if (is_in_image(&sums[i]) && sums[i].cost.instructions > busiest.cost.instructions)
            busiest = sums[i];
    }
    return busiest;
}

// The effect of the busiest address from `start` up to `end`.
static struct site_effect busiest_in(const struct builder *builder, uint64_t start, uint64_t end)
{
    const struct site_sum *sums = builder->sites.items;
    struct site_effect busiest = {0};
    for (size_t i = first_site_from(builder, start);
         i < builder->sites.count && sums[i].site->pc < end; i++) {
        if (!is_in_image(&sums[i]))
            continue;
        busiest.count = MAX(busiest.count, builder->effects[i].count);
        busiest.is_untold |= builder->effects[i].is_untold;
    }
    return busiest;
}

static bool number_file(struct builder *builder, const char *path, uint32_t *file)
{
    size_t number = 0;
    bool done = names_add(&builder->coverage->paths, text_of(path), &number);
    *file = (uint32_t)number;
    return done;
}

static bool find_line(struct builder *builder, uint32_t file, uint32_t number, size_t *index)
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

// Finds the function of that name and file. A new one begins at the line.
static bool find_function(struct builder *builder, const char *symbol, const char *path,
                          uint32_t line, size_t *index)
{
    struct coverage *coverage = builder->coverage;
    struct coverage_function model = {.line = line, .symbol = symbol};
    if (!number_file(builder, path, &model.file))
        return false;
    builder->key.length = 0;
    buffer_add_bytes(&builder->key, &model.file, sizeof model.file);
    buffer_add(&builder->key, symbol);
    if (builder->key.failed ||
        !names_add(&builder->function_keys, buffer_text(&builder->key), index))
        return false;
    return *index < coverage->functions.count || array_push(&coverage->functions, model);
}

// The copy of a function that `outer` holds: a function of the code, or the copy and the call that
// it was inlined at.
static bool find_copy(struct builder *builder, const uint64_t outer[static 4], size_t *index)
{
    struct text key = {(const char *)outer, 4 * sizeof *outer};
    return names_add(&builder->copy_keys, key, index) &&
           (*index < builder->copies.count ||
            array_push(&builder->copies, (struct copy){SIZE_MAX, UINT64_MAX}));
}

static uint64_t calls_of(const struct builder *builder, const struct function *function)
{
    // The compiler has split the body off, and the call was counted at the head.
    bool is_part = function->symbol && strstr(function->symbol, ".part.");
    return is_part || function->index >= builder->calls.count
               ? 0
               : builder->calls.items[function->index];
}

// Notes the row in the copy of the function at one level of its location.
static bool note_copy(struct builder *builder, struct copy *copy, const struct row_info *row,
                      size_t level)
{
    const struct location *location = &row->location;
    const struct frame *frame = &location->frames[level];
    bool is_inlined = level + 1 < location->depth;
    bool is_declared = frame->declared_path && frame->declared_line;
    const char *symbol = frame->function || is_inlined ? frame->function : row->holder->symbol;
    const char *path = is_declared ? frame->declared_path : frame->path;
    uint32_t line = is_declared ? frame->declared_line : frame->line;
    if (!symbol || !path || !line)
        return true;
    if (copy->function == SIZE_MAX && !find_function(builder, symbol, path, line, &copy->function))
        return false;
    struct coverage_function *function = &builder->coverage->functions.items[copy->function];
    struct text own_path = builder->coverage->paths.list.items[function->file];
    if (line < function->line && text_is(own_path, path))
        function->line = line;
    if (frame->line > function->last_line && frame->path && text_is(own_path, frame->path))
        function->last_line = frame->line;
    copy->has_run |= row->count > 0;
    uint64_t pc = row->span->start;
    if (row->follows_statement == copy->begins_with_statement ? pc >= copy->first_pc
                                                              : !row->follows_statement)
        return true;
    copy->begins_with_statement = row->follows_statement;
    copy->first_pc = pc;
    copy->calls = is_inlined || (builder->content & (CONTENT_SAMPLES | CONTENT_LACKS_CALLS))
                      ? busiest_in(builder, pc, pc + 1).count
                      : calls_of(builder, row->holder);
    return true;
}

// Moves `copy` to the one that was inlined at a call in it.
static bool enter_inlined(struct builder *builder, const struct frame *call, size_t *copy)
{
    size_t caller = *copy, line;
    uint32_t file;
    uint64_t key[] = {caller + 1, (uint64_t)call->line << 32 | call->column, call->discriminator,
                      (uintptr_t)call[-1].function};
    if (!find_copy(builder, key, copy))
        return false;
    builder->copies.items[*copy].caller = caller;
    builder->copies.items[*copy].is_called_at_head = call->line <= call->declared_line;
    if (builder->copies.items[*copy].call_line || !call->path || !call->line)
        return true;
    if (!number_file(builder, call->path, &file) || !find_line(builder, file, call->line, &line))
        return false;
    builder->copies.items[*copy].call_line = line + 1;
    return true;
}

// Notes the row in each copy that holds it, and gives the innermost. A mark has the inlined frames
// of another row, and a call log has none.
static bool enter_copies(struct builder *builder, const struct row_info *row, size_t *copy)
{
    if (!find_copy(builder, (uint64_t[]){0, row->holder->index, row->is_mark, 0}, copy))
        return false;
    for (size_t level = row->location.depth - 1; !row->is_mark; level--) {
        if (!note_copy(builder, &builder->copies.items[*copy], row, level))
            return false;
        if (level == 0 || (builder->content & CONTENT_CALLS))
            break;
        if (!enter_inlined(builder, &row->location.frames[level], copy))
            return false;
    }
    return true;
}

// Raises what one copy adds to one of a line's sums.
static bool raise_share(struct builder *builder, size_t copy, size_t line, uint64_t *sum,
                        uint64_t count)
{
    uint64_t key = (uint64_t)copy << 32 | line, before = map_get(&builder->busiest, key);
    if (count <= before)
        return true;
    *sum += count - before;
    return map_put(&builder->busiest, key, count);
}

// A mark before another line's instruction may stand where other paths join, so it does not count.
static bool note_statement(struct builder *builder, const struct row_info *row, size_t copy,
                           size_t line)
{
    bool is_mark = row->is_mark && row->location.frames[0].line == row->span->line;
    struct statement statement = {row->holder, line, row->span->start, row->count, is_mark, copy};
    return !row->span->is_statement || row->count == 0 ||
           !(builder->content & CONTENT_INSTRUCTIONS) ||
           array_push(&builder->arrivals.statements, statement);
}

static bool raise_to_arrivals(void *context, const struct statement *mark, uint64_t count)
{
    struct builder *builder = context;
    return raise_share(builder, mark->tag, mark->line, &builder->sums.items[mark->line].marked,
                       count);
}

static bool count_line(struct builder *builder, const struct row_info *row, size_t copy)
{
    size_t line;
    if (!find_line(builder, row->file, row->span->line, &line))
        return false;
    struct line_sums *sums = &builder->sums.items[line];
    builder->coverage->lines.items[line].is_untold |= row->is_untold;
    return note_statement(builder, row, copy, line) &&
           raise_share(builder, copy, line, row->is_mark ? &sums->marked : &sums->own, row->count);
}

static bool list_branches(struct builder *builder, const struct line_span *span, uint32_t file)
{
    const struct isa_info *isa = isa_info(builder->code->isa);
    bool is_thumb = isa->has_thumb_state && program_is_thumb(builder->code->program, span->start);
    for (uint64_t pc = span->start; pc < span->end;) {
        struct instruction instruction =
            instruction_at(builder->code->program, builder->code->isa, is_thumb, pc);
        bool is_guarded = builder->guarded_pc == pc && builder->guards > 0;
        builder->guards = is_guarded ? builder->guards - 1 : instruction.guards;
        builder->guarded_pc = pc + instruction.length;
        bool leaves =
            instruction.kind == INSTRUCTION_JUMP || instruction.kind == INSTRUCTION_RETURN;
        bool is_branch = (instruction.is_conditional || is_guarded) &&
                         (leaves || instruction.kind == INSTRUCTION_CALL);
        // A vendor's branch, such as cv.bneimm, is known to be one only if it was seen to jump.
        if (is_branch && instruction.may_be_plain)
            is_branch = sum_at(builder, pc).taken > 0;
        if (is_branch) {
            struct site_sum sum = sum_at(builder, pc);
            struct coverage_branch branch = {file, span->line, pc, sum.taken,
                                             sum.cost.instructions - sum.taken};
            if (!array_push(&builder->coverage->branches, branch))
                return false;
        }
        if (isa->has_literal_pools && instruction.is_direct &&
            !map_put(&builder->targets, instruction.target, 1))
            return false;
        pc += instruction.length;
        // What follows a jump, and is the target of none, may be a literal pool.
        if (instruction.length == 0 ||
            (isa->has_literal_pools && leaves && !is_branch && !map_get(&builder->targets, pc)))
            break;
    }
    return true;
}

static bool study_row(struct builder *builder, const struct line_span *span, struct row_info *row)
{
    *row = (struct row_info){span, .is_mark = span->start == span->end};
    if (!(row->holder = functions_at(&builder->code->functions, span->start)) ||
        !number_file(builder, span->path, &row->file) ||
        !program_locate_into(builder->code->program, span->start, &builder->frames, &row->location,
                             builder->error))
        return false;
    uint64_t line = (uint64_t)row->file << 32 | span->line, holder = row->holder->index + 1;
    struct site_effect effect = busiest_in(builder, span->start, span->end + row->is_mark);
    row->count = effect.count;
    row->is_untold = effect.is_untold;
    row->follows_statement = span->is_statement || map_get(&builder->statements, line) == holder;
    return !span->is_statement || map_put(&builder->statements, line, holder);
}

static bool add_row(void *context, const struct line_span *span)
{
    struct builder *builder = context;
    if (!span->path || (span->start == span->end && !span->is_statement))
        return true;
    struct row_info row;
    size_t copy;
    builder->failed = !study_row(builder, span, &row);
    if (builder->failed || row.location.image != span->image) // it was never placed, and is hidden
        return !builder->failed;
    builder->failed =
        !enter_copies(builder, &row, &copy) ||
        (!(builder->content & CONTENT_CALLS) && !count_line(builder, &row, copy)) ||
        ((builder->content & CONTENT_INSTRUCTIONS) && !list_branches(builder, span, row.file));
    return !builder->failed;
}

// The compiler has split a function's body off and inlined it back, which looks like a call to
// itself from its first line. In a function of one line, it may well be one.
static bool is_own_body(const struct builder *builder, const struct copy *copy)
{
    const struct coverage_function *function = &builder->coverage->functions.items[copy->function];
    return copy->is_called_at_head && function->last_line > function->line &&
           builder->copies.items[copy->caller].function == copy->function;
}

// What has run was called at least once, if before the trace or region began.
static bool count_calls(struct builder *builder)
{
    struct coverage_function *functions = builder->coverage->functions.items;
    const struct copy *copies = builder->copies.items;
    for (size_t i = 0; i < builder->copies.count; i++) {
        size_t line = copies[i].call_line - 1;
        if (copies[i].function != SIZE_MAX && !is_own_body(builder, &copies[i]))
            functions[copies[i].function].calls += copies[i].calls;
        if (copies[i].call_line &&
            !raise_share(builder, copies[i].caller, line, &builder->sums.items[line].own,
                         copies[i].calls ? copies[i].calls : copies[i].has_run))
            return false;
    }
    for (size_t i = 0; i < builder->copies.count; i++) {
        if (copies[i].has_run && functions[copies[i].function].calls == 0)
            functions[copies[i].function].calls = 1;
    }
    return true;
}

// Functions that were folded into one cannot be told apart, so each has the count of them all.
static bool add_folded(struct builder *builder)
{
    const struct functions *functions = &builder->code->functions;
    for (size_t i = 0, folded_count = 0; i < functions->count; i++) {
        const struct function *holder = functions->list.items[i];
        if (!holder->folded || (holder->image->was_found && image_is_library(holder->image)))
            continue;
        if (!program_folded_at(builder->code->program, holder->start, &builder->frames))
            return false;
        for (size_t k = 0, index; k < builder->frames.count; k++) {
            const struct frame *each = &builder->frames.items[k];
            if (!each->declared_path || strcmp(each->function, holder->symbol) == 0)
                continue;
            if (!find_function(builder, each->function, each->declared_path, each->declared_line,
                               &index))
                return false;
            builder->coverage->functions.items[index].calls += calls_of(builder, holder);
        }
        if (calls_of(builder, holder) > 0 && folded_count++ == 0)
            warner_send(&program_options(builder->code->program)->warner,
                        "functions that share their code, such as %s, are all counted as run if "
                        "one did; link without --icf",
                        holder->name);
    }
    return true;
}

// A function's first line is listed even if it has no code, and has run if the function has.
static bool finish_lines(struct builder *builder)
{
    struct coverage *coverage = builder->coverage;
    for (size_t i = 0; i < builder->sums.count; i++) {
        const struct line_sums *sums = &builder->sums.items[i];
        coverage->lines.items[i].hits = sums->own > sums->marked ? sums->own : sums->marked;
    }
    for (size_t i = 0; i < coverage->functions.count; i++) {
        const struct coverage_function *function = &coverage->functions.items[i];
        size_t line;
        if (!find_line(builder, function->file, function->line, &line))
            return false;
        if (coverage->lines.items[line].hits == 0)
            coverage->lines.items[line].hits = function->calls;
    }
    for (size_t i = 0; i < coverage->lines.count; i++)
        coverage->lines.items[i].is_untold &= coverage->lines.items[i].hits == 0;
    return true;
}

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

static bool gather_files(struct coverage *coverage)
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

bool coverage_build(struct coverage *coverage, const struct profile *profile, struct error *error)
{
    struct program *program = profile->code->program;
    if (!program)
        return true;
    struct builder builder = {coverage, profile->code, profile->content, error};
    builder.arrivals = (struct arrivals){.context = &builder, .receive = raise_to_arrivals};
    bool done = sum_profile(&builder, profile) &&
                program_each_line(program, add_row, &builder, error) && !builder.failed &&
                arrivals_count(&builder.arrivals, builder.code, &builder.sites) &&
                count_calls(&builder) && add_folded(&builder) && finish_lines(&builder) &&
                gather_files(coverage);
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
