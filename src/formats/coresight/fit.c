#include "formats/coresight/fit.h"

#include <sys/param.h>

enum {
    // The first trial stops at one of these, and the others read as far.
    SAMPLE_INSTRUCTIONS = 100000,
    SAMPLE_CONTRADICTIONS = 8,
    SAMPLE_BYTES = 256 << 10,
    MAX_WALKED = 20 * SAMPLE_INSTRUCTIONS,
    CONVINCING_INSTRUCTIONS = 1000,
};

// A bit that changes how packets are read.
struct toggle {
    enum etm_register in;
    uint8_t bit;
};

static const struct toggles {
    size_t count;
    struct toggle items[5];
} toggles_of[] = {
    // The encoding of branch addresses; cycle counts; the size of context IDs.
    [ETM_V3] = {4, {{ETM_ETMIDR, 20}, {ETM_CONFIG, 12}, {ETM_CONFIG, 14}, {ETM_CONFIG, 15}}},
    // The return stack; cycle counts; the size of context IDs; whether barriers count as branches.
    [ETM_PTM] = {5,
                 {{ETM_CONFIG, 29},
                  {ETM_CONFIG, 12},
                  {ETM_CONFIG, 14},
                  {ETM_CONFIG, 15},
                  {ETM_ETMCCER, 24}}},
    // The return stack; whether counts of cycles also commit.
    [ETM_V4] = {2, {{ETM_CONFIG, 12}, {ETM_TRCIDR0, 29}}},
    [ETM_ETE] = {2, {{ETM_CONFIG, 12}, {ETM_TRCIDR0, 29}}},
};

struct search {
    const struct etm_question *question;
    struct etm_fit *fit;
    struct text sample;
    struct error *error;
    bool is_cortex_m, knows_profile;
};

// With `cuts_sample`, the sample ends where enough has been read.
static bool run_trial(struct search *search, struct etm_trial *trial, bool cuts_sample,
                      struct map *targets)
{
    struct etm_stream stream = {.is_whole = true};
    struct etm_flow *flow = &stream.flow;
    buffer_add_text(&stream.bytes, search->sample);
    bool is_open = etm_stream_open(&stream, &trial->unit, search->question->code, search->error);
    flow->max_walked = MAX_WALKED;
    flow->targets = targets;
    while (is_open && flow->counts.walked <= MAX_WALKED && etm_stream_advance(&stream)) {
        etm_flow_forget(flow, etm_stream_ready(&stream));
        if (cuts_sample && (flow->counts.walked >= SAMPLE_INSTRUCTIONS ||
                            flow->counts.contradictions >= SAMPLE_CONTRADICTIONS ||
                            stream.position - stream.first_sync >= SAMPLE_BYTES))
            search->sample.length = stream.bytes.length = MIN(stream.bytes.length, stream.position);
    }
    trial->counts = flow->counts;
    bool has_no_memory = flow->out_of_memory || stream.bytes.failed;
    etm_stream_close(&stream);
    return is_open && (!has_no_memory || error_no_memory(search->error));
}

static bool is_better(const struct etm_counts *a, const struct etm_counts *b)
{
    if (!etm_counts_hold(a))
        return false;
    if (a->instructions != b->instructions)
        return a->instructions > b->instructions && a->contradictions <= 2 * b->contradictions;
    return a->contradictions < b->contradictions && a->outside > 0 && a->outside >= b->outside;
}

// One damaged byte may happen to read well with other settings, which is too little to doubt
// registers that were read from the chip.
static bool is_clearly_better(const struct etm_counts *a, const struct etm_counts *b,
                              bool is_from_chip)
{
    return is_better(a, b) &&
           (a->instructions > b->instructions + b->instructions / 4 ||
            (a->contradictions == 0 && !(is_from_chip && b->contradictions == 1)) ||
            2 * a->contradictions + 2 < b->contradictions);
}

static bool suits(const struct search *search, const struct etm_unit *core)
{
    bool is_64_bit = search->question->code->walker.isa == ISA_AARCH64;
    return etm_is_v4(core) == search->question->is_v4 && !(is_64_bit && core->is_armv7) &&
           core->is_cortex_m == search->is_cortex_m;
}

static bool consider(struct search *search, struct etm_unit unit)
{
    const struct etm_question *question = search->question;
    struct etm_fit *fit = search->fit;
    struct etm_trial trial = {unit};
    if (!run_trial(search, &trial, false, NULL))
        return !search->error->is_no_memory; // the library does not take these settings
    if (!question->stated && etm_settings_allow(question->settings, &unit)) {
        if (is_better(&trial.counts, &fit->chosen.counts))
            fit->chosen = trial;
    } else if (!fit->has_better || is_better(&trial.counts, &fit->better.counts)) {
        fit->better = trial;
        fit->has_better = true;
    }
    return true;
}

// The unit with its toggles in each position, those with the fewest changes first.
static bool consider_variants(struct search *search, const struct etm_unit *unit)
{
    const struct toggles *toggles = &toggles_of[unit->protocol];
    size_t count = toggles->count;
    for (size_t changes = 0; changes <= count; changes++) {
        for (unsigned set = 0; set < 1U << count; set++) {
            struct etm_unit variant = *unit;
            for (size_t i = 0; i < count; i++)
                variant.registers[toggles->items[i].in] ^= (set >> i & 1) << toggles->items[i].bit;
            if ((size_t)__builtin_popcount(set) == changes && !consider(search, variant))
                return false;
        }
    }
    return true;
}

static bool consider_cores(struct search *search, const struct etm_unit *first)
{
    for (const struct etm_unit *core = etm_cores; core->core; core++) {
        if (!suits(search, core))
            continue;
        struct etm_unit given = etm_settings_apply(search->question->settings, *core);
        bool is_changed = memcmp(given.registers, core->registers, sizeof given.registers) != 0;
        if ((core->core != first->core && !consider_variants(search, &given)) ||
            (is_changed && !consider_variants(search, core)))
            return false;
    }
    return true;
}

static struct etm_unit first_guess(const struct search *search)
{
    const struct etm_question *question = search->question;
    if (question->stated)
        return *question->stated;
    const struct etm_unit *core = question->settings->core;
    for (const struct etm_unit *each = etm_cores; !core && each->core; each++)
        core = suits(search, each) ? each : NULL;
    return etm_settings_apply(question->settings, core ? *core : etm_cores[0]);
}

// Another profile reads the same packets, but has other numbers for its exceptions.
static bool has_wrong_profile(const struct search *search, const struct etm_unit *unit)
{
    return search->knows_profile && unit->is_cortex_m != search->is_cortex_m;
}

static struct search search_for(const struct etm_question *question, struct etm_fit *fit,
                                struct error *error)
{
    struct search search = {question, fit, question->sample, error};
    search.is_cortex_m = etm_memory_is_cortex_m(&question->code->memory, &search.knows_profile);
    const struct etm_unit *said = question->stated ? question->stated : question->settings->core;
    if (said && !search.knows_profile)
        search.is_cortex_m = said->is_cortex_m;
    return search;
}

bool etm_fit_find(const struct etm_question *question, struct etm_fit *fit, struct error *error)
{
    struct search search = search_for(question, fit, error);
    struct etm_unit first = first_guess(&search);
    *fit = (struct etm_fit){{first}};
    if (!run_trial(&search, &fit->chosen, !question->seeks_cure, NULL))
        return false;
    struct etm_counts *counts = &fit->chosen.counts;
    bool is_misfit = has_wrong_profile(&search, &first);
    bool is_doubtful = is_misfit || counts->contradictions > 0 ||
                       counts->instructions + counts->outside < CONVINCING_INSTRUCTIONS;
    // Without the return stack, a decoder loses instructions and sees no contradiction.
    struct etm_unit other = first;
    other.registers[ETM_CONFIG] |= etm_return_stack_bit(first.protocol);
    if (!is_doubtful && other.registers[ETM_CONFIG] != first.registers[ETM_CONFIG] &&
        !consider(&search, other))
        return false;
    if (is_doubtful &&
        ((!is_misfit && !consider_variants(&search, &first)) || !consider_cores(&search, &first)))
        return false;
    const struct etm_counts *better = &fit->better.counts;
    bool is_cure = question->seeks_cure && better->contradictions == 0 && is_better(better, counts);
    fit->has_better &= is_misfit ? etm_counts_hold(better)
                                 : is_cure || is_clearly_better(better, counts, question->stated);
    return true;
}

bool etm_fit_list_targets(const struct etm_question *question, struct map *targets,
                          struct error *error)
{
    struct etm_fit fit;
    struct search search = search_for(question, &fit, error);
    return etm_fit_find(question, &fit, error) && run_trial(&search, &fit.chosen, false, targets);
}
