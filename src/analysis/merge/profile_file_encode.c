#include "analysis/merge/profile_file_encode.h"

#include "analysis/merge/profile_file.h"
#include "base/protobuf.h"

// Strings and locations are numbered as they are met, and stored before the rows that use them.
struct encoder {
    struct names strings, locations;
    struct buffer summary, location, rows;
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
    if (string)
        add_number_of(buffer, &encoder->strings, text_of(string));
    else
        protobuf_varint(buffer, 0);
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
                         (image->placed ? PROFILE_FILE_IMAGE_IS_PLACED : 0);
        uint64_t numbers[] = {build->checksum, flags, image->bias, image->code_start,
                              image->code_end};
        add_numbers(buffer, numbers, COUNT_OF(numbers));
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

// profile_save lists the leaves in the order of their nodes.
static void add_tree(struct buffer *rows, const struct saved_profile *saved)
{
    protobuf_varint(rows, saved->nodes.count);
    for (size_t i = 0, next = 0; i < saved->nodes.count; i++) {
        const struct saved_node *node = &saved->nodes.items[i];
        size_t end = next;
        while (end < saved->leaves.count && saved->leaves.items[end].node == i + 1)
            end++;
        uint64_t numbers[] = {node->parent, node->call_site, node->function,
                              node->kind,   node->calls,     end - next};
        add_numbers(rows, numbers, COUNT_OF(numbers));
        for (; next < end; next++) {
            const struct saved_leaf *leaf = &saved->leaves.items[next];
            uint64_t figures[] = {leaf->site, leaf->cost.instructions, leaf->cost.cycles,
                                  leaf->cost.time, leaf->taken};
            add_numbers(rows, figures, COUNT_OF(figures));
        }
    }
    protobuf_varint(rows, saved->interruptions.count);
    for (size_t i = 0; i < saved->interruptions.count; i++) {
        const struct saved_interruption *row = &saved->interruptions.items[i];
        uint64_t numbers[] = {row->function, row->handler, row->count};
        add_numbers(rows, numbers, COUNT_OF(numbers));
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
    bool done = profile_save(&saved, profile, true, error);
    if (done) {
        add_summary(&encoder, profile);
        add_images(&encoder, &profile->provenance);
        add_code(&encoder, &saved);
        add_tree(&encoder.rows, &saved);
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
