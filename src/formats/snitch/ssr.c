#include "formats/snitch/ssr.h"

// `size` is the lane, or whether streams are on.
enum {
    SSR_CONFIGURE = SSR_FIRST_SCRATCH, // `address` is the word
    SSR_SWITCH,
    SSR_READ,
    SSR_WRITE,
    SSR_DMA,
};

// The registers of a lane's configuration.
enum {
    STATUS = 0,
    REPEATS = 1,
    FIRST_BOUND = 2,
    FIRST_STRIDE = 6,
    FIRST_INDIRECT_POINTER = 16, // a write to a pointer starts a job
    FIRST_READ_POINTER = 24,
    FIRST_WRITE_POINTER = 28,
};

enum {
    ALL_LANES = 31,
    ELEMENT_SIZE = 8,
};

static struct event *add_step(struct batch *batch, const struct event *instruction, unsigned kind,
                              unsigned size)
{
    struct event *step = batch_add_effect(batch, instruction, kind);
    step->size = (uint8_t)size;
    batch->has_unfinished = true;
    return step;
}

void ssr_note_configuration(struct batch *batch, const struct event *instruction, uint64_t word,
                            struct optional_value value)
{
    struct event *step = add_step(batch, instruction, SSR_CONFIGURE, word % 32);
    step->address = word / 32 % 32;
    step->value = value.value;
    step->flags |= value.is_known ? HAS_VALUE : 0;
}

static void note_switch(struct batch *batch, const struct event *instruction, bool is_on)
{
    add_step(batch, instruction, SSR_SWITCH, is_on);
}

void ssr_note_operands(struct batch *batch, const struct event *instruction, uint32_t read,
                       uint32_t written)
{
    for (unsigned lane = 0; lane < SSR_LANES; lane++) {
        if (read >> lane & 1)
            add_step(batch, instruction, SSR_READ, lane);
    }
    for (unsigned lane = 0; lane < SSR_LANES; lane++) {
        if (written >> lane & 1)
            add_step(batch, instruction, SSR_WRITE, lane);
    }
}

static void note_dma(struct batch *batch, const struct event *instruction)
{
    add_step(batch, instruction, SSR_DMA, 0);
}

enum {
    SCFGWI = 0x202b,
    SCFGW = 0x20ab,
    DMCPYI = 0x0400002b, // and dmcpy
    STREAM_SWITCH = 0x7c000073,
};

bool ssr_is_configuration(uint32_t opcode)
{
    return (opcode & 0x7fff) == SCFGWI || (opcode & 0x7fff) == SCFGW;
}

void ssr_note_opcode(struct batch *batch, const struct event *instruction, uint32_t opcode,
                     struct optional_value first, struct optional_value second)
{
    unsigned operation = opcode >> 12 & 3, source = opcode >> 15 & 31;
    bool is_immediate = opcode >> 14 & 1, has_low_bit = is_immediate ? source & 1 : source != 0;
    if ((opcode & 0x7fff) == SCFGWI)
        ssr_note_configuration(batch, instruction, opcode >> 20, first);
    else if ((opcode & 0x7fff) == SCFGW && second.is_known)
        ssr_note_configuration(batch, instruction, second.value, first);
    else if ((opcode & 0xfc00707f) == DMCPYI)
        note_dma(batch, instruction);
    else if ((opcode & 0xfff0007f) == STREAM_SWITCH && (operation == 1 || has_low_bit))
        note_switch(batch, instruction, has_low_bit && operation != 3);
}

bool ssr_is_switch(struct text operand)
{
    operand.length -= text_ends_with(operand, ",");
    return text_is_ignoring_case(operand, "ssr") || text_is_ignoring_case(operand, "unknown_7c0") ||
           text_is(operand, "1984");
}

void ssr_note_assembly(struct batch *batch, const struct event *instruction, struct text assembly,
                       struct optional_value first, struct optional_value second)
{
    struct text mnemonic, operands[3] = {0};
    size_t count = 0;
    if (!text_take_word(&assembly, &mnemonic))
        return;
    while (count < COUNT_OF(operands) && text_take_word(&assembly, &operands[count]))
        count++;
    uint64_t word;
    if (count < 2)
        return;
    if (text_starts_with(operands[0], "zero"))
        first = known(0);
    if (text_is(mnemonic, "scfgwi") && text_take_number(&operands[1], &word)) {
        ssr_note_configuration(batch, instruction, word, first);
    } else if (text_is(mnemonic, "scfgw") && second.is_known) {
        ssr_note_configuration(batch, instruction, second.value, first);
    } else if (text_starts_with(mnemonic, "dmcpy")) {
        note_dma(batch, instruction);
    } else if (text_take(&mnemonic, "csr") && ssr_is_switch(operands[count - 2])) {
        text_take(&mnemonic, "r");
        struct text source = operands[count - 1];
        bool has_low_bit = text_take_number(&source, &word) ? word & 1 : !text_is(source, "zero");
        if (text_starts_with(mnemonic, "w") || has_low_bit)
            note_switch(batch, instruction, has_low_bit && !text_starts_with(mnemonic, "c"));
    }
}

static bool has_shown(const struct ssr_pattern *pattern, unsigned dimensions)
{
    for (unsigned i = 0; i < dimensions; i++) {
        if (!(pattern->known >> (FIRST_BOUND + i) & 1) ||
            (pattern->bounds[i] > 0 && !(pattern->known >> (FIRST_STRIDE + i) & 1)))
            return false;
    }
    return true;
}

static void start_job(struct ssr_lane *lane, unsigned word, const struct event *step)
{
    unsigned dimensions = word % SSR_DIMENSIONS + 1;
    if (lane->count == SSR_MAX_JOBS) {
        lane->is_lost = true;
        return;
    }
    lane->jobs[(lane->first + lane->count++) % SSR_MAX_JOBS] = (struct ssr_job){
        .pattern = lane->pattern,
        .address = (uint32_t)step->value,
        .dimensions = (uint8_t)dimensions,
        .is_known = word >= FIRST_READ_POINTER && step->flags & HAS_VALUE &&
                    has_shown(&lane->pattern, dimensions),
        .writes = word >= FIRST_WRITE_POINTER,
    };
}

static void configure(struct ssr_lane *lane, const struct event *step)
{
    struct ssr_pattern *pattern = &lane->pattern;
    unsigned word = (unsigned)step->address;
    uint32_t value = (uint32_t)step->value;
    pattern->known = (pattern->known & ~(1U << word)) | (step->flags & HAS_VALUE ? 1U << word : 0);
    if (word == STATUS || word >= FIRST_INDIRECT_POINTER)
        start_job(lane, word, step);
    else if (word == REPEATS)
        pattern->repeats = value;
    else if (word < FIRST_STRIDE)
        pattern->bounds[word - FIRST_BOUND] = value;
    else if (word < FIRST_STRIDE + SSR_DIMENSIONS)
        pattern->strides[word - FIRST_STRIDE] = value & -(uint32_t)ELEMENT_SIZE;
}

// A stride leads from the last element of the dimensions below it to the next element.
static void step_on(struct ssr_lane *lane, struct ssr_job *job)
{
    for (unsigned i = 0; i < job->dimensions; i++) {
        if (job->indexes[i]++ < job->pattern.bounds[i]) {
            job->address += job->pattern.strides[i];
            return;
        }
        job->indexes[i] = 0;
    }
    lane->first++;
    lane->count--;
}

// Makes the step an access, if it is one.
static bool use(struct ssr_lane *lane, struct event *step)
{
    struct ssr_job *job = &lane->jobs[lane->first % SSR_MAX_JOBS];
    bool writes = step->kind == SSR_WRITE;
    lane->is_lost |= lane->count == 0 || !job->is_known || job->writes != writes;
    if (lane->is_lost)
        return false;
    step->kind = writes ? EVENT_STORE : EVENT_LOAD;
    step->flags |= HAS_ADDRESS | IS_INFERRED;
    step->size = ELEMENT_SIZE;
    step->address = job->address & -(uint32_t)ELEMENT_SIZE;
    // An element that is repeated is loaded once.
    bool is_first_use = job->uses++ == 0;
    if (writes || job->uses > job->pattern.repeats) {
        job->uses = 0;
        step_on(lane, job);
    }
    return is_first_use;
}

static void warn_of_lack(const struct reader *reader, bool *has_warned, const char *what)
{
    if (!*has_warned)
        warner_send(reader->warner, "%s: %s; the figures lack those loads and stores", reader->name,
                    what);
    *has_warned = true;
}

// True if the step has become an access.
static bool take_step(struct ssr *ssr, struct ssr_unit *unit, const struct reader *reader,
                      struct event *step)
{
    if (step->kind == SSR_READ || step->kind == SSR_WRITE) {
        struct ssr_lane *lane = &unit->lanes[step->size];
        if (!unit->is_on)
            return false;
        if (use(lane, step))
            return true;
        if (lane->is_lost)
            warn_of_lack(reader, &ssr->has_warned_of_streams,
                         "streams are on (CSR 0x7c0), but the trace does not tell their addresses");
    } else if (step->kind == SSR_DMA) {
        warn_of_lack(reader, &ssr->has_warned_of_dma,
                     "the program starts DMA transfers, which the trace does not show");
    } else if (step->kind == SSR_SWITCH) {
        unit->is_on = step->size;
        for (struct ssr_lane *lane = unit->lanes; lane < unit->lanes + SSR_LANES; lane++) {
            if (!unit->is_on && lane->is_lost)
                *lane = (struct ssr_lane){.pattern = lane->pattern};
        }
    } else {
        for (unsigned lane = 0; lane < SSR_LANES; lane++) {
            if (step->size == lane || step->size == ALL_LANES)
                configure(&unit->lanes[lane], step);
        }
    }
    return false;
}

void ssr_resolve(struct ssr *ssr, const struct reader *reader, struct batch *batch)
{
    if (!(reader->needs & CONTENT_MEMORY))
        return;
    struct event *items = batch->events.items;
    size_t kept = 0;
    for (size_t i = 0; i < batch->events.count; i++) {
        if (items[i].kind >= SSR_FIRST_SCRATCH) {
            struct ssr_unit *unit = hart_table_get(&ssr->units, items[i].hart, sizeof *unit);
            batch->out_of_memory |= !unit;
            if (!unit || !take_step(ssr, unit, reader, &items[i]))
                continue;
        }
        if (kept != i)
            items[kept] = items[i];
        kept++;
    }
    batch->events.count = kept;
}

void ssr_free(struct ssr *ssr)
{
    hart_table_free(&ssr->units);
}
