#include "trace/range.h"

#include <stdlib.h>
#include <sys/param.h>

static struct text kept_assembly(const struct range_instruction *instruction)
{
    struct text text = instruction->assembly;
    return (struct text){text.start ? text.start : "", MIN(text.length, RANGE_MAX_ASSEMBLY)};
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static uint64_t hash_of(const struct range_instruction *instructions, size_t count)
{
    uint64_t hash = count;
    for (const struct range_instruction *each = instructions; each < instructions + count; each++) {
        hash = mix(mix(hash, each->pc),
                   (uint64_t)each->opcode << 32 | (uint64_t)each->flags << 8 | each->size);
        if (!(each->flags & HAS_OPCODE))
            hash = mix(hash, text_hash(kept_assembly(each)));
    }
    return hash;
}

static bool has_instructions(const struct instruction_range *range,
                             const struct range_instruction *instructions, size_t count)
{
    if (range->count != count)
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct range_instruction *a = &range->instructions[i], *b = &instructions[i];
        if (a->pc != b->pc || a->opcode != b->opcode || a->flags != b->flags ||
            a->size != b->size || !text_equals(a->assembly, kept_assembly(b)))
            return false;
    }
    return true;
}

static struct instruction_range *
copy_range(struct range_table *table, const struct range_instruction *instructions, size_t count)
{
    struct instruction_range *range = arena_allocate(&table->ranges, sizeof *range);
    struct range_instruction *copies = arena_allocate(&table->instructions, count * sizeof *copies);
    if (!range || !copies)
        return NULL;
    *range = (struct instruction_range){(uint32_t)table->by_hash.count, (uint32_t)count, copies};
    for (size_t i = 0; i < count; i++) {
        struct text text = kept_assembly(&instructions[i]);
        text.start = text.length ? arena_copy(&table->instructions, text.start, text.length) : "";
        if (!text.start)
            return NULL;
        copies[i] = instructions[i];
        copies[i].assembly = text;
    }
    return range;
}

const struct instruction_range *
range_intern(struct range_table *table, const struct range_instruction *instructions, size_t count)
{
    // Ranges whose hashes collide take the next free keys.
    uint64_t key = hash_of(instructions, count);
    struct instruction_range *range;
    for (; (range = map_get_pointer(&table->by_hash, key)); key++) {
        if (has_instructions(range, instructions, count))
            return range;
    }
    range = copy_range(table, instructions, count);
    return range && map_put_pointer(&table->by_hash, key, range) ? range : NULL;
}

void range_table_free(struct range_table *table)
{
    map_free(&table->by_hash);
    arena_free(&table->ranges);
    arena_free(&table->instructions);
}

void range_expansion_start(struct range_expansion *expansion, struct batch *batch)
{
    struct events spare = expansion->events;
    expansion->events = batch->events;
    expansion->next = expansion->done = 0;
    batch->events = spare;
    batch->events.count = 0;
}

// Adds instruction `n` of a range event. Only the last has a clock, and so takes all the cycles.
static void add_instruction(struct batch *batch, const struct event *range, size_t n)
{
    const unsigned clocks = HAS_TIME | HAS_CYCLE;
    const struct range_instruction *instruction = event_range_instruction(range, n);
    struct event *added = batch_add_blank(batch);
    unsigned flags = range->flags | instruction->flags;
    if (n + 1 < range->count) {
        flags &= ~(clocks | IS_UNRETIRED);
    } else {
        flags |= flags & clocks && range->count > 1 ? IS_INFERRED : 0;
        added->time = range->time;
        added->cycle = range->cycle;
    }
    added->kind = EVENT_INSTRUCTION;
    added->flags = flags;
    added->hart = range->hart;
    added->privilege = range->privilege;
    added->pc = instruction->pc;
    added->opcode = instruction->opcode;
    added->size = instruction->size;
    event_set_text(added, instruction->assembly);
    added->assembly = (struct span){0, (uint16_t)instruction->assembly.length};
}

void range_expansion_fill(struct range_expansion *expansion, struct batch *batch)
{
    while (range_expansion_has_more(expansion) && !batch_is_full(batch) && !batch->out_of_memory) {
        const struct event *event = &expansion->events.items[expansion->next];
        if (event->kind != EVENT_RANGE) {
            batch_add(batch, *event);
            expansion->next++;
            continue;
        }
        size_t end = MIN(event->count, expansion->done + BATCH_FULL - batch->events.count);
        for (size_t n = expansion->done; n < end; n++)
            add_instruction(batch, event, n);
        expansion->done = end < event->count ? end : 0;
        expansion->next += end == event->count;
    }
}

void range_expansion_free(struct range_expansion *expansion)
{
    free(expansion->events.items);
    *expansion = (struct range_expansion){0};
}
