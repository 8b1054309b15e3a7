#include "images.h"

#include "control.h"

#include <link.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

// These are by the table's index. They change in a turn, and hooks read them outside one.
static struct listed_image listed[MAX_IMAGES];
static atomic_size_t listed_count;
static const struct spool *_Atomic listed_spool;

static struct image_set loaded;
static _Thread_local int own_unloads;

const struct listed_image *tracegloss_image_at(uintptr_t address)
{
    static const struct listed_image any = {.size = UINTPTR_MAX};
    if (listed_spool != tracegloss_current_spool)
        return NULL;
    // The first is the program, which stays.
    size_t count = tracegloss_process.unloads > own_unloads ? 1 : listed_count;
    for (size_t i = 0; i < count; i++) {
        if (listed[i].size && image_holds(&listed[i], address))
            return &listed[i];
    }
    return count == MAX_IMAGES ? &any : NULL;
}

const struct image_set *tracegloss_images_loaded(void)
{
    return &loaded;
}

// FNV-1a.
static uint64_t hash_name(const char *name)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (; *name; name++)
        hash = (hash ^ (uint8_t)*name) * 0x100000001b3;
    return hash;
}

static struct loaded_image describe(const struct dl_phdr_info *image)
{
    uintptr_t start = UINTPTR_MAX, end = 0;
    for (size_t i = 0; i < image->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &image->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD) {
            start = MIN(start, image->dlpi_addr + segment->p_vaddr);
            end = MAX(end, image->dlpi_addr + segment->p_vaddr + segment->p_memsz);
        }
    }
    return (struct loaded_image){image->dlpi_addr, start, start < end ? end - start : 0,
                                 hash_name(image->dlpi_name)};
}

// Absolute where it can be, since the log may be read in another folder. `path` is zeroed.
static void find_path(const char *name, char path[static PATH_MAX])
{
    size_t length = strnlen(name, PATH_MAX - 1), kept = 0;
    if (length == 0) {
        (void)!readlink("/proc/self/exe", path, PATH_MAX - 1);
    } else {
        if (name[0] != '/' && access(name, F_OK) == 0 && getcwd(path, PATH_MAX - 1 - length)) {
            kept = strlen(path);
            path[kept++] = '/';
        }
        size_t dropped = kept > 0 && strncmp(name, "./", 2) == 0 ? 2 : 0;
        *(char *)mempcpy(path + kept, name + dropped, length - dropped) = '\0';
    }
    for (char *line_end; (line_end = strchr(path, '\n'));)
        *line_end = '?';
}

struct survey {
    struct image_table *table;
    struct image_set found;
};

static int find_in_table(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct survey *survey = context;
    struct image_table *table = survey->table;
    struct loaded_image image = describe(info);
    size_t index = 0;
    while (index < table->count && memcmp(&table->items[index], &image, sizeof image) != 0)
        index++;
    if (index == MAX_IMAGES || image.size == 0)
        return 0;
    if (index == table->count) {
        table->items[index] = image;
        find_path(info->dlpi_name, table->paths[index]);
        table->count++;
    }
    image_set_add(&survey->found, index);
    return 0;
}

// The calls that wait were made among the earlier images, so they are written first.
static void change_images(struct spool_writer writer, const struct image_set *found)
{
    const struct image_table *table = &writer.spool->images;
    tracegloss_spool_write_all(writer);
    tracegloss_spool_set_images(writer, found);
    for (size_t i = 0; i < table->count; i++) {
        if (image_set_has(found, i) && !image_set_has(&loaded, i)) {
            listed[i].start = (uintptr_t)table->items[i].start;
            listed[i].size = (uintptr_t)table->items[i].size;
        } else if (!image_set_has(found, i) && image_set_has(&loaded, i)) {
            listed[i].size = 0;
            tracegloss_write_unload(writer, i);
        }
    }
    loaded = *found;
}

static void update_in_turn(struct spool_writer writer)
{
    if (listed_spool != writer.spool) {
        for (size_t i = 0; i < listed_count; i++)
            listed[i].size = 0;
        loaded = (struct image_set){0};
    }
    struct survey survey = {.table = &writer.spool->images};
    dl_iterate_phdr(find_in_table, &survey);
    if (memcmp(&survey.found, &loaded, sizeof loaded) != 0)
        change_images(writer, &survey.found);
    listed_count = survey.table->count;
    listed_spool = writer.spool;
}

// Called for the first image only, as a way to hold the dynamic linker's lock, which is recursive.
static int update_under_lock(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)info, (void)size, (void)context;
    struct turn turn = tracegloss_turn_begin();
    if (turn.log)
        update_in_turn(turn.writer);
    tracegloss_turn_end(turn);
    return 1;
}

void tracegloss_images_update(void)
{
    dl_iterate_phdr(update_under_lock, NULL);
}

void tracegloss_unload_begin(void)
{
    own_unloads++;
    tracegloss_process.unloads++;
}

void tracegloss_unload_end(void)
{
    struct section section;
    // A program that has called no hook must not claim the log.
    if (listed_count > 0 && tracegloss_section_begin(&section)) {
        tracegloss_images_update();
        tracegloss_section_end(&section);
    }
    tracegloss_process.unloads--;
    own_unloads--;
}
