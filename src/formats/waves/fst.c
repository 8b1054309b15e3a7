// FST waveforms. A block of changes has each signal's apart, so only the wanted ones are unpacked.
#include "formats/waves/fst_file.h"
#include "formats/waves/sampler.h"

#include <sys/param.h>

enum {
    FST_HEADER_LENGTH = 329,
    BLOCK_START = 24, // bytes: the first and last time, and the writer's memory
    TIMES_END = 24,   // bytes: the sizes and the number of the times
    LONGEST_VARINTS = 30,
    SURVEY_MAX_WORK = 200000000,
};

// One wire's changes in the current block.
struct track {
    struct wave_wire *wire;
    struct buffer room;
    struct cursor changes;
    uint64_t head; // the first number of the next change
    uint64_t next; // the index of its time; UINT64_MAX after the last
};

struct fst {
    struct fst_file file;
    struct wave_sampler sampler;
    ARRAY(struct track) tracks;
    size_t next_block, next_pause;

    struct buffer time_room, room;
    struct cursor times; // the steps that are left
    uint64_t time, time_index;
    ARRAY(struct fst_span) places; // of each handle's changes; empty where it has none
};

extern const struct format fst_format;

static size_t detect(const struct line_index *head)
{
    struct cursor bytes = cursor_over(head->block.start, head->block.length, true);
    uint8_t type = cursor_u8(&bytes);
    uint64_t length = cursor_u64(&bytes);
    cursor_u64(&bytes);
    bool is_wrapped = type == 254 && cursor_u16(&bytes) == 0x1f8b;
    return is_wrapped || (type == 0 && length == FST_HEADER_LENGTH) ? head->block.length : 0;
}

// A real or a string has another width in the changes than among the names.
static bool is_vector(const struct fst *fst, const struct wave_wire *wire)
{
    return wire->code < fst->file.widths.count && fst->file.widths.items[wire->code] == wire->width;
}

static bool check_wires(const struct fst *fst, struct error *error)
{
    for (size_t i = 0; i < fst->sampler.wires.count; i++) {
        if (!is_vector(fst, fst->sampler.wires.items[i]))
            return error_set(error, "%s: a signal that is needed is no vector of bits",
                             fst->file.reader->name);
    }
    return true;
}

static bool add_tracks(struct fst *fst, unsigned uses)
{
    for (size_t i = 0; i < fst->sampler.wires.count; i++) {
        struct wave_wire *wire = fst->sampler.wires.items[i];
        if ((wire->uses & uses) && is_vector(fst, wire) &&
            !array_push(&fst->tracks, (struct track){wire}))
            return false;
    }
    return true;
}

static void close_fst(struct reader *reader)
{
    struct fst *fst = reader->state;
    if (!fst)
        return;
    for (size_t i = 0; i < fst->tracks.count; i++)
        buffer_free(&fst->tracks.items[i].room);
    free(fst->tracks.items);
    free(fst->places.items);
    buffer_free(&fst->time_room);
    buffer_free(&fst->room);
    wave_sampler_free(&fst->sampler);
    fst_file_free(&fst->file);
    free(fst);
}

static bool read_part(struct fst *fst, uint64_t start, uint64_t end, struct cursor *bytes,
                      struct error *error)
{
    return fst_read(&fst->file, (struct fst_span){start, end}, &fst->room, bytes, error);
}

// All the values at the start of the run, with a character for each bit.
static bool set_first_values(struct fst *fst, struct fst_span span, uint64_t size,
                             struct error *error)
{
    struct cursor values;
    if (!read_part(fst, span.start, span.end, &values, error) ||
        !fst_expand(&fst->file, FST_ZLIB, values, size, &fst->time_room, &values, error))
        return false;
    for (size_t handle = 0; handle < fst->file.widths.count; handle++) {
        uint32_t width = fst->file.widths.items[handle];
        const char *digits = (const char *)cursor_bytes(&values, width);
        struct wave_wire *wire = map_get_pointer(&fst->sampler.wires_by_code, handle);
        if (wire && digits && wire->width == width)
            wave_value_of_digits(wave_change(&fst->sampler, wire), (struct text){digits, width},
                                 width);
    }
    return true;
}

// Reads the front of a block, and finds the byte that names the method: offsets count from there.
static bool read_front(struct fst *fst, struct fst_span block, uint64_t *origin,
                       enum fst_method *method, struct error *error)
{
    struct cursor bytes;
    uint64_t at = block.start + BLOCK_START;
    if (!read_part(fst, at, MIN(at + LONGEST_VARINTS, block.end), &bytes, error))
        return false;
    const uint8_t *first = bytes.at;
    uint64_t size = cursor_uleb(&bytes), packed_size = cursor_uleb(&bytes);
    cursor_uleb(&bytes);
    at += (uint64_t)(bytes.at - first);
    struct fst_span values = {at, at + packed_size};
    if ((fst->next_block == 0 && !set_first_values(fst, values, size, error)) ||
        !read_part(fst, values.end, MIN(values.end + LONGEST_VARINTS, block.end), &bytes, error))
        return false;
    first = bytes.at;
    cursor_uleb(&bytes);
    *origin = values.end + (uint64_t)(bytes.at - first);
    *method = cursor_u8(&bytes);
    return !bytes.failed || fst_damaged(&fst->file, error);
}

// Each entry is a run of handles without changes, a step to the next handle's, or an earlier handle
// that has the same. Those are left as a span that ends at 0, and starts at that handle plus one.
static bool read_index(struct fst *fst, struct cursor index, struct fst_span data,
                       struct error *error)
{
    size_t count = fst->file.widths.count;
    fst->places.count = 0;
    if (!array_reserve(&fst->places, count))
        return error_no_memory(error);
    struct fst_span *places = memset(fst->places.items, 0, count * sizeof *places), *latest = NULL;
    uint64_t at = data.start, shared = 0;
    for (uint64_t handle = 0; cursor_left(&index) > 0 && handle < count;) {
        if (*index.at % 2 == 0) {
            uint64_t idle = cursor_uleb(&index) / 2;
            handle += MIN(idle, count);
            continue;
        }
        int64_t step = cursor_sleb(&index) >> 1;
        if (step > 0) {
            at += (uint64_t)step;
            if (latest)
                latest->end = at;
            *(latest = &places[handle++]) = (struct fst_span){at, data.end};
        } else {
            shared = step < 0 ? (uint64_t)-step : shared;
            places[handle++].start = shared;
        }
    }
    return !index.failed || fst_damaged(&fst->file, error);
}

static inline void find_next(struct track *track, uint64_t index)
{
    if (cursor_left(&track->changes) == 0) {
        track->next = UINT64_MAX;
        return;
    }
    track->head = cursor_uleb(&track->changes);
    unsigned value_bits = track->wire->width > 1 ? 1 : track->head & 1 ? 4 : 2;
    track->next = index + (track->head >> value_bits);
}

static bool load_track(struct fst *fst, struct track *track, enum fst_method method,
                       struct error *error)
{
    struct fst_span place = fst->places.items[track->wire->code];
    if (place.end == 0 && place.start - 1 < fst->file.widths.count)
        place = fst->places.items[place.start - 1];
    track->changes = cursor_over(NULL, 0, true);
    if (place.end != 0) {
        struct cursor packed;
        if (!read_part(fst, place.start, place.end, &packed, error))
            return false;
        uint64_t size = cursor_uleb(&packed); // 0 if it is not packed
        if (!fst_expand(&fst->file, size ? method : FST_ZLIB, packed,
                        size ? size : cursor_left(&packed), &track->room, &track->changes, error))
            return false;
    }
    find_next(track, 0);
    return true;
}

// The back of a block has the times, and before them the index with its length.
static bool load_block(struct fst *fst, struct error *error)
{
    struct fst_span block = fst->file.changes.items[fst->next_block];
    struct cursor bytes;
    uint64_t origin;
    enum fst_method method;
    fst->file.at = block.start;
    if (!read_front(fst, block, &origin, &method, error) ||
        !read_part(fst, block.end - TIMES_END, block.end, &bytes, error))
        return false;
    uint64_t size = cursor_u64(&bytes), times = block.end - TIMES_END - cursor_u64(&bytes);
    if (!read_part(fst, times, block.end - TIMES_END, &bytes, error) ||
        !fst_expand(&fst->file, FST_ZLIB, bytes, size, &fst->time_room, &fst->times, error) ||
        !read_part(fst, times - 8, times, &bytes, error))
        return false;
    uint64_t index = times - 8 - cursor_u64(&bytes);
    if (!read_part(fst, index, times - 8, &bytes, error) ||
        !read_index(fst, bytes, (struct fst_span){origin, index}, error))
        return false;
    uint64_t unpacked = 0;
    for (size_t i = 0; i < fst->tracks.count; i++) {
        struct track *track = &fst->tracks.items[i];
        if (!load_track(fst, track, method, error))
            return false;
        if ((unpacked += track->room.length) > FST_MAX_UNPACKED)
            return fst_past_limit(&fst->file, error);
    }
    fst->next_block++;
    fst->time = fst->time_index = 0;
    return true;
}

// The highest bit comes first, and the last byte is padded below.
static void unpack_bits(struct wave_value *value, const uint8_t *bytes, uint32_t width)
{
    size_t count = (width + 7) / 8, padding = 8 * count - width;
    if (count == sizeof(uint32_t)) {
        uint32_t bits;
        memcpy(&bits, bytes, sizeof bits);
        value->words[0] = (struct wave_word){be32toh(bits) >> padding};
        return;
    }
    *value = (struct wave_value){0};
    for (size_t i = 0; i < count; i++) {
        unsigned pair = bytes[count - 1 - i] | (i + 1 < count ? bytes[count - 2 - i] << 8 : 0);
        value->words[i / 8].bits |= (uint64_t)(pair >> padding & 0xff) << 8 * (i % 8);
    }
}

static void take_change(struct fst *fst, struct track *track)
{
    struct wave_value *value = wave_change(&fst->sampler, track->wire);
    uint32_t width = track->wire->width;
    bool has_letters = track->head & 1;
    if (width == 1 && !has_letters) {
        value->words[0] = (struct wave_word){track->head >> 1 & 1};
    } else if (width == 1) {
        wave_value_of_digits(value, (struct text){&"xzhuwl-?"[track->head >> 1 & 7], 1}, 1);
    } else {
        const uint8_t *bytes = cursor_bytes(&track->changes, has_letters ? width : (width + 7) / 8);
        if (!bytes)
            wave_value_of_digits(value, text_of("x"), width);
        else if (has_letters)
            wave_value_of_digits(value, (struct text){(const char *)bytes, width}, width);
        else
            unpack_bits(value, bytes, width);
    }
    find_next(track, track->next);
}

static void take_moment(struct fst *fst, struct batch *batch)
{
    fst->time += cursor_uleb(&fst->times);
    if (fst->time != fst->sampler.time)
        wave_move_to(&fst->sampler, fst->time, batch);
    for (; fst->next_pause < fst->file.pauses.count &&
           fst->file.pauses.items[fst->next_pause] < fst->time;
         fst->next_pause++)
        wave_pause(&fst->sampler, batch);
    for (size_t i = 0; i < fst->tracks.count; i++) {
        struct track *track = &fst->tracks.items[i];
        while (track->next == fst->time_index)
            take_change(fst, track);
    }
    fst->time_index++;
}

// After a block's last moment. Not all methods of packing have a checksum that would show damage.
static bool is_used_up(const struct fst *fst)
{
    for (size_t i = 0; fst->next_block > 0 && i < fst->tracks.count; i++) {
        if (fst->tracks.items[i].next != UINT64_MAX || fst->tracks.items[i].changes.failed)
            return false;
    }
    return !fst->times.failed;
}

// Takes one moment, or goes on to the next block. False when memory runs out.
static bool advance(struct fst *fst, struct batch *batch)
{
    struct error fault;
    if (cursor_left(&fst->times) > 0) {
        take_moment(fst, batch);
        return true;
    }
    if (!is_used_up(fst)) {
        batch->damage = "the changes in this block do not fit its times";
    } else if (fst->next_block < fst->file.changes.count) {
        if (load_block(fst, &fault))
            return true;
        if (fault.is_no_memory)
            return false;
        batch->damage = fst->file.is_past_limit
                            ? "this block's changes unpack to more than the limit of 1024 MB"
                            : "this block of changes cannot be unpacked";
    }
    batch->is_last = true;
    wave_move_to(&fst->sampler, fst->sampler.time, batch);
    return true;
}

static bool read_fst(struct reader *reader, struct batch *batch, struct error *error)
{
    struct fst *fst = reader->state;
    bool has_room = fst->tracks.count > 0 || add_tracks(fst, wave_uses_of(reader));
    while (has_room && batch->events.count < BATCH_FULL / 8 && !batch->is_last)
        has_room = advance(fst, batch);
    if (!has_room)
        return error_no_memory(error);
    batch->offset = MIN(fst->file.at, input_facts(reader->input)->stored_size);
    return true;
}

// The file is about to be refused. Each moment costs a look at every track.
static void survey(struct reader *reader)
{
    struct fst *fst = reader->state;
    struct batch batch = {0};
    bool has_room = add_tracks(fst, WAVE_FOR_INSTRUCTIONS);
    for (size_t work = 0; has_room && !batch.is_last && work < SURVEY_MAX_WORK &&
                          !wave_survey_is_over(&fst->sampler.survey);
         work += fst->tracks.count + 1)
        has_room = advance(fst, &batch);
    fst->sampler.survey.failed |= !has_room;
}

static bool open_fst(struct reader *reader, const struct line_index *head, struct error *error)
{
    (void)head;
    struct fst *fst = reader->state = calloc(1, sizeof *fst);
    struct wave_signals signals = {0};
    bool done =
        (fst || error_no_memory(error)) && fst_file_open(&fst->file, reader, &signals, error);
    if (done && fst->file.has_header)
        wave_set_tick(reader, fst->file.time_exponent);
    struct wave_source source = {&fst_format, survey};
    done = done && wave_sampler_start(&fst->sampler, reader, &signals, source, error) &&
           check_wires(fst, error);
    wave_signals_free(&signals);
    return done;
}

const struct format fst_format = {
    .name = "fst",
    .summary = "the same in GTKWave's compact format",
    .supplies = PORT_SUPPLIES,
    .options = wave_options,
    .seeks = true,
    .detect = detect,
    .open = open_fst,
    .close = close_fst,
    .read = read_fst,
};
