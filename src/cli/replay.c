#include "cli/command.h"
#include "cli/peer.h"
#include "views/gdb/session.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static const char *port;

static const struct option_spec options[] = {
    {"port", 0, "N", "wait for your GDB on 127.0.0.1:N; 0 is any port", .string = &port},
    {0},
};

// GDB gives up after two seconds of silence, but passes over whatever is not a packet.
static void keep_gdb_waiting(void *context, uint64_t done, uint64_t total)
{
    (void)done, (void)total;
    static time_t latest;
    struct output *output = context;
    struct error unheard; // ignored: the first reply will fail in the same way
    if (time(NULL) != latest) {
        latest = time(NULL);
        buffer_add_char(&output->buffer, '\n');
        output_flush(output, &unheard);
    }
}

// Called before the trace is read, so that a port in use is reported at once.
static bool bind_port(int *listener, struct error *error)
{
    struct text digits = text_of(port);
    uint64_t number;
    if (!text_take_decimal(&digits, &number) || digits.length > 0 || number > UINT16_MAX)
        return error_set(error, "--port takes a number up to 65535, not '%s'", port);
    struct sockaddr_in address = {AF_INET, htons((uint16_t)number), {htonl(INADDR_LOOPBACK)}};
    int yes = 1;
    *listener = socket(AF_INET, SOCK_STREAM, 0);
    return (*listener >= 0 &&
            setsockopt(*listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) == 0 &&
            setsockopt(*listener, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes) == 0 &&
            bind(*listener, (struct sockaddr *)&address, sizeof address) == 0) ||
           error_set(error, "port %s: %s", port, strerror(errno));
}

// Every user of the machine can connect, and the run may be none of their business.
static int accept_own_user(int listener)
{
    int connection;
    while ((connection = accept(listener, NULL, NULL)) >= 0 && !peer_is_own_user(connection)) {
        warner_send(&console_warner, "refused a connection that is not from this user");
        close(connection);
    }
    return connection;
}

// The connection takes the place of standard input and output.
static bool accept_gdb(int listener, const struct output *output, struct error *error)
{
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;
    if (listen(listener, 1) != 0 || getsockname(listener, (struct sockaddr *)&address, &size) != 0)
        return error_system(error, "--port");
    fprintf(stderr, "tracegloss: waiting for GDB: target remote 127.0.0.1:%u\n",
            ntohs(address.sin_port));
    int connection = accept_own_user(listener);
    if (connection < 0)
        return error_system(error, "--port");
    bool done =
        (dup2(connection, STDIN_FILENO) >= 0 && dup2(connection, output->descriptor) >= 0) ||
        error_system(error, "--port");
    close(connection);
    shutdown(listener, SHUT_RDWR);
    return done;
}

static bool serve(struct machine *machine, struct output *output, struct error *error)
{
    struct gdb_session session = {.machine = machine};
    bool done = true;
    while (done && !session.has_ended) {
        char bytes[4096];
        ssize_t count = read(STDIN_FILENO, bytes, sizeof bytes);
        if (count <= 0) {
            done = count == 0 || errno == ECONNRESET || error_system(error, "reading from GDB");
            break;
        }
        gdb_receive(&session, (struct text){bytes, (size_t)count}, &output->buffer);
        done = output_flush(output, error);
    }
    gdb_session_free(&session);
    return done;
}

// Warns of what the trace lacks. GDB would only say "<unavailable>" and "Cannot access memory".
static void warn_of_gaps(const struct run *run)
{
    const struct trace_facts *facts = trace_facts(run->trace);
    if (!(facts->supplies & CONTENT_REGISTERS))
        warner_send(&run->warner,
                    "%s has no registers, so GDB has no locals or callers; Spike records them with "
                    "--log-commits, QEMU with single steps and -d cpu",
                    facts->input->name);
    else if (!(facts->supplies & CONTENT_MEMORY))
        warner_send(&run->warner,
                    "%s has no memory accesses, so GDB has no variables but those in registers",
                    facts->input->name);
}

static bool replay(struct invocation *call, int listener, struct error *error)
{
    struct trace_options reading = call->trace_options;
    if (!port)
        reading.progress = (struct progress){keep_gdb_waiting, &call->output};
    else if (!call->quiet)
        reading.progress = console_progress();
    struct run run = {0};
    struct machine machine = {0};
    bool done = run_open(&run, call->operands.items[0], &reading, &call->run_options, error) &&
                run_require(&run, CONTENT_INSTRUCTIONS, error) &&
                machine_open(&machine, &run, getenv("TMPDIR"), error);
    console_end_progress();
    if (done)
        warn_of_gaps(&run);
    if (done && !run_finish(&run, error)) {
        // What came before the damage can still be debugged.
        done = !reading.strict;
        if (done)
            call->status = console_fail(error);
    }
    done = done && (!port || accept_gdb(listener, &call->output, error)) &&
           serve(&machine, &call->output, error);
    machine_close(&machine);
    run_close(&run);
    return done;
}

static bool run(struct invocation *call, struct error *error)
{
    if (!invocation_require_one_operand(call, error))
        return false;
    if (call->output_path)
        return error_set(error, "replay talks to GDB, and has no output for -o");
    if (!port && strcmp(call->operands.items[0], "-") == 0)
        return error_set(error, "GDB needs standard input; name the trace, or use --port");
    if (!port && isatty(STDIN_FILENO))
        return error_set(error, "replay is for GDB to start, with 'target remote | tracegloss "
                                "replay ELF TRACE'; or use --port");
    int listener = -1;
    bool done = (!port || bind_port(&listener, error)) &&
                invocation_open_output(call, NULL, error) && replay(call, listener, error);
    if (listener >= 0)
        close(listener);
    return done;
}

const struct command replay_command = {
    .name = "replay",
    .summary = "debug a finished run in GDB, forwards and backwards",
    .operands = "[ELF]... TRACE",
    .description =
        "Serves a trace to GDB as if it were a target: registers and memory at any\n"
        "instruction, breakpoints, watchpoints, reverse-step and reverse-continue, and a\n"
        "thread for each hart and task. 'monitor goto WHERE' jumps, and 'monitor bt'\n"
        "shows the call stacks. LLDB connects to --port. The index is a temporary file\n"
        "in $TMPDIR.\n\n"
        "  gdb-multiarch fw.elf -ex 'target remote | tracegloss replay fw.elf trace.log'\n"
        "  tracegloss replay fw.elf trace.log --port 3333\n",
    .options = options,
    .takes = TAKES_TRACE | TAKES_STACKS | TAKES_ELF,
    .serves = CONTENT_INSTRUCTIONS,
    .run = run,
};
