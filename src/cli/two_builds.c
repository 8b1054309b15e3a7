#include "cli/two_builds.h"

void warn_of_two_builds(const struct program *program, const char *advice,
                        const struct warner *warner)
{
    for (size_t i = 0; program && i < program_image_count(program); i++) {
        for (size_t k = 0; k < i; k++) {
            const struct image *a = program_image(program, k), *b = program_image(program, i);
            if (a->placed && b->placed && !a->overlay && !b->overlay &&
                a->code_start + image_load_bias(a) == b->code_start + image_load_bias(b)) {
                warner_send(warner, "%s and %s lie at the same address; if they are two builds, %s",
                            a->path, b->path, advice);
                return;
            }
        }
    }
}
