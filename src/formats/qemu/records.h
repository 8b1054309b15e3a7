// What each line of a QEMU log says, before it is known what ran.
//
// A log tells of translated blocks: `in_asm` lists a block's instructions once, `exec` names the
// block each time it is entered, and later lines may take some or all of it back. So parsing gives
// records, which travel in a batch's events, and resolving turns those into real events.
#pragma once

#include "trace/format.h"

// The fields of an event that each kind uses. A line's first record has the line as its text. A
// line that says nothing about the run is an EVENT_TEXT.
enum qemu_record_kind {
    RECORD_ENTRY = EVENT_FIRST_SCRATCH, // hart, pc, IS_THUMB; address: the block's on the host;
                                        // value: its cflags
    RECORD_LINK,                        // two blocks were chained
    RECORD_STOPPED,                     // address: the block that did not run after all
    RECORD_REWOUND,                     // pc: where its block was given up, or where that began
    RECORD_LISTING,                     // a listing begins
    RECORD_LISTED,                      // a line of it
    RECORD_TRAP,                        // as an EVENT_TRAP; size: enum trap_dialect
    RECORD_TRAP_DETAIL,                 // more on the latest trap; size: enum trap_detail
    RECORD_RESET,                       // hart, or CPU_UNNAMED
    RECORD_TRIPLE_FAULT,                // the machine is about to be reset
    RECORD_START_CODE,                  // address: where the program was loaded
    RECORD_SYSTEM_CALL,                 // a line of `strace`, or the result of one
    RECORD_ASIDE,                       // the next register dump belongs to no block
    RECORD_DUMP,                        // a register dump begins
    RECORD_DUMP_PC,                     // pc
    RECORD_DUMP_HART,                   // hart
    RECORD_DUMP_VALUE, // register_id, size, value if HAS_VALUE, and text if HAS_DIGITS
    RECORD_DUMP_REST,  // the next digits of the register before, which fills several lines
};

enum {
    // The record was written into the middle of a line, and its text is only that part.
    RECORD_IS_EMBEDDED = IS_LATE
};

// The hart of a record that names none.
#define CPU_UNNAMED UINT32_MAX

// Compile flags, which QEMU prints from 6.1 on; an entry without them lacks HAS_VALUE.
enum {
    CFLAGS_LIMIT = 0x1ff, // on the block's instructions; 0 for none
    CFLAGS_NO_CHAIN = 0x200,
};

// A phrase, whatever blanks stand between its words and after them.
bool qemu_take_phrase(struct text *text, const char *phrase);

// A "Trace" line of a padded block.
bool qemu_parse_entry(struct text line, struct event *record);

// The function that the line of a RECORD_ENTRY names; may be empty.
struct text qemu_entry_symbol(struct text line);

// Any line but an entry or a dump, without blanks around it. `is_cut`: it may have lost its end.
bool qemu_parse_rare(struct text line, bool is_cut, struct event *record);

// Whether a register dump follows that is not that of a block: after a reset, and on x86 after a
// trap and around system management mode.
bool qemu_announces_dump(const struct event *record);

// The instruction set whose register dump begins with this line, or ISA_UNKNOWN.
enum isa qemu_dump_isa(struct text line);

void qemu_parse(const struct reader *reader, struct batch *batch);

// Adds the records of a line of a register dump; false if it is none.
bool qemu_parse_dump(const struct reader *reader, struct batch *batch, struct text line);
