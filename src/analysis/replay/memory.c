// Memory at the machine's position.
//
// A byte has the value that the trace last showed, or else that of the ELF file. But a device or a
// system call may have written it since. So it is unknown if its next load finds another value, and
// after a possible unseen write unless its next load finds the same.
#include "analysis/replay/machine.h"

#include <elf.h>
#include <sys/param.h>

enum {
    WINDOW_CELLS = 64,
    WINDOW_SIZE = WINDOW_CELLS * CELL_SIZE,
};

// What the journal has on the bytes from `start`.
struct window {
    uint64_t start;
    size_t cell_count;
    struct cell cells[WINDOW_CELLS];
    struct sighting next[WINDOW_SIZE];
    bool is_doubtful[WINDOW_SIZE];
};

// The section that holds the address, and the offset in it; or NULL.
static const struct elf_section *section_at(const struct machine *machine, uint64_t address,
                                            uint64_t *offset)
{
    for (size_t i = 0; i < machine->files.count; i++) {
        const struct elf *elf = &machine->files.items[i];
        uint64_t linked = address - program_image(machine->run->program, i)->bias;
        for (size_t k = 0; k < elf->sections.count; k++) {
            const struct elf_section *section = &elf->sections.items[k];
            *offset = linked - section->address;
            if ((section->flags & (SHF_ALLOC | SHF_TLS)) == SHF_ALLOC && *offset < section->size)
                return section;
        }
    }
    return NULL;
}

static bool is_constant(const struct elf_section *section)
{
    return section && (!(section->flags & SHF_WRITE) || (section->flags & SHF_EXECINSTR));
}

static bool initial_byte(const struct machine *machine, const struct elf_section *section,
                         uint64_t offset, char *byte)
{
    if (offset < section->contents.length) {
        *byte = section->contents.start[offset];
        return is_constant(section) || machine->knows_initial_data;
    }
    // Other sections without contents, such as a stack or .noinit, are cleared by nobody.
    *byte = 0;
    return machine->knows_initial_data && text_find(text_of(section->name), "bss");
}

static void find_doubts(struct machine *machine, struct window *window)
{
    struct sighting latest[WINDOW_SIZE];
    bool has_looked = false;
    uint64_t last = window->start + window->cell_count * CELL_SIZE - 1;
    for (size_t i = 0; i < machine->unseen_writes.count; i++) {
        const struct unseen_write *write = &machine->unseen_writes.items[i];
        if (write->position >= machine->position || write->bytes.start > last ||
            write->bytes.end <= window->start)
            continue;
        if (!has_looked)
            journal_find_accesses(&machine->journal, machine->position, false,
                                  window->start / CELL_SIZE, window->cell_count, latest);
        has_looked = true;
        size_t end = MIN(write->bytes.end - 1, last) - window->start + 1;
        for (size_t k = MAX(write->bytes.start, window->start) - window->start; k < end; k++)
            window->is_doubtful[k] |= !latest[k].is_found || latest[k].position < write->position;
    }
}

static bool read_byte(const struct machine *machine, const struct window *window, size_t index,
                      char *byte)
{
    const struct cell *cell = &window->cells[index / CELL_SIZE];
    unsigned place = index % CELL_SIZE;
    uint64_t offset;
    const struct elf_section *section = section_at(machine, window->start + index, &offset);
    *byte = (char)(cell->value >> 8 * place);
    if (cell->changed >> place & 1 ? !(cell->known >> place & 1)
                                   : !section || !initial_byte(machine, section, offset, byte))
        return false;
    const struct sighting *next = &window->next[index];
    if (next->is_found && next->is_load)
        return next->value == (uint8_t)*byte;
    return !window->is_doubtful[index] || is_constant(section);
}

size_t machine_add_memory(struct machine *machine, uint64_t address, size_t size,
                          const char *filler, struct buffer *bytes)
{
    size_t known = 0;
    size = MIN(size, UINT64_MAX - address);
    while (size > 0) {
        size_t start = address % CELL_SIZE, end = MIN(start + size, WINDOW_SIZE);
        struct window window = {address - start, howmany(end, CELL_SIZE)};
        uint64_t key = address / CELL_SIZE;
        journal_read(&machine->journal, machine->position, key, window.cell_count, window.cells);
        journal_find_accesses(&machine->journal, machine->position, true, key, window.cell_count,
                              window.next);
        find_doubts(machine, &window);
        for (size_t i = start; i < end; i++, address++, size--) {
            char byte;
            bool is_known = read_byte(machine, &window, i, &byte);
            if (!is_known && !filler)
                return known;
            known += is_known;
            buffer_add_bytes(bytes, is_known ? &byte : filler, 1);
        }
    }
    return known;
}
