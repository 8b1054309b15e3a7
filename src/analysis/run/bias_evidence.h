// What one event says about the code that ran, and whether an image agrees.
//
// The search for a load bias tries the same clues at many places. The check that an ELF file fits
// tries them at the one place where the image is.
#pragma once

#include "program/program.h"
#include "trace/event.h"

enum clue_kind {
    CLUE_OPCODE,    // the instruction at `address` is `detail`
    CLUE_FLOW,      // it was followed by the one at `detail`
    CLUE_FUNCTION,  // a function starts here
    CLUE_CALL_SITE, // a call returns here, perhaps from the function at `detail`
    CLUE_SAMPLE,    // an instruction starts here
};

struct clue {
    uint64_t address, detail;
    uint8_t kind;
    uint8_t size; // of the instruction, or 0
    bool is_thumb;
};

enum {
    CLUES_PER_EVENT = 2,
    CLUE_HARTS = 64,
    CLUE_CONTRADICTED = -1,
};

// Zeroed, but for the mask, before the first event.
struct clue_finder {
    uint64_t address_mask;
    struct unfinished_clue {
        struct clue clue; // of the latest instruction, until the next shows where it led
        uint32_t hart;
        bool is_present;
    } unfinished[CLUE_HARTS];
};

// Whether the event's PC is that of code which an ELF file could name.
static inline bool clue_is_in_code(const struct event *event)
{
    return (event->flags & HAS_PC) &&
           (event->kind == EVENT_INSTRUCTION || event->kind == EVENT_ENTRY ||
            (event->kind == EVENT_SAMPLE && event->text_length == 0));
}

// Events come in order, and none is left out between two calls of clue_forget. Returns the count.
size_t clue_find(struct clue_finder *finder, const struct event *event,
                 struct clue clues[CLUES_PER_EVENT]);
void clue_forget(struct clue_finder *finder);

// Equal for clues of one kind at one address.
static inline uint64_t clue_key(const struct clue *clue)
{
    return clue->address ^ (uint64_t)clue->kind << 56;
}

static inline bool image_spans(const struct image *image, uint64_t bias, uint64_t address)
{
    return address - bias - image->code_start < image->code_end - image->code_start;
}

// How unlikely it is that the image at this bias agrees by chance, in bits: 0 if the clue cannot
// be checked, or CLUE_CONTRADICTED.
int clue_weigh(const struct clue *clue, const struct image *image, uint64_t bias);
