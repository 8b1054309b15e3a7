#include "cli/run_capture.h"
#include "cli/run_traps.h"
#include "formats/tgt/targets.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <sys/wait.h>

// An instruction takes 8 ns, which is as fast as a typical microcontroller.
#define ICOUNT "shift=3,sleep=off"

static struct capture_options given;
static bool declines_icount, declines_plugin;

static const struct option_spec options[] = {
    {"memory", 0, NULL, "also record loads and stores, with their values",
     .flag = &given.records_accesses},
    {"max-instructions", 0, "N", "end the run after N instructions",
     .number = &given.max_instructions},
    {"precise", 0, NULL, "tell at which instruction a Linux program crashes; slower",
     .flag = &given.is_precise},
    {"no-icount", 0, NULL, "let the firmware's clock follow the host's", .flag = &declines_icount},
    {"no-plugin", 0, NULL, "record from QEMU's log, which is much slower",
     .flag = &declines_plugin},
    {0},
};

static bool uses_hardware(const struct qemu_command *command)
{
    return qemu_command_option(command, "enable-kvm") ||
           qemu_command_sets(command, "accel", "kvm") ||
           qemu_command_sets(command, "machine", "accel=kvm") ||
           qemu_command_sets(command, "M", "accel=kvm");
}

static bool prepare_system(struct qemu_command *command, const struct warner *warner,
                           struct error *error)
{
    if (uses_hardware(command))
        return error_set(error, "with KVM, QEMU does not see the instructions; leave it out");
    if (qemu_command_option(command, "daemonize"))
        return error_set(error, "run must stay with QEMU; leave out -daemonize, and end with '&'");
    if (!declines_icount && !qemu_command_option(command, "icount") &&
        !qemu_command_sets(command, "accel", "thread=multi")) {
        warner_note(warner, "adding -icount " ICOUNT ", so that each run is the same; --no-icount "
                            "leaves it out");
        if (!qemu_command_add(command, "-icount", ICOUNT, error))
            return false;
    }
    if (qemu_command_option(command, "icount") ||
        qemu_command_sets(command, "accel", "thread=single"))
        command->header.flags |= TGT_IS_ORDERED;
    for (size_t i = 0; i < command->images.count; i++)
        command->header.flags |=
            tgt_starts_in_thumb(&command->images.items[i]) ? TGT_IS_CORTEX_M : 0;
    return true;
}

static bool prepare_log(struct qemu_command *command, const struct warner *warner,
                        struct error *error)
{
    const char *reason =
        declines_plugin ? "--no-plugin is given" : "this QEMU cannot load our plugin";
    if (given.records_accesses)
        return error_set(error, "--memory needs the plugin, but %s", reason);
    if (qemu_command_option(command, "d") || qemu_command_option(command, "D"))
        return error_set(error, "run needs QEMU's log for itself, since %s; leave out -d and -D",
                         reason);
    if (!declines_plugin)
        warner_send(warner,
                    "%s cannot load our plugin, so the run is recorded from its log, which is "
                    "about 100 times slower",
                    command->qemu);
    command->header.flags |= command->header.flags & TGT_SYSTEM_MODE ? TGT_HAS_ALL_TRAPS : 0;
    return true;
}

// "fw.tgt" for "build/fw.elf".
static const char *default_output(struct qemu_command *command)
{
    struct text name =
        text_of(command->images.count ? basename(command->images.items->path) : "run");
    name.length -= text_ends_with(name, ".elf") ? strlen(".elf") : 0;
    char *path = arena_allocate(&command->storage, name.length + sizeof ".tgt");
    if (path)
        memcpy(mempcpy(path, name.start, name.length), ".tgt", sizeof ".tgt");
    return path;
}

static bool open_output(struct invocation *call, struct qemu_command *command, struct error *error)
{
    const char *path = call->output_path ? call->output_path : default_output(command);
    if (!path)
        return error_no_memory(error);
    struct stat status;
    if (strcmp(path, "-") == 0 ||
        (stat(path, &status) == 0 && !S_ISCHR(status.st_mode) && output_is_standard(&status)))
        return error_set(error, "standard output is the program's; give -o another file");
    for (size_t i = 0; i < command->images.count; i++) {
        if (!invocation_add_input(call, command->images.items[i].path, error))
            return false;
    }
    // Nor may the recording replace a raw image, or a file that the program is given.
    for (size_t i = 0; i < command->arguments.count; i++) {
        const char *word = command->arguments.items[i];
        if (stat(word, &status) == 0 && S_ISREG(status.st_mode) &&
            !invocation_add_input(call, word, error))
            return false;
    }
    return invocation_open_output(call, path, error);
}

static void report_end(struct invocation *call, const struct capture *capture)
{
    const char *name = call->operands.items[0];
    int status = capture->process.wait_status;
    if (capture->execs > 0)
        warner_send(&call->warner,
                    "%s called exec %u time%s; QEMU does not run the new program, so only what "
                    "came before is recorded",
                    name, capture->execs, capture->execs == 1 ? "" : "s");
    if (capture->has_reached_limit) {
        warner_note(&call->warner, "the run was ended after %" PRIu64 " instructions",
                    given.max_instructions);
    } else if (WIFSIGNALED(status)) {
        warner_send(&call->warner, "%s was ended by signal %d (%s)", name, WTERMSIG(status),
                    strsignal(WTERMSIG(status)));
        call->status = (enum exit_status)(STATUS_SIGNAL_BASE + WTERMSIG(status));
    } else {
        call->status = (enum exit_status)WEXITSTATUS(status);
    }
    if (!call->output_path)
        warner_note(&call->warner, "recorded in %s", capture->file.name);
}

// `plugin` is NULL for the log.
static bool record(struct invocation *call, struct qemu_command *command, const char *plugin,
                   struct error *error)
{
    struct capture capture = {given, command, &call->warner, .file.descriptor = -1};
    command->header.flags |= given.records_accesses ? TGT_HAS_ACCESSES : 0;
    command->header.flags |= plugin && trap_log_is_possible(command) ? TGT_HAS_ALL_TRAPS : 0;
    bool done =
        capture_open(&capture, &call->output, error) &&
        (plugin ? capture_by_plugin(&capture, plugin, error) : capture_by_log(&capture, error));
    if (done && !capture.has_instructions)
        done = error_set(error, "%s ended before any instruction ran", command->qemu);
    done = done && capture_finish(&capture, error);
    if (done)
        report_end(call, &capture);
    else if (!capture.unnamed && !error->is_no_memory)
        error_format(error, "%s; the run was ended, and what was written can be read",
                     error->message);
    capture_close(&capture);
    return done;
}

static bool run(struct invocation *call, struct error *error)
{
    if (call->operands.count == 0)
        return error_set(error, "run needs a program or a QEMU command; see 'tracegloss run -h'");
    struct qemu_command command;
    struct buffer plugin = {0};
    bool done = qemu_command_of(&command, &call->operands, error) &&
                (declines_plugin || capture_find_plugin(&plugin, error)) &&
                open_output(call, &command, error) &&
                (!(command.header.flags & TGT_SYSTEM_MODE) ||
                 prepare_system(&command, &call->warner, error));
    bool has_plugin = done && !declines_plugin && capture_can_load_plugin(&command, plugin.bytes);
    done = done && (has_plugin || prepare_log(&command, &call->warner, error)) &&
           record(call, &command, has_plugin ? plugin.bytes : NULL, error);
    console_close_output(&call->output); // its name may be the command's
    buffer_free(&plugin);
    qemu_command_free(&command);
    return done;
}

const struct command run_command = {
    .name = "run",
    .summary = "run firmware or a Linux program under QEMU, and record every instruction",
    .operands = "[-o FILE.tgt] [OPTION]... [--] COMMAND...",
    .description =
        "COMMAND is a QEMU command line, or a Linux program with its arguments, for which\n"
        "QEMU's user mode is chosen. The recording names its ELF files, so the other\n"
        "commands need nothing else. Without -o it is named after the program. The exit\n"
        "status is QEMU's, or 128 plus the signal that ended it.\n\n"
        "  tracegloss run -o fw.tgt -- qemu-system-arm -M mps2-an385 -kernel fw.elf\n"
        "  tracegloss run -o p.tgt -- ./program input.txt\n"
        "  tracegloss report p.tgt -o p.html\n",
    .options = options,
    .takes = TAKES_COMMAND,
    .run = run,
};
