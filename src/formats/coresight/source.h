// One trace source of a capture, which is one core: chooses or checks its settings, and turns its
// steps into events.
#pragma once

#include "formats/coresight/fit.h"

// What the sources of a trace have in common.
struct etm_trace {
    struct reader *reader;
    struct etm_settings settings;
    struct etm_code code;
    bool stamps_are_clock;
    uint32_t hart_count;
    size_t context_count, running_sources;
    size_t most_sources; // that are read at a time
};

enum etm_source_state {
    ETM_WAITING, // for enough bytes to tell what it is
    ETM_RUNNING,
    ETM_IGNORED,
};

// A process or task, as the unit's context ID names it. Each is a hart.
struct etm_context {
    uint32_t id, hart;
    uint64_t absent;  // cycles that others have taken
    uint64_t left_at; // the core's cycle
    uint64_t gaps;    // of the source, when it was left
};

// A zeroed one is waiting. It must not move.
struct etm_source {
    enum etm_source_state state;
    uint8_t id;       // 0 for a bare stream
    uint32_t hart;    // of its first context
    bool is_stated;   // by a snapshot, which has then set `stream.unit`
    uint64_t skipped; // bytes before those of the stream
    struct etm_stream stream;
    bool has_cycles, has_time;

    size_t delivered;         // of the flow's steps
    struct etm_step previous; // has the clocks of the last range of those
    bool follows_gap;
    uint64_t gaps;
    ARRAY(struct etm_context) contexts;
    struct map context_numbers;  // by ID: the place in `contexts`, plus 1
    struct etm_context *context; // the current one, or NULL

    uint64_t checked;             // contradictions for which other settings were tried
    unsigned cures;               // how many of those they have removed
    uint64_t first_contradiction; // an offset in the capture
};

// The question of which settings fit this sample of the source's bytes.
struct etm_question etm_source_question(struct etm_trace *trace, const struct etm_source *source,
                                        struct text sample);

// Makes a waiting source run, or ignores it if it traces no instructions. Fails if the settings or
// the ELF file do not fit the sample.
bool etm_source_start(struct etm_trace *trace, struct etm_source *source, struct text sample,
                      struct error *error);

// After etm_stream_advance: fails if the settings prove wrong only now. `offset` is how far the
// capture has been read.
bool etm_source_check(struct etm_trace *trace, struct etm_source *source, uint64_t offset,
                      struct error *error);

// Adds the events of the steps that are final. False if the batch fills up or is damaged first.
bool etm_source_deliver(struct etm_trace *trace, struct etm_source *source, struct batch *batch);

// At its end: warns of what is missing, and fails if most of it contradicts the code.
bool etm_source_report(const struct etm_trace *trace, const struct etm_source *source,
                       struct error *error);
