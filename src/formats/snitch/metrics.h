// The performance metrics that Snitch's gen_trace.py gives for each section of a run.
#pragma once

#include "trace/section_table.h"

enum snitch_metric {
    // Counted.
    SNITCH_TSTART,
    SNITCH_TEND,
    SNITCH_START,
    SNITCH_END,
    SNITCH_END_FPSS,
    SNITCH_ISSUES,
    SNITCH_OFFLOADS,
    SNITCH_LOADS,
    SNITCH_STORES,
    SNITCH_LOAD_LATENCY,
    FPSS_ISSUES,
    FPSS_FPU_ISSUES,
    FPSS_LOADS,
    FPSS_STORES,
    FPSS_LOAD_LATENCY,
    FPSS_FPU_LATENCY,
    DCA_FPU_ISSUES,
    // Derived, in the script's order.
    SNITCH_AVG_LOAD_LATENCY,
    SNITCH_OCCUPANCY,
    SNITCH_REL_OFFLOADS,
    FSEQ_YIELD,
    FSEQ_FPU_YIELD,
    FPSS_SECTION_LATENCY,
    FPSS_AVG_FPU_LATENCY,
    FPSS_AVG_LOAD_LATENCY,
    FPSS_OCCUPANCY,
    FPSS_FPU_OCCUPANCY,
    FPSS_FPU_REL_OCCUPANCY,
    SNITCH_TOTAL_IPC,
    SNITCH_CYCLES, // last, since a table of sections has a column for it anyway
    SNITCH_METRIC_COUNT,
    SNITCH_COUNTER_COUNT = SNITCH_AVG_LOAD_LATENCY,
};

extern const char *const snitch_metric_names[SNITCH_METRIC_COUNT];

// A zeroed one is empty.
struct snitch_section {
    uint64_t counters[SNITCH_COUNTER_COUNT]; // the two times are as in the trace
    uint64_t loops, atomics, conditional_stores, plain_lines;
    // The script lists only the counters that it has used, in the order of their first use.
    uint32_t used;
    uint8_t order[SNITCH_COUNTER_COUNT], used_count;
};

static inline uint64_t *snitch_counter(struct snitch_section *section, enum snitch_metric counter)
{
    if (!(section->used >> counter & 1)) {
        section->used |= 1U << counter;
        section->order[section->used_count++] = (uint8_t)counter;
    }
    return &section->counters[counter];
}

// Times are thousandths of the trace's.
void snitch_section_evaluate(const struct snitch_section *section,
                             struct section_figure figures[SNITCH_METRIC_COUNT]);

// Adds the section as the table's next row. Without `shows_fpu`, an instruction counts when the
// core hands it over. False when memory runs out.
bool snitch_section_tabulate(const struct snitch_section *section, uint32_t hart, bool shows_fpu,
                             struct section_table *table);
