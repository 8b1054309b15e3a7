#include "program/labels.h"

#include <ctype.h>
#include <stdlib.h>

// The forms of a label, in the order in which they are tried.
enum form {
    FORM_SHORT,
    FORM_PARAMETERS,
    FORM_TEMPLATES,
    FORM_TEMPLATES_AND_PARAMETERS,
    FORM_INNER_TEMPLATES,
    FORM_FILE,
    FORM_FOLDER,
    FORM_LINE,
    FORM_IMAGE,
    FORM_COUNT
};

enum {
    LONGEST_ADDITION = 60, // characters; one word or a number is easier to read than more
    MOST_WORDS = 128,      // of a name, that are tried
};

struct labelled {
    const char *name, *label;
    size_t short_text; // a number in `texts`
    bool has_claimed;  // its longer forms
    bool has_claimed_words;
};

struct label_use {
    size_t claimant; // the first function that this text fits, plus one
    size_t numbered; // how many labels have been made of it and a number
    bool is_shared;  // it fits another function too
};

static const char *last_folders(const char *path, int folders)
{
    const char *start = path + strlen(path);
    while (start > path && (start[-1] != '/' || folders-- > 0))
        start--;
    return start;
}

static void add_origin(struct buffer *buffer, struct label_origin origin, enum form form)
{
    if (form == FORM_IMAGE && origin.image)
        buffer_printf(buffer, " (%s)", last_folders(origin.image->path, 0));
    else if (form == FORM_LINE && origin.path && origin.line)
        buffer_printf(buffer, " (%s:%u)", last_folders(origin.path, 0), origin.line);
    else if (form < FORM_LINE && origin.path)
        buffer_printf(buffer, " (%s)", last_folders(origin.path, form == FORM_FOLDER));
}

static bool intern_scratch(struct labels *labels, size_t *text)
{
    return !labels->scratch.failed && array_reserve(&labels->uses, 1) &&
           names_add(&labels->texts, buffer_text(&labels->scratch), text) &&
           (*text < labels->uses.count || array_push(&labels->uses, (struct label_use){0}));
}

// Notes that the text in `scratch` fits the function.
static bool claim_scratch(struct labels *labels, size_t number, size_t *text)
{
    if (!intern_scratch(labels, text))
        return false;
    struct label_use *use = &labels->uses.items[*text];
    use->claimant = use->claimant ? use->claimant : number + 1;
    use->is_shared |= use->claimant != number + 1;
    return true;
}

// Finds the text of one form, and notes that it fits the function.
static bool claim(struct labels *labels, size_t number, enum form form, size_t *text)
{
    static const struct name_detail details[FORM_COUNT] = {
        [FORM_PARAMETERS] = {0, true},
        [FORM_TEMPLATES] = {1, false},
        [FORM_TEMPLATES_AND_PARAMETERS] = {1, true},
        [FORM_INNER_TEMPLATES] = {2, true},
    };
    const char *name = labels->functions.items[number].name;
    labels->scratch.length = 0;
    if (labels->shortens)
        name_add_shortened(&labels->scratch, name, details[form]);
    else
        buffer_add(&labels->scratch, name);
    if (form >= FORM_FILE && labels->origin_of)
        add_origin(&labels->scratch, labels->origin_of(labels->context, number), form);
    return claim_scratch(labels, number, text);
}

bool labels_add(struct labels *labels, const char *name)
{
    size_t number = labels->functions.count;
    if (!array_push(&labels->functions, (struct labelled){.name = name}))
        return false;
    bool done = claim(labels, number, FORM_SHORT, &labels->functions.items[number].short_text);
    labels->functions.count -= !done;
    return done;
}

// The longer forms cost a look-up in the debug info, so they wait until one is needed.
static bool claim_for_namesakes(struct labels *labels, size_t short_text)
{
    for (size_t i = labels->uses.items[short_text].claimant - 1; i < labels->functions.count; i++) {
        struct labelled *function = &labels->functions.items[i];
        if (function->short_text != short_text || function->has_claimed)
            continue;
        function->has_claimed = true;
        for (size_t form = FORM_SHORT + 1, text; form < FORM_COUNT; form++) {
            if (!claim(labels, i, form, &text))
                return false;
        }
    }
    return true;
}

// Claims "f<...true...>" for each word from the first template argument on, but not for a scope.
// `own` is the first such label that fits no other function so far, or NULL.
static bool claim_words(struct labels *labels, size_t number, const char **own)
{
    const struct labelled *function = &labels->functions.items[number];
    const char *at = labels->shortens ? strchr(function->name, '<') : NULL;
    *own = NULL;
    for (size_t words = 0, text; at && *at && words < MOST_WORDS;) {
        const char *start = at;
        while (isalnum((unsigned char)*at) || *at == '_')
            at++;
        if (at == start || at - start > LONGEST_ADDITION || *at == ':') {
            at += at == start;
            continue;
        }
        words++;
        labels->scratch.length = 0;
        buffer_printf(&labels->scratch, "%s<...%.*s...>",
                      labels->texts.list.items[function->short_text].start, (int)(at - start),
                      start);
        if (!claim_scratch(labels, number, &text))
            return false;
        if (!*own && !labels->uses.items[text].is_shared)
            *own = labels->texts.list.items[text].start;
    }
    return true;
}

static bool find_own_word(struct labels *labels, size_t number, const char **label)
{
    struct labelled *all = labels->functions.items;
    size_t short_text = all[number].short_text;
    size_t first = all[number].has_claimed_words ? labels->functions.count
                                                 : labels->uses.items[short_text].claimant - 1;
    for (size_t i = first; i < labels->functions.count; i++) {
        if (all[i].short_text != short_text || all[i].has_claimed_words)
            continue;
        all[i].has_claimed_words = true;
        if (!claim_words(labels, i, label))
            return false;
    }
    return claim_words(labels, number, label);
}

static const char *choose(struct labels *labels, size_t number)
{
    const struct labelled *function = &labels->functions.items[number];
    struct text shortest = labels->texts.list.items[function->short_text];
    if (!labels->uses.items[function->short_text].is_shared)
        return shortest.start;
    if (!function->has_claimed && !claim_for_namesakes(labels, function->short_text))
        return NULL;
    size_t text;
    for (size_t form = FORM_SHORT + 1; form < FORM_COUNT; form++) {
        if (!claim(labels, number, form, &text))
            return NULL;
        struct text label = labels->texts.list.items[text];
        if (!labels->uses.items[text].is_shared &&
            label.length <= shortest.length + LONGEST_ADDITION)
            return label.start;
    }
    const char *worded;
    if (!find_own_word(labels, number, &worded))
        return NULL;
    if (worded)
        return worded;
    labels->scratch.length = 0;
    buffer_printf(&labels->scratch, "%s #%zu", shortest.start,
                  ++labels->uses.items[function->short_text].numbered);
    return intern_scratch(labels, &text) ? labels->texts.list.items[text].start : NULL;
}

const char *labels_get(struct labels *labels, size_t number)
{
    struct labelled *function = &labels->functions.items[number];
    if (!function->label)
        function->label = choose(labels, number);
    return function->label ? function->label : function->name;
}

void labels_free(struct labels *labels)
{
    free(labels->functions.items);
    names_free(&labels->texts);
    free(labels->uses.items);
    buffer_free(&labels->scratch);
}
