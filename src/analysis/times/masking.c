// The stretches with interrupts off.
//
// Code that saves a mask, turns interrupts off and later restores the mask is followed without the
// value: saves and restores pair up like brackets. Each task and each handler has its own brackets.
#include "analysis/times/timer.h"

enum {
    SAVE_REACH = 8, // instructions from the read of a mask to the change that it prepares
    MAX_SAVED = 64,
};

static bool is_off(const struct masks *masks)
{
    for (size_t i = 0; i < INTERRUPT_MASKS; i++) {
        if (masks->each[i].is_off)
            return true;
    }
    return false;
}

// A range's cycles belong to its last instruction, so `later` changes only the count.
static struct cost awake_clocks(const struct hart *hart, uint64_t later)
{
    struct cost clocks =
        cost_less(hart_clocks(hart), ((const struct timed_hart *)hart->tag)->slept);
    clocks.instructions -= later;
    return clocks;
}

// Begins or ends the hart's stretch, if the task's masks call for that.
static bool follow_masks(struct timer *timer, const struct timed_task *record, uint64_t later,
                         bool is_before_step)
{
    const struct task *task = record->task;
    struct timed_hart *hart = task->hart->tag;
    if (is_off(&record->masks) == hart->is_masked)
        return true;
    hart->is_masked = !hart->is_masked;
    struct cost now = awake_clocks(task->hart, later), length;
    if (!hart->is_masked)
        return !hart->is_masked_inside || !clocks_between(hart->masked_since, now, &length) ||
               (timed_add(timer, timer->masked, length, &hart->masked_by) &&
                (!hart->is_masked_later ||
                 timed_add(timer, timer->masked_later, length, &hart->masked_by)));
    hart->is_masked_later = timer->has_started;
    hart->is_masked_inside = !timer->stacks->is_outside;
    hart->masked_since = now;
    hart->masked_by = (struct timed_start){now.instructions + is_before_step, task->hart->id};
    if (task->frames.count > 0) {
        const struct stack_frame *frame = task_top(task);
        hart->masked_by.function = frame->function;
        if (task->frames.count > 1 && frame->kind != FRAME_TRAP)
            hart->masked_by.caller = frame[-1].function;
    }
    return true;
}

void masking_drop(const struct hart *hart)
{
    ((struct timed_hart *)hart->tag)->is_masked_inside = false;
}

static void set_mask(struct mask_state *mask, bool turns_off, bool was_saved)
{
    if (was_saved) {
        mask->saved = mask->saved << 1 | mask->is_off;
        mask->saved_count += mask->saved_count < MAX_SAVED;
    } else if (!turns_off) {
        mask->saved_count = 0;
    }
    mask->is_off = turns_off;
    mask->is_inferred = false;
}

static void restore_mask(struct mask_state *mask, bool began_off)
{
    mask->is_off = mask->saved_count > 0 ? mask->saved & 1 : began_off && mask->is_off;
    mask->is_inferred = true;
    mask->saved >>= 1;
    mask->saved_count -= mask->saved_count > 0;
}

bool masking_apply(struct timer *timer, struct timed_task *record, struct mask_effect effect,
                   uint64_t later)
{
    struct mask_state *mask = &record->masks.each[effect.mask];
    uint64_t number = record->task->hart->instructions - later;
    if (effect.saves)
        mask->saved_at = number;
    if (effect.change == MASK_KEPT)
        return true;
    bool was_saved = mask->saved_at && number - mask->saved_at <= SAVE_REACH;
    mask->saved_at = 0;
    timer->has_seen_masks = true;
    // A value that was just read and is written back has had other bits changed.
    if (effect.change == MASK_OFF || effect.change == MASK_ON)
        set_mask(mask, effect.change == MASK_OFF, was_saved);
    else if (!was_saved || effect.saves)
        restore_mask(mask, record->masks.began_off);
    else if (effect.change == MASK_REPLACED)
        set_mask(mask, true, true);
    return follow_masks(timer, record, later, false);
}

bool masking_enter_handler(struct timer *timer, struct timed_task *record,
                           const struct timed *handler, enum trap_class class)
{
    struct mask_state *first = record->masks.each;
    bool is_interrupt = class != TRAP_SYSTEM_CALL && class != TRAP_FAULT;
    timer->has_started |= is_interrupt;
    if (is_interrupt && first->is_off && first->is_inferred) { // that disproves it
        *first = (struct mask_state){0};
        masking_drop(record->task->hart);
    }
    if (!follow_masks(timer, record, 0, true) ||
        !array_push(&record->interrupted_masks, record->masks))
        return false;
    first->is_off |= handler->starts_masked;
    record->masks.began_off = handler->starts_masked;
    for (size_t i = 0; i < INTERRUPT_MASKS; i++) {
        struct mask_state *mask = &record->masks.each[i];
        *mask = (struct mask_state){mask->is_off};
    }
    return follow_masks(timer, record, 0, true);
}

bool masking_leave_handler(struct timer *timer, struct timed_task *record)
{
    record->masks = record->interrupted_masks.items[--record->interrupted_masks.count];
    return record->task != record->task->hart->task || follow_masks(timer, record, 0, true);
}

bool masking_switch(struct timer *timer, struct timed_task *record, const struct task *parked)
{
    if (parked && !timer->has_switched) {
        timer->has_switched = timer->has_started = true;
        timer->has_start_up = !parked->frames.items[0].began_unseen;
    }
    return follow_masks(timer, record, 0, true);
}

void masking_end(struct timer *timer, const struct hart *hart)
{
    struct timed_hart *record = hart->tag;
    struct cost length;
    if (record->is_masked && record->is_masked_inside &&
        clocks_between(record->masked_since, awake_clocks(hart, 0), &length)) {
        timed_add_unfinished(timer->masked, length);
        if (record->is_masked_later)
            timed_add_unfinished(timer->masked_later, length);
    }
    record->is_masked = false;
}
