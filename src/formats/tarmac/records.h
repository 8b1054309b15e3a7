// What each line of a Tarmac trace says: "[TIME [UNIT]] [CPU] TYPE ...", in all its dialects.
//
// A line may leave out its time and its CPU, an effect does not name its instruction, and which
// bank of a register is in use depends on the mode. So parsing gives records, which travel in a
// batch's events, and resolving completes them.
#pragma once

#include "trace/format.h"

// Parsing also gives ordinary events, in which an instruction's `scratch_mark` holds its mode, and
// a register's `address` its bank. Those without a time have that of the last TARMAC_CLOCK.
enum tarmac_record_kind {
    TARMAC_CPU = EVENT_FIRST_SCRATCH, // text: the name of the CPU of the records that follow
    TARMAC_CLOCK,                     // the time and cycle at the end of the block
    TARMAC_WINDOW,                    // an LD line, or with a value of 1 an ST line, begins
    TARMAC_ACCESS,                    // as a load or a store, whichever the latest window is
};

// The copies of the stack pointer, and in AArch32 of the link register.
enum bank {
    BANK_UNKNOWN, // for a register: whichever is in use
    BANK_USER,
    BANK_FIQ,
    BANK_IRQ,
    BANK_SUPERVISOR,
    BANK_ABORT,
    BANK_UNDEFINED,
    BANK_HYPERVISOR,
    BANK_MONITOR,
    BANK_EL0,
    BANK_EL1,
    BANK_EL2,
    BANK_EL3,
    BANK_MAIN,
    BANK_PROCESS,
    BANK_COUNT,
    // With a bank or a mode, where the trace says so.
    SECURE = 0x20,
    NON_SECURE = 0x40,
    SECURITY = SECURE | NON_SECURE,
};

struct mode {
    const char *name;
    uint8_t bank;
    char level;
    bool may_use_process_stack;
};

// The first is the unknown mode.
extern const struct mode tarmac_modes[];

// The index of a mode such as "EL3h_s" or "svc", with its security.
uint8_t tarmac_mode_named(struct text name);

// The bank of a register such as "r13_svc", "SP_EL1" or "MSP_NS", with its security.
uint8_t tarmac_bank_named(struct text name);

// What most instructions at the head have, and so only a damaged line lacks. The reader's state
// starts with this.
struct tarmac_dialect {
    bool has_units, has_states;
};

// A line, with its fields read up to and including the type.
struct tarmac_line {
    struct text text, time, unit, cpu, type;
    struct fields fields;
};

void tarmac_split_line(const struct line_index *lines, struct text text, struct tarmac_line *line);

// "ES" also introduces exceptions, which have no bracket.
static inline bool tarmac_is_instruction(const struct tarmac_line *line)
{
    struct fields fields = line->fields;
    return text_is(line->type, "IT") || text_is(line->type, "IS") || text_is(line->type, "IF") ||
           (text_is(line->type, "ES") && text_starts_with(fields_next(&fields), "("));
}

// Fills in the event, but for its time and mode. False if the line is damaged. `state` gets the
// instruction set's letter, or 0.
bool tarmac_parse_instruction(struct tarmac_line *line, bool is_cut, struct event *event,
                              struct text *mode, char *state);

static inline bool tarmac_unit_is_cycles(struct text unit)
{
    if (unit.length != 3)
        return false;
    uint64_t lower = digits_load(unit.start, 3) | EVERY_BYTE(0x20);
    return lower == digits_load("clk     ", 3) || lower == digits_load("cyc     ", 3);
}

static inline bool tarmac_is_unit(struct text word)
{
    if (word.length == 2)
        return word.start[1] == 's' && strchr("cfpnum", word.start[0]);
    return tarmac_unit_is_cycles(word) || text_is(word, "tic");
}

void tarmac_parse(const struct reader *reader, struct batch *batch);

// Each adds the records of one type of line, with the time of `stamp`. False if it is damaged.
bool tarmac_parse_register(const struct reader *reader, struct batch *batch,
                           struct tarmac_line *line, const struct event *stamp);
bool tarmac_parse_access(const struct reader *reader, struct batch *batch, struct tarmac_line *line,
                         const struct event *stamp);
bool tarmac_parse_window(const struct reader *reader, struct batch *batch, struct text address,
                         struct fields *fields, const struct event *stamp);
