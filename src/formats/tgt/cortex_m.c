#include "formats/tgt/cortex_m.h"

#include "base/array.h"

#include <stdlib.h>

enum {
    CACHED_WORDS = 1 << 17,
    REGION_STEP = 40503,
    WORD = 4,
    FRAME_SIZE = 32,
    FLOAT_FRAME_SIZE = 104,

    // In the frame.
    STATUS_SLOT = 7,
    STATUS_WAS_ALIGNED = 1 << 9, // by a further word

    // Bits of CONTROL, and of EXC_RETURN.
    UNPRIVILEGED = 1 << 0,
    SELECTS_PSP = 1 << 1,
    FLOAT_CONTEXT = 1 << 2,
    RETURNS_TO_PSP = 1 << 2,
    RETURNS_TO_THREAD = 1 << 3,
    RETURNS_WITHOUT_FLOATS = 1 << 4,
};

#define EXC_RETURN 0xffffffe1U

static const uint8_t stacked[] = {0, 1, 2, 3, 12, THUMB_LR};

struct cached_word {
    uint32_t address, value, generation; // that is never 0
};

bool cortex_m_reset(struct cortex_m *core)
{
    *core = (struct cortex_m){.words = core->words, .generation = core->generation + 1};
    return core->words || (core->words = calloc(CACHED_WORDS, sizeof *core->words));
}

static struct cached_word *word_at(const struct cortex_m *core, uint64_t address)
{
    // Memories begin at round addresses, so the high bits keep their first words apart.
    return &core->words[(address / WORD + (address >> 24) * REGION_STEP) % CACHED_WORDS];
}

static void write_word(struct cortex_m *core, uint64_t address, bool is_known, uint64_t value)
{
    *word_at(core, address) =
        (struct cached_word){(uint32_t)address, (uint32_t)value, is_known ? core->generation : 0};
}

static bool read_word(const struct cortex_m *core, uint64_t address, uint32_t *value)
{
    const struct cached_word *word = word_at(core, address);
    *value = word->value;
    return word->address == address && word->generation == core->generation;
}

void cortex_m_note_memory(struct cortex_m *core, uint64_t address, unsigned size,
                          const uint64_t *value)
{
    for (uint64_t word = address / WORD * WORD; word < address + size; word += WORD)
        write_word(core, word, value && address % WORD == 0, value ? *value : 0);
}

static void copy_register(struct known_registers *registers, unsigned to, unsigned from)
{
    registers_set(registers, to, registers_know(registers, from), registers->values[from]);
}

// Sets MSP or PSP, whichever is in use, and CONTROL. Between two such calls they are out of date.
static void update_special(const struct cortex_m *core, struct known_registers *registers)
{
    copy_register(registers, core->is_on_psp ? CORTEX_M_PSP : CORTEX_M_MSP, THUMB_SP);
    registers_set(registers, CORTEX_M_CONTROL, true,
                  (core->is_unprivileged ? UNPRIVILEGED : 0) | (core->is_on_psp ? SELECTS_PSP : 0) |
                      (core->has_float_context ? FLOAT_CONTEXT : 0));
    if (core->is_lost)
        registers->known &= register_bit(SPECIAL_REGISTERS) - 1;
}

static uint64_t select_stack(struct cortex_m *core, bool is_on_psp,
                             struct known_registers *registers)
{
    core->is_on_psp = is_on_psp;
    copy_register(registers, THUMB_SP, is_on_psp ? CORTEX_M_PSP : CORTEX_M_MSP);
    return register_bit(THUMB_SP);
}

static uint64_t lose_track(struct cortex_m *core, struct known_registers *registers)
{
    core->is_lost = true;
    registers->known = 0;
    return UINT64_MAX;
}

// Unprivileged code reads a stack pointer as 0, and its writes are ignored.
static uint64_t apply_special(struct cortex_m *core, const struct computation *computation,
                              bool is_doubtful, struct known_registers *registers)
{
    unsigned result = computation->assignments[0].result;
    bool is_barred = core->is_unprivileged && !core->is_in_handler;
    if (is_barred && result >= SPECIAL_REGISTERS)
        return 0;
    update_special(core, registers);
    uint64_t changed = computation_apply(computation, WORD, registers);
    if (is_doubtful || (is_barred && computation->assignments[0].left != CORTEX_M_CONTROL))
        registers->known &= ~changed;
    if (result < SPECIAL_REGISTERS)
        return changed;
    if (core->is_lost || !registers_know(registers, CORTEX_M_CONTROL))
        return lose_track(core, registers);
    uint64_t control = registers->values[CORTEX_M_CONTROL];
    bool is_on_psp = !core->is_in_handler && (control & SELECTS_PSP);
    core->is_unprivileged = control & UNPRIVILEGED;
    core->has_float_context = control & FLOAT_CONTEXT;
    if (is_on_psp == core->is_on_psp && result != (is_on_psp ? CORTEX_M_PSP : CORTEX_M_MSP))
        return 0;
    return select_stack(core, is_on_psp, registers);
}

uint64_t cortex_m_apply(struct cortex_m *core, const struct computation *computation,
                        bool is_doubtful, struct known_registers *registers)
{
    if (computation->uses_special && computation->assignment_count > 0)
        return apply_special(core, computation, is_doubtful, registers);
    if (computation->spoiled == UINT64_MAX ||
        (computation->uses_floats && is_doubtful && !core->has_float_context))
        return lose_track(core, registers);
    core->has_float_context |= computation->uses_floats;
    uint64_t changed = computation_apply(computation, WORD, registers);
    registers->known &= is_doubtful ? ~changed : UINT64_MAX;
    return changed;
}

// xPSR has the four bits that say how long an IT block goes on in two pieces.
static uint32_t status_of_guards(unsigned guards)
{
    uint32_t mask = guards ? 1U << (4 - guards) : 0;
    return (mask & 3) << 25 | (mask >> 2) << 10;
}

static uint8_t guards_of_status(uint32_t status)
{
    uint32_t mask = (status >> 25 & 3) | (status >> 10 & 3) << 2;
    return mask ? (uint8_t)(4 - __builtin_ctz(mask)) : 0;
}

uint64_t cortex_m_jump(struct cortex_m *core, struct known_registers *registers)
{
    uint64_t target = registers->values[THUMB_PC], changed = 0;
    if (!registers_know(registers, THUMB_PC))
        return core->is_in_handler || core->is_lost ? lose_track(core, registers) : 0;
    if (target >> 24 != EXC_RETURN >> 24 || !(core->is_in_handler || core->is_lost))
        return 0;
    core->is_lost = core->is_on_psp = false; // a handler is on the main stack
    update_special(core, registers);
    core->is_in_handler = !(target & RETURNS_TO_THREAD);
    core->has_float_context = !(target & RETURNS_WITHOUT_FLOATS);
    changed |= select_stack(core, target & RETURNS_TO_PSP, registers);
    uint64_t frame = registers->values[THUMB_SP];
    bool has_frame = registers_know(registers, THUMB_SP);
    uint32_t word;
    for (size_t i = 0; i < COUNT_OF(stacked); i++) {
        bool is_known = read_word(core, frame + WORD * i, &word) && has_frame;
        registers_set(registers, stacked[i], is_known, word);
        changed |= register_bit(stacked[i]);
    }
    has_frame &= read_word(core, frame + (uint64_t)WORD * STATUS_SLOT, &word);
    core->guards = has_frame ? guards_of_status(word) : 4;
    frame += core->has_float_context ? FLOAT_FRAME_SIZE : FRAME_SIZE;
    registers_set(registers, THUMB_SP, has_frame,
                  (uint32_t)(frame | (word & STATUS_WAS_ALIGNED ? WORD : 0)));
    return changed;
}

static void push_frame(struct cortex_m *core, struct known_registers *registers)
{
    uint64_t sp = registers->values[THUMB_SP];
    unsigned size = core->has_float_context ? FLOAT_FRAME_SIZE : FRAME_SIZE;
    uint32_t frame = (uint32_t)(sp - size) & ~7U;
    cortex_m_note_memory(core, frame, size, NULL);
    for (size_t i = 0; i < COUNT_OF(stacked); i++)
        write_word(core, frame + WORD * i, registers_know(registers, stacked[i]),
                   registers->values[stacked[i]]);
    write_word(core, frame + (uint64_t)WORD * STATUS_SLOT, true,
               (sp & WORD ? STATUS_WAS_ALIGNED : 0) | status_of_guards(core->guards));
    registers->values[THUMB_SP] = frame;
}

uint64_t cortex_m_enter_handler(struct cortex_m *core, struct known_registers *registers)
{
    bool is_known = !core->is_lost;
    if (is_known && registers_know(registers, THUMB_SP))
        push_frame(core, registers);
    else
        core->generation++; // the frame may lie anywhere
    update_special(core, registers);
    uint64_t link = EXC_RETURN | (core->is_on_psp ? RETURNS_TO_PSP : 0) |
                    (core->is_in_handler ? 0 : RETURNS_TO_THREAD) |
                    (core->has_float_context ? 0 : RETURNS_WITHOUT_FLOATS);
    uint64_t changed = select_stack(core, false, registers);
    // The architecture leaves the saved registers undefined, and after a tail chain they differ.
    for (size_t i = 0; i < COUNT_OF(stacked); i++)
        changed |= register_bit(stacked[i]);
    registers->known &= ~changed | register_bit(THUMB_SP);
    registers_set(registers, THUMB_LR, is_known, link);
    core->is_in_handler = true;
    core->is_lost = core->has_float_context = false;
    core->guards = 0;
    return changed;
}
