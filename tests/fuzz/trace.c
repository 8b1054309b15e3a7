// Every trace reader, by its format's name, or "detect". The events must not depend on the block
// size, and they go on through the stack engine into a profile. Each line "option KEY=VALUE" at the
// start is a --trace-option.
#include "fuzz.h"

#include "analysis/profile/rows.h"

enum {
    MAX_SETTINGS = 12,
    MAX_EVENTS = 200000 // a few bytes may stand for billions, which would pass for a hang
};

struct digest {
    uint64_t hash, events;
};

static void mix(struct digest *digest, uint64_t value)
{
    digest->hash = (digest->hash ^ value) * UINT64_C(0x9e3779b97f4a7c15) + 1;
}

static void digest_event(struct digest *digest, const struct event *event)
{
    const uint64_t fields[] = {event->kind, event->size, event->flags, event->hart,
                               event->pc,   event->time, event->cycle, event->opcode};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        mix(digest, fields[i]);
    // Reading the text also lets the sanitizer see a stale pointer.
    struct text text = event_text(event);
    mix(digest, text.length);
    mix(digest, text.length > 0 ? (uint8_t)(text.start[0] ^ text_end(text)[-1]) : 0);
    if (event->kind > EVENT_INSTRUCTION) {
        mix(digest, event->flags & HAS_ADDRESS ? event->address : 0);
        mix(digest, event->value);
        return;
    }
    require(event->body <= text.length &&
            event->assembly.start + event->assembly.length <= text.length &&
            event->printed_time.start + event->printed_time.length <= text.length);
}

static bool digest_batch(void *context, struct batch *batch, struct error *error)
{
    struct digest *digest = context;
    if ((digest->events += batch->events.count) > MAX_EVENTS)
        return error_set(error, "too many events");
    for (size_t i = 0; i < batch->events.count; i++)
        digest_event(digest, &batch->events.items[i]);
    return true;
}

// False if the trace is refused, and then how much came before may depend on the block size.
static bool read_digest(struct text bytes, const struct trace_options *options, unsigned needs,
                        struct digest *digest)
{
    struct error error;
    struct view view = {.needs = needs, .context = digest, .consume = digest_batch};
    // Only a file is decompressed.
    struct memory_file file = memory_file_of(options->format ? text_of("") : bytes);
    struct input *input =
        options->format ? input_open_memory("fuzz", bytes, &error) : input_open(file.path, &error);
    struct trace *trace = trace_open(input, options, &error);
    bool done = trace && trace_read(trace, &view, &error) && trace_finish(trace, &error);
    trace_close(trace);
    close(file.descriptor);
    return done;
}

static void compare_block_sizes(struct text bytes, struct trace_options options, unsigned needs)
{
    struct digest whole = {0}, pieces = {0};
    options.block_size = bytes.length + 1;
    bool is_read = read_digest(bytes, &options, needs, &whole);
    options.block_size = 1 + bytes.length % 251;
    options.portable = true;
    require(read_digest(bytes, &options, needs, &pieces) == is_read);
    require(!is_read || whole.hash == pieces.hash);
}

// The budget is so small that short traces are pruned too.
static const struct profile_detail detail = {CONTENT_ASSEMBLY, true, .paths = PATHS_OF_ADDRESSES,
                                             ALL_STORED_GROUPINGS, .max_paths = 4};

static void make_profile(struct text bytes, const struct trace_options *options)
{
    struct error error;
    struct run run;
    struct digest digest = {0};
    if (!read_digest(bytes, options, 0, &digest) && digest.events > MAX_EVENTS)
        return;
    if (run_open_input(&run, input_open_memory("fuzz", bytes, &error), options,
                       &(struct run_options){0}, &error)) {
        profile_free(profile_of_run(&run, &detail, NULL, &error));
        run_finish(&run, &error);
    }
    run_close(&run);
}

// A format that follows a program's code has its own beside its samples.
static struct program *program_for(struct text format)
{
    static struct program *program;
    static char opened[128];
    char own[sizeof opened];
    snprintf(own, sizeof own, "tests/data/formats/programs/%.*s.elf", TEXT_ARGUMENTS(format));
    const char *path = access(own, F_OK) == 0 ? own : fuzz_elf_path();
    if (strcmp(path, opened) != 0) {
        program_free(program);
        program = fuzz_program_of(path);
        snprintf(opened, sizeof opened, "%s", path);
    }
    return program;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text bytes = {(const char *)data, size}, name;
    if (!take_parser_name(&bytes, &name))
        return FUZZ_REJECTED;
    struct trace_options options = {.block_size = size};
    for (const struct format *const *format = formats; *format; format++) {
        if (text_is(name, (*format)->name))
            options.format = *format;
    }
    if (!options.format && !text_is(name, "detect"))
        return FUZZ_REJECTED;

    char *settings[MAX_SETTINGS];
    options.settings.items = (const char *const *)settings;
    for (struct text line; options.settings.count < MAX_SETTINGS && text_take(&bytes, "option ") &&
                           text_take_line(&bytes, &line);)
        require((settings[options.settings.count++] = strndup(line.start, line.length)));

    // The length decides, so that a finding is a plain trace under its first line.
    options.program = size % 5 ? program_for(name) : NULL;
    if (size % 3 == 0)
        make_profile(bytes, &options);
    else
        compare_block_sizes(bytes, options,
                            size % 2 ? ~(unsigned)CONTENT_RANGES : CONTENT_STACK_POINTER);
    for (size_t i = 0; i < options.settings.count; i++)
        free(settings[i]);
    return 0;
}
