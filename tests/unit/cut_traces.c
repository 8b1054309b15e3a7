// A trace that is cut at any byte has no event that the whole trace lacks.
#include "samples.h"

#include "jit/log.h"

#include <sys/mman.h>
#include <unistd.h>

// The index of the first event that is not part of one of the whole, in order; else their count.
static size_t first_invented(const struct events *parts, const struct events *whole)
{
    size_t i = 0;
    for (size_t j = 0; i < parts->count && j < whole->count; j++)
        i += event_is_part_of(&parts->items[i], &whole->items[j]);
    return i;
}

// Releases the outcome.
static void check_cut(struct outcome cut, const struct events *whole, const char *name,
                      struct text bytes)
{
    // The one value that may fall short: a count that has lost digits, with a warning.
    struct events *events = &cut.events;
    if (events->count > 0 && events->items[events->count - 1].kind == EVENT_SAMPLE &&
        cut.messages.length > 0)
        events->items[events->count - 1].flags &= ~HAS_VALUE;
    size_t invented = first_invented(events, whole);
    if (invented < events->count)
        fail_msg("%s: as '%s', event %zu is invented from:\n%.*s", name, cut.format->name, invented,
                 TEXT_ARGUMENTS(bytes));
    outcome_free(&cut);
}

// Only a file is decompressed.
static void cut_compressed(const struct sample *sample, const struct events *whole)
{
    int file = memfd_create("cut", MFD_CLOEXEC);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    for (size_t length = 0; length < sample->bytes.length; length++) {
        struct outcome cut = read_input(sample->format, input_open(path, &(struct error){0}));
        assert_true(cut.messages.length > 0);
        check_cut(cut, whole, sample->path, (struct text){"", 0});
        assert_int_equal(write(file, sample->bytes.start + length, 1), 1);
    }
    close(file);
}

static void cut_sample(const struct sample *sample, const struct events *whole)
{
    if (sample->is_compressed) {
        cut_compressed(sample, whole);
        return;
    }
    for (struct text cut = {sample->bytes.start}; cut.length < sample->bytes.length; cut.length++) {
        check_cut(read_bytes(sample->format, cut), whole, sample->path, cut);
        // The start of a line can be a list of one address.
        if (sample->format->split || text_find(cut, "\n"))
            check_cut(read_bytes(NULL, cut), whole, sample->path, cut);
    }
}

TEST(every_format)
{
    each_sample(cut_sample);
}

static bool read_jit_log(struct jit_log *log, struct text bytes)
{
    struct error error;
    struct input *input = input_open_memory("cut", bytes, &error);
    bool done = jit_log_read(log, input, &(struct jit_options){.detail = JIT_ALL_TEXT}, &error);
    input_close(input);
    return done;
}

static void check_jit_cut(const struct jit_log *cut, const struct jit_log *whole)
{
    assert_true(cut->items.count <= whole->items.count && cut->traces.count <= whole->traces.count);
    for (size_t i = 0; i < cut->items.count; i++) {
        const struct jit_item *item = &cut->items.items[i], *expected = &whole->items.items[i];
        assert_true(item->name == expected->name && item->role == expected->role &&
                    item->descr == expected->descr);
    }
    for (size_t i = 0; i < cut->traces.count; i++) {
        const struct jit_trace *trace = cut->traces.items[i], *expected = whole->traces.items[i];
        assert_int_equal(trace->id, expected->id);
        // PyPy leaves out counts of 0, so a cut between two counters cannot be seen.
        assert_true(!trace->counted || !cut->is_cut || trace->entry_count == expected->entry_count);
    }
}

TEST(jit_log)
{
    char room[4096];
    struct text bytes = load_file("tests/data/jit/sample.jitlog", room, sizeof room);
    struct jit_log whole = {0};
    assert_true(read_jit_log(&whole, bytes) && whole.traces.count == 3);
    for (size_t length = 0; length < bytes.length; length++) {
        struct jit_log cut = {0};
        if (read_jit_log(&cut, (struct text){bytes.start, length}))
            assert_int_equal(cut.is_cut, cut.size < length);
        check_jit_cut(&cut, &whole);
        jit_log_free(&cut);
    }
    jit_log_free(&whole);
}

// The tests below have rare lines, which the samples lack.
static void check_cuts(const char *name, size_t event_count, const char *trace)
{
    const struct format *format = format_named(name, &(struct error){0});
    struct outcome whole = read_bytes(format, text_of(trace));
    assert_int_equal(whole.events.count, event_count);
    for (struct text cut = {trace}; cut.length < strlen(trace); cut.length++)
        check_cut(read_bytes(format, cut), &whole.events, name, cut);
    outcome_free(&whole);
}

TEST(qemu)
{
    check_cuts("qemu", 9,
               "start_code  0x0000004000001000\n"
               "----------------\nIN: f\n0x0000000000001000:  00000297  auipc t0,0\n\n"
               "Trace 0: 0x7f00 [0000000000000000/0000000000001000/00109003/ff000201] f\n"
               " pc       0000000000001000\n"
               " x1/ra    1111111122222222 x2/sp    3333333344444444\n"
               "Trace 0: 0x7f80 [0000000000000000/0000000000001004/00109003/ff000201] f\n"
               " pc       0000000000001004\n"
               " x1/ra    1111111122222222 x2/sp    3333333355555555\n"
               "riscv_cpu_do_interrupt: hart:0, async:1, cause:00000011, epc:0x00001008, "
               "tval:0x00000000, desc=x\n");
    check_cuts("qemu", 5,
               "Trace 0: 0x7f00 [00000000/00001000/00109003/ff000201] f\n"
               " PC=0000000000001000 X00=1111111122222222\n"
               "X02=3333333344444444 Q00=1111111122222222:3333333344444444\n"
               "Taking exception 5 [IRQ] on CPU 12\n");
}

TEST(execlog)
{
    check_cuts("execlog", 5,
               "0, 0x7c, 0x2001, \"movs r0, #1\", r0 -> 0x00000001\n"
               "12, 0x7e, 0x6013, \"str r3, [r2]\", store, 0x20000004, RAM, r2 -> 0x20000004\n");
}

TEST(lackey)
{
    check_cuts("lackey", 5,
               "--7-- Reading syms from /a\n--7--    svma 0x0000001060, avma 0x0000109060\n"
               "I  00401005,11\n M 1fff000d58,16\n S 1fff000d58,32\n");
}

TEST(tarmac)
{
    check_cuts("tarmac", 8,
               "10 clk cpu1 IT (1) 00001234:000080001234 a9bf7bfd O EL1h_n : STP x29,x30\n"
               "10 clk cpu1 MW8 000ffff0:0000000ffff0 11111111_22222222\n"
               "10 clk cpu1 R X3 11111111 22222222\n"
               "11 clk cpu1 E 00001238 00000084 CoreEvent_CURRENT_SPx_IRQ\n"
               "12 clk cpu1 ES (00000280:54000020) O el1h_n: CCFAIL B.EQ x\n"
               "   LD 00000020  ........ ........ 11111111 22222222\n"
               "13 clk cpu1 IT (0000000000000284) d503201f O ---_- : NOP\n"
               "14 clk cpu1 IT (15) 00000288 aa0103e0 O EL1h_n : MOV x0,x1\n");
}

TEST(gem5)
{
    check_cuts("gem5", 3,
               "100: system.cpu: T0 : 0x1000 @f.1    : push rbp\n"
               "100: system.cpu: T0 : 0x1000 @f.1. 0 :   PUSH_R : st rbp : MemWrite :  "
               "D=0x1111111122222222 A=0x7f00\n"
               "200: system.cpu: T0 : 0x1001 @f.1+1    : nop : IntAlu :\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format), cmocka_unit_test(jit_log), cmocka_unit_test(qemu),
        cmocka_unit_test(execlog),      cmocka_unit_test(lackey),  cmocka_unit_test(tarmac),
        cmocka_unit_test(gem5),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
