// PyPy's binary JIT log.
//
// The log records compilations, not execution. A trace is a straight line of ops, logged in three
// stages. A guard is an op that leaves the line when an assumption fails; one that fails often gets
// a trace of its own, a bridge. Merge points between the ops say which bytecode they came from. At
// exit PyPy adds how often each trace was entered and each label passed.
#pragma once

#include "base/names.h"
#include "input/input.h"

enum {
    JIT_MAX_RECORD = 64 << 20,
    JIT_MAX_FIELDS = 32,      // of a merge point
    JIT_MAX_FIELD_TEXT = 4096 // bytes of one such field
};

enum jit_meaning {
    JIT_FILE,
    JIT_LINE,
    JIT_OFFSET, // of the bytecode
    JIT_SCOPE,
    JIT_OPCODE,
    JIT_OTHER,
};

// One value of a merge point, as logged.
struct jit_field {
    enum jit_meaning meaning;
    bool is_text;
    struct text text;
    int64_t number;
};

// A fault in PyPy: where a string is a proper prefix of the one before it, the log repeats the
// longer one, so "run" after "run_all" reads "run_all". Such a name is "spoiled" until repair.c has
// cut it back.
struct jit_name {
    struct text text; // a NUL follows; empty if the log does not say
    bool spoiled;
};

// One bytecode. Equal merge points share it.
struct jit_position {
    size_t number; // in the log's `positions`
    struct jit_name file, scope, opcode;
    int64_t line, offset; // -1 if the log does not say
    size_t line_key;      // the same for all positions on one line of one file; counts from 0
    size_t field_count;
    struct jit_field fields[];
};

enum jit_role {
    JIT_PLAIN_OP,
    JIT_MERGE_POINT, // not an op
    JIT_GUARD,
    JIT_LABEL,
    JIT_JUMP,
    JIT_COUNTER,
    JIT_ENTER_FRAME, // of an inlined call
    JIT_LEAVE_FRAME,
    JIT_CALL,
    JIT_CONDITIONAL_CALL,
    JIT_TRACE_CALL,
    JIT_ALLOCATION,
    JIT_STORE, // into a field or an element
    JIT_FINISH,
};

struct jit_op_text {
    struct text result, arguments, descr, fail_arguments; // the lists have bare commas
    struct text code;
    uint64_t code_offset; // from the trace's start

    // The origin of a call or allocation: the bytecode that asked for it, outside PyPy's built-ins
    // if that is known; or NULL. For a string, also how it came about.
    const struct jit_position *asked_at;
    bool joins_strings, slices_string;
};

// An op or a merge point.
struct jit_item {
    // The bytecode that it belongs to, or NULL. In the asm stage this is exact only for guards.
    const struct jit_position *position;
    struct jit_op_text *text; // see jit_detail
    uint64_t descr;
    uint32_t name; // in the log's `op_names`
    uint8_t role;  // enum jit_role
    bool has_descr;
    bool resumes_earlier; // a guard whose bridge starts over from the guard before it
};

enum jit_stage_kind {
    JIT_NOOPT,
    JIT_OPT,
    JIT_ASM,
    JIT_STAGE_KINDS
};

// What the header says of the records after it.
struct jit_layout {
    unsigned version, word_size;
};

// Where an op, or the machine code of the op before it, stands in the input.
struct jit_record {
    uint64_t offset : 63;
    uint64_t is_code : 1;
};

struct jit_stage {
    enum jit_stage_kind kind;
    struct text inputs;
    size_t first, end; // in the log's `items`

    // For reading it again.
    size_t first_record, end_record; // in the log's `records`
    uint64_t end_offset;
    struct jit_layout layout;
};

enum jit_kind {
    JIT_LOOP,
    JIT_ENTRY, // a function, compiled from its start
    JIT_BRIDGE,
    JIT_ABORTED,
    JIT_UNCOMPILED,
    JIT_KINDS
};

// An op of an asm stage. Without a trace, it was compiled while logging was off.
struct jit_reference {
    uint64_t descr;
    struct jit_trace *trace;
    size_t item; // in the log's `items`
    size_t op;   // among the stage's ops
};

struct jit_label {
    struct jit_reference place;
    uint64_t count;
};

struct jit_trace {
    size_t index; // in the log's `traces`
    uint64_t id;  // not a key: the pieces of a segmented loop repeat it
    enum jit_kind kind;
    bool logged_as_loop; // else as a bridge, which entries are too
    struct text driver;  // empty for loops
    ARRAY(struct jit_stage) stages;
    const struct jit_position *first_position; // or NULL
    uint64_t start, end;                       // of its machine code; 0 without any

    struct jit_reference guard;                   // of a bridge; always in an earlier trace
    const struct jit_position *guard_position;    // or NULL
    const struct jit_position *guard_merge_point; // the last one logged before the guard, or NULL
    bool jumps;
    struct jit_reference jump; // the label

    bool counted; // else the counts below are unknown
    uint64_t entry_count;
    ARRAY(struct jit_label) labels;
};

// A stub that calls the interpreter until its function has been compiled.
struct jit_callback {
    size_t traces_before;
    const struct jit_callback *earlier; // with the same token
    const struct jit_trace *redirected_to;
};

struct jit_source_line {
    unsigned indent;
    struct text text; // without the indent
};

// A zeroed log is empty.
struct jit_log {
    unsigned version, word_size;
    struct text machine;
    size_t op_table_size;

    ARRAY(struct jit_trace *) traces;
    ARRAY(struct jit_item) items;
    ARRAY(struct jit_record) records; // with JIT_ALL_OFFSETS
    ARRAY(struct jit_position *) positions;
    struct names op_names;

    bool has_counters;
    bool has_gaps; // logging began late, or paused
    bool is_cut;
    uint64_t size; // of the whole records

    struct map traces_by_id; // the latest of each
    struct map callbacks;    // the latest by token
    struct map counts;       // by item: how often a label was passed or a guard took its bridge
    struct map source_lines; // by jit_source_key
    struct names strings;
    struct arena storage;
};

// How much of the log is kept.
enum jit_detail {
    JIT_COMPILED_OPS, // noopt stages are empty; only the opt stage's costs have their `text`
    JIT_ALL_OPS,      // noopt stages too
    JIT_ALL_OFFSETS,  // and where to find their text: see reread.h
    JIT_ALL_TEXT,
};

struct jit_options {
    enum jit_detail detail;
    bool strict; // a cut is an error
    struct warner warner;
    bool finds_origins; // with JIT_ALL_OPS: keeps the text that origins.h needs
};

extern const char *const jit_stage_names[]; // ends with NULL
extern const char *const jit_kind_names[];
extern const char *const jit_meaning_names[];

// Whether an unread input starts like a JIT log. It stays unread.
bool jit_is_log(struct input *input);

// Fills an empty log. After a fault it holds what came before. jit_log_free must follow.
bool jit_log_read(struct jit_log *log, struct input *input, const struct jit_options *options,
                  struct error *error);
void jit_log_free(struct jit_log *log);

// The trace's last stage of that kind, or NULL.
const struct jit_stage *jit_stage_of(const struct jit_trace *trace, enum jit_stage_kind kind);

// These two count only in the selected traces; `selected` has a flag for each, or is NULL for all.
void jit_count_kinds(const struct jit_log *log, const bool *selected, size_t counts[JIT_KINDS]);
// Fills a count for each of the log's `op_names`, and returns their sum.
size_t jit_count_ops(const struct jit_log *log, const bool *selected, enum jit_stage_kind kind,
                     size_t *counts);

// An upper bound on how often the code after an item of an opt or asm stage ran, given `runs`, the
// bound for the item itself. The bound for a stage's first item is the trace's entry count.
uint64_t jit_runs_after(const struct jit_log *log, size_t item, uint64_t runs);

// The trace that a JIT_TRACE_CALL in the caller goes to; NULL for the interpreter, or if unknown.
const struct jit_trace *jit_callee(const struct jit_log *log, const struct jit_trace *caller,
                                   const struct jit_item *call);

// Source text that the log itself holds, or NULL.
const struct jit_source_line *jit_embedded_line(const struct jit_log *log, struct text file,
                                                int64_t line);

static inline uint64_t jit_source_key(size_t file_string, uint16_t line)
{
    return (uint64_t)file_string << 16 | line;
}

static inline struct text jit_op_name(const struct jit_log *log, const struct jit_item *op)
{
    return log->op_names.list.items[op->name];
}

static inline bool jit_is_compiled(const struct jit_trace *trace)
{
    return trace->kind != JIT_ABORTED && trace->kind != JIT_UNCOMPILED;
}

// The label that the trace jumps back to, or NULL. A bridge has one if PyPy retraced
// the loop for it.
static inline const struct jit_label *jit_loop_label(const struct jit_trace *trace)
{
    bool loops = trace->kind == JIT_LOOP || trace->jump.trace == trace;
    return loops && trace->labels.count > 0 ? &trace->labels.items[trace->labels.count - 1] : NULL;
}

// Whether the op is a call or an allocation: work that the optimizer could not remove.
static inline bool jit_is_cost(const struct jit_item *op)
{
    return op->role == JIT_CALL || op->role == JIT_CONDITIONAL_CALL || op->role == JIT_TRACE_CALL ||
           op->role == JIT_ALLOCATION;
}

// Whether the op can make an object, or let one escape.
static inline bool jit_moves_objects(const struct jit_item *op)
{
    return jit_is_cost(op) || op->role == JIT_STORE || op->role == JIT_JUMP ||
           op->role == JIT_FINISH;
}

// Whether the position is in one of the built-ins that PyPy has in Python, such as sorted().
static inline bool jit_is_built_in(const struct jit_position *position)
{
    return text_starts_with(position->file.text, "<builtin>");
}

// Adds to a sum that saturates rather than wraps.
static inline void jit_add_count(uint64_t *sum, uint64_t count)
{
    if (__builtin_add_overflow(*sum, count, sum))
        *sum = UINT64_MAX;
}

// Whether `name` can be the true form of a spoiled name: a proper prefix of it.
static inline bool jit_name_fits(struct jit_name spoiled, struct text name)
{
    return name.length > 1 && name.length < spoiled.text.length &&
           memcmp(spoiled.text.start, name.start, name.length) == 0;
}
