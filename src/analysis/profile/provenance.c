#include "analysis/profile/provenance.h"

#include <inttypes.h>
#include <stdlib.h>

const char *provenance_keep(struct provenance *provenance, struct text string)
{
    size_t number;
    return names_add(&provenance->strings, string, &number)
               ? provenance->strings.list.items[number].start
               : NULL;
}

bool provenance_list_images(struct provenance *provenance, const struct program *program)
{
    for (size_t i = 0; program && i < program_image_count(program); i++) {
        if (!array_push(&provenance->images, (struct image_record){*program_image(program, i)}))
            return false;
    }
    return true;
}

void provenance_identify_builds(struct provenance *provenance, size_t first)
{
    for (size_t i = first; i < provenance->images.count; i++)
        provenance->images.items[i].build = build_of(&provenance->images.items[i].image);
}

static void add_option(struct buffer *buffer, const char *separator, const char *name,
                       const char *value)
{
    if (value)
        buffer_printf(buffer, "%s--%s%s%s", buffer->length ? separator : "", name,
                      *value ? " " : "", value);
}

// Empties the buffer. `kept` stays NULL if it held nothing.
static bool keep_words(struct provenance *provenance, struct buffer *words, const char **kept)
{
    bool done = !words->failed &&
                (words->length == 0 || (*kept = provenance_keep(provenance, buffer_text(words))));
    buffer_free(words);
    *words = (struct buffer){0};
    return done;
}

bool provenance_note_options(struct provenance *provenance, const struct run_options *options)
{
    const struct region_options *region = &options->region;
    const struct stacks_options *stacks = &options->stacks;
    provenance->nests_traps = stacks->nests_traps;
    provenance->drops_tail_callers = stacks->drops_tail_callers;
    struct buffer words = {0};
    add_option(&words, " ", "from", region->from);
    add_option(&words, " ", "to", region->to);
    add_option(&words, " ", "repeat", region->repeat ? "" : NULL);
    add_option(&words, " ", "inside", region->inside);
    add_option(&words, " ", "hart", region->hart);
    add_option(&words, " ", "task", region->task);
    add_option(&words, " ", "section", region->section);
    add_option(&words, " ", "marker", region->marker);
    if (!keep_words(provenance, &words, &provenance->region))
        return false;
    add_option(&words, ", ", "task-variable", stacks->task_variable);
    for (size_t i = 0; i < stacks->vector_count; i++)
        add_option(&words, ", ", "trap-vector", stacks->vectors[i]);
    return keep_words(provenance, &words, &provenance->stack_hints);
}

void provenance_describe_region(const struct provenance *provenance, struct buffer *buffer)
{
    buffer_add(buffer, provenance->region ? "the region " : "the whole run");
    buffer_add(buffer, provenance->region ? provenance->region : "");
}

bool provenance_describe_losses(const struct provenance *provenance, struct buffer *buffer)
{
    uint64_t missing = provenance->missing_files, cut = provenance->cut_runs;
    if (missing)
        buffer_printf(buffer, "%" PRIu64 " file%s left out", missing,
                      missing == 1 ? " was" : "s were");
    if (cut)
        buffer_printf(buffer, "%s%" PRIu64 " trace%s cut short", missing ? ", " : "", cut,
                      cut == 1 ? " was" : "s were");
    return missing || cut;
}

void provenance_add_title(const struct provenance *provenance, struct buffer *buffer)
{
    if (provenance->images.count > 0)
        buffer_add(buffer, basename(provenance->images.items[0].image.path));
    else if (provenance->name)
        buffer_add(buffer, provenance->name);
    else
        buffer_printf(buffer, "%" PRIu64 " traces", provenance->runs);
}

enum lack {
    LACKS_NOTHING,
    LACKS_LIBRARY, // that a trace has named
    LACKS_PROGRAM,
};

// The worst that `provenance` lacks of the builds in `of`. A profile file has only the paths to
// tell libraries by.
static enum lack find_lack(const struct provenance *provenance, const struct provenance *of)
{
    const struct image_record *images = provenance->images.items;
    enum lack lack = LACKS_NOTHING;
    for (size_t i = 0; i < of->images.count; i++) {
        const struct image_record *wanted = &of->images.items[i];
        size_t at = 0;
        while (at < provenance->images.count && !build_equals(&images[at].build, &wanted->build))
            at++;
        if (at < provenance->images.count)
            continue;
        if (provenance_requires_image(of, i) || !strstr(basename(wanted->image.path), ".so"))
            return LACKS_PROGRAM;
        lack = LACKS_LIBRARY;
    }
    return lack;
}

bool provenance_shares_build(const struct provenance *a, const struct provenance *b)
{
    enum lack of_a = find_lack(a, b), of_b = find_lack(b, a);
    return of_a != LACKS_PROGRAM && of_b != LACKS_PROGRAM &&
           (of_a == LACKS_NOTHING || of_b == LACKS_NOTHING);
}

void provenance_free(struct provenance *provenance)
{
    free(provenance->images.items);
    names_free(&provenance->strings);
    arena_free(&provenance->storage);
    *provenance = (struct provenance){0};
}
