#include "formats/coresight/source.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

enum {
    MIN_INSTRUCTIONS = 32, // to take a source for ETM that may be ITM
    HELD_STEPS = 64 << 10, // for all sources together
    MAX_CHECKS = 4,
    CONVINCING_CURES = 2,
    MAX_NOTED = 32, // contexts of a source
};

struct subject {
    char text[sizeof((struct error *)0)->message / 2];
};

// "trace.bin" or "trace.bin: source 0x10".
static struct subject subject_of(const struct etm_trace *trace, const struct etm_source *source)
{
    struct subject subject;
    if (source->id)
        snprintf(subject.text, sizeof subject.text, "%s: source 0x%x", trace->reader->name,
                 source->id);
    else
        snprintf(subject.text, sizeof subject.text, "%s", trace->reader->name);
    return subject;
}

static bool name_subject(const struct etm_trace *trace, const struct etm_source *source,
                         struct error *error)
{
    return !error->is_no_memory &&
           error_set(error, "%s: %s", subject_of(trace, source).text, error->message);
}

// With --force, the error is only a warning.
static bool tolerate(const struct etm_trace *trace, const struct error *error)
{
    const struct program *program = trace->reader->program;
    bool is_tolerated =
        !error->is_no_memory && program && program_options(program)->tolerates_misfit;
    if (is_tolerated)
        warner_send(trace->reader->warner, "%s", error->message);
    return is_tolerated;
}

static const char *name_of_code(const struct etm_trace *trace)
{
    const struct etm_memory *memory = &trace->code.memory;
    return memory->dumps.count == 0 && memory->images.count > 0
               ? memory->images.items[0].image->path
               : "the memory dumps";
}

static bool propose(const struct etm_trace *trace, const struct etm_source *source,
                    const struct etm_fit *fit, struct error *error)
{
    const struct etm_counts *bad = &fit->chosen.counts, *good = &fit->better.counts;
    struct buffer options = {0};
    if (source->id && trace->most_sources > 1)
        buffer_printf(&options, " --trace-option id=0x%x", source->id);
    etm_unit_add_options(&options, &fit->better.unit, &trace->settings);
    error_format(error, "%s: the settings do not fit: ", subject_of(trace, source).text);
    if (fit->better.unit.is_cortex_m != fit->chosen.unit.is_cortex_m)
        error_format(error, "%s%s is %s a Cortex-M", error->message, name_of_code(trace),
                     fit->better.unit.is_cortex_m ? "for" : "not for");
    else
        error_format(error,
                     "%sin a sample they give %" PRIu64 " instructions and contradict %s %" PRIu64
                     " time%s, where others give %" PRIu64 " and %" PRIu64,
                     error->message, bad->instructions, name_of_code(trace), bad->contradictions,
                     bad->contradictions == 1 ? "" : "s", good->instructions, good->contradictions);
    error_format(error, "%s; use%.*s", error->message, TEXT_ARGUMENTS(buffer_text(&options)));
    if (options.failed)
        error_no_memory(error);
    buffer_free(&options);
    return tolerate(trace, error);
}

static bool refuse_code(const struct etm_trace *trace, const struct etm_source *source,
                        const struct etm_counts *counts, struct error *error)
{
    error_format(error,
                 "%s: the trace contradicts %s in %" PRIu64 " of %" PRIu64
                 " stretches between syncs, and no known settings do better; give the build that "
                 "ran, or %s--force to keep the rest",
                 subject_of(trace, source).text, name_of_code(trace), counts->contradictions,
                 counts->contradictions + counts->confirmations,
                 trace->reader->program ? "" : "an ELF file and ");
    trace->reader->contradicts_program = true;
    return tolerate(trace, error);
}

// Says what was chosen, unless the user or a snapshot has said all of it.
static void note_choice(const struct etm_trace *trace, const struct etm_source *source)
{
    const struct etm_settings *settings = &trace->settings;
    const struct etm_unit *unit = &source->stream.unit;
    struct buffer words = {0};
    if (!source->is_stated && (!settings->core || (!settings->is_given[ETM_CONFIG] &&
                                                   unit->registers[ETM_CONFIG] !=
                                                       settings->core->registers[ETM_CONFIG]))) {
        buffer_printf(&words, " read as %s, with", etm_protocol_name(unit->protocol));
        etm_unit_add_options(&words, unit, settings);
    }
    if (trace->most_sources > 1 || source->hart > 0)
        warner_note(trace->reader->warner, "%s is hart %" PRIu32 "%s%.*s",
                    subject_of(trace, source).text, source->hart, words.length ? "," : "",
                    TEXT_ARGUMENTS(buffer_text(&words)));
    else if (words.length > 0)
        warner_note(trace->reader->warner, "%s:%.*s", subject_of(trace, source).text,
                    TEXT_ARGUMENTS(buffer_text(&words)));
    buffer_free(&words);
}

struct etm_question etm_source_question(struct etm_trace *trace, const struct etm_source *source,
                                        struct text sample)
{
    const struct etm_unit *stated =
        source->is_stated || source->state == ETM_RUNNING ? &source->stream.unit : NULL;
    enum etm_look look = etm_look_of(sample);
    bool is_v4 = look == ETM_LOOKS_V4 || (look != ETM_LOOKS_V3 && stated && etm_is_v4(stated));
    return (struct etm_question){&trace->code, &trace->settings, stated, sample, is_v4};
}

static bool is_convincing(const struct etm_counts *counts)
{
    return etm_counts_hold(counts) && counts->instructions >= MIN_INSTRUCTIONS;
}

bool etm_source_start(struct etm_trace *trace, struct etm_source *source, struct text sample,
                      struct error *error)
{
    struct etm_question question = etm_source_question(trace, source, sample);
    struct etm_fit fit;
    if (!etm_fit_find(&question, &fit, error))
        return name_subject(trace, source, error);
    const struct etm_counts *counts = &fit.chosen.counts;
    if (!source->is_stated && etm_look_of(sample) < ETM_LOOKS_V3 && !is_convincing(counts) &&
        !(fit.has_better && is_convincing(&fit.better.counts))) {
        source->state = ETM_IGNORED;
        return true;
    }
    if (fit.has_better ? !propose(trace, source, &fit, error)
                       : !etm_counts_hold(counts) && !refuse_code(trace, source, counts, error))
        return false;
    if (!etm_stream_open(&source->stream, &fit.chosen.unit, &trace->code, error))
        return name_subject(trace, source, error);
    source->state = ETM_RUNNING;
    source->hart = trace->hart_count++;
    trace->running_sources++;
    source->stream.flow.max_held = HELD_STEPS / MAX(trace->most_sources, trace->running_sources);
    source->has_cycles = counts->has_cycles;
    source->has_time = counts->has_time;
    source->stream.flow.time = counts->first_time;
    source->follows_gap = true;
    source->checked = fit.has_better || !etm_counts_hold(counts) ? MAX_CHECKS : 0;
    note_choice(trace, source);
    return true;
}

bool etm_source_check(struct etm_trace *trace, struct etm_source *source, uint64_t offset,
                      struct error *error)
{
    struct etm_stream *stream = &source->stream;
    uint64_t contradictions = stream->flow.counts.contradictions;
    if (contradictions > 0 && !source->first_contradiction)
        source->first_contradiction = source->id ? offset : etm_decoder_offset(stream->decoder);
    if (contradictions <= source->checked || source->checked >= MAX_CHECKS)
        return true;
    source->checked = contradictions;
    struct etm_question question = etm_source_question(trace, source, buffer_text(&stream->bytes));
    question.seeks_cure = true;
    struct etm_fit fit;
    if (!etm_fit_find(&question, &fit, error))
        return name_subject(trace, source, error);
    if (!fit.has_better || ++source->cures < CONVINCING_CURES)
        return true;
    source->checked = MAX_CHECKS;
    return propose(trace, source, &fit, error);
}

bool etm_source_report(const struct etm_trace *trace, const struct etm_source *source,
                       struct error *error)
{
    const struct etm_stream *stream = &source->stream;
    const struct etm_counts *counts = &stream->flow.counts;
    const struct warner *warner = trace->reader->warner;
    struct subject subject = subject_of(trace, source);
    if (!etm_counts_hold(counts))
        return refuse_code(trace, source, counts, error);
    if (stream->first_sync + source->skipped > 0)
        warner_note(warner,
                    "%s: the first %" PRIu64 " bytes come before any sync packet, so that part "
                    "of the run is missing",
                    subject.text, stream->first_sync + source->skipped);
    if (counts->contradictions > 0)
        warner_send(warner,
                    "%s: the trace contradicts %s %" PRIu64 " time%s, first near byte %" PRIu64
                    ": it is damaged, or other code ran; each is a gap from sync to sync",
                    subject.text, name_of_code(trace), counts->contradictions,
                    counts->contradictions == 1 ? "" : "s", source->first_contradiction);
    for (size_t i = 0; source->contexts.count > 1 && i < MIN(source->contexts.count, MAX_NOTED);
         i++)
        warner_note(warner, "%s: context ID %" PRIu32 " is hart %" PRIu32, subject.text,
                    source->contexts.items[i].id, source->contexts.items[i].hart);
    if (counts->foreign > 0)
        warner_send(warner,
                    "%s: the run goes through code that is not %s, first at 0x%" PRIx64
                    "; that is left out, since a trace is read for one instruction set",
                    subject.text, isa_info(trace->code.walker.isa)->name, counts->first_foreign);
    if (counts->outside > 0 && counts->instructions > 0)
        warner_send(warner,
                    "%s: the run goes through code that no file has, first at 0x%" PRIx64
                    "; that is left out until you give its ELF file too",
                    subject.text, counts->first_outside);
    return true;
}
