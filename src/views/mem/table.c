#include "analysis/mem/traffic.h"
#include "base/json.h"
#include "base/quote.h"
#include "views/mem/mem.h"
#include "views/variable_stats.h"

#include <inttypes.h>

static uint64_t size_of(const struct variable_stats *stats)
{
    return stats->last - stats->first + 1;
}

static void add_text_row(struct buffer *buffer, const struct variable_stats *stats)
{
    const struct traffic *traffic = &stats->traffic;
    size_t start = buffer->length;
    buffer_add_address(buffer, stats->first);
    buffer_align_right(buffer, start, 14);
    buffer_printf(buffer, " %8" PRIu64 " %10" PRIu64 " %10" PRIu64 " %18s  ", size_of(stats),
                  traffic->loads, traffic->stores,
                  stored_value(traffic->last_value, traffic->last_size).digits);
    variable_stats_add_label(buffer, stats);
    buffer_add_char(buffer, '\n');
}

static void add_text_peak(struct buffer *buffer, const struct stack_peak *peak)
{
    buffer_printf(buffer, "peak stack depth of hart %" PRIu32 ": %" PRIu64 " frame%s", peak->hart,
                  peak->frames, peak->frames == 1 ? "" : "s");
    if (peak->function) {
        buffer_printf(buffer, "; %" PRIu64 " bytes, in ", peak->bytes);
        buffer_add_styled(buffer, STYLE_FUNCTION, text_of(peak->function->name));
    }
    buffer_add_char(buffer, '\n');
}

static void add_text(struct buffer *buffer, const struct run_traffic *found)
{
    buffer_style(buffer, STYLE_HEADING);
    buffer_printf(buffer, "%14s %8s %10s %10s %18s  variable", "address", "size", "loads", "stores",
                  "last stored");
    buffer_style(buffer, STYLE_PLAIN);
    buffer_add_char(buffer, '\n');
    for (size_t i = 0; i < found->variables.all_stats.count; i++)
        add_text_row(buffer, found->variables.all_stats.items[i]);
    if (found->peaks.harts.count > 0)
        buffer_add_char(buffer, '\n');
    for (size_t i = 0; i < found->peaks.harts.count; i++)
        add_text_peak(buffer, found->peaks.harts.items[i]);
}

static void add_csv(struct buffer *buffer, const struct run_traffic *found)
{
    buffer_add(buffer, "variable,address,size,loads,stores,last_value_stored\n");
    for (size_t i = 0; i < found->variables.all_stats.count; i++) {
        const struct variable_stats *stats = found->variables.all_stats.items[i];
        const struct traffic *traffic = &stats->traffic;
        if (stats->name)
            quote_csv(buffer, text_of(stats->name));
        buffer_printf(buffer, ",0x%" PRIx64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%s\n",
                      stats->first, size_of(stats), traffic->loads, traffic->stores,
                      stored_value(traffic->last_value, traffic->last_size).digits);
    }
}

static void add_json(struct buffer *buffer, const struct run_traffic *found)
{
    struct json json = {.buffer = buffer, .expanded_levels = 2};
    json_open_object(&json, NULL);
    json_open_array(&json, "variables");
    for (size_t i = 0; i < found->variables.all_stats.count; i++) {
        const struct variable_stats *stats = found->variables.all_stats.items[i];
        const struct traffic *traffic = &stats->traffic;
        struct stored_value value = stored_value(traffic->last_value, traffic->last_size);
        json_open_object(&json, NULL);
        json_string(&json, "variable", stats->name);
        json_address(&json, "address", stats->first);
        json_unsigned(&json, "size", size_of(stats));
        json_unsigned(&json, "loads", traffic->loads);
        json_unsigned(&json, "stores", traffic->stores);
        json_string(&json, "last_value_stored", traffic->last_size ? value.digits : NULL);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_open_array(&json, "stack_peaks");
    for (size_t i = 0; i < found->peaks.harts.count; i++) {
        const struct stack_peak *peak = found->peaks.harts.items[i];
        json_open_object(&json, NULL);
        json_unsigned(&json, "hart", peak->hart);
        json_unsigned(&json, "frames", peak->frames);
        json_unsigned_or_null(&json, "bytes", peak->function != NULL, peak->bytes);
        json_string(&json, "function", peak->function ? peak->function->name : NULL);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
}

bool mem_show_table(struct run *run, enum mem_form form, struct output *output, struct error *error)
{
    struct run_traffic found;
    bool done = run_traffic_measure(&found, run, form != MEM_CSV, error);
    if (done && form == MEM_TEXT)
        add_text(&output->buffer, &found);
    else if (done && form == MEM_CSV)
        add_csv(&output->buffer, &found);
    else if (done)
        add_json(&output->buffer, &found);
    run_traffic_free(&found);
    return done;
}
