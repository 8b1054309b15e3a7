// The context switches of real kernels, as their ports write them.
#include "unit.h"

#include "base/buffer.h"
#include "formats/tgt/switches.h"

#define CODE(bytes) ((struct text){bytes, sizeof(bytes) - 1})

// The offsets of what is found, as in "save 4, restore 12".
static void assert_finds(enum isa isa, struct text code, const char *expected)
{
    struct elf_segment segment = {
        .address = 0x1000, .size = code.length, .executable = true, .contents = code};
    struct elf elf = {.isa = isa, .segments = {&segment, 1, 1}};
    struct tgt_switches found = {0};
    tgt_find_switches(&elf, &found);
    struct buffer words = {0};
    for (size_t i = 0; i < found.count; i++)
        buffer_printf(&words, "%s%s %d", i ? ", " : "",
                      found.items[i].is_restore ? "restore" : "save",
                      (int)(found.items[i].pc - segment.address));
    assert_string_equal(buffer_string(&words), expected);
    buffer_free(&words);
}

TEST(cortex_m_with_floats)
{
    static const char code[] = "\xef\xf3\x09\x80" // 0: mrs r0, psp
                               "\x20\xed\x10\x8a" // 4: vstmdb r0!, {s16-s31}
                               "\x20\xe9\xf0\x4f" // 8: stmdb r0!, {r4-r11, lr}
                               "\x2d\xe9\xf0\x0f" // 12: push.w {r4-r11}
                               "\xbd\xe8\xf0\x0f" // 16: pop.w {r4-r11}
                               "\xb0\xe8\xf0\x4f" // 20: ldm r0!, {r4-r11, lr}
                               "\xb0\xec\x10\x8a" // 24: vldmia r0!, {s16-s31}
                               "\x80\xf3\x09\x88" // 28: msr psp, r0
                               "\x70\x47";        // 32: bx lr
    assert_finds(ISA_ARM, CODE(code), "save 8, restore 20");
}

TEST(cortex_m_into_a_control_block)
{
    static const char code[] = "\xef\xf3\x09\x8c"  // 0: mrs r12, psp
                               "\x80\xe8\xf0\x1f"  // 4: stm r0, {r4-r12}
                               "\x90\xe8\xf0\x1f"  // 8: ldm r0, {r4-r12}
                               "\x8c\xf3\x09\x88"; // 12: msr psp, r12
    assert_finds(ISA_ARM, CODE(code), "save 4, restore 8");
}

TEST(cortex_m0)
{
    static const char code[] = "\xef\xf3\x09\x80" // 0: mrs r0, psp
                               "\xf8\xc0"         // 4: stm r0!, {r3-r7}
                               "\xf0\xc0"         // 6: stm r0!, {r4-r7}
                               "\xf0\xc8"         // 8: ldm r0!, {r4-r7}
                               "\x80\xf3\x09\x88" // 10: msr psp, r0
                               "\x24\x38"         // 14: subs r0, #36
                               "\xf8\xc8"         // 16: ldm r0!, {r3-r7}
                               "\x18\x47";        // 18: bx r3
    assert_finds(ISA_ARM, CODE(code), "save 4, restore 8, restore 16");
}

TEST(no_switch_without_psp)
{
    static const char code[] = "\xef\xf3\x08\x80"  // 0: mrs r0, msp
                               "\xa0\xe8\xf0\x0f"  // 4: stm r0!, {r4-r11}
                               "\xb1\xe8\xf0\x0f"  // 8: ldm r1!, {r4-r11}
                               "\x80\xf3\x08\x88"; // 12: msr msp, r0
    assert_finds(ISA_ARM, CODE(code), "");
}

TEST(riscv_with_two_paths)
{
    static const char code[] = "\xf3\x25\x10\x34" // 0: csrr a1, mepc
                               "\x2a\xc2"         // 4: sw a0, 4(sp)
                               "\x2e\xc0"         // 6: sw a1, 0(sp)
                               "\x91\x05"         // 8: addi a1, a1, 4
                               "\x2e\xc0"         // 10: sw a1, 0(sp)
                               "\x82\x42"         // 12: lw t0, 0(sp)
                               "\x73\x90\x12\x34" // 14: csrw mepc, t0
                               "\xd6\x52";        // 18: lw t0, 116(sp)
    assert_finds(ISA_RISCV32, CODE(code), "save 6, save 10, restore 12");
}

TEST(riscv_supervisor)
{
    static const char code[] = "\x73\x29\x10\x14"  // 0: csrr s2, sepc
                               "\x23\x34\x21\x3f"  // 4: sd s2, 1000(sp)
                               "\x03\x36\x81\x3e"  // 8: ld a2, 1000(sp)
                               "\x73\x10\x16\x14"; // 12: csrw sepc, a2
    assert_finds(ISA_RISCV64, CODE(code), "save 4, restore 8");
}

TEST(aarch64)
{
    static const char code[] = "\x03\x40\x38\xd5"  // 0: mrs x3, spsr_el1
                               "\x22\x40\x38\xd5"  // 4: mrs x2, elr_el1
                               "\x03\x00\x00\xf9"  // 8: str x3, [x0]
                               "\xe3\x0b\xbf\xa9"  // 12: stp x3, x2, [sp, #-16]!
                               "\xe3\x0b\xc1\xa8"  // 16: ldp x3, x2, [sp], #16
                               "\x03\x40\x18\xd5"  // 20: msr spsr_el1, x3
                               "\x22\x40\x18\xd5"; // 24: msr elr_el1, x2
    assert_finds(ISA_AARCH64, CODE(code), "save 12, restore 16");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cortex_m_with_floats),
        cmocka_unit_test(cortex_m_into_a_control_block),
        cmocka_unit_test(cortex_m0),
        cmocka_unit_test(no_switch_without_psp),
        cmocka_unit_test(riscv_with_two_paths),
        cmocka_unit_test(riscv_supervisor),
        cmocka_unit_test(aarch64),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
