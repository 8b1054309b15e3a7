// The functions of the source, and their calls in each copy.
#include "analysis/coverage/builder.h"
#include "program/found.h"

// Finds the function of that name and file. A new one begins at the line.
static bool find_function(struct coverage_builder *builder, const char *symbol, const char *path,
                          uint32_t line, size_t *index)
{
    struct coverage *coverage = builder->coverage;
    struct coverage_function model = {.line = line, .symbol = symbol};
    if (!coverage_number_file(builder, path, &model.file))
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
static bool find_copy(struct coverage_builder *builder, const uint64_t outer[static 4],
                      size_t *index)
{
    struct text key = {(const char *)outer, 4 * sizeof *outer};
    return names_add(&builder->copy_keys, key, index) &&
           (*index < builder->copies.count ||
            array_push(&builder->copies, (struct function_copy){SIZE_MAX, UINT64_MAX}));
}

static uint64_t calls_of(const struct coverage_builder *builder, const struct function *function)
{
    // The compiler has split the body off, and the call was counted at the head.
    bool is_part = function->symbol && strstr(function->symbol, ".part.");
    return is_part || function->index >= builder->calls.count
               ? 0
               : builder->calls.items[function->index];
}

// Notes the row in the copy of the function at one level of its location.
static bool note_copy(struct coverage_builder *builder, struct function_copy *copy,
                      const struct studied_row *row, size_t level)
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
                      ? coverage_busiest_in(builder, pc, pc + 1).count
                      : calls_of(builder, row->holder);
    return true;
}

// Moves `copy` to the one that was inlined at a call in it.
static bool enter_inlined(struct coverage_builder *builder, const struct frame *call, size_t *copy)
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
    if (!coverage_number_file(builder, call->path, &file) ||
        !coverage_find_line(builder, file, call->line, &line))
        return false;
    builder->copies.items[*copy].call_line = line + 1;
    return true;
}

bool coverage_enter_copies(struct coverage_builder *builder, const struct studied_row *row,
                           size_t *copy)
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

// The compiler has split a function's body off and inlined it back, which looks like a call to
// itself from its first line. In a function of one line, it may well be one.
static bool is_own_body(const struct coverage_builder *builder, const struct function_copy *copy)
{
    const struct coverage_function *function = &builder->coverage->functions.items[copy->function];
    return copy->is_called_at_head && function->last_line > function->line &&
           builder->copies.items[copy->caller].function == copy->function;
}

bool coverage_count_calls(struct coverage_builder *builder)
{
    struct coverage_function *functions = builder->coverage->functions.items;
    const struct function_copy *copies = builder->copies.items;
    for (size_t i = 0; i < builder->copies.count; i++) {
        size_t line = copies[i].call_line - 1;
        if (copies[i].function != SIZE_MAX && !is_own_body(builder, &copies[i]))
            functions[copies[i].function].calls += copies[i].calls;
        if (copies[i].call_line &&
            !coverage_raise_share(builder, copies[i].caller, line, &builder->sums.items[line].own,
                                  copies[i].calls ? copies[i].calls : copies[i].has_run))
            return false;
    }
    for (size_t i = 0; i < builder->copies.count; i++) {
        if (copies[i].has_run && functions[copies[i].function].calls == 0)
            functions[copies[i].function].calls = 1;
    }
    return true;
}

bool coverage_add_folded(struct coverage_builder *builder)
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
