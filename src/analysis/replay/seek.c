#include "analysis/replay/seek.h"

#include "analysis/run/place.h"
#include "isa/registers.h"

struct replay_seek {
    struct journal *journal;
    struct place place;
    uint32_t hart;
    uint64_t steps; // of that hart, so far
    bool has_arrived;
    uint64_t position; // of the arrival
};

static bool try_step(struct replay_seek *seek, struct journal_entry step, uint64_t number,
                     struct error *error)
{
    struct event event = {EVENT_INSTRUCTION, .pc = step.pc, .time = step.time, .cycle = step.cycle};
    return place_holds(&seek->place, &event, number, &seek->has_arrived, error);
}

// Tells from the summary alone whether the place is in the chunk.
static bool try_chunk(struct replay_seek *seek, const struct chunk *chunk, struct error *error)
{
    if (place_is_moment(&seek->place)) {
        struct journal_entry latest = {.time = chunk->latest_time, .cycle = chunk->latest_cycle};
        uint64_t number = seek->steps + journal_steps_in(seek->journal, chunk, seek->hart);
        return try_step(seek, latest, number, error);
    }
    struct cells cells = journal_summary(seek->journal, chunk, 0, UINT64_MAX / CELL_SIZE);
    for (const struct cell *cell = cells.at; cell < cells.end; cell++) {
        unsigned starts = cell->touched[ENTRY_STEP];
        for (; starts && !seek->has_arrived; starts &= starts - 1) {
            uint64_t pc = cell->key * CELL_SIZE + (unsigned)__builtin_ctz(starts);
            if (!try_step(seek, (struct journal_entry){.pc = pc}, 0, error))
                return false;
        }
    }
    return true;
}

static bool seek_place(struct replay_seek *seek, struct error *error)
{
    struct journal *journal = seek->journal;
    uint64_t at = 0;
    for (size_t i = 0; i < journal->chunks.count && !seek->has_arrived; i++) {
        const struct chunk *chunk = &journal->chunks.items[i];
        if (!try_chunk(seek, chunk, error))
            return false;
        if (!seek->has_arrived) {
            seek->steps += journal_steps_in(journal, chunk, seek->hart);
            at += chunk->step_count;
        }
    }
    for (seek->has_arrived = false; at < journal->step_count && !seek->has_arrived; at++) {
        struct journal_entry step = *journal_step(journal, at).at;
        seek->steps += step.hart == seek->hart;
        seek->position = at;
        if (!try_step(seek, step, seek->steps, error))
            return false;
    }
    return true;
}

// Gives the stack engine what the journal has kept of a step: its PC and its stack pointer.
static bool feed_step(struct stacks *stacks, struct step_entries step, uint32_t sp)
{
    struct event event = {EVENT_INSTRUCTION, .flags = HAS_PC, .hart = step.at->hart,
                          .pc = step.at->pc};
    if (!stacks_follow(stacks, &event) && !stacks_feed_through_gate(stacks, &event))
        return false;
    for (const struct journal_entry *entry = step.at + 1; entry < step.end; entry++) {
        if (entry->key != register_key(event.hart, sp) || !entry->has_value)
            continue;
        struct event write = {EVENT_REGISTER_WRITE, .flags = HAS_VALUE, .hart = event.hart,
                              .register_id = sp, .value = entry->value};
        if (!stacks_feed(stacks, &write))
            return false;
    }
    return true;
}

static bool mark_function(void *context, const struct stack_frame *frame, uint8_t *marks)
{
    const struct replay_seek *seek = context;
    *marks = map_get(&seek->place.addresses, frame->function->start) != 0;
    return true;
}

static bool note_return(void *context, const struct event *step, struct stack_marks marks,
                        bool is_final, bool *is_inside)
{
    (void)step, (void)is_final;
    ((struct replay_seek *)context)->has_arrived = marks.ended;
    return *is_inside = true;
}

// No summary tells where a call ends, so this follows the stacks from the start of the journal.
static bool seek_return(struct replay_seek *seek, const struct machine *machine,
                        struct error *error)
{
    struct code *code = run_code(machine->run, error);
    struct stack_gate gate = {seek, mark_function, note_return};
    struct stacks *stacks =
        code ? stacks_create(code, &machine->run->stack_options, NULL, &gate, error) : NULL;
    uint32_t sp = register_stack_pointer(machine->isa);
    bool done = stacks != NULL;
    for (uint64_t at = 0; done && at < seek->journal->step_count && !seek->has_arrived; at++) {
        done = feed_step(stacks, journal_step(seek->journal, at), sp) || stacks_fail(stacks, error);
        seek->position = at;
    }
    stacks_free(stacks);
    return done;
}

bool machine_go_to(struct machine *machine, const char *words, uint32_t *hart, struct error *error)
{
    const struct run *run = machine->run;
    struct replay_seek seek = {.journal = &machine->journal, .hart = *hart};
    bool done = place_parse(&seek.place, words, run->trace, run->program, error);
    if (done && seek.place.kind == PLACE_OPCODE && !run->program)
        done = error_set(error, "'%s' cannot be found without the ELF file", words);
    if (done)
        done = seek.place.kind == PLACE_RETURN ? seek_return(&seek, machine, error)
                                               : seek_place(&seek, error);
    place_free(&seek.place);
    if (!done || !seek.has_arrived)
        return done && error_set(error, "the run never reaches '%s'", words);
    machine->position = seek.position;
    *hart = journal_step(&machine->journal, seek.position).at->hart;
    return true;
}
