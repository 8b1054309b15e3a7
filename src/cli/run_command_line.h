// The QEMU that `run` starts: the user's own command, or user mode for the user's program.
#pragma once

#include "cli/command.h"
#include "formats/tgt/records.h"
#include "program/elf.h"

struct qemu_command {
    const char *qemu;
    struct strings arguments;
    struct tgt_header header; // with TGT_SYSTEM_MODE
    ARRAY(struct elf) images; // the ELF files that it names, by their absolute paths
    struct arena storage;
};

// qemu_command_free must follow, even on failure.
bool qemu_command_of(struct qemu_command *command, const struct strings *words,
                     struct error *error);
void qemu_command_free(struct qemu_command *command);

// The value of the last such option of QEMU's, as "-icount" or "--icount"; "" if it has none, and
// NULL without the option.
const char *qemu_command_option(const struct qemu_command *command, const char *name);

// Whether the command has an option whose value holds the text.
bool qemu_command_sets(const struct qemu_command *command, const char *name, const char *text);

// Puts an option before the user's. The value is copied.
bool qemu_command_add(struct qemu_command *command, const char *name, const char *value,
                      struct error *error);
