// What the RISC-V readers take from an opcode, and their short cuts for views that need little.
#include "unit.h"

#include "isa/riscv_opcode.h"
#include "trace/trace.h"

#define F(number) (REGISTER_FLOAT + (number))

// The words are the GNU assembler's.
TEST(opcodes_tell_their_effects)
{
    static const struct {
        uint32_t opcode;
        unsigned register_size, destination;
        uint32_t sources;
        struct riscv_access access;
    } cases[] = {
        // lb a0,-3(s1); sd t2,-2048(gp); fsw fa1,2047(a0); fld ft3,8(sp)
        {0xffd48503, 8, 10, 1 << 9, {.loads = true, .size = 1, .base = 9, .offset = -3}},
        {0x8071b023, 8, 0, 1 << 3 | 1 << 7, {.stores = true, .size = 8, 3, 7, -2048}},
        {0x7eb52fa7, 8, 0, 1 << 10, {.stores = true, .size = 4, 10, F(11), 2047}},
        {0x00813187, 8, F(3), 1 << 2, {.loads = true, .size = 8, .base = 2, .offset = 8}},
        // lr.d a0,(a1); sc.w a0,a2,(a1)
        {0x1005b52f, 8, 10, 1 << 11, {.loads = true, .size = 8, .base = 11}},
        {0x18c5a52f, 8, 10, 1 << 11 | 1 << 12, {.stores = true, .size = 4, 11, 12}},
        // feq.d a3,fa0,fa1; fcvt.d.w fa0,a4; csrrwi a5,mstatus,7; bltu a0,a1
        {0xa2b526d3, 8, 13, 0},
        {0xd2070553, 8, F(10), 1 << 14},
        {0x3003d7f3, 8, 15, 0},
        {0x00b56063, 8, 0, 1 << 10 | 1 << 11},
        // c.ld a0,168(a1), which on RV32 is c.flw fa0,44(a1); c.swsp s2,196(sp)
        {0x75c8, 8, 10, 1 << 11, {.loads = true, .size = 8, .base = 11, .offset = 168}},
        {0x75c8, 4, F(10), 1 << 11, {.loads = true, .size = 4, .base = 11, .offset = 44}},
        {0xc3ca, 4, 0, 1 << 2 | 1 << 18, {.stores = true, .size = 4, 2, 18, 196}},
        // c.addiw a0,1, which on RV32 is c.jal; c.jalr t1
        {0x2505, 8, 10, 1 << 10},
        {0x2505, 4, 1, 0},
        {0x9302, 4, 1, 1 << 6},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint32_t opcode = cases[i].opcode;
        unsigned size = cases[i].register_size;
        struct riscv_access access = riscv_access_of(opcode, size), expected = cases[i].access;
        assert_int_equal(riscv_destination(opcode, size), cases[i].destination);
        assert_int_equal(riscv_integer_sources(opcode, size) & ~1U, cases[i].sources);
        assert_int_equal(access.loads, expected.loads);
        assert_int_equal(access.stores, expected.stores);
        assert_int_equal(access.size, expected.size);
        assert_int_equal(access.base, expected.base);
        assert_int_equal(access.stores ? access.data : 0, expected.data);
        assert_int_equal(access.offset, expected.offset);
    }
}

// The words are llvm-mc's.
TEST(words_with_two_meanings_or_none)
{
    const uint32_t cm_push = 0xb852, cm_pop = 0xbaf2, cm_mva01s = 0xac66, cm_jalt = 0xa0a2;
    assert_true(riscv_access_of(cm_push, 4).is_shared && riscv_access_of(cm_jalt, 8).is_shared);
    assert_true(riscv_access_without_floats(cm_push, 4).stores);
    assert_true(riscv_access_without_floats(cm_pop, 4).loads);
    assert_int_equal(riscv_access_without_floats(cm_mva01s, 4).size, 0);
    assert_int_equal(riscv_access_without_floats(cm_jalt, 4).size, 0);
    assert_false(riscv_access_of(0xa422, 8).is_shared); // c.fsdsp fs0,8(sp)

    const uint32_t amoadd_b = 0x00e5062f, lw_aq = 0x3405a52f, sw_rl = 0x3aa5a02f;
    assert_int_equal(riscv_access_of(amoadd_b, 4).size, 1);
    assert_true(riscv_access_of(lw_aq, 4).loads && !riscv_access_of(lw_aq, 4).stores);
    assert_true(riscv_access_of(sw_rl, 4).stores && !riscv_access_of(sw_rl, 4).loads);

    // LOAD, STORE and AMO with a width or an operation that no extension has.
    static const uint32_t unknown[] = {0x0005f503, 0x00a5c023, 0x00e5762f, 0xf8e5262f};
    for (size_t i = 0; i < COUNT_OF(unknown); i++) {
        struct riscv_access access = riscv_access_of(unknown[i], 8);
        assert_false(access.loads || access.stores);
    }
}

TEST(atomic_words_compare_with_and_without_sign)
{
    const uint32_t amomin_w = 0x80b6252f, amomaxu_w = 0xe0b6252f;
    uint64_t loaded = 0x80000000, stored;
    assert_true(riscv_atomic_result(amomin_w, &loaded, 1, &stored));
    assert_int_equal(stored, loaded);
    assert_true(riscv_atomic_result(amomaxu_w, &loaded, 1, &stored));
    assert_int_equal(stored, loaded);
    assert_false(riscv_atomic_result(amomin_w, NULL, 1, &stored));
}

struct seen {
    uint64_t sp, sp_writer;
    unsigned sp_writes, traps;
};

static bool watch(void *context, struct batch *batch, struct error *error)
{
    (void)error;
    struct seen *seen = context;
    for (size_t i = 0; i < batch->events.count; i++) {
        const struct event *event = &batch->events.items[i];
        seen->traps += event->kind == EVENT_TRAP;
        if (event->kind == EVENT_REGISTER_WRITE && event->register_id == RISCV_SP)
            *seen = (struct seen){event->value, event->pc, seen->sp_writes + 1, seen->traps};
    }
    return true;
}

// Each trace has the instruction at 0x100 set the stack pointer to 0xff0.
TEST(the_stack_pointer_is_found_without_the_other_effects)
{
    static const struct {
        const char *trace;
        unsigned traps;
    } cases[] = {
        {"core   0: 3 0x00000100 (0x1141) x2  0x00000ff0\n"},
        {"core   0: 3 0x00000100 (0xbe42) x1  0x00000008 x2  0x00000ff0 mem 0x00000fec\n"},
        {"1\t1\t00000100\t1141\tc.addi\tx2,-16\t  x2:0x00001000  x2=0x00000ff0\n"},
        {"1ns 1 M 00000100 0 00001141 c.addi sp, -16 sp  :0000000000000ff0 sp  "
         ":0000000000001000\n"},
        {"C0: 1 [1] pc=[00000100] W[r 2=00000ff0][1] R[r 2=00001000] R[r 0=00000000] "
         "inst=[00001141]\n"},
        {"00000001 00000001 0000 00000100  x2:00001000 x2=00000ff0  # addi sp, sp, -16\n"},
        {"1 1 M 0x00000100 addi sp, sp, -16 #; sp = 4096, (wrb) sp <-- 4080\n"},
        {"1 1 M 0x00000100 lw sp, 0(a0) #; a0  = 8, sp  <~~ Word[0x00000008]\n"
         "2 2 M 0x00000104 ecall #; exception, goto 512\n"
         "3 3 M #; (lsu) sp  <-- 4080\n",
         1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        struct seen seen = {0};
        struct view view = {.needs = CONTENT_STACK_POINTER, .context = &seen, .consume = watch};
        struct trace *trace =
            trace_open(input_open_memory("trace", text_of(cases[i].trace), &error),
                       &(struct trace_options){0}, &error);
        assert_non_null(trace);
        assert_true(trace_read(trace, &view, &error));
        trace_close(trace);
        assert_int_equal(seen.sp_writes, 1);
        assert_int_equal(seen.sp, 0xff0);
        assert_int_equal(seen.sp_writer, 0x100);
        assert_int_equal(seen.traps, cases[i].traps);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(opcodes_tell_their_effects),
        cmocka_unit_test(words_with_two_meanings_or_none),
        cmocka_unit_test(atomic_words_compare_with_and_without_sign),
        cmocka_unit_test(the_stack_pointer_is_found_without_the_other_effects),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
