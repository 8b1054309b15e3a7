#include "analysis/replay/seek.h"
#include "views/gdb/session.h"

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

bool gdb_monitor(struct machine *machine, uint32_t hart, const char *command, struct buffer *out)
{
    struct text rest = text_of(command);
    if (text_is(rest, "when")) {
        add_moment(machine, hart, out);
        return true;
    }
    if (!text_take(&rest, "goto") || !text_take_blanks(&rest) || rest.length == 0) {
        buffer_add(out,
                   "monitor goto WHERE  go to the first arrival at FUNCTION, FILE:LINE, 0xPC,\n"
                   "                    return:FUNCTION, opcode:HEX, insn:N, cycle:N or time:N\n"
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
