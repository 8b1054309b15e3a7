#include "formats/waves/strobes.h"

static bool is_custom(uint32_t word)
{
    return (word & 0x5f) == 0x0b || (word & 0x5f) == 0x5b;
}

static unsigned destination_of(const struct reader *reader, uint32_t word)
{
    return is_custom(word) ? word >> 7 & 31 : riscv_destination(word, riscv_register_size(reader));
}

static bool fits_owner(const struct strobes *strobes, const struct reader *reader,
                       enum strobe_kind kind, const struct retirement *shown)
{
    uint32_t word = strobes->word;
    if (word == 0)
        return true;
    if (kind == STROBE_WRITE)
        return shown->fields[PORT_RD].value == destination_of(reader, word);
    struct riscv_access access = riscv_access_of(word, riscv_register_size(reader));
    return access.loads || access.stores;
}

// On a bus, each byte keeps its lane whatever the low bits of the address are. A mask may be set
// for a load too, as Wishbone's is.
static void add_lanes(const struct strobes *strobes, const struct reader *reader,
                      struct retirement *shown)
{
    struct riscv_access access = riscv_access_of(strobes->word, riscv_register_size(reader));
    shown->fields[PORT_ADDRESS].value &= ~(uint64_t)(strobes->lanes - 1);
    if (!access.stores)
        shown->fields[PORT_WRITE_MASK] = known(0);
    bool is_load = !retirement_is_set(shown, PORT_WRITE_MASK);
    if (!(shown->present & PORT_BIT(PORT_READ_MASK)))
        retirement_set(shown, PORT_READ_MASK, known(is_load ? (1U << strobes->lanes) - 1 : 0));
}

static void give(struct strobes *strobes, const struct reader *reader, enum strobe_kind kind,
                 struct retirement shown, struct batch *batch)
{
    if (kind == STROBE_ACCESS && strobes->word && strobes->lanes)
        add_lanes(strobes, reader, &shown);
    shown_registers_add_effects(strobes->registers, reader, &shown, &strobes->owner, batch);
    strobes->queues[kind].is_served = true;
}

static void drop_held(struct strobe_queue *queue, size_t count)
{
    queue->count -= count;
    memmove(queue->held, queue->held + count, queue->count * sizeof *queue->held);
}

void strobes_add_unshown(struct shown_registers *registers, const struct reader *reader,
                         const struct event *instruction, struct batch *batch)
{
    uint32_t word = retirement_word(reader, instruction);
    bool divides = (word & 0xfe004077) == 0x02004033;
    if (!word || !(divides || riscv_access_of(word, riscv_register_size(reader)).loads))
        return;
    struct retirement write = {PORT_BIT(PORT_RD_VALUE)};
    retirement_set(&write, PORT_RD, known(destination_of(reader, word)));
    shown_registers_add_effects(registers, reader, &write, instruction, batch);
}

void strobes_end_instruction(struct strobes *strobes, const struct reader *reader,
                             struct batch *batch)
{
    unsigned rd = strobes->word ? destination_of(reader, strobes->word) : 0;
    if (rd - 1 >= 31 || (strobes->owner.flags & IS_UNRETIRED))
        return;
    strobes->awaited &= ~(1U << rd);
    if (strobes->queues[STROBE_WRITE].is_served)
        return;
    strobes->awaited |= 1U << rd;
    strobes->awaited_by[rd] = strobes->owner.pc;
    strobes_add_unshown(strobes->registers, reader, &strobes->owner, batch);
}

// A slow result, such as a quotient. A write that no instruction awaits is one that a stalled stage
// shows in each cycle.
static void give_late(struct strobes *strobes, const struct reader *reader, struct retirement shown,
                      struct batch *batch)
{
    uint64_t rd = shown.fields[PORT_RD].value;
    if (!(strobes->awaited >> rd & 1))
        return;
    strobes->awaited ^= 1U << rd;
    struct event owner = strobes->owner;
    owner.pc = strobes->awaited_by[rd];
    size_t count = batch->events.count;
    shown_registers_add_effects(strobes->registers, reader, &shown, &owner, batch);
    if (batch->events.count > count)
        batch->events.items[count].flags |= IS_LATE;
}

static bool is_same_write(const struct retirement *one, const struct retirement *other)
{
    return one->fields[PORT_RD].value == other->fields[PORT_RD].value &&
           one->fields[PORT_RD_VALUE].value == other->fields[PORT_RD_VALUE].value;
}

void strobes_take_instruction(struct strobes *strobes, const struct reader *reader,
                              const struct event *instruction, struct batch *batch)
{
    strobes->owner = *instruction;
    strobes->word = retirement_word(reader, instruction);
    strobes->first_held.present = 0;
    // The access first, since the write may change its base register.
    for (enum strobe_kind kind = STROBE_KINDS; kind-- > 0;) {
        struct strobe_queue *queue = &strobes->queues[kind];
        queue->is_served = false;
        for (size_t i = 0; i < queue->count && !queue->is_served; i++) {
            if ((instruction->flags & IS_UNRETIRED) ||
                !fits_owner(strobes, reader, kind, &queue->held[i]))
                continue;
            give(strobes, reader, kind, queue->held[i], batch);
            if (kind == STROBE_WRITE && !queue->leads)
                strobes->first_held = queue->held[i];
            drop_held(queue, i + 1);
            queue->leads = true;
        }
    }
}

void strobes_take(struct strobes *strobes, const struct reader *reader, enum strobe_kind kind,
                  const struct retirement *shown, struct batch *batch)
{
    struct strobe_queue *queue = &strobes->queues[kind];
    if (kind == STROBE_WRITE &&
        (!retirement_is_set(shown, PORT_RD) || shown->fields[PORT_RD].value >= 32))
        return;
    bool has_owner = strobes->owner.flags & HAS_PC;
    bool fits = has_owner && fits_owner(strobes, reader, kind, shown);
    bool takes_several = !queue->leads && (kind == STROBE_ACCESS || !strobes->word);
    if (kind == STROBE_WRITE && strobes->first_held.present &&
        is_same_write(&strobes->first_held, shown)) {
        // The first instruction was stalled, so its write only seemed to lead.
        *queue = (struct strobe_queue){.follows = true, .is_served = true};
    } else if (fits && (takes_several || !queue->is_served)) {
        queue->follows = !queue->leads;
        queue->count = 0;
        give(strobes, reader, kind, *shown, batch);
    } else if (!queue->follows) {
        if (queue->count == STROBES_HELD)
            drop_held(queue, 1);
        queue->held[queue->count++] = *shown;
    } else if (kind == STROBE_WRITE) {
        give_late(strobes, reader, *shown, batch);
    }
}
