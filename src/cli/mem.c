#include "views/mem/mem.h"
#include "cli/command.h"

static struct mem_history history;
static const char *place;
static bool wants_stacks;
static struct strings budget_words;
static ARRAY(struct stack_budget) budgets;

static const char *const forms[] = {
    [TABLE_TEXT] = "text", [TABLE_CSV] = "csv", [TABLE_JSON] = "json", NULL};

static const struct option_spec options[] = {
    {"at", 0, "WHAT", "each access to a variable, field or address", .string = &place},
    {"last", 0, NULL, "only the last store there", .flag = &history.wants_last_store},
    {"stacks", 0, NULL, "the peak of each task's and handler's stack", .flag = &wants_stacks},
    {"max", 0, "[NAME=]BYTES", "with --stacks: exit 1 if a peak is higher", .list = &budget_words},
    {0},
};

static bool show(struct invocation *call, struct run *run, struct error *error)
{
    if (!place)
        return mem_show_table(run, call->form, &call->output, error);
    history.form = call->form;
    history.sources = call->sources;
    uint64_t count;
    // Not before the run is open: that places a position-independent program.
    if (!history_parse_range(place, call->program, &history.range, error) ||
        !mem_show_history(run, &history, &call->output, &count, error))
        return false;
    if (count == 0) {
        warner_send(&call->warner, "no %s %s was found",
                    history.wants_last_store ? "store to" : "access to", place);
        call->status = STATUS_NO;
    }
    return true;
}

static bool add_budget(const char *word, struct error *error)
{
    const char *equals = strrchr(word, '=');
    struct stack_budget budget = {{word, equals ? (size_t)(equals - word) : 0}};
    struct text digits = text_of(equals ? equals + 1 : word);
    bool is_number = text_take(&digits, "0x") ? text_take_hex(&digits, &budget.bytes)
                                              : text_take_decimal(&digits, &budget.bytes);
    if (!is_number || digits.length > 0 || equals == word)
        return error_set(error, "--max takes BYTES or NAME=BYTES, not '%s'", word);
    return array_push(&budgets, budget) || error_no_memory(error);
}

static bool show_stacks(struct invocation *call, struct run *run, struct error *error)
{
    const struct trace_facts *facts = trace_facts(run->trace);
    if (!(facts->supplies & (CONTENT_REGISTERS | CONTENT_STACK_POINTER)))
        return error_set(
            error,
            "%s: this trace does not show the stack pointer; record Cortex-M or RISC-V "
            "firmware with 'run --memory', use QEMU's single steps with -d cpu, or "
            "Spike's --log-commits",
            facts->input->name);
    if (!run->program && !(facts->supplies & CONTENT_OPCODES))
        return invocation_require_program(call, error);
    struct mem_stacks wanted = {call->form, budgets.items, budgets.count};
    bool keeps_budgets;
    if (!mem_show_stacks(run, &wanted, &call->output, &keeps_budgets, error))
        return false;
    if (!keeps_budgets)
        call->status = STATUS_NO;
    return true;
}

static bool run_stacks(struct invocation *call, struct error *error)
{
    // Stacks can be measured without memory accesses.
    static struct command command;
    command = *call->command;
    command.serves = CONTENT_INSTRUCTIONS;
    call->command = &command;
    bool done = !place || error_set(error, "--at and --stacks exclude each other");
    for (size_t i = 0; done && i < budget_words.count; i++)
        done = add_budget(budget_words.items[i], error);
    return done && invocation_show(call, show_stacks, error);
}

static bool run(struct invocation *call, struct error *error)
{
    if (history.wants_last_store && !place)
        return error_set(error, "--last needs --at, to say the last store to what");
    if (budget_words.count > 0 && !wants_stacks)
        return error_set(error, "--max needs --stacks");
    return wants_stacks ? run_stacks(call, error) : invocation_show(call, show, error);
}

const struct command mem_command = {
    .name = "mem",
    .summary = "who read and wrote what",
    .operands = "[ELF]... TRACE",
    .description = "Counts the loads and stores of each variable and struct field. With --stacks\n"
                   "it finds the peak of each task's and handler's stack, and where it was\n"
                   "reached. With --at it lists the accesses to one place, each with its value,\n"
                   "source line and call stack. WHAT is VARIABLE, VARIABLE.FIELD, 0xADDRESS,\n"
                   "0xADDRESS+SIZE or 0xFIRST..0xLAST.\n\n"
                   "  tracegloss mem prog.elf trace.log\n"
                   "  tracegloss mem prog.elf trace.log --stacks --max 1024\n"
                   "  tracegloss mem prog.elf trace.log --at g_stats.count --last --to panic\n",
    .forms = forms,
    .options = options,
    .takes = TAKES_TRACE | TAKES_REGION | TAKES_ELF | TAKES_SOURCES,
    .serves = CONTENT_MEMORY,
    .run = run,
};
