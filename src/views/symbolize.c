#include "views/symbolize.h"

#include "base/json.h"
#include "views/query_loop.h"

#include <inttypes.h>
#include <stdlib.h>

struct symbolizer {
    struct program *program;
    struct buffer *out;
    struct json *json; // NULL for text
    frame_list frames;
    struct query_loop loop;
    uint64_t known;
    uint64_t lines, skipped, first_skipped;
};

static void add_name(struct symbolizer *symbolizer, enum style style, const char *name)
{
    name = program_display_name(symbolizer->program, name);
    buffer_add_styled(symbolizer->out, style, text_of(name ? name : "??"));
}

static void add_offset(struct buffer *out, uint64_t offset)
{
    if (offset > 0) {
        buffer_add_char(out, '+');
        buffer_add_address(out, offset);
    }
}

static void add_frame(struct symbolizer *symbolizer, const struct frame *frame)
{
    struct buffer *out = symbolizer->out;
    add_name(symbolizer, STYLE_FUNCTION, frame->function);
    if (!frame->path)
        return;
    buffer_add(out, frame->line ? " at " : " in ");
    buffer_add_styled(out, STYLE_PLACE, text_of(frame->path));
    if (frame->line) {
        buffer_add_char(out, ':');
        buffer_add_decimal(out, frame->line);
    }
}

static void add_text(struct symbolizer *symbolizer, uint64_t address,
                     const struct location *location, const struct variable *variable)
{
    struct buffer *out = symbolizer->out;
    size_t start = out->length;
    buffer_add_address(out, address);
    buffer_add(out, "  ");
    size_t indent = out->length - start;
    if (variable->name) {
        buffer_add(out, "variable ");
        add_name(symbolizer, STYLE_FUNCTION, variable->name);
        buffer_add_untrusted(out, text_of(variable->field));
        add_offset(out, address - variable->field_start);
        buffer_add_char(out, '\n');
        return;
    }
    add_frame(symbolizer, &location->frames[0]);
    for (size_t i = 1; i < location->depth; i++) {
        buffer_add_char(out, '\n');
        buffer_add_repeated(out, ' ', indent);
        buffer_add(out, "inlined in ");
        add_frame(symbolizer, &location->frames[i]);
    }
    if (location->symbol) {
        buffer_add(out, "  <");
        add_name(symbolizer, STYLE_FAINT, location->symbol);
        add_offset(out, address - location->symbol_start);
        buffer_add_char(out, '>');
    }
    buffer_add_char(out, '\n');
}

static void add_json(struct symbolizer *symbolizer, uint64_t address,
                     const struct location *location, const struct variable *variable)
{
    struct json *json = symbolizer->json;
    struct program *program = symbolizer->program;
    json_open_object(json, NULL);
    json_address(json, "address", address);
    json_string(json, "symbol", program_display_name(program, location->symbol));
    json_unsigned_or_null(json, "symbol_offset", location->symbol,
                          address - location->symbol_start);
    json_open_array(json, "frames");
    const struct frame *frame = location->frames;
    bool is_known = frame->function || frame->path || location->depth > 1;
    for (; is_known && frame < location->frames + location->depth; frame++) {
        json_open_object(json, NULL);
        json_string(json, "function", program_display_name(program, frame->function));
        json_string(json, "file", frame->path);
        json_unsigned_or_null(json, "line", frame->line, frame->line);
        json_unsigned_or_null(json, "column", frame->column, frame->column);
        json_close_object(json);
    }
    json_close_array(json);
    json_string(json, "variable", program_display_name(program, variable->name));
    json_string(json, "field", *variable->field ? variable->field + 1 : NULL);
    json_unsigned_or_null(json, "field_offset", variable->name, address - variable->field_start);
    json_close_object(json);
}

static bool answer(void *context, uint64_t address, uint64_t number, struct error *error)
{
    struct symbolizer *symbolizer = context;
    struct location location;
    struct variable variable;
    if (!program_locate_into(symbolizer->program, address, &symbolizer->frames, &location, error) ||
        !program_variable_at(symbolizer->program, address, &variable, error))
        return false;
    symbolizer->known += location.image || variable.name;
    // Firmware keeps constants among its code.
    static const struct frame no_code;
    if (variable.name)
        location = (struct location){.frames = &no_code, .depth = 1};
    if (symbolizer->json) {
        symbolizer->json->needs_comma = number > 0;
        add_json(symbolizer, address, &location, &variable);
    } else {
        add_text(symbolizer, address, &location, &variable);
    }
    return true;
}

static void skip_separators(struct text *text)
{
    while (text_take_blanks(text) || text_take(text, ","))
        continue;
}

static bool take_address(struct text *text, uint64_t *address)
{
    if (!text_take_address(text, address))
        return false;
    size_t length = text->length;
    skip_separators(text);
    return length == 0 || text->length < length;
}

// Nothing is answered unless the whole line is addresses: "add" would pass for one.
static bool is_address_list(struct text text)
{
    uint64_t address;
    for (skip_separators(&text); text.length > 0;) {
        if (!take_address(&text, &address))
            return false;
    }
    return true;
}

static bool ask_list(struct symbolizer *symbolizer, struct text text, struct error *error)
{
    uint64_t address;
    for (skip_separators(&text); take_address(&text, &address);) {
        if (!query_loop_ask(&symbolizer->loop, address, error))
            return false;
    }
    return true;
}

static bool read_line(void *context, struct text line, struct error *error)
{
    struct symbolizer *symbolizer = context;
    if (symbolizer->lines++ == 0) {
        if (text_starts_with(line, "\xff\xfe") || text_starts_with(line, "\xfe\xff"))
            return error_set(error, "standard input is UTF-16 text; save it as UTF-8");
        text_take(&line, "\xef\xbb\xbf");
    }
    if (is_address_list(line))
        return ask_list(symbolizer, line, error);
    if (symbolizer->skipped++ == 0)
        symbolizer->first_skipped = symbolizer->lines;
    return true;
}

static bool answer_input(struct symbolizer *symbolizer, const struct warner *warner,
                         struct error *error)
{
    if (!query_loop_run(&symbolizer->loop, error))
        return false;
    if (symbolizer->loop.answered == 0)
        return error_set(error, "standard input holds no line of hex addresses");
    if (symbolizer->skipped > 0)
        warner_send(warner,
                    "standard input:%" PRIu64 ": skipped a line that is not hex addresses (%" PRIu64
                    " in all)",
                    symbolizer->first_skipped, symbolizer->skipped);
    return true;
}

bool symbolize(const struct symbolize_request *request, struct output *output, bool *found_any,
               struct error *error)
{
    for (const char *const *word = request->words; *word; word++) {
        if (!is_address_list(text_of(*word)))
            return error_set(error, "'%s' is neither an ELF file nor a hex address", *word);
    }
    struct json json = {&output->buffer, .expanded_levels = 1};
    struct symbolizer symbolizer = {request->program, &output->buffer,
                                    request->as_json ? &json : NULL};
    symbolizer.loop = (struct query_loop){output, read_line, answer, &symbolizer};
    if (request->as_json)
        json_open_array(&json, NULL);
    bool done = request->words[0] || answer_input(&symbolizer, &request->warner, error);
    for (const char *const *word = request->words; done && *word; word++)
        done = ask_list(&symbolizer, text_of(*word), error);
    done = done && query_loop_answer_waiting(&symbolizer.loop, error) &&
           program_check_names(request->program, error);
    if (request->as_json)
        json_close_array(&json);
    query_loop_free(&symbolizer.loop);
    free(symbolizer.frames.items);
    *found_any = symbolizer.known > 0;
    return done;
}
