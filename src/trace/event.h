// The one event model: what every reader produces and every view consumes.
#pragma once

#include "base/text.h"
#include "isa/isa.h"

enum event_kind {
    EVENT_TEXT, // a line of the input that is not an instruction
    EVENT_INSTRUCTION,
    // Effects follow their instruction, whose PC they repeat.
    EVENT_REGISTER_WRITE,
    EVENT_REGISTER_VALUE, // state that was shown, not written: an operand, or a dump
    EVENT_LOAD,
    EVENT_STORE,
    EVENT_TRAP,    // stands before the handler's first instruction; `pc` is the interrupted one
    EVENT_MAPPING, // an image and where it was loaded, or another change: see mapping.h
    // `pc` is the function. After a trap in a trace without instructions, it is that trap's
    // handler; without HAS_PC, the text then names it.
    EVENT_ENTRY,
    EVENT_EXIT,
    EVENT_SAMPLE,
    // Instructions that ran in a straight line: see range.h. Only for views with CONTENT_RANGES.
    EVENT_RANGE,
    // These two break the flow of one hart, or of all with IS_FOR_ALL_HARTS: the next instruction
    // does not follow from the last. Every view gets them, whatever it needs.
    EVENT_GAP,     // part of the run is missing here, as after an overflow of a trace buffer
    EVENT_RESTART, // the program starts again: a reset, or a second run appended to the file
    // A kernel saves the registers of the task that it has stopped at `address`, or restores those
    // of the task that it will resume. Only for views with CONTENT_CONTEXTS.
    EVENT_CONTEXT_SAVE,
    EVENT_CONTEXT_RESTORE,
    // A sample's call chain follows it in the same batch, innermost first. `pc` is some byte of the
    // call instruction, and the text is as for a sample. Only for views with CONTENT_CALLERS.
    EVENT_CALLER,
    // These two are only for views with CONTENT_MESSAGES.
    EVENT_PORT_WRITE, // the program has written `value` to the trace port numbered `address`
    EVENT_MESSAGE,    // words for people; with HAS_ADDRESS, a line of text from that port
};

// The name of a sample that found the core asleep.
#define SAMPLE_SLEEP_NAME "(sleep)"

enum {
    EVENT_KIND_COUNT = EVENT_MESSAGE + 1,
    // From here to 255, kinds are a reader's own: records that its `parse` leaves for its
    // `resolve`, which removes them. No view sees one.
    EVENT_FIRST_SCRATCH = 0x80,
};

enum event_flag {
    // Which fields hold something. The others are 0.
    HAS_PC = 1 << 0,
    HAS_TIME = 1 << 1,
    HAS_CYCLE = 1 << 2,
    HAS_OPCODE = 1 << 3,
    HAS_ADDRESS = 1 << 4,
    HAS_VALUE = 1 << 5, // also a trap's cause

    IS_UNRETIRED = 1 << 6,   // an instruction that trapped
    IS_SKIPPED = 1 << 7,     // an Arm instruction whose condition failed
    IS_THUMB = 1 << 8,       // an instruction in Thumb state
    IS_BESIDE_CORE = 1 << 9, // issued by a coprocessor, out of program order
    IS_LATE = 1 << 10,       // an effect of an earlier instruction than the latest
    IS_INTERRUPT = 1 << 11,  // a trap that no instruction caused
    IS_INEXACT = 1 << 12,    // a value that the trace has rounded
    IS_UNPARSED = 1 << 13,   // text that is not in the format: counted as a skipped line
    IS_OUTSIDE = 1 << 14,    // not in the region that the user asked for
    IS_ASIDE = 1 << 15,      // text such as a heading, which annotate prints unchanged
    // An effect that the trace does not state, such as an access rebuilt from the opcode. On an
    // instruction: its time and cycle are not its own, but those of the range that it was part of.
    // On a sample or caller: its name is only for where no image has its `pc`.
    IS_INFERRED = 1 << 16,
    IS_FOR_ALL_HARTS = 1 << 17, // a gap or restart; its `hart` means nothing
    IS_DAMAGED = 1 << 18,  // with IS_UNPARSED: it may have been a record, so one may be missing
    IS_EXACT_PC = 1 << 19, // a sample's `pc` is where an instruction begins, not a bucket's address
    // A register or access whose `value` does not say it all has the whole value as its text: hex
    // digits with no prefix, the highest first. Besides digits it may have 'x' or 'z' (in either
    // case) for four bits that are undefined in the simulation, '-' for four that were not written,
    // and '_', ':' or ' ', which mean nothing. HAS_VALUE is set too if the low 64 bits are defined.
    // A byte mask needs none of this: each run of enabled bytes is one access.
    HAS_DIGITS = 1 << 20,

    // The trace does not tell which instruction caused this trap: `pc` is the first that can have,
    // and later ones may have run before it.
    IS_GUESSED = 1 << 21,
    HAS_STATUS = 1 << 22,

    // No event has the top bit, so a set of flags with it equals that of no event.
    EVENT_FLAG_NEVER = 1 << 23,
};

struct instruction_range;

// Positions in an event's text.
struct span {
    uint16_t start, length;
};

enum {
    EVENT_MAX_TEXT = (1 << 24) - 1
};

struct event {
    uint8_t kind;
    uint32_t flags : 24;
    uint32_t hart; // or thread

    // Instruction and text: the input's line without its end, if it has one. Mapping: the path.
    // Sample: its name, if the trace knows it. Trap, gap and restart: the cause in words.
    // Access without HAS_DIGITS: what has reported it, if anything. The text is valid until the
    // batch is used again.
    const char *text;
    uint32_t text_length : 24;
    uint8_t size; // in bytes, of the instruction, register or access; 0 if unknown

    union {
        uint32_t opcode; // a 32-bit Thumb instruction has its first halfword in the low bits
        uint32_t register_id;
        uint32_t status;            // of a trap: Arm's ESR, FSR or CFSR bits, or x86's error code
        uint32_t source_line;       // with `source_path`
        bool has_undefined_address; // an access whose address has X or Z bits; no HAS_ADDRESS
        struct {
            uint16_t first, count; // the instructions of `range` that ran; at least one
        };
        struct {
            uint8_t change; // of a mapping: enum mapping_change
            uint16_t image; // its number in the run's program, which the run fills in; else 0
        };
    };
    uint64_t pc;
    union {
        uint64_t time;
        uint64_t build; // of a mapping; 0 if unknown
    };
    union {
        uint64_t cycle;
        uint64_t length; // of an unmapping
    };

    union {
        struct {                  // instruction and text
            struct span assembly; // to read it, ask for CONTENT_ASSEMBLY; CONTENT_TEXT only tells
                                  // whether there is any
            struct span printed_time; // the time as it stands in the columns before `body`
            uint16_t body;            // annotate drops the columns before this
            char privilege; // 'M', 'S', 'U', 'D', an Arm level '0' to '3', or 0; also of a range
            uint8_t scratch_mark; // for a reader, from `parse` to `resolve`
        };
        struct {
            union {
                // Access: where. Entry and exit: the return address. Mapping: where the image
                // begins. Trap: the address that faulted, or RISC-V's tval.
                uint64_t address;
                const char *source_path; // of a named sample, or NULL; it outlives the trace
                const struct instruction_range *range; // valid until the trace is closed
            };
            // Register and access: its low 64 bits. Trap: the cause. Sample: the count.
            uint64_t value;
        };
        uint64_t scratch[2]; // of a scratch record: whatever its reader says
    };
};

_Static_assert(sizeof(struct event) == 64, "an event fills a cache line");

// The low `size` bytes of a value; all of it for a size of 0, which is unknown.
static inline uint64_t low_bytes(uint64_t value, uint64_t size)
{
    return size - 1 < 7 ? value & ((UINT64_C(1) << 8 * size) - 1) : value;
}

// True for an instruction, entry or exit: an event that advances the run by one step.
static inline bool event_is_step(const struct event *event)
{
    return event->kind == EVENT_INSTRUCTION || event->kind == EVENT_ENTRY ||
           event->kind == EVENT_EXIT;
}

static inline bool event_breaks_flow(const struct event *event)
{
    return event->kind == EVENT_GAP || event->kind == EVENT_RESTART;
}

static inline bool event_has_spare_name(const struct event *event)
{
    return (event->kind == EVENT_SAMPLE || event->kind == EVENT_CALLER) &&
           (event->flags & IS_INFERRED);
}

static inline struct text event_text(const struct event *event)
{
    return (struct text){event->text ? event->text : "", event->text_length};
}

static inline void event_set_text(struct event *event, struct text text)
{
    event->text = text.start;
    event->text_length = (uint32_t)text.length;
}

// For a value that is wider than 64 bits or has undefined digits: see HAS_DIGITS.
static inline void event_set_digits(struct event *effect, struct text digits)
{
    effect->flags |= HAS_DIGITS;
    event_set_text(effect, digits);
}

static inline struct text event_span(const struct event *event, struct span span)
{
    return (struct text){event_text(event).start + span.start, span.length};
}

// The span of a part of a line; empty if it lies beyond what a span can reach.
static inline struct span span_of(struct text line, struct text part)
{
    size_t start = (size_t)(part.start - line.start);
    if (start + part.length > UINT16_MAX)
        return (struct span){0};
    return (struct span){(uint16_t)start, (uint16_t)part.length};
}

// Bits for what a format can supply, and for what a view needs. A reader may leave out what is not
// needed, except instructions, mappings, entries, exits, samples, gaps and restarts.
enum content {
    CONTENT_INSTRUCTIONS = 1 << 0,
    CONTENT_CALLS = 1 << 1, // entries and exits
    CONTENT_SAMPLES = 1 << 2,
    CONTENT_TRAPS = 1 << 3, // the trace records them; else they can only be inferred
    CONTENT_TIME = 1 << 4,
    CONTENT_CYCLES = 1 << 5,
    CONTENT_OPCODES = 1 << 6,
    CONTENT_ASSEMBLY = 1 << 7,
    CONTENT_REGISTERS = 1 << 8,
    CONTENT_STACK_POINTER = 1 << 9, // register events for that register alone
    CONTENT_MEMORY = 1 << 10,
    CONTENT_TEXT = 1 << 11, // each line of the input is the text of one instruction or text event
    // A view that needs this takes EVENT_RANGE as well as EVENT_INSTRUCTION. For any other view,
    // ranges are expanded into instructions. A format with ranges supplies instructions too.
    CONTENT_RANGES = 1 << 12,
    // With CONTENT_TEXT: a line keeps the prefix and the colours that were removed to parse it.
    CONTENT_ORIGINAL_LINES = 1 << 13,
    // A view that needs this only shows what the trace says, and counts nothing. Any other is
    // refused a trace that lacks most of the run, such as a QEMU log without `nochain`.
    CONTENT_FRAGMENTS = 1 << 20,
    CONTENT_CONTEXTS = 1 << 24, // where task switches save and restore
    CONTENT_CALLERS = 1 << 25,  // the call chains of samples
    CONTENT_MESSAGES = 1 << 26, // what the program writes to trace ports
    // With CONTENT_TEXT: a reader whose lines are only signals gives lines that people can read
    // in their place, and none for a line that says nothing.
    CONTENT_LISTING = 1 << 28,
    CONTENT_SECTIONS = 1 << 29, // the reader's own figures for each section: see section_table.h
};
