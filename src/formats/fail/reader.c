#include "formats/fail/reader.h"
#include "trace/effects.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    // FAIL* numbers the general registers as their ISA does, and these after them.
    GENERAL_REGISTER_COUNT = 16,
    X86_FLAGS_ID = 17,
    // An access that is too wide for an event becomes several of this size.
    PIECE_SIZE = 128,
    // A mark that parse leaves for resolve in an access's unused `register_id`.
    BESIDE_RAM_MARK = 1,
};

struct fail_state {
    bool unframed;
    uint8_t register_size;
    // Only resolve uses the rest.
    uint64_t time;
    bool has_time, has_warned;
};

struct fail_records fail_records_in(const struct reader *reader, struct text block)
{
    const struct fail_state *state = reader->state;
    return fail_records_of(block, state->unframed);
}

static size_t detect(const struct line_index *head)
{
    struct fail_records records = fail_records_of(head->block, fail_is_unframed(head->block));
    size_t count = 0;
    for (struct fail_record record; fail_next_plausible(&records, &record);)
        count++;
    return count;
}

// What the head of a trace shows of the options that it was recorded with.
struct survey {
    bool has_instructions, has_accesses, has_time, has_registers;
    bool has_x86_flags, has_64_bits;
};

static struct survey survey_head(struct fail_records records)
{
    struct survey survey = {0};
    for (struct fail_record record; fail_next_plausible(&records, &record);) {
        survey.has_instructions |= !record.is_access;
        survey.has_accesses |= record.is_access;
        survey.has_time |= record.time_delta != 0;
        survey.has_64_bits |= (record.ip | record.address) > UINT32_MAX;
        struct fail_details details = fail_details_of(&record);
        for (struct fail_detail detail; fail_next_detail(&details, &detail);) {
            survey.has_registers |= !detail.is_stack_word;
            survey.has_x86_flags |= detail.id == X86_FLAGS_ID;
            survey.has_64_bits |= detail.value > UINT32_MAX;
        }
    }
    return survey;
}

static bool open_trace(struct reader *reader, const struct line_index *head, struct error *error)
{
    struct fail_state *state = reader->state = calloc(1, sizeof *state);
    if (!state)
        return error_no_memory(error);
    state->unframed = fail_is_unframed(head->block);
    struct survey survey = survey_head(fail_records_in(reader, head->block));
    state->has_time = survey.has_time;
    if (!survey.has_time)
        reader->supplies &= ~(unsigned)CONTENT_TIME;
    if (survey.has_accesses && !survey.has_instructions)
        reader->supplies &= ~(unsigned)CONTENT_INSTRUCTIONS;
    // CONTENT_MEMORY stays, since a filter may have left no access in the head.
    if (survey.has_accesses && !survey.has_registers)
        reader->supplies &= ~(unsigned)CONTENT_REGISTERS;
    if (reader->isa == ISA_UNKNOWN && survey.has_x86_flags)
        reader->isa = survey.has_64_bits ? ISA_X86_64 : ISA_X86;
    // The head may not show a 64-bit machine for what it is, so only an ELF file gives the size.
    if (reader->program && reader->isa != ISA_UNKNOWN)
        state->register_size = (uint8_t)isa_word_size(reader->isa);
    return true;
}

static size_t split(const struct reader *reader, struct text bytes)
{
    const struct fail_state *state = reader->state;
    return fail_whole_records(bytes, state->unframed);
}

static void add_registers(const struct reader *reader, struct batch *batch, uint64_t ip,
                          struct fail_details details)
{
    const struct fail_state *state = reader->state;
    for (struct fail_detail detail; fail_next_detail(&details, &detail);) {
        bool is_flags = detail.id == X86_FLAGS_ID;
        if (!detail.has_value || (detail.id >= GENERAL_REGISTER_COUNT && !is_flags))
            continue;
        batch_add(batch,
                  (struct event){
                      .kind = EVENT_REGISTER_VALUE,
                      .size = state->register_size,
                      .flags = HAS_PC | HAS_VALUE,
                      .register_id = is_flags ? REGISTER_FLAGS : REGISTER_INTEGER + detail.id,
                      .pc = ip,
                      .value = detail.value,
                  });
    }
}

static inline void add_access(struct batch *batch, const struct fail_record *record)
{
    uint32_t piece_size = record->width > UINT8_MAX ? PIECE_SIZE : record->width;
    uint32_t offset = 0;
    do {
        bool has_value = record->has_data && offset == 0;
        struct event *access = batch_add_kind(batch, record->is_write ? EVENT_STORE : EVENT_LOAD,
                                              HAS_PC | HAS_ADDRESS | (has_value ? HAS_VALUE : 0));
        access->size = (uint8_t)MIN(piece_size, record->width - offset);
        access->register_id = record->is_beside_ram ? BESIDE_RAM_MARK : 0;
        access->pc = record->ip;
        access->time = offset == 0 ? record->time_delta : 0;
        access->address = record->address + offset;
        access->value = has_value ? record->data : 0;
        offset += piece_size;
    } while (offset < record->width);
}

// Each event's `time` is the step from the one before, until resolve sums them.
static void parse(const struct reader *reader, struct batch *batch)
{
    struct fail_records records = fail_records_in(reader, batch->block);
    for (struct fail_record record; fail_next_plausible(&records, &record);) {
        if (!record.is_access) {
            struct event *instruction = batch_add_kind(batch, EVENT_INSTRUCTION, HAS_PC);
            instruction->pc = record.ip;
            instruction->time = record.time_delta;
            continue;
        }
        // Even if it is not needed: it may carry a step of time.
        add_access(batch, &record);
        if (record.has_extension && (reader->needs & CONTENT_REGISTERS))
            add_registers(reader, batch, record.ip, fail_details_of(&record));
    }
    fail_report_damage(&records, batch);
}

static bool resolve(struct reader *reader, struct batch *batch, struct error *error)
{
    (void)error;
    struct fail_state *state = reader->state;
    uint64_t time = state->time;
    bool has_time = state->has_time, is_beside_ram = false;
    struct events events = batch->events;
    for (size_t i = 0; i < events.count; i++) {
        struct event *event = &events.items[i];
        event->time = time += event->time;
        has_time |= time != 0;
        event->flags |= has_time ? HAS_TIME : 0;
        if (event->register_id == BESIDE_RAM_MARK && event->kind != EVENT_REGISTER_VALUE) {
            // Its address is not one in RAM, and events know no other address space.
            event->flags &= ~HAS_ADDRESS;
            event->register_id = event->address = 0;
            is_beside_ram = true;
        }
    }
    if (is_beside_ram && !state->has_warned)
        warner_send(reader->warner,
                    "%s: some accesses are to flash, tags or EEPROM; they are shown without an "
                    "address, and count for no byte of RAM",
                    reader->name);
    state->has_warned |= is_beside_ram;
    state->time = time;
    state->has_time = has_time;
    return true;
}

const struct format fail_format = {
    .name = "fail",
    .summary = "FAIL* execution trace (protobuf)",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_MEMORY | CONTENT_TIME | CONTENT_REGISTERS,
    .habits = {.smallest_dump = SMALLEST_DUMP},
    .detect = detect,
    .open = open_trace,
    .close = reader_free_state,
    .split = split,
    .parse = parse,
    .resolve = resolve,
};
