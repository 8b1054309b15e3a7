#include "analysis/merge/profile_file_encode.h"

#include "analysis/merge/profile_file.h"
#include "base/protobuf.h"

#include <stdlib.h>

// Strings and locations are numbered as they are met, and stored before the rows that use them.
struct encoder {
    struct names strings, locations;
    struct map string_numbers; // by address, which saves reading long names again
    struct buffer summary, location, rows;
    uint32_t *node_numbers; // by index
    uint32_t node_count;
};

// Writes the number, from 1, that `contents` has in the table, adding it if it is new.
static void add_number_of(struct buffer *buffer, struct names *table, struct text contents)
{
    size_t index = 0;
    buffer->failed |= !names_add(table, contents, &index);
    protobuf_varint(buffer, index + 1);
}

static void add_string(struct encoder *encoder, struct buffer *buffer, const char *string)
{
    uint64_t number = string ? map_get(&encoder->string_numbers, (uintptr_t)string) : 0;
    size_t index = 0;
    if (string && !number) {
        buffer->failed |= !names_add(&encoder->strings, text_of(string), &index) ||
                          !map_put(&encoder->string_numbers, (uintptr_t)string, index + 1);
        number = index + 1;
    }
    protobuf_varint(buffer, number);
}

static void add_numbers(struct buffer *buffer, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        protobuf_varint(buffer, numbers[i]);
}

static void add_location(struct encoder *encoder, const struct location *location)
{
    if (!location) {
        protobuf_varint(&encoder->rows, 0);
        return;
    }
    struct buffer *row = &encoder->location;
    row->length = 0;
    protobuf_varint(row, location->depth);
    for (size_t i = 0; i < location->depth; i++) {
        add_string(encoder, row, location->frames[i].function);
        add_string(encoder, row, location->frames[i].path);
        protobuf_varint(row, location->frames[i].line);
        add_string(encoder, row, location->frames[i].declared_path);
        protobuf_varint(row, location->frames[i].declared_line);
    }
    protobuf_varint(row, location->entry);
    add_string(encoder, row, location->declared_path);
    protobuf_varint(row, location->declared_line);
    add_number_of(&encoder->rows, &encoder->locations, buffer_text(row));
}

static void add_summary(struct encoder *encoder, const struct profile *profile)
{
    struct buffer *buffer = &encoder->summary;
    const struct provenance *provenance = &profile->provenance;
    unsigned content = profile->content, missing = provenance->missing_clocks;
    protobuf_varint(buffer, content & CONTENT_INSTRUCTIONS ? PROFILE_FILE_OF_INSTRUCTIONS
                            : content & CONTENT_CALLS      ? PROFILE_FILE_OF_CALLS
                                                           : PROFILE_FILE_OF_SAMPLES);
    protobuf_varint(buffer,
                    (content & CONTENT_CYCLES ? PROFILE_FILE_HAS_CYCLES : 0) |
                        (content & CONTENT_TIME ? PROFILE_FILE_HAS_TIME : 0) |
                        (missing & CONTENT_CYCLES ? PROFILE_FILE_LACKS_CYCLES : 0) |
                        (missing & CONTENT_TIME ? PROFILE_FILE_LACKS_TIME : 0) |
                        (content & CONTENT_LACKS_CALLS ? PROFILE_FILE_LACKS_CALLS : 0) |
                        (provenance->has_unknown_part ? PROFILE_FILE_HAS_UNKNOWN_PART : 0) |
                        (provenance->nests_traps ? PROFILE_FILE_NESTS_TRAPS : 0) |
                        (provenance->drops_tail_callers ? PROFILE_FILE_DROPS_TAIL_CALLERS : 0));
    protobuf_varint(buffer, provenance->runs);
    add_string(encoder, buffer, provenance->name);
    add_string(encoder, buffer, provenance->formats);
    const struct stack_counts *counts = &profile->counts;
    uint64_t numbers[] = {counts->frames,  counts->traps,    counts->inferred_traps,
                          counts->unwinds, counts->switches, counts->guesses};
    add_numbers(buffer, numbers, COUNT_OF(numbers));
}

static void add_images(struct encoder *encoder, const struct provenance *provenance)
{
    struct buffer *buffer = &encoder->summary;
    protobuf_varint(buffer, provenance->images.count);
    for (size_t i = 0; i < provenance->images.count; i++) {
        const struct image *image = &provenance->images.items[i].image;
        const struct build *build = &provenance->images.items[i].build;
        add_string(encoder, buffer, image->path);
        if (build->id.length > 0)
            add_number_of(buffer, &encoder->strings, build->id);
        else
            protobuf_varint(buffer, 0);
        uint64_t flags = (build->has_symbols ? PROFILE_FILE_IMAGE_HAS_SYMBOLS : 0) |
                         (image->has_lines ? PROFILE_FILE_IMAGE_HAS_LINES : 0) |
                         (image->position_independent ? PROFILE_FILE_IMAGE_IS_MOVABLE : 0) |
                         (image->placed ? PROFILE_FILE_IMAGE_IS_PLACED : 0) |
                         (image->was_found ? PROFILE_FILE_IMAGE_WAS_FOUND : 0);
        uint64_t numbers[] = {
            build->checksum,   flags,           image->placed ? image->bias - image->shift : 0,
            image->code_start, image->code_end, image->code_offset};
        add_numbers(buffer, numbers, COUNT_OF(numbers));
        add_string(encoder, buffer, image->overlay);
    }
}

static void add_code(struct encoder *encoder, const struct saved_profile *saved)
{
    struct buffer *rows = &encoder->rows;
    protobuf_varint(rows, saved->functions.count);
    for (size_t i = 0; i < saved->functions.count; i++) {
        const struct saved_function *row = &saved->functions.items[i];
        uint64_t numbers[] = {row->kind, row->is_stub, row->image, row->start, row->size};
        add_numbers(rows, numbers, COUNT_OF(numbers));
        add_string(encoder, rows, row->name);
        add_location(encoder, row->head);
        add_string(encoder, rows, row->folded);
    }
    protobuf_varint(rows, saved->sites.count);
    for (size_t i = 0; i < saved->sites.count; i++) {
        const struct saved_site *row = &saved->sites.items[i];
        uint64_t numbers[] = {row->function,
                              row->pc - saved->functions.items[row->function - 1].start,
                              row->lacks_pc};
        add_numbers(rows, numbers, COUNT_OF(numbers));
        add_string(encoder, rows, row->assembly);
        add_location(encoder, row->location);
    }
}

static bool number_node(void *context, struct path_node *node)
{
    struct encoder *encoder = context;
    encoder->node_numbers[node->index] = ++encoder->node_count;
    return true;
}

static bool add_node(void *context, struct path_node *node)
{
    struct encoder *encoder = context;
    uint64_t leaves = 0;
    for (const struct path_leaf *leaf = node->leaves; leaf; leaf = leaf->next)
        leaves++;
    uint64_t numbers[] = {node->parent ? encoder->node_numbers[node->parent->index] : 0,
                          node->key.call_site,
                          node->key.function,
                          node->key.kind,
                          node->calls,
                          leaves};
    add_numbers(&encoder->rows, numbers, COUNT_OF(numbers));
    for (const struct path_leaf *leaf = node->leaves; leaf; leaf = leaf->next) {
        uint64_t figures[] = {leaf->site, leaf->cost.instructions, leaf->cost.cycles,
                              leaf->cost.time, leaf->taken};
        add_numbers(&encoder->rows, figures, COUNT_OF(figures));
    }
    return true;
}

static void add_tree(struct encoder *encoder, const struct path_tree *tree)
{
    if (!(encoder->node_numbers = calloc(tree->index_limit + 1, sizeof(uint32_t)))) {
        encoder->rows.failed = true;
        return;
    }
    path_tree_walk(tree, (struct path_visitor){encoder, number_node});
    protobuf_varint(&encoder->rows, encoder->node_count);
    path_tree_walk(tree, (struct path_visitor){encoder, add_node});
}

// The result is for protobuf_close, which puts in the length.
static size_t open_section(struct buffer *rows, unsigned section)
{
    protobuf_varint(rows, section);
    buffer_add_char(rows, 0);
    return rows->length;
}

static void add_tallies(struct buffer *rows, enum profile_table table,
                        const struct tallies *tallies)
{
    size_t section = open_section(rows, PROFILE_FILE_FIRST_TABLE + table);
    protobuf_varint(rows, PROFILE_FILE_FIGURES);
    protobuf_varint(rows, tallies->count);
    for (size_t i = 0; i < tallies->count; i++) {
        const struct tally *tally = &tallies->items[i];
        for (size_t part = 0; part < TALLY_KEY_SIZE && profile_table_keys[table][part]; part++)
            protobuf_varint(rows, tally->key.parts[part]);
        uint64_t figures[PROFILE_FILE_FIGURES] = {tally->cost.instructions, tally->cost.cycles,
                                                  tally->cost.time, tally->count,
                                                  tally->nested_calls};
        add_numbers(rows, figures, COUNT_OF(figures));
    }
    protobuf_close(rows, section);
}

static void add_sections(struct encoder *encoder, const struct profile *profile)
{
    struct buffer *rows = &encoder->rows;
    const struct provenance *provenance = &profile->provenance;
    size_t section = open_section(rows, PROFILE_FILE_SECTION_MAKING);
    add_string(encoder, rows, provenance->region);
    add_string(encoder, rows, provenance->stack_hints);
    uint64_t numbers[] = {provenance->cut_runs, provenance->missing_files, provenance->gaps,
                          profile->counts.sleeps};
    add_numbers(rows, numbers, COUNT_OF(numbers));
    protobuf_close(rows, section);

    section = open_section(rows, PROFILE_FILE_SECTION_NAMES);
    protobuf_varint(rows, profile->data.names.list.count);
    for (size_t i = 0; i < profile->data.names.list.count; i++)
        add_string(encoder, rows, profile->data.names.list.items[i].start);
    protobuf_close(rows, section);

    for (enum profile_table table = 0; table < PROFILE_TABLE_COUNT; table++) {
        if (profile_table(profile, table)->count > 0)
            add_tallies(rows, table, profile_table(profile, table));
    }
}

static void assemble(struct buffer *buffer, const struct encoder *encoder)
{
    protobuf_varint(buffer, encoder->strings.list.count);
    for (size_t i = 0; i < encoder->strings.list.count; i++) {
        protobuf_varint(buffer, encoder->strings.list.items[i].length);
        buffer_add_text(buffer, encoder->strings.list.items[i]);
    }
    buffer_add_text(buffer, buffer_text(&encoder->summary));
    protobuf_varint(buffer, encoder->locations.list.count);
    for (size_t i = 0; i < encoder->locations.list.count; i++)
        buffer_add_text(buffer, encoder->locations.list.items[i]);
    buffer_add_text(buffer, buffer_text(&encoder->rows));
    buffer->failed |= encoder->summary.failed || encoder->location.failed || encoder->rows.failed;
}

bool profile_file_add_head(struct buffer *buffer, const struct profile *profile,
                           struct error *error)
{
    struct saved_profile saved = {0};
    struct encoder encoder = {0};
    bool done = profile_save_code(&saved, profile, true, error);
    if (done) {
        add_summary(&encoder, profile);
        add_images(&encoder, &profile->provenance);
        add_code(&encoder, &saved);
        add_tree(&encoder, &profile->data.paths);
        add_sections(&encoder, profile);
        protobuf_string(buffer, PROFILE_FILE_FIELD_SIGNATURE, PROFILE_FILE_SIGNATURE);
        protobuf_number(buffer, PROFILE_FILE_FIELD_VERSION, PROFILE_FILE_VERSION);
        size_t start = protobuf_open(buffer, PROFILE_FILE_FIELD_TABLES);
        assemble(buffer, &encoder);
        done = buffer->length - start <= PROFILE_FILE_MAX_SIZE ||
               error_set(error, "the profile is larger than the limit of 1 GB for pprof files");
        protobuf_close(buffer, start);
    }
    saved_profile_free(&saved);
    names_free(&encoder.strings);
    names_free(&encoder.locations);
    map_free(&encoder.string_numbers);
    free(encoder.node_numbers);
    buffer_free(&encoder.summary);
    buffer_free(&encoder.location);
    buffer_free(&encoder.rows);
    return done;
}

void profile_file_add_tail(struct buffer *buffer, uint32_t checksum)
{
    uint32_t stored = htole32(checksum);
    protobuf_varint(buffer, PROFILE_FILE_CHECKSUM_TAG);
    buffer_add_bytes(buffer, &stored, sizeof stored);
}
