#include "formats/riscv/events.h"

#include <stdlib.h>

struct optional_value optional_double(struct text field)
{
    char *end = NULL;
    union {
        double number;
        uint64_t bits;
    } parsed = {field.length > 0 ? strtod(field.start, &end) : 0};
    bool is_number = end == text_end(field);
    return (struct optional_value){is_number, is_number, is_number ? parsed.bits : 0};
}

struct optional_value optional_as_single(struct optional_value bits_of_double)
{
    union {
        uint64_t bits;
        double number;
    } wide = {bits_of_double.value};
    union {
        float number;
        uint32_t bits;
    } narrow = {(float)wide.number};
    bits_of_double.value = UINT64_MAX << 32 | narrow.bits;
    return bits_of_double;
}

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
