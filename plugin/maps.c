#include "plugin/maps.h"

#include <stdlib.h>
#include <string.h>

// 7f3c1a000000-7f3c1a026000 r--p 00026000 fe:01 1835 /usr/lib/libc.so.6
bool maps_next(FILE *maps, struct maps_entry *entry)
{
    char line[PATH_MAX + 128], *at;
    if (!fgets(line, sizeof line, maps))
        return false;
    line[strcspn(line, "\n")] = '\0';
    entry->start = strtoull(line, &at, 16);
    entry->end = strtoull(at + (*at == '-'), &at, 16);
    at = strchrnul(at + (*at == ' '), ' ');
    entry->file_offset = strtoull(at, &at, 16);
    snprintf(entry->path, sizeof entry->path, "%s", strchrnul(at, '/'));
    return true;
}
