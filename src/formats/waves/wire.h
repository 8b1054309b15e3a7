// The signals of a waveform that are read, and their values.
#pragma once

#include "formats/waves/signals.h"

enum {
    WAVE_WORDS = WAVE_MAX_WIDTH / 64,
};

// What a wire is read for. A reader may pass over those that the view has no use for.
enum wave_use {
    WAVE_FOR_INSTRUCTIONS = 1 << 0,
    WAVE_FOR_REGISTERS = 1 << 1,
    WAVE_FOR_MEMORY = 1 << 2,
};

static inline unsigned wave_uses_of(const struct reader *reader)
{
    return WAVE_FOR_INSTRUCTIONS | (reader->needs & RISCV_EFFECTS ? WAVE_FOR_REGISTERS : 0) |
           (reader->needs & CONTENT_MEMORY ? WAVE_FOR_MEMORY : 0);
}

// An unknown bit, such as x or z, is 0 in `bits`.
struct wave_word {
    uint64_t bits, unknown;
};

// The lowest bits come first.
struct wave_value {
    struct wave_word words[WAVE_WORDS];
};

struct wave_wire {
    uint64_t code;
    uint32_t width;
    uint8_t uses; // enum wave_use
    bool has_changed;
    struct wave_value now, next;
    struct wave_history *history; // only while signals are surveyed
};

// From one character for each bit, the highest first. A short value is extended as VCD does.
void wave_value_of_digits(struct wave_value *value, struct text digits, uint32_t width);

// Up to 64 bits, from bit `first` on.
static inline struct wave_word wave_slice(const struct wave_word *words, uint32_t first,
                                          uint32_t width)
{
    const struct wave_word *word = &words[first / 64];
    unsigned shift = first % 64;
    struct wave_word slice = {word->bits >> shift, word->unknown >> shift};
    if (shift > 0 && shift + width > 64) {
        slice.bits |= word[1].bits << (64 - shift);
        slice.unknown |= word[1].unknown << (64 - shift);
    }
    uint64_t mask = width < 64 ? (UINT64_C(1) << width) - 1 : UINT64_MAX;
    return (struct wave_word){slice.bits & mask, slice.unknown & mask};
}

// The slow half of wave_number.
struct optional_value wave_unknown_number(struct wave_word word);

static inline struct optional_value wave_number(struct wave_word word)
{
    return word.unknown ? wave_unknown_number(word) : known(word.bits);
}
