// Tracks the registers and bytes that may differ: for --ignore-counters and --resync, and those
// that were never set.
#include "analysis/diff/pair.h"
#include "isa/operands.h"

enum {
    TAINT_MAX_WORDS = 1 << 17, // of 8 bytes; what is derived past that is compared like the rest
};

static unsigned size_of(const struct diff_event *access)
{
    return access->size ? access->size : 4;
}

bool taint_covers_load(const struct taint *taint, const struct diff_event *effect)
{
    for (unsigned i = 0; effect->kind == EVENT_LOAD && i < size_of(effect); i++) {
        uint64_t address = effect->address + i;
        if (map_get(&taint->memory, address / 8) >> address % 8 & 1)
            return true;
    }
    return false;
}

bool taint_reaches(const struct pair *pair, const struct record records[2], bool with_counters)
{
    uint32_t ids[DIFF_MAX_OPERANDS];
    size_t known = records[0].instruction->flags & HAS_OPCODE ? 0 : 1;
    for (size_t i = operands_of(pair, known, records[known], ids); i-- > 0;) {
        if ((with_counters && operands_is_counter(pair->queues[known].side->isa, ids[i])) ||
            map_get(&pair->taint.registers, ids[i]))
            return true;
    }
    for (size_t side = 0; side < 2 && pair->taint.memory.count > 0; side++) {
        for (const struct diff_event *effect = records[side].instruction + 1;
             effect < records[side].end; effect++) {
            if (taint_covers_load(&pair->taint, effect))
                return true;
        }
    }
    return false;
}

static bool set(struct map *map, uint64_t key, uint64_t bits)
{
    if (bits == 0 && map->count > 0)
        map_remove(map, key);
    return bits == 0 || map->count >= TAINT_MAX_WORDS || map_put(map, key, bits);
}

bool taint_mark(struct taint *taint, const struct diff_event *effect, bool is_tainted)
{
    if (effect->kind == EVENT_REGISTER_WRITE)
        return set(&taint->registers, effect->register_id, is_tainted);
    if (effect->kind != EVENT_STORE || (!is_tainted && taint->memory.count == 0))
        return true;
    for (unsigned i = 0; i < size_of(effect); i++) {
        uint64_t address = effect->address + i, bit = UINT64_C(1) << address % 8;
        uint64_t bits = map_get(&taint->memory, address / 8);
        if (!set(&taint->memory, address / 8, is_tainted ? bits | bit : bits & ~bit))
            return false;
    }
    return true;
}

static bool stores_unset_register(const struct pair *pair, const struct record records[2],
                                  size_t side)
{
    const struct hart_queue *queue = &pair->queues[side];
    const struct diff_event *store = record_effect(records[side], EVENT_STORE);
    if ((store && (store->flags & (HAS_VALUE | HAS_DIGIT_MASKS)) == HAS_VALUE) ||
        !(queue->side->facts->supplies & CONTENT_REGISTERS))
        return false;
    uint32_t ids[DIFF_MAX_OPERANDS];
    size_t known = records[0].instruction->flags & HAS_OPCODE ? 0 : 1;
    for (size_t i = operands_of(pair, known, records[known], ids); i-- > 0;) {
        if (!(hart_queue_writer(queue, ids[i]).flags & HAS_VALUE))
            return true;
    }
    return false;
}

bool taint_copies_unset(struct pair *pair, const struct record records[2], size_t side)
{
    bool copies = false;
    for (size_t shown = 0; shown < 2; shown++) {
        for (const struct diff_event *each = records[shown].instruction;
             ++each < records[shown].end;) {
            if (each->kind == EVENT_STORE) {
                copies = stores_unset_register(pair, records, side);
                pair->queues[side].side->failed |= !taint_mark(&pair->unset[side], each, copies);
            } else if (pair->unset[side].memory.count > 0) {
                copies |= taint_covers_load(&pair->unset[side], each);
            }
        }
    }
    return copies;
}
