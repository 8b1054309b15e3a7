// A trace that is cut at any byte has no event that the whole trace lacks.
#include "unit.h"

#include "formats/trace.h"

#include <stdlib.h>

static bool gather(void *context, struct batch *batch, struct error *error)
{
    struct events *events = context;
    for (size_t i = 0; i < batch->events.count; i++) {
        if (batch->events.items[i].kind != EVENT_TEXT &&
            !array_push(events, batch->events.items[i]))
            return error_no_memory(error);
    }
    return true;
}

static struct events read_events(const char *format, struct text bytes)
{
    struct error error;
    struct events events = {0};
    struct trace_options options = {.format = format_named(format, &error)};
    struct view view = {.needs = ~0U, .context = &events, .consume = gather};
    struct trace *trace = trace_open(input_open_memory("cut", bytes, &error), &options, &error);
    if (trace)
        trace_read(trace, &view, &error);
    trace_close(trace);
    return events;
}

// What the cut event does not claim to know may differ.
static bool is_part_of(const struct event *cut, const struct event *whole)
{
    bool is_effect = cut->kind != EVENT_INSTRUCTION;
    return cut->kind == whole->kind && cut->hart == whole->hart && cut->pc == whole->pc &&
           cut->time == whole->time && cut->cycle == whole->cycle && cut->opcode == whole->opcode &&
           (cut->size == 0 || cut->size == whole->size) && !(cut->flags & ~whole->flags) &&
           (!is_effect || cut->address == whole->address) &&
           (!(cut->flags & HAS_VALUE) || cut->value == whole->value);
}

static void check_cuts(const char *format, size_t event_count, const char *trace)
{
    struct events whole = read_events(format, text_of(trace));
    assert_int_equal(whole.count, event_count);
    for (size_t length = 0; length < strlen(trace); length++) {
        struct events cut = read_events(format, (struct text){trace, length});
        for (size_t i = 0, j = 0; i < cut.count; i++, j++) {
            while (j < whole.count && !is_part_of(&cut.items[i], &whole.items[j]))
                j++;
            if (j >= whole.count)
                fail_msg("event %zu is invented from:\n%.*s", i, (int)length, trace);
        }
        free(cut.items);
    }
    free(whole.items);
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
        cmocka_unit_test(qemu),   cmocka_unit_test(execlog), cmocka_unit_test(lackey),
        cmocka_unit_test(tarmac), cmocka_unit_test(gem5),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
