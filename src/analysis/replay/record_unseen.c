// Notes where memory and registers may have changed without the trace showing it.
#include "analysis/replay/recorder.h"
#include "analysis/traps/trap_kinds.h"
#include "isa/stack_pointer.h"

enum {
    MOST_REGISTERS = 64, // of one kind
};

// During the latest step.
static bool add_unseen_write(struct journal_recorder *recorder, struct written_bytes bytes)
{
    return bytes.start == bytes.end || recorder->step_count == 0 ||
           array_push(&recorder->machine->unseen_writes,
                      (struct unseen_write){recorder->step_count - 1, bytes});
}

static bool forget_register(struct journal_recorder *recorder, uint32_t hart, uint32_t id)
{
    struct journal_entry forgotten = {ENTRY_REGISTER, WHOLE_CELL, .key = register_key(hart, id)};
    return array_push(&recorder->chunk, forgotten) && array_reserve(&recorder->chunk, MOST_EFFECTS);
}

static bool is_in_latest_step(const struct journal_recorder *recorder, uint64_t key)
{
    for (size_t i = recorder->step + 1; i < recorder->chunk.count; i++) {
        if (recorder->chunk.items[i].kind == ENTRY_REGISTER && recorder->chunk.items[i].key == key)
            return true;
    }
    return false;
}

// Those that a trap changes, or else all.
static bool forget_controls(struct journal_recorder *recorder, uint32_t hart, bool is_for_trap)
{
    const struct map *controls = &recorder->control_registers;
    for (size_t i = 0; i < controls->capacity; i++) {
        uint32_t id = (uint32_t)controls->slots[i].key;
        bool is_kept = is_for_trap && (!trap_changes_unseen(recorder->machine->isa, id) ||
                                       is_in_latest_step(recorder, register_key(hart, id)));
        if (controls->slots[i].value && !is_kept && !forget_register(recorder, hart, id))
            return false;
    }
    return true;
}

static bool forget_hart(struct journal_recorder *recorder, uint32_t id, struct recorded_hart *hart)
{
    bool done =
        forget_controls(recorder, id, false) && forget_register(recorder, id, REGISTER_FLAGS);
    for (uint32_t i = 0; done && i < MOST_REGISTERS; i++)
        done = forget_register(recorder, id, REGISTER_INTEGER + i) &&
               forget_register(recorder, id, REGISTER_FLOAT + i) &&
               forget_register(recorder, id, REGISTER_VECTOR + i);
    hart->registers.known = hart->after_call = 0;
    return done;
}

// Anything may have happened in a gap, or at a restart.
bool unseen_note_break(struct journal_recorder *recorder, const struct event *event)
{
    for (size_t i = 0; i < recorder->harts.count; i++) {
        uint32_t id = recorder->harts.items[i].id;
        if (((event->flags & IS_FOR_ALL_HARTS) || id == event->hart) &&
            !forget_hart(recorder, id, recorder->harts.items[i].state))
            return false;
    }
    return add_unseen_write(recorder, (struct written_bytes){0, UINT64_MAX});
}

// A system call that goes straight on was served by the host, or by a kernel that is not traced.
bool unseen_note_step(struct journal_recorder *recorder, const struct event *step)
{
    struct recorded_hart *hart = recorder->hart;
    const struct site *site = recorder->stacks->hart->node->site;
    if (hart->after_call && hart->after_call == (step->pc & recorder->pc_mask) &&
        !add_unseen_write(recorder, hart->call))
        return false;
    hart->after_call = 0;
    if (site->instruction.kind != INSTRUCTION_SYSTEM_CALL)
        return true;
    hart->after_call = (step->pc & recorder->pc_mask) + site->instruction.length;
    hart->call = host_call_writes(recorder->machine->isa, site->is_thumb,
                                  site_first_word(recorder->stacks->code, site), &hart->registers);
    return true;
}

bool unseen_note_register(struct journal_recorder *recorder, const struct event *event)
{
    struct recorded_hart *hart = recorder->hart;
    bool has_value = event->flags & HAS_VALUE;
    if (!hart || event->register_id >= SPECIAL_REGISTERS ||
        event->hart != recorder->chunk.items[recorder->step].hart)
        return true;
    uint64_t value = event->value & recorder->address_mask, sp = hart->trap_sp;
    registers_set(&hart->registers, event->register_id, has_value, value);
    if (!sp || !has_value || recorder->step_count > hart->trap_position + 2)
        return true;
    unsigned frame = stack_trap_frame_size(recorder->machine->isa, event->register_id, value);
    struct written_bytes pushed = {sp - sp % TRAP_FRAME_ALIGNMENT - frame, sp};
    hart->trap_sp = frame ? 0 : sp;
    return !frame || array_push(&recorder->machine->unseen_writes,
                                (struct unseen_write){hart->trap_position, pushed});
}

void unseen_note_trap(const struct journal_recorder *recorder)
{
    struct recorded_hart *hart = recorder->hart;
    unsigned sp = recorder->stacks->sp_register;
    if (!hart || !registers_know(&hart->registers, sp))
        return;
    hart->trap_sp = hart->registers.values[sp];
    hart->trap_position = recorder->step_count - 1;
}

bool unseen_note_handler(struct journal_recorder *recorder, uint32_t hart)
{
    return forget_controls(recorder, hart, true);
}
