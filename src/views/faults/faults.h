// The two outputs of `faults`.
#pragma once

#include "analysis/faults/intervals.h"

enum faults_form {
    FAULTS_TEXT,
    FAULTS_TSV,
    FAULTS_CSV,
    FAULTS_JSON,
};

struct faults_options {
    struct interval_options intervals;
    enum faults_form form;
    uint64_t rows;     // of each table in the summary; 0 for all
    bool omits_writes; // from the list of intervals
};

// The size of the fault space, and the most vulnerable variables and functions.
bool faults_show_summary(struct run *run, const struct faults_options *options,
                         struct output *output, struct error *error);

// A row for each byte of each interval, as in FAIL*'s table `trace`.
bool faults_show_intervals(struct run *run, const struct faults_options *options,
                           struct output *output, struct error *error);
