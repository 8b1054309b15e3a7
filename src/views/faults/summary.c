#include "analysis/faults/vulnerability.h"
#include "base/json.h"
#include "base/quote.h"
#include "views/faults/faults.h"
#include "views/variable_stats.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

struct summary {
    struct vulnerability found;
    size_t variable_count, function_count; // to show
    struct buffer *buffer;
};

static const char *const clock_units[] = {
    [CLOCK_INSTRUCTIONS] = "instructions", [CLOCK_TIME] = "ticks", [CLOCK_CYCLES] = "cycles"};

static double percent(uint64_t part, uint64_t whole)
{
    return whole > 0 ? 100.0 * (double)part / (double)whole : 0;
}

// Wide enough for any part of the total.
static int column_width(uint64_t total, const char *heading)
{
    return MAX(snprintf(NULL, 0, "%" PRIu64, total), (int)strlen(heading));
}

static void add_heading(const struct summary *summary, const char *subject)
{
    const struct exposure *total = &summary->found.exposure;
    buffer_add_char(summary->buffer, '\n');
    buffer_style(summary->buffer, STYLE_HEADING);
    buffer_printf(summary->buffer, " share  %*s  %*s  %s", column_width(total->weight, "weight"),
                  "weight", column_width(total->injections, "injections"), "injections", subject);
    buffer_style(summary->buffer, STYLE_PLAIN);
    buffer_add_char(summary->buffer, '\n');
}

static void add_exposure(const struct summary *summary, struct exposure part)
{
    const struct exposure *total = &summary->found.exposure;
    buffer_printf(summary->buffer, "%5.1f%%  %*" PRIu64 "  %*" PRIu64 "  ",
                  percent(part.weight, total->weight), column_width(total->weight, "weight"),
                  part.weight, column_width(total->injections, "injections"), part.injections);
}

static void add_rest(struct buffer *buffer, size_t count)
{
    if (count > 0)
        buffer_printf(buffer, "and %zu more; -n 0 shows all\n", count);
}

static void add_text(const struct summary *summary)
{
    const struct vulnerability *found = &summary->found;
    struct buffer *buffer = summary->buffer;
    buffer_printf(buffer,
                  "fault space  %" PRIu64 " (%" PRIu64 " bytes of 8 bits over %" PRIu64 " %s)\n",
                  found->weight, found->totals.bytes, found->totals.duration,
                  clock_units[found->totals.clock]);
    buffer_printf(buffer, "vulnerable   %" PRIu64 " (%.1f%%: a flip there is read)\n",
                  found->exposure.weight, percent(found->exposure.weight, found->weight));
    buffer_printf(buffer,
                  "injections   %" PRIu64 " (8 for each of %" PRIu64 " read intervals; %" PRIu64
                  " write intervals need none)\n",
                  found->exposure.injections, found->read_intervals, found->write_intervals);
    if (found->read_intervals == 0)
        return;
    add_heading(summary, "variable");
    for (size_t i = 0; i < summary->variable_count; i++) {
        const struct variable_stats *stats = found->variables.all_stats.items[i];
        add_exposure(summary, stats->exposure);
        variable_stats_add_label(buffer, stats);
        buffer_add_char(buffer, '\n');
    }
    add_rest(buffer, found->variables.all_stats.count - summary->variable_count);
    add_heading(summary, found->variables.program ? "read in function" : "read at address");
    for (size_t i = 0; i < summary->function_count; i++) {
        const struct exposed_function *function = &found->functions.items[i];
        add_exposure(summary, function->exposure);
        buffer_add_styled(buffer, STYLE_FUNCTION,
                          text_of(function->name ? function->name : "(end of the run)"));
        buffer_add_char(buffer, '\n');
    }
    add_rest(buffer, found->functions.count - summary->function_count);
}

// `account` is NULL for a row that is not a variable's.
static void add_row(struct buffer *buffer, char separator, const char *kind, const char *name,
                    const struct variable_stats *stats, struct exposure exposure)
{
    buffer_printf(buffer, "%s%c", kind, separator);
    if (name && separator == ',')
        quote_csv(buffer, text_of(name));
    // TSV has no quotes.
    for (const char *at = name; at && separator == '\t' && *at; at++)
        buffer_add_char(buffer, (uint8_t)*at < ' ' ? ' ' : *at);
    if (stats)
        buffer_printf(buffer, "%c0x%" PRIx64 "%c%" PRIu64, separator, stats->first, separator,
                      stats->last - stats->first + 1);
    else
        buffer_add_repeated(buffer, separator, 2);
    buffer_printf(buffer, "%c%" PRIu64 "%c%" PRIu64 "\n", separator, exposure.weight, separator,
                  exposure.injections);
}

static void add_table(const struct summary *summary, char separator)
{
    static const char *const columns[] = {"kind", "name",   "address",
                                          "size", "weight", "injections"};
    const struct vulnerability *found = &summary->found;
    struct buffer *buffer = summary->buffer;
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        buffer_printf(buffer, "%s%c", columns[i], i + 1 < COUNT_OF(columns) ? separator : '\n');
    add_row(buffer, separator, "total", NULL, NULL, found->exposure);
    for (size_t i = 0; i < summary->variable_count; i++) {
        const struct variable_stats *stats = found->variables.all_stats.items[i];
        add_row(buffer, separator, "variable", stats->name, stats, stats->exposure);
    }
    for (size_t i = 0; i < summary->function_count; i++) {
        const struct exposed_function *function = &found->functions.items[i];
        add_row(buffer, separator, "function", function->name, NULL, function->exposure);
    }
}

static void add_json_exposure(struct json *json, struct exposure exposure)
{
    json_unsigned(json, "weight", exposure.weight);
    json_unsigned(json, "injections", exposure.injections);
}

static void add_json(const struct summary *summary)
{
    const struct vulnerability *found = &summary->found;
    struct json json = {.buffer = summary->buffer, .expanded_levels = 2};
    json_open_object(&json, NULL);
    json_unsigned(&json, "bytes", found->totals.bytes);
    json_unsigned(&json, "duration", found->totals.duration);
    json_string(&json, "unit", clock_units[found->totals.clock]);
    json_unsigned(&json, "fault_space", found->weight);
    json_unsigned(&json, "read_intervals", found->read_intervals);
    json_unsigned(&json, "write_intervals", found->write_intervals);
    add_json_exposure(&json, found->exposure);
    json_open_array(&json, "variables");
    for (size_t i = 0; i < summary->variable_count; i++) {
        const struct variable_stats *stats = found->variables.all_stats.items[i];
        json_open_object(&json, NULL);
        json_string(&json, "name", stats->name);
        json_address(&json, "address", stats->first);
        json_unsigned(&json, "size", stats->last - stats->first + 1);
        add_json_exposure(&json, stats->exposure);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_open_array(&json, "functions");
    for (size_t i = 0; i < summary->function_count; i++) {
        json_open_object(&json, NULL);
        json_string(&json, "name", found->functions.items[i].name);
        add_json_exposure(&json, found->functions.items[i].exposure);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
}

bool faults_show_summary(struct run *run, const struct faults_options *options,
                         struct output *output, struct error *error)
{
    struct summary summary = {.buffer = &output->buffer};
    bool done = vulnerability_measure(&summary.found, run, &options->intervals, error);
    uint64_t rows = options->rows > 0 ? options->rows : UINT64_MAX;
    summary.variable_count = MIN(summary.found.variables.all_stats.count, rows);
    summary.function_count = MIN(summary.found.functions.count, rows);
    if (done && options->form == FAULTS_TEXT)
        add_text(&summary);
    else if (done && options->form == FAULTS_JSON)
        add_json(&summary);
    else if (done)
        add_table(&summary, options->form == FAULTS_TSV ? '\t' : ',');
    vulnerability_free(&summary.found);
    return done;
}
