// Encodings and their meanings are those of the processors' manuals, at the address 0x1000.
#include "isa/instruction.h"
#include "unit.h"

#define BYTES(string)                                                                              \
    {                                                                                              \
        string, sizeof(string) - 1                                                                 \
    }

enum {
    PLAIN = INSTRUCTION_PLAIN,
    JUMP = INSTRUCTION_JUMP,
    CALL = INSTRUCTION_CALL,
    RETURN = INSTRUCTION_RETURN,
    TRAP_RETURN = INSTRUCTION_TRAP_RETURN,
    SYSTEM_CALL = INSTRUCTION_SYSTEM_CALL,
};

struct example {
    const char *assembly;
    struct text bytes;
    int kind;
    uint32_t target; // 0 unless direct
    bool is_conditional;
    int stack_change;
};

static void check(enum isa isa, bool thumb, const struct example *examples)
{
    for (const struct example *example = examples; example->assembly; example++) {
        struct instruction got = instruction_decode(isa, thumb, 0x1000, example->bytes);
        if (got.kind != example->kind || got.length != example->bytes.length ||
            got.is_conditional != example->is_conditional ||
            (got.is_direct ? got.target : 0) != example->target ||
            got.stack_change != example->stack_change)
            fail_msg("%s", example->assembly);
        struct text cut = {example->bytes.start, example->bytes.length - 1};
        assert_int_equal(instruction_decode(isa, thumb, 0x1000, cut).kind, INSTRUCTION_UNKNOWN);
    }
}

TEST(riscv)
{
    static const struct example rv32[] = {
        {"jal .-4", BYTES("\xef\xf0\xdf\xff"), CALL, 0xffc},
        {"jal t0, .+8", BYTES("\xef\x02\x80\x00"), CALL, 0x1008},
        {"jr t0", BYTES("\x82\x82"), RETURN},
        {"jr a5", BYTES("\x82\x87"), JUMP},
        {"jalr a5", BYTES("\x82\x97"), CALL},
        {"c.jal .+8", BYTES("\x21\x20"), CALL, 0x1008},
        {"beqz a0, .+8", BYTES("\x01\xc5"), JUMP, 0x1008, true},
        {"bne a0, a1, .-4", BYTES("\xe3\x1e\xb5\xfe"), JUMP, 0xffc, true},
        {"cm.popret {ra, s0}, 32", BYTES("\x56\xbe"), RETURN, .stack_change = 32},
        {"mret", BYTES("\x73\x00\x20\x30"), TRAP_RETURN},
        {"ecall", BYTES("\x73\x00\x00\x00"), SYSTEM_CALL},
        {0},
    };
    static const struct example rv64[] = {{"addiw a0, a0, 1", BYTES("\x05\x25"), PLAIN}, {0}};
    check(ISA_RISCV32, false, rv32);
    check(ISA_RISCV64, false, rv64);
}

TEST(aarch64)
{
    static const struct example examples[] = {
        {"bl .-4", BYTES("\xff\xff\xff\x97"), CALL, 0xffc},
        {"tbz w0, #0, .+8", BYTES("\x40\x00\x00\x36"), JUMP, 0x1008, true},
        {"blraaz x1", BYTES("\x3f\x08\x3f\xd6"), CALL},
        {"blraa x1, x2", BYTES("\x22\x08\x3f\xd7"), CALL},
        {"br x16", BYTES("\x00\x02\x1f\xd6"), JUMP},
        {"retaa", BYTES("\xff\x0b\x5f\xd6"), RETURN},
        {"retaasppc .-12", BYTES("\x7f\x00\x00\x55"), RETURN},
        {"eret", BYTES("\xe0\x03\x9f\xd6"), TRAP_RETURN},
        {"svc #0", BYTES("\x01\x00\x00\xd4"), SYSTEM_CALL},
        {0},
    };
    check(ISA_AARCH64, false, examples);
}

TEST(arm)
{
    static const struct example examples[] = {
        {"blne .+8", BYTES("\x00\x00\x00\x1b"), CALL, 0x1008, true},
        {"blx .+10", BYTES("\x00\x00\x00\xfb"), CALL, 0x100a},
        {"bxeq lr", BYTES("\x1e\xff\x2f\x01"), RETURN, 0, true},
        {"mov pc, lr", BYTES("\x0e\xf0\xa0\xe1"), RETURN},
        {"pop {r4, pc}", BYTES("\x10\x80\xbd\xe8"), RETURN, .stack_change = 8},
        {"ldr pc, [sp], #4", BYTES("\x04\xf0\x9d\xe4"), RETURN, .stack_change = 4},
        {"add pc, pc, r0", BYTES("\x00\xf0\x8f\xe0"), JUMP},
        {"subs pc, lr, #4", BYTES("\x04\xf0\x5e\xe2"), TRAP_RETURN},
        {"ldm sp!, {r0, pc}^", BYTES("\x01\x80\xfd\xe8"), TRAP_RETURN},
        {"rfeia sp!", BYTES("\x00\x0a\xbd\xf8"), TRAP_RETURN},
        {"nop", BYTES("\x00\xf0\x20\xe3"), PLAIN},
        {0},
    };
    check(ISA_ARM, false, examples);
}

TEST(thumb)
{
    static const struct example examples[] = {
        {"bl .", BYTES("\xff\xf7\xfe\xff"), CALL, 0x1000},
        {"cbz r0, .+8", BYTES("\x10\xb1"), JUMP, 0x1008, true},
        {"le lr, .", BYTES("\x0f\xf0\x03\xc0"), JUMP, 0x1000, true},
        {"pop {r4, pc}", BYTES("\x10\xbd"), RETURN, .stack_change = 8},
        {"pop.w {r4-r8, pc}", BYTES("\xbd\xe8\xf0\x81"), RETURN, .stack_change = 24},
        {"ldr pc, [sp], #4", BYTES("\x5d\xf8\x04\xfb"), RETURN, .stack_change = 4},
        {"tbb [pc, r0]", BYTES("\xdf\xe8\x00\xf0"), JUMP},
        {"dsb sy", BYTES("\xbf\xf3\x4f\x8f"), PLAIN},
        {0},
    };
    check(ISA_ARM, true, examples);
    assert_int_equal(instruction_of_opcode(ISA_ARM, true, 0, 0xbf0c, 2).guards, 2); // ite eq
}

TEST(x86)
{
    static const struct example long_mode[] = {
        {"call .", BYTES("\xe8\xfb\xff\xff\xff"), CALL, 0x1000, .stack_change = -8},
        {"call *0(%r12)", BYTES("\x41\xff\x54\x24\x00"), CALL, .stack_change = -8},
        {"notrack jmp *%rax", BYTES("\x3e\xff\xe0"), JUMP},
        {"jne .+0x106", BYTES("\x0f\x85\x00\x01\x00\x00"), JUMP, 0x1106, true},
        {"repz ret", BYTES("\xf3\xc3"), RETURN, .stack_change = 8},
        {"iretq", BYTES("\x48\xcf"), TRAP_RETURN},
        {"movabs $1, %rax", BYTES("\x48\xb8\x01\0\0\0\0\0\0\0"), PLAIN},
        {"testw $1, (%rax)", BYTES("\x66\xf7\x00\x01\x00"), PLAIN},
        {"vpalignr $1, %xmm0, %xmm0, %xmm0", BYTES("\xc4\xe3\x79\x0f\xc0\x01"), PLAIN},
        {"vmovups (%rax), %zmm0", BYTES("\x62\xf1\x7c\x48\x10\x00"), PLAIN},
        {0},
    };
    static const struct example protected_mode[] = {
        {"inc %eax", BYTES("\x40"), PLAIN},
        {"les (%eax), %eax", BYTES("\xc4\x00"), PLAIN},
        {"ret $8", BYTES("\xc2\x08\x00"), RETURN, .stack_change = 4},
        {"int $0x80", BYTES("\xcd\x80"), SYSTEM_CALL},
        {0},
    };
    check(ISA_X86_64, false, long_mode);
    check(ISA_X86, false, protected_mode);
}

TEST(powerpc)
{
    static const struct example examples[] = {
        {"bl .-4", BYTES("\x4b\xff\xff\xfd"), CALL, 0xffc},
        {"b .+64", BYTES("\x48\x00\x00\x40"), JUMP, 0x1040},
        {"ba 0x100", BYTES("\x48\x00\x01\x02"), JUMP, 0x100},
        {"bcl 20, 31, .+4", BYTES("\x42\x9f\x00\x05"), JUMP, 0x1004},
        {"bcl 20, 31, .+8", BYTES("\x42\x9f\x00\x09"), JUMP, 0x1008},
        {"bdnz .-8", BYTES("\x42\x00\xff\xf8"), JUMP, 0xff8, true},
        {"bnel .+16", BYTES("\x40\x82\x00\x11"), CALL, 0x1010, true},
        {"blr", BYTES("\x4e\x80\x00\x20"), RETURN},
        {"beqlr", BYTES("\x4d\x82\x00\x20"), RETURN, 0, true},
        {"blrl", BYTES("\x4e\x80\x00\x21"), CALL},
        {"bctr", BYTES("\x4e\x80\x04\x20"), JUMP},
        {"bctrl", BYTES("\x4e\x80\x04\x21"), CALL},
        {"rfi", BYTES("\x4c\x00\x00\x64"), TRAP_RETURN},
        {"rfci", BYTES("\x4c\x00\x00\x66"), TRAP_RETURN},
        {"sc", BYTES("\x44\x00\x00\x02"), SYSTEM_CALL},
        {"trap", BYTES("\x7f\xe0\x00\x08"), SYSTEM_CALL},
        {"crxor 6, 6, 6", BYTES("\x4c\xc6\x31\x82"), PLAIN},
        {"mflr 0", BYTES("\x7c\x08\x02\xa6"), PLAIN},
        {0},
    };
    check(ISA_POWERPC, false, examples);
}

TEST(mips)
{
    static const struct example release_2[] = {
        {"jal 0x2000", BYTES("\x0c\x00\x08\x00"), CALL, 0x2000},
        {"j 0x800", BYTES("\x08\x00\x02\x00"), JUMP, 0x800},
        {"addi $8, $0, 0", BYTES("\x20\x08\x00\x00"), PLAIN},
        {"bal .+16", BYTES("\x04\x11\x00\x03"), CALL, 0x1010},
        {"bal .+8", BYTES("\x04\x11\x00\x01"), JUMP, 0x1008},
        {"bltzal $4, .-4", BYTES("\x04\x90\xff\xfe"), CALL, 0xffc, true},
        {"b .+16", BYTES("\x10\x00\x00\x03"), JUMP, 0x1010},
        {"bnel $4, $5, .+16", BYTES("\x54\x85\x00\x03"), JUMP, 0x1010, true},
        {"blez $4, .+16", BYTES("\x18\x80\x00\x03"), JUMP, 0x1010, true},
        {"bc1t .+16", BYTES("\x45\x01\x00\x03"), JUMP, 0x1010, true},
        {"jr $ra", BYTES("\x03\xe0\x00\x08"), RETURN},
        {"jr $25", BYTES("\x03\x20\x00\x08"), JUMP},
        {"jalr $25", BYTES("\x03\x20\xf8\x09"), CALL},
        {"jr $26", BYTES("\x03\x40\x00\x08"), TRAP_RETURN},
        {"eret", BYTES("\x42\x00\x00\x18"), TRAP_RETURN},
        {"syscall", BYTES("\x00\x00\x00\x0c"), SYSTEM_CALL},
        {"teqi $4, 1", BYTES("\x04\x8c\x00\x01"), PLAIN},
        {"mfc0 $4, $24", BYTES("\x40\x04\xc0\x00"), PLAIN},
        {0},
    };
    static const struct example release_6[] = {
        {"balc .+16", BYTES("\x03\x00\x00\xe8"), CALL, 0x1010},
        {"bc .-4", BYTES("\xfe\xff\xff\xcb"), JUMP, 0xffc},
        {"beqzc $4, .+16", BYTES("\x03\x00\x80\xd8"), JUMP, 0x1010, true},
        {"bnec $4, $5, .+16", BYTES("\x03\x00\x85\x60"), JUMP, 0x1010, true},
        {"bgezalc $4, .+16", BYTES("\x03\x00\x84\x18"), CALL, 0x1010, true},
        {"bltuc $4, $5, .+16", BYTES("\x03\x00\x85\x1c"), JUMP, 0x1010, true},
        {"jrc $ra", BYTES("\x00\x00\x1f\xd8"), RETURN},
        {"jalrc $25", BYTES("\x00\x00\x19\xf8"), CALL},
        {"jr $ra", BYTES("\x09\x00\xe0\x03"), RETURN},
        {0},
    };
    check(ISA_MIPS, false, release_2);
    check(ISA_MIPSEL, false, release_6);
    assert_true(instruction_decode(ISA_MIPS, false, 0, release_2[0].bytes).has_delay_slot);
    assert_false(instruction_decode(ISA_MIPSEL, false, 0, release_6[0].bytes).has_delay_slot);
}

TEST(xtensa)
{
    static const struct example examples[] = {
        {"call0 .-8", BYTES("\x45\xff\xff"), CALL, 0xff8},
        {"callx0 a3", BYTES("\xc0\x03\x00"), CALL},
        {"ret", BYTES("\x80\x00\x00"), RETURN},
        {"ret.n", BYTES("\x0d\xf0"), RETURN},
        {"jx a3", BYTES("\xa0\x03\x00"), JUMP},
        {"j .-5", BYTES("\xc6\xfd\xff"), JUMP, 0xffb},
        {"beqz a2, .+200", BYTES("\x16\x42\x0c"), JUMP, 0x10c8, true},
        {"bnez.n a2, .+40", BYTES("\xec\x42"), JUMP, 0x1028, true},
        {"blti a2, 4, .-9", BYTES("\xa6\x42\xf3"), JUMP, 0xff7, true},
        {"bgeui a2, 8, .+9", BYTES("\xf6\x82\x05"), JUMP, 0x1009, true},
        {"bbci a2, 3, .+9", BYTES("\x37\x62\x05"), JUMP, 0x1009, true},
        {"rfe", BYTES("\x00\x30\x00"), TRAP_RETURN},
        {"rfi 2", BYTES("\x10\x32\x00"), TRAP_RETURN},
        {"syscall", BYTES("\x00\x50\x00"), SYSTEM_CALL},
        {"break.n 1", BYTES("\x2d\xf1"), SYSTEM_CALL},
        {"movi.n a2, 70", BYTES("\x4c\x62"), PLAIN},
        {"isync", BYTES("\x00\x20\x00"), PLAIN},
        {"call8 .+8", BYTES("\x65\x00\x00"), CALL, 0x1008},
        {"entry a1, 32", BYTES("\x36\x41\x00"), PLAIN},
        {"retw.n", BYTES("\x1d\xf0"), RETURN},
        {"loopnez a3, .+10", BYTES("\x76\x93\x06"), JUMP, 0x100a, true},
        {0},
    };
    check(ISA_XTENSA, false, examples);
}

TEST(the_start_of_a_long_instruction_gives_no_target)
{
    struct instruction call = instruction_of_opcode(ISA_X86_64, false, 0x1000, 0xfffffbe8, 5);
    assert_int_equal(call.kind, INSTRUCTION_CALL);
    assert_int_equal(call.length, 5);
    assert_false(call.is_direct);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(riscv),
        cmocka_unit_test(aarch64),
        cmocka_unit_test(arm),
        cmocka_unit_test(thumb),
        cmocka_unit_test(x86),
        cmocka_unit_test(powerpc),
        cmocka_unit_test(mips),
        cmocka_unit_test(xtensa),
        cmocka_unit_test(the_start_of_a_long_instruction_gives_no_target),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
