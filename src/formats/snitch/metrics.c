#include "formats/snitch/metrics.h"

const char *const snitch_metric_names[SNITCH_METRIC_COUNT] = {
    [SNITCH_TSTART] = "tstart",
    [SNITCH_TEND] = "tend",
    [SNITCH_START] = "start",
    [SNITCH_END] = "end",
    [SNITCH_END_FPSS] = "end_fpss",
    [SNITCH_ISSUES] = "snitch_issues",
    [SNITCH_OFFLOADS] = "snitch_fseq_offloads",
    [SNITCH_LOADS] = "snitch_loads",
    [SNITCH_STORES] = "snitch_stores",
    [SNITCH_LOAD_LATENCY] = "snitch_load_latency",
    [FPSS_ISSUES] = "fpss_issues",
    [FPSS_FPU_ISSUES] = "fpss_fpu_issues",
    [FPSS_LOADS] = "fpss_loads",
    [FPSS_STORES] = "fpss_stores",
    [FPSS_LOAD_LATENCY] = "fpss_load_latency",
    [FPSS_FPU_LATENCY] = "fpss_fpu_latency",
    [DCA_FPU_ISSUES] = "dca_fpu_issues",
    [SNITCH_AVG_LOAD_LATENCY] = "snitch_avg_load_latency",
    [SNITCH_OCCUPANCY] = "snitch_occupancy",
    [SNITCH_REL_OFFLOADS] = "snitch_fseq_rel_offloads",
    [FSEQ_YIELD] = "fseq_yield",
    [FSEQ_FPU_YIELD] = "fseq_fpu_yield",
    [FPSS_SECTION_LATENCY] = "fpss_section_latency",
    [FPSS_AVG_FPU_LATENCY] = "fpss_avg_fpu_latency",
    [FPSS_AVG_LOAD_LATENCY] = "fpss_avg_load_latency",
    [FPSS_OCCUPANCY] = "fpss_occupancy",
    [FPSS_FPU_OCCUPANCY] = "fpss_fpu_occupancy",
    [FPSS_FPU_REL_OCCUPANCY] = "fpss_fpu_rel_occupancy",
    [SNITCH_TOTAL_IPC] = "total_ipc",
    [SNITCH_CYCLES] = "cycles",
};

static const char *const headings[SNITCH_METRIC_COUNT] = {
    [SNITCH_OCCUPANCY] = "core busy",
    [FPSS_FPU_OCCUPANCY] = "FPU busy",
};

static struct section_figure whole(uint64_t value)
{
    return (struct section_figure){.integer = (int64_t)value};
}

static double value_of(struct section_figure figure)
{
    return figure.is_real ? figure.real : (double)figure.integer;
}

// The integer 0 if there is nothing to divide by.
static struct section_figure ratio(struct section_figure dividend, struct section_figure divisor)
{
    if (value_of(divisor) == 0)
        return whole(0);
    return (struct section_figure){true, .real = value_of(dividend) / value_of(divisor)};
}

void snitch_section_evaluate(const struct snitch_section *section,
                             struct section_figure figures[SNITCH_METRIC_COUNT])
{
    static const struct {
        uint8_t result, dividend, divisor;
    } ratios[] = {
        {SNITCH_AVG_LOAD_LATENCY, SNITCH_LOAD_LATENCY, SNITCH_LOADS},
        {SNITCH_OCCUPANCY, SNITCH_ISSUES, SNITCH_CYCLES},
        {FSEQ_YIELD, FPSS_ISSUES, SNITCH_OFFLOADS},
        {FPSS_AVG_FPU_LATENCY, FPSS_FPU_LATENCY, FPSS_FPU_ISSUES},
        {FPSS_AVG_LOAD_LATENCY, FPSS_LOAD_LATENCY, FPSS_LOADS},
        {FPSS_OCCUPANCY, FPSS_ISSUES, SNITCH_CYCLES},
        {FPSS_FPU_OCCUPANCY, FPSS_FPU_ISSUES, SNITCH_CYCLES},
        {FPSS_FPU_REL_OCCUPANCY, FPSS_FPU_ISSUES, FPSS_ISSUES},
    };
    const uint64_t *counted = section->counters;
    for (int i = 0; i < SNITCH_COUNTER_COUNT; i++)
        figures[i] = whole(counted[i]);
    figures[SNITCH_TSTART] = ratio(figures[SNITCH_TSTART], whole(1000));
    figures[SNITCH_TEND] = ratio(figures[SNITCH_TEND], whole(1000));
    uint64_t end = counted[SNITCH_END];
    uint64_t overhang = counted[SNITCH_END_FPSS] > end ? counted[SNITCH_END_FPSS] - end : 0;
    figures[FPSS_SECTION_LATENCY] = whole(overhang);
    figures[SNITCH_CYCLES] = whole(end + overhang - counted[SNITCH_START] + 1);
    for (size_t i = 0; i < COUNT_OF(ratios); i++)
        figures[ratios[i].result] = ratio(figures[ratios[i].dividend], figures[ratios[i].divisor]);
    figures[SNITCH_REL_OFFLOADS] =
        ratio(figures[SNITCH_OFFLOADS], whole(counted[SNITCH_ISSUES] + counted[SNITCH_OFFLOADS]));
    figures[FSEQ_FPU_YIELD] = ratio(ratio(figures[FPSS_FPU_ISSUES], figures[SNITCH_OFFLOADS]),
                                    figures[FPSS_FPU_REL_OCCUPANCY]);
    figures[SNITCH_TOTAL_IPC] = figures[FPSS_OCCUPANCY];
    if (figures[SNITCH_TOTAL_IPC].is_real)
        figures[SNITCH_TOTAL_IPC].real += figures[SNITCH_OCCUPANCY].real;
}

bool snitch_section_tabulate(const struct snitch_section *section, uint32_t hart, bool shows_fpu,
                             struct section_table *table)
{
    if (!array_reserve(&table->figures, SNITCH_METRIC_COUNT))
        return false;
    struct section_figure *figures = &table->figures.items[table->figures.count];
    snitch_section_evaluate(section, figures);
    const uint64_t *counted = section->counters;
    int64_t cycles = figures[SNITCH_CYCLES].integer;
    struct section_row row = {
        .hart = hart,
        .number = table->rows.count,
        .has_cycles = cycles >= 0, // the program may have set mcycle
        .has_accesses = true,
        .instructions =
            counted[SNITCH_ISSUES] + section->plain_lines +
            (shows_fpu ? counted[FPSS_ISSUES] + section->loops : counted[SNITCH_OFFLOADS]),
        .cycles = (uint64_t)cycles,
        .loads = counted[SNITCH_LOADS] + counted[FPSS_LOADS] - section->conditional_stores,
        .stores = counted[SNITCH_STORES] + counted[FPSS_STORES] + section->atomics +
                  section->conditional_stores,
        .has_figures = true,
        .first_figure = table->figures.count,
    };
    table->names = snitch_metric_names;
    table->headings = headings;
    table->name_count = SNITCH_CYCLES;
    table->figures.count += table->name_count;
    return array_push(&table->rows, row);
}
