// The items of a commit line: "x5  0xV", "x 5 0xV", "c773_mtvec 0xV", "mem 0xA", "mem 0xA 0xV".
#include "formats/riscv/late.h"
#include "formats/spike/spike.h"

struct commit {
    const struct reader *reader;
    struct batch *batch;
    const struct event *instruction;
    struct fields items;
    struct text item;             // the next one
    struct optional_value result; // of the integer or floating-point register written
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

// Of a vector, the low 64 bits.
static inline struct optional_value value_of(struct text number)
{
    return optional_hex(text_after(number, number.length > 2 + 16 ? number.length - 16 : 0));
}

// The number after a letter, which older builds pad on the left: "x5" or "x 5".
static inline bool take_index(struct commit *commit, struct text name, uint64_t *index)
{
    struct text digits = name.length > 1 ? text_after(name, 1) : take_item(commit);
    return text_take_decimal(&digits, index) && (digits.length == 0 || digits.start[0] == '_');
}

// `is_tagged` is for Rocket's "x 6 p 6 0xV", whose result comes late.
static inline bool take_register(struct commit *commit, struct text name,
                                 struct riscv_register *written, bool *is_tagged)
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
    *is_tagged = text_starts_with(commit->item, "p");
    if ((*is_tagged && !take_index(commit, take_item(commit), &tag)) || !is_number(commit->item))
        return false;
    struct text number = take_item(commit);
    size_t size = (number.length - 1) / 2;
    *written =
        (struct riscv_register){bank + index, size <= UINT8_MAX ? size : 0, value_of(number)};
    return !is_cut(commit, number,
                   bank == REGISTER_VECTOR  ? UINT16_MAX
                   : bank == REGISTER_FLOAT ? 16
                                            : spike->value_digits);
}

static inline void add_write(struct commit *commit, struct text name)
{
    struct riscv_register written;
    bool is_tagged;
    if (!take_register(commit, name, &written, &is_tagged))
        return; // such as the vector configuration, "e32 m1 l4"
    if (written.id < REGISTER_VECTOR)
        commit->result = written.contents;
    commit->moves_sp |= written.id == RISCV_SP;
    if (is_tagged && !written.contents.is_known)
        late_announce(commit->reader, commit->batch, commit->instruction, written.id, 0);
    else
        riscv_add_register(commit->reader, commit->batch, commit->instruction, EVENT_REGISTER_WRITE,
                           written);
}

static void add_access(struct commit *commit)
{
    const struct reader *reader = commit->reader;
    const struct spike *spike = reader->state;
    const struct event *instruction = commit->instruction;
    struct riscv_access access = riscv_access_of(instruction->opcode, riscv_register_size(reader));
    // Zcmp's pushes and pops have the words of c.fsdsp, which writes no register.
    if (instruction->size == 2 && access.stores && commit->moves_sp)
        access = (struct riscv_access){.is_multiple = true, .size = riscv_register_size(reader)};
    struct text address = take_item(commit);
    if (!is_number(address) || is_cut(commit, address, spike->value_digits))
        return;
    if (!is_number(commit->item)) {
        // At a cut this may be the first half of a store.
        if (!batch_line_is_cut(commit->batch, commit->item) || (access.loads && !access.stores))
            riscv_add_access(
                reader, commit->batch, instruction, EVENT_LOAD, access.size, value_of(address),
                access.loads && !access.is_multiple ? commit->result : (struct optional_value){0});
        return;
    }
    // Spike prints as many digits as were stored, but the RVFI tracer a whole register.
    struct text data = take_item(commit);
    size_t size = access.size ? access.size : (data.length - 1) / 2;
    size_t digits = instruction->hart == SPIKE_NO_HART ? spike->value_digits : 2 * access.size;
    if (size <= UINT8_MAX && !is_cut(commit, data, access.size ? digits : UINT16_MAX))
        riscv_add_access(reader, commit->batch, instruction, EVENT_STORE, size, value_of(address),
                         value_of(data));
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
    if (access.loads == access.stores || access.is_multiple || access.size - 1U >= sizeof data ||
        batch_line_is_cut(batch, items))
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

FLATTEN void spike_add_effects(const struct reader *reader, struct batch *batch,
                               const struct event *instruction, struct text items)
{
    if (items.length == 0 || add_in_columns(reader, batch, instruction, items))
        return;
    struct commit commit = {reader, batch, instruction, fields_of(&batch->lines, items)};
    take_item(&commit);
    while (commit.item.length > 0) {
        struct text name = take_item(&commit);
        if (!text_is(name, "mem"))
            add_write(&commit, name);
        else if (reader->needs & CONTENT_MEMORY)
            add_access(&commit);
        else
            return;
    }
}

bool spike_add_late_result(const struct reader *reader, struct batch *batch, struct text line)
{
    struct commit commit = {reader, batch, NULL, fields_of(&batch->lines, line)};
    take_item(&commit);
    struct riscv_register written;
    bool is_tagged;
    if (commit.item.length == 0 ||
        !take_register(&commit, take_item(&commit), &written, &is_tagged) || !is_tagged ||
        written.id >= REGISTER_VECTOR || !written.contents.is_known)
        return false;
    riscv_add_remark(reader, batch, line);
    late_add_result(reader, batch, &(struct event){.hart = SPIKE_NO_HART}, written);
    return true;
}
