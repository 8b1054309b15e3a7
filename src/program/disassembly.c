#include "program/disassembly.h"

#include "base/arena.h"
#include "base/array.h"
#include "base/map.h"
#include "base/process.h"
#include "isa/tools.h"

#include <stdlib.h>

struct disassembly {
    struct program *program;
    const char *objdump;
    const struct warner *warner;
    struct map listed_images; // by address of the image
    struct map by_address;    // strings
    struct arena storage;
};

struct disassembly *disassembly_create(struct program *program, const char *objdump,
                                       const struct warner *warner, struct error *error)
{
    struct disassembly *disassembly = malloc(sizeof *disassembly);
    if (disassembly)
        *disassembly = (struct disassembly){program, objdump, warner};
    else
        error_no_memory(error);
    return disassembly;
}

void disassembly_free(struct disassembly *disassembly)
{
    if (!disassembly)
        return;
    map_free(&disassembly->listed_images);
    map_free(&disassembly->by_address);
    arena_free(&disassembly->storage);
    free(disassembly);
}

static bool run_objdump(const char *objdump, const struct image *image, struct buffer *listing,
                        struct error *error)
{
    // A path that starts with "-" or "@" would be taken for an option.
    struct buffer path = {0};
    buffer_printf(&path, "%s%s", image->path[0] == '/' ? "" : "./", image->path);
    const char *arguments[] = {objdump, "-d", "--no-show-raw-insn", buffer_string(&path), NULL};
    listing->length = 0;
    bool done = path.failed ? error_no_memory(error) : process_capture(arguments, listing, error);
    buffer_free(&path);
    return done;
}

// Warns, and leaves the listing empty, if no objdump can read the image.
// False when memory runs out.
static bool run_any_objdump(const struct disassembly *disassembly, const struct image *image,
                            struct buffer *listing)
{
    static const char *const general[] = {"objdump", "llvm-objdump"};
    const struct isa_objdump *cross = isa_info(image->isa)->objdump;
    size_t cross_count = cross ? COUNT_OF(cross->programs) : 0;
    for (size_t i = 0; i < cross_count + COUNT_OF(general); i++) {
        const char *name = i < cross_count ? cross->programs[i] : general[i - cross_count];
        if (!name)
            continue;
        struct error failure;
        if (run_objdump(name, image, listing, &failure))
            return true;
        if (failure.is_no_memory)
            return false;
    }
    warner_send(disassembly->warner,
                "%s: no objdump on PATH can disassemble it; name one with --objdump", image->path);
    listing->length = 0;
    return true;
}

// "  8000013c:\tli\ts0,0"
static bool add_line(struct disassembly *disassembly, const struct image *image, struct text line)
{
    uint64_t address;
    text_take_blanks(&line);
    if (!text_take_hex(&line, &address) || !text_take(&line, ":") || !text_take_blanks(&line) ||
        text_starts_with(line, "file format"))
        return true;
    char *assembly = arena_allocate(&disassembly->storage, line.length + 1);
    if (!assembly)
        return false;
    char *next = assembly;
    for (struct text word; text_take_word(&line, &word);) {
        if (next > assembly)
            *next++ = ' ';
        next = mempcpy(next, word.start, word.length);
    }
    return map_put_pointer(&disassembly->by_address, address + image->bias, assembly);
}

static bool list_image(struct disassembly *disassembly, const struct image *image,
                       struct error *error)
{
    if (!map_put(&disassembly->listed_images, (uintptr_t)image, true))
        return error_no_memory(error);
    struct buffer listing = {0};
    bool done = disassembly->objdump
                    ? run_objdump(disassembly->objdump, image, &listing, error)
                    : run_any_objdump(disassembly, image, &listing) || error_no_memory(error);
    struct text rest = buffer_text(&listing);
    for (struct text line; done && text_take_line(&rest, &line);)
        done = add_line(disassembly, image, line) || error_no_memory(error);
    buffer_free(&listing);
    return done;
}

bool disassembly_get(struct disassembly *disassembly, uint64_t address, struct text *assembly,
                     struct error *error)
{
    struct location location;
    if (!program_locate(disassembly->program, address, &location, error))
        return false;
    if (location.image && !map_get(&disassembly->listed_images, (uintptr_t)location.image) &&
        !list_image(disassembly, location.image, error))
        return false;
    const char *found = map_get_pointer(&disassembly->by_address, address);
    *assembly = text_of(found ? found : "");
    return true;
}
