// Puts perf's samples together with their call chains, which may go on in the next block.
#pragma once

#include "formats/perf/regions.h"

// A zeroed one holds no sample.
struct perf_sample {
    bool is_open, has_chain;
    struct event event; // all but its place
    ARRAY(struct perf_place) frames;
    ARRAY(struct event) placed;
    size_t kept_count; // the text of so many frames is in `kept`, and not in the block
    struct arena kept;
    struct buffer label;
};

// In what follows, a lack of memory is left in the batch.

// No sample may be open.
void perf_sample_open(struct perf_sample *sample, struct batch *batch,
                      const struct perf_record *record, uint64_t count);

// Does nothing unless the open sample can have a chain.
void perf_sample_add_frame(struct perf_sample *sample, struct batch *batch,
                           const struct perf_place *frame);

// Adds the events of the open sample, if there is one.
void perf_sample_close(struct perf_sample *sample, struct perf_regions *regions,
                       struct batch *batch);

// At the end of a block: copies what the open sample has borrowed from it.
void perf_sample_keep(struct perf_sample *sample, struct batch *batch);

void perf_sample_free(struct perf_sample *sample);
