// CygProfiler's cyg-resolve.pl. Its two patterns decide what a line is, and they differ from the
// reader's rules in ways that show, so this works on lines and not on events.
#include "base/pipeline.h"
#include "compat/compat.h"
#include "compat/nm.h"
#include "compat/perl.h"
#include "console/console.h"
#include "trace/blocks.h"
#include "trace/detect.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    BLOCK_SIZE = 128 << 10,
    // Deep calls make far more output than input. Past this, the in-order stage finishes a block.
    OUTPUT_AHEAD = 2 << 20,
    DEEPEST_LEVEL = 1 << 24,
    FIND_CORRECTION = -1,
    MEMO_BITS = 11,
};

// Logs without time repeat a few lines over and over.
struct memo {
    uint8_t line_length, output_length;
    char line[46], output[80];
};

struct worker {
    struct batch batch;
    struct memo *memos;
    size_t next_line;
    double lowest_depth;
};

struct script {
    struct nm_listing symbols;
    double correction;
    struct output output;
    struct blocks blocks;
    size_t byte_order_mark; // its length; the blocks leave it out, and the script does not
    struct worker workers[PIPELINE_MAX_WORKERS];
};

// A match of "[+-] -*\d+", and of " 0x[[:xdigit:]]+" twice where that is asked for.
struct match {
    const char *sign;
    double depth;
    uint64_t function, site;
};

// Perl takes "--5" for 0.
static bool take_depth(struct text *text, double *depth)
{
    size_t minuses = 0, digits = 0;
    while (text_take(text, "-"))
        minuses++;
    for (*depth = 0; digits < text->length && is_digit(text->start[digits]); digits++)
        *depth = *depth * 10 + (text->start[digits] - '0');
    *text = text_after(*text, digits);
    *depth *= minuses == 0 ? 1 : minuses == 1 ? -1 : 0;
    return digits > 0;
}

// Perl's hex saturates.
static bool take_offset(struct text *text, uint64_t *offset)
{
    if (!text_take(text, " 0x") || text->length == 0 || hex_digit(text->start[0]) < 0)
        return false;
    if (!text_take_hex(text, offset))
        *offset = UINT64_MAX;
    while (text->length > 0 && hex_digit(text->start[0]) >= 0)
        *text = text_after(*text, 1);
    return true;
}

// Both patterns begin with a greedy ".*".
static bool find_last_match(struct text line, bool with_offsets, struct match *match)
{
    for (size_t i = line.length; i-- > 0;) {
        if (line.start[i] != '+' && line.start[i] != '-')
            continue;
        struct text rest = text_after(line, i + 1);
        match->sign = line.start + i;
        if (text_take(&rest, " ") && take_depth(&rest, &match->depth) &&
            (!with_offsets ||
             (take_offset(&rest, &match->function) && take_offset(&rest, &match->site))))
            return true;
    }
    return false;
}

static inline bool follows_blank(struct text field, struct text previous)
{
    return field.start == text_end(previous) + 1 && field.start[-1] == ' ';
}

// The fast path, for a line that holds one event and only numbers after it.
static inline bool match_plain_line(const struct line_index *lines, struct text line,
                                    struct match *match)
{
    struct fields fields = fields_of(lines, line);
    struct text sign = fields_next(&fields), depth = fields_next(&fields);
    struct text function = fields_next(&fields), site = fields_next(&fields);
    uint64_t number;
    if (depth.start != line.start + 2 || (line.start[0] != '+' && line.start[0] != '-') ||
        !follows_blank(depth, sign) || !follows_blank(function, depth) ||
        !follows_blank(site, function) || !field_decimal(depth, &number) ||
        !text_take(&function, "0x") || !field_hex(function, &match->function) ||
        !text_take(&site, "0x") || !field_hex(site, &match->site))
        return false;
    match->sign = line.start;
    match->depth = (double)number;
    struct text rest = text_between(text_end(site), text_end(line));
    return rest.length == 0 || !memchr(rest.start, 'x', rest.length);
}

static bool print_entry(const struct script *script, const struct match *match, struct buffer *out)
{
    double level = match->depth + script->correction;
    if (!(level > -DEEPEST_LEVEL && level < DEEPEST_LEVEL))
        return false;
    int whole_level = (int)level, width = abs((int)(level + 1));
    buffer_add(out, "\t+ ");
    if (whole_level < 10)
        buffer_add_char(out, whole_level < 0 ? '-' : ' ');
    buffer_add_decimal(out, (uint64_t)abs(whole_level));
    buffer_add(out, " 0x");
    buffer_add_hex(out, match->function);
    buffer_add(out, " (from 0x");
    buffer_add_hex(out, match->site);
    buffer_add_char(out, ')');
    buffer_add_repeated(out, ' ', 1 + (size_t)MAX(width, 1));
    const char *name = map_get_pointer(&script->symbols.names, match->function);
    buffer_add_untrusted(out, text_of(name ? name : "???"));
    buffer_add(out, "()\n");
    return true;
}

// With its CR, and with the byte-order mark before the first.
static struct text whole_line(const struct script *script, const struct batch *batch, size_t number)
{
    const char *start = line_index_get(&batch->lines, number).start;
    if (number == 0 && batch->offset == script->byte_order_mark)
        start -= script->byte_order_mark;
    return text_between(start, batch->block.start + batch->lines.ends.items[number]);
}

// False, with nothing printed, for a level beyond the limit.
static bool print_line(const struct script *script, struct batch *batch, size_t number)
{
    struct buffer *out = &batch->output;
    struct match match;
    struct text line = whole_line(script, batch, number);
    if (line.start < batch->block.start ||
        !match_plain_line(&batch->lines, line_index_get(&batch->lines, number), &match)) {
        if (!find_last_match(line, true, &match)) {
            buffer_add_untrusted(out, line);
            buffer_add_repeated(out, '\n', !batch_line_is_cut(batch, line));
            return true;
        }
    }
    size_t start = out->length;
    struct text prolog = text_between(line.start, match.sign);
    if (prolog.length > 0 && !text_is(prolog, "0")) {
        perl_print_format(out, prolog);
        buffer_add_char(out, '\n');
    }
    if (*match.sign == '-' || print_entry(script, &match, out))
        return true;
    out->length = start;
    return false;
}

static inline struct memo *memo_for(struct memo *memos, struct text line)
{
    uint64_t hash = digits_load(line.start, 8) +
                    3 * digits_load(line.start + line.length / 2 - 4, 8) +
                    5 * digits_load(text_end(line) - 8, 8);
    return &memos[(hash ^ hash >> 32) * 0x9e3779b97f4a7c15 >> (64 - MEMO_BITS)];
}

static inline bool print_or_repeat_line(const struct script *script, struct worker *worker)
{
    struct batch *batch = &worker->batch;
    struct buffer *out = &batch->output;
    struct text line = whole_line(script, batch, worker->next_line);
    if (line.length < sizeof(uint64_t) || line.length > sizeof worker->memos->line ||
        batch_line_is_cut(batch, line))
        return print_line(script, batch, worker->next_line);
    struct memo *memo = memo_for(worker->memos, line);
    size_t start = out->length;
    if (text_equals(line, (struct text){memo->line, memo->line_length})) {
        // A copy of fixed size is quicker.
        buffer_add_bytes(out, memo->output, sizeof memo->output);
        out->length = MIN(out->length, start + memo->output_length);
        return true;
    }
    if (!print_line(script, batch, worker->next_line))
        return false;
    struct text printed = text_after(buffer_text(out), start);
    if (printed.length <= sizeof memo->output) {
        memcpy(memo->line, line.start, memo->line_length = (uint8_t)line.length);
        memcpy(memo->output, printed.start, memo->output_length = (uint8_t)printed.length);
    }
    return true;
}

static bool print_lines(const struct script *script, struct worker *worker)
{
    struct batch *batch = &worker->batch;
    for (; worker->next_line < batch->lines.ends.count && batch->output.length < OUTPUT_AHEAD;
         worker->next_line++) {
        if (!print_or_repeat_line(script, worker))
            return false;
    }
    return true;
}

static enum pipeline_flow read_block(void *context, size_t worker, struct error *error)
{
    struct script *script = context;
    struct batch *batch = &script->workers[worker].batch;
    batch_reset(batch);
    if (!blocks_next(&script->blocks, batch)) {
        error_no_memory(error);
        return FLOW_FAILED;
    }
    return batch->is_last ? FLOW_LAST : FLOW_CONTINUE;
}

// With no early exit, so that it is compiled to vector instructions. The block is padded.
static bool may_have_negative_depth(struct text block)
{
    uint8_t found = 0;
    for (size_t i = 0; i < block.length; i++)
        found |= (block.start[i] == ' ') & (block.start[i + 1] == '-');
    return found;
}

static enum pipeline_flow find_lowest_depth(void *context, size_t index, struct error *error)
{
    (void)error;
    struct worker *worker = &((struct script *)context)->workers[index];
    struct text rest = worker->batch.block;
    if (!may_have_negative_depth(rest))
        return FLOW_CONTINUE;
    for (struct text line; text_take_line(&rest, &line);) {
        struct match match;
        if (find_last_match(line, false, &match))
            worker->lowest_depth = MIN(worker->lowest_depth, match.depth);
    }
    return FLOW_CONTINUE;
}

static enum pipeline_flow print_block(void *context, size_t index, struct error *error)
{
    struct script *script = context;
    struct worker *worker = &script->workers[index];
    if (!worker->memos)
        worker->memos = calloc(1 << MEMO_BITS, sizeof *worker->memos);
    if (!worker->memos || !line_index_build(&worker->batch.lines, worker->batch.block, false)) {
        error_no_memory(error);
        return FLOW_FAILED;
    }
    worker->batch.output.terminal = script->output.buffer.terminal;
    worker->next_line = 0;
    print_lines(script, worker);
    return FLOW_CONTINUE;
}

static enum pipeline_flow write_block(void *context, size_t index, struct error *error)
{
    struct script *script = context;
    struct worker *worker = &script->workers[index];
    do {
        bool is_printed = print_lines(script, worker);
        if (!output_write(&script->output, &worker->batch.output, error))
            return FLOW_FAILED;
        if (!is_printed) {
            error_format(error, "%s: a nesting level is beyond the limit of %d",
                         input_facts(script->blocks.input)->name, DEEPEST_LEVEL);
            return FLOW_FAILED;
        }
    } while (worker->next_line < worker->batch.lines.ends.count);
    return FLOW_CONTINUE;
}

static bool pass_over(struct script *script, struct input *input,
                      const struct pipeline_stage *stages, size_t stage_count, struct error *error)
{
    static const struct format lines;
    script->blocks = (struct blocks){.input = input, .format = &lines, .block_size = BLOCK_SIZE};
    bool done = pipeline_run(stages, stage_count, script, console_default_jobs(), error);
    buffer_free(&script->blocks.carry);
    if (done && script->blocks.end == BLOCKS_FAILED) {
        *error = script->blocks.failure;
        return false;
    }
    if (done && script->blocks.end == BLOCKS_TOO_LONG)
        return error_set(error, "%s: a line is longer than the limit of %d MB",
                         input_facts(input)->name, TRACE_MAX_RECORD >> 20);
    return done;
}

// The script reads the log to its end and seeks back, which leaves nothing of a pipe.
static bool find_correction(struct script *script, struct input *log, struct error *error)
{
    static const struct pipeline_stage stages[] = {{read_block, .in_order = true},
                                                   {find_lowest_depth}};
    bool is_file = input_facts(log)->is_file;
    if (!is_file)
        warner_send(&console_warner, "as with the script, finding the correction uses up a pipe; "
                                     "give a correction, or use 'tracegloss calls'");
    struct input *input = is_file ? input_fork(log, 0, error) : log;
    bool done = input && pass_over(script, input, stages, COUNT_OF(stages), error);
    if (is_file)
        input_close(input);
    script->correction = 0;
    for (size_t i = 0; i < COUNT_OF(script->workers); i++)
        script->correction = MAX(-script->workers[i].lowest_depth, script->correction);
    if (done)
        buffer_printf(&script->output.buffer, "Level correction set to %.0f\n", script->correction);
    return done;
}

static bool resolve_log(struct script *script, struct input *log, struct error *error)
{
    static const struct pipeline_stage stages[] = {
        {read_block, .in_order = true}, {print_block}, {write_block, .in_order = true}};
    struct text head;
    if (!log || (script->correction == FIND_CORRECTION && !find_correction(script, log, error)) ||
        !input_peek(log, strlen("\xef\xbb\xbf"), &head, error))
        return false;
    script->byte_order_mark = byte_order_mark_length(head);
    if (!pass_over(script, log, stages, COUNT_OF(stages), error))
        return false;
    buffer_add(&script->output.buffer, "done\n");
    return output_commit(&script->output, error);
}

static void load_symbols(struct script *script, const char *path)
{
    struct buffer *out = &script->output.buffer, format = {0};
    buffer_printf(&format, "Loading symbols from %s ... ", path);
    perl_print_format(out, buffer_text(&format));
    out->failed |= format.failed;
    buffer_free(&format);
    struct error error;
    if (!nm_list(&script->symbols, path, &error)) {
        out->failed |= error.is_no_memory;
        warner_send(&console_warner, "%s", error.message);
    }
    buffer_printf(out, "OK\nSeen %zu symbols, stored %zu function offsets\n", script->symbols.lines,
                  script->symbols.text_lines);
}

static void add_help(struct buffer *buffer)
{
    buffer_add(buffer, "Usage: cyg-resolve.pl BIN LOG [CORRECTION]\n\n"
                       "Prints each call in CygProfiler's LOG with its name in the program BIN.\n"
                       "CORRECTION is added to each nesting level; without it, or with -1, the\n"
                       "lowest level becomes 0. 'tracegloss calls BIN LOG' reads the same files,\n"
                       "and also knows position-independent programs, C++ and threads.\n\n"
                       "  tracegloss compat cyg-resolve.pl ./prog cyglog.1234\n");
}

static int run(int argc, char **argv)
{
    if (argc < 3 || strstr(argv[1], "--help"))
        return console_print(add_help);
    struct script script = {.correction = argc > 3 ? perl_number(argv[3]) : FIND_CORRECTION};
    struct error error;
    const char *inputs[] = {argv[1], argv[2], NULL};
    bool done = console_open_output(&script.output, NULL, inputs, &error);
    if (done) {
        load_symbols(&script, argv[1]);
        struct input *log = input_open(argv[2], &error);
        done = resolve_log(&script, log, &error);
        input_close(log);
    }
    console_close_output(&script.output);
    for (size_t i = 0; i < COUNT_OF(script.workers); i++) {
        batch_free(&script.workers[i].batch);
        free(script.workers[i].memos);
    }
    nm_free(&script.symbols);
    return done ? STATUS_DONE : console_fail(&error);
}

const struct old_tool cyg_resolve_pl_tool = {
    .name = "cyg-resolve.pl",
    .summary = "CygProfiler's call log with names",
    .run = run,
};
