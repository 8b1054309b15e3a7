// Whatever the events, frames nest, and their costs add up.
#include "analysis/callstack/stacks.h"
#include "isa/registers.h"
#include "unit.h"

enum {
    ROUNDS = 60,
    EVENTS = 3000
};

struct tally {
    uint64_t open, own_instructions;
};

// A frame's tag holds what its callees have cost.
static bool count_opening(void *context, struct task *task, struct stack_frame *frame)
{
    assert_ptr_equal(frame, task_top(task));
    assert_non_null(frame->tag = test_calloc(1, sizeof(uint64_t)));
    ((struct tally *)context)->open++;
    return true;
}

static bool count_root(void *context, struct task *task, struct stack_frame *frame,
                       const struct site *call_site)
{
    (void)call_site;
    assert_int_equal(task->frames.count, 1);
    count_opening(context, task, frame);
    *(uint64_t *)frame->tag = *(uint64_t *)task->tag;
    *(uint64_t *)task->tag = 0;
    return true;
}

static bool count_closing(void *context, struct task *task, struct stack_frame *frame,
                          enum frame_end end, struct cost cost)
{
    (void)end;
    struct tally *tally = context;
    assert_ptr_equal(frame, task_top(task));
    uint64_t in_callees = *(uint64_t *)frame->tag;
    test_free(frame->tag);
    assert_true(in_callees <= cost.instructions);
    tally->own_instructions += cost.instructions - in_callees;
    tally->open--;
    if (!task->tag)
        task->tag = test_calloc(1, sizeof(uint64_t));
    if (frame->kind != FRAME_TRAP)
        *(uint64_t *)(task->frames.count > 1 ? frame[-1].tag : task->tag) += cost.instructions;
    return true;
}

static bool forget_task(void *context, struct task *task)
{
    (void)context;
    test_free(task->tag);
    return true;
}

// Mostly a path that the code could take, so that calls and returns do match.
static uint64_t next_pc(const struct stacks *stacks, const struct image *image, uint64_t *seed)
{
    const struct hart *hart = stacks->hart;
    uint64_t choice = next_random(seed) % 16;
    if (!hart->node || choice == 0)
        return image->code_start +
               next_random(seed) % (image->code_end - image->code_start + 64) / 2 * 2;
    if (choice == 1)
        return hart->node->function->start;
    const struct instruction *instruction = &hart->node->instruction;
    if (instruction->kind == INSTRUCTION_RETURN)
        return hart->task->frames.items[next_random(seed) % hart->task->frames.count]
            .return_address;
    return instruction->is_direct && choice % 2 ? instruction->target
                                                : hart->node->pc + instruction->length;
}

static struct event random_event(const struct stacks *stacks, const struct image *image,
                                 uint64_t *seed)
{
    struct event event = {.hart = stacks->hart->id ^ (next_random(seed) % 64 == 0)};
    uint64_t choice = next_random(seed) % 64;
    if (choice == 0) {
        event.kind = EVENT_TRAP;
        event.flags = next_random(seed) % 2 ? IS_INTERRUPT : 0;
    } else if (choice == 7 && next_random(seed) % 8 == 0) {
        event.kind = next_random(seed) % 2 ? EVENT_GAP : EVENT_RESTART;
        event.flags = next_random(seed) % 2 ? IS_FOR_ALL_HARTS : 0;
    } else if (choice < 4) {
        event.kind = choice == 1 ? EVENT_REGISTER_WRITE : EVENT_REGISTER_VALUE;
        event.flags = HAS_VALUE;
        event.register_id = register_stack_pointer(image->isa);
        event.value = next_random(seed) % 4 * 16;
    } else {
        event.kind = EVENT_INSTRUCTION;
        event.flags = HAS_PC | (choice == 4 ? IS_UNRETIRED : 0) |
                      (choice == 5 ? IS_BESIDE_CORE : 0) | (choice == 6 ? IS_OUTSIDE : 0);
        event.pc = next_pc(stacks, image, seed);
    }
    return event;
}

static void check_random_run(struct program *program, uint64_t seed)
{
    struct error error;
    struct tally tally = {0};
    const struct image *image = program_image(program, 0);
    struct stack_listener listener = {&tally, count_opening, count_closing, count_root,
                                      .task_ended = forget_task};
    struct stacks_options options = {.drops_tail_callers = seed % 2};
    if (seed % 3 == 0)
        options.habits = (struct habits){{256, 64}, .omits_trapping_instructions = true};
    struct code *code = code_create(program, image->isa, &error);
    struct stacks *stacks = stacks_create(code, &options, &listener, NULL, &error);
    for (int i = 0; i < EVENTS; i++) {
        struct event event = random_event(stacks, image, &seed);
        assert_true((stacks->hart->node && stacks_follow(stacks, &event)) ||
                    stacks_feed(stacks, &event));
        if (event.kind == EVENT_INSTRUCTION && !(event.flags & IS_BESIDE_CORE))
            assert_ptr_equal(task_top(stacks->hart->task)->home, stacks->hart->node->function);
    }
    assert_true(stacks_finish(stacks));
    uint64_t spent = 0;
    for (size_t i = 0; i < stacks->harts.count; i++)
        spent += stacks_hart(stacks, i)->spent.instructions;
    assert_true(spent > EVENTS / 2);
    assert_int_equal(tally.own_instructions, spent);
    assert_int_equal(tally.open, 0);
    stacks_free(stacks);
    code_free(code);
}

TEST(costs_add_up_on_random_paths)
{
    static const char *const paths[] = {"examples/snitch/program.elf",
                                        "tests/data/fail/crcsort32.elf"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct error error;
        struct program *program = program_create(&(struct program_options){0}, &error);
        assert_true(program_add_image(program, paths[i], NULL, &error));
        for (uint64_t seed = 0; seed < ROUNDS; seed++)
            check_random_run(program, seed);
        program_free(program);
    }
}

TEST(a_gap_ends_the_calls_and_costs_nothing)
{
    // A call, one instruction of the callee, and 1000 cycles later another.
    const uint32_t flags = HAS_PC | HAS_OPCODE | HAS_CYCLE, jal = 0x100000ef, nop = 0x13;
    const struct event events[] = {
        {EVENT_INSTRUCTION, .flags = flags, .size = 4, .pc = 0x100, .opcode = jal, .cycle = 10},
        {EVENT_INSTRUCTION, .flags = flags, .size = 4, .pc = 0x200, .opcode = nop, .cycle = 12},
        {EVENT_GAP},
        {EVENT_INSTRUCTION, .flags = flags, .size = 4, .pc = 0x204, .opcode = nop, .cycle = 1012},
    };
    const size_t depths[] = {1, 2, 0, 1};
    struct error error;
    struct code *code = code_create(NULL, ISA_RISCV32, &error);
    struct stacks *stacks = stacks_create(code, &(struct stacks_options){0}, NULL, NULL, &error);
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        assert_true(stacks_feed(stacks, &events[i]));
        assert_int_equal(stacks->hart->task ? stacks->hart->task->frames.count : 0, depths[i]);
    }
    assert_int_equal(stacks->hart->spent.cycles, 1 + 2 + 1);
    assert_int_equal(stacks->counts.guesses + stacks->counts.traps, 0);
    stacks_free(stacks);
    code_free(code);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(costs_add_up_on_random_paths),
                                       cmocka_unit_test(a_gap_ends_the_calls_and_costs_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
