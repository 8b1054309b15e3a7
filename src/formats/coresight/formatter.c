#include "formats/coresight/formatter.h"

#include <sys/param.h>

enum {
    LOOKAHEAD = 4096,      // bytes from which the alignment is judged
    RECHECK_WINDOW = 1024, // the same in mid-capture, where the next loss may be near
    SYNC_SIZE = 4,
    ID_PADDING = 0,
    ID_FLUSH = 0x7b,
    ID_TRIGGER = 0x7d,
    ID_UNKNOWN = 0x7f, // no frame can name it
};

static const char sync_word[] = "\xff\xff\xff\x7f";

static const char *find_sync(struct text bytes)
{
    return memmem(bytes.start, bytes.length, sync_word, SYNC_SIZE);
}

static bool starts_with_sync(struct text bytes)
{
    return bytes.length >= SYNC_SIZE && memcmp(bytes.start, sync_word, SYNC_SIZE) == 0;
}

static struct text at_most(struct text bytes, size_t length)
{
    return (struct text){bytes.start, bytes.length < length ? bytes.length : length};
}

// Takes the next 16 bytes that are no part of a sync. False if there are fewer.
static bool take_frame(struct text *bytes, uint8_t raw[FORMATTER_FRAME_SIZE])
{
    struct text rest = *bytes;
    for (size_t filled = 0; filled < FORMATTER_FRAME_SIZE; rest = text_after(rest, 2)) {
        if (filled == 0 && starts_with_sync(rest)) {
            rest = text_after(rest, 2);
        } else if (rest.length < 2) {
            return false;
        } else if (!text_starts_with(rest, "\xff\x7f")) {
            memcpy(&raw[filled], rest.start, 2);
            filled += 2;
        }
    }
    *bytes = rest;
    return true;
}

// Gives every data byte with its ID, also padding. `*id` carries over to the next frame.
static void unpack(const uint8_t raw[FORMATTER_FRAME_SIZE], uint8_t *id,
                   struct formatter_frame *frame)
{
    size_t count = 0;
    for (size_t i = 0; i < FORMATTER_FRAME_SIZE; i += 2) {
        bool flag = raw[FORMATTER_FRAME_SIZE - 1] >> i / 2 & 1;
        uint8_t previous = *id;
        if (raw[i] & 1) {
            *id = raw[i] >> 1;
        } else {
            frame->ids[count] = *id;
            frame->bytes[count++] = raw[i] | flag;
        }
        if (i + 2 < FORMATTER_FRAME_SIZE) {
            frame->ids[count] = flag ? previous : *id;
            frame->bytes[count++] = raw[i + 1];
        }
    }
    frame->count = (uint8_t)count;
}

static bool is_source(uint8_t id)
{
    return id != ID_PADDING && id < FORMATTER_ID_COUNT;
}

static bool is_reserved(uint8_t id)
{
    return id >= FORMATTER_ID_COUNT && id != ID_FLUSH && id != ID_TRIGGER;
}

// ---- Judging an alignment ----
//
// A trace repeats itself, since programs do. Reading it at the wrong offset flips low bits, takes
// flags for data and scatters it over made-up sources. So the right reading is the one with the
// fewest distinct pairs of bytes, whatever the protocols are.

// Counting each source's pairs apart tells alignments best, but makes many cores that run the same
// code look like noise.
enum counting {
    APART,
    TOGETHER,
};

struct disorder {
    enum counting counting;
    uint64_t seen[1024];
    uint8_t latest[0x80]; // of each source
    size_t cost;
};

static void disorder_add(struct disorder *disorder, uint8_t id, uint8_t byte)
{
    uint8_t owner = disorder->counting == APART ? id : 0;
    uint32_t hash = (uint32_t)(owner << 16 | disorder->latest[id] << 8 | byte) * 0x9e3779b1 >> 16;
    disorder->latest[id] = byte;
    uint64_t bit = UINT64_C(1) << hash % 64;
    disorder->cost += !(disorder->seen[hash / 64] & bit) || (id == ID_PADDING && byte != 0);
    disorder->seen[hash / 64] |= bit;
}

static size_t disorder_as_frames(struct text bytes, uint8_t id, enum counting counting)
{
    struct disorder disorder = {counting};
    for (uint8_t raw[FORMATTER_FRAME_SIZE]; take_frame(&bytes, raw);) {
        struct formatter_frame frame;
        unpack(raw, &id, &frame);
        for (size_t i = 0; i < frame.count; i++)
            disorder_add(&disorder, frame.ids[i], frame.bytes[i]);
    }
    return disorder.cost;
}

static size_t disorder_as_stream(struct text bytes)
{
    struct disorder disorder = {0};
    for (size_t i = 0; i < bytes.length; i++)
        disorder_add(&disorder, ID_UNKNOWN, (uint8_t)bytes.start[i]);
    return disorder.cost;
}

// True if the bytes are whole frames and syncs.
static bool are_whole_frames(struct text bytes)
{
    size_t length = bytes.length;
    for (size_t i = 0; i + 1 < bytes.length; i += 2)
        length -= text_starts_with(text_after(bytes, i), "\xff\x7f") ? 2 : 0;
    return length % FORMATTER_FRAME_SIZE == 0;
}

// The next place at which a frame may begin.
static size_t next_offset(struct text window, size_t offset)
{
    while (text_starts_with(text_after(window, offset), "\xff\x7f"))
        offset += 2;
    return offset + 1;
}

// The offset of the first frame. Another than 0 must be clearly better, since it leaves bytes out.
static size_t likeliest_offset(struct text window, uint8_t id)
{
    size_t best = 0, cost = disorder_as_frames(window, id, APART);
    size_t margin = FORMATTER_FRAME_SIZE + cost / 32;
    size_t to_beat = cost > margin ? cost - margin : 0;
    for (size_t tried = 1, offset = 0; tried < FORMATTER_FRAME_SIZE; tried++) {
        if ((offset = next_offset(window, offset)) >= window.length)
            break;
        cost = disorder_as_frames(text_after(window, offset), id, APART);
        if (cost < to_beat) {
            best = offset;
            to_beat = cost;
        }
    }
    bool is_confirmed = best && disorder_as_frames(text_after(window, best), id, TOGETHER) <
                                    disorder_as_frames(window, id, TOGETHER);
    return is_confirmed ? best : 0;
}

static bool names_reserved_id(struct text bytes)
{
    for (uint8_t raw[FORMATTER_FRAME_SIZE]; take_frame(&bytes, raw);) {
        for (size_t i = 0; i < FORMATTER_FRAME_SIZE; i += 2) {
            if (raw[i] & 1 && is_reserved(raw[i] >> 1))
                return true;
        }
    }
    return false;
}

// Counted apart, several cores that run the same code cost more than the few sources that a wrong
// offset makes up. So an offset that is far better when they are counted together wins.
static size_t offset_for_many_sources(struct text window, size_t best)
{
    size_t cost = disorder_as_frames(text_after(window, best), ID_UNKNOWN, TOGETHER);
    size_t to_beat = cost - MIN(cost, MAX(cost / 3, FORMATTER_FRAME_SIZE / 2));
    for (size_t tried = 0, offset = 0; tried < FORMATTER_FRAME_SIZE && offset < window.length;
         tried++, offset = next_offset(window, offset)) {
        struct text frames = text_after(window, offset);
        cost = disorder_as_frames(frames, ID_UNKNOWN, TOGETHER);
        if (cost < to_beat && !names_reserved_id(frames)) {
            best = offset;
            to_beat = cost;
        }
    }
    return best;
}

static size_t first_offset(struct text window)
{
    const char *sync = find_sync(window);
    if (!sync)
        return offset_for_many_sources(window, likeliest_offset(window, ID_UNKNOWN));
    size_t offset = 0;
    while (!are_whole_frames(text_between(window.start + offset, sync)))
        offset++;
    return offset;
}

// ---- Reading ----

bool deformatter_feed(struct deformatter *deformatter, struct text piece, bool is_last)
{
    struct buffer *held = &deformatter->held;
    size_t used = deformatter->position;
    if (used > 0) {
        memmove(held->bytes, held->bytes + used, held->length -= used);
        deformatter->trusted -= deformatter->trusted < used ? deformatter->trusted : used;
        deformatter->position = 0;
    }
    buffer_add_text(held, piece);
    deformatter->has_ended = is_last;
    return !held->failed;
}

static void skip_lost(struct deformatter *deformatter, size_t count)
{
    deformatter->position += count;
    deformatter->id = ID_UNKNOWN;
    deformatter->has_lost = true;
}

// At a sync word. If the next one is out of step, bytes were lost somewhere between the two.
static void pass_sync(struct deformatter *deformatter, struct text window)
{
    deformatter->position += SYNC_SIZE;
    window = text_after(window, SYNC_SIZE);
    const char *next = find_sync(window);
    if (!next)
        return;
    struct text between = text_between(window.start, next);
    deformatter->trusted = deformatter->position + between.length;
    if (!are_whole_frames(between))
        skip_lost(deformatter, between.length);
}

// False if the frame cannot be one, or stands where none begins; it has then been skipped.
static bool check_frame(struct deformatter *deformatter, struct text window,
                        const uint8_t raw[FORMATTER_FRAME_SIZE])
{
    bool has_reserved_id = false, has_new_id = false;
    for (size_t i = 0; i < FORMATTER_FRAME_SIZE; i += 2) {
        if (raw[i] & 1) {
            has_reserved_id |= is_reserved(raw[i] >> 1);
            has_new_id |= !deformatter->knows_id[raw[i] >> 1];
        }
    }
    if (has_new_id && deformatter->position >= deformatter->trusted &&
        window.length >= RECHECK_WINDOW / 4) {
        deformatter->trusted = deformatter->position + RECHECK_WINDOW / 4;
        window = at_most(window, RECHECK_WINDOW);
        size_t offset =
            find_sync(window) ? first_offset(window) : likeliest_offset(window, deformatter->id);
        if (offset > 0) {
            skip_lost(deformatter, offset);
            return false;
        }
        for (size_t i = 0; i < FORMATTER_FRAME_SIZE && !has_reserved_id; i += 2)
            deformatter->knows_id[raw[i] >> 1] |= raw[i] & 1;
    }
    if (has_reserved_id) {
        const char *sync = find_sync(at_most(window, FORMATTER_FRAME_SIZE + SYNC_SIZE));
        skip_lost(deformatter, sync ? (size_t)(sync - window.start) : FORMATTER_FRAME_SIZE);
    }
    return !has_reserved_id;
}

static void keep_sources(struct formatter_frame *frame)
{
    size_t count = 0;
    for (size_t i = 0; i < frame->count; i++) {
        frame->bytes[count] = frame->bytes[i];
        frame->ids[count] = frame->ids[i];
        count += is_source(frame->ids[i]);
    }
    frame->count = (uint8_t)count;
}

// An idle port sends nothing but ff 7f, even in the middle of a frame. Closes the frame up.
static void drop_idle_halfwords(struct deformatter *deformatter, struct text window)
{
    char *start = deformatter->held.bytes + deformatter->position;
    size_t kept = window.length & ~(size_t)1;
    for (size_t i = kept; i > 0; i -= 2) {
        if (memcmp(start + i - 2, "\xff\x7f", 2) != 0)
            memmove(start + (kept -= 2), start + i - 2, 2);
    }
    deformatter->position += kept;
}

bool deformatter_next(struct deformatter *deformatter, struct formatter_frame *frame)
{
    for (;;) {
        struct text window =
            at_most(text_after(buffer_text(&deformatter->held), deformatter->position), LOOKAHEAD);
        if (window.length < (deformatter->has_ended ? FORMATTER_FRAME_SIZE : LOOKAHEAD))
            return false;
        uint8_t raw[FORMATTER_FRAME_SIZE];
        struct text rest = window;
        if (!deformatter->is_aligned) {
            deformatter->is_aligned = true;
            deformatter->id = ID_UNKNOWN;
            deformatter->position += first_offset(window);
        } else if (starts_with_sync(window)) {
            pass_sync(deformatter, window);
        } else if (text_starts_with(window, "\xff\x7f")) {
            deformatter->position += 2;
        } else if (!take_frame(&rest, raw)) {
            if (window.length < LOOKAHEAD)
                return false;
            drop_idle_halfwords(deformatter, window);
        } else if (check_frame(deformatter, window, raw)) {
            deformatter->position += window.length - rest.length;
            unpack(raw, &deformatter->id, frame);
            keep_sources(frame);
            frame->follows_loss = deformatter->has_lost;
            deformatter->has_lost = false;
            return true;
        }
    }
}

void deformatter_free(struct deformatter *deformatter)
{
    buffer_free(&deformatter->held);
}

// True if two sync words stand a whole number of frames apart.
static bool has_synced_frames(struct text head)
{
    for (const char *sync = find_sync(head), *next; sync; sync = next) {
        head = text_between(sync + SYNC_SIZE, text_end(head));
        next = find_sync(head);
        if (next && next > head.start)
            return are_whole_frames(text_between(head.start, next));
    }
    return false;
}

bool formatter_is_used(struct text head)
{
    if (starts_with_sync(head) || has_synced_frames(head))
        return true;
    head = at_most(head, LOOKAHEAD);
    struct text frames = text_after(head, first_offset(head));
    frames.length -= frames.length % FORMATTER_FRAME_SIZE;
    return disorder_as_frames(frames, ID_UNKNOWN, TOGETHER) < disorder_as_stream(frames);
}

bool formatter_split(struct text head, struct buffer streams[FORMATTER_ID_COUNT])
{
    struct deformatter deformatter = {0};
    bool ok = deformatter_feed(&deformatter, head, true);
    for (struct formatter_frame frame; ok && deformatter_next(&deformatter, &frame);) {
        for (size_t i = 0; i < frame.count; i++) {
            buffer_add_char(&streams[frame.ids[i]], (char)frame.bytes[i]);
            ok &= !streams[frame.ids[i]].failed;
        }
    }
    deformatter_free(&deformatter);
    return ok;
}
