// Snitch's annotate.py of November 2023. It knows no format: any line whose fourth word is hex has
// a PC, and every line is cut at the column where the first such word stood.
#include "compat/annotate_py.h"

#include "console/console.h"
#include "views/annotate/hunks.h"

#include <stdio.h>
#include <sys/param.h>

struct annotation {
    const struct annotate_py_arguments *arguments;
    struct glosses glosses;
    struct map stale_sources;
    struct timespec trace_time;

    uint64_t line_number, first_line, end_line;
    bool has_column;
    size_t column; // in characters
    const struct gloss *previous;
    struct hunks hunks;
};

// A line as Python's text mode yields it: a lone CR ends one too.
struct python_line {
    struct text text;
    bool has_end;
};

static bool take_python_line(struct text *rest, struct python_line *line)
{
    struct text whole = *rest;
    if (!text_take_line(rest, &line->text))
        return false;
    const char *lone_return = memchr(line->text.start, '\r', line->text.length);
    if (lone_return) {
        line->text = text_between(whole.start, lone_return);
        *rest = text_after(whole, line->text.length + 1);
    }
    line->has_end = line->text.length < whole.length;
    return true;
}

// The script does not know byte-order marks, so it gets back the one that was taken off.
static struct text whole_block(const struct annotation *annotation, const struct batch *batch)
{
    size_t mark = annotation->line_number == 0 ? batch->offset : 0;
    return text_between(batch->block.start - mark, text_end(batch->block));
}

// Words are separated by spaces only.
static struct text take_word(struct text *rest)
{
    struct text word = {text_end(*rest), 0};
    while (text_take(rest, " "))
        continue;
    text_take_until(rest, ' ', &word);
    return word;
}

// What int(word, 16) accepts. A negative or oversized number is no address of any program.
static bool read_python_hex(struct text word, uint64_t *value)
{
    word = text_trim(word);
    bool is_address = !text_take(&word, "-");
    if (is_address)
        text_take(&word, "+");
    if (text_take(&word, "0x") || text_take(&word, "0X"))
        text_take(&word, "_");
    *value = 0;
    for (size_t i = 0; i < word.length; i++) {
        if (word.start[i] == '_' && i > 0 && i + 1 < word.length)
            i++;
        int digit = hex_digit(word.start[i]);
        if (digit < 0)
            return false;
        is_address &= *value >> 60 == 0;
        *value = *value << 4 | (uint64_t)digit;
    }
    if (!is_address)
        *value = UINT64_MAX;
    return word.length > 0;
}

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

static size_t count_characters(struct text text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.length; i++)
        count += starts_character(text.start[i]);
    return count;
}

// line[column:], where the column is -1 until the first PC is seen.
static struct python_line cut(const struct annotation *annotation, struct python_line line)
{
    size_t column = annotation->column;
    if (!annotation->has_column)
        column = count_characters(line.text) - (line.has_end ? 0 : 1);
    size_t offset = 0;
    for (; offset < line.text.length; offset++) {
        if (starts_character(line.text.start[offset]) && column-- == 0)
            return (struct python_line){text_after(line.text, offset), line.has_end};
    }
    return (struct python_line){text_after(line.text, offset), line.has_end && column == 0};
}

static void warn_if_stale(struct annotation *annotation, const struct source *source)
{
    struct timespec edited = source->modified, traced = annotation->trace_time;
    bool is_older = edited.tv_sec != traced.tv_sec ? edited.tv_sec < traced.tv_sec
                                                   : edited.tv_nsec < traced.tv_nsec;
    if (!is_older && !map_get(&annotation->stale_sources, (uintptr_t)source) &&
        map_put(&annotation->stale_sources, (uintptr_t)source, true))
        printf("Warning: %s has been edited since the trace was generated\n",
               console_escape(source->path).text);
}

// A path ends at its first colon, and line 0 is Python's index -1: the file's last line.
static bool misread_source(void *context, struct gloss *gloss, struct error *error)
{
    struct annotation *annotation = context;
    for (struct frame *frame = gloss->frames; frame < gloss->frames + gloss->depth; frame++) {
        const char *colon = frame->path ? strchr(frame->path, ':') : NULL;
        if (colon && !(frame->path = arena_copy(&annotation->glosses.storage, frame->path,
                                                (size_t)(colon - frame->path))))
            return error_no_memory(error);
    }
    const struct frame *frame = &gloss->frames[0];
    const struct source *source = sources_get(annotation->glosses.sources, frame->path, error);
    if (!source)
        return false;
    if (source->path)
        warn_if_stale(annotation, source);
    gloss->has_text =
        source_line(source, frame->line ? frame->line : source->line_count, &gloss->text);
    gloss->text = text_trim(gloss->text);
    return true;
}

static void arrive(struct annotation *annotation, const struct gloss *gloss, struct buffer *out)
{
    const struct gloss *previous = annotation->previous;
    annotation->previous = gloss;
    if (!annotation->arguments->diff) {
        if (!previous || previous->note.start != gloss->note.start)
            buffer_add_text(out, gloss->note);
        return;
    }
    // The script does not notice leaving an inlined function for a line of the same number.
    size_t shared = hunks_shared_frames(previous, gloss);
    if (previous && shared == gloss->depth && gloss->frames[0].line == previous->frames[0].line)
        return;
    if (annotation->hunks.trace.length > 0)
        hunks_write(&annotation->hunks, out);
    if (gloss->has_text) {
        hunks_add_frames(&annotation->hunks, gloss, shared);
        hunks_add_line(&annotation->hunks, gloss);
    }
}

static void add_body(struct annotation *annotation, struct python_line line, struct text time,
                     struct buffer *out)
{
    const struct annotate_py_arguments *arguments = annotation->arguments;
    struct hunks *hunks = &annotation->hunks;
    if (arguments->diff) {
        out = &hunks->trace;
        // A body without its line end runs on into the next, and the two count as one.
        hunks->trace_lines += out->length == 0 || text_ends_with(buffer_text(out), "\n");
    }
    buffer_add(out, arguments->diff ? "-" : "      ");
    if (arguments->keep_time) {
        buffer_add_repeated(out, ' ', 12 - MIN(count_characters(time), 12));
        buffer_add_untrusted(out, time);
        buffer_add(out, "    ");
    }
    struct python_line body = cut(annotation, line);
    buffer_add_untrusted(out, body.text);
    buffer_add(out, body.has_end ? "\n" : "");
}

static bool annotate_line(struct annotation *annotation, struct python_line line,
                          struct buffer *out, struct error *error)
{
    struct text rest = text_trim(line.text);
    struct text words[4];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = take_word(&rest);
    // CVA6 has "TIMEns CYCLE M PC 0 WORD ASSEMBLY", and also lines about exceptions.
    bool may_have_pc = !annotation->arguments->is_cva6 || text_ends_with(words[0], "ns");
    uint64_t pc;
    if (may_have_pc && read_python_hex(words[3], &pc)) {
        if (!annotation->has_column) {
            const char *first =
                memmem(line.text.start, line.text.length, words[3].start, words[3].length);
            annotation->column = count_characters(text_between(line.text.start, first));
            annotation->has_column = true;
        }
        const struct gloss *gloss = glosses_get(&annotation->glosses, pc, error);
        if (!gloss)
            return false;
        arrive(annotation, gloss, out);
    }
    add_body(annotation, line, words[0], out);
    return true;
}

static bool annotate_block(void *context, struct batch *batch, struct error *error)
{
    struct annotation *annotation = context;
    struct text rest = whole_block(annotation, batch);
    for (struct python_line line; take_python_line(&rest, &line); annotation->line_number++) {
        if (annotation->line_number >= annotation->end_line) {
            batch->is_last = true;
            break;
        }
        if (annotation->line_number >= annotation->first_line &&
            !annotate_line(annotation, line, &batch->output, error))
            return false;
    }
    return true;
}

static bool count_lines(void *context, struct batch *batch, struct error *error)
{
    (void)error;
    struct text rest = batch->block;
    for (struct python_line line; take_python_line(&rest, &line);)
        ++*(uint64_t *)context;
    return true;
}

// lines[start:], and of what is left [:end + 1].
static bool choose_window(struct annotation *annotation, struct trace *trace, struct error *error)
{
    int64_t start = annotation->arguments->start, end = annotation->arguments->end;
    uint64_t count = 0;
    if (start < 0 || end < -1) {
        struct trace *fork = trace_fork(trace, SIZE_MAX, error);
        bool counted =
            fork &&
            trace_read(fork, &(struct view){.context = &count, .consume = count_lines}, error);
        trace_close(fork);
        if (!counted)
            return false;
    }
    annotation->first_line = start >= 0 ? (uint64_t)start : count - MIN(count, -(uint64_t)start);
    if (end >= 0)
        annotation->end_line = annotation->first_line + (uint64_t)end + 1;
    else
        annotation->end_line = end == -1 ? UINT64_MAX : count - MIN(count, (uint64_t)(-1 - end));
    return true;
}

static bool annotate_trace(struct annotation *annotation, struct trace *trace,
                           struct output *output, struct error *error)
{
    const struct input_facts *input = trace_facts(trace)->input;
    annotation->trace_time = input->is_file ? input->modified : (struct timespec){time(NULL) + 1};
    annotation->glosses.draft.terminal = output->buffer.terminal;
    if (annotation->arguments->diff)
        hunks_begin(&annotation->hunks, &output->buffer);
    struct view view = {.context = annotation, .consume = annotate_block, .output = output};
    if (!choose_window(annotation, trace, error) || !trace_read(trace, &view, error))
        return false;
    if (annotation->arguments->diff)
        hunks_write(&annotation->hunks, &output->buffer);
    return trace_finish(trace, error) && output_commit(output, error);
}

static void parse_nothing(const struct reader *reader, struct batch *batch)
{
    (void)reader;
    (void)batch;
}

// With an ELF file that cannot be read, the script goes on and knows no address.
static struct program *load_program(const char *path, struct error *error)
{
    struct program *program =
        program_create(&(struct program_options){.warner = console_warner}, error);
    if (!program || program_add_image(program, path, NULL, error))
        return program;
    if (error->is_no_memory) {
        program_free(program);
        return NULL;
    }
    warner_send(&console_warner, "%s", error->message);
    return program;
}

bool annotate_py(const struct annotate_py_arguments *arguments, struct error *error)
{
    static const struct format lines = {.name = "text", .parse = parse_nothing};
    struct trace_options options = {
        .format = &lines,
        .jobs = console_default_jobs(),
        .may_be_empty = true,
        .warner = arguments->quiet ? (struct warner){0} : console_warner,
        .progress = arguments->quiet ? (struct progress){0} : console_progress(),
    };
    struct annotation annotation = {.arguments = arguments};
    struct glosses *glosses = &annotation.glosses;
    *glosses = (struct glosses){.review = misread_source, .context = &annotation};
    const char *inputs[] = {arguments->elf, arguments->trace, NULL};
    struct output output;
    struct trace *trace = NULL;
    bool done = console_open_output(&output, arguments->output, inputs, error) &&
                (glosses->program = load_program(arguments->elf, error)) &&
                (glosses->sources = sources_create(&(struct sources_options){0}, error)) &&
                (trace = trace_open(input_open(arguments->trace, error), &options, error)) &&
                annotate_trace(&annotation, trace, &output, error);
    console_end_progress();
    trace_close(trace);
    console_close_output(&output);
    hunks_free(&annotation.hunks);
    map_free(&annotation.stale_sources);
    sources_free(glosses->sources);
    program_free(glosses->program);
    glosses_free(glosses);
    return done;
}
