// The compression methods of FST files.
#pragma once

#include "base/cursor.h"

enum fst_method {
    FST_ZLIB = 'Z',
    FST_GZIP = 'G',
    FST_LZ4 = '4',
    FST_FASTLZ = 'F',
};

// False unless `packed` gives exactly `size` bytes.
bool fst_unpack(enum fst_method method, struct cursor packed, uint8_t *room, size_t size);

// False for LZ4 in a build without liblz4.
bool fst_has_method(enum fst_method method);
