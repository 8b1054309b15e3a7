#include "formats/snitch/replay.h"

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

bool dasm_replay(struct reader *reader, struct batch *batch, struct error *error)
{
    struct dasm *state = reader->state;
    struct events parsed = batch_take_events(batch);
    const struct event *owner = NULL; // of the effects that follow, if it is the FPU's
    for (size_t i = 0; i < parsed.count; i++) {
        struct event *event = &parsed.items[i];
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
        batch_add(batch, *event);
    }
    return late_match(&state->late, reader, batch, error);
}
