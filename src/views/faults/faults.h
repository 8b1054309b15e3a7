// `faults`: the summary of the fault space, and its def/use intervals and their pilots.
#pragma once

#include "analysis/faults/intervals.h"
#include "views/table.h"

struct faults_options {
    struct interval_options intervals;
    enum table_form form;
    uint64_t rows;     // of each table in the summary; 0 for all
    bool omits_writes; // from the list of intervals or pilots
};

// The size of the fault space, and the most vulnerable variables and functions.
bool faults_show_summary(struct run *run, const struct faults_options *options,
                         struct output *output, struct error *error);

// The experiments of a campaign, as in FAIL*'s table `fsppilot`.
bool faults_show_pilots(struct run *run, const struct faults_options *options,
                        struct output *output, struct error *error);

// A row for each byte of each interval, as in FAIL*'s table `trace`.
bool faults_show_intervals(struct run *run, const struct faults_options *options,
                           struct output *output, struct error *error);
