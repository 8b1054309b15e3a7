// A line is cut into cells, such as "80000084" and "x2", with marks and blanks between them. Lines
// that have the same marks up to a cell make a table. The table whose last column follows the
// program's code best is the trace, and its other columns are named by what they hold.
#include "formats/lines/proposal.h"

#include "formats/lines/pattern.h"
#include "formats/port_fit.h"

#include <ctype.h>
#include <sys/param.h>

enum {
    MAX_ROWS = 32768,
    ROWS_FOR_PC = 2048, // these are looked at many times
    MAX_CELLS = 32,
    MAX_CANDIDATES = 64,
    MAX_HARTS = 64,
    LEAST_ROWS = 3,
    NOTATIONS = 3,
    NO_CELL = MAX_CELLS,
};

struct row {
    struct text line;
    struct span cells[MAX_CELLS];
    uint32_t marks[MAX_CELLS]; // a hash of all that is no cell, up to each cell
    size_t count;
};

// The rows that have these marks, with the PC in this cell.
struct candidate {
    size_t cell;
    uint32_t marks;
    enum notation notation;
    size_t hart, valid; // cells, or NO_CELL
};

struct column {
    enum port_field field; // PORT_FIELD_COUNT if it is skipped
    enum notation notation;
};

struct survey {
    const struct program *program;
    struct row rows[MAX_ROWS];
    size_t row_count;
    // Those of one candidate.
    const struct row *chosen[MAX_ROWS];
    size_t chosen_count, cell_count;
    uint64_t pcs[MAX_ROWS];
    struct optional_value values[MAX_ROWS];
    struct column columns[MAX_CELLS];
};

static bool is_in_cell(char c)
{
    return isalnum((uint8_t)c) || (c && strchr("_.+-$", c));
}

static void cut_cells(struct row *row, struct text line)
{
    *row = (struct row){text_trim(line)};
    struct text rest = {row->line.start, MIN(row->line.length, UINT16_MAX)};
    uint32_t marks = 0;
    while (rest.length > 0 && row->count < MAX_CELLS) {
        size_t length = 0;
        while (length < rest.length && is_in_cell(rest.start[length]))
            length++;
        if (length > 0) {
            row->marks[row->count] = marks = marks * 31 + 1;
            row->cells[row->count++] = span_of(row->line, (struct text){rest.start, length});
        } else if (!is_blank(rest.start[0])) {
            marks = marks * 31 + (uint8_t)rest.start[0];
        }
        rest = text_after(rest, MAX(length, 1));
    }
}

static struct text cell_of(const struct row *row, size_t cell)
{
    return (struct text){row->line.start + row->cells[cell].start, row->cells[cell].length};
}

// The letters of "x10" or "hart0", and those of "125ns", are no part of a decimal number.
static struct text without_letters(struct text cell)
{
    while (cell.length > 0 && !is_digit(cell.start[0]))
        cell = text_after(cell, 1);
    while (cell.length > 0 && !is_digit(text_end(cell)[-1]))
        cell.length--;
    return cell;
}

static struct optional_value read_cell(const struct survey *survey, struct text cell,
                                       enum notation notation)
{
    uint32_t id;
    if (notation == NOTATION_HEX)
        return optional_hex(cell);
    if (notation == NOTATION_NAME)
        return register_named(program_image(survey->program, 0)->isa, cell, &id)
                   ? known(id)
                   : (struct optional_value){0};
    struct text digits = without_letters(cell);
    return digits.length > 0 && !text_starts_with(cell, "-")
               ? pattern_rare_value(digits, NOTATION_DECIMAL)
               : (struct optional_value){0};
}

static bool is_row_of(const struct row *row, const struct candidate *candidate)
{
    return row->count > candidate->cell && row->marks[candidate->cell] == candidate->marks;
}

// Takes the candidate's rows, and counts the cells that all of them have.
static void choose(struct survey *survey, const struct candidate *candidate)
{
    survey->chosen_count = 0;
    survey->cell_count = MAX_CELLS;
    for (const struct row *row = survey->rows; row < survey->rows + survey->row_count; row++) {
        if (!is_row_of(row, candidate) ||
            (candidate->valid != NO_CELL &&
             (row->count <= candidate->valid || !text_is(cell_of(row, candidate->valid), "1"))))
            continue;
        struct optional_value pc =
            read_cell(survey, cell_of(row, candidate->cell), candidate->notation);
        if (!pc.is_known)
            continue;
        survey->pcs[survey->chosen_count] = pc.value;
        survey->chosen[survey->chosen_count++] = row;
        survey->cell_count = MIN(survey->cell_count, row->count);
        while (row->marks[survey->cell_count - 1] !=
               survey->chosen[0]->marks[survey->cell_count - 1])
            survey->cell_count--;
    }
}

// Whether all chosen rows have the same letters around the cell's number.
static bool has_same_letters(const struct survey *survey, size_t cell)
{
    struct text first = cell_of(survey->chosen[0], cell), number = without_letters(first);
    for (size_t i = 0; i < survey->chosen_count; i++) {
        struct text text = cell_of(survey->chosen[i], cell), its = without_letters(text);
        if (its.length == 0 ||
            !text_equals(text_between(text.start, its.start),
                         text_between(first.start, number.start)) ||
            !text_equals(text_between(text_end(its), text_end(text)),
                         text_between(text_end(number), text_end(first))))
            return false;
    }
    return true;
}

// Each cell is a column in each notation.
static enum notation notation_of(size_t column)
{
    return (enum notation[NOTATIONS]){NOTATION_HEX, NOTATION_DECIMAL,
                                      NOTATION_NAME}[column % NOTATIONS];
}

static const struct optional_value *read_column(void *context, size_t column, bool is_flag)
{
    struct survey *survey = context;
    size_t cell = column / NOTATIONS;
    enum notation notation = notation_of(column);
    if (survey->columns[cell].field != PORT_FIELD_COUNT || (is_flag && notation == NOTATION_NAME) ||
        (notation == NOTATION_DECIMAL && !has_same_letters(survey, cell)))
        return NULL;
    for (size_t i = 0; i < survey->chosen_count; i++) {
        survey->values[i] = read_cell(survey, cell_of(survey->chosen[i], cell), notation);
        if (!survey->values[i].is_known && !optional_is_undefined(survey->values[i]))
            return NULL;
    }
    return survey->values;
}

struct rating {
    int64_t flow;
    size_t in_code;
};

static struct rating rate(struct survey *survey, const struct candidate *candidate)
{
    struct flow_fit fits[MAX_HARTS] = {0};
    struct rating rating = {0};
    choose(survey, candidate);
    for (size_t i = 0; i < survey->chosen_count; i++) {
        struct optional_value hart = known(0);
        if (candidate->hart != NO_CELL)
            hart = read_cell(survey, cell_of(survey->chosen[i], candidate->hart), NOTATION_DECIMAL);
        if (!hart.is_known || hart.value >= MAX_HARTS)
            return (struct rating){INT64_MIN};
        struct code_at code = code_at(survey->program, survey->pcs[i]);
        rating.in_code += code.is_code;
        flow_fit_add(&fits[hart.value], &code);
    }
    for (size_t i = 0; i < MAX_HARTS; i++)
        rating.flow += flow_fit_score(&fits[i]);
    return rating;
}

// A log of several harts, or with a line for each cycle, follows the code only with that column.
static struct rating refine(struct survey *survey, struct candidate *candidate)
{
    const struct candidate plain = *candidate;
    struct rating best = rate(survey, &plain);
    size_t cells = survey->chosen_count > 0 ? survey->cell_count : 0;
    int64_t margin = (int64_t)survey->chosen_count / 8;
    if (best.flow >= (int64_t)survey->chosen_count - margin ||
        4 * best.in_code < survey->chosen_count)
        return best;
    for (size_t i = 0; i < 2 * cells; i++) {
        struct candidate other = plain;
        size_t cell = i < cells ? i : i - cells;
        *(i < cells ? &other.valid : &other.hart) = cell;
        struct rating rating = rate(survey, &other);
        if (cell != plain.cell && rating.flow > MAX(best.flow + margin, 0) &&
            has_same_letters(survey, cell)) {
            best = rating;
            *candidate = other;
        }
    }
    return best;
}

static bool is_listed(const struct candidate *list, size_t count, const struct candidate *candidate)
{
    for (size_t i = 0; i < count; i++) {
        if (list[i].cell == candidate->cell && list[i].marks == candidate->marks &&
            list[i].notation == candidate->notation)
            return true;
    }
    return false;
}

static size_t list_candidates(const struct survey *survey, struct candidate *list)
{
    size_t count = 0;
    // From the middle on, since a banner has addresses too.
    for (size_t i = 0; i < survey->row_count; i++) {
        const struct row *row = &survey->rows[(i + survey->row_count / 2) % survey->row_count];
        for (size_t k = 0; k < 2 * row->count && count < MAX_CANDIDATES; k++) {
            struct candidate found = {k / 2, row->marks[k / 2], notation_of(k % 2), NO_CELL,
                                      NO_CELL};
            struct text cell = cell_of(row, found.cell);
            struct optional_value pc = read_cell(survey, cell, found.notation);
            if (pc.is_known &&
                (found.notation == NOTATION_HEX || text_equals(cell, without_letters(cell))) &&
                !is_listed(list, count, &found) && code_at(survey->program, pc.value).is_code)
                list[count++] = found;
        }
    }
    return count;
}

// Whether the column of `earlier` shows each PC one row before `later` does, as a next PC would.
static bool runs_ahead(struct survey *survey, const struct candidate *earlier,
                       const struct candidate *later)
{
    size_t same = 0;
    choose(survey, later);
    for (size_t i = 1; i < survey->chosen_count && earlier->cell < survey->cell_count; i++)
        same += survey->pcs[i] ==
                read_cell(survey, cell_of(survey->chosen[i - 1], earlier->cell), earlier->notation)
                    .value;
    return 4 * same > 3 * survey->chosen_count;
}

static bool find_pc(struct survey *survey, bool is_doubtful, struct candidate *best)
{
    struct candidate list[MAX_CANDIDATES];
    int64_t best_score = 0;
    for (size_t i = 0, count = list_candidates(survey, list); i < count; i++) {
        struct rating rating = refine(survey, &list[i]);
        choose(survey, &list[i]);
        bool is_inside = rating.in_code >= LEAST_ROWS &&
                         10 * rating.in_code >= 9 * survey->chosen_count &&
                         2 * rating.in_code >= survey->row_count;
        int64_t score = rating.flow >= LEAST_ROWS - 1 ? MAX_ROWS + rating.flow
                        : is_doubtful && is_inside    ? (int64_t)rating.in_code
                                                      : 0;
        bool is_better = score > best_score;
        if (score > 0 && best_score > 0 && runs_ahead(survey, best, &list[i]))
            is_better = true;
        else if (is_better && best_score > 0 && runs_ahead(survey, &list[i], best))
            is_better = false;
        if (is_better) {
            *best = list[i];
            best_score = score;
        }
    }
    return best_score > 0;
}

// A decimal column that never falls. One that counts the rows one by one may number the
// instructions, and so is taken only if its label says that it counts cycles.
static enum port_field clock_in(struct survey *survey, size_t cell)
{
    const struct optional_value *values = read_column(survey, cell * NOTATIONS + 1, false);
    size_t rises = 0, ones = 0, tens = 0, count = survey->chosen_count;
    for (size_t i = 1; values && i < count; i++) {
        uint64_t step = values[i].value - values[i - 1].value;
        if (values[i].value < values[i - 1].value)
            return PORT_FIELD_COUNT;
        rises += step > 0;
        ones += step == 1;
        tens += step % 10 == 0;
    }
    const struct row *row = survey->chosen[count - 1];
    struct text text = cell_of(row, cell), label = cell_of(row, cell - (cell > 0));
    label = text_between(label.start, text_end(text));
    bool is_cycle = memmem(label.start, label.length, "ycle", 4) || text_find(label, "cyc");
    if (4 * rises < count || (ones + 1 == count && !is_cycle))
        return PORT_FIELD_COUNT;
    bool is_time = tens + 1 == count || text_ends_with(text, "s") || text_find(text, ".");
    return is_time && !is_cycle ? PORT_TIME : PORT_CYCLE;
}

static bool name_columns(struct survey *survey, const struct candidate *found)
{
    struct column *columns = survey->columns;
    choose(survey, found);
    for (size_t cell = 0; cell < MAX_CELLS; cell++)
        columns[cell] = (struct column){cell == found->cell    ? PORT_PC
                                        : cell == found->hart  ? PORT_HART
                                        : cell == found->valid ? PORT_VALID
                                                               : PORT_FIELD_COUNT,
                                        cell == found->cell ? found->notation : NOTATION_DECIMAL};
    size_t fields[PORT_FIELD_COUNT];
    struct port_table table = {
        survey->program, survey->pcs, survey->chosen_count,  survey->cell_count * NOTATIONS,
        read_column,     survey,      found->hart != NO_CELL};
    if (!port_find_fields(&table, fields))
        return false;
    uint32_t named = 0;
    for (enum port_field field = 0; field < PORT_FIELD_COUNT; field++) {
        if (fields[field] != PORT_NO_COLUMN)
            columns[fields[field] / NOTATIONS] = (struct column){field, notation_of(fields[field])};
    }
    for (size_t cell = 0; cell < survey->cell_count; cell++) {
        enum port_field clock = clock_in(survey, cell);
        if (clock != PORT_FIELD_COUNT && !(named & PORT_BIT(clock)))
            columns[cell] = (struct column){clock, NOTATION_DECIMAL};
        named |= PORT_BIT(clock);
    }
    return true;
}

static void add_literal(struct buffer *pattern, struct text text)
{
    while (text.length > 0) {
        if (text_take_blanks(&text)) {
            buffer_add_char(pattern, ' ');
            continue;
        }
        buffer_add_repeated(pattern, text.start[0], strchr("{}", text.start[0]) ? 2 : 1);
        text = text_after(text, 1);
    }
}

// The marks before a cell. Blanks that only pad a number are left out, as it may grow to fill them.
static void add_marks(struct buffer *pattern, const struct survey *survey, size_t cell)
{
    struct text marks = text_of("");
    bool is_padding = false;
    for (size_t i = 0; i < survey->chosen_count; i++) {
        const struct row *row = survey->chosen[i];
        marks = text_between(cell ? text_end(cell_of(row, cell - 1)) : row->line.start,
                             cell_of(row, cell).start);
        is_padding |= marks.length == 0 || !is_blank(text_end(marks)[-1]);
    }
    struct text own = text_trim(marks);
    if (own.length > 0 && (is_padding || strchr("=[(#@", text_end(own)[-1]) ||
                           (text_end(marks) - text_end(own) > 1 && is_digit(*text_end(marks)))))
        marks = text_between(marks.start, text_end(own));
    add_literal(pattern, marks);
}

// A word stays if it is a label. Any other may change later in the log, as the mode does.
static bool is_label(const struct survey *survey, size_t cell)
{
    struct text first = cell_of(survey->chosen[0], cell);
    for (size_t i = 0; i < survey->chosen_count; i++) {
        if (!text_equals(cell_of(survey->chosen[i], cell), first))
            return false;
    }
    return without_letters(first).length == 0 &&
           (!isalpha((uint8_t)first.start[0]) || *text_end(first) == '=' ||
            *text_end(first) == ':' || (cell == 0 && first.length > 1));
}

static void add_cell(struct buffer *pattern, const struct survey *survey, size_t cell)
{
    static const char *const suffixes[] = {"", ":d", ":b", ":name"};
    struct column column = survey->columns[cell];
    struct text text = cell_of(survey->chosen[0], cell);
    struct text number = column.notation == NOTATION_DECIMAL ? without_letters(text) : text;
    if (column.field == PORT_FIELD_COUNT) {
        add_literal(pattern, is_label(survey, cell) ? text : text_of(""));
        buffer_add(pattern, is_label(survey, cell) ? "" : "{*}");
        return;
    }
    add_literal(pattern, text_between(text.start, number.start));
    buffer_printf(pattern, "{%s%s}", port_field_names[column.field], suffixes[column.notation]);
    add_literal(pattern, text_between(text_end(number), text_end(text)));
}

// The rest may be skipped only after a blank or a mark, and the lines may differ in which they
// have.
static void add_ending(struct buffer *pattern, const struct survey *survey, size_t last)
{
    char mark = 0;
    for (size_t i = 0; i < survey->chosen_count; i++) {
        const struct row *row = survey->chosen[i];
        const char *end = text_end(cell_of(row, last));
        if (end < text_end(row->line) && (!mark || is_blank(*end)))
            mark = is_blank(*end) ? ' ' : *end;
    }
    add_literal(pattern, (struct text){&mark, mark != 0});
    buffer_add(pattern, mark ? "{*}" : "");
}

// A pattern is proposed only if the matcher takes the lines that it was made from.
static bool reads_chosen_rows(const struct survey *survey, struct text source)
{
    struct pattern pattern;
    struct pattern_match match;
    size_t count = 0;
    if (!pattern_compile(&pattern, source, &(struct error){0}))
        return false;
    for (size_t i = 0; i < survey->chosen_count; i++) {
        struct text line = survey->chosen[i]->line;
        count += pattern_match(&pattern, line, &match, NULL) &&
                 pattern_value(&pattern, &match, line, PORT_PC).value == survey->pcs[i];
    }
    return 100 * count >= 99 * survey->chosen_count;
}

static void add_pattern(const struct survey *survey, size_t pc_cell, struct buffer *options)
{
    struct buffer pattern = {0};
    for (size_t last = survey->cell_count; last-- > pc_cell && options->length == 0;) {
        if (survey->columns[last].field == PORT_FIELD_COUNT)
            continue;
        pattern.length = 0;
        for (size_t cell = 0; cell <= last; cell++) {
            add_marks(&pattern, survey, cell);
            add_cell(&pattern, survey, cell);
        }
        add_ending(&pattern, survey, last);
        if (!pattern.failed && reads_chosen_rows(survey, buffer_text(&pattern)))
            settings_add_option(options, "pattern", buffer_text(&pattern));
    }
    buffer_free(&pattern);
}

void lines_propose(const struct line_index *head, const struct program *program, bool is_doubtful,
                   struct buffer *options)
{
    struct survey *survey = calloc(1, sizeof *survey);
    if (!survey)
        return;
    survey->program = program;
    // A banner may be long, so the rows begin at the first line with an address of code.
    struct candidate found, list[MAX_CANDIDATES];
    for (size_t i = 0; i < head->ends.count && survey->row_count < MAX_ROWS; i++) {
        cut_cells(&survey->rows[survey->row_count++], line_index_get(head, i));
        if (survey->row_count == 1 && list_candidates(survey, list) == 0)
            survey->row_count = 0;
    }
    size_t row_count = survey->row_count;
    survey->row_count = MIN(row_count, ROWS_FOR_PC);
    bool has_pc = find_pc(survey, is_doubtful, &found);
    survey->row_count = row_count;
    if (has_pc && name_columns(survey, &found))
        add_pattern(survey, found.cell, options);
    free(survey);
}
