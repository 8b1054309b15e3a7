#include "formats/swo/survey.h"

#include "formats/coresight/formatter.h"
#include "formats/swo/packets.h"

#include <sys/param.h>

enum {
    LONGEST_PACKET = 7,
    START_WINDOW = 256,
    SYNC_WINDOW = 4096,
    FRAMING_WINDOW = 32 << 10,
    INVALID_WEIGHT = 4, // bytes of telling packets
    FEWEST_TELLING = 3,
    TOLERATED_SHARE = 8, // one invalid packet for so many telling ones
};

static struct text at_most(struct text bytes, size_t length)
{
    return (struct text){bytes.start, MIN(bytes.length, length)};
}

static bool is_telling(const struct itm_packet *packet, const struct program *program)
{
    switch (packet->kind) {
    case ITM_SAMPLE:
        return !program || program_image_at(program, packet->value);
    case ITM_PORT_WRITE: // a character from printf
        return packet->source == 0 && packet->size == 1 && packet->value >= '\n' &&
               packet->value <= '~';
    default:
        return packet->kind == ITM_SYNC || packet->kind == ITM_SLEEP ||
               packet->kind == ITM_EXCEPTION;
    }
}

static struct swo_survey read_from(struct text stream, size_t start, const struct program *program)
{
    struct swo_survey survey = {.start = start};
    size_t timestamps = 0;
    stream = text_after(stream, start);
    struct itm_packet packet;
    for (size_t left = stream.length; itm_take(&stream, &packet); left = stream.length) {
        bool tells = is_telling(&packet, program);
        survey.telling_packets += tells;
        survey.telling_bytes += tells ? left - stream.length : 0;
        survey.bytes += packet.kind != ITM_OTHER ? left - stream.length : 0;
        survey.invalid_packets += packet.kind == ITM_INVALID;
        survey.has_samples |= packet.kind == ITM_SAMPLE || packet.kind == ITM_SLEEP;
        survey.has_exceptions |= packet.kind == ITM_EXCEPTION;
        timestamps += packet.kind == ITM_TIMESTAMP;
    }
    // Damage makes up a few.
    survey.has_timestamps =
        timestamps > 2 * survey.invalid_packets && timestamps * SYNC_WINDOW > survey.bytes;
    return survey;
}

static int64_t score(const struct swo_survey *survey)
{
    return (int64_t)survey->telling_bytes - INVALID_WEIGHT * (int64_t)survey->invalid_packets;
}

// A capture that begins inside a packet is read from a sync packet if one is near, since only that
// is certain.
static size_t find_start(struct text stream, const struct program *program)
{
    static const char sync[6] = "\0\0\0\0\0\x80";
    struct text window = at_most(stream, START_WINDOW);
    struct swo_survey best = read_from(window, 0, program);
    for (size_t start = 1; start < MIN(LONGEST_PACKET, window.length); start++) {
        struct swo_survey other = read_from(window, start, program);
        best = score(&other) > score(&best) ? other : best;
    }
    const char *near =
        best.start > 0 ? memmem(stream.start, MIN(stream.length, SYNC_WINDOW), sync, sizeof sync)
                       : NULL;
    return near ? (size_t)(near - stream.start) : best.start;
}

static struct swo_survey survey_stream(struct text stream, size_t id, const struct program *program)
{
    struct swo_survey survey = read_from(stream, find_start(stream, program), program);
    survey.id = (uint8_t)id;
    return survey;
}

static bool survey_sources(struct text head, uint8_t id, const struct program *program,
                           struct swo_survey *survey)
{
    struct buffer streams[FORMATTER_ID_COUNT] = {0};
    bool done = formatter_split(head, streams);
    for (size_t each = 1; each < FORMATTER_ID_COUNT; each++) {
        if (each == id || (id == SWO_ANY_ID && streams[each].length > 0)) {
            struct swo_survey other = survey_stream(buffer_text(&streams[each]), each, program);
            if (each == id || (other.telling_packets > 0 && score(&other) > score(survey)))
                *survey = other;
        }
        buffer_free(&streams[each]);
    }
    return done;
}

bool swo_survey(struct text head, uint8_t id, const struct program *program,
                struct swo_survey *survey)
{
    if (id == SWO_ANY_ID) {
        // With the wrong ELF file no sample would tell, and that has a message of its own.
        struct text window = at_most(head, FRAMING_WINDOW);
        *survey = survey_stream(window, SWO_BARE, NULL);
        if ((survey->invalid_packets > 0 || formatter_is_used(window)) &&
            !survey_sources(window, SWO_ANY_ID, NULL, survey))
            return false;
        id = survey->id;
    }
    if (id != SWO_BARE)
        return survey_sources(head, id, program, survey);
    *survey = survey_stream(head, SWO_BARE, program);
    return true;
}

bool swo_survey_convinces(const struct swo_survey *survey)
{
    return survey->telling_packets >= FEWEST_TELLING &&
           4 * survey->telling_bytes >= survey->bytes &&
           survey->invalid_packets * TOLERATED_SHARE <= survey->telling_packets;
}
