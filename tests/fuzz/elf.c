// The input is an ELF file, and every kind of question is asked of it.
#include "fuzz.h"

#include <sys/param.h>

enum {
    MAX_QUESTIONS = 256
};

struct examiner {
    struct program *program;
    size_t questions;
    size_t characters; // so that each string is read to its end
};

static void read_string(struct examiner *examiner, const char *string)
{
    examiner->characters += string ? strlen(string) : 0;
}

static void ask_for_code(struct examiner *examiner, uint64_t address)
{
    struct error error;
    struct location location;
    if (!program_locate(examiner->program, address, &location, &error) || location.depth == 0)
        abort();
    read_string(examiner, location.symbol);
    read_string(examiner, location.declared_path);
    for (size_t i = 0; i < location.depth; i++) {
        read_string(examiner, location.frames[i].function);
        read_string(examiner, location.frames[i].path);
    }
    struct text bytes = program_bytes(examiner->program, address);
    examiner->characters += bytes.length > 0 && text_end(bytes)[-1];
}

static void ask_for_data(struct examiner *examiner, uint64_t address)
{
    struct error error;
    struct variable variable;
    if (!program_variable_at(examiner->program, address, &variable, &error))
        abort();
    if (!variable.name)
        return;
    if (address - variable.field_start >= variable.field_size)
        abort();
    char name[128];
    snprintf(name, sizeof name, "%s%s[1]", variable.name, variable.field);
    if (program_variable_named(examiner->program, name, &variable, &error))
        read_string(examiner, variable.field);
}

static bool visit_symbol(void *context, const struct symbol *symbol)
{
    struct examiner *examiner = context;
    ask_for_code(examiner, symbol->start + symbol->size / 2);
    frame_list folded = {0};
    if (!program_folded_at(examiner->program, symbol->start, &folded))
        abort();
    for (size_t i = 0; i < folded.count; i++)
        read_string(examiner, folded.items[i].declared_path);
    free(folded.items);
    return ++examiner->questions % MAX_QUESTIONS != 0;
}

static bool visit_line(void *context, const struct line_span *span)
{
    struct examiner *examiner = context;
    if (span->end < span->start || span->line == 0)
        abort();
    read_string(examiner, span->path);
    ask_for_code(examiner, span->start);
    return ++examiner->questions % MAX_QUESTIONS != 0;
}

static void examine(struct examiner *examiner)
{
    struct error error;
    ask_for_code(examiner, 0);
    ask_for_code(examiner, program_image(examiner->program, 0)->entry);
    program_each_symbol(examiner->program, visit_symbol, examiner);
    program_each_line(examiner->program, visit_line, examiner, &error);
    // The variable that the test programs have.
    struct variable stats;
    if (program_variable_named(examiner->program, "stats", &stats, &error)) {
        for (uint64_t offset = 0; offset < MIN(stats.size, 128); offset += 4)
            ask_for_data(examiner, stats.start + offset);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct memory_file file = memory_file_of((struct text){(const char *)data, size});
    struct error error;
    // As the commands set them, or as the library does.
    bool is_command = size % 2 == 0;
    struct program_options options = {.qualifies_names = is_command,
                                      .splits_overlays = is_command,
                                      .names_labels = is_command,
                                      .path_form = is_command ? PATHS_TIDIED : PATHS_AS_RECORDED};
    struct examiner examiner = {program_create(&options, &error)};
    if (program_add_image(examiner.program, file.path, NULL, &error))
        examine(&examiner);
    program_free(examiner.program);
    close(file.descriptor);
    return 0;
}
