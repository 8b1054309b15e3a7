// What `drrun -prof_pcs` writes on Windows: a header, then a block for each region of code.
//
//     Dumping dynamorio.dll profile
//     82238 hits out of 154045, 53.39%
//     Profile Dump
//     Range 0x73000000-0x730fffff
//     Step 0x00000004 (0-262143)
//     0x73001038         49
//     Finished Profile Dump
//
// Each bucket becomes a sample named after its region. The last region, "global", counts every
// sample again; it gives only what no other region holds. A line means nothing without its block,
// and the files are small, so parsing only tells which lines are known.
#include "base/names.h"
#include "trace/format.h"

#include <stdlib.h>

// The addresses that the debugger is asked about are those of the DLL as it was linked.
#define RELEASE_BASE UINT64_C(0x71000000)
#define DEBUG_BASE UINT64_C(0x15000000)
// Of 32-bit Windows, and the size of a global bucket there.
#define KERNEL_START UINT64_C(0x80000000)
#define QUARTER_OF_MEMORY UINT64_C(0x40000000)

struct dump {
    struct names regions;
    bool is_debug_build;
    bool has_region_beyond_2gb; // the system runs with /3GB, or has 64 bits
    uint64_t region_hits;       // so far

    // The block being read.
    struct text region; // empty between blocks
    uint32_t thread;
    uint64_t start, step;
    uint64_t global_hits, kernel_hits;
};

static bool read_block_heading(struct text line, struct text *region, uint32_t *thread)
{
    const char *end = text_take(&line, "Dumping ") ? text_find(line, " profile") : NULL;
    if (!end)
        return false;
    *region = text_between(line.start, end);
    struct text rest = text_between(end, text_end(line));
    uint64_t id = 0;
    bool is_whole = true;
    if (text_take(&rest, " profile (thread ") || text_take(&rest, " profile (Thread "))
        is_whole = text_take_decimal(&rest, &id) && text_starts_with(rest, ")");
    *thread = (uint32_t)id;
    return is_whole;
}

// "Range 0x73000000-0x730fffff" or "Step 0x00000004 (0-262143)": the first number.
static bool read_setting(struct text line, const char *opening, const char *sequel, uint64_t *value)
{
    return text_take(&line, opening) && text_take_prefixed_hex(&line, value) &&
           text_starts_with(text_trim(line), sequel);
}

static bool read_bucket(struct text line, uint64_t *address, uint64_t *hits)
{
    return text_take_prefixed_hex(&line, address) && text_take_blanks(&line) &&
           text_take_decimal(&line, hits) && line.length == 0;
}

static bool is_remark(struct text line)
{
    static const char *const openings[] = {
        "version ",
        "Running:",
        "App cmdline:",
        "DynamoRIO built ",
        "DYNAMORIO_OPTIONS:",
        "Interval ",
        "Profile for thread ",
        "Profile Dump",
        "Finished Profile Dump",
    };
    for (size_t i = 0; i < COUNT_OF(openings); i++) {
        if (text_starts_with(line, openings[i]))
            return true;
    }
    uint64_t number;
    return read_setting(line, "Range ", "-", &number) ||
           read_setting(line, "Step ", "(", &number) ||
           (text_take_decimal(&line, &number) && text_starts_with(line, " hits"));
}

static struct event *add_sample(struct batch *batch, struct text name, uint64_t hits)
{
    struct event event = {.kind = EVENT_SAMPLE, .flags = HAS_VALUE, .value = hits};
    event_set_text(&event, name);
    return batch_add(batch, event);
}

static void add_bucket(struct dump *dump, struct batch *batch, uint64_t address, uint64_t hits)
{
    if (text_is(dump->region, "global")) {
        uint64_t kernel_start =
            KERNEL_START + (dump->has_region_beyond_2gb ? QUARTER_OF_MEMORY : 0);
        dump->global_hits += hits;
        if (dump->step == QUARTER_OF_MEMORY && address >= kernel_start && address <= UINT32_MAX)
            dump->kernel_hits += hits;
        return;
    }
    dump->region_hits += hits;
    dump->has_region_beyond_2gb |= dump->start >= KERNEL_START;
    struct event *sample = add_sample(batch, dump->region, hits);
    sample->hart = dump->thread;
    if (text_is(dump->region, "dynamorio.dll") && dump->start > 0 && dump->step > 0 &&
        dump->step < QUARTER_OF_MEMORY) {
        sample->flags |= HAS_PC;
        sample->pc = address - dump->start + (dump->is_debug_build ? DEBUG_BASE : RELEASE_BASE);
    }
}

static void end_block(struct dump *dump, struct batch *batch)
{
    if (dump->kernel_hits > 0)
        add_sample(batch, text_of("os kernel"), dump->kernel_hits);
    uint64_t explained = dump->region_hits + dump->kernel_hits;
    if (dump->global_hits > explained)
        add_sample(batch, text_of("unexplained"), dump->global_hits - explained);
    if (dump->global_hits > 0)
        dump->region_hits = 0; // for the next dump, where several were joined
    dump->global_hits = dump->kernel_hits = 0;
    dump->region.length = 0;
}

static bool is_debug_build(struct text defines)
{
    for (struct text word; text_take_word(&defines, &word);) {
        if (text_is(word, "-DDEBUG"))
            return true;
    }
    return false;
}

static bool is_known(struct text line)
{
    return read_bucket(line, &(uint64_t){0}, &(uint64_t){0}) ||
           read_block_heading(line, &(struct text){0}, &(uint32_t){0}) || is_remark(line);
}

static void parse_profile(const struct reader *reader, struct batch *batch)
{
    (void)reader;
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct text line = line_index_get(&batch->lines, i);
        if (is_known(text_trim(line)))
            batch_add_text(batch, line);
        else
            batch_add_unparsed(batch, line);
    }
}

static void follow_line(struct dump *dump, struct batch *batch, struct text line)
{
    struct text region;
    uint64_t address, hits;
    size_t number;
    if (read_bucket(line, &address, &hits)) {
        add_bucket(dump, batch, address, hits);
    } else if (read_block_heading(line, &region, &dump->thread)) {
        dump->start = dump->step = 0; // in case their lines are damaged
        if (names_add(&dump->regions, region, &number))
            dump->region = dump->regions.list.items[number];
        else
            batch->out_of_memory = true;
    } else if (text_take(&line, "DynamoRIO built with:")) {
        dump->is_debug_build = is_debug_build(line);
    } else if (text_take(&line, "Range ")) {
        text_take_prefixed_hex(&line, &dump->start);
    } else if (text_take(&line, "Step ")) {
        text_take_prefixed_hex(&line, &dump->step);
    } else if (text_starts_with(line, "Finished")) {
        end_block(dump, batch);
    }
}

static bool resolve_profile(struct reader *reader, struct batch *batch, struct error *error)
{
    (void)error;
    struct dump *dump = reader->state;
    struct events lines = batch_take_events(batch);
    for (size_t i = 0; i < lines.count; i++) {
        const struct event *event = &lines.items[i];
        struct text line = text_trim(event_text(event));
        if (event->flags & IS_UNPARSED) {
            batch_add(batch, *event);
        } else if (dump->region.length == 0 && read_bucket(line, &(uint64_t){0}, &(uint64_t){0})) {
            batch_add_unparsed(batch, event_text(event));
        } else {
            batch_add(batch, *event);
            follow_line(dump, batch, line);
        }
    }
    return true;
}

static size_t detect_profile(const struct line_index *head)
{
    size_t count = 0;
    bool has_block = false;
    for (size_t i = 0; i < head->ends.count; i++) {
        struct text line = text_trim(line_index_get(head, i));
        uint64_t address, hits;
        has_block |= text_is(line, "Profile Dump");
        count += has_block && (is_remark(line) || read_bucket(line, &address, &hits));
    }
    return count;
}

static bool open_profile(struct reader *reader, const struct line_index *head, struct error *error)
{
    (void)head;
    reader->state = calloc(1, sizeof(struct dump));
    return reader->state || error_no_memory(error);
}

static void close_profile(struct reader *reader)
{
    struct dump *dump = reader->state;
    if (dump)
        names_free(&dump->regions);
    free(dump);
}

const struct format dr_profile_format = {
    .name = "dr-profile",
    .summary = "DynamoRIO's -prof_pcs on Windows",
    .supplies = CONTENT_SAMPLES | CONTENT_TEXT,
    .detect = detect_profile,
    .open = open_profile,
    .close = close_profile,
    .parse = parse_profile,
    .resolve = resolve_profile,
};
