#include "program/dwarf/section.h"

#include "base/buffer.h"

#include <elf.h>
#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    COMPRESSION_ZSTD = 2, // ELFCOMPRESS_ZSTD, which glibc has only since 2.37
    HUGE_PAGE = 2 << 20,
    INFLATE_STEP = 256 << 10,
    // No zlib data grows more than this, and no debug info does with zstd.
    MAX_GROWTH = 1032,
    MAX_GROWTH_ALLOWANCE = 16 << 20,
};

static struct section packed_section(const struct elf *elf, enum dwarf_packing packing,
                                     uint64_t size, struct cursor rest)
{
    struct text packed = {(const char *)rest.at, cursor_left(&rest)};
    return (struct section){.size = MAX(size, 1), .packing = packing, .packed = packed, .elf = elf};
}

static struct section standard_section(const struct elf *elf, const struct elf_section *stored)
{
    if (!(stored->flags & SHF_COMPRESSED))
        return (struct section){.size = stored->contents.length, .ready = stored->contents};
    struct cursor cursor = elf_cursor(elf, stored->contents);
    uint32_t type = cursor_u32(&cursor);
    cursor_bytes(&cursor, elf->word_size - 4);
    uint64_t size = cursor_unsigned(&cursor, elf->word_size);
    cursor_bytes(&cursor, elf->word_size); // alignment
    enum dwarf_packing packing = type == ELFCOMPRESS_ZLIB   ? PACKING_ZLIB
                                 : type == COMPRESSION_ZSTD ? PACKING_ZSTD
                                                            : PACKING_UNKNOWN;
    return packed_section(elf, packing, size, cursor);
}

// GNU's older compression, of the sections named ".zdebug_*".
static struct section gnu_section(const struct elf *elf, struct text contents)
{
    enum dwarf_packing packing = text_take(&contents, "ZLIB") ? PACKING_ZLIB : PACKING_UNKNOWN;
    struct cursor cursor = cursor_over(contents.start, contents.length, true);
    uint64_t size = cursor_u64(&cursor);
    return packed_section(elf, packing, size, cursor);
}

// The first section of that name from `*index` on, which moves past it. Absent if there is none.
static struct section next_section(const struct elf *elf, size_t *index, const char *name,
                                   const char *suffix)
{
    while (*index < elf->sections.count) {
        const struct elf_section *stored = &elf->sections.items[(*index)++];
        struct text rest = text_of(stored->name);
        bool is_gnu = text_take(&rest, ".zdebug_");
        if ((is_gnu || text_take(&rest, ".debug_")) && text_take(&rest, name) &&
            text_is(rest, suffix) && stored->contents.length > 0)
            return is_gnu ? gnu_section(elf, stored->contents) : standard_section(elf, stored);
    }
    return (struct section){0};
}

struct section section_find(const struct elf *elf, const char *name, const char *suffix)
{
    return next_section(elf, &(size_t){0}, name, suffix);
}

bool section_join(struct section *section, const struct elf *elf, const char *name,
                  const char *suffix)
{
    size_t index = 0;
    next_section(elf, &index, name, suffix);
    if (next_section(elf, &index, name, suffix).size == 0)
        return true;
    struct buffer joined = {0};
    index = 0;
    for (struct section piece; (piece = next_section(elf, &index, name, suffix)).size > 0;) {
        joined.failed |= section_unpack(&piece, UINT64_MAX) == UNPACK_NO_MEMORY;
        buffer_add_text(&joined, piece.ready);
        section_free(&piece);
    }
    *section = (struct section){
        .size = joined.length, .ready = buffer_text(&joined), .unpacked = joined.bytes};
    return !joined.failed;
}

static enum unpack_result inflate_to(struct section *section, uint64_t end)
{
    if (!section->inflater) {
        if (!(section->inflater = malloc(sizeof *section->inflater)))
            return UNPACK_NO_MEMORY;
        isal_inflate_init(section->inflater);
        section->inflater->crc_flag = ISAL_ZLIB;
    }
    struct inflate_state *state = section->inflater;
    size_t length = section->ready.length;
    end = MIN(MAX(end, length + INFLATE_STEP), section->size);
    while (length < end) {
        state->next_in = (uint8_t *)section->packed.start;
        state->avail_in = (uint32_t)MIN(section->packed.length, INT32_MAX);
        state->next_out = (uint8_t *)section->unpacked + length;
        state->avail_out = (uint32_t)MIN(end - length, INT32_MAX);
        int status = isal_inflate(state);
        size_t reached = (size_t)((char *)state->next_out - section->unpacked);
        if (status != ISAL_DECOMP_OK || reached == length)
            return UNPACK_DAMAGED;
        section->packed = text_between((const char *)state->next_in, text_end(section->packed));
        length = reached;
    }
    section->ready = (struct text){section->unpacked, length};
    return UNPACK_DONE;
}

// With small pages, the faults would cost a third as much as unpacking.
static char *allocate_room(size_t size)
{
    if (size < HUGE_PAGE)
        return malloc(size);
    char *room = aligned_alloc(HUGE_PAGE, roundup(size, HUGE_PAGE));
    if (room)
        madvise(room, size - size % HUGE_PAGE, MADV_HUGEPAGE);
    return room;
}

static enum unpack_result unpack_to(struct section *section, uint64_t end)
{
    if (section->packing == PACKING_UNKNOWN)
        return UNPACK_UNSUPPORTED;
    if (section->size > MAX_GROWTH_ALLOWANCE + MAX_GROWTH * (uint64_t)section->packed.length)
        return UNPACK_DAMAGED;
    if (!section->unpacked && !(section->unpacked = allocate_room(section->size)))
        return UNPACK_NO_MEMORY;
    if (section->packing == PACKING_ZLIB)
        return inflate_to(section, end);
    size_t size = ZSTD_decompress(section->unpacked, section->size, section->packed.start,
                                  section->packed.length);
    if (ZSTD_getErrorCode(size) == ZSTD_error_memory_allocation)
        return UNPACK_NO_MEMORY;
    if (size != section->size)
        return UNPACK_DAMAGED;
    section->ready = (struct text){section->unpacked, section->size};
    return UNPACK_DONE;
}

enum unpack_result section_unpack(struct section *section, uint64_t end)
{
    if (section->packing == PACKING_NONE || end <= section->ready.length)
        return UNPACK_DONE;
    struct text packed = section->packed;
    enum unpack_result result = unpack_to(section, end);
    bool is_over = result != UNPACK_DONE || section->ready.length == section->size;
    elf_release(section->elf, is_over ? packed : text_between(packed.start, section->packed.start));
    if (is_over) {
        section->packing = PACKING_NONE;
        free(section->inflater);
        section->inflater = NULL;
    }
    return result;
}

void section_free(struct section *section)
{
    free(section->unpacked);
    free(section->inflater);
}
