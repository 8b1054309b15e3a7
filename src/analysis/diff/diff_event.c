#include "analysis/diff/diff_event.h"

enum {
    PART_DIGITS = 16,
    PART_BYTES = 8,
};

static struct diff_event trap_of(const struct event *trap, uint64_t address_mask)
{
    unsigned flags = trap->flags & (HAS_PC | HAS_ADDRESS | HAS_VALUE | IS_INTERRUPT);
    if (trap->flags & IS_GUESSED)
        flags &= ~HAS_PC;
    return (struct diff_event){.kind = EVENT_TRAP,
                               .flags = flags | (trap->flags & HAS_STATUS ? TRAP_HAS_STATUS : 0),
                               .status = trap->status,
                               .pc = trap->pc & address_mask,
                               .value = trap->value,
                               .fault_address = trap->address};
}

// Moves up to 16 digits from the end of the text into the part, and returns how many.
static unsigned take_low_digits(struct text *digits, struct diff_event *part)
{
    unsigned count = 0;
    for (; digits->length > 0 && count < PART_DIGITS; digits->length--) {
        char c = text_end(*digits)[-1];
        if (hex_digit(c) >= 0)
            part->value |= (uint64_t)hex_digit(c) << 4 * count;
        else if ((c | 0x20) == 'x')
            part->x_digits |= 1U << count;
        else if ((c | 0x20) == 'z')
            part->z_digits |= 1U << count;
        else if (c == '-')
            part->unwritten_digits |= 1U << count;
        else
            continue;
        count++;
    }
    return count;
}

static size_t split_digits(const struct event *effect, struct diff_event whole, bool is_big_endian,
                           struct diff_event *parts)
{
    struct text digits = event_text(effect);
    size_t count = 0, bytes = 0;
    whole.value = 0;
    whole.flags |= HAS_VALUE;
    for (struct diff_event part = whole; digits.length > 0; part = whole) {
        part.size = (take_low_digits(&digits, &part) + 1) / 2;
        if (part.size == 0)
            break;
        if (part.x_digits | part.z_digits | part.unwritten_digits)
            part.flags |= HAS_DIGIT_MASKS;
        part.offset += bytes;
        bytes += part.size;
        parts[count++] = part;
    }
    for (size_t i = 0; is_big_endian && diff_event_is_access(&whole) && i < count; i++)
        parts[i].address = whole.address + bytes - PART_BYTES * i - parts[i].size;
    if (count == 1 && whole.size - 1U < PART_BYTES)
        parts->size = whole.size;
    return count;
}

size_t diff_event_convert(const struct event *effect, uint64_t address_mask, bool is_big_endian,
                          struct diff_event *items)
{
    if (effect->kind == EVENT_TRAP) {
        *items = trap_of(effect, address_mask);
        return 1;
    }
    struct diff_event whole;
    diff_event_set_effect(&whole, effect);
    whole.flags |= effect->flags & IS_INFERRED ? IS_WORKED_OUT : 0;
    if (diff_event_is_access(&whole) && effect->has_undefined_address)
        whole.flags |= HAS_UNDEFINED_ADDRESS;
    size_t count =
        effect->flags & HAS_DIGITS ? split_digits(effect, whole, is_big_endian, items) : 0;
    if (count > 0)
        return count;
    if (whole.flags & HAS_VALUE && whole.size > PART_BYTES)
        whole.flags |= IS_TRUNCATED;
    *items = whole;
    return 1;
}
