#include "formats/perf/regions.h"

#include "program/found.h"
#include "program/linked.h"
#include "trace/mapping.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>

enum {
    SMALLEST_PAGE = 4096,
    MAX_SEARCHED_REGIONS = 1024, // of a file, the latest; and all that a thread remembers
    MAX_FAILED_SEARCHES = 64,
    ENOUGH_TELLING_FRAMES = 64,
    MAX_COMPARED_PLACES = 1 << 16,
    MAX_COMPARED_NAMES = 256, // each may take a search of all symbols
    TOLERATED_SHARE = 4,      // one in; perf and the symbolizer may choose among labels differently
    INVENTED_BIAS_SHIFT = 28,
};

static void *allocate(struct perf_regions *regions, struct batch *batch, size_t size)
{
    void *memory = arena_allocate(&regions->storage, size);
    batch->out_of_memory |= !memory;
    return memory;
}

struct perf_thread *perf_thread_of(struct perf_regions *regions, struct batch *batch, uint32_t id)
{
    struct perf_thread *thread = hart_table_find(&regions->threads, id);
    if (thread)
        return thread;
    if (!(thread = hart_table_add(&regions->threads, id, sizeof *thread))) {
        batch->out_of_memory = true;
        return NULL;
    }
    thread->hart = regions->numbers_threads ? (uint32_t)regions->threads.count - 1 : id;
    batch_add_mapping_change(batch, thread->hart, MAPPING_SWITCH)->value = (uint64_t)id + 1;
    return thread;
}

void perf_thread_lose(struct perf_thread *thread, struct batch *batch, struct text cause)
{
    thread->position = thread->stopped_at = thread->resumes_at = 0;
    if (thread->is_in_gap)
        return;
    thread->is_in_gap = true;
    struct event *gap = batch_add_kind(batch, EVENT_GAP, 0);
    gap->hart = thread->hart;
    event_set_text(gap, cause);
}

// ---- Files ----

static void find_given_image(const struct reader *reader, struct perf_file *file)
{
    const char *name = basename(file->path.start), *alias = reader_setting(reader, "program");
    if (!reader->program)
        return;
    file->is_program = alias && strcmp(basename(alias), name) == 0;
    file->given = file->is_program ? program_image(reader->program, 0) : NULL;
    bool is_kernel = text_is(file->path, "[kernel.kallsyms]");
    for (size_t i = 0; !file->given && i < program_image_count(reader->program); i++) {
        const struct image *image = program_image(reader->program, i);
        const char *own = basename(image->path);
        if ((i == 0 || !image->was_found) && image->module &&
            (is_kernel ? text_starts_with(text_of(own), "vmlinux") : strcmp(own, name) == 0))
            file->given = image;
    }
}

static struct perf_file *file_named(struct perf_regions *regions, struct batch *batch,
                                    struct text path)
{
    if (regions->latest && text_equals(regions->latest->path, path))
        return regions->latest;
    size_t number;
    if (names_find(&regions->paths, path, &number))
        return regions->latest = regions->files.items[number];
    struct perf_file *file = allocate(regions, batch, sizeof *file);
    if (!file || !array_reserve(&regions->files, 1) || !names_add(&regions->paths, path, &number)) {
        batch->out_of_memory = true;
        return NULL;
    }
    file->path = regions->paths.list.items[number];
    find_given_image(regions->reader, file);
    return regions->latest = regions->files.items[regions->files.count++] = file;
}

// The run opens the same file when it meets the mapping, which is too late for the reader.
const struct image *perf_region_code(const struct reader *reader, struct batch *batch,
                                     const struct perf_region *region)
{
    struct perf_file *file = region->file;
    if (file->has_looked_for_code || !reader->program)
        return file->code;
    file->has_looked_for_code = true;
    struct named_file named = {file->path.start, region->mapping.build, reader->name};
    struct found_file found = {0};
    if (!file->given && program_options(reader->program)->finds_images)
        batch->out_of_memory |= !found_named_file(reader->program, named, &found);
    return file->code = file->given ? file->given : found.candidate;
}

// ---- Regions ----

static bool has_address(const struct perf_region *region, uint64_t address)
{
    return address - region->mapping.start < region->mapping.length;
}

static bool has_offset(const struct perf_region *region, uint64_t offset)
{
    return offset - region->mapping.offset < region->mapping.length;
}

typedef bool region_test(const struct perf_region *region, uint64_t place);

static struct perf_region *latest_region(const struct perf_file *file, region_test *has,
                                         uint64_t place)
{
    for (size_t i = 1; i <= MIN(file->regions.count, MAX_SEARCHED_REGIONS); i++) {
        if (has(file->regions.items[file->regions.count - i], place))
            return file->regions.items[file->regions.count - i];
    }
    return NULL;
}

static struct perf_region *add_region(struct perf_regions *regions, struct batch *batch,
                                      struct perf_file *file, struct perf_mapping mapping)
{
    struct perf_region *region = allocate(regions, batch, sizeof *region);
    if (!region || !array_push(&regions->any.regions, region) ||
        !array_push(&file->regions, region)) {
        batch->out_of_memory = true;
        return NULL;
    }
    *region = (struct perf_region){mapping, file};
    return region;
}

// A space has each file at one bias, and a mapping replaces what lay there.
static bool displaces(const struct perf_region *new, const struct perf_region *old)
{
    return has_address(new, old->mapping.start) || has_address(old, new->mapping.start) ||
           (new->file == old->file &&new->mapping.start - new->mapping.offset !=
            old->mapping.start - old->mapping.offset);
}

static void forget_displaced(struct perf_thread *thread, const struct perf_region *region)
{
    size_t kept = 0;
    for (size_t i = 0; i < thread->regions.count && kept < MAX_SEARCHED_REGIONS; i++) {
        if (!displaces(region, thread->regions.items[i]))
            thread->regions.items[kept++] = thread->regions.items[i];
    }
    thread->regions.count = kept;
}

static bool covers_program(const struct program *program, const struct perf_mapping *mapping)
{
    const struct image *image = program ? program_image(program, 0) : NULL;
    return image && mapping->start < image->code_end + image_load_bias(image) &&
           mapping->start + mapping->length > image->code_start + image_load_bias(image);
}

static void give_region(const struct perf_regions *regions, struct batch *batch,
                        struct perf_thread *thread, struct perf_region *region)
{
    const struct perf_mapping *mapping = &region->mapping;
    forget_displaced(thread, region);
    batch->out_of_memory |= !array_push(&thread->regions, region);
    // A new space holds the user's program. Another that is not on this machine must not pass for
    // it, unless it is the first: that may be the user's under another name.
    if (!region->file->given && region->file != regions->first_mapped &&
        covers_program(regions->reader->program, mapping))
        batch_add_unmapping(batch, thread->hart, mapping->start, mapping->length);
    struct event *event = batch_add_mapping_change(batch, thread->hart, MAPPING_ADD_AT_OFFSET);
    event->flags = HAS_ADDRESS | HAS_VALUE;
    event->address = mapping->start;
    event->value = mapping->offset;
    event->build = mapping->build;
    event_set_text(event, region->file->is_program ? text_of("") : region->file->path);
}

void perf_regions_add(struct perf_regions *regions, struct batch *batch,
                      const struct perf_record *mapping)
{
    struct perf_file *file = file_named(regions, batch, mapping->name);
    struct perf_region *region = file ? add_region(regions, batch, file, mapping->mapping) : NULL;
    if (!region)
        return;
    regions->first_mapped = regions->first_mapped ? regions->first_mapped : file;
    // A recording of the whole system maps thousands of files in which no sample falls.
    bool is_wanted = file->given || file == regions->first_mapped;
    struct perf_thread *thread = is_wanted ? perf_thread_of(regions, batch, mapping->thread)
                                           : hart_table_find(&regions->threads, mapping->thread);
    if (thread && is_wanted)
        give_region(regions, batch, thread, region);
    else if (thread)
        forget_displaced(thread, region);
}

static struct perf_region *use_region(struct perf_regions *regions, struct batch *batch,
                                      struct perf_thread *thread, const struct perf_file *file,
                                      region_test *has, uint64_t place)
{
    for (size_t i = 0; i < thread->regions.count; i++) {
        struct perf_region *region = thread->regions.items[i];
        if ((region->file == file || file == &regions->any) && has(region, place))
            return region;
    }
    struct perf_region *region = latest_region(file, has, place);
    if (region)
        give_region(regions, batch, thread, region);
    return region;
}

// ---- Without lines for the mappings, the user's own files are placed by their symbols ----

// "push" of "ns::Stack<int>::push(int)". It is part of the mangled name too.
static struct text own_name(struct text symbol)
{
    struct text name = {symbol.start, 0};
    for (size_t i = 0, depth = 0; i < symbol.length && (depth > 0 || symbol.start[i] != '('); i++) {
        char c = symbol.start[i];
        depth += c == '<';
        depth -= c == '>' && depth > 0;
        if (depth == 0 && (c == ':' || c == ' ' || c == '~'))
            name = (struct text){&symbol.start[i + 1], 0};
        else if (text_end(name) == &symbol.start[i] && (isalnum((uint8_t)c) || c == '_'))
            name.length++;
    }
    return name;
}

static bool may_be_named(const struct symbol *symbol, struct text name)
{
    return symbol->name && name.length > 0 &&
           memmem(symbol->name, strlen(symbol->name), name.start, name.length);
}

// Whether the place's symbol, and its offset if it has one, are those of this linked address.
static bool is_linked_at(const struct image *image, uint64_t address,
                         const struct perf_place *place)
{
    struct symbol function = linked_function(image, address);
    return (place->offset == PERF_NO_OFFSET || address - function.start == place->offset) &&
           may_be_named(&function, own_name(place->symbol));
}

struct bias_search {
    struct text name;
    uint64_t start; // of the function, in the run
    uint64_t bias;
    size_t found;
};

static bool try_symbol(void *context, const struct symbol *symbol)
{
    struct bias_search *search = context;
    uint64_t bias = search->start - (symbol->start - symbol->image->bias);
    if (bias % SMALLEST_PAGE == 0 && may_be_named(symbol, search->name)) {
        search->found += search->found == 0 || bias != search->bias;
        search->bias = bias;
    }
    return true;
}

static bool find_bias(struct perf_file *file, const struct perf_place *place, uint64_t *bias)
{
    const struct image *image = file->given;
    *bias = image_load_bias(image);
    if (image->is_pinned || !image->position_independent)
        return true;
    if (place->offset == PERF_NO_OFFSET || file->failed_searches == MAX_FAILED_SEARCHES)
        return false;
    struct bias_search search = {own_name(place->symbol), place->address - place->offset};
    image_each_symbol(image, try_symbol, &search);
    *bias = search.bias;
    file->failed_searches += search.found != 1;
    return search.found == 1;
}

static struct perf_region code_of_given(const struct perf_file *file, uint64_t bias)
{
    const struct image *image = file->given;
    return (struct perf_region){
        {image->code_start + bias, image->code_end - image->code_start, image->code_offset}};
}

static bool may_be_placed(const struct perf_file *file)
{
    return file->given && file->path.start[0] == '/';
}

struct perf_spot perf_find_address(struct perf_regions *regions, struct batch *batch,
                                   struct perf_thread *thread, const struct perf_place *place)
{
    struct perf_spot spot = {place->address};
    if (place->file.length > 0)
        spot.file = file_named(regions, batch, place->file);
    else if (!place->has_file_column || place->is_inlined)
        spot.file = &regions->any;
    if (!spot.file)
        return spot;
    spot.region = use_region(regions, batch, thread, spot.file, has_address, spot.pc);
    uint64_t bias;
    if (spot.region || !may_be_placed(spot.file) || !find_bias(spot.file, place, &bias))
        return spot;
    struct perf_region code = code_of_given(spot.file, bias);
    if (has_address(&code, spot.pc) &&
        (spot.region = add_region(regions, batch, spot.file, code.mapping)))
        give_region(regions, batch, thread, spot.region);
    return spot;
}

// ---- Frames of call chains ----

enum frame_form {
    AS_OFFSET = 1 << 0,
    AS_ADDRESS = 1 << 1,
    AS_EITHER = AS_OFFSET | AS_ADDRESS,
};

// The kernel and its modules have addresses in every version of perf.
static bool is_in_kernel(const struct perf_place *frame)
{
    return frame->address >> 63 || text_starts_with(frame->file, "[") ||
           text_ends_with(frame->file, ".ko") || text_find(frame->file, ".ko.");
}

static bool has_code_at_offset(const struct image *image, uint64_t offset, uint64_t *linked)
{
    return linked_code_at_offset(image, offset, linked) && linked_has_code(image, *linked);
}

// A file of debug info alone does not say at which offsets the code was.
static bool lacks_offsets(const struct image *image)
{
    uint64_t linked;
    return image && !has_code_at_offset(image, image->code_offset, &linked);
}

// Without lines for the mappings. What is merely no offset may be one in another build.
static bool may_be_address(struct perf_file *file, const struct perf_place *frame)
{
    uint64_t bias;
    if (!file->given->position_independent)
        return linked_has_code(file->given, frame->address);
    return frame->address > UINT32_MAX || (find_bias(file, frame, &bias) && bias != 0 &&
                                           linked_has_code(file->given, frame->address - bias));
}

// A mask of enum frame_form. A large program at a fixed address has offsets that are also
// addresses, and then the symbol tells.
static unsigned possible_forms(struct perf_regions *regions, struct batch *batch,
                               struct perf_file *file, const struct perf_place *frame)
{
    const struct perf_region *region = latest_region(file, has_offset, frame->address);
    unsigned forms = (region ? AS_OFFSET : 0U) |
                     (latest_region(file, has_address, frame->address) ? AS_ADDRESS : 0U);
    uint64_t linked;
    if (!forms && file->given)
        forms = (has_code_at_offset(file->given, frame->address, &linked) ? AS_OFFSET : 0U) |
                (may_be_address(file, frame) ? AS_ADDRESS : 0U);
    if (forms != AS_EITHER)
        return forms;
    if (region && region->mapping.start == region->mapping.offset)
        return 0; // both mean the same
    const struct image *image =
        region ? perf_region_code(regions->reader, batch, region) : file->given;
    if (!image || !image->module || !linked_code_at_offset(image, frame->address, &linked))
        return forms;
    unsigned named = (is_linked_at(image, linked, frame) ? AS_OFFSET : 0U) |
                     (is_linked_at(image, frame->address, frame) ? AS_ADDRESS : 0U);
    return named ? named : forms;
}

void perf_study_frame(struct perf_regions *regions, struct batch *batch,
                      const struct perf_place *frame)
{
    if (regions->telling_frames == ENOUGH_TELLING_FRAMES || !text_starts_with(frame->file, "/") ||
        is_in_kernel(frame))
        return;
    struct perf_file *file = file_named(regions, batch, frame->file);
    unsigned forms =
        file && !lacks_offsets(file->given) ? possible_forms(regions, batch, file, frame) : 0;
    if (forms != AS_OFFSET && forms != AS_ADDRESS)
        return;
    bool is_address = forms == AS_ADDRESS;
    regions->telling_frames =
        is_address == regions->frames_have_addresses ? regions->telling_frames + 1 : 1;
    regions->frames_have_addresses = is_address;
}

// The function in which the frame has its offset, if the image has one there.
static struct symbol function_of_frame(const struct image *image, const struct perf_place *frame)
{
    uint64_t linked = 0;
    struct symbol function = {0};
    if (image && image->module && linked_code_at_offset(image, frame->address, &linked))
        function = linked_function(image, linked);
    return linked - function.start == frame->offset ? function : (struct symbol){0};
}

// perf also calls a frame inlined, and so hides its file, where the debug info and the symbol table
// differ on the name, as for "f.constprop.0" or an alias.
static struct perf_file *file_of_inlined(struct perf_regions *regions, struct batch *batch,
                                         const struct perf_place *frame)
{
    const struct reader *reader = regions->reader;
    if (!reader->program || frame->offset == PERF_NO_OFFSET)
        return NULL;
    struct text name = own_name(frame->symbol);
    struct perf_file *likely = NULL;
    size_t candidates = 0;
    for (size_t i = 0; i < MIN(regions->files.count, MAX_SEARCHED_REGIONS); i++) {
        struct perf_file *file = regions->files.items[i];
        const struct perf_region *region = file->regions.count > 0 ? file->regions.items[0] : NULL;
        if (!region || !has_offset(region, frame->address))
            continue;
        struct symbol function = function_of_frame(perf_region_code(reader, batch, region), frame);
        if (may_be_named(&function, name))
            return file;
        // Without lines for the mappings, the right file may be none of these.
        if (function.name && regions->first_mapped && candidates++ == 0)
            likely = file;
    }
    const struct image *first = program_image(reader->program, 0);
    struct symbol function = function_of_frame(first, frame);
    if (may_be_named(&function, name))
        return file_named(regions, batch, text_of(first->path));
    return candidates == 1 ? likely : NULL;
}

// Where no line tells the address, any will do at which the user's files do not overlap.
static uint64_t invent_bias(const struct program *program, const struct image *image)
{
    return image->is_pinned || !image->position_independent
               ? image_load_bias(image)
               : (uint64_t)(program_image_number(program, image) - 1) << INVENTED_BIAS_SHIFT;
}

struct perf_spot perf_find_frame(struct perf_regions *regions, struct batch *batch,
                                 struct perf_thread *thread, const struct perf_place *frame)
{
    if (regions->frames_have_addresses || is_in_kernel(frame) ||
        (frame->has_file_column && !frame->is_inlined && frame->file.length == 0))
        return perf_find_address(regions, batch, thread, frame);
    struct perf_spot spot = {frame->address, frame->file.length > 0
                                                 ? file_named(regions, batch, frame->file)
                                                 : file_of_inlined(regions, batch, frame)};
    if (!spot.file) {
        regions->doubtful_frames += !frame->has_file_column && frame->symbol.length == 0;
        return spot;
    }
    if ((spot.is_outside = lacks_offsets(spot.file->given)))
        return spot;
    if (regions->telling_frames == 0 && !frame->is_inlined && frame->has_file_column &&
        possible_forms(regions, batch, spot.file, frame) == AS_EITHER) {
        regions->doubtful_frames++;
        return (struct perf_spot){frame->address};
    }
    if (spot.file->given && spot.file->regions.count == 0) {
        uint64_t bias = invent_bias(regions->reader->program, spot.file->given);
        add_region(regions, batch, spot.file, code_of_given(spot.file, bias).mapping);
    }
    spot.region = use_region(regions, batch, thread, spot.file, has_offset, frame->address);
    if (spot.region)
        spot.pc += spot.region->mapping.start - spot.region->mapping.offset;
    else
        spot.is_outside = true;
    return spot;
}

// ---- Whether the user's files are the ones that ran ----

struct name_search {
    struct text name;
    uint64_t linked;
    bool is_here, is_elsewhere;
};

static bool try_name(void *context, const struct symbol *symbol)
{
    struct name_search *search = context;
    if (symbol->name && text_is(search->name, symbol->name)) {
        bool is_here = symbol->start - symbol->image->bias == search->linked;
        *(is_here ? &search->is_here : &search->is_elsewhere) = true;
    }
    return true;
}

// Another name may be an alias or demangled, so it takes that very name at another place.
static bool is_named_elsewhere(const struct image *image, const struct symbol *function,
                               struct text name)
{
    struct name_search search = {name, function->start};
    if (!text_is(name, function->name))
        image_each_symbol(image, try_name, &search);
    return search.is_elsewhere && !search.is_here;
}

void perf_compare_place(struct perf_spot spot, const struct perf_place *place)
{
    struct perf_file *file = spot.file;
    bool has_offset = place->offset != PERF_NO_OFFSET;
    if (!(spot.region || spot.is_outside) || !file->given ||
        file->compared >= (has_offset ? MAX_COMPARED_PLACES : MAX_COMPARED_NAMES))
        return;
    uint64_t offset = spot.pc, linked;
    if (spot.region)
        offset += spot.region->mapping.offset - spot.region->mapping.start;
    if (!has_code_at_offset(file->given, offset, &linked)) {
        file->compared++;
        file->differed += !lacks_offsets(file->given);
        return;
    }
    struct symbol function = linked_function(file->given, linked);
    if (!function.name)
        return;
    file->compared++;
    file->differed += has_offset ? linked - function.start != place->offset
                                 : is_named_elsewhere(file->given, &function, place->symbol);
}

static bool has_run(const struct perf_file *file, const struct image *image)
{
    uint64_t build = file->regions.count > 0 ? file->regions.items[0]->mapping.build : 0;
    return file->given == image || (build && build == build_stamp(image));
}

bool perf_regions_check(const struct perf_regions *regions, struct error *error)
{
    struct reader *reader = regions->reader;
    if (!reader->program)
        return true;
    const struct image *first = program_image(reader->program, 0);
    bool is_named = first->was_found || regions->files.count == 0;
    for (size_t i = 0; i < regions->files.count; i++) {
        const struct perf_file *file = regions->files.items[i];
        is_named |= has_run(file, first);
        if (file->compared > 0 && lacks_offsets(file->given))
            warner_send(reader->warner,
                        "%s has only debug info, but perf goes by offsets in the file that ran; "
                        "give that file, and its debug info is looked up",
                        file->given->path);
        if (file->differed * TOLERATED_SHARE <= file->compared)
            continue;
        error_format(error,
                     "%s does not fit %s: %u of %u addresses are not in the code that perf says; "
                     "is it from another build?",
                     file->given->path, reader->name, file->differed, file->compared);
        if (!program_options(reader->program)->tolerates_misfit)
            return error_set(error, "%s --force uses it all the same", error->message);
        reader->contradicts_program = true;
        warner_send(reader->warner, "%s", error->message);
    }
    if (regions->doubtful_frames > 0)
        warner_send(
            reader->warner,
            "%s: %" PRIu64 " frames of call chains could not be placed: a bare number may "
            "be an address or an offset in a file; add 'dso,sym,symoff' to perf script's -F",
            reader->name, regions->doubtful_frames);
    if (!is_named)
        warner_send(reader->warner,
                    "%s names no file '%s'; if that ran under another name, give --trace-option "
                    "program=NAME",
                    reader->name, basename(first->path));
    return true;
}

void perf_regions_free(struct perf_regions *regions)
{
    for (size_t i = 0; i < regions->threads.count; i++)
        free(((struct perf_thread *)regions->threads.items[i].state)->regions.items);
    for (size_t i = 0; i < regions->any.regions.count; i++) {
        if (regions->any.regions.items[i]->walker)
            code_walker_free(regions->any.regions.items[i]->walker);
    }
    for (size_t i = 0; i < regions->files.count; i++)
        free(regions->files.items[i]->regions.items);
    free(regions->any.regions.items);
    free(regions->files.items);
    names_free(&regions->paths);
    hart_table_free(&regions->threads);
    arena_free(&regions->storage);
}
