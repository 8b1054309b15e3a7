// Joins what a Spike log spreads over several lines: a fetch and its commit or its exception, an
// instruction and the count of its repeats, a late result and the instruction that it is for.
#include "formats/riscv/late.h"
#include "formats/spike/spike.h"
#include "trace/hart_table.h"
#include "trace/original_lines.h"

#include <stdlib.h>

enum {
    MAX_HELD = 8, // a fetch and the empty lines after it
    NONE = -1,
};

// In a whole log. Spike needs many minutes for so many, whereas one damaged count could keep us
// busy for years.
#define MAX_REPEATS UINT64_C(10000000000)

struct hart {
    uint32_t id;
    struct event last; // its latest instruction, without text
    bool awaits_commit;
    // It waits for the handler's first instruction, since the count of the repeats that it
    // interrupted comes only with that.
    struct event trap;
};

struct spike_pairing {
    struct hart_table harts;
    struct hart *hart; // of the latest line
    bool has_commits, has_late_results;

    // The latest fetch is not handed on before the next line has told whether it retired.
    ptrdiff_t open_fetch; // its index among the batch's events, or NONE
    struct event held[MAX_HELD];
    size_t held_count;
    struct buffer held_text;

    struct late_results late;

    // A batch that repeats have filled is continued from here.
    struct event repeat;
    uint64_t repeats_due;
    size_t next_parsed; // 0 at the start of a block
    uint64_t all_repeats;
};

struct spike_pairing *spike_pairing_create(void)
{
    return calloc(1, sizeof(struct spike_pairing));
}

void spike_pairing_free(struct spike_pairing *pairing)
{
    if (!pairing)
        return;
    hart_table_free(&pairing->harts);
    buffer_free(&pairing->held_text);
    late_results_free(&pairing->late);
    free(pairing);
}

static bool switch_hart(struct spike_pairing *pairing, uint32_t id)
{
    pairing->hart = hart_table_get(&pairing->harts, id, sizeof *pairing->hart);
    if (!pairing->hart)
        return false;
    pairing->hart->id = id;
    pairing->open_fetch = NONE;
    return true;
}

// Parsing has already joined a commit to a fetch on the line before, whose text it then has.
static bool is_lone_commit(const struct event *instruction)
{
    struct text rest = event_text(instruction), field;
    if (text_find(rest, ":"))
        text_take_until(&rest, ':', &field);
    return text_take_word(&rest, &field) && field.length == 1;
}

static inline void release_trap(struct hart *hart, struct batch *batch)
{
    if (hart->trap.kind == EVENT_TRAP) {
        batch_add(batch, hart->trap);
        hart->trap.kind = EVENT_TEXT;
    }
}

static inline void add_instruction(struct spike_pairing *pairing, struct batch *batch,
                                   const struct event *event, unsigned needs, uint32_t hart_id)
{
    struct hart *hart = pairing->hart;
    bool is_commit = event->privilege != 0;
    pairing->has_commits |= is_commit;
    if (is_commit && hart->awaits_commit && hart->last.pc == event->pc &&
        hart->last.opcode == event->opcode && is_lone_commit(event)) {
        if (pairing->open_fetch != NONE)
            batch->events.items[pairing->open_fetch].privilege = event->privilege;
        if (needs & CONTENT_TEXT)
            batch_add_text(batch, event_text(event))->hart = hart_id;
    } else {
        release_trap(hart, batch);
        batch_add(batch, *event)->hart = hart_id;
        hart->last.pc = event->pc;
        hart->last.opcode = event->opcode;
        hart->last.size = event->size;
    }
    hart->awaits_commit = !is_commit;
    pairing->open_fetch = is_commit ? NONE : (ptrdiff_t)batch->events.count - 1;
}

static void add_trap(struct spike_pairing *pairing, struct batch *batch, struct event trap)
{
    struct hart *hart = pairing->hart;
    if (!(trap.flags & HAS_PC) && hart->trap.kind == EVENT_TRAP) {
        // RVFI has just called this interrupt an exception, with the cause of an earlier one.
        trap.flags |= HAS_PC;
        trap.pc = hart->trap.pc;
    } else {
        release_trap(hart, batch);
    }
    if (pairing->open_fetch != NONE && !(trap.flags & IS_INTERRUPT) && hart->last.pc == trap.pc)
        batch->events.items[pairing->open_fetch].flags |= IS_UNRETIRED;
    hart->trap = trap;
    hart->awaits_commit = false;
    pairing->open_fetch = NONE;
}

// The first of the N executions has a line of its own; the others become due.
static void start_repeats(struct spike_pairing *pairing, struct batch *batch,
                          const struct event *record, uint32_t hart_id)
{
    pairing->open_fetch = NONE;
    // Commit lines are not folded.
    if (pairing->has_commits || pairing->hart->last.size == 0 || record->value == 0)
        return;
    if (record->value - 1 > MAX_REPEATS - pairing->all_repeats) {
        batch->damage = "jumps to themselves are repeated more often than the limit of 10 billion";
        batch->damage_at = record->text;
        batch->is_last = true;
        batch->parsed.count = (size_t)(record - batch->parsed.items);
        return;
    }
    pairing->repeats_due = record->value - 1;
    pairing->all_repeats += pairing->repeats_due;
    pairing->repeat = pairing->hart->last;
    pairing->repeat.kind = EVENT_INSTRUCTION;
    pairing->repeat.flags = HAS_PC | HAS_OPCODE;
    pairing->repeat.hart = hart_id;
}

// False if the batch is full before all that are due have been added.
static bool add_due_repeats(struct spike_pairing *pairing, struct batch *batch)
{
    for (; pairing->repeats_due > 0 && !batch_is_full(batch) && !batch->out_of_memory;
         pairing->repeats_due--)
        batch_add(batch, pairing->repeat);
    return pairing->repeats_due == 0;
}

static bool hold_open_fetch(struct spike_pairing *pairing, struct batch *batch, unsigned needs)
{
    pairing->held_count = 0;
    pairing->held_text.length = 0;
    if (pairing->open_fetch == NONE)
        return true;
    for (size_t i = (size_t)pairing->open_fetch; i < batch->events.count; i++) {
        if (needs & CONTENT_ORIGINAL_LINES)
            original_line_restore(batch, &batch->events.items[i]);
        pairing->held[pairing->held_count++] = batch->events.items[i];
        buffer_add_text(&pairing->held_text, event_text(&batch->events.items[i]));
    }
    batch->events.count = (size_t)pairing->open_fetch;
    return !pairing->held_text.failed;
}

static void restore_open_fetch(struct spike_pairing *pairing, struct batch *batch)
{
    const char *text = batch_keep_text(batch, buffer_text(&pairing->held_text)).start;
    for (size_t i = 0; i < pairing->held_count; i++) {
        batch_add(batch, pairing->held[i])->text = text;
        text += pairing->held[i].text_length;
    }
    pairing->open_fetch = pairing->held_count > 0 ? 0 : NONE;
}

static inline void add_event(const struct reader *reader, struct spike_pairing *pairing,
                             struct batch *batch, struct event *event, uint32_t hart_id)
{
    if (event->kind == EVENT_INSTRUCTION) {
        add_instruction(pairing, batch, event, reader->needs, hart_id);
        return;
    }
    if (event->kind == EVENT_TRAP) {
        event->hart = hart_id;
        add_trap(pairing, batch, *event);
    } else if (event->kind == SPIKE_TRAP_VALUE) {
        pairing->hart->trap.flags |= HAS_ADDRESS;
        pairing->hart->trap.address = event->address;
    } else if (event->kind == SPIKE_REPEATS) {
        start_repeats(pairing, batch, event, hart_id);
    } else {
        pairing->has_late_results |= (event->flags & IS_LATE) != 0;
        // A skipped line stays in its own batch, where its number is known.
        if (event->flags & IS_UNPARSED || event->kind != EVENT_TEXT ||
            (ptrdiff_t)batch->events.count - pairing->open_fetch >= MAX_HELD)
            pairing->open_fetch = NONE;
        batch_add(batch, *event)->hart = hart_id;
    }
}

// How many of the events after an instruction can be delivered as they were parsed, as nearly all
// can. They end before a later instruction, which sets the hart's state anew.
static size_t count_finished(const struct event *instruction, const struct event *end)
{
    const struct event *stop = instruction + 1;
    bool is_commit = instruction->privilege != 0;
    for (const struct event *event = stop; event < end; event++) {
        bool is_instruction = event->kind == EVENT_INSTRUCTION;
        if ((event->hart != instruction->hart) | (event->kind > EVENT_STORE) |
            ((event->flags & IS_LATE) != 0) |
            (is_instruction & ((event->privilege != 0) != is_commit)))
            break;
        stop = is_instruction ? event : stop;
    }
    return (size_t)(stop - instruction - 1);
}

// Hands on `count` parsed events from `first`. If they are most of the block, and are to keep their
// places, it is cheaper to move all the others and let the two arrays change roles.
static bool keep_finished(struct batch *batch, size_t first, size_t count)
{
    struct events *kept = &batch->events, *parsed = &batch->parsed;
    size_t end = first + count, size = sizeof *kept->items;
    if (!array_reserve(kept, parsed->count - first))
        return false;
    if (kept->count != first || count < parsed->count / 2) {
        memcpy(&kept->items[kept->count], &parsed->items[first], count * size);
        kept->count += count;
        return true;
    }
    memcpy(parsed->items, kept->items, first * size);
    memcpy(&kept->items[end], &parsed->items[end], (parsed->count - end) * size);
    struct events emptied = *kept;
    *kept = (struct events){parsed->items, end, parsed->capacity};
    *parsed = (struct events){emptied.items, parsed->count, emptied.capacity};
    return true;
}

// Goes through the parsed events from `next_parsed`, and sets `has_more` if repeats fill the batch.
// False when memory runs out.
static bool pair_events(const struct reader *reader, struct batch *batch)
{
    const struct spike *spike = reader->state;
    struct spike_pairing *pairing = spike->pairing;
    const struct events *parsed = &batch->parsed;
    for (size_t i = pairing->next_parsed; i < parsed->count && !batch->out_of_memory; i++) {
        struct event *event = &parsed->items[i];
        if (event->hart != pairing->hart->id && event->hart != SPIKE_NO_HART &&
            event->kind != EVENT_TEXT && !switch_hart(pairing, event->hart))
            return false;
        add_event(reader, pairing, batch, event, spike->first_hart + pairing->hart->id);
        if (event->kind == SPIKE_REPEATS && !add_due_repeats(pairing, batch)) {
            pairing->next_parsed = i + 1;
            batch->has_more = true;
            return true;
        }
        if (event->kind != EVENT_INSTRUCTION || event->hart == SPIKE_NO_HART ||
            spike->first_hart != 0)
            continue;
        size_t count = count_finished(event, parsed->items + parsed->count);
        if (!keep_finished(batch, i + 1, count))
            return false;
        i += count;
    }
    pairing->next_parsed = 0;
    for (size_t i = 0; batch->is_last && i < pairing->harts.count; i++)
        release_trap(pairing->harts.items[i].state, batch);
    return !batch->out_of_memory &&
           (batch->is_last || hold_open_fetch(pairing, batch, reader->needs));
}

bool spike_pair(struct reader *reader, struct batch *batch, struct error *error)
{
    struct spike_pairing *pairing = ((const struct spike *)reader->state)->pairing;
    if (!pairing->hart && !switch_hart(pairing, 0))
        return error_no_memory(error);
    if (pairing->next_parsed == 0) {
        batch_take_events(batch);
        restore_open_fetch(pairing, batch);
    }
    if (!add_due_repeats(pairing, batch))
        batch->has_more = true;
    else if (!pair_events(reader, batch))
        return error_no_memory(error);
    return !pairing->has_late_results || late_match(&pairing->late, reader, batch, error);
}
