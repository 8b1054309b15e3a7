// Whether the ELF files are those of the program that ran.
//
// A wrong file gives wrong names without any other sign, above all another build that lies at the
// same addresses. Code outside the images is no mismatch: boot ROMs, kernels and libraries run too.
// Each opcode is compared once, and each range. Weaker evidence is looked at only now and then,
// once there has been enough.
#pragma once

#include "analysis/run/named_images.h"

enum elf_match_verdict {
    ELF_MATCH_UNKNOWN, // the trace has no address of code
    ELF_MATCH_GOOD,
    ELF_MATCH_ELSEWHERE,    // none or nearly none of its addresses lies in an image
    ELF_MATCH_CONTRADICTED, // they do, but an image's code is not what ran there
};

struct elf_match;

// An image that could not be placed holds no address, and has had its own warning. The arguments
// are borrowed.
struct elf_match *elf_match_create(struct program *program, const char *trace_name,
                                   struct error *error);
void elf_match_free(struct elf_match *elf_match);

// The content (enum content) that makes the check stronger, if the trace has it.
enum {
    ELF_MATCH_NEEDS = CONTENT_OPCODES
};

// Batches come in order, and may have ranges. `named` resolves their mapping events on the way, or
// is NULL if that has been done. This fails, as elf_match_check does, at the last batch or once
// there is no doubt.
bool elf_match_consume(struct elf_match *elf_match, struct batch *batch, struct named_images *named,
                       struct error *error);

enum elf_match_verdict elf_match_verdict(const struct elf_match *elf_match);

// While this is on, a run that never reaches the images gets only a warning. It is for a command
// that has another run to judge the files by.
void elf_match_allow_elsewhere(struct elf_match *elf_match, bool allows);

// At how many addresses another opcode ran than the files have.
size_t elf_match_patch_count(const struct elf_match *elf_match);

// Fails for a file that does not fit, unless the program's options tolerate that.
bool elf_match_check(const struct elf_match *elf_match, struct error *error);

// Warns of a misfit that was tolerated, of patched code, and of an image that ran at a second
// address too.
void elf_match_report(const struct elf_match *elf_match, const struct warner *warner);
