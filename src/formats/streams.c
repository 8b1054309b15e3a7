#include "formats/streams.h"

#include <stdlib.h>

static uint32_t last_number(struct text name)
{
    uint64_t number = 0;
    while (name.length > 0) {
        if (!text_take_decimal(&name, &number))
            name = text_after(name, 1);
    }
    return number < MAX_STREAMS ? (uint32_t)number : 0;
}

bool streams_find(struct streams *streams, const struct reader *reader, struct text name,
                  struct text cpu, size_t *index, struct error *error)
{
    if (!names_add(&streams->names, name, index))
        return error_no_memory(error);
    if (*index < streams->harts.count)
        return true;
    if (*index >= MAX_STREAMS)
        return error_set(error, "%s: the trace names more than the limit of %d processors",
                         reader->name, MAX_STREAMS);
    uint32_t hart = last_number(cpu);
    while (map_get(&streams->taken, hart))
        hart++;
    return (map_put(&streams->taken, hart, 1) && array_push(&streams->harts, hart)) ||
           error_no_memory(error);
}

void streams_free(struct streams *streams)
{
    names_free(&streams->names);
    free(streams->harts.items);
    map_free(&streams->taken);
}
