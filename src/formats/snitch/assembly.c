#include "formats/snitch/assembly.h"

#include "base/array.h"
#include "formats/snitch/names.h"

// The fields that an encoding fixes.
#define OP 0x0000007fU
#define RD 0x00000f80U
#define RS1 0x000f8000U
#define RS2 0x01f00000U
#define IMM 0xfff00000U
#define TOP5 0xf8000000U
#define TOP7 0xfe000000U
#define F3 (OP | 0x7000U)
#define F7 (F3 | TOP7)
#define ALL 0xffffffffU

#define BY_FUNCT3 true

static const struct encoding {
    const char *name;
    const char *operands; // a letter for each: see add_operand
    uint32_t mask, match;
    bool is_by_funct3; // `name` is a list, with "-" for a value that is no instruction
} encodings[] = {
    // Aliases stand before what they abbreviate.
    {"nop", "", ALL, 0x00000013},
    {"ret", "", ALL, 0x00008067},
    {"li", "di", F3 | RS1, 0x00000013},
    {"mv", "ds", F3 | IMM, 0x00000013},
    {"not", "ds", F3 | IMM, 0xfff04013},
    {"seqz", "ds", F3 | IMM, 0x00103013},
    {"snez", "dt", F7 | RS1, 0x00003033},
    {"j", "j", OP | RD, 0x0000006f},
    {"jal", "j", OP | RD, 0x000000ef},
    {"jr", "s", F3 | RD | IMM, 0x00000067},
    {"jalr", "s", F3 | RD | IMM, 0x000000e7},
    {"beqz", "sb", F3 | RS2, 0x00000063},
    {"bnez", "sb", F3 | RS2, 0x00001063},
    {"bltz", "sb", F3 | RS2, 0x00004063},
    {"bgez", "sb", F3 | RS2, 0x00005063},
    {"csrw", "cs", F3 | RD, 0x00001073},
    {"csrwi", "cz", F3 | RD, 0x00005073},
    {"csrs", "cs", F3 | RD, 0x00002073},
    {"csrsi", "cz", F3 | RD, 0x00006073},
    {"csrc", "cs", F3 | RD, 0x00003073},
    {"csrci", "cz", F3 | RD, 0x00007073},
    {"csrr", "dc", F3 | RS1, 0x00002073},
    // The base set, M and A.
    {"lui", "du", OP, 0x00000037},
    {"auipc", "du", OP, 0x00000017},
    {"jal", "dj", OP, 0x0000006f},
    {"jalr", "dsi", F3, 0x00000067},
    {"beq bne - - blt bge bltu bgeu", "stb", OP, 0x00000063, BY_FUNCT3},
    {"lb lh lw - lbu lhu", "dl", OP, 0x00000003, BY_FUNCT3},
    {"sb sh sw", "tw", OP, 0x00000023, BY_FUNCT3},
    {"addi - slti sltiu xori - ori andi", "dsi", OP, 0x00000013, BY_FUNCT3},
    {"- slli - - - srli", "dsn", OP | TOP7, 0x00000013, BY_FUNCT3},
    {"srai", "dsn", F7, 0x40005013},
    {"add sll slt sltu xor srl or and", "dst", OP | TOP7, 0x00000033, BY_FUNCT3},
    {"sub - - - - sra", "dst", OP | TOP7, 0x40000033, BY_FUNCT3},
    {"mul mulh mulhsu mulhu div divu rem remu", "dst", OP | TOP7, 0x02000033, BY_FUNCT3},
    {"fence fence.i", "", OP, 0x0000000f, BY_FUNCT3},
    {"- csrrw csrrs csrrc", "dcs", OP, 0x00000073, BY_FUNCT3},
    {"- - - - - csrrwi csrrsi csrrci", "dcz", OP, 0x00000073, BY_FUNCT3},
    {"ecall", "", ALL, 0x00000073},
    {"ebreak", "", ALL, 0x00100073},
    {"sret", "", ALL, 0x10200073},
    {"mret", "", ALL, 0x30200073},
    {"dret", "", ALL, 0x7b200073},
    {"wfi", "", ALL, 0x10500073},
    {"sfence.vma", "st", F7 | RD, 0x12000073},
    {"lr.w", "da", F3 | TOP5, 0x1000202f},
    {"amoadd.w", "dta", F3 | TOP5, 0x0000202f},
    {"amoswap.w", "dta", F3 | TOP5, 0x0800202f},
    {"sc.w", "dta", F3 | TOP5, 0x1800202f},
    {"amoxor.w", "dta", F3 | TOP5, 0x2000202f},
    {"amoor.w", "dta", F3 | TOP5, 0x4000202f},
    {"amoand.w", "dta", F3 | TOP5, 0x6000202f},
    {"amomin.w", "dta", F3 | TOP5, 0x8000202f},
    {"amomax.w", "dta", F3 | TOP5, 0xa000202f},
    {"amominu.w", "dta", F3 | TOP5, 0xc000202f},
    {"amomaxu.w", "dta", F3 | TOP5, 0xe000202f},
    // Floats. In a name, '*' is the format of the result and '<' that of the source.
    {"flb flh flw fld", "Dl", OP, 0x00000007, BY_FUNCT3},
    {"fsb fsh fsw fsd", "Tw", OP, 0x00000027, BY_FUNCT3},
    {"fmadd.*", "DSTR", OP, 0x00000043},
    {"fmsub.*", "DSTR", OP, 0x00000047},
    {"fnmsub.*", "DSTR", OP, 0x0000004b},
    {"fnmadd.*", "DSTR", OP, 0x0000004f},
    {"fadd.*", "DST", OP | TOP5, 0x00000053},
    {"fsub.*", "DST", OP | TOP5, 0x08000053},
    {"fmul.*", "DST", OP | TOP5, 0x10000053},
    {"fdiv.*", "DST", OP | TOP5, 0x18000053},
    {"fsqrt.*", "DS", OP | TOP5, 0x58000053},
    {"fcvt.*.<", "DS", OP | TOP5, 0x40000053},
    {"fmulex.s.*", "DST", OP | TOP5, 0x48000053},
    {"fmacex.s.*", "DST", OP | TOP5, 0x50000053},
    {"fsgnj.* fsgnjn.* fsgnjx.*", "DST", OP | TOP5, 0x20000053, BY_FUNCT3},
    {"fmin.* fmax.*", "DST", OP | TOP5, 0x28000053, BY_FUNCT3},
    {"fle.* flt.* feq.*", "dST", OP | TOP5, 0xa0000053, BY_FUNCT3},
    {"fcvt.w.*", "dS", OP | TOP5 | RS2, 0xc0000053},
    {"fcvt.wu.*", "dS", OP | TOP5 | RS2, 0xc0100053},
    {"fcvt.*.w", "Ds", OP | TOP5 | RS2, 0xd0000053},
    {"fcvt.*.wu", "Ds", OP | TOP5 | RS2, 0xd0100053},
    {"fmv.x.w", "dS", F7, 0xe0000053},
    {"fmv.w.x", "Ds", F7, 0xf0000053},
    {"fmv.x.* fclass.*", "dS", OP | TOP5, 0xe0000053, BY_FUNCT3},
    {"fmv.*.x", "Ds", F3 | TOP5, 0xf0000053},
    // Packed floats. '#' is their format, after any "r." for a replicated operand.
    {"vfsqrt.#", "DS", OP | TOP7 | RS2, 0x8e000033},
    {"vfsum.#", "DS", OP | TOP7 | RS2, 0x8fc00033},
    {"vfnsum.#", "DS", OP | TOP7 | RS2, 0xafc00033},
    {"vfsumex.s.h", "DS", F7 | RS2, 0x8f600033},
    {"vfnsumex.s.h", "DS", F7 | RS2, 0xaf600033},
    {"vfdotpex.s.h", "DST", F7, 0x96000033},
    {"vfndotpex.s.h", "DST", F7, 0xba000033},
    {"vfcvt.s.h", "DS", F7 | RS2, 0x98600033},
    {"vfcvt.h.s", "DS", F7 | RS2, 0x98402033},
    {"vfcpka.s.s - vfcpka.h.s vfcpka.b.s vfcpkb.s.s - vfcpkb.h.s vfcpkb.b.s", "DST", OP | TOP7,
     0xb0000033, BY_FUNCT3},
    {"vfcpka.s.d - vfcpka.h.d vfcpka.b.d vfcpkb.s.d - vfcpkb.h.d vfcpkb.b.d", "DST", OP | TOP7,
     0xb4000033, BY_FUNCT3},
    {"vfadd.#", "DST", OP | TOP7, 0x82000033},
    {"vfsub.#", "DST", OP | TOP7, 0x84000033},
    {"vfmul.#", "DST", OP | TOP7, 0x86000033},
    {"vfdiv.#", "DST", OP | TOP7, 0x88000033},
    {"vfmin.#", "DST", OP | TOP7, 0x8a000033},
    {"vfmax.#", "DST", OP | TOP7, 0x8c000033},
    {"vfmac.#", "DST", OP | TOP7, 0x90000033},
    {"vfmre.#", "DST", OP | TOP7, 0x92000033},
    {"vfsgnj.#", "DST", OP | TOP7, 0x9a000033},
    {"vfsgnjn.#", "DST", OP | TOP7, 0x9c000033},
    {"vfsgnjx.#", "DST", OP | TOP7, 0x9e000033},
    {"vfeq.#", "dST", OP | TOP7, 0xa0000033},
    {"vfne.#", "dST", OP | TOP7, 0xa2000033},
    {"vflt.#", "dST", OP | TOP7, 0xa4000033},
    {"vfge.#", "dST", OP | TOP7, 0xa6000033},
    {"vfle.#", "dST", OP | TOP7, 0xa8000033},
    {"vfgt.#", "dST", OP | TOP7, 0xaa000033},
    // Hardware loops, stream registers and the DMA. A loop has the name that the text gives it.
    {"frep", "sL", OP, 0x0000000b},
    {"scfgr", "dt", F7 | RS1, 0x0000902b},
    {"scfgw", "st", F7 | RD, 0x000020ab},
    {"scfgri", "dI", F3 | RS1, 0x0000102b},
    {"scfgwi", "sI", F3 | RD, 0x0000202b},
    {"dmsrc", "st", F7, 0x0000002b},
    {"dmdst", "st", F7, 0x0200002b},
    {"dmcpyi", "dsn", F7, 0x0400002b},
    {"dmcpy", "dst", F7, 0x0600002b},
    {"dmstati", "dn", F7, 0x0800002b},
    {"dmstat", "dt", F7, 0x0a00002b},
    {"dmstr", "st", F7, 0x0c00002b},
    {"dmrep", "s", F7, 0x0e00002b},
    {"dmuser", "st", F7, 0x1000002b},
    {"dminit", "dsn", F7, 0x1200002b},
};

static unsigned field(uint32_t word, unsigned high, unsigned low)
{
    return word >> low & ((2U << (high - low)) - 1);
}

// The sign is always the word's top bit.
static int with_sign(uint32_t word, unsigned low_bits, unsigned width)
{
    return (int)low_bits - (int)(word >> 31 << width);
}

static void add_csr(struct buffer *out, unsigned number)
{
    enum {
        STREAM_SWITCH = 0x7c0
    };
    static const char *const float_names[] = {NULL, "fflags", "frm", "fcsr"};
    char name[SNITCH_CSR_ROOM];
    const char *end = snitch_put_csr_name(name, number);
    if (end)
        buffer_add_text(out, text_between(name, end));
    else if (number > 0 && number < COUNT_OF(float_names))
        buffer_add(out, float_names[number]);
    else if (number == STREAM_SWITCH)
        buffer_add(out, "ssr");
    else
        buffer_printf(out, "unknown_%03x", number);
}

static void add_target(struct buffer *out, uint32_t word, bool is_jump)
{
    int offset = is_jump ? with_sign(word,
                                     field(word, 19, 12) << 12 | field(word, 20, 20) << 11 |
                                         field(word, 30, 21) << 1,
                                     20)
                         : with_sign(word,
                                     field(word, 7, 7) << 11 | field(word, 30, 25) << 5 |
                                         field(word, 11, 8) << 1,
                                     12);
    buffer_printf(out, is_jump ? "pc %c 0x%x" : "pc %c %u", offset < 0 ? '-' : '+',
                  (unsigned)(offset < 0 ? -offset : offset));
}

static void add_operand(struct buffer *out, uint32_t word, char letter)
{
    unsigned rd = field(word, 11, 7), rs1 = field(word, 19, 15), rs2 = field(word, 24, 20);
    const char *base = snitch_integer_names[rs1];
    int immediate = with_sign(word, field(word, 30, 20), 11);
    switch (letter) {
    case 'd':
    case 's':
    case 't':
        buffer_add(out, snitch_integer_names[letter == 'd' ? rd : letter == 's' ? rs1 : rs2]);
        break;
    case 'D':
    case 'S':
    case 'T':
        buffer_add(out, snitch_float_names[letter == 'D' ? rd : letter == 'S' ? rs1 : rs2]);
        break;
    case 'R':
        buffer_add(out, snitch_float_names[field(word, 31, 27)]);
        break;
    case 'i':
        buffer_printf(out, "%d", immediate);
        break;
    case 'I':
    case 'n':
    case 'z':
        buffer_add_decimal(out, letter == 'I' ? field(word, 31, 20) : letter == 'n' ? rs2 : rs1);
        break;
    case 'L': // the length of a loop's body
        buffer_add_decimal(out, field(word, 31, 20) + 1);
        break;
    case 'u':
        buffer_add_address(out, field(word, 31, 12));
        break;
    case 'l':
        buffer_printf(out, "%d(%s)", immediate, base);
        break;
    case 'w':
        buffer_printf(out, "%d(%s)", with_sign(word, field(word, 30, 25) << 5 | rd, 11), base);
        break;
    case 'a':
        buffer_printf(out, "(%s)", base);
        break;
    case 'c':
        add_csr(out, field(word, 31, 20));
        break;
    default:
        add_target(out, word, letter == 'j');
    }
}

static void add_mnemonic(struct buffer *out, uint32_t word, struct text name)
{
    static const char *const packed[] = {"s", "ah", "h", "b", "r.s", "r.ah", "r.h", "r.b"};
    for (size_t i = 0; i < name.length; i++) {
        if (name.start[i] == '*')
            buffer_add_char(out, "sdhb"[field(word, 26, 25)]);
        else if (name.start[i] == '<')
            buffer_add_char(out, "sdhb"[field(word, 21, 20)]);
        else if (name.start[i] == '#')
            buffer_add(out, packed[field(word, 14, 12)]);
        else
            buffer_add_char(out, name.start[i]);
    }
}

// Empty if the word is not of this encoding.
static struct text name_in(const struct encoding *encoding, uint32_t word)
{
    struct text names = text_of(encoding->name), name = names;
    if ((word & encoding->mask) != encoding->match)
        return text_of("");
    for (unsigned i = 0; encoding->is_by_funct3 && i <= field(word, 14, 12); i++) {
        if (!text_take_word(&names, &name))
            return text_of("");
    }
    return text_is(name, "-") ? text_of("") : name;
}

bool snitch_disassemble(struct buffer *out, uint32_t word)
{
    const size_t operand_column = 8;
    for (const struct encoding *encoding = encodings; encoding < encodings + COUNT_OF(encodings);
         encoding++) {
        struct text name = name_in(encoding, word);
        if (name.length == 0)
            continue;
        size_t start = out->length;
        add_mnemonic(out, word, name);
        size_t used = out->length - start;
        for (const char *letter = encoding->operands; *letter; letter++) {
            if (letter == encoding->operands)
                buffer_add_repeated(out, ' ', used < operand_column ? operand_column - used : 1);
            else
                buffer_add(out, ", ");
            add_operand(out, word, *letter);
        }
        return true;
    }
    return false;
}
