#include "formats/waves/fst_unpack.h"

#include <isa-l/igzip_lib.h>
#include <limits.h>
#ifndef WITHOUT_LZ4
#include <lz4.h>
#endif

static bool inflate_all(unsigned wrapper, struct cursor packed, uint8_t *room, size_t size)
{
    struct inflate_state state;
    isal_inflate_init(&state);
    state.crc_flag = wrapper;
    state.next_in = (uint8_t *)packed.at;
    state.avail_in = (uint32_t)cursor_left(&packed);
    state.next_out = room;
    state.avail_out = (uint32_t)size;
    return isal_inflate_stateless(&state) == ISAL_DECOMP_OK && state.avail_out == 0;
}

// The top three bits of a FastLZ instruction are 0 for literals, else the length of a match. Those
// of the first one are the level instead; level 2 has longer matches, and farther ones.
static bool unpack_fastlz(struct cursor packed, uint8_t *room, size_t size)
{
    const unsigned farthest_near = 8191;
    unsigned control = cursor_u8(&packed);
    bool is_level_2 = control >> 5;
    size_t done = 0;
    for (control &= 31; !packed.failed; control = cursor_u8(&packed)) {
        if (control < 32) {
            const uint8_t *literals = cursor_bytes(&packed, control + 1);
            if (!literals || control + 1 > size - done)
                return false;
            memcpy(room + done, literals, control + 1);
            done += control + 1;
        } else {
            size_t length = (control >> 5) + 2;
            for (unsigned more = UINT8_MAX; control >> 5 == 7 && more == UINT8_MAX;) {
                length += more = cursor_u8(&packed);
                more = is_level_2 ? more : 0;
            }
            size_t distance = (control & 31) << 8 | cursor_u8(&packed);
            if (is_level_2 && distance == farthest_near)
                distance += cursor_u16(&packed);
            if (packed.failed || distance >= done || length > size - done)
                return false;
            for (; length > 0; length--, done++)
                room[done] = room[done - distance - 1];
        }
        if (cursor_left(&packed) == 0)
            return done == size;
    }
    return false;
}

bool fst_has_method(enum fst_method method)
{
#ifdef WITHOUT_LZ4
    return method != FST_LZ4;
#else
    (void)method;
    return true;
#endif
}

bool fst_unpack(enum fst_method method, struct cursor packed, uint8_t *room, size_t size)
{
    if (size > INT_MAX || cursor_left(&packed) > INT_MAX)
        return false;
    packed.big_endian = true;
    if (method == FST_FASTLZ)
        return unpack_fastlz(packed, room, size);
#ifndef WITHOUT_LZ4
    if (method == FST_LZ4)
        return LZ4_decompress_safe((const char *)packed.at, (char *)room, (int)cursor_left(&packed),
                                   (int)size) == (int)size;
#endif
    return method != FST_LZ4 &&
           inflate_all(method == FST_GZIP ? ISAL_GZIP : ISAL_ZLIB, packed, room, size);
}
