#include "program/build.h"

#include "program/module.h"

#include <elf.h>
#include <inttypes.h>
#include <isa-l/crc64.h>
#include <sys/param.h>

enum {
    CHUNK = 4 << 20 // of a large file, no more is in memory at once
};

static uint64_t add_piece(uint64_t checksum, const struct elf *elf, uint64_t address,
                          struct text contents)
{
    if (contents.length == 0)
        return checksum;
    uint64_t stored = htole64(address);
    checksum = crc64_ecma_refl(checksum, (const uint8_t *)&stored, sizeof stored);
    for (size_t done = 0; done < contents.length; done += CHUNK) {
        struct text chunk = {contents.start + done, MIN(contents.length - done, CHUNK)};
        checksum = crc64_ecma_refl(checksum, (const uint8_t *)chunk.start, chunk.length);
        elf_release(elf, chunk);
    }
    return checksum;
}

// Files store this, so it must never change: see docs/pprof-format.md.
static uint64_t checksum_of(const struct elf *elf)
{
    uint64_t checksum = 0;
    for (size_t i = 0; i < elf->sections.count; i++) {
        const struct elf_section *section = &elf->sections.items[i];
        if (section->flags & SHF_ALLOC)
            checksum = add_piece(checksum, elf, section->address, section->contents);
    }
    for (size_t i = 0; elf->sections.count == 0 && i < elf->segments.count; i++) {
        const struct elf_segment *segment = &elf->segments.items[i];
        checksum = add_piece(checksum, elf, segment->address, segment->contents);
    }
    return checksum;
}

struct build build_of_elf(const struct elf *elf)
{
    return (struct build){
        .id = elf->build_id,
        .checksum = elf->build_id.length ? 0 : checksum_of(elf),
        .has_symbols = elf_section_of_type(elf, SHT_SYMTAB),
    };
}

struct build build_of(const struct image *image)
{
    struct module *module = image->module;
    if (module->elf.build_id.length == 0 && module->checksum == 0)
        module->checksum = checksum_of(&module->elf);
    return (struct build){
        .id = module->elf.build_id,
        .checksum = module->checksum,
        .has_symbols = elf_section_of_type(module->named, SHT_SYMTAB),
    };
}

uint64_t build_stamp(const struct image *image)
{
    struct build build = build_of(image);
    uint64_t stamp = 0;
    for (size_t i = 0; i < sizeof stamp; i++)
        stamp = stamp << 8 | (i < build.id.length ? (uint8_t)build.id.start[i] : 0);
    return stamp | build.checksum;
}

bool build_equals(const struct build *a, const struct build *b)
{
    return text_equals(a->id, b->id) && a->checksum == b->checksum &&
           a->has_symbols == b->has_symbols;
}

void build_add_id(const struct build *build, struct buffer *buffer)
{
    for (size_t i = 0; i < build->id.length; i++)
        buffer_printf(buffer, "%02x", (uint8_t)build->id.start[i]);
}

void build_describe(const struct build *build, struct buffer *buffer)
{
    if (build->id.length > 0) {
        buffer_add(buffer, "build id ");
        build_add_id(build, buffer);
    } else {
        buffer_printf(buffer, "checksum %016" PRIx64, build->checksum);
    }
    buffer_add(buffer, build->has_symbols ? "" : " (stripped)");
}
