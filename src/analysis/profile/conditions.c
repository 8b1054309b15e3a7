#include "analysis/profile/conditions.h"

#include "isa/accesses.h"

#include <stdlib.h>
#include <sys/param.h>

static bool has_conditions(const struct profile *profile)
{
    const struct isa_accesses *accesses = isa_info(profile->code->isa)->accesses;
    return accesses && accesses->is_skipped;
}

bool conditions_note_failure(struct profile *profile, const struct site *site)
{
    uint32_t number = profile_use_site(profile, site);
    return number && tallies_add(&profile->data.tables[TABLE_OF_CONDITIONS],
                                 &(struct tally){{{number}}, .count = 1});
}

bool conditions_finish(struct profile *profile, const struct trace_facts *facts)
{
    struct tallies *conditions = &profile->data.tables[TABLE_OF_CONDITIONS];
    // A log of blocks has the flags in its dumps, and so for each instruction only in single steps,
    // which also give the accesses. Any other trace that marks one failure marks them all.
    bool dumps_blocks = facts->habits.smallest_dump > 0 && (facts->supplies & CONTENT_RANGES);
    bool marks_all = dumps_blocks ? (facts->supplies & CONTENT_MEMORY) != 0 : conditions->count > 0;
    if (!marks_all || !has_conditions(profile)) {
        tallies_free(conditions);
        *conditions = (struct tallies){0};
        return true;
    }
    const struct tallies *addresses = profile_table(profile, TABLE_OF_ADDRESSES);
    for (size_t i = 0; i < addresses->count; i++) {
        const struct tally *address = &addresses->items[i];
        struct tally told = {{{address->key.parts[ADDRESS_SITE]}}, {address->cost.instructions}};
        if (!tallies_add(conditions, &told))
            return false;
    }
    return true;
}

// Every condition fails with no flag set, or with just one.
static bool has_own_condition(const struct code *code, uint64_t pc)
{
    struct text bytes = program_bytes(code->program, pc);
    struct cursor cursor = cursor_over(bytes.start, bytes.length, false);
    uint32_t opcode = (uint32_t)cursor_unsigned(&cursor, 4);
    for (uint64_t flag = UINT64_C(1) << 32; flag > 0 && !cursor.failed; flag >>= 1) {
        if (isa_info(code->isa)->accesses->is_skipped(opcode, false, (uint32_t)flag))
            return true;
    }
    return false;
}

// `told` may be NULL.
static struct site_effect effect_of(const struct site_sum *sum, struct instruction instruction,
                                    const struct tally *told)
{
    // Where the run went on shows what a jump, call or return did.
    if (instruction.kind != INSTRUCTION_PLAIN && instruction.kind != INSTRUCTION_SYSTEM_CALL)
        return (struct site_effect){sum->taken};
    uint64_t runs = told ? told->cost.instructions : 0, failures = told ? told->count : 0;
    return (struct site_effect){runs - MIN(failures, runs), runs < sum->cost.instructions};
}

static void apply_conditions(const struct profile *profile, const site_sums *sums,
                             const struct map *told, struct site_effect *effects)
{
    const struct code *code = profile->code;
    uint64_t next_pc = 0;
    unsigned guards = 0; // instructions left of an IT block
    bool is_first = false;
    for (size_t i = 0; i < sums->count; i++) {
        uint64_t pc = sums->items[i].site->pc;
        bool is_thumb = program_is_thumb(code->program, pc);
        struct instruction instruction = code_peek(code, pc, is_thumb);
        bool is_guarded = guards > 0 && pc == next_pc;
        if (is_guarded || (!is_thumb && has_own_condition(code, pc)))
            effects[i] = effect_of(&sums->items[i], instruction,
                                   map_get_pointer(told, sums->items[i].site->index));
        // Compilers give an IT the line of the first instruction that it guards.
        if (is_guarded && is_first)
            effects[i - 1] = effects[i];
        is_first = !is_guarded;
        guards = is_guarded ? guards - 1 : instruction.guards;
        next_pc = pc + instruction.length;
    }
}

struct site_effect *conditions_find_effects(const struct profile *profile, const site_sums *sums)
{
    struct site_effect *effects = calloc(sums->count + 1, sizeof *effects);
    for (size_t i = 0; effects && i < sums->count; i++)
        effects[i].count = sums->items[i].cost.instructions;
    if (!effects || !has_conditions(profile) || !(profile->content & CONTENT_INSTRUCTIONS))
        return effects;
    const struct tallies *conditions = profile_table(profile, TABLE_OF_CONDITIONS);
    struct map told = {0}; // by the index of a site
    bool done = true;
    for (size_t i = 0; done && i < conditions->count; i++) {
        struct tally *tally = &conditions->items[i];
        done = map_put_pointer(&told, profile_site(profile, tally->key.parts[0])->index, tally);
    }
    if (done)
        apply_conditions(profile, sums, &told, effects);
    else
        free(effects);
    map_free(&told);
    return done ? effects : NULL;
}
