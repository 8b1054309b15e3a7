// Which bytes of the general registers an instruction reads and writes, for their fault space.
//
// Registers have FAIL*'s ids: the number in the encoding, and after those the PC and the flags.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "isa/isa.h"

enum {
    REGISTER_USES_MAX = 24,
    REGISTER_USE_IDS = 64, // all ids are lower
};

enum register_group {
    GENERAL_REGISTERS = 1 << 0,
    FLAGS_REGISTER = 1 << 1,
    PC_REGISTER = 1 << 2, // every instruction reads it
};

struct register_use {
    uint8_t id;
    uint8_t first, size; // bytes, from the least significant
    bool is_read;
};

// Reads come before writes.
struct register_uses {
    bool is_known; // else it lists the PC at most
    uint8_t count;
    struct register_use items[REGISTER_USES_MAX];
};

struct use_decoder;

// `groups` has the enum register_group to list. Fails if the instruction set has no such decoder.
struct use_decoder *use_decoder_open(enum isa isa, unsigned groups, struct error *error);
void use_decoder_close(struct use_decoder *decoder);

// Either may be empty.
struct encoded_instruction {
    struct text bytes;      // they begin with it
    struct text attributes; // of its image; they decide where extensions share an encoding
};

struct register_uses use_decoder_decode(struct use_decoder *decoder,
                                        const struct encoded_instruction *instruction);

void register_use_add_name(struct buffer *buffer, enum isa isa, unsigned id);
