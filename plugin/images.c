// In user mode, finds the file that each piece of code comes from, when it is first translated.
#include "plugin/maps.h"
#include "plugin/plugin.h"

// Guest addresses whose file, or lack of one, `run` has been told.
static struct extent {
    uint64_t start, end;
} * known;
static size_t known_count;

void images_forget(uint64_t start, uint64_t length)
{
    for (size_t i = known_count; i-- > 0;) {
        if (known[i].start < start + length && start < known[i].end)
            known[i] = known[--known_count];
    }
}

static bool find_mapping(uint64_t host, struct maps_entry *entry)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    bool is_found = false;
    while (!is_found && maps_next(maps, entry))
        is_found = entry->start <= host && host < entry->end;
    fclose(maps);
    return is_found;
}

void images_note_code(uint64_t pc)
{
    for (size_t i = known_count; i-- > 0;) {
        if (known[i].start <= pc && pc < known[i].end)
            return;
    }
    uint64_t host = plugin.guest_base + pc;
    struct maps_entry entry;
    if (!find_mapping(host, &entry))
        return;
    if (!(known = reallocarray(known, known_count + 1, sizeof *known)))
        plugin_give_up("out of memory");
    known[known_count++] =
        (struct extent){entry.start - plugin.guest_base, entry.end - plugin.guest_base};
    if (!entry.path[0])
        return;
    struct spool_mapping mapping = {plugin.process, pc, entry.file_offset + (host - entry.start)};
    memcpy(mapping.path, entry.path, sizeof mapping.path);
    if (!spool_add_mapping(plugin.spool, &mapping))
        plugin_give_up(NULL);
}
