// A pair is the same hart in both runs. This header declares the steps of comparing one.
#pragma once

#include "analysis/diff/passing.h"

// The registers and bytes that may differ: what was derived from a counter, or written by code that
// --resync passed over.
struct taint {
    struct map registers;
    struct map memory; // by address / 8: a bit for each byte
};

// After a gap in one run, it is not known how far the other must skip. The instructions since the
// gap are therefore a pattern, which is searched for again whenever the two runs disagree.
struct pattern_step {
    uint64_t pc;
    size_t border; // the longest proper prefix of the pattern up to here that is its suffix too
};

struct gap_search {
    bool is_active, is_searching;
    size_t side; // that has the gap
    ARRAY(struct pattern_step) pattern;
    size_t matched;
    struct difference parting; // where the search began: the difference, if it finds nothing
};

struct resyncing {
    size_t handler_depth; // 0 unless a handler is being passed over
    size_t side;          // whose handler that is
    struct diff_event interrupted;
    uint64_t vector;        // of the latest interrupt
    uint64_t fork[2];       // the PCs of the last instruction that was compared
    uint64_t compared_then; // how many had been, when `fork` was set
    struct resync *place;   // in the result, while it may still grow; else NULL
};

enum seeking {
    SEEKS_NOTHING,
    SEEKS_MAIN_AT_START, // the runs begin in different start-up code
    SEEKS_MAIN_AGAIN,    // one run has ended, and the other is in its exit code
};

enum {
    EXIT_MAX_STORES = 8
};

// The rest of one run's exit code, after the other trace has ended. A simulator stops at the store
// of the test's verdict, and another may first write it to a few more places.
struct exit_tail {
    bool is_free;   // the program has asked the system to end it, so what follows is not its own
    size_t allowed; // how many addresses it may store to
    size_t count;
    uint64_t addresses[EXIT_MAX_STORES];
};

struct pair {
    struct hart_diff result;
    const struct diff *diff;
    struct hart_queue queues[2];
    bool has_one_format;

    struct mismatch mismatch; // set where a comparison of values fails
    struct taint taint;
    struct taint unset[2];      // by side: the bytes that hold a register that was never set
    struct map reported;        // registers whose difference has been reported, until rewritten
    struct diff_event traps[2]; // that wait for the other run's; zeroed if none does
    uint64_t in_step_from[2]; // the index of the instruction at which `is_in_step` last became true
    unsigned shared_accesses; // 1 << EVENT_LOAD, 1 << EVENT_STORE: both runs have shown one
    bool has_left_machine_mode; // so both cores have a lower level

    struct gap_search gap;
    struct resyncing resyncing;
    enum seeking seeking;
    struct exit_tail exit_tail; // with SEEKS_MAIN_AGAIN
    bool is_lined_up;
    bool is_in_step;    // the latest instructions of both queues were compared
    bool has_concluded; // `result` is final
};

static inline struct diff_event *pair_head(const struct pair *pair, size_t side)
{
    return hart_queue_head(&pair->queues[side]);
}

static inline const struct trace_facts *pair_facts(const struct pair *pair, size_t side)
{
    return pair->queues[side].side->facts;
}

// Both traces are of one producer with the same settings, so they show an instruction alike.
static inline bool pair_has_one_dialect(const struct pair *pair)
{
    const struct trace_facts *a = pair_facts(pair, 0), *b = pair_facts(pair, 1);
    return pair->has_one_format && a->shows.other_writes == b->shows.other_writes &&
           !((a->supplies ^ b->supplies) & (CONTENT_REGISTERS | CONTENT_MEMORY));
}

static inline bool pair_is_in_exit_code(const struct pair *pair)
{
    return pair->queues[0].stack->has_finished && pair->queues[1].stack->has_finished;
}

// For something that is not compared. Returns true, since that is no difference.
static inline bool pair_leave_unchecked(struct pair *pair, enum unchecked what)
{
    pair->result.unchecked[what]++;
    return true;
}

// pair.c

// Compares as far as both queues have come.
bool pair_advance(struct pair *pair, struct error *error);
void pair_free(struct pair *pair);

// Passes over one side's head, which has no partner.
void pair_skip(struct pair *pair, size_t side, enum unchecked why);

// Passes over both heads, of which only the PCs have been compared.
void pair_pass_unvalued(struct pair *pair);

// ending.c: for when at least one queue has ended. It concludes, or passes on in the other.
bool ending_step(struct pair *pair, struct error *error);

// With SEEKS_MAIN_AGAIN: false if the head does what the run that has ended should have done too.
bool ending_allows_head(struct pair *pair, size_t side);

// align.c: which instructions belong together.

// Whether an address in run A and one in run B are of the same instruction, or the same data.
bool align_same_code(const struct pair *pair, uint64_t a, uint64_t b);
bool align_same_data(const struct pair *pair, uint64_t a, uint64_t b);

// True if only the offset in its page can be compared of this address in run A.
bool align_lacks_page(const struct pair *pair, uint64_t pc);

static inline bool align_same_pc(const struct pair *pair, const struct diff_event *a,
                                 const struct diff_event *b)
{
    return (a->pc == b->pc && !pair->diff->options.has_two_builds) ||
           align_same_code(pair, a->pc, b->pc);
}

// The same for an instruction of `side` and one of the other run. False if either is NULL.
static inline bool align_meets(const struct pair *pair, size_t side, const struct diff_event *own,
                               const struct diff_event *other)
{
    return own && other &&
           (side == 0 ? align_same_pc(pair, own, other) : align_same_pc(pair, other, own));
}

static inline bool align_is_at_main(const struct hart_queue *queue)
{
    const struct diff_event *head = hart_queue_head(queue);
    return head && queue->side->has_main && head->pc == queue->side->main;
}

// Whether the head, in a queue that is not lined up yet, is in a boot ROM or a loader.
bool align_is_boot_code(const struct pair *pair, size_t side);

// Passes over start-up code until the heads meet. False if they do not do so nearby.
bool align_start(struct pair *pair);

// For heads at different PCs: if a habit of a trace explains that, such as a trapping instruction
// that it omits, moves one queue on and returns true.
bool align_heads(struct pair *pair);

// Passes on to the nearest place from which the runs take the same path. False if there is none
// within the horizon.
bool align_rejoin(struct pair *pair, enum unchecked why);

// Whether the latest instruction that has passed is an idle loop, `j .`.
bool align_jumps_to_itself(const struct hart_queue *queue);

// Whether the head is one more round of that loop.
bool align_is_idling(const struct hart_queue *queue);

// breaks.c: for when both queues have a head.

// One of the heads FOLLOWS_RESTART.
void breaks_follow_restart(struct pair *pair);

// One of the heads FOLLOWS_GAP, or the gap search is active. False on an error.
bool breaks_follow_gap(struct pair *pair, struct error *error);

// resync.c

// For heads that differ: passes over some of a handler or a wait loop. False if it is neither.
bool resync_step(struct pair *pair);

// Whether the heads are a load that waits for its value to change.
bool resync_is_poll(const struct pair *pair, const struct record records[2]);

// values.c, accesses.c and traps.c. Each returns true if it finds no difference, and else fills in
// the pair's `mismatch`.

bool values_agree(struct pair *pair, const struct record records[2]);
bool accesses_agree(struct pair *pair, const struct record records[2], enum event_kind kind);

// Two effects that stand for the same register or access.
bool effects_agree(struct pair *pair, const struct diff_event *a, const struct diff_event *b);

// Compares the traps that wait. With `is_final`, one that has no partner will not get one.
bool traps_agree(struct pair *pair, bool is_final);
// Lets the record's traps wait: one trace may show a trap an instruction later than the other.
void traps_note(struct pair *pair, size_t side, struct record record);

// Returns false. Either event may be NULL.
bool values_disagree(struct pair *pair, enum diff_field field, const struct diff_event *a,
                     const struct diff_event *b);

// missing_effect.c: the same for a write or an access of `side` that the other head lacks.
bool missing_effect_agrees(struct pair *pair, const struct record records[2], size_t side,
                           const struct diff_event *effect);

// operands.c: the registers that the instruction of one side reads, as far as can be told.
size_t operands_of(const struct pair *pair, size_t side, struct record record,
                   uint32_t ids[DIFF_MAX_OPERANDS]);
bool operands_include_sp(const struct pair *pair, size_t side, struct record record);

// taint.c

static inline bool taint_is_empty(const struct taint *taint)
{
    return taint->registers.count == 0 && taint->memory.count == 0;
}

// False for an effect that is no load.
bool taint_covers_load(const struct taint *taint, const struct diff_event *effect);
// Whether the instruction reads what is tainted or, `with_counters`, a counter.
bool taint_reaches(const struct pair *pair, const struct record records[2], bool with_counters);
// Sets or clears what a register write or a store changes. False when memory runs out.
bool taint_mark(struct taint *taint, const struct diff_event *effect, bool is_tainted);

// Whether the instruction saves or restores a register that this side has never set. It must see
// every store, to follow the copies through memory.
bool taint_copies_unset(struct pair *pair, const struct record records[2], size_t side);

// snapshot.c

enum snapshot_kind {
    SNAPSHOT_OF_VALUE, // at the head, after hart_queue_enter
    SNAPSHOT_OF_PC,    // likewise
    SNAPSHOT_OF_END,   // at the latest instruction that has passed
};

bool snapshot_take(struct snapshot *snapshot, const struct pair *pair, size_t side,
                   enum snapshot_kind kind, struct error *error);

// At both heads. difference_free must follow, even on failure; it leaves the struct zeroed.
bool difference_take(struct difference *difference, struct pair *pair, bool is_of_pc,
                     struct error *error);
void difference_free(struct difference *difference);
