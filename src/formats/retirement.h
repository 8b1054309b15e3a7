// One instruction as a core's trace port shows it, and the events that it stands for. The port may
// be signals in a waveform, or columns that a test bench has printed.
#pragma once

#include "formats/riscv/events.h"

enum port_field {
    PORT_CLOCK,
    PORT_VALID,
    PORT_PC,
    PORT_OPCODE,
    PORT_ORDER,
    PORT_TRAP,
    PORT_INTERRUPT, // the instruction is the first of a handler
    PORT_MODE,
    PORT_HART,
    PORT_CYCLE,
    PORT_TIME,
    PORT_ASSEMBLY,
    // From here on, its effects.
    PORT_RD,
    PORT_RD_VALUE,
    PORT_RD_ENABLE,
    PORT_ADDRESS,
    PORT_LOAD, // an address that also tells the direction
    PORT_STORE,
    PORT_ACCESS, // a bus transfers data in this cycle
    PORT_RS1_VALUE,
    PORT_READ_MASK,
    PORT_WRITE_MASK,
    PORT_READ_DATA,
    PORT_VALUE,
    PORT_FIELD_COUNT,
};

#define PORT_BIT(field) (UINT32_C(1) << (field))

enum {
    PORT_EFFECTS = PORT_BIT(PORT_FIELD_COUNT) - PORT_BIT(PORT_RD),
    PORT_SUPPLIES = CONTENT_INSTRUCTIONS | CONTENT_TIME | CONTENT_CYCLES | CONTENT_OPCODES |
                    CONTENT_TRAPS | RISCV_EFFECTS,
};

// What users call each field; NULL for one that only RVFI has.
extern const char *const port_field_names[PORT_FIELD_COUNT];

struct retirement {
    uint32_t present; // a PORT_BIT for each field that is filled in
    struct optional_value fields[PORT_FIELD_COUNT];
};

// Empty for a field that the port lacks.
static inline struct optional_value retirement_get(const struct retirement *retired,
                                                   enum port_field field)
{
    return retired->present & PORT_BIT(field) ? retired->fields[field] : (struct optional_value){0};
}

static inline void retirement_set(struct retirement *retired, enum port_field field,
                                  struct optional_value value)
{
    retired->present |= PORT_BIT(field);
    retired->fields[field] = value;
}

static inline bool retirement_is_set(const struct retirement *retired, enum port_field field)
{
    struct optional_value value = retirement_get(retired, field);
    return value.is_known && value.value != 0;
}

// For `open`: narrows what the reader supplies to what a port with these fields can.
void retirement_declare(struct reader *reader, uint32_t present);

// The part of the program's code that was looked at last. A zeroed one is empty.
struct code_window {
    uint64_t start;
    struct text bytes;
};

// The slow half of retirement_opcode.
void code_window_move(struct code_window *window, const struct program *program, uint64_t pc);

// Gives an instruction that has its PC the opcode. NEORV32 shows a compressed instruction as the
// long one that it stands for; with a `window`, the ELF file's is taken in its place.
static inline void retirement_opcode(const struct reader *reader, struct code_window *window,
                                     struct event *instruction, uint32_t opcode)
{
    instruction->flags |= HAS_OPCODE;
    instruction->opcode = opcode;
    if (!isa_is_riscv(reader->isa))
        return;
    if (window && !riscv_is_compressed(opcode)) {
        if (instruction->pc - window->start >= window->bytes.length / 2 * 2)
            code_window_move(window, reader->program, instruction->pc);
        const uint8_t *bytes = (const uint8_t *)window->bytes.start;
        size_t at = instruction->pc - window->start;
        if (at + 2 <= window->bytes.length && riscv_is_compressed(bytes[at]))
            opcode = bytes[at] | (uint32_t)bytes[at + 1] << 8;
    }
    bool is_compressed = riscv_is_compressed(opcode);
    instruction->size = 4 - 2 * is_compressed;
    instruction->opcode = opcode & UINT32_MAX >> 16 * is_compressed;
}

// The instruction's own opcode, or else the ELF file's; 0 if neither tells.
uint32_t retirement_word(const struct reader *reader, const struct event *instruction);

static inline bool retirement_needs_effects(const struct reader *reader,
                                            const struct event *instruction)
{
    bool is_decoded = isa_is_riscv(reader->isa) && (instruction->flags & HAS_OPCODE);
    return is_decoded ? riscv_needs_effects(reader, instruction->opcode)
                      : reader->needs & RISCV_EFFECTS;
}

// What is remembered of a hart's previous instruction. A zeroed one is for the first.
struct retired_before {
    uint64_t pc;
    bool has_trapped, was_system_call;
};

// Adds the instruction, and the trap before or after it. False if it has trapped, and so has no
// effects.
bool retirement_add(const struct reader *reader, const struct retirement *retired,
                    struct event *instruction, struct retired_before *before, struct batch *batch);

// `instruction` must not be in the batch's own events.
void retirement_add_effects(const struct reader *reader, const struct retirement *retired,
                            const struct event *instruction, struct batch *batch);
