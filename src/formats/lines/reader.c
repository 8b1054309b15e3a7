// Lines that the user describes with patterns: docs/formats/lines.md.
#include "formats/lines/described.h"
#include "formats/lines/proposal.h"

#include <sys/param.h>

enum {
    MAX_PATTERNS = 16,
    SURVEYED_LINES = 1024,
    QUOTED_BYTES = 24,
};

// A log may describe itself, in a line that begins so and goes on with "pattern=" or "skip=".
#define OWN_SETTING "# tracegloss "

size_t line_last_width(struct matched_line line)
{
    const struct pattern_piece *last = &line.pattern->steps[line.pattern->step_count - 1];
    while (last > line.pattern->steps && (last->kind == MATCH_REST || last->kind == MATCH_BLANKS))
        last--;
    if (last->kind != MATCH_VALUE)
        return 0;
    struct text digits = pattern_text(line.match, line.text, last->field);
    return text_end(digits) == text_end(line.text) ? digits.length : 0;
}

bool line_is_setting(struct text line, struct text *setting)
{
    *setting = text_trim(line);
    return text_take(setting, OWN_SETTING) &&
           (text_starts_with(*setting, "pattern=") || text_starts_with(*setting, "skip="));
}

// `setting` is "pattern=..." or "skip=...". Any other is ignored.
static bool add_kind(struct described *described, struct text setting, struct error *error)
{
    bool is_skipped = text_take(&setting, "skip=");
    if (!is_skipped && !text_take(&setting, "pattern="))
        return true;
    if (described->kinds.count == MAX_PATTERNS)
        return error_set(error, "there are more than the limit of %d patterns", MAX_PATTERNS);
    if (!array_reserve(&described->kinds, 1))
        return error_no_memory(error);
    struct line_kind *kind = &described->kinds.items[described->kinds.count++];
    *kind = (struct line_kind){.is_skipped = is_skipped};
    const int shown = 300;
    if (!pattern_compile(&kind->pattern, setting, error))
        return error_set(error, "the pattern '%.*s', %s", (int)MIN(setting.length, (size_t)shown),
                         setting.start, error->message);
    uint32_t fields = kind->pattern.fields;
    if (is_skipped || (fields & PORT_BIT(PORT_PC)) || (fields & PORT_EFFECTS))
        return true;
    return error_set(error, "the pattern '%.*s' has no {pc}", shown, kind->pattern.source);
}

// The user's settings go before the log's own.
static bool add_kinds(struct described *described, struct format_settings settings,
                      const struct line_index *head, struct error *error)
{
    for (size_t i = 0; i < settings.count; i++) {
        if (!add_kind(described, text_of(settings.items[i]), error))
            return false;
    }
    bool has_pattern = false;
    for (size_t i = 0; i < described->kinds.count; i++)
        has_pattern |= !described->kinds.items[i].is_skipped;
    struct text setting;
    for (size_t i = 0; i < head->ends.count && !has_pattern; i++) {
        bool is_known = !line_is_setting(line_index_get(head, i), &setting);
        // Each run that was appended to the log repeats them.
        for (size_t k = 0; k < described->kinds.count && !is_known; k++)
            is_known = text_ends_with(setting, described->kinds.items[k].pattern.source) &&
                       setting.length <=
                           strlen("pattern=") + strlen(described->kinds.items[k].pattern.source);
        if (!is_known && !add_kind(described, setting, error))
            return false;
    }
    return true;
}

// What the head of the log shows.
struct survey {
    size_t instructions, risc_v_steps;
    uint64_t next_pc;
    bool has_compressed, is_wide;
    size_t best_steps; // of a line that has not matched
};

static void survey_instruction(struct reader *reader, struct survey *survey,
                               struct matched_line line)
{
    uint64_t pc = line_value(line, PORT_PC).value;
    struct optional_value opcode = {0};
    if (line_has(line, PORT_OPCODE))
        opcode = line_value(line, PORT_OPCODE);
    bool is_compressed = riscv_is_compressed((uint32_t)opcode.value);
    survey->instructions++;
    survey->risc_v_steps += opcode.is_known && pc == survey->next_pc;
    survey->next_pc = pc + (is_compressed ? 2 : 4);
    survey->has_compressed |= opcode.value && is_compressed;
    survey->is_wide |= pc > UINT32_MAX || (opcode.value & 0x5f) == 0x1b || // addiw and the like
                       (line.pattern->notations[PORT_PC] == NOTATION_HEX &&
                        line.match->fields[PORT_PC].length > 8);
    if (line_has(line, PORT_TIME) && line.pattern->notations[PORT_TIME] == NOTATION_DECIMAL) {
        struct text time = pattern_text(line.match, line.text, PORT_TIME);
        struct text unit = text_trim(text_between(text_end(time), text_end(line.text)));
        unit.length = text_starts_with(unit, "s ") ? 1 : MIN(unit.length, 2);
        time_scale_widen(&reader->time_scale, time, unit);
    }
}

// Remembers the line that comes closest to a pattern, and where it departs from it.
static void survey_misfit(const struct reader *reader, struct survey *survey,
                          const struct pattern *pattern, struct text line, size_t number)
{
    struct described *described = reader->state;
    struct pattern_trail trail;
    pattern_match(pattern, line, &(struct pattern_match){0}, &trail);
    if (!(pattern->fields & PORT_BIT(PORT_PC)) || trail.step_count < survey->best_steps)
        return;
    survey->best_steps = trail.step_count + 1;
    struct span last = trail.step_count ? trail.steps[trail.step_count - 1] : (struct span){0};
    struct text rest = text_after(line, last.start + last.length);
    rest.length = MIN(rest.length, QUOTED_BYTES);
    struct error *misfit = &described->misfit;
    error_format(
        misfit, "%s:%zu: no line fits the pattern. This one has '%.*s' at column %zu, where ",
        reader->name, number + 1, TEXT_ARGUMENTS(rest), (size_t)(rest.start - line.start) + 1);
    const struct pattern_piece *step =
        &pattern->steps[MIN(trail.step_count, pattern->step_count - 1)];
    if (trail.step_count == pattern->step_count)
        error_format(misfit, "%sthe pattern has ended; ' {*}' at its end skips the rest",
                     misfit->message);
    else
        error_format(misfit, "%sthe pattern has '%.*s' at column %d", misfit->message, QUOTED_BYTES,
                     pattern->source + step->at, step->at + 1);
}

static struct line_kind *find_kind(const struct described *described, struct matched_line *line,
                                   struct pattern_match *match)
{
    line->match = match;
    for (size_t i = 0; i < described->kinds.count; i++) {
        line->pattern = &described->kinds.items[i].pattern;
        if (pattern_match(line->pattern, line->text, match, NULL))
            return &described->kinds.items[i];
    }
    return NULL;
}

static struct survey survey_head(struct reader *reader, const struct line_index *head)
{
    struct described *described = reader->state;
    struct survey survey = {0};
    for (size_t i = 0; i < head->ends.count && survey.instructions < SURVEYED_LINES; i++) {
        struct pattern_match match;
        struct matched_line line = {line_index_get(head, i)};
        struct line_kind *kind = find_kind(described, &line, &match);
        struct text setting;
        if (!kind && !line_is_setting(line.text, &setting) && text_trim(line.text).length > 0) {
            for (size_t k = 0; k < described->kinds.count; k++)
                survey_misfit(reader, &survey, &described->kinds.items[k].pattern, line.text, i);
        }
        if (!kind || kind->is_skipped || text_end(line.text) == text_end(head->block))
            continue;
        size_t width = line_last_width(line);
        kind->last_width = !kind->last_width || kind->last_width == width ? width : SIZE_MAX;
        if (line_has(line, PORT_PC))
            survey_instruction(reader, &survey, line);
    }
    return survey;
}

static bool open_lines(struct reader *reader, const struct line_index *head, struct error *error)
{
    struct described *described = reader->state = calloc(1, sizeof *described);
    if (!described)
        return error_no_memory(error);
    if (!add_kinds(described, reader->settings, head, error))
        return !error->is_no_memory && error_set(error, "%s: %s", reader->name, error->message);
    uint32_t fields = 0;
    size_t patterns = 0;
    for (size_t i = 0; i < described->kinds.count; i++) {
        const struct line_kind *kind = &described->kinds.items[i];
        fields |= kind->is_skipped ? 0 : kind->pattern.fields;
        patterns += !kind->is_skipped;
        described->has_additions |=
            !kind->is_skipped && !(kind->pattern.fields & PORT_BIT(PORT_PC));
    }
    if (!(fields & PORT_BIT(PORT_PC))) {
        struct buffer options = {0};
        error_format(error,
                     "%s: the format 'lines' needs a pattern with {pc}, such as "
                     "--trace-option 'pattern={cycle:d} {pc} {*}'",
                     reader->name);
        if (reader->program)
            lines_propose(head, reader->program, true, &options);
        if (options.length > 0) {
            error_format(error, "%s: the format 'lines' needs a pattern with {pc}", reader->name);
            settings_propose(reader->settings, &options, error);
        }
        buffer_free(&options);
        return false;
    }
    struct survey survey = survey_head(reader, head);
    // Of other instruction sets, few opcodes have the low bits that give their length in RISC-V.
    if (!reader->program && 2 * survey.risc_v_steps > survey.instructions)
        reader->isa = survey.is_wide ? ISA_RISCV64 : ISA_RISCV32;
    described->may_be_expanded = reader->program && !survey.has_compressed;
    described->has_interrupts = fields & PORT_BIT(PORT_INTERRUPT);
    retirement_declare(reader, fields);
    reader->supplies &= ~((fields & PORT_BIT(PORT_TIME) ? 0U : CONTENT_TIME) |
                          (fields & PORT_BIT(PORT_CYCLE) ? 0U : CONTENT_CYCLES) |
                          (fields & PORT_BIT(PORT_ASSEMBLY) ? 0U : CONTENT_ASSEMBLY));
    // Nothing says that each instruction with an effect has a line of the kind that shows it.
    if (patterns > 1)
        reader->shows.register_writes = reader->shows.loads = reader->shows.stores = SHOWS_SOME;
    return true;
}

static void close_lines(struct reader *reader)
{
    struct described *described = reader->state;
    if (described) {
        free(described->kinds.items);
        hart_table_free(&described->before);
    }
    free(described);
}

// A log that describes itself is of no other format.
static size_t detect(const struct line_index *head)
{
    struct text setting;
    if (!text_find(head->block, OWN_SETTING))
        return 0;
    for (size_t i = 0; i < head->ends.count; i++) {
        if (line_is_setting(line_index_get(head, i), &setting))
            return head->ends.count + 1;
    }
    return 0;
}

static const struct format_option options[] = {
    {"pattern", "what a line looks like, such as '{cycle:d} {pc} {opcode} {*}'; may be repeated",
     .selects_format = true},
    {"skip", "a pattern of lines to pass over without a warning; may be repeated"},
    {0},
};

const struct format lines_format = {
    .name = "lines",
    .summary = "any line with a PC, described by --trace-option pattern=...",
    .supplies = PORT_SUPPLIES | CONTENT_ASSEMBLY | CONTENT_TEXT,
    .options = options,
    .detect = detect,
    .propose = lines_propose,
    .open = open_lines,
    .close = close_lines,
    .parse = described_parse,
    .resolve = described_resolve,
};
