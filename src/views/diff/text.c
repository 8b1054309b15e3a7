#include "isa/registers.h"
#include "views/diff/snapshot.h"

#include <inttypes.h>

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

static void add_subject(struct diff_page *page, const struct mismatch *mismatch)
{
    static const char *const names[FIELD_COUNT] = {
        [FIELD_OPCODE] = "the opcode",
        [FIELD_PRIVILEGE] = "the privilege level",
        [FIELD_TRAP_CAUSE] = "the cause of a trap",
        [FIELD_TRAP_PC] = "the PC at which a trap struck",
        [FIELD_TRAP_ADDRESS] = "the address or value of a trap",
        [FIELD_TRAP_STATUS] = "the status of a trap",
    };
    struct buffer *buffer = page->buffer;
    const struct diff_event *subject = mismatch_subject(mismatch);
    bool is_load = subject->kind == EVENT_LOAD;
    if (mismatch->field == FIELD_REGISTER) {
        buffer_add(buffer,
                   subject->kind == EVENT_REGISTER_VALUE ? "the value of " : "the write to ");
        register_add_name(buffer, diff_isa(page->diff), subject->register_id);
        if (subject->offset > 0)
            buffer_printf(buffer, ", from its byte %" PRIu64 " on,", subject->offset);
    } else if (mismatch->field == FIELD_DATA || mismatch->field == FIELD_SIZE) {
        buffer_add(buffer, mismatch->field == FIELD_DATA ? "the data " : "the number of bytes ");
        buffer_add(buffer, is_load ? "loaded from " : "stored to ");
        diff_add_address(page, 0, subject->address);
    } else if (mismatch->field == FIELD_ADDRESS) {
        buffer_add(buffer, is_load ? "the address of a load" : "the address of a store");
    } else {
        buffer_add(buffer, names[mismatch->field]);
    }
}

static void add_mismatch(struct diff_page *page, const struct mismatch *mismatch)
{
    struct buffer *buffer = page->buffer;
    add_subject(page, mismatch);
    for (size_t side = 0; side < 2; side++) {
        char room[MISMATCH_ROOM];
        const char *word = mismatch_word(mismatch, side, room);
        buffer_printf(buffer, " %s %s in %c", side == 0 ? "is" : "and", word ? word : "missing",
                      side_letter(side));
    }
    buffer_add_char(buffer, '\n');
    if (mismatch->reads_counter)
        buffer_add(buffer, "It comes from a counter; --ignore-counters allows for that.\n");
}

static void add_difference(struct diff_page *page, const struct hart_diff *hart,
                           const struct difference *difference)
{
    const struct snapshot *snapshots = difference->snapshots;
    bool is_first = difference == hart_diff_first(hart, difference->is_of_pc);
    if (difference->is_of_pc) {
        start_heading(page, hart, is_first ? "First different PC: " : "Different PC: ");
        buffer_printf(page->buffer, "A goes to 0x%" PRIx64 " and B to 0x%" PRIx64 "\n",
                      snapshot_focus(&snapshots[0])->pc, snapshot_focus(&snapshots[1])->pc);
    } else {
        start_heading(page, hart, is_first ? "First different value: " : "Different value: ");
        add_mismatch(page, &difference->mismatch);
    }
    add_snapshots(page, difference);
}

static void add_resyncs(struct diff_page *page, const struct hart_diff *hart)
{
    struct buffer *buffer = page->buffer;
    start_heading(page, hart, "Lined up again ");
    buffer_printf(buffer, "%" PRIu64 " time%s\n", hart->resync_count, plural(hart->resync_count));
    for (size_t i = 0; i < hart->resyncs.count; i++) {
        const struct resync *place = &hart->resyncs.items[i];
        buffer_printf(buffer,
                      "  %c  instruction %" PRIu64 ": passed over %" PRIu64 " of %s at 0x%" PRIx64,
                      side_letter(place->side), place->indexes[place->side], place->instructions,
                      place->is_interrupt ? "an interrupt's handler" : "a wait loop", place->pc);
        diff_add_place(page, place->side, place->pc);
        buffer_add_char(buffer, '\n');
    }
    if (hart->resync_count > hart->resyncs.count)
        buffer_printf(buffer, "  and %" PRIu64 " more\n", hart->resync_count - hart->resyncs.count);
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
        if (count > 0 && names[field])
            buffer_printf(buffer, ", %" PRIu64 " %s%s%s", count, names[field],
                          field == FIELD_ADDRESS && count > 1 ? "e" : "", plural(count));
    }
    buffer_add_char(buffer, '\n');
}

static void add_stats(struct diff_page *page, const struct hart_diff *hart)
{
    struct buffer *buffer = page->buffer;
    if (hart->compared == 0 && hart->differences.count == 0) {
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
    if (hart->ending == ENDING_TOGETHER)
        buffer_add(buffer, "  both traces stop at the same instruction, which may not be the "
                           "program's end\n");
    if (hart_diff_first(hart, false) && hart->unchecked[UNCHECKED_VALUES] > 0)
        buffer_add(buffer,
                   "  after the last value shown, only PCs were compared; --max N goes on\n");
    if (hart_diff_first(hart, false) && hart->has_moved_code)
        buffer_add(buffer,
                   "  the code has moved, which alone changes values; --pc-only leaves them out\n");
    if (hart->differs_before_main)
        buffer_add(buffer, "  they differ before main is called; --from main leaves that out\n");
    if (hart->differs_after_main)
        buffer_add(buffer, "  they differ in the exit code, where a test writes its verdict\n");
}

static void add_unchecked(struct buffer *buffer, const struct diff *diff)
{
    uint64_t sums[UNCHECKED_COUNT];
    bool has_heading = false;
    diff_sum_unchecked(diff, sums);
    for (size_t what = 0; what < UNCHECKED_COUNT; what++) {
        if (sums[what] == 0)
            continue;
        if (!has_heading)
            buffer_add_styled(buffer, STYLE_HEADING, text_of("\nUnchecked:"));
        buffer_printf(buffer, "%s%11" PRIu64 "  %s\n", has_heading ? "" : "\n", sums[what],
                      sums[what] == 1 ? unchecked_words[what].one : unchecked_words[what].many);
        has_heading = true;
    }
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
        values += (hart_diff_first(hart, false) != NULL) + hart->fields[FIELD_REGISTER] +
                  hart->fields[FIELD_DATA];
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
        if (hart->differences.count > 0)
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
        if (hart->resync_count > 0)
            add_resyncs(&page, hart);
        for (size_t k = 0; k < hart->differences.count; k++)
            add_difference(&page, hart, &hart->differences.items[k]);
        if (hart->ending == ENDING_EARLY)
            add_early_end(&page, hart);
        add_stats(&page, hart);
    }
    add_unchecked(buffer, diff);
    return !page.failed;
}
