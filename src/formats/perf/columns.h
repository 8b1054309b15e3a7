// Which columns the lines of a file have. perf prints the same ones on each line of a kind, so one
// that lacks any has been damaged.
#pragma once

#include "formats/perf/records.h"

enum perf_column {
    PERF_COLUMN_THREAD = 1 << 0,
    PERF_COLUMN_TIME = 1 << 1,
    PERF_COLUMN_PERIOD = 1 << 2,
    PERF_COLUMN_NAME = 1 << 3,
    PERF_COLUMN_PLACE = 1 << 4,
    PERF_COLUMN_FILE = 1 << 5,
    PERF_COLUMN_INDENT = 1 << 6, // of a frame
};

enum {
    PERF_COLUMNS = 7
};

struct perf_tally {
    size_t lines, with_column[PERF_COLUMNS];
};

static inline unsigned perf_columns_of(const struct perf_record *record, struct text line)
{
    bool is_indented = record->kind == PERF_FRAME && is_blank(line.start[0]);
    return (record->has_thread ? PERF_COLUMN_THREAD : 0) |
           (record->has_time ? PERF_COLUMN_TIME : 0) |
           (record->has_period ? PERF_COLUMN_PERIOD : 0) |
           (record->name.length > 0 ? PERF_COLUMN_NAME : 0) |
           (record->has_place ? PERF_COLUMN_PLACE : 0) |
           (record->place.has_file_column ? PERF_COLUMN_FILE : 0) |
           (is_indented ? PERF_COLUMN_INDENT : 0);
}

static inline void perf_tally_add(struct perf_tally *tally, const struct perf_record *record,
                                  struct text line)
{
    unsigned columns = perf_columns_of(record, line);
    tally->lines++;
    for (unsigned i = 0; i < PERF_COLUMNS; i++)
        tally->with_column[i] += columns >> i & 1;
}

// Those that most of the lines have.
static inline unsigned perf_usual_columns(const struct perf_tally *tally)
{
    unsigned columns = 0;
    for (unsigned i = 0; i < PERF_COLUMNS; i++)
        columns |= (unsigned)(2 * tally->with_column[i] > tally->lines) << i;
    return columns;
}
