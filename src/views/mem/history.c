#include "views/backtrace.h"
#include "views/mem/mem.h"
#include "views/variable_stats.h"

struct listing {
    const struct mem_history *options;
    struct output *output;
    uint64_t count;
    struct table table;  // unless the form is text, which has sentences rather than columns
    struct buffer stack; // for a CSV field
};

// The value that was loaded or stored; empty unless the event holds all of it, exactly.
static struct stored_value value_of(const struct event *access)
{
    bool is_known = (access->flags & (HAS_VALUE | IS_INEXACT)) == HAS_VALUE &&
                    access->size <= sizeof access->value;
    return stored_value(access->value, !is_known ? 0 : access->size ? access->size : 8);
}

static void add_number(struct buffer *buffer, bool is_known, uint64_t value, size_t width)
{
    size_t start = buffer->length;
    if (is_known)
        buffer_add_decimal(buffer, value);
    buffer_align_right(buffer, start, width);
    buffer_add_char(buffer, ' ');
}

static bool add_text(const struct listing *listing, const struct history_entry *entry,
                     struct error *error)
{
    struct buffer *buffer = &listing->output->buffer;
    const struct event *access = entry->access;
    add_number(buffer, true, access->hart, 4);
    add_number(buffer, entry->instruction > 0, entry->instruction, 11);
    buffer_add(buffer, access->kind == EVENT_LOAD ? " load   " : " store  ");
    if (entry->variable)
        buffer_add_untrusted(buffer, text_of(entry->variable));
    else
        buffer_add_address(buffer, access->address);
    if (entry->variable && entry->offset > 0) {
        buffer_add_char(buffer, '+');
        buffer_add_decimal(buffer, entry->offset);
    }
    struct stored_value value = value_of(access);
    if (value.digits[0] && entry->size > 0)
        value =
            stored_value(low_bytes(access->value >> 8 * entry->skipped, entry->size), entry->size);
    buffer_add(buffer, value.digits[0] ? " = " : "");
    buffer_add(buffer, value.digits);
    buffer_add(buffer, "  ");
    backtrace_add_text(buffer, entry->stack);
    buffer_add_char(buffer, '\n');
    return !listing->options->wants_last_store ||
           backtrace_add_source(buffer, entry->stack, listing->options->sources,
                                strlen("hart instruction  "), error);
}

static void begin_table(struct table *table)
{
    static const struct table_column of_access[] = {
        {"hart"},     {"index"},   {"time"}, {"cycle"}, {"kind"},
        {"variable"}, {"address"}, {"size"}, {"value"}, {"pc"},
    };
    static const struct table_column of_stack[] = {{"function"}, {"file"}, {"line"}, {"stack"}};
    table_add_columns(table, of_access, COUNT_OF(of_access));
    // JSON has the same keys, but nests the stack's frames.
    if (table->form != TABLE_JSON)
        table_add_columns(table, of_stack, COUNT_OF(of_stack));
    table_begin(table, NULL);
}

static bool write_row(struct listing *listing, const struct history_entry *entry,
                      struct error *error)
{
    struct table *table = &listing->table;
    const struct event *access = entry->access;
    struct stored_value value = value_of(access);
    table_number(table, access->hart);
    table_number_if(table, entry->instruction > 0, entry->instruction);
    table_number_if(table, access->flags & HAS_TIME, access->time);
    table_number_if(table, access->flags & HAS_CYCLE, access->cycle);
    table_string(table, access->kind == EVENT_LOAD ? "load" : "store");
    table_string(table, entry->variable);
    table_address(table, access->address);
    table_number_if(table, access->size > 0, access->size);
    table_string(table, value.digits[0] ? value.digits : NULL);
    if (access->flags & HAS_PC)
        table_address(table, access->pc);
    else
        table_unknown(table);
    if (table->form == TABLE_JSON) {
        backtrace_add_json(&table->json, entry->stack);
        return table_end_row(table, error);
    }
    const struct backtrace_frame *frame = entry->stack->frames.items;
    table_string(table, frame->function);
    table_string(table, frame->path);
    table_number_if(table, frame->line > 0, frame->line);
    listing->stack.length = 0;
    struct backtrace in_full = *entry->stack;
    in_full.shortens_names = false;
    backtrace_add_text(&listing->stack, &in_full);
    table_string(table, buffer_string(&listing->stack));
    return listing->stack.failed ? error_no_memory(error) : table_end_row(table, error);
}

static bool receive(void *context, const struct history_entry *entry, struct error *error)
{
    struct listing *listing = context;
    listing->count++;
    if (listing->options->form != TABLE_TEXT)
        return write_row(listing, entry, error);
    if (listing->count == 1) {
        buffer_add_styled(&listing->output->buffer, STYLE_HEADING,
                          text_of("hart instruction  access, value and stack"));
        buffer_add_char(&listing->output->buffer, '\n');
    }
    return add_text(listing, entry, error) && output_drain(listing->output, error);
}

bool mem_show_history(struct run *run, const struct mem_history *options, struct output *output,
                      uint64_t *count, struct error *error)
{
    struct listing listing = {options, output, .table = table_for(output, options->form)};
    struct history_query query = {options->range, options->wants_last_store, receive, &listing};
    bool is_table = options->form != TABLE_TEXT;
    if (is_table)
        begin_table(&listing.table);
    bool done = history_find(run, &query, error) && (!is_table || table_end(&listing.table, error));
    table_free(&listing.table);
    buffer_free(&listing.stack);
    *count = listing.count;
    return done;
}
