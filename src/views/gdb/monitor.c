#include "analysis/replay/seek.h"
#include "views/backtrace.h"
#include "views/gdb/session.h"
#include "views/gdb/target.h"

#include <stdlib.h>

static void add_moment(struct machine *machine, uint32_t hart, struct buffer *out)
{
    struct journal_entry step = machine_next_step(machine, hart);
    unsigned supplies = trace_facts(machine->run->trace)->supplies;
    buffer_add(out, "hart ");
    buffer_add_decimal(out, hart);
    buffer_add(out, " is at ");
    buffer_add_address(out, step.pc);
    buffer_add(out, ", insn:");
    buffer_add_decimal(out, machine_steps_taken(machine, hart) + 1);
    if (supplies & CONTENT_CYCLES) {
        buffer_add(out, ", cycle:");
        buffer_add_decimal(out, step.cycle);
    }
    if (supplies & CONTENT_TIME) {
        buffer_add(out, ", time:");
        buffer_add_decimal(out, step.time);
    }
    buffer_add_char(out, '\n');
}

static bool add_stack(struct machine *machine, size_t thread, struct buffer *out)
{
    struct bare_stack bare;
    struct backtrace stack = {0};
    struct error error;
    machine_take_stack(machine, thread, &bare);
    bool done = backtrace_fill(&stack, &bare, machine->run->program, &error);
    if (done)
        backtrace_add_text(out, &stack);
    buffer_printf(out, "%s\n", done ? "" : error.message);
    free(stack.frames.items);
    return done;
}

// GDB does not tell which thread the user has chosen.
static bool add_stacks(struct machine *machine, struct buffer *out)
{
    for (size_t i = 0; i < machine->threads.count; i++) {
        if (!machine_has_thread(machine, i))
            continue;
        if (machine->threads.count > 1) {
            gdb_add_thread_name(out, machine, i);
            buffer_add(out, ": ");
        }
        if (!add_stack(machine, i, out))
            return false;
    }
    return true;
}

bool gdb_monitor(struct machine *machine, size_t thread, const char *command, struct buffer *out)
{
    uint32_t hart = machine_thread_place(machine, thread).hart;
    struct text rest = text_of(command);
    if (text_is(rest, "bt"))
        return add_stacks(machine, out);
    if (text_is(rest, "when")) {
        add_moment(machine, hart, out);
        return true;
    }
    if (!text_take(&rest, "goto") || !text_take_blanks(&rest) || rest.length == 0) {
        buffer_add(
            out,
            "monitor goto WHERE  go to the first arrival at FUNCTION, FILE:LINE, 0xPC,\n"
            "                    return:FUNCTION, opcode:HEX, insn:N, cycle:N or time:N\n"
            "monitor bt          show each thread's call stack, as tracegloss has followed it\n"
            "monitor when        tell the place in the trace\n");
        return text_is(text_of(command), "help");
    }
    struct error error;
    if (!machine_go_to(machine, rest.start, &hart, &error)) {
        buffer_printf(out, "%s\n", error.message);
        return false;
    }
    add_moment(machine, hart, out);
    // The protocol has no way to tell GDB that a stopped target has moved.
    buffer_add(out, "GDB sees this after 'stepi', or 'maintenance flush register-cache' and "
                    "'maintenance flush dcache'.\n");
    return true;
}
