// The events of RISC-V traces, made in one way whichever simulator wrote them.
//
// An instruction is followed by the operands that it read, the registers that it wrote, its loads
// and its stores. Addresses and integers are cut to the width of a register, and the value of an
// access to its size. x0 never appears.
#pragma once

#include "isa/registers.h"
#include "isa/riscv_opcode.h"
#include "trace/format.h"

// For the top of a hot loop. With every call inlined, its cursors can stay in registers. gcc would
// take what lies behind many tests for cold, and there clear an event with the slow `rep stos`.
#define FLATTEN __attribute__((flatten, hot))

enum {
    RISCV_EFFECTS = CONTENT_REGISTERS | CONTENT_STACK_POINTER | CONTENT_MEMORY
};

// A number that a trace may leave out, round, or print with undefined bits.
struct optional_value {
    bool is_known, is_inexact;
    bool is_malformed;           // the field is no number at all
    uint16_t x_digits, z_digits; // bit n for hex digit n; in `value` those digits are 0
    uint64_t value;
};

static inline struct optional_value known(uint64_t value)
{
    return (struct optional_value){.is_known = true, .value = value};
}

// The slow half of optional_hex.
struct optional_value optional_undefined(struct text digits);

static inline struct text without_hex_prefix(struct text field)
{
    bool has_prefix = field.length > 2 && field.start[0] == '0' && (field.start[1] | 0x20) == 'x';
    return has_prefix ? text_after(field, 2) : field;
}

// Hex of up to 64 bits with or without its prefix, from a padded block.
static inline struct optional_value optional_hex(struct text field)
{
    uint64_t value;
    field = without_hex_prefix(field);
    return field_hex(field, &value) ? known(value) : optional_undefined(field);
}

static inline bool optional_is_undefined(struct optional_value shown)
{
    return shown.x_digits | shown.z_digits;
}

// The bits of a number that was printed in decimal, as a double and as the register's bits for a
// float. The field must be from a padded block.
struct optional_value optional_double(struct text field);
struct optional_value optional_as_single(struct optional_value bits_of_double);

// For `open`: the ELF file decides the width of the registers; without one, the trace does.
void riscv_choose_isa(struct reader *reader, enum isa of_trace);

// For a trace whose numbers do not tell the width: true for words that RV32 programs hardly have.
// They are the "w" operations, ld and sd, and the compressed save and restore of ra.
static inline bool riscv_suggests_64_bits(uint32_t opcode)
{
    if (riscv_is_compressed(opcode))
        return (opcode & 0xe07f) == 0xe006 || (opcode & 0xef83) == 0x6082;
    return (opcode & 0x5f) == 0x1b || (opcode & 0x705f) == 0x3003;
}

static inline unsigned riscv_register_size(const struct reader *reader)
{
    return reader->isa == ISA_RISCV32 ? 4 : 8;
}

// The letter for a level that is printed as a digit; 0 for any other character.
static inline char riscv_privilege_of(char digit)
{
    return digit >= '0' && digit <= '3' ? "USDM"[digit - '0'] : 0;
}

// The same for "M", "S", "U" and "D", and the hypervisor's "HS", "VS" and "VU", in either case.
static inline char riscv_privilege_named(struct text name)
{
    if (name.length == 2 && ((name.start[0] | 0x20) == 'h' || (name.start[0] | 0x20) == 'v'))
        name = text_after(name, 1);
    char letter = (char)(name.length == 1 ? name.start[0] & ~0x20 : 0);
    return (char)(letter == 'M' || letter == 'S' || letter == 'U' || letter == 'D' ? letter : 0);
}

// Rocket's PC has one bit more than a virtual address, and that is its sign.
static inline uint64_t riscv_extend_short_pc(uint64_t pc, size_t digits)
{
    bool is_negative = digits - 1 < 15 && pc >> 39 && pc >> 4 * (digits - 1);
    return is_negative ? pc | UINT64_MAX << (63 - __builtin_clzll(pc)) : pc;
}

// The number that follows `stem` in the name of the trace's file, in base 10 or 16; else 0.
uint32_t riscv_hart_in_name(const struct reader *reader, const char *stem, unsigned base);

// Makes an instruction of an event that has only its text so far.
static inline void riscv_set_instruction(struct event *event, const struct reader *reader,
                                         uint64_t pc, uint64_t opcode)
{
    bool is_compressed = riscv_is_compressed((uint32_t)opcode);
    event->kind = EVENT_INSTRUCTION;
    event->size = 4 - 2 * is_compressed;
    event->flags = HAS_PC | HAS_OPCODE;
    event->opcode = (uint32_t)opcode & UINT32_MAX >> 16 * is_compressed;
    event->pc = low_bytes(pc, riscv_register_size(reader));
}

// Room for all the events that a line can give, so that its instruction stays where it is while its
// effects are added. No effect takes fewer than four characters, but for a few that are implied.
static inline bool riscv_make_room(struct batch *batch, struct text line)
{
    bool has_room = array_reserve(&batch->events, 16 + line.length / 4);
    batch->out_of_memory |= !has_room;
    return has_room;
}

// The trap that an instruction took, or that came before it and has no PC.
static inline void riscv_add_trap(struct batch *batch, const struct event *owner, bool is_before)
{
    struct event *trap = batch_add_effect(batch, owner, EVENT_TRAP);
    if (is_before) {
        trap->flags = (trap->flags & ~HAS_PC) | IS_INTERRUPT;
        trap->pc = 0;
    }
}

// Simulators print DASM(word) for spike-dasm to replace.
static inline bool riscv_is_assembly(struct text text)
{
    return text.length > 0 && !starts_in_any_case(text, "DASM(");
}

// A span that only shows that the line has assembly, for views without CONTENT_ASSEMBLY. `rest`
// starts with the assembly.
static inline struct span riscv_rough_assembly(struct text line, struct text rest)
{
    const size_t ample = 64;
    return span_of(line, (struct text){rest.start, rest.length < ample ? rest.length : ample});
}

// A line that the format explains, but that is not an instruction.
static inline void riscv_add_remark(const struct reader *reader, struct batch *batch,
                                    struct text line)
{
    if (reader->needs & CONTENT_TEXT)
        batch_add_text(batch, line);
}

// Whether the view needs any of the effects that an instruction can have.
static inline bool riscv_needs_effects(const struct reader *reader, uint32_t opcode)
{
    return reader->needs & (CONTENT_REGISTERS | CONTENT_MEMORY) ||
           (reader->needs & CONTENT_STACK_POINTER && riscv_may_write_sp(opcode));
}

static inline bool riscv_needs_register(const struct reader *reader, unsigned id)
{
    return id == RISCV_SP ? reader->needs & (CONTENT_REGISTERS | CONTENT_STACK_POINTER)
                          : id != RISCV_ZERO && reader->needs & CONTENT_REGISTERS;
}

// register_named, quicker for the commonest names: "x5", "x10" and "a0".
static inline bool riscv_register_named(struct text name, uint32_t *id)
{
    if (name.length - 2 < 2 && name.start[0] == 'x' && is_digit(name.start[1]) &&
        is_digit(name.start[name.length - 1])) {
        *id =
            (name.length == 3 ? 10 * (name.start[1] - '0') : 0) + name.start[name.length - 1] - '0';
        return *id < 32;
    }
    if (name.length == 2 && name.start[0] == 'a' && (uint8_t)(name.start[1] - '0') < 8) {
        *id = 10 + name.start[1] - '0';
        return true;
    }
    return register_named(ISA_RISCV32, name, id);
}

// A register as a trace shows it. `size` is needed only outside the integer and control banks.
struct riscv_register {
    uint16_t id;
    uint8_t size;
    struct optional_value contents;
};

// The slow half of riscv_set_value.
void riscv_set_undefined(struct batch *batch, struct event *effect, struct optional_value shown);

// Cuts the value to the effect's size.
static inline void riscv_set_value(struct batch *batch, struct event *effect,
                                   struct optional_value shown)
{
    if (shown.is_known) {
        effect->flags |= HAS_VALUE | (shown.is_inexact ? IS_INEXACT : 0);
        effect->value = low_bytes(shown.value, effect->size);
    } else if (optional_is_undefined(shown)) {
        riscv_set_undefined(batch, effect, shown);
    }
}

// For a value that fills a pair of registers. `effect` may be NULL.
void riscv_set_pair(const struct reader *reader, struct batch *batch, struct event *effect,
                    uint64_t low, uint64_t high);

// Each adds an effect of `owner` if the view needs it, and returns it or NULL.

static inline struct event *riscv_add_register(const struct reader *reader, struct batch *batch,
                                               const struct event *owner, enum event_kind kind,
                                               struct riscv_register shown)
{
    if (!riscv_needs_register(reader, shown.id))
        return NULL;
    struct event *event = batch_add_effect(batch, owner, kind);
    bool is_integer = shown.id < REGISTER_FLOAT || shown.id >= REGISTER_CONTROL;
    event->register_id = shown.id;
    event->size = is_integer ? riscv_register_size(reader) : shown.size;
    riscv_set_value(batch, event, shown.contents);
    return event;
}

static inline struct event *riscv_add_access(const struct reader *reader, struct batch *batch,
                                             const struct event *owner, enum event_kind kind,
                                             unsigned size, struct optional_value address,
                                             struct optional_value data)
{
    if (!(reader->needs & CONTENT_MEMORY))
        return NULL;
    struct event *event = batch_add_effect(batch, owner, kind);
    event->size = (uint8_t)size;
    if (address.is_known) {
        event->flags |= HAS_ADDRESS;
        event->address = low_bytes(address.value, riscv_register_size(reader));
    } else if (optional_is_undefined(address)) {
        event->has_undefined_address = true;
    }
    riscv_set_value(batch, event, data);
    return event;
}
