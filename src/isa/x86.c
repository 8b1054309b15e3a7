// x86, where finding an instruction's length is most of the work.
#include "isa/backend.h"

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
    bool is_64_bit, has_repeat_prefix;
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
    for (; decoder->length < INSTRUCTION_MAX_LENGTH; decoder->length++) {
        uint8_t byte = peek(decoder);
        bool is_rex = decoder->is_64_bit && byte >> 4 == 4;
        if (!is_rex && one_byte_map[byte] != 'p')
            break;
        is_wide = is_rex && (byte & 8);
        decoder->has_repeat_prefix |= byte == 0xf2 || byte == 0xf3;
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
    unsigned mode = isa_bits(modrm, 7, 6), base = isa_bits(modrm, 2, 0);
    decoder->extension = isa_bits(modrm, 5, 3);
    if (mode == 3)
        return;
    if (decoder->address_size == 2) {
        decoder->length += mode == 0 && base == 6 ? 2 : mode;
        return;
    }
    if (base == 4)
        base = isa_bits(take(decoder), 2, 0);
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
    return size ? isa_sign_extend(value, 8 * size) : 0;
}

static struct instruction classify(const struct decoder *decoder, uint64_t target)
{
    unsigned opcode = decoder->opcode;
    if (opcode >> 4 == 0x7 || opcode >> 4 == (TWO_BYTE + 0x80) >> 4 || opcode >> 2 == 0xe0 >> 2)
        return instruction_branch(target);
    switch (opcode) {
    case 0xe8:
        return instruction_direct(INSTRUCTION_CALL, target);
    case 0xe9:
    case 0xeb:
        return instruction_direct(INSTRUCTION_JUMP, target);
    case 0x9a:
        return instruction_of_kind(INSTRUCTION_CALL);
    case 0xea:
        return instruction_of_kind(INSTRUCTION_JUMP);
    case 0xff:
        return instruction_of_kind(decoder->extension / 2 == 1   ? INSTRUCTION_CALL
                                   : decoder->extension / 2 == 2 ? INSTRUCTION_JUMP
                                                                 : INSTRUCTION_PLAIN);
    case 0xc2:
    case 0xc3:
    case 0xca:
    case 0xcb:
        return instruction_of_kind(INSTRUCTION_RETURN);
    case 0xcf:            // iret
    case TWO_BYTE + 0x07: // sysret
    case TWO_BYTE + 0x35: // sysexit
        return instruction_of_kind(INSTRUCTION_TRAP_RETURN);
    case 0xf4: // hlt
        return (struct instruction){INSTRUCTION_PLAIN, .is_sleep = true};
    case 0xcc:            // int3
    case 0xcd:            // int
    case TWO_BYTE + 0x05: // syscall
    case TWO_BYTE + 0x0b: // ud2
    case TWO_BYTE + 0x34: // sysenter
        return instruction_of_kind(INSTRUCTION_SYSTEM_CALL);
    default:
        return instruction_of_kind(INSTRUCTION_PLAIN);
    }
}

// ins, outs, movs, cmps, stos, lods and scas.
static bool is_string_operation(unsigned opcode)
{
    return opcode >> 2 == 0x6c >> 2 || opcode >> 2 == 0xa4 >> 2 ||
           (opcode >= 0xaa && opcode <= 0xaf);
}

static struct instruction decode(struct text bytes, uint64_t address, bool is_64_bit)
{
    uint8_t word = is_64_bit ? 8 : 4;
    struct decoder decoder = {
        .bytes = bytes, .is_64_bit = is_64_bit, .operand_size = 4, .address_size = word};
    take_prefixes(&decoder);
    char operands = take_opcode(&decoder);
    if (strchr("mBZt", operands))
        take_modrm(&decoder);
    uint64_t immediate = take_signed(&decoder, immediate_size(&decoder, operands));
    if (decoder.length > INSTRUCTION_MAX_LENGTH)
        return instruction_of_kind(INSTRUCTION_UNKNOWN);

    struct instruction instruction = classify(&decoder, address + decoder.length + immediate);
    instruction.length = (uint8_t)decoder.length;
    instruction.repeats = decoder.has_repeat_prefix && is_string_operation(decoder.opcode);
    if (instruction.kind == INSTRUCTION_CALL || instruction.kind == INSTRUCTION_RETURN)
        instruction.stack_change = (int16_t)(instruction.kind == INSTRUCTION_CALL ? -word : word);
    return instruction;
}

static struct instruction decode_32(struct text bytes, uint64_t address, bool thumb)
{
    (void)thumb;
    return decode(bytes, address, false);
}

static struct instruction decode_64(struct text bytes, uint64_t address, bool thumb)
{
    (void)thumb;
    return decode(bytes, address, true);
}

// The table is x86-64's. That of x86 starts at FIRST_32_BIT_ROW.
enum {
    FIRST_32_BIT_ROW = 9
};

static const struct register_family registers[] = {
    {"rax", .id = 0},
    {"rcx", .id = 1},
    {"rdx", .id = 2},
    {"rbx", .id = 3},
    {"rsp", .id = 4},
    {"rbp", .id = 5},
    {"rsi", .id = 6},
    {"rdi", .id = 7},
    {"r", 8, 8, 8},
    {"eax", .id = 0},
    {"ecx", .id = 1},
    {"edx", .id = 2},
    {"ebx", .id = 3},
    {"esp", .id = 4},
    {"ebp", .id = 5},
    {"esi", .id = 6},
    {"edi", .id = 7},
    {"eflags", .id = REGISTER_FLAGS},
    {"rflags", .id = REGISTER_FLAGS},
    {"efl", .id = REGISTER_FLAGS},
    {"rfl", .id = REGISTER_FLAGS},
    {"st", REGISTER_FLOAT, 0, 8},
    {"xmm", REGISTER_VECTOR, 0, 32},
    {"ymm", REGISTER_VECTOR, 0, 32},
    {"zmm", REGISTER_VECTOR, 0, 32},
    {"cr", REGISTER_CONTROL, 0, 9},
    {"es", .id = REGISTER_CONTROL + 16},
    {"cs", .id = REGISTER_CONTROL + 17},
    {"ss", .id = REGISTER_CONTROL + 18},
    {"ds", .id = REGISTER_CONTROL + 19},
    {"fs", .id = REGISTER_CONTROL + 20},
    {"gs", .id = REGISTER_CONTROL + 21},
    {"efer", .id = REGISTER_CONTROL + 22},
    {"mxcsr", .id = REGISTER_CONTROL + 23},
    {"fcw", .id = REGISTER_CONTROL + 24},
    {"fsw", .id = REGISTER_CONTROL + 25},
    {"ftw", .id = REGISTER_CONTROL + 26},
    {"dr", REGISTER_CONTROL + 32, 0, 8},
    {"", .id = 0},
};

static const char *const mnemonic_prefixes[] = {"rep",  "repe",    "repz", "repne", "repnz",
                                                "lock", "notrack", "bnd",  NULL};

static const char *const stub_prefixes[] = {"__x86_indirect_thunk", "__x86_return_thunk",
                                            "__llvm_retpoline_", NULL};

// With control-flow protection, the PLT stubs that are called lie in .plt.sec.
const struct isa_info isa_x86 = {
    .name = "x86",
    .word_size = 4,
    .elf = {.machines = {EM_386, EM_IAMCU},
            .plt_relocation = R_386_JMP_SLOT,
            .plt_layouts = {{".plt.sec", 0, 16}, {".plt", 16, 16}},
            .stub_prefixes = stub_prefixes},
    .decode = decode_32,
    .mnemonic_prefixes = mnemonic_prefixes,
    .has_any_length = true,
    .registers = registers + FIRST_32_BIT_ROW,
    .stack_pointer = 4,
    .has_flags = true,
    .objdump = &(const struct isa_objdump){.kernel_names = {"x86", "i"},
                                           .linux_program = "x86_64-linux-gnu-objdump",
                                           .machine = "i386"},
};

const struct isa_info isa_x86_64 = {
    .name = "x86-64",
    .word_size = 8,
    .elf = {.machines = {EM_X86_64},
            .plt_relocation = R_X86_64_JUMP_SLOT,
            .plt_layouts = {{".plt.sec", 0, 16}, {".plt", 16, 16}},
            .stub_prefixes = stub_prefixes},
    .decode = decode_64,
    .mnemonic_prefixes = mnemonic_prefixes,
    .has_any_length = true,
    .registers = registers,
    .stack_pointer = 4,
    .has_flags = true,
    .objdump = &(const struct isa_objdump){.kernel_names = {"x86_64", "amd64"},
                                           .linux_program = "x86_64-linux-gnu-objdump",
                                           .machine = "i386:x86-64"},
};
