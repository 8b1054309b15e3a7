#include "analysis/faults/vulnerability.h"
#include "views/faults/faults.h"
#include "views/variable_stats.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

struct summary {
    struct vulnerability found;
    size_t variable_count, function_count; // to show
    struct table table;
};

static const char *const clock_units[] = {
    [CLOCK_INSTRUCTIONS] = "instructions", [CLOCK_TIME] = "ticks", [CLOCK_CYCLES] = "cycles"};

// CSV and TSV have one table, in which a first column tells the kind of each row. Text and JSON
// have one table for the variables and one for the functions.
static bool is_one_table(const struct table *table)
{
    return table->form == TABLE_CSV || table->form == TABLE_TSV;
}

// Wide enough for the total, so that both tables of the text line up.
static size_t column_width(uint64_t total, const char *heading)
{
    size_t digits = (size_t)snprintf(NULL, 0, "%" PRIu64, total);
    return MAX(digits, strlen(heading));
}

static void begin_table(struct summary *summary, const char *key, const char *heading,
                        bool has_addresses)
{
    struct table *table = &summary->table;
    const struct exposure *total = &summary->found.exposure;
    const struct table_column columns[] = {
        {is_one_table(table) ? "kind" : NULL},
        {"name", heading, TABLE_LEFT, STYLE_FUNCTION},
        {has_addresses ? "address" : NULL},
        {has_addresses ? "size" : NULL},
        {NULL, "share", .width = strlen("100.0%")},
        {"weight", "weight", .width = column_width(total->weight, "weight")},
        {"injections", "injections", .width = column_width(total->injections, "injections")},
    };
    if (table->form == TABLE_TEXT)
        buffer_add_char(&table->output->buffer, '\n');
    table_add_columns(table, columns, COUNT_OF(columns));
    table_begin(table, key);
}

static bool end_table(struct table *table, size_t rows_left_out, struct error *error)
{
    if (!table_end(table, error))
        return false;
    if (table->form == TABLE_TEXT && rows_left_out > 0)
        buffer_printf(&table->output->buffer, "and %zu more; -n 0 shows all\n", rows_left_out);
    return true;
}

// A row has either a `variable` or a `name`; the row of the total has neither.
static bool write_row(struct summary *summary, const char *kind,
                      const struct variable_stats *variable, const char *name,
                      struct exposure exposure, struct error *error)
{
    struct table *table = &summary->table;
    table_string(table, kind);
    if (variable) {
        variable_stats_add_cells(table, variable);
    } else {
        table_string(table, !name && table->form == TABLE_TEXT ? "(end of the run)" : name);
        table_unknown(table);
        table_unknown(table);
    }
    table_share(table, exposure.weight, summary->found.exposure.weight);
    table_number(table, exposure.weight);
    table_number(table, exposure.injections);
    return table_end_row(table, error);
}

static bool write_tables(struct summary *summary, struct error *error)
{
    const struct vulnerability *found = &summary->found;
    struct table *table = &summary->table;
    const char *kind = found->is_of_registers ? "register" : "variable";
    begin_table(summary, found->is_of_registers ? "registers" : "variables", kind, true);
    if (is_one_table(table) && !write_row(summary, "total", NULL, NULL, found->exposure, error))
        return false;
    for (size_t i = 0; i < summary->variable_count; i++) {
        const struct variable_stats *stats = found->variables.all_stats.items[i];
        if (!write_row(summary, kind, stats, NULL, stats->exposure, error))
            return false;
    }
    if (!is_one_table(table)) {
        if (!end_table(table, found->variables.all_stats.count - summary->variable_count, error))
            return false;
        begin_table(summary, "functions",
                    found->variables.program ? "read in function" : "read at address", false);
    }
    for (size_t i = 0; i < summary->function_count; i++) {
        const struct exposed_function *function = &found->functions.items[i];
        if (!write_row(summary, "function", NULL, function->name, function->exposure, error))
            return false;
    }
    return end_table(table, found->functions.count - summary->function_count, error);
}

static void add_text_totals(struct buffer *buffer, const struct vulnerability *found)
{
    buffer_printf(buffer,
                  "fault space  %" PRIu64 " (%" PRIu64 " bytes of 8 bits over %" PRIu64 " %s)\n",
                  found->weight, found->totals.bytes, found->totals.duration,
                  clock_units[found->totals.clock]);
    buffer_printf(buffer, "vulnerable   %" PRIu64 " (", found->exposure.weight);
    buffer_add_percent(buffer, found->exposure.weight, found->weight);
    buffer_add(buffer, ": a flip there is read)\n");
    buffer_printf(buffer,
                  "injections   %" PRIu64 " (8 for each of %" PRIu64 " read intervals; %" PRIu64
                  " write intervals need none)\n",
                  found->exposure.injections, found->read_intervals, found->write_intervals);
}

static void add_json_totals(struct json *json, const struct vulnerability *found)
{
    json_unsigned(json, "bytes", found->totals.bytes);
    json_unsigned(json, "duration", found->totals.duration);
    json_string(json, "unit", clock_units[found->totals.clock]);
    json_unsigned(json, "fault_space", found->weight);
    json_unsigned(json, "read_intervals", found->read_intervals);
    json_unsigned(json, "write_intervals", found->write_intervals);
    json_unsigned(json, "weight", found->exposure.weight);
    json_unsigned(json, "injections", found->exposure.injections);
}

static bool write_summary(struct summary *summary, struct error *error)
{
    struct table *table = &summary->table;
    if (table->form == TABLE_TEXT) {
        add_text_totals(&table->output->buffer, &summary->found);
        if (summary->found.read_intervals == 0)
            return true;
    } else if (table->form == TABLE_JSON) {
        json_open_object(&table->json, NULL);
        add_json_totals(&table->json, &summary->found);
    }
    if (!write_tables(summary, error))
        return false;
    if (table->form == TABLE_JSON)
        json_close_object(&table->json);
    return true;
}

bool faults_show_summary(struct run *run, const struct faults_options *options,
                         struct output *output, struct error *error)
{
    struct summary summary = {.table = table_for(output, options->form)};
    bool done = vulnerability_measure(&summary.found, run, &options->intervals, error);
    uint64_t rows = options->rows > 0 ? options->rows : UINT64_MAX;
    summary.variable_count = MIN(summary.found.variables.all_stats.count, rows);
    summary.function_count = MIN(summary.found.functions.count, rows);
    done = done && write_summary(&summary, error);
    table_free(&summary.table);
    vulnerability_free(&summary.found);
    return done;
}
