// x86, where finding an instruction's length is most of the work.
#include "isa/decoders.h"

// What follows each opcode, in rows of 16:
//   .  nothing           m  ModRM                p  nothing: it is a prefix
//   b  a byte            B  ModRM and a byte     e  three bytes
//   w  two bytes         Z  ModRM and as z       a  an address
//   z  two or four bytes, by operand size        f  a far pointer
//   v  two, four or eight bytes                  t  ModRM, and an immediate if it is "test"
//   r  a ModRM that always names registers
static const char one_byte_map[] = "mmmmbz..mmmmbz.."
                                   "mmmmbz..mmmmbz.."
                                   "mmmmbzp.mmmmbzp."
                                   "mmmmbzp.mmmmbzp."
                                   "................"
                                   "................"
                                   "..mmppppzZbB...."
                                   "bbbbbbbbbbbbbbbb"
                                   "BZBBmmmmmmmmmmmm"
                                   "..........f....."
                                   "aaaa....bz......"
                                   "bbbbbbbbvvvvvvvv"
                                   "BBw.mmBZe.w..b.."
                                   "mmmmbb..mmmmmmmm"
                                   "bbbbbbbbzzfb...."
                                   "p.pp..tt......mm";

static const char two_byte_map[] = "mmmm.........m.B"
                                   "mmmmmmmmmmmmmmmm"
                                   "rrrr....mmmmmmmm"
                                   "........m.B....."
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmm"
                                   "BBBBmmm.mmmmmmmm"
                                   "zzzzzzzzzzzzzzzz"
                                   "mmmmmmmmmmmmmmmm"
                                   "...mBmmm...mBmmm"
                                   "mmmmmmmmmmBmmmmm"
                                   "mmBmBBBm........"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmm";

enum {
    TWO_BYTE = 0x0f00, // added to the opcodes of the second map
    VECTOR = 0xffff,   // stands for any opcode with a VEX or EVEX prefix
};

struct decoder {
    struct text bytes;
    size_t length; // so far; it may pass the end of the bytes, which then read as 0
    bool is_64_bit;
    unsigned operand_size, address_size;
    unsigned opcode, extension; // the latter from ModRM
};

static uint8_t peek(const struct decoder *decoder)
{
    return decoder->length < decoder->bytes.length ? (uint8_t)decoder->bytes.start[decoder->length]
                                                   : 0;
}

static uint8_t take(struct decoder *decoder)
{
    uint8_t byte = peek(decoder);
    decoder->length++;
    return byte;
}

static void take_prefixes(struct decoder *decoder)
{
    bool is_wide = false;
    for (; decoder->length < LONGEST_INSTRUCTION; decoder->length++) {
        uint8_t byte = peek(decoder);
        bool is_rex = decoder->is_64_bit && byte >> 4 == 4;
        if (!is_rex && one_byte_map[byte] != 'p')
            break;
        is_wide = is_rex && (byte & 8);
        if (byte == 0x66)
            decoder->operand_size = 2;
        if (byte == 0x67)
            decoder->address_size = decoder->is_64_bit ? 4 : 2;
    }
    if (is_wide)
        decoder->operand_size = 8;
}

static char take_vector_opcode(struct decoder *decoder, uint8_t prefix)
{
    unsigned map = prefix == 0xc5 ? 1 : peek(decoder) & 7;
    decoder->length += prefix == 0xc5 ? 1 : prefix == 0xc4 ? 2 : 3;
    uint8_t opcode = take(decoder);
    decoder->opcode = VECTOR;
    return map == 1 ? two_byte_map[opcode] : map == 3 ? 'B' : 'm';
}

// Returns the letter of its operands.
static char take_opcode(struct decoder *decoder)
{
    uint8_t first = take(decoder);
    // In 32-bit code these are les, lds and bound, unless the operand would be a register.
    if ((first == 0xc4 || first == 0xc5 || first == 0x62) &&
        (decoder->is_64_bit || peek(decoder) >= 0xc0))
        return take_vector_opcode(decoder, first);
    decoder->opcode = first;
    if (first != 0x0f)
        return one_byte_map[first];
    uint8_t second = take(decoder);
    decoder->opcode = TWO_BYTE + second;
    decoder->length += second == 0x38 || second == 0x3a;
    return two_byte_map[second];
}

static void take_modrm(struct decoder *decoder)
{
    uint8_t modrm = take(decoder);
    unsigned mode = bits(modrm, 7, 6), base = bits(modrm, 2, 0);
    decoder->extension = bits(modrm, 5, 3);
    if (mode == 3)
        return;
    if (decoder->address_size == 2) {
        decoder->length += mode == 0 && base == 6 ? 2 : mode;
        return;
    }
    if (base == 4)
        base = bits(take(decoder), 2, 0);
    decoder->length += mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0;
}

static unsigned immediate_size(const struct decoder *decoder, char operands)
{
    unsigned word = decoder->operand_size == 2 ? 2 : 4;
    switch (operands) {
    case 'b':
    case 'B':
    case 'r':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'z':
    case 'Z':
        return word;
    case 'v':
        return decoder->operand_size;
    case 'a':
        return decoder->address_size;
    case 'f':
        return word + 2;
    case 't':
        return decoder->extension > 1 ? 0 : decoder->opcode == 0xf6 ? 1 : word;
    default:
        return 0;
    }
}

static uint64_t take_signed(struct decoder *decoder, unsigned size)
{
    uint64_t value = 0;
    for (unsigned i = 0; i < size; i++)
        value |= (uint64_t)take(decoder) << 8 * i;
    return size ? sign_extend(value, 8 * size) : 0;
}

static struct instruction classify(const struct decoder *decoder, uint64_t target)
{
    unsigned opcode = decoder->opcode;
    if (opcode >> 4 == 0x7 || opcode >> 4 == (TWO_BYTE + 0x80) >> 4 || opcode >> 2 == 0xe0 >> 2)
        return branch(target);
    switch (opcode) {
    case 0xe8:
        return direct(INSTRUCTION_CALL, target);
    case 0xe9:
    case 0xeb:
        return direct(INSTRUCTION_JUMP, target);
    case 0x9a:
        return of_kind(INSTRUCTION_CALL);
    case 0xea:
        return of_kind(INSTRUCTION_JUMP);
    case 0xff:
        return of_kind(decoder->extension / 2 == 1   ? INSTRUCTION_CALL
                       : decoder->extension / 2 == 2 ? INSTRUCTION_JUMP
                                                     : INSTRUCTION_PLAIN);
    case 0xc2:
    case 0xc3:
    case 0xca:
    case 0xcb:
        return of_kind(INSTRUCTION_RETURN);
    case 0xcf:            // iret
    case TWO_BYTE + 0x07: // sysret
    case TWO_BYTE + 0x35: // sysexit
        return of_kind(INSTRUCTION_TRAP_RETURN);
    case 0xcc:            // int3
    case 0xcd:            // int
    case TWO_BYTE + 0x05: // syscall
    case TWO_BYTE + 0x0b: // ud2
    case TWO_BYTE + 0x34: // sysenter
        return of_kind(INSTRUCTION_SYSTEM_CALL);
    default:
        return of_kind(INSTRUCTION_PLAIN);
    }
}

struct instruction decode_x86(struct text bytes, uint64_t address, bool is_64_bit)
{
    uint8_t word = is_64_bit ? 8 : 4;
    struct decoder decoder = {
        .bytes = bytes, .is_64_bit = is_64_bit, .operand_size = 4, .address_size = word};
    take_prefixes(&decoder);
    char operands = take_opcode(&decoder);
    if (strchr("mBZt", operands))
        take_modrm(&decoder);
    uint64_t immediate = take_signed(&decoder, immediate_size(&decoder, operands));
    if (decoder.length > LONGEST_INSTRUCTION)
        return of_kind(INSTRUCTION_UNKNOWN);

    struct instruction instruction = classify(&decoder, address + decoder.length + immediate);
    instruction.length = (uint8_t)decoder.length;
    if (instruction.kind == INSTRUCTION_CALL || instruction.kind == INSTRUCTION_RETURN)
        instruction.stack_change = (int16_t)(instruction.kind == INSTRUCTION_CALL ? -word : word);
    return instruction;
}
