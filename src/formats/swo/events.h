// Turns ITM packets into events. Exceptions become a log of entries and exits.
#pragma once

#include "formats/swo/packets.h"
#include "trace/format.h"

// What a comparator has reported of an access, whose value comes last.
struct swo_match {
    bool is_pending, has_pc;
    uint8_t address_size; // so many low bytes of the address are known
    uint32_t pc, address;
};

// Set the fields down to `clock`, and zero the rest.
struct swo_events {
    const struct reader *reader;
    struct text vectors; // the program's table; may be empty
    struct {
        bool is_known;
        uint64_t address;
    } watched[ITM_COMPARATORS];
    struct event clock; // its HAS_CYCLE and HAS_TIME, and those fields, go to each event

    uint16_t active[ITM_EXCEPTIONS]; // the handlers that have been entered, the innermost last
    size_t depth;
    struct swo_match matches[ITM_COMPARATORS];
    unsigned page;
    struct buffer lines[ITM_PAGES * ITM_PORTS_IN_PAGE]; // unfinished text, by port
    bool is_in_gap;
    uint64_t overflows, damaged, samples, stray_samples;
    uint64_t placed_samples;  // in the program's code
    unsigned unplaced_values; // a bit for each comparator whose address was missed
};

// A lack of memory is left in the batch.
void swo_events_add(struct swo_events *events, struct batch *batch,
                    const struct itm_packet *packet);

// At the end of the capture.
void swo_events_finish(struct swo_events *events, struct batch *batch);

void swo_events_free(struct swo_events *events);
