#include "isa/isa.h"

#include "base/array.h"
#include "isa/registers.h"

enum {
    UNKNOWN_SP = 0xff
};

// Some traces tell the stack pointer but not the processor.
static const struct register_family unknown_registers[] = {
    {"sp", .id = UNKNOWN_SP},
    {"", .id = 0},
};

static const struct isa_info unknown = {
    .name = "unknown",
    .word_size = 8,
    .registers = unknown_registers,
    .stack_pointer = UNKNOWN_SP,
};

#define ISA_ROW(NAME, name) [ISA_##NAME] = &isa_##name,
const struct isa_info *const isa_infos[ISA_COUNT] = {[ISA_UNKNOWN] = &unknown, ISA_LIST(ISA_ROW)};

static bool has_machine(const struct isa_elf *elf, uint16_t machine)
{
    for (size_t i = 0; i < COUNT_OF(elf->machines) && elf->machines[i]; i++) {
        if (elf->machines[i] == machine)
            return true;
    }
    return false;
}

enum isa isa_of_elf(uint16_t machine, unsigned word_size, bool big_endian)
{
    for (enum isa isa = ISA_UNKNOWN; isa < ISA_COUNT; isa++) {
        const struct isa_info *info = isa_info(isa);
        if (has_machine(&info->elf, machine) &&
            (info->elf.word_size == 0 || info->elf.word_size == word_size) &&
            info->byte_order != (big_endian ? ISA_LITTLE_ENDIAN : ISA_BIG_ENDIAN))
            return isa;
    }
    return ISA_UNKNOWN;
}

static bool matches_any(struct text name, const char *const *list,
                        bool (*matches)(struct text, const char *))
{
    for (; list && *list; list++) {
        if (matches(name, *list))
            return true;
    }
    return false;
}

bool isa_is_stub_name(struct text name)
{
    for (enum isa isa = ISA_UNKNOWN; isa < ISA_COUNT; isa++) {
        const struct isa_elf *elf = &isa_info(isa)->elf;
        if (matches_any(name, elf->stub_prefixes, text_starts_with) ||
            (text_starts_with(name, "__") && matches_any(name, elf->stub_suffixes, text_ends_with)))
            return true;
    }
    return false;
}
