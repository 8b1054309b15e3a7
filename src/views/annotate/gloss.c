#include "views/annotate/gloss.h"

#include <stdlib.h>

static struct text or_unknown(const char *name)
{
    return text_of(name ? name : "??");
}

static void write_note(struct buffer *note, const struct gloss *gloss)
{
    for (size_t i = 0; i < gloss->depth; i++) {
        const struct frame *frame = &gloss->frames[i];
        buffer_add(note, i == 0 ? "#; " : "#;  in ");
        buffer_add_styled(note, STYLE_FUNCTION, or_unknown(frame->function));
        buffer_add(note, " (");
        buffer_style(note, STYLE_PLACE);
        buffer_add_untrusted(note, or_unknown(frame->path ? basename(frame->path) : NULL));
        buffer_printf(note, ":%u", frame->line);
        buffer_style(note, STYLE_PLAIN);
        buffer_add(note, ")\n");
    }
    if (gloss->has_text) {
        buffer_add(note, "#;  ");
        buffer_add_styled(note, STYLE_SOURCE, gloss->text);
        buffer_add_char(note, '\n');
    }
}

// Functions of one full name need no telling apart, as each note has a position. NULL when memory
// runs out.
static const char *label_of(struct glosses *glosses, const char *symbol)
{
    const char *name = program_display_name(glosses->program, symbol);
    size_t number;
    if (!(glosses->labels.shortens = program_shortens_names(glosses->program)))
        return name;
    if (!names_add(&glosses->functions, text_of(name), &number) ||
        (number == glosses->labels.functions.count && !labels_add(&glosses->labels, name)))
        return NULL;
    return labels_get(&glosses->labels, number);
}

static bool name_as_stated(struct glosses *glosses, uint64_t pc, struct gloss *gloss,
                           struct error *error)
{
    if (!glosses->stated || glosses->stated->by_pc.count == 0)
        return error_set(error, "annotate needs the program's ELF file, and none of the files "
                                "given is one");
    const struct code_name *name = code_names_find(glosses->stated, pc);
    struct frame frame = {.function =
                              name ? demangler_apply(&glosses->demangler, name->symbol) : NULL};
    gloss->depth = 1;
    gloss->frames = arena_copy(&glosses->storage, &frame, sizeof frame);
    return (gloss->frames && !glosses->demangler.out_of_memory) || error_no_memory(error);
}

static bool locate(struct glosses *glosses, uint64_t pc, struct gloss *gloss, struct error *error)
{
    if (!glosses->program)
        return name_as_stated(glosses, pc, gloss, error);
    struct location location;
    if (!program_locate(glosses->program, pc, &location, error))
        return false;
    gloss->depth = location.depth;
    gloss->frames =
        arena_copy(&glosses->storage, location.frames, location.depth * sizeof *gloss->frames);
    if (!gloss->frames)
        return error_no_memory(error);
    if (location.symbol)
        gloss->frames[gloss->depth - 1].function = location.symbol;
    for (struct frame *frame = gloss->frames; frame < gloss->frames + gloss->depth; frame++) {
        if (frame->function && !(frame->function = label_of(glosses, frame->function)))
            return error_no_memory(error);
    }
    return true;
}

static bool find_text(struct glosses *glosses, struct gloss *gloss, struct error *error)
{
    if (!gloss->frames[0].path)
        return true;
    const struct source *source = sources_get(glosses->sources, gloss->frames[0].path, error);
    if (!source)
        return false;
    gloss->has_text = source_line(source, gloss->frames[0].line, &gloss->text);
    gloss->text = text_trim(gloss->text);
    return glosses->review(glosses->context, gloss, error);
}

const struct gloss *glosses_add(struct glosses *glosses, uint64_t pc, struct error *error)
{
    struct gloss gloss = {0};
    if (!locate(glosses, pc, &gloss, error) || !find_text(glosses, &gloss, error))
        return NULL;
    glosses->draft.length = 0;
    write_note(&glosses->draft, &gloss);
    size_t number;
    if (!glosses->draft.failed &&
        names_add(&glosses->notes, buffer_text(&glosses->draft), &number)) {
        gloss.note = glosses->notes.list.items[number];
        struct gloss *kept = arena_copy(&glosses->storage, &gloss, sizeof gloss);
        if (kept && map_put_pointer(&glosses->by_pc, pc, kept))
            return kept;
    }
    error_no_memory(error);
    return NULL;
}

void glosses_free(struct glosses *glosses)
{
    map_free(&glosses->by_pc);
    demangler_free(&glosses->demangler);
    names_free(&glosses->notes);
    names_free(&glosses->functions);
    labels_free(&glosses->labels);
    arena_free(&glosses->storage);
    buffer_free(&glosses->draft);
}
