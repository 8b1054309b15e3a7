#include "formats/riscv/events.h"

void riscv_choose_isa(struct reader *reader, enum isa of_trace)
{
    if (reader->isa != ISA_RISCV32 && reader->isa != ISA_RISCV64)
        reader->isa = of_trace;
}

uint32_t riscv_hart_in_name(const struct reader *reader, const char *stem, unsigned base)
{
    const char *slash = strrchr(reader->name, '/');
    const char *found = strstr(slash ? slash : reader->name, stem);
    if (!found)
        return 0;
    struct text rest = text_of(found + strlen(stem));
    uint64_t hart;
    bool is_number = base == 16 ? text_take_address(&rest, &hart) : text_take_decimal(&rest, &hart);
    // "hart_debug" does not name hart 0xdeb.
    bool is_whole = rest.length == 0 || strchr("._-", rest.start[0]);
    return is_number && is_whole && hart <= UINT32_MAX ? (uint32_t)hart : 0;
}
