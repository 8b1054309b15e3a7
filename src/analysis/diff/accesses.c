// Compares the loads, or the stores, of two instructions.
//
// Simulators differ in the order of an instruction's accesses, and in how they split a wide or
// misaligned one. Lists that do not match one by one are therefore compared byte by byte.
#include "analysis/diff/pair.h"
#include "isa/operands.h"

#include <stdlib.h>

static const struct diff_event *next_of_kind(struct record record, const struct diff_event *after,
                                             enum event_kind kind)
{
    while (++after < record.end) {
        if (after->kind == kind && !(after->flags & IS_LATE))
            return after;
    }
    return NULL;
}

static uint64_t address_of(const struct pair *pair, const struct diff_event *access)
{
    return access->address & (pair->queues[0].side->address_mask | 1);
}

static bool have_same_address(const struct pair *pair, const struct diff_event *a,
                              const struct diff_event *b)
{
    if (!(a->flags & b->flags & HAS_ADDRESS))
        return !((a->flags | b->flags) & HAS_ADDRESS) ||
               !((a->flags | b->flags) & HAS_UNDEFINED_ADDRESS);
    return address_of(pair, a) == address_of(pair, b) ||
           align_same_data(pair, a->address, b->address);
}

static bool have_same_size(const struct diff_event *a, const struct diff_event *b)
{
    return a->size == b->size || a->size == 0 || b->size == 0;
}

// Counts the address and the size of two accesses that were found to have the same.
static void count_place(struct pair *pair, const struct diff_event *a, const struct diff_event *b)
{
    bool is_stated = !((a->flags | b->flags) & IS_WORKED_OUT);
    pair->shared_accesses |= 1U << a->kind;
    // What a reader has worked out can show a difference, but not that the access took place.
    if (!is_stated)
        pair_leave_unchecked(pair, UNCHECKED_INFERRED);
    if (a->flags & b->flags & HAS_ADDRESS)
        pair->result.fields[FIELD_ADDRESS] += is_stated;
    else
        pair_leave_unchecked(pair, UNCHECKED_ADDRESS);
    if (a->size && b->size)
        pair->result.fields[FIELD_SIZE] += is_stated;
    else
        pair_leave_unchecked(pair, UNCHECKED_SIZE);
}

// How the two lists relate when they are walked side by side.
struct walk {
    bool is_equally_long, has_all_addresses;
    const struct diff_event *misfit[2]; // the first two whose addresses or sizes differ
};

static struct walk walk_both(const struct pair *pair, const struct record records[2],
                             enum event_kind kind)
{
    struct walk walk = {.is_equally_long = true, .has_all_addresses = true};
    const struct diff_event *a = next_of_kind(records[0], records[0].instruction, kind),
                            *b = next_of_kind(records[1], records[1].instruction, kind);
    while (a || b) {
        walk.is_equally_long &= a && b;
        walk.has_all_addresses &= (!a || a->flags & HAS_ADDRESS) && (!b || b->flags & HAS_ADDRESS);
        if (a && b && !walk.misfit[0] && !(have_same_address(pair, a, b) && have_same_size(a, b))) {
            walk.misfit[0] = a;
            walk.misfit[1] = b;
        }
        a = a ? next_of_kind(records[0], a, kind) : NULL;
        b = b ? next_of_kind(records[1], b, kind) : NULL;
    }
    return walk;
}

static bool agree_one_by_one(struct pair *pair, const struct record records[2],
                             enum event_kind kind)
{
    const struct diff_event *a = records[0].instruction, *b = records[1].instruction;
    while ((a = next_of_kind(records[0], a, kind)) && (b = next_of_kind(records[1], b, kind))) {
        count_place(pair, a, b);
        if (!effects_agree(pair, a, b))
            return false;
    }
    return true;
}

// One byte of an access. An access of unknown size has only its first.
struct byte {
    uint64_t address;
    const struct diff_event *access;
};

typedef ARRAY(struct byte) byte_list;

static int compare_bytes(const void *first, const void *second)
{
    const struct byte *a = first, *b = second;
    return a->address != b->address ? COMPARE(a->address, b->address)
                                    : COMPARE(a->access, b->access);
}

static bool list_bytes(const struct pair *pair, struct record record, enum event_kind kind,
                       byte_list *bytes)
{
    for (const struct diff_event *each = record.instruction;
         (each = next_of_kind(record, each, kind));) {
        for (unsigned i = 0; i == 0 || i < each->size; i++) {
            if (!array_push(bytes, (struct byte){address_of(pair, each) + i, each}))
                return false;
        }
    }
    array_sort(bytes, compare_bytes);
    return true;
}

static struct diff_event value_of_byte(const struct pair *pair, const struct byte *byte)
{
    struct diff_event part = *byte->access;
    uint64_t place = byte->address - address_of(pair, &part);
    if (pair->queues[0].side->is_big_endian && part.size > 0)
        place = part.size - 1 - place;
    if (part.size == 0 || place >= sizeof part.value) {
        part.flags &= ~HAS_VALUE;
        return part;
    }
    part.address = byte->address;
    part.size = 1;
    part.value = part.value >> 8 * place & 0xff;
    part.x_digits >>= 2 * place;
    part.z_digits >>= 2 * place;
    part.unwritten_digits >>= 2 * place;
    return part;
}

struct merge {
    struct pair *pair;
    const struct record *records;
    const struct walk *walk;
    const struct diff_event *matched[2]; // the latest two accesses that shared a byte
    const struct diff_event *judged;     // the latest that had a byte without a partner
};

static bool shared_byte_agrees(struct merge *merge, const struct byte *a, const struct byte *b)
{
    struct pair *pair = merge->pair;
    bool is_new = a->access != merge->matched[0] || b->access != merge->matched[1];
    struct diff_event values[] = {value_of_byte(pair, a), value_of_byte(pair, b)};
    bool is_plain =
        values[0].flags == (HAS_ADDRESS | HAS_VALUE) && values[1].flags == values[0].flags;
    merge->matched[0] = a->access;
    merge->matched[1] = b->access;
    if (is_new)
        count_place(pair, a->access, b->access);
    // What is counted, is counted once for each two accesses.
    if (!is_new && (!(values[0].flags & values[1].flags & HAS_VALUE) ||
                    (is_plain && values[0].value == values[1].value)))
        return true;
    return effects_agree(pair, &values[0], &values[1]);
}

static bool lone_byte_agrees(struct merge *merge, size_t side, const struct byte *byte)
{
    struct pair *pair = merge->pair;
    const struct diff_event *own = byte->access, *neighbour = merge->matched[!side];
    const struct diff_event *const *misfit = merge->walk->misfit;
    if (!own || own == merge->judged)
        return true;
    merge->judged = own;
    // The other's access may reach this far.
    if (neighbour && neighbour->size == 0 &&
        (own == merge->matched[side] || !pair_has_one_dialect(pair)))
        return pair_leave_unchecked(pair, UNCHECKED_SIZE);
    if (own == merge->matched[side]) {
        // On Arm, a trace of the bus may show a whole word for the load of a byte.
        bool is_strict = own->kind == EVENT_STORE ||
                         isa_operands(pair->queues[0].side->isa)->has_only_explicit_effects;
        return is_strict || pair->has_one_format
                   ? values_disagree(pair, FIELD_SIZE, merge->matched[0], merge->matched[1])
                   : pair_leave_unchecked(pair, UNCHECKED_SIZE);
    }
    if (merge->walk->is_equally_long)
        return values_disagree(pair, FIELD_ADDRESS, misfit[0], misfit[1]);
    return missing_effect_agrees(pair, merge->records, side, own);
}

static bool agree_byte_by_byte(struct merge *merge, enum event_kind kind)
{
    byte_list a = {0}, b = {0};
    bool is_listed = list_bytes(merge->pair, merge->records[0], kind, &a) &&
                     list_bytes(merge->pair, merge->records[1], kind, &b);
    bool agree = true;
    merge->pair->queues[0].side->failed |= !is_listed;
    for (size_t i = 0, k = 0; is_listed && agree && (i < a.count || k < b.count);) {
        int order = i == a.count   ? 1
                    : k == b.count ? -1
                                   : COMPARE(a.items[i].address, b.items[k].address);
        agree = order == 0  ? shared_byte_agrees(merge, &a.items[i], &b.items[k])
                : order < 0 ? lone_byte_agrees(merge, 0, &a.items[i])
                            : lone_byte_agrees(merge, 1, &b.items[k]);
        i += order <= 0;
        k += order >= 0;
    }
    free(a.items);
    free(b.items);
    return agree;
}

bool accesses_agree(struct pair *pair, const struct record records[2], enum event_kind kind)
{
    struct walk walk = walk_both(pair, records, kind);
    const struct diff_event *const *misfit = walk.misfit;
    if (walk.is_equally_long && !misfit[0])
        return agree_one_by_one(pair, records, kind);
    for (size_t side = 0; side < 2; side++) {
        if (record_effect(records[!side], kind))
            continue;
        bool agree = true;
        for (const struct diff_event *each = records[side].instruction;
             agree && (each = next_of_kind(records[side], each, kind));)
            agree = missing_effect_agrees(pair, records, side, each);
        return agree;
    }
    // Single accesses at different addresses differ in that, even if they overlap.
    bool is_moved = walk.is_equally_long && !have_same_address(pair, misfit[0], misfit[1]) &&
                    !next_of_kind(records[0], misfit[0], kind);
    if (walk.has_all_addresses && !is_moved)
        return agree_byte_by_byte(&(struct merge){pair, records, &walk}, kind);
    if (!walk.is_equally_long)
        return pair_leave_unchecked(pair, kind == EVENT_LOAD ? UNCHECKED_LOAD : UNCHECKED_STORE);
    return values_disagree(
        pair, have_same_address(pair, misfit[0], misfit[1]) ? FIELD_SIZE : FIELD_ADDRESS, misfit[0],
        misfit[1]);
}
