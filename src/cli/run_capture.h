// One recording by `run`, and the two routes by which QEMU can supply it.
#pragma once

#include "cli/run_process.h"
#include "formats/tgt/writer.h"

struct capture_options {
    bool records_accesses, is_precise;
    uint64_t max_instructions; // or 0
};

struct capture {
    struct capture_options options;
    struct qemu_command *command;
    const struct warner *warner;

    // The file takes its name with its first chunk. So a run that does not start leaves an earlier
    // file alone, and one that is killed leaves what it has written.
    struct output *unnamed; // until then
    struct output file;
    struct tgt_writer writer;
    time_t flushed_at;

    // For the route to set.
    struct qemu_process process;
    bool has_instructions, has_reached_limit;
    unsigned execs;
};

// capture_close must follow, even on failure. The output is borrowed.
bool capture_open(struct capture *capture, struct output *output, struct error *error);
void capture_close(struct capture *capture);

// Writes a chunk if there is enough for one, or if what there is has waited for a second.
bool capture_drain(struct capture *capture, struct error *error);

// Ends the file with how QEMU ended.
bool capture_finish(struct capture *capture, struct error *error);

// Names the file whose byte at `file_offset` lies at `pc`, if it is an ELF file.
void capture_add_mapping(struct capture *capture, uint32_t process, const char *path, uint64_t pc,
                         uint64_t file_offset);

// The routes. Each starts QEMU and records until it has ended, also when it fails.

// Puts the value of QEMU's -plugin into the buffer, without arguments.
bool capture_find_plugin(struct buffer *plugin, struct error *error);
bool capture_can_load_plugin(const struct qemu_command *command, const char *plugin);
bool capture_by_plugin(struct capture *capture, const char *plugin, struct error *error);

bool capture_by_log(struct capture *capture, struct error *error);
