#include "plugin/plugin.h"

#include <sys/param.h>

enum {
    SMALLEST_PAGE = 1024,
    VALUE_SIZE_LOG = 3,
};

// Up to QEMU 8.1, a struct qemu_place of RAM begins so. From 8.2 on, the second field is the
// physical address. No function gives the host's address, and values cannot be read without it.
struct old_place {
    bool is_io, is_store;
    const void *host;
};

// Where the bytes of an access that has just been made are, or NULL.
static const void *host_address_of(qemu_access access, uint64_t address, size_t size)
{
    static _Atomic int layout; // 1 for the old one, -1 for another
    if (!plugin.is_system)
        return as_pointer(plugin.guest_base + (uintptr_t)address);
    if (layout < 0 || plugin.version > 1 || address % SMALLEST_PAGE + size > SMALLEST_PAGE)
        return NULL;
    const struct qemu_place *place = qemu_plugin_get_hwaddr(access, address);
    if (!place || qemu_plugin_hwaddr_is_io(place))
        return NULL;
    const void *host = ((const struct old_place *)place)->host;
    if (layout == 0)
        layout = (uintptr_t)host != qemu_plugin_hwaddr_phys_addr(place) ? 1 : -1;
    return layout > 0 && ((uintptr_t)host - address) % SMALLEST_PAGE == 0 ? host : NULL;
}

// What was loaded or stored in one `piece` of the access, which is 0 unless that has 16 bytes.
static bool read_value(qemu_access access, const struct tgt_access *record, size_t piece,
                       uint64_t *value)
{
    bool is_big_endian = qemu_plugin_mem_is_big_endian(access);
    if (qemu_plugin_mem_get_value) {
        struct qemu_value got = qemu_plugin_mem_get_value(access);
        const uint64_t by_size[] = {got.byte, got.half, got.word, got.doubles[0],
                                    got.doubles[piece ^ is_big_endian]};
        *value = by_size[got.size_log];
        return true;
    }
    size_t size = (size_t)1 << record->size_log;
    const void *host = host_address_of(access, record->address, size);
    if (!host)
        return false;
    uint64_t bytes = 0;
    memcpy(&bytes, host, size);
    *value = is_big_endian ? be64toh(bytes) >> (64 - 8 * size) : le64toh(bytes);
    return true;
}

// The counter tells the instruction, also when QEMU reruns it outside its block.
void access_record(unsigned index, qemu_access access, uint64_t address, void *context)
{
    (void)context;
    struct cpu *cpu = &plugin_cpus[index];
    if (!cpu->block)
        return;
    uint64_t instruction = *cpu_counter(index), limit = plugin.settings.max_instructions;
    if (instruction >= cpu->block->count ||
        (limit && plugin.spool->instructions + instruction >= limit))
        return;
    // A value has 64 bits, so a wider access is recorded in halves.
    unsigned size_log = qemu_plugin_mem_size_shift(access);
    for (size_t piece = 0; piece < (size_log > VALUE_SIZE_LOG ? 2 : 1); piece++) {
        struct tgt_access record = {
            .instruction = (uint32_t)instruction,
            .size_log = (uint8_t)MIN(size_log, VALUE_SIZE_LOG),
            .is_store = qemu_plugin_mem_is_store(access),
            .address = address + (piece << VALUE_SIZE_LOG),
        };
        record.has_value = read_value(access, &record, piece, &record.value);
        tgt_encode_access(&cpu->encoder, &record);
    }
    cpu_make_room(cpu);
}

// Of an instruction that transfers many registers, only the first access is wanted.
void access_await_context(unsigned index, void *context)
{
    (void)context;
    plugin_cpus[index].awaits_context = true;
}

void access_on_context(unsigned index, qemu_access access, uint64_t address, void *code)
{
    (void)access;
    struct cpu *cpu = &plugin_cpus[index];
    if (!cpu->awaits_context)
        return;
    cpu->awaits_context = false;
    tgt_track_add(cpu->encoder.track, (enum tgt_code)(uintptr_t)code, address);
    cpu_make_room(cpu);
}
