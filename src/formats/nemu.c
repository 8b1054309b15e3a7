// The instruction trace of NEMU, the emulator of Nanjing University's course and of "One Student
// One Chip":
//
//     0x80000084: f8 01 01 13 addi	sp, sp, -0x80
//     [src/cpu/cpu-exec.c:89 statistic] total guest instructions = 40,474
//
// Since 2022 the highest byte comes first, except on x86. Before, the bytes were in memory's order,
// and until 2019 the address had no "0x".
#include "formats/listing.h"
#include "formats/riscv/events.h"
#include "isa/instruction.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    TOTAL = EVENT_FIRST_SCRATCH, // how many instructions ran, as its value
    DEFAULT_LIMIT = 10000,       // CONFIG_TRACE_END
};

struct state {
    bool is_reversed, has_prefixes;
    // Instructions and skipped lines since the last total; only `resolve` uses them.
    uint64_t count, skipped;
};

struct executed {
    uint64_t pc;
    size_t pc_digits, length;
    bool has_prefix;
    uint8_t bytes[INSTRUCTION_MAX_LENGTH]; // as printed
    struct text assembly;
};

// NEMU pads a short instruction. Without that, console text may have taken the place of more bytes.
static bool ends_bytes(struct text word, struct text next)
{
    if (word.start[-1] == '\t' || is_blank(word.start[-2]))
        return true;
    for (size_t i = 0; i < word.length; i++) {
        if (word.start[i] != '.' && (word.start[i] < 'a' || word.start[i] > 'z'))
            return false;
    }
    return next.length != 2 || hex_digit(next.start[0]) < 0 || hex_digit(next.start[1]) < 0;
}

static inline bool read_executed(const struct line_index *lines, struct text line,
                                 struct executed *executed)
{
    struct fields fields = fields_of(lines, line);
    struct text field = fields_next(&fields);
    executed->has_prefix = text_take(&field, "0x") || text_take(&field, "0X");
    executed->pc_digits = field.length - 1;
    if (field.length < 5 || !text_ends_with(field, ":") ||
        !field_hex((struct text){field.start, field.length - 1}, &executed->pc))
        return false;
    // No mnemonic is two hex digits.
    for (executed->length = 0; (field = fields_next(&fields)).length == 2; executed->length++) {
        int high = hex_digit(field.start[0]), low = hex_digit(field.start[1]);
        if ((high | low) < 0)
            break;
        if (executed->length == COUNT_OF(executed->bytes))
            return false;
        executed->bytes[executed->length] = (uint8_t)(high << 4 | low);
    }
    executed->assembly = text_between(field.start, text_end(line));
    return executed->length >= 4 ||
           (executed->length > 0 && ends_bytes(field, fields_next(&fields)));
}

// The first bytes in memory, as an event has them.
static inline uint32_t opcode_of(const struct executed *executed, bool is_reversed)
{
    uint32_t opcode = 0;
    for (size_t i = MIN(executed->length, sizeof opcode); i-- > 0;)
        opcode = opcode << 8 | executed->bytes[is_reversed ? executed->length - 1 - i : i];
    return opcode;
}

static inline bool is_riscv_length(uint32_t opcode, size_t length)
{
    return length == (riscv_is_compressed(opcode) ? 2 : 4);
}

static inline bool add_executed(const struct reader *reader, struct batch *batch, struct text line)
{
    const struct state *state = reader->state;
    struct executed executed;
    // The end of a broken address looks like one of the old layout.
    if (!read_executed(&batch->lines, line, &executed) ||
        (state->has_prefixes && !executed.has_prefix))
        return false;
    uint32_t opcode = opcode_of(&executed, state->is_reversed);
    // A NEMU without compressed instructions fetches four bytes of anything.
    if ((isa_is_riscv(reader->isa) && executed.length != 4 &&
         !is_riscv_length(opcode, executed.length)) ||
        (batch_line_is_cut(batch, line) && executed.assembly.length < 3))
        return false;
    struct event *added = batch_add_text(batch, line);
    added->kind = EVENT_INSTRUCTION;
    added->flags = HAS_PC | HAS_OPCODE;
    added->pc = executed.pc;
    added->opcode = opcode;
    added->size = (uint8_t)executed.length;
    if (reader->needs & (CONTENT_ASSEMBLY | CONTENT_TEXT))
        added->assembly = span_of(line, text_trim(executed.assembly));
    return true;
}

// "[FILE.c:LINE FUNCTION] TEXT", or earlier "[FILE.c,LINE,FUNCTION] TEXT".
static bool add_message(const struct reader *reader, struct batch *batch, struct text line)
{
    static const char total[] = "total guest instructions = ";
    if (!text_starts_with(text_trim(line), "[") ||
        !(text_find(line, ".c:") || text_find(line, ".c,")))
        return false;
    riscv_add_remark(reader, batch, line);
    const char *digit = text_find(line, total);
    if (!digit || batch_line_is_cut(batch, line))
        return true;
    struct event *added = batch_add_kind(batch, TOTAL, 0);
    // The locale decides what stands between the thousands.
    for (digit += strlen(total); digit < text_end(line); digit++)
        added->value =
            is_digit(*digit) ? 10 * added->value + (uint64_t)(*digit - '0') : added->value;
    batch->has_unfinished = true;
    return true;
}

FLATTEN static void parse(const struct reader *restrict reader, struct batch *restrict batch)
{
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct text line = line_index_get(&batch->lines, i);
        if (!add_executed(reader, batch, line) && !add_message(reader, batch, line))
            batch_add_unparsed(batch, line);
    }
}

static struct event gap_at_limit(void)
{
    struct event gap = {.kind = EVENT_GAP};
    event_set_text(&gap, text_of("NEMU did not log all instructions"));
    return gap;
}

// Returns whether instructions are missing. A log on standard output has each message twice.
static bool check_total(const struct reader *reader, uint64_t count, uint64_t total)
{
    if (count > 0 && count != total)
        warner_send(reader->warner,
                    "%s: NEMU ran %" PRIu64 " instructions, but the log has %" PRIu64 "%s",
                    reader->name, total, count,
                    count < total ? "; see TRACE_START and TRACE_END in its menuconfig" : "");
    return count > 0 && count < total;
}

static bool resolve(struct reader *reader, struct batch *batch, struct error *error)
{
    (void)error;
    struct state *state = reader->state;
    struct events *events = &batch->events;
    size_t kept = 0;
    for (size_t i = 0; i < events->count; i++) {
        const struct event *event = &events->items[i];
        state->count += event->kind == EVENT_INSTRUCTION;
        state->skipped += (event->flags & IS_UNPARSED) != 0;
        if (event->kind == TOTAL) {
            // What was on damaged lines is not missing from the end.
            if (check_total(reader, state->count, event->value) &&
                event->value - state->count > state->skipped)
                events->items[kept++] = gap_at_limit();
            state->count = state->skipped = 0;
        } else if (kept++ != i) {
            events->items[kept - 1] = *event;
        }
    }
    events->count = kept;
    // Past its limit, NEMU does not log the total either.
    if (batch->is_last && state->count == DEFAULT_LIMIT) {
        warner_send(reader->warner,
                    "%s: the log ends after %d instructions, which is NEMU's default limit; raise "
                    "TRACE_END in its menuconfig",
                    reader->name, DEFAULT_LIMIT);
        batch_add(batch, gap_at_limit());
    }
    return true;
}

// The arrays are by `is_reversed`.
struct survey {
    size_t records, words, prefixes;
    size_t like_riscv[2], like_program[2];
    bool is_wide;
};

static struct survey survey(const struct line_index *head, const struct program *program)
{
    struct survey found = {0};
    for (size_t i = 0; i < head->ends.count; i++) {
        struct executed executed;
        // A cut may have taken bytes of the last line.
        if (!read_executed(head, line_index_get(head, i), &executed) ||
            (i + 1 == head->ends.count && executed.assembly.length < 3))
            continue;
        found.records++;
        found.prefixes += executed.has_prefix;
        found.words += executed.length == 4;
        found.is_wide |= executed.pc_digits > 8;
        struct text code = program ? program_bytes(program, executed.pc) : text_of("");
        struct cursor cursor = cursor_over(code.start, code.length, false);
        uint64_t expected = cursor_unsigned(&cursor, (unsigned)MIN(executed.length, 4));
        for (size_t is_reversed = 0; is_reversed < 2; is_reversed++) {
            uint32_t opcode = opcode_of(&executed, is_reversed);
            found.like_riscv[is_reversed] += is_riscv_length(opcode, executed.length);
            found.like_program[is_reversed] += !cursor.failed && opcode == expected;
        }
    }
    return found;
}

// A hex dump has no text after its bytes, or has too many of them.
static size_t detect(const struct line_index *head)
{
    size_t records = 0;
    for (size_t i = 0; i < head->ends.count; i++) {
        struct executed executed;
        records += read_executed(head, line_index_get(head, i), &executed) &&
                   executed.assembly.length > 0 && (executed.assembly.start[0] | 0x20) >= 'a' &&
                   (executed.assembly.start[0] | 0x20) <= 'z';
    }
    return records > 0 && !listing_is_of_another_tool(head) ? records : 0;
}

static bool open_log(struct reader *reader, const struct line_index *head, struct error *error)
{
    struct state *state = reader->state = calloc(1, sizeof *state);
    if (!state)
        return error_no_memory(error);
    struct survey found = survey(head, reader->program);
    state->has_prefixes = 2 * found.prefixes > found.records;
    size_t like_riscv = MAX(found.like_riscv[0], found.like_riscv[1]);
    bool is_riscv = 10 * like_riscv >= 9 * found.records;
    bool has_words = 10 * found.words >= 9 * found.records; // also MIPS and LoongArch
    if (reader->isa == ISA_UNKNOWN && !reader->program)
        reader->isa = is_riscv    ? (found.is_wide ? ISA_RISCV64 : ISA_RISCV32)
                      : has_words ? ISA_UNKNOWN
                                  : ISA_X86;
    if (found.like_program[0] != found.like_program[1])
        state->is_reversed = found.like_program[1] > found.like_program[0];
    else
        state->is_reversed = is_riscv ? found.like_riscv[1] == like_riscv : has_words;
    return true;
}

const struct format nemu_format = {
    .name = "nemu",
    .summary = "NEMU's instruction trace, nemu-log.txt",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_OPCODES | CONTENT_ASSEMBLY | CONTENT_TEXT,
    .has_one_hart = true,
    .detect = detect,
    .open = open_log,
    .close = reader_free_state,
    .parse = parse,
    .resolve = resolve,
};
