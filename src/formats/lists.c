// Bare lists of addresses, with a stack pointer or a count beside each: docs/formats/samples.md.
//
// Nothing but the look of its numbers marks a list, so detection is wary: most lines must fit, the
// addresses must look like addresses, and no other format may claim the file. Lists that fit
// equally well report the same number of records, and the user is asked.
#include "formats/list_table.h"
#include "isa/registers.h"
#include "trace/format.h"

#include <stdlib.h>
#include <sys/param.h>

enum layout {
    LAYOUT_PCS,
    LAYOUT_PC_SP,
    LAYOUT_SAMPLES,
    LAYOUT_ADDR_COUNT,
    LAYOUT_COUNT_ADDR,
};

// Two numbers and the rest of the line. Those that it lacks are empty.
struct cells {
    struct text items[3];
};

struct entry {
    uint64_t pc, sp, count;
    struct text pc_text, sp_text;
    bool is_interrupted;
};

struct list {
    enum layout layout;
    size_t address_width; // of the widest address that ends a whole line of the head
    struct list_table table;
};

#define IN_LINE static inline __attribute__((always_inline))

IN_LINE bool read_address(struct text cell, uint64_t *address)
{
    if (field_prefixed_hex(cell, address) || field_hex(cell, address))
        return true;
    uint64_t value = 0;
    bool is_address = cell_address(cell, &value);
    *address = value;
    return is_address;
}

// The third column of DynamoRIO's address file.
static bool is_percentage(struct text cell)
{
    uint64_t digits;
    if (!text_take_decimal(&cell, &digits))
        return false;
    bool has_fraction =
        (text_take(&cell, ".") || text_take(&cell, ",")) && text_take_decimal(&cell, &digits);
    return text_is(cell, "%") || (has_fraction && cell.length == 0);
}

IN_LINE bool read_cells(enum layout layout, const struct cells *cells, struct entry *entry)
{
    const struct text *cell = cells->items;
    *entry = (struct entry){.count = 1, .pc_text = layout == LAYOUT_COUNT_ADDR ? cell[1] : cell[0]};
    if (!read_address(entry->pc_text, &entry->pc))
        return false;
    switch (layout) {
    case LAYOUT_PC_SP:
        entry->sp_text = cell[1];
        entry->is_interrupted = cell[2].length > 0;
        return read_address(cell[1], &entry->sp) &&
               (!entry->is_interrupted || text_is_ignoring_case(cell[2], "irq"));
    case LAYOUT_ADDR_COUNT:
        return field_decimal(cell[1], &entry->count) &&
               (cell[2].length == 0 || is_percentage(cell[2]));
    case LAYOUT_COUNT_ADDR:
        return field_decimal(cell[0], &entry->count) && cell[2].length == 0;
    default:
        return cell[1].length == 0;
    }
}

static bool is_separator(char c)
{
    return is_blank(c) || c == ',' || c == ';' || c == ':' || c == '"';
}

// As a spreadsheet or a script may have written them.
static struct cells cells_between_separators(struct text line)
{
    struct cells cells;
    const char *at = line.start, *end = text_end(line);
    while (end > at && is_separator(end[-1]))
        end--;
    for (size_t i = 0; i < COUNT_OF(cells.items); i++) {
        while (at < end && is_separator(*at))
            at++;
        const char *start = at;
        while (at < end && (i == 2 || !is_separator(*at)))
            at++;
        cells.items[i] = text_between(start, at);
    }
    return cells;
}

// "1,234,567" and "1,234.00" are not the count 1 and a percentage, unless commas part all cells.
static bool has_grouped_digits(const struct cells *cells)
{
    const struct text *cell = cells->items;
    return cell[2].length > 0 && text_is(text_between(text_end(cell[1]), cell[2].start), ",") &&
           (!text_is(text_between(text_end(cell[0]), cell[1].start), ",") ||
            text_find(cell[2], ","));
}

static bool read_unusual_line(enum layout layout, struct text line, struct entry *entry)
{
    struct cells cells = cells_between_separators(line);
    if (!(layout == LAYOUT_ADDR_COUNT && has_grouped_digits(&cells)) &&
        read_cells(layout, &cells, entry))
        return true;
    // The first count with thousands marks may come long after the head.
    const struct text *cell = cells.items;
    const char *end = text_end(cell[cell[2].length > 0 ? 2 : 1]);
    if (layout != LAYOUT_ADDR_COUNT || cell[1].length == 0 || !is_digit(end[-1]) ||
        !cell_looks_like_address(cell[0]) || text_find(text_between(cell[1].start, end), "x"))
        return false;
    *entry = (struct entry){.pc_text = cell[0]};
    return read_address(cell[0], &entry->pc) &&
           cell_count(text_between(cell[1].start, end), false, &entry->count);
}

IN_LINE bool read_line(enum layout layout, const struct line_index *lines, struct text line,
                       struct entry *entry)
{
    struct text none = {text_end(line), 0};
    struct fields fields = fields_of(lines, line);
    struct cells cells = {{fields_next(&fields), none, none}};
    if (text_end(cells.items[0]) != text_end(line))
        cells.items[1] = fields_next(&fields);
    if (text_end(cells.items[1]) == text_end(line) && read_cells(layout, &cells, entry))
        return true;
    // Through a copy, so that the usual line's entry can stay in registers.
    struct entry unusual;
    if (!read_unusual_line(layout, line, &unusual))
        return false;
    *entry = unusual;
    return true;
}

// Spike prints this before the histogram of `-g`.
static bool is_histogram_heading(struct text line)
{
    return text_starts_with(line, "PC Histogram size:");
}

static bool is_remark(struct text line)
{
    line = text_trim(line);
    return cells_between_separators(line).items[0].length == 0 || text_starts_with(line, "#") ||
           is_histogram_heading(line);
}

// The digits of the address that ends the line, or 0 if something else does.
static size_t final_address_width(const struct entry *entry, struct text line)
{
    struct text address = entry->sp_text.length > 0 ? entry->sp_text : entry->pc_text;
    if (text_end(address) != text_end(line))
        return 0;
    return address.length - (address.length > 2 && (address.start[1] | 0x20) == 'x' ? 2 : 0);
}

// At a cut, an address that has lost digits would be wrong, whereas a count is only too low.
static bool may_be_cut(const struct list *list, const struct entry *entry, struct text line)
{
    size_t width = final_address_width(entry, line);
    return width > 0 && width < (list->address_width ? list->address_width : 8);
}

static inline void add_sample(const struct reader *reader, struct batch *batch,
                              const struct entry *entry, struct text line)
{
    if (reader->needs & CONTENT_TEXT)
        batch_add_text(batch, line);
    struct event *sample = batch_add_kind(batch, EVENT_SAMPLE, HAS_PC | HAS_VALUE);
    sample->pc = entry->pc;
    sample->value = entry->count;
}

static inline void add_instruction(const struct reader *reader, struct batch *batch,
                                   const struct entry *entry, struct text line)
{
    if (entry->is_interrupted)
        batch_add_kind(batch, EVENT_TRAP, IS_INTERRUPT);
    struct event *instruction = batch_add_kind(batch, EVENT_INSTRUCTION, HAS_PC);
    instruction->pc = entry->pc;
    event_set_text(instruction, line);
    if (entry->sp_text.length > 0 &&
        (reader->needs & (CONTENT_STACK_POINTER | CONTENT_REGISTERS))) {
        struct event *sp = batch_add_kind(batch, EVENT_REGISTER_VALUE, HAS_PC | HAS_VALUE);
        sp->pc = entry->pc;
        sp->register_id = register_stack_pointer(reader->isa);
        sp->value = entry->sp;
    }
}

__attribute__((noinline)) static bool read_row(const struct list *list, struct text line,
                                               struct entry *entry)
{
    const struct list_table *table = &list->table;
    struct table_row row;
    table_row_split(&row, line, table->separator);
    *entry = (struct entry){.count = 1, .pc_text = row.cells[table->address]};
    if (list->layout == LAYOUT_PC_SP) {
        entry->sp_text = row.cells[table->sp];
        entry->is_interrupted =
            row.count > 0 && text_is_ignoring_case(row.cells[row.count - 1], "irq");
    }
    return cell_address(entry->pc_text, &entry->pc) &&
           (list->layout != LAYOUT_PC_SP || cell_address(entry->sp_text, &entry->sp)) &&
           (table->count == NO_COLUMN || table_row_count(table, &row, &entry->count));
}

IN_LINE void parse_any_line(const struct reader *reader, struct batch *batch, struct text line)
{
    const struct list *list = reader->state;
    struct entry entry;
    bool is_table = list->table.is_needed;
    bool is_entry;
    if (is_table) {
        struct entry row; // so that a plain line's entry can stay in registers
        is_entry = read_row(list, line, &row);
        entry = row;
    } else {
        is_entry = read_line(list->layout, &batch->lines, line, &entry);
    }
    is_entry = is_entry && !(batch_line_is_cut(batch, line) && may_be_cut(list, &entry, line));
    if (is_entry && (reader->supplies & CONTENT_SAMPLES))
        add_sample(reader, batch, &entry, line);
    else if (is_entry)
        add_instruction(reader, batch, &entry, line);
    else if (is_remark(line) || (is_table && list_table_is_remark(&list->table, line)))
        batch_add_text(batch, line);
    else
        batch_add_unparsed(batch, line);
}

// Adds the lines from `number` on for as long as each is a PC and nothing else, and returns the
// first that is not. There must be room for an event for each line.
static size_t parse_lone_pcs(struct batch *restrict batch, size_t number)
{
    const uint32_t *ends = batch->lines.ends.items;
    const char *block = batch->block.start, *at = line_index_get(&batch->lines, number).start;
    size_t whole_lines = batch->lines.ends.count - !text_ends_with(batch->block, "\n");
    struct event *event = batch->events.items + batch->events.count;
    for (; number < whole_lines; number++, event++) {
        struct text line = text_between(at, block + ends[number]);
        uint64_t pc;
        if (!field_hex(text_after(line, line.length > 2 && at[1] == 'x' && at[0] == '0' ? 2 : 0),
                       &pc))
            break;
        *event = (struct event){.kind = EVENT_INSTRUCTION, .flags = HAS_PC, .pc = pc};
        event_set_text(event, line);
        at = text_end(line) + 1;
    }
    batch->events.count = (size_t)(event - batch->events.items);
    return number;
}

static void parse_list(const struct reader *reader, struct batch *batch)
{
    const struct list *list = reader->state;
    size_t count = batch->lines.ends.count;
    bool has_lone_pcs = list->layout == LAYOUT_PCS && !list->table.is_needed &&
                        array_reserve(&batch->events, count);
    for (size_t i = 0; i < count; i++) {
        if (has_lone_pcs && (i = parse_lone_pcs(batch, i)) == count)
            break;
        parse_any_line(reader, batch, line_index_get(&batch->lines, i));
    }
}

struct survey {
    size_t entries, convincing_entries, other_lines;
    size_t sp_changes, steps; // a step is to the next instruction, or into a handler
    size_t address_width;
    bool has_histogram_heading, has_interrupt;
};

static struct survey survey_head(enum layout layout, const struct line_index *head)
{
    struct survey survey = {0};
    const uint64_t longest_instruction = 15;
    uint64_t pc = 0, sp = 0;
    for (size_t i = 0; i < head->ends.count; i++) {
        struct text line = line_index_get(head, i);
        struct entry entry;
        if (!read_line(layout, head, line, &entry)) {
            survey.other_lines += !is_remark(line);
            survey.has_histogram_heading |= is_histogram_heading(line);
            continue;
        }
        survey.entries++;
        survey.convincing_entries +=
            cell_looks_like_address(entry.pc_text) &&
            (entry.sp_text.length == 0 || cell_looks_like_address(entry.sp_text));
        survey.sp_changes += entry.sp != sp;
        survey.steps +=
            entry.is_interrupted || (entry.pc > pc && entry.pc - pc <= longest_instruction);
        pc = entry.pc;
        sp = entry.sp;
        survey.has_interrupt |= entry.is_interrupted;
        if (text_end(line) != text_end(head->block))
            survey.address_width = MAX(survey.address_width, final_address_width(&entry, line));
    }
    return survey;
}

static bool is_convincing(enum layout layout, const struct survey *survey)
{
    const size_t too_few_to_judge = 8;
    // Many addresses are written with decimal digits alone, but in no real list nearly all.
    bool has_addresses = survey->convincing_entries * 8 > survey->entries;
    // Most instructions leave the stack pointer alone.
    bool is_steady = survey->sp_changes <= too_few_to_judge + survey->entries * 3 / 4;
    // A memory map and a table of ranges have two addresses a line too, but nothing runs in them.
    bool runs = layout != LAYOUT_PC_SP || survey->steps * 8 > survey->entries;
    return survey->entries >= survey->other_lines && has_addresses && is_steady && runs;
}

static bool fits_table(enum layout layout, const struct list_table *table)
{
    if (table->question)
        return layout == LAYOUT_SAMPLES;
    if (table->count != NO_COLUMN)
        return layout == (table->address < table->count ? LAYOUT_ADDR_COUNT : LAYOUT_COUNT_ADDR);
    if (table->sp != NO_COLUMN)
        return layout == LAYOUT_PC_SP;
    return layout == LAYOUT_SAMPLES ||
           (layout == LAYOUT_PCS && (table->column_count == 1 || table->has_steps));
}

static size_t count_entries(enum layout layout, const struct line_index *head)
{
    struct survey survey = survey_head(layout, head);
    bool fits =
        survey.has_histogram_heading ? layout == LAYOUT_ADDR_COUNT : is_convincing(layout, &survey);
    return fits ? survey.entries : 0;
}

static size_t detect_list(enum layout layout, const struct line_index *head)
{
    struct list_table table;
    size_t entries = count_entries(layout, head);
    if (list_table_survey(&table, head) && (table.is_needed || table.question)) {
        if (table.is_needed)
            entries = fits_table(layout, &table) ? table.rows : 0;
        else if (layout == LAYOUT_SAMPLES) // only to ask, and any other reading is better
            entries =
                count_entries(LAYOUT_ADDR_COUNT, head) + count_entries(LAYOUT_PC_SP, head) == 0;
    }
    return entries;
}

static bool ask_for_columns(const struct reader *reader, const struct list_table *table,
                            struct error *error)
{
    return error_set(error,
                     "%s: %s list of addresses, but %s; choose the columns by number or heading, "
                     "as in --trace-option address=%zu, and --trace-option count=N if there is one",
                     reader->name,
                     table->is_needed ? "this is a"
                                      : "not a trace in any known format. It may be a",
                     table->question, table->address % NO_COLUMN + 1);
}

// What the user says of the layout holds against a guess, but not against a heading.
static bool settle_table(struct list *list, const struct reader *reader, struct error *error)
{
    struct list_table *table = &list->table;
    bool is_chosen = reader_setting(reader, "address") || reader_setting(reader, "count") ||
                     reader_setting(reader, "sp");
    bool is_guess = table->title_count == 0 && !is_chosen;
    bool has_counts = list->layout == LAYOUT_ADDR_COUNT || list->layout == LAYOUT_COUNT_ADDR;
    bool lacks_column = (has_counts && table->count == NO_COLUMN) ||
                        (list->layout == LAYOUT_PC_SP && table->sp == NO_COLUMN);
    if (lacks_column &&
        (is_guess || (table->column_count == 2 && !is_chosen && !table->has_clock))) {
        table->is_needed = false;
        return true;
    }
    if (lacks_column && !table->question)
        table->question = has_counts ? "it has no count" : "it has no stack pointer";
    if (!(reader->supplies & CONTENT_SAMPLES))
        table->count = NO_COLUMN;
    if (list->layout == LAYOUT_PCS && table->question && table->address != NO_COLUMN &&
        table->is_needed)
        return true;
    return !table->question || ask_for_columns(reader, table, error);
}

static bool open_list(enum layout layout, struct reader *reader, const struct line_index *head,
                      struct error *error)
{
    struct survey survey = survey_head(layout, head);
    struct list *list = reader->state = malloc(sizeof *list);
    if (!list)
        return error_no_memory(error);
    *list = (struct list){layout, survey.address_width};
    if (!survey.has_interrupt)
        reader->supplies &= ~(unsigned)CONTENT_TRAPS;
    return list_table_open(&list->table, reader, head, error) && settle_table(list, reader, error);
}

#define ADDRESS_HELP "the column of the address: its heading, or its number from 1"
#define COUNT_HELP "the column of the count, or 'none'"

static const struct format_option pcs_options[] = {{"address", ADDRESS_HELP}, {0}};
static const struct format_option pc_sp_options[] = {
    {"address", ADDRESS_HELP}, {"sp", "the column of the stack pointer"}, {0}};
static const struct format_option samples_options[] = {
    {"address", ADDRESS_HELP, .selects_format = true}, {"count", COUNT_HELP, true}, {0}};

static size_t detect_pcs(const struct line_index *head)
{
    return detect_list(LAYOUT_PCS, head);
}

static bool open_pcs(struct reader *reader, const struct line_index *head, struct error *error)
{
    return open_list(LAYOUT_PCS, reader, head, error);
}

const struct format pcs_format = {
    .name = "pcs",
    .summary = "one address a line, in order of execution",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_TEXT,
    // Such a list is usually cut from a simulator's log.
    .habits = {.omits_trapping_instructions = true},
    .options = pcs_options,
    .detect = detect_pcs,
    .open = open_pcs,
    .is_bare = true,
    .close = reader_free_state,
    .parse = parse_list,
};

static size_t detect_pc_sp(const struct line_index *head)
{
    return detect_list(LAYOUT_PC_SP, head);
}

static bool open_pc_sp(struct reader *reader, const struct line_index *head, struct error *error)
{
    return open_list(LAYOUT_PC_SP, reader, head, error);
}

const struct format pc_sp_format = {
    .name = "pc-sp",
    .summary = "address and stack pointer, in order of execution",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_STACK_POINTER | CONTENT_TRAPS | CONTENT_TEXT,
    .habits = {.omits_trapping_instructions = true},
    .options = pc_sp_options,
    .detect = detect_pc_sp,
    .open = open_pc_sp,
    .is_bare = true,
    .close = reader_free_state,
    .parse = parse_list,
};

static size_t detect_samples(const struct line_index *head)
{
    return detect_list(LAYOUT_SAMPLES, head);
}

static bool open_samples(struct reader *reader, const struct line_index *head, struct error *error)
{
    return open_list(LAYOUT_SAMPLES, reader, head, error);
}

const struct format samples_format = {
    .name = "samples",
    .summary = "one sampled address a line, in no order",
    .supplies = CONTENT_SAMPLES | CONTENT_TEXT,
    .options = samples_options,
    .detect = detect_samples,
    .open = open_samples,
    .is_bare = true,
    .close = reader_free_state,
    .parse = parse_list,
};

static size_t detect_addr_count(const struct line_index *head)
{
    return detect_list(LAYOUT_ADDR_COUNT, head);
}

static bool open_addr_count(struct reader *reader, const struct line_index *head,
                            struct error *error)
{
    return open_list(LAYOUT_ADDR_COUNT, reader, head, error);
}

const struct format addr_count_format = {
    .name = "addr-count",
    .summary = "address, then count",
    .supplies = CONTENT_SAMPLES | CONTENT_TEXT,
    .options = samples_options,
    .detect = detect_addr_count,
    .open = open_addr_count,
    .is_bare = true,
    .close = reader_free_state,
    .parse = parse_list,
};

static size_t detect_count_addr(const struct line_index *head)
{
    return detect_list(LAYOUT_COUNT_ADDR, head);
}

static bool open_count_addr(struct reader *reader, const struct line_index *head,
                            struct error *error)
{
    return open_list(LAYOUT_COUNT_ADDR, reader, head, error);
}

const struct format count_addr_format = {
    .name = "count-addr",
    .summary = "count, then address",
    .supplies = CONTENT_SAMPLES | CONTENT_TEXT,
    .options = samples_options,
    .detect = detect_count_addr,
    .open = open_count_addr,
    .is_bare = true,
    .close = reader_free_state,
    .parse = parse_list,
};
