#include "formats/snitch/replay.h"

#include "formats/snitch/assembly.h"
#include "formats/snitch/listing.h"

// An idle FPU takes its first instruction much sooner.
enum {
    MAX_CYCLES_TO_FIRST_ISSUE = 100
};

void dasm_turn_into_text(struct event *event)
{
    event->kind = EVENT_TEXT;
    event->flags &= HAS_TIME | HAS_CYCLE;
    event->pc = event->opcode = event->size = 0;
    event->assembly = (struct span){0};
}

static void warn_once(const struct reader *reader, const char *message)
{
    struct dasm *state = reader->state;
    if (!state->has_warned)
        warner_send(reader->warner, "%s: %s", reader->name, message);
    state->has_warned = true;
}

// Gives an instruction of the FPU its PC; one whose offload was not seen becomes text. `loop` is
// the event before an FREP, else NULL.
static void place(const struct reader *reader, struct event *instruction, const struct event *loop)
{
    struct dasm *state = reader->state;
    struct offload offload;
    if (loop ? sequencer_start_loop(
                   &state->sequencer,
                   (struct repetition){loop->scratch[0], loop->scratch[1], loop->size}, &offload)
             : sequencer_issue(&state->sequencer, instruction->opcode, &offload)) {
        instruction->pc = offload.pc;
        if (loop && offload.opcode) {
            instruction->opcode = offload.opcode;
            instruction->flags |= HAS_OPCODE;
        }
        return;
    }
    warn_once(reader, "the FPU runs instructions that the trace does not show the core handing "
                      "over; they are not counted");
    dasm_turn_into_text(instruction);
}

static void hand_over(const struct reader *reader, struct event *offload)
{
    struct dasm *state = reader->state;
    if (state->fpu == FPU_HIDDEN) {
        offload->kind = EVENT_INSTRUCTION;
        offload->flags |= IS_BESIDE_CORE;
        return;
    }
    if (state->fpu == FPU_UNUSED) {
        state->fpu = FPU_AWAITED;
        state->first_offload_cycle = offload->cycle;
    }
    if (!sequencer_offload(&state->sequencer, (struct offload){offload->pc, offload->opcode},
                           offload->kind == DASM_FREP_OFFLOAD))
        warn_once(reader, "instructions that are handed to the FPU are never shown running; they "
                          "are not counted");
    dasm_turn_into_text(offload);
}

// Once it is plain that no FPU line will come, what has been handed over so far counts as run.
static void give_up_on_fpu(struct dasm *state, struct batch *batch, const struct event *now)
{
    state->fpu = FPU_HIDDEN;
    for (struct offload offload; sequencer_issue(&state->sequencer, 0, &offload);) {
        struct event *event = batch_add_effect(batch, now, EVENT_INSTRUCTION);
        event->flags |= HAS_PC | IS_BESIDE_CORE | (offload.opcode ? HAS_OPCODE : 0);
        event->size = 4;
        event->pc = offload.pc;
        event->opcode = offload.opcode;
    }
}

// Empty for a word that only the user's objdump may know.
static struct text assembly_of(struct dasm *state, struct batch *batch, uint32_t word)
{
    char *kept = map_get_pointer(&state->assembly, word);
    if (kept)
        return text_of(kept);
    state->draft.length = 0;
    snitch_disassemble(&state->draft, word);
    struct text draft = buffer_text(&state->draft);
    kept = arena_copy(&state->storage, draft.start, draft.length);
    batch->out_of_memory |=
        state->draft.failed || !kept || !map_put_pointer(&state->assembly, word, kept);
    return text_of(kept ? kept : "");
}

static void give_assembly(struct dasm *state, struct batch *batch, struct event *instruction)
{
    struct text assembly = assembly_of(state, batch, instruction->opcode);
    if (assembly.length == 0)
        return;
    event_set_text(instruction, assembly);
    instruction->assembly = (struct span){0, (uint16_t)assembly.length};
    instruction->printed_time = (struct span){0};
    instruction->body = 0;
}

// Replaces the event's line by gen_trace.py's. False if there is none.
static bool give_listing(struct dasm *state, struct batch *batch, struct event *event,
                         struct dasm_record *record)
{
    if (event->kind == EVENT_INSTRUCTION && !(record->flags & DASM_ISSUES)) // the FPU is hidden
        record->flags |= DASM_ISSUES | DASM_SHOWS_TIME;
    else if (record->flags & DASM_IS_SILENT)
        return false;
    if (record->flags & DASM_IS_UNDEFINED) // the raw line shows which digits
        return true;
    bool has_assembly = event->kind == EVENT_INSTRUCTION;
    if (record->has_word && record->flags & DASM_ISSUES && record->kind != DASM_SEQUENCER) {
        struct text assembly = assembly_of(state, batch, record->word);
        has_assembly &= assembly.length > 0;
        record->assembly = assembly.length > 0 ? assembly : record->assembly;
    }
    state->draft.length = 0;
    struct listed_line listed = dasm_list(&state->draft, record, &state->decoder.style);
    batch->out_of_memory |= state->draft.failed;
    event_set_text(event, batch_keep_text(batch, buffer_text(&state->draft)));
    event->printed_time = listed.time;
    event->body = listed.body;
    event->assembly = has_assembly ? listed.assembly : (struct span){0};
    return true;
}

// `record` is that of the event's line, if there is one. False if the event is to be left out.
static inline bool give_text(const struct reader *reader, struct batch *batch, struct event *event,
                             struct dasm_record *record)
{
    if (record && dasm_needs_listing(reader))
        return event->kind > EVENT_INSTRUCTION || event->flags & IS_ASIDE ||
               give_listing(reader->state, batch, event, record);
    if ((reader->needs & (CONTENT_ASSEMBLY | CONTENT_TEXT)) == CONTENT_ASSEMBLY &&
        event->kind == EVENT_INSTRUCTION && event->flags & HAS_OPCODE)
        give_assembly(reader->state, batch, event);
    return true;
}

static bool tabulate_sections(struct dasm *state)
{
    struct dasm_decoder *decoder = &state->decoder;
    dasm_decoder_finish(decoder);
    for (size_t i = 0; i < decoder->sections.count; i++) {
        if (!snitch_section_tabulate(&decoder->sections.items[i], state->hart, decoder->shows_fpu,
                                     &state->sections))
            return false;
    }
    return true;
}

bool dasm_replay(struct reader *reader, struct batch *batch, struct error *error)
{
    struct dasm *state = reader->state;
    struct events parsed = batch_take_events(batch);
    const struct event *owner = NULL; // of the effects that follow, if it is the FPU's
    struct dasm_record *record = NULL;
    for (size_t i = 0; i < parsed.count; i++) {
        struct event *event = &parsed.items[i];
        if (event->kind == DASM_RECORD) {
            record = dasm_record_of(event);
            if (record && dasm_decode(&state->decoder, record) == DASM_NO_MEMORY)
                return error_no_memory(error);
            continue;
        }
        if (event->kind == DASM_LOOP)
            continue;
        if (event->flags & IS_BESIDE_CORE) {
            state->fpu = FPU_SHOWN;
            owner = event;
            place(reader, event, i > 0 && event[-1].kind == DASM_LOOP ? &event[-1] : NULL);
        } else if (event->kind == DASM_OFFLOAD || event->kind == DASM_FREP_OFFLOAD) {
            hand_over(reader, event);
        } else if (event->kind == EVENT_INSTRUCTION) {
            owner = NULL;
            if (state->fpu == FPU_AWAITED &&
                event->cycle > state->first_offload_cycle + MAX_CYCLES_TO_FIRST_ISSUE)
                give_up_on_fpu(state, batch, event);
        } else if (owner && event->flags & HAS_PC && event->kind != EVENT_TRAP) {
            if (owner->kind == EVENT_TEXT)
                continue;
            event->pc = owner->pc;
        }
        if (give_text(reader, batch, event, record))
            batch_add(batch, *event);
    }
    if (batch->is_last && reader->needs & CONTENT_SECTIONS && !tabulate_sections(state))
        return error_no_memory(error);
    ssr_resolve(&state->ssr, reader, batch);
    return late_match(&state->late, reader, batch, error);
}
