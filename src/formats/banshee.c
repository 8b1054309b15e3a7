// Banshee's --trace, before or after spike-dasm. All harts share one stream.
//
//     CYCLE [INSTRET] HART PC ACCESSES # ASSEMBLY
//
// Accesses are "x5:V" for a read, "x5=V" for a write, the same with "f03" and a padded float or a
// list of them, and "RA:", "WA:" or "AMO:" with an address. A double is moved as two words, each
// with its address.
#include "formats/riscv/operands.h"
#include "formats/snitch/ssr.h"

// Where the streams' configuration is in memory: 32 registers of 8 bytes for each lane. Banshee
// shows scfgwi and scfgw as stores to it.
enum {
    STREAM_CONFIGURATION = 0x204800,
    LANE_SIZE = 32 * 8,
};

static bool parse_line(const struct line_index *lines, struct text line, struct event *event)
{
    struct fields fields = fields_of(lines, line);
    struct text cycle = fields_next(&fields);
    struct text hart = fields_next(&fields);
    uint64_t number;
    // The counters are padded to eight digits and the hart to four. Older versions have no INSTRET.
    if (hart.length >= 8 && field_decimal(hart, &number))
        hart = fields_next(&fields);
    struct text pc = fields_next(&fields);
    struct text rest = text_between(text_end(pc), text_end(line));
    const char *mark = memrchr(rest.start, '#', rest.length);
    if (cycle.length < 8 || hart.length < 4 || pc.length != 8 || !mark ||
        !field_decimal(cycle, &event->cycle) || !field_decimal(hart, &number) ||
        !field_hex(pc, &event->pc))
        return false;

    event->kind = EVENT_INSTRUCTION;
    event->flags = HAS_PC | HAS_CYCLE;
    event->size = 4;
    event->hart = (uint32_t)number;
    event->printed_time = span_of(line, cycle);
    // annotate keeps the hart's column: nothing else tells the interleaved lines apart.
    event->body = span_of(line, hart).start;
    struct text assembly = text_trim(text_between(mark + 1, text_end(line)));
    struct text word = assembly;
    if (!take_in_any_case(&word, "DASM(")) {
        event->assembly = span_of(line, assembly);
    } else if (text_take_hex(&word, &number) && text_take(&word, ")")) {
        event->opcode = (uint32_t)number;
        event->flags |= HAS_OPCODE;
    }
    return true;
}

// "f03:    1.500000" is a double, "f03:  1.5000" a float, and "f03:[1.5000, 2.5000]" has lanes.
static struct optional_value take_float(struct text *rest)
{
    struct text number;
    if (text_starts_with(*rest, "[")) {
        text_take_until(rest, ']', &number);
        return (struct optional_value){0};
    }
    if (!text_take_word(rest, &number))
        return (struct optional_value){0};
    const char *point = text_find(number, ".");
    if (!point) // "NaN" or "inf", of either width
        return (struct optional_value){0};
    struct optional_value value = optional_double(number);
    return text_end(number) - point == 1 + 4 ? optional_as_single(value) : value;
}

// A half-precision operand is printed like a result, "f03=[  1.5000]", but with four decimals.
static bool is_half_operand(struct text value)
{
    struct text list;
    return text_take(&value, "[") && text_take_until(&value, ']', &list) && !text_find(list, ",") &&
           list.length > 4 && text_end(list)[-5] == '.';
}

// The registers that the opcode would name: "rd, ...", "data, ..." or, if atomic, "rd, data, ...".
static void read_assembly(struct text assembly, struct riscv_operands *operands)
{
    struct text mnemonic, name;
    uint32_t ids[2] = {0};
    if (!text_take_word(&assembly, &mnemonic))
        return;
    struct riscv_access access = riscv_access_named(mnemonic);
    bool is_atomic = access.stores && (access.loads || access.is_conditional);
    for (int i = 0; access.size > 0 && i <= is_atomic; i++) {
        if (!text_take_until(&assembly, ',', &name) ||
            !riscv_register_named(text_trim(name), &ids[i]))
            return;
    }
    operands->access = access;
    operands->access.data = ids[is_atomic];
    operands->destination = access.loads || is_atomic ? ids[0] : RISCV_ZERO;
}

static bool is_access(struct text name)
{
    return text_is_ignoring_case(name, "RA") || text_is_ignoring_case(name, "WA") ||
           text_is_ignoring_case(name, "AMO");
}

static uint32_t floats_among(const struct riscv_registers *registers)
{
    uint32_t floats = 0;
    for (unsigned i = 0; i < registers->count; i++) {
        if (registers->items[i].id >= REGISTER_FLOAT)
            floats |= 1U << (registers->items[i].id - REGISTER_FLOAT) % 32;
    }
    return floats;
}

// The integer that a store, scfgwi or scfgw writes. The zero register is not listed as read.
static struct optional_value stored_integer(const struct event *instruction,
                                            const struct riscv_operands *operands)
{
    struct text assembly = event_span(instruction, instruction->assembly), word;
    uint32_t id = operands->access.stores ? operands->access.data : instruction->opcode >> 15 & 31;
    if (!(instruction->flags & HAS_OPCODE) &&
        !(text_take_word(&assembly, &word) && text_take_until(&assembly, ',', &word) &&
          riscv_register_named(text_trim(word), &id)))
        return (struct optional_value){0};
    for (unsigned i = 0; i < operands->reads.count; i++) {
        if (operands->reads.items[i].id == id)
            return operands->reads.items[i].contents;
    }
    return (struct optional_value){.is_known = id == RISCV_ZERO};
}

static void note_unshown_accesses(struct batch *batch, const struct event *instruction,
                                  const struct riscv_operands *operands)
{
    const struct optional_value unknown = {0};
    uint64_t offset = operands->address.value - STREAM_CONFIGURATION;
    if (operands->address.is_known && offset < SSR_LANES * LANE_SIZE) {
        if (operands->writes.count == 0)
            ssr_note_configuration(batch, instruction, offset % LANE_SIZE * 4 + offset / LANE_SIZE,
                                   stored_integer(instruction, operands));
    } else if (instruction->flags & HAS_OPCODE) {
        ssr_note_opcode(batch, instruction, instruction->opcode, unknown, unknown);
    } else {
        ssr_note_assembly(batch, instruction, event_span(instruction, instruction->assembly),
                          unknown, unknown);
    }
    ssr_note_operands(batch, instruction, floats_among(&operands->reads),
                      floats_among(&operands->writes));
}

// False if one of them is damaged.
static bool add_effects(const struct reader *reader, struct batch *batch,
                        const struct event *instruction)
{
    struct text rest = text_after(event_text(instruction), instruction->body), name, value = {0};
    rest.length = (size_t)((const char *)memrchr(rest.start, '#', rest.length) - rest.start);
    text_take_word(&rest, &name); // the hart
    text_take_word(&rest, &name); // the PC
    struct riscv_operands operands = {0};
    if (instruction->flags & HAS_OPCODE)
        riscv_operands_start(&operands, reader, instruction->opcode);
    else
        read_assembly(event_span(instruction, instruction->assembly), &operands);
    while (text_take_blanks(&rest) && rest.length > 0) {
        name = (struct text){rest.start, strcspn(rest.start, ":=#")};
        if (name.length >= rest.length)
            return false;
        rest = text_after(rest, name.length + 1);
        bool is_write = *text_end(name) == '=' && !is_half_operand(rest);
        uint32_t id;
        bool is_register = !text_is_ignoring_case(name, "RA") && riscv_register_named(name, &id);
        struct optional_value shown = is_register && id >= REGISTER_FLOAT ? take_float(&rest)
                                      : text_take_word(&rest, &value)     ? optional_hex(value)
                                                                      : (struct optional_value){0};
        if (is_register ? id < REGISTER_FLOAT && (!shown.is_known || value.length != 8)
                        : !shown.is_known || !is_access(name))
            return false;
        if (is_register)
            riscv_registers_add(is_write ? &operands.writes : &operands.reads,
                                (struct riscv_register){id, 8, shown});
        else if (!operands.address.is_known)
            operands.address = shown;
    }
    operands.is_cut = batch_line_is_cut(batch, event_text(instruction));
    if (!operands.address.is_known)
        operands.access = (struct riscv_access){0};
    riscv_add_operands(reader, batch, instruction, &operands);
    if (reader->needs & CONTENT_MEMORY && !operands.is_cut)
        note_unshown_accesses(batch, instruction, &operands);
    return true;
}

static bool open_trace(struct reader *reader, const struct line_index *head, struct error *error)
{
    (void)head;
    reader->isa = ISA_RISCV32;
    reader->state = calloc(1, sizeof(struct ssr));
    return reader->state || error_no_memory(error);
}

static void close_trace(struct reader *reader)
{
    if (reader->state)
        ssr_free(reader->state);
    free(reader->state);
}

static size_t detect(const struct line_index *head)
{
    size_t count = 0;
    for (size_t i = 0; i < head->ends.count; i++)
        count += parse_line(head, line_index_get(head, i), &(struct event){0});
    return count;
}

// Whether the line has "2=". It has few '=', and memmem goes byte by byte.
static bool may_write_sp(struct text line)
{
    for (struct text before; text_take_until(&line, '=', &before);) {
        if (text_ends_with(before, "2") && line.length > 0)
            return true;
    }
    return false;
}

static void parse(const struct reader *reader, struct batch *batch)
{
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct text line = line_index_get(&batch->lines, i);
        struct event event = {0};
        if (!parse_line(&batch->lines, line, &event)) {
            batch_add_unparsed(batch, line);
            continue;
        }
        event_set_text(&event, line);
        size_t count = batch->events.count;
        batch_add(batch, event);
        if ((reader->needs & (CONTENT_REGISTERS | CONTENT_MEMORY) ||
             (reader->needs & CONTENT_STACK_POINTER && may_write_sp(line))) &&
            !add_effects(reader, batch, &event))
            batch_reject_line(batch, count, line);
    }
}

static bool resolve(struct reader *reader, struct batch *batch, struct error *error)
{
    (void)error;
    if (batch->has_unfinished)
        ssr_resolve(reader->state, reader, batch);
    return true;
}

const struct format banshee_format = {
    .name = "banshee",
    .summary = "the Banshee simulator's --trace",
    .supplies =
        CONTENT_INSTRUCTIONS | CONTENT_CYCLES | CONTENT_ASSEMBLY | RISCV_EFFECTS | CONTENT_TEXT,
    .habits = {.omits_trapping_instructions = true},
    .detect = detect,
    .open = open_trace,
    .close = close_trace,
    .parse = parse,
    .resolve = resolve,
};
