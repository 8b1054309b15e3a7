#include "analysis/mem/traffic.h"
#include "views/mem/mem.h"
#include "views/variable_stats.h"

#include <inttypes.h>

static bool write_variables(struct table *table, const struct run_traffic *found,
                            struct error *error)
{
    static const struct table_column columns[] = {
        {"variable", "variable", TABLE_LEFT}, {"address", "address", .width = 14},
        {"size", "size", .width = 8},         {"loads", "loads", .width = 10},
        {"stores", "stores", .width = 10},    {"last_value_stored", "last stored", .width = 18},
    };
    table->is_tight = true;
    table_add_columns(table, columns, COUNT_OF(columns));
    table_begin(table, "variables");
    for (size_t i = 0; i < found->variables.all_stats.count; i++) {
        const struct variable_stats *stats = found->variables.all_stats.items[i];
        const struct traffic *traffic = &stats->traffic;
        struct stored_value value = stored_value(traffic->last_value, traffic->last_size);
        variable_stats_add_cells(table, stats);
        table_number(table, traffic->loads);
        table_number(table, traffic->stores);
        table_string(table, traffic->last_size ? value.digits : NULL);
        if (!table_end_row(table, error))
            return false;
    }
    return table_end(table, error);
}

static void add_text_peak(struct buffer *buffer, const struct hart_peak *peak)
{
    buffer_printf(buffer, "peak stack depth of hart %" PRIu32 ": %" PRIu64 " frame%s", peak->hart,
                  peak->frames, peak->frames == 1 ? "" : "s");
    if (peak->deepest) {
        buffer_printf(buffer, "; %" PRIu64 " bytes, in ", peak->deepest->bytes);
        buffer_add_styled(buffer, STYLE_FUNCTION, text_of(peak->deepest->function->name));
    }
    buffer_add_char(buffer, '\n');
}

static void add_json_peak(struct json *json, const struct hart_peak *peak)
{
    json_open_object(json, NULL);
    json_unsigned(json, "hart", peak->hart);
    json_unsigned(json, "frames", peak->frames);
    json_unsigned_or_null(json, "bytes", peak->deepest != NULL,
                          peak->deepest ? peak->deepest->bytes : 0);
    json_string(json, "function", peak->deepest ? peak->deepest->function->name : NULL);
    json_close_object(json);
}

static bool write_traffic(struct table *table, const struct run_traffic *found, struct error *error)
{
    if (table->form == TABLE_JSON)
        json_open_object(&table->json, NULL);
    if (!write_variables(table, found, error))
        return false;
    if (table->form == TABLE_JSON) {
        json_open_array(&table->json, "stack_peaks");
        for (size_t i = 0; i < found->peaks.harts.count; i++)
            add_json_peak(&table->json, found->peaks.harts.items[i]);
        json_close_array(&table->json);
        json_close_object(&table->json);
    } else if (table->form == TABLE_TEXT && found->peaks.harts.count > 0) {
        buffer_add_char(&table->output->buffer, '\n');
        for (size_t i = 0; i < found->peaks.harts.count; i++)
            add_text_peak(&table->output->buffer, found->peaks.harts.items[i]);
    }
    return true;
}

bool mem_show_table(struct run *run, enum table_form form, struct output *output,
                    struct error *error)
{
    struct run_traffic found;
    struct table table = table_for(output, form);
    bool done = run_traffic_measure(&found, run, form != TABLE_CSV, error) &&
                write_traffic(&table, &found, error);
    table_free(&table);
    run_traffic_free(&found);
    return done;
}
