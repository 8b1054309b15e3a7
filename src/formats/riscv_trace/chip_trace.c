#include "formats/riscv_trace/chip_trace.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

enum {
    WINDOW = 64 << 10,               // bytes at hand; the first are the head
    GLANCE = 8 << 10,                // a search gives up on settings with which none of these fits
    TRIAL_EVENTS = 64 << 10,         // or so many are walked
    SEARCH_INSTRUCTIONS = 100 << 20, // in all trials together, or the user's lower limit
    TRIAL_OVERHEAD = 1000,           // a trial takes as long to set up as so many do to walk
};

struct chip_trace {
    const struct protocol *protocol;
    struct reader *reader;
    struct code_walker walker;
    struct decoder decoder;
    bool has_failed; // for lack of memory, in a trial

    struct batch trial_batch;
    size_t head_length;
    uint64_t tried_instructions, search_limit;
    struct encoder_settings best;
    struct fit_tally best_tally;

    uint8_t window[WINDOW + DECODER_PADDING];
};

bool chip_trace_is_text(struct text head)
{
    // NULs say nothing: UTF-16 has as many as a buffer that was never filled.
    size_t seen = 0, controls = 0, high = 0;
    for (size_t i = 0; i < head.length && seen < 4096; i++) {
        uint8_t byte = (uint8_t)head.start[i];
        seen += byte != 0;
        high += byte >= 0x80;
        controls += byte == 0xff ||
                    (byte != 0 && byte < ' ' && byte != '\033' && (byte < '\a' || byte > '\r'));
    }
    // A short capture may lack control characters by chance.
    return controls * 100 <= seen && (seen >= 64 || high == 0);
}

static bool has_extension(const struct program *program, const char *name)
{
    for (size_t i = 0; i < program_image_count(program); i++) {
        struct text attributes = program_image(program, i)->attributes;
        if (attributes.length > 0 && text_find(attributes, name))
            return true;
    }
    return false;
}

static bool start_decoder(struct chip_trace *capture, struct decoder *decoder,
                          struct encoder_settings settings)
{
    const struct program *program = capture->reader->program;
    *decoder = (struct decoder){
        .settings = settings,
        .walker = &capture->walker,
        .program = program,
        .address_mask = instruction_address_mask(capture->walker.isa),
        .has_zcmp = has_extension(program, "_zcmp"),
        .has_zcmt = has_extension(program, "_zcmt"),
        .start = capture->window,
        .at = capture->window,
        .end = capture->window,
        .state = calloc(1, capture->protocol->state_size),
    };
    return decoder->state != NULL;
}

static void free_decoder(struct decoder *decoder)
{
    hart_table_free(&decoder->sources);
    free(decoder->state);
}

static struct text window_head(const struct chip_trace *capture)
{
    return (struct text){(const char *)capture->window, capture->head_length};
}

static uint64_t failures(const struct fit_tally *tally)
{
    return tally->misfits.count + tally->damage.count + tally->strays.count +
           tally->undecoded.count;
}

// Decodes the input at hand, and drops the events.
static void run_trial(struct chip_trace *capture, struct decoder *decoder)
{
    struct batch *batch = decoder->batch = &capture->trial_batch;
    size_t events = 0;
    do {
        batch->events.count = 0;
        capture->protocol->decode(decoder);
        events += batch->events.count;
    } while (batch->events.count >= DECODER_ROUND && events < TRIAL_EVENTS &&
             !decoder_has_stopped(decoder) &&
             decoder->tally.misfits.count <= decoder->tally.fits + FEW_MISFITS);
    capture->has_failed |= batch->out_of_memory;
}

// How the first `length` bytes of the head fit.
static struct fit_tally try_settings(struct chip_trace *capture, struct encoder_settings settings,
                                     size_t length)
{
    struct decoder decoder;
    if (start_decoder(capture, &decoder, settings)) {
        decoder.limit.given = (uint64_t)TRIAL_EVENTS * STRETCH_MAX_INSTRUCTIONS;
        decoder.end += MIN(length, capture->head_length);
        decoder.is_final = capture->head_length <= length && capture->head_length < WINDOW;
        run_trial(capture, &decoder);
        capture->tried_instructions += TRIAL_OVERHEAD + decoder.instructions;
    } else {
        capture->has_failed = true;
    }
    free_decoder(&decoder);
    return decoder.tally;
}

// Whether the misfits are too many, or cost too much of the run, to pass for damage.
static bool is_wrong(const struct fit_tally *tally)
{
    uint64_t misfits = tally->misfits.count;
    return misfits > 0 &&
           ((tally->lost + misfits) * 3 > tally->fits || !tally_is_rare(tally, misfits));
}

// The share of the messages that fit. A failure weighs more than a message that is skipped.
static double quality(const struct fit_tally *tally)
{
    return (double)tally->fits /
           (double)(tally->fits + tally->lost + tally->unplaced + 4 * failures(tally) + 1);
}

static bool is_better(const struct fit_tally *one, const struct fit_tally *other)
{
    double factor = failures(one) < failures(other) ? 1 : failures(one) > failures(other) ? 2 : 1.2;
    return quality(one) > factor * quality(other);
}

struct encoder_settings chip_trace_best(const struct chip_trace *capture)
{
    return capture->best;
}

bool chip_trace_is_settled(const struct chip_trace *capture)
{
    return (failures(&capture->best_tally) == 0 && quality(&capture->best_tally) > 0.9) ||
           capture->tried_instructions > capture->search_limit;
}

void chip_trace_consider(struct chip_trace *capture, struct encoder_settings settings)
{
    if (chip_trace_is_settled(capture) ||
        (capture->head_length > GLANCE && try_settings(capture, settings, GLANCE).fits == 0))
        return;
    struct fit_tally tally = try_settings(capture, settings, WINDOW);
    if (is_better(&tally, &capture->best_tally)) {
        capture->best = settings;
        capture->best_tally = tally;
    }
}

void chip_trace_vary(struct chip_trace *capture, size_t setting)
{
    const struct setting_range *range = &capture->protocol->ranges[setting];
    struct encoder_settings settings = capture->best;
    for (unsigned value = range->min; value <= range->max; value++) {
        settings.values[setting] = (uint8_t)value;
        chip_trace_consider(capture, settings);
    }
}

static bool read_word(const char *key, const char *given, const struct setting_range *range,
                      uint8_t *value, struct error *error)
{
    for (*value = 0; *value <= range->max; ++*value) {
        // The start of a name will do, as "encap" for "encapsulation".
        if (strlen(given) >= 2 && text_starts_with(text_of(range->names[*value]), given))
            return true;
    }
    error_format(error, "--trace-option %s takes", key);
    for (unsigned i = 0; i <= range->max; i++)
        error_format(error, "%s%s %s", error->message,
                     i == 0           ? ""
                     : i < range->max ? ","
                                      : " or",
                     range->names[i]);
    return error_set(error, "%s, not '%s'", error->message, given);
}

static bool read_settings(const struct chip_trace *capture, struct encoder_settings *settings,
                          struct error *error)
{
    const struct protocol *protocol = capture->protocol;
    for (size_t i = 0; i < protocol->setting_count; i++) {
        const struct setting_range *range = &protocol->ranges[i];
        const char *key = protocol->format->options[i].key;
        const char *given = reader_setting(capture->reader, key);
        uint64_t number;
        if (given && range->names && !read_word(key, given, range, &settings->values[i], error))
            return false;
        if (!given || range->names)
            continue;
        if (!reader_setting_number(capture->reader, key, range->max, &number, error) ||
            number < range->min)
            return error_set(error, "--trace-option %s takes a number from %d to %d, not '%s'", key,
                             range->min, range->max, given);
        settings->values[i] = (uint8_t)number;
    }
    return true;
}

static const char *program_path(const struct chip_trace *capture)
{
    return program_image(capture->reader->program, 0)->path;
}

// Begins a message with what speaks most against the trace's being a run of the program.
static void describe(const struct chip_trace *capture, const struct fit_tally *tally,
                     struct error *error)
{
    const char *name = capture->reader->name, *format = capture->protocol->format->name;
    const struct finding *misfit = &tally->misfits, *stray = &tally->strays;
    if (misfit->count > 0)
        error_format(error, "%s: byte %" PRIu64 ": the trace does not fit %s at 0x%" PRIx64 ": %s",
                     name, misfit->offset, program_path(capture), misfit->address, misfit->what);
    else if (stray->count > 0)
        error_format(error,
                     "%s: byte %" PRIu64 ": the trace goes to 0x%" PRIx64 ", where %s has no code",
                     name, stray->offset, stray->address, program_path(capture));
    else if (tally->damage.count > 0)
        error_format(error, "%s: byte %" PRIu64 ": this is not in the format '%s': %s", name,
                     tally->damage.offset, format, tally->damage.what);
    else
        error_format(error, "%s: %s of the trace can be followed through %s", name,
                     tally->fits > 0 ? "little" : "none", program_path(capture));
}

// Names the settings that are not the defaults, and those that the user gave otherwise.
static void propose(const struct chip_trace *capture, const struct fit_tally *tally,
                    struct encoder_settings defaults, struct error *error)
{
    const struct protocol *protocol = capture->protocol;
    describe(capture, tally, error);
    error_format(error, "%s; other settings fit", error->message);
    struct buffer options = {0};
    for (size_t i = 0; i < protocol->setting_count; i++) {
        const char *key = protocol->format->options[i].key;
        const char *const *names = protocol->ranges[i].names;
        unsigned value = capture->best.values[i];
        char number[4];
        snprintf(number, sizeof number, "%u", value);
        if (value != defaults.values[i] || reader_setting(capture->reader, key))
            settings_add_option(&options, key, text_of(names ? names[value] : number));
    }
    settings_propose(capture->reader->settings, &options, error);
    buffer_free(&options);
}

static bool refuse_with_keys(const struct chip_trace *capture, struct error *error)
{
    error_format(error, "%s. The keys of --trace-option are", error->message);
    for (const struct format_option *option = capture->protocol->format->options; option->key;
         option++)
        error_format(error, "%s %s%s", error->message, option->key, option[1].key ? "," : "");
    return false;
}

static bool refuse_misfit(const struct chip_trace *capture, const struct fit_tally *tally,
                          struct error *error)
{
    describe(capture, tally, error);
    if (tally->misfits.count > 1)
        error_format(error, "%s (and in %" PRIu64 " more places)", error->message,
                     tally->misfits.count - 1);
    error_format(error,
                 "%s; give the ELF file that ran and the encoder's settings, or --force to take "
                 "the parts that fit",
                 error->message);
    return refuse_with_keys(capture, error);
}

static bool refuse_mode(const struct chip_trace *capture, const struct fit_tally *tally,
                        struct error *error)
{
    const struct finding *mode = tally->undecoded.count ? &tally->undecoded : &tally->other_kind;
    bool is_doubtful = tally->undecoded.count > 0 && tally->fits == 0 && !tally->announces_mode;
    error_format(error,
                 "%s: byte %" PRIu64 ": the trace uses %s, which tracegloss does not decode%s",
                 capture->reader->name, mode->offset, mode->what,
                 is_doubtful ? "; or else the format, a setting or the ELF file is wrong" : "");
    return is_doubtful && refuse_with_keys(capture, error);
}

// Whether other settings than the user's, which gave `tally`, fit clearly better.
static bool finds_better_settings(struct chip_trace *capture, const struct fit_tally *tally)
{
    bool is_poor = is_wrong(tally) || tally->fits < CONVINCING_FITS || quality(tally) < 0.7;
    // A mode that the very first message announces is no accident of wrong settings.
    if ((is_poor || failures(tally) > 0) && !tally->announces_mode)
        capture->protocol->search(capture, window_head(capture), is_poor);
    const struct fit_tally *best = &capture->best_tally;
    return memcmp(&capture->best, &capture->decoder.settings, sizeof capture->best) != 0 &&
           !is_wrong(best) && best->undecoded.count == 0 &&
           (best->fits >= CONVINCING_FITS || failures(best) + best->unplaced == 0);
}

// Refuses the user's settings if others fit better, or if the head shows the program to be wrong.
static bool judge_head(struct chip_trace *capture, const struct fit_tally *tally,
                       struct encoder_settings defaults, struct error *error)
{
    bool has_better = finds_better_settings(capture, tally);
    capture->reader->contradicts_program = has_better;
    if (has_better)
        propose(capture, tally, defaults, error);
    if (capture->decoder.is_forced) {
        if (has_better)
            warner_send(capture->reader->warner, "%s", error->message);
        return true;
    }
    if (has_better)
        return false;
    if (tally->undecoded.count > 0 && tally->fits == 0)
        return refuse_mode(capture, tally, error);
    // What a single misfit costs is only known at the end, unless the head is all there is.
    return !is_wrong(tally) ||
           (tally->misfits.count <= FEW_MISFITS && capture->head_length == WINDOW) ||
           refuse_misfit(capture, tally, error);
}

bool chip_trace_open(struct reader *reader, const struct protocol *protocol, struct error *error)
{
    struct chip_trace *capture = reader->state = calloc(1, sizeof *capture);
    if (!capture)
        return error_no_memory(error);
    capture->protocol = protocol;
    capture->reader = reader;
    if (reader->program && !isa_is_riscv(reader->isa))
        return error_set(error, "%s: the format '%s' is RISC-V's, and %s is a program for %s",
                         reader->name, protocol->format->name, program_path(capture),
                         isa_info(reader->isa)->name);
    struct text head;
    if (!code_walker_open(&capture->walker, reader, protocol->format->name, error) ||
        !input_peek(reader->input, WINDOW, &head, error))
        return false;
    memcpy(capture->window, head.start, head.length);
    capture->head_length = head.length;

    struct encoder_settings defaults = protocol->defaults(reader, window_head(capture));
    struct decoder *decoder = &capture->decoder;
    capture->best = defaults;
    if (!read_settings(capture, &capture->best, error))
        return false;
    if (!start_decoder(capture, decoder, capture->best))
        return error_no_memory(error);
    if (!walk_limit_open(&decoder->limit, reader, error))
        return false;
    capture->search_limit = MIN(SEARCH_INSTRUCTIONS, walk_limit_at(&decoder->limit, 0));
    struct fit_tally tally = capture->best_tally = try_settings(capture, capture->best, WINDOW);
    decoder->is_forced = program_options(reader->program)->tolerates_misfit;
    bool is_accepted = judge_head(capture, &tally, defaults, error);
    batch_free(&capture->trial_batch);
    capture->trial_batch = (struct batch){0};
    if (capture->has_failed || capture->walker.out_of_memory)
        return error_no_memory(error);
    // Timestamps that are rare would put the time of many functions on one.
    if (tally.stamped > 0 && 2 * tally.stamped >= tally.fits)
        protocol->choose_clock(decoder, &tally);
    if (!decoder->time_flag)
        reader->supplies &= ~CONTENT_TIME;
    return is_accepted;
}

void chip_trace_close(struct reader *reader)
{
    struct chip_trace *capture = reader->state;
    if (!capture)
        return;
    free_decoder(&capture->decoder);
    code_walker_free(&capture->walker);
    free(capture);
}

// Waits only for as much as one message may need, so that a pipe is decoded as it comes.
static bool refill(struct chip_trace *capture, struct error *error)
{
    struct decoder *decoder = &capture->decoder;
    size_t length = (size_t)(decoder->end - decoder->at);
    if (length >= DECODER_MAX_MESSAGE || decoder->is_final)
        return true;
    decoder->start_offset = decoder_position(decoder);
    memmove(capture->window, decoder->at, length);
    while (length < DECODER_MAX_MESSAGE && !decoder->is_final) {
        size_t got;
        if (!input_read(capture->reader->input, (char *)capture->window + length, WINDOW - length,
                        &got, error))
            return false;
        length += got;
        decoder->is_final = got == 0;
    }
    decoder->at = capture->window;
    decoder->end = capture->window + length;
    return true;
}

static void warn_of(const struct chip_trace *capture, const struct finding *finding,
                    const struct fit_tally *alone, const char *consequence)
{
    struct error text;
    if (finding->count == 0)
        return;
    describe(capture, alone, &text);
    if (finding->count > 1)
        error_format(&text, "%s (%" PRIu64 " such places in all)", text.message, finding->count);
    warner_send(capture->reader->warner, "%s; %s", text.message, consequence);
}

static void warn_of_losses(const struct chip_trace *capture)
{
    const struct reader *reader = capture->reader;
    const struct fit_tally *tally = &capture->decoder.tally;
    const char *skipped = "what follows is left out, up to the next full address";
    if (tally->begins_in_mid_run)
        warner_note(
            reader->warner,
            "%s: the trace begins in mid-run, as a wrapped buffer does; it is read from its "
            "first full address, at byte %" PRIu64,
            reader->name, tally->first_start);
    warn_of(capture, &tally->damage, &(struct fit_tally){.damage = tally->damage}, skipped);
    warn_of(capture, &tally->misfits, &(struct fit_tally){.misfits = tally->misfits}, skipped);
    warn_of(capture, &tally->strays, &(struct fit_tally){.strays = tally->strays},
            "what ran there is left out, unless its ELF file is given too");
    if (tally->uncounted.count > 0)
        warner_send(reader->warner,
                    "%s: byte %" PRIu64 ": the loop at 0x%" PRIx64
                    " has no conditional branch, so the trace does not count its turns",
                    reader->name, tally->uncounted.offset, tally->uncounted.address);
    if (tally->other_kind.count > 0)
        warner_note(reader->warner, "%s: byte %" PRIu64 ": %s is not decoded, and is left out",
                    reader->name, tally->other_kind.offset, tally->other_kind.what);
    if (capture->decoder.time_flag && reader->needs & CONTENT_TIME)
        warner_note(reader->warner,
                    "%s: the time between two timestamps is shared evenly by their instructions",
                    reader->name);
}

static bool finish(struct chip_trace *capture, struct batch *batch, struct error *error)
{
    struct decoder *decoder = &capture->decoder;
    const struct fit_tally *tally = &decoder->tally;
    batch->is_last = true;
    if (decoder->is_over_limit) {
        batch->offset = decoder->offset;
        batch->damage = walk_limit_damage(&decoder->limit, decoder->offset);
        return true;
    }
    if (tally->undecoded.count > 0 || (tally->fits == 0 && tally->other_kind.count > 0))
        return refuse_mode(capture, tally, error);
    capture->reader->contradicts_program |= is_wrong(tally);
    if (!decoder->is_forced && is_wrong(tally))
        return refuse_misfit(capture, tally, error);
    if (decoder->instructions == 0 && failures(tally) + tally->unplaced > 0) {
        describe(capture, tally, error);
        bool may_move = program_image(capture->reader->program, 0)->position_independent;
        return error_set(error, "%s; %s", error->message,
                         tally->strays.count == 0 ? "no message gives a full address in its code"
                         : may_move               ? "give its load address, as FILE@0xBIAS"
                                                  : "give the ELF file that ran");
    }
    batch->is_cut = decoder->is_cut || input_was_cut(capture->reader->input);
    warn_of_losses(capture);
    return true;
}

bool chip_trace_read(struct reader *reader, struct batch *batch, struct error *error)
{
    struct chip_trace *capture = reader->state;
    struct decoder *decoder = &capture->decoder;
    if (!refill(capture, error))
        return false;
    decoder->batch = batch;
    capture->protocol->decode(decoder);
    batch->offset = decoder_position(decoder);
    if (batch->out_of_memory)
        return error_no_memory(error);
    return code_walker_check(&capture->walker, reader, error) &&
           (!decoder_has_stopped(decoder) || finish(capture, batch, error));
}
