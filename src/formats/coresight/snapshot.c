#include "formats/coresight/snapshot.h"

#include "formats/coresight/ini.h"

#include <stdlib.h>
#include <strings.h>

struct core {
    const char *name, *type;
};

struct reading {
    struct etm_snapshot *snapshot;
    struct snapshot_folder folder;
    ARRAY(struct core) cores;
    struct error *error;
};

// For an entry of NULL it fails and leaves the error unchanged.
static char *keep(struct reading *reading, const struct ini_entry *entry)
{
    char *copy = entry ? arena_allocate(&reading->snapshot->arena, entry->value.length + 1) : NULL;
    if (copy)
        *(char *)mempcpy(copy, entry->value.start, entry->value.length) = '\0';
    else if (entry)
        error_no_memory(reading->error);
    return copy;
}

// A snapshot may be someone else's, and must not bring other files into a report.
static const char *keep_path(struct reading *reading, const struct ini *ini,
                             const struct ini_entry *entry)
{
    char *path = keep(reading, entry);
    if (!path)
        return NULL;
    for (char *slash = path; (slash = strchr(slash, '\\'));)
        *slash = '/';
    bool is_inside = path[0] && path[0] != '/';
    for (struct text rest = text_of(path), part; text_take_until(&rest, '/', &part);)
        is_inside &= !text_is(part, "..");
    return is_inside || ini_refuse(ini, entry, "is no file inside the folder", reading->error)
               ? path
               : NULL;
}

static bool open_ini(struct reading *reading, const char *path, struct ini *ini)
{
    struct snapshot_folder folder = reading->folder;
    struct input *input = path ? folder.open(folder.context, path, reading->error) : NULL;
    return ini_read(ini, input, SNAPSHOT_MAX_FILE, reading->error);
}

// `section` has the entries of one dump.
static bool read_dump(struct reading *reading, const struct ini *section)
{
    struct error *error = reading->error;
    const struct ini_entry *first = section->entries.items;
    const char *name = keep(reading, &(struct ini_entry){.value = first->section});
    if (!name)
        return false;
    if (reading->snapshot->dumps.count == SNAPSHOT_MAX_DUMPS)
        return ini_refuse(section, first, "is past the limit of 4,096 dumps", error);
    struct etm_dump dump = {keep_path(reading, section, ini_require(section, name, "file", error)),
                            .length = UINT64_MAX};
    const struct ini_entry *address =
                               dump.file ? ini_require(section, name, "address", error) : NULL,
                           *length = ini_find(section, name, "length"),
                           *offset = ini_find(section, name, "offset");
    return address && ini_number(section, address, &dump.address, error) &&
           (!length || ini_number(section, length, &dump.length, error)) &&
           (!offset || ini_number(section, offset, &dump.offset, error)) &&
           (array_push(&reading->snapshot->dumps, dump) || error_no_memory(error));
}

static bool read_dumps(struct reading *reading, const struct ini *device)
{
    struct ini_entry *entries = device->entries.items;
    for (size_t first = 0, end = 0; first < device->entries.count; first = end) {
        struct text section = entries[first].section;
        while (end < device->entries.count && entries[end].section.start == section.start)
            end++;
        if (section.length >= 4 && strncasecmp(section.start, "dump", 4) == 0 &&
            !read_dump(reading, &(struct ini){device->input, {entries + first, end - first}}))
            return false;
    }
    return true;
}

// False for a source of another kind, such as ITM.
static bool protocol_of(const char *type, enum etm_protocol *protocol)
{
    static const struct {
        const char *prefix;
        enum etm_protocol protocol;
    } types[] = {
        {"ETM3", ETM_V3}, {"PTM", ETM_PTM}, {"PFT", ETM_PTM}, {"ETM4", ETM_V4}, {"ETE", ETM_ETE},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        *protocol = types[i].protocol;
        if (strncasecmp(type, types[i].prefix, strlen(types[i].prefix)) == 0)
            return true;
    }
    return false;
}

static bool read_source(struct reading *reading, const struct ini *device,
                        struct snapshot_source source)
{
    struct error *error = reading->error;
    bool is_v4 = etm_is_v4(&source.unit);
    uint64_t value = 0;
    for (size_t i = 0; i < ETM_REGISTER_COUNT; i++) {
        const char *key = i != ETM_CONFIG ? etm_register_keys[i] : is_v4 ? "TRCCONFIGR" : "ETMCR";
        const struct ini_entry *entry = ini_find(device, "regs", key);
        if (!entry && i == ETM_CONFIG)
            return ini_require(device, "regs", key, error);
        if (entry && !ini_number(device, entry, &value, error))
            return false;
        source.unit.registers[i] = entry ? (uint32_t)value : 0;
    }
    const struct ini_entry *id = ini_find(device, "regs", is_v4 ? "TRCTRACEIDR" : "ETMTRACEIDR");
    if (id && !ini_number(device, id, &value, error))
        return false;
    source.id = id ? value & 0x7f : 0;
    source.unit.is_armv7 = !is_v4;
    return array_push(&reading->snapshot->sources, source) || error_no_memory(error);
}

static bool read_device(struct reading *reading, const struct ini *device)
{
    const struct ini_entry *type_entry = ini_find(device, "device", "type");
    const char *name = keep(reading, ini_require(device, "device", "name", reading->error));
    const char *type = type_entry ? keep(reading, type_entry) : "";
    struct snapshot_source source = {name};
    if (!name || !type || !read_dumps(reading, device))
        return false;
    if (protocol_of(type, &source.unit.protocol))
        return read_source(reading, device, source);
    return array_push(&reading->cores, (struct core){name, type}) ||
           error_no_memory(reading->error);
}

static bool read_devices(struct reading *reading, const struct ini *top)
{
    for (size_t i = 0, count = 0; i < top->entries.count; i++) {
        const struct ini_entry *entry = &top->entries.items[i];
        if (!text_is_ignoring_case(entry->section, "device_list"))
            continue;
        if (++count > SNAPSHOT_MAX_DEVICES)
            return ini_refuse(top, entry, "is past the limit of 1,024 devices", reading->error);
        struct ini device;
        bool is_read = open_ini(reading, keep_path(reading, top, entry), &device) &&
                       read_device(reading, &device);
        ini_free(&device);
        if (!is_read)
            return false;
    }
    return true;
}

static bool read_buffer(struct reading *reading, const struct ini *trace, const char *section)
{
    static const char *const framings[] = {[ETM_BARE] = "source_data",
                                           [ETM_FRAMED] = "coresight",
                                           [ETM_DSTREAM] = "dstream_coresight"};
    struct error *error = reading->error;
    struct snapshot_buffer buffer = {keep(reading, ini_require(trace, section, "name", error))};
    if (!buffer.name ||
        !(buffer.file = keep_path(reading, trace, ini_require(trace, section, "file", error))))
        return false;
    const struct ini_entry *format = ini_require(trace, section, "format", error);
    for (size_t i = 0; format && i < COUNT_OF(framings); i++) {
        buffer.framing = (enum etm_framing)i;
        if (text_is_ignoring_case(format->value, framings[i]))
            return array_push(&reading->snapshot->buffers, buffer) || error_no_memory(error);
    }
    return format && ini_refuse(trace, format, "is no known format of a trace buffer", error);
}

static bool read_buffers(struct reading *reading, const struct ini *trace)
{
    const struct ini_entry *list = ini_require(trace, "trace_buffers", "buffers", reading->error);
    if (!list)
        return false;
    for (struct text rest = list->value, name; text_take_until(&rest, ',', &name);) {
        if (reading->snapshot->buffers.count == SNAPSHOT_MAX_BUFFERS)
            return ini_refuse(trace, list, "is past the limit of 256 buffers", reading->error);
        const char *section = keep(reading, &(struct ini_entry){.value = text_trim(name)});
        if (!section || !read_buffer(reading, trace, section))
            return false;
    }
    return true;
}

// A type is a core's name, such as "Cortex-M7", or an architecture's, such as "ARMv7-M".
static void take_core_type(struct etm_unit *unit, const char *type)
{
    unit->is_cortex_m = strcasestr(type, "-M");
    unit->is_armv7 |= strcasestr(type, "ARMv7") || strcasecmp(type, "Cortex-M7") == 0 ||
                      strcasecmp(type, "Cortex-R7") == 0 || strcasecmp(type, "Cortex-R8") == 0;
}

static void connect(struct reading *reading, const struct ini *trace,
                    struct snapshot_source *source)
{
    const struct etm_snapshot *snapshot = reading->snapshot;
    const struct ini_entry *core = NULL, *buffer = ini_find(trace, "source_buffers", source->name);
    bool lists_buffers = false;
    for (size_t i = 0; i < trace->entries.count; i++) {
        const struct ini_entry *entry = &trace->entries.items[i];
        lists_buffers |= text_is_ignoring_case(entry->section, "source_buffers");
        if (text_is_ignoring_case(entry->section, "core_trace_sources") &&
            text_is(entry->value, source->name))
            core = entry;
    }
    for (size_t i = 0; core && i < reading->cores.count; i++) {
        if (text_is(core->key, reading->cores.items[i].name))
            take_core_type(&source->unit, reading->cores.items[i].type);
    }
    for (size_t i = 0; i < snapshot->buffers.count && !source->buffer; i++) {
        if (buffer ? text_is(buffer->value, snapshot->buffers.items[i].name) : !lists_buffers)
            source->buffer = &snapshot->buffers.items[i];
    }
}

bool etm_snapshot_read(struct etm_snapshot *snapshot, struct snapshot_folder folder,
                       struct error *error)
{
    struct reading reading = {snapshot, folder, .error = error};
    struct ini top, trace = {0};
    bool is_read =
        open_ini(&reading, SNAPSHOT_MARK, &top) && read_devices(&reading, &top) &&
        open_ini(&reading, keep_path(&reading, &top, ini_require(&top, "trace", "metadata", error)),
                 &trace) &&
        read_buffers(&reading, &trace);
    for (size_t i = 0; is_read && i < snapshot->sources.count; i++)
        connect(&reading, &trace, &snapshot->sources.items[i]);
    ini_free(&top);
    ini_free(&trace);
    free(reading.cores.items);
    return is_read;
}

void etm_snapshot_free(struct etm_snapshot *snapshot)
{
    free(snapshot->buffers.items);
    free(snapshot->sources.items);
    free(snapshot->dumps.items);
    arena_free(&snapshot->arena);
}
