#include "formats/snitch/notes.h"

#include "formats/riscv/late.h"
#include "formats/snitch/ssr.h"

enum {
    MAX_WORDS = 5
};

struct line {
    const struct reader *reader;
    struct batch *batch;
    struct event *event;
    struct text mnemonic, first_operand;
    bool expects_result, has_trapped, is_damaged;
};

// Signed decimal, or prefixed hex.
static inline struct optional_value integer_in(struct text word)
{
    if (word.length > 2 && (word.start[1] | 0x20) == 'x')
        return optional_hex(word);
    bool is_negative = text_take(&word, "-");
    struct optional_value shown = {0};
    shown.is_known = field_decimal(word, &shown.value);
    shown.value = is_negative ? -shown.value : shown.value;
    return shown;
}

// "Word[0x100]".
static bool read_place(struct text word, unsigned *size, struct optional_value *address)
{
    if (word.length < strlen("Word[0]") || word.start[4] != '[' || !text_ends_with(word, "]"))
        return false;
    char letter = (char)(word.start[0] | 0x20);
    *size = letter == 'w' ? 4 : letter == 'd' ? 8 : letter == 'h' ? 2 : letter == 'b' ? 1 : 0;
    *address = integer_in(text_between(word.start + 5, text_end(word) - 1));
    return true;
}

// Floats are left out: they are rounded, and some are not operands at all.
static void add_read(struct line *line, struct text name, struct text number)
{
    uint64_t index;
    uint32_t id;
    if (!(line->reader->needs & CONTENT_REGISTERS) || line->event->flags & IS_BESIDE_CORE)
        return;
    if (take_in_any_case(&name, "csr@") && field_hex(name, &index) && index < 4096)
        id = REGISTER_CONTROL + (uint32_t)index;
    else if (!riscv_register_named(name, &id))
        return;
    struct optional_value value = integer_in(number);
    if (value.is_known)
        riscv_add_register(line->reader, line->batch, line->event, EVENT_REGISTER_VALUE,
                           (struct riscv_register){id, 4, value});
}

// Atomic operations look like loads, and what they store is not shown.
static void add_load(struct line *line, struct text name, struct text place)
{
    unsigned size;
    uint32_t id;
    struct optional_value address, unknown = {0};
    if (!read_place(place, &size, &address) || !riscv_register_named(name, &id))
        return;
    struct riscv_access access = riscv_access_named(line->mnemonic);
    if (!access.is_conditional)
        riscv_add_access(line->reader, line->batch, line->event, EVENT_LOAD, size, address,
                         unknown);
    if (access.stores)
        riscv_add_access(line->reader, line->batch, line->event, EVENT_STORE, size, address,
                         unknown);
    late_announce(line->reader, line->batch, line->event, id, size);
    line->expects_result = false;
}

static void add_store(struct line *line, struct text number, struct text place)
{
    unsigned size;
    struct optional_value address, data = integer_in(number);
    line->expects_result = false;
    if (!(line->reader->needs & CONTENT_MEMORY) || !read_place(place, &size, &address))
        return;
    if (line->event->flags & IS_BESIDE_CORE) {
        // Spatz shows an integer register here.
        data = data.is_known || size < 4 ? (struct optional_value){0} : optional_double(number);
        data = size == 4 ? optional_as_single(data) : data;
    }
    riscv_add_access(line->reader, line->batch, line->event, EVENT_STORE, size, address, data);
}

// ".d" is a double and ".s" a float, as in fadd.s and fcvt.s.d; fmv.w.x gives a float too.
static unsigned result_size(struct text mnemonic)
{
    struct text operation, type;
    if (!starts_in_any_case(mnemonic, "f") || !text_take_until(&mnemonic, '.', &operation) ||
        !text_take_until(&mnemonic, '.', &type))
        return 0;
    return text_is_ignoring_case(type, "d")                                       ? 8
           : text_is_ignoring_case(type, "s") || text_is_ignoring_case(type, "w") ? 4
                                                                                  : 0;
}

// An instruction whose line shows neither a result, an access nor a branch went to an accelerator.
static void announce_result(struct line *line)
{
    uint32_t id;
    if (line->expects_result && riscv_register_named(line->first_operand, &id) &&
        id < REGISTER_VECTOR)
        late_announce(line->reader, line->batch, line->event, id, result_size(line->mnemonic));
    line->expects_result = false;
}

static void add_write(struct line *line, struct text unit, struct text name, struct text number)
{
    bool is_own = text_is_ignoring_case(unit, "(wrb)");
    line->expects_result &= !is_own;
    announce_result(line); // the FPU may answer in the same cycle
    uint32_t id;
    if (!riscv_register_named(name, &id) || !riscv_needs_register(line->reader, id))
        return;
    struct riscv_register written = {
        id, 8, id < REGISTER_FLOAT ? integer_in(number) : optional_double(number)};
    if (!is_own)
        late_add_result(line->reader, line->batch, line->event, written);
    else if (!(line->event->flags & IS_UNRETIRED))
        riscv_add_register(line->reader, line->batch, line->event, EVENT_REGISTER_WRITE, written);
}

// Undefined digits and floats such as "nan" pass; console text inside a number does not.
static bool is_broken_number(struct text word)
{
    if (word.length > strlen("Word[") && word.start[4] == '[') {
        if (!text_ends_with(word, "]"))
            return true;
        word = text_between(word.start + strlen("Word["), text_end(word) - 1);
    }
    if (word.length == 0 || !is_digit(word.start[0]))
        return false;
    for (size_t i = 1; i < word.length; i++) {
        if (hex_digit(word.start[i]) < 0 && !strchr("xXzZ.+-", word.start[i]))
            return true;
    }
    return false;
}

static bool is_unit(struct text word)
{
    static const char *const units[] = {"(wrb)", "(lsu)", "(acc)", "(f:fpu)", "(f:lsu)", "(f:acc)"};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (text_is_ignoring_case(word, units[i]))
            return true;
    }
    return false;
}

// A note that has an arrow or '=' has exactly its words around it.
static bool is_broken_note(const struct text *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct text word = words[i];
        bool is_result = text_is(word, "<--");
        bool is_sign =
            is_result || text_is(word, "=") || text_is(word, "<~~") || text_is(word, "~~>");
        if (is_result ? !is_unit(words[0]) : !is_sign && text_ends_with(word, "="))
            return true;
        if (is_sign ? i != 1 + (size_t)is_result || count != i + 2 : is_broken_number(word))
            return true;
    }
    return false;
}

static void add_note(struct line *line, const struct text *words, size_t count)
{
    bool has_run = line->event->kind == EVENT_INSTRUCTION && !(line->event->flags & IS_UNRETIRED);
    line->is_damaged |= is_broken_note(words, count);
    // Without an instruction, these are the end of a line that console text has broken.
    line->is_damaged |= line->event->kind != EVENT_INSTRUCTION && count >= 3 &&
                        (text_is_ignoring_case(words[0], "(wrb)") || text_is(words[1], "=") ||
                         text_is(words[1], "<~~") || text_is(words[1], "~~>"));
    if (count >= 4 && text_is(words[2], "<--")) {
        add_write(line, words[0], words[1], words[3]);
    } else if (count >= 3 && has_run) {
        if (text_is(words[1], "="))
            add_read(line, words[0], words[2]);
        else if (text_is(words[1], "<~~"))
            add_load(line, words[0], words[2]);
        else if (text_is(words[1], "~~>"))
            add_store(line, words[0], words[2]);
    } else if (text_is_ignoring_case(words[0], "exception")) {
        line->expects_result = false;
        if (line->event->kind == EVENT_INSTRUCTION) // it trapped in the core, whatever it is
            line->event->flags = (line->event->flags & ~IS_BESIDE_CORE) | IS_UNRETIRED;
        line->has_trapped = true;
    } else if (text_is_ignoring_case(words[count - 1], "taken")) {
        line->expects_result = false;
    }
}

// Whether the end of the file may have taken something from this word.
static bool is_cut(const struct batch *batch, struct text word)
{
    return batch_line_is_cut(batch, word) && !text_ends_with(word, "]") &&
           !(word.length == 10 && starts_in_any_case(word, "0x")) &&
           !text_is_ignoring_case(word, "exception");
}

static void read_notes(struct line *line, struct fields *fields)
{
    struct text words[MAX_WORDS];
    size_t count = 0;
    bool in_list = false; // "[1.0, 2.0]", the lanes of a SIMD value, which count as one word
    for (struct text word; (word = fields_next(fields)).length > 0;) {
        if (is_cut(line->batch, word) || text_is(word, "//"))
            return;
        bool ends_note = text_ends_with(word, ",");
        word.length -= ends_note;
        if (!in_list && count < MAX_WORDS)
            words[count++] = word;
        in_list = (in_list || word.start[0] == '[') && !text_ends_with(word, "]");
        if (ends_note && !in_list) {
            add_note(line, words, count);
            count = 0;
        }
    }
    if (count > 0)
        add_note(line, words, count);
}

// The bit of ft0, ft1 or ft2; else 0.
static uint32_t stream_register(struct text name)
{
    return name.length == 3 && text_starts_with(name, "ft") &&
                   (uint8_t)(name.start[2] - '0') < SSR_LANES
               ? 1U << (name.start[2] - '0')
               : 0;
}

// What streams and the DMA need to know of an instruction. The notes name the operands that the
// hardware has read, except for a store.
static void note_unshown_accesses(const struct line *line, struct text assembly, struct text notes)
{
    bool is_beside_core = line->event->flags & IS_BESIDE_CORE;
    bool is_special = text_starts_with(assembly, "scfg") || text_starts_with(assembly, "dm") ||
                      text_starts_with(assembly, "csr");
    if ((!is_beside_core && !is_special) || text_find(notes, "exception"))
        return;
    struct optional_value integers[2] = {0};
    uint32_t read = 0, written = stream_register(line->first_operand);
    struct fields fields = fields_of(&line->batch->lines, notes);
    struct text before = {0};
    for (struct text word; (word = fields_next(&fields)).length > 0; before = word) {
        if (text_is(word, "=") && is_special) {
            word = fields_next(&fields);
            word.length -= text_ends_with(word, ",");
            integers[integers[0].is_known] = integer_in(word);
        } else if (text_is(word, "=")) {
            read |= stream_register(before);
        } else if (text_is(word, "~~>") || text_is(word, "<~~")) {
            read |= word.start[0] == '~' ? written : 0;
            written = 0;
        }
    }
    if (is_special)
        ssr_note_assembly(line->batch, line->event, assembly, integers[0], integers[1]);
    else
        ssr_note_operands(line->batch, line->event, read, written);
}

void snitch_add_notes(const struct reader *reader, struct batch *batch)
{
    if (batch->out_of_memory ||
        !riscv_make_room(batch, event_text(&batch->events.items[batch->events.count - 1])))
        return;
    struct event *event = &batch->events.items[batch->events.count - 1];
    struct line line = {reader, batch, event};
    struct text rest = text_after(event_text(event), event->assembly.start);
    const char *mark = memchr(rest.start, '#', rest.length);
    if (!mark)
        return;
    if (line.event->kind == EVENT_INSTRUCTION) {
        struct fields assembly = fields_of(&batch->lines, text_between(rest.start, mark));
        line.mnemonic = fields_next(&assembly);
        line.first_operand = fields_next(&assembly);
        line.expects_result = text_ends_with(line.first_operand, ",");
        line.first_operand.length -= line.expects_result;
        if (reader->needs & CONTENT_MEMORY)
            note_unshown_accesses(&line, text_between(rest.start, mark),
                                  text_between(mark, text_end(rest)));
    }
    struct fields fields = fields_of(&batch->lines, text_between(mark, text_end(rest)));
    fields_next(&fields);
    read_notes(&line, &fields);
    announce_result(&line);
    // Only a view of effects has every line's notes read, so only it can lose a line alike
    // everywhere.
    if (line.is_damaged && reader->needs & (CONTENT_REGISTERS | CONTENT_MEMORY) &&
        !batch_line_is_cut(batch, rest))
        batch_reject_line(batch, (size_t)(event - batch->events.items), event_text(event));
    else if (line.has_trapped)
        riscv_add_trap(batch, line.event, false);
}

// Marks each 'p' that has one of "-~nN" four bytes on, as in "sp  <--", "sp <~~" and "exception".
// Those have bits 2 and 3 set, which blanks, digits and most letters have not.
static inline byte_vector mark_candidates(const char *at)
{
    return (byte_vector)((((vector_load(at) | 0x20) ^ 'p') | (~vector_load(at + 4) & 0x0c)) == 0);
}

const char *snitch_next_note_for_stacks(struct text padded)
{
    const size_t size = sizeof(byte_vector);
    const char *at = padded.start, *end = text_end(padded);
    while (at + 4 * size <= end &&
           vector_is_zero(mark_candidates(at) | mark_candidates(at + size) |
                          mark_candidates(at + 2 * size) | mark_candidates(at + 3 * size)))
        at += 4 * size;
    for (; at < end; at += sizeof(uint64_t)) {
        uint64_t found = ((word_vector)mark_candidates(at))[0];
        if (found)
            return at + __builtin_ctzll(le64toh(found)) / 8;
    }
    return end;
}
