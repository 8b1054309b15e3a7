#include "formats/qemu/traps.h"

#include "isa/accesses.h"
#include "isa/instruction.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

enum {
    CORTEX_M_FIRST_IRQ = 16,
    ESR_CLASS_SHIFT = 26,
    MAX_TRAP_TEXT = 512, // enough for all the names of bits
};

const char *const trap_fault_bits[32] = {
    [0] = "IACCVIOL", [1] = "DACCVIOL", [3] = "MUNSTKERR",   [4] = "MSTKERR",
    [5] = "MLSPERR",  [8] = "IBUSERR",  [9] = "PRECISERR",   [11] = "UNSTKERR",
    [12] = "STKERR",  [13] = "LSPERR",  [16] = "UNDEFINSTR", [17] = "INVSTATE",
    [19] = "NOCP",    [20] = "STKOF",   [24] = "UNALIGNED",  [25] = "DIVBYZERO",
};

static const char *const cortex_m_names[CORTEX_M_FIRST_IRQ] = {
    [2] = "NMI",        [3] = "HardFault",   [4] = "MemManage", [5] = "BusFault",
    [6] = "UsageFault", [7] = "SecureFault", [11] = "SVCall",   [12] = "DebugMonitor",
    [14] = "PendSV",    [15] = "SysTick",
};

static const char *const x86_names[] = {
    "divide error",
    "debug",
    "NMI",
    "breakpoint",
    "overflow",
    "bound range exceeded",
    "invalid opcode",
    "device not available",
    "double fault",
    "coprocessor segment overrun",
    "invalid TSS",
    "segment not present",
    "stack fault",
    "general protection",
    "page fault",
    "",
    "x87 error",
    "alignment check",
    "machine check",
    "SIMD error",
    "virtualization",
    "control protection",
};

// What follows from QEMU's number alone.
static const struct arm_traits {
    bool is_interrupt;
    uint8_t culprit;
    uint8_t vector;     // of a 32-bit A-profile processor
    uint8_t status_bit; // in Cortex-M's CFSR; 0 for none
} arm_traits[] = {
    [ARM_UNDEFINED] = {.culprit = CULPRIT_LAST, .vector = 1, .status_bit = 16},
    [ARM_SVC] = {.culprit = CULPRIT_LAST, .vector = 2},
    [ARM_PREFETCH_ABORT] = {.vector = 3},
    [ARM_DATA_ABORT] = {.culprit = CULPRIT_ACCESS, .vector = 4},
    [ARM_IRQ] = {true, .vector = 6},
    [ARM_FIQ] = {true, .vector = 7},
    [ARM_BREAKPOINT] = {.culprit = CULPRIT_LAST, .vector = 3},
    [ARM_HVC] = {.culprit = CULPRIT_LAST, .vector = 2},
    [ARM_SMC] = {.culprit = CULPRIT_LAST, .vector = 2},
    [ARM_VIRTUAL_IRQ] = {true, .vector = 6},
    [ARM_VIRTUAL_FIQ] = {true, .vector = 7},
    [ARM_NO_COPROCESSOR] = {.culprit = CULPRIT_LAST, .status_bit = 19},
    [ARM_INVALID_STATE] = {.culprit = CULPRIT_LAST, .status_bit = 17},
    [ARM_STACK_OVERFLOW] = {.culprit = CULPRIT_STACK, .status_bit = 20},
    [ARM_UNALIGNED] = {.culprit = CULPRIT_ACCESS, .status_bit = 24},
    [ARM_DIVISION_BY_ZERO] = {.culprit = CULPRIT_DIVISION, .status_bit = 25},
    [ARM_VIRTUAL_SERROR] = {true, .vector = 4},
    [ARM_NMI] = {true},
    [ARM_VIRTUAL_IRQ_NMI] = {true},
    [ARM_VIRTUAL_FIQ_NMI] = {true},
};

static struct arm_traits traits_of(const struct trap *trap)
{
    struct arm_traits traits = {0};
    if (trap->arm_exception < COUNT_OF(arm_traits))
        traits = arm_traits[trap->arm_exception];
    if (!traits.is_interrupt && !traits.culprit && trap->arm_exception != ARM_PREFETCH_ABORT)
        traits.culprit = CULPRIT_ANY;
    return traits;
}

// The part of the line between the first `opening` and the next `closing`.
static struct text enclosed(struct text line, const char *opening, char closing)
{
    const char *start = text_find(line, opening);
    struct text part = text_of("");
    line = text_between(start ? start + strlen(opening) : text_end(line), text_end(line));
    text_take_until(&line, closing, &part);
    return text_trim(part);
}

// Only the numbers that Linux has in common on all processors are given.
static void start_signal(struct trap *trap, struct text name)
{
    static const struct {
        const char *name;
        uint8_t number;
    } signals[] = {{"SIGHUP", 1},   {"SIGINT", 2},   {"SIGQUIT", 3}, {"SIGILL", 4},
                   {"SIGTRAP", 5},  {"SIGABRT", 6},  {"SIGFPE", 8},  {"SIGSEGV", 11},
                   {"SIGPIPE", 13}, {"SIGALRM", 14}, {"SIGTERM", 15}};
    struct event *event = &trap->event;
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        if (text_is(name, signals[i].name)) {
            event->flags |= HAS_VALUE;
            event->value = signals[i].number;
        }
    }
    if (event->flags & IS_INTERRUPT)
        return;
    if (text_is(name, "SIGSEGV") || text_is(name, "SIGBUS")) {
        trap->culprit = CULPRIT_ACCESS;
    } else { // the address is the instruction's
        event->flags ^= HAS_ADDRESS | HAS_PC;
        event->pc = event->address;
        event->address = 0;
    }
}

bool trap_start(struct trap *trap, const struct event *record)
{
    *trap = (struct trap){.event = *record, .dialect = record->size};
    struct event *event = &trap->event;
    struct text line = event_text(record), name = text_of("");
    event->kind = EVENT_TRAP;
    event->size = 0;
    switch (trap->dialect) {
    case DIALECT_RISCV:
        name = enclosed(line, "desc=", '\n');
        break;
    case DIALECT_X86:
        if (event->value < COUNT_OF(x86_names))
            name = text_of(x86_names[event->value]);
        break;
    case DIALECT_POWERPC:
    case DIALECT_MIPS:
    case DIALECT_XTENSA:
        name = trap_other_name(record);
        if (name.length == 0)
            return false;
        break;
    case DIALECT_SIGNAL:
        name = enclosed(line, "---", '{');
        start_signal(trap, name);
        break;
    case DIALECT_ARM:
        name = enclosed(line, "[", ']');
        trap->arm_exception = record->value;
        trap->culprit = traits_of(trap).culprit;
        event->flags = traits_of(trap).is_interrupt ? IS_INTERRUPT : 0;
        event->value = 0;
        break;
    }
    memcpy(trap->name, name.start, MIN(name.length, sizeof trap->name - 1));
    return trap->arm_exception != ARM_EXCEPTION_EXIT && trap->arm_exception != ARM_SEMIHOSTING;
}

// AArch64 numbers an exception by its class. For an interrupt, QEMU logs a stale syndrome.
static void take_link(struct trap *trap, uint64_t link)
{
    struct event *event = &trap->event;
    event->pc = link;
    event->flags = (event->flags | HAS_PC) & ~(uint32_t)HAS_VALUE;
    event->value = 0;
    if (event->flags & HAS_STATUS) {
        event->flags |= HAS_VALUE;
        event->value = event->status >> ESR_CLASS_SHIFT;
    }
}

void trap_amend(struct trap *trap, const struct event *detail)
{
    struct event *event = &trap->event;
    struct arm_traits traits = traits_of(trap);
    bool is_a_profile = event->flags & HAS_VALUE && !trap->is_cortex_m;
    if (detail->flags & HAS_ADDRESS) {
        event->flags |= HAS_ADDRESS;
        event->address = detail->address;
    }
    if (detail->flags & HAS_STATUS && !(is_a_profile && traits.is_interrupt)) {
        event->flags |= HAS_STATUS;
        event->status = detail->status | (is_a_profile ? 0 : event->status);
    }
    if (detail->size == DETAIL_LEVELS) {
        event->flags |= HAS_VALUE;
        event->value = traits.vector;
    } else if (detail->size == DETAIL_LINK) {
        take_link(trap, detail->pc);
    } else if (detail->size == DETAIL_EXCEPTION) {
        trap->is_cortex_m = true;
        event->flags |= HAS_VALUE | (traits.status_bit ? HAS_STATUS : 0);
        event->status |= traits.status_bit ? 1U << traits.status_bit : 0;
        event->value = detail->value;
    } else if (detail->size == DETAIL_CAUSE) {
        event->flags |= HAS_VALUE;
        event->value = detail->value;
    } else if (detail->size == DETAIL_HANDLER) {
        trap->has_handler = true;
        trap->handler = detail->pc & ~UINT64_C(1);
    }
}

enum suspicion {
    INNOCENT,
    UNLIKELY, // the stack is in use all the time, and seldom at fault
    LIKELY,
};

// Without a decoder: assembly languages put an address in parentheses.
static enum suspicion suspect_by_text(struct text assembly)
{
    if (text_starts_with(assembly, "lea") || text_starts_with(assembly, "nop"))
        return INNOCENT;
    if (assembly.length == 0 || text_find(assembly, "sp)") || text_starts_with(assembly, "push") ||
        text_starts_with(assembly, "pop") || text_starts_with(assembly, "call") ||
        text_starts_with(assembly, "ret"))
        return UNLIKELY;
    bool is_absolute = text_find(assembly, " 0x") && !text_starts_with(assembly, "j");
    return text_find(assembly, "(") ? LIKELY : is_absolute ? UNLIKELY : INNOCENT;
}

static enum suspicion suspect_access(const struct trap *trap, enum isa isa,
                                     const struct range_instruction *instruction)
{
    const struct isa_accesses *decoder = isa_info(isa)->accesses;
    if (!decoder || !(instruction->flags & HAS_OPCODE))
        return suspect_by_text(instruction->assembly);
    static const uint64_t zeros[ACCESS_REGISTERS];
    struct accesses list = {0};
    decoder->find(&(struct access_query){instruction->pc, instruction->opcode,
                                         instruction->flags & IS_THUMB, zeros, zeros},
                  &list);
    if (list.count == 0)
        return list.is_unknown ? LIKELY : INNOCENT;
    if (list.is_literal && trap->event.flags & HAS_ADDRESS) {
        uint64_t offset = trap->event.address - list.items[0].address;
        return offset < list.count * list.items[0].size ? LIKELY : INNOCENT;
    }
    return list.is_stack || list.is_literal ? UNLIKELY : LIKELY;
}

static enum suspicion suspect(const struct trap *trap, enum isa isa,
                              const struct range_instruction *instruction)
{
    struct text assembly = instruction->assembly;
    switch (trap->culprit) {
    case CULPRIT_ACCESS:
        return suspect_access(trap, isa, instruction);
    case CULPRIT_DIVISION: // Thumb's sdiv and udiv
        return (instruction->opcode & 0x00f0ffd0) == 0x00f0fb90 ? LIKELY : INNOCENT;
    case CULPRIT_STACK:
        return text_find(assembly, "push") || text_find(assembly, "sp") ? LIKELY : INNOCENT;
    default:
        return LIKELY;
    }
}

bool trap_place(struct trap *trap, enum isa isa, const struct instruction_range *range,
                size_t count, size_t *index)
{
    *index = count - 1;
    if (trap->culprit == CULPRIT_NONE || trap->culprit == CULPRIT_LAST || count == 1)
        return trap->culprit != CULPRIT_NONE;
    size_t suspects = 0;
    enum suspicion strongest = INNOCENT;
    for (size_t i = 0; i < count; i++) {
        enum suspicion suspicion = suspect(trap, isa, &range->instructions[i]);
        suspects += suspicion != INNOCENT;
        if (suspicion > strongest) {
            strongest = suspicion;
            *index = i;
        }
    }
    trap->event.flags |= suspects == 1 ? 0 : IS_GUESSED;
    return true;
}

// Such as "HardFault (Data Abort, PRECISERR)". QEMU's own name tells what was escalated.
static struct text describe_cortex_m(const struct trap *trap, char text[MAX_TRAP_TEXT])
{
    const struct event *event = &trap->event;
    uint64_t number = event->value;
    char *end = text;
    if (number >= CORTEX_M_FIRST_IRQ)
        end += sprintf(end, "IRQ %" PRIu64, number - CORTEX_M_FIRST_IRQ);
    else
        end = stpcpy(end, cortex_m_names[number] ? cortex_m_names[number] : "reserved");
    const char *separator = " (";
    bool is_expected = trap->arm_exception == ARM_IRQ ||
                       (trap->arm_exception == ARM_SVC && strcmp(text, "SVCall") == 0);
    if (!is_expected && trap->name[0]) {
        end = stpcpy(stpcpy(end, separator), trap->name);
        separator = ", ";
    }
    for (unsigned bit = 0; bit < COUNT_OF(trap_fault_bits); bit++) {
        const char *name = trap_fault_bits[bit];
        if (event->status >> bit & 1 && name && !strstr(trap->name, name)) {
            end = stpcpy(stpcpy(end, separator), name);
            separator = ", ";
        }
    }
    return text_between(text, stpcpy(end, separator[0] == ',' ? ")" : ""));
}

void trap_add_event(const struct trap *trap, struct batch *batch)
{
    char room[MAX_TRAP_TEXT];
    struct text name = trap->is_cortex_m ? describe_cortex_m(trap, room) : text_of(trap->name);
    event_set_text(batch_add(batch, trap->event), batch_keep_text(batch, name));
}
