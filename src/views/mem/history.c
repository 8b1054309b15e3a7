#include "base/json.h"
#include "base/quote.h"
#include "views/backtrace.h"
#include "views/mem/mem.h"
#include "views/variable_stats.h"

struct listing {
    const struct mem_history *options;
    struct output *output;
    uint64_t count;
    struct json json;
    struct buffer stack; // for a CSV field
};

static const char *kind_of(const struct event *access)
{
    return access->kind == EVENT_LOAD ? "load" : "store";
}

// Empty unless the event holds all of it, exactly.
static struct stored_value value_of(const struct event *access)
{
    bool is_known = (access->flags & (HAS_VALUE | IS_INEXACT)) == HAS_VALUE &&
                    access->size <= sizeof access->value;
    return stored_value(access->value, !is_known ? 0 : access->size ? access->size : 8);
}

static void add_number(struct buffer *buffer, bool is_known, uint64_t value, size_t width,
                       char separator)
{
    size_t start = buffer->length;
    if (is_known)
        buffer_add_decimal(buffer, value);
    buffer_align_right(buffer, start, width);
    buffer_add_char(buffer, separator);
}

static bool add_text(const struct listing *listing, const struct history_entry *entry,
                     struct error *error)
{
    struct buffer *buffer = &listing->output->buffer;
    const struct event *access = entry->access;
    add_number(buffer, true, access->hart, 4, ' ');
    add_number(buffer, entry->instruction > 0, entry->instruction, 11, ' ');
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

static void add_csv_string(struct buffer *buffer, const char *string)
{
    if (string)
        quote_csv(buffer, text_of(string));
    buffer_add_char(buffer, ',');
}

static void add_csv(struct listing *listing, const struct history_entry *entry)
{
    struct buffer *buffer = &listing->output->buffer;
    const struct event *access = entry->access;
    add_number(buffer, true, access->hart, 0, ',');
    add_number(buffer, entry->instruction > 0, entry->instruction, 0, ',');
    add_number(buffer, access->flags & HAS_TIME, access->time, 0, ',');
    add_number(buffer, access->flags & HAS_CYCLE, access->cycle, 0, ',');
    add_csv_string(buffer, kind_of(access));
    add_csv_string(buffer, entry->variable);
    buffer_add_address(buffer, access->address);
    buffer_add_char(buffer, ',');
    add_number(buffer, access->size > 0, access->size, 0, ',');
    add_csv_string(buffer, value_of(access).digits);
    if (access->flags & HAS_PC)
        buffer_add_address(buffer, access->pc);
    buffer_add_char(buffer, ',');
    const struct backtrace_frame *frame = entry->stack->frames.items;
    add_csv_string(buffer, frame->function);
    add_csv_string(buffer, frame->path);
    add_number(buffer, frame->line > 0, frame->line, 0, ',');
    listing->stack.length = 0;
    backtrace_add_text(&listing->stack, entry->stack);
    buffer->failed |= listing->stack.failed;
    quote_csv(buffer, buffer_text(&listing->stack));
    buffer_add_char(buffer, '\n');
}

static void add_json(struct json *json, const struct history_entry *entry)
{
    const struct event *access = entry->access;
    struct stored_value value = value_of(access);
    json_open_object(json, NULL);
    json_unsigned(json, "hart", access->hart);
    json_unsigned_or_null(json, "index", entry->instruction > 0, entry->instruction);
    json_unsigned_or_null(json, "time", access->flags & HAS_TIME, access->time);
    json_unsigned_or_null(json, "cycle", access->flags & HAS_CYCLE, access->cycle);
    json_string(json, "kind", kind_of(access));
    json_string(json, "variable", entry->variable);
    json_address(json, "address", access->address);
    json_unsigned_or_null(json, "size", access->size > 0, access->size);
    json_string(json, "value", value.digits[0] ? value.digits : NULL);
    json_address_or_null(json, "pc", access->flags & HAS_PC, access->pc);
    backtrace_add_json(json, entry->stack);
    json_close_object(json);
}

static bool receive(void *context, const struct history_entry *entry, struct error *error)
{
    struct listing *listing = context;
    enum mem_form form = listing->options->form;
    if (listing->count++ == 0 && form == MEM_TEXT) {
        buffer_add_styled(&listing->output->buffer, STYLE_HEADING,
                          text_of("hart instruction  access, value and stack"));
        buffer_add_char(&listing->output->buffer, '\n');
    }
    if (form == MEM_JSON)
        add_json(&listing->json, entry);
    else if (form == MEM_CSV)
        add_csv(listing, entry);
    else if (!add_text(listing, entry, error))
        return false;
    return output_drain(listing->output, error);
}

bool mem_show_history(struct run *run, const struct mem_history *options, struct output *output,
                      uint64_t *count, struct error *error)
{
    struct listing listing = {
        .options = options,
        .output = output,
        .json = {.buffer = &output->buffer, .expanded_levels = 1},
    };
    struct history_query query = {options->range, options->wants_last_store, receive, &listing};
    if (options->form == MEM_CSV)
        buffer_add(&output->buffer, "hart,index,time,cycle,kind,variable,address,size,value,pc,"
                                    "function,file,line,stack\n");
    if (options->form == MEM_JSON)
        json_open_array(&listing.json, NULL);
    bool done = history_find(run, &query, error);
    if (done && options->form == MEM_JSON)
        json_close_array(&listing.json);
    buffer_free(&listing.stack);
    *count = listing.count;
    return done;
}
