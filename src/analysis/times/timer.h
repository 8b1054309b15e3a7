// What the files of this folder share while a run is read.
#pragma once

#include "analysis/times/times.h"
#include "analysis/traps/trap_kinds.h"
#include "isa/interrupt_mask.h"

// The unit is chosen when the run has shown which clocks move, so each one is measured.
enum {
    TIMER_UNITS = METRIC_TIME + 1
};

// Where a call, run or stretch began.
struct timed_start {
    uint64_t instruction; // of its hart, from 1; 0 in a call log
    uint32_t hart;
    // Of a stretch with interrupts off: the function that began it, and that one's caller or NULL.
    const struct function *function, *caller;
};

// A row while it is being measured. What it points to lives as long as the run.
struct timed {
    enum timed_kind kind;
    const char *name;
    const struct function *function; // of a function or handler
    const char *cause;               // of a handler
    uint64_t guessed, unfinished;
    struct timed_unit {
        struct histogram durations;
        struct intervals periods, waits;
        struct timed_start longest;
        uint64_t longest_unfinished;
    } by_unit[TIMER_UNITS];
    bool starts_masked; // of a handler
};

// One of a processor's interrupt masks, as one task or handler has it.
struct mask_state {
    bool is_off;
    bool is_inferred; // from a restore, whose value was not seen
    uint8_t saved_count;
    uint64_t saved;    // a stack of bits, the latest lowest
    uint64_t saved_at; // the instruction that has just read the mask, or 0
};

struct masks {
    struct mask_state each[INTERRUPT_MASKS];
    bool began_off;
};

// Beside each of the engine's frames.
struct timed_frame {
    struct timed *timed;
    uint64_t instruction;
    const struct hart *hart;
    struct cost clocks; // when it opened; only for elapsed times
    struct cost idle;   // spent in a kernel's idle loop
    bool has_idled;
    bool is_partial; // some of it is outside the region, or before the trace
};

// A task *stops* at a trap or a switch. If it stopped of its own accord and then was away, it has
// blocked: that ends a run, and the next one begins when it wakes.
struct timed_task {
    struct task *task;
    ARRAY(struct timed_frame) frames;
    struct masks masks;
    ARRAY(struct masks) interrupted_masks; // one for each open trap

    struct timed *timed; // NULL until it has something to show
    bool is_stopped, has_yielded, was_away;
    bool is_inside;  // its latest own step was in the region
    bool has_woken;  // since it was last outside
    bool is_running; // a run is under way
    struct task_moment {
        struct cost clocks, spent;
        const struct hart *hart;
        uint64_t sleeps; // of the run so far
    } stop, wake;
};

struct timed_hart {
    struct cost slept;
    struct cost handover; // the clocks when a handler last ended, or a task was switched in
    bool follows_fault;

    bool is_masked;
    bool is_masked_inside; // the stretch began in the region
    bool is_masked_later;  // and after start-up
    struct cost masked_since;
    struct timed_start masked_by;
};

struct timer {
    const struct run *run;
    struct stacks *stacks;
    struct times_options options;
    unsigned units; // bit n is enum metric n
    bool counts_instructions;
    struct trap_kinds trap_kinds;

    ARRAY(struct timed *) all;
    ARRAY(struct timed *) by_function;
    struct map handlers; // by function and kind of trap
    struct map kind_numbers;
    // A kernel keeps interrupts off while it starts, and nothing waits for them. So if the run
    // turns out to have one, only the later of these rows is shown.
    struct timed *masked, *masked_later;
    bool has_started;    // there was an interrupt, or a switch of tasks
    bool has_switched;   // tasks
    bool has_start_up;   // the first task to be parked was seen from its start
    bool has_seen_masks; // so the program is one that can turn interrupts off

    ARRAY(struct timed_task *) tasks; // those that have not ended
    ARRAY(struct site_role) roles;    // by the index of a site
    struct code_extent idle_loop;
    struct arena storage;
};

static inline struct cost hart_clocks(const struct hart *hart)
{
    return (struct cost){hart->instructions, hart->cycle, hart->time};
}

// False if a clock has gone back meanwhile.
static inline bool clocks_between(struct cost from, struct cost to, struct cost *passed)
{
    *passed = cost_less(to, from);
    return to.instructions >= from.instructions && to.cycles >= from.cycles && to.time >= from.time;
}

// Below, false or NULL without an error means that memory ran out.

// record.c. Set `options`, `units` and `counts_instructions` first, and zero the rest.
bool timer_start(struct timer *timer, struct run *run, struct stack_view *view,
                 struct error *error);
void timer_free(struct timer *timer);

// rows.c. Both copy the strings into `times`.
bool times_keep_string(struct times *times, const char **string);
bool times_add_row(struct times *times, const struct times_row *more);
void times_sort(struct times *times);

// timed.c
struct timed *timed_create(struct timer *timer, struct timed model);
bool timed_add(const struct timer *timer, struct timed *timed, struct cost duration,
               const struct timed_start *start);
void timed_add_unfinished(struct timed *timed, struct cost duration);
void timed_clear(struct timed *timed);

// task_runs.c
void task_runs_stop(const struct timer *timer, struct timed_task *record, bool has_yielded);
void task_runs_hand_over(const struct task *task);
bool task_runs_leave(struct timer *timer, struct timed_task *record);
bool task_runs_step(struct timer *timer, struct timed_task *record); // one outside any handler
bool task_runs_end(struct timer *timer, struct timed_task *record);

// masking.c. `later` counts the instructions of the latest step that come after this one.
bool masking_apply(struct timer *timer, struct timed_task *record, struct mask_effect effect,
                   uint64_t later);
bool masking_enter_handler(struct timer *timer, struct timed_task *record,
                           const struct timed *handler, enum trap_class class);
bool masking_leave_handler(struct timer *timer, struct timed_task *record);
bool masking_switch(struct timer *timer, struct timed_task *record, const struct task *parked);
void masking_drop(const struct hart *hart); // the stretch under way is not to count
void masking_end(struct timer *timer, const struct hart *hart);
