#include "analysis/profile/provenance.h"

#include <inttypes.h>
#include <stdlib.h>

const char *provenance_keep(struct provenance *provenance, struct text string)
{
    size_t number;
    return names_add(&provenance->strings, string, &number)
               ? provenance->strings.list.items[number].start
               : NULL;
}

bool provenance_list_images(struct provenance *provenance, const struct program *program)
{
    for (size_t i = 0; program && i < program_image_count(program); i++) {
        if (!array_push(&provenance->images, (struct image_record){*program_image(program, i)}))
            return false;
    }
    return true;
}

void provenance_identify_builds(struct provenance *provenance)
{
    for (size_t i = 0; i < provenance->images.count; i++)
        provenance->images.items[i].build = build_of(&provenance->images.items[i].image);
}

void provenance_add_title(const struct provenance *provenance, struct buffer *buffer)
{
    if (provenance->images.count > 0)
        buffer_add(buffer, basename(provenance->images.items[0].image.path));
    else if (provenance->name)
        buffer_add(buffer, provenance->name);
    else
        buffer_printf(buffer, "%" PRIu64 " traces", provenance->runs);
}

bool provenance_shares_build(const struct provenance *a, const struct provenance *b)
{
    bool is_same = a->images.count == b->images.count;
    for (size_t i = 0; is_same && i < a->images.count; i++)
        is_same = build_equals(&a->images.items[i].build, &b->images.items[i].build);
    return is_same;
}

void provenance_free(struct provenance *provenance)
{
    free(provenance->images.items);
    names_free(&provenance->strings);
    arena_free(&provenance->storage);
    *provenance = (struct provenance){0};
}
