#include "plugin/plugin.h"

enum {
    SMALLEST_PAGE = 1024,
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
        return (const void *)(plugin.guest_base + (uintptr_t)address);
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

// The low 64 bits of what was loaded or stored.
static bool read_value(qemu_access access, uint64_t address, unsigned size_log, uint64_t *value)
{
    if (qemu_plugin_mem_get_value) {
        struct qemu_value got = qemu_plugin_mem_get_value(access);
        const uint64_t narrow[] = {got.byte, got.half, got.word};
        *value = size_log < 3 ? narrow[size_log] : got.doubles[0];
        return true;
    }
    size_t size = (size_t)1 << size_log;
    const void *host = size <= sizeof *value ? host_address_of(access, address, size) : NULL;
    if (!host)
        return false;
    uint64_t bytes = 0;
    memcpy(&bytes, host, size);
    *value =
        qemu_plugin_mem_is_big_endian(access) ? be64toh(bytes) >> (64 - 8 * size) : le64toh(bytes);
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
    struct tgt_access record = {
        .instruction = (uint32_t)instruction,
        .size_log = (uint8_t)qemu_plugin_mem_size_shift(access),
        .is_store = qemu_plugin_mem_is_store(access),
        .address = address,
    };
    record.has_value = read_value(access, address, record.size_log, &record.value);
    tgt_encode_access(&cpu->encoder, &record);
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
