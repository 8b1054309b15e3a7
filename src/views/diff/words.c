// The words for values and for what was not compared, which the text and the JSON share.
#include "views/diff/diff.h"

#include <inttypes.h>
#include <stdio.h>

const struct unchecked_words unchecked_words[UNCHECKED_COUNT] = {
    [UNCHECKED_OPCODE] = {"opcode", "opcode that a trace lacks, or has in another form",
                          "opcodes that a trace lacks, or has in another form"},
    [UNCHECKED_PRIVILEGE] = {"privilege", "privilege level that a trace lacks",
                             "privilege levels that a trace lacks"},
    [UNCHECKED_CONDITION] = {"condition", "failed condition that only one trace marks",
                             "failed conditions that only one trace marks"},
    [UNCHECKED_TIMING] = {"timing", "instruction's timing", "instructions' timing"},
    [UNCHECKED_REGISTER] = {"register", "register write that a trace lacks, or has no value for",
                            "register writes that a trace lacks, or has no value for"},
    [UNCHECKED_CONTROL_REGISTER] = {"control_register",
                                    "write to control registers and flags that a trace lacks",
                                    "writes to control registers and flags that a trace lacks"},
    [UNCHECKED_OPERAND] = {"operand", "operand or dumped register with nothing to compare with",
                           "operands or dumped registers with nothing to compare with"},
    [UNCHECKED_LOAD] = {"load", "load that only one trace has", "loads that only one trace has"},
    [UNCHECKED_STORE] = {"store", "store that only one trace has",
                         "stores that only one trace has"},
    [UNCHECKED_ADDRESS] = {"address", "memory address that a trace lacks",
                           "memory addresses that a trace lacks"},
    [UNCHECKED_PHYSICAL_ADDRESS] = {"physical_address", "access's physical address",
                                    "accesses' physical addresses"},
    [UNCHECKED_PAGE] = {"page", "PC outside the ELF files that agrees only within its page",
                        "PCs outside the ELF files that agree only within their page"},
    [UNCHECKED_SIZE] = {"size", "access size that a trace lacks",
                        "access sizes that a trace lacks"},
    [UNCHECKED_DATA] = {"data", "memory value that a trace lacks",
                        "memory values that a trace lacks"},
    [UNCHECKED_TRAP] = {"trap", "trap that only one trace has", "traps that only one trace has"},
    [UNCHECKED_TRAP_DETAIL] = {"trap_detail", "cause, place or address of traps that a trace lacks",
                               "causes, places or addresses of traps that a trace lacks"},
    [UNCHECKED_INFERRED] = {"inferred",
                            "effect that a trace does not state, which agrees as worked out",
                            "effects that a trace does not state, which agree as worked out"},
    [UNCHECKED_UNDEFINED] = {"undefined",
                             "value with X or Z digits in both traces, or of an unset register",
                             "values with X or Z digits in both traces, or of an unset register"},
    [UNCHECKED_UPPER_BYTES] = {"upper_bytes", "part of wide values that a trace lacks",
                               "parts of wide values that a trace lacks"},
    [UNCHECKED_LATE_RESULT] = {"late_result", "late result whose instruction was not found",
                               "late results whose instruction was not found"},
    [UNCHECKED_INITIAL_STATE] = {"initial_state", "effect before the first instruction",
                                 "effects before the first instruction"},
    [UNCHECKED_NO_REGISTERS] = {"no_registers", "instruction's registers, which neither trace has",
                                "instructions' registers, which neither trace has"},
    [UNCHECKED_NO_MEMORY] = {"no_memory", "instruction's accesses, which neither trace has",
                             "instructions' accesses, which neither trace has"},
    [UNCHECKED_VALUES] = {"values", "instruction's values: only PCs were compared",
                          "instructions' values: only PCs were compared"},
    [UNCHECKED_DERIVED] = {"derived", "result derived from counters or from waiting",
                           "results derived from counters or from waiting"},
    [UNCHECKED_ORDER] = {"order", "instruction's place, which was taken from the other run",
                         "instructions' place, which was taken from the other run"},
    [UNCHECKED_BOOT_CODE] = {"boot_code", "instruction of boot code", "instructions of boot code"},
    [UNCHECKED_EXIT_CODE] = {"exit_code", "instruction of exit code that only one trace has",
                             "instructions of exit code that only one trace has"},
    [UNCHECKED_IDLE_LOOP] = {"idle_loop", "further round of a jump to itself",
                             "further rounds of a jump to itself"},
    [UNCHECKED_TRAPPING] = {"trapping_instruction", "trapping instruction that one trace omits",
                            "trapping instructions that one trace omits"},
    [UNCHECKED_REPEAT] = {"repeat", "repeat of a string instruction",
                          "repeats of a string instruction"},
    [UNCHECKED_IN_GAP] = {"in_gap", "instruction that the other trace lost in a gap",
                          "instructions that the other trace lost in a gap"},
    [UNCHECKED_RESYNC] = {"resync", "instruction of handlers and wait loops",
                          "instructions of handlers and wait loops"},
    [UNCHECKED_APART] = {"apart", "instruction between a different PC and where the runs met again",
                         "instructions between a different PC and where the runs met again"},
    [UNCHECKED_GAP] = {"gap", "gap in a trace", "gaps in a trace"},
    [UNCHECKED_SKIPPED_LINE] = {"skipped_line", "line outside the trace's format",
                                "lines outside the trace's format"},
    [UNCHECKED_CUT_END] = {"cut_end", "trace that ends inside a record",
                           "traces that end inside a record"},
};

static const char *hex_word(const char *prefix, uint64_t number, char room[MISMATCH_ROOM])
{
    snprintf(room, MISMATCH_ROOM, "%s0x%" PRIx64, prefix, number);
    return room;
}

const char *effect_value_word(const struct diff_event *effect, char room[MISMATCH_ROOM])
{
    if (!(effect->flags & HAS_VALUE))
        return "unknown";
    if (effect->kind == EVENT_TRAP || !(effect->flags & HAS_DIGIT_MASKS))
        return hex_word("", effect->value, room);
    char *at = stpcpy(room, "0x");
    for (unsigned i = 2 * effect->size; i-- > 0;) {
        size_t digit = effect->x_digits >> i & 1           ? 16
                       : effect->z_digits >> i & 1         ? 17
                       : effect->unwritten_digits >> i & 1 ? 18
                                                           : effect->value >> 4 * i & 15;
        *at++ = "0123456789abcdefxz-"[digit];
    }
    *at = '\0';
    return room;
}

const char *mismatch_word(const struct mismatch *mismatch, size_t side, char room[MISMATCH_ROOM])
{
    const struct diff_event *item = &mismatch->events[side], *other = &mismatch->events[!side];
    if (item->kind == EVENT_TEXT)
        return NULL;
    switch (mismatch->field) {
    case FIELD_OPCODE:
        return hex_word("", item->opcode, room);
    case FIELD_PRIVILEGE:
        snprintf(room, MISMATCH_ROOM, "%c", (char)item->privilege);
        return room;
    case FIELD_SIZE:
        snprintf(room, MISMATCH_ROOM, "%u", (unsigned)item->size);
        return room;
    case FIELD_ADDRESS:
        return item->flags & HAS_ADDRESS ? hex_word("", item->address, room) : "undefined";
    case FIELD_TRAP_PC:
        return hex_word("", item->pc, room);
    case FIELD_TRAP_ADDRESS:
        return hex_word("", item->fault_address, room);
    case FIELD_TRAP_STATUS:
        return hex_word("", item->status, room);
    default:
        if (item->flags & ~other->flags & IS_INTERRUPT && item->flags & HAS_VALUE)
            return hex_word("interrupt ", item->value, room);
        return effect_value_word(item, room);
    }
}
