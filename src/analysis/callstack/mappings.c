#include "analysis/callstack/mappings.h"

struct code_address mappings_find(const struct mappings *mappings, uint64_t pc)
{
    size_t count = mappings->program ? program_image_count(mappings->program) : 0;
    for (size_t i = 0; i < count; i++) {
        const struct image *image = program_image(mappings->program, i);
        uint64_t linked = pc - image->bias;
        if (linked >= image->code_start && linked < image->code_end)
            return (struct code_address){image, linked};
    }
    return (struct code_address){NULL, pc};
}
