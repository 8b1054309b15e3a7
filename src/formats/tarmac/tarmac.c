// Arm's Tarmac traces: from records to events.
#include "formats/streams.h"
#include "formats/tarmac/records.h"
#include "isa/registers.h"
#include "trace/effects.h"

#include <stdlib.h>

enum {
    ARM_R8 = REGISTER_INTEGER + 8,
    FIQ_REGISTERS = 5, // r8 to r12
    ARM_LR = REGISTER_INTEGER + 14,
    ARM_CONTROL = REGISTER_CONTROL + 2,
    CONTROL_PROCESS_STACK = 2,
    STAMPED = HAS_TIME | HAS_CYCLE,
};

// Views know one stack pointer and one link register: those in use. The other banks are kept here.
struct banked {
    uint64_t values[2][BANK_COUNT]; // the second row is the non-secure one
    bool is_known[2][BANK_COUNT];
};

struct cpu {
    uint32_t hart;
    bool has_run;
    bool has_pc; // the effects that follow are those of the instruction at `pc`
    uint64_t pc;
    bool loads_pair; // which gem5 logs as a store
    uint8_t bank;    // unknown from a trap until the next instruction
    bool selects_process_stack;
    bool is_in_fiq;
    struct banked sp, lr, high[FIQ_REGISTERS];
};

struct state {
    struct tarmac_dialect dialect;
    struct streams streams;
    ARRAY(struct cpu) cpus; // the first also has the lines before any name
    size_t current;
    struct event clock;
    uint8_t window_kind; // EVENT_TEXT until there is one
};

struct survey {
    size_t instructions, others, registers, events, cycles, times, units, states;
    enum isa isa;
    struct time_scale time_scale;
};

static struct survey survey(const struct line_index *head)
{
    struct survey found = {0};
    for (size_t i = 0; i < head->ends.count; i++) {
        struct tarmac_line line;
        struct text text = line_index_get(head, i), mode = {0};
        char letter;
        tarmac_split_line(head, text, &line);
        if (tarmac_is_instruction(&line) &&
            tarmac_parse_instruction(&line, false, &(struct event){0}, &mode, &letter)) {
            found.instructions++;
            found.units += tarmac_is_unit(line.unit);
            found.states += letter != 0;
            found.isa = letter == 'O' || found.isa == ISA_AARCH64 ? ISA_AARCH64 : ISA_ARM;
            found.cycles += tarmac_unit_is_cycles(line.unit);
            found.times += line.time.length > 0 && !tarmac_unit_is_cycles(line.unit);
            if (!tarmac_unit_is_cycles(line.unit))
                time_scale_widen(&found.time_scale, line.time, line.unit);
            continue;
        }
        bool is_event = text_is(line.type, "E") || text_is(line.type, "ES");
        found.events += is_event;
        found.registers += text_is(line.type, "R");
        found.others += (line.unit.length > 1 && (is_event || text_is(line.type, "R"))) ||
                        text_starts_with(text, "Tarmac Text Rev");
    }
    return found;
}

// Hundreds of registers can come first; they must not end the search for an instruction.
static size_t detect(const struct line_index *head)
{
    struct survey found = survey(head);
    return found.instructions + (found.others > 0);
}

static bool open_trace(struct reader *reader, const struct line_index *head, struct error *error)
{
    struct survey found = survey(head);
    reader->time_scale = found.time_scale;
    if (found.cycles == 0)
        reader->supplies &= ~CONTENT_CYCLES;
    if (found.times == 0)
        reader->supplies &= ~CONTENT_TIME;
    if (found.registers == 0)
        reader->supplies &= ~(CONTENT_REGISTERS | CONTENT_STACK_POINTER);
    if (found.events == 0)
        reader->supplies &= ~CONTENT_TRAPS;
    if (reader->isa == ISA_UNKNOWN)
        reader->isa = found.isa ? found.isa : ISA_ARM;
    struct state *state = reader->state = calloc(1, sizeof *state);
    if (!state || !array_push(&state->cpus, (struct cpu){0}))
        return error_no_memory(error);
    state->dialect = (struct tarmac_dialect){.has_units = 2 * found.units > found.instructions,
                                             .has_states = 2 * found.states > found.instructions};
    return true;
}

static void close_trace(struct reader *reader)
{
    struct state *state = reader->state;
    if (!state)
        return;
    streams_free(&state->streams);
    free(state->cpus.items);
    free(state);
}

static bool switch_cpu(const struct reader *reader, struct text name, struct error *error)
{
    struct state *state = reader->state;
    if (!streams_find(&state->streams, reader, name, name, &state->current, error))
        return false;
    if (state->current == state->cpus.count && !array_push(&state->cpus, (struct cpu){0}))
        return error_no_memory(error);
    state->cpus.items[state->current].hart = state->streams.harts.items[state->current];
    return true;
}

// Hypervisor mode shares the link register of user mode, and Cortex-M has only one.
static uint8_t bank_for(uint32_t id, uint8_t bank)
{
    if (id != ARM_LR)
        return bank;
    return bank == BANK_HYPERVISOR ? BANK_USER : (bank & ~SECURITY) > BANK_MONITOR ? 0 : bank;
}

// All modes but FIQ share r8 to r12.
static uint8_t high_bank(bool is_fiq)
{
    return is_fiq ? BANK_FIQ : BANK_USER;
}

static void show_bank(const struct reader *reader, struct batch *batch,
                      const struct event *instruction, const struct banked *banked, uint32_t id,
                      uint8_t bank)
{
    bank = bank_for(id, bank);
    size_t row = (bank & NON_SECURE) != 0, column = bank & ~SECURITY;
    if (!bank || !banked->is_known[row][column])
        return;
    struct event *shown = batch_add_effect(batch, instruction, EVENT_REGISTER_VALUE);
    shown->flags |= HAS_VALUE;
    shown->size = (uint8_t)isa_word_size(reader->isa);
    shown->register_id = id;
    shown->value = banked->values[row][column];
}

static void complete_instruction(const struct reader *reader, struct batch *batch, struct cpu *cpu,
                                 struct event *event)
{
    const struct mode *mode = &tarmac_modes[event->scratch_mark & ~SECURITY];
    uint8_t bank =
        mode->may_use_process_stack && cpu->selects_process_stack ? BANK_PROCESS : mode->bank;
    bank |= event->scratch_mark & SECURITY;
    event->privilege = mode->level;
    cpu->has_run = cpu->has_pc = true;
    cpu->pc = event->pc;
    cpu->loads_pair = reader->needs & CONTENT_MEMORY &&
                      text_starts_with(event_span(event, event->assembly), "LDP");
    if (bank == cpu->bank)
        return;
    cpu->bank = bank;
    struct event owner = *event;
    show_bank(reader, batch, &owner, &cpu->sp, register_stack_pointer(reader->isa), bank);
    show_bank(reader, batch, &owner, &cpu->lr, ARM_LR, bank);
    if (!bank || (bank == BANK_FIQ) == cpu->is_in_fiq)
        return;
    cpu->is_in_fiq = bank == BANK_FIQ;
    for (uint32_t i = 0; i < FIQ_REGISTERS; i++)
        show_bank(reader, batch, &owner, &cpu->high[i], ARM_R8 + i, high_bank(cpu->is_in_fiq));
}

// Remembers the write, and tells whether it is to the register in use.
static bool write_bank(struct banked *banked, const struct event *write, uint8_t named,
                       uint8_t in_use)
{
    uint8_t bank = named ? named : in_use;
    if (!(bank & SECURITY))
        bank |= in_use & SECURITY;
    if (!named && !in_use) {
        *banked = (struct banked){0};
        return true;
    }
    size_t row = (bank & NON_SECURE) != 0, column = bank & ~SECURITY;
    banked->values[row][column] = write->value;
    banked->is_known[row][column] = write->flags & HAS_VALUE;
    return !in_use || bank == in_use || (!(in_use & SECURITY) && column == in_use);
}

static bool is_visible(const struct reader *reader, struct cpu *cpu, struct event *write)
{
    uint8_t named = (uint8_t)write->address;
    uint32_t id = write->register_id;
    write->address = 0;
    if (id == register_stack_pointer(reader->isa))
        return write_bank(&cpu->sp, write, named, cpu->bank);
    if (reader->isa == ISA_ARM && id == ARM_CONTROL)
        cpu->selects_process_stack = write->value & CONTROL_PROCESS_STACK;
    // The initial state has hundreds of registers that we do not know.
    if (!(reader->needs & CONTENT_REGISTERS) ||
        (!cpu->has_run && !(write->flags & (HAS_VALUE | HAS_DIGITS))))
        return false;
    if (reader->isa == ISA_ARM && id == ARM_LR)
        return write_bank(&cpu->lr, write, bank_for(id, named), bank_for(id, cpu->bank));
    if (reader->isa == ISA_ARM && id - ARM_R8 < FIQ_REGISTERS)
        return write_bank(&cpu->high[id - ARM_R8], write, named ? high_bank(named == BANK_FIQ) : 0,
                          high_bank(cpu->is_in_fiq));
    return true;
}

static void complete_effect(const struct state *state, const struct cpu *cpu, struct event *event)
{
    if (event->kind == TARMAC_ACCESS)
        event->kind = state->window_kind;
    else if (event->kind == EVENT_REGISTER_WRITE && !cpu->has_run)
        event->kind = EVENT_REGISTER_VALUE;
    else if (event->kind == EVENT_STORE && cpu->has_pc && cpu->loads_pair)
        event->kind = EVENT_LOAD;
    if (cpu->has_pc) {
        event->flags |= HAS_PC;
        event->pc = cpu->pc;
    }
}

static void add_event(const struct reader *reader, struct batch *batch, struct event *record)
{
    struct state *state = reader->state;
    struct cpu *cpu = &state->cpus.items[state->current];
    if ((record->kind == EVENT_REGISTER_WRITE && !is_visible(reader, cpu, record)) ||
        (record->kind == TARMAC_ACCESS && state->window_kind == EVENT_TEXT))
        return;
    struct event *event = batch_add(batch, *record);
    event->hart = cpu->hart;
    if (event->kind == EVENT_TEXT) {
        // The effects that follow may be those of an instruction that was lost.
        cpu->has_pc &= !(event->flags & IS_DAMAGED);
        return;
    }
    if (!(event->flags & STAMPED)) {
        event->flags |= state->clock.flags;
        event->time = state->clock.time;
        event->cycle = state->clock.cycle;
    }
    if (event->kind == EVENT_INSTRUCTION) {
        complete_instruction(reader, batch, cpu, event);
    } else if (event->kind == EVENT_TRAP) {
        cpu->has_pc = false;
        cpu->bank = BANK_UNKNOWN;
    } else {
        complete_effect(state, cpu, event);
    }
}

static bool resolve(struct reader *reader, struct batch *batch, struct error *error)
{
    struct state *state = reader->state;
    struct events records = batch_take_events(batch);
    for (struct event *record = records.items; records.count-- > 0; record++) {
        switch (record->kind) {
        case TARMAC_CPU:
            if (!switch_cpu(reader, event_text(record), error))
                return false;
            break;
        case TARMAC_CLOCK:
            state->clock = *record;
            break;
        case TARMAC_WINDOW:
            state->window_kind = record->value ? EVENT_STORE : EVENT_LOAD;
            break;
        default:
            add_event(reader, batch, record);
        }
    }
    return true;
}

const struct format tarmac_format = {
    .name = "tarmac",
    .summary = "Arm's Tarmac, from Fast Models, RTL or gem5",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_TRAPS | CONTENT_TIME | CONTENT_CYCLES |
                CONTENT_OPCODES | CONTENT_ASSEMBLY | CONTENT_REGISTERS | CONTENT_STACK_POINTER |
                CONTENT_MEMORY | CONTENT_TEXT,
    .habits = {.omits_trapping_instructions = true,
               .has_physical_addresses = true,
               .smallest_dump = SMALLEST_DUMP},
    .detect = detect,
    .open = open_trace,
    .close = close_trace,
    .parse = tarmac_parse,
    .resolve = resolve,
};
