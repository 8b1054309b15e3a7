// The registers and the access at the end of a line.
#include "formats/ibex/ibex.h"
#include "formats/riscv/operands.h"

enum {
    DIGITS = 8,
    BUS_BYTES = 4,
    MOST_REGISTERS = 4,
};

// What a line says beyond its operands.
struct items {
    struct riscv_operands operands;
    bool has_load, has_store;
    unsigned stored_bytes; // a bit for each that is not "??"
    struct optional_value capability;
};

// Where the name of an effect ends; 0 for a field that is no effect.
static inline size_t name_length(struct text field)
{
    for (size_t i = 1; i < field.length; i++) {
        if (field.start[i] == ':' || field.start[i] == '=')
            return i;
    }
    return 0;
}

struct text ibex_assembly_in(const struct batch *batch, struct text rest)
{
    struct fields fields = fields_of(&batch->lines, rest);
    struct text assembly = fields_next(&fields);
    for (struct text field; (field = fields_next(&fields)).length > 0 && !name_length(field);)
        assembly = text_between(assembly.start, text_end(field));
    return assembly;
}

// "????ffa9"
static bool read_stored(struct text digits, struct items *items)
{
    char shown[DIGITS];
    items->has_store = true;
    items->stored_bytes = 0;
    if (digits.length != DIGITS)
        return false;
    for (size_t i = 0; i < DIGITS; i += 2) {
        bool is_masked = text_starts_with(text_after(digits, i), "??");
        shown[i] = (char)(is_masked ? '0' : digits.start[i]);
        shown[i + 1] = (char)(is_masked ? '0' : digits.start[i + 1]);
        items->stored_bytes = items->stored_bytes << 1 | !is_masked;
    }
    struct optional_value *stored = &items->operands.stored;
    *stored = optional_undefined((struct text){shown, DIGITS});
    stored->is_known = !optional_is_undefined(*stored);
    return !stored->is_malformed;
}

static bool read_item(struct text name, bool is_write, struct text number, struct items *items)
{
    struct riscv_operands *operands = &items->operands;
    struct text digits = without_hex_prefix(number);
    if (digits.length > DIGITS && digits.start[DIGITS] == '+') { // a capability's other bits
        struct optional_value rest = optional_hex(text_after(digits, DIGITS + 1));
        if (rest.is_malformed)
            return false;
        items->capability = is_write ? rest : items->capability;
        digits.length = DIGITS;
    }
    if (text_is(name, "store"))
        return read_stored(digits, items);
    struct optional_value value = optional_hex(digits);
    uint32_t id;
    if (text_is(name, "PA")) {
        operands->address = value;
    } else if (text_is(name, "load")) {
        operands->loaded = value;
        items->has_load = true;
    } else if (riscv_register_named(name, &id)) {
        riscv_registers_add(is_write ? &operands->writes : &operands->reads,
                            (struct riscv_register){id, digits.length / 2, value});
    } else {
        return false;
    }
    return !value.is_malformed && digits.length % DIGITS == 0;
}

// False if other output has broken into the effects.
static bool read_items(const struct batch *batch, const struct ibex *ibex, struct fields *fields,
                       struct items *items)
{
    bool has_begun = false;
    for (struct text field; (field = fields_next(fields)).length > 0;) {
        size_t length = name_length(field);
        bool is_cut = batch_line_is_cut(batch, field);
        if (text_is(field, "expand_insn:"))
            break;
        if (length == 0) {
            // PULP adds the cycle and the time at which a division ended.
            bool is_stamp =
                is_digit(field.start[0]) || (field.length <= 2 && text_ends_with(field, "s"));
            bool lacks_name = field.start[0] == ':' || field.start[0] == '=';
            if ((has_begun || lacks_name) && !is_cut && !(ibex->is_pulp && is_stamp))
                return false;
            continue;
        }
        has_begun = true;
        struct text number = text_after(field, length + 1);
        if (is_cut && number.length < DIGITS + (text_starts_with(number, "0x") ? 2 : 0))
            break;
        if (!read_item((struct text){field.start, length}, field.start[length] == '=', number,
                       items))
            return is_cut;
    }
    return true;
}

// PULP's own loads and stores have the registers of the standard ones. The tracer prints some
// without their prefix.
static void read_pulp_access(struct text mnemonic, uint32_t word, struct riscv_operands *operands)
{
    bool has_prefix = text_starts_with(mnemonic, "p.") || text_starts_with(mnemonic, "cv.");
    if (!has_prefix && (operands->access.size > 0 || riscv_is_compressed(word)))
        return;
    operands->access = riscv_access_named(mnemonic);
    operands->access.data = word >> 20 & 31;
    operands->destination = operands->access.loads ? word >> 7 & 31 : RISCV_ZERO;
    if (!operands->address.is_known && !optional_is_undefined(operands->address))
        operands->access = (struct riscv_access){0};
}

// Older tracers print the whole register whatever the size. Anything else in its upper bytes shows
// that they were stored too.
static unsigned bytes_stored(const struct ibex *ibex, const struct items *items)
{
    const struct riscv_operands *operands = &items->operands;
    unsigned size = operands->access.size;
    if (ibex->is_recent || items->stored_bytes != 0xf || size - 1 >= BUS_BYTES - 1)
        return items->stored_bytes;
    uint64_t upper = operands->stored.value >> 8 * size;
    for (unsigned i = 0; upper != 0 && i < operands->reads.count; i++) {
        const struct riscv_register *read = &operands->reads.items[i];
        if (read->id == operands->access.data && read->contents.value >> 8 * size != upper)
            return items->stored_bytes;
    }
    return (1U << size) - 1;
}

// One store for each run of bytes. Ibex prints only "??" for a mask that it has no form for.
static void add_stores(const struct reader *reader, struct batch *batch,
                       const struct event *instruction, const struct items *items)
{
    struct optional_value address = items->operands.address, data = items->operands.stored;
    unsigned bytes = bytes_stored(reader->state, items);
    if (bytes == 0)
        riscv_add_access(reader, batch, instruction, EVENT_STORE, 0, address,
                         (struct optional_value){0});
    while (bytes) {
        unsigned run = bytes & 1 ? (unsigned)__builtin_ctz(~bytes) : (unsigned)__builtin_ctz(bytes);
        if (bytes & 1)
            riscv_add_access(reader, batch, instruction, EVENT_STORE, run, address, data);
        bytes >>= run;
        address.value += run;
        data.value >>= 8 * run;
        data.x_digits >>= 2 * run;
        data.z_digits >>= 2 * run;
    }
}

// Ibex has a label for each access that it made, and none for one that it did not make.
static void add_labelled_accesses(const struct reader *reader, struct batch *batch,
                                  const struct event *instruction, struct items *items)
{
    const struct ibex *ibex = reader->state;
    struct riscv_operands *operands = &items->operands;
    const struct riscv_access *access = &operands->access;
    bool loads = items->has_load && (ibex->is_recent || !access->stores);
    bool stores = items->has_store && (ibex->is_recent || !access->loads);
    if (access->loads == access->stores && !ibex->is_recent) // an atomic, or a word unknown to us
        loads = stores = false;
    if (loads)
        riscv_add_access(reader, batch, instruction, EVENT_LOAD, access->loads ? access->size : 0,
                         operands->address, operands->loaded);
    if (stores)
        add_stores(reader, batch, instruction, items);
    if (loads || stores || !(items->has_load || items->has_store))
        return;
    operands->loaded = operands->stored = (struct optional_value){0}; // the label is swapped
    riscv_add_accesses(reader, batch, instruction, operands);
}

bool ibex_add_effects(const struct reader *reader, struct batch *batch,
                      const struct event *instruction, struct text rest, uint32_t word)
{
    const struct ibex *ibex = reader->state;
    struct items items = {0};
    struct riscv_operands *operands = &items.operands;
    riscv_operands_start(operands, reader, word);
    if (operands->access.is_shared)
        riscv_operands_choose(operands, reader, word, riscv_meaning_in(rest));
    operands->is_cut = batch_line_is_cut(batch, rest);
    struct fields fields = fields_of(&batch->lines, rest);
    struct text mnemonic = fields_next(&fields);
    if (!read_items(batch, ibex, &fields, &items))
        return false;
    if (ibex->is_pulp) {
        // Its tracers may have shifted the data to its byte lane.
        operands->loaded = operands->stored = (struct optional_value){0};
        read_pulp_access(mnemonic, word, operands);
        riscv_add_operands(reader, batch, instruction, operands);
        return true;
    }
    struct riscv_access access = operands->access;
    operands->access = (struct riscv_access){0};
    riscv_add_operands(reader, batch, instruction, operands);
    operands->access = access;
    if (instruction->flags & IS_UNRETIRED)
        return true;
    if (operands->writes.count > 0 && operands->writes.items[0].id < REGISTER_FLOAT &&
        (items.capability.value != 0 || optional_is_undefined(items.capability)))
        riscv_add_register(reader, batch, instruction, EVENT_REGISTER_WRITE,
                           (struct riscv_register){RISCV_CAPABILITY + operands->writes.items[0].id,
                                                   sizeof(uint64_t), items.capability});
    if (reader->needs & CONTENT_MEMORY)
        add_labelled_accesses(reader, batch, instruction, &items);
    return true;
}

// " x12:0x80004104" or "  x5=0x80004104"
static inline bool read_register_in_columns(const char *at, unsigned *id, uint64_t *value)
{
    bool is_short = at[1] == ' ';
    unsigned tens = is_short ? 0 : (uint8_t)at[2] - '0', ones = (uint8_t)at[3] - '0';
    bool fits = digits_as_hex(digits_load(at + strlen(" x12:0x"), DIGITS), value);
    *id = 10 * tens + ones;
    fits &= eight_bytes_match(at, " ????0x?");
    fits &= at[1 + is_short] == 'x';
    fits &= (at[4] == ':') | (at[4] == '=');
    return fits & (tens < 10) & (ones < 10) & (*id < 32);
}

// " PA:0xA load:0xV" or " PA:0xA store:0xV", which end the line.
struct usual_access {
    const char *start; // the line's end if it has none
    uint64_t address, data;
    unsigned kind, size;
};

static inline bool read_access_in_columns(struct text rest, uint32_t word,
                                          struct usual_access *found)
{
    const char *end = text_end(rest), *data = end - DIGITS;
    const size_t longest = strlen("\t PA:0x12345678 store:0x12345678");
    *found = (struct usual_access){end};
    if (rest.length < longest || data[-4] < 'd') // a register's name ends in a digit
        return true;
    bool stores = eight_bytes_match(data - 8, "store:0x");
    const char *address = data - strlen(" load:0x") - stores - DIGITS;
    struct riscv_access access = riscv_access_of(word, BUS_BYTES);
    *found = (struct usual_access){address - strlen(" PA:0x"), 0, 0,
                                   stores ? EVENT_STORE : EVENT_LOAD, access.size};
    // The width of a narrow store takes more care.
    return (stores ? data[-9] == ' ' && access.size == BUS_BYTES
                   : eight_bytes_match(data - 8, " load:0x") && access.size <= BUS_BYTES) &&
           access.stores == stores && access.loads != stores && !access.is_shared &&
           !access.is_multiple && eight_bytes_match(found->start, " PA:0x??") &&
           digits_as_hex_pair(digits_load(address, DIGITS), digits_load(data, DIGITS),
                              &found->address, &found->data);
}

static inline void set_effect(struct event *restrict effect, const struct event *restrict owner,
                              unsigned kind, unsigned flags, unsigned size, uint64_t value)
{
    *effect = (struct event){0};
    effect->kind = (uint8_t)kind;
    effect->flags = flags;
    effect->hart = owner->hart;
    effect->size = (uint8_t)size;
    effect->pc = owner->pc;
    effect->time = owner->time;
    effect->cycle = owner->cycle;
    effect->value = value;
}

// The effects have fixed widths, so they are found from the line's end, back to the last tab.
FLATTEN bool ibex_add_usual_effects(const struct reader *reader, struct batch *batch,
                                    struct event *instruction, unsigned flags, struct text rest)
{
    const ptrdiff_t width = sizeof " x12:0x80004104" - 1;
    struct usual_access access;
    if (((const struct ibex *)reader->state)->is_pulp ||
        !read_access_in_columns(rest, instruction->opcode, &access))
        return false;
    const char *first = access.start;
    for (int i = 0; first[-1] != '\t'; i++, first -= width) {
        if (i == MOST_REGISTERS || first - rest.start <= width)
            return false;
    }
    // A tab among the effects would have ended that search too soon.
    if (first - rest.start > DIGITS + 3 && eight_bytes_match(first - DIGITS - 3, "0x??????") &&
        (first[-DIGITS - 4] == ':' || first[-DIGITS - 4] == '='))
        return false;
    struct event *next = batch->events.items + batch->events.count;
    flags |= HAS_VALUE;
    uint32_t needed = reader->needs & CONTENT_REGISTERS        ? ~1U
                      : riscv_needs_register(reader, RISCV_SP) ? 1U << RISCV_SP
                                                               : 0;
    for (const char *at = first; at < access.start; at += width) {
        unsigned id;
        uint64_t value;
        if (!read_register_in_columns(at, &id, &value))
            return false;
        set_effect(next, instruction, at[4] == '=' ? EVENT_REGISTER_WRITE : EVENT_REGISTER_VALUE,
                   flags, BUS_BYTES, value);
        next->register_id = id;
        next += needed >> id & 1;
    }
    if (access.start < text_end(rest) && reader->needs & CONTENT_MEMORY) {
        set_effect(next, instruction, access.kind, flags | HAS_ADDRESS, access.size,
                   low_bytes(access.data, access.size));
        next++->address = access.address;
    }
    batch->events.count = (size_t)(next - batch->events.items);
    if (reader->needs & (CONTENT_ASSEMBLY | CONTENT_TEXT)) {
        while (is_blank(first[-1]))
            first--;
        instruction->assembly = span_of(event_text(instruction), text_between(rest.start, first));
    }
    return true;
}
