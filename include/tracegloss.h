// libtracegloss reads the events of an execution trace, in any format that the tracegloss program
// reads, and tells which source code an address belongs to.
//
// Errors. A call that can fail takes a `struct tracegloss_error *` last, which may be NULL, and
// fills it in only on failure. Trouble that work can go on after goes to the `warn` function of the
// options. The library never prints, exits, starts a thread or handles a signal, and it reads a
// trace alike in every locale.
//
// Lifetimes. What is passed in is needed only during the call, except where its comment says more.
// Each string that is handed out belongs to the library, and its comment says how long it lasts.
// Strings hold the bytes of the trace or the ELF file, which need not be UTF-8 or printable.
//
// Threads. There is no global state. One thread at a time may use a trace. Any number may use a
// program at once, directly or through their traces, except during the calls marked "exclusive".
//
// Growth. Later versions add fields at the end of a struct, so each is passed with its size. The
// library writes no more than that, and zeroes fields that it does not know. Zero is the default of
// every option, and options of NULL are all defaults. Kinds and flags of events may be added too.
#ifndef TRACEGLOSS_H
#define TRACEGLOSS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

struct tracegloss_error {
    char message[1024]; // a sentence for the user, which begins with its place: "trace.log:12: "
};

// Of a call that gives the items of a sequence.
enum tracegloss_result {
    TRACEGLOSS_FAILED = -1,
    TRACEGLOSS_END = 0, // there is no such item, and nothing is wrong
    TRACEGLOSS_OK = 1
};

// Runs on the thread whose call met the trouble, and must return without calling the library. The
// message lasts until then.
typedef void tracegloss_warn_function(void *context, const char *message);

// ---- Programs ----

// One or more ELF images that run together. Their files are mapped, so while the program is open
// they may be removed or replaced, but not overwritten.
struct tracegloss_program;

enum tracegloss_program_flag {
    TRACEGLOSS_NO_DEMANGLE = 1 << 0 // leave C++ and Rust names as the linker has them
};

struct tracegloss_program_options {
    size_t size;    // sizeof this struct
    uint64_t flags; // enum tracegloss_program_flag
    // Searched for separate debug files before /usr/lib/debug. A NULL ends the list.
    const char *const *debug_dirs;
    tracegloss_warn_function *warn; // may be called until the program is closed
    void *warn_context;
};

// A program with its first image, or NULL. `bias` is what the loader added to the image's
// addresses. If it is NULL the bias is 0, except that of a position-independent image, which the
// first trace that is opened with the program works out.
struct tracegloss_program *tracegloss_program_open(const char *path, const uint64_t *bias,
                                                   const struct tracegloss_program_options *options,
                                                   struct tracegloss_error *error);

// Adds another image, such as a shared library or a boot ROM. Fails once a trace has been opened
// with the program. A failure leaves the program as it was. Exclusive.
bool tracegloss_program_add(struct tracegloss_program *program, const char *path,
                            const uint64_t *bias, struct tracegloss_error *error);

// After its traces have been closed. Accepts NULL. Exclusive.
void tracegloss_program_close(struct tracegloss_program *program);

// A function and a position in it. What is unknown is NULL or 0. The strings last until the program
// is closed.
struct tracegloss_frame {
    const char *image; // the path of the ELF file, as it was given
    const char *function;
    const char *file; // as the debug information records it
    uint32_t line, column;
};

// What the code at an address of the run is. Level 0 is the innermost function. If that was
// inlined, level 1 is its caller at the place of the call, and so on until TRACEGLOSS_END. An
// address outside the code of every image has no level 0. Fails only when memory runs out.
//
// The program remembers each distinct address, so asking again costs one look-up in a table.
enum tracegloss_result tracegloss_program_symbolize(struct tracegloss_program *program,
                                                    uint64_t address, size_t level,
                                                    struct tracegloss_frame *frame,
                                                    size_t frame_size,
                                                    struct tracegloss_error *error);

// ---- Traces ----

// One reading of one trace, from start to end. Its memory does not grow with the trace's length.
struct tracegloss_trace;

enum tracegloss_trace_flag {
    TRACEGLOSS_STRICT = 1 << 0, // skipped lines or a cut make the end a failure, not a warning
    // Leave out the events of registers, or loads and stores, which makes reading faster.
    TRACEGLOSS_OMIT_REGISTERS = 1 << 1,
    TRACEGLOSS_OMIT_ACCESSES = 1 << 2
};

struct tracegloss_trace_options {
    size_t size;        // sizeof this struct
    uint64_t flags;     // enum tracegloss_trace_flag
    const char *format; // a name that 'tracegloss --help' lists; NULL detects it
    // What ran, if it is at hand; it must outlive the trace. Some formats tell more with it, and a
    // program that does not fit the trace gives a warning.
    struct tracegloss_program *program;
    tracegloss_warn_function *warn; // may be called until the trace is closed
    void *warn_context;
};

// A file or pipe, plain or compressed with gzip, zstd or xz; "-" is standard input. NULL on
// failure. Exclusive if it is the first trace of a program that has a position-independent image
// with no bias given.
struct tracegloss_trace *tracegloss_trace_open(const char *path,
                                               const struct tracegloss_trace_options *options,
                                               struct tracegloss_error *error);

// At any point of the reading. Accepts NULL.
void tracegloss_trace_close(struct tracegloss_trace *trace);

// The name of its format, which lasts for ever.
const char *tracegloss_trace_format(const struct tracegloss_trace *trace);

enum tracegloss_event_kind {
    TRACEGLOSS_INSTRUCTION = 1,
    // These four follow their instruction, and repeat its PC.
    TRACEGLOSS_REGISTER_WRITE = 2,
    TRACEGLOSS_REGISTER_VALUE = 3, // shown, not written: an operand, or a dump of the state
    TRACEGLOSS_LOAD = 4,
    TRACEGLOSS_STORE = 5,
    TRACEGLOSS_TRAP = 6,  // before the handler's first instruction; `pc` is the interrupted one
    TRACEGLOSS_ENTRY = 7, // a call in a call log; `pc` is the function
    TRACEGLOSS_EXIT = 8,
    TRACEGLOSS_SAMPLE = 9,
    TRACEGLOSS_MAPPING = 10, // an image was loaded
    TRACEGLOSS_TEXT = 11     // a line that the format does not explain, such as console output
};

enum tracegloss_event_flag {
    // Which fields the trace tells. The others are 0.
    TRACEGLOSS_HAS_PC = 1 << 0,
    TRACEGLOSS_HAS_TIME = 1 << 1,
    TRACEGLOSS_HAS_CYCLE = 1 << 2,
    TRACEGLOSS_HAS_OPCODE = 1 << 3,
    TRACEGLOSS_HAS_ADDRESS = 1 << 4,
    TRACEGLOSS_HAS_VALUE = 1 << 5,

    TRACEGLOSS_IS_UNRETIRED = 1 << 6,   // an instruction that trapped
    TRACEGLOSS_IS_SKIPPED = 1 << 7,     // an Arm instruction whose condition failed
    TRACEGLOSS_IS_THUMB = 1 << 8,       // an instruction in Thumb state
    TRACEGLOSS_IS_BESIDE_CORE = 1 << 9, // issued by a coprocessor, out of program order
    TRACEGLOSS_IS_LATE = 1 << 10,       // an effect of an earlier instruction than the latest
    TRACEGLOSS_IS_INTERRUPT = 1 << 11,  // a trap that no instruction caused
    TRACEGLOSS_IS_INEXACT = 1 << 12     // a value that the trace has rounded
};

struct tracegloss_event {
    uint32_t kind;  // enum tracegloss_event_kind
    uint32_t flags; // enum tracegloss_event_flag
    uint32_t hart;  // or thread; 0 for text, and in a trace that names none
    uint32_t size;  // in bytes, of the instruction, register or access; 0 if unknown
    uint64_t pc;
    uint64_t time; // in the trace's own unit
    uint64_t cycle;
    // Load and store: where. Entry and exit: the return address. Mapping: where the image begins.
    uint64_t address;
    // Register, load and store: the low 64 bits. Trap: the cause. Sample: the count.
    uint64_t value;
    // Instruction: the assembly. Register: its name. Trap: the cause in words. Sample: its name.
    // Mapping: the path. Text: the line. It may be empty, has NO NUL at its end, and lasts until
    // the trace is next used.
    const char *text;
    size_t text_length;
    uint32_t opcode;    // a 32-bit Thumb instruction has its first halfword in the low bits
    uint32_t privilege; // of an instruction: 'M', 'S', 'U', 'D', an Arm level '0' to '3', or 0
};

// The next event. Those before a damaged place are all given, and then the call fails. Warnings of
// skipped lines and of a cut come at the end. After TRACEGLOSS_END or TRACEGLOSS_FAILED, every
// later call gives the same.
enum tracegloss_result tracegloss_trace_next(struct tracegloss_trace *trace,
                                             struct tracegloss_event *event, size_t event_size,
                                             struct tracegloss_error *error);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
