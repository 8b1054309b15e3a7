// Hart numbers for traces that name their processors: "cpu1", "board.cores2.core".
#pragma once

#include "base/names.h"
#include "trace/format.h"

enum {
    MAX_STREAMS = 4096
};

// A zeroed struct has no streams.
struct streams {
    struct names names;
    ARRAY(uint32_t) harts; // in order of arrival
    struct map taken;
};

// The index of the stream, in order of arrival. A new one's hart is the last number in `cpu`, or
// if that is taken, the next that is free. `name` tells the threads of one CPU apart.
bool streams_find(struct streams *streams, const struct reader *reader, struct text name,
                  struct text cpu, size_t *index, struct error *error);

void streams_free(struct streams *streams);
