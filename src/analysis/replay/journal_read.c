#include "analysis/replay/packing.h"

#include <sys/param.h>

static const struct cell *first_cell_from(struct cells cells, uint64_t key)
{
    while (cells.at < cells.end) {
        const struct cell *middle = cells.at + (cells.end - cells.at) / 2;
        if (middle->key < key)
            cells.at = middle + 1;
        else
            cells.end = middle;
    }
    return cells.at;
}

struct cells journal_summary(const struct journal *journal, const struct chunk *chunk,
                             uint64_t first_key, uint64_t last_key)
{
    const char *start = (const char *)journal->mapping + chunk->offset;
    struct cells cells = {.at = (const void *)(start + roundup(chunk->packed_size, CELL_SIZE))};
    cells.end = cells.at + chunk->cell_count;
    cells.at = first_cell_from(cells, first_key);
    cells.end = first_cell_from(cells, last_key + 1);
    return cells;
}

uint64_t journal_steps_in(const struct journal *journal, const struct chunk *chunk, uint32_t hart)
{
    uint64_t key = register_key(hart, REGISTER_STEPS);
    struct cells cells = journal_summary(journal, chunk, key, key);
    return cells.at < cells.end ? cells.at->value : 0;
}

const struct chunk *journal_chunk(const struct journal *journal, uint64_t position)
{
    size_t low = 0, high = journal->chunks.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (journal->chunks.items[middle].first_step <= position)
            low = middle;
        else
            high = middle;
    }
    return &journal->chunks.items[low];
}

static void unpack(struct journal *journal, const struct chunk *chunk)
{
    struct packing packing = {0};
    struct cursor bytes =
        cursor_over((const char *)journal->mapping + chunk->offset, chunk->packed_size, false);
    size_t count = 0, steps = 0;
    for (; cursor_left(&bytes) > 0; count++) {
        journal->entries.items[count] = unpack_entry(&packing, &bytes);
        if (journal->entries.items[count].kind == ENTRY_STEP)
            journal->step_starts.items[steps++] = count;
    }
    journal->step_starts.items[steps] = count;
    journal->unpacked = chunk;
}

struct step_entries journal_step(struct journal *journal, uint64_t position)
{
    const struct chunk *chunk = journal->unpacked;
    if (!chunk || position - chunk->first_step >= chunk->step_count)
        unpack(journal, journal_chunk(journal, position));
    const size_t *start = &journal->step_starts.items[position - journal->unpacked->first_step];
    return (struct step_entries){&journal->entries.items[start[0]],
                                 &journal->entries.items[start[1]]};
}

// Takes the bytes that nothing later has changed. Returns 1 if that completes the cell.
static size_t fill(struct cell *cell, uint8_t changed, uint8_t known, uint64_t value)
{
    uint8_t news = changed & ~cell->changed;
    cell->changed |= news;
    cell->known |= news & known;
    cell->value |= value & bits_of_mask(news);
    return news && cell->changed == WHOLE_CELL;
}

void journal_read(struct journal *journal, uint64_t position, uint64_t first_key, size_t count,
                  struct cell *cells)
{
    memset(cells, 0, count * sizeof *cells);
    size_t missing = count;
    const struct journal_entry *entry = journal_step(journal, position).at;
    while (missing > 0 && entry > journal->entries.items) {
        entry--;
        if (entry->key - first_key < count && entry->kind != ENTRY_STEP &&
            (entry->has_value || entry->kind != ENTRY_LOAD))
            missing -= fill(&cells[entry->key - first_key], entry->mask,
                            entry->has_value ? WHOLE_CELL : 0, entry->value);
    }
    const struct chunk *chunk = journal->unpacked;
    while (missing > 0 && chunk > journal->chunks.items) {
        struct cells left = journal_summary(journal, --chunk, first_key, first_key + count - 1);
        for (const struct cell *cell = left.at; cell < left.end; cell++)
            missing -= fill(&cells[cell->key - first_key], cell->changed, cell->known, cell->value);
    }
}

struct access_search {
    uint64_t first_key;
    size_t count, missing; // cells, and bytes
    struct sighting *bytes;
};

static bool may_add_to(const struct journal *journal, const struct chunk *chunk,
                       const struct access_search *search)
{
    struct cells cells =
        journal_summary(journal, chunk, search->first_key, search->first_key + search->count - 1);
    for (const struct cell *cell = cells.at; cell < cells.end; cell++) {
        const struct sighting *bytes = &search->bytes[(cell->key - search->first_key) * CELL_SIZE];
        for (unsigned i = 0; i < CELL_SIZE; i++) {
            if (cell->changed >> i & 1 && !bytes[i].is_found)
                return true;
        }
    }
    return false;
}

static void search_step(struct journal *journal, uint64_t position, struct access_search *search)
{
    struct step_entries step = journal_step(journal, position);
    for (const struct journal_entry *entry = step.at; entry < step.end; entry++) {
        bool is_load = entry->kind == ENTRY_LOAD;
        if (!(is_load ? entry->has_value : entry->kind == ENTRY_STORE) ||
            entry->key - search->first_key >= search->count)
            continue;
        struct sighting *bytes = &search->bytes[(entry->key - search->first_key) * CELL_SIZE];
        for (unsigned i = 0; i < CELL_SIZE; i++) {
            if (!(entry->mask >> i & 1) || bytes[i].is_found)
                continue;
            bytes[i] = (struct sighting){position, true, is_load, (uint8_t)(entry->value >> 8 * i)};
            search->missing--;
        }
    }
}

void journal_find_accesses(struct journal *journal, uint64_t position, bool is_forwards,
                           uint64_t first_key, size_t count, struct sighting *bytes)
{
    struct access_search search = {first_key, count, count * CELL_SIZE, bytes};
    memset(bytes, 0, search.missing * sizeof *bytes);
    const uint64_t stride = is_forwards ? 1 : UINT64_MAX;
    // Backwards, the position ends by wrapping around.
    for (position -= !is_forwards; position < journal->step_count && search.missing > 0;) {
        const struct chunk *chunk = journal_chunk(journal, position);
        uint64_t end = is_forwards ? chunk->first_step + chunk->step_count : chunk->first_step - 1;
        if (may_add_to(journal, chunk, &search)) {
            for (; position != end && search.missing > 0; position += stride)
                search_step(journal, position, &search);
        }
        position = end;
    }
}
