// Tells from the start of an SWO capture how it is to be read. Nearly any byte is a valid header,
// and there may be no sync packet, so each reading is judged by the packets that rarely arise by
// chance.
#pragma once

#include "program/program.h"

enum {
    SWO_BARE = 0, // in place of an ID: the capture has no frames
    SWO_ANY_ID = 0xff,
};

struct swo_survey {
    uint8_t id;   // of the ITM, or SWO_BARE
    size_t start; // so many of its bytes come before the first packet
    size_t telling_packets, telling_bytes, invalid_packets,
        bytes; // the last without zeros between packets
    bool has_samples, has_exceptions, has_timestamps;
};

// `id` is the user's, or SWO_ANY_ID. The program may be NULL. False when memory runs out.
bool swo_survey(struct text head, uint8_t id, const struct program *program,
                struct swo_survey *survey);

// Whether it looks like a capture.
bool swo_survey_convinces(const struct swo_survey *survey);
