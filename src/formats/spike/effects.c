// The items of a commit line: "x5  0xV", "x 5 0xV", "c773_mtvec 0xV", "mem 0xA", "mem 0xA 0xV".
#include "formats/riscv/late.h"
#include "formats/spike/spike.h"

enum {
    WORD_DIGITS = 16
};

struct commit {
    const struct reader *reader;
    struct batch *batch;
    const struct event *instruction;
    struct fields items;
    struct text item; // the next one

    // The integer or floating-point registers written, of which only a pair has two.
    struct riscv_register results[2];
    struct text result_digits; // of the latest
    size_t result_count;
    bool moves_sp;
};

static inline struct text take_item(struct commit *commit)
{
    struct text item = commit->item;
    commit->item = fields_next(&commit->items);
    return item;
}

static inline bool is_number(struct text item)
{
    return item.length > 0 && item.start[0] == '0';
}

// Whether the file ends inside a number that should have this many digits.
static inline bool is_cut(const struct commit *commit, struct text number, size_t digits)
{
    return batch_line_is_cut(commit->batch, number) && number.length < 2 + digits;
}

// Of a wide value, the low 64 bits. It is malformed if any of its digits is.
static inline struct optional_value value_of(struct text number)
{
    struct text digits = without_hex_prefix(number);
    if (digits.length == number.length)
        return (struct optional_value){.is_malformed = true};
    for (; digits.length > WORD_DIGITS; digits = text_after(digits, 1)) {
        char letter = digits.start[0] | 0x20;
        if (hex_digit(digits.start[0]) < 0 && letter != 'x' && letter != 'z')
            return (struct optional_value){.is_malformed = true};
    }
    uint64_t value;
    return field_hex(digits, &value) ? known(value) : optional_undefined(digits);
}

static inline void keep_wide_digits(struct event *effect, struct text number)
{
    if (effect && number.length > 2 + WORD_DIGITS)
        event_set_digits(effect, text_after(number, 2));
}

// The number after a letter, which older builds pad on the left: "x5" or "x 5".
static inline bool take_index(struct commit *commit, struct text name, uint64_t *index)
{
    struct text digits = name.length > 1 ? text_after(name, 1) : take_item(commit);
    return text_take_decimal(&digits, index) && (digits.length == 0 || digits.start[0] == '_');
}

struct written {
    struct riscv_register shown;
    struct text number;
    bool is_tagged; // Rocket's "x 6 p 6 0xV", whose result comes late
};

static inline bool take_register(struct commit *commit, struct text name, struct written *written)
{
    const struct spike *spike = commit->reader->state;
    char letter = name.start[0];
    unsigned bank = letter == 'x'   ? REGISTER_INTEGER
                    : letter == 'f' ? REGISTER_FLOAT
                    : letter == 'v' ? REGISTER_VECTOR
                                    : REGISTER_CONTROL;
    uint64_t index, tag;
    if ((bank == REGISTER_CONTROL && letter != 'c') || !take_index(commit, name, &index) ||
        index >= (bank == REGISTER_CONTROL ? 4096 : 32))
        return false;
    written->is_tagged = text_starts_with(commit->item, "p");
    if ((written->is_tagged && !take_index(commit, take_item(commit), &tag)) ||
        !is_number(commit->item))
        return false;
    struct text number = written->number = take_item(commit);
    size_t size = (number.length - 1) / 2, digits = number.length - 2;
    written->shown =
        (struct riscv_register){bank + index, size <= UINT8_MAX ? size : 0, value_of(number)};
    // Console text that looks like hex would make a number longer than any register.
    bool fits = bank == REGISTER_FLOAT || bank == REGISTER_VECTOR
                    ? digits <= 8 || (digits & (digits - 1)) == 0
                    : digits <= spike->value_digits || digits == WORD_DIGITS;
    return fits && !written->shown.contents.is_malformed &&
           !is_cut(commit, number,
                   bank == REGISTER_VECTOR  ? UINT16_MAX
                   : bank == REGISTER_FLOAT ? WORD_DIGITS
                                            : spike->value_digits);
}

// "e32", "m1", "mf2" or "l4", which precede the first write to a vector.
static bool is_vector_setting(struct text item)
{
    return (text_take(&item, "e") || text_take(&item, "mf") || text_take(&item, "m") ||
            text_take(&item, "l")) &&
           field_decimal(item, &(uint64_t){0});
}

static inline bool add_write(struct commit *commit, struct text name)
{
    struct written written;
    if (!take_register(commit, name, &written))
        return is_vector_setting(name);
    unsigned id = written.shown.id;
    commit->moves_sp |= id == RISCV_SP;
    if (written.is_tagged && !written.shown.contents.is_known) {
        late_announce(commit->reader, commit->batch, commit->instruction, id, 0);
        return true;
    }
    if (id < REGISTER_VECTOR && commit->result_count < COUNT_OF(commit->results)) {
        commit->results[commit->result_count++] = written.shown;
        commit->result_digits = written.number;
    }
    keep_wide_digits(riscv_add_register(commit->reader, commit->batch, commit->instruction,
                                        EVENT_REGISTER_WRITE, written.shown),
                     written.number);
    return true;
}

// Of the words that have two meanings, only those without floats write an integer register.
static struct riscv_access access_of(const struct commit *commit)
{
    uint32_t opcode = commit->instruction->opcode;
    unsigned register_size = riscv_register_size(commit->reader);
    struct riscv_access access = riscv_access_of(opcode, register_size);
    bool writes_integer = commit->result_count > 0 && commit->results[0].id < REGISTER_FLOAT;
    return access.is_shared && (commit->moves_sp || writes_integer)
               ? riscv_access_without_floats(opcode, register_size)
               : access;
}

static void add_load(struct commit *commit, struct riscv_access access,
                     struct optional_value address)
{
    const struct riscv_register *results = commit->results;
    bool has_result = access.loads && !access.is_multiple && commit->result_count > 0;
    struct event *load = riscv_add_access(
        commit->reader, commit->batch, commit->instruction, EVENT_LOAD, access.size, address,
        has_result && !access.is_pair ? results[0].contents : (struct optional_value){0});
    if (has_result && !access.is_pair && access.size > sizeof(uint64_t))
        keep_wide_digits(load, commit->result_digits);
    if (has_result && access.is_pair && commit->result_count == 2 && results[0].contents.is_known &&
        results[1].contents.is_known) {
        bool is_odd_first = results[0].id % 2;
        riscv_set_pair(commit->reader, commit->batch, load, results[is_odd_first].contents.value,
                       results[!is_odd_first].contents.value);
    }
}

// Spike makes a quad's load in two halves, and older versions one that crosses a page. The first
// part has been added as the whole.
static void add_rest_of_load(struct commit *commit, struct event *first,
                             struct optional_value address)
{
    uint64_t before = address.value - first->address;
    bool is_inside = address.is_known && before - 1 < first->size - 1U;
    struct optional_value rest = {0};
    if (is_inside && first->flags & HAS_DIGITS && before == sizeof(uint64_t))
        rest = optional_hex((struct text){first->text, first->text_length - WORD_DIGITS});
    else if (is_inside && first->flags & HAS_VALUE && first->size <= sizeof(uint64_t))
        rest = known(first->value >> 8 * before);
    unsigned size = is_inside ? first->size - (unsigned)before : first->size;
    if (is_inside) {
        first->size = (uint8_t)before;
        first->value = low_bytes(first->value, before);
        first->flags &= ~HAS_DIGITS;
        event_set_text(first, (struct text){0});
    }
    riscv_add_access(commit->reader, commit->batch, commit->instruction, EVENT_LOAD, size, address,
                     rest);
}

static bool add_store(struct commit *commit, struct riscv_access access,
                      struct optional_value address)
{
    const struct spike *spike = commit->reader->state;
    struct text data = take_item(commit);
    struct optional_value value = value_of(data);
    // Spike prints as many digits as were stored, but the RVFI tracer a whole register.
    size_t digits = data.length - 2;
    bool is_padded = commit->instruction->hart == SPIKE_NO_HART && digits >= spike->value_digits;
    bool tells_size = digits >= 2 && (digits & (digits - 1)) == 0 && !is_padded;
    size_t size = tells_size || access.size == 0 ? (digits + 1) / 2 : access.size;
    size_t whole = commit->instruction->hart == SPIKE_NO_HART ? spike->value_digits
                   : access.size                              ? 2U * access.size
                                                              : UINT16_MAX;
    if (value.is_malformed || size > UINT8_MAX || (!is_padded && digits > 2 * size) ||
        is_cut(commit, data, whole))
        return false;
    keep_wide_digits(riscv_add_access(commit->reader, commit->batch, commit->instruction,
                                      EVENT_STORE, size, address, value),
                     data);
    return true;
}

static bool add_access(struct commit *commit)
{
    const struct spike *spike = commit->reader->state;
    struct batch *batch = commit->batch;
    struct riscv_access access = access_of(commit);
    struct text number = take_item(commit);
    struct optional_value address = value_of(number);
    if (address.is_malformed || is_cut(commit, number, spike->value_digits) ||
        (number.length > 2 + spike->value_digits && number.length != 2 + WORD_DIGITS))
        return false;
    if (is_number(commit->item))
        return add_store(commit, access, address);
    // At a cut this may be the first half of a store.
    if (batch_line_is_cut(batch, commit->item) && (!access.loads || access.stores))
        return false;
    struct event *latest = &batch->events.items[batch->events.count - 1];
    if (latest->kind == EVENT_LOAD && !access.is_multiple && access.size > 0)
        add_rest_of_load(commit, latest, address);
    else
        add_load(commit, access, address);
    return true;
}

// " x5  0xV" or " x10 0xV", as Spike prints it.
static inline bool read_write_in_columns(const char *at, size_t digits,
                                         struct riscv_register *written)
{
    unsigned number = at[3] == ' ' ? at[2] - '0' : 10 * (at[2] - '0') + at[3] - '0';
    uint64_t value = 0;
    bool fits = field_hex((struct text){at + 7, digits}, &value);
    fits &= eight_bytes_match(at, " x?? 0x?");
    fits &= is_digit(at[2]);
    fits &= at[3] == ' ' || is_digit(at[3]);
    fits &= number < 32;
    *written = (struct riscv_register){number, 0, known(value)};
    return fits;
}

// " mem 0xA", likewise.
static inline bool read_address_in_columns(const char *at, size_t digits, uint64_t *address)
{
    return eight_bytes_match(at, " mem 0x?") && field_hex((struct text){at + 7, digits}, address);
}

// Nearly all lines have a write, a write and its load, or a store, and nothing else.
static inline bool add_in_columns(const struct reader *reader, struct batch *batch,
                                  const struct event *instruction, struct text items)
{
    const struct spike *spike = reader->state;
    const char *at = items.start;
    size_t digits = spike->value_digits, width = strlen(" x10 0x") + digits;
    struct riscv_register written;
    if (items.length == width && read_write_in_columns(at, digits, &written)) {
        riscv_add_register(reader, batch, instruction, EVENT_REGISTER_WRITE, written);
        return true;
    }
    struct riscv_access access = riscv_access_of(instruction->opcode, riscv_register_size(reader));
    uint64_t address = 0, data = 0;
    if (access.loads == access.stores || access.is_multiple || access.is_pair || access.is_shared ||
        access.size - 1U >= sizeof data || batch_line_is_cut(batch, items))
        return false;
    if (access.loads) {
        if (items.length != 2 * width || !read_write_in_columns(at, digits, &written) ||
            !read_address_in_columns(at + width, digits, &address))
            return false;
        riscv_add_register(reader, batch, instruction, EVENT_REGISTER_WRITE, written);
        data = written.contents.value;
    } else if (items.length != width + strlen(" 0x") + 2 * (size_t)access.size ||
               !read_address_in_columns(at, digits, &address) ||
               !eight_bytes_match(at + width, " 0x?????") ||
               !field_hex(text_after(items, width + strlen(" 0x")), &data)) {
        return false;
    }
    riscv_add_access(reader, batch, instruction, access.loads ? EVENT_LOAD : EVENT_STORE,
                     access.size, known(address), known(data));
    return true;
}

__attribute__((noinline)) static bool add_any_items(const struct reader *reader,
                                                    struct batch *batch,
                                                    const struct event *instruction,
                                                    struct text items)
{
    struct commit commit = {reader, batch, instruction, fields_of(&batch->lines, items)};
    take_item(&commit);
    while (commit.item.length > 0) {
        struct text name = take_item(&commit);
        if (!(text_is(name, "mem") ? add_access(&commit) : add_write(&commit, name)))
            return batch_line_is_cut(batch, items) && commit.item.length == 0;
    }
    return true;
}

FLATTEN bool spike_add_effects(const struct reader *reader, struct batch *batch,
                               const struct event *instruction, struct text items)
{
    return items.length == 0 || add_in_columns(reader, batch, instruction, items) ||
           add_any_items(reader, batch, instruction, items);
}

bool spike_add_late_result(const struct reader *reader, struct batch *batch, struct text line)
{
    struct commit commit = {reader, batch, NULL, fields_of(&batch->lines, line)};
    take_item(&commit);
    struct written written;
    if (commit.item.length == 0 || !take_register(&commit, take_item(&commit), &written) ||
        !written.is_tagged || written.shown.id >= REGISTER_VECTOR || commit.item.length > 0)
        return false;
    riscv_add_remark(reader, batch, line);
    late_add_result(reader, batch, &(struct event){.hart = SPIKE_NO_HART}, written.shown);
    return true;
}
