// `mem --stacks`: a row for each stack, and the budgets that it is held against.
#include "views/backtrace.h"
#include "views/mem/mem.h"

#include <inttypes.h>
#include <stdlib.h>

struct listing {
    struct run *run;
    struct table table;
    bool shows_harts, has_stores;
    struct backtrace stack;
    struct buffer words;
};

static void begin_table(struct listing *listing, const struct stack_peaks *peaks)
{
    bool has_sizes = false;
    for (size_t i = 0; i < peaks->all.count; i++)
        has_sizes |= peaks->all.items[i]->size > 0;
    const struct table_column columns[] = {
        {"name", "stack of", TABLE_LEFT, STYLE_FUNCTION},
        {"kind", "kind", TABLE_LEFT},
        {"hart", listing->shows_harts ? "hart" : NULL},
        {"bytes", "peak"},
        {"mark", listing->has_stores ? "mark" : NULL},
        {"size", has_sizes ? "size" : NULL},
        {NULL, has_sizes ? "used" : NULL},
        {"overflow"},
        {"lowest"},
    };
    table_add_columns(&listing->table, columns, COUNT_OF(columns));
    if (listing->table.form != TABLE_JSON)
        table_add_columns(&listing->table,
                          &(struct table_column){"stack", "deepest at", TABLE_LEFT}, 1);
    table_begin(&listing->table, "stacks");
}

static bool fill_stack(struct listing *listing, const struct stack_peak *peak, struct error *error)
{
    struct bare_stack bare = {.depth = peak->deepest.count,
                              .has_more_frames = peak->has_more_frames};
    memcpy(bare.items, peak->deepest.items, bare.depth * sizeof *bare.items);
    return backtrace_fill(&listing->stack, &bare, listing->run->program, error);
}

static bool write_row(struct listing *listing, const struct stack_peak *peak, struct error *error)
{
    struct table *table = &listing->table;
    if (!fill_stack(listing, peak, error))
        return false;
    table_string(table, peak->name);
    table_string(table, peak->is_handler ? "handler" : "task");
    table_number(table, peak->hart);
    table_number(table, peak->bytes);
    table_number_if(table, listing->has_stores, peak->mark);
    table_number_if(table, peak->size > 0, peak->size);
    if (peak->size > 0)
        table_share(table, peak->bytes, peak->size);
    else
        table_unknown(table);
    table_number_if(table, peak->size > 0, peak->overflow);
    table_address(table, peak->lowest);
    if (table->form == TABLE_JSON) {
        backtrace_add_json(&table->json, &listing->stack);
        return table_end_row(table, error);
    }
    listing->words.length = 0;
    listing->stack.shortens_names &= table->form == TABLE_TEXT;
    backtrace_add_text(&listing->words, &listing->stack);
    table_string(table, buffer_string(&listing->words));
    return listing->words.failed ? error_no_memory(error) : table_end_row(table, error);
}

static bool write_table(struct listing *listing, const struct stack_peaks *peaks,
                        struct error *error)
{
    struct table *table = &listing->table;
    if (table->form == TABLE_JSON)
        json_open_object(&table->json, NULL);
    begin_table(listing, peaks);
    for (size_t i = 0; i < peaks->all.count; i++) {
        if (!write_row(listing, peaks->all.items[i], error))
            return false;
    }
    if (!table_end(table, error))
        return false;
    if (table->form == TABLE_JSON)
        json_close_object(&table->json);
    return output_flush(table->output, error);
}

static void warn_of_overflow(const struct run *run, const struct stack_peak *peak)
{
    struct variable below = {0};
    struct error unused;
    if (run->program)
        program_variable_at(run->program, peak->lowest + peak->overflow - 1, &below, &unused);
    warner_send(&run->warner, "the stack of %s overflows its %" PRIu64 " bytes by %" PRIu64 "%s%s",
                peak->name, peak->size, peak->overflow, below.name ? ", into " : "",
                below.name ? program_display_name(run->program, below.name) : "");
}

static bool keeps_budget(const struct stack_peaks *peaks, struct stack_budget budget,
                         const struct warner *warner)
{
    bool is_kept = true, has_run = false;
    for (size_t i = 0; i < peaks->all.count; i++) {
        const struct stack_peak *peak = peaks->all.items[i];
        if (budget.name.length > 0 && !text_is(budget.name, peak->name))
            continue;
        has_run = true;
        is_kept &= peak->bytes <= budget.bytes && peak->overflow == 0;
        if (peak->bytes > budget.bytes)
            warner_send(warner,
                        "the stack of %s reaches %" PRIu64 " bytes, over the budget of %" PRIu64,
                        peak->name, peak->bytes, budget.bytes);
    }
    if (!has_run && budget.name.length > 0)
        warner_send(warner, "no task or handler '%.*s' ran", TEXT_ARGUMENTS(budget.name));
    return is_kept && has_run;
}

// False, with a warning, if a stack may have been deeper than its peak.
static bool check_exactness(const struct stack_peaks *peaks, const struct warner *warner)
{
    if (peaks->all.count == 0)
        warner_send(warner, "no stack was used");
    else if (!peaks->has_stores)
        warner_send(warner,
                    "these peaks are lower bounds: the trace has no stores, and so lacks the "
                    "registers that a kernel saves; QEMU gives them with single steps");
    else if (peaks->gaps > 0)
        warner_send(warner, "these peaks are lower bounds: the trace has gaps");
    else if (peaks->unseen_moves > 0)
        warner_send(warner,
                    "these peaks are lower bounds: the trace does not tell where %" PRIu64
                    " moves of the stack pointer led",
                    peaks->unseen_moves);
    else
        return true;
    return false;
}

static bool check_peaks(const struct run *run, const struct stack_peaks *peaks,
                        const struct mem_stacks *options)
{
    for (size_t i = 0; i < peaks->all.count; i++) {
        if (peaks->all.items[i]->overflow > 0)
            warn_of_overflow(run, peaks->all.items[i]);
    }
    bool is_exact = check_exactness(peaks, &run->warner), is_kept = true;
    for (size_t i = 0; i < options->budget_count; i++)
        is_kept &= keeps_budget(peaks, options->budgets[i], &run->warner);
    if (is_exact || !is_kept || options->budget_count == 0)
        return is_kept;
    warner_send(&run->warner, "this trace cannot show that the budget of --max is kept");
    return false;
}

bool mem_show_peaks(struct run *run, const struct stack_peaks *peaks,
                    const struct mem_stacks *options, struct output *output, bool *keeps_budgets,
                    struct error *error)
{
    struct listing listing = {run, table_for(output, options->form), peaks->harts.count > 1,
                              peaks->has_stores};
    bool done = write_table(&listing, peaks, error);
    *keeps_budgets = done && check_peaks(run, peaks, options);
    table_free(&listing.table);
    free(listing.stack.frames.items);
    buffer_free(&listing.words);
    return done;
}

bool mem_show_stacks(struct run *run, const struct mem_stacks *options, struct output *output,
                     bool *keeps_budgets, struct error *error)
{
    struct stack_peaks peaks = {0};
    bool done = stack_peaks_measure(&peaks, run, error) &&
                mem_show_peaks(run, &peaks, options, output, keeps_budgets, error);
    stack_peaks_free(&peaks);
    return done;
}
