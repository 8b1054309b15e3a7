#include "cli/two_builds.h"

void warn_of_two_builds(const struct invocation *call)
{
    if (!call->program || program_image_count(call->program) != 2)
        return;
    const struct image *a = program_image(call->program, 0), *b = program_image(call->program, 1);
    if (a->placed && b->placed && a->code_start + a->bias == b->code_start + b->bias)
        warner_send(&call->warner,
                    "%s and %s lie at the same address; if they are two builds, give the first "
                    "run's as --base-elf",
                    a->path, b->path);
}
