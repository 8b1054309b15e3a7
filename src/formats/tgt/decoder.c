#include "formats/tgt/decoder.h"

#include "trace/mapping.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    MAX_EVENTS_OF_RECORD = TGT_MAX_HITS + 8,
    CONTEXT_KINDS = 2, // a save and a restore
};

static const char malformed[] = "a record of this chunk is malformed";
static const char unknown_block[] = "a record of this chunk names a block that is not defined";

// A hart's latest block is held back, since the next record may say that only a part of it ran.
struct tgt_hart {
    uint32_t number;
    uint32_t latest;    // 0 before the first block
    uint16_t delivered; // instructions of that block
    bool is_held;
    bool has_context[CONTEXT_KINDS]; // these wait for the held block too
    uint64_t contexts[CONTEXT_KINDS];
    struct tgt_successors *successors;
    struct tgt_last_access *accesses; // NULL before the first
};

struct decoding {
    struct tgt_decoder *decoder;
    const struct reader *reader;
    struct batch *batch;
};

static const struct tgt_known_block *latest_block(const struct tgt_decoder *decoder)
{
    return &decoder->blocks.items[decoder->hart->latest];
}

// Delivers the held block's instructions up to but not including `end`.
static void deliver(const struct decoding *at, size_t end, uint32_t flags)
{
    struct tgt_hart *hart = at->decoder->hart;
    if (!hart->is_held || end <= hart->delivered)
        return;
    struct event *event = batch_add_range(at->batch, latest_block(at->decoder)->range,
                                          hart->delivered, end - hart->delivered);
    event->hart = hart->number;
    event->flags |= flags;
    hart->delivered = (uint16_t)end;
}

static void release_part(const struct decoding *at, size_t count, uint32_t flags)
{
    struct tgt_hart *hart = at->decoder->hart;
    deliver(at, count, flags);
    hart->is_held = false;
    for (size_t i = 0; i < CONTEXT_KINDS; i++) {
        if (hart->has_context[i]) {
            struct event *event = batch_add_kind(
                at->batch, i == 0 ? EVENT_CONTEXT_SAVE : EVENT_CONTEXT_RESTORE, HAS_ADDRESS);
            event->hart = hart->number;
            event->address = hart->contexts[i];
        }
        hart->has_context[i] = false;
    }
}

static void release(const struct decoding *at)
{
    release_part(at, latest_block(at->decoder)->count, 0);
}

// The state of follow_path, apart from the hart so that it stays in registers.
struct walk {
    const struct tgt_known_block *blocks;
    struct event *next_event;
    uint32_t hart, latest;
    bool is_plain; // the latest block is held, whole, and nothing waits for it
};

static inline struct event *end_of_events(const struct batch *batch)
{
    return batch->events.items + batch->events.count;
}

static inline __attribute__((always_inline)) void enter(const struct decoding *at,
                                                        struct walk *walk, uint32_t block)
{
    if (__builtin_expect(walk->is_plain, true)) {
        const struct tgt_known_block *done = &walk->blocks[walk->latest];
        *walk->next_event++ = (struct event){.kind = EVENT_RANGE,
                                             .flags = HAS_PC,
                                             .hart = walk->hart,
                                             .count = done->count,
                                             .pc = done->pc,
                                             .range = done->range};
    } else {
        release(at);
        at->decoder->hart->is_held = walk->is_plain = true;
        at->decoder->hart->delivered = 0;
        walk->next_event = end_of_events(at->batch);
    }
    walk->latest = block;
}

static inline uint64_t take_number(struct cursor *records)
{
    return records->at < records->end && *records->at < 0x80 ? *records->at++
                                                             : cursor_uleb(records);
}

// Enters blocks for as long as the records name them. True if it stops after the code of a record
// of another kind.
static bool follow_path(const struct decoding *at, uint64_t *code)
{
    struct tgt_decoder *decoder = at->decoder;
    struct tgt_hart *hart = decoder->hart;
    struct batch *batch = at->batch;
    struct tgt_successors *const table = hart->successors;
    const struct event *const full = batch->events.items + TGT_BATCH_EVENTS;
    const uint64_t block_count = decoder->blocks.count;
    struct cursor records = decoder->records;
    struct walk walk = {decoder->blocks.items, end_of_events(batch), hart->number, hart->latest,
                        hart->is_held && hart->delivered == 0 && !hart->has_context[0] &&
                            !hart->has_context[1]};
    bool has_code = false;
    while (records.at < records.end && walk.next_event < full) {
        uint64_t head = take_number(&records), hits = head >> 1;
        struct tgt_successors *successors = &table[tgt_successor_slot(walk.latest)];
        if (hits > TGT_MAX_HITS)
            cursor_fail(&records);
        for (; hits > 0 && successors->likely && !records.failed; hits--) {
            enter(at, &walk, successors->likely);
            successors = &table[tgt_successor_slot(walk.latest)];
        }
        uint64_t block = successors->other;
        if (head & 1) {
            *code = take_number(&records);
            has_code = *code <= TGT_LAST_CODE;
            block = *code - TGT_LAST_CODE;
        }
        if (records.failed || hits > 0 || (!has_code && (block == 0 || block >= block_count)))
            batch->damage = records.failed ? malformed : unknown_block;
        if (has_code || batch->damage)
            break;
        *successors = (struct tgt_successors){(uint32_t)block, successors->likely};
        enter(at, &walk, (uint32_t)block);
    }
    hart->latest = walk.latest;
    batch->events.count = (size_t)(walk.next_event - batch->events.items);
    decoder->records = records;
    return has_code && !batch->damage;
}

static uint64_t take_difference(struct cursor *fields, uint64_t *last)
{
    uint64_t stored = take_number(fields);
    return *last += stored >> 1 ^ -(stored & 1);
}

static bool take_access(const struct decoding *at, struct cursor *fields, enum event_kind kind)
{
    struct tgt_hart *hart = at->decoder->hart;
    const struct tgt_known_block *block = latest_block(at->decoder);
    uint64_t index = take_number(fields), form = take_number(fields);
    if (index >= block->count)
        return false;
    if (!hart->accesses && !(hart->accesses = calloc(TGT_ACCESS_SLOTS, sizeof *hart->accesses)))
        return at->batch->out_of_memory = true;
    struct tgt_last_access *last = &hart->accesses[tgt_access_slot(hart->latest, (uint32_t)index)];
    uint64_t address = take_difference(fields, &last->address);
    bool has_value = form & TGT_ACCESS_HAS_VALUE;
    uint64_t value = has_value ? take_difference(fields, &last->value) : 0;
    if (fields->failed || !(at->decoder->needs & CONTENT_MEMORY))
        return true;
    deliver(at, index + 1, 0);
    struct event *event =
        batch_add_kind(at->batch, kind, HAS_PC | HAS_ADDRESS | (has_value ? HAS_VALUE : 0));
    event->hart = hart->number;
    event->size = (uint8_t)(1 << (form & TGT_ACCESS_SIZE_LOG));
    event->pc = block->range->instructions[index].pc;
    event->address = address;
    event->value = value;
    return true;
}

static bool take_cut(const struct decoding *at, struct cursor *fields, uint32_t flags)
{
    uint64_t count = take_number(fields);
    if (fields->failed || count > latest_block(at->decoder)->count)
        return false;
    release_part(at, count, flags);
    return true;
}

static void take_context(const struct decoding *at, struct cursor *fields, size_t kind)
{
    struct tgt_hart *hart = at->decoder->hart;
    hart->contexts[kind] = cursor_uleb(fields);
    hart->has_context[kind] = at->decoder->needs & CONTENT_CONTEXTS;
}

static struct text take_text(struct cursor *fields)
{
    struct cursor part = cursor_part(fields, cursor_uleb(fields));
    return (struct text){(const char *)part.at, cursor_left(&part)};
}

static void take_trap(const struct decoding *at, struct cursor *fields)
{
    uint64_t flags = cursor_uleb(fields), pc = cursor_uleb(fields), cause = cursor_uleb(fields);
    uint64_t address = cursor_uleb(fields);
    struct text name = take_text(fields);
    uint64_t status = flags & TGT_TRAP_HAS_STATUS ? cursor_uleb(fields) : 0;
    if (fields->failed)
        return;
    release(at);
    struct event *trap = batch_add_kind(at->batch, EVENT_TRAP, 0);
    for (size_t i = 0; i < COUNT_OF(tgt_trap_flags); i++)
        trap->flags |= flags & tgt_trap_flags[i].stored ? tgt_trap_flags[i].of_event : 0;
    trap->status = (uint32_t)status;
    trap->hart = at->decoder->hart->number;
    trap->pc = flags & TGT_TRAP_HAS_PC ? pc : 0;
    trap->value = flags & TGT_TRAP_HAS_CAUSE ? cause : 0;
    trap->address = flags & TGT_TRAP_HAS_ADDRESS ? address : 0;
    event_set_text(trap, batch_keep_text(at->batch, name));
}

static void take_reset(const struct decoding *at, struct cursor *fields)
{
    bool is_of_all = cursor_uleb(fields) & TGT_RESET_IS_OF_ALL;
    struct text cause = take_text(fields);
    if (fields->failed)
        return;
    release(at);
    struct event *reset =
        batch_add_kind(at->batch, EVENT_RESTART, is_of_all ? IS_FOR_ALL_HARTS : 0);
    reset->hart = at->decoder->hart->number;
    event_set_text(reset, batch_keep_text(at->batch, cause));
}

static void hart_free(struct tgt_hart *hart)
{
    free(hart->successors);
    free(hart->accesses);
    free(hart);
}

// Each process is an address space. Harts are in the first unless they are told otherwise.
static void start_hart(const struct decoding *at, struct cursor *fields)
{
    struct tgt_decoder *decoder = at->decoder;
    uint64_t process = cursor_uleb(fields), parent = cursor_uleb(fields);
    if (fields->failed || process == 0)
        return;
    bool is_new = !map_get(&decoder->processes, process);
    struct event *change = batch_add_mapping_change(at->batch, decoder->hart->number,
                                                    is_new ? MAPPING_FORK : MAPPING_SWITCH);
    change->value = process;
    change->address = is_new ? parent : 0;
    at->batch->out_of_memory |=
        !map_put(&decoder->processes, process, (uint64_t)decoder->hart->number + 1);
}

static void end_hart(const struct decoding *at, struct cursor *fields)
{
    struct tgt_decoder *decoder = at->decoder;
    const struct tgt_known_block *block = latest_block(decoder);
    if (cursor_uleb(fields) & TGT_HART_END_IS_GUESSED && block->count > 1)
        warner_send(at->reader->warner,
                    "%s: the program crashed in or after the %u instructions from 0x%" PRIx64
                    ", which are all counted; 'run --precise' finds the one",
                    at->reader->name, block->count, block->pc);
    release(at);
    map_remove(&decoder->harts, decoder->hart->number);
    hart_free(decoder->hart);
    decoder->hart = NULL;
}

// False if the record is malformed.
static bool take_hart_record(const struct decoding *at, uint64_t code, struct cursor *fields)
{
    switch (code) {
    case TGT_DONE:
        release(at);
        return true;
    case TGT_CUT:
    case TGT_FAULT:
        return take_cut(at, fields, code == TGT_FAULT ? IS_UNRETIRED : 0);
    case TGT_LOAD:
    case TGT_STORE:
        return take_access(at, fields, code == TGT_LOAD ? EVENT_LOAD : EVENT_STORE);
    case TGT_CONTEXT_SAVE:
    case TGT_CONTEXT_RESTORE:
        take_context(at, fields, code - TGT_CONTEXT_SAVE);
        return true;
    case TGT_TRAP:
        take_trap(at, fields);
        return true;
    case TGT_RESET:
        take_reset(at, fields);
        return true;
    case TGT_HART_START:
        start_hart(at, fields);
        return true;
    case TGT_HART_END:
        end_hart(at, fields);
        return true;
    default:
        return code >= TGT_FIRST_SIZED;
    }
}

static bool select_hart(const struct decoding *at, struct cursor *fields)
{
    struct tgt_decoder *decoder = at->decoder;
    uint64_t number = cursor_uleb(fields);
    if ((decoder->hart = map_get_pointer(&decoder->harts, number)))
        return true;
    if (number > UINT32_MAX || decoder->harts.count == TGT_MAX_LIVE_HARTS)
        return false;
    struct tgt_hart *hart = calloc(1, sizeof *hart);
    if (!hart)
        return at->batch->out_of_memory = true;
    hart->number = (uint32_t)number;
    hart->successors = calloc(TGT_SUCCESSOR_SLOTS, sizeof *hart->successors);
    if (!hart->successors || !map_put_pointer(&decoder->harts, number, hart)) {
        hart_free(hart);
        return at->batch->out_of_memory = true;
    }
    decoder->hart = hart;
    return true;
}

static bool define_block(const struct decoding *at, struct cursor *fields)
{
    uint64_t pc = cursor_uleb(fields), flags = cursor_uleb(fields), kept = cursor_uleb(fields);
    uint64_t count = cursor_uleb(fields);
    const uint8_t *sizes = cursor_bytes(fields, count);
    if (!sizes || count == 0 || count > TGT_MAX_INSTRUCTIONS)
        return false;
    struct range_instruction instructions[TGT_MAX_INSTRUCTIONS];
    for (size_t i = 0; i < count; pc += sizes[i++]) {
        struct cursor bytes = cursor_part(fields, MIN(sizes[i], kept));
        unsigned known = (unsigned)MIN(cursor_left(&bytes), sizeof(uint32_t));
        instructions[i] = (struct range_instruction){
            .pc = pc,
            .opcode = known ? (uint32_t)cursor_unsigned(&bytes, known) : 0,
            .flags = (known ? HAS_OPCODE : 0) | (flags & TGT_BLOCK_IS_THUMB ? IS_THUMB : 0),
            .size = sizes[i],
        };
        if (fields->failed || sizes[i] > TGT_MAX_INSTRUCTION_SIZE)
            return false;
    }
    struct tgt_known_block block = {
        instructions[0].pc, range_intern(at->reader->ranges, instructions, count), (uint16_t)count};
    at->batch->out_of_memory |= !block.range || !array_push(&at->decoder->blocks, block);
    return true;
}

static void take_image(const struct decoding *at, struct cursor *fields)
{
    uint64_t process = cursor_uleb(fields), bias = cursor_uleb(fields);
    uint64_t checksum = cursor_uleb(fields);
    struct text id = take_text(fields), path = take_text(fields);
    if (fields->failed)
        return;
    uint64_t hart = map_get(&at->decoder->processes, process);
    path = batch_keep_text(at->batch, path);
    batch_add_mapping(at->batch, hart ? (uint32_t)(hart - 1) : 0, path, bias)->build =
        id.length > 0 ? mapping_build_of_id(id) : checksum;
}

static bool take_record(const struct decoding *at, uint64_t code)
{
    struct tgt_decoder *decoder = at->decoder;
    struct cursor part, *fields = &decoder->records;
    if (code >= TGT_FIRST_SIZED) {
        part = cursor_part(fields, cursor_uleb(fields));
        fields = &part;
    }
    bool is_sound = !fields->failed;
    if (code == TGT_SELECT)
        is_sound = select_hart(at, fields);
    else if (code == TGT_BLOCK)
        is_sound = define_block(at, fields);
    else if (code == TGT_IMAGE)
        take_image(at, fields);
    else if (code == TGT_END)
        is_sound = decoder->has_ended = is_sound && cursor_left(&decoder->records) == 0;
    else if (decoder->hart)
        is_sound = is_sound && take_hart_record(at, code, fields);
    else
        is_sound = code > TGT_RESET;
    return is_sound && !fields->failed;
}

// While no hart is selected, no record may enter a block.
static bool take_code(const struct decoding *at, uint64_t *code)
{
    struct cursor *records = &at->decoder->records;
    if (cursor_uleb(records) != 1 || (*code = cursor_uleb(records)) > TGT_LAST_CODE)
        at->batch->damage = malformed;
    return !at->batch->damage;
}

void tgt_decode(struct tgt_decoder *decoder, const struct reader *reader, struct batch *batch)
{
    const struct decoding at = {decoder, reader, batch};
    if (!array_reserve(&batch->events, TGT_BATCH_EVENTS + MAX_EVENTS_OF_RECORD) ||
        (decoder->blocks.count == 0 && !array_push(&decoder->blocks, (struct tgt_known_block){0})))
        batch->out_of_memory = true;
    while (cursor_left(&decoder->records) > 0 && batch->events.count < TGT_BATCH_EVENTS &&
           !batch->damage && !batch->out_of_memory) {
        uint64_t code = 0;
        if ((decoder->hart ? follow_path(&at, &code) : take_code(&at, &code)) &&
            !take_record(&at, code))
            batch->damage = malformed;
    }
}

void tgt_decoder_free(struct tgt_decoder *decoder)
{
    for (size_t i = 0; i < decoder->harts.capacity; i++) {
        if (decoder->harts.slots[i].pointer)
            hart_free(decoder->harts.slots[i].pointer);
    }
    map_free(&decoder->harts);
    free(decoder->blocks.items);
    map_free(&decoder->processes);
}
