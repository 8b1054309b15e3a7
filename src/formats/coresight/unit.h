// A trace unit: its protocol, and the registers that decide how its packets are read.
#pragma once

#include "base/buffer.h"

struct reader;

enum etm_protocol {
    ETM_V3,
    ETM_PTM,
    ETM_V4,
    ETM_ETE,
};

enum etm_register {
    ETM_CONFIG, // ETMCR or TRCCONFIGR: the user's choice. The others are fixed for a core.
    ETM_ETMIDR,
    ETM_ETMCCER,
    ETM_TRCIDR0,
    ETM_TRCIDR1,
    ETM_TRCIDR2,
    ETM_TRCIDR8,
    ETM_TRCDEVARCH,
    ETM_REGISTER_COUNT,
};

struct etm_unit {
    const char *core; // the row of etm_cores that it is made from, or NULL
    enum etm_protocol protocol;
    bool is_cortex_m, is_armv7;
    uint32_t registers[ETM_REGISTER_COUNT];
};

// Ends with a zeroed one. Of cores that fit a trace equally, the first is taken.
extern const struct etm_unit etm_cores[];

// In lower case, as --trace-option has them.
extern const char *const etm_register_keys[ETM_REGISTER_COUNT];

// ETE extends ETMv4, and PTM shares the sync packets of ETMv3.
static inline bool etm_is_v4(const struct etm_unit *unit)
{
    return unit->protocol >= ETM_V4;
}

// The bit of `config` that turns the return stack on; 0 for a protocol without one.
static inline uint32_t etm_return_stack_bit(enum etm_protocol protocol)
{
    return protocol == ETM_V3 ? 0 : protocol == ETM_PTM ? 1U << 29 : 1U << 12;
}

static inline bool etm_uses_return_stack(const struct etm_unit *unit)
{
    return unit->registers[ETM_CONFIG] & etm_return_stack_bit(unit->protocol);
}

// Whether `config` turns on the trace of data, or of conditional instructions that are no branches.
static inline bool etm_traces_more_than_flow(const struct etm_unit *unit)
{
    static const uint32_t bits[] = {[ETM_V3] = 0x10000c, [ETM_V4] = 0x30706, [ETM_ETE] = 0};
    return unit->registers[ETM_CONFIG] & bits[unit->protocol];
}

const char *etm_protocol_name(enum etm_protocol protocol);

// What the user has said of the unit.
struct etm_settings {
    const struct etm_unit *core; // or NULL
    uint32_t registers[ETM_REGISTER_COUNT];
    bool is_given[ETM_REGISTER_COUNT];
};

bool etm_settings_read(struct etm_settings *settings, const struct reader *reader,
                       struct error *error);

// The unit with the given registers in place of its own.
struct etm_unit etm_settings_apply(const struct etm_settings *settings, struct etm_unit unit);

// False if the unit contradicts them.
bool etm_settings_allow(const struct etm_settings *settings, const struct etm_unit *unit);

// Appends the options that, after those of `settings`, choose this unit.
void etm_unit_add_options(struct buffer *out, const struct etm_unit *unit,
                          const struct etm_settings *settings);

// The first A-sync packet, after which a decoder can start; NULL if there is none.
const char *etm_find_sync(struct text stream, bool is_v4);

// What the bytes of a source look like.
enum etm_look {
    ETM_LOOKS_UNSYNCED,
    ETM_LOOKS_SYNCED, // it has the sync packet of ETMv3 and PTM, but so has ITM
    ETM_LOOKS_V3,     // or PTM
    ETM_LOOKS_V4,     // or ETE
};

enum etm_look etm_look_of(struct text stream);
