#include "formats/swo/packets.h"

#include "base/cursor.h"

enum {
    SYNC_ZEROS = 5,
    SYNC_END = 0x80,
    CONTINUES = 0x80,
    HEADER_OVERFLOW = 0x70,
    HEADER_GLOBAL_LOW = 0x94,
    HEADER_GLOBAL_HIGH = 0xb4,
    IS_HARDWARE = 0x04,

    SOURCE_COUNTERS = 0,
    SOURCE_EXCEPTION = 1,
    SOURCE_SAMPLE = 2,
    SOURCE_PMU = 3,
    SOURCE_FIRST_MATCH = 8,
    SOURCE_FIRST_VALUE = 16,
    SOURCE_END = 24,
};

// Zeros beyond those of a sync are passed over, so that any number of them takes no memory.
static void read_zeros(struct cursor *cursor, struct itm_packet *packet)
{
    const uint8_t *first = cursor->at - 1;
    while (cursor_left(cursor) > 0 && *cursor->at == 0)
        cursor->at++;
    size_t count = (size_t)(cursor->at - first);
    if (count > SYNC_ZEROS) {
        cursor->at -= SYNC_ZEROS;
        packet->kind = ITM_OTHER;
    } else if (cursor_left(cursor) == 0) {
        cursor_fail(cursor);
    } else if (count == SYNC_ZEROS && *cursor->at == SYNC_END) {
        cursor->at++;
        packet->kind = ITM_SYNC;
    } else if (count == SYNC_ZEROS) {
        packet->kind = ITM_OTHER;
    }
}

// Seven bits in each byte. False if there are more than `most` bytes.
static bool read_continued(struct cursor *cursor, unsigned most, uint32_t *value)
{
    uint64_t sum = 0;
    for (unsigned i = 0; i < most; i++) {
        uint8_t byte = cursor_u8(cursor);
        *value = (uint32_t)(sum |= (uint64_t)(byte & ~CONTINUES) << 7 * i);
        if (!(byte & CONTINUES))
            return true;
    }
    return false;
}

static enum itm_kind read_protocol(uint8_t header, struct cursor *cursor, uint32_t *value)
{
    if (header == HEADER_OVERFLOW)
        return ITM_OVERFLOW;
    if ((header & 0x8f) == 0) {
        *value = header >> 4;
        return ITM_TIMESTAMP;
    }
    if ((header & 0xcf) == 0xc0)
        return read_continued(cursor, 4, value) ? ITM_TIMESTAMP : ITM_INVALID;
    if (header == HEADER_GLOBAL_LOW || header == HEADER_GLOBAL_HIGH)
        return read_continued(cursor, header == HEADER_GLOBAL_LOW ? 4 : 6, value) ? ITM_OTHER
                                                                                  : ITM_INVALID;
    if ((header & 0x0b) != 0x08)
        return ITM_INVALID;
    // An extension, whose fourth byte has eight bits.
    if ((header & CONTINUES) && !read_continued(cursor, 3, value))
        cursor_u8(cursor);
    *value = header >> 4;
    return header & (CONTINUES | IS_HARDWARE) ? ITM_OTHER : ITM_PAGE;
}

static enum itm_kind kind_of_sample(const struct itm_packet *packet)
{
    if (packet->size == 1)
        return packet->value == 0           ? ITM_SLEEP
               : packet->value == UINT8_MAX ? ITM_HIDDEN_SAMPLE
                                            : ITM_INVALID;
    if (packet->value == UINT32_MAX)
        return ITM_HIDDEN_SAMPLE;
    return packet->size == 4 && packet->value % 2 == 0 ? ITM_SAMPLE : ITM_INVALID;
}

static enum itm_kind read_hardware(unsigned source, struct itm_packet *packet)
{
    if (source == SOURCE_COUNTERS || source == SOURCE_PMU)
        return packet->size == 1 ? ITM_OTHER : ITM_INVALID;
    if (source == SOURCE_SAMPLE)
        return kind_of_sample(packet);
    if (source == SOURCE_EXCEPTION) {
        bool has_reserved_bits = packet->value & 0x8e00; // Armv8-M marks tail-chaining in bit 14
        packet->source = packet->value >> 12 & 3;
        packet->value %= ITM_EXCEPTIONS;
        return packet->size == 2 && packet->source && !has_reserved_bits ? ITM_EXCEPTION
                                                                         : ITM_INVALID;
    }
    if (source < SOURCE_FIRST_MATCH || source >= SOURCE_END)
        return ITM_INVALID;
    packet->source = source >> 1 & 3;
    packet->is_write = source & 1;
    return source >= SOURCE_FIRST_VALUE ? ITM_WATCH_VALUE
           : source & 1                 ? ITM_WATCH_ADDRESS
                                        : ITM_WATCH_PC;
}

bool itm_take(struct text *bytes, struct itm_packet *packet)
{
    struct cursor cursor = cursor_over(bytes->start, bytes->length, false);
    uint8_t header = cursor_u8(&cursor);
    if (cursor.failed)
        return false;
    *packet = (struct itm_packet){ITM_INVALID};
    if (header == 0) {
        read_zeros(&cursor, packet);
    } else if ((header & 3) == 0) {
        packet->kind = read_protocol(header, &cursor, &packet->value);
    } else {
        packet->size = (uint8_t)(1 << ((header & 3) - 1));
        packet->value = (uint32_t)cursor_unsigned(&cursor, packet->size);
        packet->source = header >> 3;
        packet->kind = header & IS_HARDWARE ? read_hardware(header >> 3, packet) : ITM_PORT_WRITE;
    }
    if (cursor.failed)
        return false;
    // What seemed the payload of a bad header may be the next packet.
    *bytes = text_after(
        *bytes, packet->kind == ITM_INVALID && header ? 1 : bytes->length - cursor_left(&cursor));
    return true;
}
