// Tells whether a run has ended before the place at which an older one did.
//
// A trace that stops at the end of a line shows no damage. But functions that are called once in a
// run, such as `main`, `run_tests` or `exit`, are milestones, and a run must pass the same ones.
// Where two runs that never end are stopped, only functions that are called often differ.
#include "analysis/profile/compare.h"

#include <inttypes.h>
#include <stdlib.h>

struct milestone {
    const char *name;
    struct progress_at {
        uint64_t calls;
        uint64_t unfinished; // on the stack at the end
        uint64_t exits;      // the last instruction was a system call in it
    } sides[SIDES];
};

struct milestones {
    struct names names;
    ARRAY(struct milestone) list; // in the same order
};

static struct progress_at *progress_at(struct milestones *milestones, int side, const char *name)
{
    size_t number;
    if (!names_add(&milestones->names, text_of(name), &number) ||
        (number == milestones->list.count &&
         !array_push(&milestones->list, (struct milestone){name})))
        return NULL;
    return &milestones->list.items[number].sides[side];
}

// The keys of both tables begin with the function.
static bool note_table(struct milestones *milestones, int side, const struct profile *profile,
                       enum profile_table table)
{
    const struct tallies *tallies = profile_table(profile, table);
    for (size_t i = 0; i < tallies->count; i++) {
        const struct tally *tally = &tallies->items[i];
        const struct function *function = profile_function(profile, tally->key.parts[0]);
        if (!function->symbol || function->is_stub)
            continue;
        struct progress_at *at = progress_at(milestones, side, function->name);
        if (!at)
            return false;
        *(table == TABLE_OF_CALLS            ? &at->calls
          : tally->key.parts[ENDING_IS_EXIT] ? &at->exits
                                             : &at->unfinished) += tally->count;
    }
    return true;
}

// What is true of all milestones together.
struct endings {
    uint64_t runs[SIDES], exits[SIDES];
    bool ends_elsewhere; // the new run ends in a function that the old one does not
    bool are_known;
};

static bool is_not_named(void *name, const struct symbol *symbol)
{
    if (strcmp(symbol->name, *(const char **)name) != 0)
        return true;
    *(const char **)name = NULL;
    return false;
}

// Else it may have been inlined or renamed, and then its absence from a run means nothing.
static bool is_in_program(const struct profile *profile, const char *name)
{
    if (profile->code->program)
        program_each_symbol(profile->code->program, is_not_named, &name);
    return name == NULL;
}

static bool was_missed(const struct milestone *milestone, const struct endings *endings,
                       const struct profile *new, struct error *shortfall)
{
    const struct progress_at *before = &milestone->sides[OLD], *after = &milestone->sides[NEW];
    if (before->calls != endings->runs[OLD])
        return false;
    bool is_main = strcmp(milestone->name, "main") == 0;
    bool is_last = endings->are_known && before->unfinished > 0;
    if (endings->are_known && before->unfinished == 0 && after->unfinished > 0)
        error_format(shortfall, "'%s' returned in the old run, and not in the new",
                     milestone->name);
    else if (after->calls < endings->runs[NEW] && after->unfinished < endings->runs[NEW] &&
             (is_main ||
              (is_last && (endings->ends_elsewhere || is_in_program(new, milestone->name)))))
        error_format(shortfall, "the old run reached '%s', and the new one did not",
                     milestone->name);
    return *shortfall->message;
}

static void check_milestones(const struct milestones *milestones, const struct profile *old,
                             const struct profile *new, struct error *shortfall)
{
    struct endings endings = {{old->provenance.runs, new->provenance.runs},
                              .are_known = !old->provenance.has_unknown_part &&
                                           !new->provenance.has_unknown_part};
    const struct milestone *first = milestones->list.items, *end = first + milestones->list.count;
    for (const struct milestone *each = first; each < end; each++) {
        endings.ends_elsewhere |= each->sides[NEW].unfinished && !each->sides[OLD].unfinished;
        endings.exits[OLD] += each->sides[OLD].exits;
        endings.exits[NEW] += each->sides[NEW].exits;
    }
    for (const struct milestone *each = first; each < end; each++) {
        if (was_missed(each, &endings, new, shortfall))
            return;
    }
    // Some formats leave out the last system call.
    if (endings.are_known && endings.exits[OLD] >= endings.runs[OLD] &&
        endings.exits[NEW] < endings.runs[NEW] &&
        strcmp(old->provenance.formats, new->provenance.formats) == 0)
        error_format(shortfall, "the old run ended with a system call, and the new one did not");
}

bool profiles_find_shortfall(const struct profile *old, const struct profile *new,
                             struct error *shortfall, struct error *error)
{
    struct buffer losses = {0};
    if (provenance_describe_losses(&new->provenance, &losses))
        error_format(shortfall, "%.*s", TEXT_ARGUMENTS(buffer_text(&losses)));
    else if (new->provenance.gaps > old->provenance.gaps)
        error_format(shortfall, "it has gaps: %" PRIu64 ", and the old run %" PRIu64,
                     new->provenance.gaps, old->provenance.gaps);
    bool done = !losses.failed;
    buffer_free(&losses);
    if (*shortfall->message || ((old->content | new->content) & CONTENT_SAMPLES))
        return done || error_no_memory(error);

    struct milestones milestones = {0};
    for (int side = OLD; done && side < SIDES; side++)
        done = note_table(&milestones, side, side == OLD ? old : new, TABLE_OF_CALLS) &&
               note_table(&milestones, side, side == OLD ? old : new, TABLE_OF_ENDINGS);
    if (done && milestones.list.count > 0)
        check_milestones(&milestones, old, new, shortfall);
    names_free(&milestones.names);
    free(milestones.list.items);
    return done || error_no_memory(error);
}
