#include "analysis/callstack/mappings.h"

struct code_address mappings_find(const struct mappings *mappings, uint64_t pc)
{
    size_t count = mappings->program ? program_image_count(mappings->program) : 0;
    struct code_address found = {NULL, pc};
    for (size_t i = 0; i < count; i++) {
        const struct image *image = program_image(mappings->program, i);
        uint64_t linked = pc - image->bias;
        // An image that has not been placed only may lie there.
        if (linked >= image->code_start && linked < image->code_end &&
            (!found.image || (image->placed && !found.image->placed)))
            found = (struct code_address){image, linked};
    }
    return found;
}

bool mappings_apply(struct mappings *mappings, const struct event *event)
{
    mappings->version += event->kind == EVENT_MAPPING;
    return true;
}
