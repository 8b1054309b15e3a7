// A record is a line "ADDRESS:" and the debugger's answer, in which only two things matter:
//
//     heap.c(53)+0x4
//     (710016b0)   dynamorio!heap_lock+0xa0   |  (71001770)   dynamorio!instr_free
//
// Newer debuggers put the source before the symbol on its line, as "[heap.c @ 53]".
#include "formats/dynamorio/symbol_file.h"

#include "base/names.h"
#include "trace/detect.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    FIRST_LOOK = 32 << 10,
    MAX_FILE_SIZE = 256 << 20,
};

struct answer {
    uint64_t address;
    struct text path; // empty without a source line
    uint32_t line;
    struct text module, name; // empty for an unknown address
    uint64_t start;           // of the symbol
};

struct symbol_file {
    const char *name;
    ARRAY(struct answer) answers;
    struct map by_address; // to an index plus one
    struct names strings;
};

bool debugger_take_address(struct text *text, uint64_t *address)
{
    if (!text_take_address(text, address))
        return false;
    struct text rest = *text;
    uint64_t low;
    if (*address <= UINT32_MAX && text_take(&rest, "`") && text_take_hex(&rest, &low) &&
        text->length - rest.length == sizeof "`00000000" - 1) {
        *address = *address << 32 | low;
        *text = rest;
    }
    return true;
}

static bool read_query(struct text line, uint64_t *address)
{
    return debugger_take_address(&line, address) && text_is(line, ":");
}

static const char *find_last(struct text text, char c)
{
    return memrchr(text.start, c, text.length);
}

// Removes the "+0x1c" from the end of a name or a source line.
static struct text without_offset(struct text text)
{
    const char *plus = find_last(text, '+');
    if (!plus)
        return text;
    struct text rest = text_between(plus + 1, text_end(text));
    uint64_t offset;
    bool is_offset = text_take_prefixed_hex(&rest, &offset) && rest.length == 0;
    return is_offset ? text_between(text.start, plus) : text;
}

// The path up to the last `mark`, then the line's number and the `ending`.
static void read_source(struct text text, char mark, const char *ending, struct answer *answer)
{
    const char *at = find_last(text, mark);
    if (!at)
        return;
    struct text rest = text_trim(text_between(at + 1, text_end(text)));
    uint64_t line;
    if (text_take_decimal(&rest, &line) && text_is(rest, ending) && line <= UINT32_MAX) {
        answer->path = text_trim(text_between(text.start, at));
        answer->line = (uint32_t)line;
    }
}

// Where the next symbol begins. A bar in "operator|" has no blank before it.
static const char *find_bar(struct text text)
{
    for (size_t i = 1; i < text.length; i++) {
        if (text.start[i] == '|' && is_blank(text.start[i - 1]))
            return text.start + i;
    }
    return text_end(text);
}

static bool read_symbol(struct text line, struct answer *answer)
{
    const char *source_end = text_starts_with(line, "[") ? text_find(line, "] (") : NULL;
    if (source_end) {
        read_source(text_between(line.start + 1, source_end), '@', "", answer);
        line = text_between(source_end + 2, text_end(line));
    }
    if (!text_take(&line, "(") || !debugger_take_address(&line, &answer->start) ||
        !text_take(&line, ")") || !text_take_blanks(&line))
        return false;
    line = text_trim(text_between(line.start, find_bar(line)));
    if (!text_find(line, "!") || !text_take_until(&line, '!', &answer->module))
        return false;
    answer->name = without_offset(line);
    return answer->name.length > 0;
}

// The next record's answer, which points into the text. False after the last.
static bool take_record(struct text *text, struct answer *answer)
{
    *answer = (struct answer){0};
    struct text line;
    do {
        if (!text_take_line(text, &line))
            return false;
    } while (!read_query(text_trim(line), &answer->address));

    uint64_t next_address;
    for (struct text rest = *text; text_take_line(&rest, &line); *text = rest) {
        line = text_trim(line);
        if (read_query(line, &next_address) || read_symbol(line, answer))
            break;
        read_source(without_offset(line), '(', ")", answer);
    }
    // A name that reaches the very end of the file may have lost letters.
    if (answer->name.length > 0 && text_end(answer->name) == text_end(*text))
        answer->name.length = 0;
    return true;
}

static bool has_an_answer(struct text head)
{
    for (struct answer answer; take_record(&head, &answer);) {
        if (answer.name.length > 0)
            return true;
    }
    return false;
}

static bool keep(struct symbol_file *file, struct text *text)
{
    size_t number;
    if (text->length == 0)
        return true;
    if (!names_add(&file->strings, *text, &number))
        return false;
    *text = file->strings.list.items[number];
    return true;
}

// Windows ignores the case of a module's name, so that one module may come in two spellings.
static int compare_modules(struct text a, struct text b)
{
    return a.length != b.length ? COMPARE(a.length, b.length)
                                : strncasecmp(a.start, b.start, a.length);
}

// Each name is kept once, so that equal names have equal pointers.
static int compare_names(const void *left, const void *right)
{
    const struct answer *a = left, *b = right;
    return COMPARE((uintptr_t)a->name.start, (uintptr_t)b->name.start);
}

// Functions that share a name become "module!name" or "name@0xSTART", whichever tells them apart.
static bool tell_apart(struct symbol_file *file, struct answer *namesakes, size_t count,
                       struct buffer *label)
{
    bool modules_differ = false, starts_differ = false;
    for (size_t i = 1; i < count; i++) {
        modules_differ |= compare_modules(namesakes[i].module, namesakes[0].module) != 0;
        starts_differ |= namesakes[i].start != namesakes[0].start;
    }
    for (struct answer *each = namesakes; each < namesakes + count; each++) {
        label->length = 0;
        if (modules_differ)
            buffer_printf(label, "%.*s!", TEXT_ARGUMENTS(each->module));
        buffer_add_text(label, each->name);
        if (starts_differ)
            buffer_printf(label, "@0x%" PRIx64, each->start);
        each->name = buffer_text(label);
        if (label->failed || !keep(file, &each->name))
            return false;
    }
    return true;
}

static bool name_functions(struct symbol_file *file)
{
    array_sort(&file->answers, compare_names);
    struct answer *answers = file->answers.items;
    struct buffer label = {0};
    bool done = true;
    for (size_t first = 0, end = 0; done && first < file->answers.count; first = end) {
        while (end < file->answers.count && compare_names(&answers[first], &answers[end]) == 0)
            end++;
        done = tell_apart(file, &answers[first], end - first, &label);
    }
    buffer_free(&label);
    return done;
}

static bool add_records(struct symbol_file *file, struct text text)
{
    for (struct answer answer; take_record(&text, &answer);) {
        if (answer.name.length == 0)
            continue;
        if (!keep(file, &answer.path) || !keep(file, &answer.module) || !keep(file, &answer.name))
            return false;
        // A later answer about the same address replaces the earlier one.
        size_t known = map_get(&file->by_address, answer.address);
        if (known)
            file->answers.items[known - 1] = answer;
        else if (!array_push(&file->answers, answer) ||
                 !map_put(&file->by_address, answer.address, file->answers.count))
            return false;
    }
    if (!name_functions(file))
        return false;
    for (size_t i = 0; i < file->answers.count; i++) {
        if (!map_put(&file->by_address, file->answers.items[i].address, i + 1))
            return false;
    }
    return true;
}

struct symbol_file *symbol_file_parse(const char *name, struct text text, struct error *error)
{
    struct symbol_file *file = calloc(1, sizeof *file);
    struct text kept_name = text_of(name);
    if (file && keep(file, &kept_name) && add_records(file, text)) {
        file->name = kept_name.start;
        return file;
    }
    symbol_file_free(file);
    error_no_memory(error);
    return NULL;
}

static bool peek(struct input *input, size_t size, struct text *text, struct error *error)
{
    if (!input_peek(input, size, text, error))
        return false;
    *text = text_after(*text, byte_order_mark_length(*text));
    return true;
}

static struct symbol_file *read_whole(struct input *input, const char *path, struct error *error)
{
    struct text text;
    if (!peek(input, MAX_FILE_SIZE + FIRST_LOOK, &text, error))
        return NULL;
    if (text.length <= MAX_FILE_SIZE)
        return symbol_file_parse(path, text, error);
    error_format(error, "%s: a symbol file may have at most %d MB", path, MAX_FILE_SIZE >> 20);
    return NULL;
}

bool symbol_file_open(const char *path, struct symbol_file **file, struct error *error)
{
    *file = NULL;
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    // What is wrong with any other file is for its own reader to tell.
    struct input *input = input_open(path, error);
    struct text head;
    bool is_read = input && peek(input, FIRST_LOOK, &head, error);
    bool is_one = is_read && has_an_answer(head);
    if (is_one)
        *file = read_whole(input, path, error);
    input_close(input);
    return is_read ? !is_one || *file : !error->is_no_memory;
}

void symbol_file_free(struct symbol_file *file)
{
    if (!file)
        return;
    free(file->answers.items);
    map_free(&file->by_address);
    names_free(&file->strings);
    free(file);
}

static struct sample_hits name_samples(const void *context, struct events *events)
{
    const struct symbol_file *file = context;
    struct sample_hits hits = {0};
    for (size_t i = 0; i < events->count; i++) {
        struct event *event = &events->items[i];
        if (event->kind != EVENT_SAMPLE || !(event->flags & HAS_PC))
            continue;
        size_t known = map_get(&file->by_address, event->pc);
        hits.all += event->value;
        if (!known) {
            hits.unnamed += event->value;
            continue;
        }
        const struct answer *answer = &file->answers.items[known - 1];
        event_set_text(event, answer->name);
        event->source_path = answer->path.length > 0 ? answer->path.start : NULL;
        event->source_line = answer->line;
    }
    return hits;
}

static void report(const void *context, struct sample_hits hits, const struct warner *warner)
{
    const struct symbol_file *file = context;
    if (hits.all == 0)
        warner_send(warner, "%s: the trace has no hits for this symbol file to name", file->name);
    else if (hits.unnamed > 0)
        warner_send(warner, "%s: %" PRIu64 " of %" PRIu64 " hits matched no symbol", file->name,
                    hits.unnamed, hits.all);
}

struct sample_namer symbol_file_namer(const struct symbol_file *file)
{
    return (struct sample_namer){name_samples, report, file};
}
