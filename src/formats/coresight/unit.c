#include "formats/coresight/unit.h"

#include "trace/format.h"

#include <inttypes.h>

#define V3(etmcr, etmidr, etmccer) .is_armv7 = true, .registers = {etmcr, etmidr, etmccer}
#define V4(...) .registers = {1, [ETM_TRCIDR0] = __VA_ARGS__}

// docs/formats/etm.md says where each row is from. `config` is that of the plainest trace.
const struct etm_unit etm_cores[] = {
    {"cortex-m4", ETM_V3, .is_cortex_m = true, V3(0x800, 0x4114f250, 0x18541800)},
    {"cortex-m3", ETM_V3, .is_cortex_m = true, V3(0x800, 0x4114f253, 0x18541800)},
    {"cortex-m7", ETM_V4, .is_cortex_m = true, .is_armv7 = true, V4(0x080006e1, 0x4100f401, 4)},
    {"cortex-m33", ETM_V4, .is_cortex_m = true, V4(0x280006e1, 0x4100f421, 4)},
    {"cortex-a7", ETM_V3, V3(0x800, 0x410cf250, 0x344008f2)},
    {"cortex-r5", ETM_V3, V3(0x800, 0x4104f230, 0x000009ba)},
    {"cortex-a15", ETM_PTM, V3(0, 0x411cf312, 0x34c01ac2)},
    {"cortex-a9", ETM_PTM, V3(0, 0x411cf301, 0x000008ea)},
    {"cortex-a53", ETM_V4, V4(0x28000ea1, 0x4100f403, 0x488)},
    {"cortex-a57", ETM_V4, V4(0x28000ea1, 0x4100f402, 0x488)},
    {"cortex-a72", ETM_V4, V4(0x28000ea1, 0x4100f400, 0x488)},
    {"armv8.2-a", ETM_V4, V4(0x28000ea1, 0x4100f424, 0x20001088)},
    {"armv9-a", ETM_ETE, V4(0x2801cea1, 0x4100fff0, 0xd0001088, 0, 0x47705a13)},
    {0},
};

const char *const etm_register_keys[ETM_REGISTER_COUNT] = {
    "config", "etmidr", "etmccer", "trcidr0", "trcidr1", "trcidr2", "trcidr8", "trcdevarch",
};

const char *etm_protocol_name(enum etm_protocol protocol)
{
    static const char *const names[] = {"ETMv3", "PTM", "ETMv4", "ETE"};
    return names[protocol];
}

// People also leave out "cortex-".
static const struct etm_unit *core_named(const char *name)
{
    for (const struct etm_unit *core = etm_cores; core->core; core++) {
        struct text tail = text_of(core->core);
        if (text_is_ignoring_case(tail, name) ||
            (text_take(&tail, "cortex-") && text_is_ignoring_case(tail, name)))
            return core;
    }
    return NULL;
}

static bool refuse_core(const char *name, const struct reader *reader, struct error *error)
{
    error_format(error, "%s: the core '%s' is not in the table, which has", reader->name, name);
    for (const struct etm_unit *core = etm_cores; core->core; core++)
        error_format(error, "%s %s%s", error->message, core->core, core[1].core ? "," : "");
    return error_set(error, "%s; without the option, one that fits the trace is chosen",
                     error->message);
}

bool etm_settings_read(struct etm_settings *settings, const struct reader *reader,
                       struct error *error)
{
    *settings = (struct etm_settings){0};
    const char *core = reader_setting(reader, "core");
    if (core && !(settings->core = core_named(core)))
        return refuse_core(core, reader, error);
    for (size_t i = 0; i < ETM_REGISTER_COUNT; i++) {
        uint64_t value = 0;
        if (!reader_setting_number(reader, etm_register_keys[i], UINT32_MAX, &value, error))
            return false;
        settings->registers[i] = (uint32_t)value;
        settings->is_given[i] = reader_setting(reader, etm_register_keys[i]);
    }
    return true;
}

struct etm_unit etm_settings_apply(const struct etm_settings *settings, struct etm_unit unit)
{
    for (size_t i = 0; i < ETM_REGISTER_COUNT; i++)
        unit.registers[i] = settings->is_given[i] ? settings->registers[i] : unit.registers[i];
    return unit;
}

bool etm_settings_allow(const struct etm_settings *settings, const struct etm_unit *unit)
{
    const struct etm_unit *core = settings->core;
    struct etm_unit wanted = etm_settings_apply(settings, core ? *core : *unit);
    if (!settings->is_given[ETM_CONFIG])
        wanted.registers[ETM_CONFIG] = unit->registers[ETM_CONFIG];
    return wanted.core == unit->core &&
           memcmp(wanted.registers, unit->registers, sizeof unit->registers) == 0;
}

void etm_unit_add_options(struct buffer *out, const struct etm_unit *unit,
                          const struct etm_settings *settings)
{
    const struct etm_unit *core = unit->core ? core_named(unit->core) : NULL;
    if (core)
        buffer_printf(out, " --trace-option core=%s", core->core);
    for (size_t i = 0; i < ETM_REGISTER_COUNT; i++) {
        uint32_t value = unit->registers[i];
        if (i == ETM_CONFIG || settings->is_given[i] || value != (core ? core->registers[i] : 0))
            buffer_printf(out, " --trace-option %s=0x%" PRIx32, etm_register_keys[i], value);
    }
}

static struct text sync_packet(bool is_v4)
{
    static const char v4[] = "\0\0\0\0\0\0\0\0\0\0\0\x80";
    return text_after((struct text){v4, sizeof v4 - 1}, is_v4 ? 0 : 6);
}

const char *etm_find_sync(struct text stream, bool is_v4)
{
    struct text sync = sync_packet(is_v4);
    return memmem(stream.start, stream.length, sync.start, sync.length);
}

// An I-sync packet need not follow, and chips send it at times of its own. Until it comes, nearly
// all packets of ETMv3 and PTM are atoms or addresses, as those of ITM are not.
static bool begins_as_v3(struct text packets)
{
    enum {
        I_SYNC = 0x08,
        EXCEPTION_EXIT = 0x76,
        CONVINCING_BYTES = 64,
        CONVINCING_ATOMS = 8,
    };
    const uint8_t *bytes = (const uint8_t *)packets.start;
    if (packets.length > 0 && bytes[0] == I_SYNC)
        return true;
    size_t atoms = 0;
    bool is_in_address = false; // bit 7 continues one, and after its first byte so may bit 6
    for (size_t i = 0; i < CONVINCING_BYTES; i++) {
        if (i == packets.length ||
            !(is_in_address || bytes[i] & 0x81 || bytes[i] == EXCEPTION_EXIT))
            return false;
        atoms += !is_in_address && (bytes[i] & 0x81) == 0x80;
        is_in_address = is_in_address ? bytes[i] & 0xc0 : (bytes[i] & 0x81) == 0x81;
    }
    return atoms >= CONVINCING_ATOMS;
}

static bool begins_as_v4(struct text packets)
{
    return text_starts_with(packets, "\x01"); // trace info
}

static bool has_after_sync(struct text stream, bool is_v4)
{
    for (const char *sync; (sync = etm_find_sync(stream, is_v4));) {
        stream = text_between(sync + sync_packet(is_v4).length, text_end(stream));
        if (is_v4 ? begins_as_v4(stream) : begins_as_v3(stream))
            return true;
    }
    return false;
}

enum etm_look etm_look_of(struct text stream)
{
    return !etm_find_sync(stream, false)   ? ETM_LOOKS_UNSYNCED
           : has_after_sync(stream, true)  ? ETM_LOOKS_V4
           : has_after_sync(stream, false) ? ETM_LOOKS_V3
                                           : ETM_LOOKS_SYNCED;
}
