// The metrics of gen_trace.py as text and as JSON, in the order of the script's dictionaries.
#include "base/reals.h"
#include "compat/gen_trace_py.h"
#include "formats/snitch/listing.h"

#include <inttypes.h>

struct listed_metrics {
    struct section_figure figures[SNITCH_METRIC_COUNT];
    uint8_t order[SNITCH_METRIC_COUNT];
    size_t count;
};

static struct listed_metrics list_metrics(struct snitch_section section, bool is_2026)
{
    // Reading a counter for the derived metrics adds it to the dictionary too.
    static const uint8_t read[] = {SNITCH_END_FPSS,  SNITCH_END,        SNITCH_START,
                                   FPSS_FPU_ISSUES,  FPSS_ISSUES,       SNITCH_LOAD_LATENCY,
                                   SNITCH_LOADS,     SNITCH_ISSUES,     SNITCH_OFFLOADS,
                                   FPSS_FPU_LATENCY, FPSS_LOAD_LATENCY, FPSS_LOADS};
    struct listed_metrics listed;
    for (size_t i = 0; i < COUNT_OF(read); i++)
        snitch_counter(&section, read[i]);
    listed.count = section.used_count;
    memcpy(listed.order, section.order, listed.count);
    for (unsigned metric = SNITCH_COUNTER_COUNT; metric < SNITCH_TOTAL_IPC; metric++)
        listed.order[listed.count++] = (uint8_t)metric;
    listed.order[listed.count++] = SNITCH_CYCLES;
    listed.order[listed.count++] = SNITCH_TOTAL_IPC;
    snitch_section_evaluate(&section, listed.figures);
    for (unsigned time = SNITCH_TSTART; is_2026 && time <= SNITCH_TEND; time++)
        listed.figures[time] =
            (struct section_figure){.integer = (int64_t)(section.counters[time] / 1000)};
    return listed;
}

static bool only_serves_others(enum snitch_metric metric)
{
    return metric < SNITCH_COUNTER_COUNT && metric != SNITCH_TSTART && metric != SNITCH_TEND &&
           metric != SNITCH_LOADS && metric != SNITCH_STORES && metric != FPSS_LOADS &&
           metric != FPSS_STORES && metric != DCA_FPU_ISSUES;
}

static void add_row(struct buffer *out, enum snitch_metric metric, struct section_figure figure,
                    bool is_2026)
{
    const char *name = snitch_metric_names[metric];
    if (is_2026 && (metric <= SNITCH_TEND || metric == SNITCH_CYCLES)) {
        buffer_printf(out, "%-40s%10" PRId32 "\n", name, (int32_t)figure.integer);
        return;
    }
    char room[REALS_ROOM];
    const char *end = !figure.is_real ? dasm_put_integer(room, (uint64_t)figure.integer, 2)
                      : is_2026       ? reals_put_significant(room, figure.real, 4)
                                      : reals_put_short_or_fixed(room, figure.real, 4);
    buffer_printf(out, "%-40s%10.*s\n", name, (int)(end - room), room);
}

void gen_trace_py_add_trailer(struct buffer *out, const struct dasm_decoder *decoder, bool all_keys)
{
    bool is_2026 = decoder->style.is_2026;
    buffer_add(out, "\n## Performance metrics\n");
    for (size_t number = 0; number < decoder->sections.count; number++) {
        struct listed_metrics listed = list_metrics(decoder->sections.items[number], is_2026);
        buffer_printf(out, "\nPerformance metrics for section %zu @ (%" PRId64 ", %" PRId64 "):\n",
                      number, listed.figures[SNITCH_START].integer,
                      listed.figures[SNITCH_END].integer);
        for (size_t i = 0; i < listed.count; i++) {
            if (all_keys || !only_serves_others(listed.order[i]))
                add_row(out, listed.order[i], listed.figures[listed.order[i]], is_2026);
        }
    }
}

void gen_trace_py_add_json(struct buffer *out, const struct dasm_decoder *decoder)
{
    buffer_add(out, "[");
    for (size_t number = 0; number < decoder->sections.count; number++) {
        struct listed_metrics listed =
            list_metrics(decoder->sections.items[number], decoder->style.is_2026);
        buffer_add(out, number > 0 ? ",\n    {" : "\n    {");
        for (size_t i = 0; i < listed.count; i++) {
            struct section_figure figure = listed.figures[listed.order[i]];
            char room[REALS_ROOM];
            buffer_printf(out, "%s\n        \"%s\": ", i > 0 ? "," : "",
                          snitch_metric_names[listed.order[i]]);
            if (figure.is_real)
                buffer_add_text(out, text_between(room, reals_put_shortest(room, figure.real)));
            else
                buffer_printf(out, "%" PRId64, figure.integer);
        }
        buffer_add(out, "\n    }");
    }
    buffer_add(out, "\n]");
}
