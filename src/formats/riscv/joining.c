#include "formats/riscv/joining.h"

#include "formats/riscv/causes.h"
#include "formats/riscv/shadow.h"
#include "trace/hart_table.h"
#include "trace/original_lines.h"

enum {
    NONE = -1,
    MAX_HELD = 256, // events of one record; a longer one cannot be marked as having trapped
    MAX_ENTRY_VALUES = 12,
    MACHINE_LEVEL = 3,
    PAGE_OFFSET_MASK = 0xfff,
};

// A trap register's number is its level, then 0x41 plus one of these.
enum trap_register {
    TRAP_PC,
    TRAP_CAUSE,
    TRAP_VALUE,
    TRAP_REGISTERS,
};

struct hart {
    struct shadow shadow;
    struct optional_value trap_registers[8][TRAP_REGISTERS];
    unsigned level; // that took the latest trap

    // The instructions whose integer results are still to come.
    uint32_t awaited;
    uint64_t awaited_pcs[32];

    // What a trap between two instructions wrote. It is no effect of the one before, so it is shown
    // as the state in which the handler starts.
    size_t entry_count;
    struct entry_value {
        uint32_t id;
        uint64_t value;
    } entry_values[MAX_ENTRY_VALUES];
};

struct record {
    struct event instruction; // without text. Its kind is EVENT_TEXT if none ran
    ptrdiff_t index;          // of the instruction among the batch's events, or NONE
    uint64_t number;          // of an instruction that `is_numbered`
    bool is_numbered, is_repeat;
    bool has_result, needs_accesses;
    unsigned trap_writes; // a bit for each enum trap_register
};

struct joining {
    struct joining_rules rules;
    struct hart_table harts;
    struct hart *hart;

    struct record record;
    struct event trap;   // of the record, if its kind says so
    struct event access; // a physical one, which may yet prove to be a read of a page table

    // The events of the record that was open at the end of a block.
    struct event held[MAX_HELD];
    size_t held_count;
    struct buffer held_text;

    max_align_t own[];
};

static bool switch_hart(struct joining *joining, uint32_t id)
{
    struct hart *hart = hart_table_find(&joining->harts, id);
    if (!hart && (hart = hart_table_add(&joining->harts, id, sizeof *hart)))
        hart->level = MACHINE_LEVEL;
    joining->hart = hart ? hart : joining->hart;
    return hart != NULL;
}

bool joining_open(struct reader *reader, struct joining_rules rules, struct error *error)
{
    struct joining *joining = reader->state = calloc(1, sizeof *joining + rules.own_size);
    if (!joining || !switch_hart(joining, 0))
        return error_no_memory(error);
    joining->rules = rules;
    joining->record.index = NONE;
    return true;
}

void *joining_own(const struct reader *reader)
{
    return ((struct joining *)reader->state)->own;
}

void joining_close(struct reader *reader)
{
    struct joining *joining = reader->state;
    if (joining) {
        hart_table_free(&joining->harts);
        buffer_free(&joining->held_text);
    }
    free(joining);
}

bool joining_set_unusual_value(struct batch *batch, struct event *effect, struct text digits)
{
    const size_t word_digits = 16;
    size_t high_digits = digits.length > word_digits ? digits.length - word_digits : 0;
    for (size_t i = 0; i < high_digits; i++) {
        if (hex_digit(digits.start[i]) < 0)
            return false;
    }
    struct text low = text_after(digits, high_digits);
    struct optional_value shown = {0};
    if (!(shown.is_known = field_hex(low, &shown.value)))
        shown = optional_undefined(low);
    riscv_set_value(batch, effect, shown);
    if (high_digits > 0)
        event_set_digits(effect, digits);
    return !shown.is_malformed;
}

struct event joining_trap_of(uint64_t mcause)
{
    // A CLIC keeps other state above the twelve bits of the code.
    return riscv_trap_numbered(mcause & 0xfff, mcause > INT32_MAX);
}

bool joining_trap_is_between(const struct event *trap)
{
    // The access fault, page fault and guest page fault of a fetch.
    return trap->flags & IS_INTERRUPT || trap->value == 1 || trap->value == 12 || trap->value == 20;
}

static bool is_open(const struct record *record, const struct batch *batch)
{
    return record->index != NONE && batch->events.count - (size_t)record->index <= MAX_HELD;
}

static void keep_entry_value(struct hart *hart, const struct event *write)
{
    size_t i = 0;
    while (i < hart->entry_count && hart->entry_values[i].id != write->register_id)
        i++;
    if (i == MAX_ENTRY_VALUES || write->kind != EVENT_REGISTER_WRITE || !(write->flags & HAS_VALUE))
        return;
    hart->entry_values[i] = (struct entry_value){write->register_id, write->value};
    hart->entry_count += i == hart->entry_count;
}

static void add_entry_values(const struct reader *reader, struct joining *joining,
                             struct batch *batch)
{
    struct hart *hart = joining->hart;
    for (size_t i = 0; i < hart->entry_count; i++) {
        struct riscv_register shown = {(uint16_t)hart->entry_values[i].id,
                                       .contents = known(hart->entry_values[i].value)};
        riscv_add_register(reader, batch, &joining->record.instruction, EVENT_REGISTER_VALUE,
                           shown);
    }
    hart->entry_count = 0;
}

// Whisper lists an instruction that could not be fetched, and only the cause tells so.
static void retract_instruction(struct joining *joining, struct batch *batch)
{
    struct event *items = batch->events.items;
    size_t kept = (size_t)joining->record.index;
    items[kept] = (struct event){
        .hart = items[kept].hart, .text = items[kept].text, .text_length = items[kept].text_length};
    for (size_t i = ++kept; i < batch->events.count; i++) {
        if (items[i].kind == EVENT_TEXT)
            items[kept++] = items[i];
        else
            keep_entry_value(joining->hart, &items[i]);
    }
    batch->events.count = kept;
}

static struct optional_value trap_register(const struct joining *joining, enum trap_register which,
                                           bool is_at_end)
{
    bool is_current = joining->record.trap_writes >> which & 1 ||
                      (joining->rules.shows_only_changes && !is_at_end);
    return is_current ? joining->hart->trap_registers[joining->hart->level][which]
                      : (struct optional_value){0};
}

// The record's trap, with all that its lines have told of it.
static struct event completed_trap(const struct joining *joining, bool is_at_end)
{
    const struct event *instruction = &joining->record.instruction;
    struct event trap = joining->trap;
    struct optional_value pc = trap_register(joining, TRAP_PC, is_at_end),
                          cause = trap_register(joining, TRAP_CAUSE, is_at_end),
                          value = trap_register(joining, TRAP_VALUE, is_at_end);
    if (!(trap.flags & HAS_VALUE) && cause.is_known)
        trap = joining_trap_of(cause.value);
    if (!(trap.flags & (HAS_ADDRESS | IS_INTERRUPT)) && value.is_known) {
        trap.flags |= HAS_ADDRESS;
        trap.address = value.value;
    }
    if (pc.is_known || instruction->flags & HAS_PC) {
        trap.flags |= HAS_PC;
        trap.pc = pc.is_known ? pc.value : instruction->pc;
    }
    trap.hart = instruction->hart;
    return trap;
}

static void infer_accesses(const struct reader *reader, struct joining *joining,
                           struct batch *batch, bool with_store)
{
    if (joining->record.needs_accesses)
        shadow_add_accesses(&joining->hart->shadow, reader, batch, &joining->record.instruction,
                            with_store);
    joining->record.needs_accesses = false;
}

static void release_access(struct joining *joining, struct batch *batch)
{
    if (joining->access.kind != EVENT_TEXT)
        batch_add(batch, joining->access);
    joining->access.kind = EVENT_TEXT;
}

static void close_record(const struct reader *reader, struct joining *joining, struct batch *batch,
                         bool is_at_end)
{
    struct record *record = &joining->record;
    struct event trap = {0};
    if (joining->trap.kind == EVENT_TRAP)
        trap = completed_trap(joining, is_at_end);
    joining->trap = (struct event){0};
    // The end of the file may have taken the lines that tell what kind of trap it was.
    bool has_trap = trap.kind == EVENT_TRAP &&
                    (!is_at_end || (trap.flags & (HAS_VALUE | HAS_PC)) == (HAS_VALUE | HAS_PC));
    bool is_own = trap.kind == EVENT_TRAP && record->instruction.kind == EVENT_INSTRUCTION &&
                  !(trap.flags & IS_INTERRUPT) && trap.pc == record->instruction.pc;
    if (!is_own) {
        release_access(joining, batch);
        infer_accesses(reader, joining, batch, joining->rules.infers == INFERS_LOADS_AND_STORES);
    } else if (has_trap && is_open(record, batch)) {
        if (joining_trap_is_between(&trap))
            retract_instruction(joining, batch);
        else
            batch->events.items[record->index].flags |= IS_UNRETIRED;
    }
    joining->access.kind = EVENT_TEXT;
    if (has_trap)
        batch_add(batch, trap);
}

static inline void start_record(const struct reader *reader, struct joining *joining,
                                struct batch *batch)
{
    struct record *record = &joining->record;
    if (record->needs_accesses | joining->trap.kind | joining->access.kind)
        close_record(reader, joining, batch, false);
    record->index = NONE;
    record->is_numbered = record->is_repeat = record->has_result = record->needs_accesses = false;
    record->trap_writes = 0;
}

static bool continues(const struct record *record, const struct event *line)
{
    const struct event *first = &record->instruction;
    return line->time == record->number && line->hart == first->hart && line->pc == first->pc &&
           line->opcode == first->opcode && line->privilege == first->privilege;
}

// Of an access that may not have taken place, neither address nor data is worked out.
static void doubt_access(struct joining *joining, const struct event *next)
{
    const struct event *own = &joining->record.instruction;
    if (next->hart == own->hart && next->pc != own->pc + own->size)
        joining->hart->shadow.operands.reads.count = 0;
}

static inline void take_instruction(const struct reader *reader, struct joining *joining,
                                    struct batch *batch, const struct event *line)
{
    struct record *record = &joining->record;
    bool is_repeat = record->is_numbered && continues(record, line);
    if (!is_repeat) {
        if (record->needs_accesses && joining->rules.omits_traps)
            doubt_access(joining, line);
        start_record(reader, joining, batch);
        if (line->hart != record->instruction.hart && !switch_hart(joining, line->hart))
            batch->out_of_memory = true;
        record->instruction = *line;
        record->instruction.time = line->flags & HAS_TIME ? line->time : 0;
        record->number = line->time;
    }
    record->is_repeat = is_repeat;
    record->is_numbered = line->scratch_mark & JOINING_IS_NUMBERED;
    if (is_repeat || line->scratch_mark & (JOINING_DID_NOT_RUN | JOINING_CANNOT_STAND_ALONE)) {
        // Console text may have spoiled the mark on the first line.
        bool is_retracted = line->scratch_mark & JOINING_DID_NOT_RUN && is_open(record, batch);
        if (is_retracted) {
            retract_instruction(joining, batch);
            record->index = NONE;
            record->needs_accesses = false;
        }
        if (!is_repeat || is_retracted) {
            record->instruction.kind = EVENT_TEXT;
            joining->trap.kind = EVENT_TRAP;
        }
        if (reader->needs & CONTENT_TEXT)
            batch_add_text(batch, event_text(line))->hart = line->hart;
        return;
    }
    record->index = (ptrdiff_t)batch->events.count;
    struct event *added = batch_add(batch, *line);
    added->time = record->instruction.time;
    added->scratch_mark = 0;
    if (joining->hart->entry_count > 0)
        add_entry_values(reader, joining, batch);
    if (reader->needs & CONTENT_MEMORY) {
        struct shadow *shadow = &joining->hart->shadow;
        shadow_start(shadow, reader, line);
        record->needs_accesses = joining->rules.infers != INFERS_NOTHING &&
                                 (shadow->operands.access.loads || shadow->operands.access.stores);
    }
}

// Whether the write is a trap's, and not what the instruction is there to do. One that traps on
// its way to mepc is told by mcause. With a CLIC, mret and writes to mstatus change mcause too.
static bool is_written_by_trap(const struct event *instruction, enum trap_register which)
{
    uint32_t opcode = instruction->opcode;
    bool is_system = instruction->kind == EVENT_INSTRUCTION && (opcode & 0x7f) == 0x73;
    bool is_csr = is_system && (opcode >> 12 & 3) != 0;
    bool names_pc = is_csr && (opcode >> 20 & 0xff) == 0x41 + TRAP_PC;
    bool is_return = is_system && (opcode & 0x0fffffff) == 0x00200073;
    return which == TRAP_PC ? !names_pc : which == TRAP_CAUSE && (is_csr ? names_pc : !is_return);
}

static void note_trap_register(struct joining *joining, const struct event *shown)
{
    struct record *record = &joining->record;
    unsigned level = (shown->register_id - REGISTER_CONTROL) >> 8;
    enum trap_register which = (shown->register_id & 0xff) - 0x41;
    joining->hart->trap_registers[level][which] =
        (struct optional_value){shown->flags & HAS_VALUE, .value = shown->value};
    if (shown->kind != EVENT_REGISTER_WRITE)
        return;
    record->trap_writes |= 1U << which;
    // Before the first instruction, registers are only reset.
    if ((record->instruction.flags & HAS_PC || joining->trap.kind == EVENT_TRAP) &&
        is_written_by_trap(&record->instruction, which)) {
        joining->trap.kind = EVENT_TRAP;
        joining->hart->level = level;
    }
}

static inline void stamp(struct event *effect, const struct event *owner)
{
    effect->flags =
        (effect->flags & ~JOINING_IS_REPEATED) | (owner->flags & (HAS_PC | HAS_TIME | HAS_CYCLE));
    effect->hart = owner->hart;
    effect->pc = owner->pc;
    effect->time = owner->time;
    effect->cycle = owner->cycle;
}

static inline void take_register(const struct reader *reader, struct joining *joining,
                                 struct batch *batch, const struct event *shown)
{
    struct record *record = &joining->record;
    struct hart *hart = joining->hart;
    unsigned id = shown->register_id;
    if (riscv_is_trap_register(id))
        note_trap_register(joining, shown);
    if (reader->needs & CONTENT_MEMORY) {
        shadow_note(&hart->shadow, shown);
        record->has_result |= id < REGISTER_VECTOR && shown->kind == EVENT_REGISTER_WRITE;
        release_access(joining, batch);
    }
    if (record->instruction.kind != EVENT_INSTRUCTION && joining->trap.kind == EVENT_TRAP) {
        if (id >= REGISTER_CONTROL)
            keep_entry_value(hart, shown);
        return;
    }
    if (id < COUNT_OF(hart->awaited_pcs) && !(shown->flags & (HAS_VALUE | HAS_DIGITS))) {
        hart->awaited |= 1U << id;
        hart->awaited_pcs[id] = record->instruction.pc;
    }
    if (riscv_needs_register(reader, id))
        stamp(batch_add(batch, *shown), &record->instruction);
}

// It has its own hart and clock.
static void take_late_result(const struct reader *reader, struct joining *joining,
                             struct batch *batch, struct event result)
{
    struct hart *hart = hart_table_find(&joining->harts, result.hart);
    unsigned id = result.register_id;
    if (hart && hart->awaited >> id & 1) {
        hart->awaited &= ~(1U << id);
        result.flags |= HAS_PC;
        result.pc = hart->awaited_pcs[id];
    }
    if (hart)
        shadow_note(&hart->shadow, &result);
    if (riscv_needs_register(reader, id))
        batch_add(batch, result);
}

// With paging on, Sail shows the accesses to page tables like any other. The instruction's own is
// the last before its result that has the right offset in its page.
static void take_physical_access(struct joining *joining, struct batch *batch, struct event access,
                                 unsigned register_size)
{
    const struct shadow *shadow = &joining->hart->shadow;
    const struct riscv_access *expected = &shadow->operands.access;
    struct optional_value address = shadow_address(shadow);
    uint64_t offset = (access.address - address.value) & PAGE_OFFSET_MASK;
    bool is_expected = access.kind == EVENT_STORE ? expected->stores || access.size > 8
                                                  : expected->loads && !joining->record.has_result;
    if (!is_expected || (address.is_known && offset >= expected->size))
        return;
    uint64_t physical = access.address;
    if (address.is_known) {
        access.address = low_bytes(address.value + offset, register_size);
        access.flags |= access.address == physical ? 0 : IS_INFERRED;
    } else if (joining->record.instruction.privilege != 'M') {
        access.flags &= ~HAS_ADDRESS;
        access.address = 0;
    }
    if (expected->is_multiple || access.kind != joining->access.kind ||
        access.address != joining->access.address)
        release_access(joining, batch);
    joining->access = access;
    if (access.flags & HAS_DIGITS) // its text does not outlive the block
        release_access(joining, batch);
}

static inline void take_access(const struct reader *reader, struct joining *joining,
                               struct batch *batch, struct event access)
{
    struct record *record = &joining->record;
    bool is_store = access.kind == EVENT_STORE;
    if (record->instruction.kind != EVENT_INSTRUCTION ||
        (record->is_repeat && access.flags & JOINING_IS_REPEATED))
        return;
    if (is_store) // an atomic operation's load comes first
        infer_accesses(reader, joining, batch, false);
    record->needs_accesses = false;
    stamp(&access, &record->instruction);
    if (joining->hart->shadow.translates &&
        (is_store ? joining->rules.has_physical_stores : joining->rules.has_physical_loads))
        take_physical_access(joining, batch, access, riscv_register_size(reader));
    else
        batch_add(batch, access);
}

// It may have had the instruction's result or, if it looks like a record, any other.
static void take_skipped_line(struct joining *joining, const struct event *line)
{
    struct shadow *shadow = &joining->hart->shadow;
    joining->record.index = NONE; // the line stays in its own batch, where its number is known
    if (!joining->record.has_result)
        shadow_forget(shadow, shadow->operands.destination);
    if (line->flags & IS_DAMAGED)
        shadow->known = 0;
}

static inline void take_event(const struct reader *reader, struct joining *joining,
                              struct batch *batch, const struct event *event)
{
    if (event->kind == EVENT_INSTRUCTION) {
        take_instruction(reader, joining, batch, event);
    } else if (event->flags & IS_LATE) {
        take_late_result(reader, joining, batch, *event);
    } else if (event->kind == EVENT_REGISTER_WRITE || event->kind == EVENT_REGISTER_VALUE) {
        take_register(reader, joining, batch, event);
    } else if (event->kind == EVENT_LOAD || event->kind == EVENT_STORE) {
        take_access(reader, joining, batch, *event);
    } else if (event->kind == EVENT_TRAP) {
        joining->trap = *event;
    } else if (event->kind == JOINING_BETWEEN) {
        start_record(reader, joining, batch);
        joining->record.instruction = (struct event){.hart = joining->record.instruction.hart};
    } else {
        if (event->flags & IS_UNPARSED)
            take_skipped_line(joining, event);
        batch_add(batch, *event)->hart = joining->record.instruction.hart;
    }
}

// An instruction is not handed on before its record has told whether it trapped.
static bool hold_open_record(const struct reader *reader, struct joining *joining,
                             struct batch *batch)
{
    struct record *record = &joining->record;
    joining->held_count = joining->held_text.length = 0;
    if (!is_open(record, batch))
        return true;
    for (size_t i = (size_t)record->index; i < batch->events.count; i++) {
        if (reader->needs & CONTENT_ORIGINAL_LINES)
            original_line_restore(batch, &batch->events.items[i]);
        joining->held[joining->held_count++] = batch->events.items[i];
        buffer_add_text(&joining->held_text, event_text(&batch->events.items[i]));
    }
    batch->events.count = (size_t)record->index;
    return !joining->held_text.failed;
}

static void restore_open_record(struct joining *joining, struct batch *batch)
{
    const char *text = batch_keep_text(batch, buffer_text(&joining->held_text)).start;
    for (size_t i = 0; i < joining->held_count; i++) {
        batch_add(batch, joining->held[i])->text = joining->held[i].text ? text : NULL;
        text += joining->held[i].text_length;
    }
    joining->record.index = joining->held_count > 0 ? 0 : NONE;
}

static void finish(const struct reader *reader, struct joining *joining, struct batch *batch)
{
    struct record *record = &joining->record;
    struct shadow *shadow = &joining->hart->shadow;
    // A cut may have taken the access itself, or the result.
    if (batch->block.length > 0 && !text_ends_with(batch->block, "\n"))
        record->needs_accesses = false;
    if (!record->has_result)
        shadow_forget(shadow, shadow->operands.destination);
    close_record(reader, joining, batch, true);
}

FLATTEN static void take_events(const struct reader *restrict reader,
                                struct joining *restrict joining, struct batch *restrict batch,
                                struct events parsed)
{
    for (size_t i = 0; i < parsed.count && !batch->out_of_memory; i++)
        take_event(reader, joining, batch, &parsed.items[i]);
}

bool joining_resolve(struct reader *reader, struct batch *batch, struct error *error)
{
    struct joining *joining = reader->state;
    struct events parsed = batch_take_events(batch);
    restore_open_record(joining, batch);
    take_events(reader, joining, batch, parsed);
    if (batch->out_of_memory)
        return error_no_memory(error);
    if (!batch->is_last)
        return hold_open_record(reader, joining, batch) || error_no_memory(error);
    finish(reader, joining, batch);
    return true;
}
