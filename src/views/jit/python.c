#include "views/jit/python.h"

enum {
    TAB_WIDTH = 8,
    LONGEST_FUNCTION = 10000 // lines
};

static bool find_line(const struct jit_log *log, struct sources *sources, struct jit_name file,
                      int64_t number, struct jit_source_line *line, struct error *error)
{
    *line = (struct jit_source_line){.text = text_of("")};
    if (file.spoiled || file.text.length == 0 || number < 1)
        return true;
    const struct jit_source_line *embedded = jit_embedded_line(log, file.text, number);
    if (embedded) {
        *line = (struct jit_source_line){embedded->indent, text_trim(embedded->text)};
        return true;
    }
    const struct source *source = sources_get(sources, file.text.start, error);
    struct text text;
    if (source && source_line(source, (size_t)number, &text)) {
        for (size_t i = 0; i < text.length && is_blank(text.start[i]); i++)
            line->indent += text.start[i] == '\t' ? TAB_WIDTH : 1;
        line->text = text_trim(text);
    }
    return source != NULL;
}

bool jit_source_text(const struct jit_log *log, struct sources *sources,
                     const struct jit_position *position, struct text *text, struct error *error)
{
    struct jit_source_line line = {.text = text_of("")};
    bool done = !position || find_line(log, sources, position->file, position->line, &line, error);
    *text = line.text;
    return done;
}

static bool take_definition(struct text line, struct text *name)
{
    if (text_take(&line, "async"))
        text_take_blanks(&line);
    if (!text_take(&line, "def") || !text_take_blanks(&line) || !text_take_until(&line, '(', name))
        return false;
    *name = text_trim(*name);
    return true;
}

// Walks up through the lines that enclose the position's, as far as the first `def`.
static bool find_function(const struct jit_log *log, struct sources *sources,
                          const struct jit_position *position, struct text *name,
                          struct error *error)
{
    unsigned indent = UINT32_MAX;
    for (int64_t up = 0; up < position->line && up < LONGEST_FUNCTION; up++) {
        struct jit_source_line line;
        if (!find_line(log, sources, position->file, position->line - up, &line, error))
            return false;
        if (up == 0 && line.text.length == 0)
            break;
        // A bracket that closes a long list of parameters stands as far left as its `def`.
        if (line.text.length == 0 || strchr("#)", *line.text.start) || line.indent >= indent)
            continue;
        indent = line.indent;
        if (take_definition(line.text, name) || indent == 0)
            break;
    }
    return true;
}

bool jit_repair_from_source(struct jit_log *log, struct sources *sources, struct error *error)
{
    for (size_t i = 0; i < log->positions.count; i++) {
        struct jit_position *position = log->positions.items[i];
        struct text name = text_of("");
        if (position->scope.spoiled && !find_function(log, sources, position, &name, error))
            return false;
        size_t number;
        if (!jit_name_fits(position->scope, name))
            continue;
        if (!names_add(&log->strings, name, &number))
            return error_no_memory(error);
        position->scope = (struct jit_name){log->strings.list.items[number]};
    }
    return true;
}
