#include "isa/registers.h"
#include "unit.h"

static void assert_id(enum isa isa, const char *name, uint32_t expected)
{
    uint32_t id = UINT32_MAX;
    assert_true(register_named(isa, text_of(name), &id));
    assert_int_equal(id, expected);
}

static void assert_name(enum isa isa, uint32_t id, const char *expected)
{
    struct buffer name = {0};
    register_add_name(&name, isa, id);
    assert_string_equal(buffer_string(&name), expected);
    buffer_free(&name);
}

// In the order of the RISC-V psABI's tables.
TEST(riscv_abi_names)
{
    struct text integer = text_of("zero ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 "
                                  "s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6");
    struct text floating =
        text_of("ft0 ft1 ft2 ft3 ft4 ft5 ft6 ft7 fs0 fs1 fa0 fa1 fa2 fa3 fa4 fa5 fa6 fa7 "
                "fs2 fs3 fs4 fs5 fs6 fs7 fs8 fs9 fs10 fs11 ft8 ft9 ft10 ft11");
    for (uint32_t number = 0, id; number < 32; number++) {
        struct text name;
        assert_true(text_take_word(&integer, &name) && register_named(ISA_RISCV32, name, &id) &&
                    id == REGISTER_INTEGER + number);
        assert_true(text_take_word(&floating, &name) && register_named(ISA_RISCV64, name, &id) &&
                    id == REGISTER_FLOAT + number);
    }
}

TEST(aliases)
{
    assert_id(ISA_RISCV32, "X31", 31);
    assert_id(ISA_RISCV32, "x05", 5);
    assert_id(ISA_RISCV32, "fp", 8);
    assert_id(ISA_RISCV64, "mtval2", REGISTER_CONTROL + 0x34b);
    assert_id(ISA_RISCV64, "mhpmcounter31", REGISTER_CONTROL + 0xb1f);
    assert_id(ISA_ARM, "r13_svc", 13);
    assert_id(ISA_ARM, "MSP_S", 13);
    assert_id(ISA_ARM, "xPSR", REGISTER_FLAGS);
    assert_id(ISA_AARCH64, "SP_EL1", 31);
    assert_id(ISA_AARCH64, "W30", 30);
    assert_id(ISA_X86, "EBX", 3);
    assert_id(ISA_X86_64, "edi", 7);
    assert_id(ISA_X86_64, "r15", 15);
}

TEST(what_is_no_register)
{
    static const char *const names[] = {"",
                                        "x",
                                        "x32",
                                        "a8",
                                        "sp0",
                                        "x1y",
                                        "7",
                                        "a0_x",
                                        "x-1",
                                        "x18446744073709551617",
                                        "averyveryverylongname"};
    uint32_t id;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        assert_false(register_named(ISA_RISCV64, text_of(names[i]), &id));
    assert_false(register_named(ISA_X86, text_of("r8"), &id));
}

TEST(names_to_show)
{
    assert_name(ISA_RISCV32, 8, "s0");
    assert_name(ISA_RISCV32, REGISTER_CONTROL + 0x7c0, "csr1984");
    assert_name(ISA_X86, register_stack_pointer(ISA_X86), "esp");
    assert_name(ISA_X86, 0, "eax");
    assert_name(ISA_X86_64, register_stack_pointer(ISA_X86_64), "rsp");
    for (enum isa isa = ISA_UNKNOWN; isa <= ISA_AARCH64; isa++)
        assert_name(isa, register_stack_pointer(isa), "sp");
    assert_name(ISA_UNKNOWN, 3, "r3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(riscv_abi_names),
        cmocka_unit_test(aliases),
        cmocka_unit_test(what_is_no_register),
        cmocka_unit_test(names_to_show),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
