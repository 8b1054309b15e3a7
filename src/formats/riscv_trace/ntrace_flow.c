// A message says how many halfwords ran, which conditional branches among them were taken, and
// where the last instruction went. Branch bits are walked as they arrive, so nothing is queued: a
// source's count is what messages have reported less what was walked, and may be negative.
#include "formats/riscv_trace/ntrace_flow.h"

#include "formats/riscv_trace/ntrace_message.h"
#include "formats/riscv_trace/ntrace_walk.h"

enum sync_reason {
    SYNC_RESET = 1,
    SYNC_PERIODIC = 2,
    SYNC_DEBUG_EXIT = 3,
    SYNC_ENABLED = 5,
    SYNC_OVERRUN = 7,
    SYNC_POWER_UP = 9,
    SYNC_SIFIVE_SAMPLE = 15,
};

enum branch_type {
    TYPE_JUMP,
    TYPE_TRAP,
    TYPE_EXCEPTION,
    TYPE_INTERRUPT
};

enum {
    STOP_LOW_POWER = 1, // up to this EVCODE, nothing runs until the trace goes on
    SIFIVE_TRIGGER = 8,
    SIFIVE_WATCHPOINT = 14,
    END_OF_INPUT = 64, // in place of a TCODE
};

struct ntrace_hart {
    struct ntrace_walk walk;
    uint64_t address; // the last that was sent
    uint64_t stamp, xored_stamp;
    struct ntrace_message branch; // the last, for RepeatBranch, with its whole address
    bool has_stopped;             // by a Correlation message, at `walk.pc` if that is known
    bool is_halted;
};

// The message that is being followed. One that stands for many events takes several batches.
struct ntrace_state {
    struct ntrace_hart *hart; // NULL between messages
    struct ntrace_message message;
    struct ntrace_leg leg;
    uint64_t repeats; // of `message`, still to come
    bool followed_on;
};

_Static_assert(sizeof(struct ntrace_state) <= NTRACE_STATE_SIZE, "the state fits its room");

static bool has_address(unsigned code)
{
    return code == NTRACE_INDIRECT_BRANCH || code == NTRACE_INDIRECT_HISTORY ||
           ntrace_is_sync(code);
}

static bool is_trap(const struct ntrace_message *message)
{
    return has_address(message->code) && message->type != TYPE_JUMP;
}

static bool is_direct(unsigned code)
{
    return code == NTRACE_DIRECT_BRANCH || code == NTRACE_DIRECT_BRANCH_SYNC;
}

// The highest set bit of HIST only marks where its bits begin.
static void set_history(struct ntrace_leg *leg, uint64_t history, uint64_t times)
{
    leg->pattern = history;
    leg->length = history ? 63 - (unsigned)__builtin_clzll(history) : 0;
    leg->patterns = leg->length ? times : 0;
}

// Sets out what the message says to walk.
static void plan(struct ntrace_state *state)
{
    const struct ntrace_message *message = &state->message;
    struct ntrace_walk *walk = &state->hart->walk;
    struct ntrace_leg *leg = &state->leg;
    const uint64_t *fields = message->fields;
    *leg = (struct ntrace_leg){.uses_count = message->code != NTRACE_RESOURCE_FULL};
    switch (message->code) {
    case NTRACE_RESOURCE_FULL:
        if (message->reason >= NTRACE_NOT_TAKEN_RUN)
            set_history(leg, 2 | (message->reason == NTRACE_TAKEN_RUN), fields[0]);
        else
            set_history(leg, fields[0], message->reason == NTRACE_FULL_HISTORY ? 1 : fields[1]);
        walk->uses_history = true;
        return;
    case NTRACE_INDIRECT_HISTORY:
    case NTRACE_INDIRECT_HISTORY_SYNC:
        set_history(leg, fields[2], 1);
        walk->uses_history = true;
        break;
    case NTRACE_CORRELATION:
        set_history(leg, fields[1], 1);
        walk->uses_history |= message->type != 0;
        break;
    case NTRACE_DIRECT_BRANCH:
        walk->uses_history = false;
        leg->ends_taken = true;
        break;
    case NTRACE_SYNC:
        leg->may_lack_bits = true;
        break;
    case END_OF_INPUT:
        leg->is_open_ended = true;
        break;
    default:
        break;
    }
    walk->count += (int64_t)fields[0];
}

// The specification has a custom instruction that changes the flow reported as an indirect jump.
static bool may_go_anywhere(const struct decoder *decoder, const struct code_stretch *stretch,
                            size_t count)
{
    if (count == stretch->count &&
        (exit_of(decoder, stretch) == EXIT_INDIRECT || stretch->last.may_be_plain ||
         stretch->last.kind == INSTRUCTION_SYSTEM_CALL))
        return true;
    unsigned major = stretch->range->instructions[count - 1].opcode & 0x7f;
    return major == 0x0b || major == 0x2b || major == 0x5b || major == 0x7b;
}

// Whether the last instruction that was walked can go to the address.
static bool leads_to(const struct decoder *decoder, const struct ntrace_state *state,
                     uint64_t address)
{
    const struct ntrace_walk *walk = &state->hart->walk;
    const struct code_stretch *last = state->leg.last;
    if (!last)
        return !walk->knows_pc || walk->pc == address;
    if (walk->knows_pc && walk->pc == address)
        return true;
    bool is_open_branch = state->leg.last_count == last->count && !state->leg.took_last_bit &&
                          exit_of(decoder, last) == EXIT_BRANCH &&
                          (is_direct(state->message.code) || walk->uses_history);
    return may_go_anywhere(decoder, last, state->leg.last_count) ||
           (is_open_branch && (address == last->last.target || address == last->end));
}

static bool may_start_anywhere(const struct ntrace_message *message)
{
    return ntrace_is_sync(message->code) &&
           (message->reason == SYNC_RESET || message->reason == SYNC_POWER_UP);
}

// Why the walk cannot have ended where it did, or NULL.
static const char *check_end(const struct decoder *decoder, const struct ntrace_state *state)
{
    const struct ntrace_message *message = &state->message;
    const struct ntrace_leg *leg = &state->leg;
    if (message->code == NTRACE_DIRECT_BRANCH)
        return leg->last && leg->last_count == leg->last->count && leg->last->last.is_direct
                   ? NULL
                   : "a taken branch is reported, and there is none";
    if (!has_address(message->code) || is_trap(message) || may_start_anywhere(message) ||
        leads_to(decoder, state, message->fields[1]))
        return NULL;
    return "a jump is reported, and there is none to its address";
}

static bool is_ecall(const struct decoder *decoder, uint64_t pc)
{
    const uint32_t ecall = 0x73;
    const struct code_stretch *stretch = stretch_at(decoder->walker, pc, false);
    return stretch && stretch->range->instructions[0].opcode == ecall;
}

static void add_trap(struct decoder *decoder, const struct ntrace_state *state, bool was_walked)
{
    struct ntrace_walk *walk = &state->hart->walk;
    const struct code_stretch *last = state->leg.last;
    bool is_whole = was_walked && last && state->leg.last_count == last->count;
    bool knows_pc = was_walked && walk->knows_pc;
    unsigned type = state->message.type;
    uint64_t pc = walk->pc;
    if (is_whole && type == TYPE_TRAP && knows_pc && pc == stretch_last_pc(last))
        type = TYPE_INTERRUPT; // a jump to itself has just retired, so it does not fault
    else if (is_whole && type != TYPE_INTERRUPT && last->last.kind == INSTRUCTION_SYSTEM_CALL)
        pc = stretch_last_pc(last); // some encoders count the ecall
    struct event trap = {.flags = type == TYPE_INTERRUPT ? IS_INTERRUPT : 0};
    if (type == TYPE_EXCEPTION && knows_pc) // no cause is sent
        event_set_text(&trap, text_of(is_ecall(decoder, pc) ? "ecall" : "fault"));
    source_trapped(decoder, &walk->source, trap, knows_pc ? &pc : NULL);
}

// Whether nothing can have run between where the source stopped and this address.
static bool resumes_in_place(struct decoder *decoder, const struct ntrace_hart *hart,
                             uint64_t address)
{
    const struct ntrace_walk *walk = &hart->walk;
    if (!walk->knows_pc || walk->pc == address)
        return !walk->source.is_outside;
    // A debugger steps over the ebreak of a semihosting call.
    const struct code_stretch *stretch = stretch_at(decoder->walker, walk->pc, false);
    return stretch && stretch->count == 1 && stretch->last.kind == INSTRUCTION_SYSTEM_CALL &&
           stretch->end == address;
}

// Begins anew at the address of a sync message.
static void start(struct decoder *decoder, struct ntrace_hart *hart,
                  const struct ntrace_message *message)
{
    struct ntrace_walk *walk = &hart->walk;
    struct trace_source *source = &walk->source;
    unsigned reason = message->reason;
    bool was_halted = hart->has_stopped ? hart->is_halted
                                        : source->state == SOURCE_RUNNING && walk->count == 0 &&
                                              reason != SYNC_ENABLED;
    if (reason == SYNC_RESET)
        source_break(decoder, source, EVENT_RESTART, "reset");
    else if (reason == SYNC_OVERRUN)
        source_break(decoder, source, EVENT_GAP, "overflow");
    else if (!was_halted || !resumes_in_place(decoder, hart, message->fields[1]))
        source_break(decoder, source, EVENT_GAP, "tracing was off");
    if (!source->follows_on)
        ntrace_forget_calls(walk, false);
    if (decoder->tally.fits + decoder->tally.misfits.count == 0 &&
        source->state == SOURCE_WAITING && decoder->sources.count == 1) {
        decoder->tally.first_start = decoder->offset;
        decoder->tally.begins_in_mid_run = decoder->tally.unplaced > 0;
    }
    source->state = SOURCE_RUNNING;
    source->time = decoder->time_flag ? hart->stamp : 0;
    hart->has_stopped = false;
    ntrace_go_to(decoder, walk, message->fields[1], NULL);
}

static void stop(struct ntrace_hart *hart, const struct ntrace_message *message)
{
    hart->is_halted = message->reason <= STOP_LOW_POWER;
    hart->has_stopped = true;
    hart->walk.source.state = SOURCE_WAITING;
}

// Ends one walk of the current message. Returns whether to repeat it.
static bool arrive(struct decoder *decoder, struct ntrace_state *state, enum ntrace_outcome outcome)
{
    const struct ntrace_message *message = &state->message;
    struct ntrace_hart *hart = state->hart;
    struct trace_source *source = &hart->walk.source;
    const char *misfit = outcome == NTRACE_MISFIT    ? state->leg.misfit
                         : outcome == NTRACE_ARRIVED ? check_end(decoder, state)
                                                     : NULL;
    if (misfit) {
        source_take_back(decoder, source, state->followed_on);
        source_misfit(decoder, source, ntrace_leg_position(&hart->walk, &state->leg), misfit);
        if (ntrace_is_sync(message->code))
            start(decoder, hart, message);
        return false;
    }
    bool is_walked = outcome == NTRACE_ARRIVED;
    bool has_run = decoder->batch->events.count > decoder->mark;
    decoder->tally.fits += is_walked && has_run;
    decoder->tally.stamped += is_walked && has_run && message->has_stamp;
    decoder->tally.unplaced += !is_walked;
    if (is_trap(message) && source->follows_on)
        add_trap(decoder, state, is_walked);
    if (state->repeats > 0 && has_run) {
        if (has_address(message->code))
            ntrace_go_to(decoder, &hart->walk, message->fields[1], state->leg.likely);
        return true;
    }
    source_stamp(decoder, source, hart->stamp);
    if (may_start_anywhere(message))
        start(decoder, hart, message);
    else if (has_address(message->code))
        ntrace_go_to(decoder, &hart->walk, message->fields[1], state->leg.likely);
    else if (message->code == NTRACE_CORRELATION)
        stop(hart, message);
    return false;
}

// Goes on with the current message, until it is done or has filled the batch.
static void follow(struct decoder *decoder, struct ntrace_state *state)
{
    for (;;) {
        enum ntrace_outcome outcome = ntrace_walk(decoder, &state->hart->walk, &state->leg);
        if (outcome == NTRACE_PAUSED)
            return;
        if (!arrive(decoder, state, outcome))
            break;
        state->repeats--;
        plan(state);
        if (ntrace_must_pause(decoder))
            return;
    }
    state->hart = NULL;
}

// The fewest instructions that the current message stands for.
static uint64_t claim_of(const struct ntrace_state *state)
{
    const struct ntrace_leg *leg = &state->leg;
    uint64_t each = leg->uses_count ? state->message.fields[0] / 2 : leg->length, all;
    uint64_t times = leg->uses_count ? state->repeats : leg->patterns;
    if (leg->uses_count && times < UINT64_MAX)
        times++;
    return __builtin_mul_overflow(each + (each == 0), times, &all) ? UINT64_MAX : all;
}

static void begin(struct decoder *decoder, struct ntrace_state *state, struct ntrace_hart *hart,
                  uint64_t repeats)
{
    state->hart = hart;
    state->repeats = repeats;
    state->followed_on = hart->walk.source.follows_on;
    if (state->message.code != NTRACE_RESOURCE_FULL &&
        !ntrace_allows_count(decoder, &hart->walk, state->message.fields[0]))
        return;
    plan(state);
    if ((repeats == 0 && state->leg.patterns <= 1) || decoder_allows(decoder, claim_of(state)))
        follow(decoder, state);
}

// Keeps the source's time, and makes the message's address a whole one.
static void take_differences(struct decoder *decoder, struct ntrace_hart *hart,
                             struct ntrace_message *message)
{
    bool is_full = ntrace_is_sync(message->code) || message->code == NTRACE_EVENT_SYNC;
    if (message->has_stamp && is_full) {
        hart->stamp = hart->xored_stamp = message->stamp;
    } else if (message->has_stamp) {
        uint64_t xored = hart->xored_stamp ^ message->stamp;
        bool counts = message->stamp != 0 && hart->walk.source.state == SOURCE_RUNNING;
        decoder->tally.deltas += counts;
        decoder->tally.backward_deltas += counts && xored < hart->xored_stamp;
        hart->xored_stamp = xored;
        hart->stamp = decoder->xors_times ? xored : hart->stamp + message->stamp;
    }
    // SiFive's triggers come between the other messages, and share their last address.
    bool is_trigger = message->code >= NTRACE_EVENT && message->type == 0 &&
                      (message->reason == SIFIVE_TRIGGER || message->reason == SIFIVE_WATCHPOINT);
    if (!has_address(message->code) && !is_trigger)
        return;
    uint64_t address = message->fields[!is_trigger];
    unsigned bits = message->address_bits;
    if (decoder->settings.values[NTRACE_EXTENDS_ADDRESSES] && !is_trigger && bits < 64 &&
        address >> (bits - 1))
        address |= UINT64_MAX << bits;
    hart->address = ((is_full ? 0 : hart->address) ^ address << 1) & decoder->address_mask;
    message->fields[1] = hart->address;
}

static void lose(struct decoder *decoder, struct ntrace_hart *hart, const char *cause)
{
    source_break(decoder, &hart->walk.source, EVENT_GAP, cause);
    hart->walk.source.state = SOURCE_WAITING;
    hart->has_stopped = false;
}

static void take_resource(struct decoder *decoder, struct ntrace_state *state,
                          struct ntrace_hart *hart)
{
    const struct ntrace_message *message = &state->message;
    unsigned reason = message->reason;
    if (reason == NTRACE_FULL_COUNT) {
        if (ntrace_allows_count(decoder, &hart->walk, message->fields[0]))
            hart->walk.count += (int64_t)message->fields[0];
    } else if (reason <= NTRACE_REPEATED_HISTORY || reason == NTRACE_NOT_TAKEN_RUN ||
               reason == NTRACE_TAKEN_RUN) {
        begin(decoder, state, hart, 0);
    } else if (decoder_suspects_damage(decoder)) {
        decoder_find(decoder, &decoder->tally.damage, 0, "an RCODE is reserved, or a vendor's");
        lose(decoder, hart, "damaged data");
    } else {
        decoder_find(decoder, &decoder->tally.undecoded, 0,
                     "a ResourceFull message with a reserved or a vendor's RCODE");
    }
}

static void take_repeat(struct decoder *decoder, struct ntrace_state *state,
                        struct ntrace_hart *hart)
{
    uint64_t times = state->message.fields[0];
    bool has_stamp = state->message.has_stamp;
    if (hart->branch.code == 0) {
        source_misfit(decoder, &hart->walk.source, hart->walk.pc, "no branch is there to repeat");
    } else if (times > 0) {
        state->message = hart->branch;
        state->message.has_stamp = has_stamp;
        begin(decoder, state, hart, times - 1);
    }
}

static void take_sync(struct decoder *decoder, struct ntrace_state *state, struct ntrace_hart *hart)
{
    const struct ntrace_message *message = &state->message;
    unsigned reason = message->reason;
    bool is_start = reason == SYNC_DEBUG_EXIT || reason == SYNC_ENABLED || reason == SYNC_OVERRUN;
    if (reason == SYNC_SIFIVE_SAMPLE && message->code == NTRACE_SYNC && message->fields[0] == 0) {
        decoder_find(decoder, &decoder->tally.other_kind, 0, "SiFive's PC sampling");
    } else if (hart->walk.source.state != SOURCE_RUNNING || (is_start && !is_trap(message))) {
        start(decoder, hart, message);
    } else {
        hart->walk.lacks_calls &= reason != SYNC_PERIODIC;
        begin(decoder, state, hart, 0);
    }
}

static void take_flow(struct decoder *decoder, struct ntrace_state *state, struct ntrace_hart *hart)
{
    const struct ntrace_message *message = &state->message;
    if (message->code == NTRACE_RESOURCE_FULL) {
        take_resource(decoder, state, hart);
    } else if (message->code == NTRACE_REPEAT_BRANCH) {
        take_repeat(decoder, state, hart);
    } else {
        if (message->code != NTRACE_CORRELATION)
            hart->branch = *message;
        begin(decoder, state, hart, 0);
    }
}

static void take_message(struct decoder *decoder, struct ntrace_state *state)
{
    struct ntrace_message *message = &state->message;
    struct ntrace_hart *hart = decoder_source(decoder, message->source, sizeof *hart);
    if (!hart)
        return;
    take_differences(decoder, hart, message);
    if (ntrace_is_sync(message->code)) {
        take_sync(decoder, state, hart);
    } else if (message->code == NTRACE_ERROR) {
        lose(decoder, hart, "overflow");
    } else if (message->code == NTRACE_OWNERSHIP) {
        if ((message->fields[0] & 1) == 0) // the other formats are a hypervisor's, or reserved
            hart->walk.source.privilege = privilege_letter(message->fields[0] >> 2 & 3);
    } else if (message->code >= NTRACE_EVENT) {
        decoder_find(decoder, &decoder->tally.other_kind, 0, "SiFive's event trace");
    } else if (message->code == NTRACE_DATA) {
        return;
    } else if (hart->walk.source.state == SOURCE_RUNNING) {
        take_flow(decoder, state, hart);
    } else if (message->code != NTRACE_CORRELATION) {
        source_skip(decoder, &hart->walk.source);
    }
}

// The bytes may have been any source's message.
static void take_damage(struct decoder *decoder, const char *fault)
{
    struct finding *damage = &decoder->tally.damage;
    bool has_lost = false;
    for (struct ntrace_hart *hart; (hart = decoder_take_active(decoder));) {
        if (hart->walk.source.state == SOURCE_RUNNING) {
            lose(decoder, hart, "damaged data");
            has_lost = true;
        }
    }
    if (has_lost)
        decoder_find(decoder, damage, 0, fault);
    else
        decoder->tally.unplaced++;
}

// A wrapped buffer begins inside a message, whose rest may look like a whole one.
static bool may_be_first(struct decoder *decoder, const struct ntrace_message *message)
{
    if (message->fault || !ntrace_is_sync(message->code))
        return false;
    uint64_t address = message->fields[1] << 1 & decoder->address_mask;
    return message->fields[0] == 0 || stretch_at(decoder->walker, address, false);
}

// A count that no further message has used still ran, as far as its way is certain.
static void finish_source(struct decoder *decoder, struct ntrace_state *state)
{
    if (decoder->finished_sources == decoder->sources.count) {
        decoder->has_ended = true;
        return;
    }
    struct ntrace_hart *hart = decoder->sources.items[decoder->finished_sources++].state;
    state->message = (struct ntrace_message){.code = END_OF_INPUT};
    if (hart->walk.source.state == SOURCE_RUNNING && hart->walk.count > 0)
        begin(decoder, state, hart, 0);
}

static void take_bytes(struct decoder *decoder, struct ntrace_state *state)
{
    struct ntrace_message *message = &state->message;
    size_t length = ntrace_parse(decoder->at, (size_t)(decoder->end - decoder->at),
                                 decoder->settings.values[NTRACE_SOURCE_BITS], message);
    if (length == 0) {
        decoder->is_cut = true;
        decoder->end = decoder->at;
        return;
    }
    decoder->at += length;
    if (decoder->offset == 0 && !may_be_first(decoder, message))
        return;
    if (message->fault)
        take_damage(decoder, message->fault);
    else if (message->is_known)
        take_message(decoder, state);
}

void ntrace_decode(struct decoder *decoder)
{
    struct ntrace_state *state = decoder->state;
    if (state->hart && decoder_allows(decoder, 0)) {
        decoder->mark = 0;
        state->followed_on = state->hart->walk.source.follows_on;
        follow(decoder, state);
    }
    while (!state->hart && decoder_next_message(decoder)) {
        if (decoder->at == decoder->end)
            finish_source(decoder, state);
        else if (ntrace_is_idle(*decoder->at))
            decoder->at++;
        else
            take_bytes(decoder, state);
    }
}
