// Tells the lines of a Spike log apart.
#include "formats/riscv/causes.h"
#include "formats/riscv/habits.h"
#include "formats/spike/spike.h"

#include <stdlib.h>

// A fetch line or a commit line, up to its opcode.
struct executed {
    uint32_t hart;
    char privilege;    // 0 on a fetch line
    bool is_interrupt; // RVFI's mark on the first instruction of a handler
    uint64_t pc, opcode;
    size_t pc_digits;
    const char *end;
};

// Reads "core N:" if it is there, and leaves the field after it in `field`.
static inline bool take_hart(struct fields *fields, struct text *field, struct executed *executed)
{
    *executed = (struct executed){.hart = SPIKE_NO_HART};
    *field = fields_next(fields);
    if (!text_take(field, "core"))
        return true;
    if (field->length == 0)
        *field = fields_next(fields);
    if (text_is(*field, "INTERRUPT")) {
        executed->is_interrupt = true;
        *field = fields_next(fields);
    }
    uint64_t hart;
    if (!text_ends_with(*field, ":") ||
        !field_decimal((struct text){field->start, field->length - 1}, &hart) ||
        hart >= SPIKE_NO_HART)
        return false;
    executed->hart = (uint32_t)hart;
    *field = fields_next(fields);
    return true;
}

static inline bool take_executed(struct fields *fields, struct text field,
                                 struct executed *executed)
{
    // Rocket's level has a third bit, for debug mode.
    if (field.length == 1 && field.start[0] >= '0' && field.start[0] <= '7') {
        executed->privilege = field.start[0] > '3' ? 'D' : riscv_privilege_of(field.start[0]);
        field = fields_next(fields);
    } else if (executed->hart == SPIKE_NO_HART) {
        return false;
    }
    executed->pc_digits = field.length - 2;
    struct text word = fields_next(fields);
    executed->end = text_end(word);
    if (!field_prefixed_hex(field, &executed->pc))
        return false;
    executed->pc = riscv_extend_short_pc(executed->pc, executed->pc_digits);
    return word.length > 2 && word.start[0] == '(' && text_ends_with(word, ")") &&
           field_prefixed_hex((struct text){word.start + 1, word.length - 2}, &executed->opcode);
}

// The same for a line exactly as Spike prints it, where each field has its column. The padding
// after a block makes it safe to look past the line's end.
static inline bool read_in_columns(struct text line, bool is_commit, size_t pc_digits,
                                   struct executed *executed)
{
    const char *at = line.start;
    const char *pc = at + (is_commit ? strlen("core   0: 3 0x") : strlen("core   0: 0x"));
    const char *word = pc + pc_digits + strlen(" (0x");
    size_t word_digits = is_commit && word[4] == ')' ? 4 : 8;
    uint64_t high = 0, low;
    executed->end = word + word_digits + 1;
    if (executed->end > text_end(line) || !eight_bytes_match(at, "core   ?") || !is_digit(at[7]) ||
        !eight_bytes_match(at + 8, is_commit ? ": ? 0x??" : ": 0x????") ||
        (is_commit && !riscv_privilege_of(at[10])) || !eight_bytes_match(word - 4, " (0x????") ||
        word[word_digits] != ')' ||
        !digits_as_hex_pair(digits_load(word - 12, 8), digits_load(word, word_digits), &low,
                            &executed->opcode) ||
        (pc_digits == 16 && !digits_as_hex(digits_load(pc, 8), &high)))
        return false;
    executed->hart = at[7] - '0';
    executed->privilege = is_commit ? riscv_privilege_of(at[10]) : 0;
    executed->is_interrupt = false;
    executed->pc = high << 32 | low;
    return true;
}

// Whether a line is the commit of a fetch that was in columns. Comparing them as text spares
// converting the numbers again. It sets only the privilege and the end.
static inline bool commits_in_columns(struct text line, struct text fetch, unsigned size,
                                      size_t pc_digits, struct executed *executed)
{
    // From the blank before the PC on, a commit is two columns to the right.
    const char *at = line.start, *shifted = at + strlen("3 ");
    size_t pc = strlen("core   0:"), word = strlen("core   0: 0x (0x") + pc_digits;
    size_t last_four = word + (size_t)2 * size - 4; // a compressed word has no more digits
    executed->end = shifted + last_four + strlen("1234)");
    executed->privilege = riscv_privilege_of(at[10]);
    return executed->end <= text_end(line) && same_bytes(at, fetch.start, pc + 1) &&
           executed->privilege && same_bytes(shifted + pc, fetch.start + pc, word - pc) &&
           same_bytes(shifted + last_four - 4, fetch.start + last_four - 4, 4) &&
           same_bytes(shifted + last_four, fetch.start + word + 4, strlen("1234)"));
}

// The fetch that a commit line directly follows, if any. Pairing finds those that lie further
// apart.
static inline struct event *fetch_of(const struct reader *reader, struct batch *batch,
                                     const struct executed *executed)
{
    if (!executed->privilege || batch->events.count == 0)
        return NULL;
    struct event *last = &batch->events.items[batch->events.count - 1];
    return last->kind == EVENT_INSTRUCTION && !last->privilege && last->hart == executed->hart &&
                   last->opcode == executed->opcode &&
                   last->pc == low_bytes(executed->pc, riscv_register_size(reader))
               ? last
               : NULL;
}

// `count` is how many events the batch had before the commit line.
static inline void retire(const struct reader *reader, struct batch *batch,
                          struct event *instruction, struct text line,
                          const struct executed *commit, size_t count)
{
    instruction->privilege = commit->privilege;
    if (instruction->text != line.start)
        riscv_add_remark(reader, batch, line);
    if (riscv_needs_effects(reader, instruction->opcode) &&
        !spike_add_effects(reader, batch, instruction, text_between(commit->end, text_end(line)))) {
        instruction->privilege = 0;
        batch_reject_line(batch, count, line);
    }
}

static inline void add_executed(const struct reader *reader, struct batch *batch, struct text line,
                                const struct executed *executed)
{
    size_t count = batch->events.count;
    if (executed->is_interrupt)
        batch_add(batch, (struct event){
                             .kind = EVENT_TRAP, .flags = IS_INTERRUPT, .hart = executed->hart});
    struct event *added = fetch_of(reader, batch, executed);
    if (!added) {
        added = batch_add_text(batch, line);
        riscv_set_instruction(added, reader, executed->pc, executed->opcode);
        added->hart = executed->hart;
    }
    if (executed->privilege) {
        retire(reader, batch, added, line, executed, count);
    } else if (reader->needs & (CONTENT_ASSEMBLY | CONTENT_TEXT)) {
        struct text assembly = text_between(executed->end, text_end(line));
        text_take(&assembly, " ");
        if (assembly.length > 0 && (assembly.start[0] <= ' ' || text_end(assembly)[-1] <= ' '))
            assembly = text_trim(assembly);
        if (riscv_is_assembly(assembly))
            added->assembly = span_of(line, assembly);
    }
}

// "NAME, epc 0xPC", where NAME may be "interrupt #N" or "trap #N".
static bool read_exception(struct text rest, struct event *trap, struct text *place)
{
    struct text name, word;
    uint64_t cause;
    if (!text_take_until(&rest, ',', &name) || !text_take_word(&rest, &word) ||
        !text_is(word, "epc") || !text_take_word(&rest, place))
        return false;
    name = text_trim(name);
    const char *hash = text_find(name, "#");
    if (hash && field_decimal(text_between(hash + 1, text_end(name)), &cause))
        *trap = riscv_trap_numbered(cause, text_starts_with(name, "interrupt"));
    else
        *trap = riscv_trap_named(name);
    return true;
}

// "[CAUSE] exception @ 0xPC (0xINSN)" or "exception : 0xPC".
static bool read_rvfi_exception(struct text rest, struct event *trap, struct text *place)
{
    struct text name, word;
    if (!text_take_word(&rest, &name) ||
        (!text_is(name, "exception") &&
         !(text_take_word(&rest, &word) && text_is(word, "exception"))))
        return false;
    *trap = riscv_trap_named(name);
    return text_take_word(&rest, &word) && (text_is(word, "@") || text_is(word, ":")) &&
           text_take_word(&rest, place);
}

static bool add_trap(const struct reader *reader, struct batch *batch, struct text line,
                     struct text rest, uint32_t hart)
{
    const struct spike *spike = reader->state;
    struct event trap;
    struct text place;
    bool is_trap = hart == SPIKE_NO_HART
                       ? read_rvfi_exception(rest, &trap, &place)
                       : text_take(&rest, "exception") && read_exception(rest, &trap, &place);
    size_t digits = hart == SPIKE_NO_HART ? 16 : spike->pc_digits;
    if (!is_trap || !field_prefixed_hex(place, &trap.pc) ||
        (batch_line_is_cut(batch, place) && place.length < 2 + digits))
        return false;
    trap.pc = low_bytes(trap.pc, riscv_register_size(reader));
    trap.flags |= HAS_PC;
    trap.hart = hart;
    batch_add(batch, trap);
    riscv_add_remark(reader, batch, line);
    return true;
}

// `rest` is what follows "core N:".
static bool add_remark(const struct reader *reader, struct batch *batch, struct text line,
                       struct text rest, uint32_t hart)
{
    struct text word, number;
    uint64_t count;
    if (!text_take_word(&rest, &word))
        return false;
    if (text_is(word, "Executed")) {
        if (!text_take_word(&rest, &number) || !field_decimal(number, &count) ||
            !text_is(text_trim(rest), "times"))
            return false;
        batch_add(batch,
                  (struct event){
                      .kind = SPIKE_REPEATS, .hart = hart, .text = line.start, .value = count});
    } else if (text_is(word, "tval") || text_is(word, "badaddr")) {
        if (batch_line_is_cut(batch, line) || !field_prefixed_hex(text_trim(rest), &count))
            return false;
        batch_add(batch, (struct event){.kind = SPIKE_TRAP_VALUE,
                                        .hart = hart,
                                        .address = low_bytes(count, riscv_register_size(reader))});
    } else if (!text_is(word, ">>>>") && !text_is(word, "trigger")) {
        return false;
    }
    riscv_add_remark(reader, batch, line);
    return true;
}

static bool add_other(const struct reader *reader, struct batch *batch, struct text line,
                      const char *after_hart, uint32_t hart)
{
    struct text rest = text_between(after_hart, text_end(line));
    return add_trap(reader, batch, line, rest, hart) ||
           (hart == SPIKE_NO_HART ? spike_add_late_result(reader, batch, line)
                                  : add_remark(reader, batch, line, rest, hart));
}

__attribute__((noinline)) static void add_any_line(const struct reader *reader, struct batch *batch,
                                                   struct text line)
{
    struct text field;
    struct fields fields = fields_of(&batch->lines, line);
    struct executed executed;
    bool is_ours = take_hart(&fields, &field, &executed);
    if (is_ours && take_executed(&fields, field, &executed))
        add_executed(reader, batch, line, &executed);
    else if (!is_ours || !add_other(reader, batch, line, field.start, executed.hart))
        batch_add_unparsed(batch, line);
}

// Adds the fetch on line `number`, and its commit if that is the next line. Returns how many lines
// it took.
static inline size_t add_fetch(const struct reader *reader, struct batch *batch, size_t number,
                               struct text line, size_t pc_digits, struct executed *executed)
{
    add_executed(reader, batch, line, executed);
    if (number + 1 == batch->lines.ends.count)
        return 1;
    struct text next = line_index_get(&batch->lines, number + 1);
    unsigned size = batch->events.items[batch->events.count - 1].size;
    if (!commits_in_columns(next, line, size, pc_digits, executed) || !riscv_make_room(batch, next))
        return 1;
    retire(reader, batch, &batch->events.items[batch->events.count - 1], next, executed,
           batch->events.count);
    return 2;
}

static inline void parse_lines(const struct reader *reader, struct batch *batch, size_t pc_digits)
{
    for (size_t i = 0; i < batch->lines.ends.count;) {
        struct text line = line_index_get(&batch->lines, i);
        struct executed executed;
        if (!riscv_make_room(batch, line))
            return;
        if (read_in_columns(line, false, pc_digits, &executed)) {
            i += add_fetch(reader, batch, i, line, pc_digits, &executed);
            continue;
        }
        if (read_in_columns(line, true, pc_digits, &executed))
            add_executed(reader, batch, line, &executed);
        else
            add_any_line(reader, batch, line);
        i++;
    }
}

// With a copy of the loop for each width, every column is a constant.
FLATTEN static void parse(const struct reader *restrict reader, struct batch *restrict batch)
{
    const struct spike *spike = reader->state;
    if (spike->pc_digits == 16)
        parse_lines(reader, batch, 16);
    else
        parse_lines(reader, batch, 8);
}

// What the first lines tell of the options and the producer.
struct survey {
    size_t fetches, commits;
    bool has_assembly, has_bare_commits, has_short_values;
    size_t pc_digits;
};

static struct survey survey(const struct line_index *head)
{
    struct survey found = {0};
    for (size_t i = 0; i < head->ends.count; i++) {
        struct fields fields = fields_of(head, line_index_get(head, i));
        struct text field;
        struct executed executed;
        if (!take_hart(&fields, &field, &executed) || !take_executed(&fields, field, &executed))
            continue;
        if (executed.pc_digits > found.pc_digits)
            found.pc_digits = executed.pc_digits;
        field = fields_next(&fields);
        if (!executed.privilege) {
            found.fetches++;
            found.has_assembly |= riscv_is_assembly(field);
            continue;
        }
        found.commits++;
        found.has_bare_commits |= executed.hart == SPIKE_NO_HART;
        if (text_is(field, "x"))
            fields_next(&fields);
        struct text value = fields_next(&fields);
        found.has_short_values |= text_starts_with(field, "x") && value.length == 2 + 8 &&
                                  text_end(value) != text_end(head->block);
    }
    return found;
}

static size_t detect(const struct line_index *head)
{
    struct survey found = survey(head);
    return found.fetches + found.commits;
}

static bool open_log(struct reader *reader, const struct line_index *head, struct error *error)
{
    struct spike *spike = reader->state = calloc(1, sizeof *spike);
    if (!spike || !(spike->pairing = spike_pairing_create()))
        return error_no_memory(error);
    struct survey found = survey(head);
    bool is_narrow = found.has_short_values || found.pc_digits == 8;
    spike->pc_digits = found.pc_digits;
    spike->value_digits = is_narrow ? 8 : 16;
    riscv_choose_isa(reader, is_narrow ? ISA_RISCV32 : ISA_RISCV64);
    if (found.has_bare_commits)
        spike->first_hart = riscv_hart_in_name(reader, "hart_", 10);

    // An instruction that traps has no commit line. The cores that imitate those lines print them
    // at write-back, and nothing tells their logs from Spike's.
    if (found.commits) {
        reader->habits.omits_trapping_instructions = true;
        reader->habits.max_overtakers = RISCV_MAX_OVERTAKERS;
    }
    reader->habits.has_late_results = found.has_bare_commits; // Rocket's "x10 p10"
    if (found.has_bare_commits || !found.commits)             // the cores log no control registers
        reader->shows.other_writes = found.commits ? SHOWS_SOME : SHOWS_NONE;
    if (found.has_bare_commits) // CVA6 omits loads of floats and into x0
        reader->shows.loads = SHOWS_SOME;
    if (!found.fetches)
        reader->supplies &= ~CONTENT_TRAPS;
    if (!found.has_assembly)
        reader->supplies &= ~CONTENT_ASSEMBLY;
    if (!found.commits)
        reader->supplies &= ~RISCV_EFFECTS;
    if (found.has_bare_commits && !text_find(head->block, "mem 0x"))
        reader->supplies &= ~CONTENT_MEMORY;
    return true;
}

static void close_log(struct reader *reader)
{
    struct spike *spike = reader->state;
    if (spike)
        spike_pairing_free(spike->pairing);
    free(spike);
}

const struct format spike_format = {
    .name = "spike",
    .summary = "Spike's -l and --log-commits; commit logs of CVA6, Rocket and BOOM",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_TRAPS | CONTENT_OPCODES | CONTENT_ASSEMBLY |
                RISCV_EFFECTS | CONTENT_TEXT,
    .shows = {.traps = SHOWS_ALL,
              .loads = SHOWS_ALL,
              .stores = SHOWS_ALL,
              .register_writes = SHOWS_ALL,
              .other_writes = SHOWS_ALL},
    .habits = {.boot_rom = RISCV_BOOT_ROM},
    .reads_columns = true,
    .detect = detect,
    .open = open_log,
    .close = close_log,
    .parse = parse,
    .resolve = spike_pair,
};
