// What one event says about the code that ran, and whether an image agrees.
//
// The search for a load bias weighs the same evidence at many biases. elf_match.h weighs it at the
// one bias that the image has.
#pragma once

#include "program/program.h"
#include "trace/event.h"

enum bias_evidence_kind {
    EVIDENCE_OPCODE,    // the instruction at `address` is `detail`
    EVIDENCE_FLOW,      // it was followed by the one at `detail`
    EVIDENCE_FUNCTION,  // a function starts here
    EVIDENCE_CALL_SITE, // a call returns here, perhaps from the function at `detail`
    EVIDENCE_SAMPLE,    // an instruction starts here
};

struct bias_evidence {
    uint64_t address, detail;
    uint8_t kind;
    uint8_t size; // of the instruction, or 0
    bool is_thumb;
    bool is_exact; // a sample with IS_EXACT_PC; the address of any other may be a bucket's
};

enum {
    EVIDENCE_PER_EVENT = 2,
    EVIDENCE_HARTS = 64,
    EVIDENCE_CONTRADICTED = -1,
};

// Set `address_mask`, and zero the rest.
struct bias_evidence_finder {
    uint64_t address_mask;
    struct unfinished_evidence {
        struct bias_evidence
            evidence; // of the latest instruction, until the next shows where it led
        uint32_t hart;
        bool is_present;
    } unfinished[EVIDENCE_HARTS];
};

// Whether the event's PC is that of code which an ELF file could name.
static inline bool bias_evidence_is_in_code(const struct event *event)
{
    return (event->flags & HAS_PC) &&
           (event->kind == EVENT_INSTRUCTION || event->kind == EVENT_ENTRY ||
            (event->kind == EVENT_SAMPLE && event->text_length == 0));
}

// Lists the evidence that an event gives, and returns how many pieces. Events must come in order;
// after leaving any out, call bias_evidence_forget.
size_t bias_evidence_find(struct bias_evidence_finder *finder, const struct event *event,
                          struct bias_evidence evidence_list[EVIDENCE_PER_EVENT]);
void bias_evidence_forget(struct bias_evidence_finder *finder);

// The hart's next instruction need not follow from its latest.
static inline void bias_evidence_interrupt(struct bias_evidence_finder *finder, uint32_t hart)
{
    finder->unfinished[hart % EVIDENCE_HARTS].is_present = false;
}

// Instruction `n` of a range event, with as much as evidence needs.
struct event bias_evidence_instruction_of(const struct event *range, size_t n);

// Equal for evidence of one kind at one address.
static inline uint64_t bias_evidence_key(const struct bias_evidence *evidence)
{
    return evidence->address ^ (uint64_t)evidence->kind << 56;
}

static inline bool image_spans(const struct image *image, uint64_t bias, uint64_t address)
{
    return address - bias - image->code_start < image->code_end - image->code_start;
}

// How unlikely it is that the image at this bias agrees by chance, in bits: 0 if the evidence
// cannot be checked, and EVIDENCE_CONTRADICTED if the image disagrees.
int bias_evidence_weigh(const struct bias_evidence *evidence, const struct image *image,
                        uint64_t bias);
