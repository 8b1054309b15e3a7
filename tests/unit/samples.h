// The samples in tests/data/formats, and what a reader makes of some bytes.
#pragma once

#include "unit.h"

#include "trace/trace.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct sample {
    const struct format *format;
    const char *path;
    struct text bytes; // as stored
    bool is_compressed;
};

struct outcome {
    const struct format *format; // NULL if the trace was refused
    struct events events;        // without text events; no `text` may be read
    struct buffer messages;      // warnings and the error, a line each
};

static inline bool gather_events(void *context, struct batch *batch, struct error *error)
{
    struct events *events = context;
    for (size_t i = 0; i < batch->events.count; i++) {
        if (batch->events.items[i].kind != EVENT_TEXT &&
            !array_push(events, batch->events.items[i]))
            return error_no_memory(error);
    }
    return true;
}

static inline void gather_message(void *messages, const char *kind, const char *message)
{
    buffer_printf(messages, "%s: %s\n", kind, message);
}

// While each_sample is at a format that follows a program's code, that program.
static struct program *sample_program;

static inline struct program *open_sample_program(const struct format *format)
{
    char path[64];
    snprintf(path, sizeof path, "tests/data/formats/programs/%s.elf", format->name);
    if (access(path, F_OK) != 0)
        return NULL;
    struct error error;
    struct program *program = program_create(&(struct program_options){0}, &error);
    assert_true(program && program_add_image(program, path, NULL, &error));
    return program;
}

// Takes over the input. A format of NULL is detected.
static inline struct outcome read_needing(const struct format *format, struct input *input,
                                          unsigned needs)
{
    struct error error;
    struct outcome outcome = {0};
    struct trace_options options = {.format = format,
                                    .program = sample_program,
                                    .block_size = 500,
                                    .warner = {gather_message, &outcome.messages}};
    struct view view = {.needs = needs, .context = &outcome.events, .consume = gather_events};
    assert_non_null(input);
    struct trace *trace = trace_open(input, &options, &error);
    outcome.format = trace ? trace_facts(trace)->format : NULL;
    if (!trace || !trace_read(trace, &view, &error) || !trace_finish(trace, &error))
        gather_message(&outcome.messages, "error", error.message);
    trace_close(trace);
    return outcome;
}

static inline struct outcome read_input(const struct format *format, struct input *input)
{
    return read_needing(format, input, ~(unsigned)CONTENT_RANGES);
}

static inline struct outcome read_bytes(const struct format *format, struct text bytes)
{
    return read_input(format, input_open_memory("sample", bytes, &(struct error){0}));
}

static inline void outcome_free(struct outcome *outcome)
{
    free(outcome->events.items);
    buffer_free(&outcome->messages);
}

// What the part does not claim to know may differ.
static inline bool event_is_part_of(const struct event *part, const struct event *whole)
{
    return part->kind == whole->kind && part->hart == whole->hart && part->pc == whole->pc &&
           part->time == whole->time && part->cycle == whole->cycle &&
           part->opcode == whole->opcode && (part->size == 0 || part->size == whole->size) &&
           !(part->flags & ~whole->flags) &&
           (!(part->flags & HAS_ADDRESS) || part->address == whole->address) &&
           (!(part->flags & HAS_VALUE) || part->value == whole->value);
}

static inline struct text load_file(const char *path, char *room, size_t size)
{
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    struct text bytes = {room, fread(room, 1, size, file)};
    assert_true(feof(file));
    fclose(file);
    return bytes;
}

// Fails if a format has no sample, or if one is not read cleanly.
static inline void each_sample(void (*check)(const struct sample *sample,
                                             const struct events *events))
{
    for (const struct format *const *format = formats; *format; format++) {
        char pattern[64], room[4096];
        snprintf(pattern, sizeof pattern, "tests/data/formats/%s.*", (*format)->name);
        glob_t found;
        if (glob(pattern, 0, NULL, &found) != 0)
            fail_msg("there is no %s", pattern);
        sample_program = open_sample_program(*format);
        for (char **path = found.gl_pathv; *path; path++) {
            struct input *input = input_open(*path, &(struct error){0});
            struct sample sample = {*format, *path, load_file(*path, room, sizeof room),
                                    input && input_facts(input)->compression};
            struct outcome whole = read_input(*format, input);
            // A note may say which settings were found.
            struct text messages = buffer_text(&whole.messages), note;
            if (sample_program && text_starts_with(messages, "note: "))
                text_take_line(&messages, &note);
            if (messages.length > 0)
                fail_msg("%.*s", TEXT_ARGUMENTS(messages));
            assert_true(whole.events.count >= 3);
            check(&sample, &whole.events);
            outcome_free(&whole);
        }
        globfree(&found);
        program_free(sample_program);
        sample_program = NULL;
    }
}
