#include "analysis/sections/sections.h"

#include "analysis/run/markers.h"
#include "trace/hart_table.h"

#include <stdlib.h>

struct hart_sections {
    ARRAY(struct section_row) rows;
    uint64_t first_cycle, last_cycle; // of the last row
    bool has_cycle, has_clock_run, is_at_marker;
};

struct division {
    struct markers markers;
    const struct trace_facts *facts;
    struct hart_table harts;
};

static struct section_row *last_row(struct hart_sections *hart)
{
    return &hart->rows.items[hart->rows.count - 1];
}

// Ends the stretch of the clock that began at `first_cycle`.
static void book_cycles(struct hart_sections *hart, uint64_t end)
{
    if (hart->has_cycle && end > hart->first_cycle)
        last_row(hart)->cycles += end - hart->first_cycle;
    hart->has_cycle = false;
}

static bool add_row(const struct division *division, struct hart_sections *hart, uint32_t id)
{
    struct section_row row = {
        .hart = id,
        .number = hart->rows.count,
        .has_accesses = division->facts->supplies & CONTENT_MEMORY,
    };
    return array_push(&hart->rows, row);
}

static bool take_instruction(struct division *division, struct hart_sections *hart,
                             const struct event *event, struct error *error)
{
    bool is_marker, has_cycle = event->flags & HAS_CYCLE;
    if (!markers_check(&division->markers, event, &hart->is_at_marker, &is_marker, error))
        return false;
    if (has_cycle && hart->has_cycle)
        hart->has_clock_run |= event->cycle != hart->last_cycle;
    if (is_marker) {
        book_cycles(hart, has_cycle ? event->cycle : hart->last_cycle + 1);
        if (!add_row(division, hart, event->hart))
            return error_no_memory(error);
    }
    last_row(hart)->instructions++;
    if (has_cycle && !hart->has_cycle)
        hart->first_cycle = hart->last_cycle = event->cycle;
    // A coprocessor's instructions are in program order, but keep their later cycles.
    if (has_cycle && event->cycle > hart->last_cycle)
        hart->last_cycle = event->cycle;
    hart->has_cycle |= has_cycle;
    return true;
}

// The time across a gap or a restart belongs to no section.
static void take_break(struct division *division, const struct event *event)
{
    for (size_t i = 0; i < division->harts.count; i++) {
        struct hart_sections *hart = division->harts.items[i].state;
        if (event->flags & IS_FOR_ALL_HARTS || event->hart == division->harts.items[i].id)
            book_cycles(hart, hart->last_cycle + 1);
    }
}

static bool divide(void *context, struct batch *batch, struct error *error)
{
    struct division *division = context;
    // What a coprocessor's streams move is no load or store of an instruction.
    uint32_t uncounted = division->facts->habits.offloading.longest_run > 0 ? IS_INFERRED : 0;
    for (size_t i = 0; i < batch->events.count; i++) {
        const struct event *event = &batch->events.items[i];
        bool is_access = event->kind == EVENT_LOAD || event->kind == EVENT_STORE;
        if (event_breaks_flow(event))
            take_break(division, event);
        if (is_access ? event->flags & uncounted : event->kind != EVENT_INSTRUCTION)
            continue;
        struct hart_sections *hart = hart_table_get(&division->harts, event->hart, sizeof *hart);
        if (!hart || (hart->rows.count == 0 && !add_row(division, hart, event->hart)))
            return error_no_memory(error);
        last_row(hart)->loads += event->kind == EVENT_LOAD;
        last_row(hart)->stores += event->kind == EVENT_STORE;
        if (!is_access && !take_instruction(division, hart, event, error))
            return false;
    }
    return true;
}

static int compare_harts(const void *a, const void *b)
{
    return COMPARE(((const struct hart_entry *)a)->id, ((const struct hart_entry *)b)->id);
}

static bool add_by_markers(struct section_table *table, struct run *run, const char *marker,
                           struct error *error)
{
    struct division division = {.facts = trace_facts(run->trace)};
    bool done = markers_open(&division.markers, marker, run->trace, run->program, error);
    struct view view = {CONTENT_CYCLES | CONTENT_MEMORY | division.markers.needs, &division,
                        divide};
    done = done && run_read_in_order(run, &view, error);
    array_sort(&division.harts, compare_harts);
    for (size_t i = 0; i < division.harts.count; i++) {
        struct hart_sections *hart = division.harts.items[i].state;
        book_cycles(hart, hart->last_cycle + 1);
        for (size_t row = 0; done && row < hart->rows.count; row++) {
            hart->rows.items[row].has_cycles = hart->has_clock_run;
            done = array_push(&table->rows, hart->rows.items[row]) || error_no_memory(error);
        }
        free(hart->rows.items);
    }
    hart_table_free(&division.harts);
    markers_free(&division.markers);
    return done;
}

static bool add_from_reader(struct section_table *table, struct run *run, struct error *error)
{
    if (!run_read(run, &(struct view){.needs = CONTENT_SECTIONS}, error))
        return false;
    const struct section_table *own = trace_facts(run->trace)->sections;
    if (!array_reserve(&table->rows, own->rows.count) ||
        !array_reserve(&table->figures, own->figures.count))
        return error_no_memory(error);
    if (!table->names) {
        table->names = own->names;
        table->headings = own->headings;
        table->name_count = own->name_count;
    }
    for (size_t i = 0; i < own->rows.count; i++) {
        struct section_row row = own->rows.items[i];
        row.has_figures &= own->names == table->names;
        row.first_figure += table->figures.count;
        table->rows.items[table->rows.count++] = row;
    }
    for (size_t i = 0; i < own->figures.count; i++)
        table->figures.items[table->figures.count++] = own->figures.items[i];
    return true;
}

bool sections_add_run(struct section_table *table, struct run *run, const char *marker,
                      struct error *error)
{
    return !marker && trace_facts(run->trace)->supplies & CONTENT_SECTIONS
               ? add_from_reader(table, run, error)
               : add_by_markers(table, run, marker, error);
}

void sections_free(struct section_table *table)
{
    free(table->rows.items);
    free(table->figures.items);
}

static void widen(struct spread *spread, bool is_first, uint32_t hart, uint64_t value)
{
    if (is_first || value < spread->least)
        spread->least = value;
    if (is_first || value > spread->most) {
        spread->most = value;
        spread->hart_with_most = hart;
    }
    spread->sum += value;
}

struct section_balance *sections_balance(const struct section_table *table, size_t *count)
{
    *count = 0;
    for (size_t i = 0; i < table->rows.count; i++) {
        if (table->rows.items[i].number >= *count)
            *count = table->rows.items[i].number + 1;
    }
    struct section_balance *balances = calloc(*count + 1, sizeof *balances);
    for (size_t i = 0; balances && i < table->rows.count; i++) {
        const struct section_row *row = &table->rows.items[i];
        struct section_balance *balance = &balances[row->number];
        bool is_first = balance->harts++ == 0;
        balance->has_cycles = row->has_cycles && (is_first || balance->has_cycles);
        widen(&balance->instructions, is_first, row->hart, row->instructions);
        widen(&balance->cycles, is_first, row->hart, row->cycles);
    }
    return balances;
}
