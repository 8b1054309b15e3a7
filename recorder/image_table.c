#include "spool.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void write_line(struct spool_writer writer, const char *word, size_t index)
{
    const struct image_table *table = &writer.spool->images;
    // Static, since the caller may be on a small signal stack.
    static char line[PATH_MAX + 32];
    char *end = line + sprintf(line, "# %s 0x%" PRIx64 " ", word, table->items[index].bias);
    end = mempcpy(end, table->paths[index], strnlen(table->paths[index], PATH_MAX));
    *end++ = '\n';
    tracegloss_spool_write_text(writer, line, (size_t)(end - line));
}

void tracegloss_write_unload(struct spool_writer writer, size_t index)
{
    struct image_set *in_log = &writer.spool->images.in_log;
    if (!image_set_has(in_log, index))
        return;
    write_line(writer, "unload", index);
    in_log->words[index / 64] &= ~(UINT64_C(1) << index % 64);
}

static void write_image(struct spool_writer writer, size_t index)
{
    struct image_table *table = &writer.spool->images;
    const struct loaded_image *image = &table->items[index];
    for (size_t i = 0; i < table->count && i < MAX_IMAGES; i++) {
        const struct loaded_image *other = &table->items[i];
        if (other->start < image->start + image->size && image->start < other->start + other->size)
            tracegloss_write_unload(writer, i);
    }
    write_line(writer, "image", index);
    image_set_add(&table->in_log, index);
}

void tracegloss_write_images(struct spool_writer writer, const struct image_set *wanted)
{
    for (size_t word = 0; word < MAX_IMAGES / 64; word++) {
        uint64_t missing = wanted->words[word] & ~writer.spool->images.in_log.words[word];
        for (; missing; missing &= missing - 1)
            write_image(writer, 64 * word + (size_t)__builtin_ctzll(missing));
    }
}
