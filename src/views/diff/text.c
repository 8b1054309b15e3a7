#include "isa/registers.h"
#include "views/diff/snapshot.h"

#include <inttypes.h>
#include <stdio.h>

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void start_heading(struct diff_page *page, const struct hart_diff *hart, const char *words)
{
    buffer_add_char(page->buffer, '\n');
    buffer_style(page->buffer, STYLE_HEADING);
    if (page->diff->harts.count > 1)
        buffer_printf(page->buffer, "Hart %" PRIu32 ". ", hart->hart);
    buffer_add(page->buffer, words);
    buffer_style(page->buffer, STYLE_PLAIN);
}

static void add_snapshots(struct diff_page *page, const struct difference *difference)
{
    for (size_t side = 0; side < 2; side++) {
        if (difference->snapshots[side].events.count > 0)
            diff_add_snapshot(page, side, &difference->snapshots[side]);
    }
}

const char *mismatch_word(const struct mismatch *mismatch, size_t side, char room[MISMATCH_ROOM])
{
    const struct diff_event *item = &mismatch->events[side];
    uint64_t number = mismatch->field == FIELD_OPCODE    ? item->opcode
                      : mismatch->field == FIELD_ADDRESS ? item->address
                                                         : item->value;
    if (mismatch->field == FIELD_PRIVILEGE)
        snprintf(room, MISMATCH_ROOM, "%c", (char)item->privilege);
    else
        snprintf(room, MISMATCH_ROOM, "0x%" PRIx64, number);
    return item->kind != EVENT_TEXT ? room : NULL;
}

static void add_subject(struct diff_page *page, const struct mismatch *mismatch)
{
    struct buffer *buffer = page->buffer;
    const struct diff_event *subject = mismatch_subject(mismatch);
    bool is_load = subject->kind == EVENT_LOAD;
    if (mismatch->field == FIELD_REGISTER) {
        buffer_add(buffer,
                   subject->kind == EVENT_REGISTER_VALUE ? "the operand " : "the write to ");
        register_add_name(buffer, diff_isa(page->diff), subject->register_id);
    } else if (mismatch->field == FIELD_DATA) {
        buffer_add(buffer, is_load ? "the data loaded from " : "the data stored to ");
        diff_add_address(page, 0, subject->address);
    } else if (mismatch->field == FIELD_ADDRESS) {
        buffer_add(buffer, is_load ? "the address of a load" : "the address of a store");
    } else if (mismatch->field == FIELD_PRIVILEGE) {
        buffer_add(buffer, "the privilege level");
    } else {
        buffer_add(buffer, mismatch->field == FIELD_OPCODE ? "the opcode" : "the cause of a trap");
    }
}

static void add_value_difference(struct diff_page *page, const struct hart_diff *hart)
{
    struct buffer *buffer = page->buffer;
    start_heading(page, hart, "First different value: ");
    add_subject(page, &hart->mismatch);
    for (size_t side = 0; side < 2; side++) {
        char room[MISMATCH_ROOM];
        const char *word = mismatch_word(&hart->mismatch, side, room);
        buffer_printf(buffer, " %s %s in %c", side == 0 ? "is" : "and", word ? word : "missing",
                      side_letter(side));
    }
    buffer_add_char(buffer, '\n');
    if (hart->mismatch.reads_counter)
        buffer_add(buffer, "It comes from a counter; --ignore-counters allows for that.\n");
    add_snapshots(page, &hart->value);
}

static void add_pc_difference(struct diff_page *page, const struct hart_diff *hart)
{
    const struct snapshot *snapshots = hart->pc.snapshots;
    start_heading(page, hart, "First different PC: ");
    buffer_printf(page->buffer, "A goes to 0x%" PRIx64 " and B to 0x%" PRIx64 "\n",
                  snapshot_focus(&snapshots[0])->pc, snapshot_focus(&snapshots[1])->pc);
    add_snapshots(page, &hart->pc);
}

static void add_early_end(struct diff_page *page, const struct hart_diff *hart)
{
    bool stops[] = {hart->last.snapshots[0].events.count > 0,
                    hart->last.snapshots[1].events.count > 0};
    start_heading(page, hart, "Cut short: ");
    if (stops[0] && stops[1])
        buffer_add(page->buffer, "both runs stop before the program's end; --to compares a part\n");
    else
        buffer_printf(page->buffer, "%c stops where %c goes on\n", side_letter(stops[1]),
                      side_letter(stops[0]));
    if (!page->diff->runs[stops[1]].program)
        buffer_add(page->buffer, "Give the ELF file to tell whether main had returned.\n");
    add_snapshots(page, &hart->last);
}

static void add_fields(struct buffer *buffer, const struct hart_diff *hart)
{
    static const char *const names[FIELD_COUNT] = {
        [FIELD_OPCODE] = "opcode",          [FIELD_REGISTER] = "register value",
        [FIELD_ADDRESS] = "memory address", [FIELD_DATA] = "memory value",
        [FIELD_TRAP_CAUSE] = "trap cause",  [FIELD_PRIVILEGE] = "privilege level",
    };
    buffer_printf(buffer, "%" PRIu64 " PC%s", hart->compared, plural(hart->compared));
    for (size_t field = 0; field < FIELD_COUNT; field++) {
        uint64_t count = hart->fields[field];
        if (count > 0)
            buffer_printf(buffer, ", %" PRIu64 " %s%s%s", count, names[field],
                          field == FIELD_ADDRESS && count > 1 ? "e" : "", plural(count));
    }
    buffer_add_char(buffer, '\n');
}

static void add_left_out(struct buffer *buffer, const uint64_t counts[2], const char *what)
{
    if (counts[0] > 0 || counts[1] > 0)
        buffer_printf(buffer, "  left out %s: %" PRIu64 " in A, %" PRIu64 " in B\n", what,
                      counts[0], counts[1]);
}

static void add_stats(struct diff_page *page, const struct hart_diff *hart)
{
    struct buffer *buffer = page->buffer;
    if (hart->compared == 0 && !hart->pc.was_found) {
        start_heading(page, hart, "Nothing was compared: ");
        if (hart->has_instructions[0] && hart->has_instructions[1])
            buffer_add(buffer, "the runs do not meet in the program's code\n");
        else
            buffer_printf(buffer, "%c has no instruction to compare\n",
                          side_letter(hart->has_instructions[0]));
    } else {
        start_heading(page, hart, "Compared ");
        add_fields(buffer, hart);
    }
    add_left_out(buffer, hart->boot, "instructions of boot code");
    add_left_out(buffer, hart->traps, "trapping instructions that one trace omits");
    add_left_out(buffer, hart->exit, "instructions of exit code that differs");
    if (hart->reordered > 0)
        buffer_printf(buffer, "  put in order %" PRIu64 " instruction%s that finished late\n",
                      hart->reordered, plural(hart->reordered));
    if (hart->derived > 0)
        buffer_printf(buffer, "  ignored %" PRIu64 " result%s derived from counters\n",
                      hart->derived, plural(hart->derived));
    if (hart->ending == ENDING_TOGETHER)
        buffer_add(buffer, "  both traces stop at the same instruction, which may not be the "
                           "program's end\n");
    if (hart->value.was_found)
        buffer_add(buffer, "  after the first different value, only PCs were compared\n");
    if (hart->value.was_found && hart->has_moved_code)
        buffer_add(buffer,
                   "  the code has moved, which alone changes values; --pc-only leaves them out\n");
    if (hart->differs_before_main)
        buffer_add(buffer, "  they differ before main is called; --from main leaves that out\n");
}

static void add_trace(struct buffer *buffer, const struct diff *diff, size_t side)
{
    static const char *const lacks[] = {"", "; no register values", "; no memory accesses",
                                        "; no register values or memory accesses"};
    const struct trace_facts *facts = trace_facts(diff->runs[side].trace);
    buffer_printf(buffer, "  %c  ", side_letter(side));
    buffer_add_untrusted(buffer, text_of(facts->input->name));
    buffer_printf(
        buffer, " (%s%s)\n", facts->format->name,
        lacks[!(facts->supplies & CONTENT_REGISTERS) + 2 * !(facts->supplies & CONTENT_MEMORY)]);
}

// Says when data was not compared: two runs on one path with different data count as equal then.
static void add_advice(struct buffer *buffer, const struct diff *diff)
{
    uint64_t compared = 0, values = 0;
    for (size_t i = 0; i < diff->harts.count; i++) {
        const struct hart_diff *hart = diff->harts.items[i];
        compared += hart->compared;
        values += hart->value.was_found + hart->fields[FIELD_REGISTER] + hart->fields[FIELD_DATA];
    }
    if (compared > 0 && values == 0 && !diff->options.pc_only)
        buffer_add(buffer, "Data was not compared. Spike records it with --log-commits, QEMU with "
                           "single steps and -d cpu.\n");
}

static const char *verdict_of(const struct diff *diff)
{
    const char *verdict = "Not equal: nothing was compared.";
    for (size_t i = 0; i < diff->harts.count; i++) {
        const struct hart_diff *hart = diff->harts.items[i];
        if (hart->value.was_found || hart->pc.was_found)
            return "The runs differ.";
        if (hart->compared > 0)
            verdict = "Not equal: the runs agree as far as both go, but a part is missing.";
    }
    return diff_is_equal(diff) ? "The runs are equal." : verdict;
}

bool diff_add_text(struct buffer *buffer, const struct diff *diff,
                   const struct diff_references *references, struct error *error)
{
    struct diff_page page = {buffer, diff, references, error, false};
    buffer_add_styled(buffer, diff_is_equal(diff) ? STYLE_HEADING : STYLE_ALERT,
                      text_of(verdict_of(diff)));
    buffer_add_char(buffer, '\n');
    add_trace(buffer, diff, 0);
    add_trace(buffer, diff, 1);
    add_advice(buffer, diff);
    for (size_t i = 0; i < diff->harts.count; i++) {
        const struct hart_diff *hart = diff->harts.items[i];
        if (hart->value.was_found)
            add_value_difference(&page, hart);
        if (hart->pc.was_found)
            add_pc_difference(&page, hart);
        if (hart->ending == ENDING_EARLY)
            add_early_end(&page, hart);
        add_stats(&page, hart);
    }
    return !page.failed;
}
