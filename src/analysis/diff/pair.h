// A pair is the same hart in both runs. This header declares the steps of comparing one.
#pragma once

#include "analysis/diff/passing.h"

// The registers and bytes whose contents differ because they were derived from a counter.
struct taint {
    struct map registers;
    struct map memory; // by address / 8: a bit for each byte
};

struct pair {
    struct hart_diff result;
    const struct diff *diff;
    struct hart_queue queues[2];
    struct taint taint;
    uint64_t in_step_from[2]; // the index of the instruction at which `is_in_step` last became true
    unsigned shared_accesses; // 1 << EVENT_LOAD, 1 << EVENT_STORE: both runs have shown one
    bool is_lined_up;
    bool is_in_step;    // the latest instructions of both queues were compared
    bool seeks_main;    // the queues are in boot or exit code that differs
    bool has_concluded; // `result` is final
};

static inline bool pair_has_one_format(const struct pair *pair)
{
    return pair->queues[0].side->facts->format == pair->queues[1].side->facts->format;
}

// pair.c: compares as far as both queues have come.
bool pair_advance(struct pair *pair, struct error *error);
void pair_free(struct pair *pair);

// align.c: which instructions belong together.

// Whether an address in run A and one in run B are of the same instruction, or the same data.
bool align_same_code(const struct pair *pair, uint64_t a, uint64_t b);
bool align_same_data(const struct pair *pair, uint64_t a, uint64_t b);

static inline bool align_same_pc(const struct pair *pair, const struct diff_event *a,
                                 const struct diff_event *b)
{
    return (a->pc == b->pc && !pair->diff->options.has_two_builds) ||
           align_same_code(pair, a->pc, b->pc);
}

// Whether the head, in a queue that is not lined up yet, is in a boot ROM or a loader.
bool align_is_boot_code(const struct hart_queue *queue);

// Passes over start-up code until the heads meet. False if they do not do so nearby.
bool align_start(struct pair *pair);

// For heads at different PCs: if a habit of a trace explains that, such as a trapping instruction
// that it omits, moves one queue on and returns true.
bool align_heads(struct pair *pair);

// Whether the latest instruction that has passed is an idle loop, `j .`.
bool align_jumps_to_itself(const struct hart_queue *queue);

// values.c: true if the two heads agree, and else fills in the result's `mismatch`.
bool values_agree(struct pair *pair, const struct record records[2]);

// missing_effect.c: whether it is a difference that the other head lacks this effect of `side`'s.
bool missing_effect_is_difference(const struct pair *pair, const struct record records[2],
                                  size_t side, const struct diff_event *effect);

// operands.c: the registers that the instruction of one side reads, as far as can be told.
size_t operands_of(const struct pair *pair, size_t side, struct record record,
                   uint32_t ids[DIFF_MAX_OPERANDS]);

// taint.c

// Whether the instruction reads a counter, or what was derived from one.
bool taint_reaches(const struct pair *pair, const struct record records[2]);
// Sets or clears what a register write or a store changes. False when memory runs out.
bool taint_mark(struct taint *taint, const struct diff_event *effect, bool is_tainted);

// snapshot.c

enum snapshot_kind {
    SNAPSHOT_OF_VALUE, // at the head, after hart_queue_enter
    SNAPSHOT_OF_PC,    // likewise
    SNAPSHOT_OF_END,   // at the latest instruction that has passed
};

bool snapshot_take(struct snapshot *snapshot, const struct pair *pair, size_t side,
                   enum snapshot_kind kind, struct error *error);
void snapshot_free(struct snapshot *snapshot);
