// DynamoRIO's extract-samples.pl: the hottest symbols and source lines of a Windows profile.
//
// The script's patterns are far narrower than the files, and its tables depend on what they miss.
// So none of this is shared with formats/dynamorio. Addresses are compared as text.
#include "base/names.h"
#include "compat/compat.h"
#include "compat/perl.h"
#include "console/console.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_FILE_SIZE = 256 << 20
};

struct row {
    struct text key;
    uint64_t hits;
};

struct table {
    const char *title, *heading, *rule;
    struct names keys;
    ARRAY(struct row) rows; // by the key's number, until sorted
    struct map by_address;  // from an address's number to a key's, plus one
};

struct script {
    const char *symbol_path, *address_path;
    double last_row; // counted from 0, so a table has one row more than was asked for
    bool verbose;

    struct names addresses;
    struct table symbols, sources;
    uint64_t total;
    bool gave_up; // the symbol file ends inside a record, and there is no report

    struct text rest; // of the file being read
    size_t line_number;
    struct buffer scratch;
};

// Drops the line's last character, even where that is no newline.
static bool next_line(struct script *script, struct text *line)
{
    struct text *rest = &script->rest;
    if (rest->length == 0 || text_is(*rest, "0")) // which Perl takes for false
        return false;
    const char *newline = text_find(*rest, "\n");
    *line = text_between(rest->start, newline ? newline : text_end(*rest) - 1);
    *rest = text_after(*rest, line->length + 1);
    script->line_number++;
    return true;
}

static bool is_address_character(char c)
{
    return is_digit(c) || (c >= 'a' && c <= 'f') || c == '|';
}

static bool is_word_character(char c)
{
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

static bool is_space(char c)
{
    return c == ' ';
}

// One or more characters of a class. `run` may be NULL.
static bool take_run(struct text *text, bool (*belongs)(char c), struct text *run)
{
    size_t length = 0;
    while (length < text->length && belongs(text->start[length]))
        length++;
    if (run)
        *run = (struct text){text->start, length};
    *text = text_after(*text, length);
    return length > 0;
}

// The pattern that was meant to allow "0x" allows only "x".
static bool take_address(struct text *line, struct text *address)
{
    text_take(line, "x");
    return take_run(line, is_address_character, address);
}

static bool assign(struct script *script, struct table *table, struct text address, struct text key)
{
    size_t address_number, key_number;
    if (script->verbose)
        fprintf(stderr, "%.*s is in %.*s\n", TEXT_ARGUMENTS(address), TEXT_ARGUMENTS(key));
    return names_add(&script->addresses, address, &address_number) &&
           names_add(&table->keys, key, &key_number) &&
           (key_number < table->rows.count ||
            array_push(&table->rows, (struct row){.key = table->keys.list.items[key_number]})) &&
           map_put(&table->by_address, address_number, key_number + 1);
}

// The functions that read return false when memory runs out.
static bool read_source_line(struct script *script, struct text address, struct text line)
{
    struct text stem, extension, number;
    if (!take_run(&line, is_word_character, &stem) || !text_take(&line, ".") ||
        !take_run(&line, is_word_character, &extension) || !text_take(&line, "(") ||
        !take_run(&line, is_digit, &number) || !text_take(&line, ")"))
        return true;
    script->scratch.length = 0;
    buffer_printf(&script->scratch, "%.*s.%.*s:%.*s", TEXT_ARGUMENTS(stem),
                  TEXT_ARGUMENTS(extension), TEXT_ARGUMENTS(number));
    return !script->scratch.failed &&
           assign(script, &script->sources, address, buffer_text(&script->scratch));
}

static bool read_symbol_line(struct script *script, struct text address, struct text line)
{
    struct text rest = line, name;
    if (text_take(&rest, "(") && take_run(&rest, is_address_character, NULL) &&
        text_take(&rest, ")") && take_run(&rest, is_space, NULL) &&
        text_take(&rest, "dynamorio!") && take_run(&rest, is_word_character, &name))
        return assign(script, &script->symbols, address, name);
    script->scratch.length = 0;
    buffer_add_untrusted(&script->scratch, line);
    fprintf(stderr, "ERROR -- out of data at line %zu, expecting symbol info!: %.*s\n",
            script->line_number, TEXT_ARGUMENTS(buffer_text(&script->scratch)));
    return true;
}

static bool give_up(struct script *script, const char *reason)
{
    fprintf(stderr, "ERROR -- %s!\n", reason);
    script->gave_up = true;
    return true;
}

static bool read_symbol_record(struct script *script, struct text line)
{
    struct text address;
    if (!take_address(&line, &address) || !text_take(&line, ":"))
        return true;
    if (!next_line(script, &line))
        return give_up(script, "unexpectedly out of data");
    if (!text_starts_with(line, "(")) {
        if (!read_source_line(script, address, line))
            return false;
        if (!next_line(script, &line))
            return give_up(script, "out of data, expecting src info");
    }
    return read_symbol_line(script, address, line);
}

static void add_hits(struct table *table, size_t address_number, uint64_t hits)
{
    size_t known = map_get(&table->by_address, address_number);
    if (known)
        table->rows.items[known - 1].hits += hits;
}

static bool starts_like_percentage(struct text text)
{
    // The pattern's '.' was meant as a point, but stands for any character between two quotes.
    return (text.length > 0 && is_digit(text.start[0])) ||
           (text.length > 2 && text.start[0] == '\'' && text.start[2] == '\'');
}

static bool read_address_record(struct script *script, struct text line)
{
    struct text address;
    uint64_t hits;
    if (!take_address(&line, &address) || !take_run(&line, is_space, NULL) ||
        !text_take_decimal(&line, &hits) || !take_run(&line, is_space, NULL) ||
        !starts_like_percentage(line))
        return true;
    script->total += hits;
    size_t number;
    bool is_known = names_find(&script->addresses, address, &number);
    if (is_known) {
        add_hits(&script->symbols, number, hits);
        add_hits(&script->sources, number, hits);
    }
    if (script->verbose)
        fprintf(stderr, "%.*s has %" PRIu64 " hits%s\n", TEXT_ARGUMENTS(address), hits,
                is_known ? "" : ", but is not in the symbol file");
    return true;
}

static bool read_file(struct script *script, const char *path,
                      bool (*read_record)(struct script *script, struct text line),
                      struct error *error)
{
    struct input *input = input_open(path, error);
    bool done = input && input_peek(input, MAX_FILE_SIZE + 1, &script->rest, error);
    if (done && script->rest.length > MAX_FILE_SIZE)
        done = error_set(error, "%s: larger than the limit of %d MB", path, MAX_FILE_SIZE >> 20);
    for (struct text line; done && !script->gave_up && next_line(script, &line);)
        done = read_record(script, line) || error_no_memory(error);
    input_close(input);
    return done;
}

// The script leaves ties in Perl's hash order, which changes from run to run.
static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return a->hits != b->hits ? COMPARE(b->hits, a->hits) : strcmp(a->key.start, b->key.start);
}

static bool add_table(struct buffer *buffer, const struct script *script, struct table *table,
                      struct error *error)
{
    if (table->rows.count < 2)
        return true;
    buffer_printf(buffer, "\n\t%s\n\n", table->title);
    buffer_printf(buffer, "%30s  %15s  %8s\n", table->heading, "Hits", "%-age");
    buffer_printf(buffer, "%30s  %15s  %8s\n", table->rule, "====", "=====");
    array_sort(&table->rows, compare_rows);
    for (size_t i = 0; i < table->rows.count && !((double)i > script->last_row); i++) {
        const struct row *row = &table->rows.items[i];
        if (script->total == 0)
            return error_set(error, "%s: no hits were found", script->address_path);
        buffer_printf(buffer, "%30s  %15" PRIu64 "  %8.2f\n", row->key.start, row->hits,
                      100 * (double)row->hits / (double)script->total);
    }
    return true;
}

static bool report(struct script *script, struct error *error)
{
    if (!read_file(script, script->symbol_path, read_symbol_record, error) ||
        !read_file(script, script->address_path, read_address_record, error))
        return false;
    if (script->gave_up)
        return true;
    const char *inputs[] = {script->symbol_path, script->address_path, NULL};
    struct output output;
    bool done = console_open_output(&output, NULL, inputs, error) &&
                add_table(&output.buffer, script, &script->symbols, error) &&
                add_table(&output.buffer, script, &script->sources, error) &&
                output_commit(&output, error);
    console_close_output(&output);
    return done;
}

static void table_free(struct table *table)
{
    names_free(&table->keys);
    free(table->rows.items);
    map_free(&table->by_address);
}

static void add_help(struct buffer *buffer)
{
    buffer_add(buffer,
               "Usage: extract-samples.pl [-h] [-v] -symbol-file FILE -addr-file FILE\n"
               "                          [-num-routines N]\n\n"
               "Prints the hottest symbols and source lines of a DynamoRIO profile.\n"
               "'tracegloss top SYMBOLS ADDRESSES' reads the same files and loses no hits.\n\n"
               "  tracegloss compat extract-samples.pl -symbol-file p.sym -addr-file p.addr\n\n"
               "  -symbol-file FILE  the debugger's answers, from address_query.pl\n"
               "  -addr-file FILE    dumped-addresses, from extract-profile.pl\n"
               "  -num-routines N    show N + 1 rows in each table (default 10)\n"
               "  -v                 tell on standard error what is matched\n");
}

static int run(int argc, char **argv)
{
    struct script script = {
        .last_row = 10,
        .symbols = {"Hottest symbols", "Symbol name", "==========="},
        .sources = {"Hottest src lines", "Src line", "========="},
        .scratch.terminal = isatty(STDERR_FILENO),
    };
    struct error error;
    for (int i = 1; i < argc; i++) {
        struct text option = text_of(argv[i]);
        const char *value = text_is(option, "-v") || ++i == argc ? "" : argv[i];
        struct stat status;
        if (text_is(option, "-v")) {
            script.verbose = true;
        } else if (text_is(option, "-num-routines")) {
            script.last_row = perl_number(value);
        } else if (!text_is(option, "-symbol-file") && !text_is(option, "-addr-file")) {
            return console_print(add_help);
        } else if (stat(value, &status) != 0 || !S_ISREG(status.st_mode)) {
            error_format(&error, "No file %s", value);
            return console_fail(&error);
        } else {
            *(text_is(option, "-addr-file") ? &script.address_path : &script.symbol_path) = value;
        }
    }
    if (!script.symbol_path || !script.address_path)
        return console_print(add_help);

    bool done = report(&script, &error);
    names_free(&script.addresses);
    table_free(&script.symbols);
    table_free(&script.sources);
    buffer_free(&script.scratch);
    return done ? STATUS_DONE : console_fail(&error);
}

const struct old_tool extract_samples_pl_tool = {
    .name = "extract-samples.pl",
    .summary = "DynamoRIO's hottest symbols and source lines",
    .run = run,
};
