#include "formats/riscv/late.h"

// A core lets only one result for a register be under way. The exception is Snitch's stream
// registers, ft0 to ft2, which can have one in each stage of the FPU.
enum {
    STREAM_REGISTERS = 3,
    MAX_UNDER_WAY = 16,
};

struct awaited {
    unsigned first, count, capacity; // a ring, whose capacity is a power of two
    struct {
        uint64_t pc;
        uint8_t size;
    } results[];
};

static uint64_t key_of(const struct event *write)
{
    return (uint64_t)write->hart << 32 | write->register_id;
}

static bool await(struct late_results *results, const struct event *announcement)
{
    struct awaited *awaited = map_get_pointer(&results->awaited, key_of(announcement));
    if (!awaited) {
        unsigned capacity =
            announcement->register_id - REGISTER_FLOAT < STREAM_REGISTERS ? MAX_UNDER_WAY : 1;
        awaited =
            arena_allocate(&results->arena, sizeof *awaited + capacity * sizeof *awaited->results);
        if (!awaited || !map_put_pointer(&results->awaited, key_of(announcement), awaited))
            return false;
        awaited->capacity = capacity;
    }
    unsigned slot = (awaited->first + awaited->count) & (awaited->capacity - 1);
    awaited->results[slot].pc = announcement->pc;
    awaited->results[slot].size = announcement->size;
    if (awaited->count < awaited->capacity)
        awaited->count++;
    else
        awaited->first++;
    return true;
}

static void deliver(struct late_results *results, struct event *write)
{
    struct awaited *awaited = map_get_pointer(&results->awaited, key_of(write));
    unsigned size = 0;
    if (awaited && awaited->count > 0) {
        unsigned slot = awaited->first++ & (awaited->capacity - 1);
        awaited->count--;
        write->flags |= HAS_PC;
        write->pc = awaited->results[slot].pc;
        size = awaited->results[slot].size;
    }
    if (!(write->flags & IS_INEXACT) || size == 8)
        return;
    write->value = size == 4 ? optional_as_single(known(write->value)).value : 0;
    if (size != 4) // which bits the number stands for is not known
        write->flags &= ~(HAS_VALUE | IS_INEXACT);
}

bool late_match(struct late_results *results, const struct reader *reader, struct batch *batch,
                struct error *error)
{
    if (!(reader->needs & (CONTENT_REGISTERS | CONTENT_STACK_POINTER)))
        return true;
    struct event *items = batch->events.items;
    size_t kept = 0;
    for (size_t i = 0; i < batch->events.count; i++) {
        if ((items[i].flags & (IS_LATE | HAS_PC)) == (IS_LATE | HAS_PC)) {
            if (!await(results, &items[i]))
                return error_no_memory(error);
            continue;
        }
        if (items[i].flags & IS_LATE)
            deliver(results, &items[i]);
        if (kept != i)
            items[kept] = items[i];
        kept++;
    }
    batch->events.count = kept;
    return true;
}

void late_results_free(struct late_results *results)
{
    map_free(&results->awaited);
    arena_free(&results->arena);
}
