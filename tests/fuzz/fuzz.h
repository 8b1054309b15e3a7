// What the libFuzzer targets share. They run from the top of the source tree.
//
// Where one target serves several parsers, an input's first line names the parser. With
// FUZZ_PARSER=NAME[,NAME]... in the environment, inputs for the others are rejected.
#pragma once

#include "base/text.h"
#include "program/program.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    FUZZ_REJECTED = -1 // libFuzzer does not keep the input
};

static inline void require(bool holds)
{
    if (!holds)
        abort();
}

static inline bool take_parser_name(struct text *input, struct text *name)
{
    const char *wanted = getenv("FUZZ_PARSER");
    if (!text_take_line(input, name))
        return false;
    for (struct text rest = text_of(wanted ? wanted : ""), one;
         text_take_until(&rest, ',', &one);) {
        if (text_equals(one, *name))
            return true;
    }
    return !wanted;
}

// A file in memory, for a parser that wants a path. The caller closes the descriptor.
struct memory_file {
    int descriptor;
    char path[32];
};

static inline struct memory_file memory_file_of(struct text bytes)
{
    struct memory_file file = {memfd_create("fuzz", MFD_CLOEXEC)};
    require(write(file.descriptor, bytes.start, bytes.length) == (ssize_t)bytes.length);
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.descriptor);
    return file;
}

static inline struct memory_file memory_file_as_standard_input(struct text bytes)
{
    struct memory_file file = memory_file_of(bytes);
    require(lseek(file.descriptor, 0, SEEK_SET) == 0 && dup2(file.descriptor, STDIN_FILENO) >= 0);
    return file;
}

// FUZZ_ELF in the environment names the program that the seeds are about.
static inline const char *fuzz_elf_path(void)
{
    const char *path = getenv("FUZZ_ELF");
    return path ? path : "examples/snitch/program.elf";
}

static inline struct program *fuzz_program_of(const char *path)
{
    struct error error;
    struct program *program = program_create(&(struct program_options){0}, &error);
    if (!program || !program_add_image(program, path, NULL, &error)) {
        fprintf(stderr, "%s\n", error.message);
        abort();
    }
    return program;
}

static inline struct program *fuzz_program_create(void)
{
    return fuzz_program_of(fuzz_elf_path());
}
