#include "formats/riscv_trace/decoder.h"

#include "isa/backend.h"

enum {
    OPCODE_WFI = 0x10500073,
    MAJOR_AUIPC = 0x17,
    MAJOR_LUI = 0x37,
    MAJOR_JALR = 0x67,
};

void decoder_find(struct decoder *decoder, struct finding *finding, uint64_t address,
                  const char *what)
{
    if (finding->count++ == 0)
        *finding = (struct finding){1, decoder->offset, address, what};
}

void source_trapped(struct decoder *decoder, struct trace_source *source, struct event trap,
                    const uint64_t *pc)
{
    trap.kind = EVENT_TRAP;
    trap.flags |= decoder->time_flag | (pc ? HAS_PC : 0);
    trap.hart = source->id;
    trap.pc = pc ? *pc : 0;
    trap.time = source->time;
    batch_add(decoder->batch, trap);
    source->follows_on = true;
}

void source_break(struct decoder *decoder, struct trace_source *source, enum event_kind kind,
                  const char *cause)
{
    if (!source->follows_on)
        return;
    struct event *event = batch_add_kind(decoder->batch, kind, 0);
    event->hart = source->id;
    event_set_text(event, text_of(cause));
    source->follows_on = false;
}

void source_strays(struct decoder *decoder, struct trace_source *source, uint64_t address)
{
    if (!source->is_outside)
        decoder_find(decoder, &decoder->tally.strays, address, NULL);
    source->is_outside = true;
    source_break(decoder, source, EVENT_GAP, "code that no ELF file has");
}

void source_take_back(struct decoder *decoder, struct trace_source *source, bool followed_on)
{
    decoder->batch->events.count = decoder->mark;
    source->follows_on = followed_on;
}

void source_misfit(struct decoder *decoder, struct trace_source *source, uint64_t address,
                   const char *what)
{
    decoder_find(decoder, &decoder->tally.misfits, address, what);
    source_break(decoder, source, EVENT_GAP, "the trace does not fit the code");
    source->state = SOURCE_MISFIT;
}

static bool ends_in_sleep(const struct event *range)
{
    return event_range_instruction(range, range->count - 1U)->opcode == OPCODE_WFI;
}

void source_stamp(struct decoder *decoder, struct trace_source *source, uint64_t time)
{
    if (!decoder->time_flag || decoder->mark == decoder->batch->events.count)
        return;
    struct event *first = decoder->batch->events.items + decoder->mark;
    struct event *end = decoder->batch->events.items + decoder->batch->events.count;
    uint64_t total = 0, done = 0;
    const struct event *sleep = NULL;
    for (const struct event *event = first; event < end; event++) {
        if (event->kind == EVENT_RANGE) {
            total += event->count;
            sleep = ends_in_sleep(event) ? event : sleep;
        }
    }
    // A sleep is taken to last far longer than the instructions around it.
    uint64_t start = time < source->time ? time : source->time;
    double each = total > 0 && !sleep ? (double)(time - start) / (double)total : 0;
    for (struct event *event = first; event < end; event++) {
        done += event->kind == EVENT_RANGE ? event->count : 0;
        bool is_at_end = done == total || (sleep && event >= sleep);
        if (event->flags & HAS_TIME)
            event->time = is_at_end ? time : start + (uint64_t)(each * (double)done);
    }
    source->time = time;
}

// The register that lui, auipc or c.lui loads, and its value. 0 for another instruction.
static unsigned constant_loaded_by(const struct range_instruction *instruction, uint64_t *value)
{
    uint32_t word = instruction->opcode;
    unsigned destination = isa_bits(word, 11, 7), major = isa_bits(word, 6, 0);
    if (major == MAJOR_LUI || major == MAJOR_AUIPC) {
        *value =
            isa_sign_extend(word & 0xfffff000, 32) + (major == MAJOR_LUI ? 0 : instruction->pc);
        return destination;
    }
    *value = isa_sign_extend(isa_bits(word, 12, 12) << 17 | isa_bits(word, 6, 2) << 12, 18);
    bool is_c_lui = (word & 0xe003) == 0x6001 && destination != 2;
    return is_c_lui ? destination : 0;
}

bool sequential_jump_target(const struct decoder *decoder, const struct code_stretch *before,
                            const struct code_stretch *stretch, uint64_t *target)
{
    const struct range_instruction *jump = &stretch->range->instructions[stretch->count - 1];
    bool is_full = isa_bits(jump->opcode, 6, 0) == MAJOR_JALR;
    if (!is_full && (jump->opcode & 0xe003) != 0x8002) // c.jr, c.jalr
        return false;
    unsigned base = is_full ? isa_bits(jump->opcode, 19, 15) : isa_bits(jump->opcode, 11, 7);
    const struct range_instruction *load = stretch->count > 1 ? jump - 1
                                           : before
                                               ? &before->range->instructions[before->count - 1]
                                               : NULL;
    uint64_t value = 0;
    if (base != 0 && (!load || constant_loaded_by(load, &value) != base))
        return false;
    value += is_full ? isa_sign_extend(isa_bits(jump->opcode, 31, 20), 12) : 0;
    *target = value & decoder->address_mask & ~(uint64_t)1;
    return true;
}
