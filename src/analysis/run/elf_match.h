// Whether the ELF files are those of the program that ran.
//
// A wrong file gives wrong names without any other sign, above all another build that lies at the
// same addresses. Code outside the images is no mismatch: boot ROMs, kernels and libraries run too.
// Each address is checked once, and once enough have been, only a few events are looked at.
#pragma once

#include "trace/trace.h"

enum elf_match_verdict {
    ELF_MATCH_UNKNOWN, // the trace has no address of code
    ELF_MATCH_GOOD,
    ELF_MATCH_ELSEWHERE,    // none or nearly none of its addresses lies in an image
    ELF_MATCH_CONTRADICTED, // they do, but an image's code is not what ran there
};

struct elf_match;

// An image that could not be placed holds no address, and has had its own warning.
struct elf_match *elf_match_create(const struct program *program, struct error *error);
void elf_match_free(struct elf_match *elf_match);

// The content (enum content) that makes the check stronger, if the trace has it.
enum {
    ELF_MATCH_NEEDS = CONTENT_OPCODES
};

// Batches come in order.
bool elf_match_consume(struct elf_match *elf_match, const struct batch *batch, struct error *error);

enum elf_match_verdict elf_match_verdict(const struct elf_match *elf_match);
void elf_match_report(const struct elf_match *elf_match, const char *trace_name,
                      const struct warner *warner);
