#include "program/disassembly.h"

#include "base/arena.h"
#include "base/array.h"
#include "base/map.h"
#include "base/pipeline.h"
#include "base/process.h"
#include "isa/tools.h"
#include "program/module.h"

#include <elf.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    // Bytes of code for one run of objdump. Starting it on a large file costs as much as listing
    // this many, so the stretch grows with the number of symbols.
    SHORTEST_STRETCH = 32 << 10,
    STRETCH_PER_SYMBOL = 1,
    LONGEST_SWEEP = 64 << 10, // back to the start of a function, where instructions are in step
    MOST_OBJDUMPS = 8,        // at a time; each reads the whole symbol table
};

// What is known of one image.
struct listing {
    const char *objdump; // the one that works, or NULL
    bool has_none;
    struct map stretches; // those that were listed, by their first address
};

struct disassembly {
    struct program *program;
    const char *objdump;
    const struct warner *warner;
    struct map listings;   // by address of the image
    struct map by_address; // strings
    struct arena storage;
};

// Linked addresses within one section.
struct stretch {
    const struct image *image;
    const struct elf_section *section;
    uint64_t start, end;
    bool lacks_thumb_marks;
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
    for (size_t i = 0; i < disassembly->listings.capacity; i++) {
        struct listing *listing = disassembly->listings.slots[i].pointer;
        if (listing)
            map_free(&listing->stretches);
    }
    map_free(&disassembly->listings);
    map_free(&disassembly->by_address);
    arena_free(&disassembly->storage);
    free(disassembly);
}

static bool run_objdump(const char *objdump, const struct stretch *stretch, struct buffer *printed,
                        struct error *error)
{
    char start[64], end[64];
    snprintf(start, sizeof start, "--start-address=0x%" PRIx64, stretch->start);
    snprintf(end, sizeof end, "--stop-address=0x%" PRIx64, stretch->end);
    // A path that starts with "-" or "@" would be taken for an option.
    const char *file = stretch->image->path;
    struct buffer path = {0}, section = {0};
    buffer_printf(&path, "%s%s", file[0] == '/' ? "" : "./", file);
    // -z keeps runs of zeros. Only -D lists a function that lies in a data section.
    bool is_code = elf_section_is_code(stretch->section);
    const char *arguments[10] = {objdump, is_code ? "-d" : "-D", "-z", "--no-show-raw-insn", start,
                                 end};
    size_t count = 6;
    buffer_printf(&section, "--section=%s", stretch->section->name);
    arguments[count++] = buffer_string(&section);
    if (stretch->lacks_thumb_marks)
        arguments[count++] = strstr(objdump, "llvm") ? "--triple=thumbv8m.main" : "-Mforce-thumb";
    arguments[count] = buffer_string(&path);
    printed->length = 0;
    bool done = path.failed || section.failed ? error_no_memory(error)
                                              : process_capture(arguments, printed, error);
    buffer_free(&path);
    buffer_free(&section);
    return done;
}

// Warns, and leaves `printed` empty, if no objdump can read the image. False when memory runs out.
static bool find_objdump(const struct disassembly *disassembly, struct listing *listing,
                         const struct stretch *stretch, struct buffer *printed)
{
    static const char *const general[] = {"objdump", "llvm-objdump"};
    const struct isa_objdump *cross = isa_info(stretch->image->isa)->objdump;
    size_t cross_count = cross ? COUNT_OF(cross->programs) : 0;
    for (size_t i = 0; i < cross_count + COUNT_OF(general); i++) {
        const char *name = i < cross_count ? cross->programs[i] : general[i - cross_count];
        struct error failure = {0};
        if (name && run_objdump(name, stretch, printed, &failure)) {
            listing->objdump = name;
            return true;
        }
        if (failure.is_no_memory)
            return false;
    }
    warner_send(disassembly->warner,
                "%s: no objdump on PATH can disassemble it; name one with --objdump",
                stretch->image->path);
    listing->has_none = true;
    printed->length = 0;
    return true;
}

// "  8000013c:\tli\ts0,0"
static bool take_address(struct text *line, uint64_t *address)
{
    text_take_blanks(line);
    return text_take_hex(line, address) && text_take(line, ":") && text_take_blanks(line) &&
           !text_starts_with(*line, "file format");
}

static void add_words(struct buffer *assembly, struct text line)
{
    for (struct text word; text_take_word(&line, &word);) {
        if (assembly->length > 0)
            buffer_add_char(assembly, ' ');
        buffer_add_text(assembly, word);
    }
}

// LLVM prints a prefix such as "lock" as an instruction of its own.
static bool is_bare_prefix(enum isa isa, struct text assembly)
{
    const char *const *prefix = isa_info(isa)->mnemonic_prefixes;
    while (prefix && *prefix && !text_is(assembly, *prefix))
        prefix++;
    return prefix && *prefix;
}

// Takes objdump's next instruction off the front of what it printed. False after the last.
static bool take_instruction(struct text *rest, enum isa isa, uint64_t *address,
                             struct buffer *assembly)
{
    for (struct text line, next; text_take_line(rest, &line);) {
        if (!take_address(&line, address))
            continue;
        assembly->length = 0;
        add_words(assembly, line);
        struct text after = *rest;
        uint64_t unused;
        if (is_bare_prefix(isa, buffer_text(assembly)) && text_take_line(&after, &next) &&
            take_address(&next, &unused))
            add_words(assembly, next);
        return true;
    }
    return false;
}

// Keeps the instructions from `first` to `end`.
static bool keep_lines(struct disassembly *disassembly, const struct image *image, struct text rest,
                       uint64_t first, uint64_t end)
{
    struct buffer assembly = {0};
    bool done = true;
    for (uint64_t address; done && take_instruction(&rest, image->isa, &address, &assembly);) {
        if (address < first || address >= end)
            continue;
        char *kept =
            arena_copy(&disassembly->storage, buffer_text(&assembly).start, assembly.length);
        done = kept && !assembly.failed &&
               map_put_pointer(&disassembly->by_address, address + image->bias, kept);
    }
    buffer_free(&assembly);
    return done;
}

static uint64_t stretch_size(const struct image *image)
{
    uint64_t size = SHORTEST_STRETCH;
    while (size < STRETCH_PER_SYMBOL * image->module->symbols.list.count)
        size *= 2;
    return size;
}

// `last` is where the last wanted instruction may start.
static void end_stretch(struct stretch *stretch, uint64_t last)
{
    const struct elf_section *section = stretch->section;
    const struct elf *elf = &stretch->image->module->elf;
    stretch->end = MIN(last + INSTRUCTION_MAX_LENGTH, section->address + section->size);
    stretch->lacks_thumb_marks =
        isa_info(stretch->image->isa)->has_thumb_state && (elf->entry & 1) &&
        (!elf_section_is_code(section) || !elf_section_of_type(elf, SHT_SYMTAB));
}

// objdump must start at an instruction: that of a function, or else the one that was asked for.
static uint64_t start_in_step(const struct image *image, uint64_t first, uint64_t wanted)
{
    const struct elf_symbol *symbol = symbols_find(&image->module->symbols, first);
    return symbol && first - symbol->start <= LONGEST_SWEEP ? symbol->start : wanted;
}

static bool list_stretch(struct disassembly *disassembly, struct listing *listing,
                         struct stretch stretch, uint64_t wanted, struct error *error)
{
    const struct elf_section *section = stretch.section;
    uint64_t size = stretch_size(stretch.image);
    uint64_t first = wanted - (wanted - section->address) % size;
    uint64_t end = MIN(first + size, section->address + section->size);
    bool is_code = elf_section_is_code(section);
    stretch.start = !is_code                    ? wanted
                    : first == section->address ? first
                                                : start_in_step(stretch.image, first, wanted);
    // A stretch that had to start in its middle is listed again for an earlier address.
    uint64_t listed_from = map_get(&listing->stretches, first);
    if (listed_from && listed_from - 1 <= wanted)
        return true;
    end_stretch(&stretch, end);
    struct buffer printed = {0};
    bool done = listing->objdump ? run_objdump(listing->objdump, &stretch, &printed, error)
                                 : find_objdump(disassembly, listing, &stretch, &printed) ||
                                       error_no_memory(error);
    done = done && ((keep_lines(disassembly, stretch.image, buffer_text(&printed), first, end) &&
                     map_put(&listing->stretches, first, stretch.start + 1)) ||
                    error_no_memory(error));
    buffer_free(&printed);
    return done;
}

static const struct elf_section *section_at(const struct image *image, uint64_t address)
{
    for (size_t i = 0; image->module && i < image->module->elf.sections.count; i++) {
        const struct elf_section *section = &image->module->elf.sections.items[i];
        if ((section->flags & SHF_ALLOC) && !section->is_left_out &&
            address - image->bias - section->address < section->contents.length)
            return section;
    }
    return NULL;
}

// Firmware copies some functions to RAM with its data, which is why any section will do.
static struct stretch find_section(const struct program *program, uint64_t address)
{
    const struct image *image = program_image_at(program, address);
    for (size_t i = 0; !image && i < program_image_count(program); i++) {
        const struct image *other = program_image(program, i);
        image = other->placed && section_at(other, address) ? other : NULL;
    }
    return (struct stretch){image, image ? section_at(image, address) : NULL};
}

static struct listing *listing_of(struct disassembly *disassembly, const struct image *image)
{
    struct listing *listing = map_get_pointer(&disassembly->listings, (uintptr_t)image);
    if (listing || !(listing = arena_allocate(&disassembly->storage, sizeof *listing)))
        return listing;
    listing->objdump = disassembly->objdump;
    return map_put_pointer(&disassembly->listings, (uintptr_t)image, listing) ? listing : NULL;
}

bool disassembly_get(struct disassembly *disassembly, uint64_t address, struct text *assembly,
                     struct error *error)
{
    const char *found = map_get_pointer(&disassembly->by_address, address);
    struct stretch stretch =
        found ? (struct stretch){0} : find_section(disassembly->program, address);
    if (stretch.section) {
        struct listing *listing = listing_of(disassembly, stretch.image);
        if (!listing)
            return error_no_memory(error);
        if (!listing->has_none &&
            !list_stretch(disassembly, listing, stretch, address - stretch.image->bias, error))
            return false;
        found = map_get_pointer(&disassembly->by_address, address);
    }
    *assembly = text_of(found ? found : "");
    return true;
}

// disassembly_list: a pipeline whose items are stretches.
struct sweep {
    struct disassembly *disassembly;
    const struct instruction_list *list;
    size_t next; // the first address that no stretch has yet
    struct sweep_item {
        struct stretch stretch;
        size_t first, end;   // its addresses in the list
        const char *objdump; // NULL if there is nothing more to run
        struct buffer printed;
    } items[MOST_OBJDUMPS];
    struct buffer assembly;
};

// A stretch starts at an instruction that is asked for, so objdump is in step.
static enum pipeline_flow cut_stretch(void *context, size_t worker, struct error *error)
{
    struct sweep *sweep = context;
    struct sweep_item *item = &sweep->items[worker];
    const uint64_t *addresses = sweep->list->addresses;
    uint64_t start = addresses[item->first = sweep->next++];
    struct stretch *stretch = &item->stretch;
    *stretch = find_section(sweep->disassembly->program, start);
    item->objdump = NULL;
    item->printed.length = 0;
    if (stretch->section) {
        stretch->start = start - stretch->image->bias;
        uint64_t room = stretch->section->address + stretch->section->size - stretch->start;
        room = MIN(room, stretch_size(stretch->image));
        while (sweep->next < sweep->list->count && addresses[sweep->next] - start < room)
            sweep->next++;
        end_stretch(stretch, addresses[sweep->next - 1] - stretch->image->bias);
        struct listing *listing = listing_of(sweep->disassembly, stretch->image);
        item->objdump = listing ? listing->objdump : NULL;
        if (!listing || (!listing->objdump && !listing->has_none &&
                         !find_objdump(sweep->disassembly, listing, stretch, &item->printed))) {
            (void)error_no_memory(error);
            return FLOW_FAILED;
        }
    }
    item->end = sweep->next;
    return item->end == sweep->list->count ? FLOW_LAST : FLOW_CONTINUE;
}

static enum pipeline_flow print_stretch(void *context, size_t worker, struct error *error)
{
    struct sweep_item *item = &((struct sweep *)context)->items[worker];
    return !item->objdump || run_objdump(item->objdump, &item->stretch, &item->printed, error)
               ? FLOW_CONTINUE
               : FLOW_FAILED;
}

static enum pipeline_flow deliver_stretch(void *context, size_t worker, struct error *error)
{
    struct sweep *sweep = context;
    const struct sweep_item *item = &sweep->items[worker];
    const struct instruction_list *list = sweep->list;
    const struct image *image = item->stretch.image;
    struct text rest = buffer_text(&item->printed);
    size_t at = item->first;
    for (uint64_t linked;
         rest.length > 0 && take_instruction(&rest, image->isa, &linked, &sweep->assembly);) {
        for (; at < item->end && list->addresses[at] - image->bias <= linked; at++) {
            if (list->addresses[at] - image->bias == linked &&
                (sweep->assembly.failed ||
                 !list->take(list->context, at, buffer_text(&sweep->assembly)))) {
                (void)error_no_memory(error);
                return FLOW_FAILED;
            }
        }
    }
    return FLOW_CONTINUE;
}

bool disassembly_list(struct disassembly *disassembly, const struct instruction_list *list,
                      size_t jobs, struct error *error)
{
    static const struct pipeline_stage stages[] = {
        {cut_stretch, true}, {print_stretch}, {deliver_stretch, true}};
    struct sweep sweep = {disassembly, list};
    size_t workers = MIN(MAX(jobs, 1), MOST_OBJDUMPS);
    bool done = list->count == 0 || pipeline_run(stages, COUNT_OF(stages), &sweep, workers, error);
    for (size_t i = 0; i < workers; i++)
        buffer_free(&sweep.items[i].printed);
    buffer_free(&sweep.assembly);
    return done;
}
