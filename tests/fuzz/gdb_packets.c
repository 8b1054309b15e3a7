// GDB's side of a replay. The bytes are sent as they are, and then each line as a sound packet.
#include "fuzz.h"
#include "views/gdb/session.h"

// Two harts, and enough steps for several chunks.
static struct machine *recorded_machine(void)
{
    static struct buffer log;
    static struct run run;
    static struct machine machine;
    if (machine.run)
        return &machine;
    for (unsigned i = 0; i < 20000; i++)
        buffer_printf(&log, "core %u: 3 0x%08x (0x00a5a023) mem 0x%08x 0x%08x\n", i / 7 % 2,
                      i / 100 * 4, i % 300 * 2, i);
    struct error error;
    struct input *input = input_open_memory("fuzz", buffer_text(&log), &error);
    if (!run_open_input(&run, input, &(struct trace_options){0}, &(struct run_options){0},
                        &error) ||
        !machine_open(&machine, &run, P_tmpdir, &error))
        abort();
    return &machine;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct gdb_session session = {.machine = recorded_machine()};
    session.machine->position = 0;
    struct buffer out = {0};
    struct text rest = {(const char *)data, size};
    gdb_receive(&session, rest, &out);
    for (struct text line; text_take_line(&rest, &line);) {
        session.reply.length = 0;
        gdb_answer(&session, line);
        struct text reply = buffer_text(&session.reply);
        if (text_find(reply, "$") || text_find(reply, "#") || reply.length > GDB_PACKET_SIZE ||
            session.machine->position >= session.machine->journal.step_count)
            abort();
    }
    buffer_free(&out);
    gdb_session_free(&session);
    return 0;
}
