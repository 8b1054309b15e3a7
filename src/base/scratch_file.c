#include "base/scratch_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

bool scratch_file_open(struct output *file, const char *folder, struct error *error)
{
    folder = folder ? folder : getenv("TMPDIR");
    folder = folder && *folder ? folder : P_tmpdir;
    struct buffer path = {0};
    buffer_printf(&path, "%s/tracegloss-XXXXXX", folder);
    int descriptor = buffer_string(&path) ? mkstemp(path.bytes) : -1;
    bool is_open = descriptor >= 0 || error_system(error, folder);
    if (is_open) {
        unlink(path.bytes);
        *file = (struct output){.name = folder, .descriptor = descriptor};
    }
    buffer_free(&path);
    return is_open;
}
