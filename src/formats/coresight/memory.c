#include "formats/coresight/memory.h"

#include "isa/tools.h"
#include "program/module.h"

#include <stdlib.h>
#include <sys/param.h>

// Dumps are often all of the RAM, so only the pages in which code runs are read.
enum {
    DUMP_PAGE = 16 << 10,
    PAGE_OVERLAP = 4, // for an instruction that crosses into the next
    MAX_PAGES = 16 << 10,
};

bool etm_memory_add_images(struct etm_memory *memory, const struct program *program)
{
    for (size_t i = 0; program && i < program_image_count(program); i++) {
        const struct image *image = program_image(program, i);
        if (image->module &&
            !array_push(&memory->images,
                        (struct etm_image){image, image_load_bias(image), image->placed}))
            return false;
    }
    return true;
}

bool etm_memory_add_dump(struct etm_memory *memory, struct etm_dump dump, struct error *error)
{
    struct input *file = input_open_member(memory->folder, dump.file, error);
    bool is_usable = file && input_require_seekable(file, "etm", error);
    uint64_t size = file ? input_facts(file)->stored_size : 0;
    input_close(file);
    dump.length = MIN(dump.length, size - MIN(size, dump.offset));
    return is_usable && (array_push(&memory->dumps, dump) || error_no_memory(error));
}

static const struct text *read_page(struct etm_memory *memory, const struct etm_dump *dump,
                                    uint64_t start)
{
    struct error *error = &memory->failure;
    if (memory->pages.count == MAX_PAGES) {
        error_format(error, "%s: the run covers more of the memory dumps than the limit of %d MB",
                     input_facts(memory->folder)->name, MAX_PAGES * DUMP_PAGE >> 20);
        return NULL;
    }
    size_t size = (size_t)MIN(dump->length - start, DUMP_PAGE + PAGE_OVERLAP);
    struct text *page = arena_allocate(&memory->arena, sizeof *page);
    char *room = arena_allocate(&memory->arena, size);
    if (!page || !room || !map_put_pointer(&memory->pages, dump->address + start, page)) {
        error_no_memory(error);
        return NULL;
    }
    *page = (struct text){room, 0};
    struct input *file = input_open_member(memory->folder, dump->file, error);
    bool is_read =
        file && input_read_at(file, dump->offset + start, room, size, &page->length, error);
    input_close(file);
    return is_read ? page : NULL;
}

static struct text bytes_of_dumps(struct etm_memory *memory, uint64_t address)
{
    for (size_t i = 0; i < memory->dumps.count && !memory->has_failed; i++) {
        const struct etm_dump *dump = &memory->dumps.items[i];
        uint64_t offset = address - dump->address, within = offset % DUMP_PAGE;
        if (offset >= dump->length)
            continue;
        const struct text *page = map_get_pointer(&memory->pages, address - within);
        page = page ? page : read_page(memory, dump, offset - within);
        memory->has_failed = !page;
        if (page && within < page->length)
            return text_after(*page, within);
    }
    return text_of("");
}

struct text etm_memory_at(struct etm_memory *memory, uint64_t address)
{
    uint64_t offset = address - memory->latest_address;
    if (offset < memory->latest.length && memory->latest.length - offset >= PAGE_OVERLAP)
        return text_after(memory->latest, offset);
    struct text bytes = bytes_of_dumps(memory, address);
    for (size_t i = 0; i < memory->images.count && bytes.length == 0; i++) {
        const struct etm_image *image = &memory->images.items[i];
        if (image->is_placed)
            bytes = elf_bytes_at(&image->image->module->elf, address - image->bias);
    }
    if (bytes.length > 0) {
        memory->latest = bytes;
        memory->latest_address = address;
    }
    return bytes;
}

bool etm_memory_is_cortex_m(const struct etm_memory *memory, bool *is_certain)
{
    const struct elf *elf =
        memory->images.count > 0 ? &memory->images.items[0].image->module->elf : NULL;
    *is_certain = elf && elf->isa != ISA_ARM;
    if (!elf || *is_certain)
        return false;
    // Of Arm's profiles, only M has registers of its own for a debugger.
    const struct isa_gdb *gdb = isa_info(ISA_ARM)->gdb;
    const struct elf_section *attributes = elf_section_of_type(elf, gdb->attributes_type);
    if (!attributes)
        return (elf->entry & 1) && elf->loader.length == 0;
    return *is_certain = gdb->rows_for(elf_cursor(elf, attributes->contents));
}

void etm_memory_free(struct etm_memory *memory)
{
    free(memory->images.items);
    free(memory->dumps.items);
    map_free(&memory->pages);
    arena_free(&memory->arena);
}
