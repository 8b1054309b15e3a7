#include "formats/riscv_trace/ntrace_message.h"

#include <sys/param.h>

enum marker {
    GO_ON,
    END_OF_FIELD,
    RESERVED,
    END_OF_MESSAGE
};

enum {
    DATA_BITS = 6,
    SIFIVE_COUNTERS = 12, // an event with a field for each performance counter
};

static const struct layout {
    uint8_t fields; // variable ones, without the timestamp
    bool has_reason, has_type;
} layouts[64] = {
    [NTRACE_OWNERSHIP] = {1},
    [NTRACE_DIRECT_BRANCH] = {1},
    [NTRACE_INDIRECT_BRANCH] = {2, .has_type = true},
    [NTRACE_DATA] = {2},
    [NTRACE_ERROR] = {1, true},
    [NTRACE_SYNC] = {2, true},
    [NTRACE_DIRECT_BRANCH_SYNC] = {2, true},
    [NTRACE_INDIRECT_BRANCH_SYNC] = {2, true, true},
    [NTRACE_RESOURCE_FULL] = {1, true},
    [NTRACE_INDIRECT_HISTORY] = {3, .has_type = true},
    [NTRACE_INDIRECT_HISTORY_SYNC] = {3, true, true},
    [NTRACE_REPEAT_BRANCH] = {1},
    [NTRACE_CORRELATION] = {1, true, true},
    [NTRACE_EVENT] = {1, true, true},
    [NTRACE_EVENT_SYNC] = {1, true, true},
};

// Skips to the end of a message whose fields are of no use.
static size_t skip(const uint8_t *bytes, size_t size, struct ntrace_message *message)
{
    for (size_t i = 0; i < MIN(size, NTRACE_MAX_LENGTH); i++) {
        if ((bytes[i] & 3) == RESERVED)
            message->fault = "a byte has the reserved end marker";
        if ((bytes[i] & 3) == END_OF_MESSAGE)
            return i + 1;
    }
    message->fault = "a message has no end";
    return size < NTRACE_MAX_LENGTH ? 0 : NTRACE_MAX_LENGTH;
}

static size_t reject(const uint8_t *bytes, size_t size, struct ntrace_message *message,
                     const char *fault)
{
    message->fault = fault;
    return skip(bytes, size, message);
}

static uint64_t take_bits(uint64_t *value, unsigned count)
{
    uint64_t taken = *value & ((UINT64_C(1) << count) - 1);
    *value >>= count;
    return taken;
}

static size_t field_count(const struct ntrace_message *message)
{
    size_t count = layouts[message->code].fields;
    if (message->code == NTRACE_RESOURCE_FULL)
        return count + (message->reason == NTRACE_REPEATED_HISTORY);
    return message->code >= NTRACE_CORRELATION ? count + (message->type != 0) : count;
}

size_t ntrace_parse(const uint8_t *bytes, size_t size, unsigned source_bits,
                    struct ntrace_message *message)
{
    *message = (struct ntrace_message){.code = bytes[0] >> 2};
    const struct layout *layout = &layouts[message->code];
    if (layout->fields == 0)
        return skip(bytes, size, message);
    size_t length = 1, count = 0;
    unsigned marker = bytes[0] & 3;
    if (marker != GO_ON)
        return reject(bytes, size, message, "a message lacks a field");
    do {
        uint64_t value = 0;
        unsigned bits = 0;
        do {
            if (length == size)
                return 0;
            // Only an address may have spare bits, which extend it.
            if (bits >= 64 || (count == 0 && bits > 64 - DATA_BITS && bytes[length] >> (66 - bits)))
                return reject(bytes, size, message, "a field has more than 64 bits");
            marker = bytes[length] & 3;
            value |= (uint64_t)(bytes[length++] >> 2) << bits;
            bits += DATA_BITS;
        } while (marker == GO_ON);
        if (count == 0) {
            message->source = (uint16_t)take_bits(&value, source_bits);
            message->reason = (uint8_t)take_bits(&value, layout->has_reason ? 4 : 0);
            message->type = (uint8_t)take_bits(&value, layout->has_type ? 2 : 0);
            if (message->code >= NTRACE_EVENT && message->reason == SIFIVE_COUNTERS)
                return skip(bytes, size, message);
        }
        if (marker == RESERVED || count == NTRACE_MAX_FIELDS)
            return reject(bytes, size, message, "a message has too many fields");
        message->address_bits = count == 1 ? (uint8_t)bits : message->address_bits;
        message->stamp = message->fields[count++] = value;
    } while (marker != END_OF_MESSAGE);
    size_t expected = field_count(message);
    if (count < expected || count > expected + 1)
        message->fault =
            count < expected ? "a message lacks a field" : "a message has too many fields";
    message->has_stamp = count > expected;
    message->fields[expected] = 0;
    message->is_known = true;
    return length;
}
