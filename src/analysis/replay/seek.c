#include "analysis/replay/seek.h"

#include "analysis/run/on_stack.h"
#include "isa/registers.h"

struct journey {
    struct journal *journal;
    struct place place;
    uint32_t hart;
    uint64_t steps; // of that hart, so far
    bool has_arrived;
    uint64_t position; // where it has
};

static bool try_step(struct journey *journey, struct change step, uint64_t number,
                     struct error *error)
{
    struct event event = {EVENT_INSTRUCTION, .pc = step.pc, .time = step.time, .cycle = step.cycle};
    return place_holds(&journey->place, &event, number, &journey->has_arrived, error);
}

// Tells from the summary alone whether the place is in the chunk.
static bool try_chunk(struct journey *journey, const struct chunk *chunk, struct error *error)
{
    if (place_is_moment(&journey->place)) {
        struct change latest = {.time = chunk->latest_time, .cycle = chunk->latest_cycle};
        uint64_t number = journey->steps + journal_steps_in(journey->journal, chunk, journey->hart);
        return try_step(journey, latest, number, error);
    }
    struct cells cells = journal_summary(journey->journal, chunk, 0, UINT64_MAX / CELL_SIZE);
    for (const struct cell *cell = cells.at; cell < cells.end; cell++) {
        unsigned starts = cell->touched[CHANGE_STEP];
        for (; starts && !journey->has_arrived; starts &= starts - 1) {
            uint64_t pc = cell->key * CELL_SIZE + (unsigned)__builtin_ctz(starts);
            if (!try_step(journey, (struct change){.pc = pc}, 0, error))
                return false;
        }
    }
    return true;
}

static bool travel(struct journey *journey, struct error *error)
{
    struct journal *journal = journey->journal;
    uint64_t at = 0;
    for (size_t i = 0; i < journal->chunks.count && !journey->has_arrived; i++) {
        const struct chunk *chunk = &journal->chunks.items[i];
        if (!try_chunk(journey, chunk, error))
            return false;
        if (!journey->has_arrived) {
            journey->steps += journal_steps_in(journal, chunk, journey->hart);
            at += chunk->step_count;
        }
    }
    for (journey->has_arrived = false; at < journal->step_count && !journey->has_arrived; at++) {
        struct change step = *journal_step(journal, at).at;
        journey->steps += step.hart == journey->hart;
        journey->position = at;
        if (!try_step(journey, step, journey->steps, error))
            return false;
    }
    return true;
}

// Gives the stack engine what the journal has kept of a step: its PC and its stack pointer.
static bool feed_step(struct on_stack *watcher, struct step_changes step, uint32_t sp,
                      struct on_stack_bits *bits, struct error *error)
{
    struct event event = {EVENT_INSTRUCTION, .flags = HAS_PC, .hart = step.at->hart,
                          .pc = step.at->pc};
    if (!on_stack_feed(watcher, &event, bits, error))
        return false;
    for (const struct change *change = step.at + 1; change < step.end; change++) {
        if (change->key != register_key(event.hart, sp) || !change->has_value)
            continue;
        struct event write = {EVENT_REGISTER_WRITE, .flags = HAS_VALUE, .hart = event.hart,
                              .register_id = sp, .value = change->value};
        if (!on_stack_feed(watcher, &write, &(struct on_stack_bits){0}, error))
            return false;
    }
    return true;
}

// No summary tells where a call ends, so this follows the stacks from the start of the run.
static bool travel_to_return(struct journey *journey, const struct machine *machine,
                             struct error *error)
{
    struct place *places[ON_STACK_MAX_PLACES] = {&journey->place};
    struct on_stack *watcher =
        on_stack_create(places, machine->run->program, machine->isa, NULL, error);
    uint32_t sp = register_stack_pointer(machine->isa);
    bool done = watcher != NULL;
    for (uint64_t at = 0; done && at < journey->journal->step_count && !journey->has_arrived;
         at++) {
        struct on_stack_bits bits = {0};
        done = feed_step(watcher, journal_step(journey->journal, at), sp, &bits, error);
        journey->has_arrived = bits.returned;
        journey->position = at;
    }
    on_stack_free(watcher);
    return done;
}

bool machine_go_to(struct machine *machine, const char *words, uint32_t *hart, struct error *error)
{
    const struct run *run = machine->run;
    struct journey journey = {.journal = &machine->journal, .hart = *hart};
    bool done = place_parse(&journey.place, words, run->trace, run->program, error);
    if (done && journey.place.kind == PLACE_OPCODE && !run->program)
        done = error_set(error, "'%s' cannot be found without the ELF file", words);
    if (done)
        done = journey.place.kind == PLACE_RETURN ? travel_to_return(&journey, machine, error)
                                                  : travel(&journey, error);
    place_free(&journey.place);
    if (!done || !journey.has_arrived)
        return done && error_set(error, "the run never reaches '%s'", words);
    machine->position = journey.position;
    *hart = journal_step(&machine->journal, journey.position).at->hart;
    return true;
}
