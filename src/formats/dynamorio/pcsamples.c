// What `drrun -prof_pcs` writes on Linux: pcsamples.*.html, which is plain text.
//
//     pc=0x0000000046477022	#=30	in trace @0x0000000000401187 w/ offs 0x000000000000001a
//     pc=0x00007f13ed27db96	#=1	in DynamoRIO dispatch
#include "trace/format.h"

struct sample {
    uint64_t pc, count;
    struct text place; // in the runtime; empty for the application's own code
};

// The PC is in the code cache. The tag is the address that the code was translated from.
static bool read_tag(struct text where, uint64_t *tag)
{
    uint64_t id;
    text_take_blanks(&where);
    if (text_take(&where, "#")) {
        text_take_blanks(&where);
        text_take_decimal(&where, &id);
        text_take_blanks(&where);
    }
    return text_take(&where, "@") && text_take_prefixed_hex(&where, tag) &&
           text_take_blanks(&where);
}

// Some places are followed by a disassembly, and in old versions by a symbol.
static struct text place_in(struct text where)
{
    static const char *const endings[] = {" |", " = "};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        const char *ending = text_find(where, endings[i]);
        if (ending)
            where = text_between(where.start, ending);
    }
    return text_trim(where);
}

static bool read_sample(struct text line, struct sample *sample)
{
    *sample = (struct sample){0};
    line = text_trim(line);
    if (!text_take(&line, "pc=") || !text_take_prefixed_hex(&line, &sample->pc) ||
        !text_take_blanks(&line) || !text_take(&line, "#=") ||
        !text_take_decimal(&line, &sample->count) || !text_take_blanks(&line) ||
        !text_take(&line, "in "))
        return false;
    if (text_take(&line, "trace") || text_take(&line, "fragment"))
        return read_tag(line, &sample->pc);
    if (text_starts_with(line, "the app"))
        return true;
    sample->place = place_in(line);
    return text_starts_with(line, "DynamoRIO ") || text_starts_with(line, "uncategorized");
}

// For a last line without an end: a name that has lost letters would count as a new place.
static bool has_whole_place(const struct sample *sample)
{
    static const char *const places[] = {
        "interpreter",    "dispatch",    "monitor",        "syscall handler",
        "signal handler", "trampoline",  "context switch", "indirect_branch_lookup",
        "clean call",     "<SOMEWHERE>",
    };
    struct text place = sample->place;
    bool is_whole = place.length == 0;
    if (text_take(&place, "DynamoRIO ")) {
        for (size_t i = 0; i < COUNT_OF(places); i++)
            is_whole |= text_is(place, places[i]);
    }
    return is_whole;
}

static bool is_in_an_image(struct program *program, uint64_t pc, struct batch *batch)
{
    struct location location = {0};
    struct error error;
    if (program && !program_locate(program, pc, &location, &error))
        batch->out_of_memory = true;
    return location.image && (location.image->placed || !location.image->position_independent);
}

static void add_sample(const struct reader *reader, struct batch *batch,
                       const struct sample *sample)
{
    struct event event = {.kind = EVENT_SAMPLE, .flags = HAS_PC | HAS_VALUE, .pc = sample->pc};
    event.value = sample->count;
    // With the runtime's own ELF file, its functions say more than its places.
    if (sample->place.length > 0 && !is_in_an_image(reader->program, sample->pc, batch))
        event_set_text(&event, sample->place);
    batch_add(batch, event);
}

static bool is_heading(struct text line)
{
    line = text_trim(line);
    return text_starts_with(line, "DynamoRIO library: ") ||
           text_starts_with(line, "client library: ") ||
           text_starts_with(line, "ITIMER distribution") || text_find(line, "% of time in ") ||
           text_is(line, "PC PROFILING RESULTS") || text_starts_with(line, "in app = ");
}

static void parse_pcsamples(const struct reader *reader, struct batch *batch)
{
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct text line = line_index_get(&batch->lines, i);
        struct sample sample;
        if (read_sample(line, &sample) &&
            (!batch_line_is_cut(batch, line) || has_whole_place(&sample))) {
            batch_add_text(batch, line);
            add_sample(reader, batch, &sample);
        } else if (is_heading(line)) {
            batch_add_text(batch, line);
        } else {
            batch_add_unparsed(batch, line);
        }
    }
}

static size_t detect_pcsamples(const struct line_index *head)
{
    size_t count = 0;
    for (size_t i = 0; i < head->ends.count; i++) {
        struct sample sample;
        count += read_sample(line_index_get(head, i), &sample);
    }
    return count;
}

const struct format dr_pcsamples_format = {
    .name = "pcsamples",
    .summary = "DynamoRIO's -prof_pcs on Linux",
    .supplies = CONTENT_SAMPLES | CONTENT_TEXT,
    .detect = detect_pcsamples,
    .parse = parse_pcsamples,
};
