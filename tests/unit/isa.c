#include "isa/backend.h"
#include "unit.h"

static void elf_headers_select_an_instruction_set(void **state)
{
    (void)state;
    assert_int_equal(isa_of_elf(EM_RISCV, 4, false), ISA_RISCV32);
    assert_int_equal(isa_of_elf(EM_RISCV, 8, false), ISA_RISCV64);
    assert_int_equal(isa_of_elf(EM_ARM, 4, true), ISA_ARM);
    assert_int_equal(isa_of_elf(EM_IAMCU, 4, false), ISA_X86);
    assert_int_equal(isa_of_elf(EM_X86_64, 4, false), ISA_X86_64); // x32
    assert_int_equal(isa_of_elf(EM_NONE, 8, true), ISA_UNKNOWN);
    assert_int_equal(isa_of_elf(EM_VAX, 4, false), ISA_UNKNOWN);
}

static void kernel_names_select_an_instruction_set(void **state)
{
    (void)state;
    assert_int_equal(isa_of_kernel_name(text_of("amd64"), 8), ISA_X86_64);
    assert_int_equal(isa_of_kernel_name(text_of("x86_64"), 4), ISA_X86);
    assert_int_equal(isa_of_kernel_name(text_of("aarch64"), 8), ISA_AARCH64);
    assert_int_equal(isa_of_kernel_name(text_of("aarch64"), 4), ISA_ARM);
    assert_int_equal(isa_of_kernel_name(text_of("ppc64"), 8), ISA_POWERPC64);
    assert_int_equal(isa_of_kernel_name(text_of("ppc64le"), 8), ISA_POWERPC64LE);
    assert_int_equal(isa_of_kernel_name(text_of("vax"), 4), ISA_UNKNOWN);
}

// The rules that a new descriptor must keep.
static void descriptors_are_consistent(void **state)
{
    (void)state;
    for (enum isa isa = ISA_UNKNOWN; isa < ISA_COUNT; isa++) {
        const struct isa_info *info = isa_info(isa);
        assert_non_null(info->name);
        assert_in_range(info->word_size, 2, 8);
        if (info->elf.machines[0]) // no earlier descriptor claims its files
            assert_int_equal(isa_of_elf(info->elf.machines[0], info->word_size,
                                        info->byte_order == ISA_BIG_ENDIAN),
                             isa);
        if (info->objdump && info->objdump->kernel_names[0])
            assert_true(info->objdump->linux_program && info->objdump->machine);
        assert_int_equal(instruction_decode(isa, false, 0, text_of("")).kind, INSTRUCTION_UNKNOWN);
    }
}

static void mnemonics_keep_their_prefix(void **state)
{
    (void)state;
    struct text assembly = text_of("rep stos %al,(%rdi)");
    assert_true(text_is(instruction_mnemonic(ISA_X86_64, assembly), "rep stos"));
    assert_true(text_is(instruction_mnemonic(ISA_UNKNOWN, assembly), "rep stos"));
    assert_true(text_is(instruction_mnemonic(ISA_RISCV32, assembly), "rep"));
}

static void stubs_are_known_by_name(void **state)
{
    (void)state;
    assert_true(isa_is_stub_name(text_of("__riscv_save_4")));
    assert_true(isa_is_stub_name(text_of("__memcpy_from_thumb")));
    assert_false(isa_is_stub_name(text_of("copy_from_thumb")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(elf_headers_select_an_instruction_set),
        cmocka_unit_test(kernel_names_select_an_instruction_set),
        cmocka_unit_test(descriptors_are_consistent),
        cmocka_unit_test(mnemonics_keep_their_prefix),
        cmocka_unit_test(stubs_are_known_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
