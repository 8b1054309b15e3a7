#include "formats/riscv_trace/etrace_packet.h"

#include <endian.h>

enum {
    LENGTH_MASK = 0x1f,
    FLOW_INSTRUCTIONS = 2, // in the reference flow's header
    FLOW_DATA = 3,
    ESP32_HEADER = 3, // the length, and a count of packets
    MAX_TAKEN = 56,   // bits that one load gives at any position
};

// An encoder drops equal bits from the top of a packet, so a read past its end repeats the last.
static inline uint64_t take_few(struct etrace_frame *frame, unsigned count)
{
    unsigned from = frame->at < frame->end ? frame->at : frame->end - 1, left = frame->end - from;
    uint64_t word;
    memcpy(&word, frame->bytes + from / 8, sizeof word);
    word = le64toh(word) >> from % 8;
    unsigned unused = left < MAX_TAKEN ? 64 - left : 0;
    word = (uint64_t)((int64_t)(word << unused) >> unused);
    frame->at += count;
    return word & ((UINT64_C(1) << count) - 1);
}

static inline uint64_t take(struct etrace_frame *frame, unsigned count)
{
    if (count <= MAX_TAKEN)
        return take_few(frame, count);
    uint64_t low = take_few(frame, 32);
    return low | take_few(frame, count - 32) << 32;
}

struct etrace_frame etrace_frame_at(const struct encoder_settings *settings, const uint8_t *bytes,
                                    size_t size)
{
    const uint8_t *values = settings->values;
    unsigned length = bytes[0] & LENGTH_MASK, flow = bytes[0] >> 5 & 3;
    struct etrace_frame frame = {.length = 1, .is_null = length == 0, .bytes = bytes, .at = 8};
    if (frame.is_null)
        return frame;
    bool is_esp32 = values[ETRACE_FRAMING] == ETRACE_ESP32;
    bool is_reference = values[ETRACE_FRAMING] == ETRACE_REFERENCE;
    frame.has_stamp = !is_esp32 && bytes[0] >> 7;
    unsigned stamp_bytes = frame.has_stamp ? values[ETRACE_TIMESTAMP_BYTES] : 0;
    size_t whole = is_esp32 ? length : 1 + values[ETRACE_SOURCE_BITS] / 8U + stamp_bytes + length;
    frame.is_damaged = is_esp32 ? bytes[0] > LENGTH_MASK || length <= ESP32_HEADER
                                : (is_reference && flow < FLOW_INSTRUCTIONS) ||
                                      (frame.has_stamp && stamp_bytes == 0);
    if (frame.is_damaged)
        return frame;
    frame.length = whole <= size ? whole : 0;
    if (frame.length == 0)
        return frame;
    frame.end = 8 * (unsigned)whole;
    frame.is_instructions = !is_reference || flow != FLOW_DATA;
    if (is_esp32) {
        frame.index = (uint16_t)take_few(&frame, 16);
        return frame;
    }
    if (values[ETRACE_SOURCE_BITS])
        frame.source = (uint32_t)take_few(&frame, values[ETRACE_SOURCE_BITS]);
    if (frame.has_stamp)
        frame.stamp = take(&frame, 8 * stamp_bytes);
    if (values[ETRACE_TYPE_BITS])
        frame.is_instructions &= take_few(&frame, values[ETRACE_TYPE_BITS]) == 0;
    return frame;
}

static unsigned address_width(const uint8_t *values)
{
    return values[ETRACE_ADDRESS_BITS] - values[ETRACE_LSB];
}

// Each of the bits after the address is sent as its difference from the bit before.
static void take_address(const uint8_t *values, struct etrace_frame *frame,
                         struct etrace_packet *packet)
{
    unsigned width = address_width(values);
    uint64_t address = take(frame, width), flags = take_few(frame, 2);
    packet->has_address = true;
    packet->address = address << values[ETRACE_LSB];
    packet->is_notified = (flags ^ address >> (width - 1)) & 1;
    packet->is_after_jump = (flags ^ flags >> 1) & 1;
}

static void take_branches(const uint8_t *values, struct etrace_frame *frame,
                          struct etrace_packet *packet)
{
    const unsigned full = 31;
    unsigned count = (unsigned)take_few(frame, 5);
    unsigned width = count == 0 ? full : UINT32_MAX >> __builtin_clz(count);
    packet->branches = (uint8_t)(count == 0 ? full : count);
    packet->map = (uint32_t)take_few(frame, width) & ((UINT32_C(1) << packet->branches) - 1);
    if (count > 0)
        take_address(values, frame, packet);
}

static void take_support(const uint8_t *values, struct etrace_frame *frame,
                         struct etrace_packet *packet)
{
    bool is_esp32 = values[ETRACE_FRAMING] == ETRACE_ESP32;
    packet->is_enabled = take_few(frame, 1);
    packet->has_other_mode = !is_esp32 && take_few(frame, 1);
    packet->status = (uint8_t)take_few(frame, 2);
    packet->options = is_esp32 ? 0 : (uint8_t)take_few(frame, 5);
}

static void take_sync(const uint8_t *values, struct etrace_frame *frame,
                      struct etrace_packet *packet)
{
    bool is_esp32 = values[ETRACE_FRAMING] == ETRACE_ESP32;
    if (packet->kind != ETRACE_CONTEXT)
        packet->map = (uint32_t)take_few(frame, 1);
    unsigned privilege_bits = values[ETRACE_PRIVILEGE_BITS];
    uint64_t level = take_few(frame, privilege_bits);
    if (privilege_bits > 0) // a single bit tells machine mode from user mode
        packet->privilege = privilege_letter(privilege_bits == 1 ? 3 * level : level);
    frame->at += (unsigned)values[ETRACE_TIME_BITS] + values[ETRACE_CONTEXT_BITS];
    if (packet->kind == ETRACE_CONTEXT)
        return;
    if (packet->kind == ETRACE_TRAP) {
        packet->cause = take(frame, values[ETRACE_CAUSE_BITS]);
        packet->is_interrupt = take_few(frame, 1);
        packet->is_at_handler = is_esp32 || take_few(frame, 1);
    }
    packet->has_address = true;
    packet->address = take(frame, address_width(values)) << values[ETRACE_LSB];
    if (packet->kind == ETRACE_TRAP && !packet->is_interrupt)
        packet->value = take(frame, values[ETRACE_ADDRESS_BITS]);
}

struct etrace_packet etrace_parse(const struct encoder_settings *settings,
                                  struct etrace_frame *frame)
{
    struct etrace_packet packet = {.kind = (enum etrace_kind)take_few(frame, 2)};
    if (packet.kind == ETRACE_BRANCHES) {
        take_branches(settings->values, frame, &packet);
    } else if (packet.kind == ETRACE_ADDRESS) {
        take_address(settings->values, frame, &packet);
    } else if (packet.kind == ETRACE_START) {
        packet.kind += (unsigned)take_few(frame, 2);
        if (packet.kind == ETRACE_SUPPORT)
            take_support(settings->values, frame, &packet);
        else
            take_sync(settings->values, frame, &packet);
    }
    return packet;
}
