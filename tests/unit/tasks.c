// What a listener hears of sleep, and of the causes of traps.
#include "analysis/callstack/stacks.h"
#include "unit.h"

enum {
    NOP = 0x13,
    WFI = 0x10500073,
    MRET = 0x30200073,
};

struct heard {
    uint64_t asleep;
    const struct trap_cause *causes[3];
    size_t cause_count;
};

static bool note_sleep(void *context, struct task *task, const struct site *site, struct cost cost)
{
    (void)task;
    assert_int_equal(site->pc, 0x104);
    assert_int_equal(cost.instructions, 0);
    ((struct heard *)context)->asleep += cost.cycles;
    return true;
}

static bool note_cause(void *context, struct task *task, struct stack_frame *frame)
{
    (void)task;
    struct heard *heard = context;
    assert_int_equal(frame->cause != NULL, frame->kind == FRAME_TRAP);
    if (frame->cause)
        heard->causes[heard->cause_count++] = frame->cause;
    return true;
}

static struct event instruction(uint64_t pc, uint32_t opcode, uint64_t cycle)
{
    return (struct event){EVENT_INSTRUCTION, .flags = HAS_PC | HAS_OPCODE | HAS_CYCLE,
                          .size = 4,         .pc = pc,
                          .opcode = opcode,  .cycle = cycle};
}

static struct stacks *follow(struct code *code, const struct stack_listener *listener,
                             const struct event *events, size_t count)
{
    struct error error;
    struct stacks *stacks =
        stacks_create(code, &(struct stacks_options){0}, listener, NULL, &error);
    for (size_t i = 0; i < count; i++)
        assert_true(stacks_follow(stacks, &events[i]) ||
                    stacks_follow_transfer(stacks, &events[i]) || stacks_feed(stacks, &events[i]));
    return stacks;
}

TEST(sleep_is_taken_out_for_a_listener_that_asks)
{
    // The first `wfi` is logged when it wakes, the second when it begins to wait.
    const uint32_t back = 0xff9ff06f; // j 0x100
    const struct event events[] = {
        instruction(0x100, NOP, 1),   instruction(0x104, WFI, 102), instruction(0x108, back, 103),
        instruction(0x100, NOP, 104), instruction(0x104, WFI, 105), instruction(0x108, back, 126),
    };
    for (int asks = 0; asks < 2; asks++) {
        struct error error;
        struct heard heard = {0};
        struct code *code = code_create(NULL, ISA_RISCV32, &error);
        struct stack_listener listener = {&heard, .slept = asks ? note_sleep : NULL};
        struct stacks *stacks = follow(code, &listener, events, COUNT_OF(events));
        assert_int_equal(heard.asleep, asks ? 100 + 20 : 0);
        assert_int_equal(task_spent(stacks->hart->task).cycles, asks ? 6 : 126);
        assert_int_equal(stacks->hart->task->sleeps, 2);
        assert_int_equal(stacks->counts.sleeps, 2);
        stacks_free(stacks);
        code_free(code);
    }
}

TEST(a_trap_frame_has_its_cause)
{
    struct event timer = {EVENT_TRAP, .flags = IS_INTERRUPT | HAS_VALUE, .value = 7};
    event_set_text(&timer, text_of("timer"));
    const struct event events[] = {
        instruction(0x100, NOP, 1),
        timer,
        instruction(0x800, MRET, 2),
        instruction(0x104, NOP, 3),
        timer,
        instruction(0x800, MRET, 4),
        instruction(0x108, NOP, 5),
        instruction(0x800, MRET, 6),
    };
    struct error error;
    struct heard heard = {0};
    struct code *code = code_create(NULL, ISA_RISCV32, &error);
    struct stack_listener listener = {&heard, .opened = note_cause};
    stacks_free(follow(code, &listener, events, COUNT_OF(events)));
    assert_int_equal(heard.cause_count, 3);
    assert_ptr_equal(heard.causes[0], heard.causes[1]);
    assert_string_equal(heard.causes[0]->name, "timer");
    assert_true(heard.causes[0]->is_interrupt && heard.causes[0]->number == 7);
    assert_true(heard.causes[2]->is_inferred && !heard.causes[0]->is_inferred);
    code_free(code);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sleep_is_taken_out_for_a_listener_that_asks),
        cmocka_unit_test(a_trap_frame_has_its_cause)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
