// How often each address ran and took effect, and how often each function was called.
#include "analysis/coverage/builder.h"

#include <stdlib.h>
#include <sys/param.h>

static size_t first_site_from(const struct coverage_builder *builder, uint64_t start)
{
    const struct site_sum *sums = builder->sites.items;
    size_t low = 0, high = builder->sites.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (sums[middle].site->pc < start)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_call_between(const struct code *code, const struct site *before,
                            const struct site *after)
{
    uint64_t pc = before->pc + before->instruction.length;
    if (before->instruction.kind != INSTRUCTION_PLAIN || pc >= after->pc)
        return false;
    struct instruction call = instruction_at(code->program, code->isa, before->is_thumb, pc);
    return call.kind == INSTRUCTION_SYSTEM_CALL && pc + call.length == after->pc;
}

// Some traces leave out an instruction that traps, such as `ecall`. Its neighbours tell that it
// ran.
static bool add_omitted_calls(struct coverage_builder *builder)
{
    site_sums *sums = &builder->sites;
    for (size_t i = 1; i < sums->count; i++) {
        struct site_sum before = sums->items[i - 1], after = sums->items[i];
        if (!is_call_between(builder->code, before.site, after.site))
            continue;
        struct site_sum call = {
            code_site(builder->code, before.site->pc + before.site->instruction.length),
            before.function, .cost.instructions = before.cost.instructions};
        if (!call.site || !array_reserve(sums, 1))
            return false;
        memmove(sums->items + i + 1, sums->items + i, (sums->count++ - i) * sizeof *sums->items);
        sums->items[i] = call;
    }
    return true;
}

bool coverage_sum_profile(struct coverage_builder *builder, const struct profile *profile)
{
    builder->calls.count = builder->code->functions.count;
    if (!(builder->calls.items = calloc(builder->calls.count + 1, sizeof(uint64_t))))
        return false;
    const struct tallies *calls = profile_table(profile, TABLE_OF_CALLS);
    for (size_t i = 0; i < calls->count; i++) {
        uint32_t callee = calls->items[i].key.parts[CALL_CALLEE];
        builder->calls.items[profile_function(profile, callee)->index] += calls->items[i].count;
    }
    return profile_costs_by_site(profile, &builder->sites) && add_omitted_calls(builder) &&
           (builder->effects = conditions_find_effects(profile, &builder->sites));
}

// In a sum of runs, one may have had other code where another had the image.
static bool is_in_image(const struct site_sum *sum)
{
    return sum->site->function->kind != FUNCTION_OUTSIDE;
}

struct site_sum coverage_sum_at(const struct coverage_builder *builder, uint64_t pc)
{
    const struct site_sum *sums = builder->sites.items;
    struct site_sum busiest = {0};
    for (size_t i = first_site_from(builder, pc);
         i < builder->sites.count && sums[i].site->pc == pc; i++) {
        if (is_in_image(&sums[i]) && sums[i].cost.instructions > busiest.cost.instructions)
            busiest = sums[i];
    }
    return busiest;
}

struct site_effect coverage_busiest_in(const struct coverage_builder *builder, uint64_t start,
                                       uint64_t end)
{
    const struct site_sum *sums = builder->sites.items;
    struct site_effect busiest = {0};
    for (size_t i = first_site_from(builder, start);
         i < builder->sites.count && sums[i].site->pc < end; i++) {
        if (!is_in_image(&sums[i]))
            continue;
        busiest.count = MAX(busiest.count, builder->effects[i].count);
        busiest.is_untold |= builder->effects[i].is_untold;
    }
    return busiest;
}
