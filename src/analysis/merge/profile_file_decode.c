// Decodes the tables of a profile file, and checks every row number and flag in them.
#include "analysis/merge/profile_file.h"
#include "analysis/profile/rows.h"
#include "base/cursor.h"

#include <stdlib.h>

const char profile_file_no_memory[] = "out of memory";

// After the first fault, each read gives the least value allowed and no further row is decoded, so
// callers need not check each read.
struct decoder {
    struct saved_profile *saved;
    bool is_version_1;
    struct cursor cursor;
    const uint8_t *latest; // where the latest number began
    const char *fault;
    ARRAY(struct text) strings;
    ARRAY(const struct location *) locations;
    ARRAY(struct path_node *) nodes;
};

static void require(struct decoder *decoder, bool holds, const char *fault)
{
    if (!holds && !decoder->fault)
        decoder->fault = fault;
}

static void require_memory(struct decoder *decoder, bool has_memory)
{
    require(decoder, has_memory, profile_file_no_memory);
}

static uint64_t take_within(struct decoder *decoder, uint64_t least, uint64_t most)
{
    if (decoder->fault)
        return least;
    decoder->latest = decoder->cursor.at;
    uint64_t number = cursor_uleb(&decoder->cursor);
    require(decoder, !decoder->cursor.failed, "the file is damaged: a table ends too soon");
    require(decoder, number >= least && number <= most,
            "the file is damaged: a number is out of range");
    return decoder->fault ? least : number;
}

static uint64_t take(struct decoder *decoder)
{
    return take_within(decoder, 0, UINT64_MAX);
}

static uint32_t take_u32(struct decoder *decoder)
{
    return (uint32_t)take_within(decoder, 0, UINT32_MAX);
}

// A count of items. Each takes at least a byte, which bounds it by the bytes that are left.
static size_t take_count(struct decoder *decoder, size_t least)
{
    return take_within(decoder, least, cursor_left(&decoder->cursor));
}

// Later versions may set flags that mean nothing yet.
static uint64_t take_flags(struct decoder *decoder, uint64_t of_version_1)
{
    return take_within(decoder, 0, decoder->is_version_1 ? of_version_1 : UINT64_MAX);
}

static uint32_t take_row(struct decoder *decoder, size_t rows)
{
    return (uint32_t)take_within(decoder, 1, rows);
}

static uint32_t take_row_or_none(struct decoder *decoder, size_t rows)
{
    return (uint32_t)take_within(decoder, 0, rows);
}

// Its start is NULL if there is none.
static struct text take_text(struct decoder *decoder)
{
    uint32_t number = take_row_or_none(decoder, decoder->strings.count);
    return number ? decoder->strings.items[number - 1] : (struct text){0};
}

static const char *take_string(struct decoder *decoder)
{
    return take_text(decoder).start;
}

static const struct location *take_location(struct decoder *decoder)
{
    uint32_t number = take_row_or_none(decoder, decoder->locations.count);
    return number ? decoder->locations.items[number - 1] : NULL;
}

static void decode_string(struct decoder *decoder)
{
    size_t length = take_count(decoder, 0);
    const uint8_t *bytes = cursor_bytes(&decoder->cursor, length);
    require(decoder, bytes, "the file is damaged: a string ends too soon");
    if (!bytes)
        return;
    char *copy = arena_copy(&decoder->saved->provenance.storage, bytes, length);
    require_memory(decoder, copy && array_push(&decoder->strings, (struct text){copy, length}));
}

static void decode_summary(struct decoder *decoder)
{
    static const unsigned kinds[] = {[PROFILE_FILE_OF_INSTRUCTIONS] = CONTENT_INSTRUCTIONS,
                                     [PROFILE_FILE_OF_CALLS] = CONTENT_CALLS,
                                     [PROFILE_FILE_OF_SAMPLES] = CONTENT_SAMPLES};
    struct saved_profile *saved = decoder->saved;
    struct provenance *provenance = &saved->provenance;
    saved->content = kinds[take_within(decoder, 0, PROFILE_FILE_OF_SAMPLES)];
    uint64_t flags = take_flags(decoder, PROFILE_FILE_FLAGS_OF_VERSION_1);
    saved->content |= (flags & PROFILE_FILE_HAS_CYCLES ? CONTENT_CYCLES : 0) |
                      (flags & PROFILE_FILE_HAS_TIME ? CONTENT_TIME : 0) |
                      (flags & PROFILE_FILE_LACKS_CALLS ? CONTENT_LACKS_CALLS : 0);
    provenance->has_unknown_part = decoder->is_version_1 || (flags & PROFILE_FILE_HAS_UNKNOWN_PART);
    provenance->missing_clocks = (flags & PROFILE_FILE_LACKS_CYCLES ? CONTENT_CYCLES : 0) |
                                 (flags & PROFILE_FILE_LACKS_TIME ? CONTENT_TIME : 0);
    provenance->nests_traps = flags & PROFILE_FILE_NESTS_TRAPS;
    provenance->drops_tail_callers = flags & PROFILE_FILE_DROPS_TAIL_CALLERS;
    provenance->runs = take_within(decoder, 1, UINT64_MAX);
    provenance->name = take_string(decoder);
    provenance->formats = take_string(decoder);
    require(decoder, provenance->formats, "the file is damaged: it names no format");

    struct stack_counts *counts = &saved->counts;
    counts->frames = take(decoder);
    counts->traps = take(decoder);
    counts->inferred_traps = take(decoder);
    counts->unwinds = take(decoder);
    counts->switches = take(decoder);
    counts->guesses = take(decoder);
}

static void decode_image(struct decoder *decoder)
{
    struct image_record record = {0};
    struct image *image = &record.image;
    image->path = take_string(decoder);
    require(decoder, image->path, "the file is damaged: an image has no path");
    struct text id = take_text(decoder);
    image->build_id = record.build.id = id.start ? id : text_of("");
    record.build.checksum = take(decoder);
    uint64_t flags = take_flags(decoder, PROFILE_FILE_IMAGE_FLAGS_OF_VERSION_1);
    record.build.has_symbols = flags & PROFILE_FILE_IMAGE_HAS_SYMBOLS;
    image->has_lines = flags & PROFILE_FILE_IMAGE_HAS_LINES;
    image->position_independent = flags & PROFILE_FILE_IMAGE_IS_MOVABLE;
    image->placed = flags & PROFILE_FILE_IMAGE_IS_PLACED;
    image->bias = take_within(decoder, 0, image->placed ? UINT64_MAX : 0);
    image->code_start = take(decoder);
    image->code_end = take(decoder);
    image->was_found = flags & PROFILE_FILE_IMAGE_WAS_FOUND;
    if (!decoder->is_version_1) {
        image->code_offset = take(decoder);
        image->overlay = take_string(decoder);
    }
    require(decoder, decoder->saved->provenance.images.count < PROFILE_FILE_MAX_IMAGES,
            "the profile has more than the limit of 4096 images");
    require_memory(decoder, array_push(&decoder->saved->provenance.images, record));
}

static void decode_location(struct decoder *decoder)
{
    struct arena *storage = &decoder->saved->provenance.storage;
    struct location location = {.depth = take_count(decoder, 1)};
    struct frame *frames = arena_allocate(storage, location.depth * sizeof *frames);
    for (size_t i = 0; frames && !decoder->fault && i < location.depth; i++) {
        frames[i].function = take_string(decoder);
        frames[i].path = take_string(decoder);
        frames[i].line = take_u32(decoder);
        if (!decoder->is_version_1) {
            frames[i].declared_path = take_string(decoder);
            frames[i].declared_line = take_u32(decoder);
        }
    }
    location.frames = frames;
    location.entry = take(decoder);
    location.declared_path = take_string(decoder);
    location.declared_line = take_u32(decoder);
    const struct location *kept = arena_copy(storage, &location, sizeof location);
    require_memory(decoder, frames && kept && array_push(&decoder->locations, kept));
}

static void decode_function(struct decoder *decoder)
{
    struct saved_profile *saved = decoder->saved;
    struct saved_function row = {.kind = (uint8_t)take_within(decoder, 0, FUNCTION_OUTSIDE)};
    row.is_stub = take_within(decoder, 0, 1);
    row.image = take_row_or_none(decoder, saved->provenance.images.count);
    row.start = take(decoder);
    row.size = take(decoder);
    row.name = take_string(decoder);
    require(decoder, (row.kind == FUNCTION_NAMED) == (row.name != NULL),
            "the file is damaged: a function's name does not suit its kind");
    row.head = take_location(decoder);
    row.folded = decoder->is_version_1 ? NULL : take_string(decoder);
    require_memory(decoder, array_push(&saved->functions, row));
}

static void decode_site(struct decoder *decoder)
{
    struct saved_profile *saved = decoder->saved;
    struct saved_site row = {.function = take_row(decoder, saved->functions.count)};
    if (decoder->fault)
        return;
    const struct saved_function *function = &saved->functions.items[row.function - 1];
    row.pc = function->start + take(decoder);
    row.lacks_pc = take_within(decoder, 0, saved_is_named_sample(function));
    row.assembly = take_string(decoder);
    row.location = take_location(decoder);
    require(decoder, row.location || !saved_is_named_sample(function),
            "the file is damaged: a named sample has no location");
    require_memory(decoder, array_push(&saved->sites, row));
}

static void decode_leaf(struct decoder *decoder, struct path_node *node)
{
    struct saved_profile *saved = decoder->saved;
    uint32_t site = (uint32_t)take_within(decoder, decoder->is_version_1, saved->sites.count);
    require(decoder, node->key.function || !site, "the file is damaged: a pruned node has code");
    struct path_leaf *leaf = path_add_leaf(&saved->data.paths, node, site, 1);
    require_memory(decoder, leaf);
    if (!leaf)
        return;
    leaf->cost.instructions = take(decoder);
    leaf->cost.cycles = take(decoder);
    leaf->cost.time = take(decoder);
    leaf->taken = take_within(decoder, 0, leaf->cost.instructions);
}

static void decode_node(struct decoder *decoder)
{
    struct saved_profile *saved = decoder->saved;
    uint32_t above = take_row_or_none(decoder, decoder->nodes.count);
    struct path_node *parent = above ? decoder->nodes.items[above - 1] : NULL;
    require(decoder, !parent || parent->key.function,
            "the file is damaged: a pruned node has a child");
    struct path_key key = {.call_site = take_row_or_none(decoder, saved->sites.count)};
    key.function =
        (uint32_t)take_within(decoder, decoder->is_version_1 || !parent, saved->functions.count);
    key.kind = (uint32_t)take_within(decoder, 0, FRAME_TRAP);
    if (decoder->fault)
        return;
    struct path_node *node = path_child(&saved->data.paths, parent, key);
    require_memory(decoder, node && array_push(&decoder->nodes, node));
    if (decoder->fault)
        return;
    node->calls += take(decoder);
    for (size_t left = take_count(decoder, 0); left > 0 && !decoder->fault; left--)
        decode_leaf(decoder, node);
}

static uint32_t take_key_part(struct decoder *decoder, enum key_part kind)
{
    const struct saved_profile *saved = decoder->saved;
    switch (kind) {
    case KEY_UNUSED:
        return 0;
    case KEY_NUMBER:
        return take_u32(decoder);
    case KEY_FUNCTION:
    case KEY_OPTIONAL_FUNCTION:
        return (uint32_t)take_within(decoder, kind == KEY_FUNCTION, saved->functions.count);
    case KEY_SITE:
    case KEY_OPTIONAL_SITE:
        return (uint32_t)take_within(decoder, kind == KEY_SITE, saved->sites.count);
    default:
        return take_row_or_none(decoder, saved->data.names.list.count);
    }
}

static struct tally_key take_key(struct decoder *decoder, enum profile_table table)
{
    struct tally_key key;
    for (size_t i = 0; i < TALLY_KEY_SIZE; i++)
        key.parts[i] = take_key_part(decoder, profile_table_keys[table][i]);
    return key;
}

static void add_tally(struct decoder *decoder, enum profile_table table, const struct tally *tally)
{
    bool is_known =
        table != TABLE_OF_PRUNED_TOTALS || tally->key.parts[ORIGIN_GROUPING] < STORED_GROUPINGS;
    if (is_known && !decoder->fault)
        require_memory(decoder, tallies_add(&decoder->saved->data.tables[table], tally));
}

static void decode_interruption(struct decoder *decoder)
{
    struct tally tally = {take_key(decoder, TABLE_OF_INTERRUPTIONS)};
    tally.count = take(decoder);
    add_tally(decoder, TABLE_OF_INTERRUPTIONS, &tally);
}

static void decode_tallies(struct decoder *decoder, enum profile_table table)
{
    uint64_t columns = take(decoder);
    for (size_t left = take_count(decoder, 0); left > 0 && !decoder->fault; left--) {
        struct tally_key key = take_key(decoder, table);
        uint64_t figures[PROFILE_FILE_FIGURES] = {0};
        for (uint64_t i = 0; i < columns && !decoder->fault; i++) {
            uint64_t figure = take(decoder);
            if (i < PROFILE_FILE_FIGURES)
                figures[i] = figure;
        }
        struct cost cost = {figures[0], figures[1], figures[2]};
        add_tally(decoder, table, &(struct tally){key, cost, figures[3], figures[4]});
    }
}

static void decode_making(struct decoder *decoder)
{
    struct provenance *provenance = &decoder->saved->provenance;
    provenance->region = take_string(decoder);
    provenance->stack_hints = take_string(decoder);
    provenance->cut_runs = take(decoder);
    provenance->missing_files = take(decoder);
    provenance->gaps = take(decoder);
    decoder->saved->counts.sleeps = take(decoder);
}

static void decode_name(struct decoder *decoder)
{
    struct names *names = &decoder->saved->data.names;
    const char *name = take_string(decoder);
    size_t known = names->list.count, number = 0;
    require_memory(decoder, !name || names_add(names, text_of(name), &number));
    require(decoder, name && number == known, "the file is damaged: a task has no name of its own");
}

static void decode_table(struct decoder *decoder, void (*decode_row)(struct decoder *decoder))
{
    for (size_t left = take_count(decoder, 0); left > 0 && !decoder->fault; left--)
        decode_row(decoder);
}

// A section may have more than this version knows, or be unknown altogether.
static void decode_section(struct decoder *decoder)
{
    uint64_t section = take(decoder);
    size_t size = take_count(decoder, 0);
    struct cursor contents = cursor_part(&decoder->cursor, size), rest = decoder->cursor;
    require(decoder, !rest.failed, "the file is damaged: a section ends too soon");
    if (decoder->fault)
        return;
    decoder->cursor = contents;
    if (section == PROFILE_FILE_SECTION_MAKING)
        decode_making(decoder);
    else if (section == PROFILE_FILE_SECTION_NAMES)
        decode_table(decoder, decode_name);
    else if (section - PROFILE_FILE_FIRST_TABLE < PROFILE_TABLE_COUNT)
        decode_tallies(decoder, section - PROFILE_FILE_FIRST_TABLE);
    decoder->cursor = rest;
}

// Version 1 has the whole tree, and so needed no other table.
static void decode_end_of_version_1(struct decoder *decoder)
{
    struct saved_profile *saved = decoder->saved;
    decode_table(decoder, decode_interruption);
    require(decoder, cursor_left(&decoder->cursor) == 0,
            "the file is damaged: there is more after the last table");
    if (!decoder->fault)
        require_memory(decoder, profile_data_derive_tables(&saved->data, saved->functions.count));
}

const char *profile_file_decode(struct saved_profile *saved, uint64_t version, struct text bytes,
                                size_t *offset)
{
    struct decoder decoder = {saved, version == 1, cursor_over(bytes.start, bytes.length, false)};
    const uint8_t *start = decoder.cursor.at;
    decode_table(&decoder, decode_string);
    decode_summary(&decoder);
    decode_table(&decoder, decode_image);
    decode_table(&decoder, decode_location);
    decode_table(&decoder, decode_function);
    decode_table(&decoder, decode_site);
    decode_table(&decoder, decode_node);
    if (decoder.is_version_1)
        decode_end_of_version_1(&decoder);
    while (!decoder.fault && cursor_left(&decoder.cursor) > 0)
        decode_section(&decoder);
    *offset = (size_t)(decoder.latest - start);
    free(decoder.strings.items);
    free(decoder.locations.items);
    free(decoder.nodes.items);
    return decoder.fault;
}
