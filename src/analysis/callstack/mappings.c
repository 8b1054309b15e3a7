#include "analysis/callstack/mappings.h"

#include "program/linked.h"

#include <stdlib.h>

enum {
    SMALLEST_PAGE = 4096
};

// The index of the first range that ends after the address.
static size_t first_after(const address_space *space, uint64_t address)
{
    size_t low = 0, high = space->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (space->items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Puts a range in place of whatever lies there. One without an image leaves a hole.
static bool replace(address_space *space, struct mapped_range range)
{
    if (!array_reserve(space, 2))
        return false;
    struct mapped_range *items = space->items, parts[3];
    size_t first = first_after(space, range.start), end = first, count = 0;
    while (end < space->count && items[end].start < range.end)
        end++;
    if (end > first && items[first].start < range.start) {
        parts[count] = items[first];
        parts[count++].end = range.start;
    }
    if (range.image)
        parts[count++] = range;
    if (end > first && items[end - 1].end > range.end) {
        parts[count] = items[end - 1];
        parts[count++].start = range.end;
    }
    memmove(&items[first + count], &items[end], (space->count - end) * sizeof *items);
    memcpy(&items[first], parts, count * sizeof *items);
    space->count += count - (end - first);
    return true;
}

// A file that is given at two addresses, as a kernel may be, is one image.
static const struct image *original_of(const struct program *program, const struct image *image)
{
    for (size_t i = 0; image->module; i++) {
        if (program_image(program, i)->module == image->module)
            return program_image(program, i);
    }
    return image;
}

static bool add_image(const struct program *program, address_space *space,
                      const struct image *image, uint64_t bias)
{
    struct code_extent extent;
    for (size_t i = 0; (extent = image_extent(image, i)).end; i++) {
        struct mapped_range range = {extent.start + bias, extent.end + bias, bias,
                                     original_of(program, image), image->is_pinned};
        if (range.start < range.end && !replace(space, range))
            return false;
    }
    return true;
}

static bool copy_space(address_space *copy, const address_space *original)
{
    if (copy == original)
        return true;
    copy->count = 0;
    for (size_t i = 0; i < original->count; i++) {
        if (!array_push(copy, original->items[i]))
            return false;
    }
    return true;
}

bool mappings_start(struct mappings *mappings, const struct program *program)
{
    *mappings = (struct mappings){.program = program};
    for (size_t i = program ? program_image_count(program) : 0; i-- > 0;) {
        const struct image *image = program_image(program, i);
        if (image->placed && !image->shift &&
            !add_image(program, &mappings->first, image, image->bias))
            return false;
    }
    return copy_space(&mappings->initial, &mappings->first);
}

void mappings_free(struct mappings *mappings)
{
    for (size_t i = 0; i < mappings->spaces.capacity; i++) {
        address_space *space = mappings->spaces.slots[i].pointer;
        if (space)
            free(space->items);
        free(space);
    }
    map_free(&mappings->spaces);
    map_free(&mappings->harts);
    free(mappings->first.items);
    free(mappings->initial.items);
    *mappings = (struct mappings){0};
}

struct code_address mappings_find(const struct mappings *mappings, uint64_t pc)
{
    const address_space *space = map_get_pointer(&mappings->harts, mappings->hart);
    space = space ? space : &mappings->first;
    size_t index = first_after(space, pc);
    if (index == space->count || pc < space->items[index].start)
        return (struct code_address){NULL, pc};
    return (struct code_address){space->items[index].image, pc - space->items[index].bias};
}

bool mapping_bias(const struct event *event, const struct image *image, uint64_t *bias)
{
    uint64_t linked = event->value;
    *bias = image_load_bias(image);
    if (image->is_pinned || !image->position_independent)
        return true;
    if (!(event->flags & HAS_ADDRESS) || (event->change == MAPPING_ADD_AT_OFFSET &&
                                          !linked_code_at_offset(image, event->value, &linked)))
        return false;
    *bias = event->address - (event->flags & HAS_VALUE ? linked : linked_code_segment(image));
    return *bias % SMALLEST_PAGE == 0;
}

static address_space *space_numbered(struct mappings *mappings, uint64_t number)
{
    address_space *space = number ? map_get_pointer(&mappings->spaces, number) : &mappings->first;
    if (space)
        return space;
    if ((space = calloc(1, sizeof *space)) && map_put_pointer(&mappings->spaces, number, space))
        return copy_space(space, &mappings->initial) ? space : NULL;
    free(space);
    return NULL;
}

static bool switch_space(struct mappings *mappings, const struct event *event)
{
    address_space *space = space_numbered(mappings, event->value);
    const address_space *parent =
        event->change == MAPPING_FORK ? space_numbered(mappings, event->address) : space;
    return space && parent && copy_space(space, parent) &&
           map_put_pointer(&mappings->harts, event->hart, space);
}

// Removes the ranges of an image, or for NULL those with the bias.
static void remove_image(address_space *space, const struct image *image, uint64_t bias)
{
    size_t kept = 0;
    for (size_t i = 0; i < space->count; i++) {
        const struct mapped_range *range = &space->items[i];
        if (range->is_lasting || (image ? range->image != image : range->bias != bias))
            space->items[kept++] = *range;
    }
    space->count = kept;
}

bool mappings_apply(struct mappings *mappings, const struct event *event)
{
    address_space *space = map_get_pointer(&mappings->harts, event->hart);
    space = space ? space : &mappings->first;
    if (!mappings->program || (event_adds_image(event) && !event->image))
        return true;
    mappings->version++;
    if (event_adds_image(event)) {
        const struct image *image = program_image(mappings->program, event->image - 1);
        uint64_t bias;
        remove_image(space, image, 0);
        return !mapping_bias(event, image, &bias) ||
               add_image(mappings->program, space, image, bias);
    }
    if (event->change == MAPPING_SWITCH || event->change == MAPPING_FORK)
        return switch_space(mappings, event);
    if (event->change == MAPPING_EXEC)
        space->count = 0;
    else if (event->length == 0)
        remove_image(space, NULL, event->address);
    else if (event->address + event->length > event->address)
        return replace(space,
                       (struct mapped_range){event->address, event->address + event->length});
    return true;
}
