// The 16-byte vectors that every 64-bit processor has, in lanes of 1, 2, 4 and 8 bytes.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

typedef uint8_t byte_vector __attribute__((vector_size(16)));
typedef uint16_t pair_vector __attribute__((vector_size(16)));
typedef uint32_t quad_vector __attribute__((vector_size(16)));
typedef uint64_t word_vector __attribute__((vector_size(16)));

static inline byte_vector vector_load(const char *bytes)
{
    byte_vector vector;
    memcpy(&vector, bytes, sizeof vector);
    return vector;
}

// Whether a comparison held in every lane. Each lane must have all bits set or none.
static inline bool vector_is_all_true(byte_vector lanes)
{
#if defined(__SSE2__)
    return _mm_movemask_epi8((__m128i)lanes) == UINT16_MAX;
#else
    return (((word_vector)lanes)[0] & ((word_vector)lanes)[1]) == UINT64_MAX;
#endif
}

// Bit n is set if the comparison held in lane n.
static inline uint64_t vector_mask(byte_vector lanes)
{
#if defined(__SSE2__)
    return (uint16_t)_mm_movemask_epi8((__m128i)lanes);
#else
    const byte_vector weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    word_vector sums = (word_vector)(lanes & weights) * UINT64_C(0x0101010101010101) >> 56;
    return sums[0] | sums[1] << 8;
#endif
}

static inline bool vector_is_zero(byte_vector vector)
{
    return vector_is_all_true((byte_vector)(vector == 0));
}

// The low byte of each lane, the first lane's lowest.
static inline uint64_t vector_low_bytes(pair_vector vector)
{
    typedef uint8_t half_vector __attribute__((vector_size(8)));
    return (uint64_t) __builtin_convertvector(vector, half_vector);
}
