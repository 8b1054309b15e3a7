// A waveform of text signals, to load beside the design's own. Strings are GTKWave's extension of
// VCD, which Surfer reads too.
#include "analysis/timeline/whereabouts.h"
#include "base/escape.h"
#include "views/export/export.h"

#include <inttypes.h>

enum {
    FIRST_CODE = '!',
    CODE_CHARACTERS = '~' - FIRST_CODE + 1,
};

struct writer {
    struct output *output;
    struct names words;             // the texts, as VCD spells them
    uint32_t *word_numbers;         // by the number of a text
    uint32_t (*shown)[WHERE_COUNT]; // by hart: the number of each text plus one
    uint64_t time;
    bool has_time;
};

static void add_code(struct buffer *buffer, size_t hart, enum whereabout signal)
{
    size_t number = hart * WHERE_COUNT + signal;
    do
        buffer_add_char(buffer, (char)(FIRST_CODE + number % CODE_CHARACTERS));
    while ((number /= CODE_CHARACTERS) > 0);
}

static void add_timescale(struct buffer *buffer, const struct trace_facts *facts, enum metric unit)
{
    const struct time_scale *scale = &facts->time_scale;
    const char *name = time_scale_unit(scale);
    if (unit == METRIC_TIME && scale->tick[0])
        buffer_printf(buffer, "$timescale %s $end\n", scale->tick);
    else if (unit == METRIC_TIME && name)
        buffer_printf(buffer, "$timescale 1%s $end\n", name);
    else
        buffer_printf(buffer, "$comment the unit is %s $end\n$timescale 1ns $end\n",
                      unit == METRIC_TIME     ? "that of the trace"
                      : unit == METRIC_CYCLES ? "one cycle"
                                              : "one step of the trace");
}

static void add_header(struct buffer *buffer, const struct trace_facts *facts,
                       const struct whereabouts *whereabouts)
{
    static const char *const names[WHERE_COUNT] = {"function", "line", "task"};
    buffer_add(buffer, "$version tracegloss $end\n");
    add_timescale(buffer, facts, whereabouts_unit(whereabouts));
    buffer_add(buffer, "$scope module tracegloss $end\n");
    for (size_t hart = 0; hart < whereabouts_hart_count(whereabouts); hart++) {
        buffer_printf(buffer, "$scope module %s%" PRIu32 " $end\n",
                      facts->supplies & CONTENT_INSTRUCTIONS ? "hart" : "thread",
                      whereabouts_hart_id(whereabouts, hart));
        for (enum whereabout signal = 0; signal < WHERE_COUNT; signal++) {
            buffer_add(buffer, "$var string 1 ");
            add_code(buffer, hart, signal);
            buffer_printf(buffer, " %s $end\n", names[signal]);
        }
        buffer_add(buffer, "$upscope $end\n");
    }
    buffer_add(buffer, "$upscope $end\n$enddefinitions $end\n");
}

// A blank would end the value.
static bool spell_texts(struct writer *writer, const struct names *texts)
{
    struct buffer word = {0};
    bool done = true;
    for (size_t i = 0, number = 0; done && i < texts->list.count; i++) {
        word.length = 0;
        buffer_add(&word, i == 0 ? "s-" : "s");
        escape_name(&word, texts->list.items[i].start, " \\");
        buffer_add_char(&word, ' ');
        done = !word.failed && names_add(&writer->words, buffer_text(&word), &number);
        writer->word_numbers[i] = (uint32_t)number;
    }
    buffer_free(&word);
    return done;
}

static bool add_change(void *context, const struct whereabouts_change *change, struct error *error)
{
    struct writer *writer = context;
    struct buffer *buffer = &writer->output->buffer;
    if (!writer->has_time || change->time != writer->time) {
        buffer_add_char(buffer, '#');
        buffer_add_decimal(buffer, change->time);
        buffer_add_char(buffer, '\n');
    }
    writer->has_time = true;
    writer->time = change->time;
    for (enum whereabout signal = 0; signal < WHERE_COUNT; signal++) {
        uint32_t text = change->texts[signal];
        if (writer->shown[change->hart][signal] == text + 1)
            continue;
        writer->shown[change->hart][signal] = text + 1;
        buffer_add_text(buffer, writer->words.list.items[writer->word_numbers[text]]);
        add_code(buffer, change->hart, signal);
        buffer_add_char(buffer, '\n');
    }
    return output_drain(writer->output, error);
}

bool export_vcd(struct run *run, const struct export_options *options, struct output *output,
                struct error *error)
{
    struct whereabouts *whereabouts =
        whereabouts_read(run, options->unit, options->shows_inlined, error);
    if (!whereabouts)
        return false;
    const struct names *texts = whereabouts_texts(whereabouts);
    struct writer writer = {
        output,
        .word_numbers = calloc(texts->list.count, sizeof *writer.word_numbers),
        .shown = calloc(whereabouts_hart_count(whereabouts) + 1, sizeof *writer.shown),
    };
    add_header(&output->buffer, trace_facts(run->trace), whereabouts);
    bool done = ((writer.word_numbers && writer.shown && spell_texts(&writer, texts)) ||
                 error_no_memory(error)) &&
                whereabouts_each(whereabouts, add_change, &writer, error);
    names_free(&writer.words);
    free(writer.word_numbers);
    free(writer.shown);
    whereabouts_free(whereabouts);
    return done;
}
