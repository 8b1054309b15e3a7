// What the decoders of N-Trace and E-Trace share: the sources of a stream, the events that they
// give, and the tally of how well the stream fits the program.
//
// A decoder takes one message at a time, and walks the program's code as the message says. If the
// code contradicts the message, that is a misfit: the message's events are taken back, and its
// source waits for the next full address.
#pragma once

#include "trace/code_walk.h"
#include "trace/hart_table.h"

enum {
    DECODER_MAX_MESSAGE = 256, // bytes that must be at hand to take a message
    DECODER_PADDING = 16,      // readable bytes past them
    DECODER_ROUND = 2 << 10,   // events in a batch; few, so that they stay in the cache
    DECODER_MAX_SETTINGS = 12,
};

// The widths and modes of an encoder, which are not in its stream. Each protocol numbers its own.
struct encoder_settings {
    uint8_t values[DECODER_MAX_SETTINGS];
};

// Where something was seen first, and how often.
struct finding {
    uint64_t count, offset, address;
    const char *what;
};

struct fit_tally {
    uint64_t fits;     // messages that were followed through the code
    uint64_t lost;     // messages that were skipped because of a misfit
    uint64_t unplaced; // skipped for another reason, such as that no full address came before
    struct finding misfits;
    struct finding damage;     // bytes that are no message
    struct finding strays;     // the run left the program's code
    struct finding undecoded;  // an optional mode, which ends the reading
    struct finding other_kind; // messages that hold no flow
    struct finding uncounted;  // loops whose turns are not recorded
    uint64_t first_start;      // the offset of the first full address
    bool begins_in_mid_run;
    bool announces_mode; // `undecoded` is what its first message says

    uint64_t stamped; // of the fits, those with a timestamp
    // N-Trace's relative timestamps that are not 0, and those that would turn time back as an XOR.
    uint64_t deltas, backward_deltas;
};

enum {
    CONVINCING_FITS = 16,
    FEW_MISFITS = 3,             // so many may be damage,
    FITS_FOR_EACH_MISFIT = 2000, // and so may more, if they are this rare
};

static inline bool tally_is_rare(const struct fit_tally *tally, uint64_t count)
{
    return count <= FEW_MISFITS || count * FITS_FOR_EACH_MISFIT <= tally->fits;
}

enum source_state {
    SOURCE_WAITING, // for a full address
    SOURCE_MISFIT,  // the same, after a misfit
    SOURCE_RUNNING,
};

// One hart. It is the first member of a protocol's own struct.
struct trace_source {
    uint32_t id;
    enum source_state state;
    bool follows_on; // its latest event is an instruction or trap, so a loss now is a gap
    bool is_outside; // it runs code that the program lacks
    char privilege;
    uint64_t time;  // of its latest event
    bool is_active; // it has had a message since the last damage
    struct trace_source *next_active;
};

struct decoder {
    struct encoder_settings settings;
    struct code_walker *walker;
    const struct program *program;
    uint64_t address_mask;
    bool has_zcmp, has_zcmt; // else their encodings are those of a float store
    bool is_forced;          // go on past what may be an undecoded mode or damage
    uint32_t time_flag;      // HAS_TIME if events get times
    bool xors_times;

    // The input at hand.
    const uint8_t *start, *at, *end;
    uint64_t start_offset;
    bool is_final; // nothing follows `end`

    struct batch *batch;
    size_t mark;             // the first event of the current message
    uint64_t offset;         // of that message
    uint64_t instructions;   // walked so far, also in vain
    struct walk_limit limit; // of those
    struct hart_table sources;
    struct trace_source *active;
    size_t finished_sources;
    struct fit_tally tally;
    bool has_ended, is_cut, is_over_limit;

    void *state; // the protocol's own
};

static inline uint64_t decoder_position(const struct decoder *decoder)
{
    return decoder->start_offset + (uint64_t)(decoder->at - decoder->start);
}

static inline bool decoder_has_stopped(const struct decoder *decoder)
{
    return decoder->has_ended || decoder->is_over_limit || decoder->tally.undecoded.count > 0;
}

// Whether to take a message of an undecoded mode for damage. An encoder that has the mode uses it
// early and often.
static inline bool decoder_suspects_damage(const struct decoder *decoder)
{
    const struct fit_tally *tally = &decoder->tally;
    return decoder->is_forced ||
           (tally->fits >= CONVINCING_FITS && tally_is_rare(tally, tally->damage.count + 1));
}

// Whether the limit allows so many more instructions. If not, the decoder stops.
static inline bool decoder_allows(struct decoder *decoder, uint64_t more)
{
    uint64_t limit = walk_limit_at(&decoder->limit, decoder->offset);
    decoder->is_over_limit |= more > limit || decoder->instructions > limit - more;
    return !decoder->is_over_limit;
}

// Whether to take another message in this round. If so, it begins here.
static inline bool decoder_next_message(struct decoder *decoder)
{
    if (decoder->batch->events.count >= DECODER_ROUND || !decoder_allows(decoder, 0) ||
        decoder_has_stopped(decoder) ||
        (decoder->end - decoder->at < DECODER_MAX_MESSAGE && !decoder->is_final))
        return false;
    decoder->mark = decoder->batch->events.count;
    decoder->offset = decoder_position(decoder);
    return true;
}

void decoder_find(struct decoder *decoder, struct finding *finding, uint64_t address,
                  const char *what);

// The source with this id, of `size` bytes. NULL when memory runs out.
static inline void *decoder_source(struct decoder *decoder, uint32_t id, size_t size)
{
    struct trace_source *source = hart_table_get(&decoder->sources, id, size);
    if (!source) {
        decoder->has_ended = decoder->batch->out_of_memory = true;
    } else if (!source->is_active) {
        source->id = id;
        source->is_active = true;
        source->next_active = decoder->active;
        decoder->active = source;
    }
    return source;
}

// Takes one of the sources that damage would interrupt off their list. NULL if there is none.
static inline void *decoder_take_active(struct decoder *decoder)
{
    struct trace_source *source = decoder->active;
    if (source) {
        source->is_active = false;
        decoder->active = source->next_active;
    }
    return source;
}

// The first `count` instructions of the stretch ran.
static inline void source_ran(struct decoder *decoder, struct trace_source *source,
                              const struct code_stretch *stretch, size_t count)
{
    struct event *event = batch_add_kind(decoder->batch, EVENT_RANGE, HAS_PC | decoder->time_flag);
    event->hart = source->id;
    event->count = (uint16_t)count;
    event->pc = stretch->start;
    event->time = source->time;
    event->range = stretch->range;
    event->privilege = source->privilege;
    decoder->instructions += count;
    source->follows_on = true;
}

// Adds a trap, which has its cause filled in. `pc` is NULL if it is not known where it struck.
void source_trapped(struct decoder *decoder, struct trace_source *source, struct event trap,
                    const uint64_t *pc);

// Adds a gap or a restart, unless the source has no event since the last.
void source_break(struct decoder *decoder, struct trace_source *source, enum event_kind kind,
                  const char *cause);

// The run goes on at an address that has no code.
void source_strays(struct decoder *decoder, struct trace_source *source, uint64_t address);

// Takes back the current message's events. `followed_on` is the source's `follows_on` before them.
void source_take_back(struct decoder *decoder, struct trace_source *source, bool followed_on);

// The code at `address` contradicts the current message.
void source_misfit(struct decoder *decoder, struct trace_source *source, uint64_t address,
                   const char *what);

// Counts a message that cannot be followed, since its source's PC is not known.
static inline void source_skip(struct decoder *decoder, const struct trace_source *source)
{
    *(source->state == SOURCE_MISFIT ? &decoder->tally.lost : &decoder->tally.unplaced) += 1;
}

// The current message's events end at `time`. Those before share the time by their instructions.
void source_stamp(struct decoder *decoder, struct trace_source *source, uint64_t time);

// For a level as the privileged architecture numbers it; 0 for a reserved one.
static inline char privilege_letter(uint64_t level)
{
    return level <= 4 ? "US\0MD"[level] : '\0';
}

// How a stretch ends, as an encoder sees it.
enum exit_kind {
    EXIT_ONWARD, // also a system call, whose trap has a message of its own, and a custom branch
    EXIT_BRANCH,
    EXIT_DIRECT,
    EXIT_INDIRECT,
};

static inline enum exit_kind exit_of(const struct decoder *decoder,
                                     const struct code_stretch *stretch)
{
    const struct instruction *last = &stretch->last;
    if (last->is_direct && !last->may_be_plain)
        return last->is_conditional ? EXIT_BRANCH : EXIT_DIRECT;
    if (last->may_be_plain)
        return last->is_direct ||
                       !(last->kind == INSTRUCTION_RETURN ? decoder->has_zcmp : decoder->has_zcmt)
                   ? EXIT_ONWARD
                   : EXIT_INDIRECT;
    return last->kind == INSTRUCTION_PLAIN || last->kind == INSTRUCTION_SYSTEM_CALL ? EXIT_ONWARD
                                                                                    : EXIT_INDIRECT;
}

// For an indirect exit: whether it is Zcmt's jump through a table.
static inline bool is_table_jump(const struct code_stretch *stretch)
{
    return stretch->last.may_be_plain && stretch->last.kind != INSTRUCTION_RETURN;
}

#define TABLE_JUMPS "Zcmt's table jumps without their targets"

// Where an indirect exit goes, if the instruction before it loads its register with a constant.
// `before` is the stretch that ran on into this one, or NULL.
bool sequential_jump_target(const struct decoder *decoder, const struct code_stretch *before,
                            const struct code_stretch *stretch, uint64_t *target);

// Tells a walk that will never reach a conditional branch, by Brent's method. A zeroed one is new.
struct loop_guard {
    uint64_t steps;
    const struct code_stretch *seen;
    int64_t depth;
};

// Call it for each stretch since the last conditional branch. `depth` is that of the calls whose
// returns the walk follows.
static inline bool loop_guard_trips(struct loop_guard *guard, const struct code_stretch *stretch,
                                    int64_t depth)
{
    const uint64_t unwatched = 16;
    if (++guard->steps < unwatched)
        return false;
    if (guard->steps > unwatched && depth >= guard->depth && stretch == guard->seen)
        return true;
    if ((guard->steps & (guard->steps - 1)) == 0 || depth < guard->depth) {
        guard->seen = stretch;
        guard->depth = depth;
    }
    return false;
}
