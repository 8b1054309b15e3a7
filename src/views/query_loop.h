// The loop of `symbolize` and addr2line: it reads addresses and prints an answer for each.
//
// The queries that are waiting are answered in order of address, which keeps the symbolizer's
// tables in the cache, and printed in the order asked. Output is flushed whenever no more input is
// waiting, so that another program can keep asking.
#pragma once

#include "base/output.h"
#include "program/spans.h"

// Set the first four members and zero the rest.
struct query_loop {
    struct output *output;
    // Gets a line without its LF or CRLF, and calls query_loop_ask for each address in it.
    bool (*read_line)(void *context, struct text line, struct error *error);
    // Adds to the output's buffer. `number` counts the queries as they were asked, from 0.
    bool (*answer)(void *context, uint64_t address, uint64_t number, struct error *error);
    void *context;

    uint64_t answered;
    span_list waiting; // each address, with its place in the list plus one
    ARRAY(struct answer_place) places;
    struct buffer answers, input;
};

bool query_loop_ask(struct query_loop *loop, uint64_t address, struct error *error);

// Answers the queries that are waiting.
bool query_loop_answer_waiting(struct query_loop *loop, struct error *error);

// Reads and answers standard input, to its end.
bool query_loop_run(struct query_loop *loop, struct error *error);

void query_loop_free(struct query_loop *loop);
