#include "analysis/replay/resume.h"

// The mask of a cell's bytes that a breakpoint or watchpoint covers.
static unsigned bytes_within(const struct stop_point *point, uint64_t key, unsigned mask)
{
    if (key < point->first / CELL_SIZE || key > point->last / CELL_SIZE)
        return 0;
    if (key == point->first / CELL_SIZE)
        mask &= WHOLE_CELL << point->first % CELL_SIZE;
    if (key == point->last / CELL_SIZE)
        mask &= WHOLE_CELL >> (CELL_SIZE - 1 - point->last % CELL_SIZE);
    return mask;
}

static bool chunk_touches(const struct journal *journal, const struct chunk *chunk,
                          const struct stop_point *point)
{
    struct cells cells =
        journal_summary(journal, chunk, point->first / CELL_SIZE, point->last / CELL_SIZE);
    for (const struct cell *cell = cells.at; cell < cells.end; cell++) {
        for (size_t kind = 0; kind < COUNT_OF(cell->touched); kind++) {
            if (point->kinds >> kind & 1 && bytes_within(point, cell->key, cell->touched[kind]))
                return true;
        }
    }
    return false;
}

static bool may_stop_in(const struct journal *journal, const struct chunk *chunk,
                        const struct resume_request *request)
{
    if (request->is_single_step && journal_steps_in(journal, chunk, request->hart) > 0)
        return true;
    for (size_t i = 0; i < request->point_count; i++) {
        if (chunk_touches(journal, chunk, &request->points[i]))
            return true;
    }
    return false;
}

static bool is_at_breakpoint(const struct resume_request *request, uint64_t pc)
{
    for (size_t i = 0; i < request->point_count; i++) {
        if (request->points[i].kinds == 1 << ENTRY_STEP && request->points[i].first == pc)
            return true;
    }
    return false;
}

static bool is_watched(const struct resume_request *request, struct step_entries step,
                       struct stop_reason *stop)
{
    for (const struct journal_entry *entry = step.at + 1; entry < step.end; entry++) {
        for (size_t i = 0; i < request->point_count; i++) {
            const struct stop_point *point = &request->points[i];
            unsigned mask = bytes_within(point, entry->key, entry->mask);
            if (point->kinds >> entry->kind & 1 && mask) {
                stop->watch = point;
                stop->address = entry->key * CELL_SIZE + (unsigned)__builtin_ctz(mask);
                return true;
            }
        }
    }
    return false;
}

// Whether the machine stops at this step. If it stops just after the step, `position` is moved on.
static bool stops_at(const struct resume_request *request, struct step_entries step,
                     uint64_t *position, struct stop_reason *stop)
{
    bool is_own = step.at->hart == request->hart, is_stepped = is_own && request->is_single_step;
    if (request->is_alone && !is_own)
        return false;
    bool breaks = !is_stepped && is_at_breakpoint(request, step.at->pc);
    if ((request->is_backward || !breaks) && is_watched(request, step, stop))
        *position += request->is_backward;
    else if (is_stepped)
        *position += !request->is_backward;
    else if (!breaks)
        return false;
    stop->hart = step.at->hart;
    return true;
}

static bool search(struct journal *journal, const struct resume_request *request,
                   uint64_t *position, struct stop_reason *stop)
{
    // Going back from 0 wraps round, and so ends both loops.
    uint64_t stride = request->is_backward ? UINT64_MAX : 1;
    uint64_t at = *position - request->is_backward;
    while (at < journal->step_count) {
        const struct chunk *chunk = journal_chunk(journal, at);
        if (!may_stop_in(journal, chunk, request))
            at = chunk->first_step + (request->is_backward ? stride : chunk->step_count);
        for (; at - chunk->first_step < chunk->step_count; at += stride) {
            if (stops_at(request, journal_step(journal, at), &at, stop)) {
                *position = at;
                return true;
            }
        }
    }
    return false;
}

struct stop_reason machine_resume(struct machine *machine, const struct resume_request *request)
{
    struct journal *journal = &machine->journal;
    struct stop_reason stop = {0};
    if (search(journal, request, &machine->position, &stop) &&
        machine->position < journal->step_count)
        return stop;
    machine->position = request->is_backward ? 0 : journal->step_count - 1;
    return (struct stop_reason){.hart = request->hart, .is_at_limit = true};
}

uint64_t machine_next_position(struct machine *machine, uint32_t hart)
{
    struct resume_request request = {.is_single_step = true, .hart = hart};
    struct stop_reason stop;
    uint64_t position = machine->position;
    if (search(&machine->journal, &request, &position, &stop))
        return position - 1;
    request.is_backward = true;
    search(&machine->journal, &request, &position, &stop);
    return position;
}

struct journal_entry machine_next_step(struct machine *machine, uint32_t hart)
{
    return *journal_step(&machine->journal, machine_next_position(machine, hart)).at;
}

uint64_t machine_steps_taken(struct machine *machine, uint32_t hart)
{
    struct journal *journal = &machine->journal;
    const struct chunk *current = journal_chunk(journal, machine->position);
    uint64_t count = 0;
    for (const struct chunk *chunk = journal->chunks.items; chunk < current; chunk++)
        count += journal_steps_in(journal, chunk, hart);
    for (uint64_t at = current->first_step; at < machine->position; at++)
        count += journal_step(journal, at).at->hart == hart;
    return count;
}
