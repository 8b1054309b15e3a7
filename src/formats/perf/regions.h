// Where the files that perf names lie in memory.
//
// perf's lines tell a thread, but mostly not its process. Each place names its file, though. So
// every thread has an address space of its own, and is given a mapping when it first runs in it.
#pragma once

#include "base/names.h"
#include "formats/perf/records.h"
#include "trace/code_walk.h"
#include "trace/hart_table.h"

struct perf_file {
    struct text path; // empty for the file that stands for all
    ARRAY(struct perf_region *) regions;
    const struct image *given;   // the user's file of that name, or NULL
    bool is_program;             // by --trace-option program
    unsigned failed_searches;    // for a symbol in `given`
    unsigned compared, differed; // places, with the symbols of `given`

    const struct image *code; // see perf_region_code
    bool has_looked_for_code, was_missed;
};

struct perf_region {
    struct perf_mapping mapping;
    struct perf_file *file;
    struct code_walker *walker; // made when a branch first leads here
};

struct perf_thread {
    uint32_t hart;
    ARRAY(struct perf_region *) regions; // those that it has been given
    bool is_in_gap;

    // For following branches; 0 for none.
    uint64_t position; // the next instruction
    struct perf_region *region;
    uint64_t stopped_at; // where the trace has ended, at an instruction that may not have run
    uint64_t resumes_at; // where it must go on, unless code has run that it does not show
};

// Set the first two, and zero the rest.
struct perf_regions {
    struct reader *reader;
    // Harts count from 0 and are not thread IDs, so that the threads of two runs can be compared.
    bool numbers_threads;
    struct names paths;
    ARRAY(struct perf_file *) files; // by the number of the path
    struct perf_file any, *latest;
    const struct perf_file *first_mapped;
    struct hart_table threads;
    struct arena storage;
    // Some versions of perf print a frame's offset in its file, and others its address.
    bool frames_have_addresses;
    unsigned telling_frames;  // that have shown this, in a row
    uint64_t doubtful_frames; // that were not placed, since they could mean either
};

// A place as the events have it.
struct perf_spot {
    uint64_t pc;
    struct perf_file *file;     // NULL if perf does not know it
    struct perf_region *region; // NULL if no mapping is known
    bool is_outside;            // `pc` is an offset that no mapping of the file has
};

// In what follows, a lack of memory is left in the batch.

// NULL when memory runs out.
struct perf_thread *perf_thread_of(struct perf_regions *regions, struct batch *batch, uint32_t id);

void perf_regions_add(struct perf_regions *regions, struct batch *batch,
                      const struct perf_record *mapping);

// Both add the mapping events that must precede the place's own.
struct perf_spot perf_find_address(struct perf_regions *regions, struct batch *batch,
                                   struct perf_thread *thread, const struct perf_place *place);
struct perf_spot perf_find_frame(struct perf_regions *regions, struct batch *batch,
                                 struct perf_thread *thread, const struct perf_place *frame);

// Learns which form the frames have. Call it for all of a chain before perf_find_frame.
void perf_study_frame(struct perf_regions *regions, struct batch *batch,
                      const struct perf_place *frame);

// The user's file for a region, or else the one on this machine; NULL if there is neither.
const struct image *perf_region_code(const struct reader *reader, struct batch *batch,
                                     const struct perf_region *region);

// Notes whether the user's file has the symbol where perf found it.
void perf_compare_place(struct perf_spot spot, const struct perf_place *place);

// At the end: fails if one of the user's files is another build, and warns if none has run.
bool perf_regions_check(const struct perf_regions *regions, struct error *error);

// Adds a gap, unless the thread is in one, and forgets where the thread stands.
void perf_thread_lose(struct perf_thread *thread, struct batch *batch, struct text cause);

void perf_regions_free(struct perf_regions *regions);
