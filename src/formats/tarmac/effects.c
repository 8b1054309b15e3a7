// Tarmac's register and memory lines.
#include "formats/tarmac/records.h"

#include "isa/registers.h"

#include <sys/param.h>

enum {
    WORD_SIZE = 8,
    WORD_DIGITS = 16,
    MAX_REGISTER_BITS = 2048,
    WINDOW_SIZE = 16,
    RTL_TYPE_LENGTH = 8, // "MNW4___D"
    ARM_PC = REGISTER_INTEGER + 15,
};

// Digits that may be parted by '_', ':' or blanks, with '-' for unchanged and 'x' for unknown.
struct number {
    uint64_t low, high;
    uint64_t unknown, unchanged; // one bit for each of the last 64 digits
    size_t digits;
    struct text text;
};

static bool add_digits(struct number *number, struct text word)
{
    struct number sum = *number;
    uint64_t value;
    if (sum.digits == 0 && word.length <= WORD_DIGITS && field_hex(word, &value)) {
        *number = (struct number){.low = value, .digits = word.length};
        return true;
    }
    for (size_t i = 0; i < word.length; i++) {
        char c = word.start[i];
        int digit = hex_digit(c);
        if (c == '_' || c == ':')
            continue;
        if (digit < 0 && c != '-' && c != 'x' && c != 'X')
            return false;
        sum.high = sum.high << 4 | sum.low >> 60;
        sum.low = sum.low << 4 | (uint64_t)MAX(digit, 0);
        sum.unknown = sum.unknown << 1 | (digit < 0);
        sum.unchanged = sum.unchanged << 1 | (c == '-');
        sum.digits++;
    }
    *number = sum;
    return word.length > 0;
}

// What follows a value is a note, such as "(MSP)" or the flags "__C_", which is shorter.
static bool read_number(struct fields *fields, struct text word, struct number *number)
{
    *number = (struct number){0};
    if (!add_digits(number, word))
        return false;
    const char *start = word.start, *end;
    do {
        end = text_end(word);
        word = fields_next(fields);
    } while (word.length >= 8 && add_digits(number, word));
    number->text = text_between(start, end);
    return number->digits > 0;
}

// True for every name of the stack pointer, and for CONTROL, which selects one.
static bool may_concern_stack(struct text name)
{
    char first = name.start[0] | 0x20, second = name.start[1] | 0x20, third = name.start[2] | 0x20;
    if (first == 'r')
        return second == '1' && third == '3';
    return (first == 's' && second == 'p') || (second == 's' && third == 'p') ||
           (first == 'c' && second == 'o');
}

static bool is_whole(const struct reader *reader, uint32_t id, size_t digits)
{
    if (id == REGISTER_FLAGS)
        return digits == 8;
    return id < REGISTER_FLOAT && digits == (size_t)2 * isa_word_size(reader->isa);
}

// For a write to the upper part of a register: the digits below it are marked as not written.
static struct text pad_digits(struct batch *batch, struct text digits, size_t below)
{
    char *padded = arena_allocate(&batch->kept_text, digits.length + below);
    batch->out_of_memory |= !padded;
    if (!padded)
        return digits;
    memset(mempcpy(padded, digits.start, digits.length), '-', below);
    return (struct text){padded, digits.length + below};
}

// Operations on caches and on address translation have "R" lines too.
static bool may_be_register(struct text name)
{
    static const char *const others[] = {"pc", "dc", "ic", "at", "tlbi"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (text_is_ignoring_case(name, others[i]))
            return false;
    }
    return true;
}

bool tarmac_parse_register(const struct reader *reader, struct batch *batch,
                           struct tarmac_line *line, const struct event *stamp)
{
    struct text range = fields_next(&line->fields), name;
    // A comma makes it the end of an "LDR" or "STR" whose line was broken.
    if (range.length == 0 || text_ends_with(range, ",") || text_find(range, ",["))
        return false;
    if (!(reader->needs & CONTENT_REGISTERS) &&
        !(reader->needs & CONTENT_STACK_POINTER && may_concern_stack(range)))
        return true;
    text_take_until(&range, '<', &name);
    uint32_t id;
    if (!register_named(reader->isa, name, &id)) {
        // They share one id, so a value would mean nothing.
        if (!batch_line_is_cut(batch, line->text) && may_be_register(name) &&
            register_named(reader->isa, text_of("other"), &id))
            batch_add_effect(batch, stamp, EVENT_REGISTER_WRITE)->register_id = id;
        return true;
    }
    if (reader->isa == ISA_ARM && id == ARM_PC)
        return true;
    struct text word = fields_next(&line->fields), bank = name;
    if (word.length > 2 && word.start[0] == '(') {
        bank = (struct text){word.start + 1, word.length - 2};
        word = fields_next(&line->fields);
    }
    struct number number;
    if (!read_number(&line->fields, word, &number) ||
        (batch_line_is_cut(batch, line->text) && !is_whole(reader, id, number.digits)))
        return false;

    // Console text in place of the lower half.
    if ((name.start[0] | 0x20) == 'x' && number.digits < WORD_DIGITS &&
        text_trim(text_between(text_end(number.text), text_end(line->text))).length > 0)
        return false;

    uint64_t top = 63, bottom = 0, shown = (UINT64_C(1) << MIN(number.digits, WORD_DIGITS)) - 1;
    if (range.length > 0 && !(text_take_decimal(&range, &top) && text_take(&range, ":") &&
                              text_take_decimal(&range, &bottom)))
        return false;
    // A register of 64 bits or fewer that stays as it was is not written.
    if (bottom > MAX_REGISTER_BITS ||
        (number.digits <= WORD_DIGITS && (number.unchanged & shown) == shown))
        return true;
    struct event *write = batch_add_effect(batch, stamp, EVENT_REGISTER_WRITE);
    write->register_id = id;
    write->address = tarmac_bank_named(bank);
    write->size = id == REGISTER_FLAGS            ? 4
                  : number.digits / 2 > UINT8_MAX ? 0
                                                  : (uint8_t)(number.digits / 2);
    if (range.length > 0)
        write->size = WORD_SIZE;
    if (!(number.unknown & shown) && top >= 63 && bottom == 0) {
        write->flags |= HAS_VALUE;
        write->value = low_bytes(number.low, write->size);
    }
    if (bottom > 0)
        event_set_digits(write, pad_digits(batch, number.text, bottom / 4));
    else if (number.digits > WORD_DIGITS || number.unknown)
        event_set_digits(write, number.text);
    return true;
}

static bool is_big_endian(const struct reader *reader)
{
    return reader->program && program_image(reader->program, 0)->big_endian;
}

static void add_access(struct batch *batch, const struct event *stamp, uint8_t kind,
                       uint64_t address, size_t size, const uint64_t *value)
{
    struct event *access = batch_add_effect(batch, stamp, kind);
    access->flags |= HAS_ADDRESS | (value ? HAS_VALUE : 0);
    access->address = address;
    access->size = (uint8_t)size;
    access->value = value ? low_bytes(*value, access->size) : 0;
}

static uint64_t reversed(uint64_t value, size_t size)
{
    return __builtin_bswap64(value) >> (64 - 8 * size);
}

// "MR4", "W08", "MNW4___D"
static bool read_access_type(struct text type, uint8_t *kind, uint64_t *size)
{
    size_t at = 1;
    while (at < type.length && !is_digit(type.start[at]))
        at++;
    char direction = type.start[at - 1];
    *kind = direction == 'R' ? EVENT_LOAD : EVENT_STORE;
    type = text_after(type, at);
    return (direction == 'R' || direction == 'W') && text_take_decimal(&type, size) && *size > 0 &&
           *size <= UINT8_MAX;
}

bool tarmac_parse_access(const struct reader *reader, struct batch *batch, struct tarmac_line *line,
                         const struct event *stamp)
{
    char bus = line->type.length == RTL_TYPE_LENGTH ? text_end(line->type)[-1] : '\0';
    uint8_t kind;
    uint64_t size, address;
    if (!read_access_type(line->type, &kind, &size))
        return false;
    struct text word = fields_next(&line->fields);
    if (text_is(word, "X"))
        word = fields_next(&line->fields);
    if (text_starts_with(word, "("))
        word = fields_next(&line->fields);
    if (bus == 'I' || text_is(word, "TRANSFER"))
        return true;
    if (!text_take_hex(&word, &address) || (word.length > 0 && word.start[0] != ':'))
        return false;
    word = fields_next(&line->fields);
    if (text_is(word, "(ABORTED)"))
        return true;
    struct number number;
    if (!read_number(&line->fields, word, &number) ||
        (batch_line_is_cut(batch, line->text) && number.digits < 2 * size))
        return false;

    // The peripheral bus has no fixed byte order.
    bool is_known = number.unknown == 0 && bus != 'A';
    if (size == 2 * WORD_SIZE) {
        // gem5 writes one word, of which it knows only one half, and not which.
        is_known &= word.length != 2 * WORD_DIGITS || number.high != 0;
        bool big = is_big_endian(reader);
        uint64_t first = big ? number.high : number.low, second = big ? number.low : number.high;
        add_access(batch, stamp, kind, address, WORD_SIZE, is_known ? &first : NULL);
        add_access(batch, stamp, kind, address + WORD_SIZE, WORD_SIZE, is_known ? &second : NULL);
        return true;
    }
    if (bus == 'D' && size <= WORD_SIZE && !is_big_endian(reader))
        number.low = reversed(number.low, size);
    add_access(batch, stamp, kind, address, size, is_known ? &number.low : NULL);
    return true;
}

enum {
    UNTOUCHED = 0x100,
    UNKNOWN,
};

// Four words of four bytes; the byte at the window's address stands rightmost.
static bool read_window(struct fields *fields, uint16_t bytes[WINDOW_SIZE])
{
    for (size_t left = WINDOW_SIZE; left > 0;) {
        struct text word = fields_next(fields);
        if (word.length != 8)
            return false;
        for (; word.length > 0; word = text_after(word, 2)) {
            int high = hex_digit(word.start[0]), low = hex_digit(word.start[1]);
            if (high >= 0 && low >= 0)
                bytes[--left] = (uint16_t)(high << 4 | low);
            else if (text_starts_with(word, "..") || text_starts_with(word, "##"))
                bytes[--left] = word.start[0] == '.' ? UNTOUCHED : UNKNOWN;
            else
                return false;
        }
    }
    return true;
}

bool tarmac_parse_window(const struct reader *reader, struct batch *batch, struct text address,
                         struct fields *fields, const struct event *stamp)
{
    uint64_t base;
    uint16_t bytes[WINDOW_SIZE];
    if (!field_hex(address, &base) || !read_window(fields, bytes))
        return false;
    for (size_t start = 0, size; start < WINDOW_SIZE; start += MAX(size, 1)) {
        bool is_known = bytes[start] != UNKNOWN;
        uint64_t value = 0;
        for (size = 0; size < WORD_SIZE && start + size < WINDOW_SIZE; size++) {
            uint16_t byte = bytes[start + size];
            if (byte == UNTOUCHED || (byte != UNKNOWN) != is_known)
                break;
            value |= (uint64_t)(uint8_t)byte << (8 * size);
        }
        if (size == 0)
            continue;
        value = is_big_endian(reader) ? reversed(value, size) : value;
        add_access(batch, stamp, TARMAC_ACCESS, base + start, size, is_known ? &value : NULL);
    }
    return true;
}
