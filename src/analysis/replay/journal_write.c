#include "analysis/replay/packing.h"

#include "base/scratch_file.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

bool journal_open(struct journal *journal, const char *folder, struct error *error)
{
    *journal = (struct journal){0};
    return scratch_file_open(&journal->file, folder, error);
}

void journal_close(struct journal *journal)
{
    if (journal->mapping)
        munmap(journal->mapping, journal->size);
    if (journal->file.name)
        close(journal->file.descriptor);
    buffer_free(&journal->file.buffer);
    free(journal->chunks.items);
    free(journal->cells.items);
    map_free(&journal->cell_numbers);
    free(journal->entries.items);
    free(journal->step_starts.items);
}

struct writer {
    struct journal *journal; // with room for every cell that the chunk may touch
    struct chunk chunk;
    struct packing packing;
    char *at;
    struct cell *steps; // the count of the latest step's hart
    bool failed;
};

static inline struct cell *cell_with(struct writer *writer, uint64_t key)
{
    struct journal *journal = writer->journal;
    uint64_t number = map_get(&journal->cell_numbers, key);
    if (!number) {
        // With the padding, which goes to the file too.
        memset(&journal->cells.items[journal->cells.count], 0, sizeof(struct cell));
        journal->cells.items[journal->cells.count].key = key;
        number = ++journal->cells.count;
        writer->failed |= !map_put(&journal->cell_numbers, key, number);
    }
    return &journal->cells.items[number - 1];
}

static inline void write_step(struct writer *writer, const struct journal_entry *step)
{
    if (!writer->steps || step->hart != writer->packing.last[ENTRY_STEP].hart)
        writer->steps = cell_with(writer, register_key(step->hart, REGISTER_STEPS));
    writer->steps->value++;
    cell_with(writer, step->pc / CELL_SIZE)->touched[ENTRY_STEP] |= 1 << step->pc % CELL_SIZE;
    writer->chunk.step_count++;
    writer->chunk.latest_time = MAX(writer->chunk.latest_time, step->time);
    writer->chunk.latest_cycle = MAX(writer->chunk.latest_cycle, step->cycle);
    writer->at = pack_step(&writer->packing, writer->at, step);
}

static inline void write_effect(struct writer *writer, const struct journal_entry *effect)
{
    struct cell *cell = cell_with(writer, effect->key);
    uint64_t value = (cell->value & ~bits_of_mask(effect->mask)) | effect->value;
    if (effect->kind == ENTRY_OPERAND && value == cell->value && !(effect->mask & ~cell->known))
        return;
    writer->at = pack_effect(&writer->packing, writer->at, effect);
    if (effect->kind < ENTRY_REGISTER)
        cell->touched[effect->kind] |= effect->mask;
    if (effect->kind == ENTRY_LOAD && !effect->has_value)
        return;
    cell->value = value;
    cell->changed |= effect->mask;
    cell->known = effect->has_value ? cell->known | effect->mask : cell->known & ~effect->mask;
}

static void write_entries(struct writer *writer, const struct journal_entry *at,
                          const struct journal_entry *end)
{
    for (; at < end; at++) {
        if (at->kind == ENTRY_STEP) {
            for (const struct journal_entry *own = at + 1; own < end && own->kind != ENTRY_STEP;
                 own++) {
                if (own->kind == ENTRY_OPERAND)
                    write_effect(writer, own);
            }
            write_step(writer, at);
        } else if (at->kind != ENTRY_OPERAND) {
            write_effect(writer, at);
        }
    }
}

static int compare_cells(const void *a, const void *b)
{
    return COMPARE(((const struct cell *)a)->key, ((const struct cell *)b)->key);
}

bool journal_append(struct journal *journal, const struct journal_entry *entries, size_t count,
                    struct error *error)
{
    struct buffer *out = &journal->file.buffer;
    char *start = buffer_reserve(out, count * PACKED_ENTRY_ROOM);
    journal->cells.count = 0;
    if (!start || !array_reserve(&journal->cells, 2 * count))
        return error_no_memory(error);
    struct writer writer = {journal, {.first_step = journal->step_count}, .at = start};
    write_entries(&writer, entries, entries + count);
    map_free(&journal->cell_numbers);
    array_sort(&journal->cells, compare_cells);

    struct chunk *chunk = &writer.chunk;
    chunk->offset = journal->size;
    chunk->packed_size = (size_t)(writer.at - start);
    chunk->cell_count = journal->cells.count;
    out->length = chunk->packed_size;
    buffer_add_repeated(out, 0, roundup(out->length, CELL_SIZE) - out->length);
    buffer_add_bytes(out, journal->cells.items, chunk->cell_count * sizeof(struct cell));
    journal->size += out->length;
    journal->step_count += chunk->step_count;
    journal->most_entries = MAX(journal->most_entries, count);
    if (writer.failed || !array_push(&journal->chunks, *chunk))
        return error_no_memory(error);
    return output_flush(&journal->file, error);
}

bool journal_seal(struct journal *journal, struct error *error)
{
    if (!array_reserve(&journal->entries, journal->most_entries) ||
        !array_reserve(&journal->step_starts, journal->most_entries + 1))
        return error_no_memory(error);
    void *mapping = mmap(NULL, journal->size, PROT_READ, MAP_SHARED, journal->file.descriptor, 0);
    if (mapping == MAP_FAILED)
        return error_system(error, journal->file.name);
    journal->mapping = mapping;
    return true;
}
