#include "formats/riscv_trace/etrace_flow.h"

#include "formats/riscv/causes.h"
#include "formats/riscv_trace/etrace_packet.h"
#include "formats/riscv_trace/etrace_walk.h"

enum {
    OPTION_FULL_ADDRESS = 1 << 2,
    CAUSE_ILLEGAL_INSTRUCTION = 2,
    CAUSE_BREAKPOINT = 3,
    CAUSE_FIRST_ECALL = 8,
    CAUSE_LAST_ECALL = 11,
};

// The reference flow's option bits, from the lowest.
static const char *const undecoded_options[] = {
    "the optional mode 'implicit return'", "the optional mode 'implicit exception'", NULL,
    "the optional mode 'jump target cache'", "the optional mode 'branch prediction'"};

struct etrace_hart {
    struct etrace_walk walk;
    uint64_t address; // the last that was sent, as wide as the encoder's
    uint64_t stamp;
    uint16_t index; // of the last packet
    bool announced_full_addresses;
    bool awaits_handler; // a trap is reported, and its handler's address is not
    // A packet has named the last instruction again. At the end of a trace, the reference encoder
    // means nothing by that.
    bool has_repeat;
    struct etrace_packet repeat;
};

static bool is_esp32(const struct decoder *decoder)
{
    return decoder->settings.values[ETRACE_FRAMING] == ETRACE_ESP32;
}

static uint64_t low_bits(uint64_t value, unsigned count)
{
    return count < 64 ? value & ((UINT64_C(1) << count) - 1) : value;
}

// An encoder that is narrower than the core leaves out the top bits of a virtual address.
static uint64_t pc_of(const struct decoder *decoder, uint64_t address)
{
    unsigned width = decoder->settings.values[ETRACE_ADDRESS_BITS];
    if (width > 32 && width < 64 && address >> (width - 1) &&
        program_bytes(decoder->program, address).length == 0)
        address |= UINT64_MAX << width;
    return address;
}

static uint64_t take_address(const struct decoder *decoder, struct etrace_hart *hart,
                             const struct etrace_packet *packet)
{
    const uint8_t *values = decoder->settings.values;
    bool is_full =
        packet->kind >= ETRACE_START || (values[ETRACE_ADDRESSES] == ETRACE_AS_ANNOUNCED
                                             ? hart->announced_full_addresses || is_esp32(decoder)
                                             : values[ETRACE_ADDRESSES] == ETRACE_FULL);
    hart->address =
        low_bits(packet->address + (is_full ? 0 : hart->address), values[ETRACE_ADDRESS_BITS]);
    return pc_of(decoder, hart->address);
}

// Puts the source at an instruction that has retired. `own_bit` is its branch's, if it is one.
static void place(struct decoder *decoder, struct etrace_hart *hart, uint64_t pc, unsigned own_bit)
{
    struct etrace_walk *walk = &hart->walk;
    walk->source.state = SOURCE_RUNNING;
    walk->at = stretch_at(decoder->walker, pc, false);
    walk->retired = 1;
    walk->map = own_bit;
    walk->branches = etrace_begins_with_branch(decoder, walk->at);
    walk->map &= walk->branches;
    walk->is_provisional = hart->awaits_handler = false;
    if (walk->at)
        walk->source.is_outside = false;
    else
        source_strays(decoder, &walk->source, pc);
}

// Walks to the goal, after any that the last packet left open. False unless it arrives.
static bool follow(struct decoder *decoder, struct etrace_hart *hart, enum etrace_goal goal,
                   uint64_t pc)
{
    struct etrace_walk *walk = &hart->walk;
    struct code_stretch *held = walk->at;
    size_t retired = walk->retired;
    bool followed_on = walk->source.follows_on;
    decoder->mark = decoder->batch->events.count;
    enum etrace_outcome outcome = ETRACE_ARRIVED;
    if (walk->is_provisional)
        outcome =
            etrace_walk(decoder, walk, ETRACE_TO_JUMP, held->range->instructions[retired - 1].pc);
    if (outcome == ETRACE_ARRIVED)
        outcome = etrace_walk(decoder, walk, goal, pc);
    if (outcome != ETRACE_MISFIT)
        return outcome == ETRACE_ARRIVED;
    const struct code_stretch *failed = walk->at;
    source_take_back(decoder, &walk->source, followed_on);
    walk->at = held;
    walk->retired = retired;
    etrace_release(decoder, walk);
    if (exit_of(decoder, failed) == EXIT_INDIRECT && is_table_jump(failed) && !decoder->is_forced)
        decoder_find(decoder, &decoder->tally.undecoded, 0, TABLE_JUMPS);
    else
        source_misfit(decoder, &walk->source, stretch_last_pc(failed), walk->misfit);
    ((struct etrace_state *)decoder->state)->has_misfit = true;
    return false;
}

static void add_branches(struct etrace_walk *walk, uint64_t map, unsigned count)
{
    walk->map |= map << walk->branches;
    walk->branches += count;
}

// Formats 1 and 2. Returns whether the packet fitted.
static bool take_progress(struct decoder *decoder, struct etrace_hart *hart,
                          const struct etrace_packet *packet, uint64_t pc)
{
    struct etrace_walk *walk = &hart->walk;
    if (walk->source.state != SOURCE_RUNNING || hart->awaits_handler) {
        source_skip(decoder, &walk->source);
        return false;
    }
    if (walk->at) {
        add_branches(walk, packet->map, packet->branches);
        enum etrace_goal goal = !packet->has_address    ? ETRACE_TO_LAST_BRANCH
                                : packet->is_notified   ? ETRACE_TO_ADDRESS
                                : packet->is_after_jump ? ETRACE_TO_JUMP
                                                        : ETRACE_TO_ADDRESS_FOR_NOW;
        if (follow(decoder, hart, goal, pc))
            return true;
    }
    if (walk->source.state != SOURCE_RUNNING)
        return false;
    // The way through other code is not known, but an address says where it came back.
    decoder->tally.unplaced++;
    struct code_stretch *back = packet->has_address ? stretch_at(decoder->walker, pc, false) : NULL;
    if (back && (packet->branches > 0 || !etrace_begins_with_branch(decoder, back)))
        place(decoder, hart, pc, packet->branches ? packet->map >> (packet->branches - 1) : 0);
    return false;
}

static bool take_start(struct decoder *decoder, struct etrace_hart *hart,
                       const struct etrace_packet *packet, uint64_t pc)
{
    struct etrace_walk *walk = &hart->walk;
    struct trace_source *source = &walk->source;
    if (source->state == SOURCE_RUNNING && walk->at) {
        if (etrace_begins_with_branch(decoder, stretch_at(decoder->walker, pc, false)))
            add_branches(walk, packet->map, 1);
        walk->is_provisional = false;
        // Only a return from a trap changes the privilege without a trap packet.
        if (follow(decoder, hart,
                   packet->privilege == source->privilege ? ETRACE_TO_ADDRESS : ETRACE_TO_JUMP,
                   pc)) {
            source->privilege = packet->privilege;
            return true;
        }
    } else if (source->state != SOURCE_RUNNING) {
        source_break(decoder, source, EVENT_GAP, "tracing was off");
        source->time = decoder->time_flag ? hart->stamp : 0;
    }
    source->privilege = packet->privilege;
    place(decoder, hart, pc, packet->map);
    return false;
}

// Where the trap struck, if that is known.
static bool trapped_pc(struct decoder *decoder, const struct etrace_hart *hart,
                       const struct etrace_packet *packet, uint64_t *pc)
{
    const struct etrace_walk *walk = &hart->walk;
    if (!walk->at)
        return false;
    bool is_whole = walk->retired == walk->at->count;
    bool is_call = packet->cause == CAUSE_BREAKPOINT ||
                   (packet->cause >= CAUSE_FIRST_ECALL && packet->cause <= CAUSE_LAST_ECALL);
    if (is_whole && walk->at->last.kind == INSTRUCTION_SYSTEM_CALL && is_call &&
        !packet->is_interrupt) {
        *pc = stretch_last_pc(walk->at);
        return true;
    }
    uint64_t reported = *pc;
    if (etrace_next_pc(decoder, walk, pc))
        return true;
    *pc = reported;
    return !packet->is_at_handler;
}

static void note_silent_loop(struct decoder *decoder, const struct etrace_walk *walk)
{
    if (walk->at && decoder->tally.uncounted.count == 0 && etrace_is_in_silent_loop(decoder, walk))
        decoder_find(decoder, &decoder->tally.uncounted, stretch_last_pc(walk->at), NULL);
}

static void take_trap(struct decoder *decoder, struct etrace_hart *hart,
                      const struct etrace_packet *packet, uint64_t address)
{
    struct etrace_walk *walk = &hart->walk;
    struct trace_source *source = &walk->source;
    if (source->state != SOURCE_RUNNING) {
        source_break(decoder, source, EVENT_GAP, "tracing was off");
        source->time = decoder->time_flag ? hart->stamp : 0;
    }
    uint64_t pc = address;
    bool knows_pc = trapped_pc(decoder, hart, packet, &pc) ||
                    (source->state != SOURCE_RUNNING && !packet->is_at_handler);
    if (packet->is_interrupt)
        note_silent_loop(decoder, walk);
    etrace_release(decoder, walk);
    struct event trap = riscv_trap_numbered(packet->cause, packet->is_interrupt);
    bool is_ecall = packet->cause >= CAUSE_FIRST_ECALL && packet->cause <= CAUSE_LAST_ECALL;
    // For an illegal instruction, an ESP32 sends the PC in place of tval.
    if (!packet->is_interrupt && !is_ecall &&
        !(is_esp32(decoder) && packet->cause == CAUSE_ILLEGAL_INSTRUCTION)) {
        trap.flags |= HAS_ADDRESS;
        trap.address = packet->value & decoder->address_mask;
    }
    if (!source->is_outside || stretch_at(decoder->walker, address, false))
        source_trapped(decoder, source, trap, knows_pc ? &pc : NULL);
    source->state = SOURCE_RUNNING;
    hart->awaits_handler = true;
    if (packet->is_at_handler) {
        source->privilege = packet->privilege;
        place(decoder, hart, address, packet->map);
    }
}

// Ends the source's flow until its next full address. `gap` is NULL if nothing may be missing.
static void stop(struct decoder *decoder, struct etrace_hart *hart, const char *gap)
{
    struct trace_source *source = &hart->walk.source;
    etrace_release(decoder, &hart->walk);
    if (gap)
        source_break(decoder, source, EVENT_GAP, gap);
    if (source->state == SOURCE_RUNNING)
        source->state = SOURCE_WAITING;
    hart->has_repeat = hart->awaits_handler = false;
}

static void take_options(struct decoder *decoder, struct etrace_hart *hart,
                         const struct etrace_packet *packet)
{
    bool is_first = decoder->tally.fits + decoder->tally.unplaced + decoder->tally.lost == 0;
    const char *mode = packet->has_other_mode ? "an encoder mode other than branch trace" : NULL;
    hart->announced_full_addresses = packet->options & OPTION_FULL_ADDRESS;
    for (size_t i = 0; i < COUNT_OF(undecoded_options) && !mode; i++)
        mode = packet->options >> i & 1 ? undecoded_options[i] : NULL;
    if (mode && decoder->settings.values[ETRACE_ADDRESSES] == ETRACE_AS_ANNOUNCED) {
        decoder_find(decoder, &decoder->tally.undecoded, 0, mode);
        decoder->tally.announces_mode = is_first;
    }
}

static void take_support(struct decoder *decoder, struct etrace_hart *hart,
                         const struct etrace_packet *packet)
{
    struct etrace_walk *walk = &hart->walk;
    if (packet->status == ETRACE_NO_CHANGE) {
        if (packet->is_enabled)
            take_options(decoder, hart, packet);
        return;
    }
    if (packet->status == ETRACE_ENDED_AT_JUMP && walk->is_provisional) {
        walk->is_provisional = false;
        follow(decoder, hart, ETRACE_TO_JUMP, walk->at->range->instructions[walk->retired - 1].pc);
    }
    stop(decoder, hart, packet->status == ETRACE_LOST ? "overflow" : NULL);
}

static bool repeats_last(const struct etrace_hart *hart, const struct etrace_packet *packet,
                         uint64_t pc)
{
    const struct etrace_walk *walk = &hart->walk;
    return packet->kind == ETRACE_ADDRESS && walk->at &&
           walk->at->range->instructions[walk->retired - 1].pc == pc;
}

// Returns whether the packet was walked, and fitted.
static bool take_packet(struct decoder *decoder, struct etrace_hart *hart,
                        const struct etrace_packet *packet)
{
    if (hart->has_repeat) {
        hart->has_repeat = false;
        if (packet->kind != ETRACE_SUPPORT || packet->status != ETRACE_ENDED)
            decoder->tally.fits +=
                take_progress(decoder, hart, &hart->repeat, pc_of(decoder, hart->address));
    }
    uint64_t pc = packet->has_address ? take_address(decoder, hart, packet) : 0;
    switch (packet->kind) {
    case ETRACE_START:
        ((struct etrace_state *)decoder->state)->has_misfit = false;
        return take_start(decoder, hart, packet, pc);
    case ETRACE_TRAP:
        take_trap(decoder, hart, packet, pc);
        return false;
    case ETRACE_SUPPORT:
        take_support(decoder, hart, packet);
        return false;
    case ETRACE_CONTEXT:
        return false;
    default:
        if (!repeats_last(hart, packet, pc))
            return take_progress(decoder, hart, packet, pc);
        hart->has_repeat = true;
        hart->repeat = *packet;
        return false;
    }
}

// The bytes may have been any source's packet, and where the next begins is not known.
static void take_damage(struct decoder *decoder, struct etrace_state *state, const char *what)
{
    if (!state->has_misfit)
        decoder_find(decoder, &decoder->tally.damage, 0, what);
    for (struct etrace_hart *hart; (hart = decoder_take_active(decoder));)
        stop(decoder, hart, "damaged data");
    state->is_aligned = false;
    state->nulls = 0;
    decoder->at++;
}

// A timestamp is the low bytes of a counter, which is taken to wrap at most once between two.
static void take_stamp(const struct decoder *decoder, struct etrace_hart *hart, uint64_t stamp)
{
    hart->stamp +=
        low_bits(stamp - hart->stamp, 8U * decoder->settings.values[ETRACE_TIMESTAMP_BYTES]);
}

static void take_frame(struct decoder *decoder, struct etrace_state *state,
                       struct etrace_frame *frame)
{
    struct etrace_packet packet = etrace_parse(&decoder->settings, frame);
    if (packet.kind == ETRACE_EXTENSION) {
        if (state->has_misfit || decoder_suspects_damage(decoder))
            take_damage(decoder, state,
                        "a packet has format 0, as for branch prediction or a jump target cache");
        else
            decoder_find(decoder, &decoder->tally.undecoded, 0,
                         "format 0, for the optional modes 'branch prediction' and 'jump target "
                         "cache'");
        return;
    }
    struct etrace_hart *hart = decoder_source(decoder, frame->source, sizeof *hart);
    if (!hart)
        return;
    decoder->at += frame->length;
    if (is_esp32(decoder) && frame->index != (uint16_t)(hart->index + 1) &&
        hart->walk.source.state == SOURCE_RUNNING)
        stop(decoder, hart, "missing packets");
    hart->index = frame->index;
    if (frame->has_stamp)
        take_stamp(decoder, hart, frame->stamp);
    if (packet.kind == ETRACE_START && decoder->instructions == 0 && !hart->walk.at) {
        decoder->tally.first_start = decoder->offset;
        decoder->tally.begins_in_mid_run = state->has_skipped || decoder->tally.unplaced > 0;
    }
    bool fits = take_packet(decoder, hart, &packet);
    decoder->tally.fits += fits;
    decoder->tally.stamped += fits && frame->has_stamp;
    if (decoder->time_flag)
        source_stamp(decoder, &hart->walk.source, hart->stamp);
}

// Whether a packet begins here, in bytes that may be the middle of one. That is so after a long run
// of nulls, and is as good as certain of a start packet with an address in the program's code.
static bool finds_packet(struct decoder *decoder, const struct etrace_state *state,
                         struct etrace_frame frame)
{
    if (state->nulls >= (is_esp32(decoder) ? ETRACE_ESP32_NULL_RUN : ETRACE_NULL_RUN))
        return true;
    if (frame.is_damaged || !frame.is_instructions)
        return false;
    struct etrace_packet packet = etrace_parse(&decoder->settings, &frame);
    if (packet.kind == ETRACE_SUPPORT)
        return !state->has_skipped && packet.is_enabled && packet.status == ETRACE_NO_CHANGE &&
               !packet.has_other_mode;
    // Its fields must reach into its last byte, as an encoder's do.
    return packet.kind == ETRACE_START && frame.at + 8 > frame.end &&
           (program_image_at(decoder->program, pc_of(decoder, packet.address)) ||
            (!state->has_skipped &&
             decoder->settings.values[ETRACE_FRAMING] != ETRACE_ENCAPSULATION));
}

static void finish_source(struct decoder *decoder)
{
    if (decoder->finished_sources == decoder->sources.count)
        decoder->has_ended = true;
    else
        stop(decoder, decoder->sources.items[decoder->finished_sources++].state, NULL);
}

static void take_bytes(struct decoder *decoder, struct etrace_state *state)
{
    struct etrace_frame frame =
        etrace_frame_at(&decoder->settings, decoder->at, (size_t)(decoder->end - decoder->at));
    if (frame.is_null) {
        state->nulls += state->nulls < ETRACE_NULL_RUN;
        decoder->at++;
    } else if (!state->is_aligned && !(state->is_aligned = finds_packet(decoder, state, frame))) {
        state->has_skipped = true;
        state->nulls = 0;
        // A packet has a few bytes.
        *(state->has_misfit ? &decoder->tally.lost : &decoder->tally.unplaced) +=
            decoder->offset % 4 == 0;
        decoder->at++;
    } else if (frame.is_damaged) {
        take_damage(decoder, state, "this byte is no packet's header");
    } else if (frame.length == 0) {
        decoder->is_cut = true;
        decoder->end = decoder->at;
    } else if (frame.is_instructions) {
        take_frame(decoder, state, &frame);
    } else {
        decoder->at += frame.length;
    }
}

void etrace_decode(struct decoder *decoder)
{
    while (decoder_next_message(decoder)) {
        if (decoder->at == decoder->end)
            finish_source(decoder);
        else
            take_bytes(decoder, decoder->state);
    }
}
