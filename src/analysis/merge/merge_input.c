#include "analysis/merge/merge_input.h"

#include "analysis/merge/profile_file.h"

#include <stdlib.h>

// A clock shows itself only by running, which it cannot in a single instruction.
static unsigned missing_clocks(const struct profile *profile)
{
    bool is_log = profile->content & CONTENT_CALLS;
    uint64_t calls = 0;
    for (size_t i = 0; is_log && i < profile->nodes.count; i++)
        calls += profile->nodes.items[i]->calls;
    bool has_run = calls > 0 || profile->total.instructions > 1;
    return has_run ? (CONTENT_CYCLES | CONTENT_TIME) & ~profile->content : 0;
}

static bool record_run(struct contribution *contribution, struct run *run,
                       const struct terms *terms, struct error *error)
{
    struct profile *profile = profile_of_run(run, terms->stacks, terms->needs, error);
    if (!profile)
        return false;
    const struct trace_facts *facts = trace_facts(run->trace);
    struct provenance *provenance = &contribution->ledger.provenance;
    *provenance = (struct provenance){
        .runs = 1,
        .name = run->program ? NULL : basename(facts->input->name),
        .formats = facts->format->name,
        .missing_clocks = missing_clocks(profile),
        .nests_traps = terms->stacks->nests_traps,
        .drops_tail_callers = terms->stacks->drops_tail_callers,
    };
    bool done = (ledger_list_images(&contribution->ledger, run->program, false) ||
                 error_no_memory(error)) &&
                ledger_capture(&contribution->ledger, profile, false, error);
    // The tree is most of the memory, and goes before the sum grows.
    contribution->code = profile->code;
    profile->code = NULL;
    profile_free(profile);
    return done;
}

static enum contribution_state read_trace(struct contribution *contribution, struct input *input,
                                          const struct terms *terms, struct error *error)
{
    struct trace_options options = terms->trace;
    if (options.program &&
        !(options.program = contribution->program = program_fork(options.program, error))) {
        input_close(input);
        return CONTRIBUTION_NONE;
    }
    struct run run;
    enum contribution_state state = CONTRIBUTION_NONE;
    if (run_open_input(&run, input, &options, terms->region, error) &&
        run_require(&run, terms->serves, error) && record_run(contribution, &run, terms, error))
        state = run_finish(&run, error) ? CONTRIBUTION_WHOLE : CONTRIBUTION_DAMAGED;
    contribution->found_nothing = run.found_nothing;
    run_close(&run);
    return state;
}

static void describe_builds(const struct provenance *provenance, bool with_paths,
                            struct buffer *buffer)
{
    for (size_t i = 0; i < provenance->images.count; i++) {
        const struct image_record *record = &provenance->images.items[i];
        buffer_add(buffer, i > 0 ? " and " : "");
        if (with_paths)
            buffer_printf(buffer, "%s with ", record->image.path);
        build_describe(&record->build, buffer);
    }
    buffer_add(buffer, provenance->images.count ? "" : "no ELF file");
}

static void swap_images(struct ledger *ledger, uint32_t a, uint32_t b)
{
    struct image_record *images = ledger->provenance.images.items, first = images[a];
    images[a] = images[b];
    images[b] = first;
    for (size_t i = 0; i < ledger->functions.count; i++) {
        uint32_t *image = &ledger->functions.items[i].image;
        *image = *image == a + 1 ? b + 1 : *image == b + 1 ? a + 1 : *image;
    }
}

// Puts the part's images in the order of those given. False if they are not the same.
static bool match_images(struct ledger *part, const struct provenance *given)
{
    const struct image_record *images = part->provenance.images.items;
    size_t count = given->images.count;
    if (part->provenance.images.count != count)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t k = i;
        while (k < count && !build_equals(&images[k].build, &given->images.items[i].build))
            k++;
        if (k == count)
            return false;
        if (k != i)
            swap_images(part, i, k);
    }
    return true;
}

static bool check_images(struct ledger *part, const char *name, const struct provenance *given,
                         struct error *error)
{
    if (given->images.count == 0 || match_images(part, given))
        return true;
    struct buffer both = {0};
    describe_builds(&part->provenance, true, &both);
    buffer_add(&both, ", not from ");
    describe_builds(given, true, &both);
    error_format(error, "%s: it is of another build: it was made from %.*s", name,
                 TEXT_ARGUMENTS(buffer_text(&both)));
    buffer_free(&both);
    return false;
}

static bool check_terms(const struct ledger *part, const char *name, const struct terms *terms,
                        struct error *error)
{
    const struct provenance *provenance = &part->provenance;
    const char *lacking = terms->stacks->nests_traps && !provenance->nests_traps ? "--nest-traps"
                          : terms->stacks->drops_tail_callers && !provenance->drops_tail_callers
                              ? "--drop-tail-callers"
                              : NULL;
    if (lacking)
        return error_set(error, "%s: it was exported without %s, which cannot be applied now", name,
                         lacking);
    return (part->content & terms->serves) ||
           error_set(error, "%s: this profile holds %s, which this command cannot use", name,
                     part_kind_name(part->content));
}

static bool holds_nothing(const struct ledger *part)
{
    for (size_t i = 0; i < part->nodes.count; i++) {
        if (part->nodes.items[i].calls > 0)
            return false;
    }
    return part->leaves.count == 0;
}

static enum contribution_state read_part(struct contribution *contribution, struct input *input,
                                         const struct terms *terms, const struct provenance *given,
                                         struct error *error)
{
    struct ledger *part = &contribution->ledger;
    const char *name = input_facts(input)->name;
    if (!part_read(part, input, error))
        return CONTRIBUTION_NONE;
    if (region_is_wanted(terms->region)) {
        error_format(error,
                     "%s: a pprof file has no order of execution, so --from, --to, --inside and "
                     "--hart do not apply; give them when exporting it",
                     name);
        return CONTRIBUTION_REFUSED;
    }
    if (!check_images(part, name, given, error) || !check_terms(part, name, terms, error))
        return CONTRIBUTION_NONE;
    contribution->found_nothing = holds_nothing(part);
    if (contribution->found_nothing)
        warner_send(&terms->trace.warner, "%s: the profile is empty; was its region never reached?",
                    name);
    return CONTRIBUTION_WHOLE;
}

enum contribution_state contribution_read(struct contribution *contribution, struct input *input,
                                          const struct terms *terms, const struct provenance *given,
                                          struct error *error)
{
    if (!input)
        return CONTRIBUTION_NONE;
    if (!part_is_pprof(input))
        return read_trace(contribution, input, terms, error);
    enum contribution_state state = read_part(contribution, input, terms, given, error);
    input_close(input);
    return state;
}

void contribution_free(struct contribution *contribution)
{
    ledger_free(&contribution->ledger);
    code_free(contribution->code);
    program_free(contribution->program);
}

void contribution_describe(const struct contribution *contribution, bool has_program,
                           struct buffer *buffer)
{
    const struct provenance *provenance = &contribution->ledger.provenance;
    buffer_add(buffer, part_kind_name(contribution->ledger.content));
    if (!has_program) {
        buffer_add(buffer, provenance->images.count ? " of the build with " : " with ");
        describe_builds(provenance, false, buffer);
    }
    buffer_add(buffer, provenance->nests_traps ? ", with --nest-traps" : "");
    buffer_add(buffer, provenance->drops_tail_callers ? ", with --drop-tail-callers" : "");
}
