#include "cli/run_capture.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <time.h>

bool capture_open(struct capture *capture, struct output *output, struct error *error)
{
    capture->unnamed = output;
    capture->file = (struct output){.name = output->name,
                                    .descriptor = fcntl(output->descriptor, F_DUPFD_CLOEXEC, 0)};
    capture->flushed_at = time(NULL);
    if (capture->file.descriptor < 0)
        return error_system(error, output->name);
    const struct qemu_command *command = capture->command;
    if (!tgt_writer_open(&capture->writer, &capture->file, &command->header, error))
        return false;
    // In user mode it shows only later where the program is loaded.
    for (size_t i = 0; command->header.flags & TGT_SYSTEM_MODE && i < command->images.count; i++)
        tgt_writer_add_image(&capture->writer, 0, &command->images.items[i], 0);
    return true;
}

void capture_close(struct capture *capture)
{
    tgt_writer_close(&capture->writer);
    capture->file.buffer.length = 0;
    output_close(&capture->file);
}

static bool flush(struct capture *capture, struct error *error)
{
    capture->flushed_at = time(NULL);
    if (!tgt_writer_flush(&capture->writer, error))
        return false;
    struct output *unnamed = capture->unnamed;
    capture->unnamed = NULL;
    return !unnamed || output_commit(unnamed, error);
}

bool capture_drain(struct capture *capture, struct error *error)
{
    bool is_due = tgt_writer_is_full(&capture->writer) ||
                  (capture->has_instructions && time(NULL) != capture->flushed_at);
    return !is_due || flush(capture, error);
}

bool capture_finish(struct capture *capture, struct error *error)
{
    int status = capture->process.wait_status;
    if (capture->has_reached_limit)
        tgt_writer_add_end(&capture->writer, TGT_LIMIT_REACHED, 0);
    else if (WIFSIGNALED(status))
        tgt_writer_add_end(&capture->writer, TGT_SIGNALLED, (unsigned)WTERMSIG(status));
    else
        tgt_writer_add_end(&capture->writer, TGT_EXITED, (unsigned)WEXITSTATUS(status));
    return flush(capture, error) && output_commit(&capture->file, error);
}

void capture_add_mapping(struct capture *capture, uint32_t process, const char *path, uint64_t pc,
                         uint64_t file_offset)
{
    struct elf elf;
    if (!elf_open(&elf, path, &(struct error){0}))
        return;
    for (size_t i = 0; i < elf.segments.count; i++) {
        const struct elf_segment *segment = &elf.segments.items[i];
        if (segment->contents.length == 0)
            continue;
        uint64_t within = file_offset - (uint64_t)(segment->contents.start - elf.bytes.start);
        if (within < segment->contents.length) {
            tgt_writer_add_image(&capture->writer, process, &elf, pc - (segment->address + within));
            break;
        }
    }
    elf_close(&elf);
}
