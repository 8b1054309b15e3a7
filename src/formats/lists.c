// Bare lists of addresses, with a stack pointer or a count beside each: docs/formats/samples.md.
//
// Nothing but the look of its numbers marks a list, so detection is wary: most lines must fit, the
// addresses must look like addresses, and no other format may claim the file. Lists that fit
// equally well report the same number of records, and the user is asked.
#include "formats/dynamorio/symbol_file.h"
#include "formats/riscv/habits.h"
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
};

#define IN_LINE static inline __attribute__((always_inline))

IN_LINE bool read_address(struct text cell, uint64_t *address)
{
    if (field_prefixed_hex(cell, address) || field_hex(cell, address))
        return true;
    struct text rest = cell;
    uint64_t value = 0;
    bool is_address = debugger_take_address(&rest, &value) && rest.length == 0;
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
    return !(layout == LAYOUT_ADDR_COUNT && has_grouped_digits(&cells)) &&
           read_cells(layout, &cells, entry);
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

static void parse_list(const struct reader *reader, struct batch *batch)
{
    const struct list *list = reader->state;
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct text line = line_index_get(&batch->lines, i);
        struct entry entry;
        bool is_entry = read_line(list->layout, &batch->lines, line, &entry) &&
                        !(batch_line_is_cut(batch, line) && may_be_cut(list, &entry, line));
        if (is_entry && (reader->supplies & CONTENT_SAMPLES))
            add_sample(reader, batch, &entry, line);
        else if (is_entry)
            add_instruction(reader, batch, &entry, line);
        else if (is_remark(line))
            batch_add_text(batch, line);
        else
            batch_add_unparsed(batch, line);
    }
}

// Neither a word such as "face" nor a plain decimal number, unless padded to a register's width.
static bool looks_like_address(struct text cell)
{
    size_t digits = 0;
    for (size_t i = 0; i < cell.length; i++)
        digits += is_digit(cell.start[i]);
    return (digits > 0 && digits < cell.length) || cell.length == 8 || cell.length == 16;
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
            looks_like_address(entry.pc_text) &&
            (entry.sp_text.length == 0 || looks_like_address(entry.sp_text));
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

static bool is_claimed_by_another_format(const struct line_index *head)
{
    for (const struct format *const *format = formats; *format; format++) {
        if ((*format)->parse != parse_list && (*format)->detect(head) > 0)
            return true;
    }
    return false;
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

static size_t detect_list(enum layout layout, const struct line_index *head)
{
    struct survey survey = survey_head(layout, head);
    bool fits =
        survey.has_histogram_heading ? layout == LAYOUT_ADDR_COUNT : is_convincing(layout, &survey);
    return fits && !is_claimed_by_another_format(head) ? survey.entries : 0;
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
    return true;
}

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
    .habits = {.boot_rom = RISCV_BOOT_ROM, .omits_trapping_instructions = true},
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
    .habits = {.boot_rom = RISCV_BOOT_ROM, .omits_trapping_instructions = true},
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
    .detect = detect_count_addr,
    .open = open_count_addr,
    .is_bare = true,
    .close = reader_free_state,
    .parse = parse_list,
};
