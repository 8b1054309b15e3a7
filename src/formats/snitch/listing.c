#include "formats/snitch/listing.h"

#include "base/digits.h"
#include "base/reals.h"
#include "formats/snitch/names.h"

#include <math.h>
#include <stdio.h>

enum {
    LINE_ROOM = 512 + (DASM_OPERANDS + 2) * REALS_ROOM, // besides the assembly
    COLUMN_WIDTH = 8,
    ASSEMBLY_WIDTH = 30,
    LARGEST_DECIMAL = 0xffff,
    WORD_SIZE = 2,
};

static inline char *put_word(char *at, uint32_t value)
{
    return digits_put_group(digits_put_words(at, "0x"), digits_spread_hex(value), 0);
}

char *dasm_put_integer(char *at, uint64_t value, unsigned size)
{
    value = low_bytes(value, 1U << size);
    int32_t low = (int32_t)(uint32_t)value;
    if (low >= -LARGEST_DECIMAL && low <= LARGEST_DECIMAL) {
        *at = '-';
        return digits_put_decimal(at + (low < 0), (uint64_t)(low < 0 ? -low : low));
    }
    if (size <= WORD_SIZE)
        return put_word(at, (uint32_t)value);
    at = put_word(at, (uint32_t)(value >> 32));
    return digits_put_group(at, digits_spread_hex((uint32_t)value), 0);
}

static const struct float_format {
    uint8_t exponent_bits, fraction_bits;
} float_formats[] = {{8, 23}, {11, 52}, {5, 10}, {5, 2}, {8, 7}, {4, 3}};

static double double_of_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static double float_of_bits(uint64_t bits, struct float_format format)
{
    if (format.fraction_bits == 52)
        return double_of_bits(bits);
    uint64_t hidden_bit = UINT64_C(1) << format.fraction_bits, fraction = bits % hidden_bit;
    int largest = (1 << format.exponent_bits) - 1;
    int exponent = (int)(bits >> format.fraction_bits) & largest;
    int power = (exponent ? exponent : 1) - largest / 2 - format.fraction_bits;
    double value = exponent == largest ? (fraction ? NAN : INFINITY)
                                       : (double)(fraction + (exponent ? hidden_bit : 0)) *
                                             double_of_bits((uint64_t)(power + 1023) << 52);
    return bits >> (format.fraction_bits + format.exponent_bits) & 1 ? -value : value;
}

// The highest lane comes first.
static char *put_lanes(char *at, uint64_t bits, struct lane_format lanes,
                       const struct dasm_style *style)
{
    struct float_format format = float_formats[lanes.format];
    unsigned width =
        lanes.is_integer ? 8U << lanes.format : 1U + format.exponent_bits + format.fraction_bits;
    if (lanes.lanes > 1)
        *at++ = '[';
    for (unsigned i = lanes.lanes; i-- > 0;) {
        uint64_t lane = i * width < 64 ? bits >> i * width : 0;
        at = lanes.is_integer ? dasm_put_integer(at, lane, lanes.format)
             : style->is_2026 ? reals_put_significant(at, float_of_bits(lane, format), 6)
                              : reals_put_short_or_fixed(at, float_of_bits(lane, format), 7);
        if (lanes.lanes > 1)
            at = digits_put_words(at, i > 0 ? ", " : "]");
    }
    return at;
}

// Padded with blanks to `width`, which is at most 4.
static inline char *put_name(char *at, const char name[static 8], size_t width)
{
    for (size_t i = 0; i < 4; i++)
        at[i] = (char)(name[i] ? name[i] : ' ');
    return at + (name[3] ? 4 : width);
}

// Every note ends with ", ", and the last one's is taken off at the end.
static inline char *end_note(char *at)
{
    return digits_put_words(at, ", ");
}

static inline char *put_register_note(char *at, const char *unit, unsigned number, const char *sign,
                                      uint32_t value)
{
    at = put_name(digits_put_words(at, unit), snitch_integer_names[number], 3);
    return end_note(dasm_put_integer(digits_put_words(at, sign), value, WORD_SIZE));
}

static char *put_place(char *at, unsigned size, uint32_t address, const struct dasm_style *style)
{
    static const char sizes[4][6] = {"Byte[", "Half[", "Word[", "Doub["};
    at = mempcpy(at, sizes[size], strlen("Byte["));
    at = style->has_signed_addresses ? dasm_put_integer(at, address, WORD_SIZE)
                                     : put_word(at, address);
    return digits_put_words(at, "], ");
}

static char *put_core_instruction(char *at, const struct dasm_core *core, uint32_t flags,
                                  const struct dasm_style *style)
{
    if (flags & DASM_READS_A)
        at = put_register_note(at, "", core->rs1, " = ", core->a);
    if (flags & DASM_READS_B)
        at = put_register_note(at, "", core->rs2, " = ", core->b);
    if (flags & DASM_READS_CSR) {
        char *end = snitch_put_csr_name(at, core->csr);
        at = end ? end : digits_put_hex(digits_put_words(at, "csr@"), core->csr);
        at = end_note(dasm_put_integer(digits_put_words(at, " = "), core->b, WORD_SIZE));
    }
    if (flags & DASM_LOADS && (core->rd || !style->is_2026)) {
        at = digits_put_words(put_name(at, snitch_integer_names[core->rd], 3), " <~~ ");
        at = put_place(at, core->size, core->address, style);
    } else if (flags & DASM_STORES) {
        at = digits_put_words(dasm_put_integer(at, core->stored, WORD_SIZE), " ~~> ");
        at = put_place(at, core->size, core->address, style);
    } else if (flags & DASM_BRANCHES) {
        at = digits_put_words(core->address ? at : digits_put_words(at, "not "), "taken, ");
    }
    if (flags & DASM_WRITES)
        at = put_register_note(at, "(wrb) ", core->rd, " <-- ", core->written);
    return at;
}

static char *put_core_notes(char *at, const struct dasm_record *record,
                            const struct dasm_style *style)
{
    const struct dasm_core *core = &record->core;
    uint32_t flags = record->flags;
    if (flags & DASM_OFFLOADS && style->shows_offloads) {
        at = digits_put_words(at, flags & DASM_OFFLOADS_FREP ? "FSEQ <~~ " : "FPSS <~~ ");
        at = end_note(put_word(at, record->pc));
    }
    if (flags & DASM_TRAPS)
        at = digits_put_words(at, "exception, ");
    at = put_core_instruction(at, core, flags, style);
    if (flags & DASM_RETIRES_LOAD)
        at = put_register_note(at, "(lsu) ", core->loaded_register, " <-- ", core->loaded);
    if (flags & DASM_RETIRES_ACC)
        at =
            put_register_note(at, "(acc) ", core->accelerated_register, " <-- ", core->accelerated);
    if (flags & DASM_JUMPS)
        at = end_note(dasm_put_integer(digits_put_words(at, "goto "), core->next_pc, WORD_SIZE));
    return at;
}

static char *put_operand(char *at, const struct dasm_record *record, int i,
                         const struct dasm_style *style)
{
    const struct dasm_fpu *fpu = &record->fpu;
    struct lane_format format = {fpu->source_format, fpu->source_lanes};
    if (fpu->registers[i] == DASM_INTEGER_OPERAND)
        format = (struct lane_format){fpu->integer_format, 1, true};
    else if (record->flags & DASM_IS_STORE)
        format.format = dasm_format_of_size(fpu->size);
    else if (style->is_2026 && fpu->destination_operands >> i & 1)
        format = (struct lane_format){fpu->destination_format, fpu->destination_lanes};
    return put_lanes(at, fpu->operands[i], format, style);
}

static char *put_fpu_instruction(char *at, const struct dasm_record *record,
                                 const struct dasm_style *style)
{
    static const char integer_names[DASM_OPERANDS][8] = {"ac1", "ac2", "ac3"};
    const struct dasm_fpu *fpu = &record->fpu;
    for (int i = 0; i < DASM_OPERANDS && !(record->flags & DASM_IS_STORE); i++) {
        unsigned number = fpu->registers[i];
        if (number == DASM_NO_OPERAND)
            continue;
        bool is_integer = number == DASM_INTEGER_OPERAND;
        at = put_name(at, is_integer ? integer_names[i] : snitch_float_names[number], 4);
        at = end_note(put_operand(digits_put_words(at, " = "), record, i, style));
    }
    if (record->flags & DASM_LOADS) {
        at = digits_put_words(put_name(at, snitch_float_names[fpu->rd], 4), " <~~ ");
        at = put_place(at, fpu->size, fpu->address, style);
    }
    if (record->flags & DASM_STORES) {
        at = digits_put_words(put_operand(at, record, 1, style), " ~~> ");
        at = put_place(at, fpu->size, fpu->address, style);
    }
    return at;
}

static char *put_fpu_notes(char *at, const struct dasm_record *record,
                           const struct dasm_style *style)
{
    const struct dasm_fpu *fpu = &record->fpu;
    if (fpu->round.is_in_loop) {
        at = digits_put_group(digits_put_words(at, "["), digits_spread_hex(fpu->round.frep_pc), 4);
        at = digits_put_decimal(digits_put_words(at, " "), fpu->round.round);
        at = digits_put_decimal(digits_put_words(at, ":"), fpu->round.index);
        at = digits_put_words(at, "], ");
    }
    const char *start = at;
    if (record->flags & DASM_ISSUES)
        at = put_fpu_instruction(at, record, style);
    if (record->flags & DASM_WRITES) {
        at = digits_put_words(at, record->flags & DASM_WRITES_MOVED    ? "(f:acc) "
                                  : record->flags & DASM_WRITES_RESULT ? "(f:fpu) "
                                                                       : "(f:lsu) ");
        at = digits_put_words(put_name(at, snitch_float_names[fpu->written], 4), " <-- ");
        at = end_note(put_lanes(at, fpu->result, fpu->result_format, style));
    }
    // The script leaves a comma after a round that no note follows.
    return fpu->round.is_in_loop && at == start ? end_note(at) : at;
}

static char *put_loop_notes(char *at, struct repetition repetition, const struct dasm_style *style)
{
    if (!style->is_2026)
        at = digits_put_words(at, repetition.is_outer ? "outer, " : "inner, ");
    at = digits_put_decimal(at, (uint64_t)repetition.count * repetition.length);
    return digits_put_words(at, " issues, ");
}

static char *put_lent_notes(char *at, const struct dasm_record *record,
                            const struct dasm_style *style)
{
    const struct dasm_fpu *fpu = &record->fpu;
    const struct lent_operation *operation = dasm_lent_operation(fpu);
    for (unsigned i = 0; i < DASM_OPERANDS && record->flags & DASM_COMPUTES; i++) {
        if (!(operation->operands >> i & 1))
            continue;
        at = digits_put_words(digits_put_decimal(digits_put_words(at, "op["), i), "] = ");
        at = end_note(put_lanes(at, fpu->operands[i],
                                dasm_lent_format(fpu, operation->reads_integer, fpu->source_format),
                                style));
    }
    if (record->flags & DASM_WRITES)
        at = put_lanes(digits_put_words(at, "(d:dca) res = "), fpu->result, fpu->result_format,
                       style);
    return end_note(at);
}

static char *put_loop(char *at, const struct dasm_loop *loop)
{
    at = digits_put_decimal(digits_put_words(at, "frep    "), loop->repetition.count);
    at = digits_put_decimal(digits_put_words(at, ", "), loop->repetition.length);
    if (!loop->stagger_mask)
        return at;
    at = digits_put_words(at, ", 0b");
    for (int bit = 31 - __builtin_clz(loop->stagger_mask); bit >= 0; bit--)
        *at++ = (char)('0' + (loop->stagger_mask >> bit & 1));
    return digits_put_decimal(digits_put_words(at, ", "), loop->stagger_count);
}

static char *put_assembly(char *at, const struct dasm_record *record)
{
    static const char roundings[8][4] = {"RNE", "RTZ", "RDN", "RUP", "RMM", "ROD", "RSR", "DYN"};
    if (record->kind == DASM_LENT_FPU && record->flags & DASM_COMPUTES)
        return at + sprintf(at, "DCA %s (M:%u RND:%s)", dasm_lent_operation(&record->fpu)->name,
                            record->fpu.modifier, roundings[record->fpu.rounding]);
    if (!(record->flags & DASM_ISSUES))
        return at;
    return record->kind == DASM_SEQUENCER
               ? put_loop(at, &record->loop)
               : mempcpy(at, record->assembly.start, record->assembly.length);
}

// Right-aligned, with a blank after it.
static inline char *put_column(char *at, uint64_t value)
{
    const uint64_t smallest_too_wide = 100000000;
    if (value >= smallest_too_wide)
        return digits_put_words(digits_put_decimal(at, value), " ");
    uint64_t digits = digits_spread_decimal((uint32_t)value);
    unsigned zeros = (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
    uint64_t characters = htole64(digits + EVERY_BYTE(' ') + (EVERY_BYTE('0' - ' ') << 8 * zeros));
    return digits_put_words(mempcpy(at, &characters, COLUMN_WIDTH), " ");
}

static char *put_notes(char *at, const struct dasm_record *record, const struct dasm_style *style)
{
    char *start = digits_put_words(at, " #; ");
    at = record->kind == DASM_CORE        ? put_core_notes(start, record, style)
         : record->kind == DASM_FPU       ? put_fpu_notes(start, record, style)
         : record->kind == DASM_SEQUENCER ? put_loop_notes(start, record->loop.repetition, style)
                                          : put_lent_notes(start, record, style);
    return at > start ? at - strlen(", ") : at;
}

FLATTEN struct listed_line dasm_list(struct buffer *out, const struct dasm_record *record,
                                     const struct dasm_style *style)
{
    struct listed_line listed = {0};
    char *start = buffer_reserve(out, LINE_ROOM + record->assembly.length), *at = start;
    if (!start)
        return listed;
    if (record->flags & DASM_SHOWS_TIME) {
        at = put_column(at, record->time);
        listed.time.length = (uint16_t)(at - 1 - start);
        at = put_column(at, record->cycle);
    } else {
        at = digits_put_words(at, "                  ");
    }
    at = digits_put_words(at, "       ");
    *at++ = (char)(record->privilege ? record->privilege : ' ');
    *at++ = ' ';
    listed.body = (uint16_t)(at - start);
    if (record->kind == DASM_PLAIN || record->kind == DASM_LENT_FPU)
        at = record->has_pc ? put_word(at, record->pc) : digits_put_words(at, "0xzzzzzzzz");
    else if (record->flags & DASM_ISSUES && record->has_pc)
        at = put_word(at, record->pc);
    else
        at = digits_put_words(at, "          ");
    *at++ = ' ';
    char *end = put_assembly(at, record);
    listed.assembly = span_of((struct text){start}, text_between(at, end));
    if (end < at + ASSEMBLY_WIDTH) {
        memset(end, ' ', ASSEMBLY_WIDTH);
        end = at + ASSEMBLY_WIDTH;
    }
    at = record->kind == DASM_PLAIN ? end : put_notes(end, record, style);
    out->length += (size_t)(at - start);
    return listed;
}
