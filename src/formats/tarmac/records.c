#include "formats/tarmac/records.h"

enum {
    WINDOW_WORD = 8, // characters
};

struct parser {
    const struct reader *reader;
    struct batch *batch;
    struct tarmac_dialect dialect;
    // The latest of each in this block.
    struct text time, unit, cpu, mode_name;
    uint8_t mode;
};

static inline bool is_access(struct text type)
{
    if (type.length == 3 && (type.start[0] == 'R' || type.start[0] == 'W'))
        return is_digit(type.start[1]) && is_digit(type.start[2]);
    return type.length >= 3 && type.start[0] == 'M' &&
           (is_digit(type.start[2]) || (type.length > 3 && is_digit(type.start[3])));
}

static inline bool is_known_type(struct text word)
{
    if (word.length == 1 || word.length == 2)
        return word.start[0] >= 'A' && word.start[0] <= 'Z';
    return is_access(word) || text_is(word, "EXC");
}

// As "CACHE", "TTW" or "SIGNAL:".
static bool is_in_capitals(struct text word)
{
    for (size_t i = 0; i < word.length; i++) {
        if (word.start[i] < ' ' || word.start[i] >= 'a')
            return false;
    }
    return word.length > 0 && word.start[0] >= 'A';
}

// A further line of an LD or ST begins with an address, which can look like a time or a name. If
// this is one, its fields start again after that.
static bool continues_window(struct tarmac_line *line, struct text *address)
{
    struct fields fields = fields_of(line->fields.index, line->text);
    *address = fields_next(&fields);
    struct fields window = fields;
    struct text second = fields_next(&fields);
    if (address->length < WINDOW_WORD || second.length != WINDOW_WORD ||
        !field_hex(*address, &(uint64_t){0}))
        return false;
    for (size_t i = 0; i < WINDOW_WORD; i++) {
        if (hex_digit(second.start[i]) < 0 && second.start[i] != '.' && second.start[i] != '#')
            return false;
    }
    line->fields = window;
    return true;
}

void tarmac_split_line(const struct line_index *lines, struct text text, struct tarmac_line *line)
{
    struct text none = {text.start, 0};
    *line = (struct tarmac_line){text, none, none, none, none, fields_of(lines, text)};
    struct text word = fields_next(&line->fields);
    if (word.length > 0 && is_digit(word.start[0])) {
        line->time = word;
        word = fields_next(&line->fields);
        if (is_digit(text_end(line->time)[-1]) && tarmac_is_unit(word)) {
            line->unit = word;
            word = fields_next(&line->fields);
        } else {
            while (!is_digit(text_end(line->time)[-1]))
                line->time.length--;
            struct text glued =
                text_after(text_between(line->time.start, word.start), line->time.length);
            line->unit = text_trim(glued);
        }
    }
    line->type = word;
    if (is_known_type(word) || text_is(word, "CADI"))
        return;
    struct fields fields = line->fields;
    struct text next = fields_next(&fields);
    // At the start of a line, "login:" is a prompt and no CPU; nor has an indented line one.
    bool may_name_cpu =
        line->time.length > 0 || (word.start == text.start && !text_ends_with(word, ":"));
    if (is_known_type(next) && may_name_cpu) {
        line->cpu = word;
        line->type = next;
        line->fields = fields;
    }
}

static inline bool read_time(const struct parser *parser, struct event *event)
{
    static const struct time_scale whole;
    struct text time = parser->time;
    uint64_t value;
    if (time.length == 0)
        return true;
    bool is_cycle = tarmac_unit_is_cycles(parser->unit);
    const struct time_scale *scale = is_cycle ? &whole : &parser->reader->time_scale;
    if ((scale->decimals > 0 || !field_decimal(time, &value)) &&
        !(time_scale_take(scale, &time, &value) && time.length == 0))
        return false;
    event->flags |= is_cycle ? HAS_CYCLE : HAS_TIME;
    event->cycle = is_cycle ? value : 0;
    event->time = is_cycle ? 0 : value;
    return true;
}

// Of "VIRTUAL:PHYSICAL" or "ADDRESS:SERIAL".
static inline bool read_first_hex(struct text field, uint64_t *value)
{
    if (field.length > 8 && field.start[8] == ':')
        return field_hex((struct text){field.start, 8}, value);
    return field_hex(field, value) || (text_take_hex(&field, value) && text_take(&field, ":"));
}

static inline bool is_state(struct text word)
{
    if (word.length == 1)
        return word.start[0] == 'A' || word.start[0] == 'T' || word.start[0] == 'O';
    return text_is(word, "T16") || text_is(word, "T32");
}

static inline bool read_opcode(struct text digits, bool is_thumb, struct event *event)
{
    uint64_t opcode;
    if (digits.length != 4 && digits.length != 8)
        return false;
    if (!field_hex(digits, &opcode)) {
        event->flags |= IS_UNRETIRED; // the fetch failed
        return text_starts_with(digits, "----");
    }
    event->flags |= HAS_OPCODE;
    event->size = (uint8_t)(digits.length / 2);
    // gem5 pads a halfword with zeros; the first half of a longer instruction is never 0.
    if (is_thumb && opcode <= UINT16_MAX)
        event->size = 2;
    event->opcode = (uint32_t)(is_thumb && event->size == 4 ? opcode << 16 | opcode >> 16 : opcode);
    return true;
}

// After the state: "MODE : text", "MODE: text", ": text" or just "text".
static inline struct text read_mode(struct fields *fields, struct text *mode)
{
    struct text word = fields_next(fields);
    if (text_ends_with(word, ":")) {
        *mode = (struct text){word.start, word.length - 1};
        return fields_next(fields);
    }
    struct fields before = *fields;
    if (!text_is(fields_next(fields), ":")) {
        *fields = before;
        return word;
    }
    *mode = word;
    return fields_next(fields);
}

bool tarmac_parse_instruction(struct tarmac_line *line, bool is_cut, struct event *event,
                              struct text *mode, char *letter)
{
    bool is_skipped = text_is(line->type, "IS"), is_es = text_is(line->type, "ES");
    struct fields *fields = &line->fields;
    struct text address = fields_next(fields), opcode, bracket = {address.start, 0};
    if (text_starts_with(address, "(") && text_ends_with(address, ")")) {
        bracket = (struct text){address.start + 1, address.length - 2};
        address = is_es ? address : fields_next(fields);
    }
    if (is_es) {
        opcode = bracket;
        if (!text_take_until(&opcode, ':', &address))
            return false;
    } else {
        opcode = fields_next(fields);
    }
    struct text state = opcode;
    if (is_state(opcode)) {
        opcode = address;
        address = bracket;
    } else {
        state = fields_next(fields);
    }
    // Cores that have only Thumb may leave out the state.
    bool has_state = is_state(state), is_thumb = !has_state || state.start[0] == 'T';
    struct text word = has_state ? read_mode(fields, mode) : state;
    // Of a cut line, the last word may be part of a mode, or of "CCFAIL".
    if (!read_first_hex(address, &event->pc) || !read_opcode(opcode, is_thumb, event) ||
        (word.length == 0 && !has_state) ||
        (is_cut && text_end(word) == text_end(line->text) &&
         (word.length == 0 || word.start[0] == 'C' || mode->length == 0)))
        return false;
    if (text_is(word, "CCFAIL")) {
        is_skipped = true;
        word = fields_next(fields);
    }
    *letter = (char)(has_state ? state.start[0] : 0);
    event->kind = EVENT_INSTRUCTION;
    event->flags |= HAS_PC | (is_thumb ? IS_THUMB : 0) | (is_skipped ? IS_SKIPPED : 0);
    event_set_text(event, line->text);
    struct text assembly = text_between(word.start, text_end(line->text));
    while (assembly.length > 0 && is_blank(text_end(assembly)[-1]))
        assembly.length--;
    event->assembly = span_of(line->text, assembly);
    return true;
}

// Two writers to one file can leave the start of a record in the middle of a line.
static inline bool has_second_record(struct fields fields)
{
    for (struct text word; (word = fields_next(&fields)).length > 0;) {
        if (tarmac_is_unit(word) && is_digit(word.start[-2]))
            return true;
    }
    return false;
}

static bool contains_ignoring_case(struct text text, const char *part)
{
    for (size_t length = strlen(part); text.length >= length; text = text_after(text, 1)) {
        if (text_is_ignoring_case((struct text){text.start, length}, part))
            return true;
    }
    return false;
}

static void add_trap(struct batch *batch, struct text name, struct event trap)
{
    static const char *const others[] = {"Reset", "ModeChange", "Return"};
    static const char *const interrupts[] = {"IRQ",    "FIQ",     "NMI",       "SysTick",
                                             "PendSV", "EXT_INT", "Interrupt", "SError"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (contains_ignoring_case(name, others[i]))
            return;
    }
    for (size_t i = 0; i < COUNT_OF(interrupts); i++)
        trap.flags |= contains_ignoring_case(name, interrupts[i]) ? IS_INTERRUPT : 0;
    trap.kind = EVENT_TRAP;
    event_set_text(&trap, name);
    batch_add(batch, trap);
}

// "E ADDRESS [MODE] CODE CoreEvent_NAME", or an event of no interest. False if it is damaged.
static bool parse_event(struct batch *batch, struct tarmac_line *line, struct event trap)
{
    struct text address = fields_next(&line->fields), code = address, name;
    while ((name = fields_next(&line->fields)).length > 0 && !text_take(&name, "CoreEvent_"))
        code = name;
    trap.flags |= HAS_PC | HAS_VALUE;
    if (name.length == 0)
        return true;
    if (!read_first_hex(address, &trap.pc) || code.length < 8 || !field_hex(code, &trap.value))
        return false;
    add_trap(batch, name, trap);
    return true;
}

// "[NUMBER] name", after "EXC"
static void parse_exception(struct batch *batch, struct text rest, struct event trap)
{
    rest = text_trim(rest);
    if (text_take(&rest, "[") && text_take_number(&rest, &trap.value) && text_take(&rest, "]"))
        trap.flags |= HAS_VALUE;
    add_trap(batch, text_trim(rest), trap);
}

// An opcode and then a state: console text has spoilt the type of an instruction's line.
static bool has_opcode_and_state(struct fields fields)
{
    struct text opcode = fields_next(&fields);
    for (struct text word; (word = fields_next(&fields)).length > 0; opcode = word) {
        struct fields rest = fields;
        struct text mode = text_of("");
        if (is_state(word) && opcode.length >= 4)
            read_mode(&rest, &mode);
        if (mode.length > 0)
            return true;
    }
    return false;
}

// All but registers and plain accesses. False if the line is damaged, or not Tarmac at all.
__attribute__((noinline)) static bool parse_rare(struct parser *parser, struct tarmac_line *line,
                                                 const struct event *stamp)
{
    struct batch *batch = parser->batch;
    struct text type = line->type, rest = text_between(text_end(type), text_end(line->text));
    bool is_cut = batch_line_is_cut(batch, line->text);
    if (text_is(type, "LD") || text_is(type, "ST")) {
        if (!(parser->reader->needs & CONTENT_MEMORY))
            return true;
        batch_add(batch, (struct event){.kind = TARMAC_WINDOW, .value = text_is(type, "ST")});
        struct text address = fields_next(&line->fields);
        return tarmac_parse_window(parser->reader, batch, address, &line->fields, stamp);
    }
    if (text_is(type, "BR"))
        return true;
    text_take_blanks(&rest);
    if (text_is(type, "EXC") || (text_is(type, "ES") && text_take(&rest, "EXC"))) {
        if (!is_cut)
            parse_exception(batch, rest, *stamp);
        return true;
    }
    if (text_is(type, "ES"))
        return text_starts_with(rest, "Reset");

    if (text_is(type, "E") && !is_cut)
        return parse_event(batch, line, *stamp);
    if (has_opcode_and_state(line->fields))
        return false;
    // Each producer has types of its own, and a CPU's name may stand before them.
    bool is_own_type = is_in_capitals(type) || is_in_capitals(fields_next(&line->fields));
    return (tarmac_is_unit(line->unit) && is_own_type) || text_is(type, "E") ||
           text_is(type, "Tarmac") || text_is(type, "SIGNAL:");
}

static inline void note_cpu(struct parser *parser, struct text cpu)
{
    if (cpu.length > 0 && !text_equals(cpu, parser->cpu)) {
        parser->cpu = cpu;
        batch_add_text(parser->batch, cpu)->kind = TARMAC_CPU;
    }
}

static inline void note_time(struct parser *parser, const struct tarmac_line *line)
{
    if (line->time.length > 0) {
        parser->time = line->time;
        parser->unit = line->unit;
    }
}

static inline bool lacks_unit(const struct parser *parser, const struct tarmac_line *line)
{
    return parser->dialect.has_units && line->time.length > 0 && !tarmac_is_unit(line->unit);
}

static inline bool add_instruction(struct parser *parser, struct tarmac_line *line)
{
    note_time(parser, line);
    note_cpu(parser, line->cpu);
    struct event *event = batch_add_blank(parser->batch);
    struct text mode = {line->text.start, 0};
    char state;
    if (!tarmac_parse_instruction(line, batch_line_is_cut(parser->batch, line->text), event, &mode,
                                  &state) ||
        (!state && parser->dialect.has_states && event->flags & HAS_OPCODE) ||
        lacks_unit(parser, line) || has_second_record(line->fields) || !read_time(parser, event))
        return false;
    if (!text_equals(mode, parser->mode_name)) {
        parser->mode_name = mode;
        parser->mode = tarmac_mode_named(mode);
    }
    event->scratch_mark = parser->mode;
    return true;
}

// Adds the line's text and records, or returns false.
static inline bool add_other(struct parser *parser, struct tarmac_line *line)
{
    const struct reader *reader = parser->reader;
    struct batch *batch = parser->batch;
    struct event stamp = {0};
    struct text address;
    bool is_window = !tarmac_is_unit(line->unit) && continues_window(line, &address);
    if (!is_window) {
        if (lacks_unit(parser, line))
            return false;
        note_time(parser, line);
        note_cpu(parser, line->cpu);
    }
    if (!read_time(parser, &stamp) || has_second_record(line->fields))
        return false;
    if (reader->needs & CONTENT_TEXT)
        batch_add_text(batch, line->text);
    if (is_window)
        return !(reader->needs & CONTENT_MEMORY) ||
               tarmac_parse_window(reader, batch, address, &line->fields, &stamp);
    if (text_is(line->type, "R"))
        return tarmac_parse_register(reader, batch, line, &stamp);
    if (is_access(line->type))
        return !(reader->needs & CONTENT_MEMORY) ||
               tarmac_parse_access(reader, batch, line, &stamp);
    return parse_rare(parser, line, &stamp);
}

// Flattened, so that the fields of a line stay in registers.
__attribute__((flatten)) void tarmac_parse(const struct reader *reader, struct batch *batch)
{
    struct parser parser = {reader, batch, *(const struct tarmac_dialect *)reader->state};
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct tarmac_line line;
        tarmac_split_line(&batch->lines, line_index_get(&batch->lines, i), &line);

        // The records of a line that proves damaged are removed.
        size_t count = batch->events.count;
        struct text time = parser.time, unit = parser.unit, cpu = parser.cpu;
        if (!(tarmac_is_instruction(&line) ? add_instruction(&parser, &line)
                                           : add_other(&parser, &line))) {
            batch->events.count = count;
            parser.time = time;
            parser.unit = unit;
            parser.cpu = cpu;
            batch_add_unparsed(batch, line.text);
        }
    }
    struct event clock = {.kind = TARMAC_CLOCK};
    if (parser.time.length > 0 && read_time(&parser, &clock))
        batch_add(batch, clock);
}
