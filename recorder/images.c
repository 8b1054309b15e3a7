#include "images.h"

#include "control.h"

#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MAX_IMAGES = 4096
};

// Entries are only added, so they can be read outside a turn.
static struct listed_image listed[MAX_IMAGES];
static atomic_size_t listed_count;

const struct listed_image *tracegloss_image_at(int log, uintptr_t address)
{
    static const struct listed_image any = {.size = UINTPTR_MAX};
    size_t count = listed_count;
    for (size_t i = 0; i < count; i++) {
        if (listed[i].log == log && image_holds(&listed[i], address))
            return &listed[i];
    }
    return count == MAX_IMAGES ? &any : NULL;
}

static void write_line(struct spool_writer writer, const struct dl_phdr_info *image)
{
    // Static, since the caller may be on a small signal stack.
    static char line[PATH_MAX + 32];
    char *path = line + sprintf(line, "# image 0x%" PRIxPTR " ", (uintptr_t)image->dlpi_addr);
    size_t length = strnlen(image->dlpi_name, PATH_MAX);
    memcpy(path, image->dlpi_name, length);
    if (length == 0) {
        ssize_t got = readlink("/proc/self/exe", path, PATH_MAX);
        length = (size_t)MAX(got, 0);
    }
    for (char *line_end; (line_end = memchr(path, '\n', length));)
        *line_end = '?';
    path[length] = '\n';
    tracegloss_spool_write_text(writer, line, (size_t)(path - line) + length + 1);
}

static int list_image(struct dl_phdr_info *image, size_t size, void *context)
{
    (void)size, (void)context;
    uintptr_t start = UINTPTR_MAX, end = 0;
    for (size_t i = 0; i < image->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &image->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD) {
            start = MIN(start, image->dlpi_addr + segment->p_vaddr);
            end = MAX(end, image->dlpi_addr + segment->p_vaddr + segment->p_memsz);
        }
    }
    struct turn turn = tracegloss_turn_begin();
    if (turn.log && start < end && !tracegloss_image_at(turn.log, start)) {
        write_line(turn.writer, image);
        listed[listed_count] = (struct listed_image){turn.log, start, end - start};
        listed_count++;
    }
    tracegloss_turn_end(turn);
    return 0;
}

void tracegloss_images_list(void)
{
    dl_iterate_phdr(list_image, NULL);
}
