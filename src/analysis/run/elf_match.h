// Whether the ELF files are those of the program that ran.
//
// A wrong file gives wrong names without any other sign, above all another build that lies at the
// same addresses. Code outside the images is no fault: boot ROMs, kernels and libraries run too.
// Each address is checked once, and once enough have been, only a few events are looked at.
#pragma once

#include "trace/trace.h"

enum fit_verdict {
    FIT_UNKNOWN, // the trace has no address of code
    FIT_GOOD,
    FIT_ELSEWHERE,    // none or nearly none of its addresses lies in an image
    FIT_CONTRADICTED, // they do, but an image's code is not what ran there
};

struct fit;

// An image that could not be placed holds no address, and has had its own warning.
struct fit *fit_create(const struct program *program, struct error *error);
void fit_free(struct fit *fit);

// What the check would like to see of the trace: enum content.
enum {
    FIT_NEEDS = CONTENT_OPCODES
};

// Batches come in order.
bool fit_consume(struct fit *fit, const struct batch *batch, struct error *error);

enum fit_verdict fit_verdict(const struct fit *fit);
void fit_report(const struct fit *fit, const char *trace_name, const struct warner *warner);
